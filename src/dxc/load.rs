//! Judges what a worker says after it has tried to load a DXC library.

use std::path::Path;

use super::{DxcError, Version};
use crate::process::Death;

/// What a worker says after loading a library: its version, or why it did not load.
pub(crate) type LoadResult = Result<Version, String>;

/// Judges a worker's answer. A limit that the worker met is no fault of the library, so it is the inner error.
pub(crate) fn require_loaded(
    library: &Path,
    answer: Result<LoadResult, Death>,
) -> Result<Result<Version, Death>, DxcError> {
    const NEEDED: &str = "hlslkit needs DXC 1.7.2212 or later";
    let reason = match answer {
        Ok(Ok(version)) if version.is_supported() => return Ok(Ok(version)),
        Ok(Ok(version)) => format!("it is version {version}, and {NEEDED}"),
        Ok(Err(reason)) => reason,
        Err(Death::Crash(how)) => format!("it crashed on loading ({how}), as old versions do; {NEEDED}"),
        Err(death) => return Ok(Err(death)),
    };
    Err(DxcError::unusable(library, reason))
}
