//! Records which manifest wrote each folder of loose files.
//!
//! Without the record, the folder of a renamed shader could not be told from a folder of the user's, or from
//! one of another manifest that shares the output folder. The record exists only while loose files do.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::files::{self, FileError};

const FILE_NAME: &str = ".hlslkit-owners";

pub(super) struct Owners<'a> {
    folder: &'a Path,
    /// Each shader's manifest, as a path from the output folder, so that a checkout can move.
    manifests: BTreeMap<String, String>,
}

impl<'a> Owners<'a> {
    /// A missing or damaged record reads as an empty one.
    pub(super) fn load(folder: &'a Path) -> Self {
        let bytes = fs::read(folder.join(FILE_NAME)).unwrap_or_default();
        let mut manifests: BTreeMap<String, String> = serde_json::from_slice(&bytes).unwrap_or_default();
        // No name may lead out of the output folder.
        manifests.retain(|shader, _| Path::new(shader).file_name().is_some_and(|name| name == &**shader));
        Self { folder, manifests }
    }

    pub(super) fn shaders(&self) -> impl Iterator<Item = &str> {
        self.manifests.keys().map(String::as_str)
    }

    /// Whether the shader's files came from a manifest that is not `manifest`, and that still exists.
    pub(super) fn is_foreign(&self, shader: &str, manifest: &str) -> bool {
        let is_other = |owner: &String| owner != manifest && self.folder.join(owner).is_file();
        self.manifests.get(shader).is_some_and(is_other)
    }

    pub(super) fn claim(&mut self, shader: &str, manifest: &str) {
        self.manifests.insert(shader.into(), manifest.into());
    }

    pub(super) fn release(&mut self, shader: &str) {
        self.manifests.remove(shader);
    }

    pub(super) fn save(&self) -> Result<(), FileError> {
        let path = self.folder.join(FILE_NAME);
        if self.manifests.is_empty() {
            return files::remove(&path);
        }
        files::write_if_changed(&path, format!("{:#}\n", serde_json::json!(self.manifests)).as_bytes())
    }
}
