//! One build's use of a shared cache. Nothing connects until an entry is missing or new.

mod link;
#[cfg(feature = "shared-cache")]
mod remote;

use std::collections::HashMap;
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
    /// What was asked for. `None` once it is taken, or if the store lacks it.
    arrived: HashMap<Digest, Option<Sealed>>,
    /// What the build used or made, if it writes.
    offered: HashMap<Digest, Sealed>,
    receipts: Receipts,
    traffic: Traffic,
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
        locked(&self.state).traffic
    }

    /// Fetches these entries at once, for [`Self::take`]. An error may come with some of them.
    pub(crate) fn fetch(&self, keys: impl Iterator<Item = Digest>) -> Result<(), SharedError> {
        // Each counts as missing until it arrives, so none is asked for twice.
        let is_new = |key: &Digest| {
            let arrived = &mut locked(&self.state).arrived;
            !arrived.contains_key(key) && arrived.insert(*key, None).is_none()
        };
        self.exchange("read", keys.filter(is_new).map(|key| (key, None)).collect(), |key, bytes| {
            let Some(bytes) = bytes else { return Ok(()) };
            let entry = Sealed::verified(key, bytes).ok_or(Trouble::Damaged)?;
            let state = &mut *locked(&self.state);
            state.traffic.fetched += 1;
            state.receipts.insert(key, (entry.checksum(), SystemTime::now()));
            state.arrived.insert(key, Some(entry));
            Ok(())
        })
    }

    pub(crate) fn take(&self, key: Digest) -> Option<Sealed> {
        locked(&self.state).arrived.get_mut(&key)?.take()
    }

    /// Keeps an entry for [`Self::publish`].
    pub(crate) fn offer(&self, key: Digest, entry: Sealed) {
        locked(&self.state).offered.insert(key, entry);
    }

    /// Stores what was offered, except what `local` has a receipt for.
    pub(crate) fn publish(&self, local: &Cache) -> Result<(), SharedError> {
        let (offered, mut news) = {
            let state = &mut *locked(&self.state);
            (std::mem::take(&mut state.offered), std::mem::take(&mut state.receipts))
        };
        if offered.is_empty() {
            return Ok(());
        }
        let mut endpoints = environment::aws_variables();
        endpoints.retain(|name, _| name.starts_with("AWS_ENDPOINT"));
        let receipts_key = key("receipts", &(format!("{:?}", self.settings.location), endpoints));
        let mut receipts: Receipts = local.get(receipts_key).unwrap_or_default();
        receipts.retain(|_, (_, time)| is_within(RECEIPT_LIFE, *time));

        let checksums: HashMap<Digest, Checksum> =
            offered.iter().map(|(key, entry)| (*key, entry.checksum())).collect();
        let is_there =
            |key: &Digest| news.get(key).or(receipts.get(key)).is_some_and(|(sum, _)| *sum == checksums[key]);
        let uploads = offered
            .into_iter()
            .filter(|(key, _)| !is_there(key))
            .map(|(key, entry)| (key, Some(entry.0)))
            .collect();
        let result = self.exchange("write to", uploads, |key, _| {
            locked(&self.state).traffic.stored += 1;
            news.insert(key, (checksums[&key], SystemTime::now()));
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
