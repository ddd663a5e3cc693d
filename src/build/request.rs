//! What a build is told, what it says on the way, and why it may not be carried out.

use std::num::NonZero;
use std::path::PathBuf;

use super::{Opt, Output};
use crate::cache::{SettingError, SharedError, Sharing, Traffic};
use crate::dxc::DxcError;
use crate::manifest::{Filter, FilterError, ManifestError};
use crate::pack::Shard;
use crate::source::Mount;
use crate::{FileError, Limits, Target};

/// How to build. Start from the default, which writes nothing but the cache.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which permutations.
    pub filter: Filter,
    /// Only this part of them. [`Pack::merge`](crate::Pack::merge) joins the parts.
    pub shard: Option<Shard>,
    /// Searched before the manifest's mounts.
    pub mounts: Vec<Mount>,
    /// How hard to optimise.
    pub opt: Opt,
    /// For each compile.
    pub limits: Limits,
    /// How many workers at most. The default is one for each core.
    pub jobs: Option<NonZero<usize>>,
    /// In place of `HLSLKIT_CACHE_DIR` or the user's cache.
    pub cache_dir: Option<PathBuf>,
    /// The cache's size cap, in place of `HLSLKIT_CACHE_LIMIT_MIB` or the default.
    pub cache_limit_mib: Option<NonZero<u64>>,
    /// A cache that a team shares. It needs the `shared-cache` feature.
    pub shared_cache: Sharing,
    /// The DXC library, in place of the search for one.
    pub dxc: Option<PathBuf>,
    /// Targets for every shader, beside those that the manifest gives it.
    pub targets: Vec<Target>,
    /// What to write.
    pub output: Option<Output>,
    pub(crate) jobserver: Option<jobserver::Client>,
}

impl Options {
    pub(crate) fn job_count(&self) -> usize {
        self.jobs.map_or_else(crate::process::cores, NonZero::get)
    }
}

/// News from a run that is under way. It may come from any thread.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This many permutations need DXC.
    Compiling(usize),
    /// This many permutations need DXC for their DXIL.
    CompilingDxil(usize),
    /// This many permutations are about to run on the device of this name.
    Validating(usize, &'a str),
    /// This many permutations are about to be timed.
    Timing(usize),
    /// This many more are done.
    Advanced(usize),
    /// The cache cannot be written. The build goes on, and says this once.
    CacheUnwritable(&'a FileError),
    /// The shared cache is down, slow or damaged. The build goes on, and says this once.
    SharedCacheFailed(&'a SharedError),
    /// Entries came from the shared cache or went to it. A build says this once, at its end.
    Shared(Traffic),
}

impl Event<'_> {
    /// What to tell the user, if this is a warning.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::CacheUnwritable(error) => Some(format!("going on without saving to the cache: {error}")),
            Self::SharedCacheFailed(error) => Some(format!("{error}; the build goes on without it")),
            _ => None,
        }
    }
}

/// Receives events.
pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);

/// Why a build could not be carried out. A shader that fails is a [`Failure`](super::Failure) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BuildError {
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error(transparent)]
    Filter(#[from] FilterError),
    #[error(transparent)]
    Dxc(#[from] DxcError),
    #[error(transparent)]
    Output(#[from] FileError),
    #[error(transparent)]
    Cache(#[from] SettingError),
}
