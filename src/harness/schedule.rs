//! Builds, finds each shader's references, and spreads the permutations over workers.

use std::collections::HashMap;
use std::sync::Mutex;

use indexmap::IndexMap;

use super::program::Program;
use super::runner::Runner;
use super::{FailureKind, Options, Problem, Reference, Report, Status, ValidateError, Verdict, memory};
use crate::Digest;
use crate::build::{self, BuildError, Event, Observer};
use crate::diagnostic::{Mistake, suggest};
use crate::files::command_line;
use crate::gpu::Gpu;
use crate::manifest::{Manifest, ReferenceName, Shader};
use crate::pack::{Module, Part};
use crate::process::Pool;

/// Each worker costs a real GPU a context, and more of them would only queue.
const MOST_WORKERS_ON_A_GPU: usize = 4;
/// Permutations with one module share a worker, and so a pipeline, up to this many.
const MOST_IN_A_ROW: usize = 16;

/// Builds the selected permutations, runs their cases on a device, and checks the results.
pub fn validate(
    manifest: &Manifest,
    build_options: &build::Options,
    options: &Options,
    observer: Observer,
) -> Result<Report, ValidateError> {
    if let Some((unknown, _)) = options.references.iter().find(|(name, _)| manifest.shader(name).is_none()) {
        return Err(ValidateError::UnknownShader(unknown.clone()));
    }
    let mut build_options = build_options.clone();
    build_options.targets.extend(options.via());
    let build_options = &build_options;
    let gpu = Gpu { choice: &options.device, time_limit: build_options.limits.time };
    // A driver takes a while to load, which the build can hide.
    let (build, started) = std::thread::scope(|scope| {
        let started = scope.spawn(|| gpu.start());
        (
            build::run(manifest, build_options, observer),
            started.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    let (build, (first_worker, device)) = (build?, started?);
    let shaders: Vec<&Shader> =
        build.pack.shaders().iter().filter_map(|shader| manifest.shader(shader.name())).collect();
    let programs = start_programs(manifest, &shaders, build_options)?;

    let mut groups: IndexMap<_, Vec<(&Shader, u32, &Module)>> = IndexMap::new();
    let mut references = HashMap::new();
    let mut shader_keys = HashMap::new();
    let context = memory::context(manifest);
    for shader in &shaders {
        references.insert(shader.name(), references_of(shader, manifest, &programs, options)?);
        shader_keys.insert(shader.name(), memory::shader_key(context, shader, &build.pack));
    }
    let key = |shader: &str, id: u32, module: &Module| {
        Digest::of_value(&(shader_keys[shader], id, module.digest()))
    };
    let mut recalled = Vec::new();
    for (shader, id, module) in build.pack.permutations() {
        match options.memory.and_then(|memory| memory.recall(key(shader.name(), id, module))) {
            Some(verdict) => recalled.push(verdict),
            None => groups
                .entry(module.digest())
                .or_default()
                .extend(manifest.shader(shader.name()).map(|shader| (shader, id, module))),
        }
    }
    let rows: Vec<&[_]> = groups.values().flat_map(|group| group.chunks(MOST_IN_A_ROW)).collect();
    observer(Event::Validating(rows.iter().map(|row| row.len()).sum(), &device.name));

    let runner = Runner {
        manifest,
        build_options,
        options,
        pack: &build.pack,
        gpu,
        is_software: device.is_software,
        others: Mutex::default(),
        huge: Mutex::default(),
    };
    let run = |worker: &mut _, &(shader, id, module): &(&Shader, u32, &Module)| {
        runner.permutation(worker, shader, id, module, &references[shader.name()])
    };
    let jobs = if device.is_software {
        build_options.job_count()
    } else {
        build_options.job_count().min(MOST_WORKERS_ON_A_GPU)
    };
    let pool = Pool::new(jobs, None).with_idle(first_worker);
    let verdicts = pool.map(&rows, |worker, row| {
        row.iter()
            .map(|one| run(worker, one).inspect(|_| observer(Event::Advanced(1))))
            .collect::<Result<Vec<_>, _>>()
    })?;
    let mut verdicts: Vec<Verdict> = verdicts.into_iter().flatten().collect();
    drop(pool);

    // A GPU that resets takes the innocent with it, so those that crashed get another turn, alone.
    let has_crashed =
        |verdict: &Verdict| verdict.failures.iter().any(|failure| failure.problem.kind == FailureKind::Crash);
    let mut worker = None;
    for (verdict, one) in verdicts.iter_mut().zip(rows.iter().copied().flatten()) {
        if !device.is_software && jobs > 1 && has_crashed(verdict) {
            *verdict = run(&mut worker, one)?;
        }
        options.memory.inspect(|memory| memory.keep(key(&verdict.shader, verdict.id, one.2), verdict));
    }
    verdicts.extend(recalled);

    if let Some(case) = &options.case {
        verdicts.retain(|verdict| verdict.status() != Status::Unchecked);
        if verdicts.is_empty() && build.failures.is_empty() && build_options.shard.is_none() {
            return Err(ValidateError::UnknownCase(case.clone()));
        }
    }
    verdicts.extend(build.failures.iter().map(|failure| {
        let mut verdict = Verdict { is_built: false, ..Verdict::new(&failure.shader, failure.id) };
        verdict.add(None, Problem::new(failure.kind.into(), &*failure.message));
        verdict
    }));
    verdicts.sort_by_cached_key(|verdict| {
        (shaders.iter().position(|shader| shader.name() == verdict.shader), verdict.id)
    });
    let run = ("validate", options.seed, options.is_thorough, options.requires_cases, &options.case);
    let part = build
        .pack
        .part()
        .map(|part| Part { plan: Digest::of_value(&(part.plan, run, options.via())), ..part });
    Ok(Report { build, device, verdicts, part })
}

/// One process for each distinct command.
pub(super) fn start_programs<'a>(
    manifest: &Manifest,
    shaders: &[&'a Shader],
    options: &build::Options,
) -> Result<HashMap<&'a [String], Program>, ValidateError> {
    let mut programs = HashMap::new();
    for shader in shaders {
        if let Some((ReferenceName::Program(command), _)) = &shader.reference
            && !programs.contains_key(&command[..])
        {
            let program = Program::start(command, manifest.root(), options.limits.time);
            programs.insert(
                &command[..],
                program.map_err(|cause| ValidateError::Program { command: command_line(command), cause })?,
            );
        }
    }
    Ok(programs)
}

pub(super) fn references_of<'a>(
    shader: &Shader,
    manifest: &Manifest,
    programs: &'a HashMap<&[String], Program>,
    options: &Options<'a>,
) -> Result<Vec<&'a dyn Reference>, BuildError> {
    let named: Option<&dyn Reference> = match &shader.reference {
        None => None,
        Some((ReferenceName::Program(command), _)) => Some(&programs[&command[..]]),
        Some((ReferenceName::BuiltIn(name), span)) => {
            let help = match name.contains([' ', '.']) {
                true => Some(format!(
                    "a program is an array of words, such as {:?}",
                    name.split(' ').collect::<Vec<_>>()
                )),
                false => suggest(name, crate::nne::REFERENCES.map(|(name, _)| name)),
            };
            let found = crate::nne::REFERENCES.into_iter().find(|(known, _)| known == name);
            Some(
                found
                    .ok_or_else(|| {
                        manifest.blame(
                            Mistake::new(span.clone(), format!("there is no built-in reference `{name}`"))
                                .help(help),
                        )
                    })?
                    .1,
            )
        }
    };
    Ok(named
        .into_iter()
        .chain(
            options
                .references
                .iter()
                .filter(|(name, _)| name == shader.name())
                .map(|(_, reference)| *reference),
        )
        .collect())
}
