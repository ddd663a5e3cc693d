//! One build's use of a shared cache. Nothing connects until an entry is missing or new.

#[cfg(feature = "shared-cache")]
mod store;
mod timeout;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use super::settings::SharedSettings;
use super::{Cache, Checksum, Sealed, SettingError, Sharing, is_within, key};
use crate::{Digest, environment, locked};
use timeout::{StoreError, TimedStore};

/// How long a writer believes that an entry is still there. Storing it again undoes expiry and damage.
const RECEIPT_LIFE: Duration = Duration::from_hours(1);

/// Why a shared cache did not serve. It holds no credentials.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action} the shared cache {location}: {cause}")]
pub struct SharedError {
    action: &'static str,
    location: String,
    cause: StoreError,
}

/// The entries that one build moved.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many came from the shared cache.
    pub fetched: usize,
    /// How many went to it.
    pub stored: usize,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared cache: {} fetched, {} stored", self.fetched, self.stored)
    }
}

/// What the shared cache held under each key, and when.
type Receipts = HashMap<Digest, (Checksum, SystemTime)>;

pub(crate) struct Shared {
    settings: SharedSettings,
    store: OnceLock<TimedStore>,
    transfers: Mutex<Transfers>,
}

#[derive(Default)]
struct Transfers {
    /// The keys that were requested, whether the store had them or not.
    asked: HashSet<Digest>,
    arrived: HashMap<Digest, Sealed>,
    /// What the build used or made, if it writes.
    offered: HashMap<Digest, Sealed>,
    stored: usize,
}

impl Shared {
    pub(crate) fn open(sharing: &Sharing) -> Result<Option<Self>, SettingError> {
        Ok(sharing.resolve()?.map(|settings| Self {
            settings,
            store: OnceLock::new(),
            transfers: Mutex::default(),
        }))
    }

    pub(crate) fn is_written(&self) -> bool {
        self.settings.write
    }

    pub(crate) fn traffic(&self) -> Traffic {
        let transfers = locked(&self.transfers);
        Traffic { fetched: transfers.arrived.len(), stored: transfers.stored }
    }

    /// Fetches these entries at once, for [`Self::arrived`]. An error may come with some of them.
    pub(crate) fn fetch(&self, keys: impl Iterator<Item = Digest>) -> Result<(), SharedError> {
        let keys: HashSet<Digest> = keys.filter(|key| !locked(&self.transfers).asked.contains(key)).collect();
        let result = self.exchange("read", keys.iter().map(|key| (*key, None)).collect(), |key, bytes| {
            let Some(bytes) = bytes else { return Ok(()) };
            let entry = Sealed::verified(key, bytes).ok_or(StoreError::Damaged)?;
            locked(&self.transfers).arrived.insert(key, entry);
            Ok(())
        });
        locked(&self.transfers).asked.extend(keys);
        result
    }

    pub(crate) fn arrived(&self, key: Digest) -> Option<Sealed> {
        locked(&self.transfers).arrived.get(&key).cloned()
    }

    /// Keeps an entry for [`Self::publish`].
    pub(crate) fn offer(&self, key: Digest, entry: Sealed) {
        locked(&self.transfers).offered.insert(key, entry);
    }

    /// Stores what was offered, except what `local` has a receipt for.
    pub(crate) fn publish(&self, local: &Cache) -> Result<(), SharedError> {
        let offered = std::mem::take(&mut locked(&self.transfers).offered);
        if offered.is_empty() {
            return Ok(());
        }
        let receipt = |(key, entry): (&Digest, &Sealed)| (*key, (entry.checksum(), SystemTime::now()));
        let mut confirmed: Receipts = locked(&self.transfers).arrived.iter().map(receipt).collect();
        let mut endpoints = environment::aws_variables();
        endpoints.retain(|name, _| name.starts_with("AWS_ENDPOINT"));
        let receipts_key = key("receipts", &(self.settings.location.digest(), endpoints));
        let mut receipts: Receipts = local.get(receipts_key).unwrap_or_default();
        receipts.retain(|_, (_, time)| is_within(RECEIPT_LIFE, *time));

        let is_missing = |(key, entry): &(&Digest, &Sealed)| {
            confirmed.get(key).or(receipts.get(key)).is_none_or(|(checksum, _)| *checksum != entry.checksum())
        };
        let uploads = offered.iter().filter(is_missing).map(|(key, entry)| (*key, Some(entry.0.clone())));
        let result = self.exchange("write to", uploads.collect(), |key, _| {
            locked(&self.transfers).stored += 1;
            confirmed.extend(offered.get_key_value(&key).map(receipt));
            Ok(())
        });
        if !confirmed.is_empty() {
            receipts.extend(confirmed);
            // If this fails, the next build merely stores the same entries again.
            let _ = local.put(receipts_key, &receipts);
        }
        result
    }

    /// Tries what a build would do, and says what works.
    #[cfg(feature = "cli")]
    pub(crate) fn probe(&self) -> Result<String, SharedError> {
        let key = key("probe", &());
        self.fetch([key].into_iter())?;
        if self.is_written() {
            self.exchange("write to", vec![(key, Some(Sealed::new(key, &()).0))], |_, _| Ok(()))?;
        }
        Ok(format!(
            "{}, {}",
            self.settings.location,
            if self.is_written() { "read and written" } else { "read-only" }
        ))
    }

    fn exchange(
        &self,
        action: &'static str,
        requests: Vec<(Digest, Option<Vec<u8>>)>,
        receive: impl FnMut(Digest, Option<Vec<u8>>) -> Result<(), StoreError>,
    ) -> Result<(), SharedError> {
        if requests.is_empty() {
            return Ok(());
        }
        let result = self.store.get_or_init(|| TimedStore::open(&self.settings)).exchange(requests, receive);
        result.map_err(|cause| SharedError { action, location: self.settings.location.to_string(), cause })
    }
}
