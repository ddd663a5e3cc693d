//! Checks a job against the device first. Past a limit, Vulkan's behaviour is undefined.

use ash::vk::{FormatFeatureFlags as Feature, FormatFeatureFlags2 as Feature2};

use super::device::Device;
use super::{Dispatch, Program, Refusal, Resource, Shape};
use crate::manifest::case::Filter;
use crate::reflection::{DescriptorKind as Kind, Reflection};

pub(super) fn within(what: &str, needed: impl TryInto<u64>, limit: impl Into<u64>) -> Result<(), Refusal> {
    let limit = limit.into();
    match needed.try_into().unwrap_or(u64::MAX) {
        needed if needed > limit => {
            Err(Refusal::Unsupported(format!("it needs {needed} {what}, and the device allows {limit}")))
        }
        _ => Ok(()),
    }
}

impl Device {
    pub(super) fn check_program(&self, program: &Program, reflection: &Reflection) -> Result<(), Refusal> {
        let newest = match self.info.vulkan {
            [1, 1] => [1, 3],
            [1, 2] => [1, 5],
            _ => [1, 6],
        };
        if let [major, minor] = reflection.spirv_version
            && reflection.spirv_version > newest
        {
            return Err(Refusal::Unsupported(format!("the device does not take SPIR-V {major}.{minor}")));
        }
        let needs = reflection.capabilities.iter().chain(&reflection.extensions);
        let lacking: Vec<&str> =
            needs.filter(|need| !self.allowed.contains(*need)).map(String::as_str).collect();
        if !lacking.is_empty() {
            return Err(Refusal::Unsupported(format!(
                "it needs {}, which hlslkit cannot enable on this device",
                lacking.join(", ")
            )));
        }

        let limits = &self.limits;
        for size in reflection.entry_points.iter().filter_map(|entry| entry.group_size) {
            within(
                "threads in a group",
                size.iter().map(|side| u128::from(*side)).product::<u128>(),
                limits.max_compute_work_group_invocations,
            )?;
            (0..3).try_for_each(|axis| {
                within(
                    "threads along one side of a group",
                    size[axis],
                    limits.max_compute_work_group_size[axis],
                )
            })?;
        }
        within(
            "bytes of group-shared memory",
            reflection.group_shared_bytes,
            limits.max_compute_shared_memory_size,
        )?;
        within(
            "bytes of push constants",
            reflection.push_constants.as_ref().map_or(0, |block| block.size),
            limits.max_push_constants_size,
        )?;
        within(
            "descriptor sets",
            program.slots.iter().map(|slot| u64::from(slot.set) + 1).max().unwrap_or(0),
            limits.max_bound_descriptor_sets,
        )?;
        let count = |kinds: &[Kind]| {
            program
                .slots
                .iter()
                .filter(|slot| kinds.contains(&slot.kind))
                .map(|slot| u64::from(slot.count))
                .sum::<u64>()
        };
        within(
            "samplers",
            count(&[Kind::Sampler, Kind::CombinedImageSampler]),
            limits.max_per_stage_descriptor_samplers,
        )?;
        within(
            "uniform buffers",
            count(&[Kind::UniformBuffer]),
            limits.max_per_stage_descriptor_uniform_buffers,
        )?;
        within(
            "storage buffers",
            count(&[Kind::StorageBuffer]),
            limits.max_per_stage_descriptor_storage_buffers,
        )?;
        within(
            "textures and typed buffers to read",
            count(&[Kind::SampledImage, Kind::CombinedImageSampler, Kind::UniformTexelBuffer]),
            limits.max_per_stage_descriptor_sampled_images,
        )?;
        within(
            "textures and typed buffers to write",
            count(&[Kind::StorageImage, Kind::StorageTexelBuffer]),
            limits.max_per_stage_descriptor_storage_images,
        )?;
        let resources = program.slots.iter().filter(|slot| slot.kind != Kind::Sampler);
        within(
            "buffers and textures",
            resources.map(|slot| u64::from(slot.count)).sum::<u64>(),
            limits.max_per_stage_resources,
        )
    }

    pub(super) fn check_dispatch(&self, reflection: &Reflection, dispatch: &Dispatch) -> Result<(), Refusal> {
        (0..3).try_for_each(|axis| {
            within(
                "groups along one side of a dispatch",
                dispatch.groups[axis],
                self.limits.max_compute_work_group_count[axis],
            )
        })?;
        let is_filtered = dispatch
            .resources
            .iter()
            .any(|resource| resource.sampler.is_some_and(|sampler| sampler.filter == Filter::Linear));
        dispatch.resources.iter().try_for_each(|resource| {
            self.check_resource(resource, is_filtered)?;
            self.check_unknown_format(reflection, resource)
        })
    }

    /// A module that leaves a storage format open may only use those that the device can work out by itself.
    fn check_unknown_format(
        &self,
        reflection: &Reflection,
        Resource { name, slot, shape, .. }: &Resource,
    ) -> Result<(), Refusal> {
        let (format, usage) = match (*shape, slot.kind) {
            (Shape::TexelBuffer(format), Kind::StorageTexelBuffer) => (format.vulkan(), 0),
            (Shape::Texture(texture), Kind::StorageImage) => (texture.format.vulkan(), 1),
            _ => return Ok(()),
        };
        let binding =
            reflection.bindings.iter().find(|one| (one.set, one.binding) == (slot.set, slot.binding));
        let is_unknown =
            binding.and_then(|one| one.image.as_ref()).is_some_and(|image| image.format.is_none());
        let Some(offered) = self.newer_format_features(format).filter(|_| is_unknown) else { return Ok(()) };
        let lacking = [
            ("StorageImageReadWithoutFormat", Feature2::STORAGE_READ_WITHOUT_FORMAT),
            ("StorageImageWriteWithoutFormat", Feature2::STORAGE_WRITE_WITHOUT_FORMAT),
        ]
        .into_iter()
        .find(|(capability, needed)| {
            reflection.capabilities.iter().any(|own| own == capability) && !offered[usage].contains(*needed)
        });
        lacking.map_or(Ok(()), |(_, needed)| Err(lacks(name, needed, format)))
    }

    fn check_resource(
        &self,
        Resource { name, slot, shape, size, .. }: &Resource,
        is_filtered: bool,
    ) -> Result<(), Refusal> {
        let limits = &self.limits;
        let (format, offered, needed) = match *shape {
            Shape::SamplerOnly => return Ok(()),
            Shape::Buffer => {
                let limit = if slot.kind == Kind::UniformBuffer {
                    limits.max_uniform_buffer_range
                } else {
                    limits.max_storage_buffer_range
                };
                return within(&format!("bytes in `{name}`"), *size, limit);
            }
            Shape::TexelBuffer(format) => {
                within(
                    &format!("elements in `{name}` and its margin"),
                    size / format.size(),
                    limits.max_texel_buffer_elements,
                )?;
                let needed = if slot.kind == Kind::StorageTexelBuffer {
                    Feature::STORAGE_TEXEL_BUFFER
                } else {
                    Feature::UNIFORM_TEXEL_BUFFER
                };
                (format, self.format_properties(format.vulkan()).buffer_features, needed)
            }
            Shape::Texture(texture) => {
                let needed = match slot.kind {
                    Kind::StorageImage => Feature::STORAGE_IMAGE,
                    _ if is_filtered && texture.format.storage.is_float() => {
                        Feature::SAMPLED_IMAGE_FILTER_LINEAR
                    }
                    _ => Feature::SAMPLED_IMAGE,
                };
                (
                    texture.format,
                    self.format_properties(texture.format.vulkan()).optimal_tiling_features,
                    needed,
                )
            }
        };
        if offered.contains(needed) { Ok(()) } else { Err(lacks(name, needed, format.vulkan())) }
    }
}

fn lacks(name: &str, feature: impl std::fmt::Debug, format: ash::vk::Format) -> Refusal {
    Refusal::Unsupported(format!(
        "`{name}` needs {feature:?} for the format {format:?}, and the device lacks it"
    ))
}
