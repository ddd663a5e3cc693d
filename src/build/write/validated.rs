//! The shard that a validation writes for `merge`, where `build` has written none.
//!
//! A record beside the pack holds the pack's hash, and so marks it as a validation's. A validation replaces or
//! removes no other pack, and a build that delivers a pack removes the record.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use super::stale::is_of_another_run;
use super::{Output, OutputFolder, record_path};
use crate::build::Build;
use crate::files::{self, FileError, OutputGuard};
use crate::{Digest, Pack};

impl Output {
    /// Writes the shard that was validated, and removes those of other validations.
    /// Returns false if a different pack, which is `build`'s, has its place.
    pub(crate) fn write_validated_shard(
        &self,
        build: &Build,
        guard: &OutputGuard,
    ) -> Result<bool, FileError> {
        let path = self.path_of(&build.pack);
        let record = record_path(&path);
        guard.check("--out", &path)?;
        guard.check("--out", &record)?;
        let destination = OutputFolder::lock(&self.folder, guard, SystemTime::now());
        for other in destination.partial_packs()? {
            let is_stale = other != path
                && was_written_by_validation(&other)
                && Pack::open_partial(&other).is_ok_and(|pack| is_of_another_run(&build.pack, &pack));
            if is_stale {
                destination.remove_pack(&other)?;
            }
        }

        if path.exists() && !was_written_by_validation(&path) {
            files::remove(&record)?;
            return Ok(Pack::open_partial(&path).is_ok_and(|pack| pack == build.pack));
        }
        if build.failures.is_empty() {
            let mut bytes = Vec::new();
            build.pack.write(&mut bytes).map_err(FileError::during("write", &path))?;
            files::write_if_changed(&record, Digest::of(&bytes).to_string().as_bytes())?;
            files::write_if_changed(&path, &bytes)?;
        } else {
            destination.remove_pack(&path)?;
        }
        Ok(true)
    }
}

fn was_written_by_validation(pack: &Path) -> bool {
    let Ok(hash) = files::read_text(&record_path(pack)) else { return false };
    fs::read(pack).is_ok_and(|bytes| Digest::of(&bytes).to_string() == hash)
}
