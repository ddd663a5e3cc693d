//! Vulkan's names for formats and descriptor types.

use ash::vk::{DescriptorType, Format as F};

use super::TexelFormat;
use crate::manifest::case::Storage;
use crate::reflection::DescriptorKind;

impl TexelFormat {
    pub(super) fn vulkan(self) -> F {
        let by_channels = match self.storage {
            Storage::I8 => [F::R8_SINT, F::R8G8_SINT, F::R8G8B8A8_SINT],
            Storage::U8 => [F::R8_UINT, F::R8G8_UINT, F::R8G8B8A8_UINT],
            Storage::I16 => [F::R16_SINT, F::R16G16_SINT, F::R16G16B16A16_SINT],
            Storage::U16 => [F::R16_UINT, F::R16G16_UINT, F::R16G16B16A16_UINT],
            Storage::I32 => [F::R32_SINT, F::R32G32_SINT, F::R32G32B32A32_SINT],
            Storage::U32 => [F::R32_UINT, F::R32G32_UINT, F::R32G32B32A32_UINT],
            Storage::I64 => [F::R64_SINT, F::R64G64_SINT, F::R64G64B64A64_SINT],
            Storage::U64 => [F::R64_UINT, F::R64G64_UINT, F::R64G64B64A64_UINT],
            Storage::F16 => [F::R16_SFLOAT, F::R16G16_SFLOAT, F::R16G16B16A16_SFLOAT],
            Storage::F32 => [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32A32_SFLOAT],
            Storage::F64 => [F::R64_SFLOAT, F::R64G64_SFLOAT, F::R64G64B64A64_SFLOAT],
            Storage::Unorm8 => [F::R8_UNORM, F::R8G8_UNORM, F::R8G8B8A8_UNORM],
            Storage::Unorm16 => [F::R16_UNORM, F::R16G16_UNORM, F::R16G16B16A16_UNORM],
        };
        by_channels[(self.channels as usize / 2).min(2)]
    }
}

pub(super) fn descriptor_type(kind: DescriptorKind) -> DescriptorType {
    DescriptorType::from_raw(kind as i32)
}
