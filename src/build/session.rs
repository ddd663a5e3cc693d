//! One build: decides what is still good, and sends the rest to DXC.

use std::collections::HashMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::entry::{Entry, HAS_VALIDATOR};
use super::history::History;
use super::index::{Index, Product, Record};
use super::inputs::Inputs;
use super::store::Store;
use super::{BuildError, Event, Fault, Observer, Options};
use crate::cache;
use crate::diagnostic::Mistake;
use crate::dxc::{self, Backend, Dxc, DxcError, Invocation};
use crate::files::shown;
use crate::manifest::{Manifest, Selected, Shader};
use crate::pack::Module;
use crate::process::{Child, Pool};
use crate::source::Sources;
use crate::{Digest, Pack};

pub(super) struct Session<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) options: &'a Options,
    pub(super) observer: Observer<'a>,
    pub(super) sources: Sources,
    pub(super) store: Store<'a>,
    pub(super) library: PathBuf,
    dxc_digest: Digest,
    /// Of the library beside DXC that signs DXIL for older versions.
    signer_digest: OnceLock<Option<Digest>>,
    pub(super) history: History,
    pub(super) pool: Pool<Child>,
}

/// A permutation that needs DXC.
pub(super) struct Job<'a> {
    pub(super) shader: &'a Shader,
    pub(super) id: u32,
    pub(super) backend: Backend,
    /// The cache key of its module from before an edit.
    pub(super) earlier: Option<Digest>,
    /// Its place among the resolved shaders.
    part: usize,
    pub(super) command: Digest,
    reason: Arc<str>,
}

impl<'a> Job<'a> {
    /// One to preprocess, with nothing known of it.
    pub(super) fn new(shader: &'a Shader, id: u32, backend: Backend) -> Self {
        let command = Digest::of_value(&shader.settings(id));
        Self { shader, id, backend, earlier: None, part: 0, command, reason: Arc::default() }
    }
}

pub(super) enum Outcome {
    Built { record: Record, may_be_recorded: bool, compiles: usize },
    Failed { fault: Fault, inputs: Arc<Inputs>, reason: Arc<str> },
}

impl Outcome {
    pub(super) fn inputs(&self) -> &Arc<Inputs> {
        match self {
            Self::Built { record, .. } => &record.inputs,
            Self::Failed { inputs, .. } => inputs,
        }
    }

    /// For what goes wrong after DXC has built it.
    pub(super) fn fail(&mut self, fault: Fault) {
        if let Self::Built { record, .. } = self {
            *self = Self::Failed { fault, inputs: record.inputs.clone(), reason: record.reason.clone() };
        }
    }
}

/// Every selected permutation's outcome.
pub(super) struct Resolved<'a> {
    /// The outcomes ascend by id.
    pub(super) shaders: Vec<(&'a Shader, Vec<(u32, Outcome)>)>,
    /// By the hash of their code.
    pub(super) modules: HashMap<Digest, Module>,
    /// The modules of permutations that have other targets, by the shader's place and the id.
    pub(super) with_targets: HashMap<(usize, u32), Arc<Module>>,
    /// What was read for DXIL.
    pub(super) other_inputs: Vec<Arc<Inputs>>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        manifest: &'a Manifest,
        options: &'a Options,
        observer: Observer<'a>,
    ) -> Result<Self, BuildError> {
        let store = Store::open(options, observer)?;
        let library = dxc::locate(options.dxc.as_deref())?.path;
        let sources = manifest.sources(&options.mounts);
        let pool = Pool::new(options.job_count(), options.jobserver.clone());
        Ok(Self {
            manifest,
            options,
            observer,
            sources,
            dxc_digest: store.local.digest_of_file(&library).map_err(DxcError::from)?,
            store,
            library,
            signer_digest: OnceLock::new(),
            history: History::default(),
            pool,
        })
    }

    pub(super) fn dxc(&self) -> Dxc<'_> {
        Dxc {
            library: &self.library,
            digest: self.dxc_digest,
            cache: &self.store.local,
            limits: self.options.limits,
            root: self.manifest.root(),
            sources: &self.sources,
        }
    }

    pub(super) fn invocation(&self, job: &Job) -> Invocation {
        let invocation = Invocation::new(&job.shader.settings(job.id), self.options.opt);
        if job.backend == Backend::Dxil { invocation.for_dxil() } else { invocation }
    }

    /// Covers every library that has a hand in the output.
    pub(super) fn compiler_digest(&self, backend: Backend) -> Digest {
        let signer = || {
            let name = format!("{DLL_PREFIX}dxil{DLL_SUFFIX}");
            self.store.local.digest_of_file(&self.library.with_file_name(name)).ok()
        };
        match backend {
            Backend::Spirv => self.dxc_digest,
            Backend::Dxil => Digest::of_value(&(self.dxc_digest, self.signer_digest.get_or_init(signer))),
        }
    }

    /// `previous` is only a quick place to find modules: one read in place of one for each.
    pub(super) fn resolve(
        &self,
        selection: &[Selected<'a>],
        backend: Backend,
        previous: Option<&Pack>,
    ) -> Result<Resolved<'a>, BuildError> {
        let modules = previous
            .filter(|_| !self.store.publishes())
            .iter()
            .flat_map(|pack| pack.modules())
            .map(|module| (module.digest(), module.with(Vec::new())))
            .collect();
        let mut resolved =
            Resolved { shaders: Vec::new(), modules, with_targets: HashMap::new(), other_inputs: Vec::new() };
        let compiler = self.compiler_digest(backend);
        let mut indexes = Vec::new();
        let mut jobs = Vec::new();
        self.store.expect(selection.iter().map(|part| self.index_key(part.shader, backend)));
        for (part, &Selected { shader, ref ids }) in selection.iter().enumerate() {
            self.require_source(shader)?;
            let mut index = Index::load(self.store.get(self.index_key(shader, backend)), compiler);
            let mut outcomes = Vec::with_capacity(ids.len());
            // After a pull, the shared cache's index knows what the local one does not.
            let mut teams = None;
            let load_teams = || Index::load(self.store.get_shared(self.index_key(shader, backend)), compiler);
            let check = |&id: &u32| {
                let command = Digest::of_value(&shader.settings(id));
                let record = index.check(id, command, &self.sources).or_else(|reason| {
                    teams.get_or_insert_with(load_teams).check(id, command, &self.sources).map_err(|_| reason)
                });
                (id, command, record)
            };
            let checked: Vec<_> = ids.iter().map(check).collect();
            let products = checked.iter().filter_map(|(_, _, record)| Some(&record.as_ref().ok()?.product));
            self.store.expect(
                products
                    .filter(|product| !resolved.modules.contains_key(&product.code))
                    .map(|product| product.key),
            );
            for (id, command, record) in checked {
                match record
                    .and_then(|record| self.fetch(&record.product, &mut resolved.modules).map(|()| record))
                {
                    Ok(record) => {
                        outcomes.push((id, Outcome::Built { record, may_be_recorded: true, compiles: 0 }))
                    }
                    Err(reason) => jobs.push(Job {
                        shader,
                        id,
                        backend,
                        earlier: index.earlier(id, command),
                        part,
                        command,
                        reason,
                    }),
                }
            }
            indexes.push(index);
            resolved.shaders.push((shader, outcomes));
        }
        if !jobs.is_empty() {
            self.run_jobs(&jobs, &mut resolved)?;
        }
        for (index, (shader, outcomes)) in indexes.into_iter().zip(&resolved.shaders) {
            let records = outcomes.iter().filter_map(|(id, outcome)| match outcome {
                Outcome::Built { record, may_be_recorded: true, .. } => Some((*id, record)),
                _ => None,
            });
            if let Some(stored) = index.updated(records, shader.ids(), compiler) {
                self.store.put(self.index_key(shader, backend), &stored);
            }
        }
        Ok(resolved)
    }

    fn run_jobs(&self, jobs: &[Job], resolved: &mut Resolved) -> Result<(), DxcError> {
        let event = if jobs[0].backend == Backend::Dxil { Event::CompilingDxil } else { Event::Compiling };
        (self.observer)(event(jobs.len()));
        let mut batches = self.batches(jobs)?;
        // A long job that starts last would leave the other cores idle.
        batches.sort_by_key(|batch| std::cmp::Reverse(batch.size));
        for (made, batch) in self.compile(jobs, &batches)?.into_iter().zip(batches) {
            let mut compiles = usize::from(made.was_compiled);
            for (job, inputs) in batch.members {
                let Job { id, part, command, ref reason, .. } = jobs[job];
                let reason = reason.clone();
                let outcome = match &made.result {
                    Ok((product, _)) => Outcome::Built {
                        record: Record { command, inputs, product: product.clone(), reason },
                        may_be_recorded: !batch.is_volatile,
                        compiles: std::mem::take(&mut compiles),
                    },
                    Err(fault) => Outcome::Failed { fault: fault.clone(), inputs, reason },
                };
                resolved.shaders[part].1.push((id, outcome));
            }
            resolved.modules.extend(made.result.map(|(_, module)| (module.digest(), module)));
        }
        resolved.shaders.iter_mut().for_each(|(_, outcomes)| outcomes.sort_by_key(|(id, _)| *id));
        Ok(())
    }

    /// Holds no absolute path of the project, so that a clone in another folder finds it.
    fn index_key(&self, shader: &Shader, backend: Backend) -> Digest {
        cache::key(
            "index",
            &(shader.name(), shader.source(), backend, self.options.opt, &self.options.mounts),
        )
    }

    /// Makes sure that `modules` has a product's module, or says why DXC is needed after all.
    fn fetch(&self, product: &Product, modules: &mut HashMap<Digest, Module>) -> Result<(), Arc<str>> {
        if HAS_VALIDATOR && !product.validated {
            return Err("only DXC's own validator had checked it".into());
        }
        let is_it = |module: &Module| {
            (module.digest(), module.reflection.digest) == (product.code, product.reflection)
        };
        if !modules.get(&product.code).is_some_and(is_it) {
            let cached = self.store.get::<Entry>(product.key).map(|entry| entry.module()).filter(is_it);
            modules.insert(product.code, cached.ok_or("its module had left the cache")?);
        }
        Ok(())
    }

    pub(super) fn require_source(&self, shader: &Shader) -> Result<(), BuildError> {
        let lookup = self.sources.lookup(shader.source());
        if !matches!(lookup.found, Ok(None)) {
            return Ok(());
        }
        let help = match shader.source().starts_with('/') && !self.sources.is_virtual(shader.source()) {
            true => "for a virtual path, add its folder to `[mounts]`".into(),
            false => format!(
                "tried {}",
                lookup.missed.iter().map(|path| shown(path)).collect::<Vec<_>>().join(", ")
            ),
        };
        let mistake = Mistake::new(
            shader.source_span.clone(),
            format!("cannot find the source of `{}`", shader.name()),
        );
        Err(self.manifest.blame(mistake.help(help)).into())
    }
}
