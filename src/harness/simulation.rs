//! Runs a case on the simulator, at each wave size that its kernel is for.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::{FailureKind, Problem};
use crate::Digest;
use crate::gpu::{Assumptions, BoundCase, Kernel, Outcome};
use crate::simulator::{self, Executable, Hazard, HazardKind, Simulation, SimulatorError};

/// The most bytes that the resources of a simulated case may have. The checks take several times as much memory.
pub(super) const MOST_SIMULATED_BYTES: usize = 512 << 20;
/// The size at which a kernel without wave operations runs.
const ANY_WAVE_SIZE: u32 = 32;

pub(super) struct Simulator {
    time_limit: Duration,
    /// Whether a loop that seems endless at one wave size is tried at the others. Each try takes seconds.
    pub(super) retries_endless_loops: bool,
    pub(super) lane_instructions: u64,
    /// By the hash of their code and constants.
    executables: HashMap<Digest, Result<Rc<Executable>, SimulatorError>>,
}

/// What a case without a hazard gave at all its wave sizes.
#[derive(Default)]
pub(super) struct Simulations {
    /// No two have equal memory.
    pub(super) results: Vec<WaveResult>,
    pub(super) depends_on_wave_size: bool,
    /// The most loop rounds of any wave.
    pub(super) most_rounds: u64,
    /// An estimate of the lane-instructions of all groups, at one wave size.
    pub(super) whole_cost: u64,
}

pub(super) struct WaveResult {
    pub(super) wave_sizes: Vec<u32>,
    pub(super) memory: SimulatedMemory,
}

#[derive(PartialEq)]
pub(super) enum SimulatedMemory {
    Whole(Outcome),
    /// Only some groups ran, and they decided these bytes.
    Sampled(Vec<Patch>),
}

#[derive(PartialEq)]
pub(super) struct Patch {
    run: usize,
    resource: usize,
    offset: usize,
    bytes: Vec<u8>,
}

/// Why a simulation has no result.
pub(super) enum Obstacle {
    Hazard(Box<FoundHazard>),
    Error(SimulatorError),
}

/// A hazard, with the run that shows it.
#[derive(Clone)]
pub(super) struct FoundHazard {
    pub(super) hazard: Hazard,
    pub(super) options: simulator::Options,
    pub(super) depends_on_wave_size: bool,
    /// Whether the kernel ran to its end, without a hazard, at another wave size.
    pub(super) is_sound_at_another_size: bool,
}

impl From<SimulatorError> for Obstacle {
    fn from(error: SimulatorError) -> Self {
        Self::Error(error)
    }
}

impl Simulator {
    pub(super) fn new(time_limit: Duration) -> Self {
        Self { time_limit, retries_endless_loops: false, lane_instructions: 0, executables: HashMap::new() }
    }

    /// `budget` is the lane-instructions for each wave size, after which no further group is sampled.
    pub(super) fn run(&mut self, case: &BoundCase, budget: Option<u64>) -> Result<Simulations, Obstacle> {
        let executables = self.executables(case)?;
        let depends_on_wave_size = executables.iter().any(|executable| executable.depends_on_wave_size());
        let assumptions = case.passes.first().map(|pass| pass.kernel.assumptions.clone()).unwrap_or_default();
        let mut all = Simulations { depends_on_wave_size, ..Simulations::default() };
        let mut finding = None;
        for options in self.options_by_wave_size(&assumptions, depends_on_wave_size, budget) {
            let simulation = self.run_once(case, &options)?;
            let Some(hazard) = simulation.hazards.first().cloned() else {
                all.add(options.wave_size, simulation);
                continue;
            };
            finding =
                Some(FoundHazard { hazard, options, depends_on_wave_size, is_sound_at_another_size: false });
            if !is_endless(&simulation) || !self.retries_endless_loops || !all.results.is_empty() {
                break;
            }
        }
        match finding {
            Some(finding) => Err(Obstacle::Hazard(
                FoundHazard { is_sound_at_another_size: !all.results.is_empty(), ..finding }.into(),
            )),
            None => Ok(all),
        }
    }

    /// Runs every group at one wave size, or else at the nearest that the kernel is for.
    pub(super) fn run_at(&mut self, case: &BoundCase, wave_size: u32) -> Result<Outcome, Obstacle> {
        let sizes = case.passes.iter().flat_map(|pass| &pass.kernel.assumptions.wave_sizes);
        let wave_size = sizes.copied().min_by_key(|size| size.abs_diff(wave_size)).unwrap_or(wave_size);
        let options = simulator::Options {
            wave_size,
            is_robust: case.is_robust(),
            budget: None,
            time_limit: self.time_limit,
        };
        let Simulation { outcome, hazards, .. } = self.run_once(case, &options)?;
        let Some(hazard) = hazards.into_iter().next() else { return Ok(outcome) };
        Err(Obstacle::Hazard(
            FoundHazard { hazard, options, depends_on_wave_size: false, is_sound_at_another_size: false }
                .into(),
        ))
    }

    pub(super) fn run_once(
        &mut self,
        case: &BoundCase,
        options: &simulator::Options,
    ) -> Result<Simulation, SimulatorError> {
        let executables = self.executables(case)?;
        let simulation =
            simulator::run(case, &executables.iter().map(Rc::as_ref).collect::<Vec<_>>(), options)?;
        self.lane_instructions += simulation.lane_instructions;
        Ok(simulation)
    }

    /// The hazards that a module shows on made-up inputs, at the first wave size that shows any.
    pub(super) fn probe(
        &self,
        spirv: &[u32],
        assumptions: &Assumptions,
    ) -> Result<Vec<FoundHazard>, SimulatorError> {
        let executable = Executable::new(spirv, &[])?;
        let depends_on_wave_size = executable.depends_on_wave_size();
        let mut findings = Vec::new();
        for options in self.options_by_wave_size(assumptions, depends_on_wave_size, None) {
            for hazard in simulator::probe(&executable, &options)? {
                findings.push(FoundHazard {
                    hazard,
                    options,
                    depends_on_wave_size,
                    is_sound_at_another_size: false,
                });
            }
            if !findings.is_empty() {
                break;
            }
        }
        Ok(findings)
    }

    fn options_by_wave_size(
        &self,
        assumptions: &Assumptions,
        depends_on_wave_size: bool,
        budget: Option<u64>,
    ) -> Vec<simulator::Options> {
        let sizes = match &assumptions.wave_sizes[..] {
            sizes @ [_, ..] if depends_on_wave_size => sizes,
            _ => &[ANY_WAVE_SIZE],
        };
        let (is_robust, time_limit) = (assumptions.is_robust, self.time_limit);
        sizes
            .iter()
            .map(|&wave_size| simulator::Options { wave_size, is_robust, budget, time_limit })
            .collect()
    }

    /// One for each pass.
    fn executables(&mut self, case: &BoundCase) -> Result<Vec<Rc<Executable>>, SimulatorError> {
        if case.size() > MOST_SIMULATED_BYTES {
            return Err(too_large());
        }
        let mut executables = Vec::new();
        for pass in &case.passes {
            let Kernel { spirv, constants, .. } = &pass.kernel;
            let entry = self.executables.entry(Digest::of_value(&(spirv.digest, constants)));
            executables.push(
                entry.or_insert_with(|| Executable::new(spirv.words(), constants).map(Rc::new)).clone()?,
            );
        }
        Ok(executables)
    }

    /// Why a case that has not finished is given up.
    pub(super) fn describe(&self, obstacle: &Obstacle) -> Problem {
        match obstacle {
            Obstacle::Hazard(finding) => finding.to_problem(None),
            Obstacle::Error(SimulatorError::OutOfTime) => {
                let seconds = self.time_limit.as_secs_f64();
                Problem::new(
                    FailureKind::Timeout,
                    format!(
                        "the kernel did not finish on the simulator within the time limit of {seconds} s; raise it with --timeout"
                    ),
                )
            }
            Obstacle::Error(error) => Problem::new(FailureKind::Skipped, error.to_string()),
        }
    }

    /// Whether a simulation of this many lane-instructions has any chance to finish in time.
    pub(super) fn could_finish(&self, cost: u64) -> bool {
        const FASTEST_RATE: f64 = 2e9;
        cost as f64 <= FASTEST_RATE * self.time_limit.as_secs_f64()
    }
}

pub(super) fn too_large() -> SimulatorError {
    SimulatorError::Unsupported(format!("room for a case of more than {} MiB", MOST_SIMULATED_BYTES >> 20))
}

fn is_endless(simulation: &Simulation) -> bool {
    simulation.hazards.first().is_some_and(|hazard| hazard.kind == HazardKind::EndlessLoop)
}

impl Simulations {
    /// Whether every group ran at every wave size.
    pub(super) fn is_whole(&self) -> bool {
        self.results.iter().all(|result| matches!(result.memory, SimulatedMemory::Whole(_)))
    }

    fn add(&mut self, wave_size: u32, simulation: Simulation) {
        let Simulation { outcome, groups, groups_run, final_ranges, .. } = simulation;
        self.most_rounds = self.most_rounds.max(simulation.most_rounds);
        self.whole_cost =
            self.whole_cost.max((simulation.lane_instructions / groups_run.max(1)).saturating_mul(groups));
        let memory = match groups_run == groups {
            true => SimulatedMemory::Whole(outcome),
            false if self.depends_on_wave_size => SimulatedMemory::Sampled(patches(&outcome, &final_ranges)),
            false => SimulatedMemory::Sampled(Vec::new()),
        };
        match self.results.iter_mut().find(|earlier| earlier.memory == memory) {
            Some(earlier) => earlier.wave_sizes.push(wave_size),
            None => self.results.push(WaveResult { wave_sizes: vec![wave_size], memory }),
        }
    }
}

fn patches(outcome: &Outcome, ranges_by_resource: &[Vec<std::ops::Range<usize>>]) -> Vec<Patch> {
    let mut patches = Vec::new();
    for (run, resources) in outcome.iter().enumerate() {
        for (resource, (bytes, ranges)) in resources.iter().zip(ranges_by_resource).enumerate() {
            // A resource that is not read back has no bytes.
            for range in ranges.iter().filter(|range| range.end <= bytes.len()) {
                patches.push(Patch {
                    run,
                    resource,
                    offset: range.start,
                    bytes: bytes[range.clone()].into(),
                });
            }
        }
    }
    patches
}

/// A device's outcome with what the sampled groups gave in its place.
pub(super) fn overlay(outcome: &Outcome, patches: &[Patch]) -> Outcome {
    let mut outcome = outcome.clone();
    for Patch { run, resource, offset, bytes } in patches {
        outcome[*run][*resource][*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    outcome
}
