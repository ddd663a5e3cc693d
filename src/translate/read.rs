//! Takes a module into naga, once for all targets.

use ::spirv::{BuiltIn, ExecutionMode, GlslStd450Op};
use naga::front::spv::{Error, Frontend, Options};
use naga::valid::{Capabilities, ModuleInfo};
use naga::{GlobalVariable, Handle, ImageClass, TypeInner};

use super::{capabilities, limits, mend, rejected};
use crate::Target;
use crate::target::{Interface, Resource};
use crate::translate::lower::{Hints, Unsupported, lower, refuse};

/// A valid module with one entry point.
pub(super) struct Shader {
    pub(super) module: naga::Module,
    pub(super) info: ModuleInfo,
    /// Beyond what every target has.
    pub(super) needs: Capabilities,
    /// Those that the code uses, under WGSL's numbers.
    pub(super) resources: Vec<(Handle<GlobalVariable>, Resource)>,
}

impl Shader {
    pub(super) fn read(spirv: &[u32], hints: Hints) -> Result<Self, Unsupported> {
        let lowered = lower(spirv, &crate::spirv::reflect(spirv)?, hints)?;
        let options = Options { adjust_coordinate_space: hints.inverts_y, ..Options::default() };
        let mut module = Frontend::new(lowered.words.into_iter(), &options).parse().map_err(unread)?;
        mend::mend(&mut module);
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        let (info, needs) = capabilities::validate(&module)?;
        let used = |mut resource: Resource| {
            let place = Some(naga::ResourceBinding { group: resource.set, binding: resource.binding });
            let (handle, variable) =
                module.global_variables.iter().find(|(_, variable)| variable.binding == place)?;
            resource.comparison = matches!(
                module.types[variable.ty].inner,
                TypeInner::Sampler { comparison: true }
                    | TypeInner::Image { class: ImageClass::Depth { .. }, .. }
            );
            Some((handle, resource))
        };
        let resources = lowered.resources.into_iter().filter_map(used).collect();
        Ok(Self { module, info, needs, resources })
    }

    pub(super) fn entry(&self) -> &naga::EntryPoint {
        &self.module.entry_points[0]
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
        limits::state(&mut interface, self.group_shared_sizes().sum());
        interface
    }

    /// Of each `groupshared` variable, rounded up as WebGPU and Metal count it.
    pub(super) fn group_shared_sizes(&self) -> impl Iterator<Item = u32> {
        let shared = self
            .module
            .global_variables
            .iter()
            .filter(|(_, variable)| variable.space == naga::AddressSpace::WorkGroup);
        shared.map(|(_, variable)| {
            self.module.types[variable.ty].inner.size(self.module.to_ctx()).next_multiple_of(16)
        })
    }

    /// For the targets that cannot be specialised when a pipeline is made.
    pub(super) fn refuse_overrides(&self) -> Result<(), Unsupported> {
        match self.module.overrides.iter().next() {
            Some((_, constant)) => refuse(format!(
                "the specialisation constant `{}`",
                constant.name.as_deref().unwrap_or_default()
            )),
            None => Ok(()),
        }
    }
}

fn unread(error: Error) -> Unsupported {
    Unsupported(match error {
        Error::UnsupportedInstruction(_, op) => format!("the SPIR-V instruction Op{op:?}"),
        Error::UnsupportedBuiltIn(number) if let Some(built_in) = BuiltIn::from_u32(number) => {
            format!("the built-in {built_in:?}")
        }
        Error::UnsupportedExecutionMode(number) if let Some(mode) = ExecutionMode::from_u32(number) => {
            format!("the execution mode {mode:?}")
        }
        Error::UnsupportedExtInst(number) if let Some(function) = GlslStd450Op::from_u32(number) => {
            format!("the function {function:?}")
        }
        Error::InconsistentComparisonSampling(_) => {
            "a texture or a sampler that is used both with and without comparison".into()
        }
        Error::InvalidTypeWidth(2) => "a 16-bit integer constant".into(),
        other => return rejected(&other),
    })
}
