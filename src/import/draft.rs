//! A manifest in the making, and its text.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{Gap, ImportError, Origin};
use crate::diagnostic::Diagnostic;
use crate::files::{self, folder_of};
use crate::manifest::{Manifest, ManifestError};

/// Keys, each with its value as TOML.
pub(super) type Table = Vec<(String, String)>;

pub(super) struct Draft {
    path: PathBuf,
    folder: PathBuf,
    pub(super) notes: Vec<String>,
    /// Those that belong to no one shader.
    pub(super) gaps: Vec<Gap>,
    pub(super) compile: Table,
    pub(super) mounts: Table,
    pub(super) shaders: Vec<Section>,
}

/// One shader's tables.
pub(super) struct Section {
    /// The names that would suit it, best first.
    pub(super) names: Vec<String>,
    pub(super) origin: Origin,
    pub(super) notes: Vec<String>,
    pub(super) gaps: Vec<Gap>,
    pub(super) keys: Table,
    pub(super) dimensions: Table,
    pub(super) when: Vec<Table>,
    pub(super) parameters: Option<Table>,
}

/// A manifest that is known to load, and what it leaves open.
pub(crate) struct Imported {
    pub(crate) text: String,
    pub(crate) manifest: Manifest,
    pub(crate) gaps: IndexSet<Gap>,
}

impl Section {
    pub(super) fn new(origin: Origin) -> Self {
        let (names, notes, gaps, keys, dimensions, when) = Default::default();
        Self { names, origin, notes, gaps, keys, dimensions, when, parameters: None }
    }
}

impl Draft {
    /// `path` is where the manifest will be.
    pub(super) fn new(path: &Path) -> Self {
        let (notes, gaps, compile, mounts, shaders) = Default::default();
        Self {
            path: path.into(),
            folder: files::real_path(folder_of(path)),
            notes,
            gaps,
            compile,
            mounts,
            shaders,
        }
    }

    /// A real path as the manifest spells it.
    pub(super) fn spell(&self, path: &Path) -> String {
        files::relative_path(&self.folder, path)
    }

    /// A shader that a manifest cannot hold is commented out, with the reason.
    pub(super) fn finish(self) -> Result<Imported, ImportError> {
        let mut text = self.comments(&self.notes, &self.gaps);
        let settings = table("[compile]", &self.compile);
        text += &settings;
        if !self.mounts.is_empty() {
            text += &table("[mounts]", &self.mounts);
        }
        let mut gaps: IndexSet<Gap> = self.gaps.iter().cloned().collect();
        let mut names = Names::default();
        let mut refusals = Vec::new();
        for section in &self.shaders {
            let mut tables = section.tables(&names.take(&section.names));
            let mut own = section.gaps.clone();
            let alone = Manifest::parse(&format!("{settings}{tables}"), &self.path);
            if let Err(ManifestError::Invalid(error)) = alone {
                refusals.push(section.origin.gap(format!("this shader is left out: {}", error.message)));
                own.extend(refusals.last().cloned());
                tables =
                    tables.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
            }
            let notes = [&[format!("From {}", self.place(&section.origin))], &section.notes[..]].concat();
            let _ = write!(text, "\n{}{tables}", self.comments(&notes, &own));
            gaps.extend(own);
        }
        if refusals.len() == self.shaders.len() {
            let reason = refusals.pop().or(gaps.pop());
            return Err(reason.map_or_else(|| Diagnostic::error("found no shader").into(), Into::into));
        }
        match Manifest::parse(&text, &self.path) {
            Ok(manifest) => Ok(Imported { text, manifest, gaps }),
            Err(ManifestError::Invalid(error)) => Err(ImportError::Invalid(error)),
            Err(ManifestError::Read(error)) => Err(error.into()),
        }
    }

    fn place(&self, origin: &Origin) -> String {
        format!("{}:{}", self.spell(&origin.path), origin.line)
    }

    fn comments(&self, notes: &[String], gaps: &[Gap]) -> String {
        let todos = gaps.iter().map(|gap| format!("TODO {}: {}", self.place(&gap.origin), gap.message));
        let lines: IndexSet<String> = notes.iter().cloned().chain(todos).collect();
        lines.iter().map(|line| format!("# {}\n", line.replace(char::is_control, " "))).collect()
    }
}

impl Section {
    fn tables(&self, name: &str) -> String {
        let mut text = table(&format!("[shader.{name}]"), &self.keys);
        if !self.dimensions.is_empty() {
            text += &table(&format!("[shader.{name}.dimensions]"), &self.dimensions);
        }
        text.extend(self.when.iter().map(|when| table(&format!("[[shader.{name}.when]]"), when)));
        text.extend(self.parameters.iter().map(|own| table(&format!("[shader.{name}.parameters]"), own)));
        text.trim_start().into()
    }
}

/// Hands out shader names that differ in more than letter case, and need no quotes.
#[derive(Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    numbers: HashMap<String, usize>,
}

impl Names {
    /// The first of `wishes` that is free, or else the first with a number.
    pub(crate) fn take(&mut self, wishes: &[String]) -> String {
        let wishes: Vec<String> =
            wishes.iter().map(|wish| wish.replace(|c: char| !c.is_ascii_alphanumeric(), "_")).collect();
        let stem = wishes.first().cloned().unwrap_or_default();
        let number = self.numbers.entry(stem.clone()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *number += 1;
            format!("{stem}_{number}")
        });
        let is_free = |name: &String| !name.is_empty() && self.taken.insert(name.to_lowercase());
        wishes.into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }
}

fn table(header: &str, entries: &Table) -> String {
    let lines: String = entries.iter().map(|(name, value)| format!("{} = {value}\n", key(name))).collect();
    format!("\n{header}\n{lines}")
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.into() } else { quoted(name) }
}

/// A TOML string.
pub(crate) fn quoted(text: &str) -> String {
    if text.contains('"') && !text.contains(|c: char| c == '\'' || c.is_control()) {
        return format!("'{text}'");
    }
    // JSON's strings are also TOML's, but for this one character.
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// A macro's text, as a number if the manifest would give the same text back.
pub(super) fn macro_text(text: &str) -> String {
    let is_integer = text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    let is_float =
        text.parse::<f64>().is_ok_and(|number| number.is_finite() && format!("{number:?}") == text);
    if is_integer || is_float { text.into() } else { quoted(text) }
}

pub(super) fn array(values: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", values.into_iter().collect::<Vec<_>>().join(", "))
}

pub(super) fn strings<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> String {
    array(texts.into_iter().map(|text| quoted(text.as_ref())))
}

pub(super) fn inline<S: AsRef<str>>(entries: impl IntoIterator<Item = (S, String)>) -> String {
    let entries: Vec<String> =
        entries.into_iter().map(|(name, value)| format!("{} = {value}", key(name.as_ref()))).collect();
    if entries.is_empty() { "{}".into() } else { format!("{{ {} }}", entries.join(", ")) }
}

pub(super) fn entry(name: &str, value: String) -> (String, String) {
    (name.into(), value)
}

/// The keys `defines` and `args`, each if it has anything to hold.
pub(super) fn settings<S: AsRef<str>>(defines: &[(S, S)], args: &[S]) -> Table {
    let texts = defines.iter().map(|(name, text)| (name, macro_text(text.as_ref())));
    let defines = (!defines.is_empty()).then(|| entry("defines", inline(texts)));
    defines.into_iter().chain((!args.is_empty()).then(|| entry("args", strings(args)))).collect()
}

/// The name and text of `-D NAME=TEXT`. A name alone means 1, as in any compiler.
pub(super) fn split_define(define: &str) -> (&str, &str) {
    define.split_once('=').unwrap_or((define, "1"))
}
