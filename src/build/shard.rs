//! Divides the selected permutations among shards. Every shard works out the same plan, whatever its cache holds.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::context::Context;
use super::prune::Group;
use super::select::{self, Job};
use super::{BuildError, pipeline};
use crate::dxc::Backend;
use crate::manifest::Selected;
use crate::pack::{Part, Shard};
use crate::{Digest, cache};

/// Permutations that go to one shard together.
struct Bundle {
    jobs: Vec<usize>,
    /// Bytes of text, for the one compile that it takes.
    size: usize,
}

/// Narrows `selection` to one shard.
pub(super) fn narrow(
    context: &Context,
    selection: &mut [Selected],
    shard: Shard,
    unfiltered: bool,
) -> Result<Part, BuildError> {
    let (mut jobs, mut dxil_jobs, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    for &mut Selected { shader, ref ids } in &mut *selection {
        select::require_source(context, shader)?;
        targets.push(select::targets(context, shader));
        for backend in select::backends(context, shader) {
            let list = if backend == Backend::Dxil { &mut dxil_jobs } else { &mut jobs };
            list.extend(ids.iter().map(|id| Job::new(shader, *id, backend)));
        }
    }
    let groups = pipeline::preprocess_only(context, &jobs)?;
    let owners = assign(&bundles(&groups, shard.count() as usize), jobs.len(), shard.count());

    // Without `__spirv__` a source may include other files.
    let dxil_groups = pipeline::preprocess_only(context, &dxil_jobs)?;
    let inputs: Vec<_> = groups
        .iter()
        .chain(&dxil_groups)
        .map(|(jobs, group)| (jobs, Digest::of_value(&group.inputs)))
        .collect();
    let compiler = context.compiler_digest(if dxil_jobs.is_empty() { Backend::Spirv } else { Backend::Dxil });
    let settings = (context.manifest.digest(), compiler, context.options.opt, targets);
    let permutations: Vec<_> = jobs.iter().map(|job| (job.shader.name(), job.id, job.settings)).collect();
    let plan = cache::key("plan", &(settings, permutations, inputs, &owners));

    let mut owners = owners.into_iter();
    for selected in selection {
        selected.ids.retain(|_| owners.next() == Some(shard.number()));
    }
    Ok(Part { shard, plan, unfiltered })
}

/// Groups that share a module go together, unless so many do that they would fill a shard.
fn bundles(groups: &[(Vec<usize>, Group)], shards: usize) -> Vec<Bundle> {
    let mut lookalikes: IndexMap<Digest, Vec<&(Vec<usize>, Group)>> = IndexMap::new();
    for member @ (_, group) in groups {
        lookalikes.entry(group.module_input()).or_default().push(member);
    }
    let most = groups.len().div_ceil(shards).max(8);
    let mut bundles = Vec::new();
    for alike in lookalikes.values().flat_map(|alike| alike.chunks(most)) {
        let mut jobs: Vec<usize> = alike.iter().flat_map(|(jobs, _)| jobs).copied().collect();
        jobs.sort_unstable();
        bundles.push(Bundle { jobs, size: alike[0].1.size + 1 });
    }
    bundles
}

/// The shard of each job. It evens out both compiles, for `build`, and permutations, for `validate`.
fn assign(bundles: &[Bundle], jobs: usize, shards: u32) -> Vec<u32> {
    let total_size: usize = bundles.iter().map(|bundle| bundle.size).sum();
    // These are a bundle's shares of the two totals, over one denominator.
    let shares = |bundle: &Bundle| {
        [bundle.size as u128 * jobs as u128, bundle.jobs.len() as u128 * total_size as u128]
    };
    let mut order: Vec<&Bundle> = bundles.iter().collect();
    // Equal bundles are shuffled, or each shard would get every Nth id, and so one value of the first dimension.
    order.sort_by_cached_key(|bundle| {
        (Reverse(shares(bundle).into_iter().max()), Digest::of_value(&(bundle.jobs[0] as u64)))
    });
    let mut loads = vec![[0u128; 2]; shards as usize];
    let mut owners = vec![0; jobs];
    for bundle in order {
        let [size, count] = shares(bundle);
        // A load counts for as much as the bundle would add to it.
        let weighted =
            |load: &[u128; 2]| load[0].saturating_mul(size).saturating_add(load[1].saturating_mul(count));
        let (number, load) =
            (1..).zip(&mut loads).min_by_key(|(_, load)| weighted(load)).expect("there is a shard");
        *load = [load[0] + size, load[1] + count];
        for &job in &bundle.jobs {
            owners[job] = number;
        }
    }
    owners
}
