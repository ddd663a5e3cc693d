//! Splits an expression into tokens.

use std::ops::Range;

use crate::diagnostic::Mistake;
use crate::permutation::Value;

/// The limit keeps evaluation quick, since it may run for millions of combinations.
const MAX_TOKENS: usize = 4000;
const SYMBOLS: [&str; 21] = [
    "||", "&&", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", "(", ")", "[", "]",
    ",",
];

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    /// The text as it is written. The last token marks the end, and its text is empty.
    pub(super) text: &'a str,
    pub(super) span: Range<usize>,
    pub(super) literal: Option<Value>,
}

pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let mistake = |length: usize, message: String| Mistake::new(start..start + length, message);
        let (length, literal) = if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol))
        {
            (symbol.len(), None)
        } else if first == '"' || first == '\'' {
            let (length, value) = string(rest, first)
                .ok_or_else(|| mistake(rest.len(), "this string has no closing quote".into()))?;
            (length, Some(value))
        } else if first.is_ascii_digit() {
            let word = word(rest, &['_', '.']);
            let number =
                word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| i64::from_str_radix(hex, 16));
            let number = number.map_err(|_| {
                mistake(word.len(), format!("`{word}` is not a whole number that fits in 64 bits"))
            })?;
            (word.len(), Some(number.into()))
        } else if first.is_ascii_alphabetic() || first == '_' {
            let word = word(rest, &['_']);
            (word.len(), word.parse::<bool>().ok().map(Value::from))
        } else {
            let help = "=&|".contains(first).then(|| format!("did you mean `{first}{first}`?"));
            return Err(mistake(first.len_utf8(), format!("unexpected `{first}`")).help(help));
        };
        if tokens.len() == MAX_TOKENS {
            return Err(mistake(
                length,
                format!("the expression is over the limit of {MAX_TOKENS} names, values and operators"),
            ));
        }
        tokens.push(Token { text: &rest[..length], span: start..start + length, literal });
        rest = rest[length..].trim_start();
    }
    tokens.push(Token { text: "", span: text.len()..text.len(), literal: None });
    Ok(tokens)
}

fn word<'a>(text: &'a str, extra: &[char]) -> &'a str {
    &text[..text.find(|c: char| !c.is_ascii_alphanumeric() && !extra.contains(&c)).unwrap_or(text.len())]
}

fn string(text: &str, quote: char) -> Option<(usize, Value)> {
    let mut value = String::new();
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (at, c) if c == quote => return Some((at + 1, value.into())),
            (_, '\\') => value.push(characters.next()?.1),
            (_, c) => value.push(c),
        }
    }
}
