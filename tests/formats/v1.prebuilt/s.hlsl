#include "/Engine/Public/Platform.ush"
RWBuffer<float> Out;
[numthreads(1, 1, 1)] void main() { Out[0] = N; }
