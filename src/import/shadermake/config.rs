//! Reads ShaderMake's config syntax.

use std::fmt;
use std::str::FromStr;

use indexmap::IndexSet;

use crate::domain::MAX_PERMUTATIONS;
use crate::import::draft::split_define;

/// How many shaders one line may become through braces that are no dimension.
const MAX_SHADERS: usize = 4096;

const OPTIONS: [(&str, &str); 9] = [
    ("-T", "--profile"),
    ("-E", "--entryPoint"),
    ("-D", "--define"),
    ("-O", "--optimization"),
    ("-o", "--output"),
    ("-s", "--outputSuffix"),
    ("-m", "--shaderModel"),
    ("", "--compilerOptionsSPIRV"),
    ("", "--compilerOptionsDXIL"),
];

/// A source with its options. Only entry points and defines still have alternatives.
#[derive(Default)]
pub(super) struct Compilation {
    pub(super) source: String,
    pub(super) stage: String,
    pub(super) entries: IndexSet<String>,
    pub(super) defines: Vec<IndexSet<String>>,
    pub(super) optimization: Option<u8>,
    pub(super) folder: Option<String>,
    pub(super) suffix: String,
    pub(super) model: Option<ShaderModel>,
    pub(super) spirv_args: Vec<String>,
    pub(super) dxil_args: Vec<String>,
}

/// The open `#if`s, each with whether its present branch is taken.
#[derive(Default)]
pub(super) struct Conditions(Vec<bool>);

impl Conditions {
    pub(super) fn are_all_taken(&self) -> bool {
        self.0.iter().all(|taken| *taken)
    }

    pub(super) fn depth(&self) -> usize {
        self.0.len()
    }

    /// Carries out a directive, given the text after its `#`.
    pub(super) fn follow(&mut self, directive: &str, defines: &[String]) -> Result<(), String> {
        let words: Vec<&str> = directive.split("//").next().unwrap_or_default().split_whitespace().collect();
        match words[..] {
            ["if", number @ ("0" | "1")] => self.0.push(number == "1"),
            ["ifdef", name] => self.0.push(defines.iter().any(|define| split_define(define).0 == name)),
            ["else", ..] => *self.0.last_mut().ok_or("this `#else` has no `#if`")? ^= true,
            ["endif", ..] => drop(self.0.pop().ok_or("this `#endif` has no `#if`")?),
            _ if !self.are_all_taken() && !words.first().is_some_and(|word| word.contains("if")) => {}
            _ => {
                return Err("ShaderMake has only `#ifdef NAME`, `#if 0`, `#if 1`, `#else` and `#endif`, and a comment starts with `//`".into());
            }
        }
        Ok(())
    }
}

/// The compilations that one line stands for. ShaderMake expands braces as plain text, so they may hold any part
/// of the line.
pub(super) fn compilations(line: &str) -> Result<Vec<Compilation>, String> {
    let mut compilations = Vec::new();
    let mut pending = vec![line.to_owned()];
    while let Some(line) = pending.pop() {
        let words = words(&line)?;
        match (0..words.len()).find(|&at| words[at].contains('{') && !is_dimension(&words, at)) {
            Some(at) => {
                let (before, after) = (words[..at].join(" "), words[at + 1..].join(" "));
                let choices = alternatives(words[at])?;
                pending.extend(choices.iter().rev().map(|choice| format!("{before} {choice} {after}")));
            }
            None if words.is_empty() => {}
            None => compilations.push(compilation(&words)?),
        }
        if compilations.len() + pending.len() > MAX_SHADERS {
            return Err(format!("this line makes more shaders than the limit of {MAX_SHADERS}"));
        }
    }
    Ok(compilations)
}

/// Whether a word's braces vary only a define or the entry point, and not the options around it.
fn is_dimension(words: &[&str], at: usize) -> bool {
    let in_word = option(words[at]).map(|(name, _)| name);
    let earlier = || option(words[..at].last()?).filter(|(_, value)| value.is_none()).map(|(name, _)| name);
    let is_one_word = |choice: &String| self::words(choice).is_ok_and(|words| words.len() <= 1);
    matches!(earlier().or(in_word), Some("--define" | "--entryPoint"))
        && alternatives(words[at]).is_ok_and(|choices| choices.iter().all(is_one_word))
}

/// Splits at blanks outside quotes and braces, up to a comment. These are not a shell's rules: in a config a
/// backslash separates folders, and a single quote is a plain character.
fn words(mut line: &str) -> Result<Vec<&str>, String> {
    let mut words = Vec::new();
    loop {
        line = line.trim_start();
        if line.is_empty() || line.starts_with("//") {
            return Ok(words);
        }
        let (mut in_quotes, mut in_braces) = (false, false);
        let end = line.find(|c: char| {
            in_quotes ^= c == '"';
            in_braces = c == '{' || in_braces && c != '}';
            c.is_whitespace() && !in_quotes && !in_braces
        });
        if in_quotes || in_braces {
            return Err(format!("a `{}` is not closed", if in_quotes { '"' } else { '{' }));
        }
        let (word, rest) = line.split_at(end.unwrap_or(line.len()));
        words.push(word);
        line = rest;
    }
}

/// Every text that a word's braces stand for.
fn alternatives(mut word: &str) -> Result<IndexSet<String>, String> {
    let mut texts = vec![String::new()];
    while let Some((before, rest)) = word.split_once('{') {
        let (choices, after) = rest.split_once('}').ok_or("a `{` is not closed")?;
        if choices.contains('{') {
            return Err("braces cannot be nested".into());
        }
        if texts.len() * choices.split(',').count() > MAX_PERMUTATIONS {
            return Err(format!("these braces pass the limit of {MAX_PERMUTATIONS} permutations"));
        }
        let longer = |text| choices.split(',').map(move |choice| format!("{text}{before}{}", choice.trim()));
        texts = texts.iter().flat_map(longer).collect();
        word = after;
    }
    Ok(texts.into_iter().map(|text| text + word).collect())
}

/// An option's long name, and its value if the word holds that too.
fn option(word: &str) -> Option<(&'static str, Option<&str>)> {
    OPTIONS.iter().find_map(|&(short, long)| {
        let value = match word.strip_prefix(long) {
            Some("") => "",
            Some(rest) => rest.strip_prefix('=')?,
            None => word.strip_prefix(short).filter(|_| !short.is_empty())?,
        };
        Some((long, Some(value).filter(|value| !value.is_empty())))
    })
}

fn compilation(words: &[&str]) -> Result<Compilation, String> {
    let mut words = words.iter().map(|word| word.replace('"', ""));
    let source = words.next().unwrap_or_default().replace('\\', "/");
    let mut compilation = Compilation { source, ..Compilation::default() };
    while let Some(word) = words.next() {
        let Some((name, value)) = option(&word) else {
            let shorts = OPTIONS.map(|(short, _)| short).join(" ");
            return Err(format!(
                "`{word}` is not an option; a line is a file and then any of {}",
                shorts.trim()
            ));
        };
        let value = value.map(String::from).or_else(|| words.next());
        let value = value.ok_or_else(|| format!("`{word}` needs a value"))?;
        let args = value.split_whitespace().map(String::from);
        match name {
            "--profile" => compilation.stage = value,
            "--entryPoint" => compilation.entries = alternatives(&value)?,
            "--define" => compilation.defines.push(alternatives(&value)?),
            "--optimization" => {
                let level = value.parse().map_err(|_| format!("`{value}` is not a level from 0 to 3"))?;
                compilation.optimization = Some(level);
            }
            "--output" => compilation.folder = Some(value),
            "--outputSuffix" => compilation.suffix = value,
            "--shaderModel" => compilation.model = Some(value.parse()?),
            "--compilerOptionsSPIRV" => compilation.spirv_args.extend(args),
            _ => compilation.dxil_args.extend(args),
        }
    }
    if compilation.stage.is_empty() {
        return Err("this line needs a stage, such as `-T cs`".into());
    }
    Ok(compilation)
}

/// A shader model, written as `6_5`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct ShaderModel {
    pub(super) major: u8,
    pub(super) minor: u8,
}

impl FromStr for ShaderModel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(major, minor): (&str, &str)| {
            Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
        };
        text.split_once(['_', '.'])
            .and_then(parse)
            .ok_or_else(|| format!("`{text}` is not a shader model such as 6_5"))
    }
}

impl fmt::Display for ShaderModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.major, self.minor)
    }
}
