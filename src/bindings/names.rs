//! Makes Rust identifiers and doc comments of any text.

use std::collections::HashSet;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if impl in let loop \
    macro match mod move mut override priv pub ref return self Self static struct super trait true try type typeof union unsafe unsized use virtual where while yield";

/// Splits at anything but ASCII letters and digits, and where the letter case says that a word begins.
fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in
        text.split(|c: char| !c.is_ascii_alphanumeric()).map(str::as_bytes).filter(|run| !run.is_empty())
    {
        for (at, letter) in run.iter().enumerate() {
            let ends_acronym = run.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if at == 0 || letter.is_ascii_uppercase() && (run[at - 1].is_ascii_lowercase() || ends_acronym) {
                words.push(String::new());
            }
            words.last_mut().into_iter().for_each(|word| word.push(letter.to_ascii_lowercase().into()));
        }
    }
    words
}

/// The names of one Rust namespace. A name that is taken gets a number.
pub(super) struct Names(HashSet<String>);

impl Names {
    /// `reserved` is separated by spaces.
    pub(super) fn avoiding(reserved: &str) -> Self {
        Self(reserved.split(' ').map(String::from).collect())
    }

    pub(super) fn snake(&mut self, text: &str) -> String {
        self.unique(words(text).join("_"), "v", "_")
    }

    pub(super) fn camel(&mut self, text: &str) -> String {
        self.unique(words(text).iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect(), "V", "")
    }

    fn unique(&mut self, mut name: String, lead: &str, joint: &str) -> String {
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert_str(0, lead);
        }
        let first = if KEYWORDS.split_whitespace().any(|keyword| keyword == name) {
            format!("{name}_")
        } else {
            name.clone()
        };
        let mut candidates =
            std::iter::once(first).chain((2..).map(|number| format!("{name}{joint}{number}")));
        candidates.find(|candidate| self.0.insert(candidate.clone())).unwrap_or_default()
    }
}

/// Text as a Markdown code span, within which nothing is a link, a tag or a test.
pub(super) fn code(text: &str) -> String {
    let shown: String = text
        .chars()
        .flat_map(|c| if "\"'\\".contains(c) { vec![c] } else { c.escape_debug().collect() })
        .collect();
    format!("`{}`", if shown.trim().is_empty() { format!("\"{shown}\"") } else { shown.replace('`', "'") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_a_distinct_identifier() {
        let mut names = Names::avoiding("runtime");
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
}
