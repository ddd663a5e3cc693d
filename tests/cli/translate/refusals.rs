//! What cannot be translated.

use crate::project::{Project, kernel};

#[test]
fn what_cannot_be_translated_names_the_construct_the_targets_and_the_permutations() {
    let fence = "RWBuffer<uint> B; [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) { if (i == N + 4 || N == 0) { B[0] = 1; DeviceMemoryBarrier(); B[1] = 1; } }";
    for (source, message) in [
        (
            format!("[[vk::constant_id(0)]] const float K = 1;\n{}", kernel("N ? K : 0")),
            "Metal or GLSL: the specialisation constant `K`",
        ),
        (
            format!(
                "RWTexture2D<uint> T; uint Old() {{ uint old = 0; if (N) InterlockedAdd(T[int2(0, 0)], 1, old); return old; }}\n{}",
                kernel("Old()")
            ),
            "WGSL, Metal or GLSL: an atomic on the texture `T` that needs the old value",
        ),
        (
            format!("Texture2D T; SamplerState S; int2 O;\n{}", kernel("N ? T.GatherRed(S, 0, O).x : 0")),
            "a gather whose offset is not one constant",
        ),
        (
            format!("[[vk::image_format(\"rgba8\")]] Buffer<float4> B;\n{}", kernel("N ? B[0].x : 0")),
            "the typed buffer `B`, whose format Rgba8 needs converting",
        ),
        (format!("Buffer<float> B[2];\n{}", kernel("N ? B[1][0] : 0")), "the array of buffers `B`"),
        (format!("double D;\n{}", kernel("N ? float(D * D) : 0")), "Metal: `double`"),
        (fence.into(), "WGSL or Metal: a memory barrier without `WithGroupSync`"),
    ] {
        let project = Project::single("targets = ['wgsl', 'msl', 'glsl']\ndimensions.N = [0, 1]", &source);
        project
            .run(&["build"])
            .exits(1)
            .says("cannot translate to")
            .says(message)
            .says("S fails where N == 1");
        assert!(!project.path("out/shaders.pack").exists());
    }
}

#[test]
fn a_memory_barrier_in_a_function_goes_by_its_callers() {
    let source = "RWBuffer<float> Out;
        void Fence() { DeviceMemoryBarrier(); }
        void Store(uint i) { Out[i] = 1; Fence(); }
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
        #if SOME
            if (i == 0)
        #endif
            Store(i);
        }";
    let project = Project::single("targets = ['wgsl']\ndimensions.SOME = 'bool'", source);
    for opt in ["--opt=release", "--opt=debug"] {
        project.run(&["build", opt]).exits(1).says("sure to reach").says("where SOME (1 of 2");
    }
}

/// Expects the build to refuse a shader with this construct and this help, at the line that ends in `// here`.
#[track_caller]
fn assert_refused_here(settings: &str, source: &str, construct: &str, help: &str) {
    let line = 1 + source.lines().position(|line| line.ends_with("// here")).unwrap();
    let project = Project::single(settings, source);
    project.run(&["build"]).exits(1).says(construct).says(help).says(&format!("s.hlsl:{line}:"));
}

/// A compute shader with its declarations and its statements, and with other code around both.
fn compute(declarations: &str, statements: &str) -> String {
    format!(
        "RWStructuredBuffer<uint> Out;
        {declarations}
        [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex, uint3 group : SV_GroupID) {{
            Out[i] = Out[i + 4] * group.x;
            {statements}
            Out[i + 8] = Out[i + 12] + 1;
        }}"
    )
}

#[test]
fn a_refusal_of_code_has_the_line_of_that_code() {
    for (target, declarations, statements, construct, help) in [
        // The lowering refuses these.
        (
            "wgsl",
            "Texture2D<uint> T; SamplerState S;",
            "Out[1] = T.GatherRed(S, 0, i.xx).x; // here",
            "a gather whose offset is not one constant",
            "add the offset to the coordinates",
        ),
        (
            "wgsl",
            "RWStructuredBuffer<uint2> Pairs;",
            "InterlockedAdd(Pairs[i].y, 5); // here",
            "an atomic on a component of a vector",
            "an array or a struct of scalars",
        ),
        // naga's front end refuses this one.
        ("wgsl", "", "Out[1] = WaveMatch(i).x; // here", "`WaveMatch`", "`WaveReadLaneFirst`"),
        // Its validator refuses this one.
        (
            "wgsl",
            "groupshared float Shared;",
            "float old;\nInterlockedExchange(Shared, 1.5, old); // here\nOut[1] = old;",
            "what naga rejects with",
            "write this in another way",
        ),
        // These are valid for naga, but not for the target.
        ("msl", "", "Out[1] = uint(double(i) * 0.3L); // here", "Metal: `double`", "use a 32-bit type"),
        (
            "msl",
            "",
            "if (i == 1) {\nOut[1] = 2;\nDeviceMemoryBarrier(); // here\n}",
            "a memory barrier without `WithGroupSync`",
            "move it out of the branch",
        ),
        // naga's back end writes this one wrongly, and nothing but a search tells where.
        (
            "wgsl",
            "RWStructuredBuffer<uint64_t> Wide;",
            "for (uint k = 0; k < i; ++k) {\nOut[k] = 1;\nWide[k] = 5ull << k; // here\n}",
            "what WGSL forbids",
            "write this in another way",
        ),
    ] {
        let settings = format!("profile = 'cs_6_6'\ntargets = ['{target}']");
        assert_refused_here(&settings, &compute(declarations, statements), construct, help);
    }
}

#[test]
fn a_refusal_of_a_resource_has_the_line_of_its_declaration() {
    for (target, declarations, value, construct, help) in [
        ("wgsl", "Buffer<uint> B[2]; // here", "B[1][0]", "the array of buffers `B`", "one by one"),
        ("wgsl", "Texture1DArray<uint> T; // here", "T[i.xx]", "the layered 1D texture `T`", "of height 1"),
        (
            "msl",
            "[[vk::constant_id(0)]] const uint K = 1; // here",
            "K",
            "the specialisation constant `K`",
            "make it a dimension",
        ),
        (
            "glsl",
            "SamplerState A, B;\nTexture2D T; // here",
            "T.SampleLevel(A, 0, 0).x + T.SampleLevel(B, 0, 0).x",
            "the texture `T`, which is used with two samplers",
            "once for each sampler",
        ),
        (
            "wgsl",
            "SamplerState A; SamplerComparisonState B;\nTexture2D T; // here",
            "T.SampleLevel(A, 0, 0).x + T.SampleCmpLevelZero(B, 0, 0)",
            "`T`, which is used both with and without comparison",
            "declare it twice",
        ),
    ] {
        let source = compute(declarations, &format!("Out[1] = {value};"));
        assert_refused_here(&format!("targets = ['{target}']"), &source, construct, help);
    }
}

#[test]
fn a_refusal_of_a_stages_interface_has_the_line_of_the_semantic_or_of_the_entry_point() {
    assert_refused_here(
        "profile = 'ps_6_0'\ntargets = ['wgsl']",
        "struct Inputs {
            float4 colour : COLOUR;
            uint layer : SV_RenderTargetArrayIndex; // here
        };
        float4 main(Inputs inputs) : SV_Target { return inputs.colour * inputs.layer; }",
        "`SV_RenderTargetArrayIndex`",
        "`targets` of its own",
    );
    assert_refused_here(
        "profile = 'vs_6_0'\ntargets = ['wgsl']",
        "float Scale;\nfloat main(float x : X) : Y { // here\nreturn x * Scale;\n}",
        "a vertex shader that has no `SV_Position`",
        "give it that output",
    );
}

#[test]
fn rich_debug_information_is_no_obstacle() {
    let project = Project::single("targets = ['wgsl']\nargs = ['-fspv-debug=rich']", &kernel("7"));
    project.run(&["build", "--emit=wgsl"]).exits(0);
    assert!(String::from_utf8(project.read("out/S/0.wgsl")).unwrap().contains("7f"));
}
