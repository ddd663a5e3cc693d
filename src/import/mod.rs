//! Works out a manifest from what a project already has.

pub(crate) mod draft;
pub(crate) mod entry_points;
pub(crate) mod shadermake;
pub(crate) mod toml;
pub(crate) mod unreal;

use std::path::PathBuf;

use crate::diagnostic::{Diagnostic, Location, Severity};
use crate::files::{FileError, shown};

/// Why an import could not write a manifest.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ImportError {
    #[error(transparent)]
    Read(#[from] FileError),
    #[error("{0}")]
    Invalid(Box<Diagnostic>),
}

impl From<Diagnostic> for ImportError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}

/// A line of one of the imported project's files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    path: PathBuf,
    line: usize,
    text: String,
}

/// Something that an import could not work out. It becomes a warning, and a `TODO` in the manifest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gap {
    origin: Origin,
    message: String,
}

impl Origin {
    fn gap(&self, message: impl Into<String>) -> Gap {
        Gap { origin: self.clone(), message: message.into() }
    }
}

impl Gap {
    pub(crate) fn diagnostic(&self, severity: Severity) -> Diagnostic {
        let Origin { path, line, text } = &self.origin;
        let indent = text.len() - text.trim_start().len();
        let mut location = Location::of_span(&shown(path), text, indent..text.trim_end().len());
        location.line = *line;
        Diagnostic { location: Some(location), ..Diagnostic::new(severity, &self.message) }
    }
}

impl From<Gap> for ImportError {
    fn from(gap: Gap) -> Self {
        gap.diagnostic(Severity::Error).into()
    }
}
