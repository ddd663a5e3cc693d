//! A compiled module as the cache holds it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::dxc::Invocation;
use crate::pack::{Blob, Module};

/// Whether this program links Khronos' validator. Without it, DXC's own copy runs.
pub(super) const HAS_VALIDATOR: bool = cfg!(feature = "spirv-tools");

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// SPIR-V or DXIL.
    pub(super) code: Blob,
    pub(super) reflection: Blob,
    /// False if Khronos' validator has yet to see it.
    pub(super) validated: bool,
    /// What DXC said.
    pub(super) warnings: String,
    pub(super) time: Duration,
    /// What it was compiled from, if its front end has yet to be run for a key.
    pub(super) origin: Option<(Invocation, Arc<Inputs>)>,
}

impl Entry {
    pub(super) fn module(&self) -> Module {
        Module::new(self.code.clone(), self.reflection.clone())
    }

    /// Leaves out the front end's warnings, for an entry that is found by running the front end.
    pub(super) fn without(self, early_warnings: &str) -> Self {
        Self { warnings: self.warnings.strip_prefix(early_warnings).unwrap_or(&self.warnings).into(), ..self }
    }

    /// Whether moving a line of the source would outdate a warning.
    pub(super) fn names_a_line(&self) -> bool {
        !self.warnings.lines().all(|line| line.is_empty() || line.starts_with("warning: "))
    }
}

impl Serialize for Blob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_bytes::ByteBuf::deserialize(deserializer).map(|bytes| Self::new(&bytes))
    }
}
