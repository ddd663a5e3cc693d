Buffer<float> Scalars;
Buffer<int2> Pairs;
Buffer<float3> Triples;
RWBuffer<float4> Quads;
RWBuffer<float3> TriplesOut;
RWBuffer<uint> Counts;
RWBuffer<int> Extremes;
RWBuffer<float> Out;
Buffer<float> Others;

[numthreads(2, 1, 1)] void Elements(uint i : SV_DispatchThreadID)
{
    uint scalars, triples, quads;
    Scalars.GetDimensions(scalars);
    Triples.GetDimensions(triples);
    Quads.GetDimensions(quads);
    Quads[i] = float4(Scalars.Load(i), Pairs[i].y, Triples[i].z, 100 * scalars + 10 * triples + quads);
}

[numthreads(2, 1, 1)] void Three(uint i : SV_DispatchThreadID)
{
    TriplesOut[i] = Triples[1 - i].zxy;
}

[numthreads(64, 1, 1)] void Atomics(uint i : SV_DispatchThreadID)
{
    uint before;
    InterlockedAdd(Counts[0], i);
    InterlockedOr(Counts[1], 1u << (i % 5));
    InterlockedCompareExchange(Counts[2], 0, 7, before);
    if (before == 0)
        InterlockedAdd(Counts[3], 1);
    InterlockedMin(Extremes[0], int(i) - 10);
    InterlockedMax(Extremes[1], int(i) - 70);
}

[noinline] float At(Buffer<float> from, uint i) { return from[i]; }
[noinline] void Put(RWBuffer<float> to, uint i, float value) { to[i] = value; }

[numthreads(2, 1, 1)] void Passed(uint i : SV_DispatchThreadID)
{
    Put(Out, i, At(Scalars, i) + 10 * At(Others, i));
}

// Direct3D defines this, and Vulkan does not.
[numthreads(4, 1, 1)] void PastTheEnd(uint i : SV_DispatchThreadID)
{
    Out[i] = 1 + Scalars[i];
    Out[i + 3] = 1 + Scalars[i + 3];
}
