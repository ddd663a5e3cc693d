//! Finds races, from the last few accesses to each cell.

use rustc_hash::FxHashMap;

use super::ordering::{AccessKind, Domain, Ordering, Stamp};
use crate::simulator::findings::Gap;

/// The accesses to one cell that a later one may race with.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    /// The last write that was not atomic.
    pub(super) write: Stamp,
    /// Two of the other accesses since. They are of different threads where possible, so that whichever thread
    /// comes next finds one that is not its own.
    others: [Stamp; 2],
}

/// A region, and a cell in it.
pub(super) type CellAddress = (usize, u64);

/// Threads that write the value which another is writing do not race with it, and may each read it back.
/// This holds such writes of the current group, by their threads. `None` is the key of the earliest.
pub(super) type EqualWrites = FxHashMap<(CellAddress, Option<u32>), Stamp>;

/// One access to one cell.
pub(super) struct Check<'a> {
    pub(super) ordering: &'a mut Ordering,
    pub(super) equal_writes: &'a mut EqualWrites,
    pub(super) address: CellAddress,
    pub(super) stamp: Stamp,
    pub(super) domain: Domain,
    pub(super) is_coherent: bool,
}

/// The earlier access of a race.
type Race = Option<(Stamp, Gap)>;

impl Check<'_> {
    /// Enters the access in the history. `is_same_value` says that a write leaves the cell as it is.
    #[inline(always)]
    pub(super) fn record(mut self, history: &mut History, is_same_value: bool) -> Race {
        let with_write = self.against(history.write);
        if self.stamp.is(AccessKind::Write) {
            return self.record_write(history, with_write, is_same_value);
        }
        let race = if self.stamp.is(AccessKind::Atomic) {
            with_write.or_else(|| self.against_others(history, |other| !other.is(AccessKind::Atomic)))
        } else {
            let with_write = with_write.filter(|_| !self.follows_equal_write(history));
            with_write.or_else(|| self.against_others(history, |other| other.is(AccessKind::Atomic)))
        };
        self.remember(history);
        race
    }

    #[inline]
    fn record_write(&mut self, history: &mut History, with_write: Race, is_same_value: bool) -> Race {
        if is_same_value && (with_write.is_some() || self.joins_equal_writes(history)) {
            for thread in [None, Some(self.stamp.thread())] {
                let earliest = self.equal_writes.entry((self.address, thread)).or_insert(self.stamp);
                if earliest.time() < history.write.time() {
                    *earliest = self.stamp;
                }
            }
            let race = self.against_others(history, |other| other.is(AccessKind::Atomic));
            self.remember(history);
            return race;
        }
        let conflicts = |other: Stamp| !(is_same_value && other.is(AccessKind::Write));
        let race = with_write.or_else(|| self.against_others(history, conflicts));
        *history = History { write: self.stamp, others: Default::default() };
        race
    }

    fn equal_write(&self, history: &History, thread: Option<u32>) -> Option<Stamp> {
        self.equal_writes
            .get(&(self.address, thread))
            .copied()
            .filter(|equal| equal.time() >= history.write.time())
    }

    fn joins_equal_writes(&mut self, history: &History) -> bool {
        self.equal_write(history, None).is_some_and(|earliest| self.against(earliest).is_some())
    }

    #[cold]
    fn follows_equal_write(&mut self, history: &History) -> bool {
        self.equal_write(history, Some(self.stamp.thread())).is_some()
            || self.equal_write(history, None).is_some_and(|earliest| self.against(earliest).is_none())
    }

    #[inline]
    fn is_plainly_after(&self, earlier: Stamp) -> bool {
        self.ordering.is_plainly_before(earlier, self.stamp.thread(), self.domain)
    }

    #[inline]
    fn against(&mut self, earlier: Stamp) -> Race {
        if self.is_plainly_after(earlier) { None } else { self.gap_to(earlier).map(|gap| (earlier, gap)) }
    }

    #[cold]
    fn gap_to(&mut self, earlier: Stamp) -> Option<Gap> {
        let is_same_group = self.ordering.is_in_this_group(earlier);
        if self.ordering.is_handed_over(earlier, self.stamp.thread(), self.domain) {
            // Another group's write may stay in its own cache, unless the resource is coherent.
            return (!is_same_group && !self.is_coherent && !earlier.is(AccessKind::Read))
                .then_some(Gap::Coherence);
        }
        Some(match self.domain {
            Domain::Groupshared => Gap::GroupsharedBarrier,
            Domain::Device if is_same_group => Gap::DeviceBarrier,
            Domain::Device => Gap::Handover,
        })
    }

    #[inline]
    fn against_others(&mut self, history: &History, conflicts: impl Fn(Stamp) -> bool) -> Race {
        for other in history.others {
            if conflicts(other)
                && let Some(race) = self.against(other)
            {
                return Some(race);
            }
        }
        None
    }

    #[inline]
    fn remember(&self, history: &mut History) {
        let [latest, older] = history.others;
        // A read conflicts with less than a write or an atomic does, so it cannot stand in for one.
        let is_weaker = self.stamp.is(AccessKind::Read) && !latest.is(AccessKind::Read);
        let keeps_latest = (is_weaker || !self.is_plainly_after(latest)) && self.is_plainly_after(older);
        history.others = [self.stamp, if keeps_latest { latest } else { older }];
    }
}
