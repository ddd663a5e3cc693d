//! Runs two modules on the same made-up inputs, and compares what they write.

use rustc_hash::FxHashMap;

use super::SimulatorError;
use super::executable::{Executable, RunnableStage};
use super::made_up::{MIX_COUNT, MadeUp};
use super::observation::{Observation, Output, OutputKey, observe};
use super::run::{Schedule, Settings};
use super::search::Search;
use super::usage::{Guesses, Loaded, Usage, usages};
use crate::spirv::ir::Id;

/// The most sets of inputs that are tried. Every comparison tries one of each mix of numbers.
const MAX_TRIES: u16 = 300;

/// No further inputs are tried once the runs have cost this many lane-instructions for each block.
const BUDGET_PER_BLOCK: u64 = 400_000;

/// Both limits are this many times as high while a small edit has not shown its effect.
const EFFORT_FOR_EDITS: u16 = 10;

/// The rounds and lane-instructions that a run gets at first. A made-up count may be huge, so giving up must be cheap.
const SHORT_RUN: [u64; 2] = [1 << 11, 1 << 22];

/// The same for a module that needs more on all inputs.
const LONG_RUN: [u64; 2] = [1 << 18, 1 << 28];

/// The new module gets this many times as much, since unrolling and inlining change what one result takes.
const SLOWDOWN: u64 = 64;

/// How often the modules are run with disturbed rounding, and with other garbage in the variables that they never
/// set, before a difference is believed.
const NOISY_RUNS: u64 = 24;

/// True, the floats 1 and -1, and large numbers.
const GARBAGE: [u64; 5] = [1, 0x3f80_0000, 0xbf80_0000, 0x7f00_7000, 0xffff_ffff];

/// How close two floats must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// They must have the same bits.
    Exact,
    /// They may differ by as much as rounding can move them in these modules, as Vulkan lets a compiler reorder.
    WithinRounding,
}

#[derive(Debug)]
pub struct Comparison {
    /// The first difference, in a sentence.
    pub difference: Option<String>,
    /// The sets of inputs on which both modules ran to their ends.
    pub runs: u32,
    /// The labels of the new module's blocks that ran in those.
    pub blocks_run: Vec<Id>,
    pub blocks: usize,
}

/// Inputs and outputs are matched by binding and location. Specialisation constants keep their defaults.
pub fn compare(old: &[u32], new: &[u32], precision: Precision) -> Result<Comparison, SimulatorError> {
    let modules = [Executable::new(old, &[])?, Executable::new(new, &[])?];
    let blocks = &modules[1].code.blocks;
    let mut pair = Pair {
        modules: &modules,
        precision,
        spent: 0,
        runs: 0,
        search: Search::new(blocks.len()),
        usages: modules.each_ref().map(|module| usages(&module.code)),
        usages_by_place: FxHashMap::default(),
    };
    let mut difference = None;
    while difference.is_none() && pair.wants_another_try() {
        let inputs = pair.search.next_inputs();
        difference = pair.compare_on(inputs, SHORT_RUN)?;
    }
    // If no run has ended, the module may be slow on any inputs. These two seeds give small integers.
    for seed in [0, 2] {
        if pair.runs == 0 && difference.is_none() {
            difference = pair.compare_on(MadeUp::new(seed), LONG_RUN)?;
        }
    }
    if pair.runs == 0 && difference.is_none() {
        return Err(SimulatorError::NoFinishedRun);
    }
    let blocks_run = blocks.iter().zip(&pair.search.reached_by).filter(|(_, inputs)| !inputs.is_empty());
    let blocks_run = blocks_run.map(|(label, _)| *label).collect();
    Ok(Comparison { difference, runs: pair.runs, blocks_run, blocks: blocks.len() })
}

/// The old module and the new.
struct Pair<'a> {
    modules: &'a [Executable; 2],
    precision: Precision,
    spent: u64,
    runs: u32,
    search: Search,
    usages: [FxHashMap<Loaded, Usage>; 2],
    usages_by_place: FxHashMap<u64, Usage>,
}

impl Pair<'_> {
    fn wants_another_try(&self) -> bool {
        let [old, new] = self.modules.each_ref().map(|module| &module.code);
        // Two modules of one size that compute different values are an edit, which most likely has an effect.
        let is_edit = self.search.has_seen_spread() && old.steps.len().abs_diff(new.steps.len()) < 20;
        let effort = if is_edit { EFFORT_FOR_EDITS } else { 1 };
        let budget = BUDGET_PER_BLOCK * new.blocks.len().clamp(50, 600) as u64;
        self.search.tries < MIX_COUNT
            || self.search.tries < MAX_TRIES * effort && self.spent < budget * u64::from(effort)
    }

    fn observe(
        &mut self,
        side: usize,
        made_up: MadeUp,
        [rounds, work]: [u64; 2],
        disturbance: Option<u64>,
    ) -> Result<Observation, SimulatorError> {
        let settings = Settings {
            wave_size: 32 << made_up.at(0).draw().below(2),
            is_robust: true,
            max_rounds: rounds,
            max_lane_instructions: work,
            deadline: None,
            made_up: Some(made_up),
            noise: disturbance.filter(|_| self.precision == Precision::WithinRounding),
            // Garbage that only the new module depends on is a change, and excuses nothing.
            garbage: disturbance
                .filter(|_| side == 0)
                .map_or(0, |seed| GARBAGE[seed as usize / 2 % GARBAGE.len()]),
            schedule: Schedule::Lockstep,
        };
        // Made-up sizes are small, so most threads of a later group would find nothing to do.
        let is_first =
            self.modules[side].entry.stage == RunnableStage::Compute && made_up.at(1).draw().below(3) > 0;
        let group = if is_first {
            [0; 3]
        } else {
            [made_up.at(2).draw().below(4), made_up.at(3).draw().below(3), 0].map(|id| id as u32)
        };
        let guesses = Guesses { by_load: &self.usages[side], by_place: &mut self.usages_by_place };
        let observation = observe(&self.modules[side], settings, group, Some(guesses))?;
        self.spent += observation.cost;
        Ok(observation)
    }

    fn compare_on(&mut self, made_up: MadeUp, limits: [u64; 2]) -> Result<Option<String>, SimulatorError> {
        self.usages_by_place.clear();
        let old = self.observe(0, made_up, limits, None)?;
        if !old.has_ended {
            return Ok(None);
        }
        let limits = limits.map(|limit| limit * SLOWDOWN);
        let seen = [old, self.observe(1, made_up, limits, None)?];
        if !seen[1].has_ended {
            let message = "it stays in a loop on inputs with which it used to end";
            return Ok((!seen[0].is_unreliable).then(|| message.into()));
        }
        let mut suspects: FxHashMap<OutputKey, [Option<Output>; 2]> = FxHashMap::default();
        for key in seen[0].outputs.keys().chain(seen[1].outputs.keys()) {
            let outputs = seen.each_ref().map(|observation| observation.outputs.get(key).copied());
            if !self.agree(outputs) {
                suspects.insert(*key, outputs);
            }
        }
        self.runs += 1;
        self.search.record(made_up, &seen);
        let may_vary = self.precision == Precision::WithinRounding || seen[0].is_unreliable;
        for noise in 0..if may_vary { NOISY_RUNS } else { 0 } {
            if suspects.is_empty() {
                break;
            }
            let side = if self.precision == Precision::Exact { 0 } else { noise as usize % 2 };
            let noisy = self.observe(side, made_up, limits, Some(noise))?;
            suspects.retain(|key, outputs| {
                noisy.has_ended && !rounding_explains(*outputs, side, noisy.outputs.get(key).copied())
            });
        }
        let first = suspects.into_iter().min_by_key(|(key, _)| key.order());
        Ok(first.map(|(key, outputs)| self.describe(key, outputs)))
    }

    fn agree(&self, outputs: [Option<Output>; 2]) -> bool {
        match outputs {
            // Anything may stand for what was undefined.
            [Some(old), _] if !old.is_defined => true,
            [Some(old), Some(new)] if new.is_defined => {
                old.bits == new.bits || self.precision == Precision::WithinRounding && old.is_near(new)
            }
            _ => false,
        }
    }

    fn describe(&self, key: OutputKey, outputs: [Option<Output>; 2]) -> String {
        let side = usize::from(outputs[1].is_some());
        let name = outputs[side].map_or_else(String::new, |output| output.name(&self.modules[side], key));
        let [old, new] =
            outputs.map(|output| output.map_or("not written".into(), |output| output.to_string()));
        format!("{name} was {old}, and is {new}")
    }
}

/// Whether disturbing one module's rounding has moved its output about as far as the two modules differ.
fn rounding_explains(outputs: [Option<Output>; 2], side: usize, noisy: Option<Output>) -> bool {
    let floats =
        [outputs[side], outputs[1 - side], noisy].map(|output| output.and_then(Output::finite_float));
    match floats {
        [Some(own), Some(other), Some(noisy)] => {
            (own - other).abs() <= 8.0 * (own - noisy).abs() && own != other
        }
        _ => noisy.map(|output| output.bits) != outputs[side].map(|output| output.bits),
    }
}
