//! A diagnostic in the form that the cache holds: it names files as DXC does, and has none of their text.

use serde::{Deserialize, Serialize};

use super::Sources;
use crate::diagnostic::{Diagnostic, Location, Severity};
use crate::spirv::lines::SourceLine;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Position {
    /// A name that [`Sources::lookup`] takes.
    pub(crate) file: String,
    /// Counted from 1.
    pub(crate) line: usize,
    /// In bytes, counted from 1.
    pub(crate) column: usize,
}

impl From<SourceLine> for Position {
    fn from(SourceLine { file, line, column }: SourceLine) -> Self {
        Self { file, line: line as usize, column: column as usize }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(crate) severity: Severity,
    pub(crate) text: String,
    pub(crate) position: Option<Position>,
    /// Whether it is about a define on the command line, which has no position.
    pub(crate) is_in_define: bool,
    pub(crate) notes: Vec<String>,
    pub(crate) help: Vec<String>,
    /// Other places that explain it.
    pub(crate) related: Vec<Message>,
}

impl Message {
    pub(crate) fn new(severity: Severity, text: impl Into<String>) -> Self {
        Self {
            severity,
            text: text.into(),
            position: None,
            is_in_define: false,
            notes: Vec::new(),
            help: Vec::new(),
            related: Vec::new(),
        }
    }

    pub(crate) fn error(text: impl Into<String>) -> Self {
        Self::new(Severity::Error, text)
    }

    pub(crate) fn at(self, position: Option<Position>) -> Self {
        Self { position, ..self }
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// Whether it points at a line of the source or at a define, so that it holds only for these very inputs.
    pub(crate) fn is_located(&self) -> bool {
        self.position.is_some() || self.is_in_define || self.related.iter().any(Self::is_located)
    }

    /// The message with real paths, lines of source text, and advice on files and names that are missing.
    pub(crate) fn to_diagnostic(&self, sources: &Sources) -> Diagnostic {
        let mut diagnostic = Diagnostic::new(self.severity, &self.text);
        diagnostic.notes = self.notes.clone();
        diagnostic.help = self.help.clone();
        diagnostic.related = self.related.iter().map(|related| related.to_diagnostic(sources)).collect();
        if let Some(Position { file, line, column }) = &self.position {
            let lookup = sources.lookup(file);
            let text = lookup.source().map(|source| source.text.as_str());
            diagnostic.location = Some(Location::of_word(&sources.shown(file), text, *line, *column));
            diagnostic.help.extend(missing_include_help(&self.text, sources));
            diagnostic.help.extend(missing_name(&self.text).and_then(|name| sources.engine_help(name)));
        }
        diagnostic
    }
}

fn missing_name(message: &str) -> Option<&str> {
    let starts = ["use of undeclared identifier '", "unknown type name '"];
    starts.iter().find_map(|start| message.strip_prefix(start))?.split('\'').next()
}

fn missing_include_help(message: &str, sources: &Sources) -> Option<String> {
    let name = message.strip_prefix('\'')?.strip_suffix("' file not found")?;
    Some(if name.starts_with("/Engine/Generated/") {
        "Unreal writes this header while it compiles, so no engine has it on disk: supply one with `--mount /Engine/Generated=DIR`".into()
    } else if name.starts_with("/Engine/") {
        format!("hlslkit has no stand-in for this header: {}", Sources::MOUNT_AN_ENGINE)
    } else if name.starts_with('/') && !sources.is_virtual(name) {
        "no mount covers this path: add one to `[mounts]`".into()
    } else if name.starts_with('/') {
        sources.lookup(name).describe_misses()
    } else {
        "includes are searched for beside the including file, then in the manifest's `include` folders".into()
    })
}
