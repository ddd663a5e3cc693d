//! `--dump`: the buffers of cases as `FOLDER/<shader>/<id>/<case>/<buffer>.<role>.npy`.
//!
//! The files are staged until the run ends. Only then is it known which files the cases have read, and so must stay.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::judge::Execution;
use super::npy::write_npy;
use super::{Case, Permutation};
use crate::files::{self, FileError, OutputGuard};
use crate::gpu::ResourceKind;

const ROLES: [&str; 3] = ["input", "got", "expected"];

pub(super) struct Dump<'a> {
    folder: &'a Path,
    staging: TempDir,
}

impl<'a> Dump<'a> {
    pub(super) fn new(folder: &'a Path) -> Result<Self, FileError> {
        let create = || {
            fs::create_dir_all(folder)?;
            tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempdir_in(folder)
        };
        Ok(Self { folder, staging: create().map_err(FileError::during("write", folder))? })
    }

    pub(super) fn add(
        &self,
        permutation: &Permutation,
        case: &Case,
        execution: &Execution,
    ) -> Result<(), FileError> {
        let folder = self.staging.path().join(permutation.shader()).join(permutation.id.to_string());
        let folder = folder.join(file_name(&case.name));
        for (name, buffer) in &case.buffers {
            let Some(bound) = execution.bindings.buffers.get(name) else { continue };
            let (layout, resource) = (&bound.layout, &execution.bindings.case.resources[bound.resource]);
            let mut shape: Vec<u64> = match resource.kind {
                ResourceKind::Texture(_) => buffer.size.iter().rev().map(|side| u64::from(*side)).collect(),
                _ => vec![layout.len as u64],
            };
            if layout.components.len() > 1 {
                shape.push(layout.components.len() as u64);
            }
            let storage = layout.components.first().map(|component| component.storage);
            let storage =
                storage.filter(|first| layout.components.iter().all(|other| other.storage == *first));
            let [input, got, expected] =
                ROLES.map(|role| folder.join(format!("{}.{role}.npy", file_name(name))));
            for (path, bytes) in [(input, &resource.start[..]), (got, &execution.outcome[0][bound.resource])]
            {
                if !bytes.is_empty() {
                    write_npy(
                        &path,
                        &shape,
                        storage,
                        (0..layout.count()).map(|index| layout.number(bytes, index)),
                    )?;
                }
            }
            // A file that cannot be read has failed the case already.
            if let Some(numbers) =
                case.expect.get(name).and_then(|expect| expect.truth.as_ref()?.source()?.load().ok())
            {
                let shape = if numbers.len() == layout.count() { shape } else { vec![numbers.len() as u64] };
                write_npy(&expected, &shape, storage, numbers.iter())?;
            }
        }
        Ok(())
    }

    /// Puts the staged files in the place of the earlier dump of `permutations`, or of any permutation if that is `None`.
    pub(super) fn publish(
        self,
        permutations: Option<&[(String, u32)]>,
        inputs: &BTreeSet<PathBuf>,
    ) -> Result<(), FileError> {
        let mut guard = OutputGuard::default();
        guard.add_inputs("a case's data", inputs)?;
        let mut moves = Vec::new();
        for staged in dump_files(permutation_folders(self.staging.path())) {
            let path = self.folder.join(staged.strip_prefix(self.staging.path()).unwrap_or(&staged));
            guard.check("--dump", &path)?;
            moves.push((staged, path));
        }

        let folders = match permutations {
            Some(permutations) => permutations
                .iter()
                .map(|(shader, id)| self.folder.join(shader).join(id.to_string()))
                .collect(),
            None => permutation_folders(self.folder),
        };
        for old in dump_files(folders).into_iter().filter(|old| guard.check("--dump", old).is_ok()) {
            files::remove(&old)?;
            // These are the folders of the case, the permutation and the shader. One that holds anything stays.
            for folder in old.ancestors().skip(1).take(3) {
                let _ = fs::remove_dir(folder);
            }
        }
        for (staged, path) in moves {
            let moved = fs::create_dir_all(files::folder_of(&path)).and_then(|()| fs::rename(&staged, &path));
            moved.map_err(FileError::during("write", &path))?;
        }
        // A run that was killed leaves its staged files. With a filter or a shard, another run may still be using them.
        if permutations.is_none() {
            for staging in entries(self.folder).filter(|path| path.is_dir() && is_staging(path)) {
                let _ = fs::remove_dir_all(staging);
            }
        }
        Ok(())
    }
}

/// A name as one harmless part of a path. Different names stay different.
fn file_name(name: &str) -> String {
    let keep = |c: char| c.is_alphanumeric() || "-_[]".contains(c);
    let escaped: String = name
        .chars()
        .map(|c| if keep(c) { c.to_string() } else { format!("%{:02X}", u32::from(c)) })
        .collect();
    if escaped.is_empty() { "%".into() } else { escaped }
}

/// The entries of a folder, without links, which could lead out of the dump.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| !path.is_symlink())
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_staging(folder: &Path) -> bool {
    name_of(folder).starts_with(files::TEMPORARY_PREFIX)
}

fn permutation_folders(root: &Path) -> Vec<PathBuf> {
    let shaders = entries(root).filter(|shader| !is_staging(shader));
    shaders.flat_map(|shader| entries(&shader)).filter(|id| name_of(id).parse::<u32>().is_ok()).collect()
}

fn dump_files(permutation_folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for case in permutation_folders.iter().flat_map(|permutation| entries(permutation)) {
        for file in entries(&case) {
            let role = name_of(&file).strip_suffix(".npy").and_then(|stem| stem.rsplit_once('.'));
            if role.is_some_and(|(_, role)| ROLES.contains(&role)) {
                found.push(file);
            }
        }
    }
    found
}
