//! Splits HLSL into tokens, as the preprocessor does before it expands anything.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// A name or a keyword.
    Word,
    Number,
    /// A string or a character, with its quotes.
    Quoted,
    /// One mark, or `::` or `##`.
    Punctuation,
    /// A whole preprocessor line, from its `#`. [`directives`] splits it further.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token<'a> {
    pub(crate) kind: TokenKind,
    /// The offset of its first byte.
    pub(crate) start: usize,
    /// Its text as written, with any line splices inside it.
    pub(crate) text: &'a str,
}

impl<'a> Token<'a> {
    pub(crate) fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Its text as the compiler reads it, without line splices.
    pub(crate) fn spelling(&self) -> Cow<'a, str> {
        splice_lines(self.text)
    }
}

/// The tokens of a text. Blanks and comments lie between them.
pub(crate) fn tokens(text: &str) -> Tokens<'_> {
    Tokens { text, at: 0, is_line_start: true }
}

/// The tokens of each directive, without its `#`.
#[cfg(any(feature = "cli", test))]
pub(crate) fn directives(text: &str) -> impl Iterator<Item = Vec<Token<'_>>> {
    let found = tokens(text).filter(|token| token.kind == TokenKind::Directive);
    found.map(|directive| directive_tokens(text, directive).collect())
}

/// The tokens of one directive of `text`, without its `#`.
pub(crate) fn directive_tokens<'a>(text: &'a str, directive: Token) -> Tokens<'a> {
    Tokens { text: &text[..directive.range().end], at: directive.start + 1, is_line_start: false }
}

/// Every run of ASCII letters, digits and `_`, also in comments and strings.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Every run of word bytes that could be a name, with its offset, also in strings. It knows no line splices.
pub(super) fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = end + bytes[end..].iter().position(|&byte| is_word_byte(byte))?;
            let length = bytes[start..].iter().position(|&byte| !is_word_byte(byte));
            end = length.map_or(bytes.len(), |length| start + length);
            if !bytes[start].is_ascii_digit() {
                return Some((start, &text[start..end]));
            }
        }
    })
}

/// Joins each line that ends in a backslash to the next.
pub(crate) fn splice_lines(text: &str) -> Cow<'_, str> {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (backslash, _) in text.match_indices('\\') {
        if let Some(end) = splice_end(text.as_bytes(), backslash) {
            spliced += &text[copied..backslash];
            copied = end;
        }
    }
    if copied == 0 { text.into() } else { (spliced + &text[copied..]).into() }
}

/// Where the line splice at `at` ends, if there is one. DXC allows blanks between the backslash and the line's end.
fn splice_end(bytes: &[u8], at: usize) -> Option<usize> {
    let rest = bytes.get(at..)?.strip_prefix(b"\\")?;
    let blanks = rest.iter().position(|byte| !is_blank(*byte))?;
    (rest[blanks] == b'\n').then_some(at + blanks + 2)
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\x0b' | b'\x0c')
}

/// Bytes outside ASCII count as letters, so no token ends inside a character.
pub(super) fn is_word_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    text: &'a str,
    at: usize,
    /// Whether no token has come since the last line break, so that a `#` starts a directive.
    is_line_start: bool,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let (start, first) = self.skip_blanks()?;
        let kind = match first {
            b'#' if self.is_line_start => {
                self.skip_directive();
                TokenKind::Directive
            }
            b'"' | b'\'' => {
                self.skip_quoted(first);
                TokenKind::Quoted
            }
            _ if first.is_ascii_digit() || first == b'.' && self.take_if(|byte| byte.is_ascii_digit()) => {
                self.skip_number();
                TokenKind::Number
            }
            _ if is_word_byte(first) => {
                while self.take_if(is_word_byte) {}
                TokenKind::Word
            }
            b':' | b'#' => {
                self.take_if(|byte| byte == first);
                TokenKind::Punctuation
            }
            _ => TokenKind::Punctuation,
        };
        self.is_line_start = false;
        Some(Token { kind, start, text: &self.text[start..self.at] })
    }
}

// Each `skip_` method starts just after the first byte of what it skips.
impl Tokens<'_> {
    /// The offset just after the last token.
    pub(super) fn offset(&self) -> usize {
        self.at
    }

    /// Skips to just after the bracket that closes the one which was read last.
    ///
    /// Most of a shader's text is in function bodies, so this looks at bytes and makes no tokens.
    pub(super) fn skip_group(&mut self, open: u8, close: u8) {
        let mut depth = 1usize;
        while depth > 0 {
            let rest = &self.text.as_bytes()[self.at..];
            let matters =
                |&byte: &u8| byte == open || byte == close || matches!(byte, b'"' | b'\'' | b'/' | b'#');
            let Some(distance) = rest.iter().position(matters) else {
                self.at = self.text.len();
                return;
            };
            self.at += distance + 1;
            match rest[distance] {
                quote @ (b'"' | b'\'') => self.skip_quoted(quote),
                b'/' => drop(self.skip_comment()),
                b'#' => self.skip_directive(),
                byte if byte == open => depth += 1,
                _ => depth -= 1,
            }
        }
    }

    /// Takes the next byte that is no part of a line splice, if `wanted` holds for it.
    #[inline]
    fn take_if(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        while bytes.get(at) == Some(&b'\\')
            && let Some(end) = splice_end(bytes, at)
        {
            at = end;
        }
        let is_taken = bytes.get(at).is_some_and(|byte| wanted(*byte));
        if is_taken {
            self.at = at + 1;
        }
        is_taken
    }

    fn take_unless(&mut self, stop: Option<u8>) -> Option<u8> {
        self.take_if(|byte| Some(byte) != stop).then(|| self.text.as_bytes()[self.at - 1])
    }

    /// Takes the first byte of the next token, and returns it with its offset.
    fn skip_blanks(&mut self) -> Option<(usize, u8)> {
        loop {
            match self.take_unless(None)? {
                b'\n' => self.is_line_start = true,
                b'/' if self.skip_comment() => {}
                byte if is_blank(byte) => {}
                byte => return Some((self.at - 1, byte)),
            }
        }
    }

    /// Returns whether the `/` that was read last starts a comment.
    fn skip_comment(&mut self) -> bool {
        if self.take_if(|byte| byte == b'/') {
            while self.take_if(|byte| byte != b'\n') {}
        } else if self.take_if(|byte| byte == b'*') {
            while let Some(byte) = self.take_unless(None) {
                if byte == b'*' && self.take_if(|byte| byte == b'/') {
                    break;
                }
            }
        } else {
            return false;
        }
        true
    }

    /// A quote that is not closed ends with its line, as in the prose after `#error` or `#if 0`.
    fn skip_quoted(&mut self, quote: u8) {
        while let Some(byte) = self.take_unless(Some(b'\n')).filter(|byte| *byte != quote) {
            if byte == b'\\' {
                self.take_unless(Some(b'\n'));
            }
        }
    }

    fn skip_number(&mut self) {
        while self.take_if(|byte| is_word_byte(byte) || byte == b'.') {
            if self.text.as_bytes()[self.at - 1].eq_ignore_ascii_case(&b'e') {
                self.take_if(|byte| byte == b'+' || byte == b'-');
            }
        }
    }

    /// A block comment carries a directive on to later lines.
    fn skip_directive(&mut self) {
        while let Some(byte) = self.take_unless(Some(b'\n')) {
            match byte {
                b'"' | b'\'' => self.skip_quoted(byte),
                b'/' => drop(self.skip_comment()),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spellings<'a>(tokens: impl IntoIterator<Item = Token<'a>>) -> Vec<Cow<'a, str>> {
        tokens.into_iter().map(|token| token.spelling()).collect()
    }

    #[test]
    fn comments_lie_between_tokens_but_not_in_strings() {
        let text = "a/* \" */b // c \\\n d\n\"e\\\"//\" '}' n::x 1.5e-3f+.5 größe";
        assert_eq!(
            spellings(tokens(text)),
            ["a", "b", "\"e\\\"//\"", "'}'", "n", "::", "x", "1.5e-3f", "+", ".5", "größe"]
        );
    }

    #[test]
    fn a_line_splice_may_cut_any_token() {
        let text = "USE_\\  \nFOG #\\\n# /\\\n* hidden *\\\n/ x\\\n";
        assert_eq!(spellings(tokens(text)), ["USE_FOG", "##", "x"]);
        assert_eq!(tokens(text).next().unwrap().range(), 0..11);
    }

    #[test]
    fn a_directive_runs_to_the_end_of_its_logical_line() {
        let text = "/* */ #  define /* \n */ A(x) \\\n x##1\nb # c\n#error don't\nd\n// #define E";
        let found: Vec<_> = directives(text).map(spellings).collect();
        assert_eq!(found, [vec!["define", "A", "(", "x", ")", "x", "##", "1"], vec!["error", "don", "'t"]]);
        assert_eq!(
            spellings(tokens(text).filter(|token| token.kind != TokenKind::Directive)),
            ["b", "#", "c", "d"]
        );
    }
}
