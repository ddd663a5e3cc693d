//! A SPIR-V module in memory. Everything that reads or edits SPIR-V works on this form.
//!
//! It is lossless: [`binary::write`](super::binary::write) gives back the words that
//! [`binary::read`](super::binary::read) took, with any instructions that the grammar does not know.
//!
//! Functions, blocks and instructions live in arenas, and the operands of all instructions share one
//! vector. Sections and blocks are lists of handles. `OpLine` and `OpNoLine` are in no list: each
//! instruction carries its line, so that no pass has to step over them or keep them in place.

mod arena;
mod builder;
mod edit;
mod intern;
mod lookup;
mod operands;

use std::borrow::Cow;
use std::ops::Index;

use ::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::grammar;
use arena::Arena;
pub use arena::Handle;
pub use builder::{Builder, Change};
pub use intern::NumberType;
use lookup::AnnotationKey;
pub use operands::Operand;

/// SPIR-V's name for a type, a value or a block. Ids are plain words, so that operands can be matched as slices.
pub type Id = u32;

/// Stands where an instruction has no type or no result. SPIR-V never uses it as an id.
pub const NO_ID: Id = 0;

pub type InstructionHandle = Handle<StoredInstruction>;

#[derive(Clone)]
pub struct Module {
    pub(super) header: Header,
    /// The operands of every instruction.
    pub(super) words: Vec<u32>,
    pub(super) instructions: Arena<StoredInstruction>,
    pub(super) blocks: Arena<Block>,
    pub(super) functions: Arena<Function>,
    pub(super) line_markers: Arena<LineMarker>,
    pub(super) sections: [Vec<InstructionHandle>; Section::ALL.len()],
    pub(super) function_order: Vec<Handle<Function>>,
    /// A marker that no instruction follows.
    pub(super) final_marker: Option<Handle<LineMarker>>,
    /// Indexed by id.
    definitions: Vec<Option<InstructionHandle>>,
    annotations: FxHashMap<AnnotationKey, InstructionHandle>,
    /// Types and constants by their hashes. It is filled when something is first interned.
    interned: Option<FxHashMap<u64, InstructionHandle>>,
}

/// The words that follow the magic number.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) version: u32,
    pub(super) generator: u32,
    /// The first id that is not in use.
    pub(super) bound: Id,
    pub(super) schema: u32,
}

/// The parts of a module that come before its functions, in the order that SPIR-V demands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    /// Strings and source texts.
    Sources,
    Names,
    /// `OpModuleProcessed`.
    Processes,
    Decorations,
    /// Types, constants, global variables and their debug information.
    Globals,
}

impl Section {
    pub const ALL: [Self; 11] = [
        Self::Capabilities,
        Self::Extensions,
        Self::Imports,
        Self::MemoryModel,
        Self::EntryPoints,
        Self::ExecutionModes,
        Self::Sources,
        Self::Names,
        Self::Processes,
        Self::Decorations,
        Self::Globals,
    ];

    /// Where an instruction belongs when it is outside a function, if that is known.
    pub(super) fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Capability => Self::Capabilities,
            Op::Extension => Self::Extensions,
            Op::ExtInstImport => Self::Imports,
            Op::MemoryModel => Self::MemoryModel,
            Op::EntryPoint => Self::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Self::ExecutionModes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Self::Sources,
            Op::Name | Op::MemberName => Self::Names,
            Op::ModuleProcessed => Self::Processes,
            Op::Variable | Op::Undef | Op::ExtInst => Self::Globals,
            _ if op.is_annotation() => Self::Decorations,
            _ if op.is_type() || op.is_constant() => Self::Globals,
            _ => return None,
        })
    }
}

#[derive(Clone)]
pub struct Function {
    /// Its `OpFunction`.
    pub definition: InstructionHandle,
    /// What comes before the first block: the parameters, and any debug information among them.
    pub parameters: Vec<InstructionHandle>,
    /// The entry block is first. A function that is only declared has none.
    pub blocks: Vec<Handle<Block>>,
    /// Its `OpFunctionEnd`, and any debug information between that and the next function.
    pub end: Vec<InstructionHandle>,
}

#[derive(Clone)]
pub struct Block {
    pub label: InstructionHandle,
    /// Every instruction after the label, with the terminator.
    pub body: Vec<InstructionHandle>,
}

/// An `OpLine` or an `OpNoLine`.
#[derive(Clone)]
pub(super) struct LineMarker {
    /// The id of the file's name, the line and the column. `OpNoLine` has none.
    pub(super) position: Option<[u32; 3]>,
    /// A marker directly before this one, which applies to no instruction.
    pub(super) superseded: Option<Handle<LineMarker>>,
}

/// An instruction as the arena keeps it. [`Module::instruction`] gives the form to read.
#[derive(Clone, Copy)]
pub struct StoredInstruction {
    pub(super) op: Op,
    /// It differs from `op` only for an unknown instruction.
    pub(super) opcode: u16,
    pub(super) ty: Id,
    pub(super) result: Id,
    /// Where the operands start and end in [`Module::words`].
    pub(super) start: u32,
    pub(super) end: u32,
    /// The marker that is in force at this instruction.
    pub(super) marker: Option<Handle<LineMarker>>,
}

/// A view of one instruction.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub handle: InstructionHandle,
    /// `Nop` for an instruction that the grammar does not know. All its words then count as operands.
    pub op: Op,
    /// The type of the result, or [`NO_ID`].
    pub ty: Id,
    /// The id that it defines, or [`NO_ID`].
    pub result: Id,
    /// The words after the type and the result. There are at least as many as the grammar demands.
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// The pair to `match` on.
    pub fn parts(self) -> (Op, &'a [u32]) {
        (self.op, self.operands)
    }

    /// The decoration that it gives to an id or a member, and the values that follow it.
    pub fn decoration(self) -> Option<(Decoration, &'a [u32])> {
        match self.parts() {
            (Op::Decorate | Op::DecorateId | Op::DecorateString, [_, kind, values @ ..])
            | (Op::MemberDecorate | Op::MemberDecorateString, [_, _, kind, values @ ..]) => {
                Some((Decoration::from_u32(*kind)?, values))
            }
            _ => None,
        }
    }

    /// Its length in the binary form.
    pub fn word_count(self) -> usize {
        1 + usize::from(self.ty != NO_ID) + usize::from(self.result != NO_ID) + self.operands.len()
    }
}

impl Module {
    /// A module with no instructions yet, whose operands will be found in `words`.
    pub(super) fn new(header: Header, words: Vec<u32>) -> Self {
        // DXC's instructions take four to five words on average.
        let expected_instructions = words.len() / 4;
        Self {
            header,
            instructions: Arena::with_capacity(expected_instructions),
            blocks: Arena::with_capacity(0),
            functions: Arena::with_capacity(0),
            line_markers: Arena::with_capacity(0),
            sections: Default::default(),
            function_order: Vec::new(),
            final_marker: None,
            definitions: vec![None; words.len().min(header.bound as usize)],
            annotations: FxHashMap::default(),
            interned: None,
            words,
        }
    }

    /// The major and the minor version of SPIR-V.
    pub fn version(&self) -> [u8; 2] {
        let [_, major, minor, _] = self.header.version.to_be_bytes();
        [major, minor]
    }

    /// One more than the highest id.
    pub fn id_bound(&self) -> Id {
        self.header.bound
    }

    /// One more than the highest [`Handle::index`] of an instruction.
    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    pub fn instruction(&self, handle: InstructionHandle) -> Instruction<'_> {
        let StoredInstruction { op, ty, result, start, end, .. } = self.instructions[handle];
        Instruction { handle, op, ty, result, operands: &self.words[start as usize..end as usize] }
    }

    /// The instructions that a list of handles names.
    pub fn list<'a>(
        &'a self,
        handles: &'a [InstructionHandle],
    ) -> impl DoubleEndedIterator<Item = Instruction<'a>> {
        handles.iter().map(|handle| self.instruction(*handle))
    }

    pub fn section(&self, section: Section) -> impl DoubleEndedIterator<Item = Instruction<'_>> {
        self.list(&self.sections[section as usize])
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.function_order.iter().map(|function| &self.functions[*function])
    }

    /// The body of every block of every function.
    pub fn code(&self) -> impl Iterator<Item = Instruction<'_>> {
        let blocks = self.functions().flat_map(|function| &function.blocks);
        blocks.flat_map(|block| self.list(&self[*block].body))
    }

    /// Every instruction, in the order of the binary form.
    pub fn all_instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let mut lists: Vec<&[InstructionHandle]> = self.sections.iter().map(Vec::as_slice).collect();
        for function in self.functions() {
            lists.extend([std::slice::from_ref(&function.definition), &function.parameters]);
            for &block in &function.blocks {
                lists.extend([std::slice::from_ref(&self[block].label), &self[block].body]);
            }
            lists.push(&function.end);
        }
        lists.into_iter().flat_map(|handles| self.list(handles))
    }

    /// The id by which branches name a block.
    pub fn label(&self, block: Handle<Block>) -> Id {
        self.instructions[self[block].label].result
    }

    /// The instruction that leaves a block. Only debug information may follow it.
    pub fn terminator(&self, block: Handle<Block>) -> Option<Instruction<'_>> {
        self.list(&self[block].body).rfind(|instruction| grammar::is_block_terminator(instruction.op))
    }

    /// Whether the module was read with any `OpLine`.
    pub fn has_lines(&self) -> bool {
        self.line_markers.len() > 0
    }

    /// Whether the grammar knows the instruction's opcode, and the instruction has the operands for it.
    pub fn is_known(&self, instruction: InstructionHandle) -> bool {
        let stored = &self.instructions[instruction];
        stored.op as u32 == u32::from(stored.opcode)
    }
}

impl Index<Handle<Block>> for Module {
    type Output = Block;

    fn index(&self, block: Handle<Block>) -> &Block {
        &self.blocks[block]
    }
}

/// The string that `operands` start with, and the operands after it.
pub fn split_string(operands: &[u32]) -> (Cow<'_, str>, &[u32]) {
    let bytes: &[u8] = bytemuck::cast_slice(operands);
    let length = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    (String::from_utf8_lossy(&bytes[..length]), operands.get(length / 4 + 1..).unwrap_or_default())
}

/// The operands `before`, followed by `text` as a string.
pub fn with_string(before: &[u32], text: &str) -> Vec<u32> {
    let mut operands = before.to_vec();
    operands.resize(before.len() + text.len() / 4 + 1, 0);
    bytemuck::cast_slice_mut(&mut operands[before.len()..])[..text.len()].copy_from_slice(text.as_bytes());
    operands
}
