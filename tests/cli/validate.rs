use hlslkit::harness::{Number, read_npy};
use serde_json::{Value, json};

use crate::project::{Project, Ran, kernel};

pub fn counts(report: &Value) -> [u64; 4] {
    ["passed", "failed", "unchecked", "skipped"].map(|field| report[field].as_u64().unwrap())
}

#[test]
fn every_kind_of_resource_is_bound() {
    let project = Project::copy_of("tests/kernels/resources");
    for opt in ["release", "fast"] {
        let report = project.run(&["validate", "--json", "--opt", opt]).exits(0).json();
        assert_eq!((counts(&report), &report["layer"]), ([10, 0, 0, 0], &json!(true)));
        assert_eq!(report["simulator_only"], json!([]));
    }
    assert_eq!(
        counts(&project.run(&["validate", "--json", "--device=simulator"]).exits(0).json()),
        [10, 0, 0, 0]
    );
}

#[test]
fn each_broken_kernel_is_caught_by_its_own_check() {
    let project = Project::copy_of("tests/kernels/broken");
    let report = project
        .run(&["validate", "--json", "--no-simulator"])
        .exits(1)
        .says("Output[1]: got 4.000001, expected 4")
        .json();
    assert_eq!(counts(&report), [1, 9, 0, 0]);
    for failure in report["failures"].as_array().unwrap() {
        assert_eq!(
            failure["values"]["FAULT"].as_str().unwrap().split(' ').next(),
            failure["kind"].as_str(),
            "{failure}"
        );
        assert_eq!(failure["case"], "ramp");
        let replay = format!("run: {} --json", failure["replay"].as_str().unwrap());
        assert_eq!(project.paste(&replay, "run: ").exits(1).json()["failures"][0]["kind"], failure["kind"]);
    }
    // The simulator finds the same, except that it knows why two runs differ.
    let kinds = |report: &Value| -> Vec<String> {
        let failures = report["failures"].as_array().unwrap().iter();
        failures
            .map(|failure| failure["kind"].as_str().unwrap().replace("nondeterministic", "uninitialised"))
            .collect()
    };
    let on_both = project.run(&["validate", "--json"]).exits(1).says("error: uninitialised").json();
    assert_eq!(kinds(&on_both), kinds(&report));
}

#[test]
fn a_permutation_is_compared_with_another_even_if_that_is_filtered_out() {
    let project = Project::copy_of("tests/kernels/resources");
    project.edit("tiled.hlsl", "99 - Id.x", "TILE == 64 ? Id.x : 99 - Id.x");
    project.run(&["validate", "Tiled"]).exits(1).says("Tiled fails where TILE == 64");
    project
        .run(&["validate", "--where", "TILE == 64"])
        .exits(1)
        .says("100 of 100 numbers in `Output` are wrong");
}

#[test]
fn no_case_is_not_a_pass() {
    let project = Project::single("", &kernel("1"));
    assert_eq!(
        counts(&project.run(&["validate", "--json"]).exits(0).says("has no case").json()),
        [0, 0, 1, 0]
    );
    assert_eq!(
        project.run(&["validate", "--json", "--require-cases"]).exits(1).json()["failures"][0]["kind"],
        "unchecked"
    );
    project.run(&["validate", "--case", "nope"]).exits(2).says("no selected permutation has a case `nope`");
    project.write("s.hlsl", kernel("nope"));
    assert_eq!(project.run(&["validate", "--json"]).exits(1).json()["failures"][0]["kind"], "error");
}

#[test]
fn what_a_device_cannot_run_is_skipped_with_the_reason() {
    let stages = Project::copy_of("tests/kernels/stages")
        .run(&["validate", "--json"])
        .exits(0)
        .says("stage is Fragment");
    assert_eq!(counts(&stages.json()), [0, 0, 0, 8]);
    for (table, source, reason) in [
        (
            "",
            format!("groupshared float Huge[100000]; uint At;\n{}", kernel("Huge[At]++")),
            "400000 bytes of group-shared memory",
        ),
        ("", format!("[[vk::binding(0, 500)]] {}", kernel("1")), "501 descriptor sets"),
        (
            "case = [{ name = 'c', groups = [1, 70000], buffers.Out = { len = 1 } }]",
            kernel("1"),
            "70000 groups",
        ),
        (
            "case = [{ name = 'c', groups = [1], buffers = { Out.len = 1, In = { fill = 1, size = [70000, 1] } } }]",
            format!("Texture2D<float> In;\n{}", kernel("In[uint2(0, 0)]")),
            "70000 texels along one side",
        ),
        (
            "case = [{ name = 'c', groups = [1], buffers = { Out.len = 1, In = { fill = 1, size = [1, 1, 9000] } } }]",
            format!("Texture2DArray<float> In;\n{}", kernel("In[uint3(0, 0, 0)]")),
            "9000 layers",
        ),
        (
            "args = ['-Vd']",
            format!(
                "[[vk::ext_capability(5)]] [[vk::ext_instruction(127)]] float Negate(float X);\n{}",
                kernel("Negate(Out[1])")
            ),
            "it needs Linkage",
        ),
    ] {
        let ran = Project::single(table, &source)
            .run(&["validate", "--json", "--allow-skips", "--no-simulator"])
            .exits(0)
            .says(reason);
        assert_eq!(counts(&ran.json()), [0, 0, 0, 1]);
    }
}

#[test]
fn a_case_that_does_not_fit_says_why() {
    let source =
        format!("uint Num; float3 Tint; StructuredBuffer<int2> In;\n{}", kernel("Num + Tint.x + In[0].x"));
    let good = "params = { Num = 1, Tint = [1, 2, 3] }\nbuffers = { In = { values = [1, 2] }, Out = { len = 1 } }\nexpect.Out.values = [3]";
    let project = Project::single("", &source);
    for (from, to, says) in [
        ("Num = 1", "Num = -1", "-1 does not fit into u32"),
        ("Num = 1", "Num = 1.5", "1.5 does not fit into u32"),
        ("Num = 1", "Nmu = 1", "omits (it has `Nmu`)"),
        ("Num = 1", "Num = 1, Tnit = 2", "did you mean `Tint`?"),
        ("[1, 2, 3]", "[1, 2]", "is f32x3 in the module"),
        ("[1, 2] }", "[1, 2, 3] }", "3 numbers, which do not make whole elements of 2 each"),
        ("values = [1, 2]", "len = 1", "is read-only"),
        ("values = [1, 2]", "npy = 'gone.npy'", "cannot read gone.npy"),
        ("values = [1, 2]", "npy = 's.hlsl'", "cannot read s.hlsl"),
        ("len = 1", "len = 1000000000000", "over the limit of 1024 MiB"),
        ("len = 1", "len = 1, type = 'u8'", "cannot be u8"),
        ("[3]", "[3, 3]", "holds 1 numbers, and the case expects 2"),
    ] {
        project.write(
            "permutations.toml",
            format!(
                "[shader.S]\nsource = 's.hlsl'\n[[shader.S.case]]\nname = 'c'\n{}",
                good.replacen(from, to, 1)
            ),
        );
        project.run(&["validate"]).exits(1).says(says);
    }
}

#[test]
fn resources_that_share_a_binding_never_reach_the_driver() {
    let source = "Buffer<float> In : register(t0); RWBuffer<float> Out : register(u0); [numthreads(1, 1, 1)] void main() { Out[0] = In[0]; }";
    Project::single("", source).run(&["validate"]).exits(1).says("share set 0 binding 0").says("`shifts`");
}

#[test]
fn npy_files_of_any_order_and_type_give_the_same_numbers() {
    let project = Project::single(
        "",
        "StructuredBuffer<float> In; RWBuffer<float> Out; [numthreads(6, 1, 1)] void main(uint I : SV_GroupIndex) { Out[I] = In[I]; }",
    );
    let script = "import numpy as np\nfor n, t in enumerate(['<f4', '>f8', '<f2', '>i2', 'u1', '<i8']):\n  np.save(f'{n}.npy', np.array(np.arange(6).reshape(1, 2, 3), t, order='CF'[n % 2]))";
    Ran::of(project.program("python3").args(["-c", script])).exits(0);
    let case = |n| {
        format!(
            "{{ name = '{n}', buffers = {{ In.npy = '{n}.npy', Out.len = 6 }}, expect.Out.values = [0, 1, 2, 3, 4, 5] }},"
        )
    };
    project.write(
        "permutations.toml",
        format!("[shader.S]\nsource = 's.hlsl'\ncase = [{}]", (0..6).map(case).collect::<String>()),
    );
    project.run(&["validate"]).exits(0).says("6 cases passed");
}

#[test]
fn reports_and_dumps_keep_names_as_text() {
    let project = Project::copy_of("tests/kernels/broken");
    project.edit("permutations.toml", "\"ramp\"", "'../<b>&]]>'");
    project
        .run(&["validate", "--where", "FAULT in ['none', 'mismatch']", "--junit", "r.xml", "--dump", "dump"])
        .exits(1);
    let script = "import xml.etree.ElementTree as E\nr = E.parse('r.xml').getroot()\nf = r.find('.//failure')\nprint(r.get('tests'), r.get('failures'), f.get('type'), f.text)";
    Ran::of(project.program("python3").args(["-c", script]))
        .exits(0)
        .says("2 1 mismatch case `../<b>&]]>`: 1 of 3 numbers");

    let second = |role: &str| {
        read_npy(&project.path(format!("dump/Broken/1/%2E%2E%2F%3Cb%3E%26]]%3E/{role}.npy")))
            .unwrap()
            .numbers
            .iter()
            .nth(1)
            .unwrap()
    };
    assert_eq!(
        ["Input.input", "Output.expected", "Output.got"].map(second),
        [2.0f32, 4.0, 4.000001].map(Number::from)
    );
}
