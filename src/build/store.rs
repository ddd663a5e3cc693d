//! A build's view of the caches, which never fail it. Each costs one warning at most.

use std::sync::Once;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BuildError, Event, Observer, Options};
use crate::cache::{self, Cache, Sealed, Shared, SharedError, Traffic};
use crate::{Digest, FileError};

/// Dropping it ends the build: it fills the shared cache, and keeps the local one within its cap.
pub(super) struct Store<'a> {
    pub(super) local: Cache,
    shared: Option<Shared>,
    limit: u64,
    observer: Observer<'a>,
    local_warning: Once,
    shared_warning: Once,
}

impl<'a> Store<'a> {
    pub(super) fn open(options: &Options, observer: Observer<'a>) -> Result<Self, BuildError> {
        Ok(Self {
            local: Cache::new(options.cache_dir.as_deref()),
            shared: Shared::open(&options.shared_cache)?,
            limit: cache::limit_in_bytes(options.cache_limit_mib)?,
            observer,
            local_warning: Once::new(),
            shared_warning: Once::new(),
        })
    }

    /// Whether what passes through `get` and `put` goes to a shared cache. A shortcut would leave it out.
    pub(super) fn publishes(&self) -> bool {
        self.shared.as_ref().is_some_and(Shared::is_written)
    }

    pub(super) fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// Says that these entries are about to be asked for.
    pub(super) fn expect(&self, keys: impl Iterator<Item = Digest>) {
        if let Some(shared) = &self.shared {
            self.tolerate_shared(shared.fetch(keys.filter(|key| !self.local.has(*key))));
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        let entry =
            self.local.read(key).or_else(|| self.fetch(key).inspect(|entry| self.save(key, entry)))?;
        entry.open().inspect(|_| self.offer(key, entry))
    }

    /// The team's version of an entry that changes under its key.
    pub(super) fn get_shared<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        self.fetch(key)?.open()
    }

    fn fetch(&self, key: Digest) -> Option<Sealed> {
        let shared = self.shared.as_ref()?;
        self.tolerate_shared(shared.fetch([key].into_iter()));
        shared.arrived(key)
    }

    pub(super) fn put(&self, key: Digest, value: &impl Serialize) {
        let entry = Sealed::new(key, value);
        self.save(key, &entry);
        self.offer(key, entry);
    }

    fn save(&self, key: Digest, entry: &Sealed) {
        self.tolerate_local(self.local.write(key, entry));
    }

    fn offer(&self, key: Digest, entry: Sealed) {
        if let Some(shared) = self.shared.as_ref().filter(|_| self.publishes()) {
            shared.offer(key, entry);
        }
    }

    fn tolerate_local(&self, result: Result<(), FileError>) {
        if let Err(error) = result {
            self.local_warning.call_once(|| (self.observer)(Event::CacheUnwritable(&error)));
        }
    }

    fn tolerate_shared(&self, result: Result<(), SharedError>) {
        if let Err(error) = result {
            self.shared_warning.call_once(|| (self.observer)(Event::SharedCacheFailed(&error)));
        }
    }
}

impl Drop for Store<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        if let Some(shared) = &self.shared {
            self.tolerate_shared(shared.publish(&self.local));
            if shared.traffic() != Traffic::default() {
                (self.observer)(Event::Shared(shared.traffic()));
            }
        }
        self.tolerate_local(self.local.keep_within(self.limit));
    }
}
