//! Checks a case against the device's limits first. Past a limit, Vulkan's behaviour is undefined.

use ash::vk::{self, FormatFeatureFlags as Feature, FormatFeatureFlags2 as Feature2};
use spirv::Capability;

use super::device::Device;
use super::pipeline::ComputePipeline;
use super::{BoundPass, BoundResource, Refusal, ResourceKind, Slot};
use crate::manifest::case::Filter;
use crate::reflection::{DescriptorKind, Reflection};

pub(super) fn within(what: &str, needed: impl TryInto<u64>, limit: impl Into<u64>) -> Result<(), Refusal> {
    let (needed, limit) = (needed.try_into().unwrap_or(u64::MAX), limit.into());
    if needed > limit {
        return Err(Refusal::Unsupported(format!("it needs {needed} {what}, and the device allows {limit}")));
    }
    Ok(())
}

impl Device {
    pub(super) fn check_module_limits(&self, reflection: &Reflection) -> Result<(), Refusal> {
        let limits = &self.limits;
        for size in reflection.entry_points.iter().filter_map(|entry| entry.group_size) {
            let threads: u128 = size.into_iter().map(u128::from).product();
            within("threads in a group", threads, limits.max_compute_work_group_invocations)?;
            for (side, limit) in size.into_iter().zip(limits.max_compute_work_group_size) {
                within("threads along one side of a group", side, limit)?;
            }
        }
        let shared = reflection.group_shared_bytes;
        within("bytes of group-shared memory", shared, limits.max_compute_shared_memory_size)?;
        let pushed = reflection.push_constants.as_ref().map_or(0, |block| block.size);
        within("bytes of push constants", pushed, limits.max_push_constants_size)
    }

    pub(super) fn check_slots(&self, slots: &[Slot]) -> Result<(), Refusal> {
        use DescriptorKind::*;
        let limits = &self.limits;
        let sets = slots.iter().map(|slot| u64::from(slot.set) + 1).max().unwrap_or(0);
        within("descriptor sets", sets, limits.max_bound_descriptor_sets)?;
        let read = [SampledImage, CombinedImageSampler, UniformTexelBuffer];
        let written = [StorageImage, StorageTexelBuffer];
        let all = [&read[..], &written, &[UniformBuffer, StorageBuffer]].concat();
        for (what, kinds, limit) in [
            ("samplers", &[Sampler, CombinedImageSampler][..], limits.max_per_stage_descriptor_samplers),
            ("uniform buffers", &[UniformBuffer], limits.max_per_stage_descriptor_uniform_buffers),
            ("storage buffers", &[StorageBuffer], limits.max_per_stage_descriptor_storage_buffers),
            ("textures and typed buffers to read", &read, limits.max_per_stage_descriptor_sampled_images),
            ("textures and typed buffers to write", &written, limits.max_per_stage_descriptor_storage_images),
            ("buffers and textures", &all, limits.max_per_stage_resources),
        ] {
            let of_kind = slots.iter().filter(|slot| kinds.contains(&slot.kind));
            within(what, of_kind.map(|slot| u64::from(slot.count)).sum::<u64>(), limit)?;
        }
        Ok(())
    }

    pub(super) fn check_pass(
        &self,
        pass: &BoundPass,
        pipeline: &ComputePipeline,
        resources: &[BoundResource],
    ) -> Result<(), Refusal> {
        for (groups, limit) in pass.groups.into_iter().zip(self.limits.max_compute_work_group_count) {
            within("groups along one side of a dispatch", groups, limit)?;
        }
        let mut samplers = pass.descriptors.iter().filter_map(|descriptor| descriptor.sampler);
        let is_filtered = samplers.any(|sampler| sampler.filter == Filter::Linear);
        for descriptor in &pass.descriptors {
            if let Some(index) = descriptor.resource {
                self.check_resource(&resources[index], descriptor.slot.kind, is_filtered)?;
                self.check_unknown_format(&resources[index], descriptor.slot, pipeline)?;
            }
        }
        Ok(())
    }

    fn check_resource(
        &self,
        BoundResource { name, kind, size, .. }: &BoundResource,
        descriptor: DescriptorKind,
        is_filtered: bool,
    ) -> Result<(), Refusal> {
        let limits = &self.limits;
        // Only a buffer without a margin can be empty here.
        if *size == 0 {
            return Err(Refusal::Unsupported(format!("`{name}` is empty, and Vulkan cannot bind that")));
        }
        match *kind {
            ResourceKind::Buffer => {
                let limit = match descriptor {
                    DescriptorKind::UniformBuffer => limits.max_uniform_buffer_range,
                    _ => limits.max_storage_buffer_range,
                };
                within(&format!("bytes in `{name}`"), *size, limit)
            }
            ResourceKind::TexelBuffer(format) => {
                let what = format!("elements in `{name}` and its margin");
                within(&what, size / format.size(), limits.max_texel_buffer_elements)?;
                let needed = match descriptor {
                    DescriptorKind::StorageTexelBuffer => Feature::STORAGE_TEXEL_BUFFER,
                    _ => Feature::UNIFORM_TEXEL_BUFFER,
                };
                if !self.format_properties(format.vulkan()).buffer_features.contains(needed) {
                    return Err(lacks(name, needed, format.vulkan()));
                }
                Ok(())
            }
            ResourceKind::Texture(texture) => {
                let (needed, usage) = match descriptor {
                    DescriptorKind::StorageImage => (Feature::STORAGE_IMAGE, vk::ImageUsageFlags::STORAGE),
                    _ if is_filtered && texture.format.storage.is_float() => {
                        (Feature::SAMPLED_IMAGE_FILTER_LINEAR, vk::ImageUsageFlags::SAMPLED)
                    }
                    _ => (Feature::SAMPLED_IMAGE, vk::ImageUsageFlags::SAMPLED),
                };
                let format = texture.format.vulkan();
                if !self.format_properties(format).optimal_tiling_features.contains(needed) {
                    return Err(lacks(name, needed, format));
                }
                texture.check_size(self, usage)
            }
        }
    }

    /// A module that leaves a storage format open may only use those that the device can work out by itself.
    fn check_unknown_format(
        &self,
        resource: &BoundResource,
        slot: Slot,
        pipeline: &ComputePipeline,
    ) -> Result<(), Refusal> {
        let (format, usage) = match (resource.kind, slot.kind) {
            (ResourceKind::TexelBuffer(format), DescriptorKind::StorageTexelBuffer) => (format.vulkan(), 0),
            (ResourceKind::Texture(texture), DescriptorKind::StorageImage) => (texture.format.vulkan(), 1),
            _ => return Ok(()),
        };
        let is_unknown = pipeline.reflection.bindings.iter().any(|binding| {
            (binding.set, binding.binding) == (slot.set, slot.binding)
                && binding.image.as_ref().is_some_and(|image| image.format.is_none())
        });
        let Some(offered) = self.newer_format_features(format).filter(|_| is_unknown) else { return Ok(()) };
        for (capability, needed) in [
            (Capability::StorageImageReadWithoutFormat, Feature2::STORAGE_READ_WITHOUT_FORMAT),
            (Capability::StorageImageWriteWithoutFormat, Feature2::STORAGE_WRITE_WITHOUT_FORMAT),
        ] {
            if pipeline.capabilities.contains(&capability) && !offered[usage].contains(needed) {
                return Err(lacks(&resource.name, needed, format));
            }
        }
        Ok(())
    }
}

fn lacks(name: &str, feature: impl std::fmt::Debug, format: vk::Format) -> Refusal {
    Refusal::Unsupported(format!(
        "`{name}` needs {feature:?} for the format {format:?}, and the device lacks it"
    ))
}
