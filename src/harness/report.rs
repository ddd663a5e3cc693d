//! What a validation found.

use std::time::Duration;

use serde::Serialize;

use crate::build::{self, Build};
use crate::diagnostic::suggest;
use crate::gpu::DeviceInfo;

/// Why a permutation did not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// DXC rejected the source.
    Error,
    /// The module breaks Vulkan's rules.
    Invalid,
    /// DXC or the driver died, or the device was lost.
    Crash,
    /// DXC or the kernel passed the time limit.
    Timeout,
    /// DXC passed the memory limit.
    Memory,
    /// A result is not the expected one.
    Mismatch,
    /// An output was not written in full.
    Unwritten,
    /// The kernel wrote past a buffer's end.
    Overrun,
    /// The kernel changed an input.
    InputChanged,
    /// Two runs gave different results.
    Nondeterministic,
    /// The Khronos validation layer complained.
    Layer,
    /// The module uses something that the case omits.
    MissingParameter,
    /// The case gives something that the module lacks.
    UnknownParameter,
    /// The case does not fit the module in some other way.
    Case,
    /// The reference gave no cases.
    Reference,
    /// The driver returned an error.
    Device,
    /// There is no case, and cases are required.
    Unchecked,
    /// The device cannot run it. This is never a failure: see [`Status::Skipped`].
    Skipped,
}

impl From<build::FailureKind> for FailureKind {
    fn from(kind: build::FailureKind) -> Self {
        match kind {
            build::FailureKind::Error => Self::Error,
            build::FailureKind::Invalid => Self::Invalid,
            build::FailureKind::Crash => Self::Crash,
            build::FailureKind::Timeout => Self::Timeout,
            build::FailureKind::Memory => Self::Memory,
        }
    }
}

/// Something wrong with one case.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Problem {
    /// Which check found it.
    pub kind: FailureKind,
    /// A sentence, then any details a line each.
    pub message: String,
}

impl Problem {
    pub(super) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(super) fn case(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Case, message)
    }

    pub(super) fn omitted<'a>(role: &str, name: &str, given: impl IntoIterator<Item = &'a String>) -> Self {
        let similar = given.into_iter().find(|given| {
            *given != name && suggest(given, [name]).is_some_and(|advice| advice.starts_with("did you mean"))
        });
        let hint = similar.map_or_else(String::new, |similar| format!(" (it has `{similar}`)"));
        Self::new(
            FailureKind::MissingParameter,
            format!("the module uses the {role} `{name}`, which the case omits{hint}"),
        )
    }
}

/// A problem, with the case that showed it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The name that replays it. `None` if the permutation failed before any case.
    pub case: Option<String>,
    /// What is wrong.
    pub problem: Problem,
}

/// How a permutation fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It ran at least one case, and failed none.
    Passed,
    /// It did not build, or failed a case.
    Failed,
    /// It has no case. Its pipeline could be created.
    Unchecked,
    /// The device can run none of its cases.
    Skipped,
}

/// One permutation's result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The shader's name.
    pub shader: String,
    /// The permutation.
    pub id: u32,
    /// Whether it has a module.
    pub is_built: bool,
    /// How many cases passed.
    pub cases_passed: usize,
    /// What went wrong.
    pub failures: Vec<Failure>,
    /// What the device could not run.
    pub skips: Vec<Failure>,
    /// How long its cases took.
    pub time: Duration,
}

impl Verdict {
    pub(super) fn new(shader: &str, id: u32) -> Self {
        Self {
            shader: shader.into(),
            id,
            is_built: true,
            cases_passed: 0,
            failures: Vec::new(),
            skips: Vec::new(),
            time: Duration::ZERO,
        }
    }

    pub(super) fn add(&mut self, case: Option<&str>, problem: Problem) {
        let list = if problem.kind == FailureKind::Skipped { &mut self.skips } else { &mut self.failures };
        list.push(Failure { case: case.map(String::from), problem });
    }

    /// The result in a word.
    pub fn status(&self) -> Status {
        match (self.failures.len(), self.cases_passed, self.skips.len()) {
            (1.., _, _) => Status::Failed,
            (_, 1.., _) => Status::Passed,
            (_, _, 1..) => Status::Skipped,
            _ => Status::Unchecked,
        }
    }
}

/// The result of a validation.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The build that came first.
    pub build: Build,
    /// What it ran on.
    pub device: DeviceInfo,
    /// One for each permutation, in the manifest's order.
    pub verdicts: Vec<Verdict>,
    /// Which shard this is. Its plan also covers the options of the validation.
    pub part: Option<crate::pack::Part>,
}

impl Report {
    /// How many permutations fared so.
    pub fn count(&self, status: Status) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.status() == status).count()
    }

    /// For tests.
    ///
    /// # Panics
    ///
    /// Unless every permutation passed. The message gives the first few that did not.
    #[track_caller]
    pub fn assert_all_passed(&self) {
        let explain = |verdict: &Verdict| {
            let values = self
                .build
                .pack
                .shader(&verdict.shader)
                .map_or_else(|_| String::new(), |shader| shader.space().values(verdict.id).to_string());
            let cause = |failure: &Failure| {
                format!(
                    "\n  {}: {}",
                    failure.case.as_deref().unwrap_or("before any case"),
                    failure.problem.message.replace('\n', "\n    ")
                )
            };
            format!(
                "\n{} #{} {values}: {:?}{}",
                verdict.shader,
                verdict.id,
                verdict.status(),
                verdict.failures.iter().chain(&verdict.skips).map(cause).collect::<String>()
            )
        };
        let others: String = self
            .verdicts
            .iter()
            .filter(|verdict| verdict.status() != Status::Passed)
            .take(10)
            .map(explain)
            .collect();
        assert!(
            others.is_empty(),
            "{} of {} permutations passed on {}{others}",
            self.count(Status::Passed),
            self.verdicts.len(),
            self.device.name
        );
    }
}
