//! Chooses the next made-up inputs on which to compare two modules.
//!
//! A change shows only if its code runs, and if the rest of the inputs let its result through to an output. Fresh
//! inputs seldom do both in a large shader, so most tries vary earlier inputs that came close.

use rustc_hash::FxHashSet;

use super::made_up::{MIX_COUNT, MadeUp};
use super::observation::Observation;

/// How many of the inputs with the widest spread are varied.
const LEADERS: usize = 3;

pub(super) struct Search {
    random: fastrand::Rng,
    pub(super) tries: u16,
    /// For each block of the new module, the inputs on which it has run.
    pub(super) reached_by: Vec<Vec<MadeUp>>,
    /// The inputs on which the most results within the two modules differed, with that number, the most first.
    leaders: Vec<(usize, MadeUp)>,
}

impl Search {
    pub(super) fn new(blocks: usize) -> Self {
        Self {
            random: fastrand::Rng::with_seed(0),
            tries: 0,
            reached_by: vec![Vec::new(); blocks],
            leaders: Vec::new(),
        }
    }

    /// The first tries are one of each mix of numbers.
    pub(super) fn next_inputs(&mut self) -> MadeUp {
        let seed = self.tries;
        self.tries += 1;
        let parent = match self.random.u32(..8) {
            _ if seed < MIX_COUNT => None,
            0 => None,
            1..6 if !self.leaders.is_empty() => self.random.choice(&self.leaders).map(|(_, inputs)| *inputs),
            _ => self.inputs_for_rare_code(),
        };
        parent.map_or(MadeUp::new(seed), |parent| parent.varied(seed))
    }

    pub(super) fn has_seen_spread(&self) -> bool {
        !self.leaders.is_empty()
    }

    fn inputs_for_rare_code(&mut self) -> Option<MadeUp> {
        let reached = self.reached_by.iter().filter(|inputs| !inputs.is_empty());
        let inputs = reached.min_by_key(|inputs| inputs.len() * self.random.usize(4..12))?;
        self.random.choice(inputs).copied()
    }

    pub(super) fn record(&mut self, inputs: MadeUp, [old, new]: &[Observation; 2]) {
        for (reached_by, is_run) in self.reached_by.iter_mut().zip(&new.is_block_run) {
            reached_by.extend(is_run.then_some(inputs));
        }
        let known: FxHashSet<u32> = old.trace.iter().map(|(_, hash)| *hash).collect();
        let differing: FxHashSet<_> =
            new.trace.iter().filter(|(_, hash)| !known.contains(hash)).map(|(site, _)| *site).collect();
        if !differing.is_empty() {
            // A run that writes nothing can show nothing, however far the difference has spread in it.
            let spread = if old.outputs.is_empty() { 0 } else { differing.len() };
            // A tie goes to the newer inputs, so that the search moves on across a plateau.
            let rank = self.leaders.partition_point(|(earlier, _)| *earlier > spread);
            self.leaders.insert(rank, (spread, inputs));
            self.leaders.truncate(LEADERS);
        }
    }
}
