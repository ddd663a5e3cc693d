//! A validation's failures and skips as diagnostics. A problem that permutations share is reported once.

use indexmap::IndexMap;

use crate::build::describe_spread;
use crate::diagnostic::{Diagnostic, Severity};
use crate::harness::{Failure, FailureKind, Report, Status, Verdict};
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
}

/// Build failures are left out, because the build has reported them.
pub(crate) fn diagnostics(manifest: &Manifest, report: &Report, replay: Replay) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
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
        for (has_run, (example, ids)) in unchecked {
            let spread = describe_spread(shader, &selected, &ids, unchecked_reason(example));
            let consequence =
                if has_run { "its numbers were not checked" } else { "only its pipeline was created" };
            diagnostics.push(Diagnostic::new(Severity::Warning, format!("{spread}, so {consequence}")));
        }
    }
    diagnostics.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.severity));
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
        ] {
            for example in list {
                let kind = example.problem.kind;
                // Failures are told apart by their case in the manifest, and the others by their reason.
                let distinction = if consequence == Consequence::Failure && kind != FailureKind::Skipped {
                    example.case.as_deref().filter(|case| shader.case_span(case).is_some())
                } else {
                    example.problem.message.lines().next()
                };
                let new = ProblemGroup { consequence, example, ids: Vec::new() };
                let group = groups.entry((consequence, kind, distinction)).or_insert(new);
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
        }
        diagnostic.notes.push(place);
        if !details.is_empty() {
            diagnostic.notes.push(details.into());
        }
        if selected.len() > 1 {
            diagnostic.notes.push(spread(verb));
        }
        if problem.kind == FailureKind::Skipped {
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
