//! The prune stage: hashes a preprocessed text without the parts that a later stage does not depend on.
//!
//! DXC is still given the original files. The hashes are the keys under which it can be spared.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::inputs::Inputs;
use crate::Digest;
use crate::dxc::Invocation;
use crate::hlsl::reach;
use crate::source::{Position, Sources};

/// The output of this stage. Each hash covers the entry point, the profile and the options too.
pub(super) struct Pruned {
    /// The hash of the tokens without their lines, which is all that the module depends on.
    /// It is `None` if DXC may depend on more than the text.
    pub(super) code: Option<Digest>,
    /// The hash of `code` and of how the sources spell it, which also decides whether there is a warning.
    /// It leaves out comments, blank lines and blocks that `#if` skips.
    pub(super) spelling: Option<Digest>,
    /// The hash of the declarations that the entry point names. Equal ones suggest an equal module.
    pub(super) reach: Digest,
    /// Bytes of text, which are the best guess at how long a compile takes.
    pub(super) size: usize,
    /// DXC acts on `[[vk::combinedImageSampler]]` after the front end, whose output does not show it.
    pub(super) combines_samplers: bool,
}

/// `defines` are those that may bear on how macros expand.
pub(super) fn run(
    text: &str,
    invocation: &Invocation,
    inputs: &Inputs,
    defines: &[&(String, String)],
    sources: &Sources,
) -> Pruned {
    let mut code = String::with_capacity(text.len());
    let mut lines_by_file: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for chunk in chunks(text) {
        let numbers = lines_by_file.entry(chunk.file).or_default();
        for (number, line) in (chunk.first_line..).zip(chunk.text.lines().map(str::trim_ascii)) {
            if !line.is_empty() {
                numbers.push(number);
                code.extend([line, "\n"]);
            }
        }
    }
    let Invocation { entry, profile, options, .. } = invocation;
    let code_digest = Digest::of_value(&(entry, profile, options, Digest::of(code.as_bytes())));
    let spelled_files = spelled_files(&lines_by_file, inputs, sources);
    Pruned {
        code: Some(code_digest),
        spelling: Some(Digest::of_value(&(code_digest, defines, spelled_files))),
        reach: Digest::of_value(&(profile, options, reach(&code, entry))),
        size: text.len(),
        combines_samplers: code.contains("combinedImageSampler"),
    }
}

/// The spelling of each file that was read, as far as the text shows it to be in use.
fn spelled_files(
    lines_by_file: &IndexMap<&str, Vec<usize>>,
    inputs: &Inputs,
    sources: &Sources,
) -> Vec<Digest> {
    let files: Vec<_> = inputs.names().filter_map(|name| sources.lookup(name).source().cloned()).collect();
    // After a `#line` in a source, the markers no longer tell which lines are in use.
    let has_true_lines = files.iter().all(|file| !file.spelling().has_line_directive());
    let mut used_lines: IndexMap<usize, Vec<usize>> = IndexMap::new();
    for (name, lines) in lines_by_file.iter().filter(|_| has_true_lines) {
        if let Some(file) = sources.lookup(&unescape(name)).source() {
            used_lines.entry(file.identity).or_default().extend(lines);
        }
    }
    let mut digests = Vec::new();
    for file in &files {
        let lines = used_lines.get(&file.identity).filter(|_| has_true_lines);
        digests.push(file.spelling().digest(lines.map(Vec::as_slice)));
    }
    digests
}

/// The lines of a preprocessed text from one `#line` marker to the next.
struct Chunk<'a> {
    /// As the marker spells it, in a string literal.
    file: &'a str,
    first_line: usize,
    /// Where `text` starts in the whole text.
    offset: usize,
    text: &'a str,
}

fn chunks(text: &str) -> Vec<Chunk<'_>> {
    let mut chunks = vec![Chunk { file: "", first_line: 1, offset: 0, text }];
    for (start, _) in text.match_indices('#') {
        let line = text[start..].split_inclusive('\n').next().unwrap_or_default();
        let Some((first_line, file)) = marker(line).filter(|_| start == 0 || text[..start].ends_with('\n'))
        else {
            continue;
        };
        if let Some(last) = chunks.last_mut() {
            last.text = &text[last.offset..start];
        }
        let offset = start + line.len();
        chunks.push(Chunk { file, first_line, offset, text: &text[offset..] });
    }
    chunks
}

fn marker(line: &str) -> Option<(usize, &str)> {
    let (number, name) = line.strip_prefix("#line ")?.split_once(" \"")?;
    Some((number.parse().ok()?, name.trim_ascii_end().strip_suffix('"')?))
}

/// Reads a marker's string literal, in which DXC writes each byte beyond ASCII in octal.
fn unescape(literal: &str) -> String {
    let mut bytes = Vec::with_capacity(literal.len());
    let mut rest = literal.as_bytes();
    loop {
        let (byte, tail) = match *rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ref tail @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), tail)
            }
            [b'\\', byte, ref tail @ ..] | [byte, ref tail @ ..] => (byte, tail),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = tail;
    }
}

/// Whether a part of the text comes from a file that is none of the inputs.
pub(super) fn names_other_files(text: &str, inputs: &Inputs) -> bool {
    let components = |name: &str| -> Vec<String> {
        name.split(['/', '\\']).filter(|part| !["", "."].contains(part)).map(String::from).collect()
    };
    let known: HashSet<Vec<String>> = inputs.names().map(components).collect();
    let marked: HashSet<&str> = chunks(text).iter().skip(1).map(|chunk| chunk.file).collect();
    marked.into_iter().any(|name| !known.contains(&components(&unescape(name))))
}

/// The source line of the byte at `offset` of a preprocessed text.
pub(super) fn position_of(text: &str, offset: usize) -> Option<Position> {
    let chunk = chunks(text).into_iter().rfind(|chunk| chunk.offset <= offset)?;
    let before = &text[chunk.offset..offset];
    let column = before.len() - before.rfind('\n').map_or(0, |newline| newline + 1) + 1;
    Some(Position {
        file: unescape(chunk.file),
        line: chunk.first_line + before.matches('\n').count(),
        column,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_is_traced_to_its_file_and_line() {
        let text = "#line 1 \"a.hlsl\"\n\n#line 7 \"./gr\\303\\266\\\\b.h\"\nint a;\n  int b; \"#line 1\"\n";
        let position = position_of(text, text.find("b;").unwrap());
        assert_eq!(position, Some(Position { file: "./grö\\b.h".into(), line: 8, column: 7 }));
    }
}
