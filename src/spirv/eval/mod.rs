//! What an instruction computes. The optimiser folds with it, and the simulator runs on it.
//!
//! A scalar is its bit pattern in a `u64`, with zeros above its width, and a `bool` is 0 or 1. A vector is its
//! components in order, and a matrix is its columns in order. [`expand`] spells an instruction as scalar
//! [`Operation`]s, and [`Operation::apply_to_lanes`] computes those.
//!
//! Each float operation is rounded once, to nearest even, and keeps denormals. Results are the same on every
//! host. Where SPIR-V leaves a result open, as for a division by zero, it is the one that Direct3D gives.

mod core_set;
mod expander;
mod glsl_set;
mod operation;

use ::spirv::Op;

use super::grammar::GLSL_SET;
use super::ir::{Id, Instruction, Module};
use expander::Expander;
pub use expander::Reading;
pub use operation::{Operation, Primitive, decode_float, encode_float, low_bits, sign_extend, width};

/// What [`expand`] does its arithmetic with. One machine computes numbers, and another records the steps.
pub trait Machine {
    /// One scalar.
    type Value: Copy;

    fn constant(&mut self, bits: u64) -> Self::Value;

    /// `arguments` are one to three.
    fn apply(&mut self, operation: Operation, arguments: &[Self::Value]) -> Self::Value;

    /// The scalars of an operand, or `None` if the machine does not have them.
    fn operand(&mut self, id: Id) -> Option<Vec<Self::Value>>;
}

/// The scalars of an instruction's result.
///
/// Gives `None` for an instruction that is not a pure function of numbers, for one that only builds or takes
/// apart a composite, for one whose operands do not fit it, and if the machine lacks an operand.
pub fn expand<M: Machine>(
    machine: &mut M,
    module: &Module,
    instruction: Instruction,
) -> Option<Vec<M::Value>> {
    let mut expander = Expander { machine, module };
    match instruction.parts() {
        (Op::ExtInst, &[set, function, ref operands @ ..]) if module.string(set)? == GLSL_SET => {
            glsl_set::expand(&mut expander, ::spirv::GlslStd450Op::from_u32(function)?, operands)
        }
        (op, operands) => core_set::expand(&mut expander, op, instruction.ty, operands),
    }
}

/// The result of an instruction, if `constant` knows the scalars of every operand and [`expand`] knows the rest.
pub fn fold(
    module: &Module,
    instruction: Instruction,
    constant: impl FnMut(Id) -> Option<Vec<u64>>,
) -> Option<Vec<u64>> {
    expand(&mut Calculator(constant), module, instruction)
}

struct Calculator<F>(F);

impl<F: FnMut(Id) -> Option<Vec<u64>>> Machine for Calculator<F> {
    type Value = u64;

    fn constant(&mut self, bits: u64) -> u64 {
        bits
    }

    fn apply(&mut self, operation: Operation, arguments: &[u64]) -> u64 {
        operation.apply(arguments)
    }

    fn operand(&mut self, id: Id) -> Option<Vec<u64>> {
        self.0(id)
    }
}
