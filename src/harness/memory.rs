//! What `watch` carries from one validation to the next.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Status, Verdict};
use crate::manifest::Manifest;
use crate::pack::Pack;
use crate::{Digest, locked};

/// Permutations that passed, for runs with the same options and references.
#[derive(Debug, Default)]
pub struct Memory(Mutex<HashMap<Digest, Verdict>>);

/// Stands for everything but the modules that a verdict depends on.
pub(super) fn context(manifest: &Manifest) -> Digest {
    Digest::of(
        format!(
            "{:?}",
            (
                manifest.digest(),
                manifest.case_files().map(|path| crate::files::stamp(&path)).collect::<Vec<_>>()
            )
        )
        .as_bytes(),
    )
}

/// A case may compare with any other permutation of its shader, and then depends on them all.
pub(super) fn shader_key(context: Digest, shader: &crate::manifest::Shader, pack: &Pack) -> Digest {
    let compares = shader
        .cases
        .iter()
        .flat_map(|(_, case)| case.expect.values())
        .any(|expect| expect.permutation.is_some());
    let is_open = matches!(shader.reference, Some((crate::manifest::ReferenceName::Program(_), _)));
    let modules: Vec<_> = shader
        .ids()
        .iter()
        .filter(|_| compares || is_open)
        .map(|id| pack.get_by_id(shader.name(), *id).ok().map(|module| module.digest()))
        .collect();
    Digest::of_value(&(context, shader.name(), modules))
}

impl Memory {
    pub(super) fn recall(&self, key: Digest) -> Option<Verdict> {
        locked(&self.0).get(&key).cloned()
    }

    pub(super) fn keep(&self, key: Digest, verdict: &Verdict) {
        if verdict.status() != Status::Failed {
            locked(&self.0).insert(key, verdict.clone());
        }
    }
}
