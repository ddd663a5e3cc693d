//! Removes the files of earlier builds that are now out of date, since they would pass for current ones.
//!
//! A file counts as hlslkit's only if both its name and its first bytes are those that hlslkit would give it.
//! Any compiler starts SPIR-V and DXIL alike, so the record of owners or an earlier pack must also vouch for those.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::earlier::EarlierPacks;
use super::emit::FileKind;
use super::owners::Owners;
use super::{OutputFolder, PARTIAL_PACK_NAME, pack_name, record_path};
use crate::build::Build;
use crate::files::{self, FileError, TEMPORARY_PREFIX};
use crate::pack::{Module, Shader, Shard};
use crate::permutation::Space;
use crate::{Manifest, Pack};

/// What one run has found out, which the files in the output folder must agree with.
pub(super) struct Current<'a> {
    pack: &'a Pack,
    shaders: HashMap<&'a str, &'a Shader>,
    /// The ids of every shader of the manifest, selected or not. `None` if the run does not know them.
    declared: Option<HashMap<&'a str, &'a [u32]>>,
    /// The dimensions of every shader that the run knows of.
    spaces: HashMap<&'a str, &'a Space>,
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
    /// What a pack says by itself.
    pub(super) fn of_pack(pack: &'a Pack) -> Self {
        let shaders = || pack.shaders().iter();
        Self {
            pack,
            shaders: shaders().map(|shader| (shader.name(), shader)).collect(),
            declared: pack
                .is_complete()
                .then(|| shaders().map(|shader| (shader.name(), shader.ids())).collect()),
            spaces: shaders().map(|shader| (shader.name(), shader.space())).collect(),
            failed: HashSet::new(),
        }
    }

    pub(super) fn of_build(manifest: &'a Manifest, build: &'a Build) -> Self {
        let shaders = || manifest.shaders().iter();
        Self {
            declared: Some(shaders().map(|shader| (shader.name(), shader.ids())).collect()),
            spaces: shaders().map(|shader| (shader.name(), shader.space())).collect(),
            failed: build.failures.iter().map(|failure| (failure.shader.as_str(), failure.id)).collect(),
            ..Self::of_pack(&build.pack)
        }
    }

    /// Whether an id now stands for other values than it did in the `old` dimensions.
    fn has_renumbered(&self, shader: &str, id: u32, old: &Space) -> bool {
        self.spaces
            .get(shader)
            .is_some_and(|new| id >= new.size() || !new.values(id).iter().eq(old.values(id).iter()))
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
        if self.pack.part().is_some() && other.part().is_some() {
            return is_of_another_run(self.pack, other);
        }
        let kinds = FileKind::all();
        other.permutations().any(|(shader, id, old)| match self.standing(shader.name(), id) {
            Standing::Built(new) => {
                let differs =
                    |kind: &FileKind| kind.bytes(old).is_some_and(|old| kind.bytes(new) != Some(old));
                self.shaders[shader.name()].space() != shader.space() || kinds.iter().any(differs)
            }
            Standing::Removed => true,
            Standing::NotSelected => self.has_renumbered(shader.name(), id, shader.space()),
            Standing::Failed => false,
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
        for path in self.partial_packs()? {
            if Some(&*path) != replaced && Pack::open_partial(&path).is_ok_and(|pack| current.outdates(&pack))
            {
                self.remove_pack(&path)?;
            }
        }
        Ok(())
    }

    /// Lists the files that have the name of a partial pack or of a shard.
    pub(super) fn partial_packs(&self) -> Result<Vec<PathBuf>, FileError> {
        let mut found = self.files_in(self.folder)?;
        found.retain(|(name, _)| name == PARTIAL_PACK_NAME || is_shard_name(name));
        Ok(found.into_iter().map(|(_, path)| path).collect())
    }

    pub(super) fn remove_pack(&self, path: &Path) -> Result<(), FileError> {
        self.remove_unless_input(path)?;
        self.remove_unless_input(&record_path(path))
    }

    /// Removes the loose files that are out of date, but for the kinds that the run is about to replace.
    /// `is_foreign` picks the shaders to leave alone. Returns the record of what remains, for the caller to save.
    pub(super) fn remove_stale_loose_files(
        &self,
        current: &Current,
        previous: Option<&Pack>,
        replaced: &[FileKind],
        is_foreign: impl Fn(&Owners, &str) -> bool,
    ) -> Result<Owners<'_>, FileError> {
        let mut owners = Owners::load(self.folder);
        let earlier = EarlierPacks::new(self.folder, previous);
        let mut shaders: BTreeSet<String> =
            owners.shaders().chain(current.spaces.keys().copied()).map(String::from).collect();
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            if let Ok(name) = entry.file_name().into_string()
                && !shaders.contains(&name)
                && entry.file_type().is_ok_and(|file_type| file_type.is_dir())
                && earlier.has_shader(&name)
            {
                shaders.insert(name);
            }
        }
        for shader in &shaders {
            if is_foreign(&owners, shader) {
                continue;
            }
            if !self.clean_shader_folder(current, shader, replaced, owners.space(shader), &earlier)? {
                owners.release(shader);
            } else if let Some(space) = current.spaces.get(shader.as_str()) {
                owners.renumber(shader, space);
            }
        }
        Ok(owners)
    }

    /// `recorded` holds the dimensions in the record of owners. Returns whether any loose files remain.
    fn clean_shader_folder(
        &self,
        current: &Current,
        shader: &str,
        replaced: &[FileKind],
        recorded: Option<&Space>,
        earlier: &EarlierPacks,
    ) -> Result<bool, FileError> {
        let (folder, kinds) = (self.folder.join(shader), FileKind::all());
        let (mut has_kept, mut has_removed) = (false, false);
        for (name, path) in self.files_in(&folder)? {
            let Some((id, kind)) = FileKind::parse(&name, &kinds) else { continue };
            let bytes = std::cell::LazyCell::new(|| fs::read(&path).unwrap_or_default());
            // This gives `None` unless the record or a pack vouches for the file.
            let old_space = || {
                recorded
                    .filter(|space| id < space.size())
                    .or_else(|| earlier.space_of(shader, id, kind, &bytes))
            };
            let is_stale = match current.standing(shader, id) {
                Standing::Built(module) => !replaced.contains(&kind) && kind.bytes(module) != Some(&**bytes),
                Standing::Failed | Standing::Removed => true,
                Standing::NotSelected => {
                    old_space().is_some_and(|old| current.has_renumbered(shader, id, old))
                }
            };
            if !is_stale {
                has_kept = true;
                continue;
            }
            let is_ours = match bytes.starts_with(kind.signature()) {
                true => !kind.is_standard_binary() || old_space().is_some(),
                false => earlier.space_of(shader, id, kind, &bytes).is_some(),
            };
            if is_ours {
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

    pub(super) fn remove_unless_input(&self, path: &Path) -> Result<(), FileError> {
        if self.guard.check("--out", path).is_ok() { files::remove(path) } else { Ok(()) }
    }
}

/// Whether two shards cannot be merged into one pack.
pub(super) fn is_of_another_run(shard: &Pack, other: &Pack) -> bool {
    let run = |pack: &Pack| pack.part().map(|part| (part.plan, part.shard.count()));
    run(shard) != run(other)
}

fn is_shard_name(name: &str) -> bool {
    let shard = || {
        let (number, count) = name.split('.').nth(1)?.split_once("-of-")?;
        Shard::new(number.parse().ok()?, count.parse().ok()?).ok()
    };
    shard().is_some_and(|shard| pack_name(false, Some(shard)) == name)
}
