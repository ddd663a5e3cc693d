//! What the last build of a shader knew, which lets the next one skip DXC altogether.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::Digest;
use crate::source::Sources;

/// A compile that succeeded.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Product {
    /// Of the module's cache entry.
    pub(super) key: Digest,
    pub(super) code: Digest,
    pub(super) reflection: Digest,
    /// Whether Khronos' validator saw it, and not only the one in DXC.
    pub(super) validated: bool,
    pub(super) warnings: Arc<str>,
    pub(super) time: Duration,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    /// The hash of the permutation's settings.
    pub(super) command: Digest,
    pub(super) inputs: Arc<Inputs>,
    pub(super) product: Arc<Product>,
    /// Why it last went to DXC.
    pub(super) reason: Arc<str>,
}

/// An index as the cache holds it: records by id, pointing into tables.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    dxc: Digest,
    inputs: Vec<Arc<Inputs>>,
    products: Vec<Arc<Product>>,
    reasons: Vec<Arc<str>>,
    records: Vec<(u32, Digest, [usize; 3])>,
}

#[derive(Default)]
pub(super) struct Index {
    records: BTreeMap<u32, Record>,
    /// Finds a permutation whose id has moved.
    ids: HashMap<Digest, u32>,
    is_for_other_dxc: bool,
    /// By the address of an `Inputs` that `records` keeps alive.
    changes: HashMap<usize, Option<Arc<str>>>,
}

impl Index {
    pub(super) fn load(stored: Option<Stored>, dxc: Digest) -> Self {
        let Some(stored) = stored.filter(|stored| !stored.records.is_empty()) else { return Self::default() };
        if stored.dxc != dxc {
            return Self { is_for_other_dxc: true, ..Self::default() };
        }
        let record = |&(id, command, [inputs, product, reason]): &(u32, Digest, [usize; 3])| {
            Some((
                id,
                Record {
                    command,
                    inputs: stored.inputs.get(inputs)?.clone(),
                    product: stored.products.get(product)?.clone(),
                    reason: stored.reasons.get(reason)?.clone(),
                },
            ))
        };
        Self { records: stored.records.iter().filter_map(record).collect(), ..Self::default() }
    }

    /// The record of a permutation if it still holds, or else why DXC must look again.
    pub(super) fn check(&mut self, id: u32, command: Digest, sources: &Sources) -> Result<Record, Arc<str>> {
        let record = match self.records.get(&id) {
            Some(record) if record.command == command => record,
            at_id => {
                if self.ids.is_empty() {
                    self.ids = self.records.iter().map(|(id, record)| (record.command, *id)).collect();
                }
                self.ids.get(&command).and_then(|moved| self.records.get(moved)).ok_or(match at_id {
                    Some(_) => "its defines or arguments changed",
                    None if self.is_for_other_dxc => "the DXC library changed",
                    None => "it had not been built before",
                })?
            }
        };
        let change = self
            .changes
            .entry(Arc::as_ptr(&record.inputs).addr())
            .or_insert_with(|| record.inputs.change(sources).map(Arc::from));
        change.clone().map_or_else(|| Ok(record.clone()), Err)
    }

    /// The cache key of what a permutation last came to, though its record may no longer hold.
    pub(super) fn earlier(&self, id: u32, command: Digest) -> Option<Digest> {
        self.records.get(self.ids.get(&command).unwrap_or(&id)).map(|record| record.product.key)
    }

    /// The index with these records added, unless it has them all. It keeps no id outside `ids`.
    pub(super) fn updated<'a>(
        mut self,
        records: impl Iterator<Item = (u32, &'a Record)>,
        ids: &[u32],
        dxc: Digest,
    ) -> Option<Stored> {
        let is_known = |id: &u32, new: &Record| {
            self.records
                .get(id)
                .is_some_and(|old| old.command == new.command && Arc::ptr_eq(&old.product, &new.product))
        };
        let news: Vec<(u32, Record)> = records
            .filter(|(id, record)| !is_known(id, record))
            .map(|(id, record)| (id, record.clone()))
            .collect();
        if news.is_empty() {
            return None;
        }
        self.records.extend(news);
        let (mut inputs, mut products, mut reasons) = (IndexSet::new(), IndexSet::new(), IndexSet::new());
        let records = self.records.into_iter().filter(|(id, _)| ids.binary_search(id).is_ok());
        let records = records
            .map(|(id, record)| {
                (
                    id,
                    record.command,
                    [
                        inputs.insert_full(record.inputs).0,
                        products.insert_full(record.product).0,
                        reasons.insert_full(record.reason).0,
                    ],
                )
            })
            .collect();
        Some(Stored {
            dxc,
            inputs: inputs.into_iter().collect(),
            products: products.into_iter().collect(),
            reasons: reasons.into_iter().collect(),
            records,
        })
    }
}
