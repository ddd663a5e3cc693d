// Each kernel in this folder has a fault where BUG is 1, and is right where it is 0.
// A comment of the form `Shader: kind` marks each line that the report must point at.

StructuredBuffer<uint> In;
RWStructuredBuffer<uint> Out;

#define GROUP_OF_64 [numthreads(64, 1, 1)]

uint Fetch(uint At)
{
    return In[At]; // ReadInInclude: out_of_bounds
}
