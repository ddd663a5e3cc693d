//! A first build leaves the front end's key for later. These are the edits that then need it.

use std::fs;

use crate::project::{Project, kernel};

const OVERLOADS: &str = "float F(float x) { return x + 1; }\nfloat F(int x) { return x + 2; }\n";

fn built_with_header(header: &str) -> Project {
    let source = format!("#include \"h.h\"\n{}", kernel("F((T)3)"));
    let project = Project::single("dimensions.T = ['float', 'int']", &source);
    project.write("h.h", header);
    assert_eq!(project.compiled(), 2);
    project
}

#[test]
fn the_first_edit_compiles_only_what_reaches_the_overload() {
    let project = built_with_header(OVERLOADS);
    project.edit("h.h", "x + 2", "x + 3");
    assert_eq!(project.compiled(), 1);
    assert!(project.pack() == project.clean_pack());
    project.write("h.h", OVERLOADS);
    assert_eq!(project.compiled(), 0);
}

#[test]
fn a_module_from_before_the_edit_does_not_keep_its_old_warnings() {
    let project = built_with_header(&format!("{OVERLOADS}float Other() {{ return float2(1, 2); }}\n"));
    project.edit("h.h", "float2(1, 2)", "1");
    let ran = project.run(&["build"]).exits(0).says("0 compiled");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn an_old_text_that_left_the_cache_costs_only_a_compile() {
    let project = built_with_header(OVERLOADS);
    let holds_header = |file: &_| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(OVERLOADS);
    let files = crate::project::files_below(&project.path("cache"));
    fs::remove_file(files.into_iter().find(holds_header).unwrap()).unwrap();
    project.edit("h.h", "x + 2", "x + 3");
    assert_eq!(project.compiled(), 2);
    assert!(project.pack() == project.clean_pack());
}

#[test]
fn what_was_compiled_after_an_edit_is_found_under_another_name() {
    let project = built_with_header(OVERLOADS);
    project.edit("h.h", "x + 2", "x + 3");
    project.pack();
    project.edit("permutations.toml", "shader.S", "shader.Renamed");
    assert_eq!(project.compiled(), 0);
}
