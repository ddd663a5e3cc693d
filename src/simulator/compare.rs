//! Runs two modules on the same made-up inputs, and compares what they write.

use rustc_hash::FxHashMap;

use super::SimulatorError;
use super::executable::{Executable, RunnableStage};
use super::made_up::MadeUp;
use super::observation::{Observation, Output, OutputKey, observe};
use super::run::Settings;
use crate::spirv::ir::Id;

/// Every comparison tries this many sets of inputs, which is one of each mix of numbers.
const FIRST_TRIES: u16 = 10;

/// Cheap modules get up to this many.
const MAX_TRIES: u16 = 250;

/// No further inputs are tried once the runs have cost this many lane-instructions.
const BUDGET: u64 = 60_000_000;

/// The rounds and lane-instructions that a run gets at first. A made-up count may be huge, so giving up must be cheap.
const SHORT_RUN: [u64; 2] = [1 << 11, 1 << 24];

/// The same for a module that needs more on all inputs, or whose twin has ended.
const LONG_RUN: [u64; 2] = [1 << 19, 1 << 29];

/// How often the modules are run with disturbed rounding before a difference is believed.
const NOISY_RUNS: u64 = 24;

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

/// The modules must have one interface. Specialisation constants keep their defaults.
pub fn compare(old: &[u32], new: &[u32], precision: Precision) -> Result<Comparison, SimulatorError> {
    let modules = [Executable::new(old, &[])?, Executable::new(new, &[])?];
    let blocks = &modules[1].code.blocks;
    let mut pair = Pair { modules: &modules, precision, spent: 0, runs: 0, reached_by: vec![Vec::new(); blocks.len()] };
    let (mut difference, mut random) = (None, fastrand::Rng::with_seed(0));
    for seed in 0..MAX_TRIES {
        if difference.is_some() || seed >= FIRST_TRIES && pair.spent > BUDGET {
            break;
        }
        let rare = pair.inputs_for_rare_code(&mut random).filter(|_| seed >= FIRST_TRIES && random.u32(..4) > 0);
        difference = pair.compare_on(rare.map_or(MadeUp::new(seed), |rare| rare.varied(seed)), SHORT_RUN)?;
    }
    for seed in [0, 2] {
        if pair.runs == 0 && difference.is_none() {
            difference = pair.compare_on(MadeUp::new(seed), LONG_RUN)?;
        }
    }
    if pair.runs == 0 && difference.is_none() {
        return Err(SimulatorError::NoFinishedRun);
    }
    let blocks_run = blocks.iter().zip(&pair.reached_by).filter(|(_, inputs)| !inputs.is_empty());
    let blocks_run = blocks_run.map(|(label, _)| *label).collect();
    Ok(Comparison { difference, runs: pair.runs, blocks_run, blocks: blocks.len() })
}

/// The old module and the new.
struct Pair<'a> {
    modules: &'a [Executable; 2],
    precision: Precision,
    spent: u64,
    runs: u32,
    /// For each block of the new module, the inputs on which it has run.
    reached_by: Vec<Vec<MadeUp>>,
}

impl Pair<'_> {
    /// A change shows only if its block runs and the rest of the inputs let the result through, so the blocks
    /// that have run least are given more chances. That also leads on to the blocks within them.
    fn inputs_for_rare_code(&self, random: &mut fastrand::Rng) -> Option<MadeUp> {
        let reached = self.reached_by.iter().filter(|inputs| !inputs.is_empty());
        let inputs = reached.min_by_key(|inputs| inputs.len() * random.usize(4..12))?;
        random.choice(inputs).copied()
    }

    fn observe(
        &mut self,
        side: usize,
        made_up: MadeUp,
        [rounds, work]: [u64; 2],
        noise: Option<u64>,
    ) -> Result<Observation, SimulatorError> {
        let settings = Settings {
            wave_size: 32 << made_up.at(0).draw().below(2),
            is_robust: true,
            max_rounds: rounds,
            max_lane_instructions: work,
            deadline: None,
            made_up: Some(made_up),
            noise,
        };
        // Made-up sizes are small, so most threads of a later group would find nothing to do.
        let is_first = self.modules[side].entry.stage == RunnableStage::Compute && made_up.at(1).draw().below(3) > 0;
        let group = if is_first {
            [0; 3]
        } else {
            [made_up.at(2).draw().below(4), made_up.at(3).draw().below(3), 0].map(|id| id as u32)
        };
        let observation = observe(&self.modules[side], settings, group)?;
        self.spent += observation.lane_instructions;
        Ok(observation)
    }

    fn compare_on(
        &mut self,
        made_up: MadeUp,
        mut limits: [u64; 2],
    ) -> Result<Option<String>, SimulatorError> {
        let mut seen = [self.observe(0, made_up, limits, None)?, self.observe(1, made_up, limits, None)?];
        if seen[0].has_ended != seen[1].has_ended {
            // Unrolling and inlining change how much work the same result takes.
            let slow = usize::from(seen[0].has_ended);
            limits = LONG_RUN.map(|limit| if limits == LONG_RUN { limit * 8 } else { limit });
            seen[slow] = self.observe(slow, made_up, limits, None)?;
            if !seen[slow].has_ended && !seen[0].is_unreliable {
                let [slow, fast] = if slow == 0 { ["old", "new"] } else { ["new", "old"] };
                return Ok(Some(format!(
                    "the {slow} module stays in a loop on inputs with which the {fast} one ends"
                )));
            }
        }
        if !seen[0].has_ended || !seen[1].has_ended {
            return Ok(None);
        }
        let mut suspects: FxHashMap<OutputKey, [Option<Output>; 2]> = FxHashMap::default();
        for key in seen[0].outputs.keys().chain(seen[1].outputs.keys()) {
            let outputs = seen.each_ref().map(|observation| observation.outputs.get(key).copied());
            if !self.agree(outputs) {
                suspects.insert(*key, outputs);
            }
        }
        if !suspects.is_empty() && seen[0].is_unreliable {
            return Ok(None);
        }
        self.runs += 1;
        for (inputs, is_run) in self.reached_by.iter_mut().zip(&seen[1].is_block_run) {
            inputs.extend(is_run.then_some(made_up));
        }
        for noise in 0..if self.precision == Precision::Exact { 0 } else { NOISY_RUNS } {
            if suspects.is_empty() {
                break;
            }
            let side = noise as usize % 2;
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
