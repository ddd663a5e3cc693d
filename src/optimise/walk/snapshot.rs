//! The value of every local variable at one place in the code.

use std::rc::Rc;

use crate::spirv::ir::{Id, NO_ID};

const PAGE_LEN: usize = 64;

type ValuePage = Rc<[Id; PAGE_LEN]>;

/// Each branch takes a copy, so copies share the pages that neither has changed.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    /// A page in which nothing has been stored is missing.
    pages: Vec<Option<ValuePage>>,
}

impl Snapshot {
    fn page(&self, index: usize) -> Option<&ValuePage> {
        self.pages.get(index)?.as_ref()
    }

    /// [`NO_ID`] if nothing has been stored in the local.
    pub(super) fn get(&self, local: usize) -> Id {
        self.page(local / PAGE_LEN).map_or(NO_ID, |page| page[local % PAGE_LEN])
    }

    pub(super) fn set(&mut self, local: usize, value: Id) {
        if self.get(local) == value {
            return;
        }
        self.pages.resize(self.pages.len().max(local / PAGE_LEN + 1), None);
        let page = self.pages[local / PAGE_LEN].get_or_insert_with(|| Rc::new([NO_ID; PAGE_LEN]));
        Rc::make_mut(page)[local % PAGE_LEN] = value;
    }

    /// Those of the first `count` locals that are in pages which the snapshots do not all share.
    pub(super) fn unshared_locals(snapshots: &[Self], count: usize) -> impl Iterator<Item = usize> {
        let is_unshared = move |page: &usize| {
            let address = |snapshot: &Self| snapshot.page(*page).map(Rc::as_ptr);
            snapshots.windows(2).any(|pair| address(&pair[0]) != address(&pair[1]))
        };
        let pages = (0..count.div_ceil(PAGE_LEN)).filter(is_unshared);
        pages.flat_map(move |page| page * PAGE_LEN..count.min((page + 1) * PAGE_LEN))
    }
}
