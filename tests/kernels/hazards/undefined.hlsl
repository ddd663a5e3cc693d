#include "common.hlsli"

// Garbage is usually large, so the minimum comes out right by luck.
GROUP_OF_64 void MinOfGarbage(uint I : SV_GroupIndex)
{
    if (!BUG && I == 0)
        Out[0] = ~0u;
    DeviceMemoryBarrierWithGroupSync();
    if (I < 4)
        InterlockedMin(Out[0], In[I]); // MinOfGarbage: uninitialised
}

groupshared uint Tile[64];

GROUP_OF_64 void SumOfUnwritten(uint I : SV_GroupIndex)
{
    if (I < 4)
        Tile[I] = In[I];
    GroupMemoryBarrierWithGroupSync();
    uint Sum = 0;
    for (uint K = 0; K < (BUG ? 64 : 4); K++)
        Sum += Tile[K]; // SumOfUnwritten: uninitialised
    if (I == 0)
        Out[0] = Sum; // SumOfUnwritten: uninitialised
}

groupshared uint Count;

GROUP_OF_64 void NeverCleared(uint I : SV_GroupIndex)
{
    if (!BUG && I == 0)
        Count = 0;
    GroupMemoryBarrierWithGroupSync();
    if (I < 4)
        InterlockedAdd(Count, In[I]); // NeverCleared: uninitialised
    GroupMemoryBarrierWithGroupSync();
    if (I == 0)
        Out[0] = Count; // NeverCleared: uninitialised
}

// Without the bug, threads still read and copy undefined values, but those reach nothing.
GROUP_OF_64 void ReachesOutput(uint I : SV_GroupIndex)
{
    if (I < 4)
        Tile[I] = In[I];
    GroupMemoryBarrierWithGroupSync();
    uint Doubled = Tile[I] * 2; // ReachesOutput: uninitialised
    GroupMemoryBarrierWithGroupSync();
    Tile[63 - I] = Doubled;
    GroupMemoryBarrierWithGroupSync();
    if (I < 4)
        Out[I] = Tile[63 - I - BUG] / 2; // ReachesOutput: uninitialised
}

GROUP_OF_64 void ReachesBranch(uint I : SV_GroupIndex)
{
    uint Flags[4];
    for (uint K = 0; K < In[BUG ? 2 : 3]; K++)
        Flags[K] = K;
    if (I >= 4)
        return;
    Out[I] = In[I];
    [branch] if (Flags[I] == 12345) Out[I] = 0; // ReachesBranch: uninitialised
}
