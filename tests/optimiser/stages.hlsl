// One entry point for each stage. Each reads a resource through a parameter, and leaves another alone.

StructuredBuffer<float4> Data;
StructuredBuffer<float4> Unused;

struct Vertex { float4 position : SV_Position; float2 uv : UV; };
struct Factors { float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor; };
struct Payload { float4 value; };

float4 Read(StructuredBuffer<float4> data, uint index, bool useOther = false) {
    if (useOther) return Unused[index];
    return data[index];
}

Vertex MakeVertex(uint index) {
    Vertex vertex = { Read(Data, index), Read(Data, index + 1).xy };
    return vertex;
}

#if IS_vs
Vertex VS(uint index : SV_VertexID, float spare : SPARE) { return MakeVertex(index); }

#elif IS_hs
Factors Tessellate(InputPatch<Vertex, 3> patch) {
    Factors factors = { patch[0].uv, Read(Data, 0).xy };
    return factors;
}

[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")]
[outputcontrolpoints(3)] [patchconstantfunc("Tessellate")]
Vertex HS(InputPatch<Vertex, 3> patch, uint index : SV_OutputControlPointID) { return patch[index]; }

#elif IS_ds
[domain("tri")]
Vertex DS(Factors factors, float3 at : SV_DomainLocation, const OutputPatch<Vertex, 3> patch) {
    Vertex vertex = patch[0];
    vertex.position += Read(Data, at.x);
    return vertex;
}

#elif IS_gs
[maxvertexcount(3)]
void GS(triangle Vertex corners[3], inout TriangleStream<Vertex> stream) {
    for (uint index = 0; index < 3; ++index) {
        if (corners[index].uv.x < 0) return;
        stream.Append(MakeVertex(index));
    }
}

#elif IS_ps
float4 PS(Vertex vertex) : SV_Target {
    clip(vertex.uv.x);
    return ddx(Read(Data, vertex.uv.y));
}

#elif IS_as
groupshared Payload Shared;

[numthreads(1, 1, 1)]
void AS() {
    Shared.value = Read(Data, 0);
    DispatchMesh(1, 1, 1, Shared);
}

#elif IS_ms
[numthreads(3, 1, 1)] [outputtopology("triangle")]
void MS(uint index : SV_GroupIndex, out vertices Vertex corners[3], out indices uint3 triangles[1]) {
    SetMeshOutputCounts(3, 1);
    corners[index] = MakeVertex(index);
    triangles[0] = uint3(0, 1, 2);
}

#else
RaytracingAccelerationStructure Scene;
RWStructuredBuffer<float4> Out;

[shader("raygeneration")]
void Generate() {
    Payload payload = { Read(Data, 0) };
    RayDesc ray = { 0, 0, 0, 0, 0, 0, 1, 100 };
    TraceRay(Scene, 0, 255, 0, 1, 0, ray, payload);
    Out[0] = payload.value;
}

[shader("miss")]
void Miss(inout Payload payload) { payload.value += Read(Data, 1); }
#endif
