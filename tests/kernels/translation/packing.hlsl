struct Light { float power; float3 colour; float2x2 turn; };
float First;
float3 Straddling;
float Scalars[3];
float2 Pairs[2];
float2x3 ByColumn;
row_major float3x2 ByRow;
Light Lights[2];
uint Pick;

struct Particle { float mass; float3 position; int hits; float2x2 spin; };
StructuredBuffer<Particle> Particles;
RWStructuredBuffer<Particle> Moved;
RWStructuredBuffer<float> Out;

struct Pushed { float gain; float3 bias; };
[[vk::push_constant]] ConstantBuffer<Pushed> Push;

[numthreads(1, 1, 1)] void Uniforms()
{
    Light light = Lights[Pick];
    float values[] = {
        First, Straddling.z, Straddling[Pick], Scalars[Pick + 1], Pairs[Pick].y, ByColumn[1][2], ByColumn[Pick][Pick - 1],
        ByRow[2][Pick], mul(ByColumn, float3(1, 10, 100)).y, mul(float3(1, 10, 100), ByRow).x, light.colour.y,
        light.turn[0][1], Push.gain * Push.bias.y
    };
    for (uint i = 0; i < 13; ++i)
        Out[i] = values[i];
}

[numthreads(2, 1, 1)] void Structures(uint i : SV_DispatchThreadID)
{
    uint count, stride;
    Particles.GetDimensions(count, stride);
    Particle particle = Particles[count - 1 - i];
    particle.position += particle.mass;
    Moved[i] = particle;
    InterlockedMin(Moved[i].hits, -1);
}
