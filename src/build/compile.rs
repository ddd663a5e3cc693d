//! Takes each batch through the front end, then through the optimiser unless the cache knows the result.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::index::Product;
use super::session::{Job, Session};
use super::{Event, FailureKind, Fault};
use crate::dxc::{DxcError, Invocation, Step};
use crate::pack::{Blob, Module};
use crate::process::Child;
use crate::spirv::{self, SpirvError};
use crate::{Digest, cache, locked};

/// Whether this program links Khronos' validator. Without it, DXC's own copy runs.
pub(super) const HAS_VALIDATOR: bool = cfg!(feature = "spirv-tools");

/// A module as the cache holds it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    spirv: Blob,
    reflection: Blob,
    validated: bool,
    /// What DXC said after the front end, which names no line.
    late_warnings: String,
    time: Duration,
}

impl Entry {
    pub(super) fn module(&self) -> Module {
        Module::new(self.spirv.clone(), self.reflection.clone())
    }
}

impl Serialize for Blob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_bytes::ByteBuf::deserialize(deserializer).map(|bytes| Self::new(&bytes))
    }
}

/// What became of a batch.
pub(super) struct Made {
    pub(super) result: Result<(Arc<Product>, Module), Fault>,
    pub(super) was_compiled: bool,
}

enum Stop {
    Permutation(Fault),
    Build(DxcError),
}

impl From<SpirvError> for Stop {
    fn from(error: SpirvError) -> Self {
        Self::Permutation(Fault {
            kind: FailureKind::Invalid,
            messages: format!("error: DXC's SPIR-V is invalid: {error}").into(),
        })
    }
}

/// Tells a permutation's failure from the build's.
fn contain<T>(result: Result<T, Stop>) -> Result<Result<T, Fault>, DxcError> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Permutation(fault)) => Ok(Err(fault)),
        Err(Stop::Build(error)) => Err(error),
    }
}

struct FrontEnd {
    /// Of the module's cache entry.
    key: Digest,
    module: Option<Blob>,
    warnings: String,
}

struct Compiler<'a> {
    session: &'a Session<'a>,
    /// Front-end outputs that some batch has taken on.
    claimed: Mutex<HashSet<Digest>>,
    entries: Mutex<HashMap<Digest, Result<Entry, Fault>>>,
    /// Reflections of modules that passed, by module and options.
    checked: Mutex<HashMap<Digest, Blob>>,
}

impl Session<'_> {
    pub(super) fn compile(&self, jobs: &[Job], batches: &[Batch]) -> Result<Vec<Made>, DxcError> {
        let compiler = Compiler {
            session: self,
            claimed: Mutex::default(),
            entries: Mutex::default(),
            checked: Mutex::default(),
        };
        let started = self.pool.map(batches, |worker, batch| {
            let started = compiler.start(worker, &jobs[batch.members[0].0], batch);
            (self.observer)(Event::Advanced(batch.members.len()));
            contain(started)
        })?;
        let entries = locked(&compiler.entries);
        let made = started.into_iter().map(|started| {
            let was_compiled = started.as_ref().is_ok_and(|(_, was_compiled)| *was_compiled);
            let result = started.and_then(|(FrontEnd { key, warnings, .. }, _)| {
                let entry = entries[&key].as_ref().map_err(Fault::clone)?;
                let warnings = (warnings + &entry.late_warnings).into();
                let product = Product {
                    key,
                    spirv: entry.spirv.digest,
                    reflection: entry.reflection.digest,
                    validated: entry.validated,
                    warnings,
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
    /// Also says whether it ran the optimiser. It does not wait for another batch that is at the same module.
    fn start(&self, worker: &mut Option<Child>, job: &Job, batch: &Batch) -> Result<(FrontEnd, bool), Stop> {
        if let Some(fault) = &batch.fault {
            return Err(Stop::Permutation(fault.clone()));
        }
        let invocation = self.session.invocation(job);
        let mut front_end = self.front_end(worker, &invocation, batch)?;
        let mut was_compiled = false;
        if locked(&self.claimed).insert(front_end.key) {
            let entry = match self.session.store.get::<Entry>(front_end.key) {
                Some(entry) if entry.validated || !HAS_VALIDATOR => Ok(entry),
                cached => {
                    was_compiled = cached.is_none();
                    let entry = match cached {
                        Some(entry) => self
                            .check(&entry.spirv, job, &invocation)
                            .map(|_| Entry { validated: true, ..entry })
                            .map_err(Stop::from),
                        None => self
                            .quickly(worker, job, &invocation, &front_end, batch)
                            .map_or_else(|| self.optimise(worker, job, &invocation, &front_end), Ok),
                    };
                    entry.inspect(|entry| self.session.store.put(front_end.key, entry))
                }
            };
            locked(&self.entries).insert(front_end.key, contain(entry).map_err(Stop::Build)?);
        }
        front_end.module = None;
        Ok((front_end, was_compiled))
    }

    fn front_end(
        &self,
        worker: &mut Option<Child>,
        invocation: &Invocation,
        batch: &Batch,
    ) -> Result<FrontEnd, Stop> {
        let (module, warnings) = match invocation.embeds_source() {
            true => (None, String::new()),
            false => self
                .step(worker, Step::FrontEnd, invocation)
                .map(|(module, warnings)| (Some(Blob::new(&module)), warnings))?,
        };
        let text = (module.is_none() || batch.outruns_front_end).then_some(batch.key);
        let Session { dxc_digest, options, .. } = self.session;
        let parts = (
            dxc_digest,
            options.opt,
            &invocation.profile,
            &invocation.options,
            module.as_ref().map(|module| module.digest),
            text,
        );
        Ok(FrontEnd { key: cache::key("module", &parts), module, warnings })
    }

    /// `None` leaves the module to the full pipeline.
    #[cfg(feature = "spirv-tools")]
    fn quickly(
        &self,
        worker: &mut Option<Child>,
        job: &Job,
        invocation: &Invocation,
        front_end: &FrontEnd,
        batch: &Batch,
    ) -> Option<Entry> {
        // DXC acts on these after its front end, and without validation nothing shows that the short list sufficed.
        const LATE_OPTIONS: [&str; 7] =
            ["O", "Vd", "fspv-fix-", "fspv-flatten-", "fspv-preserve-", "fspv-reduce-", "pack-optimized"];
        let needs_dxc = batch.outruns_front_end
            || invocation.profile.starts_with("lib")
            || LATE_OPTIONS.iter().any(|name| invocation.has(name));
        let module = front_end
            .module
            .as_ref()
            .filter(|_| self.session.options.opt == super::Opt::Fast && !needs_dxc)?;
        let start = Instant::now();
        let spirv = Blob::new(bytemuck::cast_slice(&crate::dxc::Dxc::legalise(
            worker,
            module.words(),
            target(job, invocation),
        )?));
        Some(Entry {
            reflection: self.check(&spirv, job, invocation).ok()?,
            spirv,
            validated: true,
            late_warnings: String::new(),
            time: start.elapsed(),
        })
    }

    #[cfg(not(feature = "spirv-tools"))]
    fn quickly(
        &self,
        _: &mut Option<Child>,
        _: &Job,
        _: &Invocation,
        _: &FrontEnd,
        _: &Batch,
    ) -> Option<Entry> {
        None
    }

    fn optimise(
        &self,
        worker: &mut Option<Child>,
        job: &Job,
        invocation: &Invocation,
        front_end: &FrontEnd,
    ) -> Result<Entry, Stop> {
        let start = Instant::now();
        // A debug module records its arguments, so it gets none that `show` does not print.
        let step = if HAS_VALIDATOR && !invocation.embeds_source() {
            Step::CompileUnvalidated
        } else {
            Step::Compile
        };
        let (bytes, warnings) = self.step(worker, step, invocation)?;
        let mut spirv = Blob::new(&bytes);
        if invocation.embeds_source() {
            let text_of =
                |name: &str| self.session.sources.lookup(name).source().map(|source| source.text.clone());
            spirv = Blob::new(bytemuck::cast_slice(&spirv::embed_sources(spirv.words(), text_of)?));
        }
        let late_warnings = warnings.strip_prefix(&front_end.warnings).unwrap_or(&warnings).into();
        Ok(Entry {
            reflection: self.check(&spirv, job, invocation)?,
            spirv,
            validated: HAS_VALIDATOR,
            late_warnings,
            time: start.elapsed(),
        })
    }

    fn step(
        &self,
        worker: &mut Option<Child>,
        step: Step,
        invocation: &Invocation,
    ) -> Result<(Vec<u8>, String), Stop> {
        let output = self
            .session
            .dxc()
            .run(worker, step, invocation)
            .map_err(Stop::Build)?
            .map_err(|death| Stop::Permutation(death.into()))?;
        let kind = if output.messages.contains("generated SPIR-V is invalid") {
            FailureKind::Invalid
        } else {
            FailureKind::Error
        };
        match output.bytes {
            Some(bytes) => Ok((bytes, output.messages)),
            None => Err(Stop::Permutation(Fault { kind, messages: output.messages.into() })),
        }
    }

    /// Validates a module and gives its reflection, once for each distinct module.
    #[cfg_attr(not(feature = "spirv-tools"), allow(unused_variables))]
    fn check(&self, module: &Blob, job: &Job, invocation: &Invocation) -> Result<Blob, SpirvError> {
        let key = Digest::of_value(&(module.digest, &invocation.options));
        if let Some(reflection) = locked(&self.checked).get(&key) {
            return Ok(reflection.clone());
        }
        #[cfg(feature = "spirv-tools")]
        if !invocation.has("Vd") {
            spirv::tools::validate(module.words(), target(job, invocation))?;
        }
        let reflection = serde_json::to_vec(&spirv::reflect(module.words())?).expect("reflection serialises");
        Ok(locked(&self.checked).entry(key).or_insert(Blob::new(&reflection)).clone())
    }
}

/// The layout rules follow the flag, as they do in DXC.
#[cfg(feature = "spirv-tools")]
fn target(job: &Job, invocation: &Invocation) -> spirv::tools::Target {
    let scalar_layout = invocation.has("fvk-use-scalar-layout") || invocation.has("fvk-use-dx-layout");
    spirv::tools::Target {
        vulkan: job.shader.settings(job.id).vulkan,
        scalar_layout,
        relaxed_layout: !scalar_layout && !invocation.has("fvk-use-gl-layout"),
    }
}
