//! Reads the `#line` markers of a preprocessed text.

use std::collections::HashSet;

use super::inputs::Inputs;
use crate::source::Position;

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
    for start in memchr::memchr_iter(b'#', text.as_bytes()) {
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

pub(super) fn marker(line: &str) -> Option<(usize, &str)> {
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
