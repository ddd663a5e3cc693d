//! A compiled module as the cache holds it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::check::Checked;
use super::inputs::Inputs;
use super::outcome::Product;
use crate::Digest;
use crate::optimise::Fallback;
use crate::pack::{Blob, Module};
use crate::source::Message;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CachedModule {
    /// SPIR-V or DXIL.
    pub(super) code: Blob,
    pub(super) checked: Checked,
    /// The warnings of the compile that made it. Those with a line hold only for what was compiled.
    pub(super) warnings: Vec<Message>,
    pub(super) time: Duration,
    /// The files that DXC opened beyond those that the preprocessor did. No key holds them.
    pub(super) extra_inputs: Inputs,
    /// The exact hash of the group whose own files were compiled. `None` if the pruned text was.
    pub(super) original: Option<Digest>,
    /// Why DXC optimised it although the build is `--opt fast`.
    pub(super) fallback: Option<Fallback>,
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
            fallback: self.fallback,
        }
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
