//! What is known about each cell of a region that may be written.

use rustc_hash::FxHashMap;

use super::races::History;
use crate::simulator::value::OriginId;

const PAGE_CELLS: u64 = 64;

/// A cell is the smallest part of a region that the code accesses, and at most four bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) history: History,
    pub(super) is_written: bool,
    /// The bits that a write has left undefined.
    pub(super) undefined_bits: u32,
    pub(super) origin: OriginId,
}

/// Cells are made in pages when they are first touched, so a large region costs only what runs.
#[derive(Default)]
pub(super) struct Shadow {
    pages: FxHashMap<u64, usize>,
    cells: Vec<Cell>,
    /// The number of the page that was used last, and where its cells start.
    recent: Option<(u64, usize)>,
}

impl Shadow {
    /// Reserves room for so many cells, up to a limit. That costs nothing until they are touched, and saves moving them.
    pub(super) fn expecting(cells: u64) -> Self {
        Self {
            cells: Vec::with_capacity(cells.min(1 << 21).next_multiple_of(PAGE_CELLS) as usize),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn cell(&mut self, index: u64) -> &mut Cell {
        let page = index / PAGE_CELLS;
        let start = match self.recent {
            Some((recent, start)) if recent == page => start,
            _ => self.find_page(page),
        };
        &mut self.cells[start + (index % PAGE_CELLS) as usize]
    }

    fn find_page(&mut self, page: u64) -> usize {
        let start = *self.pages.entry(page).or_insert(self.cells.len());
        if start == self.cells.len() {
            self.cells.resize(start + PAGE_CELLS as usize, Cell::default());
        }
        self.recent = Some((page, start));
        start
    }

    pub(super) fn get(&self, index: u64) -> Option<&Cell> {
        Some(&self.cells[self.pages.get(&(index / PAGE_CELLS))? + (index % PAGE_CELLS) as usize])
    }

    /// The indices of the cells that were written, in ascending order.
    pub(super) fn written(&self) -> impl Iterator<Item = u64> {
        let mut pages: Vec<(u64, usize)> = self.pages.iter().map(|(page, start)| (*page, *start)).collect();
        pages.sort_unstable();
        pages.into_iter().flat_map(move |(page, start)| {
            let written =
                (0..PAGE_CELLS).filter(move |within| self.cells[start + *within as usize].is_written);
            written.map(move |within| page * PAGE_CELLS + within)
        })
    }

    pub(super) fn clear(&mut self) {
        self.cells.fill(Cell::default());
    }

    pub(super) fn bytes_used(&self) -> usize {
        size_of_val(&self.cells[..])
    }
}
