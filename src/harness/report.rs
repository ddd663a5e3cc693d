//! What a validation found.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::hazard::HazardDetails;
use super::{Options, ReferenceError};
use crate::build::{self, Build, Dependencies};
use crate::diagnostic::{Location, likely_meant};
use crate::gpu::{DeviceError, DeviceInfo};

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
    /// DXC or the kernel passed the time limit, or a loop does not end.
    Timeout,
    /// DXC passed the memory limit.
    Memory,
    /// A result is not the expected one.
    Mismatch,
    /// An output was not written in full.
    Unwritten,
    /// The kernel wrote out of range.
    Overrun,
    /// The kernel read out of range.
    OutOfBounds,
    /// An undefined value reached an output, an address or a branch.
    Uninitialised,
    /// Two threads access one place, at least one writes, and nothing orders them.
    Race,
    /// Some threads of a group reach a barrier, and others do not.
    DivergentBarrier,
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
    /// The reference failed to give its cases.
    Reference,
    /// The driver returned an error.
    Device,
    /// A case checks nothing, or cases are required and there is none.
    Unchecked,
    /// Nothing can run the case. With [`Options::allows_skips`] this is no failure: see [`Status::Skipped`].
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

/// Something wrong with one case. Its `Display` text is the message and, for a hazard, the HLSL line of each access.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct Problem {
    /// Which check found it.
    pub kind: FailureKind,
    /// A sentence, then any details a line each.
    pub message: String,
    pub(crate) hazard: Option<Box<HazardDetails>>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for access in self.hazard.iter().flat_map(|hazard| &hazard.accesses) {
            if let Some(Location { path, line, column, .. }) = &access.location {
                write!(f, "\n{path}:{line}:{column}: {}", access.label)?;
            }
        }
        Ok(())
    }
}

impl Problem {
    pub(super) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hazard: None }
    }

    /// Whether the kernel ran, and left the wrong bytes.
    pub(super) fn is_about_result(&self) -> bool {
        use FailureKind::{InputChanged, Mismatch, Nondeterministic, Overrun, Unwritten};
        matches!(self.kind, Mismatch | Unwritten | Overrun | InputChanged | Nondeterministic)
    }

    pub(super) fn case(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Case, message)
    }

    pub(super) fn reference(error: ReferenceError) -> Self {
        Self::new(FailureKind::Reference, error.to_string())
    }

    /// Puts a resource's name in front of a message that lacks its subject.
    pub(super) fn about(self, name: &str) -> Self {
        Self::new(self.kind, format!("`{name}` {self}"))
    }

    pub(super) fn omitted<'a>(role: &str, name: &str, given: impl IntoIterator<Item = &'a String>) -> Self {
        let similar =
            likely_meant(name, given.into_iter().map(String::as_str).filter(|given| *given != name));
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
    /// Every case ran, none failed, and at least one compared a result.
    Passed,
    /// It did not build, or failed a case.
    Failed,
    /// It has no case that compares a result.
    Unchecked,
    /// Nothing can run one of its cases, and skips are allowed; or it has no case, and cannot run at all.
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
    /// How many more cases ran soundly, and had no result to compare with.
    pub cases_unchecked: usize,
    /// What went wrong.
    pub failures: Vec<Failure>,
    /// What nothing could run.
    pub skips: Vec<Failure>,
    /// Hazards on made-up inputs, what the simulator lacks, and where the module that ran is not the one in the pack.
    pub warnings: Vec<Failure>,
    /// What the simulator judged alone, each with the reason why the Vulkan device could not.
    pub simulator_only: Vec<Failure>,
    /// How many cases were so large that only some of their groups were simulated.
    pub cases_sampled: usize,
    /// How many cases the Vulkan device judged alone, because the simulator could not run them.
    pub cases_not_simulated: usize,
    /// The instructions that the simulator ran for its cases, counted once for each lane.
    pub lane_instructions: u64,
    /// How long its cases took.
    pub time: Duration,
    /// Whether it depends only on the cases and the module, and not on another module or on the source.
    pub(super) is_reusable: bool,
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
            cases_unchecked: 0,
            warnings: Vec::new(),
            simulator_only: Vec::new(),
            cases_sampled: 0,
            cases_not_simulated: 0,
            lane_instructions: 0,
            time: Duration::ZERO,
            is_reusable: true,
        }
    }

    /// Files a problem under the failures or the skips.
    ///
    /// A skipped case is a failure unless skips are allowed. So is a skip without a case, where cases are required.
    pub(super) fn add(&mut self, case: Option<&str>, problem: Problem, options: &Options) {
        let may_skip = options.allows_skips || case.is_none() && !options.requires_cases;
        let list = if problem.kind == FailureKind::Skipped && may_skip {
            &mut self.skips
        } else {
            &mut self.failures
        };
        list.push(Failure { case: case.map(String::from), problem });
    }

    pub(super) fn has_failure(&self, kind: FailureKind) -> bool {
        self.failures.iter().any(|failure| failure.problem.kind == kind)
    }

    /// Whether it ran a case, and failed none.
    pub(super) fn has_run_soundly(&self) -> bool {
        self.failures.is_empty() && self.cases_passed + self.cases_unchecked > 0
    }

    /// The result in a word.
    pub fn status(&self) -> Status {
        if !self.failures.is_empty() {
            Status::Failed
        } else if !self.skips.is_empty() {
            Status::Skipped
        } else if self.cases_passed > 0 {
            Status::Passed
        } else {
            Status::Unchecked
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
    /// Whether the simulator took part.
    pub has_simulator: bool,
    /// Why the simulator ran alone, if that was not asked for.
    pub missing_vulkan: Option<DeviceError>,
    /// One for each permutation, in the manifest's order.
    pub verdicts: Vec<Verdict>,
    /// Which shard this is. Its plan also covers the options of the validation.
    pub part: Option<crate::pack::Part>,
    pub(super) allows_skips: bool,
    /// The files that the verdicts depend on, beyond those of the build.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) inputs: Dependencies,
}

impl Report {
    /// How many permutations fared so.
    pub fn count(&self, status: Status) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.status() == status).count()
    }

    /// Adds up one count of every verdict.
    #[cfg(feature = "cli")]
    pub(crate) fn total(&self, count: impl Fn(&Verdict) -> usize) -> usize {
        self.verdicts.iter().map(count).sum()
    }

    /// Ends a test. It is as strict as `hlslkit validate --require-cases`.
    ///
    /// # Panics
    ///
    /// Unless every permutation passed, or was skipped under [`Options::allows_skips`]. The message gives the first
    /// few that did not.
    #[track_caller]
    pub fn assert_all_passed(&self) {
        let is_accepted = |status| status == Status::Passed || status == Status::Skipped && self.allows_skips;
        let mut details = String::new();
        for verdict in self.verdicts.iter().filter(|verdict| !is_accepted(verdict.status())).take(10) {
            let shader = self.build.pack.shader(&verdict.shader);
            let values =
                shader.map(|shader| shader.space().values(verdict.id).to_string()).unwrap_or_default();
            details += &format!("\n{} #{} {values}: {:?}", verdict.shader, verdict.id, verdict.status());
            for Failure { case, problem } in verdict.failures.iter().chain(&verdict.skips) {
                let case = case.as_deref().unwrap_or("before any case");
                details += &format!("\n  {case}: {}", problem.to_string().replace('\n', "\n    "));
            }
        }
        let (passed, all) = (self.count(Status::Passed), self.verdicts.len());
        assert!(details.is_empty(), "{passed} of {all} permutations passed on {}{details}", self.device.name);
    }
}
