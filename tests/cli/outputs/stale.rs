//! No file of ours in the output folder is out of date, and the user's files stay.

use super::contents;
use crate::project::{Project, kernel};

const OWNERS: &str = ".hlslkit-owners";

fn project() -> Project {
    Project::single("dimensions.N = [1, 2]", &kernel("N + 10"))
}

#[track_caller]
fn build(project: &Project, options: &[&str]) {
    project.run(&[&["build"], options].concat()).exits(0);
}

fn listing(project: &Project) -> Vec<String> {
    contents(project, "out").into_keys().collect()
}

#[test]
fn loose_files_stay_only_while_they_are_current() {
    let project = project();
    build(&project, &["--emit=spv,wgsl,json,dxil"]);
    build(&project, &[]);
    assert_eq!(listing(&project), [OWNERS, "S/0.json", "S/0.spv", "S/1.json", "S/1.spv", "shaders.pack"]);

    build(&project, &["--emit=wgsl"]);
    project.edit("s.hlsl", "RWBuffer", "RWStructuredBuffer");
    build(&project, &[]);
    assert_eq!(listing(&project), ["shaders.pack"]);
    assert!(!project.path("out/S").exists());
}

#[test]
fn a_renamed_shader_loses_our_files_and_keeps_the_users() {
    let project = project();
    build(&project, &["--emit=spv,wgsl"]);
    let module = project.read("out/S/0.spv");
    for copy in ["out/Golden/0.spv", "out/S/00.spv", "out/S/0.spv.bak"] {
        project.write(copy, &module);
    }
    for mine in ["out/S/7.wgsl", "out/notes.txt", "out/shaders.partial.pack"] {
        project.write(mine, "mine");
    }
    project.edit("permutations.toml", "shader.S", "shader.T");
    build(&project, &[]);
    assert_eq!(
        listing(&project),
        [
            "Golden/0.spv",
            "S/0.spv.bak",
            "S/00.spv",
            "S/7.wgsl",
            "notes.txt",
            "shaders.pack",
            "shaders.partial.pack"
        ]
    );
}

#[test]
fn a_filtered_build_judges_what_it_selected_and_what_the_manifest_lost() {
    let project = Project::single("dimensions.N = [1, 2, 3]", &kernel("N + 10"));
    build(&project, &["--emit=spv"]);
    let pack = project.read("out/shaders.pack");
    project.edit("s.hlsl", "10", "20");
    project.edit("permutations.toml", ", 3]", "]");
    build(&project, &["--where=N == 1"]);
    assert_eq!(listing(&project), [OWNERS, "S/1.spv", "shaders.pack", "shaders.partial.pack"]);
    assert!(project.read("out/shaders.pack") == pack);
}

#[test]
fn a_failed_build_keeps_the_pack_and_no_loose_file_of_what_failed() {
    let project = project();
    build(&project, &["--emit=spv"]);
    let pack = project.read("out/shaders.pack");
    project.edit("s.hlsl", "RWBuffer", "#if N == 2\n#error\n#endif\nRWBuffer");
    project.run(&["build"]).exits(1);
    assert_eq!(listing(&project), [OWNERS, "S/0.spv", "shaders.pack"]);
    assert!(project.read("out/shaders.pack") == pack);
}

#[test]
fn partial_packs_and_shards_stay_only_while_they_are_current() {
    let project = project();
    for option in ["--where=N == 1", "--shard=1/1", "--shard=1/2", "--shard=2/2", "--json"] {
        build(&project, &[option]);
    }
    assert_eq!(
        listing(&project),
        ["shaders.1-of-2.pack", "shaders.2-of-2.pack", "shaders.pack", "shaders.partial.pack"]
    );
    project.edit("s.hlsl", "10", "20");
    build(&project, &[]);
    assert_eq!(listing(&project), ["shaders.pack"]);

    // The shard's earlier pack would be merged in place of the one that failed.
    build(&project, &["--shard=1/1"]);
    project.edit("s.hlsl", "20", "nothing");
    project.run(&["build", "--shard=1/1"]).exits(1);
    assert_eq!(listing(&project), ["shaders.pack"]);
}

#[test]
fn a_stale_shard_of_a_validation_goes_with_its_record() {
    let project = project();
    project.run(&["validate", "--shard=1/1"]).exits(0);
    project.edit("s.hlsl", "10", "20");
    build(&project, &[]);
    assert_eq!(listing(&project), ["shaders.pack"]);
}

#[test]
fn merge_removes_what_its_pack_outdates() {
    let project = project();
    build(&project, &["--emit=spv", "--where=N == 1"]);
    project.edit("s.hlsl", "10", "20");
    build(&project, &["--shard=1/1", "--out=shards"]);
    project.run(&["merge", "shards"]).exits(0);
    assert_eq!(listing(&project), ["shaders.pack"]);
}

#[test]
fn manifests_that_share_a_folder_keep_each_others_loose_files() {
    let project = Project::single("", &kernel("1"));
    project.write("other.toml", "shader.T.source = 's.hlsl'");
    build(&project, &["--emit=spv"]);
    build(&project, &["--emit=spv", "-m", "other.toml"]);
    build(&project, &[]);
    assert_eq!(listing(&project), [OWNERS, "S/0.spv", "T/0.spv", "shaders.pack"]);
    std::fs::remove_file(project.path("other.toml")).unwrap();
    build(&project, &[]);
    assert_eq!(listing(&project), [OWNERS, "S/0.spv", "shaders.pack"]);
}

#[test]
fn a_damaged_record_of_owners_removes_nothing_outside_the_folder() {
    let project = Project::single("", &kernel("1"));
    build(&project, &["--emit=spv", "--out=kept"]);
    for record in [r#"{"../kept/S": {"manifest": "../permutations.toml", "dimensions": []}}"#, "{"] {
        project.write(format!("out/{OWNERS}"), record);
        build(&project, &[]);
        assert!(project.path("kept/S/0.spv").exists());
    }
}

#[test]
fn temporary_files_of_a_killed_build_are_removed() {
    let project = Project::single("", &kernel("1"));
    for file in ["out/.hlslkit-tmpAbC123", "out/S/.hlslkit-tmpAbC123"] {
        project.write(file, "a part");
        let two_hours_ago = std::time::SystemTime::now() - std::time::Duration::from_hours(2);
        std::fs::File::options()
            .write(true)
            .open(project.path(file))
            .unwrap()
            .set_modified(two_hours_ago)
            .unwrap();
    }
    build(&project, &[]);
    assert_eq!(listing(&project), ["shaders.pack"]);
}

#[test]
fn binaries_of_the_users_stay_though_they_look_like_ours() {
    let project = project();
    build(&project, &["--emit=spv,dxil", "--out=other"]);
    project.edit("s.hlsl", "10", "20");
    for (from, to) in [("0.spv", "0.spv"), ("0.spv", "2024.spv"), ("1.dxil", "1.dxil")] {
        project.write(format!("out/S/{to}"), project.read(&format!("other/S/{from}")));
    }
    for _ in 0..2 {
        build(&project, &[]);
        assert_eq!(listing(&project), ["S/0.spv", "S/1.dxil", "S/2024.spv", "shaders.pack"]);
    }
    build(&project, &["--emit=spv"]);
    build(&project, &["--emit=spv"]);
    assert!(project.path("out/S/2024.spv").exists());
}

#[test]
fn the_previous_pack_vouches_for_files_that_have_no_owner() {
    for (options, left) in
        [(&[][..], &["shaders.pack"][..]), (&["--where=N == 1"], &["shaders.pack", "shaders.partial.pack"])]
    {
        let project = project();
        build(&project, &["--emit=spv,wgsl"]);
        std::fs::remove_file(project.path("out").join(OWNERS)).unwrap();
        project.edit("permutations.toml", "shader.S", "shader.T");
        build(&project, options);
        assert_eq!(listing(&project), left);
    }
}

#[test]
fn merge_removes_a_renamed_shaders_files_and_keeps_another_manifests() {
    let project = project();
    project.write("other.toml", "shader.Other = { source = 's.hlsl', defines.N = 1 }");
    build(&project, &["--emit=spv,wgsl"]);
    build(&project, &["--emit=spv", "-m", "other.toml"]);
    project.edit("permutations.toml", "shader.S", "shader.T");
    build(&project, &["--shard=1/1", "--out=shards"]);
    project.run(&["merge", "shards"]).exits(0);
    assert_eq!(listing(&project), [OWNERS, "Other/0.spv", "shaders.pack"]);
}

#[test]
fn a_filtered_build_removes_the_files_whose_ids_now_stand_for_other_values() {
    for has_record in [true, false] {
        let project = Project::single("dimensions.N = [1, 2, 3]", &kernel("N + 10"));
        build(&project, &["--emit=spv"]);
        // Either the record or the pack is enough to tell.
        let lost = if has_record { "shaders.pack" } else { OWNERS };
        std::fs::remove_file(project.path("out").join(lost)).unwrap();
        project.edit("permutations.toml", "[1, 2, 3]", "[1, 5, 2, 3]");
        for _ in 0..2 {
            build(&project, &["--emit=spv", "--where=N == 3"]);
            assert_eq!(contents(&project, "out/S").into_keys().collect::<Vec<_>>(), ["0.spv", "3.spv"]);
        }
    }
}

#[test]
fn a_shard_that_build_delivers_is_builds_though_a_validation_wrote_the_same_bytes() {
    let project = project();
    project.run(&["validate", "--shard=1/1"]).exits(0);
    build(&project, &["--shard=1/1"]);
    let built = contents(&project, "out");
    for (value, shard, code) in [("N", "--shard=1/1", 0), ("nothing", "--shard=1/1", 1)] {
        project.write("s.hlsl", kernel(value));
        project.run(&["validate", shard]).exits(code).says("as `build` wrote it");
        assert!(contents(&project, "out") == built, "{value}");
    }
}

#[test]
fn a_validation_removes_the_shards_of_other_validations_only() {
    let project = project();
    build(&project, &["--shard=1/1"]);
    for shard in ["--shard=3/3", "--shard=1/2", "--shard=2/2"] {
        project.run(&["validate", shard]).exits(0);
    }
    assert_eq!(
        listing(&project),
        [
            "shaders.1-of-1.pack",
            "shaders.1-of-2.pack",
            "shaders.1-of-2.validated",
            "shaders.2-of-2.pack",
            "shaders.2-of-2.validated"
        ]
    );
}
