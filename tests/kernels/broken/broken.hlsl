// Output = 2 * Input, with one fault for each check.

RWStructuredBuffer<float> Input;
RWBuffer<float> Output;
uint Num;
#ifdef MISSING_PARAMETER
float Gain;
#else
static const float Gain = 2;
#endif

#ifdef LAYER
// A float must lie at a multiple of 4. The manifest turns static validation off, so only the layer sees it.
struct Misaligned { [[vk::offset(2)]] float4 Shift; };
ConstantBuffer<Misaligned> Block;
#define Shift Block.Shift
#else
static const float4 Shift = 0;
#endif

[numthreads(64, 1, 1)]
void main(uint3 Id : SV_DispatchThreadID)
{
    uint End = Num;
#if defined(OVERRUN)
    End = Num + 1;
#elif defined(OVERRUN_BY_SIZE)
    Output.GetDimensions(End);
    End = max(End + 1, Num);
#elif defined(UNWRITTEN)
    End = Num - 1;
#endif
    if (Id.x >= End)
    {
        return;
    }
    float Value = Gain * Input[min(Id.x, Num - 1)] + Shift.x;
#if defined(MISMATCH)
    Value += Id.x == 1 ? 1e-6 : 0;
#elif defined(INPUT_CHANGED)
    Input[Id.x] = 0;
#elif defined(NONDETERMINISTIC)
    Value += Output[Id.x];
#elif defined(UNKNOWN_PARAMETER)
    Value = 2 * (Id.x + 1);
#endif
    Output[Id.x] = Value;
}
