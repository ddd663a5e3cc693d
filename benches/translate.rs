//! Counts the permutations that translate to each target, beside naga alone on the same modules.
//!
//! `cargo bench --bench translate -- [FOLDER_WITH_A_MANIFEST ...]`

mod support;

use std::collections::BTreeMap;
use std::error::Error;

use hlslkit::{Manifest, Target, build};
use naga::back::{glsl, msl, wgsl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

const TARGETS: [Target; 4] = [Target::Wgsl, Target::Msl, Target::Glsl, Target::Dxil];

fn main() {
    let folders = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let mut causes = BTreeMap::new();
    println!(
        "| Corpus | Permutations | WGSL | Metal | GLSL | DXIL | WGSL that needs wgpu |\n|---|---|---|---|---|---|---|"
    );
    for folder in [support::ROOT.to_owned()].into_iter().chain(folders) {
        let manifest = Manifest::load(format!("{folder}/permutations.toml")).unwrap();
        let name = folder.trim_end_matches('/').rsplit('/').next().unwrap();
        let name = if folder == support::ROOT { "NNE kernels" } else { name };
        let builds = TARGETS.map(|target| {
            let mut options = build::Options::default();
            options.targets = vec![target];
            build::run(&manifest, &options, &|_| {}).unwrap()
        });
        let all = build::run(&manifest, &Default::default(), &|_| {}).unwrap().pack;
        let cells = TARGETS.iter().zip(&builds).map(|(target, build)| {
            for failure in &build.failures {
                *causes.entry(format!("{name}: {}", failure.message)).or_insert(0) += 1;
            }
            let works = |spirv: &[u32]| {
                std::panic::catch_unwind(|| naga_alone(spirv, *target).is_ok()).unwrap_or(false)
            };
            let alone = || all.permutations().filter(|(.., module)| works(module.spirv())).count();
            let ours = build.pack.permutations().count();
            if *target == Target::Dxil { ours.to_string() } else { format!("{ours} ({})", alone()) }
        });
        let cells = cells.collect::<Vec<_>>().join(" | ");
        let interfaces =
            builds[0].pack.permutations().map(|(.., module)| module.translations()[0].interface().unwrap());
        let native = interfaces
            .filter(|interface| interface.features.iter().any(|name| name.starts_with("wgpu-")))
            .count();
        println!("| {name} | {} | {cells} | {native} |", all.permutations().count());
    }
    println!("\nIn brackets, naga alone.\n");
    for (cause, count) in causes {
        println!("{count:4} {cause}");
    }
}

/// With every capability allowed, as its own command line has it.
fn naga_alone(spirv: &[u32], target: Target) -> Result<(), Box<dyn Error>> {
    let options = naga::front::spv::Options { strict_capabilities: false, ..Default::default() };
    let module = naga::front::spv::Frontend::new(spirv.iter().copied(), &options).parse()?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    match target {
        Target::Wgsl => drop(wgsl::write_string(&module, &info, wgsl::WriterFlags::empty())?),
        Target::Msl => {
            let options = msl::Options { lang_version: (3, 2), ..Default::default() };
            msl::write_string(&module, &info, &options, &Default::default())?
                .1
                .entry_point_names
                .remove(0)?;
        }
        _ => {
            let entry = &module.entry_points[0];
            let options = glsl::Options { version: glsl::Version::Desktop(450), ..Default::default() };
            let pipeline = glsl::PipelineOptions {
                shader_stage: entry.stage,
                entry_point: entry.name.clone(),
                multiview: None,
            };
            glsl::Writer::new(String::new(), &module, &info, &options, &pipeline, Default::default())?
                .write()?;
        }
    }
    Ok(())
}
