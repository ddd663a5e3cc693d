struct Varyings { float4 position : SV_Position; uint kind : KIND; float2 uv[2] : UV; };
float4x4 View;
Texture2D Colour;
Texture2D Shadow;
SamplerState Linear;
SamplerComparisonState Compare;

Varyings Vertex(float3 position : POSITION, float3x4 transform : TRANSFORM, uint instance : SV_InstanceID)
{
    Varyings output = { mul(View, float4(mul(transform, float4(position, 1)), 1)), instance, position.xy, position.yz };
    return output;
}

float4 Pixel(Varyings input) : SV_Target
{
    if (input.kind == 1)
        discard;
    if (input.uv[0].x > 0)
        return Colour.Sample(Linear, input.uv[1]);
    return Shadow.SampleCmpLevelZero(Compare, input.uv[0], input.position.z);
}
