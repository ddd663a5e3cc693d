//! The parts of local variables that must be in memory, as earlier walks have found them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::ir::Id;

/// A variable in one inlined copy of its function: the hash of the calls that lead there, and its id.
pub(super) type LocalKey = (u64, Id);

#[derive(Default)]
pub(super) struct Spills {
    /// The indices that lead to each part. No part is inside another.
    parts: FxHashMap<LocalKey, Vec<Vec<u32>>>,
    requests: FxHashSet<(LocalKey, Vec<u32>)>,
}

impl Spills {
    pub(super) fn parts(&self, local: LocalKey) -> &[Vec<u32>] {
        self.parts.get(&local).map_or(&[], Vec::as_slice)
    }

    /// Asks the next walk to keep a part in memory.
    pub(super) fn request(&mut self, local: LocalKey, path: Vec<u32>) {
        self.requests.insert((local, path));
    }

    /// Returns whether there were any. The walk that made them is then of no use.
    pub(super) fn adopt_requests(&mut self) -> bool {
        let has_requests = !self.requests.is_empty();
        for (local, path) in self.requests.drain() {
            let parts = self.parts.entry(local).or_default();
            parts.push(path);
            // A part sorts directly before those that are inside it.
            parts.sort();
            parts.dedup_by(|later, earlier| later.starts_with(earlier));
        }
        has_requests
    }
}
