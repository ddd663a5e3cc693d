//! Compiles every permutation of an HLSL shader to SPIR-V, and checks each one on Vulkan.
//!
//! | Feature | Adds |
//! |---|---|
//! | none | [`Pack`], to read what a build wrote |
//! | `build` | `manifest`, `build` and `build_script` |
//! | `translate` | WGSL, Metal and GLSL, through naga |
//! | `shared-cache` | A cache that a team shares, on S3 or in a folder |
//! | `validate` | `harness` and `nne`, to run permutations on a device |
//! | `spirv-tools` | Khronos' validator in place of the one in DXC |
//! | `mimalloc` | A faster `malloc` for the whole program, and so for DXC |
//! | `cli`, the default | All of these, and the `hlslkit` command |

mod digest;
pub mod pack;
pub mod permutation;
pub mod reflection;
pub mod target;

#[cfg(feature = "build")]
pub mod bindings;
#[cfg(feature = "build")]
pub mod build;
#[cfg(feature = "build")]
pub mod build_script;
#[cfg(feature = "build")]
pub mod cache;
#[cfg(feature = "build")]
pub mod diagnostic;
#[cfg(feature = "build")]
mod domain;
#[cfg(feature = "build")]
pub mod dxc;
#[cfg(feature = "build")]
mod environment;
#[cfg(feature = "build")]
mod files;
#[cfg(feature = "build")]
mod hlsl;
#[cfg(feature = "build")]
pub mod manifest;
#[cfg(feature = "build")]
pub mod optimise;
#[cfg(feature = "build")]
mod process;
#[cfg(feature = "build")]
pub mod source;
#[cfg(feature = "build")]
pub mod spirv;

#[cfg(feature = "spirv-tools")]
mod khronos;

#[cfg(feature = "translate")]
mod translate;

#[cfg(feature = "validate")]
mod gpu;
#[cfg(feature = "validate")]
pub mod harness;
#[cfg(feature = "validate")]
pub mod nne;
#[cfg(feature = "validate")]
#[doc(hidden)]
pub mod simulator;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod import;
#[cfg(feature = "cli")]
mod report;

pub use digest::Digest;
pub use pack::Pack;
pub use permutation::Value;
pub use target::Target;
#[cfg(feature = "build")]
pub use {files::FileError, manifest::Manifest, process::Limits};

// Linking it replaces malloc, for DXC too.
#[cfg(all(feature = "mimalloc", target_os = "linux"))]
use libmimalloc_sys as _;

/// A panic elsewhere is reported by its own thread; the data behind our locks stays usable.
#[cfg(feature = "build")]
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(feature = "build")]
fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(512)).expect("our own types serialise")
}
