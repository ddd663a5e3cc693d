// This is valid, but one release of Khronos' validator demands a signed viewport index.
struct Vertex { float4 Position : SV_Position; };
struct Primitive { uint Viewport : SV_ViewportArrayIndex; };

[outputtopology("triangle")]
[numthreads(1, 1, 1)]
void main(out vertices Vertex Vertices[3], out indices uint3 Triangles[1], out primitives Primitive Primitives[1])
{
    SetMeshOutputCounts(3, 1);
    for (uint Index = 0; Index < 3; Index++)
    {
        Vertices[Index].Position = Index;
    }
    Triangles[0] = uint3(0, 1, 2);
    Primitives[0].Viewport = 1;
}
