//! The resources of a dispatch on the device, and the copies to and from them.

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::buffer::Buffer;
use super::device::{Device, Owned};
use super::format::descriptor_type;
use super::image::{self, Image};
use super::{Dispatch, Refusal, Resource, Shape};
use crate::reflection::DescriptorKind;

/// A multiple of every texel's size, as copies to images require.
const ALIGNMENT: usize = 32;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(super) struct Bound<'a> {
    pub(super) resource: &'a Resource,
    /// In the staging buffer.
    pub(super) offset: usize,
    buffer: Option<Buffer<'a>>,
    image: Option<Image<'a>>,
    sampler: Option<Owned<'a, vk::Sampler>>,
}

/// Makes all that follows, the host too, wait for all that came before. It resets the images of `fresh`.
pub(super) fn barrier(device: &ash::Device, commands: vk::CommandBuffer, fresh: &[Bound]) {
    use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
    let memory = vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
    let resets: Vec<_> = fresh.iter().filter_map(|one| one.image.as_ref().map(Image::reset)).collect();
    // SAFETY: the command buffer is recording, and the images outlive its submission.
    unsafe {
        device.cmd_pipeline_barrier(
            commands,
            Stage::ALL_COMMANDS,
            Stage::ALL_COMMANDS | Stage::HOST,
            Default::default(),
            &[memory],
            &[],
            &resets,
        )
    }
}

impl<'a> Bound<'a> {
    /// Creates every resource and writes it into `sets`. Also gives the size of a staging buffer in which each has `room`.
    pub(super) fn all(
        device: &'a Device,
        dispatch: &'a Dispatch,
        sets: &[vk::DescriptorSet],
        room: fn(&Resource) -> usize,
    ) -> Result<(Vec<Self>, usize), Refusal> {
        let (mut all, mut size) = (Vec::new(), 0);
        for resource in &dispatch.resources {
            let one = Self::new(device, resource, size)?;
            one.describe(device, sets)?;
            all.push(one);
            size += room(resource).next_multiple_of(ALIGNMENT);
        }
        Ok((all, size))
    }

    /// Fills the resource with its first `length` staged bytes, over and over.
    pub(super) fn upload(
        &self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        staging: vk::Buffer,
        length: usize,
    ) {
        let (size, src_offset) = (self.resource.size, self.offset as u64);
        let region = |at: usize| vk::BufferCopy {
            src_offset,
            dst_offset: at as u64,
            size: length.min(size - at) as u64,
        };
        // SAFETY: the command buffer is recording, and each region lies within both buffers.
        unsafe {
            match (&self.buffer, &self.image) {
                _ if length == 0 => {}
                (Some(buffer), _) => device.cmd_copy_buffer(
                    commands,
                    staging,
                    buffer.raw.handle,
                    &(0..size).step_by(length).map(region).collect::<Vec<_>>(),
                ),
                (_, Some(image)) => device.cmd_copy_buffer_to_image(
                    commands,
                    staging,
                    image.raw.handle,
                    GENERAL,
                    &[image.region(src_offset)],
                ),
                (None, None) => {}
            }
        }
    }

    pub(super) fn download(&self, device: &ash::Device, commands: vk::CommandBuffer, staging: vk::Buffer) {
        let (size, dst_offset) = (self.resource.size as u64, self.offset as u64);
        // SAFETY: the command buffer is recording, and the staging buffer has room for the whole resource.
        unsafe {
            if let Some(buffer) = &self.buffer {
                device.cmd_copy_buffer(
                    commands,
                    buffer.raw.handle,
                    staging,
                    &[vk::BufferCopy { src_offset: 0, dst_offset, size }],
                );
            } else if let Some(image) = &self.image {
                device.cmd_copy_image_to_buffer(
                    commands,
                    image.raw.handle,
                    GENERAL,
                    staging,
                    &[image.region(dst_offset)],
                );
            }
        }
    }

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

    fn describe(&self, device: &Device, sets: &[vk::DescriptorSet]) -> Result<(), Refusal> {
        let Resource { slot, element, size, .. } = *self.resource;
        let write = vk::WriteDescriptorSet::default()
            .dst_set(sets[slot.set as usize])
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
