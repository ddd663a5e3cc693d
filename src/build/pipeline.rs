//! Leads the jobs through the stages from preprocess to translate, on every core.
//!
//! Each task works on one input, and adds the tasks that follow from it. No stage waits for another
//! to finish, and no thread waits for a module that another is making.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::context::Context;
use super::front_end;
use super::inputs::Inputs;
use super::noisy_lines::NoisyLines;
use super::optimise::{OptimiseStage, Optimised};
use super::outcome::{Fault, Outcome, Product};
use super::preprocess::{PreprocessStage, Preprocessed};
use super::progress::ProgressCounter;
use super::prune::{self, Group};
use super::select::{Job, Plan, PlanEntry};
use super::translate::{self, TranslationRequest};
use super::unreached::UnreachedCheck;
use crate::dxc::{Backend, DxcError};
use crate::pack::{Blob, Module, Translation};
use crate::process::{OnceMap, Queue, Turn, contain, in_lanes};
use crate::{Digest, locked};

/// Beyond this many bytes of texts that wait for their compile, a new one is compiled at once.
const MAX_WAITING_BYTES: usize = 256 << 20;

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
    /// Preprocesses and prunes the first of these jobs.
    Preprocess(Vec<usize>),
    /// Gives a group, and these jobs of it, a module and warnings.
    Compile(Box<Group>, Vec<usize>),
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
            Self::Compile(group, _) => match group.backend {
                Backend::Spirv => Priority::CompileSpirv { size: group.size },
                Backend::Dxil => Priority::CompileDxil { size: group.size },
            },
            Self::Translate(_, spirv) => Priority::Translate { size: spirv.bytes().len() },
        }
    }
}

/// What became of a group.
#[derive(Clone)]
struct GroupResult {
    result: Result<Arc<Product>, Arc<Fault>>,
    inputs: Arc<Inputs>,
    reads_clock: bool,
}

/// What the first group with a module's key leaves for the others. It is `None` after a failure that may be its own.
type SharedModule = Option<Result<Optimised, Fault>>;

struct Pipeline<'a> {
    context: &'a Context<'a>,
    jobs: &'a [Job<'a>],
    queue: Queue<Priority, Task>,
    waiting_bytes: AtomicUsize,
    preprocess: PreprocessStage<'a>,
    unreached: UnreachedCheck<'a>,
    optimise: OptimiseStage<'a>,
    progress: ProgressCounter<'a>,
    /// By their exact hashes. The jobs of later preprocessor runs wait here.
    groups: OnceMap<Digest, GroupResult, Vec<usize>>,
    /// By their keys.
    modules: OnceMap<Digest, SharedModule, (Box<Group>, Vec<usize>)>,
    outcomes: Vec<OnceLock<Outcome>>,
    /// The translations are empty until their tasks have run.
    finished: Mutex<Finished>,
}

pub(super) fn run(context: &Context, plan: &Plan) -> Result<Finished, DxcError> {
    let (jobs, noisy_lines) = (&plan.jobs[..], NoisyLines::default());
    let pipeline = Pipeline {
        context,
        jobs,
        queue: Queue::new(),
        waiting_bytes: AtomicUsize::new(0),
        preprocess: PreprocessStage::new(context, jobs),
        unreached: UnreachedCheck::new(context, &noisy_lines),
        optimise: OptimiseStage::new(context, &noisy_lines),
        progress: ProgressCounter::start(context.observer, jobs),
        groups: OnceMap::new(),
        modules: OnceMap::new(),
        outcomes: jobs.iter().map(|_| OnceLock::new()).collect(),
        finished: Mutex::default(),
    };
    for candidates in pipeline.preprocess.first_runs() {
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
    pipeline.unreached.save();
    let mut finished = std::mem::take(&mut *locked(&pipeline.finished));
    // A compile counts for the first job with its module, whichever job happened to start it.
    let mut compiled = pipeline.optimise.take_compiled_keys();
    for outcome in pipeline.outcomes {
        let outcome = outcome.into_inner().expect("every job is in a group");
        let was_compiled = outcome.result.as_ref().is_ok_and(|product| compiled.remove(&product.key));
        finished.outcomes.push(Outcome { was_compiled, ..outcome });
    }
    Ok(finished)
}

/// Only preprocesses and prunes. It gives each run's jobs and group, in the order of their first jobs.
pub(super) fn preprocess_only(context: &Context, jobs: &[Job]) -> Result<Vec<(Vec<usize>, Group)>, DxcError> {
    let stage = PreprocessStage::new(context, jobs);
    let (queue, groups) = (Queue::new(), Mutex::new(Vec::new()));
    for candidates in stage.first_runs() {
        queue.push((), candidates);
    }
    run_queue(context, &queue, jobs.len(), 0, |candidates| {
        let Preprocessed { text, jobs, remaining } = stage.run(candidates)?;
        for candidates in remaining {
            queue.push((), candidates);
        }
        let exact = text.exact_digest();
        let mut group = prune::run(context, text, exact, None)?;
        if let Some(pruned) = &mut group.pruned {
            pruned.invocation.text = None;
        }
        locked(&groups).push((jobs, group));
        Ok(())
    })?;
    let mut groups = std::mem::take(&mut *locked(&groups));
    groups.sort_by_key(|(jobs, _)| jobs[0]);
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
        if let Task::Compile(group, _) = &task {
            self.waiting_bytes.fetch_add(group.size, Ordering::Relaxed);
        }
        self.queue.push(task.priority(), task);
    }

    fn run_task(&self, task: Task) -> Result<(), DxcError> {
        match task {
            Task::Preprocess(candidates) => self.preprocess(candidates),
            Task::Compile(group, jobs) => {
                self.waiting_bytes.fetch_sub(group.size, Ordering::Relaxed);
                self.compile(group, jobs)
            }
            Task::Translate(request, spirv) => {
                let result = contain(translate::run(self.context, &request, spirv))?;
                locked(&self.finished).translations.insert(request, result);
                Ok(())
            }
        }
    }

    fn preprocess(&self, candidates: Vec<usize>) -> Result<(), DxcError> {
        let Preprocessed { text, jobs, remaining } = self.preprocess.run(candidates)?;
        for candidates in remaining {
            self.push(Task::Preprocess(candidates));
        }
        let exact = text.exact_digest();
        match self.groups.ask(exact, jobs) {
            Turn::Waiting => {}
            Turn::Done(result, jobs) => self.record(&jobs, &result),
            Turn::First(jobs) => {
                let group = Box::new(prune::run(self.context, text, exact, Some(&self.unreached))?);
                if let Some(fault) = &group.fault {
                    self.finish(&group, jobs, Err(fault.clone()))?;
                } else if self.waiting_bytes.load(Ordering::Relaxed) > MAX_WAITING_BYTES {
                    self.compile(group, jobs)?;
                } else {
                    self.push(Task::Compile(group, jobs));
                }
            }
        }
        Ok(())
    }

    /// Runs the optimise stage for the first group with a key, and gives its result to the others.
    fn compile(&self, group: Box<Group>, jobs: Vec<usize>) -> Result<(), DxcError> {
        let key = self.optimise.key(&group);
        match self.modules.ask(key, (group, jobs)) {
            Turn::Waiting => Ok(()),
            Turn::Done(Some(result), (group, jobs)) => self.finish(&group, jobs, result),
            Turn::Done(None, (group, jobs)) => self.finish(&group, jobs, contain(self.optimise.run(&group))?),
            Turn::First((group, jobs)) => {
                let result = contain(self.optimise.run(&group))?;
                let holds_for_all = match &result {
                    Ok(optimised) => optimised.key == key,
                    Err(fault) => fault.is_at_limit(),
                };
                for (other, jobs) in self.modules.finish(key, holds_for_all.then(|| result.clone())) {
                    self.push(Task::Compile(other, jobs));
                }
                self.finish(&group, jobs, result)
            }
        }
    }

    /// Gives a group its warnings, and all its jobs their outcomes.
    fn finish(
        &self,
        group: &Group,
        jobs: Vec<usize>,
        optimised: Result<Optimised, Fault>,
    ) -> Result<(), DxcError> {
        let with_extra = |extra_inputs: &Inputs| match extra_inputs.is_empty() {
            true => group.inputs.clone(),
            false => Arc::new(group.inputs.joined(extra_inputs, &self.context.sources)),
        };
        let with_warnings = match optimised {
            Ok(optimised) => contain(front_end::run(self.context, group, &optimised.module))?
                .map(|warnings| (optimised, warnings)),
            Err(fault) => Err(fault),
        };
        let (inputs, result) = match with_warnings {
            Ok((Optimised { key, module }, warnings)) => {
                locked(&self.finished).modules.entry(module.code.digest).or_insert_with(|| module.module());
                (
                    with_extra(&module.extra_inputs),
                    Ok(Arc::new(module.to_product(key, group.exact, warnings))),
                )
            }
            Err(fault) => (with_extra(&fault.extra_inputs), Err(Arc::new(fault))),
        };
        let result = GroupResult { result, inputs, reads_clock: group.reads_clock };
        for jobs in [jobs].into_iter().chain(self.groups.finish(group.exact, result.clone())) {
            self.record(&jobs, &result);
        }
        Ok(())
    }

    /// `jobs` are those of one preprocessor run.
    fn record(&self, jobs: &[usize], GroupResult { result, inputs, reads_clock }: &GroupResult) {
        let Job { shader, id, backend, .. } = self.jobs[jobs[0]];
        if let (Ok(product), Backend::Spirv) = (result, backend)
            && let Some(request) = TranslationRequest::new(self.context, shader, id, product.code)
        {
            let spirv = locked(&self.finished).modules[&product.code].code.clone();
            self.request_translation(request, &spirv);
        }
        for &job in jobs {
            let _ = self.outcomes[job].set(Outcome {
                result: result.clone(),
                inputs: inputs.clone(),
                reason: self.jobs[job].reason.clone(),
                was_compiled: false,
                reads_clock: *reads_clock,
            });
        }
        self.progress.advance(backend, jobs.len());
    }

    fn request_translation(&self, request: TranslationRequest, spirv: &Blob) {
        if let Entry::Vacant(slot) = locked(&self.finished).translations.entry(request) {
            self.push(Task::Translate(slot.key().clone(), spirv.clone()));
            slot.insert(Ok(Vec::new()));
        }
    }
}
