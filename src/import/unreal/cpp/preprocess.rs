//! Follows a file's directives. Only the macros of an included file count here; its text is read separately.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::lexer::{self, CppToken, spell};
use super::macros::{Definition, Macro, Macros};
use super::{Doubt, FileSummary};
use crate::Value;
use crate::domain::Expr;
use crate::import::unreal::tree::SourceTree;

enum Directive<'a> {
    /// `#define`, or with `None` `#undef`.
    Define(String, Option<Macro<'a>>),
    Include(usize),
    /// `#ifndef X` before `#define X`. This is a guard or a default, so an undefined `X` raises no doubt.
    Default(String),
    If(Vec<CppToken<'a>>),
    /// `#else` is `#elif 1`.
    Elif(Vec<CppToken<'a>>),
    Endif,
    Other,
}

/// A directive with its first and last line.
type Line<'a> = (Directive<'a>, usize, usize);

pub(super) struct Preprocessor<'a> {
    tree: &'a SourceTree,
    prelude: Vec<Line<'a>>,
    files: Vec<OnceLock<Vec<Line<'a>>>>,
}

/// An `#if` that has not ended.
struct OpenCondition {
    line: usize,
    is_active: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
    doubt: Option<String>,
}

/// The macros that every file starts with.
pub(super) type Predefined<'a> = HashMap<&'a str, Definition<'a>>;

impl<'a> Preprocessor<'a> {
    pub(super) fn new(tree: &'a SourceTree, prelude: &'a str) -> Self {
        let files = tree.files.iter().map(|_| OnceLock::new()).collect();
        Self { tree, prelude: directives(prelude, |_| None), files }
    }

    fn lines(&self, file: usize) -> &[Line<'a>] {
        let tree = self.tree;
        self.files[file].get_or_init(|| directives(&tree.files[file].text, |name| tree.included(file, name)))
    }

    pub(super) fn predefined(&'a self) -> Predefined<'a> {
        let define = |(directive, ..): &'a Line| match directive {
            Directive::Define(name, text) => {
                Some((name.as_str(), Definition { text: text.as_ref(), doubt: None }))
            }
            _ => None,
        };
        self.prelude.iter().filter_map(define).collect()
    }

    /// The tokens that a compiler would see of the file's own text.
    pub(super) fn run(
        &'a self,
        file: usize,
        predefined: &'a Predefined<'a>,
        summary: &mut FileSummary,
    ) -> Vec<CppToken<'a>> {
        let mut macros = Macros::new(predefined);
        let mut entered = HashSet::from([file]);
        let mut groups: Vec<OpenCondition> = Vec::new();
        let mut tokens = lexer::tokens(&self.tree.files[file].text).peekable();
        let (mut waiting, mut done) = (Vec::new(), Vec::new());
        for line @ (directive, first, last) in self.lines(file) {
            let is_active = groups.last().is_none_or(|group| group.is_active);
            while let Some(token) = tokens.next_if(|token| token.line <= *last) {
                if token.line < *first && is_active {
                    waiting.push(token);
                } else if token.line < *first && may_declare_shader(&token.text) {
                    let doubts = groups.iter().filter_map(|group| Some((group.line, group.doubt.clone()?)));
                    let reported =
                        |(line, message)| Doubt { lines: line..=line, message, is_always_reported: true };
                    summary.doubts.extend(doubts.map(reported).take(1));
                }
            }
            // A macro's arguments may hold an `#if`, so text is expanded only when the macros are about to change.
            if matches!(directive, Directive::Define(..) | Directive::Include(_)) {
                done.extend(macros.expand(std::mem::take(&mut waiting)));
            }
            if let (Directive::Endif, Some(OpenCondition { line, doubt: Some(message), .. })) =
                (directive, groups.last())
            {
                summary.doubts.push(Doubt {
                    lines: *line..=*last,
                    message: message.clone(),
                    is_always_reported: false,
                });
            }
            if let Some(included) = follow(line, &mut groups, &mut macros) {
                summary.includes.push(included);
                self.include_macros(included, &mut entered, &mut macros);
            }
        }
        waiting.extend(tokens);
        done.extend(macros.expand(waiting));
        summary.doubts.append(&mut macros.doubts);
        done
    }

    fn include_macros(&'a self, file: usize, entered: &mut HashSet<usize>, macros: &mut Macros<'a>) {
        let mut enter = |file: usize| entered.insert(file).then(|| (self.lines(file).iter(), Vec::new()));
        let mut open = Vec::from_iter(enter(file));
        while let Some((lines, groups)) = open.last_mut() {
            match lines.next().map(|line| follow(line, groups, macros)) {
                Some(included) => open.extend(included.and_then(&mut enter)),
                None => drop(open.pop()),
            }
        }
    }
}

/// Whether code with this word may declare a whole shader or a mount.
pub(super) fn may_declare_shader(word: &str) -> bool {
    word.contains("IMPLEMENT") && word.contains("SHADER") || word == "AddShaderSourceDirectoryMapping"
}

/// Carries out a directive. For an `#include` it only returns the file.
fn follow<'a>(
    (directive, line, _): &'a Line<'a>,
    groups: &mut Vec<OpenCondition>,
    macros: &mut Macros<'a>,
) -> Option<usize> {
    let is_active = groups.last().is_none_or(|group| group.is_active);
    match directive {
        Directive::Define(name, text) if is_active => {
            let doubt = groups.iter().find_map(|group| group.doubt.clone());
            macros.defined.insert(name, Definition { text: text.as_ref(), doubt });
        }
        Directive::Include(file) if is_active => return Some(*file),
        Directive::Default(name) => {
            let holds = is_active && macros.get(name).is_none_or(|known| known.text.is_none());
            groups.push(OpenCondition {
                line: *line,
                is_active: holds,
                is_settled: holds || !is_active,
                doubt: None,
            });
        }
        Directive::If(condition) | Directive::Elif(condition) => {
            if let Directive::If(_) = directive {
                groups.push(OpenCondition {
                    line: *line,
                    is_active: false,
                    is_settled: !is_active,
                    doubt: None,
                });
            }
            let group = groups.last_mut()?;
            let (holds, doubt) =
                if group.is_settled { (false, None) } else { evaluate_condition(condition, macros) };
            group.is_active = holds;
            group.is_settled |= holds;
            group.doubt = group.doubt.take().or(doubt);
        }
        Directive::Endif => drop(groups.pop()),
        Directive::Define(..) | Directive::Include(_) | Directive::Other => {}
    }
    None
}

/// Whether a condition holds, and why a compiler may disagree.
fn evaluate_condition<'a>(condition: &[CppToken<'a>], macros: &mut Macros<'a>) -> (bool, Option<String>) {
    let mut tokens = condition.to_vec();
    let mut doubt = None;
    for at in (0..tokens.len()).filter(|&at| condition[at].text == "defined") {
        tokens[at].text = "".into();
        let Some(name) = tokens[at + 1..].iter_mut().find(|token| token.is_word()) else { continue };
        // A name that nothing defines stays, to be noticed below.
        if let Some(known) = macros.get(&name.text) {
            doubt = doubt.or(known.doubt.clone());
            name.text = if known.text.is_some() { "1" } else { "0" }.into();
        }
    }
    let earlier_doubts = macros.doubts.len();
    let mut tokens = macros.expand(tokens);
    doubt = doubt.or(macros.doubts.drain(earlier_doubts..).next().map(|doubt| doubt.message));
    for number in tokens.iter_mut().filter(|token| token.text.starts_with(|c: char| c.is_ascii_digit())) {
        number.text = number.text.trim_end_matches(['u', 'U', 'l', 'L']).to_owned().into();
    }
    let unknown = Cell::new(None);
    let result = Expr::parse(&spell(&tokens)).and_then(|expr| {
        let number = expr.number(&|name| {
            unknown.set(unknown.get().or(Some(name)));
            Value::Int(0)
        })?;
        Ok((number != 0, unknown.get().map(|name| expr.names()[name].0.clone())))
    });
    match result {
        Ok((holds, Some(name))) => (
            holds,
            Some(format!("read with `{name}` undefined; if Unreal defines it, pass `-D {name}=VALUE`")),
        ),
        Ok((holds, None)) => (holds, doubt),
        Err(_) => (false, Some(format!("cannot work out `#if {}`, and read it as false", spell(condition)))),
    }
}

fn directives<'a>(text: &'a str, find: impl Fn(&str) -> Option<usize>) -> Vec<Line<'a>> {
    let mut tokens = lexer::tokens(text).peekable();
    let mut lines: Vec<Line> = Vec::new();
    while let Some(hash) = tokens.find(|token| token.starts_line && token.text == "#") {
        let words: Vec<CppToken> =
            std::iter::from_fn(|| tokens.next_if(|token| !token.starts_line)).collect();
        let last = words.last().unwrap_or(&hash).line;
        let (keyword, rest) = words.split_first().map_or(("", &[][..]), |(first, rest)| (&first.text, rest));
        let name = rest.first().map(|name| name.text.to_string()).unwrap_or_default();
        let after = |start: &'a str| lexer::tokens(start).chain(rest.iter().cloned()).collect();
        let directive = match keyword {
            "define" => {
                if let Some((earlier, ..)) = lines.last_mut()
                    && let Directive::If(condition) = earlier
                    && spell(condition).replace(['(', ')', ' '], "").strip_prefix("!defined") == Some(&name)
                {
                    *earlier = Directive::Default(name.clone());
                }
                Directive::Define(name, Some(Macro::new(rest.get(1..).unwrap_or_default())))
            }
            "undef" => Directive::Define(name, None),
            "include" if let Some(file) = find(spell(rest).trim_matches(['"', '<', '>'])) => {
                Directive::Include(file)
            }
            "if" => Directive::If(rest.into()),
            "ifdef" => Directive::If(after("defined")),
            "ifndef" => Directive::If(after("!defined")),
            "elif" => Directive::Elif(rest.into()),
            "else" => Directive::Elif(lexer::tokens("1").collect()),
            "endif" => Directive::Endif,
            _ => Directive::Other,
        };
        lines.push((directive, hash.line, last));
    }
    lines
}
