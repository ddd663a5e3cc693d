//! WGSL, Metal, GLSL and DXIL.

mod refusals;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use hlslkit::{Pack, Target};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::project::{Project, Ran, files_below, kernel, test_data};
use crate::validate::counts;

const ALL: &str = "--emit=wgsl,msl,glsl,dxil,json";

/// Each distinct emitted text, with one file that has it.
fn texts(project: &Project, extension: &str) -> BTreeMap<String, PathBuf> {
    let files = files_below(&project.path("out"))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|own| own == extension));
    files.map(|file| (fs::read_to_string(&file).unwrap(), file)).collect()
}

fn interface(project: &Project, file: &str) -> Value {
    serde_json::from_slice(&project.read(&format!("out/{file}.json"))).unwrap()
}

/// Holds the output against compilers that are not naga: glslang, and Chromium's for WGSL.
fn assert_accepted_elsewhere(project: &Project, distinct: usize) {
    let glsl = texts(project, "glsl");
    for (text, file) in &glsl {
        let stages = [("local_size_x", "comp"), ("gl_Position", "vert"), ("", "frag")];
        let stage = stages.iter().find(|(sign, _)| text.contains(sign)).unwrap().1;
        Ran::of(project.program("glslangValidator").args(["-S", stage]).arg(file)).exits(0);
    }
    let needs_wgpu =
        |file: &PathBuf| fs::read_to_string(file.with_extension("wgsl.json")).unwrap().contains("wgpu-");
    let page = format!(
        "<script type=module>
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        const errors = [];
        for (const [code, file] of Object.entries({})) {{
            const {{ messages }} = await device.createShaderModule({{ code }}).getCompilationInfo();
            errors.push(messages.filter(({{ type }}) => type == 'error').map(error => `${{file}}:${{error.lineNum}}: ${{error.message}}`));
        }}
        console.log('@@' + JSON.stringify(errors) + '@@');
        </script>",
        json!(texts(project, "wgsl").into_iter().filter(|(_, file)| !needs_wgpu(file)).collect::<BTreeMap<_, _>>())
    );
    let errors: Vec<Vec<String>> =
        serde_json::from_str(&Browser::with_page(page.as_bytes()).answer()).unwrap();
    assert_eq!(errors.concat(), [""; 0]);
    assert!(errors.len() >= distinct && glsl.len() >= distinct, "{} and {}", errors.len(), glsl.len());
}

fn assert_all_emitted(project: &Project, options: &[&str], permutations: usize) {
    let built = project.run(&[&["build", ALL, "--json"], options].concat()).exits(0).json();
    assert_eq!(built["permutations"], permutations);
    // Four targets with their reflection, and SPIR-V's reflection. Then the pack, and the list of hlslkit's files.
    assert_eq!(files_below(&project.path("out")).len(), 9 * permutations + 2);
}

#[test]
fn every_kernel_reaches_every_target_and_computes_the_same_through_wgsl() {
    let project = Project::nne();
    assert_all_emitted(&project, &[], 358);
    assert_accepted_elsewhere(&project, 120);
    let widest =
        project.run(&["list", "--json", "--where", "RANK == 1 && NUM_SPLITS == 8"]).json()[0]["id"].clone();
    let widest = interface(&project, &format!("Split/{widest}.wgsl"));
    assert_eq!(widest["limits"]["maxStorageBuffersPerShaderStage"], 9);
    assert_eq!(widest["raised_limits"], json!(["maxStorageBuffersPerShaderStage"]));

    let again = project.run(&["build", ALL, "--json"]).exits(0);
    assert_eq!(again.json()["compiled"], 0);
    assert!(!again.stderr.contains("Compiling"));
    assert_eq!(
        counts(&project.run(&["validate", "--via", "wgsl", "--json"]).exits(0).json()),
        [358, 0, 0, 0]
    );
}

#[test]
#[ignore = "needs Unreal's files in HLSLKIT_TEST_DATA"]
fn unreals_kernels_reach_every_target() {
    let (project, mount) =
        (Project::nne(), format!("--mount=/NNEHlslShaders={}", test_data("unreal").display()));
    assert_all_emitted(&project, &[&mount, "Gather", "Split"], 304);
    assert_accepted_elsewhere(&project, 288);
    let ran = project.run(&["validate", "--via=wgsl", "--json", &mount, "--where", "NUM_SPLITS == 3"]);
    assert_eq!(counts(&ran.exits(0).json()), [36, 0, 0, 0]);
}

#[test]
fn what_naga_rejects_or_misreads_comes_out_right() {
    let project = Project::copy_of("tests/kernels/translation");
    for opt in ["release", "fast", "debug"] {
        let report = project
            .run(&["validate", "--via=wgsl", "--json", "--opt", opt, "--dump=translated"])
            .exits(0)
            .json();
        // `Arithmetic` expects no values, so it counts as unchecked. The two runs are compared below.
        assert_eq!(counts(&report), [18, 0, 2, 4]);
        project.run(&["validate", "Arithmetic", "Flow", "Waves", "--opt", opt, "--dump=direct"]).exits(0);
        let results = files_below(&project.path("direct/Arithmetic"));
        for file in &results {
            let twin = project.path("translated").join(file.strip_prefix(project.path("direct")).unwrap());
            assert!(fs::read(file).unwrap() == fs::read(twin).unwrap(), "{file:?} under {opt}");
        }
        assert!(results.len() >= 4);
    }
    assert_eq!(project.run(&["validate", "Textures", "Packing", "--json"]).exits(0).json()["passed"], 10);
    project.run(&["build", "--emit=wgsl,glsl,json"]).exits(0);
    assert_accepted_elsewhere(&project, 15);
}

#[test]
fn a_wrong_kernel_fails_through_wgsl_too_and_replays_that_way() {
    let project = Project::copy_of("tests/kernels/translation");
    project.edit("typed.hlsl", "Pairs[i].y", "Pairs[i].x");
    let ran = project.run(&["validate", "Typed", "--via=wgsl"]).exits(1).says("mismatch").says("--via=wgsl");
    project.paste(&ran.stderr, "replay with: ").exits(1).says("1 failed");
}

#[test]
fn each_target_has_its_own_names_and_numbers() {
    let source =
        "Texture2D T : register(t0); SamplerState S : register(s0); RWTexture2D<float4> U : register(u0);
        cbuffer K : register(b3, space1) { float Array[2]; float After; }
        groupshared float Shared[5];
        [numthreads(512, 1, 1)] void loop(uint i : SV_GroupIndex) {
            Shared[i % 5] = After;
            GroupMemoryBarrierWithGroupSync();
            U[i.xx] = T.SampleLevel(S, Shared[0], Array[i]);
        }";
    let project = Project::single("entry = 'loop'", source);
    project.run(&["build", ALL]).exits(0);
    let places = |target: &str| {
        let bindings = interface(&project, &format!("S/0.{target}"))["bindings"].as_array().unwrap().clone();
        let place = |binding: &Value| {
            format!("{}{}.{}", binding["name"].as_str().unwrap(), binding["set"], binding["binding"])
        };
        bindings
            .iter()
            .map(place)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(places("wgsl"), "K1.3 S0.1 T0.0 U0.2");
    assert_eq!(places("msl"), "K0.0 S0.0 T0.0 U0.1");
    assert_eq!(places("glsl"), "K0.0 T0.0 U0.0");
    assert_eq!(places("dxil"), "K1.3 S0.0 T0.0 U0.0");

    let [wgsl, msl, glsl, dxil] =
        ["wgsl", "msl", "glsl", "dxil"].map(|target| interface(&project, &format!("S/0.{target}")));
    let text = |file| String::from_utf8(project.read(file)).unwrap();
    assert!(
        wgsl["entry_point"] != "loop"
            && text("out/S/0.wgsl").contains(&format!("fn {}(", wgsl["entry_point"].as_str().unwrap()))
    );
    assert_eq!(
        wgsl["raised_limits"],
        json!(["maxComputeInvocationsPerWorkgroup", "maxComputeWorkgroupSizeX"])
    );
    assert_eq!((&wgsl["bindings"][2]["readable"], &wgsl["features"]), (&json!(false), &json!([])));
    assert_eq!((&msl["threadgroup_memory"], &glsl["bindings"][0]["sampler"]), (&json!([32]), &json!("S")));
    assert_eq!(dxil["bindings"][0]["offsets"], json!({"After": 20, "Array": 0}));
    assert_eq!(dxil["signed"], project.read("out/S/0.dxil")[4..20] != [0; 16]);

    // On Vulkan `After` is at 32, so no one struct serves both.
    let bindings =
        || hlslkit::bindings::generate(&Pack::open(project.path("out/shaders.pack")).unwrap(), "data");
    assert!(bindings().unwrap_err().to_string().contains("-fvk-use-dx-layout"));
    project.edit(
        "permutations.toml",
        "entry",
        "args = ['-fvk-use-dx-layout', '-fvk-b-shift', '1', '0']\nentry",
    );
    project.run(&["build", ALL]).exits(0);
    assert!(bindings().unwrap().rust.contains("pub fn dxil("));
}

#[test]
fn dxil_follows_what_only_it_reads() {
    let source = format!("#ifdef __spirv__\n#define V 1\n#else\n#include \"d3d.h\"\n#endif\n{}", kernel("V"));
    let project = Project::single("targets = ['dxil']\ndimensions.N = [1, 2]", &source);
    project.write("d3d.h", "#define V N");
    assert_eq!(project.compiled(), 3);
    let pack = Pack::open(project.path("out/shaders.pack")).unwrap();
    let [first, second] = [0, 1].map(|id| pack.get_by_id("S", id).unwrap());
    assert!(
        first.spirv() == second.spirv()
            && first.translation(Target::Dxil).unwrap().bytes()
                != second.translation(Target::Dxil).unwrap().bytes()
    );
    assert!(first.translation(Target::Wgsl).unwrap_err().to_string().contains("targets"));

    project.write("d3d.h", "// A comment.\n#define V N");
    assert_eq!(project.compiled(), 0);
    project.write("d3d.h", "#define V nope");
    project.run(&["build"]).exits(1).says("for DXIL: use of undeclared identifier 'nope'");
    project.write("d3d.h", "#define V 7");
    assert!(project.pack() == project.clean_pack());
    project.run(&["build", "--depfile=d"]).exits(0);
    assert!(String::from_utf8(project.read("d")).unwrap().contains("d3d.h"));
}

#[test]
fn a_flip_that_is_meant_for_vulkan_is_undone() {
    let negations = |args: &str| {
        let project = Project::single(
            &format!("profile = 'vs_6_0'\nargs = [{args}]"),
            "float4 main(float4 p : P) : SV_Position { return p; }",
        );
        project.run(&["build", "--emit=wgsl"]).exits(0);
        String::from_utf8(project.read("out/S/0.wgsl")).unwrap().matches("-(").count()
    };
    assert_eq!([negations(""), negations("'-fvk-invert-y'")], [0, 2]);
}

#[test]
fn files_of_ids_that_are_gone_go_too() {
    let project = Project::single("dimensions.N = [1, 2]", &kernel("N"));
    assert_all_emitted(&project, &[], 2);
    project.edit("permutations.toml", "1, 2", "1");
    assert_all_emitted(&project, &[], 1);
}
