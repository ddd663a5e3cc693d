//! `--dump`: the buffers of cases as `FOLDER/<shader>/<id>/<case>/<buffer>.<role>.npy`.
//!
//! The files are staged until the run ends. Only then is it known which files the cases have read, and so must stay.
//! `FOLDER/.hlslkit-dump` lists the files that hlslkit wrote, with their hashes. No other file is removed or replaced.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use super::judge::Execution;
use super::npy::write_npy;
use super::{Case, Number, Permutation, Storage, Verdict};
use crate::files::{self, FileError, OutputGuard};
use crate::gpu::ResourceKind;
use crate::{Digest, locked};

const ROLES: [&str; 3] = ["input", "got", "expected"];
const RECORD: &str = ".hlslkit-dump";

/// The hashes of files, by their paths below the dump's folder, with forward slashes.
type Hashes = BTreeMap<String, Digest>;

pub(super) struct Dump<'a> {
    folder: &'a Path,
    staging: TempDir,
    staged: Mutex<Hashes>,
}

impl<'a> Dump<'a> {
    pub(super) fn new(folder: &'a Path) -> Result<Self, FileError> {
        let create = || {
            fs::create_dir_all(folder)?;
            tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempdir_in(folder)
        };
        let staging = create().map_err(FileError::during("write", folder))?;
        Ok(Self { folder, staging, staged: Mutex::default() })
    }

    pub(super) fn add(
        &self,
        permutation: &Permutation,
        case: &Case,
        execution: &Execution,
    ) -> Result<(), FileError> {
        let folder = format!("{}/{}/{}", permutation.shader(), permutation.id, file_name(&case.name));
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
            let [input, got, expected] = ROLES.map(|role| format!("{folder}/{}.{role}.npy", file_name(name)));
            for (path, bytes) in [(input, &resource.start[..]), (got, &execution.outcome[0][bound.resource])]
            {
                if !bytes.is_empty() {
                    self.stage(
                        path,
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
                self.stage(expected, &shape, storage, numbers.iter())?;
            }
        }
        Ok(())
    }

    fn stage(
        &self,
        name: String,
        shape: &[u64],
        storage: Option<Storage>,
        numbers: impl Iterator<Item = Number>,
    ) -> Result<(), FileError> {
        let path = self.staging.path().join(&name);
        write_npy(&path, shape, storage, numbers)?;
        let hash = hash_of(&path).map_err(FileError::during("read", &path))?;
        locked(&self.staged).insert(name, hash);
        Ok(())
    }

    /// Puts the staged files in the place of the earlier dump of the permutations that ran, or of their `only_case`.
    pub(super) fn publish(
        &self,
        verdicts: &[Verdict],
        only_case: Option<&str>,
        inputs: &BTreeSet<PathBuf>,
    ) -> Result<(), FileError> {
        let mut guard = OutputGuard::default();
        guard.add_inputs("a case's data", inputs)?;
        let record_path = self.folder.join(RECORD);
        let (record, mut written) =
            lock_record(&record_path).map_err(FileError::during("write", &record_path))?;

        let staged = locked(&self.staged);
        let mut moves = Vec::new();
        for (name, hash) in staged.iter() {
            let path = self.folder.join(name);
            guard.check("--dump", &path)?;
            if path.symlink_metadata().is_err() || written.get(name).is_some_and(|old| has_hash(&path, old)) {
                moves.push((name, *hash));
            } else if !has_hash(&path, hash) {
                let cause = "`--dump` would replace a file that it did not write, or that has changed since; \
                             move the file, or name another folder";
                return Err(FileError::during("write", &path)(io::Error::new(
                    io::ErrorKind::AlreadyExists,
                    cause,
                )));
            }
        }

        // A permutation that failed on the device has staged files, and one that did not fail has counted its cases.
        let mut ran: HashSet<String> =
            staged.keys().filter_map(|name| Some(permutation_and_case(name)?.0.into())).collect();
        for verdict in verdicts.iter().filter(|verdict| verdict.cases_passed + verdict.cases_unchecked > 0) {
            ran.insert(format!("{}/{}", verdict.shader, verdict.id));
        }
        let only_case = only_case.map(file_name);
        let is_outdated = |name: &str| {
            permutation_and_case(name).is_some_and(|(permutation, case)| {
                ran.contains(permutation) && only_case.as_ref().is_none_or(|only| only == case)
            })
        };
        for (name, hash) in written.extract_if(.., |name, _| is_outdated(name)) {
            let old = self.folder.join(name);
            if guard.check("--dump", &old).is_ok() && has_hash(&old, &hash) {
                files::remove(&old)?;
                // These are the folders of the case and the permutation. One that holds anything stays.
                let _ = fs::remove_dir(files::folder_of(&old));
                let _ = fs::remove_dir(files::folder_of(files::folder_of(&old)));
            }
        }

        // The record comes first, so that a run which is killed leaves no file that is not listed.
        written.extend(moves.iter().map(|&(name, hash)| (name.clone(), hash)));
        write_record(&record, &written).map_err(FileError::during("write", &record_path))?;
        for (name, _) in moves {
            let (from, to) = (self.staging.path().join(name), self.folder.join(name));
            let moved = fs::create_dir_all(files::folder_of(&to)).and_then(|()| fs::rename(from, &to));
            moved.map_err(FileError::during("write", &to))?;
        }
        Ok(())
    }

    /// Removes every staging folder, with those that killed runs have left.
    pub(super) fn remove_staging_folders(self) {
        for entry in fs::read_dir(self.folder).into_iter().flatten().flatten() {
            let is_staging = entry.file_name().to_string_lossy().starts_with(files::TEMPORARY_PREFIX);
            if is_staging && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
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

/// Splits a file's name in the dump into `<shader>/<id>` and `<case>`. `None` if it could lead out of the dump.
fn permutation_and_case(name: &str) -> Option<(&str, &str)> {
    let is_plain = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    name.rsplit_once('/').filter(|_| is_plain)?.0.rsplit_once('/')
}

fn hash_of(path: &Path) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().into())
}

/// A link never has it, because hlslkit writes none.
fn has_hash(path: &Path, hash: &Digest) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
        && hash_of(path).is_ok_and(|found| found == *hash)
}

/// Shards may share a folder, so the record is locked until its file is dropped. A damaged record lists nothing.
fn lock_record(path: &Path) -> io::Result<(File, Hashes)> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Some file systems have no locks. There a race can only leave files unlisted, and those are never removed.
    let _ = file.lock();
    let written = serde_json::from_reader(io::BufReader::new(&file)).unwrap_or_default();
    Ok((file, written))
}

fn write_record(mut file: &File, written: &Hashes) -> io::Result<()> {
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(&serde_json::to_vec_pretty(written)?)
}
