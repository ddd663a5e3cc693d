//! After any series of edits, a build gives what a build with an empty cache gives.

use std::cell::Cell;
use std::fs;

use proptest::prelude::*;

use crate::project::Project;
use crate::properties::seeded;

const SOURCE: &str = r#"#include "a.h"
#if __has_include("extra.h")
#include "extra.h"
#else
#define EXTRA 0
#endif
#include "signature.h"
#define LOG(x)
float2x3 M;
RWBuffer<float> Out : register(u1);
[numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) {
#include "body.h"
    Out[0] = (N ? First() : Second()) + EXTRA + M[1][1];
}
"#;

/// The first two preprocess alike, and only the second warns. The others warn, fail, or fail on one target.
const BODIES: [&str; 8] = [
    "if (i) LOG(1);",
    "if (i) ;",
    "\n\nif (i) ; // Two lines further down.",
    "#if N == 1\nif (i) ;\n#else\nif (i) LOG(1);\n#endif",
    "Out[1] = float2(1, 2);",
    "#if N == 1\nnope;\n#endif",
    "#ifndef __spirv__\nOut[1] = float3(1, 2, 3);\n#endif",
    "Out[1] = WaveIsFirstLane() + WaveMatch(i).x;",
];
const ARGUMENTS: [&str; 6] = ["", "'-Zpr'", "'-O0'", "'-WX'", "'-rootsig-define', 'RS'", "'-Wno-empty-body'"];
const VALUES: [&str; 3] = ["0, 1", "1, 0", "2, 0, 1"];
const TARGETS: [&str; 4] = ["", "'dxil'", "'wgsl', 'glsl'", "'msl', 'dxil'"];

#[derive(Clone, Debug)]
enum Edit {
    Header {
        first: u8,
        second: u8,
        comment_lines: usize,
    },
    /// Changes a digit of the header, and keeps its size and its timestamp.
    HeaderInPlace(u8),
    /// Creates a file that shadows or joins the header, or removes it if it is there.
    Toggle(&'static str, u8),
    Body(&'static str),
    RootSignature(u8),
    Scale(u8),
    Arguments(&'static str),
    Values(&'static str),
    Targets(&'static str),
    PruneCache,
}

fn any_edit() -> impl Strategy<Value = Edit> {
    use prop::sample::select;
    prop_oneof![
        2 => (0..3u8, 0..3u8, 0..3usize).prop_map(|(first, second, comment_lines)| Edit::Header { first, second, comment_lines }),
        1 => (3..6u8).prop_map(Edit::HeaderInPlace),
        2 => (select(&["near/a.h", "A.H", "extra.h"][..]), 0..3u8).prop_map(|(name, digit)| Edit::Toggle(name, digit)),
        5 => select(&BODIES[..]).prop_map(Edit::Body),
        2 => (0..3u8).prop_map(Edit::RootSignature),
        1 => (0..3u8).prop_map(Edit::Scale),
        3 => select(&ARGUMENTS[..]).prop_map(Edit::Arguments),
        1 => select(&VALUES[..]).prop_map(Edit::Values),
        2 => select(&TARGETS[..]).prop_map(Edit::Targets),
        1 => Just(Edit::PruneCache),
    ]
}

fn header(first: u8, second: u8) -> String {
    format!(
        "#pragma once\nfloat First() {{ return {first}; }}\nfloat Second() {{ return {second} + SCALE; }}\n"
    )
}

/// A project, with the settings that its manifest is written from.
struct Edited {
    project: Project,
    scale: u8,
    arguments: &'static str,
    values: &'static str,
    targets: &'static str,
}

impl Edited {
    fn new() -> Self {
        let project = Project::new(&[("s.hlsl", SOURCE), ("far/a.h", &header(0, 0)), ("body.h", BODIES[0])]);
        let mut edited = Self { project, scale: 1, arguments: "", values: VALUES[0], targets: TARGETS[3] };
        edited.apply(&Edit::RootSignature(0));
        edited
    }

    fn apply(&mut self, edit: &Edit) {
        let project = &self.project;
        match *edit {
            Edit::Header { first, second, comment_lines } => {
                project.write("far/a.h", "// A comment.\n".repeat(comment_lines) + &header(first, second));
            }
            Edit::HeaderInPlace(digit) => {
                let (path, mut text) = (project.path("far/a.h"), project.read("far/a.h"));
                let modified = path.metadata().unwrap().modified().unwrap();
                let last_digit = text.iter().rposition(u8::is_ascii_digit).unwrap();
                text[last_digit] = b'0' + digit;
                project.write(&path, text);
                fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
            }
            Edit::Toggle(name, _) if project.path(name).exists() => {
                fs::remove_file(project.path(name)).unwrap()
            }
            Edit::Toggle("extra.h", digit) => {
                project.write("extra.h", format!("#define EXTRA {digit} * UNREAD"))
            }
            Edit::Toggle(name, digit) => project.write(name, header(7, digit)),
            Edit::Body(body) => project.write("body.h", body),
            Edit::RootSignature(space) => {
                let signature = format!("CBV(b0), DescriptorTable(UAV(u1)), SRV(t0, space = {space})");
                project.write("signature.h", format!("#define RS \"{signature}\""));
            }
            Edit::Scale(scale) => self.scale = scale,
            Edit::Arguments(arguments) => self.arguments = arguments,
            Edit::Values(values) => self.values = values,
            Edit::Targets(targets) => self.targets = targets,
            Edit::PruneCache => drop(project.run(&["cache", "prune", "--max-size", "8KB"]).exits(0)),
        }
        let Self { scale, arguments, values, targets, .. } = self;
        let manifest = format!(
            "[shader.S]
            source = 's.hlsl'
            profile = 'cs_6_5'
            include = ['near', 'far']
            args = [{arguments}]
            targets = [{targets}]
            defines.SCALE = {scale}
            dimensions = {{ N = [{values}], UNREAD = [1, 2] }}"
        );
        self.project.write("permutations.toml", manifest);
    }

    /// The exit code, the diagnostics, the failures and the pack. Progress and counts depend on the cache.
    fn build(
        &self,
        out: &str,
        cache: &str,
    ) -> (i32, Vec<String>, serde_json::Value, Option<hlslkit::Digest>) {
        let ran = self.project.run(&["build", "--json", "--out", out, "--cache-dir", cache]);
        let diagnostics = ran.stderr.lines().filter(|line| !line.starts_with("Compiling")).map(String::from);
        let pack =
            (ran.code == 0).then(|| hlslkit::Digest::of(&self.project.read(&format!("{out}/shaders.pack"))));
        (ran.code, diagnostics.collect(), ran.json()["failures"].take(), pack)
    }
}

#[test]
fn a_build_after_any_edits_equals_a_clean_one() {
    let (failed, warned) = (Cell::new(0), Cell::new(0));
    seeded::check(6, prop::collection::vec(any_edit(), 1..40), |edits| {
        let mut edited = Edited::new();
        assert_eq!(edited.build("out", "cache").0, 0);
        for (step, edit) in edits.iter().enumerate() {
            edited.apply(edit);
            let (built, clean) = (edited.build("out", "cache"), format!("clean/{step}"));
            assert_eq!(built, edited.build(&clean, &clean), "after step {step}");
            let (code, diagnostics, ..) = built;
            failed.set(failed.get() + code);
            warned.set(warned.get() + usize::from(diagnostics.iter().any(|line| line.contains("[-W"))));
        }
    });
    assert!(failed.get() >= 10 && warned.get() >= 10, "{failed:?} failed and {warned:?} warned");
}
