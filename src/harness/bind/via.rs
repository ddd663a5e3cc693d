//! Takes a module's WGSL back to SPIR-V, so that the same cases check the translation.

use naga::back::PipelineConstants;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::fit::TRANSLATED_TYPED_BUFFER;
use crate::Target;
use crate::harness::{FailureKind, Problem, Storage};
use crate::pack::Module;
use crate::reflection::{Binding, DescriptorKind, Member, Reflection, Struct, Type};
use crate::target::Resource;

fn invalid(error: impl std::fmt::Display) -> Problem {
    Problem::new(FailureKind::Invalid, format!("its WGSL cannot be run: {error}"))
}

pub(super) fn wgsl_text(module: &Module) -> Result<&str, Problem> {
    Ok(module.translation(Target::Wgsl).map_err(invalid)?.text().unwrap_or_default())
}

/// The SPIR-V comes from the text alone. Names and layouts are the original's, which is the claim under test.
pub(super) fn through_wgsl(
    module: &Module,
    original: &Reflection,
) -> Result<(Vec<u32>, Reflection), Problem> {
    let interface = module.translation(Target::Wgsl).and_then(|wgsl| wgsl.interface()).map_err(invalid)?;
    let words = with_overrides(wgsl_text(module)?, original, &[])?;
    let reflection = Reflection {
        bindings: interface.bindings.iter().map(|resource| binding(resource, original)).collect(),
        specialization_constants: original.specialization_constants.clone(),
        ..crate::spirv::reflect(&words).map_err(invalid)?
    };
    Ok((words, reflection))
}

/// Compiles WGSL whose overrides take these values, or else their defaults, as creating a pipeline would.
pub(super) fn with_overrides(
    text: &str,
    reflection: &Reflection,
    constants: &[(u32, Vec<u8>)],
) -> Result<Vec<u32>, Problem> {
    if reflection.specialization_constants.is_empty() {
        return crate::translate::wgsl_to_spirv(text).map_err(invalid);
    }
    let resolve = || {
        let module = naga::front::wgsl::parse_str(text).map_err(invalid)?;
        let mut values = PipelineConstants::default();
        for constant in &reflection.specialization_constants {
            let is_declared =
                module.overrides.iter().any(|(_, own)| own.id.map(u32::from) == Some(constant.id));
            if let Some((_, bytes)) = constants.iter().find(|(id, _)| *id == constant.id && is_declared) {
                let storage = Storage::from(constant.scalar);
                values.insert(constant.id.to_string(), storage.decode(storage.read(bytes)).as_f64());
            }
        }
        let info =
            Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(invalid)?;
        let (module, info) = naga::back::pipeline_constants::process_overrides(&module, &info, None, &values)
            .map_err(invalid)?;
        naga::back::wgsl::write_string(&module, &info, naga::back::wgsl::WriterFlags::empty())
            .map_err(invalid)
    };
    let resolved = std::panic::catch_unwind(resolve).unwrap_or_else(|_| Err(invalid("naga panics")))?;
    crate::translate::wgsl_to_spirv(&resolved).map_err(invalid)
}

fn binding(resource: &Resource, original: &Reflection) -> Binding {
    let Resource { name, kind, set, binding, count, writable, image, .. } = resource.clone();
    let layout = match (&resource.element, original.binding(&name)) {
        (Some(element), _) => {
            let ty = Type::Array { element: element.clone().into(), length: None, stride: element.size() };
            Some(Struct {
                name: TRANSLATED_TYPED_BUFFER.into(),
                size: 0,
                members: vec![Member { name: String::new(), offset: 0, used: true, ty }],
            })
        }
        (None, Some(same)) => same.layout.clone(),
        (None, None) => original.push_constants.clone().filter(|_| kind == DescriptorKind::UniformBuffer),
    };
    Binding { name, set, binding, kind, count, writable, layout, image }
}
