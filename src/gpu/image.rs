//! Textures and samplers.

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::device::{Device, DeviceMemory, Owned};
use super::limits::within;
use super::{Refusal, Texture};
use crate::manifest::case::{Address, Filter, Sampler};
use crate::reflection::ImageDimension;

/// An image with one mip level. It stays in the general layout, which allows every use.
pub(super) struct DeviceImage<'a> {
    pub(super) view: Owned<'a, vk::ImageView>,
    pub(super) raw: Owned<'a, vk::Image>,
    texture: Texture,
    _memory: DeviceMemory<'a>,
}

impl Texture {
    fn extent(self) -> vk::Extent3D {
        let [width, height, depth] = self.extent;
        vk::Extent3D { width, height, depth }
    }

    fn range(self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(self.layers)
    }

    fn create_info(self, usage: vk::ImageUsageFlags) -> vk::ImageCreateInfo<'static> {
        let (image_type, flags) = match self.dimension {
            ImageDimension::D1 => (vk::ImageType::TYPE_1D, Default::default()),
            ImageDimension::D3 => (vk::ImageType::TYPE_3D, Default::default()),
            ImageDimension::Cube => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE),
            _ => (vk::ImageType::TYPE_2D, Default::default()),
        };
        vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(self.format.vulkan())
            .extent(self.extent())
            .mip_levels(1)
            .array_layers(self.layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
    }

    fn view_type(self) -> vk::ImageViewType {
        use vk::ImageViewType as View;
        let views = match self.dimension {
            ImageDimension::D1 => [View::TYPE_1D, View::TYPE_1D_ARRAY],
            ImageDimension::D3 => [View::TYPE_3D; 2],
            ImageDimension::Cube => [View::CUBE, View::CUBE_ARRAY],
            _ => [View::TYPE_2D, View::TYPE_2D_ARRAY],
        };
        views[usize::from(self.arrayed)]
    }

    /// A device may offer a format, and still not in this dimension or size.
    pub(super) fn check_size(self, device: &Device, usage: vk::ImageUsageFlags) -> Result<(), Refusal> {
        let format = self.format.vulkan();
        let most = device.image_properties(&self.create_info(usage)).ok_or_else(|| {
            Refusal::Unsupported(format!(
                "the device has no {:?} texture of the format {format:?}",
                self.dimension
            ))
        })?;
        let vk::Extent3D { width, height, depth } = most.max_extent;
        for (side, limit) in self.extent.into_iter().zip([width, height, depth]) {
            within(&format!("texels along one side of a {format:?} texture"), side, limit)?;
        }
        within(&format!("layers in a {format:?} texture"), self.layers, most.max_array_layers)
    }
}

impl<'a> DeviceImage<'a> {
    pub(super) fn new(
        device: &'a Device,
        texture: Texture,
        usage: vk::ImageUsageFlags,
    ) -> Result<Self, Refusal> {
        // SAFETY: the size and the format were checked against the device, and the memory is dropped last.
        unsafe {
            let raw = device
                .own(device.raw.create_image(&texture.create_info(usage), None)?, ash::Device::destroy_image);
            let memory = device.allocate(
                device.raw.get_image_memory_requirements(raw.handle),
                MemoryLocation::GpuOnly,
                false,
            )?;
            device.raw.bind_image_memory(
                raw.handle,
                memory.allocation.memory(),
                memory.allocation.offset(),
            )?;
            let view = vk::ImageViewCreateInfo::default()
                .image(raw.handle)
                .view_type(texture.view_type())
                .format(texture.format.vulkan())
                .subresource_range(texture.range());
            Ok(Self {
                view: device.own(device.raw.create_image_view(&view, None)?, ash::Device::destroy_image_view),
                raw,
                texture,
                _memory: memory,
            })
        }
    }

    /// The whole image, tightly packed at `offset` in a buffer.
    pub(super) fn region(&self, offset: u64) -> vk::BufferImageCopy {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(self.texture.layers);
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(layers)
            .image_extent(self.texture.extent())
    }

    /// Discards the contents, ready for an upload.
    pub(super) fn reset(&self) -> vk::ImageMemoryBarrier<'static> {
        let barrier =
            vk::ImageMemoryBarrier::default().image(self.raw.handle).subresource_range(self.texture.range());
        let barrier = barrier
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED);
        barrier.new_layout(vk::ImageLayout::GENERAL).dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
    }
}

pub(super) fn sampler(device: &Device, sampler: Sampler) -> Result<Owned<'_, vk::Sampler>, Refusal> {
    let filter = if sampler.filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let address = match sampler.address {
        Address::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        Address::Repeat => vk::SamplerAddressMode::REPEAT,
        Address::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
        Address::Border => vk::SamplerAddressMode::CLAMP_TO_BORDER,
    };
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .address_mode_u(address)
        .address_mode_v(address)
        .address_mode_w(address);
    // SAFETY: these settings need no feature.
    Ok(device.own(unsafe { device.raw.create_sampler(&info, None) }?, ash::Device::destroy_sampler))
}
