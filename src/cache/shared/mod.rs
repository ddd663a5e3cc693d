//! One build's use of a shared cache. Nothing connects until an entry is missing or new.

mod link;
#[cfg(feature = "shared-cache")]
mod remote;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use super::settings::Settled;
use super::{Cache, Checksum, Sealed, SettingError, Sharing, is_within, key};
use crate::{Digest, environment, locked};
use link::{Link, Trouble};

/// How long a writer believes that an entry is still there. Storing it again undoes expiry and damage.
const RECEIPT_LIFE: Duration = Duration::from_hours(1);

/// Why a shared cache did not serve. It holds no credentials.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action} the shared cache {location}: {trouble}")]
pub struct SharedError {
    action: &'static str,
    location: String,
    trouble: Trouble,
}

/// The entries that one build moved.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Traffic {
    /// From the shared cache.
    pub fetched: usize,
    /// To it.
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
    settings: Settled,
    link: OnceLock<Link>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    asked: HashSet<Digest>,
    arrived: HashMap<Digest, Sealed>,
    /// What the build used or made, if it writes.
    offered: HashMap<Digest, Sealed>,
    stored: usize,
}

impl Shared {
    pub(crate) fn open(sharing: &Sharing) -> Result<Option<Self>, SettingError> {
        Ok(sharing.settle()?.map(|settings| Self {
            settings,
            link: OnceLock::new(),
            state: Mutex::default(),
        }))
    }

    pub(crate) fn is_written(&self) -> bool {
        self.settings.write
    }

    pub(crate) fn traffic(&self) -> Traffic {
        let state = locked(&self.state);
        Traffic { fetched: state.arrived.len(), stored: state.stored }
    }

    /// Fetches these entries at once, for [`Self::arrived`]. An error may come with some of them.
    pub(crate) fn fetch(&self, keys: impl Iterator<Item = Digest>) -> Result<(), SharedError> {
        let keys: HashSet<Digest> = keys.filter(|key| !locked(&self.state).asked.contains(key)).collect();
        let result = self.exchange("read", keys.iter().map(|key| (*key, None)).collect(), |key, bytes| {
            let Some(bytes) = bytes else { return Ok(()) };
            let entry = Sealed::verified(key, bytes).ok_or(Trouble::Damaged)?;
            locked(&self.state).arrived.insert(key, entry);
            Ok(())
        });
        locked(&self.state).asked.extend(keys);
        result
    }

    pub(crate) fn arrived(&self, key: Digest) -> Option<Sealed> {
        locked(&self.state).arrived.get(&key).cloned()
    }

    /// Keeps an entry for [`Self::publish`].
    pub(crate) fn offer(&self, key: Digest, entry: Sealed) {
        locked(&self.state).offered.insert(key, entry);
    }

    /// Stores what was offered, except what `local` has a receipt for.
    pub(crate) fn publish(&self, local: &Cache) -> Result<(), SharedError> {
        let offered = std::mem::take(&mut locked(&self.state).offered);
        if offered.is_empty() {
            return Ok(());
        }
        let receipt = |(key, entry): (&Digest, &Sealed)| (*key, (entry.checksum(), SystemTime::now()));
        let mut news: Receipts = locked(&self.state).arrived.iter().map(receipt).collect();
        let mut endpoints = environment::aws_variables();
        endpoints.retain(|name, _| name.starts_with("AWS_ENDPOINT"));
        let receipts_key = key("receipts", &(format!("{:?}", self.settings.location), endpoints));
        let mut receipts: Receipts = local.get(receipts_key).unwrap_or_default();
        receipts.retain(|_, (_, time)| is_within(RECEIPT_LIFE, *time));

        let is_missing = |(key, entry): &(&Digest, &Sealed)| {
            news.get(key).or(receipts.get(key)).is_none_or(|(checksum, _)| *checksum != entry.checksum())
        };
        let uploads = offered.iter().filter(is_missing).map(|(key, entry)| (*key, Some(entry.0.clone())));
        let result = self.exchange("write to", uploads.collect(), |key, _| {
            locked(&self.state).stored += 1;
            news.extend(offered.get_key_value(&key).map(receipt));
            Ok(())
        });
        if !news.is_empty() {
            receipts.extend(news);
            // Without them the next build only stores the same again.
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
        receive: impl FnMut(Digest, Option<Vec<u8>>) -> Result<(), Trouble>,
    ) -> Result<(), SharedError> {
        if requests.is_empty() {
            return Ok(());
        }
        let result = self.link.get_or_init(|| Link::open(&self.settings)).exchange(requests, receive);
        result.map_err(|trouble| SharedError {
            action,
            location: self.settings.location.to_string(),
            trouble,
        })
    }
}
