//! The resources of a case on the device, and the copies to and from them.

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::buffer::DeviceBuffer;
use super::device::Device;
use super::image::DeviceImage;
use super::{BoundCase, BoundResource, Refusal, ResourceKind};
use crate::reflection::DescriptorKind;

/// A multiple of every texel's size, as copies to images require.
const ALIGNMENT: usize = 32;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(super) struct DeviceResource<'a> {
    pub(super) bound: &'a BoundResource,
    /// Where its bytes lie in the staging buffer.
    pub(super) offset: usize,
    pub(super) object: DeviceObject<'a>,
}

pub(super) enum DeviceObject<'a> {
    Buffer(DeviceBuffer<'a>),
    Image(DeviceImage<'a>),
}

/// Makes all that follows, the host too, wait for all that came before. It resets the images of `fresh`.
pub(super) fn barrier(device: &ash::Device, commands: vk::CommandBuffer, fresh: &[DeviceResource]) {
    use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
    let memory = vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
    let mut resets = Vec::new();
    for resource in fresh {
        if let DeviceObject::Image(image) = &resource.object {
            resets.push(image.reset());
        }
    }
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

/// Creates every resource of a case. Also gives the size of a staging buffer in which each has `room`.
pub(super) fn create_resources<'a>(
    device: &'a Device,
    case: &'a BoundCase,
    room: fn(&BoundResource) -> usize,
) -> Result<(Vec<DeviceResource<'a>>, usize), Refusal> {
    use vk::{BufferUsageFlags as BufferUsage, ImageUsageFlags as ImageUsage};
    let mut usages = vec![(BufferUsage::empty(), ImageUsage::empty()); case.resources.len()];
    for descriptor in case.passes.iter().flat_map(|pass| &pass.descriptors) {
        let Some(index) = descriptor.resource else { continue };
        let (buffer_usage, image_usage) = &mut usages[index];
        match descriptor.slot.kind {
            DescriptorKind::UniformBuffer => *buffer_usage |= BufferUsage::UNIFORM_BUFFER,
            DescriptorKind::StorageBuffer => *buffer_usage |= BufferUsage::STORAGE_BUFFER,
            DescriptorKind::UniformTexelBuffer => *buffer_usage |= BufferUsage::UNIFORM_TEXEL_BUFFER,
            DescriptorKind::StorageTexelBuffer => *buffer_usage |= BufferUsage::STORAGE_TEXEL_BUFFER,
            DescriptorKind::StorageImage => *image_usage |= ImageUsage::STORAGE,
            _ => *image_usage |= ImageUsage::SAMPLED,
        }
    }
    let (mut resources, mut offset) = (Vec::new(), 0);
    for (bound, (buffer_usage, image_usage)) in case.resources.iter().zip(usages) {
        let buffer =
            |format| DeviceBuffer::new(device, bound.size, buffer_usage, MemoryLocation::GpuOnly, format);
        let object = match bound.kind {
            ResourceKind::Buffer => DeviceObject::Buffer(buffer(None)?),
            ResourceKind::TexelBuffer(format) => DeviceObject::Buffer(buffer(Some(format))?),
            ResourceKind::Texture(texture) => {
                DeviceObject::Image(DeviceImage::new(device, texture, image_usage)?)
            }
        };
        resources.push(DeviceResource { bound, offset, object });
        offset += room(bound).next_multiple_of(ALIGNMENT);
    }
    Ok((resources, offset))
}

impl DeviceResource<'_> {
    /// Fills the resource with its first `length` staged bytes, over and over.
    pub(super) fn upload(
        &self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        staging: vk::Buffer,
        length: usize,
    ) {
        if length == 0 {
            return;
        }
        let (size, src_offset) = (self.bound.size, self.offset as u64);
        let region = |at: usize| vk::BufferCopy {
            src_offset,
            dst_offset: at as u64,
            size: length.min(size - at) as u64,
        };
        // SAFETY: the command buffer is recording, and each region lies within both buffers.
        unsafe {
            match &self.object {
                DeviceObject::Buffer(buffer) => {
                    let regions: Vec<_> = (0..size).step_by(length).map(region).collect();
                    device.cmd_copy_buffer(commands, staging, buffer.raw.handle, &regions)
                }
                DeviceObject::Image(image) => {
                    let regions = [image.region(src_offset)];
                    device.cmd_copy_buffer_to_image(commands, staging, image.raw.handle, GENERAL, &regions)
                }
            }
        }
    }

    pub(super) fn download(&self, device: &ash::Device, commands: vk::CommandBuffer, staging: vk::Buffer) {
        let (size, dst_offset) = (self.bound.size as u64, self.offset as u64);
        if size == 0 {
            return;
        }
        // SAFETY: the command buffer is recording, and the staging buffer has room for the whole resource.
        unsafe {
            match &self.object {
                DeviceObject::Buffer(buffer) => {
                    let regions = [vk::BufferCopy { src_offset: 0, dst_offset, size }];
                    device.cmd_copy_buffer(commands, buffer.raw.handle, staging, &regions)
                }
                DeviceObject::Image(image) => {
                    let regions = [image.region(dst_offset)];
                    device.cmd_copy_image_to_buffer(commands, image.raw.handle, GENERAL, staging, &regions)
                }
            }
        }
    }
}
