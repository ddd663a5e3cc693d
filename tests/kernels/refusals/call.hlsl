// The call passes a buffer in a variable, which Vulkan forbids.
RWStructuredBuffer<float> Out;
Buffer<float> In;

[noinline]
float First(Buffer<float> Values)
{
    return Values[0];
}

[numthreads(1, 1, 1)]
void main()
{
    Out[0] = First(In);
}
