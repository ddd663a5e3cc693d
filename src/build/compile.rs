//! Finds each batch's module by its text or by the front end's output, or else has it made.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::entry::{Entry, HAS_VALIDATOR};
use super::index::Product;
use super::make::{Maker, Stop, Task, contain};
use super::session::{Job, Session};
use super::{Event, Fault, Opt};
use crate::dxc::{Backend, DxcError, Invocation, Step};
use crate::pack::{Blob, Module};
use crate::process::Child;
use crate::{Digest, cache, locked};

/// What became of a batch.
pub(super) struct Made {
    pub(super) result: Result<(Arc<Product>, Module), Fault>,
    pub(super) was_compiled: bool,
}

/// The entry that a batch comes to. Another batch may still be at work on it.
struct Claim {
    key: Digest,
    /// Beside those in the entry.
    warnings: String,
    was_compiled: bool,
}

/// Says that a text went through the front end. It has the key that this gave, unless there were warnings to renew.
type Lead = Option<Digest>;

struct Compiler<'a> {
    session: &'a Session<'a>,
    jobs: &'a [Job<'a>],
    maker: Maker<'a>,
    /// How many batches have each [`Batch::reach`].
    lookalikes: HashMap<Digest, usize>,
    /// Keys that some batch has taken on.
    claimed: Mutex<HashSet<Digest>>,
    entries: Mutex<HashMap<Digest, Result<Entry, Fault>>>,
}

impl Session<'_> {
    pub(super) fn compile(&self, jobs: &[Job], batches: &[Batch]) -> Result<Vec<Made>, DxcError> {
        let mut lookalikes = HashMap::new();
        batches.iter().for_each(|batch| *lookalikes.entry(batch.reach).or_default() += 1);
        let compiler = Compiler {
            session: self,
            jobs,
            maker: Maker::new(self),
            lookalikes,
            claimed: Mutex::default(),
            entries: Mutex::default(),
        };
        self.store.expect(batches.iter().filter_map(|batch| compiler.code_key(batch)));
        let claims = self.pool.map(batches, |worker, batch| {
            let claim = compiler.claim(worker, batch);
            (self.observer)(Event::Advanced(batch.members.len()));
            contain(claim)
        })?;
        let entries = locked(&compiler.entries);
        let made = claims.into_iter().map(|claim| {
            let was_compiled = claim.as_ref().is_ok_and(|claim| claim.was_compiled);
            let result = claim.and_then(|Claim { key, warnings, .. }| {
                let entry = entries[&key].as_ref().map_err(Fault::clone)?;
                let product = Product {
                    key,
                    code: entry.code.digest,
                    reflection: entry.reflection.digest,
                    validated: entry.validated,
                    warnings: (warnings + &entry.warnings).into(),
                    time: entry.time,
                };
                Ok((Arc::new(product), entry.module()))
            });
            Made { was_compiled: was_compiled && result.is_ok(), result }
        });
        Ok(made.collect())
    }
}

impl Compiler<'_> {
    fn claim(&self, worker: &mut Option<Child>, batch: &Batch) -> Result<Claim, Stop> {
        if let Some(fault) = &batch.fault {
            return Err(Stop::Permutation(fault.clone()));
        }
        let job = &self.jobs[batch.members[0].0];
        let task = &Task { job, batch, invocation: self.session.invocation(job) };
        let code_key = self.code_key(batch);
        let inputs = &batch.members[0].1;
        let exact_key = self.key(job.backend, "text", &(batch.key, inputs));
        let lead_key = cache::key("lead", &code_key.unwrap_or(exact_key));
        let lead: Option<Lead> = self.session.store.local.get(lead_key);
        let skips_front_end = job.backend == Backend::Dxil || lead.is_none() && self.front_end_can_wait(task);
        for key in lead.flatten().into_iter().chain(code_key).chain(skips_front_end.then_some(exact_key)) {
            if let Some(entry) = self.cached(worker, key, task) {
                return Ok(self.settle(key, entry?, false));
            }
        }
        let entry = match job.backend {
            Backend::Dxil => self.maker.dxil(worker, task)?,
            Backend::Spirv if skips_front_end => {
                self.session.history.keep(inputs, self.session);
                Entry {
                    origin: Some((task.invocation.clone(), inputs.clone())),
                    ..self.maker.optimise(worker, task)?
                }
            }
            Backend::Spirv => {
                let claim = self.claim_by_front_end(worker, task)?;
                // Storing the module has told of a cache that cannot be written.
                let _ =
                    self.session.store.local.put(lead_key, &claim.warnings.is_empty().then_some(claim.key));
                return Ok(claim);
            }
        };
        Ok(self.settle(code_key.filter(|_| !entry.names_a_line()).unwrap_or(exact_key), entry, true))
    }

    /// Running it now pays only where it may spare a compile, here or on a machine that shares the cache.
    fn front_end_can_wait(&self, Task { batch, invocation, .. }: &Task) -> bool {
        self.session.options.opt == Opt::Release
            && !self.session.store.is_shared()
            && !(batch.outruns_front_end || invocation.embeds_source())
            && self.lookalikes[&batch.reach] == 1
            && self.earlier_keys(batch).next().is_none()
    }

    fn earlier_keys(&self, batch: &Batch) -> impl Iterator<Item = Digest> {
        batch.members.iter().filter_map(|(job, _)| self.jobs[*job].earlier)
    }

    /// Does not wait for another batch that is at the same module.
    fn claim_by_front_end(&self, worker: &mut Option<Child>, task: &Task) -> Result<Claim, Stop> {
        let (module, warnings) = match task.invocation.embeds_source() {
            true => (None, String::new()),
            false => {
                let (module, warnings) = self.maker.step(worker, Step::FrontEnd, &task.invocation)?;
                (Some(Blob::new(&module)), warnings)
            }
        };
        let text = (module.is_none() || task.batch.outruns_front_end).then_some(task.batch.key);
        let key = self.front_end_key(&task.invocation, module.as_ref().map(|module| module.digest), text);
        let mut was_compiled = false;
        if locked(&self.claimed).insert(key) {
            let entry = self.cached(worker, key, task).unwrap_or_else(|| {
                let inherited = self.inherit(worker, task, key);
                was_compiled = inherited.is_none();
                let quick = || self.maker.quickly(worker, task, module.as_ref()?);
                let optimise = |worker| Ok::<_, Stop>(self.maker.optimise(worker, task)?.without(&warnings));
                let entry = inherited.or_else(quick).map_or_else(|| optimise(worker), Ok)?;
                self.session.store.put(key, &entry);
                Ok(entry)
            });
            locked(&self.entries).insert(key, contain(entry).map_err(Stop::Build)?);
        }
        Ok(Claim { key, warnings, was_compiled })
    }

    /// The module from before an edit, if the front end, run on the files as they were, gives `key` too.
    fn inherit(&self, worker: &mut Option<Child>, task: &Task, key: Digest) -> Option<Entry> {
        let mut seen = HashSet::new();
        self.earlier_keys(task.batch).filter(|earlier| seen.insert(*earlier)).find_map(|earlier| {
            let mut entry = self.cached(worker, earlier, task)?.ok()?;
            let (invocation, inputs) =
                entry.origin.take().filter(|(then, _)| then.options == task.invocation.options)?;
            let files = self.session.history.restore(&inputs, self.session)?;
            let (module, warnings) = self.session.dxc().rerun_front_end(worker, &invocation, &files)?;
            (self.front_end_key(&invocation, Some(Digest::of(&module)), None) == key)
                .then(|| entry.without(&warnings))
        })
    }

    /// An entry that a program without Khronos' validator stored is validated now.
    fn cached(&self, worker: &mut Option<Child>, key: Digest, task: &Task) -> Option<Result<Entry, Stop>> {
        let entry: Entry = self.session.store.get(key)?;
        if entry.validated || !HAS_VALIDATOR {
            return Some(Ok(entry));
        }
        let entry = self.maker.check(worker, &entry.code, task).map(|_| Entry { validated: true, ..entry });
        Some(entry.inspect(|entry| self.session.store.put(key, entry)))
    }

    fn settle(&self, key: Digest, entry: Entry, was_compiled: bool) -> Claim {
        if was_compiled {
            self.session.store.put(key, &entry);
        }
        locked(&self.entries).insert(key, Ok(entry));
        Claim { key, warnings: String::new(), was_compiled }
    }

    fn code_key(&self, batch: &Batch) -> Option<Digest> {
        Some(self.key(self.jobs[batch.members[0].0].backend, "code", &batch.code?))
    }

    fn front_end_key(&self, invocation: &Invocation, module: Option<Digest>, text: Option<Digest>) -> Digest {
        self.key(Backend::Spirv, "module", &(&invocation.profile, &invocation.options, module, text))
    }

    fn key(&self, backend: Backend, kind: &str, parts: &impl serde::Serialize) -> Digest {
        cache::key(kind, &(self.session.compiler_digest(backend), self.session.options.opt, parts))
    }
}
