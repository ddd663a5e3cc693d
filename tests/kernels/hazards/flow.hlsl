#include "common.hlsli"

groupshared uint Sum;

// The threads past the end return before a barrier.
GROUP_OF_64 void EarlyReturn(uint I : SV_GroupIndex)
{
    if (BUG && I >= In[3])
        return;
    if (I == 0)
        Sum = 0;
    GroupMemoryBarrierWithGroupSync(); // EarlyReturn: divergent_barrier
    if (I < In[3])
        InterlockedAdd(Sum, In[I]);
    GroupMemoryBarrierWithGroupSync();
    if (I == 0)
        Out[0] = Sum;
}

GROUP_OF_64 void UnevenLoop(uint I : SV_GroupIndex)
{
    for (uint K = 0; K < In[BUG ? I % 4 : 3]; K++)
        GroupMemoryBarrierWithGroupSync(); // UnevenLoop: divergent_barrier
    if (I < 4)
        Out[I] = In[I];
}
