//! What the permutations of one validation share.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use super::describe::{Suppliers, written};
use super::dump::Dump;
use super::inspector::Inspector;
use super::trial::ProbeResult;
use super::{Draw, Options, Permutation, ValidateError};
use crate::build::{self, Build, Dependencies};
use crate::gpu::{Assumptions, DeviceInfo, Gpu};
use crate::manifest::{Manifest, Selected, Shader};
use crate::pack::Module;
use crate::source::Sources;
use crate::{Digest, locked};

pub(super) struct Run<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) build_options: &'a build::Options,
    pub(super) options: &'a Options<'a>,
    pub(super) build: &'a Build,
    pub(super) suppliers: Suppliers<'a>,
    pub(super) inspector: Inspector<'a>,
    /// There is none if the simulator runs alone.
    pub(super) gpu: Option<Gpu<'a>>,
    pub(super) device: DeviceInfo,
    pub(super) dump: Option<Dump<'a>>,
    /// The files that the run has read beyond the build's: case data, and the sources of `other_modules`.
    pub(super) inputs: Mutex<Dependencies>,
    /// The modules that the filter or the shard left out of the build, by shader and id.
    pub(super) other_modules: Mutex<HashMap<(String, u32), Option<Module>>>,
    /// What made-up inputs have shown, by shader, module and assumptions.
    pub(super) probes: Mutex<HashMap<(String, Digest, Assumptions), ProbeResult>>,
    pub(super) sources: OnceLock<Sources>,
    /// It is held during a huge case, because each takes gigabytes.
    pub(super) huge_case: Mutex<()>,
}

impl Run<'_> {
    /// The module of any permutation, which is built now if need be. `None` if it does not build.
    pub(super) fn module(&self, shader: &Shader, id: u32) -> Result<Option<Module>, ValidateError> {
        if let Ok(module) = self.build.pack.get_by_id(shader.name(), id) {
            return Ok(Some(module.clone()));
        }
        let (mut modules, key) = (locked(&self.other_modules), (shader.name().to_owned(), id));
        if !modules.contains_key(&key) {
            let Build { pack, dependencies, .. } = self.inspector.inspect(shader, id)?.build;
            let mut inputs = locked(&self.inputs);
            inputs.files.extend(dependencies.files);
            inputs.absent.extend(dependencies.absent);
            modules.insert(key.clone(), pack.modules().first().cloned());
        }
        Ok(modules[&key].clone())
    }

    /// The files that hazards point into.
    pub(super) fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| self.manifest.sources(&self.build_options.mounts))
    }

    /// Whether a selected permutation that belongs to another shard has a case of this name.
    pub(super) fn has_case_in_another_shard(
        &self,
        selection: &[Selected],
        name: &str,
    ) -> Result<bool, ValidateError> {
        let mut others = Vec::new();
        for Selected { shader, ids } in selection {
            let is_elsewhere = |id: &&u32| self.build.pack.get_by_id(shader.name(), **id).is_err();
            others.extend(ids.iter().filter(is_elsewhere).map(|id| (*shader, *id)));
        }
        if others.iter().any(|&(shader, id)| written::applying_to(shader, id).any(|case| case.name == name)) {
            return Ok(true);
        }
        // A reference is told a permutation's group size, so these have to be built first.
        for (shader, id) in others {
            for reference in self.suppliers.of(shader) {
                // The shard of a permutation that does not build fails by itself.
                let Some(module) = self.module(shader, id)? else { continue };
                let permutation =
                    Permutation::new(shader, id, &module, self.options, self.device.is_software);
                let generated =
                    Draw::named(name).and_then(|mut draw| draw.generate(reference, &permutation).ok()?);
                let fixed = reference.cases(&permutation).unwrap_or_default();
                if generated.is_some() || fixed.iter().any(|case| case.name == name) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
