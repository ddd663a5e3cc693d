//! Buffers, and typed views of them.

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::device::{Device, DeviceMemory, Owned};
use super::limits::within;
use super::{Refusal, TexelFormat};

pub(super) struct DeviceBuffer<'a> {
    pub(super) view: Option<Owned<'a, vk::BufferView>>,
    pub(super) raw: Owned<'a, vk::Buffer>,
    memory: DeviceMemory<'a>,
}

impl<'a> DeviceBuffer<'a> {
    pub(super) fn new(
        device: &'a Device,
        size: usize,
        usage: vk::BufferUsageFlags,
        location: MemoryLocation,
        format: Option<TexelFormat>,
    ) -> Result<Self, Refusal> {
        let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        // lavapipe compiles a pipeline anew for each pattern of sizes that are powers of two.
        let allocated = if size.is_power_of_two() || size == 0 { size + 20 } else { size };
        within("bytes in one allocation", allocated, device.max_allocation_bytes)?;
        // SAFETY: the memory meets the buffer's requirements, and is dropped after it.
        unsafe {
            let raw = device
                .raw
                .create_buffer(&vk::BufferCreateInfo::default().size(allocated as u64).usage(usage), None)?;
            let raw = device.own(raw, ash::Device::destroy_buffer);
            let memory =
                device.allocate(device.raw.get_buffer_memory_requirements(raw.handle), location, true)?;
            device.raw.bind_buffer_memory(
                raw.handle,
                memory.allocation.memory(),
                memory.allocation.offset(),
            )?;
            let view = format.map(|format| {
                device.raw.create_buffer_view(
                    &vk::BufferViewCreateInfo::default()
                        .buffer(raw.handle)
                        .format(format.vulkan())
                        .range(size as u64),
                    None,
                )
            });
            Ok(Self {
                view: view.transpose()?.map(|view| device.own(view, ash::Device::destroy_buffer_view)),
                raw,
                memory,
            })
        }
    }

    /// A buffer that the host can read and write.
    pub(super) fn staging(device: &'a Device, size: usize) -> Result<Self, Refusal> {
        Self::new(device, size, Default::default(), MemoryLocation::GpuToCpu, None)
    }

    pub(super) fn mapped(&mut self) -> Result<&mut [u8], Refusal> {
        self.memory
            .allocation
            .mapped_slice_mut()
            .ok_or_else(|| Refusal::Failed("the staging memory is not mapped".into()))
    }
}
