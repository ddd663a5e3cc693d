//! From a manifest to a pack. `docs/architecture.md` explains the stages and why each key is sound.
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

// A result takes these forms on its way:
//
// - A `CachedModule` is a module's bytes in the cache.
// - A `Product` names such a module, and has the warnings of one group of permutations.
// - An `Outcome` is the product or the `Fault` of one permutation on one back end. The index keeps a `Record` of it.
// - An `Artefact` joins a permutation's outcomes and translations into what goes into the pack.

mod assemble;
mod cached_module;
mod check;
mod context;
mod executor;
mod explain;
mod findings;
mod front_end;
mod index;
mod inputs;
#[cfg(feature = "validate")]
mod inspect;
mod invoke;
mod line_markers;
mod noisy_lines;
mod objection;
mod optimise;
mod outcome;
mod parameters;
mod pipeline;
mod preprocess;
mod progress;
mod prune;
mod request;
mod select;
mod shard;
mod shared_bindings;
mod store;
mod summary;
mod translate;
mod unreached;
mod write;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Serialize;

use crate::Pack;
pub use crate::dxc::Opt;
use crate::manifest::{Manifest, Selected};
use assemble::Assembled;
use context::Context;
pub use findings::Finding;
#[cfg(feature = "cli")]
pub(crate) use findings::describe_spread;
#[cfg(feature = "validate")]
pub(crate) use inspect::{Inspection, inspect};
pub use request::{BuildError, Event, Observer, Options};
pub use write::{Dependencies, Emit, Output};

/// How a permutation failed to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// DXC rejected the source.
    Error,
    /// The module breaks the rules of Vulkan or of Direct3D.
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
    /// How many modules were compiled for those that built. DXIL is a module of its own.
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
    /// What the modules that `compiled` counts took together.
    pub time_compiling: Duration,
    /// The distinct modules that [`Opt::Fast`] left to DXC's optimiser.
    pub fallbacks: Vec<FallbackModule>,
}

/// A module that [`Opt::Fast`] left to DXC's optimiser.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FallbackModule {
    /// The first shader that has the module.
    pub shader: String,
    /// That shader's first permutation that has it.
    pub id: u32,
    /// Why, as a clause such as "it has debug information".
    pub reason: String,
}

/// Builds the selected permutations, and writes `options.output`.
pub fn run(manifest: &Manifest, options: &Options, observer: Observer) -> Result<Build, BuildError> {
    let started = std::time::SystemTime::now();
    let mut selection = manifest.select(&options.filter)?;
    let context = Context::new(manifest, options, observer)?;
    let selected_counts = selection.iter().map(|selected| selected.ids.len());
    let is_whole = selected_counts.eq(manifest.shaders().iter().map(|shader| shader.permutation_count()));
    let part =
        options.shard.map(|shard| shard::narrow(&context, &mut selection, shard, is_whole)).transpose()?;
    let previous = LazyLock::new(|| options.output.as_ref()?.previous_pack(is_whole, options.shard));
    let assembled = std::thread::scope(|scope| {
        // Reading a large pack takes as long as hashing its sources, so the two overlap.
        scope.spawn(|| LazyLock::force(&previous));
        run_stages(&context, selection, &|| previous.as_ref())
    })?;
    let mut build = summary::summarise(&context, &assembled, is_whole, part);
    if let Some(output) = &options.output {
        build.pack_path = output.write(manifest, &build, previous.as_ref(), options.job_count(), started)?;
    }
    Ok(build)
}

/// Runs every stage but the last, which writes.
fn run_stages<'a>(
    context: &Context,
    selection: Vec<Selected<'a>>,
    previous: select::PreviousPack,
) -> Result<Assembled<'a>, BuildError> {
    let plan = select::run(context, selection, previous)?;
    let finished = pipeline::run(context, &plan)?;
    let mut assembled = assemble::run(context, plan, finished);
    explain::run(context, &mut assembled.artefacts)?;
    Ok(assembled)
}

/// Why a stage gave no output: a fault of one permutation, or an error that ends the build.
type Stop = crate::process::Stop<outcome::Fault, crate::dxc::DxcError>;
