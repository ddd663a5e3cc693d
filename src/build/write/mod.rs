//! The last stage: brings the output folder up to date with a [`Build`].
//!
//! It removes what earlier builds left that is now stale, and then writes the loose files, the pack and the
//! depfile. It needs no key, because it compares each file with the bytes that the file should hold.

mod dependencies;
mod depfile;
mod earlier;
mod emit;
mod owners;
mod stale;
#[cfg(feature = "cli")]
mod validated;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::Build;
use crate::files::{self, FileError, OutputGuard};
use crate::pack::Shard;
use crate::{Manifest, Pack};
pub use dependencies::Dependencies;
pub use emit::Emit;
use emit::FileKind;
use stale::Current;

/// The pack of a complete build.
const PACK_NAME: &str = "shaders.pack";
/// The pack of a filtered build, which leaves the complete one alone.
const PARTIAL_PACK_NAME: &str = "shaders.partial.pack";

/// Where a build's results go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The folder that receives the pack and the loose files.
    pub folder: PathBuf,
    /// Loose files to write as well.
    pub emit: Vec<Emit>,
    /// Where to list the pack's dependencies in Make's syntax.
    pub depfile: Option<PathBuf>,
}

impl Output {
    /// Writes only the pack, into `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), emit: Vec::new(), depfile: None }
    }

    pub(crate) fn pack_path(&self, complete: bool, shard: Option<Shard>) -> PathBuf {
        self.folder.join(pack_name(complete, shard))
    }

    fn path_of(&self, pack: &Pack) -> PathBuf {
        self.pack_path(pack.is_complete(), pack.part().map(|part| part.shard))
    }

    pub(super) fn previous_pack(&self, complete: bool, shard: Option<Shard>) -> Option<Pack> {
        Pack::open_partial(self.pack_path(complete, shard)).ok()
    }

    /// Returns where the pack is. A build with failures writes none, so that the last good one survives.
    pub(super) fn write(
        &self,
        manifest: &Manifest,
        build: &Build,
        previous: Option<&Pack>,
        jobs: usize,
        started: SystemTime,
    ) -> Result<Option<PathBuf>, FileError> {
        let Build { pack, dependencies, failures, .. } = build;
        if !failures.is_empty() && self.emit.is_empty() && !self.folder.exists() {
            return Ok(None);
        }
        let path = self.path_of(pack);
        let mut guard = OutputGuard::default();
        guard.add_inputs("a file that the build reads", &dependencies.files)?;
        guard.add_output("--depfile", self.depfile.as_deref())?;
        guard.check("--out", &path)?;

        let current = Current::of_build(manifest, build);
        let kinds = FileKind::requested_by(&self.emit);
        let is_emitted = |shader: &str| {
            !kinds.is_empty() && pack.shader(shader).is_ok_and(|built| !built.ids().is_empty())
        };
        let destination = OutputFolder::lock(&self.folder, &guard, started);
        let owner = files::relative_path(&files::real_path(&self.folder), &files::real_path(manifest.path()));
        let mut owners =
            destination.remove_stale_loose_files(&current, previous, &kinds, |owners, shader| {
                owners.is_foreign(shader, &owner) && !is_emitted(shader)
            })?;
        for shader in pack.shaders().iter().filter(|shader| is_emitted(shader.name())) {
            owners.claim(shader.name(), &owner, shader.space());
        }
        // The record comes first, so that a killed run leaves no file without an owner.
        owners.save()?;
        destination.remove_stale_packs(&current, failures.is_empty().then_some(&path))?;
        emit::write_loose_files(&destination, pack, &kinds, jobs)?;
        if !failures.is_empty() {
            return Ok(None);
        }
        if pack.part().is_some() {
            // The pack is now this build's, also if a validation has written the same bytes.
            destination.remove_unless_input(&record_path(&path))?;
        }
        if previous != Some(pack) {
            files::replace(&path, |file| pack.write(file))?;
        }
        if let Some(depfile) = &self.depfile {
            depfile::write(depfile, &path, dependencies)?;
            mark_as_built(&path, dependencies, started)?;
        }
        Ok(Some(path))
    }

    /// Refuses, before the long work, a file in the folder that is one of the guard's inputs or outputs.
    #[cfg(feature = "cli")]
    pub(crate) fn check(&self, guard: &OutputGuard, shard: Option<Shard>) -> Result<(), FileError> {
        guard.check_folder("--out", &self.folder)?;
        guard.check("--out", &self.folder.join(owners::FILE_NAME))?;
        for complete in [true, false] {
            guard.check("--out", &self.pack_path(complete, shard))?;
        }
        if shard.is_some() {
            guard.check("--out", &record_path(&self.pack_path(false, shard)))?;
        }
        // There may be very many loose files, so only those with the name of an output are checked.
        let kinds = FileKind::requested_by(&self.emit);
        for output in guard.outputs() {
            if let Some(name) = output.file_name().and_then(|name| name.to_str())
                && let Some(shader) = files::folder_of(output).file_name()
                && FileKind::parse(name, &kinds).is_some()
            {
                guard.check("--emit", &self.folder.join(shader).join(name))?;
            }
        }
        Ok(())
    }

    /// Writes a pack that was merged from shards, and returns where it is.
    #[cfg(feature = "cli")]
    pub(crate) fn write_merged(&self, pack: &Pack, guard: &OutputGuard) -> Result<PathBuf, FileError> {
        let path = self.path_of(pack);
        guard.check("--out", &path)?;
        let current = Current::of_pack(pack);
        let destination = OutputFolder::lock(&self.folder, guard, SystemTime::now());
        // A pack does not name its manifest, so a shader that it lacks may be another manifest's.
        let owners = destination.remove_stale_loose_files(&current, None, &[], |owners, shader| {
            pack.shader(shader).is_err() && owners.is_still_declared(shader)
        })?;
        owners.save()?;
        destination.remove_stale_packs(&current, Some(&path))?;
        files::replace(&path, |file| pack.write(file))?;
        Ok(path)
    }
}

fn pack_name(complete: bool, shard: Option<Shard>) -> String {
    match shard {
        Some(shard) => format!("shaders.{}-of-{}.pack", shard.number(), shard.count()),
        None if complete => PACK_NAME.into(),
        None => PARTIAL_PACK_NAME.into(),
    }
}

/// The file that marks a shard as one that a validation wrote.
fn record_path(pack: &Path) -> PathBuf {
    pack.with_extension("validated")
}

/// Dates the pack so that Make and Ninja find it newer than every source that the build has seen.
fn mark_as_built(pack: &Path, dependencies: &Dependencies, started: SystemTime) -> Result<(), FileError> {
    // A source that was edited during the build must stay newer than the pack.
    let was_edited =
        |path: &PathBuf| path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > started);
    let time = if dependencies.files.iter().any(was_edited) { started } else { SystemTime::now() };
    let file = File::options().write(true).open(pack);
    file.and_then(|file| file.set_modified(time)).map_err(FileError::during("write", pack))
}

/// The output folder, while one run updates it.
struct OutputFolder<'a> {
    folder: &'a Path,
    guard: &'a OutputGuard,
    /// A temporary file from before this time belongs to no running command.
    abandoned_before: SystemTime,
    _lock: Option<File>,
}

impl<'a> OutputFolder<'a> {
    /// Waits for other builds that write here, such as other shards, so that none removes another's new files.
    /// Where the folder cannot be locked, the run goes on, and takes only old temporary files for abandoned.
    fn lock(folder: &'a Path, guard: &'a OutputGuard, started: SystemTime) -> Self {
        const LONGEST_WAIT: Duration = Duration::from_secs(10);
        const LONGEST_WRITE: Duration = Duration::from_hours(1);
        let deadline = Instant::now() + LONGEST_WAIT;
        let acquire = |file: &File| loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                result => return result.is_ok(),
            }
        };
        // If the folder cannot be created, the first write reports why.
        let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).ok().filter(acquire);
        let abandoned_before = if lock.is_some() { started } else { started - LONGEST_WRITE };
        Self { folder, guard, abandoned_before, _lock: lock }
    }
}
