//! `--shard` and `merge`.

use serde_json::Value;

use crate::project::{Project, kernel};
use crate::validate::counts;

/// As on a machine of its own: the report goes to `shards/K/report.json`.
fn run_shard(project: &Project, command: &[&str], number: u32, count: u32) -> Value {
    let (folder, shard) = (format!("shards/{number}"), format!("{number}/{count}"));
    let cache = format!("caches/{number}");
    let ran = project
        .run(&[command, &["--json", "--shard", &shard, "--out", &folder, "--cache-dir", &cache]].concat());
    project.write(format!("{folder}/report.json"), &ran.stdout);
    ran.json()
}

#[test]
fn four_shards_share_the_work_evenly_and_merge_to_the_bytes_of_one_build() {
    let project = Project::nne();
    project.edit("permutations.toml", "[compile]", "[compile]\ntargets = ['wgsl']");
    // What a cache holds must not move a permutation to another shard.
    project.run(&["build", "Gather", "--cache-dir=caches/2"]).exits(0);
    let reports = [1, 2, 3, 4].map(|number| run_shard(&project, &["build"], number, 4));
    let numbers = |key: &str| reports.each_ref().map(|report| report[key].as_u64().unwrap());
    assert!(numbers("permutations").iter().all(|count| (80..=99).contains(count)), "{reports:?}");
    assert!(numbers("modules").iter().all(|count| (26..=34).contains(count)), "{reports:?}");
    assert_eq!(numbers("modules").iter().sum::<u64>(), 120);

    let merged = project.run(&["merge", "shards", "--out=merged", "--json"]).exits(0).json();
    assert_eq!((&merged["permutations"], &merged["modules"]), (&358.into(), &120.into()));
    assert!(project.read("merged/shaders.pack") == project.pack());
    assert!(hlslkit::Pack::open(project.path("shards/1/shaders.1-of-4.pack")).is_err());
}

#[test]
fn permutations_that_differ_only_in_unreached_code_stay_together() {
    let source = format!("float Unreached() {{ return B; }}\n{}", kernel("A"));
    let project = Project::single("dimensions = { A = [1, 2, 3], B = [1, 2, 3] }", &source);
    for number in 1..=3 {
        let report = run_shard(&project, &["build"], number, 3);
        assert_eq!((&report["permutations"], &report["compiled"]), (&3.into(), &1.into()));
    }
}

#[test]
fn missing_repeated_and_mismatched_shards_are_refused() {
    let project = Project::single("dimensions.N = [1, 2]", &kernel("N"));
    let merge = |paths: &[&str]| project.run(&[&["merge"], paths].concat());
    run_shard(&project, &["build"], 1, 3);
    merge(&["shards"]).exits(2).says("2 shards are missing: 2/3, 3/3");
    run_shard(&project, &["build"], 2, 3);
    merge(&["shards", "shards/2"]).exits(2).says("are both shard 2/3");

    for (options, count) in [
        (&["build", "--opt=fast"][..], 3),
        (&["build", "--emit=glsl"], 3),
        (&["build", "--where=N == 1"], 3),
        (&["build"], 4),
    ] {
        run_shard(&project, options, 3, count);
        merge(&["shards"]).exits(2).says("are not of one run");
        std::fs::remove_dir_all(project.path("shards/3")).unwrap();
    }
    project.edit("s.hlsl", "= N", "= -N");
    run_shard(&project, &["build"], 3, 3);
    merge(&["shards"]).exits(2).says("are not of one run");
    assert!(!project.path("out/shaders.pack").exists());

    // With two permutations, the third shard is empty.
    project.edit("s.hlsl", "= -N", "= N");
    assert_eq!(run_shard(&project, &["build"], 3, 3)["permutations"], 0);
    merge(&["shards"]).exits(0).says("2 permutations from 3 shards");
    assert!(project.read("out/shaders.pack") == project.clean_pack());
    merge(&["out/shaders.pack"]).exits(2).says("is not a shard");
    merge(&["out"]).exits(2).says("found no shard");
    for wrong in ["0/4", "5/4", "1", "1/0", "1/99999999"] {
        project.run(&["build", "--shard", wrong]).exits(2).says("K from 1 to N");
    }
}

#[test]
fn reports_of_a_validation_merge_with_their_failures() {
    let case = "[[shader.S.case]]\nname = 'c'\ngroups = [1]\nbuffers.Out.len = 1\nexpect.Out.values = ['N']";
    let source = format!("#if N == 5\n#error five\n#endif\n{}", kernel("N == 2 ? 0 : N"));
    let project = Project::single(&format!("dimensions.N = [1, 2, 3, 4, 5, 6]\n{case}"), &source);
    let validate = |number: u32, more: &str| {
        run_shard(&project, &["validate", more, &format!("--junit=shards/{number}/junit.xml")], number, 2)
    };
    validate(1, "--seed=0");
    validate(2, "--seed=1");
    project.run(&["merge", "shards", "--json"]).exits(2).says("are not of one run");
    validate(2, "--seed=0");

    let merged =
        project.run(&["merge", "shards", "--json", "--junit=all.xml"]).exits(1).says("is missing").json();
    let whole = project.run(&["validate", "--json"]).exits(1).json();
    assert_eq!((counts(&merged), &merged), ([4, 2, 0, 0], &whole));
    let junit = String::from_utf8(project.read("all.xml")).unwrap();
    assert_eq!(
        [
            junit.matches("<testsuite ").count(),
            junit.matches("<testcase ").count(),
            junit.matches("<failure ").count()
        ],
        [1, 6, 2]
    );
}

#[test]
fn a_clone_compiles_nothing_that_any_shard_has_shared() {
    let project = Project::single("dimensions.N = [1, 2, 3, 4]", &kernel("N"));
    for number in 1..=2 {
        drop(run_shard(&project, &["build", "--shared-cache=team", "--shared-cache-write"], number, 2));
    }
    project.run(&["build", "--shared-cache=team"]).exits(0).says("0 compiled");
}

#[test]
fn shards_that_differ_in_a_header_which_only_dxil_reads_are_refused() {
    let source =
        format!("#ifdef __spirv__\n#define V 0\n#else\n#include \"dx.h\"\n#endif\n{}", kernel("N + V"));
    let project = Project::single("dimensions.N = [1, 2]\ntargets = ['dxil']", &source);
    for (number, value) in [(1, 1), (2, 2)] {
        project.write("dx.h", format!("#define V {value}"));
        run_shard(&project, &["build"], number, 2);
    }
    project.run(&["merge", "shards"]).exits(2).says("are not of one run");
    run_shard(&project, &["build"], 1, 2);
    project.run(&["merge", "shards"]).exits(0);
    assert!(project.read("out/shaders.pack") == project.clean_pack());
}

#[test]
fn packs_merge_only_with_reports_about_their_code() {
    let case = "[[shader.S.case]]\nname = 'c'\nbuffers.Out.len = 1\nexpect.Out.values = ['N']";
    let project = Project::single(&format!("dimensions.N = [1, 2]\n{case}"), &kernel("N + 1"));
    let merge = |option: &str| project.run(&["merge", "shards", option]);
    run_shard(&project, &["build"], 1, 1);
    project.write("s.hlsl", kernel("N"));
    let mut report = run_shard(&project, &["validate", "--junit=shards/junit.xml"], 1, 1);
    for option in ["--json", "--junit=all.xml"] {
        merge(option).exits(2).says("do not hold the code").says("the same options");
        assert!(!project.path("out").exists() && !project.path("all.xml").exists());
    }

    project.run(&["build", "--shard=1/1", "--out=shards/1", "--emit=wgsl,dxil"]).exits(0);
    assert_eq!(counts(&merge("--json").exits(0).never_says("older hlslkit").json()), [2, 0, 0, 0]);
    merge("--junit=all.xml").exits(0).never_says("older hlslkit");

    // This is the form that 0.2.0 wrote.
    report["part"].as_object_mut().unwrap().remove("code").unwrap();
    project.write("shards/1/report.json", report.to_string());
    assert_eq!(counts(&merge("--json").warns_once("older hlslkit").json()), [2, 0, 0, 0]);
}

#[test]
fn a_pack_whose_dxil_is_older_than_the_report_is_refused() {
    let source = format!("#ifdef __spirv__\n#define V 0\n#else\n#define V 1\n#endif\n{}", kernel("V"));
    let project = Project::single("targets = ['dxil']", &source);
    run_shard(&project, &["build"], 1, 1);
    project.edit("s.hlsl", "V 1", "V 2");
    run_shard(&project, &["validate"], 1, 1);
    project.run(&["merge", "shards", "--json"]).exits(2).says("do not hold the code");
}
