//! Picks the best tuning of each permutation from the timings of them all.

use indexmap::IndexMap;

use super::{Estimate, Timings};
use crate::manifest::{Choices, Manifest, Winner};
use crate::permutation::Values;

fn choices(values: Values) -> Choices {
    values.iter().map(|(name, value)| (name.into(), value.clone())).collect()
}

/// The geometric mean, so that a large case does not drown a small one.
fn overall(cases: &[Estimate]) -> Estimate {
    let mean = |part: fn(&Estimate) -> f64| {
        (cases.iter().map(|case| part(case).max(1.0).ln()).sum::<f64>() / cases.len() as f64).exp()
    };
    Estimate {
        median_ns: mean(|case| case.median_ns),
        low_ns: mean(|case| case.low_ns),
        high_ns: mean(|case| case.high_ns),
        samples: cases.iter().map(|case| case.samples).sum(),
    }
}

/// `timings` are those of [`Manifest::with_tuning_searched`] of `manifest`. The default wins any tie that it is in.
pub fn winners(manifest: &Manifest, timings: &Timings) -> Vec<Winner> {
    let mut contests: IndexMap<(&str, u32), IndexMap<u32, Vec<Estimate>>> = IndexMap::new();
    for measurement in &timings.measurements {
        let Some(shader) =
            manifest.shader(&measurement.shader).filter(|shader| shader.tuning_space().0.size() > 1)
        else {
            continue;
        };
        let stride = shader.space().size();
        contests
            .entry((shader.name(), measurement.id % stride))
            .or_default()
            .entry(measurement.id / stride)
            .or_default()
            .push(measurement.estimate);
    }
    let winner = |((name, id), entrants): ((&str, u32), IndexMap<u32, Vec<Estimate>>)| {
        let shader = manifest.shader(name)?;
        let (space, default) = shader.tuning_space();
        // One that could not run every case has no comparable time.
        let cases = entrants.values().map(Vec::len).max()?;
        let mut ranking: Vec<(u32, Estimate)> = entrants
            .iter()
            .filter(|(_, own)| own.len() == cases)
            .map(|(tuning, own)| (*tuning, overall(own)))
            .collect();
        ranking.sort_by(|a, b| a.1.median_ns.total_cmp(&b.1.median_ns));
        let default_time =
            ranking.iter().find(|(tuning, _)| *tuning == default).map(|(_, estimate)| estimate.median_ns);
        let fastest = ranking.first()?.1;
        ranking.retain(|(_, estimate)| estimate.ties_with(&fastest));
        let (best, estimate) =
            ranking.remove(ranking.iter().position(|(tuning, _)| *tuning == default).unwrap_or(0));
        Some(Winner {
            shader: name.into(),
            values: choices(shader.values(id)),
            tuning: choices(space.values(best)),
            ties: ranking.iter().map(|(tuning, _)| choices(space.values(*tuning))).collect(),
            speedup: default_time.map(|time| time / estimate.median_ns),
        })
    };
    contests.into_iter().filter_map(winner).collect()
}
