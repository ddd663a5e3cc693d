use crate::project::Project;

/// A shader that declares something and reads it, where `ON`.
fn using(declaration: &str, read: &str, parameters: &str) -> Project {
    let source = format!(
        "RWBuffer<float> Out; float Idle; Buffer<float> Unused;\n{declaration}
        [numthreads(1, 1, 1)] void main() {{ Out[0] = 0; if (ON) Out[0] = {read}; }}"
    );
    let table =
        format!("dimensions.ON = 'bool'\n[shader.S.parameters]\nOut = 'RWBuffer<float>'\n{parameters}");
    Project::single(&table, &source)
}

#[test]
fn a_member_that_the_cpp_lacks_fails_the_permutations_that_use_it() {
    let project = Project::copy_of("tests/unreal-plugin");
    project.edit("Source/Demo/Public/DemoCommon.h", "float, High", "float, Hihg");
    project.run(&["import", "unreal", "."]).exits(0);
    for _cold_then_cached in 0..2 {
        let ran = project.run(&["build", "Map", "--json"]).exits(1);
        let ran = ran.says("`float Range_High`, which the parameter struct lacks").says("Demo.usf:6:7");
        let report = ran.says("did you mean `Range_Hihg`?").says("Map fails where OP == \"Clip\"").json();
        let count = |key: &str| report[key].as_u64().unwrap();
        assert_eq!((count("failed"), count("compiled") + count("cached")), (24, 38));
    }
    project.edit("permutations.toml", "Range_Hihg", "Range_High");
    assert_eq!(project.run(&["build", "Map", "--json"]).exits(0).json()["compiled"], 0);
}

#[test]
fn types_that_unreal_refuses_are_errors() {
    for (declaration, read, host, own) in [
        ("float X;", "X", "uint", "float"),
        ("float3 X;", "X.x", "float4", "float3"),
        ("float4 X[3];", "X[0].x", "float4[2]", "float4[3]"),
        ("float3x4 X;", "X[0].x", "float4x4", "float3x4"),
        ("Buffer<float> X;", "X[0]", "float", "Buffer<float>"),
        ("RWTexture2D<float> X;", "X[uint2(0, 0)]", "Texture2D", "RWTexture2D<float>"),
        ("ByteAddressBuffer X;", "X.Load(0)", "SamplerState", "ByteAddressBuffer"),
    ] {
        let ran = using(declaration, read, &format!("X = '{host}'")).run(&["build"]).exits(1);
        let ran =
            ran.says(&format!("error: `X` is `{own}` in the shader, but `{host}` in the parameter struct"));
        ran.says("s.hlsl:2:").says("permutations.toml:6:5").says("S fails where ON");
    }
}

#[test]
fn what_unreal_accepts_builds() {
    for (declaration, read, parameters) in [
        ("uint2 X;", "X.x", "X = 'int2'"),
        ("half X;", "X", "X = 'float'"),
        ("float4 X[2];", "X[1].x", "X = 'float4[8]'"),
        ("float View_Size;", "View_Size", "'View_*' = 'any'"),
        ("cbuffer Frame { float X; };", "X", "Frame = 'cbuffer'"),
        ("RWStructuredBuffer<uint> X;", "X.IncrementCounter()", "X = 'RWStructuredBuffer<FItem>'"),
        (
            "Texture2DArray T; SamplerState S;",
            "T.SampleLevel(S, 0, 0).x",
            "T = 'Texture2DArray'\nS = 'SamplerState'",
        ),
    ] {
        let project = using(declaration, read, parameters);
        for opt in ["release", "fast", "debug"] {
            let ran = project.run(&["build", "--opt", opt]).exits(0);
            assert!(!ran.stderr.contains("parameter struct"), "{}", ran.stderr);
        }
    }
}

#[test]
fn a_resource_of_another_shape_warns() {
    for host in ["StructuredBuffer<float>", "Buffer<uint>"] {
        let project = using("Buffer<float> X;", "X[0]", &format!("X = '{host}'"));
        project.run(&["build"]).exits(0).says("warning: `X` is `Buffer<float>` in the shader");
    }
}

#[test]
fn a_misspelt_type_is_a_mistake_in_the_manifest() {
    using("", "0", "X = 'flaot4'").run(&["list"]).exits(2).says("`flaot4` is not a parameter's type");
}
