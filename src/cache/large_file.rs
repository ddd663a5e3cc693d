//! Hashes a compiler's library, which every build needs before it can start.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Cache, key};
use crate::Digest;
use crate::files::FileError;
use crate::process::on_every_core;

/// A file this young could change again without getting a new timestamp.
const SETTLED: Duration = Duration::from_secs(2);
const PIECE_BYTES: u64 = 4 << 20;

impl Cache {
    /// The hash of a file. The cache remembers it for as long as the file's metadata stays the same.
    pub(crate) fn digest_of_file(&self, path: &Path) -> Result<Digest, FileError> {
        let digest = || {
            let metadata = path.metadata()?;
            let (inode, changed) = inode_and_change_time(&metadata)?;
            let since_epoch = changed.duration_since(SystemTime::UNIX_EPOCH).ok();
            let key = key("file", &(path.as_os_str().as_encoded_bytes(), metadata.len(), inode, since_epoch));
            if let Some(known) = self.get(key) {
                return Ok(known);
            }
            let is_settled = changed.elapsed().is_ok_and(|age| age > SETTLED);
            let digest = hash_in_pieces(path, metadata.len())?;
            if is_settled {
                let _ = self.put(key, &digest);
            }
            Ok(digest)
        };
        digest().map_err(FileError::during("read", path))
    }
}

/// The result does not depend on the number of cores, so machines agree on it.
fn hash_in_pieces(path: &Path, bytes: u64) -> io::Result<Digest> {
    let starts: Vec<u64> = (0..bytes).step_by(PIECE_BYTES as usize).collect();
    let pieces = on_every_core(&starts, |&start| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        Ok(blake3::Hasher::new().update_reader(file.take(PIECE_BYTES))?.finalize().into())
    });
    Ok(Digest::of_value(&pieces.into_iter().collect::<io::Result<Vec<Digest>>>()?))
}

/// Unlike the modification time, the change time cannot be set back.
#[cfg(unix)]
fn inode_and_change_time(metadata: &Metadata) -> io::Result<(u64, SystemTime)> {
    use std::os::unix::fs::MetadataExt;
    Ok((
        metadata.ino(),
        SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
    ))
}

#[cfg(not(unix))]
fn inode_and_change_time(metadata: &Metadata) -> io::Result<(u64, SystemTime)> {
    Ok((0, metadata.modified()?.max(metadata.created()?)))
}

#[cfg(test)]
#[test]
fn a_byte_counts_in_whichever_piece_it_lies() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, path) = (Cache::new(Some(folder.path())), folder.path().join("library"));
    let piece = PIECE_BYTES as usize;
    let digests = [0, piece - 1, piece, 2 * piece].map(|at| {
        let mut bytes = vec![0; 2 * piece + 1];
        bytes[at] = 1;
        std::fs::write(&path, bytes).unwrap();
        cache.digest_of_file(&path).unwrap()
    });
    assert_eq!(std::collections::HashSet::from(digests).len(), 4);
}
