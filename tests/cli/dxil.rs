//! What only the compile for DXIL reads, and the reflection of its container.

use serde_json::{Value, json};

use crate::plain_dxc::PlainDxc;
use crate::project::{Project, dxc_library};

const STORE: &str =
    "RWStructuredBuffer<float> Out : register(u0);\n[numthreads(1, 1, 1)] void main() { Out[0] = 1; }\n";

/// Asserts that a permutation's container is what DXC gives for these further arguments.
#[track_caller]
fn assert_container_is_dxcs(project: &Project, id: u32, arguments: &[&str]) {
    let line = [&["-T", "cs_6_0", "-E", "main"], arguments, &["s.hlsl"]].concat();
    let expected = PlainDxc::load(&dxc_library()).compile(&line, &project.path(""), &[]);
    assert!(project.read(&format!("out/S/{id}.dxil")) == expected, "{arguments:?}");
}

fn emit(project: &Project) -> Vec<u8> {
    project.run(&["build", "--emit", "dxil"]).exits(0);
    project.read("out/S/0.dxil")
}

#[test]
fn a_root_signature_in_a_macro_is_followed() {
    let signatures = "#if A\n#define RS \"UAV(u0)\"\n#else\n#define RS TABLE \", CBV(b0)\"\n#endif\n";
    let source = format!("#define TABLE \"DescriptorTable(UAV(u0))\"\n{signatures}{STORE}");
    let project = Project::single("args = ['-rootsig-define', 'RS']\ndimensions.A = 'bool'", &source);
    for (from, to) in [("RS", "RS"), ("CBV(b0)", "CBV(b1)"), ("Table(UAV(u0))", "Table(UAV(u0), SRV(t0))")] {
        project.edit("s.hlsl", from, to);
        emit(&project);
        assert_container_is_dxcs(&project, 0, &["-rootsig-define", "RS", "-DA=0"]);
        assert_container_is_dxcs(&project, 1, &["-rootsig-define", "RS", "-DA=1"]);
    }
    project.edit("s.hlsl", "#if A", "// A comment.\n#if A");
    project.run(&["build", "--emit", "dxil"]).exits(0).says("0 compiled");
}

#[test]
fn a_root_signature_that_only_the_manifest_defines_is_followed() {
    let table = r#"args = ['-rootsig-define', 'RS']
        dimensions.RS.variants = { Root = '"UAV(u0)"', Table = '"DescriptorTable(UAV(u0))"' }"#;
    let project = Project::single(table, STORE);
    emit(&project);
    assert_container_is_dxcs(&project, 0, &["-rootsig-define", "RS", "-DRS=\"UAV(u0)\""]);
    assert_container_is_dxcs(&project, 1, &["-rootsig-define", "RS", "-DRS=\"DescriptorTable(UAV(u0))\""]);
}

fn register_of_first_binding(project: &Project) -> Value {
    reflection(project)["bindings"][0]["binding"].take()
}

fn reflection(project: &Project) -> Value {
    project.run(&["build", "--emit", "dxil,json", "--depfile", "out/d"]).exits(0);
    serde_json::from_slice(&project.read("out/S/0.dxil.json")).unwrap()
}

#[test]
fn a_binding_table_is_followed_in_a_file_and_in_a_macro() {
    let source = STORE.replace(" : register(u0)", "");
    let project = Project::single("args = ['-import-binding-table', 'table.csv']", &source);
    project.run(&["build", "--emit", "dxil"]).exits(1).says("table.csv");
    for register in [3, 5] {
        project.write("table.csv", format!("\u{feff}ResourceName,Binding,Space\r\nOut,u{register},0\r\n"));
        assert_eq!(register_of_first_binding(&project), register);
    }
    assert!(String::from_utf8(project.read("out/d")).unwrap().contains("table.csv"));
    project.run(&["build", "--emit", "dxil"]).exits(0).never_says("Compiling");

    let project = Project::single("args = ['-binding-table-define', 'TABLE']", "");
    for register in [3, 5] {
        project.write(
            "s.hlsl",
            format!("#define TABLE \"ResourceName,Binding,Space;Out,u{register},0\"\n{source}"),
        );
        assert_eq!(register_of_first_binding(&project), register);
    }
}

#[test]
fn a_binary_file_that_an_argument_names_is_copied_byte_for_byte() {
    let project = Project::single("args = ['-setprivate', 'data.bin']", STORE);
    for data in [&b"\0\r\n\xff\xfe one"[..], b"\0\r\n\xff\xfe two"] {
        project.write("data.bin", data);
        assert!(emit(&project).windows(data.len()).any(|window| window == data));
    }
}

#[test]
fn every_kind_of_resource_is_reflected() {
    let source = "
        Texture2D<float4> Heap[100000] : register(t0, space1);
        Texture2D<float4> Unbounded[] : register(t0, space12345);
        Buffer<uint> Typed : register(t1);
        ByteAddressBuffer Raw : register(t2);
        tbuffer Fetched : register(t3) { float InTexture; };
        SamplerState Linear : register(s4);
        RWTexture2D<unorm float4> Unorm : register(u0);
        RWBuffer<snorm float> Snorm : register(u1);
        AppendStructuredBuffer<float3> a_name_that_is_wider_than_its_column_and_holds_unbounded : register(u2);
        [numthreads(8, 4, 2)] void main(uint2 id : SV_DispatchThreadID) {
            Unorm[id] = Heap[id.x].SampleLevel(Linear, 0, 0) + Unbounded[id.y][id];
            Snorm[0] = Typed[0] + Raw.Load(0) + InTexture;
            a_name_that_is_wider_than_its_column_and_holds_unbounded.Append(1);
        }";
    let reflection = reflection(&Project::single("shifts = { t = 0, u = 100, b = 200, s = 300 }", source));
    let row = |binding: &Value| {
        json!(["name", "kind", "set", "binding", "count", "writable"].map(|key| &binding[key]))
    };
    let rows: Vec<Value> = reflection["bindings"].as_array().unwrap().iter().map(row).collect();
    let expected = json!([
        ["Linear", "sampler", 0, 4, 1, false],
        ["Heap", "sampled_image", 1, 0, 100000, false],
        ["Unbounded", "sampled_image", 12345, 0, null, false],
        ["Typed", "uniform_texel_buffer", 0, 1, 1, false],
        ["Raw", "storage_buffer", 0, 2, 1, false],
        ["Fetched", "storage_buffer", 0, 3, 1, false],
        ["Unorm", "storage_image", 0, 0, 1, true],
        ["Snorm", "storage_texel_buffer", 0, 1, 1, true],
        ["a_name_that_is_wider_than_its_column_and_holds_unbounded", "storage_buffer", 0, 2, 1, true],
    ]);
    assert_eq!((json!(rows), &reflection["group_size"]), (expected, &json!([8, 4, 2])));
}

#[test]
fn layouts_are_direct3ds_in_a_shader_and_in_a_library() {
    let source = "
        struct Inner { float A; float2 B; };
        struct Outer { float3 First; Inner Nested; Inner List[2]; float Last; };
        ConstantBuffer<Outer> Constants : register(b0);
        StructuredBuffer<Outer> Items[2] : register(t1);
        RWStructuredBuffer<float> Out : register(u3);
        [shader(\"compute\")] [numthreads(1, 1, 1)] void main() { Out[0] = Constants.Last + Items[1][0].Last; }";
    for profile in ["cs_6_3", "lib_6_3"] {
        let reflection = reflection(&Project::single(&format!("profile = '{profile}'"), source));
        let layouts: Vec<Value> = reflection["bindings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|binding| json!([binding["size"], binding["offsets"]]))
            .collect();
        let expected = json!([
            [64, { "First": 0, "Nested.A": 16, "Nested.B": 20, "List.A": 32, "List.B": 36, "Last": 60 }],
            [52, { "First": 0, "Nested.A": 12, "Nested.B": 16, "List.A": 24, "List.B": 28, "Last": 48 }],
            [4, null],
        ]);
        assert_eq!(json!(layouts), expected, "{profile}");
    }
}
