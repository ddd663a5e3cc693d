//! Times the cases of permutations that have validated.

use std::path::Path;

use serde::Serialize;

use super::bind::{Purpose, bind};
use super::runner::problem_of;
use super::schedule::{references_of, start_programs};
use super::{
    Baseline, Buffer, Case, Contents, DeviceChoice, Estimate, FailureKind, Options, Permutation, Problem,
    Reference, Report, Status, ValidateError, validate, written,
};
use crate::build::{self, BuildError, Event, Observer};
use crate::gpu::{Gpu, Timed};
use crate::manifest::{FILE_NAME, Manifest, Shader};
use crate::pack::Module;
use crate::process::Child;
use crate::{Digest, FileError};

/// How often a case that looks slower than its baseline is measured again, in fresh memory.
const SECOND_CHANCES: usize = 3;

/// One case of one permutation, timed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The shader's name.
    pub shader: String,
    /// The permutation.
    pub id: u32,
    /// The case's name.
    pub case: String,
    /// The time of one dispatch.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// What the case says that it reads and writes.
    pub bytes: Option<u64>,
    /// `bytes` over the median.
    pub gb_per_s: Option<f64>,
    /// That, as a share of the device's copy bandwidth.
    pub share_of_copy: Option<f64>,
    /// The time that the driver took to create the pipeline.
    pub pipeline_ns: u64,
    /// Registers for each thread, where the driver tells.
    pub registers: Option<u64>,
    /// The baseline's median, if it has this case.
    pub baseline_ns: Option<f64>,
    /// Whether it is slower than the baseline by more than noise.
    pub regressed: bool,
}

/// The result of a benchmark.
#[derive(Debug)]
#[non_exhaustive]
pub struct Timings {
    /// The validation that came first. A case that could not be timed is among its failures or skips.
    pub report: Report,
    /// Bytes read and written by a plain copy kernel in this run.
    pub copy_gb_per_s: Option<f64>,
    /// Only of permutations that passed.
    pub measurements: Vec<Measurement>,
}

impl Timings {
    /// How many cases are slower than the baseline by more than noise.
    pub fn regressions(&self) -> usize {
        self.measurements.iter().filter(|measurement| measurement.regressed).count()
    }
}

struct Timer<'a> {
    gpu: Gpu<'a>,
    worker: Option<Child>,
}

/// Validates, then times. `options.case` picks what is timed; every case is still validated.
pub fn bench(
    manifest: &Manifest,
    build_options: &build::Options,
    options: &Options,
    baseline: Option<&Baseline>,
    observer: Observer,
) -> Result<Timings, ValidateError> {
    let choice = DeviceChoice { without_layer: true, ..options.device.clone() };
    let gpu = Gpu { choice: &choice, time_limit: build_options.limits.time };
    let (worker, device) = gpu.start()?;
    baseline.map(|baseline| baseline.require_device(&device)).transpose()?;
    let mut timer = Timer { gpu, worker: Some(worker) };
    let mut report = validate(manifest, build_options, &Options { case: None, ..options.clone() }, observer)?;

    let shaders: Vec<&Shader> =
        report.build.pack.shaders().iter().filter_map(|shader| manifest.shader(shader.name())).collect();
    let programs = start_programs(manifest, &shaders, build_options)?;
    observer(Event::Timing(report.count(Status::Passed)));
    let copy_gb_per_s = timer.copy_bandwidth(build_options, device.is_software)?;
    let mut measurements = Vec::new();
    for verdict in report.verdicts.iter_mut().filter(|verdict| verdict.status() == Status::Passed) {
        let (Some(shader), Ok(module)) =
            (manifest.shader(&verdict.shader), report.build.pack.get_by_id(&verdict.shader, verdict.id))
        else {
            continue;
        };
        let permutation = Permutation::new(shader, verdict.id, module, options, device.is_software);
        let mut stand_ins = super::stand_in::StandIns::new(options);
        let cases =
            timed_cases(&permutation, manifest.root(), &references_of(shader, manifest, &programs, options)?)
                .unwrap_or_else(|problem| {
                    verdict.add(None, problem);
                    Vec::new()
                });
        for case in
            cases.iter().filter(|case| options.case.as_ref().is_none_or(|wanted| *wanted == case.name))
        {
            let before =
                baseline.and_then(|baseline| baseline.find(shader.name(), permutation.values(), &case.name));
            let timed = match stand_ins.of(module, Some(case)) {
                Ok(module) => timer.measure(&module, case, before)?,
                Err(problem) => Err(problem),
            };
            match timed {
                Ok(Timed { estimate, creation, registers }) => {
                    let gb_per_s = case.bytes.map(|bytes| bytes as f64 / estimate.median_ns.max(1.0));
                    measurements.push(Measurement {
                        shader: shader.name().into(),
                        id: verdict.id,
                        case: case.name.clone(),
                        estimate,
                        bytes: case.bytes,
                        gb_per_s,
                        share_of_copy: gb_per_s.zip(copy_gb_per_s).map(|(own, copy)| own / copy),
                        pipeline_ns: creation.as_nanos() as u64,
                        registers,
                        baseline_ns: before.map(|before| before.median_ns),
                        regressed: before
                            .is_some_and(|before| estimate.has_regressed_from(&before, device.is_software)),
                    });
                }
                Err(problem) => verdict.add(Some(&case.name), problem),
            }
        }
        observer(Event::Advanced(1));
    }
    match &options.case {
        Some(case) if measurements.is_empty() && report.count(Status::Failed) == 0 => {
            Err(ValidateError::UnknownCase(case.clone()))
        }
        _ => Ok(Timings { report, copy_gb_per_s, measurements }),
    }
}

/// Those that state their bytes, or all if none does. Generated cases are never timed.
fn timed_cases(
    permutation: &Permutation,
    root: &Path,
    references: &[&dyn Reference],
) -> Result<Vec<Case>, Problem> {
    let mut cases: Vec<Case> = permutation
        .written_cases()
        .map(|syntax| written::case(syntax, permutation, root))
        .collect::<Result<_, _>>()?;
    for reference in references {
        for supplied in [reference.cases(permutation), reference.workloads(permutation)] {
            cases.extend(supplied.map_err(|error| Problem::new(FailureKind::Reference, error.to_string()))?);
        }
    }
    if cases.iter().any(|case| case.bytes.is_some()) {
        cases.retain(|case| case.bytes.is_some());
    }
    Ok(cases)
}

impl Timer<'_> {
    fn once(&mut self, module: &Module, case: &Case) -> Result<Result<Timed, Problem>, ValidateError> {
        Ok(match bind(module, case, Purpose::Timing) {
            Ok(bound) => problem_of(self.gpu.time(&mut self.worker, &bound.program, &bound.dispatch)?),
            Err(problem) => Err(problem),
        })
    }

    /// Noise only ever slows a kernel, so one measurement that matches the baseline clears it.
    fn measure(
        &mut self,
        module: &Module,
        case: &Case,
        before: Option<Estimate>,
    ) -> Result<Result<Timed, Problem>, ValidateError> {
        let mut best = self.once(module, case)?;
        for _ in 0..SECOND_CHANCES {
            let Some(slow) = best.as_ref().ok().filter(|timed| {
                before.is_some_and(|before| timed.estimate.has_regressed_from(&before, false))
            }) else {
                break;
            };
            if let Ok(again) = self.once(module, case)?
                && again.estimate.median_ns < slow.estimate.median_ns
            {
                best = Ok(again);
            }
        }
        Ok(best)
    }

    fn copy_bandwidth(
        &mut self,
        options: &build::Options,
        is_software: bool,
    ) -> Result<Option<f64>, ValidateError> {
        let folder = tempfile::tempdir().map_err(FileError::during("write", &std::env::temp_dir()))?;
        let source = include_str!("../../hlsl/copy.hlsl");
        // The name keeps the cache's record apart from that of any user's shader.
        let name = format!("copy-{}.hlsl", Digest::of(source.as_bytes()));
        crate::files::write_if_changed(&folder.path().join(&name), source.as_bytes())?;
        let manifest =
            Manifest::parse(&format!("shader.Copy.source = '{name}'"), folder.path().join(FILE_NAME))
                .map_err(BuildError::from)?;
        let options = build::Options {
            cache_dir: options.cache_dir.clone(),
            dxc: options.dxc.clone(),
            ..Default::default()
        };
        let build = build::run(&manifest, &options, &|_| {})?;

        let groups: u32 = if is_software { 4096 } else { 36_864 };
        let vectors = groups as usize * 256;
        let input = Buffer { contents: Contents::RANDOM, ..Buffer::output(vectors) };
        let case = Case::new("copy", [groups, 1, 1])
            .buffer("Input", input)
            .buffer("Output", Buffer::output(vectors));
        let mut fastest = None;
        // The first also wakes the device.
        for module in build.pack.modules().iter().cycle().take(3) {
            let speed = self
                .once(module, &case)?
                .ok()
                .map(|timed| (2 * 16 * vectors) as f64 / timed.estimate.median_ns.max(1.0));
            fastest = speed.into_iter().chain(fastest).reduce(f64::max);
        }
        Ok(fastest)
    }
}
