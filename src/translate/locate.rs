//! Finds the HLSL line that a refusal is about.
//!
//! DXC gives lines to code alone, so a declaration is looked up in the source text that the module embeds.

use ::spirv::{Op, StorageClass};

use crate::hlsl;
use crate::reflection::COUNTER;
use crate::spirv::ir::{Id, InstructionHandle, Module, Section};
use crate::spirv::lines::{self, SourceLine};
use crate::spirv::source_texts;

/// The line of an instruction. For a global variable or its decoration, that is the variable's declaration.
pub(super) fn instruction(module: &Module, handle: InstructionHandle) -> Option<SourceLine> {
    if !module.has_lines() {
        return None;
    }
    let instruction = module.instruction(handle);
    let subject = if instruction.op == Op::Decorate { instruction.operands[0] } else { instruction.result };
    declaration(module, subject).or_else(|| lines::of_instruction(module, handle))
}

/// The line of whatever defines `id`.
pub(super) fn definition(module: &Module, id: Id) -> Option<SourceLine> {
    instruction(module, module.definition(id)?.handle)
}

/// The line of the first entry point, or of the first function in a library that has none.
pub(super) fn entry_point(module: &Module) -> Option<SourceLine> {
    match module.section(Section::EntryPoints).next() {
        Some(entry_point) => instruction(module, entry_point.handle),
        None => instruction(module, module.functions().next()?.definition),
    }
}

fn declaration(module: &Module, id: Id) -> Option<SourceLine> {
    let name = module.name(id);
    match (module.parts_of(id).0, module.storage_class(id)) {
        // DXC's name for these ends in the semantic.
        (_, Some(StorageClass::Input | StorageClass::Output)) => semantic(module, name.rsplit('.').next()?),
        (_, Some(StorageClass::Function)) => None,
        (Op::Variable | Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, _) => {
            let name = name.strip_prefix(COUNTER).unwrap_or(&name);
            source_texts(module).find_map(|(file, text)| {
                let hlsl::LineColumn { line, column } = hlsl::find_global(&text, name)?;
                Some(SourceLine { file, line: line as u32, column: column as u32 })
            })
        }
        _ => None,
    }
}

/// Where a semantic is written. If several places have it, none of them is certain.
pub(super) fn semantic(module: &Module, name: &str) -> Option<SourceLine> {
    let mut found = Vec::new();
    for (file, text) in source_texts(module) {
        for (colon, word) in hlsl::tokens(&text).zip(hlsl::tokens(&text).skip(1)) {
            if colon.text == ":" && word.text.eq_ignore_ascii_case(name) {
                let lines_so_far = text[..word.start].split('\n');
                let column = lines_so_far.clone().next_back().map_or(0, str::len) as u32 + 1;
                found.push(SourceLine { file: file.clone(), line: lines_so_far.count() as u32, column });
            }
        }
    }
    found.pop().filter(|_| found.is_empty())
}
