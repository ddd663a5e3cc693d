//! Picks what to run for a module: itself, or what its translation comes to.

use super::{Case, Options, Problem};
use crate::pack::Module;

#[cfg(feature = "translate")]
pub(super) struct StandIns {
    /// By the hash of the module that each stands for. `None` without `via_wgsl`.
    made: Option<std::collections::HashMap<crate::Digest, Module>>,
}

#[cfg(feature = "translate")]
impl StandIns {
    pub(super) fn new(options: &Options) -> Self {
        Self { made: options.via_wgsl.then(Default::default) }
    }

    pub(super) fn of(&mut self, module: &Module, case: Option<&Case>) -> Result<Module, Problem> {
        let Some(made) = &mut self.made else { return Ok(module.clone()) };
        case.map_or(Ok(()), |case| super::via::check_formats(module, case))?;
        let stand_in =
            made.get(&module.digest()).cloned().map_or_else(|| super::via::through_wgsl(module), Ok)?;
        Ok(made.entry(module.digest()).or_insert(stand_in).clone())
    }
}

#[cfg(not(feature = "translate"))]
pub(super) struct StandIns;

#[cfg(not(feature = "translate"))]
impl StandIns {
    pub(super) fn new(_: &Options) -> Self {
        Self
    }

    pub(super) fn of(&mut self, module: &Module, _: Option<&Case>) -> Result<Module, Problem> {
        Ok(module.clone())
    }
}
