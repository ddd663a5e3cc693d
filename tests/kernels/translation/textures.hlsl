Texture2D<float> Flat;
Texture2DArray<float> Layers;
SamplerState Nearest;
RWTexture2D<float> Levels[2];
RWTexture2D<uint> Highest;
RWStructuredBuffer<float> Out;
float Layer;

[numthreads(1, 1, 1)] void Reads()
{
    uint width, height, layers;
    Layers.GetDimensions(width, height, layers);
    Out[0] = Flat.Load(int3(0, 0, 0), int2(1, 1));
    Out[1] = Layers.SampleLevel(Nearest, float3(0.5, 0.5, Layer), 0);
    Out[2] = 100 * width + 10 * height + layers;
}

[numthreads(2, 1, 1)] void Writes(uint i : SV_DispatchThreadID)
{
    for (uint level = 0; level < uint(Layer); ++level)
        Levels[level][uint2(i, 0)] = 10 * level + i;
    InterlockedMax(Highest[uint2(0, 0)], i + 5);
}
