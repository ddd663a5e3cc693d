//! Hands out registers, and records arithmetic as steps.

use rustc_hash::FxHashMap;

use super::Lowering;
use crate::simulator::step::{Register, Step};
use crate::spirv::eval::{Machine, Operation, Primitive};
use crate::spirv::ir::Id;

/// A value that only its own block uses gets a temporary, and each block of a function takes the same
/// temporaries. That keeps a wave's registers in the processor's cache.
#[derive(Default)]
pub(super) struct Pool {
    uses: Vec<RegisterUse>,
    constants: FxHashMap<u64, Register>,
    temporaries: Vec<Register>,
    temporaries_taken: usize,
    /// Whether the result of the current instruction may be a temporary.
    pub(super) is_block_local: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum RegisterUse {
    Constant(u64),
    Temporary,
    Lasting,
}

impl Pool {
    pub(super) fn constant_in(&self, register: Register) -> Option<u64> {
        match self.uses[register as usize] {
            RegisterUse::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// A caller's temporaries live through its calls, so the callee needs others.
    pub(super) fn start_function(&mut self) {
        self.temporaries.clear();
    }

    pub(super) fn start_block(&mut self) {
        self.temporaries_taken = 0;
    }
}

impl Lowering<'_> {
    fn add_register(&mut self, purpose: RegisterUse) -> Register {
        self.pool.uses.push(purpose);
        self.code.registers += 1;
        self.code.registers - 1
    }

    /// Consecutive registers that keep their values from block to block.
    pub(super) fn lasting(&mut self, count: usize) -> Vec<Register> {
        (0..count).map(|_| self.add_register(RegisterUse::Lasting)).collect()
    }

    pub(super) fn temporary(&mut self) -> Register {
        if self.pool.temporaries_taken == self.pool.temporaries.len() {
            let register = self.add_register(RegisterUse::Temporary);
            self.pool.temporaries.push(register);
        }
        self.pool.temporaries_taken += 1;
        self.pool.temporaries[self.pool.temporaries_taken - 1]
    }

    /// A register for a result of the current instruction.
    pub(super) fn fresh(&mut self) -> Register {
        if self.pool.is_block_local { self.temporary() } else { self.add_register(RegisterUse::Lasting) }
    }

    pub(super) fn fresh_list(&mut self, count: usize) -> Vec<Register> {
        (0..count).map(|_| self.fresh()).collect()
    }

    pub(super) fn copy(&mut self, results: &[Register], sources: &[Register]) {
        for (&result, &source) in results.iter().zip(sources) {
            self.emit(Step::Copy { result, source });
        }
    }

    /// Moves the parts of a value out of temporaries, for later blocks to use.
    pub(super) fn keep(&mut self, registers: &mut [Register]) {
        for register in registers {
            if self.pool.uses[*register as usize] == RegisterUse::Temporary {
                let result = self.add_register(RegisterUse::Lasting);
                self.emit(Step::Copy { result, source: *register });
                *register = result;
            }
        }
    }
}

impl Machine for Lowering<'_> {
    type Value = Register;

    fn constant(&mut self, bits: u64) -> Register {
        if let Some(&register) = self.pool.constants.get(&bits) {
            return register;
        }
        let register = self.add_register(RegisterUse::Constant(bits));
        self.pool.constants.insert(bits, register);
        self.code.constants.push((register, bits));
        register
    }

    fn apply(&mut self, operation: Operation, given: &[Register]) -> Register {
        // An operation that takes fewer arguments ignores the repeats.
        let arguments = [0, 1, 2].map(|index| *given.get(index).unwrap_or(&given[0]));
        match arguments.map(|argument| self.pool.constant_in(argument)) {
            [Some(a), Some(b), Some(c)] => return self.constant(operation.apply(&[a, b, c])),
            [Some(test), ..] if operation.primitive == Primitive::Select => {
                return arguments[if test != 0 { 1 } else { 2 }];
            }
            _ => {}
        }
        let result = self.fresh();
        self.emit(Step::Compute { operation, result, arguments, is_temporary: self.pool.is_block_local });
        result
    }

    fn operand(&mut self, id: Id) -> Option<Vec<Register>> {
        self.values.get(&id).cloned()
    }
}
