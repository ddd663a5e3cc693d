//! Measures the simulator's speed with all its checks, with every core running a permutation.
//!
//! `cargo bench --bench simulator`
//!
//! The time is that of the whole case, with making its inputs and judging its outputs.

#[path = "../support.rs"]
mod support;

use hlslkit::{Manifest, harness};

const KERNELS: [&str; 7] =
    ["Arithmetic", "Divergent", "Streaming", "Groupshared", "Waves", "Atomics", "Filtering"];

fn main() {
    let (folder, cores) = (tempfile::tempdir().unwrap(), support::cores());
    std::fs::write(folder.path().join("kernels.hlsl"), include_str!("kernels.hlsl")).unwrap();
    println!("| Kernel | Lane-instructions, in millions | Millions a second on each core |\n|---|---|---|");
    for kernel in KERNELS {
        // The size differs, so that no permutation is spared for being like another.
        let manifest = format!(
            "[shader.S]
            source = 'kernels.hlsl'
            entry = '{kernel}'
            dimensions.CORE = {{ min = 1, max = {cores} }}
            [[shader.S.case]]
            name = 'large'
            groups = ['2048 + CORE']
            optional = ['Picture', 'Linear']
            samplers.Linear.filter = 'linear'
            buffers.In = {{ random = true, len = '256 * (2048 + CORE)' }}
            buffers.Out = {{ fill = 0, len = '256 * (2048 + CORE)' }}
            buffers.Picture = {{ random = true, size = [256, 256] }}"
        );
        let path = folder.path().join("permutations.toml");
        std::fs::write(&path, manifest).unwrap();
        measure(kernel, &Manifest::load(&path).unwrap());
    }
    let manifest = Manifest::load(format!("{}/permutations.toml", support::ROOT)).unwrap();
    measure("The 358 NNE permutations", &manifest);
    println!("\n{cores} cores");
}

fn measure(name: &str, manifest: &Manifest) {
    let mut options = harness::Options::default();
    options.device.name = Some(harness::SIMULATOR.into());
    let (mut rates, mut instructions) = (Vec::new(), 0);
    for _ in 0..3 {
        let report = harness::validate(manifest, &Default::default(), &options, &|_| {}).unwrap();
        assert!(
            report.verdicts.iter().all(|verdict| verdict.failures.is_empty()),
            "{name}: {:?}",
            report.verdicts
        );
        instructions = report.verdicts.iter().map(|verdict| verdict.lane_instructions).sum::<u64>();
        let seconds: f64 = report.verdicts.iter().map(|verdict| verdict.time.as_secs_f64()).sum();
        rates.push(instructions as f64 / seconds / 1e6);
    }
    println!("| {name} | {:.0} | {:.0} |", instructions as f64 / 1e6, support::median(rates));
}
