//! HLSL text: its tokens, its declarations, and what an entry point reaches.
//!
//! This is a scanner and not a parser. It takes source files as well as preprocessed text, expands no macros,
//! and gives some answer for any input. Everything that it finds is a range of bytes in the text.

mod declarations;
mod empty_loops;
mod fingerprint;
mod reach;
mod tokens;
mod units;
mod variables;

#[cfg(feature = "cli")]
pub(crate) use declarations::DeclarationKind;
#[cfg(feature = "translate")]
pub(crate) use declarations::LineColumn;
pub(crate) use declarations::{Declaration, declarations, find_global, globals_named};
pub(crate) use empty_loops::has_empty_loop;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use reach::{Preserve, UnitSet};
#[cfg(feature = "cli")]
pub(crate) use tokens::{Token, directives};
pub(crate) use tokens::{TokenKind, directive_tokens, splice_lines, tokens, words};
pub(crate) use units::Units;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::tokens::directives;
    use super::*;

    const PIECES: [&str; 40] = [
        "{",
        "}",
        "(",
        ")",
        "[",
        "]",
        "<",
        ">",
        ";",
        ",",
        ":",
        "::",
        "=",
        "#",
        "##",
        "\"",
        "'",
        "\\",
        "\\\n",
        "\n",
        "\r",
        " ",
        "/",
        "*",
        "//",
        "/*",
        "*/",
        ".",
        "1e+",
        "é",
        "a",
        "main",
        "struct",
        "enum",
        "cbuffer",
        "namespace",
        "template",
        "operator",
        "typedef",
        "define",
    ];

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_gives_ranges_that_lie_in_it(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..40)) {
            let text = pieces.concat();
            let mut end = 0;
            for token in tokens(&text) {
                prop_assert!(end <= token.start && !token.text.is_empty());
                prop_assert_eq!(&text[token.range()], token.text);
                end = token.range().end;
            }
            for directive in directives(&text) {
                prop_assert!(directive.into_iter().all(|token| text.get(token.range()) == Some(token.text)));
            }
            for (index, declaration) in declarations(&text).iter().enumerate() {
                prop_assert!(text.get(declaration.range.clone()).is_some() && text.get(declaration.head()).is_some());
                prop_assert!(declaration.range.contains(&declaration.name.start));
                prop_assert!(declaration.parent.is_none_or(|parent| parent < index));
            }
            has_empty_loop(&text);
            if let Some(units) = Units::new(&text) {
                units.reach("main", Preserve::Interface);
                let everything = units.closure((0..units.fingerprints().len()).collect()).text();
                prop_assert_eq!(everything.split_ascii_whitespace().collect::<String>(), text.split_ascii_whitespace().collect::<String>());
            }
            prop_assert!(find_global(&text, "a").is_none_or(|position| position.line <= text.lines().count()));
        }
    }
}
