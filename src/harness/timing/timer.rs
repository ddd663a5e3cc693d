//! Measures one case, and the copy bandwidth that its speed is set against.

use crate::build::{self, BuildError};
use crate::gpu::{Estimate, Timed};
use crate::harness::bind::PreparedModule;
use crate::harness::dispatcher::{CaseResult, Dispatcher};
use crate::harness::{Buffer, Case, Contents, ValidateError};
use crate::manifest::{FILE_NAME, Manifest};
use crate::process::{Stop, contain};
use crate::{Digest, FileError};

/// How often a case that looks slower than its baseline is measured again, in fresh memory.
const REMEASUREMENTS: usize = 3;

/// Noise only ever slows a kernel, so one measurement that matches the baseline is enough to rule out a regression.
pub(super) fn measure(
    dispatcher: &Dispatcher,
    module: &PreparedModule,
    case: &Case,
    baseline: Option<Estimate>,
) -> CaseResult<Timed> {
    let mut best = dispatcher.time(module, case)?;
    for _ in 0..REMEASUREMENTS {
        if !baseline.is_some_and(|baseline| best.estimate.has_regressed_from(&baseline, false)) {
            break;
        }
        if let Ok(again) = contain(dispatcher.time(module, case)).map_err(Stop::Run)?
            && again.estimate.median_ns < best.estimate.median_ns
        {
            best = again;
        }
    }
    Ok(best)
}

/// The gigabytes a second that a plain copy kernel reads and writes, if the device can time it.
pub(super) fn copy_bandwidth(
    dispatcher: &Dispatcher,
    options: &build::Options,
    is_software: bool,
) -> Result<Option<f64>, ValidateError> {
    let folder = tempfile::tempdir().map_err(FileError::during("write", &std::env::temp_dir()))?;
    let source = include_str!("../../../hlsl/copy.hlsl");
    // The name keeps the cache's record apart from that of any user's shader.
    let name = format!("copy-{}.hlsl", Digest::of(source.as_bytes()));
    crate::files::write_if_changed(&folder.path().join(&name), source.as_bytes())?;
    let manifest = Manifest::parse(&format!("shader.Copy.source = '{name}'"), folder.path().join(FILE_NAME))
        .map_err(BuildError::from)?;
    let options = build::Options {
        cache_dir: options.cache_dir.clone(),
        dxc: options.dxc.clone(),
        ..Default::default()
    };
    let build = build::run(&manifest, &options, &|_| {})?;
    let Some(Ok(module)) =
        build.pack.modules().first().map(|module| PreparedModule::new(module, None, Default::default()))
    else {
        return Ok(None);
    };

    let groups: u32 = if is_software { 4096 } else { 36_864 };
    let vectors = groups as usize * 256;
    let input = Buffer { contents: Contents::RANDOM, ..Buffer::output(vectors) };
    let case =
        Case::new("copy", [groups, 1, 1]).buffer("Input", input).buffer("Output", Buffer::output(vectors));
    let mut speeds = Vec::new();
    // The first measurement also wakes the device.
    for _ in 0..3 {
        if let Ok(timed) = contain(dispatcher.time(&module, &case))? {
            speeds.push((2 * 16 * vectors) as f64 / timed.estimate.median_ns.max(1.0));
        }
    }
    Ok(speeds.into_iter().reduce(f64::max))
}
