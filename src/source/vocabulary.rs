//! The words of some source text, which bound what its preprocessing can depend on.
//!
//! Comments, strings and skipped branches all count, so every answer errs towards "yes".

use std::collections::HashSet;

#[derive(Debug, Default)]
pub(crate) struct Vocabulary {
    words: HashSet<Box<str>>,
    defined: HashSet<Box<str>>,
    pastes: bool,
    /// A comment stands between `define` and its name.
    defines_unknown_name: bool,
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !is_word_character(c)).filter(|word| !word.is_empty())
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Joins the lines that end in a backslash, which DXC lets blanks follow.
pub(super) fn splice_lines(text: &str) -> String {
    let mut spliced = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        spliced.push_str(line.trim_ascii_end().strip_suffix('\\').unwrap_or(line));
    }
    spliced
}

impl Vocabulary {
    pub(crate) fn of(text: &str) -> Self {
        let text = splice_lines(text);
        let distinct: HashSet<&str> = words(&text).collect();
        let mut vocabulary = Self {
            words: distinct.into_iter().map(Box::from).collect(),
            pastes: text.contains("##") || text.contains("%:%:"),
            ..Self::default()
        };
        for (at, directive) in text.match_indices("define") {
            let rest = text[at + directive.len()..].trim_ascii_start();
            vocabulary.defines_unknown_name |= rest.starts_with("/*");
            vocabulary.defined.extend(rest.split(|c| !is_word_character(c)).next().map(Box::from));
        }
        vocabulary
    }

    /// Whether the texts hold `name`, or pieces that `##` could join into it.
    pub(crate) fn may_use(texts: &[&Self], name: &str) -> bool {
        let has = |word: &str| texts.iter().any(|text| text.words.contains(word));
        if has(name) || !name.is_ascii() {
            return true;
        }
        if !texts.iter().any(|text| text.pastes) {
            return false;
        }
        // Numbers also come from `__LINE__` and other built-in macros.
        let is_piece = |piece: &str| has(piece) || piece.bytes().all(|byte| byte.is_ascii_digit());
        let mut joints = vec![0];
        for end in 1..=name.len() {
            if joints.iter().any(|&start| is_piece(&name[start..end])) {
                joints.push(end);
            }
        }
        joints.last() == Some(&name.len())
    }

    /// Whether the texts may `#define` `name`.
    pub(crate) fn may_define(texts: &[&Self], name: &str) -> bool {
        texts.iter().any(|text| text.defines_unknown_name || text.defined.contains(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_use(text: &str, name: &str) -> bool {
        Vocabulary::may_use(&[&Vocabulary::of(text)], name)
    }

    #[test]
    fn a_name_counts_as_a_whole_word() {
        assert!(may_use("#if USE_FOG", "USE_FOG"));
        assert!(!may_use("#if USE_FOG_2 || USE_ || FOG", "USE_FOG"));
    }

    #[test]
    fn spliced_and_pasted_names_count() {
        assert!(may_use("#if USE_\\  \nFOG", "USE_FOG"));
        assert!(may_use("#define ON(x) USE_##x\nON(FOG)", "USE_FOG"));
        assert!(may_use("#define AT(x) LINE_##x", "LINE_12"));
        assert!(!may_use("#define ON(x) USE_##x\nON(RAIN)", "USE_FOG"));
    }

    #[test]
    fn definitions_are_told_from_uses() {
        let may_define = |text| Vocabulary::may_define(&[&Vocabulary::of(text)], "ORDER");
        assert!(may_define("#  define \\\n ORDER row_major") && may_define("#define /* which */ ORDER"));
        assert!(!may_define("#define OTHER ORDER"));
    }
}
