use serde_json::json;

use crate::project::{Project, Ran, kernel};

#[test]
fn a_shared_error_prints_once_with_its_condition_and_a_command() {
    let project = Project::nne();
    project.edit("hlsl/nne/NNEHlslShadersSplit.usf", "Offer(Output_4,", "Offer(Outptu_4,");
    let ran = project.run(&["build", "Split", "--json"]).exits(1);
    assert_eq!(ran.stderr.matches("error: ").count(), 1, "{}", ran.stderr);
    let ran = ran
        .says("--> hlsl/nne/NNEHlslShadersSplit.usf:")
        .says("|           ^^^^^^^^\n")
        .says("Split fails where NUM_SPLITS > 4 (144 of 288 permutations)");
    let report = ran.json();
    assert_eq!((&report["failed"], &report["failures"][0]["kind"]), (&json!(144), &json!("error")));
    assert_eq!(report["failures"][0]["values"], json!({ "RANK": 1, "AXIS": 0, "NUM_SPLITS": 5 }));
    project
        .paste(&ran.stderr, "reproduce with: ")
        .exits(1)
        .says("Outptu_4")
        .says("1 of 1 permutation failed");
}

#[test]
fn names_stay_text_in_the_printed_command() {
    let manifest = "[shader.\"-it's $(touch pwned)\"]\nsource = 's.hlsl'\ndimensions.V.variants = { \"a\\\"'\\\\ `touch pwned`\" = 'nope', fine = 1 }";
    let project = Project::new(&[("permutations.toml", manifest), ("s.hlsl", &kernel("V"))]);
    let ran = project.run(&["build"]).exits(1).says("the manifest defines `V nope`");
    project.paste(&ran.stderr, "reproduce with: ").exits(1).says("1 of 1 permutation failed");
    assert!(!project.path("pwned").exists());
}

#[test]
fn an_invalid_module_fails_as_invalid() {
    let project = Project::single(
        "",
        &format!("struct S {{ [[vk::offset(8)]] float4 V; }}; ConstantBuffer<S> C;\n{}", kernel("C.V.x")),
    );
    assert_eq!(
        project.run(&["build", "--json"]).exits(1).says("straddling").json()["failures"][0]["kind"],
        "invalid"
    );
}

#[test]
fn what_is_missing_is_explained() {
    Project::single("", "#include \"/Engine/Private/Nothing.ush\"")
        .run(&["build"])
        .exits(1)
        .says("--mount /Engine=");
    Project::single("", "#include \"/Plugin/Mine/A.ush\"").run(&["build"]).exits(1).says("[mounts]");
    Project::single("entry = 'Nope'", &kernel("1")).run(&["build"]).exits(1).says("entry point");
    Project::single("args = ['-nonsense']", &kernel("1")).run(&["build"]).exits(1).says("-nonsense");
    Project::new(&[("permutations.toml", "[shader.S]\nsource = 'gone.hlsl'")])
        .run(&["build"])
        .exits(2)
        .says("permutations.toml:2:10");
}

#[test]
fn exit_codes_tell_usage_from_the_machine() {
    Project::new(&[]).run(&["build"]).exits(2).says("hlslkit init");
    let project = Project::single("dimensions.RANK = [1]", &kernel("1"));
    project.run(&["build", "s"]).exits(2).says("did you mean `S`?");
    project.run(&["build", "--where", "RNAK > 0"]).exits(2).says("did you mean `RANK`?");
    project.run(&["build", "--mount", "/A=nowhere"]).exits(2).says("no folder");
    project.run(&["build", "--timeout", "nan"]).exits(2);
    Ran::of(project.command(&["build"]).env("HLSLKIT_DXC", "nowhere")).exits(3).says("HLSLKIT_DXC");
    Ran::of(project.command(&["build"]).env("HLSLKIT_DXC", "s.hlsl")).exits(3).says("cannot use");
    project.run(&["validate", "--device", "no such device"]).exits(3).says("there are: ");
    Ran::of(project.command(&["bench"]).env("VK_ICD_FILENAMES", "none").env("VK_DRIVER_FILES", "none"))
        .exits(3)
        .says("no Vulkan device");
}

#[test]
fn github_gets_annotations() {
    let project = Project::new(&[
        ("sub/permutations.toml", "[shader.S]\nsource = 'a,b.hlsl'"),
        ("sub/a,b.hlsl", "#error 100% wrong\n"),
    ]);
    let mut command = project.command(&["build"]);
    command
        .current_dir(project.path("sub"))
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", project.path(""));
    Ran::of(&mut command)
        .exits(1)
        .says("\n::error file=sub/a%2Cb.hlsl,line=1,col=2::100%25 wrong%0AS fails%0Areproduce");
}

/// The diagnostics of a build, without the lines that tell its progress and its time.
fn printed(table: &str, files: &[(&str, &str)], arguments: &[&str]) -> String {
    let project = Project::single(table, "");
    for (name, text) in files {
        project.write(name, text);
    }
    let stderr = project.run(&[&["build"], arguments].concat()).stderr;
    stderr.lines().filter(|line| !line.starts_with("Compiling")).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn the_main_diagnostics_read_as_reviewed() {
    let in_header = format!("#include \"lib.h\"\n{}", kernel("Half(N)"));
    let header =
        "float Half(float x) {\n#if N > 1\n    return x / nope;\n#endif\n    return float2(x, x);\n}";
    let error = printed("dimensions.N = [1, 2, 3]", &[("s.hlsl", &in_header), ("lib.h", header)], &[]);
    insta::assert_snapshot!("error_and_warning_in_a_header", error);

    let macros = format!("#define TWICE(x) (2 * x)\n{}", kernel("TWICE(V)"));
    insta::assert_snapshot!("error_in_a_macro", printed("defines.V = 'nope'", &[("s.hlsl", &macros)], &[]));
    insta::assert_snapshot!("missing_include", printed("", &[("s.hlsl", "#include \"gone.h\"")], &[]));
    insta::assert_snapshot!(
        "missing_entry_point",
        printed("entry = 'Main'", &[("s.hlsl", &kernel("1"))], &[])
    );
    insta::assert_snapshot!("mistake_in_the_manifest", printed("profle = 'cs_6_0'", &[], &[]));
    insta::assert_snapshot!(
        "mistake_in_a_filter",
        printed("dimensions.RANK = [1]", &[], &["--where", "RNAK > 0"])
    );

    let only_for_dxil = format!("#ifndef __spirv__\n#error no Direct3D\n#endif\n{}", kernel("1"));
    insta::assert_snapshot!(
        "error_for_dxil",
        printed("targets = ['dxil']", &[("s.hlsl", &only_for_dxil)], &[])
    );
    let gain = format!("float Gain;\n{}", kernel("Gain"));
    let parameters = "parameters = { Out = 'RWBuffer<float>', Gian = 'float' }";
    insta::assert_snapshot!("parameter_that_the_host_lacks", printed(parameters, &[("s.hlsl", &gain)], &[]));
}
