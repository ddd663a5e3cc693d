//! Aliased and unused descriptors, and image formats.

use super::{BUFFERS, assert_fails_with, assert_passes, case, copy_case, four_threads, validate};
use crate::project::Project;
use crate::validate::counts;

#[test]
fn a_table_that_is_seen_as_two_types_takes_each_element_under_either_name() {
    let source = |length: &str| {
        format!(
            "[[vk::binding(0, 1)]] Texture2D<float> Flat[{length}];
             [[vk::binding(0, 1)]] Texture3D<float> Deep[{length}];
             RWStructuredBuffer<float> Out;
             [numthreads(1, 1, 1)] void main() {{ Out[0] = Flat[0].Load(0) + Deep[1].Load(0); }}"
        )
    };
    let lines = "buffers = { 'Flat[0]' = { size = [1, 1], fill = 1 }, 'Deep[1]' = { size = [1, 1, 1], fill = 20 }, Out.len = 1 }
        expect.Out.values = [21]";
    let table = format!("vulkan = '1.2'{}", case("c", lines));
    assert_passes(&Project::single(&table, &source("2")), &[]);

    // An old lavapipe has no unbounded arrays.
    for (table, status) in [(&table[..], "passed"), ("vulkan = '1.2'", "unchecked")] {
        let report = validate(&Project::single(table, &source("")), &["--allow-skips"], 0);
        let reason = report["skips"][0]["message"].as_str().unwrap_or_default();
        assert!(report[status] == 1 || reason.contains("RuntimeDescriptorArray"), "{report:#}");
    }
}

#[test]
fn aliases_of_a_buffer_see_the_same_bytes_and_each_its_own_length() {
    let source =
        "[[vk::binding(0)]] StructuredBuffer<float> In; [[vk::binding(0)]] StructuredBuffer<uint2> Pairs;
        [[vk::binding(1)]] RWStructuredBuffer<float> Out;
        [numthreads(1, 1, 1)] void main() {
            uint Floats, Twos, Stride;
            In.GetDimensions(Floats, Stride);
            Pairs.GetDimensions(Twos, Stride);
            Out[0] = In[0]; Out[1] = Twos; Out[2] = asfloat(Pairs[1].x); Out[3] = Floats;
        }";
    assert_passes(&Project::single(&copy_case("c", ""), source), &[]);
}

#[test]
fn a_case_cannot_give_different_data_to_one_binding() {
    let source = four_threads("Out[i] = In[i]")
        .replace("In;", "In : register(t0);")
        .replace("Out;", "Out : register(u0);");
    let project = Project::single(&copy_case("c", ""), &source);
    for other in ["Out.len = 4", "Out.values = [4, 3, 2, 1]", "Out = { len = 4, fill = 0 }"] {
        let project = Project::single(&copy_case("c", "").replace("Out.len = 4", other), &source);
        assert_fails_with(&validate(&project, &[], 1), "invalid", "the case gives them different data");
    }
    project.edit("permutations.toml", "Out.len = 4", "Out.values = [1, 2, 3, 4]");
    assert_passes(&project, &[]);

    let textures = "[[vk::binding(0)]] RWTexture2D<float> Canvas; [[vk::binding(0)]] RWTexture2D<float> Mask;
        [numthreads(1, 1, 1)] void main(uint2 P : SV_DispatchThreadID) { Canvas[P] = 1; Mask[P] = 1; }";
    let outputs =
        case("c", "buffers = { Canvas.size = [1, 1], Mask.size = [1, 1] }\nexpect.Canvas.values = [1]");
    assert_fails_with(
        &validate(&Project::single(&outputs, textures), &[], 1),
        "invalid",
        "share set 0 binding 0",
    );
}

#[test]
fn a_resource_that_stays_in_the_module_unused_may_be_given_or_left_out() {
    let source = format!(
        "{}\nRWStructuredBuffer<float> Spare; Texture2DMS<float> Samples; SamplerComparisonState Shadow; float Gain;
         [[vk::binding(0, 1)]] Texture2D<float> Table[]; [[vk::binding(0)]] Buffer<float> OnTheInput;",
        four_threads("Out[i] = In[i]").replace("StructuredBuffer<float> In", "[[vk::binding(0)]] StructuredBuffer<float> In")
    );
    let giving = copy_case("gives", "params = { Gain = 1 }\nsamplers.Shadow = {}")
        .replace("Out.len = 4", "Out.len = 4, Spare.values = [1]");
    let cases = copy_case("omits", "") + &giving;
    for vulkan in ["1.1", "1.3"] {
        let table = format!("vulkan = '{vulkan}'\nargs = ['-fspv-preserve-bindings']{cases}");
        let project = Project::single(&table, &source);
        assert_passes(&project, &[]);
        assert_passes(&project, &["--via=wgsl"]);
    }

    let expecting = format!("{BUFFERS}\nexpect = {{ Out.values = [1, 2, 3, 4], Spare.values = [1] }}");
    let expecting = case("c", &expecting.replace("Out.len = 4", "Out.len = 4, Spare.len = 1"));
    let project = Project::single(&format!("args = ['-fspv-preserve-bindings']{expecting}"), &source);
    assert_fails_with(&validate(&project, &[], 1), "unwritten", "`Spare` were never written");
}

#[test]
fn a_declared_format_is_enforced_and_a_guessed_one_is_reported_with_its_cure() {
    let source = r#"[[vk::image_format("r32f")]] RWTexture2D<float> Other;
        ATTRIBUTE RWTexture2D<float4> History;
        [numthreads(1, 1, 1)] void main(uint2 P : SV_DispatchThreadID) { History[P] = float4(0, 1, 0, 1); }"#;
    let table =
        case("c", "buffers.History = { size = [1, 1], type = 'f16' }\nexpect.History.values = [0, 1, 0, 1]");
    let declaring =
        |format: &str| source.replace("ATTRIBUTE", &format!("[[vk::image_format(\"{format}\")]]"));

    // The second is also what DXC would have guessed.
    for format in ["rgba8", "rgba32f"] {
        let report = validate(&Project::single(&table, &declaring(format)), &[], 1);
        assert_fails_with(
            &report,
            "case",
            &format!("declares `History` as {format}, and the case binds it as rgba16f"),
        );
    }
    let guessed = Project::single(&table, &source.replace("ATTRIBUTE", ""));
    let report = guessed.run(&["validate", "--json"]).warns_once(r#"[[vk::image_format("rgba16f")]]"#).json();
    assert_eq!((counts(&report), &report["warnings"][0]["case"]), ([1, 0, 0, 0], &"c".into()));
    guessed.edit("s.hlsl", "{ History", "{ uint image_format = 1; if (image_format == 1) History");
    assert_passes(&guessed, &[]);
    Project::single(&table, &declaring("rgba16f")).run(&["validate"]).exits(0).never_says("warning");
}

#[test]
fn a_write_of_too_few_components_fails_without_the_layer_too() {
    let source = "RWTexture2D<float3> Glow;
        [numthreads(1, 1, 1)] void main(uint2 P : SV_DispatchThreadID) { Glow[P] = float3(1, 2, 3); }";
    let project =
        Project::single(&case("c", "buffers.Glow.size = [1, 1]\nexpect.Glow.values = [1, 2, 3]"), source);
    assert_fails_with(
        &validate(&project, &["--no-layer"], 1),
        "case",
        "writes 3 of the 4 components of `Glow`",
    );
}
