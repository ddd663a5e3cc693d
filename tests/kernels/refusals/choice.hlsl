// Vulkan cannot choose between two textures at run time, and DXC's own validator says so.
Texture2D<float> First, Second;
RWStructuredBuffer<float> Out;

[numthreads(2, 1, 1)]
void main(uint Index : SV_GroupIndex)
{
    Texture2D<float> Chosen = First;
    if (Index == 1)
    {
        Chosen = Second;
    }
    Out[Index] = Chosen.Load(0);
}
