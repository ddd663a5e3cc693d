//! A validation's failures and skips as diagnostics. Those that permutations share are told once.

use indexmap::IndexMap;

use crate::build::describe_spread;
use crate::diagnostic::{Diagnostic, Severity};
use crate::harness::{Failure, FailureKind, Report, Status, Verdict};
use crate::manifest::{Manifest, Shader};

/// Gives the command that runs a permutation again, with one case or all.
pub(crate) type Replay<'a> = &'a dyn Fn(&Shader, u32, Option<&str>) -> String;

pub(crate) fn kind_name(kind: FailureKind) -> String {
    serde_json::json!(kind).as_str().unwrap_or_default().into()
}

/// Build failures are left out: the build has told them.
pub(crate) fn diagnostics(manifest: &Manifest, report: &Report, replay: Replay) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for verdicts in report.verdicts.chunk_by(|a, b| a.shader == b.shader) {
        let Some(shader) = manifest.shader(&verdicts[0].shader) else { continue };
        let selected: Vec<u32> = verdicts.iter().map(|verdict| verdict.id).collect();
        let mut groups: IndexMap<_, (&Verdict, &Failure, Vec<u32>)> = IndexMap::new();
        for verdict in verdicts.iter().filter(|verdict| verdict.is_built) {
            for failure in verdict.failures.iter().chain(&verdict.skips) {
                let kind = failure.problem.kind;
                let distinction = match kind {
                    FailureKind::Skipped => failure.problem.message.lines().next(),
                    _ => failure.case.as_deref().filter(|case| shader.case_span(case).is_some()),
                };
                let (.., ids) = groups.entry((kind, distinction)).or_insert((verdict, failure, Vec::new()));
                ids.extend((ids.last() != Some(&verdict.id)).then_some(verdict.id));
            }
        }
        for (verdict, failure, ids) in groups.into_values() {
            diagnostics.push(diagnostic(
                manifest,
                shader,
                verdict,
                failure,
                &describe_spread(shader, &selected, &ids, verb(verdict, failure)),
                replay,
            ));
        }
        let unchecked: Vec<u32> = verdicts
            .iter()
            .filter(|verdict| verdict.status() == Status::Unchecked)
            .map(|verdict| verdict.id)
            .collect();
        if !unchecked.is_empty() {
            let message = describe_spread(shader, &selected, &unchecked, "has no case");
            diagnostics.push(Diagnostic::new(
                Severity::Warning,
                format!("{message}, so only its pipeline was created"),
            ));
        }
    }
    diagnostics.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.severity));
    diagnostics
}

fn verb(verdict: &Verdict, failure: &Failure) -> &'static str {
    match (failure.problem.kind, verdict.status()) {
        (FailureKind::Skipped, Status::Skipped) => "is skipped",
        (FailureKind::Skipped, _) => "skips a case",
        _ => "fails",
    }
}

fn diagnostic(
    manifest: &Manifest,
    shader: &Shader,
    verdict: &Verdict,
    Failure { case, problem }: &Failure,
    spread: &str,
    replay: Replay,
) -> Diagnostic {
    let (headline, details) = problem.message.split_once('\n').unwrap_or((&problem.message, ""));
    if problem.kind == FailureKind::Skipped {
        return Diagnostic::new(Severity::Warning, format!("{spread}: {headline}"));
    }
    let span = case.as_deref().and_then(|case| shader.case_span(case)).unwrap_or(shader.source_span.clone());
    let place = format!("{} #{} {}", shader.name(), verdict.id, shader.values(verdict.id));
    let place = format!(
        "in {}{}",
        place.trim_end(),
        case.as_ref().map_or_else(String::new, |case| format!(", case `{case}`"))
    );
    let spread = (spread.contains(" permutations")).then(|| spread.into());
    Diagnostic {
        location: Some(manifest.locate(span)),
        notes: [Some(place), (!details.is_empty()).then(|| details.into()), spread]
            .into_iter()
            .flatten()
            .collect(),
        help: vec![format!("replay with: {}", replay(shader, verdict.id, case.as_deref()))],
        ..Diagnostic::error(format!("{}: {headline}", kind_name(problem.kind)))
    }
}
