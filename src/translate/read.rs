//! Takes a module into naga, once for all targets.

use naga::front::spv::{Frontend, Options};
use naga::valid::{Capabilities, ModuleInfo};
use naga::{GlobalVariable, Handle, ImageClass, ResourceBinding, TypeInner};

use super::lower::{Hints, Lowered, lower};
use super::refusal::{Unsupported, in_naga};
use super::{bisect, capabilities, limits, naga_errors, repair};
use crate::Target;
use crate::spirv::SpirvError;
use crate::spirv::lines::SourceLine;
use crate::target::{Interface, Resource};

/// A valid naga module with one entry point.
pub(super) struct NagaShader {
    pub(super) module: naga::Module,
    pub(super) info: ModuleInfo,
    /// The capabilities that it needs beyond those that every target has.
    pub(super) needs: Capabilities,
    /// The resources that the code uses, under WGSL's numbers.
    pub(super) resources: Vec<(Handle<GlobalVariable>, Resource)>,
    /// The SPIR-V that naga's spans point into.
    pub(super) lowered: Lowered,
}

impl NagaShader {
    pub(super) fn read(spirv: &[u32], hints: Hints) -> Result<Self, Unsupported> {
        let (lowered, declared_resources) = lower(spirv, hints)?;
        let mut module = parse(&lowered, hints)?;
        if module.entry_points.len() != 1 {
            return Err(SpirvError::Malformed("its entry point is no function").into());
        }
        repair::repair(&mut module, &lowered.texture_atomics)?;
        in_naga(|| naga::compact::compact(&mut module, naga::compact::KeepUnused::No))?;
        let (info, needs) = capabilities::find_needs(&module, &lowered)?;

        let mut resources = Vec::new();
        for mut resource in declared_resources {
            let binding = Some(naga_binding(&resource));
            let mut variables = module.global_variables.iter();
            let Some((handle, variable)) = variables.find(|(_, variable)| variable.binding == binding) else {
                continue;
            };
            resource.comparison = matches!(
                module.types[variable.ty].inner,
                TypeInner::Sampler { comparison: true }
                    | TypeInner::Image { class: ImageClass::Depth { .. }, .. }
            );
            resources.push((handle, resource));
        }
        Ok(Self { module, info, needs, resources, lowered })
    }

    pub(super) fn entry(&self) -> &naga::EntryPoint {
        &self.module.entry_points[0]
    }

    pub(super) fn variable_type(&self, variable: Handle<GlobalVariable>) -> &TypeInner {
        &self.module.types[self.module.global_variables[variable].ty].inner
    }

    pub(super) fn variable_line(&self, variable: Handle<GlobalVariable>) -> Option<SourceLine> {
        self.lowered.line_of_span(self.module.global_variables.get_span(variable))
    }

    /// Runs one of naga's back ends, and finds the line for a refusal that has none.
    pub(super) fn run_back_end<T>(
        &self,
        back_end: impl Fn(&naga::Module) -> Result<T, Unsupported>,
    ) -> Result<T, Unsupported> {
        back_end(&self.module).map_err(|refusal| {
            if refusal.line.is_some() || !self.lowered.module.has_lines() {
                return refusal;
            }
            let fails_alike = |module: &naga::Module| back_end(module).is_err_and(|other| other == refusal);
            let span = bisect::first_failing_step(&self.module, fails_alike);
            refusal.at(span.and_then(|span| self.lowered.line_of_span(span)))
        })
    }

    pub(super) fn interface(
        &self,
        target: Target,
        entry_point: String,
        bindings: Vec<Resource>,
    ) -> Interface {
        let entry = self.entry();
        let group_size = (entry.stage == naga::ShaderStage::Compute).then_some(entry.workgroup_size);
        let mut interface = Interface { bindings, ..Interface::new(target, entry_point, group_size) };
        limits::fill_in(&mut interface, self.group_shared_sizes().into_iter().fold(0, u32::saturating_add));
        interface
    }

    /// The size of each `groupshared` variable, rounded up as WebGPU and Metal count it.
    pub(super) fn group_shared_sizes(&self) -> Vec<u32> {
        let mut sizes = Vec::new();
        for (handle, variable) in self.module.global_variables.iter() {
            if variable.space == naga::AddressSpace::WorkGroup {
                sizes.push(self.variable_type(handle).size(self.module.to_ctx()).next_multiple_of(16));
            }
        }
        sizes
    }

    /// For the targets that cannot be specialised when a pipeline is made.
    pub(super) fn refuse_overrides(&self) -> Result<(), Unsupported> {
        let Some((handle, constant)) = self.module.overrides.iter().next() else { return Ok(()) };
        let name = constant.name.as_deref().unwrap_or_default();
        let refusal = Unsupported::new(
            format!("the specialisation constant `{name}`"),
            "make it a dimension, or a member of a constant buffer",
        );
        Err(refusal.at(self.lowered.line_of_span(self.module.overrides.get_span(handle))))
    }
}

pub(super) fn naga_binding(resource: &Resource) -> ResourceBinding {
    ResourceBinding { group: resource.set, binding: resource.binding }
}

fn parse(lowered: &Lowered, hints: Hints) -> Result<naga::Module, Unsupported> {
    let words = lowered.words()?;
    let options = Options { adjust_coordinate_space: hints.inverts_y, ..Options::default() };
    let mut unread = words.iter().copied();
    let refusal = match in_naga(|| Frontend::new(&mut unread, &options).parse()) {
        Ok(Ok(module)) => return Ok(module),
        Ok(Err(error)) => naga_errors::of_front_end(error, lowered),
        Err(panic) => panic,
    };
    // The front end's errors have no span, but it stops in the instruction that it fails on.
    let last_read = (unread.len() > 0).then(|| words.len() - unread.len() - 1);
    Err(refusal.at(last_read.and_then(|offset| lowered.line_of_word(offset))))
}
