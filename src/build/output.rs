//! Writes the pack, the loose files and the depfile.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Build;
use crate::Pack;
use crate::files::{self, FileError};
use crate::pack::{Module, Shader};

/// The pack of a complete build.
pub const PACK_NAME: &str = "shaders.pack";
/// The pack of a filtered build, which leaves the complete one alone.
pub const PARTIAL_PACK_NAME: &str = "shaders.partial.pack";

/// A file to write for each permutation, as `<shader>/<id>.<kind>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Emit {
    /// The module
    Spv,
    /// Its reflection
    Json,
}

impl Emit {
    fn extension(self) -> &'static str {
        match self {
            Self::Spv => "spv",
            Self::Json => "json",
        }
    }

    fn bytes(self, module: &Module) -> &[u8] {
        match self {
            Self::Spv => module.spirv_bytes(),
            Self::Json => module.reflection.bytes(),
        }
    }
}

/// Where a build's results go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// Receives the pack.
    pub folder: PathBuf,
    /// Loose files to write as well.
    pub emit: Vec<Emit>,
    /// Where to list the pack's dependencies in Make's syntax.
    pub depfile: Option<PathBuf>,
}

impl Output {
    /// Only the pack, into `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), emit: Vec::new(), depfile: None }
    }

    fn pack_path(&self, complete: bool) -> PathBuf {
        self.folder.join(if complete { PACK_NAME } else { PARTIAL_PACK_NAME })
    }

    pub(super) fn previous_pack(&self, complete: bool) -> Option<Pack> {
        Pack::open_partial(self.pack_path(complete)).ok()
    }

    pub(super) fn write(&self, build: &Build, previous: Option<&Pack>) -> Result<Option<PathBuf>, FileError> {
        for &kind in &self.emit {
            self.emit(build, kind)?;
        }
        if !build.failures.is_empty() {
            return Ok(None);
        }
        let path = self.pack_path(build.pack.is_complete());
        if previous != Some(&build.pack) {
            files::replace(&path, |file| build.pack.write(file))?;
        }
        if let Some(depfile) = &self.depfile {
            files::write_if_changed(depfile, build.dependencies.depfile(&path).as_bytes())?;
            // Make and Ninja would run us forever if the pack stayed older than a touched source.
            File::options()
                .write(true)
                .open(&path)
                .and_then(|pack| pack.set_modified(SystemTime::now()))
                .map_err(FileError::during("write", &path))?;
        }
        Ok(Some(path))
    }

    fn emit(&self, build: &Build, kind: Emit) -> Result<(), FileError> {
        let path =
            |shader: &str, id: u32| self.folder.join(shader).join(format!("{id}.{}", kind.extension()));
        for (shader, id, module) in build.pack.permutations() {
            files::write_if_changed(&path(shader.name(), id), kind.bytes(module))?;
        }
        // A file left from an earlier build would pass for a current one.
        let mut stale: Vec<PathBuf> = build
            .failures
            .iter()
            .map(|failure| path(&failure.shader, failure.id))
            .filter(|path| path.is_file())
            .collect();
        for shader in build.pack.shaders().iter().filter(|_| build.pack.is_complete()) {
            stale.extend(leftovers(&self.folder.join(shader.name()), shader, kind));
        }
        stale.iter().try_for_each(|path| fs::remove_file(path).map_err(FileError::during("remove", path)))
    }
}

/// Files that an earlier build wrote for ids which the shader no longer has.
fn leftovers(folder: &Path, shader: &Shader, kind: Emit) -> Vec<PathBuf> {
    let signature: &[u8] = match kind {
        Emit::Spv => &::spirv::MAGIC_NUMBER.to_le_bytes(),
        Emit::Json => b"{\"spirv_version\"",
    };
    let is_leftover = |path: &PathBuf| {
        let id = path
            .file_stem()
            .and_then(|stem| stem.to_str()?.parse().ok())
            .filter(|_| path.extension().is_some_and(|own| own == kind.extension()));
        id.is_some_and(|id| shader.ids().binary_search(&id).is_err())
            && fs::read(path).is_ok_and(|bytes| bytes.starts_with(signature))
    };
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_leftover).collect()
}
