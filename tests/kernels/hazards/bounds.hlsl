#include "/Hazards/common.hlsli"

GROUP_OF_64 void WriteBeforeStart(uint I : SV_GroupIndex)
{
    if (I < 4 && (BUG || I > 0))
        Out[I - 1] = In[I]; // WriteBeforeStart: overrun
    if (I == 3)
        Out[3] = 0;
}

GROUP_OF_64 void WriteFarPastEnd(uint I : SV_GroupIndex)
{
    if (I >= 4)
        return;
    Out[I] = In[I];
    if (BUG)
        Out[I + 2000] = 7; // WriteFarPastEnd: overrun
}

// The read adds nothing to the result, so no device shows it.
GROUP_OF_64 void ReadInInclude(uint I : SV_GroupIndex)
{
    if (I < 4)
        Out[I] = max(In[I], min(1, Fetch(BUG ? I + 1 : I)));
}

groupshared uint Tile[64];

GROUP_OF_64 void PastGroupshared(uint I : SV_GroupIndex)
{
    Tile[I] = In[I % 4];
    GroupMemoryBarrierWithGroupSync();
    uint Next = Tile[BUG ? I + 1 : (I + 1) % 64]; // PastGroupshared: out_of_bounds
    if (I >= 60)
        Out[I - 60] = I < 63 ? Next - 1 : 4 + (Next >> 31 >> In[0]);
}

GROUP_OF_64 void PastLocalArray(uint I : SV_GroupIndex)
{
    uint Counts[4] = { 1, 2, 3, 4 };
    Counts[In[I % 4] - (BUG ? 0 : 1)] = In[I % 4]; // PastLocalArray: overrun
    if (I < 4)
        Out[I] = Counts[I];
}

Texture2D<uint> Picture;
RWTexture2D<uint> Target;

GROUP_OF_64 void PastTexture(uint I : SV_GroupIndex)
{
    uint2 At = uint2(I % 8, I / 8);
    if (BUG || all(At < 2))
        Target[At] = I; // PastTexture: overrun
}

// With `bounds = "direct3d"` the stray reads give 0 and the stray writes do nothing.
GROUP_OF_64 void CountsOnDirect3d(uint I : SV_GroupIndex)
{
    uint Zero = In[I + 4]; // CountsOnDirect3d: out_of_bounds
    uint Length, Stride;
    In.GetDimensions(Length, Stride);
    Out[I] = In[I] + Zero + Picture[uint2(I + 1, 0)] + Length - 4;
}
