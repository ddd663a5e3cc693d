//! A thin layer over Vulkan that runs the passes of a case, in a worker process.
//!
//! It knows descriptors and bytes. What they mean is the harness's business.
#![allow(unsafe_code)]

mod buffer;
mod capabilities;
mod case;
mod device;
mod features;
mod format;
mod image;
mod instance;
mod limits;
mod pass;
mod pipeline;
mod requirements;
mod resource;
mod run;
mod timing;
mod waves;
mod worker;

use serde::{Deserialize, Serialize};

pub(crate) use capabilities::CORE_CAPABILITIES;
pub(crate) use case::{
    Assumptions, BoundCase, BoundPass, BoundResource, Descriptor, Kernel, Outcome, ResourceKind, Slot,
    TexelFormat, Texture, poison,
};
pub use timing::Estimate;
pub(crate) use timing::Timed;
#[cfg(feature = "cli")]
pub(crate) use worker::probe;
pub(crate) use worker::{Gpu, WorkerReply};

/// Which device to use, and how.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceChoice {
    /// A number from `hlslkit doctor`, a part of the name, or `"simulator"` for the simulator alone. The default
    /// prefers a discrete GPU.
    pub name: Option<String>,
    /// Leaves out the Khronos validation layer, which is otherwise used if installed.
    pub without_layer: bool,
}

/// The device in use.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// As the driver gives it, or `"simulator"` if there is no Vulkan device.
    pub name: String,
    /// Its Vulkan version, as major and minor.
    pub vulkan: [u32; 2],
    /// Whether it runs on the CPU.
    pub is_software: bool,
    /// Whether the Khronos validation layer is watching.
    pub has_layer: bool,
    /// Every device of this machine, in the order that numbers them.
    pub all: Vec<String>,
    /// Whether its robust access promises to read 0 and drop writes. Vulkan's basic kind promises only not to crash.
    pub(crate) has_direct3d_bounds: bool,
}

impl DeviceInfo {
    /// The rounds after which the driver ends a wave's loops, in silence.
    pub(crate) fn loop_limit(&self) -> Option<u64> {
        self.name.starts_with("llvmpipe").then_some(65_535)
    }
}

/// Why there is no device to run on.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// There is no loader, no driver or no device.
    #[error(
        "no Vulkan device: {0}; without a GPU, install lavapipe (on Debian and Ubuntu: mesa-vulkan-drivers and libvulkan1)"
    )]
    Unavailable(String),
    /// None has the name or number asked for.
    #[error("no Vulkan device matches `{wanted}`; there are: {}", all.join("; "))]
    #[allow(missing_docs)]
    NoMatch { wanted: String, all: Vec<String> },
}

/// Why a request gave no result.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Refusal {
    /// The device cannot do it, for this reason.
    Unsupported(String),
    /// What the validation layer said.
    Layer(Vec<String>),
    Lost,
    /// Any other error from the driver.
    Failed(String),
}

impl From<ash::vk::Result> for Refusal {
    fn from(result: ash::vk::Result) -> Self {
        match result {
            ash::vk::Result::ERROR_DEVICE_LOST => Self::Lost,
            other => Self::Failed(format!("the driver returned {other:?}")),
        }
    }
}
