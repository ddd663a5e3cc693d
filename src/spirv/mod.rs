//! Reading, checking and editing SPIR-V.
//!
//! `binary` turns words into the `ir` and back, and everything else here works on the IR. A new pass is a
//! function of a `&mut ir::Module`, which `edit` runs between reading and writing.

// This module is public only for the tests and the benchmarks.
#![doc(hidden)]

pub mod analysis;
pub mod binary;
pub mod capabilities;
mod debug_source;
pub mod eval;
pub mod grammar;
pub mod ir;
pub mod lines;
#[cfg(feature = "validate")]
pub(crate) mod rebind;
mod reflect;
mod unused_resources;
pub mod verify;

pub(crate) use debug_source::embed_sources;
pub use reflect::reflect;
#[cfg(feature = "translate")]
pub(crate) use {debug_source::source_texts, reflect::reflect_module};

/// A module that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpirvError {
    /// It is not well-formed enough to read.
    #[error("the module is malformed: {0}")]
    Malformed(&'static str),
}

/// Reads a module, runs a pass over it, and writes it again.
///
/// A debug build panics if the pass breaks a module that was sound.
pub(crate) fn edit(
    words: &[u32],
    pass: impl FnOnce(&mut ir::Module) -> Result<(), SpirvError>,
) -> Result<Vec<u32>, SpirvError> {
    let mut module = binary::read(words)?;
    let must_stay_sound = cfg!(debug_assertions) && verify::verify(&module).is_ok();
    pass(&mut module)?;
    if must_stay_sound && let Err(defect) = verify::verify(&module) {
        panic!("a pass broke the module: {defect}");
    }
    binary::write(&module)
}
