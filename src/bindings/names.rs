//! Makes Rust identifiers and doc comments of any text.

use std::collections::HashSet;

use heck::{ToSnakeCase, ToUpperCamelCase};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self Self \
    static struct super trait true try type typeof union unsafe unsized use virtual where while yield";

/// Snake case in ASCII. After a digit only a capitalised word starts a new word, so that `Texture2D` becomes
/// `texture2d` and `Mip2Size` becomes `mip2_size`. heck's own rule would give `texture2_d`.
fn snake_case(text: &str) -> String {
    let ascii = text.replace(|c: char| !c.is_ascii(), "_");
    let mut name = String::new();
    for piece in ascii.split_inclusive(|c: char| c.is_ascii_digit()) {
        let starts_word = match piece.as_bytes() {
            [first, second, ..] if first.is_ascii_uppercase() => second.is_ascii_lowercase(),
            _ => piece.starts_with(|c: char| !c.is_ascii_alphanumeric()),
        };
        let words = piece.to_snake_case();
        if starts_word && !name.is_empty() && !words.is_empty() {
            name.push('_');
        }
        name += &words;
    }
    name
}

/// The names of one Rust namespace. A name that is taken gets a number.
#[derive(Default)]
pub(super) struct Namespace(HashSet<String>);

impl Namespace {
    pub(super) fn avoiding<'a>(reserved: impl IntoIterator<Item = &'a str>) -> Self {
        Self(reserved.into_iter().map(String::from).collect())
    }

    pub(super) fn snake(&mut self, text: &str) -> String {
        self.unique(snake_case(text), "v", "_")
    }

    pub(super) fn camel(&mut self, text: &str) -> String {
        self.unique(snake_case(text).to_upper_camel_case(), "V", "")
    }

    /// `prefix` goes before a name that does not start with a letter, and `separator` before its number.
    fn unique(&mut self, mut name: String, prefix: &str, separator: &str) -> String {
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert_str(0, prefix);
        }
        let is_keyword = KEYWORDS.split_whitespace().any(|keyword| keyword == name);
        let mut candidate = if is_keyword { format!("{name}_") } else { name.clone() };
        let mut number = 1;
        while !self.0.insert(candidate.clone()) {
            number += 1;
            candidate = format!("{name}{separator}{number}");
        }
        candidate
    }
}

/// Text as a Markdown code span, within which nothing is a link, a tag or a test.
pub(super) fn code_span(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            '`' => shown.push('\''),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if shown.trim().is_empty() { format!("`\"{shown}\"`") } else { format!("`{shown}`") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_a_distinct_identifier() {
        let mut names = Namespace::avoiding(["runtime"]);
        let fields = ["HAS_64BIT_INDICES", "InputHDRColor", "$Globals", "type", "Type", "3D", "é", "runtime"]
            .map(|text| names.snake(text));
        assert_eq!(
            fields,
            ["has_64bit_indices", "input_hdr_color", "globals", "type_", "type_2", "v3d", "v", "runtime_2"]
        );
        assert_eq!(
            ["IsNan", "IS_NAN", "self", "8", "a\"b"].map(|text| names.camel(text)),
            ["IsNan", "IsNan2", "Self_", "V8", "AB"]
        );
    }

    #[test]
    fn a_digit_ends_a_word_only_before_a_capitalised_one() {
        for (text, snake, camel) in [
            ("Texture2D", "texture2d", "Texture2d"),
            ("Texture2DArray", "texture2d_array", "Texture2dArray"),
            ("Mip2Size", "mip2_size", "Mip2Size"),
            ("3Dee", "v3_dee", "V3Dee"),
            ("rgb10a2_", "rgb10a2", "Rgb10a2"),
            ("größe_1_2", "gr_e_1_2", "GrE12"),
        ] {
            assert_eq!(Namespace::default().snake(text), snake);
            assert_eq!(Namespace::default().camel(text), camel);
        }
    }
}
