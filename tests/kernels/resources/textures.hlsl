Texture2D<float> Heights;
Texture3D<uint2> Volume;
Texture2DArray<float4> Layers;
TextureCube<float> Sky;
SamplerState Smooth;
[[vk::combinedImageSampler]] [[vk::binding(0, 1)]] Texture1D<float> Ramp;
[[vk::combinedImageSampler]] [[vk::binding(0, 1)]] SamplerState RampSampler;
RWTexture2D<float4> Picture;

[numthreads(2, 1, 1)]
void main(uint3 Id : SV_DispatchThreadID)
{
    const float Between = Heights.SampleLevel(Smooth, float2(0.5, 0.25 + 0.5 * Id.x), 0);
    const float Wrapped = Ramp.SampleLevel(RampSampler, 1.25, 0) + Sky.SampleLevel(Smooth, float3(0, 1, 0), 0);
    Picture[Id.xy] = float4(Between, Volume[uint3(0, 0, Id.x)].y, Layers[uint3(0, 0, Id.x)].a, Wrapped);
}
