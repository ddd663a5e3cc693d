// DXC leaves a store of the acceleration structure behind, which its own validator accepts before version 1.9.
RaytracingAccelerationStructure World;
RWStructuredBuffer<uint> Out;

struct Hit { uint Id; };

bool IsBlocked(RaytracingAccelerationStructure Scene)
{
    RayDesc Ray = { float3(0, 0, 0), 0, float3(0, 0, 1), 10 };
    Hit Result = { 0 };
    TraceRay(Scene, 0, 255, 0, 0, 0, Ray, Result);
    return Result.Id != 0;
}

[shader("raygeneration")]
void Generate()
{
    Out[0] = IsBlocked(World);
}
