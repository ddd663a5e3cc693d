//! Merges the messages of a build, so that one which many permutations share is told once.

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, Location, Severity, counted};
use crate::domain::describe;
use crate::manifest::Shader;

/// The most shaders for which a finding says where it occurs.
const MOST_NAMED: usize = 5;

/// A warning or an error, with every permutation that has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its notes say which permutations have it.
    pub diagnostic: Diagnostic,
    /// Shader names with ids, ascending.
    pub permutations: Vec<(String, Vec<u32>)>,
}

#[derive(Default)]
pub(super) struct Findings(IndexMap<Identity, Occurrences>);

/// Diagnostics are the same if they say and advise the same at the same place. The first one's notes stand for all.
type Identity = (Severity, String, Option<Location>, Vec<String>);

struct Occurrences {
    diagnostic: Diagnostic,
    /// By the shader's place in the build.
    ids: IndexMap<usize, Vec<u32>>,
}

impl Findings {
    /// `shader` is the shader's place in the build.
    pub(super) fn add(&mut self, diagnostic: Diagnostic, shader: usize, ids: &[u32]) {
        let identity = (
            diagnostic.severity,
            diagnostic.message.clone(),
            diagnostic.location.clone(),
            diagnostic.help.clone(),
        );
        let occurrences = self.0.entry(identity).or_insert(Occurrences { diagnostic, ids: IndexMap::new() });
        occurrences.ids.entry(shader).or_default().extend(ids);
    }

    /// `selection` has each shader of the build with its selected ids.
    pub(super) fn finish(self, selection: &[(&Shader, Vec<u32>)]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for Occurrences { mut diagnostic, ids } in self.0.into_values() {
            let verb = if diagnostic.severity == Severity::Error { "fails" } else { "warns" };
            let mut permutations = Vec::new();
            for (place, mut ids) in ids {
                ids.sort_unstable();
                ids.dedup();
                let (shader, selected) = &selection[place];
                if permutations.len() < MOST_NAMED {
                    diagnostic.notes.push(describe_spread(shader, selected, &ids, verb));
                }
                permutations.push((shader.name().into(), ids));
            }
            if permutations.len() > MOST_NAMED {
                diagnostic
                    .notes
                    .push(format!("and in {}", counted(permutations.len() - MOST_NAMED, "more shader")));
            }
            findings.push(Finding { diagnostic, permutations });
        }
        // Errors come last, where a reader of the terminal looks first.
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.diagnostic.severity));
        findings
    }
}

/// "Split fails where NUM_SPLITS > 4 (144 of 288 permutations)".
pub(crate) fn describe_spread(shader: &Shader, selected: &[u32], ids: &[u32], verb: &str) -> String {
    let (name, share) = (shader.name(), format!("{} of {} permutations", ids.len(), selected.len()));
    match describe(shader.space(), selected, ids).as_deref() {
        _ if shader.space().dimensions().is_empty() => format!("{name} {verb}"),
        _ if selected.len() == 1 => format!("{name} {verb} with {}", shader.values(ids[0])),
        Some("") => format!("{name} {verb} in all {} permutations", ids.len()),
        Some(condition) => format!("{name} {verb} where {condition} ({share})"),
        None => format!("{name} {verb} in {share}, such as {}", shader.values(ids[0])),
    }
}
