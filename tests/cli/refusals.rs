//! A module that is refused or warned of gets a source line and a way out.

use crate::project::{Project, kernel};

fn project() -> Project {
    Project::copy_of("tests/kernels/refusals")
}

#[test]
fn an_objection_that_dxc_does_not_share_is_a_warning_with_a_current_line() {
    let project = project();
    for _ in 0..2 {
        project
            .run(&["build", "Scene"])
            .warns_once("Cannot store to")
            .says("--> scene.hlsl:18:")
            .says("help: DXC has left a resource");
    }
    project.edit("scene.hlsl", "struct Hit", "\n\nstruct Hit");
    project.run(&["build", "Scene"]).exits(0).says("0 compiled").says("--> scene.hlsl:20:");
    project.assert_bytes_are_dxcs(&["Scene"], &[]);
    project.edit("permutations.toml", "lib_6_5\"", "lib_6_5\"\nargs = ['-Vd']");
    project.run(&["build", "Scene"]).exits(0).never_says("warning");
}

#[test]
fn a_mistake_of_our_validator_is_not_passed_on() {
    project().run(&["build", "Mesh"]).exits(0).never_says("warning");
}

#[test]
fn a_layout_that_dxc_refuses_names_the_member_and_its_cures_work() {
    let project = project();
    let ran = project
        .run(&["build", "Matrix", "--json"])
        .exits(1)
        .says("--> matrix.hlsl:5:11")
        .says("move that member");
    let failure = ran.json()["failures"][0].take();
    assert!(
        failure["kind"] == "invalid"
            && failure["message"].as_str().unwrap().starts_with("matrix.hlsl:5:11: ")
    );

    project.edit("matrix.hlsl", "float2x3", "float2x4");
    project.run(&["build", "Matrix"]).exits(0).never_says("warning");
    project.edit("matrix.hlsl", "float2x4", "float2x3");
    project.edit("permutations.toml", "dx-layout\"", "dx-layout\", \"-Vd\"");
    project.run(&["build", "Matrix"]).exits(0);
}

#[test]
fn a_folder_that_starts_like_an_option_does_not_switch_validation_off() {
    for shader in ["Call", "CallWithFolder"] {
        project().run(&["build", shader]).exits(1).says("--> call.hlsl:14:").says("[noinline]");
    }
}

#[test]
fn an_unused_vendor_extension_is_named_with_a_cure_that_works() {
    let project = Project::single("", &kernel("WaveActiveSum(Out[1])"));
    let ran =
        project.run(&["build"]).warns_once("`SPV_NV_shader_subgroup_partitioned`").says("all but NVIDIA's");
    let cure = ran.stderr.split_once("with `").unwrap().1.split('`').next().unwrap();
    project.edit("permutations.toml", "source", &format!("{cure}\nsource"));
    project.run(&["show", "--only", "reflection"]).exits(0).never_says("SPV_NV").never_says("warning");
}

fn sharing(first: &str, second: &str) -> Project {
    let main = "RWBuffer<float> Out : register(u9);\n[numthreads(1, 1, 1)] void main() { Out[0] = A[0]\n#if USES_B\n+ B[0]\n#endif\n; }";
    Project::single(
        "dimensions.USES_B = 'bool'",
        &format!("#define AT_0 [[vk::binding(0)]]\n{first};\n{second};\n{main}"),
    )
}

#[test]
fn two_used_resources_on_one_register_are_refused() {
    for (first, second) in [
        ("RWBuffer<float> A : register(u0)", "RWBuffer<float> B : register(u0)"),
        ("Buffer<float> A : register(t2, space1)", "StructuredBuffer<float> B : register(t2, space1)"),
    ] {
        let ran = sharing(first, second)
            .run(&["build"])
            .exits(1)
            .says("`A` and `B` are both used")
            .says("--> s.hlsl:3:");
        ran.says("--> s.hlsl:2:")
            .says("S fails where USES_B")
            .says("its own `register`")
            .never_says("shifts");
    }
}

#[test]
fn registers_of_two_classes_on_one_binding_are_warned_of_until_they_are_shifted() {
    let project =
        sharing("StructuredBuffer<float> A : register(t0)", "RWStructuredBuffer<float> B : register(u0)");
    let ran = project.run(&["build"]).warns_once("`A` and `B` are both used");
    let cure = ran.stderr.split_once("with `").unwrap().1.split('`').next().unwrap();
    project.edit("permutations.toml", "source", &format!("{cure}\nsource"));
    project.run(&["build"]).exits(0).never_says("warning");
}

#[test]
fn resources_that_are_aliased_on_purpose_build_in_silence() {
    sharing("AT_0 RWStructuredBuffer<float> A", "AT_0 RWStructuredBuffer<uint> B")
        .run(&["build"])
        .exits(0)
        .never_says("warning");
}

#[test]
fn what_cannot_be_translated_gets_its_current_line_and_advice() {
    let source = "RWTexture2D<uint> Counts;\nRWBuffer<uint> Out;\n#include \"count.h\"\n[numthreads(1, 1, 1)] void main() { Out[0] = Count(); }";
    let project = Project::single("", source);
    for (blank_lines, line) in [("", 3), ("\n\n", 5)] {
        let header = "uint Count() {\n    uint Before;\n    InterlockedAdd(Counts[uint2(0, 0)], 1, Before);\n    return Before;\n}";
        project.write("count.h", format!("{blank_lines}{header}"));
        let ran = project
            .run(&["build", "--emit", "wgsl"])
            .exits(1)
            .says("cannot translate to WGSL")
            .says(&format!("--> count.h:{line}:"));
        assert_eq!(ran.stderr.matches("= help: ").count(), 2, "{}", ran.stderr);
        project.paste(&ran.stderr, "reproduce with: ").exits(1).says("cannot translate to WGSL");
    }
}

#[test]
fn aliases_are_found_in_structs_and_beside_names_of_other_namespaces() {
    for source in [
        "struct F { Buffer<float> X; }; struct U { Buffer<uint> X; };\n[[vk::binding(3)]] F A; [[vk::binding(3)]] U B;\n#define V A.X[0] + B.X[0]",
        "namespace N { Buffer<float> A : register(t5), B : register(t6); }\n[[vk::binding(3)]] Buffer<float> A; [[vk::binding(3)]] Buffer<uint> B;\n#define V A[0] + B[0]",
    ] {
        Project::single("", &format!("{source}\n{}", kernel("V")))
            .run(&["build"])
            .exits(0)
            .never_says("warning");
    }
}

#[test]
fn permutations_with_one_module_are_each_judged_by_their_own_text() {
    let declarations = "#if ALIAS\n[[vk::binding(0)]] Buffer<float> A;\n[[vk::binding(0)]] Buffer<float> B;\n#else\nBuffer<float> A : register(t0);\nBuffer<float> B : register(t0);\n#endif";
    for values in ["[1, 0]", "[0, 1]"] {
        let project = Project::single(
            &format!("dimensions.ALIAS = {values}"),
            &format!("{declarations}\n{}", kernel("A[0] + B[1]")),
        );
        for _ in 0..2 {
            project.run(&["build"]).exits(1).says("S fails where ALIAS == 0 (1 of 2").says("--> s.hlsl:6:");
        }
    }
}

#[test]
fn only_a_use_that_stays_counts_in_any_mode() {
    let project = sharing("RWBuffer<float> A : register(u0)", "RWBuffer<float> B : register(u0)");
    project.run(&["build", "--opt", "debug"]).warns_once("both used").says("S warns where USES_B");
    project.edit("permutations.toml", "source", "args = ['-fspv-preserve-bindings']\nsource");
    project.run(&["build"]).exits(1).says("S fails where USES_B");

    let dead_use = "RWBuffer<float> A : register(u0), B : register(u0);
        [numthreads(1, 1, 1)] void main() { [unroll] for (int i = 0; i < 2; i++) { if (i < 2) A[i] = 1; else B[i] = 2; } }";
    Project::single("", dead_use).run(&["build", "--opt", "fast"]).exits(0).never_says("warning");
}

#[test]
fn a_choice_between_resources_is_told_its_way_out() {
    project().run(&["build", "Choice"]).exits(1).says("--> choice.hlsl:13:").says("name the global resource");
    let buffers = "RWStructuredBuffer<float> A, B;
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { RWStructuredBuffer<float> T = A; if (i) T = B; T[0] = 1; }";
    Project::single("", buffers)
        .run(&["build"])
        .exits(1)
        .says("--> s.hlsl:2:")
        .says("branch around the access");
}

#[test]
fn an_overlap_that_only_direct3d_forbids_gets_a_line() {
    let arrays = "Buffer<float> A[2] : register(t0);\nBuffer<float> B[2] : register(t0);\n";
    let project = Project::single("targets = ['dxil']", &format!("{arrays}{}", kernel("A[0][0] + B[1][0]")));
    project
        .run(&["build"])
        .exits(1)
        .says("for DXIL: resource B at register 0 overlaps")
        .says("--> s.hlsl:2:15");
}
