//! The depfile, as CMake, Make and Ninja read it.

use std::process::Command;

use crate::project::{Project, Ran, kernel};

/// Writes a shader into `folder`. A new `v.h` beside the source would shadow the one that it includes.
fn write_shader(project: &Project, folder: &str) {
    project.write(format!("{folder}/permutations.toml"), "[shader.S]\nsource = 's.hlsl'\ninclude = ['lib']");
    project.write(format!("{folder}/s.hlsl"), format!("#include \"v.h\"\n{}", kernel("V")));
    project.write(format!("{folder}/lib/v.h"), "#define V 1");
}

/// Asserts that `tool` runs hlslkit once after each kind of change, and otherwise never.
fn assert_follows_changes(project: &Project, folder: &str, tool: &mut Command, label: &str) {
    let mut assert_runs_once = |change: &str| {
        for expected in [true, false] {
            let has_run = Ran::of(tool).exits(0).stdout.contains("Built 1 permutation ");
            assert_eq!(has_run, expected, "{label} in `{folder}`, after {change}");
            // File systems keep time in ticks.
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
    };
    assert_runs_once("the start");
    project.write(format!("{folder}/lib/v.h"), "#define V 2");
    assert_runs_once("an edit");
    project.write(format!("{folder}/v.h"), "#define V 3");
    assert_runs_once("a new header");
    std::fs::remove_file(project.path(format!("{folder}/v.h"))).unwrap();
    assert_runs_once("a removal");
}

#[test]
fn the_cmake_snippet_in_the_docs_works() {
    let docs = include_str!("../../../docs/commands.md");
    let snippet = docs.split_once("```cmake\n").unwrap().1.split_once("```").unwrap().0;
    let lists = format!("cmake_minimum_required(VERSION 3.20)\nproject(Demo NONE)\n{snippet}");
    for generator in ["Unix Makefiles", "Ninja"] {
        for (source, binary) in
            [("my game (x86)", "my game (x86)/build"), ("a=b [1]/src", "a=b [1]/out (c=d)")]
        {
            // CMake refuses the `#` in the name of a `Project`'s own folder, so these paths are absolute ones elsewhere.
            let (project, root) = (Project::new(&[]), tempfile::tempdir().unwrap());
            let [source, binary] =
                [source, binary].map(|name| root.path().join(name).to_str().unwrap().to_owned());
            write_shader(&project, &source);
            project.write(format!("{source}/CMakeLists.txt"), &lists);
            Ran::of(project.program("cmake").args(["-G", generator, "-S", &source, "-B", &binary])).exits(0);
            assert_follows_changes(
                &project,
                &source,
                project.program("cmake").args(["--build", &binary]),
                generator,
            );
            assert!(hlslkit::Pack::open(format!("{binary}/shaders/shaders.pack")).is_ok());
        }
    }
}

#[test]
#[cfg(unix)]
fn make_and_ninja_follow_names_that_they_cannot_spell() {
    let recipe = "hlslkit build -m \"$$FOLDER\" --out out --depfile out/d";
    let makefile = format!("out/shaders.pack:\n\t{recipe}\n-include out/d\n");
    let ninja_file = format!("rule r\n  command = {recipe}\n  depfile = out/d\nbuild out/shaders.pack: r\n");
    for tool in ["make", "ninja"] {
        for folder in ["a=b", "100% (x86)", "it's;a&b"] {
            let project = Project::new(&[("Makefile", &makefile), ("build.ninja", &ninja_file)]);
            write_shader(&project, folder);
            assert_follows_changes(&project, folder, project.program(tool).env("FOLDER", folder), tool);
        }
    }
}
