// One kernel for each kind of work that the simulator does in its own way.
StructuredBuffer<uint> In;
RWStructuredBuffer<uint> Out;
Texture2D<float4> Picture;
SamplerState Linear;
groupshared uint Tile[256];

[numthreads(256, 1, 1)]
void Arithmetic(uint i : SV_DispatchThreadID)
{
    float3 p = float3(In[i], i & 255, 1);
    for (int k = 0; k < 16; k++)
        p = normalize(cross(p, float3(0.3, k, 0.5)) + p.yzx * 0.7);
    Out[i] = asuint(p.x);
}

[numthreads(256, 1, 1)]
void Divergent(uint i : SV_DispatchThreadID)
{
    uint n = In[i] + i % 1000 + 1, steps = 0;
    for (; n != 1 && steps < 40; steps++)
    {
        [branch] if (n & 1) n = 3 * n + 1;
        else n /= 2;
    }
    Out[i] = steps;
}

[numthreads(256, 1, 1)]
void Streaming(uint i : SV_DispatchThreadID)
{
    Out[i] = In[i] * 3 + 1;
}

[numthreads(256, 1, 1)]
void Groupshared(uint i : SV_DispatchThreadID, uint t : SV_GroupIndex)
{
    Tile[t] = In[i];
    for (uint step = 1; step < 256; step *= 2)
    {
        GroupMemoryBarrierWithGroupSync();
        uint sum = Tile[t] + Tile[t ^ step];
        GroupMemoryBarrierWithGroupSync();
        Tile[t] = sum;
    }
    Out[i] = Tile[t];
}

[numthreads(256, 1, 1)]
void Waves(uint i : SV_DispatchThreadID)
{
    uint value = In[i];
    for (uint k = 0; k < 4; k++)
        value = WavePrefixSum(value) ^ WaveReadLaneAt(value, k) + WaveActiveCountBits(value & 1);
    Out[i] = value;
}

[numthreads(256, 1, 1)]
void Atomics(uint i : SV_DispatchThreadID, uint t : SV_GroupIndex)
{
    Tile[t] = 0;
    GroupMemoryBarrierWithGroupSync();
    for (uint k = 0; k < 4; k++)
        InterlockedAdd(Tile[(In[i] + t * k) % 256], 1);
    GroupMemoryBarrierWithGroupSync();
    InterlockedAdd(Out[t], Tile[t]);
}

[numthreads(256, 1, 1)]
void Filtering(uint i : SV_DispatchThreadID)
{
    float2 uv = float2(i % 1024, i / 1024) / 1024 + In[i] * 1e-4;
    float4 sum = 0;
    for (int k = -2; k <= 2; k++)
        sum += Picture.SampleLevel(Linear, uv + float2(k, 0) / 256, 0) * exp(-k * k * 0.5);
    Out[i] = asuint(dot(sum, 0.25));
}
