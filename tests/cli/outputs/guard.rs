//! No output replaces an input, or another output.

use super::contents;
use crate::project::{Project, kernel};

/// A project with an input of every kind. Those named `.txt` cannot be recognised by their extension.
fn project() -> Project {
    let manifest = "[shader.S]\nsource = 'source.txt'\ntuning.G = [1, 2]
        case = [{ name = 'c', buffers.Out.len = 1, expect.Out.values = [1] }]
        [shader.Other]\nsource = 'other.hlsl'\nreference = ['sh', 'reference.txt']
        case = [{ name = 'c', buffers.Out.npy = 'data.txt' }]";
    Project::new(&[
        ("in/permutations.toml", manifest),
        ("in/source.txt", &format!("#include \"include.txt\"\n{}", kernel("1"))),
        ("in/include.txt", "// included"),
        ("in/other.hlsl", "#include \"other.hlsli\""),
        ("in/other.hlsli", "// only Other includes this"),
        ("in/reference.txt", "# a program"),
        ("in/data.txt", "numbers"),
        ("in/tuning.json", r#"{"version": 1, "device": "Some GPU", "winners": []}"#),
        ("in/baseline.json", include_str!("../../formats/v1.baseline.json")),
    ])
}

/// Runs a command whose words are separated by spaces. It must be refused, and leave `in` as it was.
#[track_caller]
fn assert_refused(project: &Project, command: &str, message: &str) -> crate::project::Ran {
    let before = contents(project, "in");
    let ran = project.run(&command.split(' ').collect::<Vec<_>>()).exits(2).says(message);
    assert!(contents(project, "in") == before, "{command}");
    ran
}

#[test]
fn a_known_input_is_refused_before_anything_is_compiled() {
    let project = project();
    for (command, option) in [
        ("build", "--depfile"),
        ("watch", "--depfile"),
        ("watch --validate", "--depfile"),
        ("watch --validate", "--junit"),
        ("bench", "--save"),
        ("bench", "--csv"),
        ("bench", "--html"),
        ("bench", "--junit"),
    ] {
        for (file, input) in [
            ("permutations.toml", "the manifest"),
            ("source.txt", "a shader's source"),
            ("tuning.json", "the tuning file"),
            ("data.txt", "a case's data or reference program"),
            ("reference.txt", "a case's data or reference program"),
            ("other.hlsli", "a source or data file"),
        ] {
            let command = format!("{command} S -m in --tuning in/tuning.json {option} in/{file}");
            assert_refused(&project, &command, &format!("`{option}` would replace {input}"))
                .never_says("Compiling");
        }
    }
    assert_refused(
        &project,
        "bench -m in --tune=in/permutations.toml",
        "`--tune` would replace the manifest",
    );
    assert_refused(&project, "build -m in --out in/permutations.toml", "`--out` needs a folder");
    assert_refused(&project, "bench -m in --save in", "`--save` writes a file");
    let command = "bench -m in --baseline in/baseline.json --csv in/baseline.json";
    assert_refused(&project, command, "`--csv` would replace the baseline");
}

#[test]
fn an_include_is_refused_once_the_build_has_read_it() {
    let project = project();
    for command in ["build S -m in --out out --depfile", "bench S -m in --save"] {
        assert_refused(
            &project,
            &format!("{command} in/include.txt"),
            "would replace a file that the build reads",
        );
    }
    project.edit("in/source.txt", "include.txt", "../out/S/0.json");
    project.write("out/S/0.json", "// included");
    assert_refused(
        &project,
        "build S -m in --out out --emit json",
        "`--emit` would replace a file that the build reads",
    );
    assert_eq!(project.read("out/S/0.json"), b"// included");
}

#[test]
#[cfg(unix)]
fn links_and_other_spellings_lead_to_the_same_file() {
    use std::os::unix::fs::symlink;
    let project = project();
    symlink("in", project.path("folder")).unwrap();
    symlink("in/permutations.toml", project.path("soft")).unwrap();
    std::fs::hard_link(project.path("in/permutations.toml"), project.path("hard")).unwrap();
    for path in
        ["soft", "hard", "folder/permutations.toml", "./in//permutations.toml", "new/../in/permutations.toml"]
    {
        assert_refused(&project, &format!("build S -m in --depfile {path}"), "would replace the manifest");
    }
    symlink("new.csv", project.path("dangling")).unwrap();
    assert_refused(&project, "bench S -m in --csv new.csv --html dangling", "both `--csv` and `--html`");

    // A link to a file that is no input is written through, and stays a link.
    project.run(&["build", "S", "-m", "in", "--depfile", "dangling"]).exits(0);
    assert!(project.path("dangling").is_symlink() && project.read("new.csv").starts_with(b"in/out/"));
}

#[test]
fn two_outputs_cannot_share_a_file() {
    let project = project();
    for (command, message) in [
        ("bench S -m in --save a --csv ./a", "both `--save` and `--csv` would write it"),
        ("bench S -m in --save a --junit a", "both `--save` and `--junit` would write it"),
        ("bench S -m in --tune=a --html a", "both `--tune` and `--html` would write it"),
        ("build S -m in --out out --depfile out/shaders.pack", "both `--depfile` and `--out` would write it"),
        (
            "build S -m in --out out --emit spv --depfile out/S/0.spv",
            "both `--depfile` and `--emit` would write it",
        ),
        ("validate S -m in --shard 1/1 --junit in/out/shaders.1-of-1.pack", "both `--junit` and `--out`"),
        (
            "validate S -m in --shard 1/1 --junit in/out/shaders.1-of-1.validated",
            "both `--junit` and `--out`",
        ),
        ("watch S -m in --validate --junit a --depfile a", "both `--junit` and `--depfile`"),
        ("watch S -m in --validate --junit in/out/shaders.pack", "both `--junit` and `--out`"),
        ("watch S -m in --validate --emit spv --junit in/out/S/0.spv", "both `--junit` and `--emit`"),
        ("init -o new/permutations.schema.json", "both `--output` and `init` would write it"),
        ("init -o new/scale.hlsl", "both `--output` and `init` would write it"),
    ] {
        assert_refused(&project, command, message);
    }
}

#[test]
fn merge_keeps_what_it_merges() {
    let project = Project::single("", &kernel("1"));
    let report = project.run(&["build", "--shard=1/1", "--out=in", "--json"]).exits(0).stdout;
    project.write("in/report.json", report);
    for command in ["merge in --json --junit in/report.json", "merge in --junit in/shaders.1-of-1.pack"] {
        assert_refused(&project, command, "`--junit` would replace a file that is being merged");
    }
    assert_refused(
        &project,
        "merge in --junit out/shaders.pack",
        "both `--junit` and `--out` would write it",
    );
    std::fs::rename(project.path("in/shaders.1-of-1.pack"), project.path("in/shaders.pack")).unwrap();
    assert_refused(&project, "merge in --out in", "`--out` would replace a file that is being merged");
}

#[test]
fn force_replaces_a_manifest_and_never_what_is_imported() {
    let project = Project::new(&[
        ("in/all.cfg", "a.txt -T cs"),
        ("in/a.txt", &kernel("1")),
        ("in/b.hlsl", &kernel("1")),
    ])
    .with_copy("tests/unreal-plugin", "in/plugin");
    for command in [
        "import shadermake in/all.cfg --force -o in/all.cfg",
        "import shadermake in/all.cfg --force -o in/a.txt",
        "import unreal in/plugin --force -o in/plugin/Demo.uplugin",
        "import unreal in/plugin --force -o in/plugin/Source/Demo/Public/DemoCommon.h",
        "init --force -o in/b.hlsl",
    ] {
        assert_refused(&project, command, "`--output` would replace");
    }
}
