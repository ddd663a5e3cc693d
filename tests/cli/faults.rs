//! Processes that die or run side by side.
#![cfg(target_os = "linux")]

use std::process::{Child, Stdio};

use crate::project::{Project, Ran, kernel, wait_until};

/// It takes many minutes. lavapipe ends an endless loop by itself, so this is many long ones.
const SLOW_WHEN_1: &str = "RWStructuredBuffer<uint> Out;
    [numthreads(64, 1, 1)] void main() { uint X = Out[0]; for (uint I = 0; I < SLOW * 60000; ++I) X = X * X + I; if (X == 12345) Out[0] = X; }";
const SLOW_TABLE: &str = "dimensions.SLOW = [1, 0]\ncase = [{ name = 'c', groups = ['1 + SLOW * 60000', '1 + SLOW * 1000'], buffers.Out = { fill = 2, len = 1 } }]";

/// A process's parent and the clock ticks that it has used, unless it has ended.
fn parent_and_ticks(id: &str) -> Option<(u32, u64)> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    (fields[0] != "Z").then(|| (fields[1].parse().unwrap(), fields[11].parse().unwrap()))
}

fn busy_worker(parent: &Child) -> String {
    let mut found = None;
    wait_until("a worker is busy", || {
        let mut ids =
            std::fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| entry.file_name().into_string());
        found =
            ids.find(|id| parent_and_ticks(id).is_some_and(|(of, ticks)| of == parent.id() && ticks > 150));
        found.is_some()
    });
    found.unwrap()
}

#[test]
fn a_hung_worker_does_not_outlive_a_killed_build() {
    let project = Project::single("defines.RANK = 0", include_str!("../dxc-cases/hang-zero-rank/main.hlsl"));
    let mut build = project
        .command(&["build", "--timeout", "1000", "--memory-limit", "100000"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let worker = busy_worker(&build);
    build.kill().and_then(|()| build.wait()).unwrap();
    wait_until("the worker has ended", || parent_and_ticks(&worker).is_none());
}

#[test]
fn builds_that_are_killed_or_run_at_once_leave_the_cache_right() {
    let project = Project::single("dimensions.N = { min = 1, max = 30 }", &kernel("N"));
    let mut random = fastrand::Rng::with_seed(5);
    let quiet = |arguments: &[&str]| {
        project.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    project.pack();
    for round in 0..20 {
        project.write("s.hlsl", kernel(&format!("N + {round}.5")));
        let mut build = quiet(&["build"]);
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..150)));
        build.kill().and_then(|()| build.wait()).unwrap();
        hlslkit::Pack::open(project.path("out/shaders.pack")).unwrap();
    }
    let all = [&["build"][..], &["build"], &["cache", "prune", "--all"], &["build"], &["build"]].map(quiet);
    assert!(all.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert!(project.read("out/shaders.pack") == project.clean_pack());
    project.run(&["cache", "verify"]).exits(0);
}

#[test]
fn an_endless_kernel_fails_alone() {
    let project = Project::single(SLOW_TABLE, SLOW_WHEN_1);
    let report =
        project.run(&["validate", "--json", "-j1", "--timeout", "5", "--device", "lavapipe"]).exits(1).json();
    assert_eq!(
        (report["passed"].as_u64(), report["failures"][0]["kind"].as_str()),
        (Some(1), Some("timeout"))
    );
}

#[test]
fn a_driver_crash_fails_alone() {
    let project = Project::single(SLOW_TABLE, SLOW_WHEN_1);
    let validate = project
        .command(&["validate", "--json", "-j1", "--device", "lavapipe"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    Ran::of(project.program("sh").args(["-c", "kill -SEGV $0", &busy_worker(&validate)])).exits(0);
    let report: serde_json::Value =
        serde_json::from_slice(&validate.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!((report["passed"].as_u64(), report["failures"][0]["kind"].as_str()), (Some(1), Some("crash")));
    assert!(report["failures"][0]["message"].as_str().unwrap().contains("SIGSEGV"));
}
