//! Turns on what a device offers to shaders, and says which SPIR-V capabilities that allows.
//!
//! One device serves every module, so it gets them all, and each module is checked against the list.

use std::collections::HashSet;
use std::ffi::{CStr, CString};

use ash::{ext, google, khr, nv, vk};

/// Each with the SPIR-V extension that it allows, if modules declare one.
const EXTENSIONS: [(&CStr, &str); 11] = [
    (khr::pipeline_executable_properties::NAME, ""),
    (khr::portability_subset::NAME, ""),
    (khr::shader_non_semantic_info::NAME, "SPV_KHR_non_semantic_info"),
    (google::decorate_string::NAME, "SPV_GOOGLE_decorate_string"),
    (google::hlsl_functionality1::NAME, "SPV_GOOGLE_hlsl_functionality1"),
    (google::user_type::NAME, "SPV_GOOGLE_user_type"),
    (khr::shader_clock::NAME, "SPV_KHR_shader_clock"),
    (khr::shader_maximal_reconvergence::NAME, "SPV_KHR_maximal_reconvergence"),
    (ext::shader_atomic_float::NAME, "SPV_EXT_shader_atomic_float_add"),
    (ext::shader_image_atomic_int64::NAME, "SPV_EXT_shader_image_int64"),
    (nv::compute_shader_derivatives::NAME, "SPV_NV_compute_shader_derivatives"),
];

/// SPIR-V extensions that are part of Vulkan 1.1, 1.2 and 1.3.
const CORE_EXTENSIONS: [&str; 3] = [
    "SPV_KHR_16bit_storage SPV_KHR_storage_buffer_storage_class SPV_KHR_variable_pointers SPV_KHR_device_group",
    "SPV_KHR_8bit_storage SPV_KHR_float_controls SPV_KHR_vulkan_memory_model SPV_KHR_physical_storage_buffer SPV_EXT_descriptor_indexing",
    "SPV_KHR_non_semantic_info SPV_KHR_integer_dot_product",
];

#[derive(Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    statistics: vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>,
    clock: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    atomic_float: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    image_int64: vk::PhysicalDeviceShaderImageAtomicInt64FeaturesEXT<'static>,
    derivatives: vk::PhysicalDeviceComputeShaderDerivativesFeaturesNV<'static>,
}

/// The device, the capabilities and extensions that its modules may declare, and whether it gives statistics.
pub(super) fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    version: u32,
    queue_family: u32,
) -> Result<(ash::Device, HashSet<String>, bool), vk::Result> {
    // SAFETY: `physical` belongs to `instance`.
    let offered = unsafe { instance.enumerate_device_extension_properties(physical) }?;
    let offered: HashSet<CString> = offered
        .iter()
        .filter_map(|extension| Some(extension.extension_name_as_c_str().ok()?.into()))
        .collect();
    let extensions = || EXTENSIONS.iter().filter(|(name, _)| offered.contains(*name));

    let mut features = Features::default();
    let mut chain = vk::PhysicalDeviceFeatures2::default();
    macro_rules! link {
        ($($field:ident if $condition:expr,)*) => {$(
            if $condition {
                chain = chain.push_next(&mut features.$field);
            }
        )*};
    }
    link! {
        v11 if version >= vk::API_VERSION_1_2,
        v12 if version >= vk::API_VERSION_1_2,
        v13 if version >= vk::API_VERSION_1_3,
        statistics if offered.contains(khr::pipeline_executable_properties::NAME),
        clock if offered.contains(khr::shader_clock::NAME),
        reconvergence if offered.contains(khr::shader_maximal_reconvergence::NAME),
        atomic_float if offered.contains(ext::shader_atomic_float::NAME),
        image_int64 if offered.contains(ext::shader_image_atomic_int64::NAME),
        derivatives if offered.contains(nv::compute_shader_derivatives::NAME),
    }
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    // SAFETY: the chains hold only structures that the device knows, and outlive the calls.
    let device = unsafe {
        instance.get_physical_device_properties2(
            physical,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
        );
        instance.get_physical_device_features2(physical, &mut chain);
        // Most programs run without it, and it would hide a stray access.
        chain.features.robust_buffer_access = vk::FALSE;
        features.core = chain.features;
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
        let names: Vec<_> = extensions().map(|(name, _)| name.as_ptr()).collect();
        instance.create_device(
            physical,
            &vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names)
                .push_next(&mut chain),
            None,
        )?
    };

    let core = CORE_EXTENSIONS
        .iter()
        .take(vk::api_version_minor(version) as usize)
        .flat_map(|names| names.split(' '));
    let allowed = features
        .capabilities(version, subgroups.supported_operations)
        .chain(core)
        .chain(extensions().map(|(_, allows)| *allows));
    Ok((
        device,
        allowed.map(String::from).collect(),
        features.statistics.pipeline_executable_info != vk::FALSE,
    ))
}

impl Features {
    fn capabilities(
        &self,
        version: u32,
        subgroups: vk::SubgroupFeatureFlags,
    ) -> impl Iterator<Item = &'static str> {
        use vk::SubgroupFeatureFlags as Subgroup;
        let Self { core, v11, v12, v13, clock, atomic_float, image_int64, derivatives, .. } = self;
        let subgroup = |operation| vk::Bool32::from(subgroups.contains(operation));
        // From 1.3 on this is a property of each format, which is checked when one is bound.
        let by_format = vk::Bool32::from(version >= vk::API_VERSION_1_3);
        let table = [
            (
                vk::TRUE,
                "Shader Matrix Sampled1D Image1D SampledBuffer ImageBuffer ImageQuery DerivativeControl StorageImageExtendedFormats DeviceGroup",
            ),
            (core.shader_float64, "Float64"),
            (core.shader_int64, "Int64"),
            (core.shader_int16, "Int16"),
            (core.shader_image_gather_extended, "ImageGatherExtended"),
            (core.shader_resource_min_lod, "MinLod"),
            (core.shader_resource_residency, "SparseResidency"),
            (core.image_cube_array, "ImageCubeArray SampledCubeArray"),
            (core.shader_storage_image_read_without_format | by_format, "StorageImageReadWithoutFormat"),
            (core.shader_storage_image_write_without_format | by_format, "StorageImageWriteWithoutFormat"),
            (core.shader_uniform_buffer_array_dynamic_indexing, "UniformBufferArrayDynamicIndexing"),
            (core.shader_sampled_image_array_dynamic_indexing, "SampledImageArrayDynamicIndexing"),
            (core.shader_storage_buffer_array_dynamic_indexing, "StorageBufferArrayDynamicIndexing"),
            (core.shader_storage_image_array_dynamic_indexing, "StorageImageArrayDynamicIndexing"),
            (v11.storage_buffer16_bit_access, "StorageBuffer16BitAccess"),
            (v11.uniform_and_storage_buffer16_bit_access, "UniformAndStorageBuffer16BitAccess"),
            (v11.storage_push_constant16, "StoragePushConstant16"),
            (v11.variable_pointers_storage_buffer, "VariablePointersStorageBuffer"),
            (v11.variable_pointers, "VariablePointers"),
            (v12.shader_float16, "Float16"),
            (v12.shader_int8, "Int8"),
            (v12.storage_buffer8_bit_access, "StorageBuffer8BitAccess"),
            (v12.uniform_and_storage_buffer8_bit_access, "UniformAndStorageBuffer8BitAccess"),
            (v12.storage_push_constant8, "StoragePushConstant8"),
            (v12.shader_buffer_int64_atomics, "Int64Atomics"),
            (v12.vulkan_memory_model, "VulkanMemoryModel"),
            (v12.vulkan_memory_model_device_scope, "VulkanMemoryModelDeviceScope"),
            (v12.buffer_device_address, "PhysicalStorageBufferAddresses"),
            (vk::Bool32::from(version >= vk::API_VERSION_1_2), "ShaderNonUniform"),
            (v12.runtime_descriptor_array, "RuntimeDescriptorArray"),
            (
                v12.shader_uniform_texel_buffer_array_dynamic_indexing,
                "UniformTexelBufferArrayDynamicIndexing",
            ),
            (
                v12.shader_storage_texel_buffer_array_dynamic_indexing,
                "StorageTexelBufferArrayDynamicIndexing",
            ),
            (v12.shader_uniform_buffer_array_non_uniform_indexing, "UniformBufferArrayNonUniformIndexing"),
            (v12.shader_sampled_image_array_non_uniform_indexing, "SampledImageArrayNonUniformIndexing"),
            (v12.shader_storage_buffer_array_non_uniform_indexing, "StorageBufferArrayNonUniformIndexing"),
            (v12.shader_storage_image_array_non_uniform_indexing, "StorageImageArrayNonUniformIndexing"),
            (
                v12.shader_uniform_texel_buffer_array_non_uniform_indexing,
                "UniformTexelBufferArrayNonUniformIndexing",
            ),
            (
                v12.shader_storage_texel_buffer_array_non_uniform_indexing,
                "StorageTexelBufferArrayNonUniformIndexing",
            ),
            (
                v13.shader_integer_dot_product,
                "DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked",
            ),
            (clock.shader_subgroup_clock, "ShaderClockKHR"),
            (atomic_float.shader_buffer_float32_atomic_add, "AtomicFloat32AddEXT"),
            (image_int64.shader_image_int64_atomics, "Int64ImageEXT"),
            (derivatives.compute_derivative_group_quads, "ComputeDerivativeGroupQuadsKHR"),
            (derivatives.compute_derivative_group_linear, "ComputeDerivativeGroupLinearKHR"),
            (subgroup(Subgroup::BASIC), "GroupNonUniform"),
            (subgroup(Subgroup::VOTE), "GroupNonUniformVote"),
            (subgroup(Subgroup::ARITHMETIC), "GroupNonUniformArithmetic"),
            (subgroup(Subgroup::BALLOT), "GroupNonUniformBallot"),
            (subgroup(Subgroup::SHUFFLE), "GroupNonUniformShuffle"),
            (subgroup(Subgroup::SHUFFLE_RELATIVE), "GroupNonUniformShuffleRelative"),
            (subgroup(Subgroup::CLUSTERED), "GroupNonUniformClustered"),
            (subgroup(Subgroup::QUAD), "GroupNonUniformQuad"),
        ];
        table.into_iter().filter(|(is_on, _)| *is_on != vk::FALSE).flat_map(|(_, names)| names.split(' '))
    }
}
