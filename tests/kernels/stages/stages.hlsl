struct Vertex { float4 Position : SV_Position; float2 Uv : TEXCOORD0; };
struct Factors { float Edges[3] : SV_TessFactor; float Inside : SV_InsideTessFactor; };
struct Payload { float4 Colour; };

Texture2D Albedo : register(t1);
SamplerState Linear : register(s1);
RaytracingAccelerationStructure Scene : register(t2);
groupshared Payload Shared;

Vertex VertexMain(float3 Position : POSITION) { Vertex Out = { float4(Position, 1), Position.xy }; return Out; }
float4 PixelMain(Vertex In) : SV_Target { return Albedo.Sample(Linear, In.Uv); }

[maxvertexcount(1)]
void GeometryMain(point Vertex In[1], inout PointStream<Vertex> Out) { Out.Append(In[0]); }

Factors Constant() { return (Factors)1; }
[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)] [patchconstantfunc("Constant")]
Vertex HullMain(InputPatch<Vertex, 3> In, uint At : SV_OutputControlPointID) { return In[At]; }

[domain("tri")]
Vertex DomainMain(Factors Unused, const OutputPatch<Vertex, 3> In) { return In[0]; }

[numthreads(2, 1, 1)]
void TaskMain() { Shared.Colour = 1; DispatchMesh(1, 1, 1, Shared); }

[outputtopology("triangle")] [numthreads(3, 1, 1)]
void MeshMain(uint At : SV_GroupIndex, out vertices Vertex Vertices[3], out indices uint3 Triangles[1])
{
    SetMeshOutputCounts(3, 1);
    Vertices[At] = (Vertex)0;
    Triangles[0] = uint3(0, 1, 2);
}

#if __SHADER_TARGET_STAGE == __SHADER_STAGE_LIBRARY
[shader("raygeneration")] void Rays() { Payload Result = (Payload)0; TraceRay(Scene, 0, 1, 0, 0, 0, (RayDesc)1, Result); }
[shader("miss")] void Miss(inout Payload Result) { Result.Colour = 1; }
#endif
