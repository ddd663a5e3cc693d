//! `--opt fast`: just enough passes to make the front end's output legal. Drivers optimise anyway.

use std::collections::HashSet;

use ::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use spirv_tools::opt::Passes;

use super::tools::Environment;
use super::words::{HEADER, Instruction, instructions, string};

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
pub(crate) fn legalise(front_end: &[u32], target: Environment) -> Option<Vec<u32>> {
    let all = instructions(front_end).ok()?;
    let needed = all.iter().filter(|one| !is_spare(one)).flat_map(|one| one.words);
    let trimmed: Vec<u32> = front_end[..HEADER].iter().chain(needed).copied().collect();

    let run = |passes: &[Passes]| crate::dxc::optimise(&trimmed, target.target_env(), passes);
    // Merging returns gives up on unreachable blocks. Most modules have none, and are spared the extra pass.
    run(&PASSES)
        .or_else(|| run(&[&[Passes::DeadBranchElim], &PASSES[..]].concat()))
        .filter(|module| instructions(module).is_ok_and(|all| !needs_more(&all)))
}

fn is_spare(one: &Instruction) -> bool {
    match (one.op, one.operands()) {
        (Op::Capability, &[number]) => SPARE_CAPABILITIES.iter().any(|spare| *spare as u32 == number),
        (Op::Extension, name) => SPARE_EXTENSIONS.contains(&string(name).0.as_str()),
        _ => false,
    }
}

/// What the validator lets through and drivers do not take, or take to mean something else.
fn needs_more(all: &[Instruction]) -> bool {
    let mut resources = HashSet::new();
    all.iter().any(|one| match (one.op, one.operands()) {
        (
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR,
            [id, ..],
        ) => {
            resources.insert(*id);
            false
        }
        (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct, [id, parts @ ..])
        | (Op::TypePointer, [id, _, parts @ ..]) => {
            resources.extend(parts.iter().any(|part| resources.contains(part)).then_some(*id));
            false
        }
        (Op::Variable, [ty, _, class, ..]) => {
            resources.contains(ty) && *class != StorageClass::UniformConstant as u32
        }
        (
            Op::Phi
            | Op::Select
            | Op::Undef
            | Op::CompositeConstruct
            | Op::CompositeExtract
            | Op::CompositeInsert
            | Op::FunctionParameter,
            [ty, ..],
        ) => resources.contains(ty),
        // The full pipeline makes reads of it volatile.
        (Op::Decorate, &[_, decoration, value]) => {
            (decoration, value) == (Decoration::BuiltIn as u32, BuiltIn::HelperInvocation as u32)
        }
        _ => false,
    })
}
