//! The `--json` formats. Scripts depend on their field names.

use serde::Serialize;

use super::validation::Replay;
use crate::build::{Build, FailureKind};
use crate::harness::{self, Report, Status, Verdict};
use crate::manifest::{Manifest, Shader};
use crate::pack::Part;
use crate::permutation::Values;

#[derive(Serialize)]
pub(crate) struct Permutation<'a> {
    pub(crate) shader: &'a str,
    pub(crate) id: u32,
    pub(crate) values: Values<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<Vec<String>>,
}

impl<'a> Permutation<'a> {
    pub(crate) fn new(shader: &'a Shader, id: u32) -> Self {
        Self { shader: shader.name(), id, values: shader.values(id), arguments: None }
    }
}

#[derive(Serialize)]
struct Failure<'a, Kind> {
    #[serde(flatten)]
    permutation: Permutation<'a>,
    kind: Kind,
    message: &'a str,
}

#[derive(Serialize)]
pub(crate) struct BuildSummary<'a> {
    permutations: usize,
    compiled: usize,
    cached: usize,
    failed: usize,
    failures: Vec<Failure<'a, FailureKind>>,
    modules: usize,
    pack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<Part>,
}

pub(crate) fn build<'a>(manifest: &'a Manifest, build: &'a Build) -> BuildSummary<'a> {
    let failures = build.failures.iter().filter_map(|failure| {
        Some(Failure {
            permutation: Permutation::new(manifest.shader(&failure.shader)?, failure.id),
            kind: failure.kind,
            message: &failure.message,
        })
    });
    BuildSummary {
        permutations: build.permutations,
        compiled: build.compiled,
        cached: build.cached,
        failed: build.failures.len(),
        failures: failures.collect(),
        modules: build.pack.modules().len(),
        part: build.pack.part(),
        pack: build.pack_path.as_ref().map(|path| path.display().to_string()),
    }
}

#[derive(Serialize)]
struct CaseFailure<'a> {
    #[serde(flatten)]
    failure: Failure<'a, harness::FailureKind>,
    case: Option<&'a str>,
    replay: String,
}

#[derive(Serialize)]
pub(crate) struct ValidationSummary<'a> {
    permutations: usize,
    passed: usize,
    failed: usize,
    unchecked: usize,
    skipped: usize,
    failures: Vec<CaseFailure<'a>>,
    skips: Vec<CaseFailure<'a>>,
    cases_passed: usize,
    device: &'a str,
    layer: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<Part>,
}

pub(crate) fn validation<'a>(
    manifest: &'a Manifest,
    report: &'a Report,
    replay: Replay,
) -> ValidationSummary<'a> {
    let list = |pick: fn(&Verdict) -> &Vec<harness::Failure>| {
        let all = report
            .verdicts
            .iter()
            .flat_map(|verdict| pick(verdict).iter().map(move |failure| (verdict, failure)));
        let entry = |(verdict, harness::Failure { case, problem }): (&'a Verdict, &'a harness::Failure)| {
            let shader = manifest.shader(&verdict.shader)?;
            let failure = Failure {
                permutation: Permutation::new(shader, verdict.id),
                kind: problem.kind,
                message: &problem.message,
            };
            Some(CaseFailure {
                failure,
                case: case.as_deref(),
                replay: replay(shader, verdict.id, case.as_deref()),
            })
        };
        all.filter_map(entry).collect()
    };
    ValidationSummary {
        permutations: report.verdicts.len(),
        passed: report.count(Status::Passed),
        failed: report.count(Status::Failed),
        unchecked: report.count(Status::Unchecked),
        skipped: report.count(Status::Skipped),
        failures: list(|verdict| &verdict.failures),
        skips: list(|verdict| &verdict.skips),
        cases_passed: report.verdicts.iter().map(|verdict| verdict.cases_passed).sum(),
        device: &report.device.name,
        layer: report.device.has_layer,
        part: report.part,
    }
}
