//! Tells which permutations changed their interface or their behaviour between two packs.

mod interface;

use std::collections::HashMap;

use serde::Serialize;

use crate::pack::{Module, PackError, Shader};
use crate::permutation::{Value, Values};
use crate::process::on_every_core;
use crate::simulator::{self, Precision};
use crate::{Digest, Pack};

/// What became of a permutation. The gravest is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// A host must treat it differently.
    Interface,
    /// It gives another result for some inputs.
    Behaviour,
    /// Its code differs, and the simulator cannot run it.
    Untested,
    /// Only the old pack has it.
    Removed,
    /// Only the new pack has it.
    Added,
    /// Its code differs, and no difference in its results was seen.
    Equivalent,
}

/// A permutation whose module is not the same in both packs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The shader's name.
    pub shader: &'a str,
    /// Its id in the new pack, or in the old one if it was removed.
    pub id: u32,
    /// Its dimensions' values, by which it is matched.
    pub values: Values<'a>,
    #[allow(missing_docs)]
    pub kind: ChangeKind,
    /// What differs, a line for each thing.
    pub message: String,
    /// What running both modules showed, which a change of interface does not hide. `None` if one is missing.
    pub results: Option<ChangeKind>,
    /// The share of the new module's blocks that ran, from 0 to 1, if no difference was seen.
    pub coverage: Option<f64>,
}

/// How two packs differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff<'a> {
    /// The permutations whose SPIR-V has the same bytes in both.
    pub same: usize,
    /// All the others, in the new pack's order, and then the removed ones.
    pub changes: Vec<Change<'a>>,
}

impl Diff<'_> {
    /// The number of permutations with this kind of change.
    pub fn count(&self, kind: ChangeKind) -> usize {
        self.changes.iter().filter(|change| change.kind == kind).count()
    }

    /// Whether any permutation has another interface or behaviour.
    pub fn is_breaking(&self) -> bool {
        self.changes.iter().any(|change| change.kind <= ChangeKind::Behaviour)
    }
}

/// What one pair of modules comes to.
struct Finding {
    kind: ChangeKind,
    message: String,
    results: Option<ChangeKind>,
    coverage: Option<f64>,
}

/// Runs both modules of each changed permutation on the simulator, on the same made-up inputs.
///
/// `progress` gets the number of distinct pairs of modules as each one is done.
pub fn diff<'a>(
    old: &'a Pack,
    new: &'a Pack,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<Diff<'a>, PackError> {
    let mut pairs: Vec<[&Module; 2]> = Vec::new();
    let mut pair_indices: HashMap<[Digest; 2], usize> = HashMap::new();
    let (mut same, mut changed) = (0, Vec::new());
    for (shader, id, module) in new.permutations() {
        match counterpart(old, shader, id) {
            Some(earlier) if earlier.digest() == module.digest() => same += 1,
            Some(earlier) => {
                let index = *pair_indices.entry([earlier.digest(), module.digest()]).or_insert(pairs.len());
                if index == pairs.len() {
                    pairs.push([earlier, module]);
                }
                changed.push((shader, id, Some(index)));
            }
            None => changed.push((shader, id, None)),
        }
    }
    let findings = on_every_core(&pairs, |pair| compare(*pair).inspect(|_| progress(pairs.len())));
    let findings = findings.into_iter().collect::<Result<Vec<_>, _>>()?;

    let missing =
        |kind, message: &str| Finding { kind, message: message.into(), results: None, coverage: None };
    let (added, removed) = (
        missing(ChangeKind::Added, "only the new pack has it"),
        missing(ChangeKind::Removed, "only the old pack has it"),
    );
    let mut changes = Vec::new();
    for (shader, id, index) in changed {
        changes.push(index.map_or(&added, |index| &findings[index]).about(shader, id));
    }
    for (shader, id, _) in
        old.permutations().filter(|(shader, id, _)| counterpart(new, shader, *id).is_none())
    {
        changes.push(removed.about(shader, id));
    }
    Ok(Diff { same, changes })
}

/// Ids shift when a dimension gains a value, so a permutation is found by its values.
fn counterpart<'a>(pack: &'a Pack, shader: &Shader, id: u32) -> Option<&'a Module> {
    let values: Vec<(&str, Value)> =
        shader.space().values(id).iter().map(|(name, value)| (name, value.clone())).collect();
    pack.get(shader.name(), &values).ok()
}

fn compare([old, new]: [&Module; 2]) -> Result<Finding, PackError> {
    let (results, message, coverage) =
        match simulator::compare(old.spirv(), new.spirv(), Precision::WithinRounding) {
            Err(error) => (ChangeKind::Untested, error.to_string(), None),
            Ok(simulator::Comparison { difference: Some(difference), .. }) => {
                (ChangeKind::Behaviour, difference, None)
            }
            Ok(comparison) => {
                let (run, all) = (comparison.blocks_run.len(), comparison.blocks);
                let message =
                    format!("no difference in its results was seen; {}% of its blocks ran", 100 * run / all);
                (ChangeKind::Equivalent, message, Some(run as f64 / all as f64))
            }
        };
    let mut lines = interface::differences(&interface::used(old)?, &interface::used(new)?);
    let kind = if lines.is_empty() { results } else { ChangeKind::Interface };
    lines.push(message);
    Ok(Finding { kind, message: lines.join("\n"), results: Some(results), coverage })
}

impl Finding {
    fn about<'a>(&self, shader: &'a Shader, id: u32) -> Change<'a> {
        Change {
            shader: shader.name(),
            id,
            values: shader.space().values(id),
            kind: self.kind,
            message: self.message.clone(),
            results: self.results,
            coverage: self.coverage,
        }
    }
}
