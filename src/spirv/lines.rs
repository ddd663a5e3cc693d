//! Finds the HLSL line of an instruction, in a module that was compiled with `-fspv-debug=line`.

use std::collections::BTreeSet;

use ::spirv::Op;
use serde::{Deserialize, Serialize};

use super::SpirvError;
use super::analysis::Uses;
use super::binary::{self, HEADER_WORDS};
use super::ir::{Id, Instruction, InstructionHandle, Module, NO_ID};

/// A place in the HLSL. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The name under which DXC read the file.
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// The line of the instruction with this index. The first has index 0, and each `OpLine` counts too.
pub fn of_index(words: &[u32], index: usize) -> Result<Option<SourceLine>, SpirvError> {
    of_first_match(words, |candidate, _| candidate == index)
}

/// The line of the instruction that holds the word at this offset from the start of the module.
pub fn of_offset(words: &[u32], offset: usize) -> Result<Option<SourceLine>, SpirvError> {
    of_first_match(words, |_, range| range.contains(&offset))
}

/// `is_wanted` gets each instruction's index and its range of words.
fn of_first_match(
    words: &[u32],
    is_wanted: impl Fn(usize, std::ops::Range<usize>) -> bool,
) -> Result<Option<SourceLine>, SpirvError> {
    let module = binary::read(words)?;
    let (mut index, mut offset, mut markers) = (0, HEADER_WORDS, 0);
    while offset < words.len() {
        let end = offset + binary::instruction_at(words, offset)?.len();
        if is_wanted(index, offset..end) {
            let instruction = module.all_instructions().nth(index - markers);
            return Ok(instruction.and_then(|instruction| of_instruction(&module, instruction.handle)));
        }
        markers += usize::from(matches!(Op::from_u32(words[offset] & 0xffff), Some(Op::Line | Op::NoLine)));
        (index, offset) = (index + 1, end);
    }
    Ok(None)
}

/// The line of the instruction that defines `id`.
pub fn of_id(module: &Module, id: Id) -> Option<SourceLine> {
    of_instruction(module, module.definition(id)?.handle)
}

/// An instruction's own line, or else the nearest that has to do with it.
///
/// DXC gives variables, types and constants no line, so each gets that of the first code that depends on it.
/// A name, a decoration, an entry point and an execution mode get the line of what they describe.
pub fn of_instruction(module: &Module, handle: InstructionHandle) -> Option<SourceLine> {
    if !module.has_lines() {
        return None;
    }
    let instruction = module.instruction(handle);
    own_line(module, instruction).or_else(|| {
        let uses = Uses::new(module);
        // Many instructions share a type or a constant, so the search does not lead through those.
        let operands = module.ids(instruction).filter(|id| {
            is_description(instruction.op) || module.definition(*id).is_some_and(|used| !is_shared(used.op))
        });
        let mut related = [instruction.result].into_iter().chain(operands);
        related.find_map(|id| line_among_users(module, &uses, id))
    })
}

fn is_description(op: Op) -> bool {
    op.is_annotation()
        || op.is_debug()
        || matches!(op, Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId)
}

fn is_shared(op: Op) -> bool {
    op.is_type() || op.is_constant() || matches!(op, Op::Undef | Op::ExtInstImport)
}

fn own_line(module: &Module, instruction: Instruction) -> Option<SourceLine> {
    // A type or a constant can only inherit the line of something else that stands before it.
    if is_shared(instruction.op) || is_description(instruction.op) {
        return None;
    }
    let marker = module.instructions[instruction.handle].marker?;
    let [file, line, column] = module.line_markers[marker].position?;
    let file = module.string(file)?.into_owned();
    (line != 0).then_some(SourceLine { file, line, column })
}

/// The first line of the definition of `id`, of its users, and of theirs, in the module's order.
fn line_among_users(module: &Module, uses: &Uses, id: Id) -> Option<SourceLine> {
    let mut pending = BTreeSet::from([module.definition(id)?.handle]);
    let mut seen = pending.clone();
    while let Some(handle) = pending.pop_first() {
        let instruction = module.instruction(handle);
        if let Some(line) = own_line(module, instruction) {
            return Some(line);
        }
        if instruction.result != NO_ID {
            pending.extend(uses.users(instruction.result).filter(|user| seen.insert(*user)));
        }
    }
    None
}
