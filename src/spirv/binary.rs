//! Reads and writes SPIR-V's binary form.
//!
//! Reading checks only what the IR relies on: the lengths of instructions, the order of sections, the nesting
//! of functions and blocks, and the range of ids. Unknown instructions pass through, so a newer DXC needs no
//! newer hlslkit.

use ::spirv::{MAGIC_NUMBER, Op};

use super::SpirvError::{self, Malformed};
use super::grammar::{Syntax, is_block_terminator};
use super::ir::{
    Block, Function, Handle, Header, Instruction, InstructionHandle, LineMarker, Module, NO_ID, Section,
    StoredInstruction,
};

/// The number of words before the first instruction.
pub const HEADER_WORDS: usize = 5;
/// Every implementation takes this bound. A module may have a higher one only if it has that many words, so
/// a damaged header cannot ask for a huge table.
const UNIVERSAL_ID_BOUND: usize = 0x3f_ffff;

pub fn read(words: &[u32]) -> Result<Module, SpirvError> {
    let &[MAGIC_NUMBER, version, generator, bound, schema, ..] = words else {
        return Err(Malformed("it does not start as SPIR-V does"));
    };
    if bound as usize > UNIVERSAL_ID_BOUND.max(words.len()) || words.len() > i32::MAX as usize {
        return Err(Malformed("it passes SPIR-V's limit on ids"));
    }
    let mut reader = Reader {
        module: Module::new(Header { version, generator, bound, schema }, words.to_vec()),
        place: Place::Section(Section::Capabilities),
        marker: None,
        marker_is_unused: false,
    };
    let mut offset = HEADER_WORDS;
    while offset < words.len() {
        let instruction = instruction_at(words, offset)?;
        reader.read_instruction(instruction, offset)?;
        offset += instruction.len();
    }
    if matches!(reader.place, Place::Parameters(_) | Place::Block(..)) {
        return Err(Malformed("it ends inside a function"));
    }
    reader.module.final_marker = reader.marker.filter(|_| reader.marker_is_unused);
    Ok(reader.module)
}

/// The words of the instruction that starts at `offset`. The low half of the first is the opcode.
pub(super) fn instruction_at(words: &[u32], offset: usize) -> Result<&[u32], SpirvError> {
    let length = words.get(offset).map_or(0, |first| first >> 16) as usize;
    match words.get(offset..offset + length) {
        Some(instruction) if length > 0 => Ok(instruction),
        _ => Err(Malformed("an instruction has a wrong length")),
    }
}

/// The list that the next instruction goes into.
#[derive(Clone, Copy)]
enum Place {
    Section(Section),
    Parameters(Handle<Function>),
    Block(Handle<Function>, Handle<Block>),
    AfterFunction(Handle<Function>),
}

struct Reader {
    module: Module,
    place: Place,
    /// The `OpLine` or `OpNoLine` that is in force.
    marker: Option<Handle<LineMarker>>,
    /// Whether no instruction has followed that marker yet.
    marker_is_unused: bool,
}

impl Reader {
    fn read_instruction(&mut self, words: &[u32], offset: usize) -> Result<(), SpirvError> {
        let mut stored = StoredInstruction {
            op: Op::Nop,
            opcode: words[0] as u16,
            ty: NO_ID,
            result: NO_ID,
            start: offset as u32 + 1,
            end: (offset + words.len()) as u32,
            marker: self.marker,
        };
        if let Some(syntax) = self.syntax_of(words)? {
            let id_words = syntax.id_words();
            if words[1..=id_words].iter().any(|&id| id == NO_ID || id >= self.module.header.bound) {
                return Err(Malformed("an id is out of range"));
            }
            stored.op = syntax.op;
            stored.ty = if syntax.has_type { words[1] } else { NO_ID };
            stored.result = if syntax.has_result { words[id_words] } else { NO_ID };
            stored.start += id_words as u32;
        }
        if matches!(stored.op, Op::Line | Op::NoLine) {
            return self.read_marker(stored.op, &words[1..]);
        }
        self.marker_is_unused = false;
        if is_block_terminator(stored.op) {
            self.marker = None;
        }
        let handle = self.module.instructions.add(stored);
        self.module.register(handle);
        self.place_instruction(stored.op, handle)
    }

    /// `None` if the instruction is to pass through as an unknown one.
    fn syntax_of(&self, words: &[u32]) -> Result<Option<Syntax>, SpirvError> {
        match Syntax::of(words[0] & 0xffff) {
            Some(syntax) if words.len() <= syntax.id_words() + usize::from(syntax.least_operands) => {
                match self.place {
                    // With `[[vk::ext_instruction]]` a shader can give any opcode any operands.
                    Place::Block(..) => Ok(None),
                    _ => Err(Malformed("an instruction lacks an operand")),
                }
            }
            syntax => Ok(syntax),
        }
    }

    fn read_marker(&mut self, op: Op, operands: &[u32]) -> Result<(), SpirvError> {
        let position = match (op, operands) {
            (Op::Line, &[file, line, column]) => Some([file, line, column]),
            (Op::NoLine, []) => None,
            _ => return Err(Malformed("an instruction has a wrong length")),
        };
        let superseded = self.marker.filter(|_| self.marker_is_unused);
        self.marker = Some(self.module.line_markers.add(LineMarker { position, superseded }));
        self.marker_is_unused = true;
        Ok(())
    }

    fn place_instruction(&mut self, op: Op, handle: InstructionHandle) -> Result<(), SpirvError> {
        let module = &mut self.module;
        match (op, self.place) {
            (Op::Function, Place::Section(_) | Place::AfterFunction(_)) => {
                let function = module.functions.add(Function {
                    definition: handle,
                    parameters: Vec::new(),
                    blocks: Vec::new(),
                    end: Vec::new(),
                });
                module.function_order.push(function);
                self.place = Place::Parameters(function);
            }
            (Op::Label, Place::Parameters(function) | Place::Block(function, _)) => {
                let block = module.blocks.add(Block { label: handle, body: Vec::new() });
                module.functions[function].blocks.push(block);
                self.place = Place::Block(function, block);
            }
            (Op::FunctionEnd, Place::Parameters(function) | Place::Block(function, _)) => {
                module.functions[function].end.push(handle);
                self.place = Place::AfterFunction(function);
            }
            (Op::Function | Op::Label | Op::FunctionEnd, _) => {
                return Err(Malformed("its functions and blocks are not nested rightly"));
            }
            (_, Place::Block(_, block)) => module.blocks[block].body.push(handle),
            (_, Place::Parameters(function)) => module.functions[function].parameters.push(handle),
            (_, Place::AfterFunction(function)) => module.functions[function].end.push(handle),
            (_, Place::Section(current)) => {
                let section = Section::of(op).unwrap_or(current);
                if section < current {
                    return Err(Malformed("its sections are out of order"));
                }
                module.sections[section as usize].push(handle);
                self.place = Place::Section(section);
            }
        }
        Ok(())
    }
}

/// Fails only if an edit has made an instruction too long for the binary form.
pub fn write(module: &Module) -> Result<Vec<u32>, SpirvError> {
    let mut words = start_module(module);
    let mut marker_in_force = None;
    for instruction in module.all_instructions() {
        let marker = module.instructions[instruction.handle].marker;
        if marker != marker_in_force {
            write_marker(module, marker, &mut words);
        }
        write_instruction(module, instruction, &mut words)?;
        marker_in_force = marker.filter(|_| !is_block_terminator(instruction.op));
    }
    if module.final_marker.is_some() {
        write_marker(module, module.final_marker, &mut words);
    }
    Ok(words)
}

/// A module of only the given instructions, with no `OpLine`.
pub fn write_without_lines<'a>(
    module: &Module,
    instructions: impl Iterator<Item = Instruction<'a>>,
) -> Result<Vec<u32>, SpirvError> {
    let mut words = start_module(module);
    for instruction in instructions {
        write_instruction(module, instruction, &mut words)?;
    }
    Ok(words)
}

/// A module with no `OpLine`, whose ids count up from 1 in the order of their definitions.
///
/// The grammar must know every instruction, and every id must be defined.
pub fn write_renumbered(module: &Module) -> Result<Vec<u32>, SpirvError> {
    const BOUND_POSITION: usize = 3;
    let mut numbers = vec![NO_ID; module.header.bound as usize];
    let mut bound = 1;
    for instruction in module.all_instructions().filter(|instruction| instruction.result != NO_ID) {
        numbers[instruction.result as usize] = bound;
        bound += 1;
    }
    let mut words = start_module(module);
    words[BOUND_POSITION] = bound;
    for instruction in module.all_instructions() {
        let start = words.len() + 1;
        write_instruction(module, instruction, &mut words)?;
        let first_operand = words.len() - instruction.operands.len();
        let operands = module.id_positions(instruction).map(|position| first_operand + position);
        for position in (start..first_operand).chain(operands) {
            let number = numbers.get(words[position] as usize).filter(|number| **number != NO_ID);
            words[position] = *number.ok_or(Malformed("an id is not defined"))?;
        }
    }
    Ok(words)
}

fn start_module(module: &Module) -> Vec<u32> {
    let Header { version, generator, bound, schema } = module.header;
    let mut words = Vec::with_capacity(module.words.len());
    words.extend([MAGIC_NUMBER, version, generator, bound, schema]);
    words
}

fn first_word(opcode: u16, word_count: u16) -> u32 {
    u32::from(word_count) << 16 | u32::from(opcode)
}

fn write_instruction(
    module: &Module,
    instruction: Instruction,
    words: &mut Vec<u32>,
) -> Result<(), SpirvError> {
    let Ok(word_count) = u16::try_from(instruction.word_count()) else {
        return Err(Malformed("an instruction passes the limit of 65,535 words"));
    };
    words.push(first_word(module.instructions[instruction.handle].opcode, word_count));
    for id in [instruction.ty, instruction.result] {
        if id != NO_ID {
            words.push(id);
        }
    }
    words.extend_from_slice(instruction.operands);
    Ok(())
}

/// Writes a marker after those that it superseded. `None` ends the line that is in force.
fn write_marker(module: &Module, marker: Option<Handle<LineMarker>>, words: &mut Vec<u32>) {
    let start = words.len();
    let mut next = marker;
    // The chain leads backwards, so the words are written in reverse and then turned round.
    loop {
        let marker = next.map(|marker| &module.line_markers[marker]);
        match marker.and_then(|marker| marker.position) {
            Some([file, line, column]) => words.extend([column, line, file, first_word(Op::Line as u16, 4)]),
            None => words.push(first_word(Op::NoLine as u16, 1)),
        }
        next = marker.and_then(|marker| marker.superseded);
        if next.is_none() {
            break;
        }
    }
    words[start..].reverse();
}
