//! The on-disk cache. Every entry checks itself, so damage is a miss and nothing needs a lock.

mod maintain;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{self, FileError};
use crate::{Digest, environment};
pub use maintain::{Prune, Tally};

/// Raise it with any change to what is stored or to how a result comes about.
const FORMAT: (u32, &str) = (1, env!("CARGO_PKG_VERSION"));
const ENTRIES: &str = "entries";
const EXTENSION: &str = "hlslkit";
/// How exactly an entry's timestamp follows its last use.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

/// A cache folder, which any number of builds and projects may share.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

/// The key of an entry. `kind` keeps apart entries whose other parts are equal.
pub(crate) fn key(kind: &str, parts: &impl Serialize) -> Digest {
    Digest::of_value(&(FORMAT, kind, parts))
}

/// Covers the key, so that an entry under the wrong name fails too.
fn checksum(key: Digest, payload: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(&key.0, payload).into()
}

fn verified(key: Digest, entry: &[u8]) -> Option<&[u8]> {
    let (stored, payload) = entry.split_first_chunk()?;
    (*stored == checksum(key, payload)).then_some(payload)
}

impl Cache {
    /// The cache in `folder`, or else in `HLSLKIT_CACHE_DIR`, or else the user's.
    pub fn new(folder: Option<&Path>) -> Self {
        let of_user = || dirs::cache_dir().map(|cache| cache.join("hlslkit"));
        let folder =
            folder.map(PathBuf::from).or_else(|| environment::path("HLSLKIT_CACHE_DIR")).or_else(of_user);
        Self { folder: folder.unwrap_or_else(|| ".hlslkit-cache".into()) }
    }

    /// Where it is. The folder need not exist yet.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, key: Digest) -> PathBuf {
        let name = format!("{key}.{EXTENSION}");
        self.folder.join(ENTRIES).join(&name[..1]).join(name)
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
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
        postcard::from_bytes(verified(key, &entry)?).ok()
    }

    pub(crate) fn put(&self, key: Digest, value: &impl Serialize) -> Result<(), FileError> {
        let payload = crate::encode(value);
        files::replace(&self.path(key), |file| {
            file.write_all(&checksum(key, &payload)).and_then(|()| file.write_all(&payload))
        })
    }

    /// The hash of a large file, remembered for as long as the file's metadata stays the same.
    pub(crate) fn digest_of_file(&self, path: &Path) -> Result<Digest, FileError> {
        // A file this young could change again without getting a new timestamp.
        const SETTLED: Duration = Duration::from_secs(2);
        let digest = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            let (inode, changed) = inode_and_change_time(&metadata)?;
            let key = key(
                "file",
                &(
                    path.as_os_str().as_encoded_bytes(),
                    metadata.len(),
                    inode,
                    changed.duration_since(SystemTime::UNIX_EPOCH).ok(),
                ),
            );
            if let Some(known) = self.get(key) {
                return Ok(known);
            }
            let is_settled = changed.elapsed().is_ok_and(|age| age > SETTLED);
            let digest = blake3::Hasher::new().update_reader(file)?.finalize().into();
            if is_settled {
                let _ = self.put(key, &digest);
            }
            Ok(digest)
        };
        digest().map_err(FileError::during("read", path))
    }
}

/// Unlike the modification time, the change time cannot be set back.
#[cfg(unix)]
fn inode_and_change_time(metadata: &std::fs::Metadata) -> std::io::Result<(u64, SystemTime)> {
    use std::os::unix::fs::MetadataExt;
    Ok((
        metadata.ino(),
        SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
    ))
}

#[cfg(not(unix))]
fn inode_and_change_time(metadata: &std::fs::Metadata) -> std::io::Result<(u64, SystemTime)> {
    Ok((0, metadata.modified()?.max(metadata.created()?)))
}
