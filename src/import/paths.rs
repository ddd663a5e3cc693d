//! Paths as a manifest in some folder spells them.

use std::path::{Component, Path, PathBuf};

/// Absolute, with links resolved as far as the path exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let existing = |start: &Path| Some((dunce::canonicalize(start).ok()?, path.strip_prefix(start).ok()?));
    let (mut real, rest) = path.ancestors().find_map(existing).unwrap_or((PathBuf::new(), &path));
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            _ => real.push(part),
        }
    }
    real
}

/// How many components two paths start with in common.
pub(super) fn kinship(a: &Path, b: &Path) -> usize {
    a.components().zip(b.components()).take_while(|(a, b)| a == b).count()
}

/// The way from `folder` to `path`, with forward slashes. Both are [`real`].
pub(super) fn relative(folder: &Path, path: &Path) -> String {
    let shared = kinship(folder, path);
    // On Windows no relative path leads to another drive.
    if shared == 0 {
        return path.to_string_lossy().replace('\\', "/");
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts: Vec<_> =
        up.chain(path.components().skip(shared)).map(|part| part.as_os_str().to_string_lossy()).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}
