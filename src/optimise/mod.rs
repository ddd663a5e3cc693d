//! `--opt fast`: from the output of DXC's front end to a legal, optimised module, in one walk.
//!
//! | Step | Modules |
//! |---|---|
//! | Index the front end's module | `input`, `lifetimes` |
//! | Walk each entry point: inline calls, keep locals as values, unroll | `walk` |
//! | Make each new instruction, unless it folds or exists already | `code` |
//! | Find what the results depend on | `liveness` |
//! | Write that as blocks, and drop every other declaration | `emit`, `interface` |
//!
//! `docs/optimiser.md` explains the method.

// This module is public only for the tests and the benchmarks.
#![doc(hidden)]

mod code;
mod emit;
mod input;
mod interface;
mod lifetimes;
mod liveness;
mod opcodes;
mod tree;
mod walk;

use serde::{Deserialize, Serialize};

use crate::spirv::{SpirvError, binary, capabilities};
use input::SourceModule;
use liveness::Liveness;

/// What DXC acts on after its front end, and this optimiser follows too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LateOptions {
    /// `-fspv-preserve-bindings`
    pub preserve_bindings: bool,
    /// `-fspv-preserve-interface`
    pub preserve_interface: bool,
    /// `-fspv-flatten-resource-arrays`
    pub flatten_resource_arrays: bool,
    /// How many variables have `[[vk::combinedImageSampler]]`, which the front end's output does not show.
    pub combined_variables: usize,
}

/// Why a module is left to DXC's own optimiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum Fallback {
    #[error("it has an argument that only DXC's optimiser follows")]
    Argument,
    #[error("the optimiser crashed or met a limit")]
    Crash,
    #[error("the optimiser's result did not pass the checks")]
    Rejected,
    #[error("the front end's output is malformed")]
    Malformed,
    #[error("it has debug information")]
    DebugInfo,
    #[error("it exports or imports functions")]
    Linkage,
    #[error("it has an instruction that the optimiser does not know")]
    UnknownInstruction,
    #[error("it has a decoration that the optimiser does not know")]
    UnknownDecoration,
    #[error("its control flow has a form that the optimiser does not know")]
    ControlFlow,
    #[error("it chooses among resources at run time")]
    ResourceChoice,
    #[error("it has both structs and arrays of resources, which DXC's versions flatten differently")]
    ResourceStructs,
    #[error("it combines textures and samplers in a way that the optimiser does not know")]
    CombinedSampler,
    #[error("an operand that must be a constant or a stage input is neither")]
    IllegalOperand,
    #[error("it copies between types that do not match")]
    TypeMismatch,
    #[error("its calls, branches or types are nested too deeply")]
    TooDeep,
    #[error("it is too large once its calls are inlined")]
    TooLarge,
}

impl From<SpirvError> for Fallback {
    fn from(_: SpirvError) -> Self {
        Self::Malformed
    }
}

/// Optimises what DXC gives with `-fcgl`.
pub fn optimise(front_end: &[u32], options: LateOptions) -> Result<Vec<u32>, Fallback> {
    let module = binary::read(front_end)?;
    let input = SourceModule::new(&module, options)?;
    let (code, entry_points) = walk::walk(&input)?;
    let mut liveness = Liveness::new(&input, &code, &entry_points)?;
    let mut module = emit::emit(code, &entry_points, &mut liveness);
    interface::trim(&input, &mut module, &liveness);
    capabilities::remove_unused_declarations(&mut module);
    Ok(binary::write_renumbered(&module)?)
}
