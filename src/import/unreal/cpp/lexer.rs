//! Splits C++ into preprocessing tokens. Each punctuation mark is a token, and `follows_blank` tells `&&` from `& &`.

use std::borrow::Cow;

#[derive(Clone, Debug)]
pub(super) struct CppToken<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) line: usize,
    pub(super) follows_blank: bool,
    pub(super) starts_line: bool,
}

impl CppToken<'_> {
    pub(super) fn is_word(&self) -> bool {
        self.text.bytes().next().is_some_and(|byte| is_word_byte(byte) && !byte.is_ascii_digit())
            && !self.text.ends_with('"')
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = CppToken<'_>> {
    let (mut line, mut starts_line) = (1, true);
    std::iter::from_fn(move || {
        let mut follows_blank = false;
        loop {
            let (length, is_token) = next_piece(text)?;
            let piece;
            (piece, text) = text.split_at(length);
            let token = CppToken { text: piece.into(), line, follows_blank, starts_line };
            line += piece.bytes().filter(|byte| *byte == b'\n').count();
            starts_line = !is_token && (starts_line || piece == "\n");
            if is_token {
                return Some(token);
            }
            follows_blank = true;
        }
    })
}

/// The length of what comes first, and whether it is a token or blank.
fn next_piece(text: &str) -> Option<(usize, bool)> {
    let bytes = text.as_bytes();
    let run = |holds: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|&at| !holds(at)).unwrap_or(bytes.len());
    let through =
        |start: usize, end: &str| text[start..].find(end).map_or(text.len(), |at| start + at + end.len());
    let blank = text.len()
        - text.trim_start_matches(|c: char| c != '\n' && (c.is_whitespace() || c == '\u{feff}')).len();
    Some(match *bytes {
        [] => return None,
        _ if blank > 0 => (blank, false),
        [b'\n', ..] => (1, false),
        [b'\\', ..] if text[1..].trim_start_matches([' ', '\t']).starts_with('\n') => {
            (through(0, "\n"), false)
        }
        [b'/', b'/', ..] => (run(&|at| bytes[at] != b'\n' || bytes[at - 1] == b'\\'), false),
        [b'/', b'*', ..] => (through(2, "*/"), false),
        [b'#', b'#', ..] | [b':', b':', ..] => (2, true),
        [b'"' | b'\'', ..] => (quoted_length(bytes), true),
        [b'0'..=b'9', ..] => (run(&|at| is_word_byte(bytes[at]) || b".'".contains(&bytes[at])), true),
        [first, ..] if is_word_byte(first) => {
            let word = text.find(|c: char| c.is_whitespace() || c.is_ascii() && !is_word_byte(c as u8));
            let (word, rest) = text.split_at(word.unwrap_or(text.len()));
            let is_raw = ["R", "LR", "uR", "UR", "u8R"].contains(&word) && rest.starts_with('"');
            match is_raw.then(|| rest[1..].split_once('(')).flatten() {
                Some((delimiter, _)) => (through(word.len(), &format!("){delimiter}\"")), true),
                None => (word.len(), true),
            }
        }
        _ => (1, true),
    })
}

/// An open quote ends with its line, as in the prose of an `#if 0`.
fn quoted_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\n' => return at,
            b'\\' => at += 2,
            _ if byte == bytes[0] => return at + 1,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// Tokens as text on one line.
pub(super) fn spell(tokens: &[CppToken]) -> String {
    let words = tokens.iter().flat_map(|token| [if token.follows_blank { " " } else { "" }, &token.text]);
    words.collect::<String>().trim_start().into()
}

/// Where the bracket at the start of `tokens` is closed.
pub(super) fn closing<'t, 'a: 't>(
    tokens: impl Iterator<Item = &'t CppToken<'a>>,
    [open, close]: [&str; 2],
) -> Option<usize> {
    let mut depth = 0isize;
    let mut depths = tokens.map(|token| {
        depth += isize::from(token.text == open) - isize::from(token.text == close);
        depth
    });
    depths.position(|depth| depth <= 0)
}
