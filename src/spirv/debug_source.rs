//! Corrects the source text in debug information.
//!
//! DXC does not embed what it compiled. It reads each name from disk, and for a virtual path it
//! embeds the main file or nothing.

use std::collections::{HashMap, HashSet};

use ::spirv::Op;

use super::SpirvError;
use super::words::{BOUND, HEADER, Instruction, instructions, push, string};

const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
/// What one instruction can hold, with room for its other operands.
const PIECE_BYTES: usize = 4 * 65_000;

fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while pieces.is_empty() || !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        pieces.push(piece);
    }
    pieces
}

/// Gives every embedded file the text that `text_of` has for its name. A right module is unchanged.
pub(crate) fn embed_sources(
    module: &[u32],
    text_of: impl Fn(&str) -> Option<String>,
) -> Result<Vec<u32>, SpirvError> {
    let all = instructions(module)?;
    let named = |op: Op| {
        all.iter()
            .filter(move |one| one.op == op)
            .filter_map(|one| one.operands().split_first())
            .map(|(id, rest)| (*id, string(rest).0))
    };
    let strings: HashMap<u32, String> = named(Op::String).collect();
    let debug_sets: Vec<u32> =
        named(Op::ExtInstImport).filter(|(_, name)| name.contains("DebugInfo")).map(|(id, _)| id).collect();
    let continuation = |one: &Instruction| match (one.op, one.operands()) {
        (Op::SourceContinued, text) => Some(string(text).0),
        (Op::ExtInst, [_, _, set, DEBUG_SOURCE_CONTINUED, text]) if debug_sets.contains(set) => {
            strings.get(text).cloned()
        }
        _ => None,
    };

    let has_texts = all.iter().any(|one| matches!((one.op, one.operands()), (Op::ExtInst, [_, _, set, DEBUG_SOURCE, _, _]) if debug_sets.contains(set)));

    let mut next_id = module[BOUND];
    let mut fresh_id = || {
        next_id += 1;
        next_id - 1
    };
    let (mut body, mut new_strings) = (module[..HEADER].to_vec(), Vec::new());
    let mut replaced = HashSet::new();
    let mut rest = &all[..];
    while let Some(first) = rest.first() {
        let continued: Vec<String> = rest[1..].iter().map_while(continuation).collect();
        let group;
        (group, rest) = rest.split_at(1 + continued.len());
        let correction = |file: &u32, start: Option<String>| {
            text_of(strings.get(file)?)
                .filter(|right| start.is_some_and(|start| start + &continued.concat() != *right))
        };
        match (first.op, first.operands()) {
            (Op::Source, [language, version, file, text @ ..])
                if let Some(right) = correction(file, (!text.is_empty()).then(|| string(text).0)) =>
            {
                let pieces = pieces(&right);
                push(&mut body, Op::Source, &[*language, *version, *file], Some(pieces[0]));
                pieces[1..].iter().for_each(|piece| push(&mut body, Op::SourceContinued, &[], Some(piece)));
            }
            (Op::ExtInst, &[void, id, set, DEBUG_SOURCE, file, ref text @ ..])
                if has_texts
                    && debug_sets.contains(&set)
                    && let Some(right) = correction(
                        &file,
                        Some(text.iter().filter_map(|text| strings.get(text).cloned()).collect()),
                    ) =>
            {
                replaced.extend(text.iter().chain(group[1..].iter().filter_map(|one| one.words.last())));
                for (at, piece) in pieces(&right).into_iter().enumerate() {
                    let text = fresh_id();
                    push(&mut new_strings, Op::String, &[text], Some(piece));
                    let operands = if at == 0 {
                        vec![void, id, set, DEBUG_SOURCE, file, text]
                    } else {
                        vec![void, fresh_id(), set, DEBUG_SOURCE_CONTINUED, text]
                    };
                    push(&mut body, Op::ExtInst, &operands, None);
                }
            }
            _ => body.extend(group.iter().flat_map(|one| one.words)),
        }
    }
    body[BOUND] = next_id;
    exchange_strings(&body, replaced, new_strings)
}

/// Adds the new strings, and drops the replaced ones that nothing else uses.
fn exchange_strings(
    module: &[u32],
    mut replaced: HashSet<u32>,
    mut new_strings: Vec<u32>,
) -> Result<Vec<u32>, SpirvError> {
    let all = instructions(module)?;
    all.iter()
        .filter(|one| one.op == Op::ExtInst)
        .flat_map(|one| one.operands().iter().skip(4))
        .for_each(|id| _ = replaced.remove(id));
    let mut output = module[..HEADER].to_vec();
    for one in all {
        if one.op == Op::String {
            output.append(&mut new_strings);
        }
        if one.op != Op::String || one.operands().first().is_none_or(|id| !replaced.contains(id)) {
            output.extend(one.words);
        }
    }
    Ok(output)
}
