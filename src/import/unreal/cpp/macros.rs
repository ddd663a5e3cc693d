//! Expands macros.

use std::collections::HashMap;

use super::Doubt;
use super::lexer::{CppToken, closing, spell};

const MAX_NESTING: usize = 64;
/// How many tokens the macros of one file may read and produce.
const MAX_TOKENS: usize = 4_000_000;

pub(super) struct Macro<'a> {
    parameters: Option<Vec<String>>,
    body: Vec<CppToken<'a>>,
}

impl<'a> Macro<'a> {
    /// `tokens` are those after the macro's name in its `#define`.
    pub(super) fn new(tokens: &[CppToken<'a>]) -> Self {
        let has_parameters = tokens.first().is_some_and(|open| open.text == "(" && !open.follows_blank);
        match closing(tokens.iter(), ["(", ")"]).filter(|_| has_parameters) {
            Some(end) => {
                let names = tokens[1..end].split(|token| token.text == ",").filter(|name| !name.is_empty());
                let parameters = names.map(|name| spell(name).replace("...", "__VA_ARGS__")).collect();
                Self { parameters: Some(parameters), body: tokens[end + 1..].into() }
            }
            None => Self { parameters: None, body: tokens.into() },
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Definition<'a> {
    /// `None` after `#undef`.
    pub(super) text: Option<&'a Macro<'a>>,
    /// Why a compiler may have another definition.
    pub(super) doubt: Option<String>,
}

pub(super) struct Macros<'a> {
    prelude: &'a HashMap<&'a str, Definition<'a>>,
    pub(super) defined: HashMap<&'a str, Definition<'a>>,
    /// The uses of doubtful macros.
    pub(super) doubts: Vec<Doubt>,
    spent: usize,
}

impl<'a> Macros<'a> {
    pub(super) fn new(prelude: &'a HashMap<&'a str, Definition<'a>>) -> Self {
        Self { prelude, defined: HashMap::new(), doubts: Vec::new(), spent: 0 }
    }

    /// The prelude wins, so that a tree which holds the engine's own macros reads like any other.
    pub(super) fn get(&self, name: &str) -> Option<&Definition<'a>> {
        self.prelude.get(name).or_else(|| self.defined.get(name))
    }

    pub(super) fn expand(&mut self, tokens: Vec<CppToken<'a>>) -> Vec<CppToken<'a>> {
        self.expand_within(tokens, &[], 0)
    }

    fn expand_within(
        &mut self,
        mut pending: Vec<CppToken<'a>>,
        outer: &[&'a Macro<'a>],
        depth: usize,
    ) -> Vec<CppToken<'a>> {
        let mut done = Vec::with_capacity(pending.len());
        // A macro is not expanded within its own text. That text lasts until `pending` is back at the length which
        // is stored here with the macro.
        let mut active: Vec<(&Macro, usize)> = outer.iter().map(|enclosing| (*enclosing, 0)).collect();
        pending.reverse();
        while let Some(token) = pending.pop() {
            let definition = token.is_word().then(|| self.get(&token.text)).flatten();
            let Some(Definition { text: Some(found), doubt }) = definition.cloned() else {
                done.push(token);
                continue;
            };
            active.retain(|(_, length)| *length <= pending.len());
            let is_uncalled =
                found.parameters.is_some() && pending.last().is_none_or(|next| next.text != "(");
            if is_uncalled
                || self.spent > MAX_TOKENS
                || active.iter().any(|(enclosing, _)| std::ptr::eq(*enclosing, found))
            {
                done.push(token);
                continue;
            }
            let length = found
                .parameters
                .as_ref()
                .map_or(Some(0), |_| Some(closing(pending.iter().rev(), ["(", ")"])? + 1));
            let mut call = pending.split_off(pending.len() - length.unwrap_or(pending.len()));
            call.reverse();
            let outer: Vec<&Macro> = active.iter().map(|(enclosing, _)| *enclosing).collect();
            let mut text = self.substitute(found, &arguments(&call, found), &outer, depth);
            self.spent += call.len() + text.len() + active.len();
            let lines = token.line..=token.line;
            if self.spent > MAX_TOKENS || depth == MAX_NESTING || length.is_none() {
                self.spent = MAX_TOKENS + 1;
                let message = format!(
                    "cannot expand `{}` or any later macro: it is not closed, too deep or too long",
                    token.text
                );
                self.doubts.push(Doubt { lines: lines.clone(), message, is_always_reported: true });
            }
            self.doubts.extend(doubt.map(|message| Doubt { lines, message, is_always_reported: false }));
            for expanded in &mut text {
                expanded.line = token.line;
            }
            if let Some(first) = text.first_mut() {
                first.follows_blank = true;
            }
            active.push((found, pending.len()));
            pending.extend(text.into_iter().rev());
        }
        done
    }

    fn substitute(
        &mut self,
        found: &Macro<'a>,
        arguments: &[&[CppToken<'a>]],
        outer: &[&'a Macro<'a>],
        depth: usize,
    ) -> Vec<CppToken<'a>> {
        let argument = |token: &CppToken| {
            let position = found.parameters.as_ref()?.iter().position(|name| token.text == *name)?;
            Some(arguments.get(position).copied().unwrap_or_default())
        };
        let is = |at: usize, text: &str| found.body.get(at).is_some_and(|token| token.text == text);
        let mut text: Vec<CppToken> = Vec::new();
        let mut last_start = 0;
        for (at, token) in
            found.body.iter().enumerate().filter(|(_, token)| token.text != "#" && token.text != "##")
        {
            let before = at.wrapping_sub(1);
            let mut piece = match argument(token) {
                Some(given) if is(before, "#") => {
                    let quoted = spell(given).replace('\\', r"\\").replace('"', "\\\"");
                    vec![CppToken { text: format!("\"{quoted}\"").into(), ..token.clone() }]
                }
                Some(given) if is(before, "##") || is(at + 1, "##") || depth == MAX_NESTING => given.to_vec(),
                Some(given) => self.expand_within(given.to_vec(), outer, depth + 1),
                None => vec![token.clone()],
            };
            if let Some(first) = piece.first_mut() {
                first.follows_blank = token.follows_blank;
            }
            match text[last_start..].last_mut().filter(|left| is(before, "##") && left.text != ",") {
                Some(left) if !piece.is_empty() => {
                    left.text.to_mut().push_str(&piece.remove(0).text);
                    self.spent += left.text.len();
                }
                Some(_) => {}
                None => last_start = text.len(),
            }
            text.extend(piece);
            if text.len() > MAX_TOKENS {
                break;
            }
        }
        text
    }
}

/// Splits a call, with its parentheses, into arguments. The last parameter gets all that is left.
fn arguments<'t, 'a>(call: &'t [CppToken<'a>], found: &Macro) -> Vec<&'t [CppToken<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &CppToken| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0 && token.text == ","
    };
    let inside = call.get(1..call.len().saturating_sub(1)).unwrap_or_default();
    inside.splitn(found.parameters.as_ref().map_or(0, Vec::len), is_separator).collect()
}
