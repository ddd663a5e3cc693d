//! Builds, spreads the permutations over workers, and gathers their verdicts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use indexmap::IndexMap;

use super::describe::Suppliers;
use super::dump::Dump;
use super::inspector::Inspector;
use super::run::Run;
use super::trial::try_permutation;
use super::{FailureKind, Options, Problem, Report, SIMULATOR, Status, ValidateError, Verdict};
use crate::build::{self, Build, BuildError, Event, Observer};
use crate::gpu::{DeviceError, DeviceInfo, Gpu};
use crate::manifest::{Manifest, Shader};
use crate::pack::{Module, Part};
use crate::process::{Child, Pool, drop_in_parallel};
use crate::{Digest, locked};

/// Each worker costs a real GPU a context, and more of them would only queue.
const MOST_WORKERS_ON_A_GPU: usize = 4;
/// Permutations with one module share a worker, and so a pipeline, up to this many.
const MOST_IN_A_ROW: usize = 16;

/// Builds the selected permutations, runs their cases on a Vulkan device and on the simulator, and checks the results.
pub fn validate(
    manifest: &Manifest,
    build_options: &build::Options,
    options: &Options,
    observer: Observer,
) -> Result<Report, ValidateError> {
    if let Some((unknown, _)) = options.references.iter().find(|(name, _)| manifest.shader(name).is_none()) {
        return Err(ValidateError::UnknownShader(unknown.clone()));
    }
    if options.device.is_simulator() && options.without_simulator {
        return Err(ValidateError::NothingToRunOn);
    }
    let mut build_options = build_options.clone();
    if let Some(target) = options.via() {
        // The pack that is written holds only the targets that the caller asked for.
        if build_options.output.is_some() {
            build::run(manifest, &build_options, observer)?;
            build_options.output = None;
        }
        build_options.targets.push(target);
    }
    let build_options = &build_options;
    let gpu = Gpu { choice: &options.device, time_limit: build_options.limits.time };
    // A driver takes a while to load, and does so during the build.
    let (build, started) = std::thread::scope(|scope| {
        let started = scope.spawn(|| (!options.device.is_simulator()).then(|| gpu.start()));
        (
            build::run(manifest, build_options, observer),
            started.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    let build = build?;
    let may_lack_vulkan = options.device.name.is_none() && !options.without_simulator;
    let (first_worker, device, missing_vulkan) = match started {
        Some(Ok((worker, device))) => (Some(worker), device, None),
        Some(Err(error @ DeviceError::Unavailable(_))) if may_lack_vulkan => {
            (None, simulator_info(), Some(error))
        }
        Some(Err(error)) => return Err(error.into()),
        None => (None, simulator_info(), None),
    };
    let selection = manifest.select(&build_options.filter).map_err(BuildError::from)?;
    let shaders: Vec<&Shader> = selection.iter().map(|selected| selected.shader).collect();
    let run = Run {
        manifest,
        build_options,
        options,
        build: &build,
        suppliers: Suppliers::start(manifest, &shaders, options, build_options.limits.time)?,
        inspector: Inspector::new(manifest, build_options, &build),
        gpu: first_worker.is_some().then_some(gpu),
        device: device.clone(),
        dump: options.dump.as_deref().map(Dump::new).transpose()?,
        inputs: Mutex::default(),
        other_modules: Mutex::default(),
        probes: Mutex::default(),
        sources: OnceLock::new(),
        huge_case: Mutex::default(),
    };
    let mut verdicts = try_permutations(&run, first_worker, observer)?;
    verdicts.extend(build_failures(&build, options));
    verdicts.sort_by_cached_key(|verdict| {
        (shaders.iter().position(|shader| shader.name() == verdict.shader), verdict.id)
    });

    if let Some(case) = &options.case {
        verdicts.retain(|verdict| verdict.status() != Status::Unchecked || verdict.cases_unchecked > 0);
        if verdicts.is_empty() && !run.has_case_in_another_shard(&selection, case)? {
            return Err(ValidateError::UnknownCase(case.clone()));
        }
    }
    let mut inputs = std::mem::take(&mut *locked(&run.inputs));
    inputs.files.extend(manifest.case_files().flat_map(std::path::absolute));
    if let Some(dump) = run.dump {
        dump.publish(&verdicts, options.case.as_deref(), &inputs.files)?;
        // With a filter or a shard, another run may still be using its staging folder.
        let filter = &build_options.filter;
        let is_filtered = !filter.shaders.is_empty() || filter.condition.is_some() || options.case.is_some();
        if !is_filtered && build_options.shard.is_none() {
            dump.remove_staging_folders();
        }
    }

    let Options { seed, is_thorough, requires_cases, allows_skips, case, .. } = options;
    let settings = (
        "validate",
        seed,
        is_thorough,
        requires_cases,
        allows_skips,
        case,
        options.via(),
        options.without_simulator,
    );
    let part = build.pack.part().map(|part| Part { plan: Digest::of_value(&(part.plan, settings)), ..part });
    drop(run.suppliers);
    let has_simulator = !options.without_simulator;
    Ok(Report {
        build,
        device,
        has_simulator,
        missing_vulkan,
        verdicts,
        part,
        allows_skips: *allows_skips,
        inputs,
    })
}

fn simulator_info() -> DeviceInfo {
    let (name, all) = (SIMULATOR.into(), Vec::new());
    DeviceInfo { name, vulkan: [0, 0], is_software: true, has_layer: false, all, has_direct3d_bounds: true }
}

fn try_permutations(
    run: &Run,
    first_worker: Option<Child>,
    observer: Observer,
) -> Result<Vec<Verdict>, ValidateError> {
    let device = &run.device;
    // A verdict that is recalled would leave its buffers out of the dump.
    let cache =
        run.options.verdict_cache.filter(|_| run.dump.is_none()).map(|cache| cache.for_run(run.manifest));
    let mut verdicts = Vec::new();
    let mut by_module: IndexMap<Digest, Vec<(&Shader, u32, &Module)>> = IndexMap::new();
    for (shader, id, module) in run.build.pack.permutations() {
        let Some(shader) = run.manifest.shader(shader.name()) else { continue };
        match cache.as_ref().and_then(|cache| cache.recall(shader, id, module)) {
            Some(verdict) => verdicts.push(verdict),
            None => by_module.entry(module.digest()).or_default().push((shader, id, module)),
        }
    }
    let rows: Vec<&[_]> = by_module.values().flat_map(|group| group.chunks(MOST_IN_A_ROW)).collect();
    let place = if run.gpu.is_some() { &device.name } else { "the simulator" };
    observer(Event::Validating(rows.iter().map(|row| row.len()).sum(), place));

    let most_workers = if device.is_software { usize::MAX } else { MOST_WORKERS_ON_A_GPU };
    let jobs = run.build_options.job_count().min(rows.len().max(1));
    let mut workers = vec![Mutex::new(first_worker)];
    workers.resize_with(jobs.min(most_workers), Mutex::default);
    // The simulator uses every core, so several threads may share a worker.
    let threads = if run.options.without_simulator { workers.len() } else { jobs };
    let started_threads = AtomicUsize::new(0);
    let fresh = Pool::new(threads, None).map(&rows, |worker, row| {
        let worker = *worker
            .get_or_insert_with(|| &workers[started_threads.fetch_add(1, Ordering::Relaxed) % workers.len()]);
        let mut verdicts = Vec::new();
        for &(shader, id, module) in *row {
            verdicts.push(try_permutation(run, worker, shader, id, module)?);
            observer(Event::Advanced(1));
        }
        Ok::<_, ValidateError>(verdicts)
    });
    drop_in_parallel(workers);
    let fresh = fresh?;

    let worker = Mutex::default();
    for (mut verdict, &(shader, id, module)) in fresh.into_iter().flatten().zip(rows.into_iter().flatten()) {
        // When a GPU resets, every worker's case fails. So each that crashed runs again, alone.
        if !device.is_software && jobs > 1 && verdict.has_failure(FailureKind::Crash) {
            verdict = try_permutation(run, &worker, shader, id, module)?;
        }
        if let Some(cache) = &cache {
            cache.keep(shader, module, &verdict);
        }
        verdicts.push(verdict);
    }
    Ok(verdicts)
}

fn build_failures(build: &Build, options: &Options) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for failure in &build.failures {
        let mut verdict = Verdict { is_built: false, ..Verdict::new(&failure.shader, failure.id) };
        verdict.add(None, Problem::new(failure.kind.into(), &*failure.message), options);
        verdicts.push(verdict);
    }
    verdicts
}
