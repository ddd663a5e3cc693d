//! `hlslkit diff`, and through it what the simulator does with vertex and pixel shaders.

use serde_json::{Value, json};

use crate::project::{Project, Ran};

const COMPUTE: &str = "cs_6_2";
const PIXEL: &str = "ps_6_2";

/// Builds one source twice, with `NEW` as 0 and as 1, and compares the packs.
fn diff_with(project: &Project, options: &[&str]) -> Ran {
    project.run(&["build", "--out", "old"]).exits(0);
    project.edit("permutations.toml", "NEW = 0", "NEW = 1");
    project.run(&["build", "--out", "new"]).exits(0);
    project.run(&[&["diff", "old/shaders.pack", "new/shaders.pack"], options].concat())
}

/// Each body becomes a shader, in which `PICK(old, new)` stands for the code that changes. Gives their changes.
fn changes(profile: &str, declarations: &str, bodies: &[&str]) -> Vec<Value> {
    let project = Project::new(&[]);
    let mut manifest = format!("[compile]\nprofile = '{profile}'\ndefines = {{ NEW = 0 }}\n");
    for (index, body) in bodies.iter().enumerate() {
        manifest += &format!("[shader.S{index:02}]\nsource = 's{index}.hlsl'\n");
        let pick = "#if NEW\n#define PICK(a, b) b\n#else\n#define PICK(a, b) a\n#endif";
        project.write(format!("s{index}.hlsl"), format!("{pick}\n{declarations} {{ {body} }}"));
    }
    project.write("permutations.toml", manifest);
    let report = diff_with(&project, &["--json"]).json();
    assert_eq!(report["same"], 0, "DXC made the same module of both: {report:#}");
    report["changes"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_all(kind: &str, profile: &str, declarations: &str, bodies: &[&str]) {
    for (change, body) in changes(profile, declarations, bodies).iter().zip(bodies) {
        assert_eq!(change["kind"], kind, "{body}\n{change:#}");
    }
}

const KERNEL: &str = "
    StructuredBuffer<float> In; ByteAddressBuffer Raw; RWStructuredBuffer<float> Out; RWStructuredBuffer<uint> Count;
    RWTexture2D<float4> Image; float Gain; uint Mode; groupshared float Tile[64];
    [numthreads(64, 1, 1)] void main(uint i : SV_GroupIndex)";

#[test]
fn a_refactor_is_equivalent_even_where_it_rounds_differently() {
    assert_all(
        "equivalent",
        COMPUTE,
        KERNEL,
        &[
            "Out[i] = PICK((In[i] + In[i + 1]) * Gain, In[i] * Gain + In[i + 1] * Gain);",
            "Out[i] = floor(PICK(In[i] * 70 / Gain, In[i] * (70 / Gain)));",
            "Out[i] = frac(sin(PICK(In[i] * Gain * In[i], In[i] * In[i] * Gain)) * 43758.5);",
            "float s = 0; PICK([loop], [unroll]) for (int k = 0; k < 5; k++) s += In[i + k]; Out[i] = s;",
            "PICK(InterlockedAdd(Count[0], i), uint s = WaveActiveSum(i); if (WaveIsFirstLane()) InterlockedAdd(Count[0], s));",
            "PICK(Out[i] = In[63 - i], Tile[i] = In[i]; GroupMemoryBarrierWithGroupSync(); Out[i] = Tile[63 - i]);",
            "PICK(if (In[i] > 0.5) Out[i] = 1, Out[i] = In[i] > 0.5 ? 1 : Out[i]);",
        ],
    );
}

#[test]
fn a_small_change_is_another_behaviour() {
    assert_all(
        "behaviour",
        COMPUTE,
        KERNEL,
        &[
            "Out[i] = In[i] * PICK(0.3333, 0.3334);",
            "Out[i] = In[PICK(i, i + 1)];",
            "if (PICK(i < Mode, i <= Mode)) Out[i] = 1;",
            "Out[i] = In[i]; if (Mode == 3 && Gain > 0.5) Out[i] = PICK(In[i] + 1, In[i] - 1);",
            "if (Mode & 0x10000) Out[i] = PICK(1, 2);",
            "Out[i] = f16tof32(Raw.Load(4 * i) >> 16) * PICK(2, 3);",
            "Out[i] = saturate(asfloat(Raw.Load(4 * i)) * PICK(0.5, 0.6) + 0.25);",
            "Image[uint2(i, 0)] = float4(1, 2, PICK(3, 4), i);",
            "PICK(InterlockedMax, InterlockedMin)(Count[0], i);",
            "float s PICK(= 0, ); [loop] for (uint k = 0; k < Mode; k++) s += In[k]; Out[i] = s;",
            "[loop] for (uint k = 0; k < 2 + Mode; k += PICK(1, i < 99 ? 0 : 1)) Out[i] += 1;",
        ],
    );
}

const PIXEL_SHADER: &str = "
    Texture2D<float4> T; Texture2DArray<float4> Layers; TextureCube<float4> Cube; Texture2D<float4> Heap[] : register(t0, space1);
    SamplerState S; SamplerComparisonState C;
    float2 Size(uint level) { float w, h, n; T.GetDimensions(level, w, h, n); return float2(w, h); }
    float4 Centre(int2 p, uint level) { return T.SampleLevel(S, (p + 0.5) / Size(level), level); }
    float4 Level(float2 uv, float level) { return T.SampleLevel(S, uv, level); }
    float4 Fetched(int2 p, uint level) { return T.Load(int3(p, level)) + 0 * Centre(p, level); }
    float4 Corners(int2 p) { return float4(T[p + int2(0, 1)].g, T[p + int2(1, 1)].g, T[p + int2(1, 0)].g, T[p].g); }
    float4 main(float4 position : SV_Position, float2 uv : TEXCOORD0, nointerpolation uint id : ID) : SV_Target";

/// No device runs these cases yet, so each is held against what Vulkan's rules make it equal to.
#[test]
fn sampling_and_derivatives_follow_vulkans_rules() {
    let bodies = [
        "int2 p = int2(position.xy) % 8; return PICK(Fetched(p, 1), Centre(p, 1));",
        "return PICK(Level(uv, 1.25), lerp(Level(uv, 1), Level(uv, 2), 0.25));",
        "return PICK(Level(uv, 99), Level(uv, 5));",
        "return PICK(T.Sample(S, uv), T.SampleGrad(S, uv, ddx(uv), ddy(uv)));",
        "return PICK(T.SampleGrad(S, uv, float2(4 / Size(0).x, 0), 0), Level(uv, 2));",
        "return PICK(T.SampleBias(S, uv, 1), Level(uv, T.CalculateLevelOfDetailUnclamped(S, uv) + 1));",
        "return PICK(T.SampleLevel(S, uv, 0, int2(2, -1)), Level(uv + float2(2, -1) / Size(0), 0));",
        "int2 p = int2(position.xy) % 8; return PICK(T.GatherGreen(S, (p + 1.0) / Size(0)), Corners(p) + 0 * Level(uv, 0));",
        "float2 at = (int2(position.xy) % 8 + 1.0) / Size(0);
         return PICK(T.SampleCmpLevelZero(C, at, uv.x) + Level(uv, 0), dot(step(uv.x, T.GatherRed(S, at)), 0.25) + Level(uv, 0));",
        "return PICK(Layers.SampleLevel(S, float3(uv, 2.4), 0), Layers.SampleLevel(S, float3(uv, 2), 0));",
        "return PICK(Cube.SampleLevel(S, float3(uv, 1), 0), Cube.SampleLevel(S, 4 * float3(uv, 1), 0));",
        "return PICK(float4(ddx(position.x), ddy(position.x), ddx_fine(position.y), ddy_fine(position.y)), float4(1, 0, 0, 1));",
        "return PICK(ddx_fine(uv.x * uv.y), (QuadReadAcrossX(uv.x * uv.y) - uv.x * uv.y) * (uint(position.x) % 2 ? -1 : 1));",
        "PICK(clip(uv.x - 0.5), if (!(uv.x >= 0.5)) discard); return uv.y;",
    ];
    // Some pairs use different resources, so the results are what counts.
    for (change, body) in changes(PIXEL, PIXEL_SHADER, &bodies).iter().zip(bodies) {
        assert_eq!(change["results"], "equivalent", "{body}\n{change:#}");
    }
    assert_all(
        "behaviour",
        PIXEL,
        PIXEL_SHADER,
        &[
            "return Level(uv, PICK(1, 1.1));",
            "return T.SampleBias(S, uv, PICK(0, 0.5));",
            "return T.SampleCmpLevelZero(C, uv, PICK(0.4, 0.6));",
            "return Cube.SampleLevel(S, float3(uv, PICK(1, -1)), 0);",
            "return Heap[NonUniformResourceIndex(PICK(id, id + 1))].Sample(S, uv);",
            "return PICK(ddx, ddy)(uv.x);",
            "clip(uv.x - PICK(0.5, 0.6)); return 1;",
        ],
    );
}

#[test]
fn a_pixel_shader_without_outputs_is_compared_by_what_it_discards() {
    let changes = changes(PIXEL, "void main(float alpha : ALPHA)", &["clip(alpha - PICK(0.4, 0.6));"]);
    assert_eq!(
        [&changes[0]["kind"], &changes[0]["message"]],
        ["behaviour", "a pixel was kept, and is discarded"]
    );
}

#[test]
fn a_vertex_shaders_outputs_are_compared() {
    let declarations = "float4x4 M; float4 main(float3 p : POSITION, uint v : SV_VertexID) : SV_Position";
    let bodies = [
        "return PICK(mul(M, float4(p, v)), mul(float4(p, v), transpose(M)));",
        "return PICK(mul(M, float4(p, 1)), mul(float4(p, 1), M));",
    ];
    let changes = changes("vs_6_0", declarations, &bodies);
    assert_eq!([&changes[0]["kind"], &changes[1]["kind"]], ["equivalent", "behaviour"]);
    assert!(
        changes[1]["message"].as_str().unwrap().starts_with("a vertex's `SV_Position.x` was "),
        "{changes:#?}"
    );
}

#[test]
fn a_change_of_interface_is_named_and_hides_no_change_of_results() {
    let source = "
        #if NEW
        cbuffer Params : register(b3) { float Bias; float Gain; };
        [numthreads(32, 1, 1)]
        #else
        cbuffer Params : register(b2) { float Gain; };
        [numthreads(64, 1, 1)]
        #endif
        void main(uint i : SV_GroupIndex) { Out[i] = Gain; }";
    let project =
        Project::single("defines = { NEW = 0 }", &format!("RWBuffer<float> Out : register(u0);{source}"));
    diff_with(&project, &[])
        .exits(1)
        .says("interface: S")
        .says("the group size of `main` was [64,1,1], and is [32,1,1]")
        .says("the binding of `Params` was 2, and is 3")
        .says("in `Params`, the member `Bias` is new")
        .says("the offset of `Params.Gain` was 0, and is 4")
        .says("`Out[0]` was")
        .says("1 permutation: 0 same, 1 with another interface");
}

#[test]
fn permutations_are_matched_by_their_values_and_counted() {
    let manifest = "
        compile.defines = { NEW = 0 }
        [shader.S]
        source = 's.hlsl'
        dimensions.N = [1, 2, 3]
        [shader.G]
        source = 'g.hlsl'
        profile = 'gs_6_0'";
    let kernel = "RWBuffer<uint> Out; uint X; [numthreads(1, 1, 1)] void main() { Out[0] = N == 3 && NEW ? X + X + X : X * N; }";
    let geometry = "struct V { float4 p : SV_Position; };
        [maxvertexcount(1)] void main(point V v[1], inout PointStream<V> s) { v[0].p += NEW; s.Append(v[0]); }";
    let project = Project::new(&[("permutations.toml", manifest), ("s.hlsl", kernel), ("g.hlsl", geometry)]);
    project.run(&["build", "--out", "first"]).exits(0);
    project.edit("permutations.toml", "[1, 2, 3]", "[2, 3, 4]");
    diff_with(&project, &[]).exits(0).says("untested: G").says("the simulator lacks geometry shaders");

    let mut report =
        project.run(&["diff", "first/shaders.pack", "new/shaders.pack", "--json"]).exits(0).json();
    let changes = report.as_object_mut().unwrap().remove("changes").unwrap();
    assert_eq!(
        report,
        json!({"same": 1, "equivalent": 1, "interface": 0, "behaviour": 0, "untested": 1, "added": 1, "removed": 1})
    );
    let of_kind =
        |kind: &str| changes.as_array().unwrap().iter().find(|change| change["kind"] == kind).unwrap();
    assert_eq!([&of_kind("equivalent")["id"], &of_kind("equivalent")["coverage"]], [&json!(1), &json!(1.0)]);
    assert_eq!(
        [&of_kind("added")["values"], &of_kind("removed")["values"]],
        [&json!({"N": 4}), &json!({"N": 1})]
    );
}

#[test]
fn what_is_no_pack_is_bad_usage() {
    let project = Project::new(&[("a.pack", "text")]);
    project
        .run(&["diff", "a.pack", "a.pack"])
        .exits(2)
        .says("cannot read a.pack: this is not an hlslkit pack");
    project.run(&["diff", "missing.pack", "a.pack"]).exits(2).says("cannot read missing.pack");
}
