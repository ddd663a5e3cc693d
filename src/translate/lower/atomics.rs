//! The operands of atomic instructions, and the atomics that no target can say.

use ::spirv::Op;

use super::layout::part_type;
use crate::spirv::ir::{Id, Instruction, Module};
use crate::translate::locate;
use crate::translate::refusal::{Unsupported, refuse};

/// Whether an instruction changes memory atomically and gives the old value.
pub(super) fn is_atomic(op: Op) -> bool {
    (Op::AtomicExchange..=Op::AtomicXor).contains(&op)
}

/// How many values follow an atomic's pointer, its scope and its semantics.
pub(super) fn value_count(op: Op) -> usize {
    match op {
        Op::AtomicIIncrement | Op::AtomicIDecrement => 0,
        Op::AtomicCompareExchange => 2,
        _ => 1,
    }
}

/// Splits the operands after an atomic's pointer into its scope and semantics, and its values.
pub(super) fn ordering_and_values(atomic: Instruction<'_>) -> (&[Id], &[Id]) {
    let after_pointer = &atomic.operands[1..];
    after_pointer.split_at(after_pointer.len() - value_count(atomic.op))
}

/// In the targets, the type of the memory decides whether a minimum or a maximum is signed.
pub(super) fn check_sign(module: &Module, atomic: Instruction) -> Result<(), Unsupported> {
    let is_signed = match atomic.op {
        Op::AtomicSMin | Op::AtomicSMax => true,
        Op::AtomicUMin | Op::AtomicUMax => false,
        _ => return Ok(()),
    };
    if module.number_type_of(atomic.result)?.scalar.is_signed() == is_signed {
        return Ok(());
    }
    refuse(
        "an atomic minimum or maximum with another sign than its memory has",
        "give the value and the memory one type",
    )
}

pub(super) fn check(module: &Module) -> Result<(), Unsupported> {
    for atomic in module.code().filter(|instruction| is_atomic(instruction.op)) {
        let outcome = if points_into_vector(module, atomic.operands[0]) {
            refuse(
                "an atomic on a component of a vector",
                "declare the memory as an array or a struct of scalars",
            )
        } else {
            check_sign(module, atomic)
        };
        outcome.map_err(|refusal| refusal.at(locate::instruction(module, atomic.handle)))?;
    }
    Ok(())
}

fn points_into_vector(module: &Module, pointer: Id) -> bool {
    let (Op::AccessChain | Op::InBoundsAccessChain, &[base, ref outer_indices @ .., _]) =
        module.parts_of(pointer)
    else {
        return false;
    };
    let mut container = module.pointee(base);
    for &index in outer_indices {
        container = part_type(module, container, module.constant(index).unwrap_or(0));
    }
    module.parts_of(container).0 == Op::TypeVector
}
