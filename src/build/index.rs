//! What the last build of a shader knew, which lets the next one skip DXC altogether.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::outcome::Product;
use crate::Digest;
use crate::source::Sources;

#[derive(Clone, Debug)]
pub(super) struct Record {
    /// The hash of the permutation's settings.
    pub(super) settings: Digest,
    pub(super) inputs: Arc<Inputs>,
    pub(super) product: Arc<Product>,
    /// Why it last went to DXC.
    pub(super) reason: Arc<str>,
}

/// An index as the cache holds it: records by id, pointing into tables.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredIndex {
    dxc: Digest,
    inputs: Vec<Arc<Inputs>>,
    products: Vec<Arc<Product>>,
    reasons: Vec<Arc<str>>,
    records: Vec<(u32, Digest, [usize; 3])>,
}

#[derive(Default)]
pub(super) struct Index {
    records: BTreeMap<u32, Record>,
    /// The id under which each settings hash is recorded, which finds a permutation whose id has moved.
    ids: HashMap<Digest, u32>,
    is_for_other_dxc: bool,
    /// How each distinct set of inputs has changed, by the address of an `Inputs` that `records` keeps alive.
    changes: HashMap<usize, Option<Arc<str>>>,
}

impl Index {
    pub(super) fn load(stored: Option<StoredIndex>, dxc: Digest) -> Self {
        let Some(stored) = stored.filter(|stored| !stored.records.is_empty()) else { return Self::default() };
        if stored.dxc != dxc {
            return Self { is_for_other_dxc: true, ..Self::default() };
        }
        let record = |&(id, settings, [inputs, product, reason]): &(u32, Digest, [usize; 3])| {
            Some((
                id,
                Record {
                    settings,
                    inputs: stored.inputs.get(inputs)?.clone(),
                    product: stored.products.get(product)?.clone(),
                    reason: stored.reasons.get(reason)?.clone(),
                },
            ))
        };
        Self { records: stored.records.iter().filter_map(record).collect(), ..Self::default() }
    }

    /// The record of a permutation if it still holds, or else why DXC must look again.
    pub(super) fn check(&mut self, id: u32, settings: Digest, sources: &Sources) -> Result<Record, Arc<str>> {
        let record = match self.records.get(&id) {
            Some(record) if record.settings == settings => record,
            at_id => {
                if self.ids.is_empty() {
                    self.ids = self.records.iter().map(|(id, record)| (record.settings, *id)).collect();
                }
                self.ids.get(&settings).and_then(|moved| self.records.get(moved)).ok_or(match at_id {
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

    /// The index with these records added, or `None` if there are none. It keeps no id outside `ids`.
    pub(super) fn updated(self, news: Vec<(u32, Record)>, ids: &[u32], dxc: Digest) -> Option<StoredIndex> {
        if news.is_empty() {
            return None;
        }
        let mut all = self.records;
        all.extend(news);
        let (mut inputs, mut products, mut reasons) = (IndexSet::new(), IndexSet::new(), IndexSet::new());
        let mut records = Vec::new();
        for (id, record) in all {
            if ids.binary_search(&id).is_ok() {
                let places = [
                    inputs.insert_full(record.inputs).0,
                    products.insert_full(record.product).0,
                    reasons.insert_full(record.reason).0,
                ];
                records.push((id, record.settings, places));
            }
        }
        Some(StoredIndex {
            dxc,
            inputs: inputs.into_iter().collect(),
            products: products.into_iter().collect(),
            reasons: reasons.into_iter().collect(),
            records,
        })
    }

    /// Whether the index has this very record under this id.
    pub(super) fn has(&self, id: u32, record: &Record) -> bool {
        let is_same =
            |own: &Record| own.settings == record.settings && Arc::ptr_eq(&own.product, &record.product);
        self.records.get(&id).is_some_and(is_same)
    }
}
