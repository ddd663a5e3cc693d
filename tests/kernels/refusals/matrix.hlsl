// Under Direct3D's layout, Near lies in the last row of Skew.
cbuffer Camera
{
    row_major float2x3 Skew;
    float Near;
};
RWStructuredBuffer<float> Out;

[numthreads(1, 1, 1)]
void main(uint Index : SV_GroupIndex)
{
    Out[0] = Skew[Index][2] + Near;
}
