//! Running and timing the command.

// Each benchmark uses a part of it.
#![allow(dead_code)]

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

pub fn hlslkit(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hlslkit"));
    command.args(arguments).stderr(Stdio::null());
    command
}

pub fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    output.stdout
}

pub fn json(command: &mut Command) -> serde_json::Value {
    serde_json::from_slice(&output(command.arg("--json"))).unwrap()
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Runs `work` on every item, with one item under way on each core.
pub fn on_every_core<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..cores() {
            scope.spawn(|| {
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    work(item);
                }
            });
        }
    });
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// So many thousand permutations, with holes between their ids: a thousand distinct modules,
/// each repeated along a dimension that the shader never reads.
pub fn large_project(thousands: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[shader.S]
        source = 's.hlsl'
        where = '(A + B) % 2 == 0'
        dimensions = {{ A = {{ min = 1, max = 40 }}, B = {{ min = 1, max = 50 }}, C = {{ min = 1, max = {thousands} }} }}"
    );
    std::fs::write(folder.path().join("permutations.toml"), manifest).unwrap();
    let shader = "RWBuffer<uint> Out; [numthreads(1, 1, 1)] void main() { Out[A] = B; }";
    std::fs::write(folder.path().join("s.hlsl"), shader).unwrap();
    folder
}
