//! Creates a device with every feature that a compute shader can need, and with no other.
//!
//! Features are asked for one structure at a time. Robust access is enabled only on request, because most
//! programs run without it, and it would hide a stray access.

use std::ffi::{CStr, c_void};

use ash::{ext, google, khr, nv, vk};

pub(super) const EXT_SUBGROUP_PARTITIONED: &CStr = c"VK_EXT_shader_subgroup_partitioned";
pub(super) const KHR_COMPUTE_SHADER_DERIVATIVES: &CStr = c"VK_KHR_compute_shader_derivatives";
pub(super) const KHR_RELAXED_EXTENDED_INSTRUCTION: &CStr = c"VK_KHR_shader_relaxed_extended_instruction";

/// The extensions to enable where they are offered, each with the version of Vulkan that took it in, if any did.
const EXTENSIONS: &[(&CStr, Option<u32>)] = {
    const V1_1: Option<u32> = Some(vk::API_VERSION_1_1);
    const V1_2: Option<u32> = Some(vk::API_VERSION_1_2);
    const V1_3: Option<u32> = Some(vk::API_VERSION_1_3);
    &[
        (khr::_16bit_storage::NAME, V1_1),
        (khr::multiview::NAME, V1_1),
        (khr::shader_draw_parameters::NAME, V1_1),
        (khr::variable_pointers::NAME, V1_1),
        (khr::_8bit_storage::NAME, V1_2),
        (khr::buffer_device_address::NAME, V1_2),
        (khr::shader_atomic_int64::NAME, V1_2),
        (khr::shader_float16_int8::NAME, V1_2),
        (khr::shader_float_controls::NAME, V1_2),
        (khr::shader_subgroup_extended_types::NAME, V1_2),
        (khr::spirv_1_4::NAME, V1_2),
        (khr::uniform_buffer_standard_layout::NAME, V1_2),
        (khr::vulkan_memory_model::NAME, V1_2),
        (ext::descriptor_indexing::NAME, V1_2),
        (ext::scalar_block_layout::NAME, V1_2),
        (ext::shader_viewport_index_layer::NAME, V1_2),
        (khr::maintenance4::NAME, V1_3),
        (khr::shader_integer_dot_product::NAME, V1_3),
        (khr::shader_non_semantic_info::NAME, V1_3),
        (khr::shader_terminate_invocation::NAME, V1_3),
        (khr::zero_initialize_workgroup_memory::NAME, V1_3),
        (ext::shader_demote_to_helper_invocation::NAME, V1_3),
        (ext::image_robustness::NAME, V1_3),
        (ext::subgroup_size_control::NAME, V1_3),
        (khr::acceleration_structure::NAME, None),
        (khr::cooperative_matrix::NAME, None),
        (khr::deferred_host_operations::NAME, None),
        (khr::pipeline_executable_properties::NAME, None),
        (khr::portability_subset::NAME, None),
        (khr::ray_query::NAME, None),
        (khr::shader_clock::NAME, None),
        (khr::shader_expect_assume::NAME, None),
        (khr::shader_float_controls2::NAME, None),
        (khr::shader_maximal_reconvergence::NAME, None),
        (khr::shader_quad_control::NAME, None),
        (khr::shader_subgroup_rotate::NAME, None),
        (KHR_COMPUTE_SHADER_DERIVATIVES, None),
        (KHR_RELAXED_EXTENDED_INSTRUCTION, None),
        (EXT_SUBGROUP_PARTITIONED, None),
        (ext::robustness2::NAME, None),
        (ext::shader_atomic_float::NAME, None),
        (ext::shader_image_atomic_int64::NAME, None),
        (google::decorate_string::NAME, None),
        (google::hlsl_functionality1::NAME, None),
        (google::user_type::NAME, None),
        (nv::compute_shader_derivatives::NAME, None),
        (nv::shader_subgroup_partitioned::NAME, None),
    ]
};

/// Declares [`Features`] with a field for each structure, and the extensions that bring the structure.
macro_rules! features {
    ($($field:ident: $structure:ty = $($extension:path)|+,)*) => {
        /// What is enabled on a device. A structure that the device does not know is all false.
        #[derive(Default)]
        pub(super) struct Features {
            pub(super) version: u32,
            extensions: Vec<&'static CStr>,
            pub(super) subgroup_operations: vk::SubgroupFeatureFlags,
            pub(super) subgroup_size: u32,
            pub(super) subgroup_sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
            /// Whether the device offers robust access as Direct3D has it, be it enabled or not.
            pub(super) offers_direct3d_bounds: bool,
            pub(super) float_controls: vk::PhysicalDeviceFloatControlsProperties<'static>,
            pub(super) core: vk::PhysicalDeviceFeatures,
            $(pub(super) $field: $structure,)*
        }

        impl Features {
            /// Links the structures that the device knows.
            fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
                let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
                $(
                    if $(self.extensions.contains(&$extension))||+ {
                        self.$field.p_next = std::ptr::null_mut();
                        chain = chain.push_next(&mut self.$field);
                    }
                )*
                chain
            }
        }
    };
}

features! {
    storage16: vk::PhysicalDevice16BitStorageFeatures<'static> = khr::_16bit_storage::NAME,
    multiview: vk::PhysicalDeviceMultiviewFeatures<'static> = khr::multiview::NAME,
    draw_parameters: vk::PhysicalDeviceShaderDrawParametersFeatures<'static> = khr::shader_draw_parameters::NAME,
    pointers: vk::PhysicalDeviceVariablePointersFeatures<'static> = khr::variable_pointers::NAME,
    storage8: vk::PhysicalDevice8BitStorageFeatures<'static> = khr::_8bit_storage::NAME,
    addresses: vk::PhysicalDeviceBufferDeviceAddressFeatures<'static> = khr::buffer_device_address::NAME,
    int64_atomics: vk::PhysicalDeviceShaderAtomicInt64Features<'static> = khr::shader_atomic_int64::NAME,
    small_types: vk::PhysicalDeviceShaderFloat16Int8Features<'static> = khr::shader_float16_int8::NAME,
    subgroup_types: vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures<'static> = khr::shader_subgroup_extended_types::NAME,
    standard_layout: vk::PhysicalDeviceUniformBufferStandardLayoutFeatures<'static> = khr::uniform_buffer_standard_layout::NAME,
    memory_model: vk::PhysicalDeviceVulkanMemoryModelFeatures<'static> = khr::vulkan_memory_model::NAME,
    indexing: vk::PhysicalDeviceDescriptorIndexingFeatures<'static> = ext::descriptor_indexing::NAME,
    scalar_layout: vk::PhysicalDeviceScalarBlockLayoutFeatures<'static> = ext::scalar_block_layout::NAME,
    maintenance4: vk::PhysicalDeviceMaintenance4Features<'static> = khr::maintenance4::NAME,
    dot_product: vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static> = khr::shader_integer_dot_product::NAME,
    zeroed_memory: vk::PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures<'static> = khr::zero_initialize_workgroup_memory::NAME,
    demote: vk::PhysicalDeviceShaderDemoteToHelperInvocationFeatures<'static> = ext::shader_demote_to_helper_invocation::NAME,
    size_control: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static> = ext::subgroup_size_control::NAME,
    robust_images: vk::PhysicalDeviceImageRobustnessFeatures<'static> = ext::image_robustness::NAME,
    robustness2: vk::PhysicalDeviceRobustness2FeaturesEXT<'static> = ext::robustness2::NAME,
    acceleration: vk::PhysicalDeviceAccelerationStructureFeaturesKHR<'static> = khr::acceleration_structure::NAME,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static> = khr::cooperative_matrix::NAME,
    statistics: vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static> = khr::pipeline_executable_properties::NAME,
    ray_query: vk::PhysicalDeviceRayQueryFeaturesKHR<'static> = khr::ray_query::NAME,
    clock: vk::PhysicalDeviceShaderClockFeaturesKHR<'static> = khr::shader_clock::NAME,
    expect_assume: vk::PhysicalDeviceShaderExpectAssumeFeaturesKHR<'static> = khr::shader_expect_assume::NAME,
    float_controls2: vk::PhysicalDeviceShaderFloatControls2FeaturesKHR<'static> = khr::shader_float_controls2::NAME,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static> = khr::shader_maximal_reconvergence::NAME,
    quad_control: vk::PhysicalDeviceShaderQuadControlFeaturesKHR<'static> = khr::shader_quad_control::NAME,
    rotate: vk::PhysicalDeviceShaderSubgroupRotateFeaturesKHR<'static> = khr::shader_subgroup_rotate::NAME,
    relaxed_instructions: SingleFeature<1_000_558_000> = KHR_RELAXED_EXTENDED_INSTRUCTION,
    partitioned: SingleFeature<1_000_662_000> = EXT_SUBGROUP_PARTITIONED,
    float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static> = ext::shader_atomic_float::NAME,
    image_int64: vk::PhysicalDeviceShaderImageAtomicInt64FeaturesEXT<'static> = ext::shader_image_atomic_int64::NAME,
    // Khronos' extension took over NVIDIA's structure.
    derivatives: vk::PhysicalDeviceComputeShaderDerivativesFeaturesNV<'static> = nv::compute_shader_derivatives::NAME | KHR_COMPUTE_SHADER_DERIVATIVES,
}

/// A structure with one feature that is newer than ash, by its `VkStructureType`.
#[repr(C)]
pub(super) struct SingleFeature<const TYPE: i32> {
    structure_type: vk::StructureType,
    p_next: *mut c_void,
    is_enabled: vk::Bool32,
}

impl<const TYPE: i32> Default for SingleFeature<TYPE> {
    fn default() -> Self {
        let structure_type = vk::StructureType::from_raw(TYPE);
        Self { structure_type, p_next: std::ptr::null_mut(), is_enabled: vk::FALSE }
    }
}

// SAFETY: it is used only for structures that have this layout and, by the registry, extend the chain.
unsafe impl<const TYPE: i32> vk::ExtendsPhysicalDeviceFeatures2 for SingleFeature<TYPE> {}

impl Features {
    /// Whether an extension is enabled, or is part of the device's version of Vulkan.
    pub(super) fn has(&self, extension: &CStr) -> bool {
        self.extensions.contains(&extension)
    }

    fn disable_robust_access(&mut self) {
        self.core.robust_buffer_access = vk::FALSE;
        self.matrices.cooperative_matrix_robust_buffer_access = vk::FALSE;
        self.robust_images = Default::default();
        self.robustness2 = Default::default();
    }
}

pub(super) fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    version: u32,
    queue_family: u32,
    is_robust: bool,
) -> Result<(ash::Device, Features), vk::Result> {
    // SAFETY: `physical` belongs to `instance`.
    let offered = unsafe { instance.enumerate_device_extension_properties(physical) }?;
    let mut features = Features { version, ..Features::default() };
    let mut to_enable = Vec::new();
    for &(name, core_since) in EXTENSIONS {
        if core_since.is_some_and(|since| version >= since) {
            features.extensions.push(name);
        } else if offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name)) {
            features.extensions.push(name);
            to_enable.push(name.as_ptr());
        }
    }

    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
    let has_float_controls = features.has(khr::shader_float_controls::NAME);
    if features.has(ext::subgroup_size_control::NAME) {
        properties = properties.push_next(&mut features.subgroup_sizes);
    }
    if has_float_controls {
        properties = properties.push_next(&mut features.float_controls);
    }
    // SAFETY: the chain holds only structures that the device knows.
    unsafe { instance.get_physical_device_properties2(physical, &mut properties) };
    features.subgroup_operations = subgroups.supported_operations;
    features.subgroup_size = subgroups.subgroup_size;

    let mut chain = features.chain();
    // SAFETY: as above.
    unsafe { instance.get_physical_device_features2(physical, &mut chain) };
    features.core = chain.features;
    let robust_images =
        features.robustness2.robust_image_access2 | features.robust_images.robust_image_access;
    features.offers_direct3d_bounds = features.robustness2.robust_buffer_access2 & robust_images != vk::FALSE;
    if !is_robust {
        features.disable_robust_access();
    }

    let mut chain = features.chain();
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&to_enable)
        .push_next(&mut chain);
    // SAFETY: the device offers these extensions and features.
    let device = unsafe { instance.create_device(physical, &info, None) }?;
    Ok((device, features))
}

#[cfg(test)]
#[test]
fn no_other_structure_that_would_enable_robust_access_is_linked() {
    use vk::StructureType as Type;
    let extensions = EXTENSIONS.iter().map(|(name, _)| *name).collect();
    let mut features = Features { extensions, ..Features::default() };
    let mut linked = Vec::new();
    let mut next = features.chain().p_next.cast::<vk::BaseOutStructure>();
    // SAFETY: each link is null, or points to a field of `features` that starts as this structure does.
    while let Some(structure) = unsafe { next.as_ref() } {
        linked.push(structure.s_type);
        next = structure.p_next;
    }
    assert!(linked.contains(&Type::PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES));
    for robust in
        [Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, Type::PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES_EXT]
    {
        assert!(!linked.contains(&robust), "{robust:?}");
    }
}
