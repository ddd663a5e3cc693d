//! The local and the shared cache, as a build uses them. A cache that fails costs one warning, and never the build.

use std::convert::Infallible;
use std::sync::Once;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BuildError, Event, Observer, Options};
use crate::cache::{self, Cache, Sealed, Shared, SharedError, Traffic};
use crate::process::Pool;
use crate::{Digest, FileError};

/// Dropping the store fills the shared cache, and trims the local one to its cap.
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

    /// Whether every entry that passes through `get` or `put` is uploaded to a shared cache.
    pub(super) fn publishes(&self) -> bool {
        self.shared.as_ref().is_some_and(Shared::is_written)
    }

    /// Downloads these entries together, since they are about to be asked for.
    pub(super) fn prefetch(&self, keys: impl Iterator<Item = Digest>) {
        if let Some(shared) = &self.shared {
            self.tolerate_shared(shared.fetch(keys.filter(|key| !self.local.has(*key))));
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        let entry =
            self.local.read(key).or_else(|| self.fetch(key).inspect(|entry| self.save(key, entry)))?;
        entry.open().inspect(|_| self.offer(key, entry))
    }

    /// The shared cache's version of an entry, such as an index, whose content changes under one key.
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

    /// Stores many entries, on as many of `threads` as they keep busy.
    pub(super) fn put_all(&self, entries: &[(Digest, impl Serialize + Sync)], threads: usize) {
        const ENTRIES_PER_THREAD: usize = 16;
        let pool = Pool::<()>::new(threads.min(entries.len() / ENTRIES_PER_THREAD), None);
        let Ok(_) = pool.map(entries, |_, (key, value)| {
            self.put(*key, value);
            Ok::<_, Infallible>(())
        });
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
