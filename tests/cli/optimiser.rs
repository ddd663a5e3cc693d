//! `--opt fast` through the command: its interface, its fallbacks and its limits.

mod expected;
mod generated;

use hlslkit::Pack;
use serde_json::{Value, json};

use crate::project::Project;

/// Builds with `--opt fast`, and gives the reason for each fallback.
#[track_caller]
fn fallbacks(project: &Project) -> Vec<String> {
    let report = project.run(&["build", "--opt=fast", "--json", "--timings"]).exits(0).json();
    let listed = report["timings"]["fallbacks"].as_array().unwrap();
    assert_eq!(report["fallbacks"], listed.len());
    listed.iter().map(|fallback| fallback["reason"].as_str().unwrap().into()).collect()
}

/// Asserts that nothing falls back, and that each module has the reflection of `release`, but for capabilities
/// and extensions that it does without. Gives the reflection of the last.
#[track_caller]
fn assert_has_interface_of_release(project: &Project) -> Value {
    let release = Pack::from_bytes(&project.pack()).unwrap();
    assert_eq!(fallbacks(project), [""; 0]);
    let mut last = Value::Null;
    for (shader, id, fast) in Pack::open(project.path("out/shaders.pack")).unwrap().permutations() {
        let unused = hlslkit::spirv::capabilities::find_unused(fast.spirv()).unwrap();
        let mut expected = release.get_by_id(shader.name(), id).unwrap().reflection().unwrap().clone();
        let fast = fast.reflection().unwrap().clone();
        assert!(unused.is_empty(), "{unused:?}");
        expected.capabilities.retain(|capability| fast.capabilities.contains(capability));
        expected.extensions.retain(|extension| fast.extensions.contains(extension));
        last = json!(fast);
        assert_eq!(last, json!(expected), "{} #{id}", shader.name());
    }
    last
}

fn binding_names(reflection: &Value) -> Vec<&str> {
    reflection["bindings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|binding| binding["name"].as_str().unwrap())
        .collect()
}

fn disassembly(project: &Project) -> String {
    let pack = Pack::open(project.path("out/shaders.pack")).unwrap();
    expected::disassemble(pack.modules()[0].spirv())
}

#[test]
fn the_kernels_have_the_interface_of_release_and_are_about_as_small() {
    let project = Project::nne();
    let release = Pack::from_bytes(&project.pack()).unwrap();
    assert_has_interface_of_release(&project);
    for (shader, id, fast) in Pack::open(project.path("out/shaders.pack")).unwrap().permutations() {
        let release = release.get_by_id(shader.name(), id).unwrap();
        assert!(fast.spirv().len() * 10 <= release.spirv().len() * 11, "{} #{id}", shader.name());
    }
}

#[test]
fn a_resource_that_only_dead_code_uses_goes() {
    let header = "StructuredBuffer<float> In; RWStructuredBuffer<float> Out; StructuredBuffer<float> U;
        struct P { float a, b; };
        float F(float x, int mode) { if (mode == 2) return U[0]; return x; }
        [numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID)";
    let table = "parameters = { In = 'StructuredBuffer<float>', Out = 'RWStructuredBuffer<float>' }
        [[shader.S.case]]\nname = 'c'\nbuffers = { In.values = [3, 4], Out.len = 2 }\nexpect.Out.values = [3, 4]";
    for body in [
        "Out[i] = F(In[i], 1);",
        "P p; p.a = In[i]; p.b = U[0]; Out[i] = p.a;",
        "float2 v = float2(In[i], U[0]); if (i > 7) v *= 2; Out[i] = v.x;",
        "float x = In[i]; for (int k = 0; k < 0; ++k) x += U[k]; Out[i] = x;",
        "bool on = false; for (uint k = 0; k <= i; ++k) { if (on) Out[i] = U[0]; else Out[i] = In[i]; }",
        "bool on = false, never = false;
         for (uint k = 0; k <= i; ++k) { if (never) on = true; if (on) Out[i] = U[0]; else Out[i] = In[i]; }",
    ] {
        let project = Project::single(table, &format!("{header} {{ {body} }}"));
        assert_eq!(binding_names(&assert_has_interface_of_release(&project)), ["In", "Out"], "{body}");
        project.run(&["validate", "--opt=fast"]).exits(0).says("1 passed");
    }
}

#[test]
fn an_extension_that_is_allowed_and_not_used_is_not_demanded() {
    let table = "vulkan = '1.2'\nargs = ['-fspv-extension=SPV_KHR_ray_tracing']";
    let project = Project::single(
        table,
        "RWStructuredBuffer<uint> Out; [numthreads(1, 1, 1)] void main() { Out[0] = 1; }",
    );
    let reflection = assert_has_interface_of_release(&project);
    assert_eq!((&reflection["capabilities"], &reflection["extensions"]), (&json!(["Shader"]), &json!([])));
}

#[test]
fn every_stage_has_the_interface_of_release() {
    let source = include_str!("../optimiser/stages.hlsl");
    let mut manifest = "[compile]\nvulkan = '1.3'\n".to_owned();
    for stage in ["vs", "hs", "ds", "gs", "ps", "as", "ms", "lib"] {
        manifest += &format!("[shader.{stage}]\nsource = 's.hlsl'\nprofile = '{stage}_6_6'\n");
        manifest +=
            &format!("entry = '{}'\ndefines.{} = 1\n", stage.to_uppercase(), format_args!("IS_{stage}"));
    }
    assert_has_interface_of_release(&Project::new(&[("permutations.toml", &manifest), ("s.hlsl", source)]));
}

#[test]
fn what_dxc_does_to_resources_after_its_front_end_is_done() {
    let main = "float4 main(float2 uv : UV, float spare : SPARE) : SV_Target";
    let combined = "[[vk::combinedImageSampler]] [[vk::binding(1)]]";
    for (arguments, declarations, value, names) in [
        ("'-O3'", "Texture2D T, Unused; SamplerState S;", "T.Sample(S, uv)", &["T", "S"][..]),
        (
            "'-fspv-preserve-bindings'",
            "Texture2D T, Unused; SamplerState S;",
            "T.Sample(S, uv)",
            &["T", "Unused", "S"],
        ),
        (
            "'-fspv-preserve-interface'",
            "Texture2D T, Unused; SamplerState S;",
            "T.Sample(S, uv)",
            &["T", "S"],
        ),
        (
            "'-fspv-flatten-resource-arrays'",
            "Texture2D T[3]; SamplerState S;",
            "T[2].Sample(S, uv)",
            &["T[2]", "S"],
        ),
        (
            "",
            "struct P { Texture2D t, u; SamplerState s; }; P G[2];",
            "G[1].u.Sample(G[0].s, uv)",
            &["G[0].s", "G[1].u"],
        ),
        (
            "",
            &format!("{combined} Texture2D T; {combined} SamplerState S;"),
            "T.Sample(S, uv) + T[uv]",
            &["T"],
        ),
    ] {
        for vulkan in ["1.1", "1.3"] {
            if vulkan == "1.3" && arguments.contains("preserve-interface") {
                // There the entry point lists the resources too, so they all stay.
                continue;
            }
            let table = format!("profile = 'ps_6_0'\nvulkan = '{vulkan}'\nargs = [{arguments}]");
            let project = Project::single(&table, &format!("{declarations} {main} {{ return {value}; }}"));
            assert_eq!(binding_names(&assert_has_interface_of_release(&project)), names, "{arguments}");
        }
    }
}

#[test]
fn what_vulkan_demands_of_a_pixel_shader_is_done() {
    let source = "RasterizerOrderedBuffer<float> Ordered;
        [[vk::ext_capability(52)]] [[vk::ext_instruction(76, \"GLSL.std.450\")]] float4 AtCentroid(float4 v);
        float4 Centroid(float4 v) { return AtCentroid(v); }
        float4 main(float4 colour : COLOUR) : SV_Target {
            if (colour.x > 0) Ordered[0] = Ordered[1];
            if (colour.y > 0) Ordered[2] = 1;
            return IsHelperLane() ? colour : Centroid(colour);
        }";
    let project = Project::single("profile = 'ps_6_6'\nvulkan = '1.3'", source);
    assert_has_interface_of_release(&project);
    let text = disassembly(&project);
    for once in [
        "OpBeginInvocationInterlockEXT",
        "OpEndInvocationInterlockEXT",
        "InterpolateAtCentroid %in_var_COLOUR",
        " Volatile\n",
    ] {
        assert_eq!(text.matches(once).count(), 1, "{once} in {text}");
    }
    assert!(text.find("OpBeginInvocationInterlockEXT") < text.find("OpSelectionMerge"), "{text}");
}

#[test]
fn a_fallback_is_dxcs_module_and_is_counted_and_named() {
    let source = "RWStructuredBuffer<uint> Out; [numthreads(1, 1, 1)] void main() { Out[0] = N / 2; }";
    let project = Project::single("dimensions.N = [2, 3, 4]\nargs = ['-Oconfig=-O']", source);
    let reason = "it has an argument that only DXC's optimiser follows";
    // Two permutations have one module. The second build takes everything from the cache.
    for _ in 0..2 {
        assert_eq!(fallbacks(&project), [reason; 2]);
    }
    project.run(&["build", "--opt=fast", "--timings"]).exits(0).says(&format!("S #2 N=4: {reason}"));
    project.assert_bytes_are_dxcs(&["--opt=fast"], &[]);
    assert_eq!(project.run(&["build", "--json"]).exits(0).json()["fallbacks"], 0);

    let library = Project::single(
        "profile = 'lib_6_3'\nargs = ['-Vd']",
        "export float Twice(float x) { return x + x; }",
    );
    assert_eq!(fallbacks(&library), ["it exports or imports functions"]);
}

#[test]
fn a_shader_that_cannot_be_legal_fails_as_in_release() {
    let source = "RWStructuredBuffer<uint> A, B;
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { RWStructuredBuffer<uint> c = A; if (i) c = B; c[0] = 1; }";
    let project = Project::single("", source);
    for opt in ["--opt=release", "--opt=fast"] {
        assert_eq!(project.run(&["build", opt, "--json"]).exits(1).json()["failures"][0]["kind"], "invalid");
    }
}

#[test]
fn a_huge_unroll_stays_a_loop() {
    let source = "RWStructuredBuffer<uint> Out; [numthreads(1, 1, 1)] void main() {
        uint x = Out[0];
        [unroll] for (uint i = 0; i < 2000000000; ++i) x = x * x + i;
        Out[0] = x; }";
    let project = Project::single("", source);
    assert_eq!(fallbacks(&project), [""; 0]);
    assert_eq!(disassembly(&project).matches(" Unroll\n").count(), 1);
}
