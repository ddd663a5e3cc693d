//! The last stage: writes the pack, the loose files and the depfile.

mod dependencies;
mod emit;

use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use super::Build;
use crate::Pack;
use crate::files::{self, FileError};
use crate::pack::Shard;
pub use dependencies::Dependencies;
pub use emit::Emit;

/// The pack of a complete build.
pub const PACK_NAME: &str = "shaders.pack";
/// The pack of a filtered build, which leaves the complete one alone.
pub const PARTIAL_PACK_NAME: &str = "shaders.partial.pack";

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

    fn pack_path(&self, complete: bool, shard: Option<Shard>) -> PathBuf {
        match shard {
            Some(shard) => self.folder.join(format!("shaders.{}-of-{}.pack", shard.number(), shard.count())),
            None => self.folder.join(if complete { PACK_NAME } else { PARTIAL_PACK_NAME }),
        }
    }

    pub(super) fn previous_pack(&self, complete: bool, shard: Option<Shard>) -> Option<Pack> {
        Pack::open_partial(self.pack_path(complete, shard)).ok()
    }

    pub(super) fn write(
        &self,
        build: &Build,
        previous: Option<&Pack>,
        jobs: usize,
        started: SystemTime,
    ) -> Result<Option<PathBuf>, FileError> {
        emit::emit(build, &self.folder, &self.emit, jobs)?;
        if !build.failures.is_empty() {
            return Ok(None);
        }
        let path = self.pack_path(build.pack.is_complete(), build.pack.part().map(|part| part.shard));
        if previous != Some(&build.pack) {
            files::replace(&path, |file| build.pack.write(file))?;
        }
        if let Some(depfile) = &self.depfile {
            files::write_if_changed(depfile, build.dependencies.depfile(&path).as_bytes())?;
            // Make and Ninja would run us forever if the pack stayed older than a touched source.
            // A source that was edited during the build must stay newer, though.
            let was_edited = |path: &PathBuf| {
                path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > started)
            };
            let time =
                if build.dependencies.files.iter().any(was_edited) { started } else { SystemTime::now() };
            File::options()
                .write(true)
                .open(&path)
                .and_then(|pack| pack.set_modified(time))
                .map_err(FileError::during("write", &path))?;
        }
        Ok(Some(path))
    }
}
