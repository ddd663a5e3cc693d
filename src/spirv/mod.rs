//! Reading, checking and editing SPIR-V.

mod debug_source;
#[cfg(feature = "spirv-tools")]
pub(crate) mod quick;
#[cfg(feature = "validate")]
pub(crate) mod rebind;
mod reflect;
#[cfg(feature = "spirv-tools")]
pub(crate) mod tools;
mod types;
pub(crate) mod words;

pub(crate) use debug_source::embed_sources;
pub use reflect::reflect;
#[cfg(feature = "spirv-tools")]
pub use tools::disassemble;

/// A module that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpirvError {
    /// It is not well-formed enough to read.
    #[error("the module is malformed: {0}")]
    Malformed(&'static str),
    /// Khronos' tools reject it.
    #[error("{0}")]
    Rejected(String),
}
