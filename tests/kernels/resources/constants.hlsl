struct Light { float3 Colour; int Count; float Weights[2]; };
struct Push { uint First; float2 Second; };

float Loose;
bool Flag;
float NeverRead;
cbuffer Frame { float2x3 ByColumn; row_major float2x3 ByRow; Light Lights[2]; };
[[vk::binding(3, 2)]] ConstantBuffer<Light> Sun;
[[vk::push_constant]] Push Pushed;
[[vk::constant_id(7)]] const int Special = 5;
[[vk::constant_id(8)]] const float Untouched = 0.25;
[[vk::binding(0, 1)]] RWStructuredBuffer<float> Out;

[numthreads(1, 1, 1)]
void main()
{
    Out[0] = Flag ? Loose : 0;
    Out[1] = ByColumn[0][2];
    Out[2] = ByRow[1][0];
    Out[3] = Lights[1].Weights[1] + Lights[1].Count;
    Out[4] = Sun.Colour.z;
    Out[5] = Pushed.First + Pushed.Second.y;
    Out[6] = Special + Untouched;
}
