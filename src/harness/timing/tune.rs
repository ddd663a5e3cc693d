//! Picks the best tuning of each permutation from the timings of them all.

use indexmap::IndexMap;

use crate::harness::{Estimate, Timings};
use crate::manifest::{Choices, Manifest, Shader, Winner};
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
pub(crate) fn winners(manifest: &Manifest, timings: &Timings) -> Vec<Winner> {
    // For each shader and permutation, this holds the times of each tuning's cases.
    let mut times: IndexMap<(&str, u32), IndexMap<u32, Vec<Estimate>>> = IndexMap::new();
    for measurement in &timings.measurements {
        let Some(shader) = manifest.shader(&measurement.shader) else { continue };
        if shader.tuning_space().0.size() > 1 {
            let (id, tuning) =
                (measurement.id % shader.space().size(), measurement.id / shader.space().size());
            times
                .entry((shader.name(), id))
                .or_default()
                .entry(tuning)
                .or_default()
                .push(measurement.estimate);
        }
    }
    times
        .iter()
        .filter_map(|(&(name, id), by_tuning)| winner(manifest.shader(name)?, id, by_tuning))
        .collect()
}

fn winner(shader: &Shader, id: u32, by_tuning: &IndexMap<u32, Vec<Estimate>>) -> Option<Winner> {
    let (space, default) = shader.tuning_space();
    let case_count = by_tuning.values().map(Vec::len).max()?;
    let mut ranking = Vec::new();
    for (tuning, cases) in by_tuning {
        // A tuning that could not run every case has no comparable time.
        if cases.len() == case_count {
            ranking.push((*tuning, overall(cases)));
        }
    }
    ranking.sort_by(|a, b| a.1.median_ns.total_cmp(&b.1.median_ns));
    let default_time =
        ranking.iter().find(|(tuning, _)| *tuning == default).map(|(_, estimate)| estimate.median_ns);
    let fastest = ranking.first()?.1;
    ranking.retain(|(_, estimate)| estimate.ties_with(&fastest));
    let (best, estimate) =
        ranking.remove(ranking.iter().position(|(tuning, _)| *tuning == default).unwrap_or(0));
    Some(Winner {
        shader: shader.name().into(),
        values: choices(shader.values(id)),
        tuning: choices(space.values(best)),
        ties: ranking.iter().map(|(tuning, _)| choices(space.values(*tuning))).collect(),
        speedup: default_time.map(|time| time / estimate.median_ns),
    })
}
