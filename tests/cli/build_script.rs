//! Crates that use hlslkit from `build.rs`, built by the real Cargo.

use std::path::Path;

use crate::project::{Project, ROOT, Ran, kernel};

const PRINT_HAS_7: &str = r#"include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
    fn main() { println!("{:?}", s::Permutation {}.module().unwrap().spirv.contains(&7f32.to_bits())); }"#;

fn consumer(project: Project, name: &str, calls: &str, main: &str) -> Project {
    let dependency =
        format!("hlslkit = {{ path = {ROOT:?}, default-features = false, features = ['build'] }}");
    project.write(
        "Cargo.toml",
        format!("[package]\nname = '{name}'\nedition = '2024'\n[build-dependencies]\n{dependency}\n"),
    );
    project.write("Cargo.lock", include_str!("../../Cargo.lock"));
    project.write(
        "build.rs",
        format!(
            "fn main() {{\n    hlslkit::build_script::Builder::new(\"permutations.toml\"){calls}.run();\n}}\n"
        ),
    );
    project.write("src/main.rs", main);
    project
}

fn cargo(project: &Project, arguments: &[&str], environment: &[(&str, &str)]) -> Ran {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("consumer");
    let mut command = project.program(env!("CARGO"));
    command
        .args(arguments)
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_NET_OFFLINE", "true")
        .env("CARGO_TERM_COLOR", "never");
    Ran::of(command.envs(environment.iter().copied()))
}

#[test]
fn cargo_reruns_the_script_exactly_when_needed_and_shares_the_cache() {
    let project = Project::single("include = ['near', 'far']", &format!("#include \"a.h\"\n{}", kernel("V")));
    let project = consumer(project, "reruns", "", PRINT_HAS_7);
    project.write("far/a.h", "#include \"deep/b.h\"");
    project.write("far/deep/b.h", "#define V 1");
    let run = || cargo(&project, &["run", "-vv"], &[]);
    let is_idle = || !run().exits(0).stderr.contains("Compiling reruns");

    project.pack();
    run().exits(0).says("hlslkit: 0 compiled, 1 cached");
    project.write("notes.txt", "unrelated");
    assert!(is_idle());
    for (name, text, has_7) in [
        ("far/deep/b.h", "#define V 7", "true"),
        ("near/a.h", "#define V 2", "false"),
        ("a.h", "#define V 7.0", "true"),
    ] {
        project.write(name, text);
        assert!(run().exits(0).stdout.ends_with(&format!("{has_7}\n")), "{name}");
        assert!(is_idle(), "{name}");
    }
    assert_eq!(project.compiled(), 0);

    project.write("a.h", "#define V float2(1, 2)");
    run().exits(0).says("warning: reruns@0.0.0: implicit truncation");
    project.write("a.h", "\n#define V 1\nflaot Typo;");
    run().exits(101).says("--> a.h:3:1").says("3 | flaot Typo;");
    project.write("s.hlsl", include_str!("../dxc-cases/crash-pick-buffer/main.hlsl"));
    run().exits(101).says("error: DXC crashed");

    // Without Khronos' validator, the line comes from what DXC's own validator says.
    project.write("s.hlsl", include_str!("../kernels/refusals/choice.hlsl"));
    run().exits(101).says("DXC's SPIR-V is invalid").says("--> s.hlsl:").says("name the global resource");
    project.write("s.hlsl", include_str!("../kernels/refusals/matrix.hlsl"));
    project.edit("permutations.toml", "include", "args = ['-fvk-use-dx-layout']\ninclude");
    run().exits(101).says("--> s.hlsl:5:11");
}

#[test]
fn a_prebuilt_pack_needs_no_dxc_until_it_is_stale() {
    let project = consumer(
        Project::single("", &kernel("7")),
        "prebuilt",
        ".prebuilt(\"built/shaders.pack\")",
        PRINT_HAS_7,
    );
    let (no_dxc, check) = (("HLSLKIT_DXC", "nowhere"), ("HLSLKIT_PREBUILT", "check"));
    cargo(&project, &["build"], &[check]).exits(101).says("is stale");
    cargo(&project, &["build"], &[("HLSLKIT_PREBUILT", "update")]).exits(0);
    project.write("s.hlsl", kernel("7").replace('\n', "\r\n"));
    assert_eq!(cargo(&project, &["run"], &[no_dxc]).exits(0).stdout, "true\n");
    cargo(&project, &["build"], &[no_dxc, check]).exits(0);

    project.write("s.hlsl", kernel("8"));
    cargo(&project, &["build"], &[no_dxc, check]).exits(101).says("s.hlsl has changed");
    assert_eq!(cargo(&project, &["run"], &[]).exits(0).says("is stale").stdout, "false\n");
    std::fs::remove_file(project.path("permutations.toml")).unwrap();
    assert_eq!(cargo(&project, &["run"], &[no_dxc]).exits(0).stdout, "true\n");
}

#[test]
fn a_pack_that_was_prebuilt_by_the_first_release_is_still_current() {
    let main = r#"include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
        fn main() { print!("{}", s::Permutation::all().flat_map(s::Permutation::module).count()); }"#;
    let project = Project::copy_of("tests/formats/v1.prebuilt");
    let project = consumer(project, "released", ".prebuilt(\"shaders.pack\")", main);
    let ran = cargo(&project, &["run"], &[("HLSLKIT_DXC", "nowhere"), ("HLSLKIT_PREBUILT", "check")]);
    assert_eq!(ran.exits(0).stdout, "2");
}

#[test]
fn awkward_names_and_layouts_give_clean_and_right_code() {
    let project = consumer(
        Project::copy_of("tests/kernels/awkward"),
        "awkward",
        "",
        include_str!("../kernels/awkward/main.rs"),
    );
    cargo(&project, &["run"], &[]).exits(0);
    cargo(&project, &["clippy", "--", "-D", "warnings"], &[]).exits(0);
    cargo(&project, &["doc", "--no-deps"], &[("RUSTDOCFLAGS", "-D warnings")]).exits(0);
    project.edit("src/main.rs", "of::<-7>", "of::<4>");
    cargo(&project, &["build"], &[]).exits(101).says("`Result` has no such value");
}

#[test]
fn the_source_does_not_grow_with_the_permutations() {
    let source_of = |count: u32| {
        let project = Project::single(
            &format!(
                "dimensions = {{ N = {{ min = 1, max = {count} }}, UNREAD = {{ min = 1, max = {count} }} }}"
            ),
            &kernel("N"),
        );
        hlslkit::bindings::generate(&hlslkit::Pack::from_bytes(&project.pack()).unwrap(), "s.bin")
            .unwrap()
            .rust
            .replace(|c: char| c.is_ascii_digit(), "")
    };
    assert_eq!(source_of(2), source_of(60));
}
