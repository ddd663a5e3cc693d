//! What became of one permutation on one back end.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::FailureKind;
use super::check::Concern;
use super::inputs::Inputs;
use crate::Digest;
use crate::optimise::Fallback;
use crate::process::Death;
use crate::source::Message;

#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) result: Result<Arc<Product>, Arc<Fault>>,
    pub(super) inputs: Arc<Inputs>,
    /// Why it last went to DXC.
    pub(super) reason: Arc<str>,
    /// Whether this build compiled its module, and no job before it has the same.
    pub(super) was_compiled: bool,
    /// Whether its text holds the date or the time, so that every build must look at it again.
    pub(super) reads_clock: bool,
}

impl Outcome {
    /// The same for outcomes that share their product or their fault.
    pub(super) fn result_address(&self) -> usize {
        match &self.result {
            Ok(product) => Arc::as_ptr(product).addr(),
            Err(fault) => Arc::as_ptr(fault).addr(),
        }
    }
}

/// A compile that succeeded, without its bytes.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Product {
    /// The key of the module's cache entry.
    pub(super) key: Digest,
    /// The hash of its group's inputs. Groups with one module may still differ in the lines of their concerns.
    pub(super) exact: Digest,
    pub(super) code: Digest,
    pub(super) reflection: Digest,
    /// Whether Khronos' validator saw it, and not only the one in DXC.
    pub(super) is_validated: bool,
    pub(super) warnings: Vec<Message>,
    pub(super) concerns: Vec<Concern>,
    pub(super) time: Duration,
    pub(super) fallback: Option<Fallback>,
}

/// Why a permutation has no module.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub(super) kind: FailureKind,
    pub(super) messages: Vec<Message>,
    /// The errors that have yet to be given their source lines.
    pub(super) concerns: Vec<Concern>,
    /// The files that the failed step opened beyond those that the preprocessor did.
    pub(super) extra_inputs: Inputs,
}

impl Fault {
    pub(super) fn new(kind: FailureKind, messages: Vec<Message>) -> Self {
        Self { kind, messages, concerns: Vec::new(), extra_inputs: Inputs::default() }
    }

    pub(super) fn error(kind: FailureKind, text: impl Into<String>) -> Self {
        Self::new(kind, vec![Message::error(text)])
    }

    /// Whether a tool met the limit of time or of memory, as a second try would.
    pub(super) fn is_at_limit(&self) -> bool {
        matches!(self.kind, FailureKind::Timeout | FailureKind::Memory)
    }

    pub(super) fn of_death(tool: &str, death: Death) -> Self {
        let kind = match death {
            Death::Crash(_) => FailureKind::Crash,
            Death::Timeout(_) => FailureKind::Timeout,
            Death::Memory(_) => FailureKind::Memory,
        };
        Self::error(kind, format!("{tool} {death}"))
    }
}
