//! Divides the selected permutations among shards. Every shard works out the same plan, whatever its cache holds.

use std::sync::Arc;

use indexmap::IndexMap;

use super::BuildError;
use super::batch::Batch;
use super::session::{Job, Session};
use crate::dxc::Backend;
use crate::manifest::Selected;
use crate::pack::{Part, Shard};
use crate::{Digest, Target, cache};

/// Permutations that stay together.
#[derive(Default)]
struct Unit {
    jobs: Vec<usize>,
    /// Bytes of preprocessed text, for the one compile that it takes.
    size: usize,
}

impl<'a> Session<'a> {
    /// Narrows `selection` to one shard.
    pub(super) fn take_shard(
        &self,
        selection: &mut [Selected<'a>],
        shard: Shard,
        unfiltered: bool,
    ) -> Result<Part, BuildError> {
        selection.iter().try_for_each(|selected| self.require_source(selected.shader))?;
        let targets: Vec<_> = selection.iter().map(|selected| self.targets(selected.shader)).collect();
        let jobs = jobs_of(selection.iter(), Backend::Spirv);
        let batches = self.batches(&jobs)?;
        let owners = assign(&units(&jobs, &batches, shard.count() as usize), jobs.len(), shard.count());

        // Without `__spirv__` a source may include other files.
        let with_dxil = selection.iter().zip(&targets).filter(|(_, targets)| targets.contains(&Target::Dxil));
        let dxil_jobs = jobs_of(with_dxil.map(|(selected, _)| selected), Backend::Dxil);
        let backend = if dxil_jobs.is_empty() { Backend::Spirv } else { Backend::Dxil };
        let inputs = [inputs_of(&jobs, &batches), inputs_of(&dxil_jobs, &self.batches(&dxil_jobs)?)];

        let permutations: Vec<_> = jobs.iter().map(|job| (job.shader.name(), job.id, job.command)).collect();
        let settings = (self.manifest.digest(), self.compiler_digest(backend), self.options.opt, targets);
        let plan = cache::key("plan", &(settings, permutations, inputs, &owners));

        let mut owners = owners.into_iter();
        selection
            .iter_mut()
            .for_each(|selected| selected.ids.retain(|_| owners.next() == Some(shard.number())));
        Ok(Part { shard, plan, unfiltered })
    }
}

fn jobs_of<'s, 'a: 's>(selection: impl Iterator<Item = &'s Selected<'a>>, backend: Backend) -> Vec<Job<'a>> {
    let ids = selection.flat_map(|selected| selected.ids.iter().map(|id| (selected.shader, *id)));
    ids.map(|(shader, id)| Job::new(shader, id, backend)).collect()
}

/// The hash of what each job read.
fn inputs_of(jobs: &[Job], batches: &[Batch]) -> Vec<Digest> {
    let mut inputs = vec![Digest::of(&[]); jobs.len()];
    // Permutations that share their inputs are hashed once.
    for members in batches.iter().flat_map(|batch| batch.members.chunk_by(|a, b| Arc::ptr_eq(&a.1, &b.1))) {
        let digest = Digest::of_value(&members[0].1);
        members.iter().for_each(|(job, _)| inputs[*job] = digest);
    }
    inputs
}

/// Batches that look alike to the front end go together, unless so many do that they would fill a shard.
fn units(jobs: &[Job], batches: &[Batch], shards: usize) -> Vec<Unit> {
    // The time of day would part them differently on each machine.
    let look = |batch: &Batch| {
        if batch.is_volatile {
            Digest::of(jobs[batch.members[0].0].shader.name().as_bytes())
        } else {
            batch.reach
        }
    };
    let mut lookalikes: IndexMap<Digest, Vec<&Batch>> = IndexMap::new();
    batches.iter().for_each(|batch| lookalikes.entry(look(batch)).or_default().push(batch));
    let unit = |batches: &[&Batch]| {
        let mut jobs: Vec<usize> =
            batches.iter().flat_map(|batch| &batch.members).map(|(job, _)| *job).collect();
        jobs.sort_unstable();
        Unit { jobs, size: batches.iter().map(|batch| batch.size).max().unwrap_or(0) + 1 }
    };
    let most = batches.len().div_ceil(shards).max(8);
    let split = |alike: &Vec<&Batch>| {
        alike.chunks(if alike[0].is_volatile { usize::MAX } else { most }).map(unit).collect::<Vec<_>>()
    };
    lookalikes.values().flat_map(split).collect()
}

/// The shard of each job. It evens out both compiles, for `build`, and permutations, for `validate`.
fn assign(units: &[Unit], jobs: usize, shards: u32) -> Vec<u32> {
    let total_size: usize = units.iter().map(|unit| unit.size).sum();
    // Shares of the two totals, over one denominator.
    let shares =
        |unit: &Unit| [unit.size as u128 * jobs as u128, unit.jobs.len() as u128 * total_size as u128];
    let mut order: Vec<&Unit> = units.iter().collect();
    // Equal ones are shuffled, or each shard would get every Nth id, and so one value of the first dimension.
    order.sort_by_cached_key(|unit| {
        (std::cmp::Reverse(shares(unit).into_iter().max()), Digest::of_value(&(unit.jobs[0] as u64)))
    });
    let mut loads = vec![[0u128; 2]; shards as usize];
    let mut owners = vec![0; jobs];
    for unit in order {
        let with_unit = |load: &[u128; 2]| [0, 1].map(|kind| load[kind] + shares(unit)[kind]);
        let strain = |load: &[u128; 2]| {
            (0..2).map(|kind| load[kind].saturating_mul(shares(unit)[kind])).fold(0, u128::saturating_add)
        };
        let (number, load) =
            (1..).zip(&mut loads).min_by_key(|(_, load)| strain(load)).expect("there is a shard");
        *load = with_unit(load);
        unit.jobs.iter().for_each(|job| owners[*job] = number);
    }
    owners
}
