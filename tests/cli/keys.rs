//! Everything that DXC reads is in a cache key, and nothing that it only might read defeats the cache.

use std::fs;

use crate::project::{Project, kernel};

const EMPTY_BODY: &str = "if statement has empty body";

fn with_statement(table: &str, prelude: &str, statement: &str) -> Project {
    let main =
        format!("[numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) {{\n{statement}\nOut[0] = 1;\n}}\n");
    Project::single(table, &format!("#define LOG(x)\n{prelude}\nRWBuffer<float> Out;\n{main}"))
}

#[test]
fn a_warning_that_depends_on_spelling_follows_the_spelling() {
    for targets in ["", "targets = ['dxil']"] {
        let project = with_statement(targets, "", "if (i) LOG(1);");
        project.run(&["build"]).exits(0).never_says(EMPTY_BODY);
        project.edit("s.hlsl", "LOG(1);", ";");
        project.run(&["build"]).exits(0).says(EMPTY_BODY).says("s.hlsl:5:").says("0 compiled");
        project.edit("s.hlsl", "(i) ;", "(i) LOG(2);");
        project.run(&["build"]).exits(0).never_says(EMPTY_BODY).says("0 compiled");
    }
}

#[test]
fn an_error_under_wx_is_not_hidden_by_a_module_of_the_same_text() {
    for opt in ["release", "fast"] {
        let project = with_statement("args = ['-WX']", "", "if (i) LOG(1);");
        project.run(&["build", "--opt", opt]).exits(0);
        project.edit("s.hlsl", "LOG(1);", ";");
        project.run(&["build", "--opt", opt]).exits(1).says(EMPTY_BODY);
    }
}

#[test]
fn permutations_of_the_same_text_each_get_their_own_warnings() {
    // DXC does not warn of an unused value that comes from a macro.
    for (prelude, statement) in
        [("", "#if B\nif (i) LOG(1);\n#else\nif (i) ;\n#endif"), ("#if B\n#define i i\n#endif", "i;")]
    {
        for (args, code, verb) in [("", 0, "warns"), ("'-WX'", 1, "fails")] {
            let table = format!("args = [{args}]\ntargets = ['dxil']\ndimensions.B = 'bool'");
            let ran = with_statement(&table, prelude, statement).run(&["build"]).exits(code);
            ran.says(&format!("S {verb} where !B (1 of 2 permutations)"));
        }
    }
}

#[test]
fn an_edit_to_a_comment_or_to_a_skipped_block_runs_only_the_preprocessor() {
    let project = with_statement("targets = ['dxil']", "#if 0\nskipped\n#endif", "");
    project.pack();
    let entries = || crate::project::files_below(&project.path("cache")).len();
    let before = entries();
    project.edit("s.hlsl", "skipped", "other\nwords");
    project.edit("s.hlsl", "Out;", "Out; // Why.\n\n/* And\nhow. */");
    assert_eq!(project.compiled(), 0);
    // The front end would have left its result in the cache.
    assert_eq!(entries(), before);
}

#[test]
fn words_that_could_be_pasted_into_a_clock_macro_do_not_defeat_the_cache() {
    let source =
        format!("#define SLOT(name) slot_##name##__\nstatic float D, A, T, E;\n{}", kernel("D + A + T + E"));
    let project = Project::single("", &source);
    project.pack();
    project.run(&["build"]).exits(0).never_says("Compiling");
    project.write("s.hlsl", source + "float Uncalled() { return 1; }\n");
    assert_eq!(project.compiled(), 0);
    assert_eq!(project.run(&["show", "--json"]).exits(0).json()["cacheable"], true);
}

#[test]
fn a_text_that_holds_the_clock_is_never_recorded_and_show_says_so() {
    for (clock, args) in [("__TIME__", ""), ("JOIN(__TI, ME__)", "'-WX'"), ("__DATE__", "'-no-warnings'")] {
        let source =
            format!("#define JOIN(a, b) a##b\n[numthreads(1, 1, 1)] void main() {{ printf({clock}); }}");
        let project = Project::single(&format!("args = [{args}]"), &source);
        project.pack();
        project.run(&["build"]).exits(0).says("Compiling 1 permutation");
        project.run(&["show", "--only", "reason"]).exits(0).says("it cannot be cached");
        project.run(&["show", "--only", "preprocessed"]).exits(0).never_says("hlslkit");
    }
}

#[test]
fn a_clock_that_is_skipped_or_replaced_is_cached() {
    let skipped =
        format!("#if 0\n__DATE__\n#endif\n#define NEVER __TIME__\n// __TIMESTAMP__\n{}", kernel("1"));
    let replaced = "[numthreads(1, 1, 1)] void main() { printf(__DATE__); }";
    for (table, source) in [("", &*skipped), ("defines.__DATE__ = '\"today\"'", replaced)] {
        let project = Project::single(table, source);
        project.pack();
        project.run(&["build"]).exits(0).never_says("Compiling");
    }
}

#[test]
fn an_unknown_argument_switches_the_shortcuts_off() {
    let project = Project::single("args = ['-Vi']\ndimensions.UNREAD = [1, 2]", &kernel("1"));
    assert_eq!(project.compiled(), 2);
    assert_eq!(project.compiled(), 0);
    project.edit("s.hlsl", "Out;", "Out; // A comment.");
    assert_eq!(project.compiled(), 2);
}

#[test]
fn a_file_that_only_a_line_directive_names_is_a_dependency_of_a_debug_module() {
    let project = Project::single("", &format!("#line 1 \"original.txt\"\n{}", kernel("1")));
    for text in ["the first text", "the second text"] {
        project.write("original.txt", text);
        project.run(&["show", "--opt", "debug", "--only", "disassembly"]).exits(0).says(text);
    }
}

#[test]
fn a_folder_is_never_read_as_an_option() {
    // Each of these starts like an option of DXC's.
    for folder in ["/VdbShaders", "/Zipped", "/Odds", "/Demo", "/Tools", "/Include", "/Engine/Mine", "/Fog"] {
        let manifest = format!(
            "[mounts]\n'{folder}' = 'd'\n[shader.S]\nsource = '{folder}/s.hlsl'\ninclude = ['{folder}/far']"
        );
        let source = format!("#include \"near.h\"\n#include \"far.h\"\n{}", kernel("NEAR + FAR"));
        let project = Project::new(&[
            ("permutations.toml", &manifest),
            ("d/s.hlsl", &source),
            ("d/near.h", "#define NEAR 1"),
            ("d/far/far.h", "#define FAR 2"),
        ]);
        let plain = Project::single("", &kernel("3")).pack();
        assert!(project.pack() == plain, "{folder}");
        project.edit("permutations.toml", "include = [", "args = ['-I', ");
        assert!(project.pack() == plain, "{folder}");
        project.edit("d/s.hlsl", "Out;", "Out; // A comment.");
        assert_eq!(project.compiled(), 0, "{folder}");
        project.edit("d/s.hlsl", "+ FAR", "+ nope");
        project.run(&["build"]).exits(1).says("--> d/s.hlsl:4:");
    }
}

#[test]
fn pragma_once_holds_across_doubled_slashes() {
    for (second, include) in
        [("lib//gain.h", ""), (r"lib\\gain.h", ""), (".//lib/./gain.h", ""), ("gain.h", "'lib//'")]
    {
        let source = format!("#include \"lib/gain.h\"\n#include \"{second}\"\n{}", kernel("Gain()"));
        let project = Project::single(&format!("include = [{include}]\ntargets = ['dxil']"), &source);
        project.write("lib/gain.h", "#pragma once\nfloat Gain() { return 2; }");
        project.pack();
        project.edit("lib/gain.h", "2", "3");
        assert_eq!(project.compiled(), 2, "{second}");
        fs::remove_file(project.path("lib/gain.h")).unwrap();
        project.run(&["build"]).exits(1).says("file not found");
    }
}

#[test]
fn a_diagnostic_format_does_not_hide_the_line() {
    let project = Project::single("args = ['-fdiagnostics-format=msvc']", &kernel("nope"));
    project.run(&["build"]).exits(1).says("--> s.hlsl:2:");
}

#[test]
fn vulkan_1_4_gets_the_module_of_vulkan_1_3() {
    let [newer, older] =
        ["1.4", "1.3"].map(|version| Project::single(&format!("vulkan = '{version}'"), &kernel("1")));
    newer.assert_bytes_are_dxcs(&[], &[]);
    assert!(newer.pack() == older.pack());
}

#[test]
fn a_module_with_a_combined_sampler_is_not_reused_without_it() {
    let source = "C [[vk::binding(0)]] Texture2D T;\nC [[vk::binding(0)]] SamplerState P;\nfloat4 main(float2 uv : UV) : SV_Target { return T.Sample(P, uv); }";
    let project = Project::single("profile = 'ps_6_0'\ndefines.C = '[[vk::combinedImageSampler]]'", source);
    project.pack();
    project.edit("permutations.toml", "[[vk::combinedImageSampler]]", "");
    assert!(project.pack() == project.clean_pack());
}

#[test]
fn a_branch_that_only_the_compiler_takes_is_followed() {
    let project = with_statement(
        "",
        "",
        "#if __has_builtin(__builtin_expect)\nOut[1] = 11;\n#else\nOut[1] = 22;\n#endif",
    );
    project.pack();
    for (from, to) in [("22", "23"), ("11", "12")] {
        project.edit("s.hlsl", from, to);
        assert!(project.pack() == project.clean_pack());
    }
}

#[test]
fn a_warning_about_a_define_goes_with_that_define() {
    let project = Project::single("args = ['-DA=1', '-DF(a, b)=a']\ndimensions.A = [0, 1]", &kernel("1"));
    project.run(&["build"]).warns_once("'A' macro redefined").says("S warns where A == 0 (1 of 2");
    project.edit("permutations.toml", "[0, 1]", "[1]");
    project.run(&["build"]).exits(0).never_says("warning");
}
