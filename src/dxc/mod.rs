//! Microsoft's DirectX Shader Compiler: finding it, its arguments, calling it, and reading what it says.

mod compiler;
mod includes;
#[cfg(feature = "cli")]
pub(crate) mod install;
mod invocation;
mod load;
mod locate;
mod messages;
#[cfg(feature = "cli")]
mod probe;
mod reflection;

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::FileError;
pub(crate) use compiler::inherited_jobserver;
pub(crate) use compiler::{CLOCK_MACROS, CLOCK_MARKER, Compiler, DxcOutput, MACRO_MARKER, Step};
pub(crate) use includes::IncludedFile;
pub use invocation::Opt;
pub(crate) use invocation::{Backend, Invocation};
pub(crate) use load::{LoadResult, require_loaded};
#[cfg(feature = "cli")]
pub(crate) use locate::install_folder;
#[doc(hidden)]
pub use locate::locate;
pub(crate) use messages::missing_entry;
#[cfg(feature = "cli")]
pub(crate) use probe::probe;

/// Why there is no DXC to compile with.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DxcError {
    /// No place that is searched has it.
    #[error(
        "cannot find DXC ({}): run `hlslkit dxc install`, or set HLSLKIT_DXC to the library",
        locate::file_name()
    )]
    NotFound,
    /// The library that was asked for is not there.
    #[error("HLSLKIT_DXC is {}, but no DXC library is there", .0.display())]
    Absent(PathBuf),
    /// It cannot be read.
    #[error(transparent)]
    Read(#[from] FileError),
    /// It does not load or does not work.
    #[error("cannot use {} as DXC: {reason}", path.display())]
    #[allow(missing_docs)]
    Unusable { path: PathBuf, reason: String },
    /// It is no longer the file that the build's cache keys name.
    #[error("{} was replaced during the build; run it again", .0.display())]
    Replaced(PathBuf),
    /// The system refused another process.
    #[error("cannot start a worker process: {0}")]
    Spawn(std::io::Error),
}

impl DxcError {
    pub(crate) fn unusable(library: &std::path::Path, reason: impl Into<String>) -> Self {
        Self::Unusable { path: library.into(), reason: reason.into() }
    }
}

/// Major, minor, release and commit count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Version(pub(crate) [u32; 4]);

impl Version {
    /// Builds from source have release 0.
    fn is_supported(self) -> bool {
        let [major, minor, release, _] = self.0;
        [major, minor] > [1, 7] || [major, minor] == [1, 7] && !(1..2212).contains(&release)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, release, commits] = self.0;
        write!(f, "{major}.{minor}.{release}.{commits}")
    }
}

#[cfg(test)]
#[test]
fn releases_before_the_abi_change_are_refused() {
    let supported = [[1, 6, 2112, 0], [1, 7, 2207, 3], [1, 7, 2212, 40], [1, 8, 0, 4597]]
        .map(|version| Version(version).is_supported());
    assert_eq!(supported, [false, false, true, true]);
}
