//! The select stage: finds the permutations whose last outcome still holds, and lists the others as jobs.
//!
//! Its cache entry is a shader's [`Index`]. A record there holds while the settings, the DXC library and every
//! file that DXC asked for are the same.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::BuildError;
use super::cached_module::CachedModule;
use super::check::HAS_VALIDATOR;
use super::context::Context;
use super::index::{Index, Record, StoredIndex};
use super::outcome::{Outcome, Product};
use crate::diagnostic::Mistake;
use crate::dxc::Backend;
use crate::manifest::{Selected, Shader};
use crate::pack::Module;
use crate::{Digest, Pack, Target, cache};

/// A permutation that needs DXC on one back end.
pub(super) struct Job<'a> {
    pub(super) shader: &'a Shader,
    pub(super) id: u32,
    pub(super) backend: Backend,
    /// The hash of its settings.
    pub(super) settings: Digest,
    /// Why its record does not hold.
    pub(super) reason: Arc<str>,
}

impl<'a> Job<'a> {
    /// A job of which no earlier build is known.
    pub(super) fn new(shader: &'a Shader, id: u32, backend: Backend) -> Self {
        let settings = Digest::of_value(&shader.settings(id));
        Self { shader, id, backend, settings, reason: Arc::default() }
    }
}

/// Where a permutation's outcome comes from.
pub(super) enum PlanEntry {
    Recorded(Record),
    /// The index of its job.
    Pending(usize),
}

/// One shader's selected permutations on one back end, in the order of their ids.
pub(super) struct BackendPlan {
    backend: Backend,
    index: Index,
    pub(super) entries: Vec<PlanEntry>,
}

pub(super) struct ShaderPlan<'a> {
    pub(super) shader: &'a Shader,
    pub(super) ids: Vec<u32>,
    pub(super) spirv: BackendPlan,
    pub(super) dxil: Option<BackendPlan>,
}

/// The output of this stage.
pub(super) struct Plan<'a> {
    pub(super) shaders: Vec<ShaderPlan<'a>>,
    pub(super) jobs: Vec<Job<'a>>,
    /// The modules of the recorded permutations, by the hash of their code.
    pub(super) modules: HashMap<Digest, Module>,
}

/// The last build's pack, which may still be being read.
///
/// It is only a quick place to find modules: it takes one read, where the cache takes one for each.
pub(super) type PreviousPack<'p> = &'p dyn Fn() -> Option<&'p Pack>;

pub(super) fn run<'a>(
    context: &Context,
    selection: Vec<Selected<'a>>,
    previous: PreviousPack,
) -> Result<Plan<'a>, BuildError> {
    let index_keys = |&Selected { shader, .. }: &Selected<'a>| {
        backends(context, shader).into_iter().map(move |backend| index_key(context, shader, backend))
    };
    context.store.prefetch(selection.iter().flat_map(index_keys));
    let mut plan = Plan { shaders: Vec::new(), jobs: Vec::new(), modules: HashMap::new() };
    let mut looked_up = Vec::new();
    for Selected { shader, ids } in &selection {
        require_source(context, shader)?;
        looked_up.extend(
            backends(context, shader).into_iter().map(|backend| look_up(context, shader, ids, backend)),
        );
    }

    // A module must pass through the store to reach a shared cache that is being filled.
    if let Some(pack) = previous().filter(|_| !context.store.publishes()) {
        plan.modules.extend(pack.modules().iter().map(|module| (module.digest(), module.with(Vec::new()))));
    }
    let records = looked_up.iter().flat_map(|found| &found.records);
    let products = records.filter_map(|(_, record)| Some(&record.as_ref().ok()?.product));
    let absent = products.filter(|product| !plan.modules.contains_key(&product.code));
    context.store.prefetch(absent.map(|product| product.key));

    let mut looked_up = looked_up.into_iter().peekable();
    for Selected { shader, ids } in selection {
        let mut next_plan = |backend| {
            let found = looked_up.next_if(|found| found.backend == backend)?;
            Some(plan_backend(context, &mut plan, shader, &ids, found))
        };
        let spirv = next_plan(Backend::Spirv).expect("every shader has SPIR-V");
        let dxil = next_plan(Backend::Dxil);
        plan.shaders.push(ShaderPlan { shader, ids, spirv, dxil });
    }
    Ok(plan)
}

/// What the manifest, the options and `--emit` ask for beside SPIR-V.
pub(super) fn targets(context: &Context, shader: &Shader) -> BTreeSet<Target> {
    let emitted =
        context.options.output.iter().flat_map(|output| &output.emit).filter_map(|kind| kind.target());
    shader.targets().iter().chain(&context.options.targets).copied().chain(emitted).collect()
}

/// DXC makes DXIL from the source, which may read differently without `__spirv__`.
pub(super) fn backends(context: &Context, shader: &Shader) -> Vec<Backend> {
    match targets(context, shader).contains(&Target::Dxil) {
        true => vec![Backend::Spirv, Backend::Dxil],
        false => vec![Backend::Spirv],
    }
}

/// What a shader's index says of its selected permutations on one back end.
struct IndexLookup {
    backend: Backend,
    index: Index,
    /// For each id, the hash of its settings, and its record or the reason why none holds.
    records: Vec<(Digest, Result<Record, Arc<str>>)>,
}

fn look_up(context: &Context, shader: &Shader, ids: &[u32], backend: Backend) -> IndexLookup {
    let Context { store, sources, .. } = context;
    let (key, compiler) = (index_key(context, shader, backend), context.compiler_digest(backend));
    let mut index = Index::load(store.get(key), compiler);
    // After a pull, the shared cache's index knows what the local one does not.
    let mut shared_index = None;
    let mut records = Vec::with_capacity(ids.len());
    for &id in ids {
        let settings = Digest::of_value(&shader.settings(id));
        let record = index.check(id, settings, sources).or_else(|reason| {
            let shared = shared_index.get_or_insert_with(|| Index::load(store.get_shared(key), compiler));
            shared.check(id, settings, sources).map_err(|_| reason)
        });
        records.push((settings, record));
    }
    IndexLookup { backend, index, records }
}

/// Adds the modules of the records that hold to the plan, and a job for each other permutation.
fn plan_backend<'a>(
    context: &Context,
    plan: &mut Plan<'a>,
    shader: &'a Shader,
    ids: &[u32],
    IndexLookup { backend, index, records }: IndexLookup,
) -> BackendPlan {
    let mut entries = Vec::with_capacity(ids.len());
    for (&id, (settings, record)) in ids.iter().zip(records) {
        match record
            .and_then(|record| fetch_module(context, &record.product, &mut plan.modules).map(|()| record))
        {
            Ok(record) => entries.push(PlanEntry::Recorded(record)),
            Err(reason) => {
                entries.push(PlanEntry::Pending(plan.jobs.len()));
                plan.jobs.push(Job { shader, id, backend, settings, reason });
            }
        }
    }
    BackendPlan { backend, index, entries }
}

/// Makes sure that `modules` has a product's module, or says why DXC is needed after all.
fn fetch_module(
    context: &Context,
    product: &Product,
    modules: &mut HashMap<Digest, Module>,
) -> Result<(), Arc<str>> {
    if HAS_VALIDATOR && !product.is_validated {
        return Err("only DXC's own validator had checked it".into());
    }
    let is_wanted =
        |module: &Module| (module.digest(), module.reflection.digest) == (product.code, product.reflection);
    if !modules.get(&product.code).is_some_and(is_wanted) {
        let cached =
            context.store.get::<CachedModule>(product.key).map(|entry| entry.module()).filter(is_wanted);
        modules.insert(product.code, cached.ok_or("its module had left the cache")?);
    }
    Ok(())
}

impl BackendPlan {
    /// Gives each permutation's outcome, and the shader's index with its key if that has new records.
    ///
    /// `finished` has the outcome of each job.
    pub(super) fn into_outcomes(
        self,
        context: &Context,
        shader: &Shader,
        ids: &[u32],
        jobs: &[Job],
        finished: &[Outcome],
    ) -> (Vec<Outcome>, Option<(Digest, StoredIndex)>) {
        let (mut outcomes, mut news) = (Vec::with_capacity(ids.len()), Vec::new());
        for (&id, entry) in ids.iter().zip(self.entries) {
            match entry {
                PlanEntry::Recorded(record) => {
                    // The record may come from another id, or from the shared cache.
                    if !self.index.has(id, &record) {
                        news.push((id, record.clone()));
                    }
                    let Record { inputs, product, reason, .. } = record;
                    outcomes.push(Outcome {
                        result: Ok(product),
                        inputs,
                        reason,
                        was_compiled: false,
                        reads_clock: false,
                    });
                }
                PlanEntry::Pending(job) => {
                    if let Outcome { result: Ok(product), inputs, reason, reads_clock: false, .. } =
                        finished[job].clone()
                    {
                        news.push((id, Record { settings: jobs[job].settings, inputs, product, reason }));
                    }
                    outcomes.push(finished[job].clone());
                }
            }
        }
        let stored = self.index.updated(news, shader.ids(), context.compiler_digest(self.backend));
        (outcomes, stored.map(|stored| (index_key(context, shader, self.backend), stored)))
    }
}

/// The key holds no absolute path of the project, so that a clone in another folder finds the index.
fn index_key(context: &Context, shader: &Shader, backend: Backend) -> Digest {
    let options = context.options;
    cache::key("index", &(shader.name(), shader.source(), backend, options.opt, &options.mounts))
}

pub(super) fn require_source(context: &Context, shader: &Shader) -> Result<(), BuildError> {
    let lookup = context.sources.lookup(shader.source());
    if !matches!(lookup.found, Ok(None)) {
        return Ok(());
    }
    let help = match shader.source().starts_with('/') && !context.sources.is_virtual(shader.source()) {
        true => "for a virtual path, add its folder to `[mounts]`".into(),
        false => lookup.describe_misses(),
    };
    let mistake =
        Mistake::new(shader.source_span.clone(), format!("cannot find the source of `{}`", shader.name()));
    Err(context.manifest.blame(mistake.help(help)).into())
}
