//! Sums a build up. A message that many permutations share is told once, with what they have in common.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::session::{Outcome, Resolved, Session};
use super::{Build, Dependencies, Failure};
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::domain::describe;
use crate::dxc::messages;
use crate::manifest::Shader;
use crate::pack::{PackWriter, Part};

/// A warning or an error, with every permutation that has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its notes say which permutations have it.
    pub diagnostic: Diagnostic,
    /// Shader names with ids, ascending.
    pub permutations: Vec<(String, Vec<u32>)>,
}

/// The permutations that have one diagnostic, by the shader's place in the build.
type Spread = IndexMap<usize, Vec<u32>>;

/// One text from DXC: its diagnostics, its errors as plain lines, and who got it.
type Said = (Vec<Diagnostic>, Arc<str>, Spread);

impl Session<'_> {
    pub(super) fn summarise(&self, resolved: &Resolved, whole: bool, shard: Option<Part>) -> Build {
        let mut writer = PackWriter::default();
        let (mut failures, mut compile_times) = (Vec::new(), Vec::new());
        let (mut compiled, mut cached) = (0, 0);
        let mut spreads: IndexMap<(&str, bool), Said> = IndexMap::new();
        for (part, (shader, outcomes)) in resolved.shaders.iter().enumerate() {
            let mut built = Vec::with_capacity(outcomes.len());
            for (id, outcome) in outcomes {
                let (text, kind) = match outcome {
                    Outcome::Built { record, compiles, .. } => {
                        let with_targets = resolved.with_targets.get(&(part, *id)).map(Arc::as_ref);
                        built.push((
                            *id,
                            with_targets.unwrap_or_else(|| &resolved.modules[&record.product.code]),
                        ));
                        (compiled, cached) = (compiled + compiles, cached + usize::from(*compiles == 0));
                        compile_times.push(record.product.time);
                        (&record.product.warnings, None)
                    }
                    Outcome::Failed { fault, .. } => (&fault.messages, Some(fault.kind)),
                };
                if text.is_empty() && kind.is_none() {
                    continue;
                }
                let (_, message, spread) = spreads.entry((text, kind.is_some())).or_insert_with(|| {
                    let diagnostics = self.diagnostics(text, kind.is_some());
                    let message = error_lines(&diagnostics).into();
                    (diagnostics, message, Spread::new())
                });
                spread.entry(part).or_default().push(*id);
                failures.extend(kind.map(|kind| Failure {
                    shader: shader.name().into(),
                    id: *id,
                    kind,
                    message: message.clone(),
                }));
            }
            writer.add(shader.name(), shader.space(), built.into_iter());
        }

        let outcomes = || resolved.shaders.iter().flat_map(|(_, outcomes)| outcomes);
        let mut seen = HashSet::new();
        let inputs = outcomes()
            .map(|(_, outcome)| outcome.inputs())
            .chain(&resolved.other_inputs)
            .filter(|inputs| seen.insert(Arc::as_ptr(inputs)));
        let names: HashSet<&str> = inputs.flat_map(|inputs| inputs.names()).collect();
        let mut dependencies = Dependencies::of(self.manifest, &self.sources, names);
        dependencies.files.insert(self.library.clone());
        Build {
            pack: writer.finish(whole && shard.is_none() && failures.is_empty(), shard),
            pack_path: None,
            permutations: outcomes().count(),
            compiled,
            cached,
            failures,
            findings: merge(
                spreads.into_values().map(|(diagnostics, _, spread)| (diagnostics, spread)),
                resolved,
            ),
            dependencies,
            compile_times,
        }
    }

    fn diagnostics(&self, text: &str, failed: bool) -> Vec<Diagnostic> {
        let mut diagnostics = messages::parse(text, &self.sources);
        if !failed {
            diagnostics.iter_mut().for_each(|diagnostic| diagnostic.severity = Severity::Warning);
        } else if diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error) {
            diagnostics.push(Diagnostic::error("DXC failed and gave no reason"));
        }
        diagnostics
    }
}

fn error_lines(diagnostics: &[Diagnostic]) -> String {
    let line = |error: &Diagnostic| match &error.location {
        Some(at) => format!("{}:{}:{}: {}", at.path, at.line, at.column, error.message),
        None => error.message.clone(),
    };
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Diagnostics are the same if they say the same at the same place. The first one's notes stand for all.
fn merge(spreads: impl Iterator<Item = (Vec<Diagnostic>, Spread)>, resolved: &Resolved) -> Vec<Finding> {
    let mut merged: IndexMap<_, (Diagnostic, Spread)> = IndexMap::new();
    for (diagnostics, spread) in spreads {
        for diagnostic in diagnostics {
            let identity = (diagnostic.severity, diagnostic.message.clone(), diagnostic.location.clone());
            let (_, all) = merged.entry(identity).or_insert((diagnostic, Spread::new()));
            spread.iter().for_each(|(part, ids)| all.entry(*part).or_default().extend(ids));
        }
    }
    let finding = |(mut diagnostic, spread): (Diagnostic, Spread)| {
        const MOST_NAMED: usize = 5;
        let verb = if diagnostic.severity == Severity::Error { "fails" } else { "warns" };
        let mut permutations = Vec::new();
        for (part, mut ids) in spread {
            ids.sort_unstable();
            ids.dedup();
            let (shader, outcomes) = &resolved.shaders[part];
            if permutations.len() < MOST_NAMED {
                let selected: Vec<u32> = outcomes.iter().map(|(id, _)| *id).collect();
                diagnostic.notes.push(describe_spread(shader, &selected, &ids, verb));
            }
            permutations.push((shader.name().into(), ids));
        }
        if permutations.len() > MOST_NAMED {
            diagnostic
                .notes
                .push(format!("and in {}", counted(permutations.len() - MOST_NAMED, "more shader")));
        }
        Finding { diagnostic, permutations }
    };
    let mut findings: Vec<Finding> = merged.into_values().map(finding).collect();
    // Errors come last, where the eye lands.
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.diagnostic.severity));
    findings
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
