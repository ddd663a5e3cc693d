//! The value of every local variable at one place in the code.

use std::rc::Rc;

use crate::spirv::ir::{Id, NO_ID};

const PAGE_LEN: usize = 32;

/// Each branch takes a copy, so copies share the pages that neither has changed.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    pages: Vec<Rc<[Id; PAGE_LEN]>>,
}

impl Snapshot {
    /// [`NO_ID`] if nothing has been stored in the local.
    pub(super) fn get(&self, local: usize) -> Id {
        self.pages.get(local / PAGE_LEN).map_or(NO_ID, |page| page[local % PAGE_LEN])
    }

    pub(super) fn set(&mut self, local: usize, value: Id) {
        if self.get(local) == value {
            return;
        }
        while self.pages.len() <= local / PAGE_LEN {
            self.pages.push(Rc::new([NO_ID; PAGE_LEN]));
        }
        Rc::make_mut(&mut self.pages[local / PAGE_LEN])[local % PAGE_LEN] = value;
    }

    /// Those of the first `count` locals on which the snapshots do not all agree.
    pub(super) fn differences(snapshots: &[Self], count: usize) -> Vec<usize> {
        let mut locals = Vec::new();
        let Some((first, others)) = snapshots.split_first() else { return locals };
        for page in 0..count.div_ceil(PAGE_LEN) {
            let address = |snapshot: &Self| snapshot.pages.get(page).map(Rc::as_ptr);
            if others.iter().all(|other| address(other) == address(first)) {
                continue;
            }
            for local in page * PAGE_LEN..count.min((page + 1) * PAGE_LEN) {
                if others.iter().any(|other| other.get(local) != first.get(local)) {
                    locals.push(local);
                }
            }
        }
        locals
    }
}
