//! The `--json` formats. Scripts depend on their field names.

use std::borrow::Cow;

use serde::Serialize;

use super::shard::ShardLabel;
use super::validation::Replay;
use crate::build::{Build, FailureKind};
use crate::harness::{self, HazardDetails, Report, Status, Verdict};
use crate::manifest::{Manifest, Shader};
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
struct FailureEntry<'a, K> {
    #[serde(flatten)]
    permutation: Permutation<'a>,
    kind: K,
    message: Cow<'a, str>,
}

#[derive(Serialize)]
pub(crate) struct BuildSummary<'a> {
    permutations: usize,
    compiled: usize,
    cached: usize,
    failed: usize,
    failures: Vec<FailureEntry<'a, FailureKind>>,
    modules: usize,
    fallbacks: usize,
    pack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<ShardLabel>,
}

pub(crate) fn build<'a>(manifest: &'a Manifest, build: &'a Build) -> BuildSummary<'a> {
    let failures = build.failures.iter().filter_map(|failure| {
        Some(FailureEntry {
            permutation: Permutation::new(manifest.shader(&failure.shader)?, failure.id),
            kind: failure.kind,
            message: Cow::from(&*failure.message),
        })
    });
    BuildSummary {
        permutations: build.permutations,
        compiled: build.compiled,
        cached: build.cached,
        failed: build.failures.len(),
        failures: failures.collect(),
        modules: build.pack.modules().len(),
        fallbacks: build.fallbacks.len(),
        part: ShardLabel::new(build.pack.part(), &build.pack),
        pack: build.pack_path.as_ref().map(|path| path.display().to_string()),
    }
}

#[derive(Serialize)]
struct CaseFailure<'a> {
    #[serde(flatten)]
    failure: FailureEntry<'a, harness::FailureKind>,
    case: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hazard: Option<&'a HazardDetails>,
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
    warnings: Vec<CaseFailure<'a>>,
    simulator_only: Vec<CaseFailure<'a>>,
    cases_passed: usize,
    cases_sampled: usize,
    cases_not_simulated: usize,
    device: &'a str,
    layer: bool,
    simulator: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<ShardLabel>,
}

pub(crate) fn validation<'a>(
    manifest: &'a Manifest,
    report: &'a Report,
    replay: Replay,
) -> ValidationSummary<'a> {
    let list = |pick: fn(&Verdict) -> &Vec<harness::Failure>| {
        let mut entries = Vec::new();
        for verdict in &report.verdicts {
            let Some(shader) = manifest.shader(&verdict.shader) else { continue };
            for harness::Failure { case, problem } in pick(verdict) {
                let permutation = Permutation::new(shader, verdict.id);
                entries.push(CaseFailure {
                    failure: FailureEntry {
                        permutation,
                        kind: problem.kind,
                        message: problem.to_string().into(),
                    },
                    hazard: problem.hazard.as_deref(),
                    case: case.as_deref(),
                    replay: replay(shader, verdict.id, case.as_deref()),
                });
            }
        }
        entries
    };
    ValidationSummary {
        permutations: report.verdicts.len(),
        passed: report.count(Status::Passed),
        failed: report.count(Status::Failed),
        unchecked: report.count(Status::Unchecked),
        skipped: report.count(Status::Skipped),
        failures: list(|verdict| &verdict.failures),
        skips: list(|verdict| &verdict.skips),
        warnings: list(|verdict| &verdict.warnings),
        simulator_only: list(|verdict| &verdict.simulator_only),
        cases_passed: report.total(|verdict| verdict.cases_passed),
        cases_sampled: report.total(|verdict| verdict.cases_sampled),
        cases_not_simulated: report.total(|verdict| verdict.cases_not_simulated),
        simulator: report.has_simulator,
        device: &report.device.name,
        layer: report.device.has_layer,
        part: ShardLabel::new(report.part, &report.build.pack),
    }
}
