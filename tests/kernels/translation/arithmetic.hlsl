StructuredBuffer<uint> Bits;
RWStructuredBuffer<uint> Out;

static uint written = 0;
void Put(uint i, uint value) { Out[i * 48 + written++] = value; }

// Every result is exact, so two modules must agree to the bit.
[numthreads(8, 1, 1)] void Exact(uint i : SV_DispatchThreadID)
{
    uint u = Bits[i], v = Bits[(i + 3) % 8] | 1;
    int s = u, t = v;
    float f = asfloat(u), small = (u % 1000) / 8.0 - 60;
    uint results[] = {
        isnan(f), isinf(f), isfinite(f), any(isnan(float2(1, f))), !(f < 1), !(f >= 1), f == f,
        s / 7, (s & 0x7fffffff) % 7, s / (t | 2), u / v, u % v, s >> 3, u >> 3, uint(int(u) >> 31), s << 5, -s, -u, ~s,
        min(s, t), min(u, v), max(s, t), clamp(s, -5, 9), clamp(u, 3u, 9u), abs(s), sign(s),
        countbits(u), reversebits(u), firstbitlow(u), firstbithigh(u), firstbithigh(s),
        asuint(float(s)), asuint(float(u)), int(small), uint(abs(small)), asuint(round(small)), asuint(frac(small)),
        asuint(fmod(small, 4)), f32tof16(small), asuint(f16tof32(u & 0x7bff)), s < t, u < v,
        asuint(small < 0 ? 1.#INF : -3.402823466e38), isnan(small < 0 ? asfloat(0x7fc00000) : small),
        asuint((small < 0 ? float2(1.#INF, 2) : float2(3, small))[i % 2]), dot(int2(s, 2), int2(3, t)),
        dot(uint2(and(uint2(u, v) > 9, int2(s, t) < 0)) + 2 * uint2(or(uint2(u, v) < 9, int2(t, s) < 0)), uint2(1, 4)), asuint(round(normalize(small)))
    };
    for (uint k = 0; k < 48; ++k)
        Put(i, results[k]);
}

[numthreads(8, 1, 1)] void Parts(uint i : SV_DispatchThreadID)
{
    float value = (Bits[i] % 1000) / 8.0 + 1, whole, exponent;
    float fraction = modf(value, whole), mantissa = frexp(value, exponent);
    Out[i] = asuint(fraction + 2 * whole + 3 * mantissa + 4 * exponent);
}

// The results hold for any wave of at least four lanes.
[numthreads(4, 1, 1)] void Waves(uint i : SV_DispatchThreadID)
{
    bool isOdd = Bits[i + 4] & 1;
    if (i > 0)
        Out[i] = 1000 * WaveIsFirstLane() + 100 * WaveActiveCountBits(isOdd) + 10 * WavePrefixCountBits(isOdd) + WaveActiveAllEqual(i);
    else
        Out[i] = WaveActiveAllEqual(Bits[0]);
}
