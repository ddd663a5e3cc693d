//! A build's view of the cache, which never fails it.

use std::sync::Once;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BuildError, Event, Observer, Options};
use crate::Digest;
use crate::cache::Cache;

pub(super) struct Store<'a> {
    pub(super) local: Cache,
    observer: Observer<'a>,
    warning: Once,
}

impl<'a> Store<'a> {
    pub(super) fn open(options: &Options, observer: Observer<'a>) -> Result<Self, BuildError> {
        Ok(Self { local: Cache::new(options.cache_dir.as_deref()), observer, warning: Once::new() })
    }

    /// Says that these entries are about to be asked for.
    pub(super) fn expect(&self, _keys: impl Iterator<Item = Digest>) {}

    pub(super) fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        self.local.get(key)
    }

    pub(super) fn put(&self, key: Digest, value: &impl Serialize) {
        if let Err(error) = self.local.put(key, value) {
            self.warning.call_once(|| (self.observer)(Event::CacheUnwritable(&error)));
        }
    }
}
