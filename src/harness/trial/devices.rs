//! Runs a case on the simulator and on the Vulkan device, and decides which of them judges it.
//!
//! The simulator goes first, so that a kernel with a hazard gets no chance to hang the GPU.

use std::rc::Rc;

use super::{AttemptNotes, Trial};
use crate::diagnostic::either_of;
use crate::gpu::DeviceInfo;
use crate::harness::bind::CaseBindings;
use crate::harness::dispatcher::CaseResult;
use crate::harness::hazard::WAVE_SIZE_HELP;
use crate::harness::judge::{Evidence, Execution, Runner};
use crate::harness::simulation::{Obstacle, SimulatedMemory, Simulations, WaveResult, overlay};
use crate::harness::{Case, FailureKind, Problem, Truth};
use crate::process::{Stop, contain};
use crate::simulator::HazardKind;

/// The lane-instructions that a case may take at each wave size, after which only some of its groups are simulated.
const BUDGET: u64 = 20_000_000;
/// A permutation has ten generated cases or more, and the small ones are simulated whole.
const GENERATED_CASE_BUDGET: u64 = 200_000;
/// `--thorough` multiplies a budget by this, and so does a wrong result, which a hazard might explain.
const WIDER_SEARCH: u64 = 16;
/// Floats that differ by more than this, as a share or outright, differ by more than rounding.
const ROUNDING_TOLERANCE: f64 = 1.0 / 256.0;

fn skipped(reason: impl Into<String>) -> Problem {
    Problem::new(FailureKind::Skipped, reason)
}

/// Why the device's result is worthless, if a wave takes so many loop rounds.
pub(super) fn beyond_loop_limit(device: &DeviceInfo, rounds: u64) -> Option<Problem> {
    let limit = device.loop_limit().filter(|limit| rounds > *limit)?;
    Some(skipped(format!(
        "the device ends a wave's loops after {limit} rounds, and the kernel may need more"
    )))
}

/// The device counts the test that ends a loop as a round too, so it may count twice as many as the simulator.
pub(super) fn near_loop_limit(device: &DeviceInfo, rounds: u64) -> Option<Problem> {
    beyond_loop_limit(device, rounds.saturating_mul(2))
}

impl Trial<'_> {
    pub(super) fn run_and_judge(
        &mut self,
        case: &Case,
        bindings: &Rc<CaseBindings>,
        notes: &mut AttemptNotes,
    ) -> CaseResult<Evidence> {
        if self.run.options.without_simulator {
            return self.judge_on_device(case, bindings, notes);
        }
        let mut budget = if case.is_generated { GENERATED_CASE_BUDGET } else { BUDGET };
        budget *= if self.run.options.is_thorough { WIDER_SEARCH } else { 1 };
        let mut sample = match self.simulator.run(&bindings.case, Some(budget)) {
            Ok(sample) => sample,
            Err(obstacle) => return self.judge_despite(obstacle, case, bindings, notes),
        };

        let device = &self.run.device;
        let mut on_device = match beyond_loop_limit(device, sample.most_rounds) {
            Some(reason) => Err(reason),
            None => contain(self.judge_on_device(case, bindings, notes)).map_err(Stop::Run)?,
        };
        if on_device.as_ref().is_err_and(Problem::is_about_result) {
            if !sample.is_whole() {
                match self.simulator.run(&bindings.case, Some(budget * WIDER_SEARCH)) {
                    Ok(wider) => sample = wider,
                    Err(obstacle @ Obstacle::Hazard(_)) => {
                        return Err(self.fail_with(obstacle, bindings, notes).into());
                    }
                    Err(Obstacle::Error(_)) => {}
                }
            }
            on_device = near_loop_limit(device, sample.most_rounds).map_or(on_device, Err);
        }
        match on_device {
            Ok(evidence) => {
                notes.is_sampled = !sample.is_whole();
                self.judge_other_wave_sizes(case, sample, notes)?;
                Ok(evidence)
            }
            Err(refusal) if refusal.kind == FailureKind::Skipped => {
                let result = self.judge_on_simulator(case, bindings, sample, notes);
                match result {
                    Err(Stop::Job(problem)) if problem.kind == FailureKind::Skipped => {
                        Err(self.nothing_can_run(refusal, &problem).into())
                    }
                    result => {
                        notes.simulator_only = self.dispatcher.is_some().then_some(refusal);
                        result
                    }
                }
            }
            Err(problem) if problem.is_about_result() && sample.depends_on_wave_size && sample.is_whole() => {
                // The simulator can say which wave sizes give the wrong result.
                match self.judge_on_simulator(case, bindings, sample, &mut AttemptNotes::default()) {
                    Err(Stop::Job(other)) if other.kind == problem.kind => Err(other.into()),
                    Err(error @ Stop::Run(_)) => Err(error),
                    _ => Err(problem.into()),
                }
            }
            Err(problem) => Err(problem.into()),
        }
    }

    /// A problem of the kind `Skipped` means that the device's word does not count.
    fn judge_on_device(
        &mut self,
        case: &Case,
        bindings: &Rc<CaseBindings>,
        notes: &mut AttemptNotes,
    ) -> CaseResult<Evidence> {
        let execution = self.execute_on(Runner::Device, bindings)?;
        let result = self.judge(case, &execution);
        notes.execution = Some(execution);
        match result {
            Err(Stop::Job(problem))
                if problem.is_about_result()
                    && bindings.case.is_robust()
                    && !self.run.device.has_direct3d_bounds =>
            {
                let reason = "the result is wrong on a device whose robust access is weaker than Direct3D's";
                Err(skipped(format!("{reason}\n{problem}")).into())
            }
            result => result,
        }
    }

    pub(super) fn execute_on(
        &mut self,
        runner: Runner,
        bindings: &Rc<CaseBindings>,
    ) -> CaseResult<Execution> {
        let outcome = match (runner, &self.dispatcher) {
            (Runner::Device, Some(dispatcher)) => dispatcher.run(&bindings.case)?,
            (Runner::Device, None) => return Err(skipped("there is no Vulkan device").into()),
            (Runner::Simulator { wave_size }, _) => {
                let outcome = self.simulator.run_at(&bindings.case, wave_size);
                outcome.map_err(|obstacle| self.simulator.describe(&obstacle))?
            }
        };
        Ok(Execution { bindings: bindings.clone(), outcome, runner })
    }

    /// The simulator has no result. Unless it found a fault, the device judges alone.
    fn judge_despite(
        &mut self,
        obstacle: Obstacle,
        case: &Case,
        bindings: &Rc<CaseBindings>,
        notes: &mut AttemptNotes,
    ) -> CaseResult<Evidence> {
        let problem = self.simulator.describe(&obstacle);
        let is_certain = matches!(&obstacle, Obstacle::Hazard(finding)
            if finding.hazard.kind != HazardKind::EndlessLoop || finding.is_sound_at_another_size);
        // A device that cuts loops short cannot show that a slow kernel ends.
        if is_certain || problem.kind == FailureKind::Timeout && !self.device_runs_loops_in_full() {
            return Err(self.fail_with(obstacle, bindings, notes).into());
        }
        let on_device = contain(self.judge_on_device(case, bindings, notes)).map_err(Stop::Run)?;
        let has_not_ended =
            |kind| matches!(kind, FailureKind::Timeout | FailureKind::Crash | FailureKind::Skipped);
        match on_device {
            Err(other) if problem.kind == FailureKind::Timeout && has_not_ended(other.kind) => {
                Err(self.fail_with(obstacle, bindings, notes).into())
            }
            Err(refusal) if refusal.kind == FailureKind::Skipped => {
                Err(self.nothing_can_run(refusal, &problem).into())
            }
            result => {
                let is_slow = problem.kind == FailureKind::Timeout;
                let reason =
                    if is_slow { "the kernel runs too long for the simulator" } else { &problem.message };
                notes.not_simulated = Some(skipped(format!("{reason}, so hazards were not looked for")));
                Ok(result?)
            }
        }
    }

    pub(super) fn device_runs_loops_in_full(&self) -> bool {
        self.dispatcher.is_some() && self.run.device.loop_limit().is_none()
    }

    fn fail_with(
        &self,
        obstacle: Obstacle,
        bindings: &Rc<CaseBindings>,
        notes: &mut AttemptNotes,
    ) -> Problem {
        let problem = self.simulator.describe(&obstacle);
        if let Obstacle::Hazard(finding) = obstacle {
            notes.finding = Some(*finding);
            // The inputs are still worth a dump.
            let outcome = std::array::from_fn(|_| vec![Default::default(); bindings.case.resources.len()]);
            notes.execution.get_or_insert(Execution {
                bindings: bindings.clone(),
                outcome,
                runner: Runner::Device,
            });
        }
        problem
    }

    pub(super) fn nothing_can_run(&self, on_device: Problem, on_simulator: &Problem) -> Problem {
        if self.dispatcher.is_none() {
            return on_simulator.clone();
        }
        skipped(format!("{on_device}\nit cannot be simulated either: {on_simulator}"))
    }

    /// The device's word does not count, so every group is simulated.
    fn judge_on_simulator(
        &mut self,
        case: &Case,
        bindings: &Rc<CaseBindings>,
        mut simulations: Simulations,
        notes: &mut AttemptNotes,
    ) -> CaseResult<Evidence> {
        notes.execution = None;
        if !simulations.is_whole() {
            let cost = simulations.whole_cost;
            if !self.simulator.could_finish(cost) {
                return Err(skipped(format!(
                    "its {:.0e} lane-instructions would take the simulator longer than the time limit",
                    cost as f64
                ))
                .into());
            }
            simulations = match self.simulator.run(&bindings.case, None) {
                Ok(whole) => whole,
                // The sampled groups have ended, so the case is large and not endless.
                Err(obstacle @ Obstacle::Error(_)) => {
                    return Err(skipped(self.simulator.describe(&obstacle).message).into());
                }
                Err(obstacle) => return Err(self.fail_with(obstacle, bindings, notes).into()),
            };
        }
        let (mut evidence, mut right_sizes, mut first_wrong) = (Evidence::NoExpectation, Vec::new(), None);
        for WaveResult { wave_sizes, memory } in simulations.results {
            let SimulatedMemory::Whole(outcome) = memory else { continue };
            let runner = Runner::Simulator { wave_size: wave_sizes[0] };
            let execution = Execution { bindings: bindings.clone(), outcome, runner };
            match contain(self.judge(case, &execution)).map_err(Stop::Run)? {
                Ok(found) => {
                    evidence = evidence.max(found);
                    right_sizes.extend(wave_sizes);
                    notes.execution.get_or_insert(execution);
                }
                Err(problem) => _ = first_wrong.get_or_insert((problem, wave_sizes, execution)),
            }
        }
        let Some((problem, wrong_sizes, execution)) = first_wrong else { return Ok(evidence) };
        notes.execution = Some(execution);
        if !simulations.depends_on_wave_size || !problem.is_about_result() {
            return Err(problem.into());
        }
        Err(at_wave_sizes(problem, &wrong_sizes, right_sizes).into())
    }

    /// The device has passed the case, at its own wave size.
    ///
    /// The simulator's floats may differ from the device's in their last bits. So its result fails the case only if it
    /// is right at another wave size, or if it is wrong by more than rounding.
    fn judge_other_wave_sizes(
        &mut self,
        case: &Case,
        simulations: Simulations,
        notes: &mut AttemptNotes,
    ) -> CaseResult<()> {
        let Some(on_device) = notes.execution.as_ref().filter(|_| simulations.depends_on_wave_size) else {
            return Ok(());
        };
        let (mut right_sizes, mut wrong) = (Vec::new(), Vec::new());
        for WaveResult { wave_sizes, memory } in simulations.results {
            let outcome = match memory {
                SimulatedMemory::Whole(outcome) => outcome,
                SimulatedMemory::Sampled(patches) if has_fixed_places(case) => {
                    overlay(&on_device.outcome, &patches)
                }
                SimulatedMemory::Sampled(_) => continue,
            };
            if outcome == on_device.outcome {
                right_sizes.extend(wave_sizes);
                continue;
            }
            let runner = Runner::Simulator { wave_size: wave_sizes[0] };
            let execution = Execution { bindings: on_device.bindings.clone(), outcome, runner };
            match contain(self.judge(case, &execution)).map_err(Stop::Run)? {
                Ok(_) => right_sizes.extend(wave_sizes),
                Err(problem) if problem.is_about_result() => wrong.push((problem, wave_sizes, execution)),
                Err(_) => {}
            }
        }
        for (problem, wrong_sizes, execution) in wrong {
            if right_sizes.is_empty() {
                let lenient = allowing_for_rounding(case, &execution.bindings);
                if contain(self.judge(&lenient, &execution)).map_err(Stop::Run)?.is_ok() {
                    continue;
                }
            }
            notes.execution = Some(execution);
            return Err(at_wave_sizes(problem, &wrong_sizes, right_sizes).into());
        }
        Ok(())
    }
}

/// Whether each number of the result can be judged without the others, and without a run of another permutation.
fn has_fixed_places(case: &Case) -> bool {
    let mut expectations = case.expect.values();
    !case.nondeterministic
        && expectations.all(|expect| {
            !expect.unordered
                && expect.counter.is_none()
                && !matches!(expect.truth, Some(Truth::Permutation(_)))
        })
}

fn allowing_for_rounding(case: &Case, bindings: &CaseBindings) -> Case {
    let mut lenient = case.clone();
    for (name, expect) in &mut lenient.expect {
        let mut components =
            bindings.buffers.get(name).into_iter().flat_map(|buffer| &buffer.layout.components);
        if components.any(|component| component.storage.is_float()) {
            (expect.rel, expect.abs) =
                (expect.rel.max(ROUNDING_TOLERANCE), expect.abs.max(ROUNDING_TOLERANCE));
        }
    }
    lenient
}

fn at_wave_sizes(problem: Problem, wrong_sizes: &[u32], mut right_sizes: Vec<u32>) -> Problem {
    let mut message = format!("with waves of {} lanes, {problem}", either_of(wrong_sizes));
    if !right_sizes.is_empty() {
        right_sizes.sort();
        message += &format!(
            "\nthe result is right with waves of {} lanes\n{WAVE_SIZE_HELP}",
            either_of(&right_sizes)
        );
    }
    Problem::new(problem.kind, message)
}
