StructuredBuffer<half> Halves;
RWStructuredBuffer<int16_t> Shorts;
RWStructuredBuffer<uint64_t> Longs;
Buffer<float> StoredAsHalf;
RWBuffer<float> Doubled;
RWBuffer<float2> Untouched;
uint64_t Step;

[numthreads(2, 1, 1)]
void main(uint3 Id : SV_DispatchThreadID)
{
    Shorts[Id.x] = int16_t(Halves[Id.x] * 4);
    Longs[Id.x] += Step;
    Doubled[Id.x] = 2 * StoredAsHalf[Id.x];
    Untouched[Id.x] = StoredAsHalf[Id.x];
}
