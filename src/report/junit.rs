//! A validation as JUnit XML: a suite for each shader, a test for each permutation.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::shard::ShardLabel;
use super::validation::{Replay, kind_name, unchecked_reason};
use crate::harness::{Failure, Report, Status, Verdict};
use crate::manifest::{Manifest, Shader};

pub(crate) fn junit(
    manifest: &Manifest,
    report: &Report,
    replay: Replay,
) -> Result<String, quick_junit::SerializeError> {
    let label = ShardLabel::new(report.part, &report.build.pack);
    let mut junit = quick_junit::Report::new(super::merge::junit_name(label));
    for verdicts in report.verdicts.chunk_by(|a, b| a.shader == b.shader) {
        let Some(shader) = manifest.shader(&verdicts[0].shader) else { continue };
        let mut suite = TestSuite::new(shader.name());
        suite
            .add_property(("device", report.device.name.as_str()))
            .add_test_cases(verdicts.iter().map(|verdict| test(shader, verdict, replay)));
        junit.add_test_suite(suite);
    }
    junit.to_string()
}

fn test(shader: &Shader, verdict: &Verdict, replay: Replay) -> TestCase {
    let explain = |Failure { case, problem }: &Failure| {
        format!(
            "{}{problem}\nreplay with: {}\n",
            case.as_ref().map_or_else(String::new, |case| format!("case `{case}`: ")),
            replay(shader, verdict.id, case.as_deref())
        )
    };
    let mut status = match verdict.status() {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Skipped | Status::Unchecked => TestCaseStatus::skipped(),
    };
    match verdict.failures.iter().chain(&verdict.skips).next() {
        Some(Failure { problem, .. }) => status
            .set_type(kind_name(problem.kind))
            .set_message(problem.message.lines().next().unwrap_or_default()),
        None => status.set_message(format!("unchecked: it {}", unchecked_reason(verdict))),
    }
    .set_description(verdict.failures.iter().chain(&verdict.skips).map(explain).collect::<String>());
    let mut test =
        TestCase::new(format!("{} {}", shader.name(), shader.values(verdict.id)).trim_end(), status);
    test.set_classname(shader.name()).set_time(verdict.time);
    if !verdict.warnings.is_empty() {
        test.set_system_err(verdict.warnings.iter().map(explain).collect::<String>());
    }
    if !verdict.simulator_only.is_empty() {
        let reasons: String = verdict.simulator_only.iter().map(explain).collect();
        test.set_system_out(format!("on the simulator alone:\n{reasons}"));
    }
    test
}
