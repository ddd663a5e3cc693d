//! The cache on disk, and the one that a team shares. Every entry checks itself, so damage is a miss
//! and nothing needs a lock.

mod large_file;
mod maintain;
mod settings;
mod shared;

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{self, FileError};
use crate::{Digest, environment};
// The tests prune a cache while a build uses it.
#[doc(hidden)]
pub use maintain::{Prune, Tally};
pub(crate) use settings::limit_in_bytes;
pub use settings::{SettingError, Sharing};
pub(crate) use shared::Shared;
pub use shared::{SharedError, Traffic};

/// The hash of hlslkit's own sources, from `build.rs`. It changes with whatever could change a result.
const REVISION: &str = env!("HLSLKIT_SOURCE_HASH");
const ENTRIES: &str = "entries";
const EXTENSION: &str = "hlslkit";
/// How exactly an entry's timestamp follows its last use.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

/// A cache folder, which any number of builds and projects may share.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Cache {
    folder: PathBuf,
    /// Written, and not yet counted towards the cap.
    added_bytes: Arc<AtomicU64>,
}

/// The key of an entry. `kind` keeps apart entries whose other parts are equal.
pub(crate) fn key(kind: &str, parts: &impl Serialize) -> Digest {
    // Platforms never have the same DXC, and would only replace each other's indexes in a shared cache.
    Digest::of_value(&(REVISION, OS, ARCH, kind, parts))
}

/// Where an entry lies below a cache's root, on disk or in a bucket.
fn place_of(key: Digest) -> [String; 3] {
    let name = format!("{key}.{EXTENSION}");
    [ENTRIES.into(), name[..1].into(), name]
}

/// An entry as it is stored: a checksum that is known to be right, and then the value.
#[derive(Clone)]
pub(crate) struct Sealed(Vec<u8>);

type Checksum = [u8; 32];

/// Covers the key, so that an entry under the wrong name fails too.
fn checksum(key: Digest, payload: &[u8]) -> Checksum {
    blake3::keyed_hash(&key.0, payload).into()
}

impl Sealed {
    pub(crate) fn new(key: Digest, value: &impl Serialize) -> Self {
        let payload = crate::encode(value);
        Self([&checksum(key, &payload)[..], &payload].concat())
    }

    fn verified(key: Digest, bytes: Vec<u8>) -> Option<Self> {
        let (stored, payload) = bytes.split_first_chunk()?;
        (*stored == checksum(key, payload)).then_some(Self(bytes))
    }

    fn checksum(&self) -> Checksum {
        *self.0.first_chunk().expect("an entry starts with its checksum")
    }

    pub(crate) fn open<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.0[size_of::<Checksum>()..]).ok()
    }
}

impl Cache {
    /// The cache in `folder`, or else in `HLSLKIT_CACHE_DIR`, or else the user's.
    pub fn new(folder: Option<&Path>) -> Self {
        let of_user = || dirs::cache_dir().map(|cache| cache.join("hlslkit"));
        let folder =
            folder.map(PathBuf::from).or_else(|| environment::path("HLSLKIT_CACHE_DIR")).or_else(of_user);
        Self { folder: folder.unwrap_or_else(|| ".hlslkit-cache".into()), added_bytes: Arc::default() }
    }

    /// Where it is. The folder need not exist yet.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, key: Digest) -> PathBuf {
        place_of(key).iter().fold(self.folder.clone(), |path, part| path.join(part))
    }

    pub(crate) fn has(&self, key: Digest) -> bool {
        self.path(key).exists()
    }

    pub(crate) fn read(&self, key: Digest) -> Option<Sealed> {
        let path = self.path(key);
        let mut file = File::open(&path).ok()?;
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        if file
            .metadata()
            .and_then(|metadata| metadata.modified())
            .is_ok_and(|used| used.elapsed().is_ok_and(|age| age > USE_RESOLUTION))
        {
            // A read-only cache still serves.
            let _ =
                File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Sealed::verified(key, entry)
    }

    pub(crate) fn write(&self, key: Digest, entry: &Sealed) -> Result<(), FileError> {
        files::replace(&self.path(key), |file| file.write_all(&entry.0))?;
        self.added_bytes.fetch_add(entry.0.len() as u64, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        self.read(key)?.open()
    }

    pub(crate) fn put(&self, key: Digest, value: &impl Serialize) -> Result<(), FileError> {
        self.write(key, &Sealed::new(key, value))
    }
}

/// A time in the future is not recent: the clock has been set back.
fn is_within(period: Duration, time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age < period)
}
