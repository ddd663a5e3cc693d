//! The one way to read the environment, so that a build script can tell Cargo what it read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use crate::locked;

static READ: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// A variable that holds a path. Empty counts as unset.
pub(crate) fn path(name: &'static str) -> Option<PathBuf> {
    locked(&READ).insert(name);
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A variable that holds text. Empty counts as unset.
pub(crate) fn text(name: &'static str) -> Option<String> {
    path(name).map(|value| value.to_string_lossy().into())
}

/// The `AWS_*` variables that are not empty. Cargo is not told of them: it would store their values.
pub(crate) fn aws_variables() -> BTreeMap<String, String> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_str()?.trim().to_owned())));
    all.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()).collect()
}

/// A variable that holds a list of paths.
pub(crate) fn paths(name: &'static str) -> Vec<PathBuf> {
    // An empty or relative entry would make the working folder a place to load code from.
    path(name).map_or_else(Vec::new, |list| {
        std::env::split_paths(&list).filter(|path| path.is_absolute()).collect()
    })
}

/// A time limit as a variable or an option spells it.
pub(crate) fn seconds(text: &str) -> Option<Duration> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && seconds.is_finite())?;
    // A far longer time would overflow when it is added to the clock.
    Some(Duration::from_secs_f64(seconds.min(1e9)))
}

/// Every variable read so far.
pub(crate) fn variables_read() -> Vec<&'static str> {
    locked(&READ).iter().copied().collect()
}
