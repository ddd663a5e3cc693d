//! Works out the wave sizes that a kernel must be right at.
//!
//! DXC leaves `[WaveSize]` out of SPIR-V, so it is read from the preprocessed text.

use std::ops::RangeInclusive;

use crate::domain::Expr;
use crate::hlsl::{self, Declaration, TokenKind};
use crate::manifest::WAVE_SIZES;
use crate::reflection::Reflection;

/// In lower case. DXC takes an attribute in any letter case.
pub(super) const ATTRIBUTE: &str = "wavesize";
const DEFAULT_SIZES: [u32; 4] = [8, 16, 32, 64];
/// How many constants may be defined in terms of one another.
const MOST_DEPTH: usize = 8;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "hlslkit cannot work out the numbers in `[WaveSize({0})]`\n\
     write them as plain numbers, or give the shader `wave_sizes` in the manifest"
)]
pub(super) struct UnknownWaveSize(String);

pub(super) fn has_wave_operations(reflection: &Reflection) -> bool {
    reflection.capabilities.iter().any(|name| name.starts_with("GroupNonUniform"))
}

/// The attribute narrows the setting. It is binding, so it holds alone where the two have no size in common.
pub(super) fn choose(setting: Option<&[u32]>, attribute: Option<RangeInclusive<u32>>) -> Vec<u32> {
    let is_allowed = |size: &u32| attribute.as_ref().is_none_or(|range| range.contains(size));
    let common: Vec<u32> = setting.unwrap_or(&DEFAULT_SIZES).iter().copied().filter(is_allowed).collect();
    if common.is_empty() { WAVE_SIZES.into_iter().filter(is_allowed).collect() } else { common }
}

/// The sizes that the `[WaveSize]` of the function `entry` allows, if it has one.
pub(super) fn attribute_of(
    preprocessed: &str,
    entry: &str,
) -> Result<Option<RangeInclusive<u32>>, UnknownWaveSize> {
    let constants = GlobalConstants { text: preprocessed, declarations: hlsl::declarations(preprocessed) };
    for function in &constants.declarations {
        if function.name.text != entry || function.parent.is_some() {
            continue;
        }
        let words = spellings(&preprocessed[function.range.start..function.name.start]);
        let is_start = |pair: &[&str]| pair[0].eq_ignore_ascii_case(ATTRIBUTE) && pair[1] == "(";
        let Some(start) = words.windows(2).position(is_start) else { continue };
        let arguments = expression_list(&words[start + 2..]);
        let number = |words: &[&str]| u32::try_from(constants.evaluate(words, 0)?).ok();
        // A third argument is the size that the kernel prefers, which rules none out.
        let range = match arguments[..] {
            [only] => number(only).map(|size| size..=size),
            [least, most, ..] => number(least).zip(number(most)).map(|(least, most)| least..=most),
            [] => None,
        };
        let range = range.filter(|range| WAVE_SIZES.iter().any(|size| range.contains(size)));
        return range.map(Some).ok_or_else(|| UnknownWaveSize(arguments.join(&", ").concat()));
    }
    Ok(None)
}

fn spellings(text: &str) -> Vec<&str> {
    hlsl::tokens(text).filter(|token| token.kind != TokenKind::Directive).map(|token| token.text).collect()
}

/// Splits words at their outer commas. The list ends at a `;`, or at a bracket that it did not open.
fn expression_list<'a>(words: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let (mut expressions, mut start, mut depth) = (Vec::new(), 0, 0);
    for (index, word) in words.iter().enumerate() {
        match *word {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            "," if depth == 0 => {
                expressions.push(&words[start..index]);
                start = index + 1;
            }
            ")" | ";" | "}" => {
                expressions.push(&words[start..index]);
                break;
            }
            _ => {}
        }
    }
    expressions
}

struct GlobalConstants<'a> {
    text: &'a str,
    declarations: Vec<Declaration<'a>>,
}

impl GlobalConstants<'_> {
    /// Takes whole numbers, global constants, casts, and the operators of the manifest's expressions.
    fn evaluate(&self, words: &[&str], depth: usize) -> Option<i64> {
        let mut text = String::new();
        for word in words {
            match word.chars().next()? {
                _ if ["int", "uint"].contains(word) => {}
                '0'..='9' => text += word.trim_end_matches(['u', 'U', 'l', 'L']),
                first if first.is_alphabetic() || first == '_' => {
                    text += &format!("({})", self.value_of(word, depth)?)
                }
                _ => text += word,
            }
        }
        // A cast such as `(uint)` has left its brackets behind.
        Expr::parse(&text.replace("()", "")).ok()?.number(&|_| 0.into()).ok()
    }

    fn value_of(&self, name: &str, depth: usize) -> Option<i64> {
        let constant = hlsl::globals_named(&self.declarations, name).next().filter(|_| depth < MOST_DEPTH)?;
        let words = spellings(&self.text[constant.name.start..constant.range.end]);
        let [_, "=", initialiser @ ..] = &words[..] else { return None };
        self.evaluate(expression_list(initialiser).first()?, depth + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_attribute_of_the_entry_point_is_read_in_every_form() {
        let read = |attributes: &str| {
            let text = format!(
                "static const uint A = 8u, B = A * (uint)2; static const int Loop = Loop;
                 [WaveSize(128)] void other() {{}}
                 {attributes} void main(uint WaveSize) {{}}"
            );
            attribute_of(&text, "main")
        };
        assert_eq!(read("[numthreads(1, 1, 1)]"), Ok(None));
        assert_eq!(read("[numthreads(1, 1, 1)] [WaveSize(32)]"), Ok(Some(32..=32)));
        assert_eq!(read("[wavesize ( (0x10) ,\n#line 7\n64U, 32)]"), Ok(Some(16..=64)));
        assert_eq!(read("[WaveSize(A, A > 4 ? B * 2 : 8)]"), Ok(Some(8..=32)));
        assert_eq!(read("[WaveSize(Loop, 32)]"), Err(UnknownWaveSize("Loop, 32".into())));
    }

    #[test]
    fn the_attribute_narrows_the_setting() {
        assert_eq!(choose(None, None), [8, 16, 32, 64]);
        assert_eq!(choose(None, Some(32..=128)), [32, 64]);
        assert_eq!(choose(None, Some(128..=128)), [128]);
        assert_eq!(choose(Some(&[4, 32]), Some(4..=16)), [4]);
        assert_eq!(choose(Some(&[32]), Some(64..=128)), [64, 128]);
    }
}
