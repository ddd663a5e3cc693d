// The softmax of each row, or its logarithm. One thread takes one row.

StructuredBuffer<float> Input;
RWStructuredBuffer<float> Output;
uint Rows;
uint Columns;

[numthreads(GROUP_SIZE, 1, 1)]
void main(uint3 ThreadId : SV_DispatchThreadID)
{
    if (ThreadId.x >= Rows)
    {
        return;
    }
    const uint Start = ThreadId.x * Columns;
    const uint End = Start + Columns;

    float Peak = Input[Start];
    for (uint At = Start; At < End; ++At)
    {
        Peak = max(Peak, Input[At]);
    }
    float Sum = 0;
    for (uint At = Start; At < End; ++At)
    {
        Sum += exp(Input[At] - Peak);
    }
    for (uint At = Start; At < End; ++At)
    {
#if LOG
        Output[At] = Input[At] - Peak - log(Sum);
#else
        Output[At] = exp(Input[At] - Peak) / Sum;
#endif
    }
}
