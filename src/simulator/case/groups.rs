//! Chooses the groups of a pass that are simulated.

use std::collections::BTreeSet;

use crate::simulator::run::{Dispatch, Halt};

/// A loop of this many rounds may be waiting for a group that was left out, or that comes later.
const ROUNDS_OF_WAITING: u64 = 1 << 16;

pub(super) struct GroupRunner<'a, 'm> {
    pub(super) dispatch: Dispatch<'a, 'm>,
    pub(super) groups: [u32; 3],
    /// The indices of the groups that have ended, with x counting fastest.
    pub(super) finished: Vec<u64>,
    /// Whether any group was passed over.
    pub(super) is_partial: bool,
}

pub(super) fn group_count(groups: [u32; 3]) -> u64 {
    groups.iter().fold(1, |count, side| count.saturating_mul((*side).into()))
}

impl GroupRunner<'_, '_> {
    /// Runs as many groups as the budget allows, in ascending order, and stops after one with a hazard.
    pub(super) fn run_within(&mut self, budget: u64) -> Result<(), Halt> {
        let Some(last) = group_count(self.groups).checked_sub(1) else { return Ok(()) };
        self.run_group(0)?;
        let affordable = budget / self.dispatch.lane_instructions.max(1);
        let between: Box<dyn Iterator<Item = u64>> = match affordable > last {
            true => Box::new(1..last),
            false => Box::new(self.seeded_groups(affordable.saturating_sub(2), last).into_iter()),
        };
        for index in between {
            if self.dispatch.lane_instructions > budget || self.has_hazard() {
                break;
            }
            self.run_group(index)?;
        }
        if last > 0 && !self.has_hazard() { self.run_group(last) } else { Ok(()) }
    }

    /// Groups that race are mostly neighbours, so each choice comes with the next in x and the next in y.
    fn seeded_groups(&self, count: u64, last: u64) -> BTreeSet<u64> {
        let (mut random, mut chosen, mut corner) = (fastrand::Rng::with_seed(last), BTreeSet::new(), 0u64);
        for _ in 0..count.div_ceil(2) {
            for index in [0, 1, self.groups[0].into()].map(|distance| corner.saturating_add(distance)) {
                if (1..last).contains(&index) && (chosen.len() as u64) < count {
                    chosen.insert(index);
                }
            }
            corner = random.u64(0..=last);
        }
        chosen
    }

    fn has_hazard(&self) -> bool {
        !self.dispatch.memory.findings.list.is_empty()
    }

    pub(super) fn run_group(&mut self, index: u64) -> Result<(), Halt> {
        self.is_partial |= index != self.finished.len() as u64;
        if self.is_partial && self.dispatch.memory.has_device_atomics {
            self.dispatch.settings.max_rounds = ROUNDS_OF_WAITING;
        }
        let [width, height, _] = self.groups.map(u64::from);
        self.dispatch.run_group(
            [index % width, index / width % height, index / (width * height)].map(|id| id as u32),
        )?;
        self.finished.push(index);
        Ok(())
    }
}
