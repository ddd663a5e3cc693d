//! Adds, replaces and removes instructions. `builder` writes new code into functions.

use std::ops::RangeBounds;

use ::spirv::{Decoration, Op};

use super::{
    Block, Function, Id, Instruction, InstructionHandle, Module, NO_ID, Section, StoredInstruction,
    split_string, with_string,
};

impl Module {
    pub fn new_id(&mut self) -> Id {
        self.header.bound += 1;
        self.header.bound - 1
    }

    /// Makes an instruction that has no line, and is in no section or block yet.
    pub fn create(&mut self, op: Op, ty: Id, result: Id, operands: &[u32]) -> InstructionHandle {
        let (start, end) = self.store_operands(operands);
        let stored = StoredInstruction { op, opcode: op as u16, ty, result, start, end, marker: None };
        let handle = self.instructions.add(stored);
        self.register(handle);
        handle
    }

    fn store_operands(&mut self, operands: &[u32]) -> (u32, u32) {
        let start = self.words.len() as u32;
        self.words.extend_from_slice(operands);
        (start, self.words.len() as u32)
    }

    /// Adds an instruction that has no result at the end of the section that it belongs in.
    pub fn append(&mut self, op: Op, operands: &[u32]) {
        self.define(NO_ID, op, NO_ID, operands);
    }

    /// Adds the definition of `result` at the end of the section that it belongs in.
    pub fn define(&mut self, result: Id, op: Op, ty: Id, operands: &[u32]) -> InstructionHandle {
        let handle = self.create(op, ty, result, operands);
        self.sections[Section::of(op).unwrap_or(Section::Globals) as usize].push(handle);
        handle
    }

    /// Changes an instruction where it stands. It keeps its type, its result and its line.
    pub fn replace(&mut self, handle: InstructionHandle, op: Op, operands: &[u32]) {
        self.unregister(handle);
        let (start, end) = self.store_operands(operands);
        let stored = &mut self.instructions[handle];
        *stored = StoredInstruction { op, opcode: op as u16, start, end, ..*stored };
        self.register(handle);
    }

    /// Gives an instruction the source line of another.
    pub fn copy_line(&mut self, from: InstructionHandle, to: InstructionHandle) {
        self.instructions[to].marker = self.instructions[from].marker;
    }

    /// Puts instructions from [`Module::create`] in the place of a part of a section.
    pub fn splice(&mut self, section: Section, range: impl RangeBounds<usize>, new: &[InstructionHandle]) {
        let removed: Vec<_> = self.sections[section as usize].splice(range, new.iter().copied()).collect();
        for handle in removed {
            self.unregister(handle);
        }
    }

    /// Removes the instructions of a section that `keep` rejects. `keep` sees the module as it was before.
    pub fn retain(&mut self, section: Section, mut keep: impl FnMut(&Self, Instruction) -> bool) {
        self.sections[section as usize] = self.filtered(self.sections[section as usize].clone(), &mut keep);
    }

    /// Removes the instructions in and between functions that `keep` rejects, except those that frame them.
    pub fn retain_in_functions(&mut self, mut keep: impl FnMut(&Self, Instruction) -> bool) {
        let mut keep = |module: &Self, instruction: Instruction| {
            instruction.op == Op::FunctionEnd || keep(module, instruction)
        };
        for function in self.function_order.clone() {
            let Function { parameters, blocks, end, .. } = self.functions[function].clone();
            self.functions[function].parameters = self.filtered(parameters, &mut keep);
            for block in blocks {
                self.blocks[block].body = self.filtered(self.blocks[block].body.clone(), &mut keep);
            }
            self.functions[function].end = self.filtered(end, &mut keep);
        }
    }

    fn filtered(
        &mut self,
        mut list: Vec<InstructionHandle>,
        keep: &mut impl FnMut(&Self, Instruction) -> bool,
    ) -> Vec<InstructionHandle> {
        let removed: Vec<_> = list.extract_if(.., |handle| !keep(self, self.instruction(*handle))).collect();
        for handle in removed {
            self.unregister(handle);
        }
        list
    }

    /// Takes every function out of the module. Their instructions can still be looked up, and used again.
    pub fn remove_functions(&mut self) {
        self.function_order.clear();
    }

    /// Adds a function that has no parameters. `definition` is its `OpFunction`.
    pub fn add_function(&mut self, definition: InstructionHandle, blocks: Vec<Block>) {
        let blocks = blocks.into_iter().map(|block| self.blocks.add(block)).collect();
        let end = vec![self.create(Op::FunctionEnd, NO_ID, NO_ID, &[])];
        let function = self.functions.add(Function { definition, parameters: Vec::new(), blocks, end });
        self.function_order.push(function);
    }

    /// Removes types, constants and global variables, with their names, their decorations and their places
    /// among the interfaces of entry points.
    pub fn remove_globals(&mut self, is_removed: impl Fn(Id) -> bool) {
        for section in [Section::Names, Section::Decorations] {
            self.retain(section, |module, annotation| match annotation.parts() {
                (Op::Name | Op::MemberName | Op::Decorate | Op::MemberDecorate, &[target, ..]) => {
                    !is_removed(target)
                }
                _ => !module.ids(annotation).any(&is_removed),
            });
        }
        self.retain(Section::Globals, |_, global| global.result == NO_ID || !is_removed(global.result));
        self.edit_interfaces(|_, interface| interface.retain(|variable| !is_removed(*variable)));
    }

    /// Lets `edit` change the list of global variables that each entry point declares.
    pub fn edit_interfaces(&mut self, mut edit: impl FnMut(&Self, &mut Vec<Id>)) {
        for handle in self.sections[Section::EntryPoints as usize].clone() {
            let (Op::EntryPoint, operands @ [_, _, name_and_interface @ ..]) =
                self.instruction(handle).parts()
            else {
                continue;
            };
            let mut interface = split_string(name_and_interface).1.to_vec();
            let mut operands = operands[..operands.len() - interface.len()].to_vec();
            edit(self, &mut interface);
            operands.append(&mut interface);
            self.replace(handle, Op::EntryPoint, &operands);
        }
    }

    pub fn set_name(&mut self, id: Id, name: &str) {
        self.set_annotation(id, None, Op::Name, &with_string(&[id], name));
    }

    /// Gives an id a decoration, in the place of any that it has of that kind.
    pub fn set_decoration(&mut self, id: Id, decoration: Decoration, values: &[u32]) {
        self.set_annotation(id, Some(decoration), Op::Decorate, &[&[id, decoration as u32], values].concat());
    }

    fn set_annotation(&mut self, id: Id, decoration: Option<Decoration>, op: Op, operands: &[u32]) {
        match self.annotation(id, None, decoration) {
            Some(old) => self.replace(old.handle, op, operands),
            None => self.append(op, operands),
        }
    }
}
