//! Finds the files that a reference program may import.
//!
//! No interpreter is asked what it has read. The files are those of the script's kind that lie near it.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::files;
use crate::manifest::{Manifest, ReferenceName};

/// The search goes outwards from the scripts, and ends after this many files and folders.
const MOST_ENTRIES: usize = 20_000;

/// The scripts below the manifest's folder, the folders of the programs' own scripts, and those in `PYTHONPATH`.
pub(super) fn beside_reference_programs(manifest: &Manifest) -> BTreeSet<PathBuf> {
    let mut extensions: BTreeSet<OsString> = BTreeSet::new();
    let mut folders = VecDeque::new();
    for shader in manifest.shaders() {
        let Some((ReferenceName::Program(words), _)) = &shader.reference else { continue };
        // `python3 -m package` names no file.
        extensions.insert("py".into());
        let is_script = |path: &PathBuf| path.is_file() && path.extension().is_some();
        if let Some(script) = words.iter().map(|word| manifest.root().join(word)).find(is_script) {
            extensions.extend(script.extension().map(OsString::from));
            folders.push_back(files::folder_of(&script).to_owned());
        }
    }
    let mut scripts = BTreeSet::new();
    if extensions.is_empty() {
        return scripts;
    }
    folders.push_back(manifest.root().into());
    if let Some(list) = std::env::var_os("PYTHONPATH") {
        folders.extend(std::env::split_paths(&list).map(|folder| manifest.root().join(folder)));
    }

    let (mut searched, mut entries_left) = (BTreeSet::new(), MOST_ENTRIES);
    while let Some(folder) = folders.pop_front() {
        let folder = files::real_path(&folder);
        if !searched.insert(folder.clone()) {
            continue;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten().take(entries_left) {
            entries_left -= 1;
            let path = entry.path();
            if path.extension().is_some_and(|extension| extensions.contains(extension)) {
                scripts.insert(path);
            } else if path.is_dir() && !is_installed_or_generated(&path) {
                folders.push_back(path);
            }
        }
    }
    scripts
}

fn is_installed_or_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || name == "node_modules"
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|marker| folder.join(marker).exists())
}
