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
    for name in &unfinished {
        project.write(name, "half");
    }
    assert_eq!(project.run(&["cache", "prune", "--json"]).exits(0).json()["removed"]["entries"], 0);
    assert!(project.run(&["cache", "size", "--json"]).exits(0).json()["bytes"].as_u64().unwrap() > 0);
    for name in &unfinished {
        backdate(&project.path(name), 2);
    }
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
    for entry in files_below(&project.path("cache")) {
        backdate(&entry, 1000);
    }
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
