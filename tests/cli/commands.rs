use std::process::Stdio;

use serde_json::json;

use crate::project::{Project, ROOT, Ran, kernel, wait_until};

#[test]
fn list_needs_no_dxc() {
    let project = Project::nne();
    let listed = Ran::of(project.command(&["list", "--json"]).env("HLSLKIT_DXC", "nowhere")).exits(0).json();
    let count = |shader: &str| {
        listed.as_array().unwrap().iter().filter(|permutation| permutation["shader"] == shader).count()
    };
    assert_eq!(["Gather", "ElementWiseUnary", "LayerNormalization", "Split"].map(count), [16, 38, 16, 288]);
    assert_eq!(
        listed[9],
        json!({ "shader": "Gather", "id": 9, "values": { "NUM_OUTPUT_DIMENSIONS": 2, "HAS_64BIT_INDICES": true } })
    );
    assert_eq!(
        project.run(&["list", "--where", "BETA_ON_GPU && !ALPHA_ON_GPU"]).exits(0).stdout,
        "ElementWiseUnary  78  OP=Clip ALPHA_ON_GPU=false BETA_ON_GPU=true\n"
    );
}

#[test]
fn init_gives_a_project_that_validates_and_overwrites_nothing() {
    let project = Project::new(&[]);
    project.run(&["init", "-o", "new/permutations.toml"]).exits(0);
    project.run(&["validate", "--require-cases", "-m", "new"]).exits(0).says(": 3 passed, 0 failed,");
    project.run(&["init", "-o", "new/permutations.toml"]).exits(2).says("--force");
}

#[test]
fn init_finds_existing_entry_points() {
    let compute = format!(
        "/* float4 Old() : SV_Target {{}} */\n#ifdef FOG\n#endif\n#if QUALITY > 1\n#endif\n{}",
        kernel("1")
    );
    let project = Project::new(&[
        ("my shaders/a.usf", &compute),
        ("draw.hlsl", include_str!("../kernels/stages/stages.hlsl")),
    ]);
    project.run(&["init"]).exits(0);
    insta::assert_snapshot!(String::from_utf8(project.read("permutations.toml")).unwrap());
    project.edit("permutations.toml", "# FOG = \"flag\"\n# QUALITY", "FOG = \"flag\"\nQUALITY");
    let commands = project
        .run(&["list", "--commands"])
        .exits(0)
        .says("-T vs_6_0 -E VertexMain")
        .says("-T ps_6_0 -E PixelMain")
        .stdout;
    assert_eq!(commands.matches("'my shaders/a.usf'").count(), 4);
    project.run(&["build", "a", "draw_VertexMain", "draw_PixelMain"]).exits(0);
}

#[test]
fn init_sees_attributes_that_a_macro_stands_for() {
    let source =
        "#define THREADS [numthreads(8, 1, 1)]\nvoid Helper() {}\nTHREADS\nvoid Blur() { Helper(); }";
    let project = Project::new(&[("a.hlsl", source)]);
    project.run(&["init"]).exits(0).says("with 1 shader,");
    project.run(&["list", "--commands"]).exits(0).says("-T cs_6_0 -E Blur ");
}

#[test]
fn the_schema_is_current_and_judges_as_hlslkit_does() {
    let project = Project::new(&[("typo.toml", "[shader.S]\nsource = 's'\nentyr = 'main'")]);
    assert!(
        project.run(&["schema"]).exits(0).stdout == include_str!("../../docs/permutations.schema.json"),
        "run: hlslkit schema > docs/permutations.schema.json"
    );
    let script = "import json, sys, tomllib, jsonschema\njsonschema.validate(tomllib.load(open(sys.argv[2], 'rb')), json.load(open(sys.argv[1])))";
    let judge = |manifest: &str| {
        Ran::of(project.program("python3").args([
            "-c",
            script,
            &format!("{ROOT}/docs/permutations.schema.json"),
            manifest,
        ]))
    };
    for folder in [
        ".",
        "hlsl/starter",
        "examples/numpy",
        "tests/kernels/resources",
        "tests/kernels/broken",
        "tests/kernels/stages",
        "tests/kernels/awkward",
    ] {
        judge(&format!("{ROOT}/{folder}/permutations.toml")).exits(0);
    }
    judge("typo.toml").exits(1).says("entyr");
}

#[test]
fn a_manifest_may_be_saved_as_windows_saves_it() {
    let project = Project::copy_of("hlsl/starter");
    let pack = project.pack();
    let text = format!(
        "\u{feff}{}",
        include_str!("../../hlsl/starter/permutations.toml")
            .replace('\n', "\r\n")
            .replace("\"scale.hlsl\"", r"'.\Scale.HLSL'")
    );
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        project.write("permutations.toml", bytes);
        assert_eq!(project.pack(), pack);
    }
}

#[test]
fn doctor_and_completions_report() {
    let project = Project::nne();
    project
        .run(&["doctor"])
        .exits(0)
        .says("ok       DXC: 1.")
        .says("ok       Vulkan: 1.")
        .says(" 358 permutations");
    Ran::of(project.command(&["doctor"]).env("HLSLKIT_DXC", "nowhere")).exits(3).says("PROBLEM  DXC");
    project.run(&["completions", "bash"]).exits(0).says("--memory-limit");
}

#[test]
fn watch_redoes_what_an_edit_affects() {
    let table = "include = ['near/er', 'far']\ndimensions.N = [0, 1]\ncase = [{ name = 'c', buffers.Out = { len = 1 }, expect.Out = { values = ['N'], abs = 1.5 } }]";
    let project = Project::single(table, &format!("#include <v.h>\n{}", kernel("N ? V : 0")));
    project.write("far/v.h", "#define V 1");
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut watch = project
        .command(&["watch", "--validate"])
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let result = std::panic::catch_unwind(|| {
        let mut seen = 0;
        let mut next_round = |expected: &str| {
            let news = |seen: usize| String::from_utf8(project.read("log")).unwrap()[seen..].to_owned();
            wait_until(expected, || {
                news(seen).split_once(expected).is_some_and(|(_, rest)| rest.contains("Watching"))
            });
            seen += news(seen).len();
        };
        next_round("Validating 2 permutations");
        project.write("far/v.h", "#define V 2");
        next_round("Validating 1 permutation ");
        project.write("near/er/v.h", "#define V 9");
        next_round("got 9.0");
        project.edit("permutations.toml", "abs", "abss");
        next_round("unknown key");
        project.edit("permutations.toml", "abss = 1.5", "abs = 9");
        next_round(": 2 passed, 0 failed,");
    });
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert!(result.is_ok(), "{}", String::from_utf8_lossy(&project.read("log")));
}
