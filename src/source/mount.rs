//! Unreal's virtual paths.

use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A folder that answers for a virtual path such as `/Plugin/Demo`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Mount {
    prefix: String,
    folder: PathBuf,
}

/// A mount that is written wrongly.
#[derive(Debug, thiserror::Error)]
pub enum MountError {
    /// The virtual path is not absolute, or is the root.
    #[error("`{0}` is not a virtual path such as `/Plugin/Demo`")]
    Prefix(String),
    /// The text has no `=`.
    #[error("expected `/Virtual=FOLDER`")]
    Syntax,
}

impl Mount {
    /// Mounts `folder` at the virtual path `prefix`.
    pub fn new(prefix: &str, folder: impl Into<PathBuf>) -> Result<Self, MountError> {
        match fold(&prefix.replace('\\', "/")) {
            Some(prefix) if !prefix.is_empty() => Ok(Self { prefix, folder: folder.into() }),
            _ => Err(MountError::Prefix(prefix.into())),
        }
    }

    /// The virtual path.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The folder on disk.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl FromStr for Mount {
    type Err = MountError;

    fn from_str(text: &str) -> Result<Self, MountError> {
        let (prefix, folder) = text.split_once('=').ok_or(MountError::Syntax)?;
        Self::new(prefix, folder)
    }
}

/// Resolves `.` and `..` in a path that starts with `/`.
pub(super) fn fold(name: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in name.strip_prefix('/')?.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    Some(parts.iter().flat_map(|part| ["/", part]).collect())
}

/// The part of a folded virtual path that lies below `prefix`.
pub(super) fn below<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    let (start, rest) = name.split_at_checked(prefix.len())?;
    rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(prefix))
}
