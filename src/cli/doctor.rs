//! `hlslkit doctor`

use std::io::Write;

use bytesize::ByteSize;

use super::options::{CacheDir, DeviceOption, Selection, SharedCache};
use super::{CliError, ExitStatus, console};
use crate::build::{self, BuildError, Options};
use crate::cache::{Cache, Shared, Sharing};
use crate::diagnostic::counted;
use crate::dxc::DxcError;
use crate::files::{FileError, shown};
use crate::harness::{DeviceError, DeviceInfo};
use crate::{Manifest, dxc};

#[derive(clap::Args)]
#[command(mut_args = |arg| { let unused = ["shaders", "condition"].contains(&arg.get_id().as_str()); arg.hide(unused) })]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    cache: CacheDir,
    #[command(flatten)]
    shared_cache: SharedCache,
    #[command(flatten)]
    device: DeviceOption,
}

/// What is in order, or else the problem.
type CheckResult = Result<String, Box<dyn std::error::Error>>;

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let checks = [
        ("DXC", check_dxc(), ExitStatus::MachineLacks),
        ("Vulkan", check_device(&args.device), ExitStatus::MachineLacks),
        ("cache", check_cache(&Cache::new(args.cache.folder.as_deref())), ExitStatus::MachineLacks),
        ("shared cache", check_shared_cache(&args.shared_cache.sharing()), ExitStatus::MachineLacks),
        ("manifest", check_manifest(&args.selection), ExitStatus::BadUsage),
    ];
    console::print(|out| {
        writeln!(
            out,
            "hlslkit {}, {}",
            env!("CARGO_PKG_VERSION"),
            counted(Options::default().job_count(), "core")
        )?;
        for (name, result, _) in &checks {
            match result {
                Ok(fact) => writeln!(out, "ok       {name}: {fact}")?,
                Err(problem) => writeln!(out, "PROBLEM  {name}: {problem}")?,
            }
        }
        Ok(())
    })?;
    let failed = checks.iter().filter(|(_, result, _)| result.is_err());
    Ok(failed.map(|(.., verdict)| *verdict).max().unwrap_or(ExitStatus::Good))
}

fn with_advice(error: DxcError) -> String {
    match super::dxc::problem_and_advice(&error) {
        (problem, Some(advice)) => format!("{problem}\n{:11}{advice}", ""),
        (problem, None) => problem,
    }
}

/// Builds the example, because a library can load and still lack SPIR-V.
fn check_dxc() -> CheckResult {
    let library = dxc::locate(None).map_err(with_advice)?;
    let version = dxc::probe(&library.path).map_err(with_advice)?;
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(super::init::EXAMPLE_NAME), super::init::EXAMPLE_SHADER)?;
    let manifest =
        Manifest::parse(super::init::EXAMPLE_MANIFEST, folder.path().join(crate::manifest::FILE_NAME))?;
    let options = Options {
        cache_dir: Some(folder.path().into()),
        shared_cache: Sharing { location: Some(String::new()), ..Sharing::default() },
        ..Options::default()
    };
    let build = match build::run(&manifest, &options, &|_| {}) {
        Err(BuildError::Dxc(error)) => return Err(with_advice(error).into()),
        build => build?,
    };
    match build.failures.first() {
        Some(failure) => {
            Err(format!("{} cannot compile a small shader: {}", library.path.display(), failure.message)
                .into())
        }
        None => Ok(format!("{version} at {}, found through {}", library.path.display(), library.origin)),
    }
}

fn check_device(device: &DeviceOption) -> CheckResult {
    let choice = device.choice();
    if choice.is_simulator() {
        return Ok("not needed, because the simulator is chosen as the device".into());
    }
    let DeviceInfo { name, vulkan: [major, minor], has_layer, all, .. } =
        match crate::harness::probe_device(&choice) {
            Err(error @ DeviceError::Unavailable(_)) if choice.name.is_none() => {
                let consequence =
                    "until then `validate` runs on the simulator alone, and `bench` does not run";
                return Err(format!("{error}\n{:11}{consequence}", "").into());
            }
            info => info?,
        };
    let layer = if has_layer { "with the validation layer" } else { "without the validation layer" };
    let mut others = String::new();
    if all.len() > 1 {
        for (number, name) in all.iter().enumerate() {
            others += &format!("\n{:11}--device {number}: {name}", "");
        }
    }
    Ok(format!("{major}.{minor} on {name}, {layer}{others}"))
}

fn check_cache(cache: &Cache) -> CheckResult {
    let folder = cache.folder();
    std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .map_err(FileError::during("write", folder))?;
    let limit = ByteSize(crate::cache::limit_in_bytes(None)?);
    Ok(format!("{}, {} of at most {limit}", folder.display(), super::cache::spell(cache.size()?)))
}

fn check_shared_cache(sharing: &Sharing) -> CheckResult {
    match Shared::open(sharing)? {
        Some(shared) => Ok(shared.probe()?),
        None => Ok("none; --shared-cache or HLSLKIT_SHARED_CACHE names one".into()),
    }
}

fn check_manifest(selection: &Selection) -> CheckResult {
    let path = selection.manifest_path();
    if !path.exists() {
        return Ok(format!("there is no {}; `hlslkit init` writes one", shown(&path)));
    }
    let manifest = Manifest::load(&path)?;
    let permutations = manifest.shaders().iter().map(|shader| shader.permutation_count()).sum();
    Ok(format!(
        "{}, {} in {}",
        shown(&path),
        counted(permutations, "permutation"),
        counted(manifest.shaders().len(), "shader")
    ))
}
