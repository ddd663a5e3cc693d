#include "common.hlsli"

// The first word of a ballot holds only 32 lanes.
GROUP_OF_64 void Ballot(uint I : SV_GroupIndex)
{
    uint4 Counts = countbits(WaveActiveBallot(In[I % 4] != 0));
    if (WaveIsFirstLane())
        InterlockedAdd(Out[0], BUG ? Counts.x : Counts.x + Counts.y + Counts.z + Counts.w);
}

groupshared uint Parts[64];

// A second wave operation can add up the waves' sums only if there are no more waves than lanes.
[numthreads(256, 1, 1)] void TwoSteps(uint I : SV_GroupIndex)
{
    uint Lanes = WaveGetLaneCount(), Own = WaveActiveSum(In[0]);
    if (WaveIsFirstLane())
        Parts[I / Lanes] = Own;
    GroupMemoryBarrierWithGroupSync();
    uint Total = WaveActiveSum(I < 256 / Lanes ? Parts[I] : 0);
    if (I == 0)
        Out[0] = Total;
}

static const uint Lanes = 32;

#if !BUG
[WaveSize(Lanes)]
#endif
[numthreads(Lanes, 1, 1)] void Pinned(uint I : SV_GroupIndex)
{
    uint Total = WaveActiveSum(In[0]);
    if (I == 0)
        Out[0] = Total;
}

// The array has room for the waves of a group only if they have 16 lanes or more.
groupshared uint FewParts[BUG ? 4 : 8];

GROUP_OF_64 void TooFewSlots(uint I : SV_GroupIndex)
{
    uint Own = WaveActiveSum(In[0]), Total = 0;
    if (WaveIsFirstLane())
        FewParts[I / WaveGetLaneCount()] = Own; // TooFewSlots: overrun
    GroupMemoryBarrierWithGroupSync();
    for (uint K = 0; K < 64 / WaveGetLaneCount(); K++)
        Total += FewParts[K];
    Out[0] = Total;
}
