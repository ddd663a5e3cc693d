struct Option { float3 type; float Self[2]; };
struct Permutation { double self; half Padding[4]; };

float3 fooBar;
float foo_bar[2];
float FOO_BAR;
float2x3 match;
row_major float2x3 loop[2];
Option Result;
#if WIDE
float4 Extra;
#endif
float Last;
StructuredBuffer<float3> Points;
RWStructuredBuffer<Permutation> Out;

[numthreads(1, 1, 1)]
void main()
{
    Out[0].self = fooBar.x + foo_bar[1] + FOO_BAR + match[1][2] + loop[1][1][2] + Result.Self[1] + Last + Points[0].x;
}
