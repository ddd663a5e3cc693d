//! A build that prunes gives the bytes and the messages of one that does not.

mod generator;

use hlslkit::Pack;

use crate::project::{Project, kernel};
use generator::{ENTRY_POINTS, Library};

/// An argument that hlslkit does not know, and that changes nothing, so that DXC gets the original files.
const UNPRUNED: &str = "'-Vi'";

/// `HLSLKIT_TEST_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HLSLKIT_TEST_SEEDS").map_or(8, |count| count.parse().unwrap())
}

/// A shader for each entry point of `s.hlsl`.
fn with_entry_points(args: &str) -> Project {
    let shaders: String =
        (0..ENTRY_POINTS).map(|n| format!("[shader.S{n}]\nsource = 's.hlsl'\nentry = 'main{n}'\n")).collect();
    Project::new(&[("permutations.toml", &format!("[compile]\nargs = [{args}]\n{shaders}"))])
}

/// The exit code, the messages and the pack.
fn build(project: &Project, options: &[&str]) -> (i32, String, Option<hlslkit::Digest>) {
    let ran = project.run(&[&["build", "--json"], options].concat());
    let messages: Vec<&str> = ran.stderr.lines().filter(|line| !line.starts_with("Compiling")).collect();
    let pack = (ran.code == 0).then(|| hlslkit::Digest::of(&project.read("out/shaders.pack")));
    (ran.code, messages.join("\n"), pack)
}

#[test]
fn generated_libraries_give_dxcs_bytes() {
    let (pruned, unpruned) = (with_entry_points(""), with_entry_points(UNPRUNED));
    for seed in seeds() {
        let source = Library::generate(seed).text();
        pruned.write("s.hlsl", &source);
        unpruned.write("s.hlsl", &source);
        let built = build(&pruned, &["--emit", "dxil"]);
        assert_eq!(built.0, 0, "{}\n{source}", built.1);
        assert_eq!(built, build(&unpruned, &["--emit", "dxil"]), "seed {seed}:\n{source}");
        pruned.assert_bytes_are_dxcs(&[], &[]);
        // Only a build that did prune is indifferent to this.
        pruned.write("s.hlsl", format!("float Uncalled() {{ return 1; }}\n{source}"));
        assert_eq!(
            pruned.run(&["build", "--json", "--emit", "dxil"]).exits(0).json()["compiled"],
            0,
            "{source}"
        );
    }
}

#[test]
fn generated_libraries_keep_their_bindings_under_fast() {
    let project = with_entry_points("");
    let bindings = |opt| {
        project.run(&["build", "--opt", opt]).exits(0);
        let pack = Pack::open(project.path("out/shaders.pack")).unwrap();
        let mut all = std::collections::BTreeMap::new();
        for (shader, _, module) in pack.permutations() {
            for binding in &module.reflection().unwrap().bindings {
                let offsets: Vec<_> = binding
                    .layout
                    .iter()
                    .flat_map(|layout| &layout.members)
                    .map(|member| member.offset)
                    .collect();
                all.insert(
                    (shader.name().to_owned(), binding.name.clone()),
                    (binding.set, binding.binding, offsets),
                );
            }
        }
        all
    };
    for seed in seeds() {
        let source = Library::generate(seed).text();
        project.write("s.hlsl", &source);
        let (release, fast) = (bindings("release"), bindings("fast"));
        assert!(!release.is_empty());
        for (resource, place) in &release {
            assert_eq!(fast.get(resource), Some(place), "{resource:?} of seed {seed}:\n{source}");
        }
    }
}

#[test]
fn mistakes_anywhere_give_the_messages_of_the_original_files() {
    let (mut warned, mut failed) = (0, 0);
    for seed in seeds() {
        let args = if seed % 4 == 3 { "'-WX', " } else { "" };
        let options: &[&str] = [&["--emit", "dxil"][..], &[], &["--opt", "fast"]][seed as usize % 3];
        let (pruned, unpruned) = (with_entry_points(args), with_entry_points(&format!("{args}{UNPRUNED}")));
        let mut library = Library::generate(seed);
        // The first build fills the cache with units that have passed.
        pruned.write("s.hlsl", library.text());
        pruned.run(&[&["build"], options].concat());
        for _ in 0..5 {
            let source = library.text_with_mistake();
            pruned.write("s.hlsl", &source);
            unpruned.write("s.hlsl", &source);
            let (code, messages, _) = build(&unpruned, options);
            for _cold_and_cached in 0..2 {
                let built = build(&pruned, options);
                assert_eq!((built.0, &built.1), (code, &messages), "seed {seed}:\n{source}");
            }
            failed += code;
            warned += usize::from(messages.contains("[-W"));
        }
    }
    assert!(failed >= 5 && warned >= 5, "{failed} failed and {warned} warned");
}

#[test]
fn unreached_code_is_checked_again_when_what_it_names_changes() {
    for (before, from, to, message) in [
        ("float Take(float2 v) { return v.x; }", "float2 v", "float v", "implicit truncation"),
        ("typedef float2 T; float Take(T v) { return 1; }", "float2 T", "float3 T", "no matching function"),
        ("float Take(float2 v);\n//", "//", "float Take(float2 v, int b = 0);", "ambiguous"),
        ("namespace n { float Take(float2 v); }\nusing namespace n;", "using namespace n;", "", "undeclared"),
        (
            "#pragma dxc diagnostic ignored \"-Wconversion\"\nfloat Take(float v);",
            "#",
            "//",
            "implicit truncation",
        ),
    ] {
        let source = format!("{before}\nfloat Unreached() {{ return Take(float2(1, 2)); }}\n{}", kernel("1"));
        let project = Project::single("", &source);
        project.run(&["build"]).exits(0).never_says("warning");
        project.edit("s.hlsl", from, to);
        project.run(&["build"]).says(message);
    }
}

#[test]
fn warnings_that_depend_on_other_code_or_on_indentation_are_kept() {
    let helper = "static float Helper() { return 1; }\nfloat Unreached() { return Helper(); }\n";
    let pragma = "#pragma dxc diagnostic warning \"-Wunused-function\"\n";
    for (table, start) in [("args = ['-Wunused-function']", ""), ("", pragma)] {
        let project = Project::single(table, &format!("{start}{helper}{}", kernel("1")));
        project.run(&["build"]).exits(0).never_says("warning");
        project.edit("s.hlsl", "return Helper()", "return 2");
        project.run(&["build"]).warns_once("unused function 'Helper'").says("0 compiled");
    }
    let looping = "void Unreached(int i) {\nwhile (i--);\ni++;\n}\n";
    let project = Project::single("", &format!("{looping}{}", kernel("1")));
    project.run(&["build"]).exits(0).never_says("warning");
    project.edit("s.hlsl", "\ni++", "\n    i++");
    project.run(&["build"]).exits(0).says("while loop has empty body").says("s.hlsl:2:");
}

#[test]
fn fast_reports_what_only_code_generation_finds_in_an_unused_variable() {
    let source = "RWBuffer<float> Out : register(u0);\n//\n[numthreads(1, 1, 1)] void main() { Out[0] = 1; }";
    let project = Project::single("", source);
    project.run(&["build", "--opt", "fast"]).exits(0);
    project.edit("s.hlsl", "//", "RWStructuredBuffer<float> Unused[2][2] : register(u1);");
    project.run(&["build", "--opt", "fast"]).exits(1).says("arrays of RW").says("s.hlsl:2:");
}

#[test]
fn defines_reach_the_pruned_text_as_they_reach_dxc() {
    let source = format!(
        "#ifndef AGAIN\n#define AGAIN\n#undef A\n#include \"s.hlsl\"\n#else\nstatic float A = __LINE__;\n{}#endif",
        kernel("A + B")
    );
    for args in ["", "'-ignore-line-directives'"] {
        let table = format!("args = [{args}]\ndefines = {{ A = 1, B = '__LINE__ // Why.', C = '' }}");
        Project::single(&table, &source).assert_bytes_are_dxcs(&[], &[]);
    }
}

#[test]
fn an_undefined_macro_of_dxcs_stays_undefined() {
    let source = format!("#undef __HLSL_VERSION\nenum {{ __HLSL_VERSION }};\n{}", kernel("__HLSL_VERSION"));
    Project::single("", &source).assert_bytes_are_dxcs(&[], &[]);
}
