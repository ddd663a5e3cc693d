//! Runs permutations on a Vulkan device and on a simulator, checks what they compute, and times them.
//!
//! ```
//! use hlslkit::harness::{self, Buffer, Case, Draw, Expect, Permutation, Reference, ReferenceError};
//!
//! struct Scale;
//!
//! impl Reference for Scale {
//!     fn generate(&self, permutation: &Permutation, draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
//!         let len = draw.shape(1)[0];
//!         let input = draw.floats(len, -9.0..9.0);
//!         let negates = permutation.value("OP") == Some(&"Neg".into());
//!         let bias = permutation.int("HAS_BIAS")? as f32;
//!         let output: Vec<f32> = input.iter().map(|x| if negates { -x } else { x.abs() } * 2.0 + bias).collect();
//!         let groups = (len as u32).div_ceil(permutation.group_size()[0]);
//!         let case = Case::new(format!("{len} elements"), [groups, 1, 1])
//!             .param("Num", len as u32)
//!             .param("Gain", 2.0)
//!             .param("Bias", 1.0)
//!             .buffer("Input", Buffer::values(input))
//!             .buffer("Output", Buffer::output(len))
//!             .expect("Output", Expect::values(output).ulp(1));
//!         Ok(Some(case))
//!     }
//! }
//!
//! let manifest = hlslkit::Manifest::load("hlsl/starter/permutations.toml")?;
//! let options = harness::Options::default().reference("Scale", &Scale);
//! harness::validate(&manifest, &Default::default(), &options, &|_event| {})?.assert_all_passed();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod bind;
mod describe;
mod diff;
mod dispatcher;
mod dump;
mod hazard;
mod inspector;
mod judge;
mod npy;
mod numbers;
mod report;
mod run;
mod schedule;
mod simulation;
mod timing;
mod trial;
mod verdict_cache;
mod wave_sizes;

use std::path::PathBuf;

pub use crate::gpu::{DeviceChoice, DeviceError, DeviceInfo, Estimate};
pub use crate::manifest::case::{Address, Filter, Sampler, Storage};
pub use baseline::{Baseline, BaselineError};
pub use bind::block_bytes;
pub use describe::draw::Draw;
pub use describe::{
    Buffer, Case, Contents, Expect, Param, Params, Pass, Permutation, Reference, ReferenceError, Truth,
};
pub use diff::{Change, ChangeKind, Diff, diff};
pub use npy::{Array, read_npy};
pub use numbers::{Number, Numbers};
pub use report::{Failure, FailureKind, Problem, Report, Status, Verdict};
pub use schedule::validate;
pub use timing::{Measurement, Timings, bench};
pub(crate) use verdict_cache::VerdictCache;
#[cfg(feature = "cli")]
pub(crate) use {
    crate::gpu::probe as probe_device, baseline::VERSION as BASELINE_VERSION, hazard::HazardDetails,
    timing::tune::winners,
};

/// The [`DeviceChoice::name`] that stands for the simulator alone.
pub const SIMULATOR: &str = "simulator";

impl DeviceChoice {
    pub(crate) fn is_simulator(&self) -> bool {
        self.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(SIMULATOR))
    }
}

/// How to validate. Start from the default, which knows the references of the NNE kernels.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Where to run. If it names no device and the machine has no Vulkan, the simulator runs alone.
    pub device: DeviceChoice,
    /// Runs cases on the Vulkan device alone, so that no hazard is looked for.
    pub without_simulator: bool,
    /// Generates many more cases, and one past 2^24 elements and 65,535 groups.
    pub is_thorough: bool,
    /// Fails a permutation that has no case which compares a result.
    pub requires_cases: bool,
    /// Lets a case that nothing can run be skipped. Otherwise it fails its permutation.
    pub allows_skips: bool,
    /// Changes every random number.
    pub seed: u64,
    /// Runs only the case of this name, in the permutations that have it.
    pub case: Option<String>,
    /// A folder for the buffers of failing cases, of those that are not generated, and of `case`.
    pub dump: Option<PathBuf>,
    /// Runs the permutations' WGSL, parsed again and turned into SPIR-V, in place of DXC's modules.
    #[cfg(feature = "translate")]
    pub via_wgsl: bool,
    /// Whether a permutation without a case is searched for hazards.
    uses_made_up_inputs: bool,
    /// Lets a later run skip what passed in an earlier one and has not changed.
    pub(crate) verdict_cache: Option<&'a VerdictCache>,
    built_in_references: &'a [(&'a str, &'a dyn Reference)],
    references: Vec<(String, &'a dyn Reference)>,
}

impl<'a> Options<'a> {
    /// The default options, with the references that a manifest can name.
    pub(crate) fn with_built_in_references(built_in_references: &'a [(&'a str, &'a dyn Reference)]) -> Self {
        Self {
            device: DeviceChoice::default(),
            without_simulator: false,
            uses_made_up_inputs: true,
            is_thorough: false,
            requires_cases: false,
            allows_skips: false,
            seed: 0,
            case: None,
            dump: None,
            #[cfg(feature = "translate")]
            via_wgsl: false,
            verdict_cache: None,
            built_in_references,
            references: Vec::new(),
        }
    }

    /// Adds cases for a shader to those that the manifest names.
    pub fn reference(mut self, shader: impl Into<String>, reference: &'a dyn Reference) -> Self {
        self.references.push((shader.into(), reference));
        self
    }

    fn wants(&self, case: &str) -> bool {
        self.case.as_ref().is_none_or(|wanted| wanted == case)
    }

    fn via(&self) -> Option<crate::Target> {
        #[cfg(feature = "translate")]
        if self.via_wgsl {
            return Some(crate::Target::Wgsl);
        }
        None
    }
}

/// Why a validation could not be carried out. A permutation that fails has a [`Verdict`] instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ValidateError {
    #[error(transparent)]
    Build(#[from] crate::build::BuildError),
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Dump(#[from] crate::FileError),
    #[error(transparent)]
    Baseline(#[from] BaselineError),
    #[error("cannot start the reference program `{command}`: {cause}")]
    Program { command: String, cause: std::io::Error },
    #[error("a reference was given for `{0}`, but the manifest has no such shader")]
    UnknownShader(String),
    #[error("no selected permutation has a case `{0}`")]
    UnknownCase(String),
    #[error("nothing is left to run on: the simulator is both chosen as the device and switched off")]
    NothingToRunOn,
    #[error("the simulator cannot time a kernel; choose a Vulkan device")]
    TimingOnSimulator,
}
