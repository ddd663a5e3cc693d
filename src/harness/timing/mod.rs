//! Times the cases of permutations that have validated.

mod timer;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(super) mod tune;

use std::path::Path;
use std::sync::Mutex;

use serde::Serialize;

use super::bind::PreparedModule;
use super::describe::{Suppliers, written};
use super::dispatcher::Dispatcher;
use super::inspector::Inspector;
use super::{
    Baseline, Case, DeviceChoice, Estimate, Failure, Options, Permutation, Problem, Reference, Report,
    Status, ValidateError, Verdict, validate,
};
use crate::build::{self, Event, Observer};
use crate::gpu::{Gpu, Timed};
use crate::manifest::{Manifest, Shader};
use crate::process::{Stop, contain};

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

impl Measurement {
    fn new(
        permutation: &Permutation,
        case: &Case,
        timed: &Timed,
        baseline: Option<Estimate>,
        copy_gb_per_s: Option<f64>,
    ) -> Self {
        let estimate = timed.estimate;
        let gb_per_s = case.bytes.map(|bytes| bytes as f64 / estimate.median_ns.max(1.0));
        Self {
            shader: permutation.shader().into(),
            id: permutation.id(),
            case: case.name.clone(),
            estimate,
            bytes: case.bytes,
            gb_per_s,
            share_of_copy: gb_per_s.zip(copy_gb_per_s).map(|(own, copy)| own / copy),
            pipeline_ns: timed.creation.as_nanos() as u64,
            registers: timed.registers,
            baseline_ns: baseline.map(|baseline| baseline.median_ns),
            regressed: baseline
                .is_some_and(|baseline| estimate.has_regressed_from(&baseline, permutation.is_on_software())),
        }
    }
}

/// The result of a benchmark.
#[derive(Debug)]
#[non_exhaustive]
pub struct Timings {
    /// The validation that came first. A case that could not be timed is among its failures or skips.
    pub report: Report,
    /// Bytes read and written by a plain copy kernel in this run.
    pub copy_gb_per_s: Option<f64>,
    /// The measurements of the permutations that ran a case and failed none.
    pub measurements: Vec<Measurement>,
}

impl Timings {
    /// How many cases are slower than the baseline by more than noise.
    pub fn regressions(&self) -> usize {
        self.measurements.iter().filter(|measurement| measurement.regressed).count()
    }
}

/// Validates, then times. `options.case` picks what is timed; every case is still validated.
pub fn bench(
    manifest: &Manifest,
    build_options: &build::Options,
    options: &Options,
    baseline: Option<&Baseline>,
    observer: Observer,
) -> Result<Timings, ValidateError> {
    if options.device.is_simulator() {
        return Err(ValidateError::TimingOnSimulator);
    }
    let choice = DeviceChoice { without_layer: true, ..options.device.clone() };
    let gpu = Gpu { choice: &choice, time_limit: build_options.limits.time };
    let (worker, device) = gpu.start()?;
    if let Some(baseline) = baseline {
        baseline.require_device(&device)?;
    }
    let dispatcher = Dispatcher { gpu: &gpu, worker: &Mutex::new(Some(worker)) };
    // A permutation without a case is not timed, so made-up inputs would only cost time.
    let checks = Options { case: None, uses_made_up_inputs: false, ..options.clone() };
    let mut report = validate(manifest, build_options, &checks, observer)?;

    let (pack, inspector) = (&report.build.pack, Inspector::new(manifest, build_options, &report.build));
    let shaders: Vec<&Shader> =
        pack.shaders().iter().filter_map(|shader| manifest.shader(shader.name())).collect();
    let suppliers = Suppliers::start(manifest, &shaders, options, build_options.limits.time)?;
    let sound: Vec<&mut Verdict> =
        report.verdicts.iter_mut().filter(|verdict| verdict.has_run_soundly()).collect();
    observer(Event::Timing(sound.len()));
    let copy_gb_per_s = timer::copy_bandwidth(&dispatcher, build_options, device.is_software)?;
    let mut measurements = Vec::new();
    for verdict in sound {
        let (Some(shader), Ok(module)) =
            (manifest.shader(&verdict.shader), pack.get_by_id(&verdict.shader, verdict.id))
        else {
            continue;
        };
        let permutation = Permutation::new(shader, verdict.id, module, options, device.is_software);
        let assumptions = contain(inspector.assumptions(&permutation, module))?;
        let module =
            assumptions.and_then(|assumptions| PreparedModule::new(module, options.via(), assumptions));
        let cases =
            timed_cases(&permutation, manifest.root(), &suppliers.of(shader)).unwrap_or_else(|problem| {
                verdict.add(None, problem, options);
                Vec::new()
            });
        for case in cases.iter().filter(|case| options.wants(&case.name)) {
            if verdict.skips.iter().any(|skip| skip.case.as_ref() == Some(&case.name)) {
                continue;
            }
            let before =
                baseline.and_then(|baseline| baseline.find(shader.name(), permutation.values(), &case.name));
            // The device has refused such a case, or would not run it as it is meant.
            let refusal = verdict.simulator_only.iter().find(|entry| entry.case.as_ref() == Some(&case.name));
            let timed = match (&module, refusal) {
                (Err(problem), _) | (_, Some(Failure { problem, .. })) => Err(Stop::Job(problem.clone())),
                (Ok(module), None) => timer::measure(&dispatcher, module, case, before),
            };
            match contain(timed)? {
                Ok(timed) => {
                    measurements.push(Measurement::new(&permutation, case, &timed, before, copy_gb_per_s))
                }
                Err(problem) => verdict.add(Some(&case.name), problem, options),
            }
        }
        observer(Event::Advanced(1));
    }
    if let Some(case) = &options.case {
        let was_skipped =
            report.verdicts.iter().flat_map(|verdict| &verdict.skips).any(|skip| skip.case == options.case);
        if measurements.is_empty() && report.count(Status::Failed) == 0 && !was_skipped {
            return Err(ValidateError::UnknownCase(case.clone()));
        }
    }
    Ok(Timings { report, copy_gb_per_s, measurements })
}

/// The cases that state their bytes, or all if none does. Generated cases are never timed.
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
            cases.extend(supplied.map_err(Problem::reference)?);
        }
    }
    if cases.iter().any(|case| case.bytes.is_some()) {
        cases.retain(|case| case.bytes.is_some());
    }
    Ok(cases)
}
