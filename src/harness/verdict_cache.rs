//! The verdicts that `watch` carries from one validation to the next.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Status, Verdict};
use crate::manifest::{Manifest, ReferenceName, Shader};
use crate::pack::Module;
use crate::{Digest, files, locked};

/// It serves runs that have the same options and references.
///
/// It keeps only verdicts that depend on nothing but the manifest, its data files and the permutation's own module.
#[derive(Debug, Default)]
pub(crate) struct VerdictCache(Mutex<HashMap<Digest, Verdict>>);

pub(super) struct RunCache<'a> {
    verdicts: &'a VerdictCache,
    /// The hash of the manifest and of the stamps of its data files.
    inputs: Digest,
}

impl VerdictCache {
    pub(super) fn for_run(&self, manifest: &Manifest) -> RunCache<'_> {
        let stamps: Vec<_> = manifest.case_files().map(|path| files::stamp(&path)).collect();
        RunCache { verdicts: self, inputs: Digest::of_value(&(manifest.digest(), stamps)) }
    }
}

impl RunCache<'_> {
    fn key(&self, shader: &Shader, id: u32, module: &Module) -> Digest {
        Digest::of_value(&(self.inputs, shader.name(), id, module.digest()))
    }

    pub(super) fn recall(&self, shader: &Shader, id: u32, module: &Module) -> Option<Verdict> {
        locked(&self.verdicts.0).get(&self.key(shader, id, module)).cloned()
    }

    pub(super) fn keep(&self, shader: &Shader, module: &Module, verdict: &Verdict) {
        // There is no telling what a program reads.
        let has_program = matches!(shader.reference, Some((ReferenceName::Program(_), _)));
        if verdict.is_reusable && !has_program && verdict.status() != Status::Failed {
            locked(&self.verdicts.0).insert(self.key(shader, verdict.id, module), verdict.clone());
        }
    }
}
