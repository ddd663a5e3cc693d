//! Takes a module's WGSL back to SPIR-V, so that the same cases check the translation.

use super::{Case, FailureKind, Problem, Storage};
use crate::Target;
use crate::pack::{Blob, Module};
use crate::reflection::{Binding, DescriptorKind, Member, Reflection, Struct, Type};
use crate::target::Resource;

/// The SPIR-V comes from the text alone. Names and layouts are the original's, which is the claim under test.
pub(super) fn through_wgsl(module: &Module) -> Result<Module, Problem> {
    let invalid = |error: &dyn ToString| {
        Problem::new(FailureKind::Invalid, format!("its WGSL cannot be run: {}", error.to_string()))
    };
    let original = module.reflection().map_err(|error| invalid(&error))?;
    if !original.specialization_constants.is_empty() {
        return Err(Problem::new(FailureKind::Skipped, "hlslkit cannot set WGSL's overrides"));
    }
    let wgsl = module.translation(Target::Wgsl).map_err(|error| invalid(&error))?;
    let interface = wgsl.interface().map_err(|error| invalid(&error))?;
    let spirv =
        crate::translate::wgsl_to_spirv(wgsl.text().unwrap_or_default()).map_err(|error| invalid(&error))?;
    let reflection = Reflection {
        bindings: interface.bindings.iter().map(|resource| binding(resource, original)).collect(),
        ..crate::spirv::reflect(&spirv).map_err(|error| invalid(&error))?
    };
    let reflection = serde_json::to_vec(&reflection).expect("reflection serialises");
    Ok(Module::new(Blob::new(bytemuck::cast_slice(&spirv)), Blob::new(&reflection)))
}

fn binding(resource: &Resource, original: &Reflection) -> Binding {
    let Resource { name, kind, set, binding, count, writable, image, .. } = resource.clone();
    let layout = match (&resource.element, original.binding(&name)) {
        (Some(element), _) => {
            let ty = Type::Array { element: element.clone().into(), length: None, stride: element.size() };
            Some(Struct {
                name: name.clone(),
                size: 0,
                members: vec![Member { name: String::new(), offset: 0, used: true, ty }],
            })
        }
        (None, Some(same)) => same.layout.clone(),
        (None, None) => original.push_constants.clone().filter(|_| kind == DescriptorKind::UniformBuffer),
    };
    Binding { name, set, binding, kind, count, writable, layout, image }
}

/// On Vulkan a view may have another format than the shader declares. In WGSL it may not.
pub(super) fn check_formats(module: &Module, case: &Case) -> Result<(), Problem> {
    let interface = module.translation(Target::Wgsl).and_then(|wgsl| wgsl.interface());
    for resource in interface.iter().flat_map(|interface| &interface.bindings) {
        let (scalar, length) = match resource.element {
            Some(Type::Scalar { scalar }) => (scalar, 1),
            Some(Type::Vector { scalar, length }) => (scalar, length),
            _ => continue,
        };
        let differs = |buffer: &super::Buffer| {
            buffer.storage.is_some_and(|storage| storage != Storage::from(scalar))
                || buffer.channels.is_some_and(|channels| channels != length)
        };
        if case.buffers.get(&resource.name).is_some_and(differs) {
            let reason =
                format!("the case gives `{}` another format, and in WGSL it has only its own", resource.name);
            return Err(Problem::new(FailureKind::Skipped, reason));
        }
    }
    Ok(())
}
