struct Particle { float3 Position; double Mass; };

StructuredBuffer<Particle> Particles;
RWStructuredBuffer<float3> Positions;
ByteAddressBuffer RawIn;
RWByteAddressBuffer RawOut;
Buffer<int2> Pairs;
RWBuffer<uint> Sizes;
StructuredBuffer<uint> Parts[2];

[numthreads(2, 1, 1)]
void main(uint3 Id : SV_DispatchThreadID)
{
    Positions[Id.x] = Particles[Id.x].Position * float(Particles[Id.x].Mass);
    RawOut.Store(4 * Id.x, asuint(asfloat(RawIn.Load(4 * Id.x)) + Pairs[Id.x].y));
    uint Count, Stride, Bytes, Texels;
    Particles.GetDimensions(Count, Stride);
    RawIn.GetDimensions(Bytes);
    Pairs.GetDimensions(Texels);
    Sizes[Id.x] = Id.x == 0 ? Count * 100 + Bytes : Texels * 100 + Parts[0][0] + Parts[1][1];
}
