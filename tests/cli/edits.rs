//! An edit compiles only the permutations that reach it.

use crate::project::{Project, kernel};

const FUNCTIONS: &str =
    "float F(float x) { return x + 1; }\nstruct S { static float G(float x) { return x + 2; } };\n";

fn built_with_header(header: &str) -> Project {
    let source = format!("#include \"h.h\"\n{}", kernel("CALLED(3)"));
    let project = Project::single("dimensions.CALLED = ['F', 'S::G']", &source);
    project.write("h.h", header);
    assert_eq!(project.compiled(), 2);
    project
}

#[test]
fn an_edit_compiles_only_what_reaches_the_function() {
    let project = built_with_header(FUNCTIONS);
    project.edit("h.h", "x + 2", "x + 3");
    assert_eq!(project.compiled(), 1);
    assert!(project.pack() == project.clean_pack());
    project.write("h.h", FUNCTIONS);
    assert_eq!(project.compiled(), 0);
}

#[test]
fn an_edit_to_unreached_code_compiles_no_dxil_either() {
    let source = format!(
        "#define RS \"DescriptorTable(UAV(u0))\"\nfloat Unreached() {{ return 1; }}\n{}",
        kernel("2")
    );
    for args in ["", "'-WX'", "'-rootsig-define', 'RS'"] {
        let project = Project::single(&format!("targets = ['dxil']\nargs = [{args}]"), &source);
        assert_eq!(project.compiled(), 2);
        project.edit("s.hlsl", "return 1; }", "return 3; }\nstruct Unused { float a; };");
        assert_eq!(project.compiled(), 0, "{args}");
    }
}

#[test]
fn the_cache_holds_no_source_text() {
    let project = built_with_header(FUNCTIONS);
    for file in crate::project::files_below(&project.path("cache")) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("return x"));
    }
}

#[test]
fn a_module_from_before_the_edit_does_not_keep_its_old_warnings() {
    let project = built_with_header(&format!("{FUNCTIONS}float Other() {{ return float2(1, 2); }}\n"));
    project.edit("h.h", "float2(1, 2)", "1");
    let ran = project.run(&["build"]).exits(0).says("0 compiled");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn what_was_compiled_after_an_edit_is_found_under_another_name() {
    let project = built_with_header(FUNCTIONS);
    project.edit("h.h", "x + 2", "x + 3");
    project.pack();
    project.edit("permutations.toml", "shader.S", "shader.Renamed");
    assert_eq!(project.compiled(), 0);
}
