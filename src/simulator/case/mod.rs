//! Runs a case, as a device would.

mod groups;
mod resources;

use std::ops::Range;
use std::time::{Duration, Instant};

use super::describe::describe;
use super::executable::Executable;
use super::findings::{Cause, Finding};
use super::memory::Memory;
use super::run::{Dispatch, Halt, Schedule, Settings};
use super::step::Step;
use super::{Hazard, MAX_ROUNDS, SimulatorError};
use crate::gpu::{BoundCase, Outcome, poison};
use groups::{GroupRunner, group_count};

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// A power of two from 4 to 128.
    pub(crate) wave_size: u32,
    /// Whether buffers and textures read 0 and drop writes out of range.
    pub(crate) is_robust: bool,
    /// In lane-instructions. The first and the last group always run, and seeded others until it is spent.
    /// With `None`, every group runs.
    pub(crate) budget: Option<u64>,
    pub(crate) time_limit: Duration,
}

impl Options {
    pub(super) fn settings(&self) -> Settings {
        Settings {
            wave_size: self.wave_size,
            is_robust: self.is_robust,
            max_rounds: MAX_ROUNDS,
            max_lane_instructions: u64::MAX,
            deadline: Instant::now().checked_add(self.time_limit),
            made_up: None,
            noise: None,
            garbage: 0,
            schedule: Schedule::Lockstep,
        }
    }
}

#[derive(Default)]
pub(crate) struct Simulation {
    /// As a device gives it: bytes that nothing wrote hold each run's poison. It means nothing after a hazard.
    pub(crate) outcome: Outcome,
    /// The likeliest cause is first.
    pub(crate) hazards: Vec<Hazard>,
    pub(crate) groups_run: u64,
    pub(crate) groups: u64,
    /// If not all groups ran: for each resource, the bytes that were written and that the other groups cannot affect.
    pub(crate) final_ranges: Vec<Vec<Range<usize>>>,
    /// The most rounds that any wave took, over all its loops.
    pub(crate) most_rounds: u64,
    pub(crate) lane_instructions: u64,
}

/// `executables` has one for each pass. The run ends with the first group that has a hazard.
pub(crate) fn run(
    case: &BoundCase,
    executables: &[&Executable],
    options: &Options,
) -> Result<Simulation, SimulatorError> {
    let (settings, budget) = (options.settings(), options.budget.unwrap_or(u64::MAX));
    let mut run = Run::new(case, executables, settings, |runner, _| runner.run_within(budget))?;
    if run.memory.findings.list.is_empty() && run.finished.len() == case.passes.len() {
        run.memory.report_undefined_outputs();
    }
    if run.is_partial && run.memory.has_device_atomics {
        run.memory.findings.list.retain(|finding| !may_be_due_to_other_groups(finding, executables));
    }
    if !run.memory.findings.atomic_reads.is_empty() && run.depends_on_schedule(case, executables, settings) {
        run.memory.findings.confirm_atomic_reads();
    }
    let is_final =
        run.is_partial && !run.memory.has_device_atomics && run.finished.len() == case.passes.len();
    let final_ranges = run.memory.regions[..case.resources.len()].iter();
    Ok(Simulation {
        outcome: run.outcome(case),
        hazards: describe(&run.memory.findings.list, executables),
        groups_run: run.finished.iter().map(|groups| groups.len() as u64).sum(),
        groups: case.passes.iter().map(|pass| group_count(pass.groups)).fold(0, u64::saturating_add),
        final_ranges: final_ranges
            .map(|region| if is_final { region.written_ranges() } else { Vec::new() })
            .collect(),
        most_rounds: run.most_rounds,
        lane_instructions: run.lane_instructions,
    })
}

/// One run through the passes. It ends after a pass that has a hazard, or whose groups did not all run.
#[derive(Default)]
struct Run<'a> {
    memory: Memory<'a>,
    /// For each pass that began, the groups that ended.
    finished: Vec<Vec<u64>>,
    is_partial: bool,
    most_rounds: u64,
    lane_instructions: u64,
}

impl<'a> Run<'a> {
    fn new(
        case: &'a BoundCase,
        executables: &[&Executable],
        settings: Settings,
        run_groups: impl Fn(&mut GroupRunner, usize) -> Result<(), Halt>,
    ) -> Result<Self, SimulatorError> {
        let mut run = Self::default();
        for resource in &case.resources {
            run.memory.add(resources::region(resource));
        }
        for (pass, executable) in case.passes.iter().zip(executables) {
            resources::watch_resources(&mut run.memory, pass, executable);
        }
        for (index, (pass, executable)) in case.passes.iter().zip(executables).enumerate() {
            let mut dispatch = Dispatch::new(executable, &mut run.memory, settings, index, pass.groups);
            resources::bind(&mut dispatch, pass, executable);
            let mut runner =
                GroupRunner { dispatch, groups: pass.groups, finished: Vec::new(), is_partial: false };
            let result = run_groups(&mut runner, index);
            let has_hazard = !runner.dispatch.memory.findings.list.is_empty();
            // A hazard is worth more than the news that the simulator could not go on after it.
            if let (Err(Halt::Failed(error)), false) = (result, has_hazard) {
                return Err(error);
            }
            run.lane_instructions += runner.dispatch.lane_instructions;
            run.most_rounds = run.most_rounds.max(runner.dispatch.most_rounds);
            run.is_partial = runner.is_partial && (runner.finished.len() as u64) < group_count(pass.groups);
            run.finished.push(runner.finished);
            if run.is_partial || has_hazard {
                break;
            }
        }
        Ok(run)
    }

    fn outcome(&self, case: &BoundCase) -> Outcome {
        let mut outcome = Outcome::default();
        for (index, (resource, region)) in case.resources.iter().zip(&self.memory.regions).enumerate() {
            let written = region.written_ranges();
            for (run, contents) in outcome.iter_mut().enumerate() {
                contents.push(resources::read_back(resource, region, &written, poison(run, index)));
            }
        }
        outcome
    }

    /// Whether the same groups give another result when their threads, and they, run in another order.
    fn depends_on_schedule(&self, case: &BoundCase, executables: &[&Executable], settings: Settings) -> bool {
        let outcome = self.outcome(case);
        Schedule::ALTERNATIVES.into_iter().any(|schedule| {
            let other = Run::new(case, executables, Settings { schedule, ..settings }, |runner, pass| {
                let mut groups = self.finished.get(pass).cloned().unwrap_or_default();
                if schedule == Schedule::Descending {
                    groups.reverse();
                }
                for group in groups {
                    runner.run_group(group)?;
                }
                Ok(())
            });
            // A thread that waits for an earlier one may hang in this order, which says nothing about a read.
            let has_ended =
                |other: &Run| other.finished.iter().map(Vec::len).eq(self.finished.iter().map(Vec::len));
            other.is_ok_and(|other| has_ended(&other) && other.outcome(case) != outcome)
        })
    }
}

/// Whether a finding might go away if the groups that were left out had run.
fn may_be_due_to_other_groups(finding: &Finding, executables: &[&Executable]) -> bool {
    match finding {
        Finding::EndlessLoop { .. } => true,
        Finding::Undefined { origin, .. } if let Cause::Unwritten(place) = origin.cause => {
            let is_atomic = matches!(
                executables[origin.event.pass].code.steps[origin.event.site as usize],
                Step::Atomic(_)
            );
            !is_atomic
                && executables[origin.event.pass]
                    .variable(place.object)
                    .is_some_and(|variable| variable.descriptor().is_some())
        }
        _ => false,
    }
}
