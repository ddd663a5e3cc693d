StructuredBuffer<float> Input;
RWStructuredBuffer<float> Output;

[numthreads(TILE, 1, 1)]
void main(uint3 Id : SV_DispatchThreadID)
{
    if (Id.x < 100)
    {
        Output[Id.x] = Input[99 - Id.x];
    }
}
