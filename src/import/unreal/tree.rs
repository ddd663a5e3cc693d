//! The files of a plugin or a project.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use indexmap::IndexMap;

use crate::files::{self, FileError, has_extension};
use crate::import::Origin;

const CPP: [&str; 7] = ["h", "hpp", "hh", "inl", "cpp", "cc", "cxx"];
/// C++ may include these to share constants with shaders.
const HLSL: [&str; 4] = ["ush", "usf", "hlsl", "hlsli"];
/// The folders that Unreal's tools write.
const GENERATED: [&str; 4] = ["Intermediate", "Binaries", "Saved", "DerivedDataCache"];
/// The folders that hold bundled libraries.
const BUNDLED: [&str; 2] = ["ThirdParty", "third_party"];

/// A line of one of the tree's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FileLine {
    pub(super) file: usize,
    pub(super) line: usize,
}

pub(super) struct SourceFile {
    pub(super) path: PathBuf,
    pub(super) text: String,
    line_starts: OnceLock<Vec<usize>>,
}

pub(super) struct SourceTree {
    folder: PathBuf,
    pub(super) files: Vec<SourceFile>,
    /// The `.uplugin` and `.uproject` files in the folder and above it, by their folders.
    pub(super) descriptors: IndexMap<PathBuf, Vec<PathBuf>>,
    pub(super) unreadable: Vec<FileError>,
    /// The indexes into `files`, by file name in lower case.
    by_name: HashMap<String, Vec<usize>>,
}

impl SourceFile {
    pub(super) fn is_header(&self) -> bool {
        !has_extension(&self.path, &["cpp", "cc", "cxx"])
    }
}

impl SourceTree {
    pub(super) fn read(folder: &Path) -> Result<Self, FileError> {
        let folder = files::real_path(folder);
        let mut found = files_below(&folder)?;
        found.sort();
        let above =
            folder.ancestors().skip(1).flat_map(|above| above.read_dir().into_iter().flatten().flatten());
        let candidates = found.iter().cloned().chain(above.map(|entry| entry.path()));
        let mut descriptors: IndexMap<PathBuf, Vec<PathBuf>> = IndexMap::new();
        for path in candidates.filter(|path| has_extension(path, &["uplugin", "uproject"])) {
            descriptors.entry(files::folder_of(&path).into()).or_default().push(path);
        }
        let mut tree =
            Self { folder, files: Vec::new(), descriptors, unreadable: Vec::new(), by_name: HashMap::new() };
        for path in found.into_iter().filter(|path| has_extension(path, &CPP) || has_extension(path, &HLSL)) {
            match files::read_text(&path) {
                Ok(text) => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
                    tree.by_name.entry(name).or_default().push(tree.files.len());
                    tree.files.push(SourceFile { path, text, line_starts: OnceLock::new() });
                }
                Err(error) => tree.unreadable.push(error),
            }
        }
        Ok(tree)
    }

    /// Whether a file is C++, and either has a shader or is no part of a bundled library.
    pub(super) fn is_own_cpp(&self, file: usize) -> bool {
        let SourceFile { path, text, .. } = &self.files[file];
        let mut folders = path.iter().skip(files::shared_components(path, &self.folder));
        let is_bundled = folders.any(|folder| BUNDLED.iter().any(|name| folder.eq_ignore_ascii_case(name)));
        let has_shader =
            || ["GLOBAL_SHADER", "SHADER_TYPE", "AddShaderSource"].iter().any(|word| text.contains(word));
        has_extension(path, &CPP) && (!is_bundled || has_shader())
    }

    /// The files of this name in any letter case, ascending.
    pub(super) fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// What an `#include` leads to. Modules' search paths are not known, so the nearest file wins.
    pub(super) fn included(&self, from: usize, name: &str) -> Option<usize> {
        let includer = &self.files[from].path;
        let beside = files::folder_of(includer).join(name);
        if let Ok(exact) = self.files.binary_search_by(|file| file.path.cmp(&beside)) {
            return Some(exact);
        }
        let parts = || name.rsplit(['/', '\\']).take_while(|part| !["", ".", ".."].contains(part));
        let ends_alike = |&&file: &&usize| {
            self.files[file]
                .path
                .iter()
                .rev()
                .zip(parts())
                .all(|(actual, part)| actual.eq_ignore_ascii_case(part))
        };
        // Files are sorted by path, so the nearest is the first on one side or the other.
        let named = self.named(parts().next()?);
        let (before, after) = named.split_at(named.partition_point(|&file| file < from));
        let sides = before.iter().rfind(ends_alike).into_iter().chain(after.iter().find(ends_alike));
        sides.copied().max_by_key(|&file| files::shared_components(includer, &self.files[file].path))
    }

    pub(super) fn origin(&self, FileLine { file, line }: FileLine) -> Origin {
        let SourceFile { path, text, line_starts } = &self.files[file];
        let starts = line_starts
            .get_or_init(|| [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let text = starts.get(line - 1).and_then(|&start| text[start..].lines().next()).unwrap_or_default();
        Origin { path: path.clone(), line, text: text.into() }
    }
}

/// Lists the files at any depth. It follows links, and enters no folder twice.
fn files_below(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    let mut entered = HashSet::new();
    while let Some(folder) = pending.pop() {
        if !entered.insert(folder.clone()) {
            continue;
        }
        for entry in folder.read_dir().map_err(FileError::during("read", &folder))?.flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let is_skipped = name.as_encoded_bytes().starts_with(b".")
                || GENERATED.iter().any(|generated| name == *generated);
            if is_skipped {
                continue;
            } else if path.is_dir() {
                pending.extend(Some(files::real_path(&path)).filter(|real| !folder.starts_with(real)));
            } else if path.is_file() {
                found.push(path);
            }
        }
    }
    Ok(found)
}
