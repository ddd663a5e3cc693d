//! A compiled module as the cache holds it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::check::Checked;
use super::inputs::Inputs;
use super::outcome::Product;
use crate::Digest;
use crate::dxc::Invocation;
use crate::pack::{Blob, Module};
use crate::source::Message;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CachedModule {
    /// SPIR-V or DXIL.
    pub(super) code: Blob,
    pub(super) checked: Checked,
    /// DXC's warnings, without those that a separate run of the front end gave.
    pub(super) warnings: Vec<Message>,
    pub(super) time: Duration,
    /// The files that DXC opened beyond those that the preprocessor did. No key holds them.
    pub(super) extra_inputs: Inputs,
    /// What it was compiled from, if the front end was not run separately.
    pub(super) provenance: Option<Provenance>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Provenance {
    pub(super) invocation: Invocation,
    pub(super) inputs: Arc<Inputs>,
    /// Whether the front end's output alone decided the module, so that it may be stored under that key too.
    pub(super) is_decided_by_front_end: bool,
    /// The hashes of the group that was compiled, which tell for which other groups the warnings hold.
    pub(super) exact: Digest,
    pub(super) spelling: Option<Digest>,
}

impl CachedModule {
    pub(super) fn module(&self) -> Module {
        Module::new(self.code.clone(), self.checked.reflection.clone())
    }

    /// `key` is this entry's own, and `exact` is the hash of the group that it serves.
    pub(super) fn to_product(&self, key: Digest, exact: Digest, warnings: Vec<Message>) -> Product {
        Product {
            key,
            exact,
            code: self.code.digest,
            reflection: self.checked.reflection.digest,
            is_validated: self.checked.is_validated,
            warnings,
            concerns: self.checked.concerns.clone(),
            time: self.time,
        }
    }

    pub(super) fn has_located_warnings(&self) -> bool {
        self.warnings.iter().any(Message::is_located)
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
