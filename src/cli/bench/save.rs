//! Updates the two files that outlast a benchmark: the baseline and the tuning file.
//!
//! A run replaces only what it has measured again, so a failed, filtered or partial run loses nothing.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;

use crate::cli::{CliError, console};
use crate::diagnostic::counted;
use crate::files::{self, shown};
use crate::harness::{Baseline, Timings};
use crate::manifest::{Choices, Manifest, Tuning, Winner};
use crate::permutation::Value;
use crate::report::bench::Summary;

/// How much of the manifest a run has timed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coverage {
    Everything,
    Part,
}

/// The baseline at `path` whose other results a partial run on `device` must keep, if there is one.
pub(super) fn baseline_to_extend(
    path: &Path,
    device: impl FnOnce() -> Result<String, CliError>,
) -> Result<Option<Baseline>, CliError> {
    let Some(earlier) = path.is_file().then(|| Baseline::load(path).ok()).flatten() else { return Ok(None) };
    if earlier.device() != device()? {
        let message = format!(
            "{} holds results for {}, and this run would replace only some of them",
            shown(path),
            earlier.device()
        );
        return Err(CliError::usage(message).help("name another file after `--save`"));
    }
    Ok(Some(earlier))
}

/// The tuning file at `path` that a search on `device` adds to, if there is one.
pub(super) fn tuning_to_extend(
    path: &Path,
    device: impl FnOnce() -> Result<String, CliError>,
) -> Result<Option<Tuning>, CliError> {
    if !path.exists() {
        return Ok(None);
    }
    let earlier = Tuning::load(path).map_err(CliError::usage)?;
    if earlier.device != device()? {
        return Err(CliError::usage(format!("{} holds winners for {}", shown(path), earlier.device))
            .help("name another file, as in `--tune=FILE`"));
    }
    Ok(Some(earlier))
}

pub(super) fn save_baseline(
    path: &Path,
    manifest: &Manifest,
    timings: &Timings,
    summary: &Summary,
    coverage: Coverage,
) -> Result<(), CliError> {
    let mut document = serde_json::json!(summary);
    if coverage == Coverage::Part
        && let Some(earlier) = baseline_to_extend(path, || Ok(timings.report.device.name.clone()))?
        && let Some(results) = document["results"].as_array_mut()
    {
        let kept = earlier.results_not_in(manifest, &timings.measurements);
        if !kept.is_empty() {
            console::say(format_args!("Kept {} in {}", counted(kept.len(), "earlier result"), shown(path)));
        }
        results.extend(kept);
    }
    Ok(files::write_if_changed(path, format!("{document:#}\n").as_bytes())?)
}

/// Adds a search's winners to the `earlier` ones. `manifest` is the one as written, with its tuning dimensions.
pub(super) fn save_winners(
    path: &Path,
    earlier: Option<Tuning>,
    manifest: &Manifest,
    timings: &Timings,
    winners: &[Winner],
    coverage: Coverage,
) -> Result<(), CliError> {
    if winners.is_empty() {
        console::say(format_args!("Did not write {}, because no permutation has a winner", shown(path)));
        return Ok(());
    }
    let timed: HashSet<(&str, u32)> =
        timings.measurements.iter().map(|measurement| (&*measurement.shader, measurement.id)).collect();
    let mut additions: IndexMap<(&str, u32), &Winner> = IndexMap::new();
    for winner in winners {
        additions.extend(permutation_id(manifest, winner).map(|id| ((&*winner.shader, id), winner)));
    }

    let mut tuning = earlier.unwrap_or_else(|| Tuning::new(timings.report.device.name.clone()));
    let mut unbeaten = 0;
    for old in std::mem::take(&mut tuning.winners) {
        let id = permutation_id(manifest, &old);
        let successor = id.and_then(|id| additions.get_index_of(&(&*old.shader, id)));
        match (searched_id(manifest, &old), successor) {
            // The old winner took no part in this search, so the new one may be slower.
            (Some(id), Some(index)) if !timed.contains(&(&*old.shader, id)) => {
                additions.shift_remove_index(index);
                unbeaten += 1;
                tuning.winners.push(old);
            }
            (_, Some(_)) => {}
            // A winner that no longer fits the manifest would stop every build with this file.
            (None, None) if coverage == Coverage::Everything => {}
            (_, None) => tuning.winners.push(old),
        }
    }
    tuning.winners.extend(additions.into_values().cloned());
    files::write_if_changed(path, format!("{:#}\n", serde_json::json!(tuning)).as_bytes())?;
    if unbeaten > 0 {
        console::say(format_args!("Kept {} that this run did not time", counted(unbeaten, "earlier winner")));
    }
    let build = files::command_line(["hlslkit", "build", "--tuning", &shown(path)]);
    console::say(format_args!("Wrote {}; use it with `{build}`", shown(path)));
    Ok(())
}

fn pairs(choices: &Choices) -> Vec<(&str, Value)> {
    choices.iter().map(|(name, value)| (name.as_str(), value.clone())).collect()
}

fn permutation_id(manifest: &Manifest, winner: &Winner) -> Option<u32> {
    manifest.shader(&winner.shader)?.space().id(&pairs(&winner.values)).ok()
}

/// The id under which a search times the winner, if the winner still fits the manifest.
fn searched_id(manifest: &Manifest, winner: &Winner) -> Option<u32> {
    let shader = manifest.shader(&winner.shader)?;
    let (space, default) = shader.tuning_space();
    let tuning = space.vary(default, &pairs(&winner.tuning)).ok()?;
    Some(permutation_id(manifest, winner)? + tuning * shader.space().size())
}
