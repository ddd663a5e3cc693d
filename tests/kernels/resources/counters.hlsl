ConsumeStructuredBuffer<uint> Queue;
AppendStructuredBuffer<uint> Odd;
RWStructuredBuffer<uint> Total;

[numthreads(5, 1, 1)]
void main()
{
    const uint Value = Queue.Consume();
    InterlockedAdd(Total[0], Value);
    if (Value % 2 == 1)
    {
        Odd.Append(Value);
    }
}
