//! Errors that end a command, and the exit code of each.

use std::io;

use super::console;
use crate::FileError;
use crate::build::BuildError;
use crate::diagnostic::Diagnostic;
use crate::dxc::DxcError;
use crate::dxc::install::InstallError;
use crate::harness::ValidateError;
use crate::manifest::{FilterError, ManifestError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ExitStatus {
    Good = 0,
    Failed = 1,
    BadUsage = 2,
    MachineLacks = 3,
}

impl ExitStatus {
    pub(super) fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Good }
    }
}

#[derive(Debug)]
pub(super) struct CliError {
    status: ExitStatus,
    diagnostic: Box<Diagnostic>,
}

impl CliError {
    pub(super) fn usage(message: impl ToString) -> Self {
        Self { status: ExitStatus::BadUsage, diagnostic: Diagnostic::error(message.to_string()).into() }
    }

    pub(super) fn machine(message: impl ToString) -> Self {
        Self { status: ExitStatus::MachineLacks, ..Self::usage(message) }
    }

    pub(super) fn help(mut self, help: impl Into<String>) -> Self {
        self.diagnostic.help.push(help.into());
        self
    }

    pub(super) fn report(&self) -> ExitStatus {
        console::diagnose(&self.diagnostic);
        self.status
    }
}

impl From<ManifestError> for CliError {
    fn from(error: ManifestError) -> Self {
        match error {
            ManifestError::Invalid(diagnostic) => Self { status: ExitStatus::BadUsage, diagnostic },
            ManifestError::Read(error) if error.cause.kind() == io::ErrorKind::NotFound => {
                Self::usage(error).help("write one with `hlslkit init`, or name one with `--manifest`")
            }
            ManifestError::Read(error) => Self::usage(error),
        }
    }
}

impl From<FilterError> for CliError {
    fn from(FilterError(diagnostic): FilterError) -> Self {
        Self { status: ExitStatus::BadUsage, diagnostic }
    }
}

impl From<DxcError> for CliError {
    fn from(error: DxcError) -> Self {
        super::dxc::explain(error)
    }
}

impl From<FileError> for CliError {
    fn from(error: FileError) -> Self {
        use io::ErrorKind::{AlreadyExists, IsADirectory, NotADirectory, NotFound};
        let is_wrong_path =
            matches!(error.cause.kind(), NotFound | NotADirectory | IsADirectory | AlreadyExists);
        if is_wrong_path { Self::usage(error) } else { Self::machine(error) }
    }
}

impl From<InstallError> for CliError {
    fn from(error: InstallError) -> Self {
        Self::machine(error)
    }
}

impl From<BuildError> for CliError {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Manifest(error) => error.into(),
            BuildError::Filter(error) => error.into(),
            BuildError::Dxc(error) => error.into(),
            BuildError::Output(error) => error.into(),
            BuildError::Cache(error) => Self::usage(error),
        }
    }
}

impl From<ValidateError> for CliError {
    fn from(error: ValidateError) -> Self {
        match error {
            ValidateError::Build(error) => error.into(),
            ValidateError::Dump(error) => error.into(),
            ValidateError::Device(_) | ValidateError::Program { .. } => Self::machine(error),
            _ => Self::usage(error),
        }
    }
}
