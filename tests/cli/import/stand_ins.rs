use crate::project::{Project, kernel};

const HEADERS: &str =
    "#include \"/Engine/Private/Common.ush\"\n#include \"/Engine/Private/ComputeShaderUtils.ush\"\n";

#[test]
fn the_stand_ins_compute_what_their_names_say() {
    let checks = [
        ("min3(In[1], In[0], In[2])", 2.0),
        ("max3(int2(1, 9), int2(4, 2), int2(3, 3)).x", 4.0),
        ("Square(In[1]) + Pow2(In[0]) + Pow3(In[0]) + Pow4(In[0]) + Pow5(In[0]) + Pow6(In[0].xx).y", 133.0),
        ("length2(float2(In[1], 4))", 25.0),
        ("round(PI * 10000)", 31416.0),
        ("round(Luminance(float3(100, 1000, 0)))", 620.0),
        ("round(ClampedPow(-In[0], In[1]) + PositiveClampedPow(-In[0], In[1]))", 8.0),
        ("ClampToHalfFloatRange(In[2] * 1e6)", 65504.0),
        ("DivideAndRoundUp(In[2], In[0])", 3.0),
        ("IsFinite(In[0]) + 2 * IsFinite(POSITIVE_INFINITY)", 1.0),
        ("dot(ViewportUVToScreenPos(float2(1, 0.25)), ScreenPosToViewportUV(float2(1, -1)))", 1.5),
        ("select(and(bool2(1, 1), or(bool2(0, 1), bool2(0, 0))), In[0].xx, In[1].xx).x", 3.0),
        (
            "GetUnWrappedDispatchThreadId(uint3(1, In[0], In[1]), 5, 64)",
            f64::from((1 + 2 * 128 + 3 * 128 * 128) * 64 + 5),
        ),
        (
            "COMPUTESHADER + 2 * PIXELSHADER + 4 * COMPILER_VULKAN + 8 * (FEATURE_LEVEL == FEATURE_LEVEL_SM5)",
            13.0,
        ),
    ];
    let stores: String =
        checks.iter().enumerate().map(|(at, (code, _))| format!("Out[{at}] = {code};\n")).collect();
    let source = format!(
        "{HEADERS}Buffer<float> In; RWBuffer<float> Out; RWTexture2D<UNORM float> U; RWTexture2D<SNORM float> S;
        [numthreads(1, 1, 1)] void main() {{
            UNROLL for (int i = 0; i < 2; i++) {{ BRANCH if (In[i] < 0) return; }}
            LOOP for (int j = 0; j < 2; j++) {{ FLATTEN if (In[j] < 0) return; }}
            UNROLL_N(2) for (int k = 0; k < 2; k++) {{ ISOLATE {{ {stores} }} }}
        }}"
    );
    let table = format!(
        "dimensions.OLD = 'bool'
        when = [{{ where = 'OLD', hlsl = 2018 }}]
        [[shader.S.case]]
        name = 'all'
        groups = [1, 1, 1]
        buffers = {{ In.values = [2.0, 3.0, 5.0], Out.len = {} }}
        expect.Out.values = {:?}",
        checks.len(),
        checks.map(|(_, value)| value)
    );
    assert_eq!(Project::single(&table, &source).run(&["validate", "--json"]).exits(0).json()["passed"], 2);
}

#[test]
fn sampling_needs_no_derivatives_outside_a_pixel_shader() {
    let source = format!("{HEADERS}Texture2D T; SamplerState S;\n{}", kernel("Texture2DSample(T, S, 0.5).x"));
    assert_eq!(Project::single("", &source).compiled(), 1);
}

#[test]
fn engine_state_says_how_to_get_it() {
    let project = Project::single("", &format!("{HEADERS}{}", kernel("View.GameTime")));
    project.run(&["build"]).exits(1).says("`View` needs engine state").says("--mount /Engine=ENGINE/Shaders");
    project
        .write("engine/Private/Common.ush", "struct FView { float GameTime; }; ConstantBuffer<FView> View;");
    project.run(&["build", "--mount", "/Engine=engine"]).exits(0);

    let plain = Project::single("", &kernel("View.GameTime")).run(&["build"]).exits(1);
    assert!(!plain.stderr.contains("engine"), "{}", plain.stderr);
}
