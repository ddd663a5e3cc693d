//! Rewrites the code of functions, and adds new functions.

use std::ops::{Deref, DerefMut};

use ::spirv::{GlslStd450Op, Op};

use super::{
    Block, Function, Handle, Id, Instruction, InstructionHandle, Module, NO_ID, NumberType, Section,
    with_string,
};
use crate::reflection::Scalar;
use crate::spirv::SpirvError;
use crate::spirv::grammar::GLSL_SET;

/// What a pass makes of an instruction, after it has emitted whatever it wants in front of it.
pub enum Change {
    Keep,
    /// The instruction goes. If its result is still used, the pass has emitted another definition.
    Remove,
    /// The instruction's result becomes a copy of this value, so that its users need no change.
    Replace(Id),
}

/// Emits instructions at the end of a block. It dereferences to the module.
pub struct Builder<'m> {
    module: &'m mut Module,
    function: Id,
    /// The function's blocks before the one that is being filled.
    finished_blocks: Vec<Handle<Block>>,
    block: Handle<Block>,
    /// The instruction that is being rewritten, whose line the new ones get.
    origin: InstructionHandle,
}

impl Module {
    /// Runs a pass over the body of every block. It does not visit the functions that it adds.
    ///
    /// While the pass runs, the function that it is in lacks its blocks. After an error the pass is not
    /// called again, and the remaining code stays as it is.
    pub fn rewrite<E>(
        &mut self,
        mut pass: impl FnMut(&mut Builder, Instruction) -> Result<Change, E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        // The pass sees a copy of the operands, so that it may add to the module while it reads them.
        let mut operands = Vec::new();
        let mut old_body = Vec::new();
        for function in self.function_order.clone() {
            let origin = self.functions[function].definition;
            let mut new_blocks = Vec::new();
            for block in std::mem::take(&mut self.functions[function].blocks) {
                old_body.clear();
                old_body.append(&mut self.blocks[block].body);
                let mut builder = Builder::new(self, origin, new_blocks, block);
                for &handle in &old_body {
                    let mut change = Change::Keep;
                    if outcome.is_ok() {
                        let Instruction { op, ty, result, operands: stored, .. } =
                            builder.instruction(handle);
                        operands.clear();
                        operands.extend_from_slice(stored);
                        builder.origin = handle;
                        match pass(&mut builder, Instruction { handle, op, ty, result, operands: &operands })
                        {
                            Ok(asked) => change = asked,
                            Err(error) => outcome = Err(error),
                        }
                    }
                    builder.apply(handle, change);
                }
                new_blocks = builder.into_blocks();
            }
            self.functions[function].blocks = new_blocks;
        }
        outcome
    }
}

impl<'m> Builder<'m> {
    fn new(
        module: &'m mut Module,
        definition: InstructionHandle,
        finished_blocks: Vec<Handle<Block>>,
        block: Handle<Block>,
    ) -> Self {
        let function = module.instruction(definition).result;
        Self { module, function, finished_blocks, block, origin: definition }
    }

    fn into_blocks(mut self) -> Vec<Handle<Block>> {
        self.finished_blocks.push(self.block);
        self.finished_blocks
    }

    fn apply(&mut self, instruction: InstructionHandle, change: Change) {
        match change {
            Change::Keep => {}
            Change::Remove => return,
            Change::Replace(value) => self.module.replace(instruction, Op::CopyObject, &[value]),
        }
        self.module.blocks[self.block].body.push(instruction);
    }

    /// The id of the function that is being filled.
    pub fn current_function(&self) -> Id {
        self.function
    }

    /// The label of the block that is being filled.
    pub fn current_label(&self) -> Id {
        self.label(self.block)
    }

    fn create_at_origin(&mut self, op: Op, ty: Id, result: Id, operands: &[u32]) -> InstructionHandle {
        let handle = self.module.create(op, ty, result, operands);
        self.module.copy_line(self.origin, handle);
        handle
    }

    /// Emits the definition of an id that is already chosen.
    pub fn emit_as(&mut self, result: Id, op: Op, ty: Id, operands: &[u32]) {
        let handle = self.create_at_origin(op, ty, result, operands);
        self.module.blocks[self.block].body.push(handle);
    }

    /// Emits an instruction with a new result.
    pub fn emit(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let result = self.new_id();
        self.emit_as(result, op, ty, operands);
        result
    }

    /// Emits an instruction that has no result.
    pub fn emit_statement(&mut self, op: Op, operands: &[u32]) {
        self.emit_as(NO_ID, op, NO_ID, operands);
    }

    /// Emits `instruction` with other operands, and gives the change that removes the original.
    pub fn with_operands(&mut self, instruction: Instruction, operands: &[u32]) -> Change {
        self.emit_as(instruction.result, instruction.op, instruction.ty, operands);
        Change::Remove
    }

    /// Emits an instruction whose result is a scalar or a vector.
    pub fn compute(&mut self, op: Op, number_type: NumberType, operands: &[u32]) -> Id {
        let ty = self.intern_number_type(number_type);
        self.emit(op, ty, operands)
    }

    /// Emits `op` on a `uint` and a constant.
    pub fn compute_uint(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let constant = self.uint(constant);
        self.compute(op, NumberType::UINT, &[value, constant])
    }

    /// Emits one of the standard maths functions.
    pub fn compute_glsl(&mut self, function: GlslStd450Op, number_type: NumberType, arguments: &[Id]) -> Id {
        let name = with_string(&[], GLSL_SET);
        let import = self.section(Section::Imports).find(|import| import.operands == name);
        let set = import.map(|import| import.result).unwrap_or_else(|| {
            let set = self.new_id();
            self.define(set, Op::ExtInstImport, NO_ID, &name);
            set
        });
        self.compute(Op::ExtInst, number_type, &[&[set, function as u32], arguments].concat())
    }

    /// The same bits with another type of component.
    pub fn bitcast(&mut self, value: Id, scalar: Scalar) -> Result<Id, SpirvError> {
        self.change_scalar(Op::Bitcast, value, scalar)
    }

    /// Emits the conversion `op`, unless the value's components already have that type.
    pub fn change_scalar(&mut self, op: Op, value: Id, scalar: Scalar) -> Result<Id, SpirvError> {
        let from = self.number_type_of(value)?;
        Ok(if from.scalar == scalar { value } else { self.compute(op, from.with_scalar(scalar), &[value]) })
    }

    /// Begins a new block. The block before it must have its terminator.
    pub fn start_block(&mut self, label: Id) {
        self.finished_blocks.push(self.block);
        self.block = self.create_block(label);
    }

    fn create_block(&mut self, label: Id) -> Handle<Block> {
        let label = self.create_at_origin(Op::Label, NO_ID, label, &[]);
        self.module.blocks.add(Block { label, body: Vec::new() })
    }

    /// Adds a function to the module. `body` gets the parameters, and gives what is returned at the end.
    pub fn add_function<E>(
        &mut self,
        name: &str,
        return_type: Option<Id>,
        names_and_types: &[(&str, Id)],
        body: impl FnOnce(&mut Builder, &[Id]) -> Result<Option<Id>, E>,
    ) -> Result<Id, E> {
        let return_type = return_type.unwrap_or_else(|| self.intern_type(Op::TypeVoid, &[]));
        let mut signature = vec![return_type];
        signature.extend(names_and_types.iter().map(|(_, ty)| ty));
        let signature = self.intern_type(Op::TypeFunction, &signature);
        let id = self.new_id();
        let definition = self.create_at_origin(Op::Function, return_type, id, &[0, signature]);
        self.set_name(id, name);
        let (mut parameter_ids, mut parameters) = (Vec::new(), Vec::new());
        for &(name, ty) in names_and_types {
            let parameter = self.new_id();
            self.set_name(parameter, name);
            parameter_ids.push(parameter);
            parameters.push(self.create_at_origin(Op::FunctionParameter, ty, parameter, &[]));
        }
        let label = self.new_id();
        let entry = self.create_block(label);

        let mut builder = Builder::new(self.module, definition, Vec::new(), entry);
        let value = body(&mut builder, &parameter_ids)?;
        builder.emit_return(value);
        let blocks = builder.into_blocks();

        let end = vec![self.module.create(Op::FunctionEnd, NO_ID, NO_ID, &[])];
        let function = self.module.functions.add(Function { definition, parameters, blocks, end });
        self.module.function_order.push(function);
        Ok(id)
    }

    /// Emits `if (condition) return body();`.
    pub fn return_if<E>(
        &mut self,
        condition: Id,
        body: impl FnOnce(&mut Self) -> Result<Option<Id>, E>,
    ) -> Result<(), E> {
        let (then, after) = (self.new_id(), self.new_id());
        self.emit_statement(Op::SelectionMerge, &[after, 0]);
        self.emit_statement(Op::BranchConditional, &[condition, then, after]);
        self.start_block(then);
        let value = body(self)?;
        self.emit_return(value);
        self.start_block(after);
        Ok(())
    }

    fn emit_return(&mut self, value: Option<Id>) {
        self.emit_statement(if value.is_some() { Op::ReturnValue } else { Op::Return }, value.as_slice());
    }

    /// Emits a call, and gives its value unless the function returns nothing.
    pub fn call(&mut self, function: Id, arguments: &[Id]) -> Option<Id> {
        let return_type = self.type_of(function);
        let value = self.emit(Op::FunctionCall, return_type, &[&[function], arguments].concat());
        (self.parts_of(return_type).0 != Op::TypeVoid).then_some(value)
    }
}

impl Deref for Builder<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}

/// An instruction that became a call is replaced by the call's value, or removed if there is none.
impl From<Option<Id>> for Change {
    fn from(value: Option<Id>) -> Self {
        value.map_or(Self::Remove, Self::Replace)
    }
}
