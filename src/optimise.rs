//! `--opt fast`: just enough passes to make the front end's output legal. Drivers optimise anyway.

use ::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use rustc_hash::FxHashSet;
use spirv_tools::opt::Passes;

use crate::khronos::{self, Environment};
use crate::spirv::ir::{Instruction, Module, Section, split_string};
use crate::spirv::{self, binary};

const PASSES: [Passes; 9] = [
    Passes::MergeReturn,
    Passes::InlineExhaustive,
    Passes::EliminateDeadFunctions,
    Passes::PrivateToLocal,
    Passes::FixStorageClass,
    Passes::SSARewrite,
    Passes::DeadBranchElim,
    Passes::AggressiveDCE,
    Passes::RemoveUnusedInterfaceVariables,
];

/// DXC declares these in every module, for a later pass to trim. One that is needed after all
/// makes the module invalid, which sends it through the full pipeline.
const SPARE_CAPABILITIES: [Capability; 13] = [
    Capability::ComputeDerivativeGroupLinearKHR,
    Capability::ComputeDerivativeGroupQuadsKHR,
    Capability::FragmentShaderPixelInterlockEXT,
    Capability::FragmentShaderSampleInterlockEXT,
    Capability::FragmentShaderShadingRateInterlockEXT,
    Capability::GroupNonUniformPartitionedEXT,
    Capability::InterpolationFunction,
    Capability::MinLod,
    Capability::QuadControlKHR,
    Capability::RayQueryKHR,
    Capability::StorageImageReadWithoutFormat,
    Capability::StorageImageWriteWithoutFormat,
    Capability::VulkanMemoryModelDeviceScope,
];
const SPARE_EXTENSIONS: [&str; 7] = [
    "SPV_EXT_fragment_shader_interlock",
    "SPV_KHR_compute_shader_derivatives",
    "SPV_KHR_quad_control",
    "SPV_KHR_ray_query",
    "SPV_KHR_vulkan_memory_model",
    "SPV_NV_compute_shader_derivatives",
    "SPV_NV_shader_subgroup_partitioned",
];

/// `None` if the short list is not enough. The result still has to be validated.
pub(crate) fn legalise(front_end: &[u32], environment: Environment) -> Option<Vec<u32>> {
    let trimmed = spirv::edit(front_end, |module| {
        for section in [Section::Capabilities, Section::Extensions] {
            module.retain(section, |_, declaration| !is_spare(declaration));
        }
        Ok(())
    });
    let trimmed = trimmed.ok()?;
    let run = |passes: &[Passes]| khronos::run_passes(&trimmed, environment, passes);
    // Merging returns gives up on unreachable blocks. Most modules have none, and are spared the extra pass.
    let legalised = run(&PASSES).or_else(|| run(&[&[Passes::DeadBranchElim], &PASSES[..]].concat()))?;
    (!needs_full_pipeline(&binary::read(&legalised).ok()?)).then_some(legalised)
}

fn is_spare(declaration: Instruction) -> bool {
    match declaration.parts() {
        (Op::Capability, &[number]) => SPARE_CAPABILITIES.iter().any(|spare| *spare as u32 == number),
        (Op::Extension, name) => SPARE_EXTENSIONS.contains(&&*split_string(name).0),
        _ => false,
    }
}

/// Whether the module has something that the validator lets through, and that drivers refuse or misread.
fn needs_full_pipeline(module: &Module) -> bool {
    // These are the types of resources, and the types that hold or point to any.
    let mut resource_types = FxHashSet::default();
    for instruction in module.all_instructions() {
        let is_resource = resource_types.contains(&instruction.ty);
        match instruction.parts() {
            (
                Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR,
                _,
            ) => {
                resource_types.insert(instruction.result);
            }
            (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct, parts)
            | (Op::TypePointer, [_, parts @ ..])
                if parts.iter().any(|part| resource_types.contains(part)) =>
            {
                resource_types.insert(instruction.result);
            }
            (Op::Variable, &[class, ..]) if is_resource && class != StorageClass::UniformConstant as u32 => {
                return true;
            }
            (
                Op::Phi
                | Op::Select
                | Op::Undef
                | Op::CompositeConstruct
                | Op::CompositeExtract
                | Op::CompositeInsert
                | Op::FunctionParameter,
                _,
            ) if is_resource => return true,
            // The full pipeline makes reads of this built-in volatile.
            (Op::Decorate, &[_, decoration, value])
                if (decoration, value) == (Decoration::BuiltIn as u32, BuiltIn::HelperInvocation as u32) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}
