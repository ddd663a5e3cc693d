//! From a manifest to a pack. `docs/architecture.md` explains the steps and why each key is sound.
//!
//! ```
//! use hlslkit::{Manifest, build};
//!
//! let manifest = Manifest::load("permutations.toml")?;
//! let mut options = build::Options::default();
//! options.filter.shaders = vec!["Gather".into()];
//! let build = build::run(&manifest, &options, &|_event| {})?;
//! assert!(build.failures.is_empty());
//! assert_eq!(build.pack.shader("Gather")?.ids().len(), 16);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod compile;
mod entry;
mod findings;
mod history;
mod index;
mod inputs;
mod inspect;
mod make;
mod parameters;
mod request;
mod session;
mod shard;
mod store;
mod targets;
mod translations;
mod write;

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::Pack;
use crate::dxc::Backend;
pub use crate::dxc::Opt;
use crate::manifest::Manifest;
use crate::process::Death;
pub use findings::Finding;
#[cfg(feature = "cli")]
pub(crate) use findings::describe_spread;
pub use inspect::{Inspection, inspect};
pub use request::{BuildError, Event, Observer, Options};
use session::Session;
pub use write::{Dependencies, Emit, Output, PACK_NAME, PARTIAL_PACK_NAME};

/// How a permutation failed to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// DXC rejected the source.
    Error,
    /// The SPIR-V breaks Vulkan's rules.
    Invalid,
    /// DXC died.
    Crash,
    /// DXC passed the time limit.
    Timeout,
    /// DXC passed the memory limit.
    Memory,
}

/// A permutation that did not build.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The shader's name.
    pub shader: String,
    /// The permutation.
    pub id: u32,
    /// How it failed.
    pub kind: FailureKind,
    /// Its errors, a line each, with file and line where known.
    pub message: std::sync::Arc<str>,
}

/// The outcome of a build.
#[derive(Debug)]
#[non_exhaustive]
pub struct Build {
    /// What built. It is complete only if nothing failed and nothing was filtered out.
    pub pack: Pack,
    /// Where the pack now is. A build with failures writes none.
    pub pack_path: Option<PathBuf>,
    /// How many were selected. Without DXIL, it is the sum of `compiled`, `cached` and the failures.
    pub permutations: usize,
    /// How many optimising compiles those that built took. DXIL takes one of its own.
    pub compiled: usize,
    /// How many took their module from the cache or from an equal permutation.
    pub cached: usize,
    /// The permutations that did not build.
    pub failures: Vec<Failure>,
    /// Each distinct warning and error, once.
    pub findings: Vec<Finding>,
    /// What the result depends on.
    pub dependencies: Dependencies,
    /// What each of [`Pack::permutations`] took when it was compiled.
    pub compile_times: Vec<Duration>,
}

/// Builds the selected permutations, and writes `options.output`.
pub fn run(manifest: &Manifest, options: &Options, observer: Observer) -> Result<Build, BuildError> {
    let started = std::time::SystemTime::now();
    let mut selection = manifest.select(&options.filter)?;
    let session = Session::new(manifest, options, observer)?;
    let whole = selection
        .iter()
        .map(|part| part.ids.len())
        .eq(manifest.shaders().iter().map(|shader| shader.ids().len()));
    let part = options.shard.map(|shard| session.take_shard(&mut selection, shard, whole)).transpose()?;
    let previous = options.output.as_ref().and_then(|output| output.previous_pack(whole, options.shard));
    let mut resolved = session.resolve(&selection, Backend::Spirv, previous.as_ref())?;
    session.check_parameters(&mut resolved)?;
    session.add_targets(&mut resolved)?;
    let mut build = session.summarise(&resolved, whole, part);
    if let Some(output) = &options.output {
        build.pack_path = output.write(&build, previous.as_ref(), options.job_count(), started)?;
    }
    Ok(build)
}

/// Why DXC gave no module.
#[derive(Clone, Debug)]
struct Fault {
    kind: FailureKind,
    /// In DXC's own format.
    messages: std::sync::Arc<str>,
}

impl Fault {
    fn of(tool: &str, death: Death) -> Self {
        let kind = match death {
            Death::Crash(_) => FailureKind::Crash,
            Death::Timeout(_) => FailureKind::Timeout,
            Death::Memory(_) => FailureKind::Memory,
        };
        Self { kind, messages: format!("error: {tool} {death}").into() }
    }
}
