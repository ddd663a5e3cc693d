//! Finds a file as Windows would, ignoring letter case, so that a tree builds alike everywhere.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::SourceError;
use crate::files::FileError;

/// The file at `relative` below `base`, if there is one.
pub(super) fn find_file(base: &Path, relative: &str) -> Result<Option<PathBuf>, SourceError> {
    let exact = base.join(relative);
    if is_file(&exact)? {
        return Ok(Some(exact));
    }
    // A garbled name is an error, or a folder that a Latin-1 manifest names would silently drop out of the search.
    let is_garbled =
        |path: &Path| path.file_name().and_then(OsStr::to_str).is_some_and(|name| name.contains('\u{fffd}'));
    if exact.ancestors().any(|path| is_garbled(path) && !path.exists()) {
        let cause =
            io::Error::other("this name comes from a file that is not UTF-8; save that file as UTF-8");
        return Err(FileError::during("read", &exact)(cause).into());
    }
    let mut candidates = vec![base.to_owned()];
    for part in Path::new(relative).components() {
        let Component::Normal(part) = part else {
            for candidate in &mut candidates {
                candidate.push(part);
            }
            continue;
        };
        let wanted = part.to_string_lossy().to_lowercase();
        let spellings = |folder: &PathBuf| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            entries
                .filter(|entry| entry.file_name().to_string_lossy().to_lowercase() == wanted)
                .map(|entry| entry.path())
                .collect::<Vec<_>>()
        };
        candidates = candidates.iter().flat_map(spellings).collect();
    }
    candidates.retain(|candidate| candidate.is_file());
    candidates.sort();
    match &candidates[..] {
        [first, second, ..] => {
            Err(SourceError::Ambiguous { wanted: exact, first: first.clone(), second: second.clone() })
        }
        _ => Ok(candidates.pop()),
    }
}

/// Only an absent file is a miss. If a locked file were one too, the search would silently go on to another.
fn is_file(path: &Path) -> Result<bool, FileError> {
    match path.metadata() {
        Ok(metadata) => Ok(metadata.is_file()),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename
            ) =>
        {
            Ok(false)
        }
        Err(error) => Err(FileError::during("read", path)(error)),
    }
}
