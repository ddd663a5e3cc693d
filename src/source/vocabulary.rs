//! The words of some source text, which bound what its preprocessing can depend on.
//!
//! Strings and skipped branches count too, so every answer errs towards "yes".

use rustc_hash::FxHashSet;

use crate::hlsl::{TokenKind, directive_tokens, splice_lines, tokens, words};

type Words = FxHashSet<Box<str>>;

#[derive(Debug, Default)]
pub(crate) struct Vocabulary {
    all: Words,
    /// All words but those that stand only in a comment, or in a condition that guards no directive.
    expandable: Words,
    defined: Words,
    pastes: bool,
}

fn add_words(set: &mut Words, text: &str) {
    for word in words(&splice_lines(text)) {
        if !set.contains(word) {
            set.insert(word.into());
        }
    }
}

impl Vocabulary {
    pub(crate) fn of(text: &str) -> Self {
        let spliced = splice_lines(text);
        let mut vocabulary =
            Self { pastes: spliced.contains("##") || spliced.contains("%:%:"), ..Self::default() };
        add_words(&mut vocabulary.all, &spliced);
        // Each open `#if` has its conditions here, until a directive turns up under them.
        let mut conditions: Vec<Vec<&str>> = Vec::new();
        for token in tokens(text) {
            if token.kind != TokenKind::Directive {
                add_words(&mut vocabulary.expandable, token.text);
                continue;
            }
            let mut rest = directive_tokens(text, token).map(|token| token.spelling());
            match rest.next().as_deref() {
                Some("if" | "ifdef" | "ifndef") => conditions.push(vec![token.text]),
                Some("elif") => {
                    if let Some(open) = conditions.last_mut() {
                        open.push(token.text);
                    }
                }
                Some("else") => {}
                Some("endif") => drop(conditions.pop()),
                name => {
                    if matches!(name, Some("define" | "undef")) {
                        vocabulary.defined.extend(rest.next().map(Box::from));
                    }
                    for text in conditions.iter_mut().flat_map(std::mem::take).chain([token.text]) {
                        add_words(&mut vocabulary.expandable, text);
                    }
                }
            }
        }
        vocabulary
    }

    /// The vocabulary of macros that the command line defines.
    pub(crate) fn of_macro_texts<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut vocabulary = Self::default();
        for text in texts {
            vocabulary.pastes |= text.contains("##") || text.contains("%:%:");
            add_words(&mut vocabulary.all, text);
        }
        Self { expandable: vocabulary.all.clone(), ..vocabulary }
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.all.contains(word)
    }

    /// Whether the texts may name this macro.
    pub(crate) fn may_use(texts: &[&Self], name: &str) -> bool {
        may_spell(texts, name, |text| &text.all)
    }

    /// Whether this macro may be expanded in code, or may decide how another macro is defined.
    pub(crate) fn may_expand(texts: &[&Self], name: &str) -> bool {
        may_spell(texts, name, |text| &text.expandable)
    }

    /// Whether the texts may `#define` or `#undef` this macro.
    pub(crate) fn may_define(texts: &[&Self], name: &str) -> bool {
        texts.iter().any(|text| text.defined.contains(name))
    }
}

/// Whether the chosen words hold `name`, or pieces that `##` could join into it.
fn may_spell(texts: &[&Vocabulary], name: &str, choose: fn(&Vocabulary) -> &Words) -> bool {
    let has = |word: &str| texts.iter().any(|text| choose(text).contains(word));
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

    #[test]
    fn a_condition_bears_on_expansion_only_if_it_guards_a_directive() {
        let text = "#if A\nB\n#endif\n#if C\n#elif D\n#if E\n#define F G\n#endif\n#elif H\n#endif // I";
        let vocabulary = Vocabulary::of(text);
        let expandable =
            "A B C D E F G H I".split(' ').filter(|name| Vocabulary::may_expand(&[&vocabulary], name));
        assert_eq!(expandable.collect::<String>(), "BCDEFG");
    }
}
