//! Drops the declarations that mean nothing outside Vulkan, and refuses those that naga would silently drop.

use ::spirv::{BuiltIn, Decoration, Op, StorageClass};

use crate::reflection::{Reflection, Stage};
use crate::spirv::SpirvError;
use crate::spirv::ir::{Id, Instruction, Module, Section};
use crate::translate::locate;
use crate::translate::refusal::{LEAVE_OUT, Unsupported};

pub(super) fn supported_stage(module: &Module, reflection: &Reflection) -> Result<Stage, Unsupported> {
    let (construct, help) = match &reflection.entry_points[..] {
        [entry] => match entry.stage {
            Stage::Vertex | Stage::Fragment | Stage::Compute => return Ok(entry.stage),
            Stage::Geometry => ("a geometry shader", LEAVE_OUT),
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                ("a tessellation shader", LEAVE_OUT)
            }
            Stage::Task | Stage::Mesh => ("a mesh or amplification shader", LEAVE_OUT),
            _ => ("a ray tracing shader", LEAVE_OUT),
        },
        _ => ("a library", "build each entry point under the profile of its stage"),
    };
    Err(Unsupported::new(construct, help).at(locate::entry_point(module)))
}

/// Removes debug information and `printf`, so that the later passes see only code that does something.
pub(super) fn remove_debug_code(module: &mut Module) -> Result<(), SpirvError> {
    if module.all_instructions().any(|instruction| !module.is_known(instruction.handle)) {
        return Err(SpirvError::Malformed("it has an instruction that hlslkit does not know"));
    }
    let mut debug_sets: Vec<Id> = Vec::new();
    module.retain(Section::Imports, |module, import| {
        let name = module.string(import.result).unwrap_or_default();
        let is_debug = name.starts_with("NonSemantic.") || name.contains("DebugInfo");
        debug_sets.extend(is_debug.then_some(import.result));
        !is_debug
    });
    if !debug_sets.is_empty() {
        let is_kept = |_: &Module, instruction: Instruction| !matches!(instruction.parts(), (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, [set, ..]) if debug_sets.contains(set));
        module.retain(Section::Globals, is_kept);
        module.retain_in_functions(is_kept);
    }
    Ok(())
}

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    module.retain(Section::Decorations, |_, decoration| {
        matches!(decoration.op, Op::Decorate | Op::MemberDecorate)
    });
    for decoration in module.section(Section::Decorations) {
        check_decoration(module, decoration)
            .map_err(|refusal| refusal.at(locate::instruction(module, decoration.handle)))?;
    }
    // Whatever an extension or a capability allows is refused where it is used.
    module.splice(Section::Capabilities, .., &[]);
    module.splice(Section::Extensions, .., &[]);
    module.edit_interfaces(|module, interface| {
        interface.retain(|id| {
            matches!(module.storage_class(*id), Some(StorageClass::Input | StorageClass::Output))
        });
    });
    simplify_names(module);
    Ok(())
}

fn check_decoration(module: &Module, decoration: Instruction) -> Result<(), Unsupported> {
    use Decoration::*;
    let Some((kind, values)) = decoration.decoration() else {
        return Err(Unsupported::new("a SPIR-V decoration that hlslkit does not know", LEAVE_OUT));
    };
    match kind {
        BuiltIn if let Some(semantic) = values.first().and_then(|built_in| missing_semantic(*built_in)) => {
            Err(Unsupported::new(format!("`{semantic}`"), LEAVE_OUT).at(locate::semantic(module, semantic)))
        }
        Block | BufferBlock | Offset | ArrayStride | MatrixStride | RowMajor | ColMajor | Binding
        | DescriptorSet | NonWritable | NonReadable | Coherent | BuiltIn | Location | Index | Invariant
        | NoPerspective | Flat | Centroid | Sample | PerVertexKHR | SpecId => Ok(()),
        // These only allow or ask for a precision, or say what naga works out by itself.
        RelaxedPrecision | NoContraction | NonUniform | Volatile => Ok(()),
        other => Err(Unsupported::new(format!("the SPIR-V decoration {other:?}"), LEAVE_OUT)),
    }
}

/// HLSL's name for a built-in that the targets lack.
fn missing_semantic(built_in: u32) -> Option<&'static str> {
    Some(match BuiltIn::from_u32(built_in)? {
        BuiltIn::Layer => "SV_RenderTargetArrayIndex",
        BuiltIn::ViewportIndex => "SV_ViewportArrayIndex",
        BuiltIn::FragStencilRefEXT => "SV_StencilRef",
        BuiltIn::SampleMask => "SV_Coverage",
        BuiltIn::CullDistance => "SV_CullDistance",
        BuiltIn::ShadingRateKHR | BuiltIn::PrimitiveShadingRateKHR => "SV_ShadingRate",
        _ => return None,
    })
}

/// Takes DXC's prefixes out of names, since they end up in the text.
fn simplify_names(module: &mut Module) {
    // naga would keep apart equal types that have names.
    module.retain(Section::Names, |module, name| {
        !matches!(module.parts_of(name.operands[0]).0, Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage)
    });
    let names = module.section(Section::Names).filter(|name| name.op == Op::Name);
    for id in names.map(|name| name.operands[0]).collect::<Vec<_>>() {
        let name = module.name(id);
        if name.contains(['.', '$']) {
            let simple =
                name.replace("var.", "").replace("type.$", "Type").replace("type.", "").replace('$', "");
            module.set_name(id, &simple);
        }
    }
}
