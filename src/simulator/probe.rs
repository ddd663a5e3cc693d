//! Looks for hazards in a module that has no case.

use rustc_hash::FxHashSet;

use super::dependence::Dependence;
use super::describe::describe;
use super::executable::Executable;
use super::findings::{Finding, Limit, Part, Place};
use super::made_up::MadeUp;
use super::memory::Memory;
use super::observation::observe;
use super::run::{Dispatch, Halt, Schedule, Settings};
use super::{Hazard, Options, SimulatorError};

/// Made-up counts may be huge, so a run is first given few rounds.
const FIRST_ROUNDS: u64 = 1 << 12;

/// It bounds the work in a way that does not depend on the machine.
const MAX_LANE_INSTRUCTIONS: u64 = 1 << 28;

/// Runs the first group, or some vertices or pixels, on made-up inputs. Gives the hazards that depend on no input.
pub(crate) fn probe(executable: &Executable, options: &Options) -> Result<Vec<Hazard>, SimulatorError> {
    let settings = Settings {
        made_up: Some(MadeUp::new(0)),
        max_lane_instructions: MAX_LANE_INSTRUCTIONS,
        ..options.settings()
    };
    let mut findings = run_first_group(executable, Settings { max_rounds: FIRST_ROUNDS, ..settings })?;
    if findings.is_empty() {
        return Ok(Vec::new());
    }
    let dependence = Dependence::new(&executable.module);
    let is_certain = |finding: &Finding| is_certain(finding, executable, &dependence);
    if findings.iter().any(|finding| matches!(finding, Finding::EndlessLoop { .. }) && is_certain(finding)) {
        // A loop that is merely long must not be called endless, so only the limit on rounds may end this run.
        findings = run_first_group(executable, Settings { max_lane_instructions: u64::MAX, ..settings })?;
        findings.retain(|finding| !matches!(finding, Finding::EndlessLoop { rounds, .. } if *rounds < settings.max_rounds));
    }
    findings.retain(is_certain);
    // A filter that reaches over an edge does so with each of its taps, and one warning says it all.
    let mut stray_objects = FxHashSet::default();
    findings.retain(|finding| !matches!(finding, Finding::OutOfRange { place, .. } if !stray_objects.insert(place.object)));
    Ok(describe(&findings, &[executable]))
}

fn run_first_group(executable: &Executable, settings: Settings) -> Result<Vec<Finding>, SimulatorError> {
    let mut memory = Memory::default();
    match Dispatch::new(executable, &mut memory, settings, 0, [1; 3]).run_group([0; 3]) {
        Ok(()) => {
            memory.report_undefined_outputs();
            if !memory.findings.atomic_reads.is_empty() && depends_on_schedule(executable, settings)? {
                memory.findings.confirm_atomic_reads();
            }
        }
        Err(Halt::EndlessLoop | Halt::Failed(SimulatorError::OutOfTime)) => {}
        Err(Halt::Failed(error)) => return Err(error),
    }
    Ok(memory.findings.list)
}

fn depends_on_schedule(executable: &Executable, settings: Settings) -> Result<bool, SimulatorError> {
    let first = observe(executable, settings, [0; 3], None)?;
    for schedule in Schedule::ALTERNATIVES {
        let other = observe(executable, Settings { schedule, ..settings }, [0; 3], None)?;
        if other.has_ended && other.outputs != first.outputs {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_certain(finding: &Finding, executable: &Executable, dependence: &Dependence) -> bool {
    let [first, second] = finding.sites().map(|site| executable.instruction(site));
    match *finding {
        // Made-up images end somewhere too, but only a negative coordinate is out of range in any real one.
        Finding::OutOfRange {
            place: Place { part: Part::Texel(texel), .. }, limit: Limit::Unknown, ..
        } => {
            let is_negative = texel.layer < 0 || texel.position.iter().any(|index| *index < 0);
            is_negative && dependence.is_fixed_access(first)
        }
        Finding::OutOfRange { .. } => dependence.is_fixed_access(first),
        Finding::Race { .. } => {
            dependence.is_fixed_access(first)
                && dependence.is_fixed_access(second)
                && dependence.has_fixed_barriers()
        }
        Finding::Undefined { .. } => dependence.always_flows(first, second),
        Finding::DivergentBarrier { .. } | Finding::EndlessLoop { .. } => {
            dependence.always_runs(first) && dependence.always_runs(second)
        }
    }
}
