//! Keeps a run's outputs from replacing its inputs, or each other.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{FileError, has_extension, real_path};

/// No option writes a file of these kinds. Refusing them also protects the inputs that a run does not know of,
/// such as a header of a shader that is filtered out, or a module that a reference program imports.
const SOURCE_EXTENSIONS: [&str; 20] = [
    "hlsl", "hlsli", "usf", "ush", "fx", "fxh", "h", "hh", "hpp", "inc", "inl", "c", "cc", "cpp", "cxx",
    "py", "npy", "pack", "uplugin", "uproject",
];

/// The files that one run reads and writes, whatever their spelling and whichever links lead to them.
///
/// Inputs and outputs may be added in any order. Add what is known before the long work, and add the files that
/// the work has read before writing anything.
#[derive(Debug, Default)]
pub(crate) struct OutputGuard {
    /// Each input, with a phrase that describes it.
    inputs: HashMap<FileId, &'static str>,
    outputs: Vec<OutputFile>,
}

#[derive(Debug)]
struct OutputFile {
    option: &'static str,
    path: PathBuf,
    real_path: PathBuf,
    id: FileId,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum FileId {
    #[cfg(unix)]
    Inode { device: u64, number: u64 },
    /// Identifies a file that does not exist yet, and any file on a system without inodes.
    RealPath(PathBuf),
}

#[derive(Debug, thiserror::Error)]
enum OutputClash {
    #[error("`{option}` would replace {input}; name another path")]
    Input { option: &'static str, input: &'static str },
    #[error("both `{0}` and `{1}` would write it; name another path")]
    Output(&'static str, &'static str),
    #[error("it is a folder, and `{0}` writes a file")]
    Folder(&'static str),
    #[cfg(feature = "cli")]
    #[error("it is a file, and `{0}` needs a folder")]
    File(&'static str),
}

impl OutputClash {
    fn at(self, path: &Path) -> FileError {
        FileError::during("write", path)(io::Error::new(io::ErrorKind::AlreadyExists, self))
    }
}

impl FileId {
    #[cfg(unix)]
    fn of_existing(_: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self::Inode { device: metadata.dev(), number: metadata.ino() }
    }

    #[cfg(not(unix))]
    fn of_existing(path: &Path, _: &Metadata) -> Self {
        Self::RealPath(real_path(path))
    }
}

impl OutputGuard {
    /// Adds files that the run reads. `description` is a phrase such as "the manifest".
    pub(crate) fn add_inputs(
        &mut self,
        description: &'static str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<(), FileError> {
        for path in paths {
            let Ok(metadata) = path.as_ref().metadata() else { continue };
            let id = FileId::of_existing(path.as_ref(), &metadata);
            if let Some(output) = self.outputs.iter().find(|output| output.id == id) {
                return Err(OutputClash::Input { option: output.option, input: description }.at(&output.path));
            }
            self.inputs.entry(id).or_insert(description);
        }
        Ok(())
    }

    /// Adds the file that an option such as `--junit` names, if the option was given.
    pub(crate) fn add_output(&mut self, option: &'static str, path: Option<&Path>) -> Result<(), FileError> {
        let Some(path) = path else { return Ok(()) };
        let Some(id) = self.unclaimed_id(option, path)? else { return Ok(()) };
        let real = real_path(path);
        let is_source = has_extension(path, &SOURCE_EXTENSIONS) || has_extension(&real, &SOURCE_EXTENSIONS);
        if is_source && real.is_file() {
            return Err(OutputClash::Input { option, input: "a source or data file" }.at(path));
        }
        self.outputs.push(OutputFile { option, path: path.into(), real_path: real, id });
        Ok(())
    }

    /// The real paths of the outputs.
    #[cfg(feature = "cli")]
    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Path> {
        self.outputs.iter().map(|output| output.real_path.as_path())
    }

    /// Checks the folder that an option such as `--out` names.
    #[cfg(feature = "cli")]
    pub(crate) fn check_folder(&self, option: &'static str, path: &Path) -> Result<(), FileError> {
        if path.is_file() { Err(OutputClash::File(option).at(path)) } else { Ok(()) }
    }

    /// Checks a file that hlslkit names itself, in the folder that an option such as `--out` names.
    pub(crate) fn check(&self, option: &'static str, path: &Path) -> Result<(), FileError> {
        // Resolving a new file's path costs more than writing it, and only an output of its name can clash with it.
        let may_clash = path.symlink_metadata().is_ok()
            || path.components().any(|component| component == Component::ParentDir)
            || self.outputs.iter().any(|output| output.real_path.file_name() == path.file_name());
        if may_clash { self.unclaimed_id(option, path).map(drop) } else { Ok(()) }
    }

    /// Gives `None` for a device or a pipe, which any number of outputs may share.
    fn unclaimed_id(&self, option: &'static str, path: &Path) -> Result<Option<FileId>, FileError> {
        // `new/../a` is absent only until the write has created the folder `new`.
        let (found, metadata) = match path.metadata() {
            Ok(metadata) => (path.to_owned(), Some(metadata)),
            Err(_) => {
                let real = real_path(path);
                let metadata = real.metadata().ok();
                (real, metadata)
            }
        };
        let id = match metadata {
            Some(metadata) if metadata.is_dir() => return Err(OutputClash::Folder(option).at(path)),
            Some(metadata) if !metadata.is_file() => return Ok(None),
            Some(metadata) => FileId::of_existing(&found, &metadata),
            None => FileId::RealPath(found),
        };
        if let Some(input) = self.inputs.get(&id) {
            return Err(OutputClash::Input { option, input }.at(path));
        }
        match self.outputs.iter().find(|output| output.id == id) {
            Some(other) => Err(OutputClash::Output(other.option, option).at(path)),
            None => Ok(Some(id)),
        }
    }
}
