//! Removes the files of earlier builds that are now out of date, since they would pass for current ones.
//!
//! A file counts as hlslkit's only if both its name and its first bytes are those that hlslkit would give it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::emit::FileKind;
use super::{OutputFolder, PARTIAL_PACK_NAME, pack_name};
use crate::Pack;
use crate::files::{self, FileError, TEMPORARY_PREFIX};
use crate::pack::{Module, Shader, Shard};

/// What one run has found out, which the files in the output folder must agree with.
pub(super) struct Current<'a> {
    pack: &'a Pack,
    shaders: HashMap<&'a str, &'a Shader>,
    /// The ids of every shader of the manifest, selected or not. `None` if the run does not know them.
    declared: Option<HashMap<&'a str, &'a [u32]>>,
    failed: HashSet<(&'a str, u32)>,
}

enum Standing<'a> {
    Built(&'a Module),
    Failed,
    /// The manifest no longer has the permutation.
    Removed,
    /// The run knows nothing about the permutation's code, so its files stay.
    NotSelected,
}

impl<'a> Current<'a> {
    pub(super) fn new(
        pack: &'a Pack,
        declared: Option<HashMap<&'a str, &'a [u32]>>,
        failed: HashSet<(&'a str, u32)>,
    ) -> Self {
        let shaders = pack.shaders().iter().map(|shader| (shader.name(), shader)).collect();
        Self { pack, shaders, declared, failed }
    }

    fn standing(&self, shader: &str, id: u32) -> Standing<'a> {
        if self.shaders.get(shader).is_some_and(|built| built.ids().binary_search(&id).is_ok())
            && let Ok(module) = self.pack.get_by_id(shader, id)
        {
            return Standing::Built(module);
        }
        if self.failed.contains(&(shader, id)) {
            return Standing::Failed;
        }
        match &self.declared {
            Some(declared) if declared.get(shader).is_none_or(|ids| ids.binary_search(&id).is_err()) => {
                Standing::Removed
            }
            _ => Standing::NotSelected,
        }
    }

    /// Whether a partial pack or a shard is out of date. A failure does not count: the last good pack survives it.
    fn outdates(&self, other: &Pack) -> bool {
        if let (Some(part), Some(other_part)) = (self.pack.part(), other.part()) {
            return (part.plan, part.shard.count()) != (other_part.plan, other_part.shard.count());
        }
        let kinds = FileKind::all();
        other.permutations().any(|(shader, id, old)| match self.standing(shader.name(), id) {
            Standing::Built(new) => {
                let differs =
                    |kind: &FileKind| kind.bytes(old).is_some_and(|old| kind.bytes(new) != Some(old));
                self.shaders[shader.name()].space() != shader.space() || kinds.iter().any(differs)
            }
            Standing::Removed => true,
            Standing::Failed | Standing::NotSelected => false,
        })
    }
}

impl OutputFolder<'_> {
    /// Removes partial packs and shards that are out of date, but for the pack that the run is about to replace.
    pub(super) fn remove_stale_packs(
        &self,
        current: &Current,
        replaced: Option<&Path>,
    ) -> Result<(), FileError> {
        for (name, path) in self.files_in(self.folder)? {
            let is_candidate =
                (name == PARTIAL_PACK_NAME || is_shard_name(&name)) && Some(&*path) != replaced;
            if is_candidate && Pack::open_partial(&path).is_ok_and(|pack| current.outdates(&pack)) {
                self.remove_unless_input(&path)?;
                // `validate --shard` keeps the hash of the pack that it wrote beside that pack.
                self.remove_unless_input(&path.with_extension("validated"))?;
            }
        }
        Ok(())
    }

    /// Removes a shader's loose files that are out of date, but for those that the run is about to replace.
    /// Returns whether any loose files remain.
    pub(super) fn remove_stale_loose_files(
        &self,
        current: &Current,
        shader: &str,
        replaced: &[FileKind],
    ) -> Result<bool, FileError> {
        let (folder, kinds) = (self.folder.join(shader), FileKind::all());
        let (mut has_kept, mut has_removed) = (false, false);
        for (name, path) in self.files_in(&folder)? {
            let Some((id, kind)) = parse_loose_name(&name, &kinds) else { continue };
            let current_bytes = match current.standing(shader, id) {
                Standing::Built(module) if !replaced.contains(&kind) => kind.bytes(module),
                Standing::Failed | Standing::Removed => None,
                Standing::Built(_) | Standing::NotSelected => {
                    has_kept = true;
                    continue;
                }
            };
            let bytes = fs::read(&path).unwrap_or_default();
            if current_bytes == Some(&bytes) {
                has_kept = true;
            } else if bytes.starts_with(kind.signature()) {
                self.remove_unless_input(&path)?;
                has_removed = true;
            }
        }
        if has_removed && !has_kept {
            // This fails, as it should, if the folder also holds a file of the user's.
            let _ = fs::remove_dir(&folder);
        }
        Ok(has_kept)
    }

    /// Lists a folder's plain files with their names. On the way it removes the temporary files of killed runs.
    fn files_in(&self, folder: &Path) -> Result<Vec<(String, PathBuf)>, FileError> {
        let mut found = Vec::new();
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if !entry.file_type().is_ok_and(|file_type| file_type.is_file()) {
                continue;
            }
            if !name.starts_with(TEMPORARY_PREFIX) {
                found.push((name, entry.path()));
            } else if entry
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|time| time < self.abandoned_before)
            {
                files::remove(&entry.path())?;
            }
        }
        Ok(found)
    }

    fn remove_unless_input(&self, path: &Path) -> Result<(), FileError> {
        if self.guard.check("--out", path).is_ok() { files::remove(path) } else { Ok(()) }
    }
}

fn parse_loose_name(name: &str, kinds: &[FileKind]) -> Option<(u32, FileKind)> {
    let id = name.split_once('.')?.0.parse().ok()?;
    Some((id, *kinds.iter().find(|kind| kind.file_name(id) == name)?))
}

fn is_shard_name(name: &str) -> bool {
    let shard = || {
        let (number, count) = name.split('.').nth(1)?.split_once("-of-")?;
        Shard::new(number.parse().ok()?, count.parse().ok()?).ok()
    };
    shard().is_some_and(|shard| pack_name(false, Some(shard)) == name)
}
