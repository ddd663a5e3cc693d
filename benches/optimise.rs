//! Measures the optimiser of `--opt fast` on one core, beside DXC's own, on each permutation of some manifests.
//!
//! `cargo bench --bench optimise -- [--simulate] [FOLDER_WITH_A_MANIFEST ...]`
//!
//! With no folder it takes the repository's own kernels. `--simulate` also compares each result with the front
//! end's output on the simulator.

#[path = "../tests/cli/plain_dxc.rs"]
mod plain_dxc;
mod support;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hlslkit::optimise::{LateOptions, optimise};
use hlslkit::simulator::{Precision, compare};
use plain_dxc::PlainDxc;
use support::{ROOT, hlslkit, json, seconds};

#[derive(Default)]
struct Totals {
    modules: usize,
    fallbacks: usize,
    /// In seconds: DXC's front end, DXC's whole compile, and our optimiser.
    times: [f64; 3],
    /// In bytes: DXC's modules and ours.
    sizes: [usize; 2],
    /// The highest ratio of one module's size to DXC's.
    largest: f64,
    equal: usize,
    different: usize,
}

fn main() {
    let mut folders: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let simulates = folders.extract_if(.., |argument| argument == "--simulate").count() > 0;
    if folders.is_empty() {
        folders.push(ROOT.into());
    }
    let dxc = PlainDxc::load(&hlslkit::dxc::locate(None).unwrap().path);
    println!(
        "| Corpus | Distinct modules | Fallbacks | Front end | DXC's optimiser | Ours | Size | Largest | Equal | Different |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for folder in folders {
        let Totals { modules, fallbacks, times, sizes, largest, equal, different } =
            measure(&dxc, folder.as_ref(), simulates);
        let [front_end, whole, ours] = times.map(|time| time * 1e3 / modules as f64);
        println!(
            "| {folder} | {modules} | {fallbacks} | {front_end:.1} ms | {:.1} ms | {ours:.2} ms | {:.2} | {largest:.2} | {equal} | {different} |",
            whole - front_end,
            sizes[1] as f64 / sizes[0] as f64
        );
    }
    println!(
        "\nTimes are means for one module, without validation. The size is that of our modules over DXC's."
    );
}

fn measure(dxc: &PlainDxc, folder: &Path, simulates: bool) -> Totals {
    let mounts = [("/NNEHlslShaders", "hlsl/nne"), ("/Engine", "hlsl/engine")];
    let mounts: [(String, PathBuf); 2] = mounts.map(|(name, path)| (name.into(), Path::new(ROOT).join(path)));
    let (mut totals, mut seen) = (Totals::default(), HashSet::new());
    for permutation in json(hlslkit(&["list", "--commands"]).current_dir(folder)).as_array().unwrap() {
        let arguments: Vec<&str> =
            permutation["arguments"].as_array().unwrap().iter().flat_map(|word| word.as_str()).collect();
        let compile = |more: &[&str]| {
            let (source, options) = arguments.split_last().unwrap();
            let mut bytes = Vec::new();
            let time = seconds(|| bytes = dxc.compile(&[options, more, &[source]].concat(), folder, &mounts));
            (bytemuck::pod_collect_to_vec::<u8, u32>(&bytes), time)
        };
        let (front_end, front_end_time) = compile(&["-fcgl", "-Vd"]);
        if !seen.insert(front_end.clone()) {
            continue;
        }
        let (release, whole_time) = compile(&["-Vd"]);
        let mut result = None;
        let our_time = seconds(|| result = optimise(&front_end, LateOptions::default()).ok());
        totals.modules += 1;
        for (total, time) in totals.times.iter_mut().zip([front_end_time, whole_time, our_time]) {
            *total += time;
        }
        let Some(fast) = result else {
            totals.fallbacks += 1;
            continue;
        };
        totals.sizes[0] += release.len() * 4;
        totals.sizes[1] += fast.len() * 4;
        totals.largest = totals.largest.max(fast.len() as f64 / release.len() as f64);
        match simulates
            .then(|| compare(&front_end, &fast, Precision::Exact).map(|comparison| comparison.difference))
        {
            Some(Ok(None)) => totals.equal += 1,
            Some(Ok(Some(difference))) => {
                totals.different += 1;
                eprintln!("{} #{}: {difference}", permutation["shader"], permutation["id"]);
            }
            // The simulator lacks some stages.
            Some(Err(_)) | None => {}
        }
    }
    totals
}
