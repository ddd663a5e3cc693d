//! Reading text, writing files whole, and naming paths for people.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

/// The largest source file or manifest.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;
/// Starts the name of a file that is still being written.
pub(crate) const TEMPORARY_PREFIX: &str = ".hlslkit-tmp";

/// A file operation that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", shown(path))]
pub struct FileError {
    action: &'static str,
    /// The file or folder.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

impl FileError {
    /// For `map_err`: `action` completes "cannot …".
    pub(crate) fn during(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { action, path: path.into(), cause }
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark, and ends every line with LF.
pub(crate) fn read_text(path: &Path) -> Result<String, FileError> {
    let read = || {
        let size = fs::metadata(path)?.len();
        if size > MAX_TEXT_BYTES {
            return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        File::open(path)?.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(io::Error::other(
                "it holds NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8",
            ));
        }
        Ok(if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.into_owned()
        })
    };
    read().map_err(FileError::during("read", path))
}

/// Replaces a file in one step, so that no reader sees a part of it. Creates its folder.
pub(crate) fn replace(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), FileError> {
    let write = || {
        let folder = folder_of(path);
        let create = |path: &Path| File::create_new(path);
        let temporary = || tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, create);
        let file = temporary().or_else(|_| fs::create_dir_all(folder).and_then(|()| temporary()))?;
        let mut writer = BufWriter::with_capacity(1 << 16, file.as_file());
        fill(&mut writer)?;
        writer.flush()?;
        drop(writer);
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(FileError::during("write", path))
}

/// Leaves an equal file alone, so that tools which go by timestamps have nothing to redo.
pub(crate) fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    match fs::metadata(path) {
        // Renaming over a device or a pipe would destroy it.
        Ok(existing) if !existing.is_file() => {
            fs::write(path, bytes).map_err(FileError::during("write", path))
        }
        Ok(existing)
            if existing.len() == bytes.len() as u64 && fs::read(path).is_ok_and(|old| old == bytes) =>
        {
            Ok(())
        }
        _ => replace(path, |writer| writer.write_all(bytes)),
    }
}

/// Modification time and size, if the file exists.
#[cfg(feature = "validate")]
pub(crate) type Stamp = Option<(std::time::SystemTime, u64)>;

#[cfg(feature = "validate")]
pub(crate) fn stamp(path: &Path) -> Stamp {
    path.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok()
}

/// The folder that holds a file, `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A path as messages give it: relative to the working folder if it lies below it.
pub(crate) fn shown(path: &Path) -> String {
    let working = std::env::current_dir().unwrap_or_default();
    let parts = path.strip_prefix(working).unwrap_or(path).components();
    let short: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    if short.as_os_str().is_empty() { ".".into() } else { short.display().to_string() }
}

/// Joins words into a line that a POSIX shell splits back into the same words.
#[cfg(feature = "validate")]
pub(crate) fn command_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=./,:+@".contains(c))
    };
    let quote =
        |word: &str| if plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}
