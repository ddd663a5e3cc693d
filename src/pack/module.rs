//! One permutation's code, for Vulkan and for its other targets.

use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;

use super::{Blob, PackError, format};
use crate::reflection::Reflection;
use crate::target::Interface;
use crate::{Digest, Target};

/// A compiled module. Permutations that come to the same bytes share one.
#[derive(Clone, Debug)]
pub struct Module {
    /// The SPIR-V. While a build makes DXIL, it keeps the container here.
    pub(crate) code: Blob,
    pub(crate) reflection: Blob,
    translations: Vec<Translation>,
    /// A hash of the code and the translations, since equal SPIR-V may come with different DXIL.
    pub(crate) identity: Digest,
    parsed: OnceLock<Arc<Reflection>>,
}

impl Module {
    pub(crate) fn new(code: Blob, reflection: Blob) -> Self {
        Self { identity: code.digest, code, reflection, translations: Vec::new(), parsed: OnceLock::new() }
    }

    /// The same SPIR-V with these translations, and no others.
    pub(crate) fn with(&self, translations: Vec<Translation>) -> Self {
        let mut identity = self.code.digest;
        for Translation { code, interface, .. } in &translations {
            identity = Digest::of([identity.0, code.digest.0, interface.digest.0].as_flattened());
        }
        Self { translations, identity, ..Self::new(self.code.clone(), self.reflection.clone()) }
    }

    /// The code, ready for `vkCreateShaderModule`.
    pub fn spirv(&self) -> &[u32] {
        self.code.words()
    }

    /// The code as a `.spv` file holds it.
    pub fn spirv_bytes(&self) -> &[u8] {
        self.code.bytes()
    }

    /// The hash of the code: a key for pipeline caches.
    pub fn digest(&self) -> Digest {
        self.code.digest
    }

    /// The module's interface, parsed on first use.
    pub fn reflection(&self) -> Result<&Reflection, PackError> {
        parse_once(&self.reflection, &self.parsed)
    }

    /// The code for each of its other targets.
    pub fn translations(&self) -> &[Translation] {
        &self.translations
    }

    /// The code for another target.
    pub fn translation(&self, target: Target) -> Result<&Translation, PackError> {
        let found = self.translations.iter().find(|translation| translation.target == target);
        found.ok_or(PackError::NoTarget(target))
    }
}

/// A module in WGSL, Metal, GLSL or DXIL.
#[derive(Clone, Debug)]
pub struct Translation {
    target: Target,
    pub(crate) code: Blob,
    pub(crate) interface: Blob,
    parsed: OnceLock<Arc<Interface>>,
}

impl Translation {
    pub(crate) fn new(target: Target, code: Blob, interface: Blob) -> Self {
        Self { target, code, interface, parsed: OnceLock::new() }
    }

    /// What it is written in.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The code as its file holds it.
    pub fn bytes(&self) -> &[u8] {
        self.code.bytes()
    }

    /// The code, unless it is DXIL.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()).ok().filter(|_| self.target != Target::Dxil)
    }

    /// Its entry point, bindings and limits, parsed on first use.
    pub fn interface(&self) -> Result<&Interface, PackError> {
        parse_once(&self.interface, &self.parsed)
    }
}

fn parse_once<'a, T: DeserializeOwned>(
    json: &Blob,
    parsed: &'a OnceLock<Arc<T>>,
) -> Result<&'a T, PackError> {
    if let Some(parsed) = parsed.get() {
        return Ok(parsed);
    }
    let value = serde_json::from_slice(json.bytes()).map_err(format::damaged)?;
    Ok(parsed.get_or_init(|| value))
}
