//! Measuring, pruning and verifying the cache. Files that hlslkit did not name are left alone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use super::{Cache, ENTRIES, EXTENSION, Sealed, is_within};
use crate::Digest;
use crate::files::{FileError, TEMPORARY_PREFIX};

/// A half-written file of this age was abandoned, since no build takes so long to write one entry.
const ABANDONED: Duration = Duration::from_secs(3600);
/// How long the running total is believed. It misses what killed builds wrote.
const RECOUNT: Duration = Duration::from_hours(24);

/// A number of entries and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Tally {
    /// How many.
    pub entries: usize,
    /// Their bytes.
    pub bytes: u64,
}

/// What pruning keeps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prune {
    /// Only the most recently used entries that fit into this size.
    pub max_bytes: Option<u64>,
    /// Only entries that were used within this time.
    pub max_age: Option<Duration>,
}

struct EntryFile {
    path: PathBuf,
    /// `None` for a file that a killed build left half written.
    key: Option<Digest>,
    bytes: u64,
    age: Duration,
}

impl<'a> FromIterator<&'a EntryFile> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a EntryFile>>(entries: I) -> Self {
        let mut tally = Self::default();
        for entry in entries {
            tally.entries += 1;
            tally.bytes += entry.bytes;
        }
        tally
    }
}

impl Cache {
    /// What the cache holds.
    #[cfg(feature = "cli")]
    pub(crate) fn size(&self) -> Result<Tally, FileError> {
        Ok(self.entries()?.iter().collect())
    }

    /// Removes entries, and says how many.
    pub fn prune(&self, keep: Prune) -> Result<Tally, FileError> {
        remove_all_but(self.entries()?, keep)
    }

    /// Evicts if what has been written takes the cache over `limit`.
    ///
    /// Looking at every entry is slow, so it keeps a running total and leaves a tenth of the room free.
    pub(crate) fn keep_within(&self, limit: u64) -> Result<(), FileError> {
        let added = self.added_bytes.swap(0, Ordering::Relaxed);
        if added == 0 {
            return Ok(());
        }
        let key = super::key("total", &());
        let known = self.get::<(u64, SystemTime)>(key).map(|(bytes, counted)| (bytes + added, counted));
        let total = match known.filter(|&(bytes, counted)| bytes <= limit && is_within(RECOUNT, counted)) {
            Some(total) => total,
            None => {
                let entries = self.entries()?;
                let before = entries.iter().collect::<Tally>().bytes;
                let max_bytes = (before > limit).then_some(limit / 10 * 9);
                let removed = remove_all_but(entries, Prune { max_bytes, max_age: None })?;
                (before - removed.bytes, SystemTime::now())
            }
        };
        self.put(key, &total)
    }

    /// Checks every entry, removes the damaged ones, and says how many those were.
    pub fn verify(&self) -> Result<Tally, FileError> {
        let mut damaged = Vec::new();
        for entry in self.entries()? {
            let bytes = unless_gone(fs::read(&entry.path), "read", &entry.path)?;
            if entry.key.zip(bytes).is_some_and(|(key, bytes)| Sealed::verified(key, bytes).is_none()) {
                damaged.push(entry);
            }
        }
        remove(&damaged)
    }

    fn entries(&self) -> Result<Vec<EntryFile>, FileError> {
        let mut entries = Vec::new();
        for digit in 0..16 {
            let folder = self.folder.join(ENTRIES).join(format!("{digit:x}"));
            let listing = unless_gone(folder.read_dir(), "read", &folder)?;
            entries.extend(listing.into_iter().flatten().filter_map(|file| EntryFile::of(&file.ok()?)));
        }
        Ok(entries)
    }
}

impl EntryFile {
    fn of(file: &fs::DirEntry) -> Option<Self> {
        let name = file.file_name().into_string().ok()?;
        let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
        let age = metadata.modified().ok()?.elapsed().unwrap_or_default();
        // In a shared folder, object_store writes `NAME#1` and then renames it.
        let (stem, attempt) = name.split_once('#').map_or((&*name, None), |(stem, rest)| (stem, Some(rest)));
        let key = stem.split_once('.').filter(|(_, extension)| *extension == EXTENSION);
        let key = key.and_then(|(hex, _)| blake3::Hash::from_hex(hex).ok());
        let is_unfinished = name.starts_with(TEMPORARY_PREFIX)
            || key.is_some() && attempt.is_some_and(|number| number.parse::<u32>().is_ok());
        let key = match key {
            Some(key) if attempt.is_none() => Some(key.into()),
            _ if is_unfinished && age > ABANDONED => None,
            _ => return None,
        };
        Some(Self { path: file.path(), key, bytes: metadata.len(), age })
    }
}

fn remove_all_but(mut entries: Vec<EntryFile>, keep: Prune) -> Result<Tally, FileError> {
    entries.sort_by_key(|entry| entry.age);
    let mut total = 0;
    entries.retain(|entry| {
        total += entry.bytes;
        entry.key.is_none()
            || keep.max_bytes.is_some_and(|most| total > most)
            || keep.max_age.is_some_and(|oldest| entry.age > oldest)
    });
    remove(&entries)
}

fn remove(entries: &[EntryFile]) -> Result<Tally, FileError> {
    for entry in entries {
        unless_gone(fs::remove_file(&entry.path), "remove", &entry.path)?;
    }
    Ok(entries.iter().collect())
}

/// Gives `None` for a file that is gone, since another process may prune at the same time.
fn unless_gone<T>(result: io::Result<T>, action: &'static str, path: &Path) -> Result<Option<T>, FileError> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(FileError::during(action, path)),
    }
}
