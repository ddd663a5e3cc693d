//! Lowers a module to steps on scalar registers.
//!
//! A value is a list of registers, so building a composite or taking one apart costs no step. Functions are not
//! inlined: HLSL has no recursion, so each function can own its registers.

mod composites;
mod control;
mod cross_lane;
mod entry;
mod globals;
mod images;
mod pointers;
mod registers;

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::SimulatorError::{self, Malformed, Unsupported};
use super::executable::{Code, Entry};
use super::layout::{Layouts, Placed};
use super::step::{Register, Site, Step};
use crate::spirv::eval;
use crate::spirv::grammar::op_name;
use crate::spirv::ir::{Id, Instruction, InstructionHandle, Module};

/// A race's record has 22 bits for a step.
const MAX_STEPS: usize = 1 << 22;

const MAX_REGISTERS: u32 = 1 << 20;

type Lowered<T> = Result<T, SimulatorError>;

struct Lowering<'a> {
    module: &'a Module,
    layouts: Layouts,
    code: Code,
    values: FxHashMap<Id, Vec<Register>>,
    /// The pointers into a struct that lays its matrices out.
    placed_pointers: FxHashMap<Id, Placed>,
    /// The pointers to a texel, which are the image and the coordinates.
    texel_pointers: FxHashSet<Id>,
    /// Why a global has no value. It matters only if the code uses the global.
    refused_globals: FxHashMap<Id, SimulatorError>,
    pool: registers::Pool,
    functions: control::Functions,
    /// The instruction that is being lowered.
    current: InstructionHandle,
}

pub(super) fn lower(module: &Module, constants: &[(u32, Vec<u8>)]) -> Lowered<(Entry, Code, Layouts)> {
    let entry_point = entry::only_entry_point(module)?;
    let mut lowering = Lowering {
        module,
        layouts: Layouts::default(),
        code: Code::default(),
        values: FxHashMap::default(),
        placed_pointers: FxHashMap::default(),
        texel_pointers: FxHashSet::default(),
        refused_globals: FxHashMap::default(),
        pool: registers::Pool::default(),
        functions: control::Functions::default(),
        current: entry_point.handle,
    };
    lowering.lower_constants(constants);
    let entry = lowering.entry(entry_point)?;
    let main = lowering.function_index(entry_point.operands[1])?;
    lowering.lower_functions()?;

    lowering.current = entry_point.handle;
    lowering.code.start = lowering.next_site();
    lowering.initialise_globals()?;
    lowering.current = entry_point.handle;
    lowering.emit(Step::Call { function: main });
    lowering.emit(Step::Return);
    lowering.check_size()?;
    Ok((entry, lowering.code, lowering.layouts))
}

fn lacks(instruction: Instruction) -> SimulatorError {
    Unsupported(format!("`Op{}`", op_name(instruction.op)))
}

impl Lowering<'_> {
    fn emit(&mut self, step: Step) {
        self.code.steps.push(step);
        self.code.sources.push(self.current);
    }

    fn next_site(&self) -> Site {
        self.code.steps.len() as Site
    }

    fn check_size(&self) -> Lowered<()> {
        if self.code.steps.len() >= MAX_STEPS || self.code.registers >= MAX_REGISTERS {
            return Err(Unsupported("room for a module of this size".into()));
        }
        Ok(())
    }

    fn value(&mut self, id: Id) -> Lowered<Vec<Register>> {
        if let Some(registers) = self.values.get(&id) {
            return Ok(registers.clone());
        }
        if let Some(refusal) = self.refused_globals.get(&id) {
            return Err(refusal.clone());
        }
        let registers = self.global_variable(id)?;
        self.values.insert(id, registers.clone());
        Ok(registers)
    }

    /// An operand that must take exactly `N` registers.
    fn exactly<const N: usize>(&mut self, id: Id) -> Lowered<[Register; N]> {
        self.value(id)?.try_into().map_err(|_| Malformed("an operand has the wrong type"))
    }

    fn scalar(&mut self, id: Id) -> Lowered<Register> {
        Ok(self.exactly::<1>(id)?[0])
    }

    /// An operand that must be a constant.
    fn literal(&mut self, id: Id) -> Lowered<u64> {
        let register = self.scalar(id)?;
        self.pool.constant_in(register).ok_or(Malformed("an operand is not a constant"))
    }

    fn scalars(&mut self, ty: Id) -> Lowered<usize> {
        self.layouts.scalars(self.module, ty)
    }

    /// Lowers an instruction that does not end a block, and gives the registers of its result.
    fn lower_instruction(&mut self, instruction: Instruction) -> Lowered<Vec<Register>> {
        if !self.module.is_known(instruction.handle) {
            return Err(Unsupported("an instruction that is newer than its grammar".into()));
        }
        // An operand that the simulator lacks must be named as such, and not by the instruction that uses it.
        if let Some(refusal) = instruction.operands.iter().find_map(|id| self.refused_globals.get(id))
            && self.module.ids(instruction).any(|id| self.refused_globals.contains_key(&id))
        {
            return Err(refusal.clone());
        }
        for family in [
            Self::lower_pointer,
            Self::lower_composite,
            Self::lower_effect,
            Self::lower_image,
            Self::lower_cross_lane,
        ] {
            if let Some(registers) = family(self, instruction)? {
                return Ok(registers);
            }
        }
        let module = self.module;
        eval::expand(self, module, instruction).ok_or_else(|| match instruction.parts() {
            (Op::ExtInst, &[set, number, ..]) => {
                Unsupported(format!("instruction {number} of `{}`", module.string(set).unwrap_or_default()))
            }
            _ => lacks(instruction),
        })
    }
}
