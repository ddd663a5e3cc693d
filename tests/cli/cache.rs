use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::project::{Project, Ran, dxc_library, files_below, kernel};

fn entry_name(number: usize) -> String {
    format!("cache/entries/0/{number:064}.hlslkit")
}

fn backdate(file: &Path, hours: u64) {
    let time = SystemTime::now() - Duration::from_hours(hours);
    fs::File::options().write(true).open(file).unwrap().set_modified(time).unwrap();
}

fn reason(project: &Project) -> String {
    project.run(&["show", "--id", "0", "--only", "reason"]).exits(0).stdout.trim().into()
}

#[test]
fn only_what_an_edit_reaches_is_compiled() {
    let project = Project::nne();
    assert_eq!(project.compiled(), 120);
    assert!(!project.run(&["build"]).exits(0).stderr.contains("Compiling"));

    project.edit(
        "hlsl/nne/NNEHlslShadersBroadcastHelper.ush",
        "#pragma once",
        "#pragma once\n// A new comment.\n",
    );
    assert_eq!(project.compiled(), 0);
    project.edit("hlsl/nne/NNEHlslShadersLayerNormalization.usf", "Value +=", "Value -=");
    assert_eq!(project.compiled(), 8);
    project.edit("hlsl/nne/NNEHlslShadersElementWiseUnary.usf", "1e30", "1e31");
    assert_eq!(project.compiled(), 1);
    // The unary operators and Split on axis 0 do not divide.
    project.edit(
        "hlsl/nne/NNEHlslShadersBroadcastHelper.ush",
        "Dividend - Quotient * Divisor",
        "Dividend % Divisor",
    );
    assert_eq!(project.compiled(), 2 + 16 + 56);
    assert!(project.pack() == project.clean_pack());
}

#[test]
fn a_clone_in_another_folder_needs_no_dxc_at_all() {
    let (first, clone) = (Project::copy_of("hlsl/starter"), Project::copy_of("hlsl/starter"));
    let pack = first.pack();
    let ran = Ran::of(clone.command(&["build", "--cache-dir"]).arg(first.path("cache"))).exits(0);
    assert_eq!((ran.stderr.as_str(), clone.read("out/shaders.pack")), ("", pack));
}

#[test]
fn show_says_why_a_permutation_was_rebuilt() {
    let project = Project::single(
        "include = ['near', 'far']\ndefines.A = 1",
        &format!("#include \"v.h\"\n{}", kernel("V + A")),
    );
    project.write("far/v.h", "#define V 1");
    assert_eq!(reason(&project), "it had not been built before");
    project.write("far/v.h", "#define V 2");
    project.pack();
    assert_eq!(reason(&project), "far/v.h changed");
    project.write("near/v.h", "#define V 3");
    assert_eq!(reason(&project), "near/v.h appeared");
    project.edit("permutations.toml", "A = 1", "A = 2");
    assert_eq!(reason(&project), "its defines or arguments changed");

    project.write("other.so", [fs::read(dxc_library()).unwrap(), vec![0]].concat());
    let with_other =
        |arguments: &[&str]| Ran::of(project.command(arguments).env("HLSLKIT_DXC", "other.so")).exits(0);
    with_other(&["build"]).says("1 compiled");
    with_other(&["show", "--only", "reason"]).says("the DXC library changed");
}

#[test]
fn permutations_that_only_look_alike_stay_apart() {
    let matrix = format!("float2x3 M;\n{}", kernel("M[1][1]"));
    let combined = "#if N == 1\n#define JOIN [[vk::combinedImageSampler]]\n#else\n#define JOIN\n#endif
        JOIN [[vk::binding(1)]] Texture2D T; JOIN [[vk::binding(1)]] SamplerState S;\n";
    for (table, source) in [
        ("dimensions.ORDER = ['row_major', 'column_major']", format!("#pragma pack_matrix(ORDER)\n{matrix}")),
        (
            "dimensions.N = [0, 1]",
            format!(
                "#if N\n#define ORDER row_major\n#else\n#define ORDER column_major\n#endif\n#pragma pack_matrix(ORDER)\n{matrix}"
            ),
        ),
        ("dimensions.USE_FOG = [0, 1]", format!("#define ON(x) USE_##x\n{}", kernel("ON(FOG)"))),
        ("dimensions.USE_FOG = [0, 1]", kernel("USE_\\\nFOG")),
        ("defines.A = 'B + 1'\ndimensions.B = [0, 1]", kernel("A")),
        ("args = ['-DA=B']\ndimensions.B = [0, 1]", kernel("A")),
        ("dimensions.N = [0, 1]", format!("{combined}{}", kernel("T.SampleLevel(S, 0, 0).x"))),
    ] {
        let project = Project::single(table, &source);
        project.assert_bytes_are_dxcs(&[], &[]);
        assert_ne!(project.read("out/S/0.spv"), project.read("out/S/1.spv"), "{source}");
    }
}

#[test]
fn a_macro_that_only_some_includes_read_is_followed() {
    let project = Project::single(
        "dimensions = { FAR = 'bool', DEPTH = [1, 2], UNREAD = [1, 2, 3] }",
        &format!("#if FAR\n#include \"far.h\"\n#else\n#define V 0\n#endif\n{}", kernel("V")),
    );
    project.write("far.h", "#define V DEPTH");
    assert_eq!(project.compiled(), 3);
    project.assert_bytes_are_dxcs(&[], &[]);
}

#[test]
fn warnings_come_back_from_the_cache_with_current_lines() {
    let project = Project::single("", &kernel("float2(1, 2)"));
    for _ in 0..2 {
        project.run(&["build"]).exits(0).says("warning: implicit truncation").says("s.hlsl:2:");
    }
    project.edit("s.hlsl", "RWBuffer", "\n\nRWBuffer");
    project.run(&["build"]).exits(0).says("0 compiled").says("s.hlsl:4:");
}

#[test]
fn an_error_in_unreached_code_is_not_hidden_by_a_hit() {
    let project = Project::single("", &kernel("1"));
    project.pack();
    project.edit("s.hlsl", "RWBuffer", "float Unreached() { return nope; }\nRWBuffer");
    project.run(&["build"]).exits(1).says("nope");
}

#[test]
fn random_edits_always_give_a_clean_builds_pack() {
    let source = "#include \"a.h\"\n#if __has_include(\"extra.h\")\n#include \"extra.h\"\n#else\n#define EXTRA 0\n#endif\nfloat2x3 M;\n";
    let header = |first: u8, second: u8| {
        format!(
            "#pragma once\nfloat First() {{ return {first}; }}\nfloat Second() {{ return {second} + SCALE; }}\n"
        )
    };
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let project = Project::new(&[
            ("s.hlsl", &format!("{source}{}", kernel("(N ? First() : Second()) + EXTRA + M[1][1]"))),
            ("far/a.h", &header(0, 0)),
        ]);
        let (mut scale, mut args, mut values) = (1, "", "0, 1");
        for step in 0..25 {
            let (digit, other, edit) = (random.u8(..3), random.u8(..3), random.u8(..9));
            let toggle = |name: &str, text: String| {
                fs::remove_file(project.path(name)).unwrap_or_else(|_| project.write(name, text))
            };
            match edit {
                0 => project.write("far/a.h", format!("// {step}\n{}", header(digit, other))),
                1 => toggle("near/a.h", header(7, digit)),
                2 => toggle("A.H", header(8, digit)),
                3 => toggle("extra.h", format!("#define EXTRA {digit} * UNREAD")),
                4 => scale = digit,
                5 => args = ["", "'-Zpr'", "'-O0'"][usize::from(digit)],
                6 => values = ["0, 1", "1, 0", "2, 0, 1"][usize::from(digit)],
                7 => drop(project.run(&["cache", "prune", "--max-size", "4KB"]).exits(0)),
                _ => {
                    let path = project.path("far/a.h");
                    let (modified, mut text) =
                        (path.metadata().unwrap().modified().unwrap(), project.read("far/a.h"));
                    let last_digit = text.iter().rposition(u8::is_ascii_digit).unwrap();
                    text[last_digit] = b'3' + digit;
                    project.write(&path, text);
                    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
                }
            }
            let table = format!(
                "include = ['near', 'far']\nargs = [{args}]\ndefines.SCALE = {scale}\ndimensions = {{ N = [{values}], UNREAD = [1, 2] }}"
            );
            project.write("permutations.toml", format!("[shader.S]\nsource = 's.hlsl'\n{table}"));
            assert!(project.pack() == project.clean_pack(), "seed {seed}, step {step}, edit {edit}");
        }
    }
}

#[test]
fn damaged_entries_are_misses_and_verify_removes_them() {
    let project = Project::single("dimensions.N = [1, 2, 3]", &kernel("N"));
    let pack = project.pack();
    let damage = || {
        let files = files_below(&project.path("cache")).into_iter().chain([project.path("out/shaders.pack")]);
        for (number, file) in files.enumerate() {
            let mut bytes = fs::read(&file).unwrap();
            let middle = bytes.len() / 2;
            if number % 2 == 0 {
                bytes[middle] ^= 1
            } else {
                bytes.truncate(middle)
            }
            fs::write(file, bytes).unwrap();
        }
    };
    damage();
    assert_eq!(project.compiled(), 3);
    assert_eq!(project.read("out/shaders.pack"), pack);
    project.run(&["cache", "verify"]).exits(0);
    damage();
    assert_eq!(project.run(&["cache", "verify", "--json"]).exits(1).json()["entries"], 0);
}

#[test]
fn pruning_removes_only_our_own_files() {
    let project = Project::single("", &kernel("1"));
    project.pack();
    let entry = entry_name(0);
    let foreign = [
        "cache/notes.txt".into(),
        "cache/entries/0/0123.hlslkit".into(),
        format!("{entry}.bak"),
        format!("{entry}#old"),
        format!("{entry}/inside"),
        entry.replace("/0/", "/mine/"),
    ];
    for name in &foreign {
        project.write(name, "keep");
        backdate(&project.path(name), 10_000);
    }
    // What killed writers left goes, once it is too old to be a running one's.
    let unfinished = ["cache/entries/0/.hlslkit-tmpAb12".into(), format!("{}#1", entry_name(1))];
    unfinished.iter().for_each(|name| project.write(name, "half"));
    assert_eq!(project.run(&["cache", "prune", "--json"]).exits(0).json()["removed"]["entries"], 0);
    assert!(project.run(&["cache", "size", "--json"]).exits(0).json()["bytes"].as_u64().unwrap() > 0);
    unfinished.iter().for_each(|name| backdate(&project.path(name), 2));
    project.run(&["cache", "prune", "--all"]).exits(0).says(": 0 entries");
    assert_eq!(files_below(&project.path("cache")).len(), foreign.len());
}

#[test]
fn a_cache_that_cannot_be_written_costs_one_warning() {
    let project = Project::single("dimensions.N = [1, 2, 3]", &kernel("N"));
    project.write("cache", "a file, not a folder");
    project.run(&["build"]).warns_once("without saving to the cache");
    assert_eq!(project.read("out/shaders.pack"), project.clean_pack());
}

#[test]
fn a_cache_over_its_cap_loses_what_was_used_longest_ago() {
    let project = Project::single("dimensions.N = [1, 2, 3]", &kernel("N"));
    project.pack();
    files_below(&project.path("cache")).iter().for_each(|entry| backdate(entry, 1000));
    let others: Vec<_> = (0..8).map(|number| project.path(entry_name(number))).collect();
    for (number, entry) in others.iter().enumerate() {
        project.write(entry, vec![0; 200 << 10]);
        backdate(entry, 100 + number as u64);
    }
    let build = |limit| Ran::of(project.command(&["build"]).env("HLSLKIT_CACHE_LIMIT_MIB", limit));
    let left = || others.iter().map(|entry| entry.exists()).collect::<Vec<_>>();

    // Reading makes this project's entries the newest. A build that adds nothing evicts nothing.
    fs::remove_dir_all(project.path("out")).unwrap();
    build("1").exits(0).says("0 compiled");
    assert_eq!(left(), [true; 8]);

    // Pruning drops the old running total, as a day would.
    project.run(&["cache", "prune", "--older-than", "500h"]).exits(0);
    project.edit("permutations.toml", "3]", "3, 4]");
    build("1").exits(0).says("1 compiled");
    assert_eq!(left(), [true, true, true, true, false, false, false, false]);
    fs::remove_dir_all(project.path("out")).unwrap();
    build("1").exits(0).says("0 compiled");
    build("1GB").exits(2).says("HLSLKIT_CACHE_LIMIT_MIB is `1GB`");
}

#[test]
fn builds_keep_the_cache_within_its_cap() {
    let project = Project::single("", "");
    for round in 0..12 {
        // A debug module holds its source.
        project.write("s.hlsl", format!("{}// {round} {}", kernel("1"), "x".repeat(200 << 10)));
        project.run(&["build", "--opt", "debug", "--cache-limit", "1"]).exits(0).says("1 compiled");
        let bytes = project.run(&["cache", "size", "--json"]).json()["bytes"].as_u64().unwrap();
        assert!(bytes <= 1 << 20 && (round < 3 || bytes > 700 << 10), "{bytes} after round {round}");
    }
}
