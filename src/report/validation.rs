//! A validation's failures and skips as diagnostics. A problem that permutations share is reported once.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::build::describe_spread;
use crate::diagnostic::{Diagnostic, Location, Severity};
use crate::harness::{Failure, FailureKind, HazardDetails, Report, Status, Verdict};
use crate::manifest::{Manifest, Shader};

/// Gives the command that runs a permutation again, with one case or all.
pub(crate) type Replay<'a> = &'a dyn Fn(&Shader, u32, Option<&str>) -> String;

/// The name that the JSON report has for a kind.
pub(super) fn kind_name(kind: FailureKind) -> String {
    serde_json::json!(kind).as_str().unwrap_or_default().into()
}

/// Why a permutation is unchecked.
pub(super) fn unchecked_reason(verdict: &Verdict) -> &'static str {
    if verdict.cases_unchecked > 0 { "has no case that compares a result" } else { "has no case" }
}

/// The lists of a verdict that hold problems.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Consequence {
    Failure,
    Skip,
    Warning,
    SimulatorOnly,
}

/// Build failures are left out, because the build has reported them.
pub(crate) fn diagnostics(manifest: &Manifest, report: &Report, replay: Replay) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    if let Some(error) = &report.missing_vulkan {
        let mut warning =
            Diagnostic::new(Severity::Warning, "there is no Vulkan device, so the simulator ran alone");
        warning.notes.push(error.to_string());
        warning.help.push("if that is meant, say so with `--device simulator`".into());
        diagnostics.push(warning);
    }
    for verdicts in report.verdicts.chunk_by(|a, b| a.shader == b.shader) {
        let Some(shader) = manifest.shader(&verdicts[0].shader) else { continue };
        let selected: Vec<u32> = verdicts.iter().map(|verdict| verdict.id).collect();
        for group in group_problems(shader, verdicts) {
            diagnostics.push(group.diagnostic(manifest, shader, &selected, replay));
        }
        let mut unchecked: IndexMap<bool, (&Verdict, Vec<u32>)> = IndexMap::new();
        for verdict in verdicts.iter().filter(|verdict| verdict.status() == Status::Unchecked) {
            unchecked.entry(verdict.cases_unchecked > 0).or_insert((verdict, Vec::new())).1.push(verdict.id);
        }
        for (example, ids) in unchecked.into_values() {
            let spread = describe_spread(shader, &selected, &ids, unchecked_reason(example));
            diagnostics.push(Diagnostic::new(
                Severity::Warning,
                format!("{spread}, so its numbers were not checked"),
            ));
        }
    }
    // Only so many warnings are printed, and those with a line matter more than the lists of what was not run.
    diagnostics
        .sort_by_key(|diagnostic| (std::cmp::Reverse(diagnostic.severity), diagnostic.location.is_none()));
    diagnostics
}

/// One problem, and the permutations that have it.
struct ProblemGroup<'a> {
    consequence: Consequence,
    example: &'a Failure,
    ids: Vec<u32>,
}

fn group_problems<'a>(shader: &Shader, verdicts: &'a [Verdict]) -> Vec<ProblemGroup<'a>> {
    let mut groups = IndexMap::new();
    for verdict in verdicts.iter().filter(|verdict| verdict.is_built) {
        for (consequence, list) in [
            (Consequence::Failure, &verdict.failures),
            (Consequence::Skip, &verdict.skips),
            (Consequence::Warning, &verdict.warnings),
            (Consequence::SimulatorOnly, &verdict.simulator_only),
        ] {
            for example in list {
                let kind = example.problem.kind;
                // Hazards are told apart by their lines, other failures by their case in the manifest, and the rest
                // by their reason.
                let accesses = example.problem.hazard.iter().flat_map(|hazard| &hazard.accesses);
                let lines: BTreeSet<(&str, usize)> = accesses
                    .flat_map(|access| &access.location)
                    .map(|Location { path, line, .. }| (&**path, *line))
                    .collect();
                let distinction = if !lines.is_empty() {
                    None
                } else if consequence == Consequence::Failure && kind != FailureKind::Skipped {
                    example.case.as_deref().filter(|case| shader.case_span(case).is_some())
                } else {
                    example.problem.message.lines().next()
                };
                let new = ProblemGroup { consequence, example, ids: Vec::new() };
                let group = groups.entry((consequence, kind, lines, distinction)).or_insert(new);
                if group.ids.last() != Some(&verdict.id) {
                    group.ids.push(verdict.id);
                }
            }
        }
    }
    groups.into_values().collect()
}

impl ProblemGroup<'_> {
    fn diagnostic(
        &self,
        manifest: &Manifest,
        shader: &Shader,
        selected: &[u32],
        replay: Replay,
    ) -> Diagnostic {
        let (Failure { case, problem }, id) = (self.example, self.ids[0]);
        let (headline, details) = problem.message.split_once('\n').unwrap_or((&problem.message, ""));
        let spread = |verb| describe_spread(shader, selected, &self.ids, verb);
        let (mut diagnostic, verb) = match self.consequence {
            Consequence::Skip => {
                let spread = spread(if case.is_some() { "skips a case" } else { "is skipped" });
                return Diagnostic::new(Severity::Warning, format!("{spread}: {headline}"));
            }
            Consequence::SimulatorOnly => {
                let spread = spread(if case.is_some() {
                    "has a case that only the simulator judged"
                } else {
                    "has no pipeline"
                });
                return Diagnostic::new(Severity::Warning, format!("{spread}: {headline}"));
            }
            Consequence::Warning if problem.hazard.is_some() => (
                Diagnostic::new(Severity::Warning, format!("{}: {headline}", kind_name(problem.kind))),
                "is affected",
            ),
            Consequence::Warning => (Diagnostic::new(Severity::Warning, headline), "is affected"),
            Consequence::Failure => {
                (Diagnostic::error(format!("{}: {headline}", kind_name(problem.kind))), "fails")
            }
        };
        let span = case.as_deref().and_then(|case| shader.case_span(case));
        diagnostic.location = Some(manifest.locate(span.unwrap_or(shader.source_span.clone())));
        let mut place = format!("in {} #{id} {}", shader.name(), shader.values(id)).trim_end().to_owned();
        if let Some(case) = case {
            place += &format!(", case `{case}`");
        } else if problem.hazard.is_some() {
            place += ", on made-up inputs";
        }
        if let Some(hazard) = &problem.hazard {
            point_at_accesses(&mut diagnostic, hazard);
        }
        diagnostic.notes.push(place);
        if !details.is_empty() {
            diagnostic.notes.push(details.into());
        }
        if selected.len() > 1 {
            diagnostic.notes.push(spread(verb));
        }
        if self.consequence == Consequence::Failure && problem.kind == FailureKind::Skipped {
            diagnostic.help.push(
                "run it on another device, or accept that it is not checked with `--allow-skips`".into(),
            );
        }
        if self.consequence == Consequence::Failure {
            diagnostic.help.push(format!("replay with: {}", replay(shader, id, case.as_deref())));
        }
        diagnostic
    }
}

/// The last access, which completes the hazard, is the diagnostic's own place. Each earlier one gets a note.
fn point_at_accesses(diagnostic: &mut Diagnostic, hazard: &HazardDetails) {
    let last = hazard.accesses.iter().rev().find_map(|access| access.location.as_ref());
    diagnostic.location = last.cloned().or(diagnostic.location.take());
    for access in &hazard.accesses {
        if access.location.is_some() && access.location.as_ref() != last {
            let note = Diagnostic::new(Severity::Note, &access.label);
            diagnostic.related.push(Diagnostic { location: access.location.clone(), ..note });
        } else if access.location.is_some() && hazard.accesses.len() > 1 {
            diagnostic.notes.push(format!("on this line, {}", access.label));
        }
    }
    diagnostic.help.extend(hazard.help.iter().map(|help| help.to_string()));
}
