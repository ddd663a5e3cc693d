//! Reads and corrects the source text in debug information.
//!
//! DXC does not embed what it compiled. It reads each name from disk, and for a virtual path it
//! embeds the main file or nothing.

use std::ops::Range;

use ::spirv::Op;
use rustc_hash::FxHashSet;

use super::SpirvError;
use super::ir::{Id, Instruction, InstructionHandle, Module, NO_ID, Section, split_string, with_string};

/// The numbers of two instructions in both sets of debug information.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
/// The text that one instruction can hold, with room for its other operands.
const PIECE_BYTES: usize = 4 * 65_000;

/// An `OpSource` or a `DebugSource`, with the instructions that continue it.
struct EmbeddedFile {
    first: InstructionHandle,
    /// Where those instructions are in their section.
    positions: Range<usize>,
    name: String,
    text: String,
    /// The `OpString`s that hold the text of a `DebugSource`.
    strings: Vec<Id>,
}

/// The name and the text of each file that an `OpSource` embeds.
#[cfg(feature = "translate")]
pub(crate) fn source_texts(module: &Module) -> impl Iterator<Item = (String, String)> {
    embedded_files(module, Section::Sources).into_iter().map(|file| (file.name, file.text))
}

/// Gives every embedded file the text that `text_of` has for its name. A right module is unchanged.
pub(crate) fn embed_sources(
    words: &[u32],
    text_of: impl Fn(&str) -> Option<String>,
) -> Result<Vec<u32>, SpirvError> {
    super::edit(words, |module| {
        let mut corrector = Corrector { module, new_strings: Vec::new(), old_strings: FxHashSet::default() };
        corrector.correct_section(Section::Sources, &text_of);
        corrector.correct_section(Section::Globals, &text_of);
        corrector.exchange_strings();
        Ok(())
    })
}

fn embedded_files(module: &Module, section: Section) -> Vec<EmbeddedFile> {
    let is_debug_set = |set: Id| module.string(set).is_some_and(|name| name.contains("DebugInfo"));
    let mut files: Vec<EmbeddedFile> = Vec::new();
    for (position, instruction) in module.section(section).enumerate() {
        let (name, inline_text, strings): (Option<Id>, &[u32], &[Id]) = match instruction.parts() {
            (Op::Source, &[_, _, name, ref text @ ..]) if !text.is_empty() => (Some(name), text, &[]),
            (Op::SourceContinued, text) => (None, text, &[]),
            (Op::ExtInst, &[set, DEBUG_SOURCE, name, ref text @ ..]) if is_debug_set(set) => {
                (Some(name), &[], text)
            }
            (Op::ExtInst, &[set, DEBUG_SOURCE_CONTINUED, ref text @ ..]) if is_debug_set(set) => {
                (None, &[], text)
            }
            _ => continue,
        };
        if let Some(name) = name.and_then(|name| module.string(name)) {
            files.push(EmbeddedFile {
                first: instruction.handle,
                positions: position..position,
                name: name.into(),
                text: String::new(),
                strings: Vec::new(),
            });
        }
        if let Some(file) = files.last_mut().filter(|file| file.positions.end == position) {
            file.positions.end += 1;
            file.text += &split_string(inline_text).0;
            file.text.extend(strings.iter().filter_map(|string| module.string(*string)));
            file.strings.extend(strings);
        }
    }
    // If no `DebugSource` has a text, the arguments asked for none.
    if section == Section::Globals && files.iter().all(|file| file.strings.is_empty()) {
        files.clear();
    }
    files
}

struct Corrector<'m> {
    module: &'m mut Module,
    new_strings: Vec<InstructionHandle>,
    old_strings: FxHashSet<Id>,
}

impl Corrector<'_> {
    fn correct_section(&mut self, section: Section, text_of: impl Fn(&str) -> Option<String>) {
        let mut replacements = Vec::new();
        for file in embedded_files(self.module, section) {
            let Some(right_text) = text_of(&file.name).filter(|right_text| *right_text != file.text) else {
                continue;
            };
            let mut instructions = Vec::new();
            for piece in pieces(&right_text) {
                let instruction = self.create_piece(file.first, piece, instructions.is_empty());
                self.module.copy_line(file.first, instruction);
                instructions.push(instruction);
            }
            self.old_strings.extend(file.strings);
            replacements.push((file.positions, instructions));
        }
        // The last goes first, so that the positions of the others still hold.
        for (positions, instructions) in replacements.into_iter().rev() {
            self.module.splice(section, positions, &instructions);
        }
    }

    /// An instruction of the same kind as `original` that starts or continues a file with this text.
    fn create_piece(&mut self, original: InstructionHandle, text: &str, is_first: bool) -> InstructionHandle {
        let Instruction { op, ty, result, operands, .. } = self.module.instruction(original);
        let before_text = operands[..3].to_vec();
        match (op, is_first) {
            (Op::Source, true) => self.module.create(op, NO_ID, NO_ID, &with_string(&before_text, text)),
            (Op::Source, false) => {
                self.module.create(Op::SourceContinued, NO_ID, NO_ID, &with_string(&[], text))
            }
            (_, true) => {
                let string = self.create_string(text);
                self.module.create(op, ty, result, &[&before_text[..], &[string]].concat())
            }
            (_, false) => {
                let (set, string, result) = (before_text[0], self.create_string(text), self.module.new_id());
                self.module.create(op, ty, result, &[set, DEBUG_SOURCE_CONTINUED, string])
            }
        }
    }

    fn create_string(&mut self, text: &str) -> Id {
        let id = self.module.new_id();
        self.new_strings.push(self.module.create(Op::String, NO_ID, id, &with_string(&[], text)));
        id
    }

    /// Adds the new strings, and removes the old ones that nothing else uses.
    fn exchange_strings(mut self) {
        if self.new_strings.is_empty() {
            return;
        }
        for instruction in self.module.all_instructions() {
            for id in self.module.ids(instruction) {
                self.old_strings.remove(&id);
            }
        }
        let first =
            self.module.section(Section::Sources).position(|source| source.op == Op::String).unwrap_or(0);
        self.module.splice(Section::Sources, first..first, &self.new_strings);
        self.module.retain(Section::Sources, |_, source| !self.old_strings.contains(&source.result));
    }
}

/// Splits a text into what single instructions can hold. An empty text is one piece.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while pieces.is_empty() || !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        pieces.push(piece);
    }
    pieces
}
