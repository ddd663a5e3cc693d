//! Generated kernels give the same bits on the simulator and on the Vulkan device.

use std::path::Path;

use crate::generator::{Features, OUTPUTS, generate};
use crate::project::{Project, Ran};
use crate::validate::counts;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Writes the kernels and two manifests. The cases of `simulator.toml` expect what those of `device.toml` dump.
fn write_kernels(folder: &Path, seeds: &[u64]) {
    std::fs::create_dir_all(folder).unwrap();
    let (mut device, mut simulator) = (String::new(), String::new());
    for &seed in seeds {
        let (name, kernel) = (format!("K{seed}"), generate(seed, Features::of_seed(seed)));
        std::fs::write(folder.join(format!("{name}.hlsl")), &kernel.source).unwrap();
        device += &kernel.manifest_tables(&name);
        simulator += &kernel.manifest_tables(&name);
        for output in OUTPUTS {
            simulator += &format!("expect.{output}.npy = 'dump/{name}/0/c/{output}.got.npy'\n");
        }
    }
    std::fs::write(folder.join("device.toml"), device).unwrap();
    std::fs::write(folder.join("simulator.toml"), simulator).unwrap();
}

/// `HLSLKIT_KERNELS` is the number of seeds, and `HLSLKIT_FIRST_KERNEL` the first. With `HLSLKIT_KERNEL_FOLDER` the
/// project stays in that folder, so that the two commands can be run on another machine.
///
/// lavapipe 22.3 miscompiles about one kernel in 80, though none of the first 32. Run more on a newer one.
#[test]
fn the_simulator_agrees_with_the_device() {
    let (first, count) = (setting("HLSLKIT_FIRST_KERNEL", 0), setting("HLSLKIT_KERNELS", 32));
    let project = Project::new(&[]);
    let folder = std::env::var_os("HLSLKIT_KERNEL_FOLDER").map_or(project.path(""), Into::into);
    let run = |arguments: &[&str]| Ran::of(project.command(arguments).arg("--json").current_dir(&folder));
    let mut seeds = Vec::from_iter(first..first + count);
    write_kernels(&folder, &seeds);

    // The optimiser of DXC 1.8 crashes on about one kernel in a hundred, or makes it invalid.
    for failure in run(&["build", "-m=device.toml"]).json()["failures"].as_array().unwrap() {
        assert!(failure["kind"] == "crash" || failure["kind"] == "invalid", "{failure}");
        seeds.retain(|seed| failure["shader"] != format!("K{seed}"));
    }
    let built = seeds.len() as u64;
    assert!(built * 10 >= count * 9, "DXC built only {built} of {count}");
    write_kernels(&folder, &seeds);

    let on_device = run(&["validate", "-m=device.toml", "--no-simulator", "--dump=dump"]);
    assert_eq!(counts(&on_device.exits(0).json()), [0, 0, built, 0]);
    let on_simulator = run(&["validate", "-m=simulator.toml", "--device=simulator"]);
    assert_eq!(counts(&on_simulator.exits(0).json()), [built, 0, 0, 0]);
}
