//! Records which manifest wrote each folder of loose files, and what the ids in it stand for.
//!
//! Without the record, the folder of a renamed shader could not be told from a folder of the user's, or from
//! one of another manifest that shares the output folder. The record exists only while loose files do.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::{self, FileError};
use crate::permutation::Space;

pub(super) const FILE_NAME: &str = ".hlslkit-owners";

pub(super) struct Owners<'a> {
    folder: &'a Path,
    claims: BTreeMap<String, Claim>,
}

/// The record of one shader's folder.
#[derive(Serialize, Deserialize)]
struct Claim {
    /// A path from the output folder, so that a checkout can move.
    manifest: String,
    dimensions: Space,
}

impl<'a> Owners<'a> {
    /// A missing or damaged record reads as an empty one.
    pub(super) fn load(folder: &'a Path) -> Self {
        let bytes = fs::read(folder.join(FILE_NAME)).unwrap_or_default();
        let mut claims: BTreeMap<String, Claim> = serde_json::from_slice(&bytes).unwrap_or_default();
        // No name may lead out of the output folder.
        claims.retain(|shader, _| Path::new(shader).file_name().is_some_and(|name| name == &**shader));
        Self { folder, claims }
    }

    pub(super) fn shaders(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().map(String::as_str)
    }

    /// The dimensions that numbered the shader's files.
    pub(super) fn space(&self, shader: &str) -> Option<&Space> {
        Some(&self.claims.get(shader)?.dimensions)
    }

    /// Whether the shader's files came from a manifest that is not `manifest`, and that still exists.
    pub(super) fn is_foreign(&self, shader: &str, manifest: &str) -> bool {
        let is_other = |owner: &String| owner != manifest && self.folder.join(owner).is_file();
        self.claims.get(shader).is_some_and(|claim| is_other(&claim.manifest))
    }

    /// Whether the manifest that wrote the shader's files still has the shader. One with a mistake in it may.
    #[cfg(feature = "cli")]
    pub(super) fn is_still_declared(&self, shader: &str) -> bool {
        let Some(claim) = self.claims.get(shader) else { return false };
        let path = self.folder.join(&claim.manifest);
        path.is_file() && !crate::Manifest::load(path).is_ok_and(|owner| owner.shader(shader).is_none())
    }

    pub(super) fn claim(&mut self, shader: &str, manifest: &str, space: &Space) {
        self.claims.insert(shader.into(), Claim { manifest: manifest.into(), dimensions: space.clone() });
    }

    /// Notes that the shader's remaining files agree with `space`.
    pub(super) fn renumber(&mut self, shader: &str, space: &Space) {
        if let Some(claim) = self.claims.get_mut(shader) {
            claim.dimensions = space.clone();
        }
    }

    pub(super) fn release(&mut self, shader: &str) {
        self.claims.remove(shader);
    }

    pub(super) fn save(&self) -> Result<(), FileError> {
        let path = self.folder.join(FILE_NAME);
        if self.claims.is_empty() {
            return files::remove(&path);
        }
        files::write_if_changed(&path, format!("{}\n", serde_json::json!(self.claims)).as_bytes())
    }
}
