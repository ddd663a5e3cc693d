//! Inputs on which DXC or hassle-rs misbehaves.

use hlslkit::Pack;

use crate::project::{Project, kernel};

/// A shader for each file, named after it.
fn case(folder: &str, compile: &str, files: &[&str]) -> Project {
    let project = Project::copy_of(&format!("tests/dxc-cases/{folder}"));
    let shaders: String =
        files.iter().map(|file| format!("[shader.{file}]\nsource = '{file}.hlsl'\n")).collect();
    project.write("permutations.toml", format!("{shaders}{compile}"));
    project
}

fn modules(project: &Project) -> Vec<Vec<u8>> {
    Pack::from_bytes(&project.pack())
        .unwrap()
        .permutations()
        .map(|(.., module)| module.spirv_bytes().into())
        .collect()
}

fn failure(project: &Project, options: &[&str]) -> (String, String) {
    let report = project.run(&[&["build", "--json", "-j1"], options].concat()).exits(1).json();
    assert_eq!((report["failed"].as_u64(), report["compiled"].as_u64()), (Some(1), Some(1)), "{report}");
    let text = |field: &str| report["failures"][0][field].as_str().unwrap().into();
    (text("kind"), text("message"))
}

#[test]
fn a_crash_fails_one_permutation() {
    let project = case("crash-pick-buffer", "", &["main", "fine"]);
    project.write("fine.hlsl", kernel("1"));
    let (kind, message) = failure(&project, &[]);
    assert!(kind == "crash" && message.contains("SIGSEGV"), "{message}");
}

#[test]
fn a_hang_meets_the_time_limit() {
    let (kind, message) =
        failure(&case("hang-zero-rank", "dimensions.RANK = [0, 1]", &["main"]), &["--timeout", "3"]);
    assert!(kind == "timeout" && message.contains("3 s") && message.contains("--timeout"), "{message}");
}

#[test]
fn a_runaway_meets_the_memory_limit() {
    let (kind, message) = failure(
        &case("memory-unroll-underflow", "dimensions.RANK = [0, 2]", &["main"]),
        &["--memory-limit", "250"],
    );
    assert!(
        kind == "memory" && message.contains("250 MiB") && message.contains("--memory-limit"),
        "{message}"
    );
}

#[test]
fn deep_expressions_and_foreign_names_compile() {
    assert_eq!(modules(&case("stack-depth", "", &["main"])).len(), 1);
    let both = modules(&case("non-ascii-names", "", &["main", "plain"]));
    assert_eq!(both[0], both[1]);
}

#[test]
fn every_encoding_gives_the_same_module() {
    let files = [
        "ascii",
        "bom-first",
        "cr",
        "crlf",
        "inc-crlf",
        "inc-latin1",
        "inc-utf16le-bom",
        "inc-utf8-bom",
        "latin1",
        "utf16be-bom",
        "utf16le-bom",
        "utf8",
        "utf8-bom",
    ];
    let all = modules(&case("encodings", "", &files));
    assert!(all.iter().all(|module| *module == all[0]));
    let errors = case("encodings", "", &["latin1-error", "utf8-error", "empty"]).run(&["build"]);
    errors.exits(1).says("latin1-error.hlsl:2:46").says("utf8-error.hlsl:2:46").says("entry point");
}

#[test]
fn the_nearer_header_wins_or_its_trouble_is_an_error() {
    let project = case("encodings", "[compile]\ninclude = ['near', 'far']", &["shadowed", "one"]);
    project.write("one.hlsl", kernel("1"));
    let both = modules(&project);
    assert_eq!(both[0], both[1]);
    project.write("near/v.hlsli", b"#\0d\0e\0f\0");
    project.run(&["build"]).exits(1).says("cannot read near/v.hlsli").says("UTF-16");
}

#[test]
fn pragma_once_holds_across_spellings() {
    let project = case(
        "pragma-once-spellings",
        "[compile]\ninclude = ['lib']",
        &["backslash-only", "backslash", "case", "dotdot"],
    );
    let all = modules(&project);
    assert!(all.iter().all(|module| *module == all[0]));
    project.edit("lib/gain.hlsli", "return 2", "return nope");
    assert_eq!(
        project.run(&["build", "dotdot"]).exits(1).says("gain.hlsli:2:23").stderr.matches("error").count(),
        1
    );
    project.write("lib/GAIN.hlsli", "");
    project.run(&["build", "case"]).exits(1).says("differ only in letter case");
}

#[test]
fn pragma_once_holds_however_it_is_written_and_only_where_it_counts() {
    let project = Project::single("", &format!("#include \"a.h\"\n#include \"A.h\"\n{}", kernel("V")));
    for pragma in
        [" #  pragma\tonce // why", "/* a\nlicence */ #pragma once", "#pragma once;", "_Pragma(\"once\")"]
    {
        project.write("a.h", format!("{pragma}\nstatic float V = 1;"));
        project.run(&["build"]).exits(0);
    }
    for not_one in
        ["// #pragma once", "/*\n#pragma once\n*/", "#if 0\n#pragma once\n#endif", "#pragma once_more"]
    {
        project.write("a.h", format!("{not_one}\nstatic float V = 1;"));
        project.run(&["build"]).exits(1).says("redefinition");
    }
}

#[test]
fn names_and_values_that_dxc_would_misread_are_refused() {
    case("function-macro-define", "defines.'V 64' = 1", &["main"])
        .run(&["build"])
        .exits(2)
        .says("cannot name a macro");
    case("function-macro-define", "defines.V = \"1\\n2\"", &["main"])
        .run(&["build"])
        .exits(2)
        .says("one line");
}

#[test]
fn misses_are_dependencies() {
    let project =
        case("include-probing", "[compile]\ninclude = ['first', 'second']", &["main", "nested", "empty"]);
    let before = modules(&project);
    project.write("first/gain.hlsli", "float Gain() { return 3; }");
    let after = modules(&project);
    assert!(before[0] != after[0] && before[1] != after[1] && before[2] == after[2]);
    project.write("local.hlsli", "#error found");
    project.run(&["build"]).exits(1).says("found");
    case("include-probing", "", &["cycle"]).run(&["build"]).exits(1).says("nested too deeply");
}

fn with_virtual_paths() -> Project {
    let project = case(
        "virtual-include",
        "[shader.S]\nsource = '/Plug/main.hlsl'\n[mounts]\n'/Engine' = 'vroot/Engine'\n'/Plug' = ['.', 'vroot/Plug']",
        &[],
    );
    project.pack();
    project
}

#[test]
fn virtual_paths_fold_and_errors_name_the_real_file() {
    let project = with_virtual_paths();
    project.edit("vroot/Engine/Private/Gain.ush", "return 2", "return nope");
    project.run(&["build"]).exits(1).says("--> vroot/Engine/Private/Gain.ush:2:23");
}

#[test]
fn debug_modules_carry_the_current_text_of_each_file() {
    for args in ["", "'-fspv-debug=vulkan-with-source'"] {
        let project = with_virtual_paths();
        project.edit("permutations.toml", "[mounts]", &format!("args = [{args}]\n[mounts]"));
        for comment in ["// first".into(), format!("// second {} é", "x".repeat(300_000))] {
            project.write("vroot/Engine/Private/Gain.ush", format!("float Gain() {{ return 2; }} {comment}"));
            let text = project.run(&["show", "--opt", "debug", "--only", "disassembly"]).exits(0).stdout;
            assert!(text.contains(&comment[..8]) && text.contains(&comment[comment.len() - 5..]), "{args}");
            assert_eq!(text.matches("void main()").count(), 1, "{args}");
        }
    }
}

#[test]
fn sources_that_preprocess_alike_still_give_dxcs_bytes() {
    let files = "diag-ignored file half hv line-counter line-directive message pack-matrix pack-matrix-macro pack-matrix-macro-column paste plain self-macro spirv-macro stage undef";
    case("preprocess-roundtrip", "", &files.split(' ').collect::<Vec<_>>()).assert_bytes_are_dxcs(&[], &[]);
    case("preprocess-roundtrip", "", &["diag-ignored", "diag-error"])
        .run(&["build"])
        .exits(1)
        .says("1 of 2 permutations failed");

    let clock = case("preprocess-roundtrip", "", &["time"]);
    let first = clock.pack();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_ne!(clock.pack(), first);
}

#[test]
fn a_macro_with_parameters_and_the_language_version_reach_dxc() {
    let both = modules(&case("function-macro-define", "defines.'OP(X)' = 'abs(X)'", &["inline", "main"]));
    assert_eq!(both[0], both[1]);
    let both = modules(&case(
        "hlsl-version",
        "dimensions.OLD = 'bool'\nwhen = [{ where = 'OLD', hlsl = 2018 }]",
        &["loop-scope"],
    ));
    assert_ne!(both[0], both[1]);
}

#[test]
fn layouts_and_formats_come_from_reflection() {
    let table = "dimensions.L = [0, 1, 2]\nwhen = [{ where = 'L == 1', args = ['-fvk-use-dx-layout'] }, { where = 'L == 2', args = ['-fvk-use-scalar-layout'] }]";
    let pack = Pack::from_bytes(&case("globals-layout", table, &["main"]).pack()).unwrap();
    let globals = pack
        .modules()
        .iter()
        .map(|module| module.reflection().unwrap().binding("$Globals").unwrap().layout.as_ref().unwrap());
    let after: Vec<_> = globals
        .map(|layout| (layout.members[3].offset, layout.members[3].used, layout.members[6].used))
        .collect();
    assert_eq!(after, [(48, true, false), (36, true, false), (24, true, false)]);

    let pack = Pack::from_bytes(&case("buffer-formats", "", &["main"]).pack()).unwrap();
    let formats: Vec<_> = pack.modules()[0]
        .reflection()
        .unwrap()
        .bindings
        .iter()
        .map(|binding| binding.image.as_ref().unwrap().format.as_deref())
        .collect();
    assert_eq!(formats[..3], [Some("R32f"), None, Some("R16f")]);
}

#[test]
fn a_vanished_body_is_noticed() {
    let project = case(
        "unroll-drops-body",
        "case = [{ name = 'c', buffers.Out = { values = [1, 2, 3, 4] } }]",
        &["main"],
    );
    project.run(&["validate"]).exits(1).says("the case gives the buffer `Out`, which the module lacks");
}
