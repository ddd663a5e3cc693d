//! A module that is ready for naga, and the way back from a place in naga's input to the HLSL.

use ::spirv::Op;

use super::TextureAtomics;
use crate::spirv::ir::{Instruction, Module, split_string};
use crate::spirv::lines::SourceLine;
use crate::spirv::{SpirvError, binary};
use crate::translate::locate;

pub(in crate::translate) struct Lowered {
    /// It still has its lines and its source texts, which naga never sees.
    pub(in crate::translate) module: Module,
    pub(in crate::translate) texture_atomics: TextureAtomics,
}

impl Lowered {
    fn instructions_for_naga(&self) -> impl Iterator<Item = Instruction<'_>> {
        let all = self.module.all_instructions();
        all.filter(|instruction| {
            !instruction.op.is_debug() || matches!(instruction.op, Op::Name | Op::MemberName)
        })
    }

    /// naga's input.
    pub(in crate::translate) fn words(&self) -> Result<Vec<u32>, SpirvError> {
        binary::write_without_lines(&self.module, self.instructions_for_naga())
    }

    /// The line of the instruction that holds this word of naga's input.
    pub(in crate::translate) fn line_of_word(&self, offset: usize) -> Option<SourceLine> {
        self.line_at(offset, |instruction| instruction.word_count())
    }

    /// The line of the instruction at which a span starts.
    pub(in crate::translate) fn line_of_span(&self, span: naga::Span) -> Option<SourceLine> {
        self.line_at(span.to_range()?.start / 4, words_that_naga_counts)
    }

    fn line_at(&self, offset: usize, length: fn(Instruction) -> usize) -> Option<SourceLine> {
        if !self.module.has_lines() {
            return None;
        }
        let mut end = binary::HEADER_WORDS;
        for instruction in self.instructions_for_naga() {
            end += length(instruction);
            if offset < end {
                return locate::instruction(&self.module, instruction.handle);
            }
        }
        None
    }
}

/// A span is an offset in naga's input, except that naga forgets to count three kinds of list.
fn words_that_naga_counts(instruction: Instruction) -> usize {
    let uncounted = match instruction.parts() {
        (Op::EntryPoint, [_, _, name_and_interface @ ..]) => split_string(name_and_interface).1,
        (Op::ExecutionMode, [_, _, arguments @ ..]) => arguments,
        (Op::TypeFunction, [_, parameter_types @ ..]) => parameter_types,
        _ => &[],
    };
    instruction.word_count() - uncounted.len()
}
