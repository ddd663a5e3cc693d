// The copy that `hlslkit bench` measures a device's bandwidth with.

StructuredBuffer<float4> Input;
RWStructuredBuffer<float4> Output;

[numthreads(256, 1, 1)]
void main(uint3 ThreadId : SV_DispatchThreadID)
{
    Output[ThreadId.x] = Input[ThreadId.x];
}
