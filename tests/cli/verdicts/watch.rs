//! `watch --validate` says what a fresh `validate` would.

use std::process::{Child, Stdio};

use super::{case, copy_case, four_threads};
use crate::project::{Project, kernel, wait_until};

struct Watcher<'a> {
    project: &'a Project,
    process: Child,
    /// How much of the log has been looked at.
    seen: usize,
}

impl<'a> Watcher<'a> {
    fn start(project: &'a Project, options: &[&str]) -> Self {
        let log = std::fs::File::create(project.path("log")).unwrap();
        let mut command = project.command(&[&["watch", "--validate"], options].concat());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Self { project, process: command.spawn().unwrap(), seen: 0 }
    }

    /// Waits until a round has printed `phrase` and ended.
    fn expect_round(&mut self, phrase: &str) {
        let news = || String::from_utf8_lossy(&self.project.read("log")[self.seen..]).into_owned();
        wait_until(phrase, || news().split_once(phrase).is_some_and(|(_, rest)| rest.contains("Watching")));
        self.seen += news().len();
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

const PASSED: &str = ": 1 passed, 0 failed";

#[test]
fn an_edit_to_the_permutation_that_is_compared_with_counts_though_it_is_filtered_out() {
    let table = format!(
        "dimensions.FAST = 'bool'{}",
        case("c", "buffers.Out.len = 1\nexpect.Out.permutation.FAST = false")
    );
    let source = format!(
        "#if FAST\n#define V 1\n#else\n#include \"slow.h\"\n#endif\n{}",
        kernel("V * (FAST ? 1 : 1.0)")
    );
    let project = Project::single(&table, &source);
    project.write("slow.h", "#define V 1");
    let mut watcher = Watcher::start(&project, &["--where=FAST"]);
    watcher.expect_round(PASSED);
    project.edit("s.hlsl", ": 1.0", ": 5.0");
    watcher.expect_round("got 1.0, expected 5.0");
    project.write("slow.h", "#define V 0.2");
    watcher.expect_round(PASSED);
}

#[test]
fn an_edit_to_what_a_reference_program_imports_counts() {
    let project = Project::single("reference = ['python3', 'tools/r.py']", &kernel("1"));
    let script = "import json, sys\nfrom maths.truth import VALUE\nfor line in sys.stdin:
    print(json.dumps([{'name': 'c', 'buffers': {'Out': {'len': 1}}, 'expect': {'Out': {'values': [VALUE]}}}]))";
    project.write("tools/r.py", script);
    project.write("tools/maths/truth.py", "VALUE = 1");
    let mut watcher = Watcher::start(&project, &[]);
    watcher.expect_round(PASSED);
    project.write("tools/maths/truth.py", "VALUE = 2");
    watcher.expect_round("got 1.0, expected 2");
}

#[test]
fn the_pack_is_that_of_build_and_a_skipped_case_fails() {
    let project =
        Project::single(&copy_case("big", "groups = [60000, 70000, 60000]"), &four_threads("Out[i] = In[i]"));
    Watcher::start(&project, &["--via=wgsl"]).expect_round(": 0 passed, 1 failed");
    assert!(project.read("out/shaders.pack") == project.clean_pack());
    Watcher::start(&project, &["--allow-skips"]).expect_round(": 0 passed, 0 failed, 0 unchecked, 1 skipped");
}

#[test]
fn an_edit_to_the_wave_size_counts_though_the_module_stays_the_same() {
    let source = four_threads("Out[i] = In[i] * WaveGetLaneCount() / 32")
        .replace("[numthreads", "[WaveSize(32)] [numthreads");
    let project = Project::single(&format!("profile = 'cs_6_6'{}", copy_case("c", "")), &source);
    let mut watcher = Watcher::start(&project, &[]);
    watcher.expect_round(PASSED);
    project.edit("s.hlsl", "WaveSize(32)", "WaveSize(64)");
    watcher.expect_round("with waves of 64 lanes");
}
