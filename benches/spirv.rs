//! Times reading and writing modules through the IR, on one core, and checks that each comes back unchanged.
//!
//! `cargo bench --bench spirv -- [PACK_OR_FOLDER_OF_SPV_FILES ...]`
//!
//! With no argument it builds the repository's own kernels.

mod support;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::path::Path;

use hlslkit::spirv::{binary, capabilities, reflect, verify};
use hlslkit::{Manifest, Pack, build};

const ROUNDS: usize = 5;

/// Distinct modules.
type Modules = BTreeSet<Vec<u32>>;

fn main() {
    println!(
        "| Corpus | Modules | MB | Read | Write | Read and write | Reflect | Find unused capabilities |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let paths: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if paths.is_empty() {
        let manifest = Manifest::load(format!("{}/permutations.toml", support::ROOT)).unwrap();
        let pack = build::run(&manifest, &Default::default(), &|_| {}).unwrap().pack;
        measure("NNE kernels", &modules_of(&pack));
    }
    for path in &paths {
        let mut modules = Modules::new();
        if Path::new(path).is_dir() {
            add_files(Path::new(path), &mut modules);
        } else {
            modules = modules_of(&Pack::open(path).unwrap());
        }
        measure(path, &modules);
    }
    println!("\nIn MB/s. Every module round-trips, and passes the verifier.");
}

fn modules_of(pack: &Pack) -> Modules {
    pack.modules().iter().map(|module| module.spirv().to_vec()).collect()
}

fn add_files(folder: &Path, modules: &mut Modules) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            add_files(&path, modules);
        } else if path.extension().is_some_and(|extension| extension == "spv") {
            modules.insert(bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap()));
        }
    }
}

fn measure(name: &str, modules: &Modules) {
    assert!(!modules.is_empty(), "{name} has no modules");
    let mut parsed = Vec::new();
    for words in modules {
        let module = binary::read(words).unwrap();
        assert!(binary::write(&module).unwrap() == *words, "a module of {name} does not round-trip");
        verify::verify(&module).unwrap();
        parsed.push(module);
    }
    let megabytes = modules.iter().map(|words| words.len() * 4).sum::<usize>() as f64 / 1e6;
    let rates = [
        median_seconds(modules, |words| binary::read(words)),
        median_seconds(&parsed, binary::write),
        median_seconds(modules, |words| binary::write(&binary::read(words)?)),
        median_seconds(modules, |words| reflect(words)),
        median_seconds(modules, |words| capabilities::find_unused(words)),
    ]
    .map(|seconds| format!("{:.0}", megabytes / seconds));
    println!("| {name} | {} | {megabytes:.1} | {} |", modules.len(), rates.join(" | "));
}

/// The time that `work` takes on all the items.
fn median_seconds<Item, Output>(
    items: impl IntoIterator<Item = Item> + Copy,
    work: impl Fn(Item) -> Output,
) -> f64 {
    let round = || {
        for item in items {
            black_box(work(black_box(item)));
        }
    };
    support::median((0..ROUNDS).map(|_| support::seconds(round)).collect())
}
