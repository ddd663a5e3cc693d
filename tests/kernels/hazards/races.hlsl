#include "common.hlsli"

groupshared uint Tile[64];
groupshared uint Base;

// The barrier between the reads and the write is missing.
GROUP_OF_64 void SmoothInPlace(uint I : SV_GroupIndex)
{
    Tile[I] = In[0];
    GroupMemoryBarrierWithGroupSync();
    uint Row = I / 8 * 8;
    uint Sum = Tile[Row + (I + 1) % 8] + Tile[Row + (I + 7) % 8]; // SmoothInPlace: race
    if (!BUG)
        GroupMemoryBarrierWithGroupSync();
    Tile[I] = Sum; // SmoothInPlace: race
    GroupMemoryBarrierWithGroupSync();
    if (I < 4)
        Out[I] = Tile[63 - I] + I - 1;
}

[numthreads(256, 1, 1)] void SharedSetUp(uint I : SV_GroupIndex)
{
    if (I == 0)
        Base = In[0]; // SharedSetUp: race
    if (!BUG)
        GroupMemoryBarrierWithGroupSync();
    if (I % 64 == 1)
        Out[I / 64] = Base + I / 64; // SharedSetUp: race
}

// Threads that write one value do not race.
GROUP_OF_64 void ManyWriters(uint I : SV_GroupIndex)
{
    Out[I % 4] = In[I % 4] + (BUG && I == 7); // ManyWriters: race
}

// A barrier for groupshared memory does not order the accesses to a buffer.
GROUP_OF_64 void WrongBarrier(uint I : SV_GroupIndex)
{
    if (I < 4)
        Out[I] = In[I] - (I == 3); // WrongBarrier: race
    if (BUG)
        GroupMemoryBarrierWithGroupSync();
    else
        AllMemoryBarrierWithGroupSync();
    if (I == 40)
        Out[3] += 1; // WrongBarrier: race
}

[numthreads(1, 1, 1)] void SumAcrossGroups(uint3 Group : SV_GroupID)
{
    if (BUG)
        Out[0] += In[Group.x]; // SumAcrossGroups: race
    else
        InterlockedAdd(Out[0], In[Group.x]);
}

globallycoherent RWStructuredBuffer<uint> Parts;
RWStructuredBuffer<uint> Done;

// The last group to finish adds up what the others wrote.
[numthreads(1, 1, 1)] void LastGroupSums(uint3 Group : SV_GroupID)
{
    Parts[Group.x] = In[Group.x]; // LastGroupSums: race
    if (!BUG)
        DeviceMemoryBarrier();
    uint Earlier;
    InterlockedAdd(Done[0], 1, Earlier);
    if (Earlier == 3)
    {
        if (!BUG)
            DeviceMemoryBarrier();
        Out[0] = Parts[0] + Parts[1] + Parts[2] + Parts[3]; // LastGroupSums: race
    }
}

// The groups are too many to simulate them all, and the last one takes the place of the first.
GROUP_OF_64 void FirstAndLastGroup(uint3 Group : SV_GroupID, uint I : SV_GroupIndex)
{
    uint Value = In[I % 4];
    for (uint K = 0; K < In[3] * 8; K++)
        Value = Value * In[0] + K * (In[0] - 1);
    if (I < 4 && Group.x % (BUG ? 59999 : 60000) == 0)
        Out[I] = Value + Group.x; // FirstAndLastGroup: race
}

groupshared uint Highest;

// The first read beside the atomic is right whichever value it gets. The second needs the barrier.
GROUP_OF_64 void ReadBesideAtomic(uint I : SV_GroupIndex)
{
    if (I == 0)
        Highest = 0;
    GroupMemoryBarrierWithGroupSync();
    if (BUG || I + In[0] > Highest)
        InterlockedMax(Highest, I + In[0]); // ReadBesideAtomic: race
    if (!BUG)
        GroupMemoryBarrierWithGroupSync();
    if (I == 0)
        Out[0] = Highest; // ReadBesideAtomic: race
}
