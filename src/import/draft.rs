//! Collects the parts of an imported manifest, and turns them into text that is known to load.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::toml::{self, TomlTable, TomlValue, entry};
use super::{Gap, ImportError, Origin};
use crate::diagnostic::Diagnostic;
use crate::files::{self, folder_of};
use crate::manifest::{Manifest, ManifestError};

pub(super) struct Draft {
    path: PathBuf,
    folder: PathBuf,
    pub(super) notes: Vec<String>,
    /// The gaps that belong to no particular shader.
    pub(super) gaps: Vec<Gap>,
    pub(super) compile: TomlTable,
    pub(super) mounts: TomlTable,
    pub(super) shaders: Vec<ShaderDraft>,
}

/// One shader's tables.
pub(super) struct ShaderDraft {
    /// The names that would suit it, best first.
    pub(super) names: Vec<String>,
    pub(super) origin: Origin,
    pub(super) notes: Vec<String>,
    pub(super) gaps: Vec<Gap>,
    pub(super) keys: TomlTable,
    pub(super) dimensions: TomlTable,
    pub(super) when: Vec<TomlTable>,
    pub(super) parameters: Option<TomlTable>,
}

/// A manifest that is known to load, and what it leaves open.
pub(crate) struct Imported {
    pub(crate) text: String,
    pub(crate) manifest: Manifest,
    pub(crate) gaps: IndexSet<Gap>,
}

impl ShaderDraft {
    pub(super) fn new(origin: Origin) -> Self {
        let (names, notes, gaps, keys, dimensions, when) = Default::default();
        Self { names, origin, notes, gaps, keys, dimensions, when, parameters: None }
    }

    fn to_toml(&self, name: &str) -> String {
        let mut text = toml::section(&format!("[shader.{name}]"), &self.keys);
        if !self.dimensions.is_empty() {
            text += &toml::section(&format!("[shader.{name}.dimensions]"), &self.dimensions);
        }
        for when in &self.when {
            text += &toml::section(&format!("[[shader.{name}.when]]"), when);
        }
        if let Some(parameters) = &self.parameters {
            text += &toml::section(&format!("[shader.{name}.parameters]"), parameters);
        }
        text.trim_start().into()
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

    /// Writes the text. A shader that a manifest cannot hold is commented out, with the reason.
    pub(super) fn finish(self) -> Result<Imported, ImportError> {
        let mut text = self.comments(&self.notes, &self.gaps);
        let settings = toml::section("[compile]", &self.compile);
        text += &settings;
        if !self.mounts.is_empty() {
            text += &toml::section("[mounts]", &self.mounts);
        }
        let mut gaps: IndexSet<Gap> = self.gaps.iter().cloned().collect();
        let mut names = ShaderNames::default();
        let mut refusals = Vec::new();
        for shader in &self.shaders {
            let mut tables = shader.to_toml(&names.take(&shader.names));
            let mut shader_gaps = shader.gaps.clone();
            let alone = Manifest::parse(&format!("{settings}{tables}"), &self.path);
            if let Err(ManifestError::Invalid(error)) = alone {
                refusals.push(shader.origin.gap(format!("this shader is left out: {}", error.message)));
                shader_gaps.extend(refusals.last().cloned());
                tables =
                    tables.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
            }
            let notes = [&[format!("From {}", self.place(&shader.origin))], &shader.notes[..]].concat();
            let _ = write!(text, "\n{}{tables}", self.comments(&notes, &shader_gaps));
            gaps.extend(shader_gaps);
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

/// Hands out shader names that differ in more than letter case, and need no quotes.
#[derive(Default)]
pub(crate) struct ShaderNames {
    taken: HashSet<String>,
    numbers: HashMap<String, usize>,
}

impl ShaderNames {
    /// The first of `candidates` that is free, or else the first of them with a number added.
    pub(crate) fn take(&mut self, candidates: &[String]) -> String {
        let candidates: Vec<String> =
            candidates.iter().map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")).collect();
        let stem = candidates.first().cloned().unwrap_or_default();
        let number = self.numbers.entry(stem.clone()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *number += 1;
            format!("{stem}_{number}")
        });
        let is_free = |name: &String| !name.is_empty() && self.taken.insert(name.to_lowercase());
        candidates.into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }
}

/// The keys `defines` and `args`, each if it has anything to hold.
pub(super) fn settings(defines: &[(&str, &str)], args: &[&str]) -> TomlTable {
    let mut table = TomlTable::new();
    if !defines.is_empty() {
        let texts = defines.iter().map(|(name, text)| (name, TomlValue::of_macro(text)));
        table.push(entry("defines", TomlValue::table(texts)));
    }
    if !args.is_empty() {
        table.push(entry("args", TomlValue::array(args.iter().copied())));
    }
    table
}

/// The name and text of `-D NAME=TEXT`. A name alone means 1, as in any compiler.
pub(super) fn split_define(define: &str) -> (&str, &str) {
    define.split_once('=').unwrap_or((define, "1"))
}
