//! Which of a device's features allow each SPIR-V capability and extension.
//!
//! The rows follow `spirvcapabilities` and `spirvextensions` in the Vulkan registry.

use ash::vk::SubgroupFeatureFlags as Subgroup;
use ash::{ext, google, khr, nv, vk};
use spirv::Capability;

use super::features::{
    EXT_SUBGROUP_PARTITIONED, Features, KHR_COMPUTE_SHADER_DERIVATIVES, KHR_RELAXED_EXTENDED_INSTRUCTION,
};

/// Every device has these.
pub(crate) const CORE_CAPABILITIES: [Capability; 11] = [
    Capability::Shader,
    Capability::Matrix,
    Capability::InputAttachment,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::SampledBuffer,
    Capability::ImageBuffer,
    Capability::ImageQuery,
    Capability::DerivativeControl,
    Capability::StorageImageExtendedFormats,
    Capability::DeviceGroup,
];

impl Features {
    /// `None` if the table has no row for the capability.
    pub(super) fn allows_capability(&self, capability: Capability) -> Option<bool> {
        use Capability::*;
        let Self { core, storage16, storage8, indexing, .. } = self;
        let has = |extension| vk::Bool32::from(self.has(extension));
        let subgroup = |operation| vk::Bool32::from(self.subgroup_operations.contains(operation));
        // From Vulkan 1.3 on this is a property of each format, which is checked when one is bound.
        let by_format = vk::Bool32::from(self.version >= vk::API_VERSION_1_3);
        let feature = match capability {
            _ if CORE_CAPABILITIES.contains(&capability) => vk::TRUE,

            Float64 => core.shader_float64,
            Int64 => core.shader_int64,
            Int16 => core.shader_int16,
            Float16 => self.small_types.shader_float16,
            Int8 => self.small_types.shader_int8,
            StorageBuffer16BitAccess => storage16.storage_buffer16_bit_access,
            UniformAndStorageBuffer16BitAccess => storage16.uniform_and_storage_buffer16_bit_access,
            StoragePushConstant16 => storage16.storage_push_constant16,
            StorageInputOutput16 => storage16.storage_input_output16,
            StorageBuffer8BitAccess => storage8.storage_buffer8_bit_access,
            UniformAndStorageBuffer8BitAccess => storage8.uniform_and_storage_buffer8_bit_access,
            StoragePushConstant8 => storage8.storage_push_constant8,

            ImageGatherExtended => core.shader_image_gather_extended,
            MinLod => core.shader_resource_min_lod,
            SparseResidency => core.shader_resource_residency,
            ImageCubeArray | SampledCubeArray => core.image_cube_array,
            StorageImageMultisample | ImageMSArray => core.shader_storage_image_multisample,
            StorageImageReadWithoutFormat => core.shader_storage_image_read_without_format | by_format,
            StorageImageWriteWithoutFormat => core.shader_storage_image_write_without_format | by_format,
            Int64ImageEXT => self.image_int64.shader_image_int64_atomics,

            ShaderNonUniform => has(ext::descriptor_indexing::NAME),
            RuntimeDescriptorArray => indexing.runtime_descriptor_array,
            UniformBufferArrayDynamicIndexing => core.shader_uniform_buffer_array_dynamic_indexing,
            SampledImageArrayDynamicIndexing => core.shader_sampled_image_array_dynamic_indexing,
            StorageBufferArrayDynamicIndexing => core.shader_storage_buffer_array_dynamic_indexing,
            StorageImageArrayDynamicIndexing => core.shader_storage_image_array_dynamic_indexing,
            InputAttachmentArrayDynamicIndexing => indexing.shader_input_attachment_array_dynamic_indexing,
            UniformTexelBufferArrayDynamicIndexing => {
                indexing.shader_uniform_texel_buffer_array_dynamic_indexing
            }
            StorageTexelBufferArrayDynamicIndexing => {
                indexing.shader_storage_texel_buffer_array_dynamic_indexing
            }
            UniformBufferArrayNonUniformIndexing => indexing.shader_uniform_buffer_array_non_uniform_indexing,
            SampledImageArrayNonUniformIndexing => indexing.shader_sampled_image_array_non_uniform_indexing,
            StorageBufferArrayNonUniformIndexing => indexing.shader_storage_buffer_array_non_uniform_indexing,
            StorageImageArrayNonUniformIndexing => indexing.shader_storage_image_array_non_uniform_indexing,
            InputAttachmentArrayNonUniformIndexing => {
                indexing.shader_input_attachment_array_non_uniform_indexing
            }
            UniformTexelBufferArrayNonUniformIndexing => {
                indexing.shader_uniform_texel_buffer_array_non_uniform_indexing
            }
            StorageTexelBufferArrayNonUniformIndexing => {
                indexing.shader_storage_texel_buffer_array_non_uniform_indexing
            }

            VariablePointersStorageBuffer => self.pointers.variable_pointers_storage_buffer,
            VariablePointers => self.pointers.variable_pointers,
            PhysicalStorageBufferAddresses => self.addresses.buffer_device_address,
            VulkanMemoryModel => self.memory_model.vulkan_memory_model,
            VulkanMemoryModelDeviceScope => self.memory_model.vulkan_memory_model_device_scope,

            // Any one feature allows these. `requirements` checks the one that each instruction needs.
            Int64Atomics => {
                self.int64_atomics.shader_buffer_int64_atomics
                    | self.int64_atomics.shader_shared_int64_atomics
                    | self.image_int64.shader_image_int64_atomics
            }
            AtomicFloat32AddEXT => {
                self.float_atomics.shader_buffer_float32_atomic_add
                    | self.float_atomics.shader_shared_float32_atomic_add
                    | self.float_atomics.shader_image_float32_atomic_add
            }
            AtomicFloat64AddEXT => {
                self.float_atomics.shader_buffer_float64_atomic_add
                    | self.float_atomics.shader_shared_float64_atomic_add
            }
            DenormPreserve
            | DenormFlushToZero
            | SignedZeroInfNanPreserve
            | RoundingModeRTE
            | RoundingModeRTZ => self.float_control(capability).contains(&vk::TRUE).into(),
            FloatControls2 => self.float_controls2.shader_float_controls2,

            GroupNonUniform => subgroup(Subgroup::BASIC),
            GroupNonUniformVote => subgroup(Subgroup::VOTE),
            GroupNonUniformArithmetic => subgroup(Subgroup::ARITHMETIC),
            GroupNonUniformBallot => subgroup(Subgroup::BALLOT),
            GroupNonUniformShuffle => subgroup(Subgroup::SHUFFLE),
            GroupNonUniformShuffleRelative => subgroup(Subgroup::SHUFFLE_RELATIVE),
            GroupNonUniformClustered => subgroup(Subgroup::CLUSTERED),
            GroupNonUniformQuad => subgroup(Subgroup::QUAD),
            GroupNonUniformPartitionedEXT => subgroup(Subgroup::PARTITIONED_NV),
            GroupNonUniformRotateKHR => self.rotate.shader_subgroup_rotate,
            QuadControlKHR => self.quad_control.shader_quad_control,
            ComputeDerivativeGroupQuadsKHR => self.derivatives.compute_derivative_group_quads,
            ComputeDerivativeGroupLinearKHR => self.derivatives.compute_derivative_group_linear,

            DotProduct | DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked => {
                self.dot_product.shader_integer_dot_product
            }
            CooperativeMatrixKHR => self.matrices.cooperative_matrix,
            ExpectAssumeKHR => self.expect_assume.shader_expect_assume,
            ShaderClockKHR => has(khr::shader_clock::NAME),
            RayQueryKHR | RayTraversalPrimitiveCullingKHR => self.ray_query.ray_query,

            Geometry => core.geometry_shader,
            Tessellation => core.tessellation_shader,
            ClipDistance => core.shader_clip_distance,
            CullDistance => core.shader_cull_distance,
            SampleRateShading | InterpolationFunction => core.sample_rate_shading,
            MultiViewport => core.multi_viewport,
            MultiView => self.multiview.multiview,
            DrawParameters => self.draw_parameters.shader_draw_parameters,
            DemoteToHelperInvocation => self.demote.shader_demote_to_helper_invocation,

            // Only other stages than compute can use these, so their features are not enabled.
            FragmentBarycentricKHR
            | FragmentDensityEXT
            | FragmentFullyCoveredEXT
            | FragmentShaderPixelInterlockEXT
            | FragmentShaderSampleInterlockEXT
            | FragmentShaderShadingRateInterlockEXT
            | FragmentShadingRateKHR
            | MeshShadingEXT
            | MeshShadingNV
            | RayTracingKHR
            | RayTracingNV
            | SampleMaskPostDepthCoverage
            | ShaderEnqueueAMDX
            | ShaderLayer
            | ShaderViewportIndex
            | ShaderViewportIndexLayerEXT
            | StencilExportEXT => vk::FALSE,
            // These serve descriptor heaps, and cases are bound through descriptor sets.
            DescriptorHeapEXT | UntypedPointersKHR => vk::FALSE,
            // Vulkan has no feature for these.
            Linkage | SubgroupDispatch => vk::FALSE,
            _ => return None,
        };
        Some(feature != vk::FALSE)
    }

    /// Whether the device has the float control of this capability, for 16, 32 and 64 bits.
    pub(super) fn float_control(&self, capability: Capability) -> [vk::Bool32; 3] {
        let floats = &self.float_controls;
        match capability {
            Capability::DenormPreserve => [
                floats.shader_denorm_preserve_float16,
                floats.shader_denorm_preserve_float32,
                floats.shader_denorm_preserve_float64,
            ],
            Capability::DenormFlushToZero => [
                floats.shader_denorm_flush_to_zero_float16,
                floats.shader_denorm_flush_to_zero_float32,
                floats.shader_denorm_flush_to_zero_float64,
            ],
            Capability::SignedZeroInfNanPreserve => [
                floats.shader_signed_zero_inf_nan_preserve_float16,
                floats.shader_signed_zero_inf_nan_preserve_float32,
                floats.shader_signed_zero_inf_nan_preserve_float64,
            ],
            Capability::RoundingModeRTE => [
                floats.shader_rounding_mode_rte_float16,
                floats.shader_rounding_mode_rte_float32,
                floats.shader_rounding_mode_rte_float64,
            ],
            Capability::RoundingModeRTZ => [
                floats.shader_rounding_mode_rtz_float16,
                floats.shader_rounding_mode_rtz_float32,
                floats.shader_rounding_mode_rtz_float64,
            ],
            _ => [vk::FALSE; 3],
        }
    }

    /// `None` if the table has no row for the SPIR-V extension.
    pub(super) fn allows_extension(&self, name: &str) -> Option<bool> {
        let extension = match name {
            // These are part of Vulkan 1.1.
            "SPV_KHR_16bit_storage"
            | "SPV_KHR_device_group"
            | "SPV_KHR_multiview"
            | "SPV_KHR_shader_draw_parameters"
            | "SPV_KHR_storage_buffer_storage_class"
            | "SPV_KHR_variable_pointers" => return Some(true),

            "SPV_KHR_8bit_storage" => khr::_8bit_storage::NAME,
            "SPV_KHR_compute_shader_derivatives" => KHR_COMPUTE_SHADER_DERIVATIVES,
            "SPV_KHR_cooperative_matrix" => khr::cooperative_matrix::NAME,
            "SPV_KHR_expect_assume" => khr::shader_expect_assume::NAME,
            "SPV_KHR_float_controls" => khr::shader_float_controls::NAME,
            "SPV_KHR_float_controls2" => khr::shader_float_controls2::NAME,
            "SPV_KHR_integer_dot_product" => khr::shader_integer_dot_product::NAME,
            "SPV_KHR_maximal_reconvergence" => khr::shader_maximal_reconvergence::NAME,
            "SPV_KHR_non_semantic_info" => khr::shader_non_semantic_info::NAME,
            "SPV_KHR_physical_storage_buffer" => khr::buffer_device_address::NAME,
            "SPV_KHR_quad_control" => khr::shader_quad_control::NAME,
            "SPV_KHR_ray_query" => khr::ray_query::NAME,
            "SPV_KHR_relaxed_extended_instruction" => KHR_RELAXED_EXTENDED_INSTRUCTION,
            "SPV_KHR_shader_clock" => khr::shader_clock::NAME,
            "SPV_KHR_subgroup_rotate" => khr::shader_subgroup_rotate::NAME,
            "SPV_KHR_terminate_invocation" => khr::shader_terminate_invocation::NAME,
            "SPV_KHR_vulkan_memory_model" => khr::vulkan_memory_model::NAME,
            "SPV_EXT_demote_to_helper_invocation" => ext::shader_demote_to_helper_invocation::NAME,
            "SPV_EXT_descriptor_indexing" => ext::descriptor_indexing::NAME,
            "SPV_EXT_shader_atomic_float_add" => ext::shader_atomic_float::NAME,
            "SPV_EXT_shader_image_int64" => ext::shader_image_atomic_int64::NAME,
            "SPV_EXT_shader_viewport_index_layer" => ext::shader_viewport_index_layer::NAME,
            "SPV_GOOGLE_decorate_string" => google::decorate_string::NAME,
            "SPV_GOOGLE_hlsl_functionality1" => google::hlsl_functionality1::NAME,
            "SPV_GOOGLE_user_type" => google::user_type::NAME,
            "SPV_NV_compute_shader_derivatives" => nv::compute_shader_derivatives::NAME,
            "SPV_NV_shader_subgroup_partitioned" => {
                return Some(
                    self.has(nv::shader_subgroup_partitioned::NAME) || self.has(EXT_SUBGROUP_PARTITIONED),
                );
            }
            "SPV_EXT_shader_subgroup_partitioned" => EXT_SUBGROUP_PARTITIONED,

            // Only other stages than compute can use these.
            "SPV_AMDX_shader_enqueue"
            | "SPV_AMD_shader_early_and_late_fragment_tests"
            | "SPV_EXT_fragment_fully_covered"
            | "SPV_EXT_fragment_invocation_density"
            | "SPV_EXT_fragment_shader_interlock"
            | "SPV_EXT_mesh_shader"
            | "SPV_EXT_shader_stencil_export"
            | "SPV_KHR_fragment_shader_barycentric"
            | "SPV_KHR_fragment_shading_rate"
            | "SPV_KHR_post_depth_coverage"
            | "SPV_KHR_ray_tracing"
            | "SPV_NV_mesh_shader"
            | "SPV_NV_ray_tracing" => return Some(false),
            // These serve descriptor heaps.
            "SPV_EXT_descriptor_heap" | "SPV_KHR_untyped_pointers" => return Some(false),
            _ => return None,
        };
        Some(self.has(extension))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that the SPIR-V back ends of DXC 1.8.2405 and 1.9.2607, and their headers, can declare.
    const DXC_CAPABILITIES: &str = "
        ClipDistance ComputeDerivativeGroupLinearKHR ComputeDerivativeGroupLinearNV
        ComputeDerivativeGroupQuadsKHR ComputeDerivativeGroupQuadsNV CooperativeMatrixKHR CullDistance
        DemoteToHelperInvocation DenormFlushToZero DenormPreserve DerivativeControl DescriptorHeapEXT
        DeviceGroup DotProduct DotProductInput4x8BitPacked DrawParameters Float16 Float64
        FragmentBarycentricKHR FragmentFullyCoveredEXT FragmentShaderPixelInterlockEXT
        FragmentShaderSampleInterlockEXT FragmentShaderShadingRateInterlockEXT FragmentShadingRateKHR
        Geometry GroupNonUniform GroupNonUniformArithmetic GroupNonUniformBallot
        GroupNonUniformPartitionedNV GroupNonUniformQuad GroupNonUniformShuffle GroupNonUniformVote Image1D
        ImageBuffer ImageGatherExtended ImageQuery InputAttachment InputAttachmentArrayNonUniformIndexingEXT
        Int16 Int64 Int64Atomics Int64ImageEXT Int8 InterpolationFunction Linkage MeshShadingEXT
        MeshShadingNV MinLod MultiView MultiViewport PhysicalStorageBufferAddresses QuadControlKHR
        RayQueryKHR RayTracingKHR RayTracingNV RayTraversalPrimitiveCullingKHR RuntimeDescriptorArrayEXT
        SampleMaskPostDepthCoverage SampleRateShading Sampled1D SampledBuffer
        SampledImageArrayNonUniformIndexingEXT Shader ShaderClockKHR ShaderEnqueueAMDX ShaderLayer
        ShaderNonUniformEXT ShaderViewportIndex ShaderViewportIndexLayerEXT SignedZeroInfNanPreserve
        SparseResidency StencilExportEXT StorageImageArrayNonUniformIndexingEXT StorageImageExtendedFormats
        StorageImageReadWithoutFormat StorageImageWriteWithoutFormat StorageInputOutput16
        StoragePushConstant16 StorageTexelBufferArrayNonUniformIndexingEXT StorageUniform16
        StorageUniformBufferBlock16 SubgroupDispatch Tessellation
        UniformTexelBufferArrayNonUniformIndexingEXT VulkanMemoryModel VulkanMemoryModelDeviceScope";
    const DXC_EXTENSIONS: &str = "
        SPV_AMDX_shader_enqueue SPV_AMD_shader_early_and_late_fragment_tests
        SPV_EXT_demote_to_helper_invocation SPV_EXT_descriptor_heap SPV_EXT_descriptor_indexing
        SPV_EXT_fragment_fully_covered SPV_EXT_fragment_invocation_density SPV_EXT_fragment_shader_interlock
        SPV_EXT_mesh_shader SPV_EXT_shader_image_int64 SPV_EXT_shader_stencil_export
        SPV_EXT_shader_viewport_index_layer SPV_GOOGLE_hlsl_functionality1 SPV_GOOGLE_user_type
        SPV_KHR_16bit_storage SPV_KHR_compute_shader_derivatives SPV_KHR_cooperative_matrix
        SPV_KHR_device_group SPV_KHR_float_controls SPV_KHR_fragment_shader_barycentric
        SPV_KHR_fragment_shading_rate SPV_KHR_integer_dot_product SPV_KHR_maximal_reconvergence
        SPV_KHR_multiview SPV_KHR_non_semantic_info SPV_KHR_physical_storage_buffer
        SPV_KHR_post_depth_coverage SPV_KHR_quad_control SPV_KHR_ray_query SPV_KHR_ray_tracing
        SPV_KHR_relaxed_extended_instruction SPV_KHR_shader_clock SPV_KHR_shader_draw_parameters
        SPV_KHR_untyped_pointers SPV_KHR_vulkan_memory_model SPV_NV_compute_shader_derivatives
        SPV_NV_mesh_shader SPV_NV_ray_tracing SPV_NV_shader_subgroup_partitioned";

    #[test]
    fn everything_that_dxc_can_declare_has_a_row() {
        let features = Features::default();
        for name in DXC_CAPABILITIES.split_whitespace() {
            assert!(features.allows_capability(name.parse().expect(name)).is_some(), "{name}");
        }
        for name in DXC_EXTENSIONS.split_whitespace() {
            assert!(features.allows_extension(name).is_some(), "{name}");
        }
    }
}
