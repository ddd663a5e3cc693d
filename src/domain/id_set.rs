//! A set of permutation ids whose cost follows its number of gaps.

use std::ops::Range;
use std::sync::OnceLock;

/// Ascending ids, held as runs of consecutive ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct IdSet {
    runs: Vec<Range<u32>>,
    len: usize,
    listed: OnceLock<Vec<u32>>,
}

impl IdSet {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn runs(&self) -> &[Range<u32>] {
        &self.runs
    }

    /// Every id. The first call lists them.
    pub(crate) fn as_slice(&self) -> &[u32] {
        self.listed.get_or_init(|| self.to_vec())
    }

    pub(crate) fn to_vec(&self) -> Vec<u32> {
        let mut ids = Vec::with_capacity(self.len);
        for run in &self.runs {
            ids.extend(run.clone());
        }
        ids
    }

    /// Adds ids that lie above all those in the set.
    pub(crate) fn push(&mut self, run: Range<u32>) {
        self.listed.take();
        self.len += run.len();
        match self.runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.runs.push(run),
        }
    }
}

impl From<Range<u32>> for IdSet {
    fn from(run: Range<u32>) -> Self {
        let mut set = Self::default();
        set.push(run);
        set
    }
}
