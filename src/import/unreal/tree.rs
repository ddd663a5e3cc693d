//! The files of a plugin or a project.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::files::{self, FileError};
use crate::import::{Origin, paths};

const CPP: [&str; 7] = ["h", "hpp", "hh", "inl", "cpp", "cc", "cxx"];
/// C++ may include these to share constants with shaders.
const HLSL: [&str; 4] = ["ush", "usf", "hlsl", "hlsli"];
/// What Unreal's tools write.
const GENERATED: [&str; 4] = ["Intermediate", "Binaries", "Saved", "DerivedDataCache"];

/// A line of one of the tree's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) file: usize,
    pub(super) line: usize,
}

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

pub(super) struct Tree {
    pub(super) files: Vec<File>,
    /// The `.uplugin` and `.uproject` files in the folder and above it.
    pub(super) descriptors: Vec<PathBuf>,
    pub(super) unreadable: Vec<FileError>,
    /// By file name, in lower case.
    by_name: HashMap<String, Vec<usize>>,
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
}

impl File {
    pub(super) fn is_cpp(&self) -> bool {
        has_extension(&self.path, &CPP)
    }

    pub(super) fn is_header(&self) -> bool {
        !has_extension(&self.path, &["cpp", "cc", "cxx"])
    }
}

impl Tree {
    pub(super) fn read(folder: &Path) -> Result<Self, FileError> {
        let folder = paths::real(folder);
        let mut found = files_below(&folder)?;
        found.sort();
        let above =
            folder.ancestors().skip(1).flat_map(|above| above.read_dir().into_iter().flatten().flatten());
        let candidates = found.iter().cloned().chain(above.map(|entry| entry.path()));
        let descriptors = candidates.filter(|path| has_extension(path, &["uplugin", "uproject"])).collect();
        let mut tree =
            Self { files: Vec::new(), descriptors, unreadable: Vec::new(), by_name: HashMap::new() };
        for path in found.into_iter().filter(|path| has_extension(path, &CPP) || has_extension(path, &HLSL)) {
            match files::read_text(&path) {
                Ok(text) => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
                    tree.by_name.entry(name).or_default().push(tree.files.len());
                    tree.files.push(File { path, text });
                }
                Err(error) => tree.unreadable.push(error),
            }
        }
        Ok(tree)
    }

    /// The files whose paths end like `name`, in any letter case.
    pub(super) fn ending_in(&self, name: &str) -> impl Iterator<Item = usize> {
        let name = name.to_lowercase();
        let parts: Vec<String> = name
            .rsplit(['/', '\\'])
            .take_while(|part| !["", ".", ".."].contains(part))
            .map(Into::into)
            .collect();
        let candidates = parts.first().and_then(|last| self.by_name.get(last));
        candidates.into_iter().flatten().copied().filter(move |&file| {
            let mut own = self.files[file].path.iter().rev();
            parts
                .iter()
                .all(|part| own.next().is_some_and(|own| own.to_string_lossy().to_lowercase() == *part))
        })
    }

    /// What an `#include` leads to. Modules' search paths are not known, so the nearest file wins.
    pub(super) fn included(&self, from: usize, name: &str) -> Option<usize> {
        let own = &self.files[from].path;
        let beside = files::folder_of(own).join(name);
        let exact = self.files.binary_search_by(|file| file.path.cmp(&beside)).ok();
        exact.or_else(|| self.ending_in(name).max_by_key(|&file| paths::kinship(own, &self.files[file].path)))
    }

    pub(super) fn origin(&self, Place { file, line }: Place) -> Origin {
        let File { path, text } = &self.files[file];
        Origin { path: path.clone(), line, text: text.lines().nth(line - 1).unwrap_or_default().into() }
    }
}

/// Follows links, and enters no folder twice.
fn files_below(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    let mut entered = std::collections::HashSet::new();
    while let Some(folder) = pending.pop() {
        if !entered.insert(folder.clone()) {
            continue;
        }
        for entry in folder.read_dir().map_err(FileError::during("read", &folder))?.flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let is_skipped =
                name.as_encoded_bytes().starts_with(b".") || GENERATED.iter().any(|own| name == *own);
            if is_skipped {
                continue;
            } else if path.is_dir() {
                pending.extend(Some(paths::real(&path)).filter(|real| !folder.starts_with(real)));
            } else if path.is_file() {
                found.push(path);
            }
        }
    }
    Ok(found)
}
