//! Reading text, writing files whole, and naming paths for people.

mod guard;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

pub(crate) use guard::OutputGuard;

/// The largest source file or manifest.
const MAX_TEXT_BYTES: u64 = 64 << 20;
/// The start of the name of a file that is still being written.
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
    /// Makes a function for `map_err`. `action` is the verb that follows "cannot" in the message.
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
    write_unless_refused(path, bytes, || Ok(()))
}

/// The same, but asks `permit` first, and only if the file would change.
pub(crate) fn write_unless_refused(
    path: &Path,
    bytes: &[u8],
    permit: impl FnOnce() -> Result<(), FileError>,
) -> Result<(), FileError> {
    let existing = fs::metadata(path);
    let has_same_size =
        existing.as_ref().is_ok_and(|file| file.is_file() && file.len() == bytes.len() as u64);
    if has_same_size && fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    permit()?;
    match existing {
        // Renaming over a device, a pipe or a link would destroy it.
        Ok(existing) if !existing.is_file() => {
            fs::write(path, bytes).map_err(FileError::during("write", path))
        }
        _ if path.is_symlink() => replace(&real_path(path), |writer| writer.write_all(bytes)),
        _ => replace(path, |writer| writer.write_all(bytes)),
    }
}

/// Removes a file, unless it is already gone.
pub(crate) fn remove(path: &Path) -> Result<(), FileError> {
    match fs::remove_file(path) {
        Err(error) if path.symlink_metadata().is_ok() => Err(FileError::during("remove", path)(error)),
        _ => Ok(()),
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

/// Whether a path ends in one of these extensions, in any letter case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|extension| extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted)))
}

/// The absolute path with every link resolved. The file and its folders need not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    /// Linux gives up on a path after this many links.
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    for _ in 0..MAX_LINKS {
        let resolve = |start: &Path| Some((dunce::canonicalize(start).ok()?, path.strip_prefix(start).ok()?));
        let (mut real, missing) = path.ancestors().find_map(resolve).unwrap_or((PathBuf::new(), &path));
        for component in missing.components() {
            match component {
                Component::ParentDir => drop(real.pop()),
                _ => real.push(component),
            }
        }
        // A link that leads nowhere yet still decides where a new file goes.
        match fs::read_link(&real) {
            Ok(target) => path = folder_of(&real).join(target),
            Err(_) => return real,
        }
    }
    path
}

/// How many leading components two paths have in common.
pub(crate) fn shared_components(first: &Path, second: &Path) -> usize {
    first.components().zip(second.components()).take_while(|(first, second)| first == second).count()
}

/// The relative path from `folder` to `path`, with forward slashes. Both come from [`real_path`].
pub(crate) fn relative_path(folder: &Path, path: &Path) -> String {
    let shared = shared_components(folder, path);
    // On Windows no relative path leads to another drive.
    if shared == 0 {
        return path.to_string_lossy().replace('\\', "/");
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts: Vec<_> =
        up.chain(path.components().skip(shared)).map(|part| part.as_os_str().to_string_lossy()).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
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
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |word: &str| quoter.quote(word).map_or_else(|_| word.to_owned(), String::from);
    let mut line = Vec::new();
    for word in words {
        // shlex also quotes `=` and `,`, which are harmless in an argument and common in DXC's.
        let (word, rest) = (word.as_ref(), word.as_ref().replace(['=', ','], "_"));
        line.push(if quote(&rest) == rest { word.to_owned() } else { quote(word) });
    }
    line.join(" ")
}
