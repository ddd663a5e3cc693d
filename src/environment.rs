//! The one way to read the environment, so that a build script can tell Cargo what it read.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::locked;

static READ: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// A variable that holds a path. Empty counts as unset.
pub(crate) fn path(name: &'static str) -> Option<PathBuf> {
    locked(&READ).insert(name);
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A variable that holds a list of paths.
pub(crate) fn paths(name: &'static str) -> Vec<PathBuf> {
    // An empty or relative entry would make the working folder a place to load code from.
    path(name).map_or_else(Vec::new, |list| {
        std::env::split_paths(&list).filter(|path| path.is_absolute()).collect()
    })
}

/// Every variable read so far.
pub(crate) fn variables_read() -> Vec<&'static str> {
    locked(&READ).iter().copied().collect()
}
