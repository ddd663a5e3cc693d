//! What `validate` may call a pass.

mod bindings;
mod devices;
mod evidence;
mod files;
mod hazards;
mod skips;
mod watch;

use serde_json::Value;

use crate::project::Project;
use crate::validate::counts;

/// A kernel whose four threads `i` run `body`, with `In` and `Out`.
fn four_threads(body: &str) -> String {
    format!(
        "StructuredBuffer<float> In;
         RWStructuredBuffer<float> Out;
         [numthreads(64, 1, 1)] void main(uint3 Id : SV_DispatchThreadID) {{
             uint i = Id.x;
             if (i < 4) {{ {body}; }}
         }}"
    )
}

/// The table of a case of the shader `S`.
fn case(name: &str, lines: &str) -> String {
    format!("\n[[shader.S.case]]\nname = '{name}'\n{lines}\n")
}

const BUFFERS: &str = "buffers = { In.values = [1, 2, 3, 4], Out.len = 4 }";

/// A case that expects `Out` to be a copy of `In`.
fn copy_case(name: &str, more: &str) -> String {
    case(name, &format!("{BUFFERS}\nexpect.Out.values = [1, 2, 3, 4]\n{more}"))
}

#[track_caller]
fn validate(project: &Project, options: &[&str], code: i32) -> Value {
    project.run(&[&["validate", "--json"], options].concat()).exits(code).json()
}

/// Asserts that there is one failure, of this kind, and that its message holds `phrase`.
#[track_caller]
fn assert_fails_with(report: &Value, kind: &str, phrase: &str) {
    let [failure] = &report["failures"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert!(failure["kind"] == kind && failure["message"].as_str().unwrap().contains(phrase), "{failure:#}");
}

#[track_caller]
fn assert_passes(project: &Project, options: &[&str]) {
    assert_eq!(counts(&validate(project, options, 0)), [1, 0, 0, 0]);
}
