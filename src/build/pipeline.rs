//! Leads the jobs through the stages from preprocess to translate, on every core.
//!
//! Each task is one stage for one input, and adds the tasks that follow from it. No stage waits for another
//! to finish, and no thread waits for a module that another is making.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::sync::{Arc, Mutex, OnceLock};

use super::cached_module::CachedModule;
use super::context::Context;
use super::front_end::{self, FrontEnd};
use super::optimise::{self, OptimiseStage, Optimised};
use super::outcome::{Fault, Outcome, Product};
use super::preprocess::{JobsToPreprocess, PreprocessStage, PreprocessedGroup};
use super::progress::ProgressCounter;
use super::select::{Job, Plan, PlanEntry};
use super::translate::{self, TranslationRequest};
use crate::dxc::{Backend, DxcError};
use crate::pack::{Blob, Module, Translation};
use crate::process::{Queue, contain, in_lanes};
use crate::{Digest, locked};

/// What the pipeline has made.
#[derive(Default)]
pub(super) struct Finished {
    /// One for each job.
    pub(super) outcomes: Vec<Outcome>,
    /// By the hash of their code.
    pub(super) modules: HashMap<Digest, Module>,
    pub(super) translations: HashMap<TranslationRequest, Result<Vec<Translation>, Fault>>,
}

enum Task {
    Preprocess(JobsToPreprocess),
    FrontEnd(PreprocessedGroup),
    Optimise(PreprocessedGroup, FrontEnd),
    Translate(TranslationRequest, Blob),
}

/// The stages that are listed lower start first. So do larger sizes, since a long task that starts last leaves
/// cores idle.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Translate { size: usize },
    CompileDxil { size: usize },
    CompileSpirv { size: usize },
    Preprocess,
}

impl Task {
    fn priority(&self) -> Priority {
        match self {
            Self::Preprocess(_) => Priority::Preprocess,
            Self::FrontEnd(group) | Self::Optimise(group, _) => match group.backend {
                Backend::Spirv => Priority::CompileSpirv { size: group.pruned.size },
                Backend::Dxil => Priority::CompileDxil { size: group.pruned.size },
            },
            Self::Translate(_, spirv) => Priority::Translate { size: spirv.bytes().len() },
        }
    }
}

/// A module that some group has taken on.
enum SharedModule {
    /// The tasks of the other groups that need it wait here.
    InProgress(Vec<Task>),
    Done(Result<Arc<CachedModule>, Fault>),
}

struct Pipeline<'a> {
    context: &'a Context<'a>,
    jobs: &'a [Job<'a>],
    queue: Queue<Priority, Task>,
    preprocess: PreprocessStage<'a>,
    optimise: OptimiseStage<'a>,
    progress: ProgressCounter<'a>,
    /// By their keys.
    shared_modules: Mutex<HashMap<Digest, SharedModule>>,
    outcomes: Vec<OnceLock<Outcome>>,
    /// The translations are empty until their tasks have run.
    finished: Mutex<Finished>,
}

pub(super) fn run(context: &Context, plan: &Plan) -> Result<Finished, DxcError> {
    let jobs = &plan.jobs[..];
    let (preprocess, first_runs) = PreprocessStage::new(context, jobs);
    let pipeline = Pipeline {
        context,
        jobs,
        queue: Queue::new(),
        preprocess,
        optimise: OptimiseStage::new(context),
        progress: ProgressCounter::start(context.observer, jobs),
        shared_modules: Mutex::default(),
        outcomes: jobs.iter().map(|_| OnceLock::new()).collect(),
        finished: Mutex::default(),
    };
    for candidates in first_runs {
        pipeline.push(Task::Preprocess(candidates));
    }
    for shader in &plan.shaders {
        for (&id, entry) in shader.ids.iter().zip(&shader.spirv.entries) {
            if let PlanEntry::Recorded(record) = entry {
                let Some(request) = TranslationRequest::new(context, shader.shader, id, record.product.code)
                else {
                    break;
                };
                pipeline.request_translation(request, &plan.modules[&record.product.code].code);
            }
        }
    }
    let translation_keys: Vec<Digest> =
        locked(&pipeline.finished).translations.keys().map(TranslationRequest::key).collect();
    context.store.prefetch(translation_keys.iter().copied());

    run_queue(context, &pipeline.queue, jobs.len(), translation_keys.len(), |task| pipeline.run_task(task))?;
    let outcomes =
        pipeline.outcomes.into_iter().map(|outcome| outcome.into_inner().expect("every job is in a group"));
    let finished = std::mem::take(&mut *locked(&pipeline.finished));
    Ok(Finished { outcomes: outcomes.collect(), ..finished })
}

/// Only preprocesses, and gives the groups in the order of their first jobs.
pub(super) fn preprocess_only(context: &Context, jobs: &[Job]) -> Result<Vec<PreprocessedGroup>, DxcError> {
    let (stage, first_runs) = PreprocessStage::new(context, jobs);
    let (queue, groups) = (Queue::new(), Mutex::new(Vec::new()));
    for candidates in first_runs {
        queue.push((), candidates);
    }
    run_queue(context, &queue, jobs.len(), 0, |candidates| {
        let preprocessed = stage.run(candidates)?;
        for candidates in preprocessed.remaining {
            queue.push((), candidates);
        }
        locked(&groups).extend(preprocessed.finished);
        Ok(())
    })?;
    let mut groups = std::mem::take(&mut *locked(&groups));
    groups.sort_by_key(|group| group.jobs[0]);
    Ok(groups)
}

/// Runs a queue's tasks on a thread for each worker, and on no more threads than there is work for.
fn run_queue<P: Ord + Send, T: Send>(
    context: &Context,
    queue: &Queue<P, T>,
    dxc_jobs: usize,
    other_jobs: usize,
    run: impl Fn(T) -> Result<(), DxcError> + Sync,
) -> Result<(), DxcError> {
    if dxc_jobs + other_jobs == 0 {
        return Ok(());
    }
    let first_error = OnceLock::new();
    let lanes = context.options.job_count().min(dxc_jobs + other_jobs);
    in_lanes(lanes, context.options.jobserver.as_ref(), &|| {
        // The first tasks may be fewer than the workers, which then load DXC while those tasks run.
        let started = context.executor.start_worker_if_fewer_than(lanes.min(dxc_jobs));
        if let Err(error) = started.and_then(|()| queue.work(&run)) {
            let _ = first_error.set(error);
        }
    });
    first_error.into_inner().map_or(Ok(()), Err)
}

impl Pipeline<'_> {
    fn push(&self, task: Task) {
        self.queue.push(task.priority(), task);
    }

    fn run_task(&self, task: Task) -> Result<(), DxcError> {
        match task {
            Task::Preprocess(candidates) => {
                let preprocessed = self.preprocess.run(candidates)?;
                let dxil = preprocessed.finished.iter().filter(|group| group.backend == Backend::Dxil);
                self.context.store.prefetch(dxil.map(|group| front_end::text_key(self.context, group)));
                for candidates in preprocessed.remaining {
                    self.push(Task::Preprocess(candidates));
                }
                for group in preprocessed.finished {
                    self.push(Task::FrontEnd(group));
                }
            }
            Task::FrontEnd(group) => {
                let was_built_before = self.earlier_keys(&group).next().is_some();
                match contain(front_end::run(self.context, &group, was_built_before))? {
                    Ok(front_end) => self.optimise_once(group, front_end)?,
                    Err(fault) => self.fail(&group, fault),
                }
            }
            Task::Optimise(group, front_end) => self.optimise_once(group, front_end)?,
            Task::Translate(request, spirv) => {
                let result = contain(translate::run(self.context, &request, spirv))?;
                locked(&self.finished).translations.insert(request, result);
            }
        }
        Ok(())
    }

    fn earlier_keys(&self, group: &PreprocessedGroup) -> impl Iterator<Item = Digest> {
        group.jobs.iter().filter_map(|job| self.jobs[*job].earlier)
    }

    /// Runs the optimise stage for the first group with a key, and gives its result to the others.
    fn optimise_once(&self, group: PreprocessedGroup, front_end: FrontEnd) -> Result<(), DxcError> {
        let key = front_end.module_key;
        let shared = match locked(&self.shared_modules).entry(key) {
            Slot::Vacant(slot) => {
                slot.insert(SharedModule::InProgress(Vec::new()));
                None
            }
            Slot::Occupied(slot) => match slot.into_mut() {
                SharedModule::InProgress(waiting) => {
                    waiting.push(Task::Optimise(group, front_end));
                    return Ok(());
                }
                SharedModule::Done(result) => Some(result.clone()),
            },
        };
        let is_first = shared.is_none();
        let (result, was_compiled) = match shared {
            Some(Ok(entry)) if optimise::has_current_warnings_for(&entry, &group) => (Ok(entry), false),
            // Groups with equal code may differ in their lines and in errors under `-WX`, so each gets its own failure.
            Some(Err(fault)) if key != front_end::text_key(self.context, &group) => (Err(fault), false),
            _ => match contain(self.optimise.run(&group, &front_end, self.earlier_keys(&group)))? {
                Ok(Optimised { entry, was_compiled }) => (Ok(Arc::new(entry)), was_compiled),
                Err(fault) => (Err(fault), false),
            },
        };
        let previous =
            is_first.then(|| locked(&self.shared_modules).insert(key, SharedModule::Done(result.clone())));
        if let Some(Some(SharedModule::InProgress(waiting))) = previous {
            for task in waiting {
                self.push(task);
            }
        }
        match result {
            Ok(entry) => match contain(front_end::warnings(self.context, &group, front_end, &entry))? {
                Ok(warnings) => {
                    self.succeed(&group, entry.to_product(key, group.exact, warnings), &entry, was_compiled)
                }
                Err(fault) => self.fail(&group, fault),
            },
            Err(fault) => {
                let messages = [front_end.warnings.unwrap_or_default(), fault.messages].concat();
                self.fail(&group, Fault { messages, ..fault });
            }
        }
        Ok(())
    }

    fn succeed(&self, group: &PreprocessedGroup, product: Product, entry: &CachedModule, was_compiled: bool) {
        locked(&self.finished).modules.entry(entry.code.digest).or_insert_with(|| entry.module());
        for job in group.jobs.iter().map(|job| &self.jobs[*job]).filter(|job| job.backend == Backend::Spirv) {
            if let Some(request) = TranslationRequest::new(self.context, job.shader, job.id, product.code) {
                self.request_translation(request, &entry.code);
            }
        }
        self.record(group, Ok(Arc::new(product)), &entry.extra_inputs, was_compiled);
    }

    fn fail(&self, group: &PreprocessedGroup, fault: Fault) {
        let fault = Arc::new(fault);
        self.record(group, Err(fault.clone()), &fault.extra_inputs, false);
    }

    fn record(
        &self,
        group: &PreprocessedGroup,
        result: Result<Arc<Product>, Arc<Fault>>,
        extra_inputs: &super::inputs::Inputs,
        was_compiled: bool,
    ) {
        let inputs = match extra_inputs.is_empty() {
            true => group.inputs.clone(),
            false => Arc::new(group.inputs.joined(extra_inputs, &self.context.sources)),
        };
        for &job in &group.jobs {
            let _ = self.outcomes[job].set(Outcome {
                result: result.clone(),
                inputs: inputs.clone(),
                reason: self.jobs[job].reason.clone(),
                was_compiled: was_compiled && job == group.jobs[0],
                reads_clock: group.reads_clock,
            });
        }
        self.progress.advance(group.backend, group.jobs.len());
    }

    fn request_translation(&self, request: TranslationRequest, spirv: &Blob) {
        if let Slot::Vacant(slot) = locked(&self.finished).translations.entry(request) {
            self.push(Task::Translate(slot.key().clone(), spirv.clone()));
            slot.insert(Ok(Vec::new()));
        }
    }
}
