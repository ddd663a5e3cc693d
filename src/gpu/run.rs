//! Runs a dispatch twice in device memory, through one staging buffer.

use ash::vk;
use gpu_allocator::MemoryLocation;
use serde_bytes::ByteBuf;

use super::buffer::Buffer;
use super::device::{Device, Owned};
use super::format::descriptor_type;
use super::image::{self, Image};
use super::pipeline::{Pipeline, heed_layer};
use super::{Dispatch, Outcome, Refusal, Resource, Shape, poison};
use crate::reflection::DescriptorKind;

/// A multiple of every texel's size, as copies to images require.
const ALIGNMENT: usize = 32;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

struct Bound<'a> {
    resource: &'a Resource,
    buffer: Option<Buffer<'a>>,
    image: Option<Image<'a>>,
    sampler: Option<Owned<'a, vk::Sampler>>,
    /// In the staging buffer.
    offset: usize,
}

pub(super) fn run(device: &Device, pipeline: &Pipeline, dispatch: &Dispatch) -> Result<Outcome, Refusal> {
    device.check_dispatch(dispatch)?;
    let mut bound = Vec::new();
    let mut size = 0;
    for resource in &dispatch.resources {
        bound.push(Bound::new(device, resource, size)?);
        size += resource.size.next_multiple_of(ALIGNMENT);
    }
    bound.iter().try_for_each(|one| one.describe(device, pipeline))?;
    let mut staging = Buffer::new(device, size, Default::default(), MemoryLocation::GpuToCpu, None)?;
    heed_layer()?;

    let mut outcome = Outcome::default();
    for (run, contents) in outcome.iter_mut().enumerate() {
        let memory = staging.mapped()?;
        for (index, Bound { resource, offset, .. }) in bound.iter().enumerate() {
            let (start, rest) = memory[*offset..][..resource.size].split_at_mut(resource.start.len());
            start.copy_from_slice(&resource.start);
            rest.fill(poison(run, index));
        }
        device.submit(|commands| {
            record(&device.raw, commands, pipeline, dispatch, &bound, staging.raw.handle)
        })?;
        let memory = staging.mapped()?;
        contents.extend(bound.iter().map(|Bound { resource, offset, .. }| {
            ByteBuf::from(&memory[*offset..][..if resource.is_read_back { resource.size } else { 0 }])
        }));
    }
    Ok(outcome)
}

fn record(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    pipeline: &Pipeline,
    dispatch: &Dispatch,
    bound: &[Bound],
    staging: vk::Buffer,
) {
    let everything = [vk::MemoryBarrier::default()
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)];
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let resets: Vec<_> = bound.iter().filter_map(|one| one.image.as_ref().map(Image::reset)).collect();
    let [x, y, z] = dispatch.groups;
    // SAFETY: every object outlives the submission, and every copy lies within its resource and the staging buffer.
    unsafe {
        device.cmd_pipeline_barrier(commands, all, all, Default::default(), &everything, &[], &resets);
        for Bound { resource, buffer, image, offset, .. } in bound {
            if let Some(buffer) = buffer {
                device.cmd_copy_buffer(
                    commands,
                    staging,
                    buffer.raw.handle,
                    &[vk::BufferCopy {
                        src_offset: *offset as u64,
                        dst_offset: 0,
                        size: resource.size as u64,
                    }],
                );
            } else if let Some(image) = image {
                device.cmd_copy_buffer_to_image(
                    commands,
                    staging,
                    image.raw.handle,
                    GENERAL,
                    &[image.region(*offset as u64)],
                );
            }
        }
        device.cmd_pipeline_barrier(commands, all, all, Default::default(), &everything, &[], &[]);
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline.raw.handle);
        if !pipeline.sets.is_empty() {
            device.cmd_bind_descriptor_sets(
                commands,
                vk::PipelineBindPoint::COMPUTE,
                pipeline.layout.handle,
                0,
                &pipeline.sets,
                &[],
            );
        }
        if !dispatch.push_constants.is_empty() {
            device.cmd_push_constants(
                commands,
                pipeline.layout.handle,
                vk::ShaderStageFlags::COMPUTE,
                0,
                &dispatch.push_constants,
            );
        }
        device.cmd_dispatch(commands, x, y, z);
        device.cmd_pipeline_barrier(commands, all, all, Default::default(), &everything, &[], &[]);
        for Bound { resource, buffer, image, offset, .. } in
            bound.iter().filter(|one| one.resource.is_read_back)
        {
            if let Some(buffer) = buffer {
                device.cmd_copy_buffer(
                    commands,
                    buffer.raw.handle,
                    staging,
                    &[vk::BufferCopy {
                        src_offset: 0,
                        dst_offset: *offset as u64,
                        size: resource.size as u64,
                    }],
                );
            } else if let Some(image) = image {
                device.cmd_copy_image_to_buffer(
                    commands,
                    image.raw.handle,
                    GENERAL,
                    staging,
                    &[image.region(*offset as u64)],
                );
            }
        }
        device.cmd_pipeline_barrier(
            commands,
            all,
            vk::PipelineStageFlags::HOST,
            Default::default(),
            &everything,
            &[],
            &[],
        );
    }
}

impl<'a> Bound<'a> {
    fn new(device: &'a Device, resource: &'a Resource, offset: usize) -> Result<Self, Refusal> {
        let usage = match resource.slot.kind {
            DescriptorKind::UniformBuffer => vk::BufferUsageFlags::UNIFORM_BUFFER,
            DescriptorKind::UniformTexelBuffer => vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER,
            DescriptorKind::StorageTexelBuffer => vk::BufferUsageFlags::STORAGE_TEXEL_BUFFER,
            _ => vk::BufferUsageFlags::STORAGE_BUFFER,
        };
        let buffer =
            |format| Buffer::new(device, resource.size, usage, MemoryLocation::GpuOnly, format).map(Some);
        let (buffer, image) = match resource.shape {
            Shape::SamplerOnly => (None, None),
            Shape::Buffer => (buffer(None)?, None),
            Shape::TexelBuffer(format) => (buffer(Some(format))?, None),
            Shape::Texture(texture) => {
                let usage = if resource.slot.kind == DescriptorKind::StorageImage {
                    vk::ImageUsageFlags::STORAGE
                } else {
                    vk::ImageUsageFlags::SAMPLED
                };
                (None, Some(Image::new(device, texture, usage)?))
            }
        };
        Ok(Self {
            resource,
            buffer,
            image,
            sampler: resource.sampler.map(|sampler| image::sampler(device, sampler)).transpose()?,
            offset,
        })
    }

    fn describe(&self, device: &Device, pipeline: &Pipeline) -> Result<(), Refusal> {
        let Resource { slot, element, size, .. } = *self.resource;
        let write = vk::WriteDescriptorSet::default()
            .dst_set(pipeline.sets[slot.set as usize])
            .dst_binding(slot.binding)
            .dst_array_element(element);
        let write = write.descriptor_type(descriptor_type(slot.kind)?);
        let (view, range, image);
        let write = match &self.buffer {
            Some(Buffer { view: Some(typed), .. }) => {
                view = [typed.handle];
                write.texel_buffer_view(&view)
            }
            Some(buffer) => {
                range =
                    [vk::DescriptorBufferInfo { buffer: buffer.raw.handle, offset: 0, range: size as u64 }];
                write.buffer_info(&range)
            }
            None => {
                let sampler = self.sampler.as_ref().map(|sampler| sampler.handle).unwrap_or_default();
                image = [vk::DescriptorImageInfo {
                    sampler,
                    image_view: self.image.as_ref().map(|image| image.view.handle).unwrap_or_default(),
                    image_layout: GENERAL,
                }];
                write.image_info(&image)
            }
        };
        // SAFETY: the set is idle, and its layout has this slot.
        unsafe { device.raw.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }
}
