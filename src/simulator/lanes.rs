//! Sets of a wave's lanes.

use std::ops::Range;

/// One bit for each lane.
pub(super) type Mask = u128;

/// The mask of the first `count` lanes.
pub(super) fn first_lanes(count: usize) -> Mask {
    Mask::MAX.checked_shr(128 - count as u32).unwrap_or(0)
}

pub(super) fn has_lane(mask: Mask, lane: usize) -> bool {
    lane < 128 && mask >> lane & 1 == 1
}

/// A mask, with what every step wants to know about it.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub(super) mask: Mask,
    pub(super) count: u8,
    start: u8,
    end: u8,
    /// Whether it has every lane of [`Self::range`].
    pub(super) is_dense: bool,
}

impl Lanes {
    pub(super) fn new(mask: Mask) -> Self {
        let end = 128 - mask.leading_zeros();
        let start = mask.trailing_zeros().min(end);
        let count = mask.count_ones();
        Self { mask, count: count as u8, start: start as u8, end: end as u8, is_dense: count == end - start }
    }

    /// From the first lane to the last.
    #[inline]
    pub(super) fn range(self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    #[inline]
    pub(super) fn first(self) -> usize {
        self.start.into()
    }

    #[inline]
    pub(super) fn iter(self) -> LaneIter {
        LaneIter { words: [self.mask as u64, (self.mask >> 64) as u64], base: 0 }
    }
}

pub(super) struct LaneIter {
    /// The lanes that are left, from `base` on.
    words: [u64; 2],
    base: usize,
}

impl Iterator for LaneIter {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.words[0] == 0 {
            if self.words[1] == 0 {
                return None;
            }
            (self.words, self.base) = ([self.words[1], 0], 64);
        }
        let lane = self.base + self.words[0].trailing_zeros() as usize;
        self.words[0] &= self.words[0] - 1;
        Some(lane)
    }
}
