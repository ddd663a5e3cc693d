StructuredBuffer<uint> In;
RWStructuredBuffer<uint> Out;

[numthreads(8, 1, 1)] void Switches(uint i : SV_DispatchThreadID)
{
    uint sharing = 0, falling = 0, nested = 0;
    switch (In[i]) {
    case 1: sharing = 1; break;
    case 2: default: sharing = In[7]; break;
    case 3: case 4: sharing = In[3]; break;
    }
    switch (In[i]) {
    case 0: falling += In[1];
    default: falling += 10 * In[1];
    case 5: falling += 100 * In[1]; break;
    case 2: falling += 1000 * In[1];
    case 3: if (i == 3) break; falling += 10000 * In[1];
    }
    for (uint k = 0; k < 3; ++k) {
        switch (In[i] + k) {
        case 2: continue;
        case 3: if (k == 1) { nested += In[5]; break; } else { nested += In[6]; break; }
        case 4: nested += 10;
        case 9: nested += 100; break;
        }
        nested += 1000;
    }
    Out[3 * i] = sharing;
    DeviceMemoryBarrier();
    Out[3 * i + 1] = falling;
    Out[3 * i + 2] = nested;
}

groupshared uint Sums[8];
groupshared uint Winner;

[numthreads(8, 1, 1)] void Barriers(uint i : SV_GroupIndex, int3 group : SV_GroupID)
{
    if (group.x >= 2)
        return;
    Sums[i] = In[i] + group.x;
    if (i == 0)
        Winner = 0;
    AllMemoryBarrierWithGroupSync();
    for (uint stride = 4; stride > 0; stride /= 2) {
        if (i < stride)
            Sums[i] += Sums[i + stride];
        GroupMemoryBarrierWithGroupSync();
    }
    uint before;
    InterlockedCompareExchange(Winner, 0, 1, before);
    if (before == 0)
        Out[group.x] = Sums[0];
}
