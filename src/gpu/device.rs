//! The logical device: its queue, its memory, and the ownership of its objects.

use std::cell::RefCell;

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};

use super::features::{self, Features};
use super::instance::{self, NEWEST, unavailable};
use super::{DeviceChoice, DeviceError, DeviceInfo, Refusal};

pub(super) struct Device {
    pub(super) raw: ash::Device,
    pub(super) info: DeviceInfo,
    pub(super) limits: vk::PhysicalDeviceLimits,
    pub(super) max_allocation_bytes: u64,
    pub(super) features: Features,
    pub(super) timestamp_bits: u32,
    pub(super) statistics: Option<ash::khr::pipeline_executable_properties::Device>,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    allocator: RefCell<Allocator>,
}

/// Destroys a Vulkan object when dropped. No submission outlives [`Device::submit`], so the object is idle by then.
pub(super) struct Owned<'a, T: Copy> {
    pub(super) handle: T,
    device: &'a Device,
    destroy: Destroy<T>,
}

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

impl<T: Copy> Drop for Owned<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the handle came from this device, and only this value destroys it.
        unsafe { (self.destroy)(&self.device.raw, self.handle, None) }
    }
}

pub(super) struct DeviceMemory<'a> {
    pub(super) allocation: Allocation,
    device: &'a Device,
}

impl Drop for DeviceMemory<'_> {
    fn drop(&mut self) {
        let _ = self.device.allocator.borrow_mut().free(std::mem::take(&mut self.allocation));
    }
}

impl Device {
    pub(super) fn open(choice: &DeviceChoice) -> Result<Self, DeviceError> {
        let (instance, physical, info) = instance::open(choice)?;
        Self::create(instance, physical, info, false)
    }

    /// A second logical device on the same hardware, with all the robust access that it offers.
    pub(super) fn open_robust(&self) -> Result<Self, Refusal> {
        let robust = Self::create(self.instance.clone(), self.physical, self.info.clone(), true);
        let robust = robust.map_err(|error| Refusal::Failed(error.to_string()))?;
        if robust.features.core.robust_buffer_access == vk::FALSE {
            return Err(Refusal::Unsupported(
                "it needs robust buffer access, and the device lacks it".into(),
            ));
        }
        Ok(robust)
    }

    fn create(
        instance: ash::Instance,
        physical: vk::PhysicalDevice,
        info: DeviceInfo,
        is_robust: bool,
    ) -> Result<Self, DeviceError> {
        let mut memory = vk::PhysicalDeviceMaintenance3Properties::default();
        // SAFETY: `physical` belongs to `instance`, and has Vulkan 1.1.
        let (properties, families) = unsafe {
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut memory),
            );
            (
                instance.get_physical_device_properties(physical),
                instance.get_physical_device_queue_family_properties(physical),
            )
        };
        let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let family = family.ok_or_else(|| unavailable(format!("{} has no compute queue", info.name)))? as u32;
        let (raw, features) = features::create_device(
            &instance,
            physical,
            properties.api_version.min(NEWEST),
            family,
            is_robust,
        )
        .map_err(unavailable)?;
        // SAFETY: the device was created with one queue of this family.
        let (queue, commands) = unsafe {
            let pool = vk::CommandPoolCreateInfo::default()
                .queue_family_index(family)
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            let pool = raw.create_command_pool(&pool, None).map_err(unavailable)?;
            let commands = raw.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
            );
            (raw.get_device_queue(family, 0), commands.map_err(unavailable)?[0])
        };
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: raw.clone(),
            physical_device: physical,
            debug_settings: Default::default(),
            buffer_device_address: false,
            // Every worker has blocks of its own, so they are small.
            allocation_sizes: gpu_allocator::AllocationSizes::new(16 << 20, 16 << 20),
        });
        Ok(Self {
            timestamp_bits: families[family as usize].timestamp_valid_bits,
            statistics: (features.statistics.pipeline_executable_info != vk::FALSE)
                .then(|| ash::khr::pipeline_executable_properties::Device::new(&instance, &raw)),
            allocator: allocator.map_err(unavailable)?.into(),
            raw,
            info: DeviceInfo { has_direct3d_bounds: features.offers_direct3d_bounds, ..info },
            limits: properties.limits,
            max_allocation_bytes: memory.max_memory_allocation_size,
            features,
            instance,
            physical,
            queue,
            commands,
        })
    }

    pub(super) fn own<T: Copy>(&self, handle: T, destroy: Destroy<T>) -> Owned<'_, T> {
        Owned { handle, device: self, destroy }
    }

    pub(super) fn allocate(
        &self,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
    ) -> Result<DeviceMemory<'_>, Refusal> {
        let request = AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocation = self.allocator.borrow_mut().allocate(&request);
        Ok(DeviceMemory {
            allocation: allocation.map_err(|error| {
                Refusal::Failed(format!("cannot allocate {} bytes: {error}", requirements.size))
            })?,
            device: self,
        })
    }

    pub(super) fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        // SAFETY: `physical` belongs to `instance`.
        unsafe { self.instance.get_physical_device_format_properties(self.physical, format) }
    }

    /// `None` if the device cannot make such an image at any size.
    pub(super) fn image_properties(&self, info: &vk::ImageCreateInfo) -> Option<vk::ImageFormatProperties> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
        // SAFETY: `physical` belongs to `instance`.
        unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        }
        .ok()
    }

    /// What a format offers in a typed buffer and in a texture, in Vulkan 1.3's longer list.
    pub(super) fn newer_format_features(&self, format: vk::Format) -> Option<[vk::FormatFeatureFlags2; 2]> {
        let mut newer = vk::FormatProperties3::default();
        let mut chain = vk::FormatProperties2::default().push_next(&mut newer);
        // SAFETY: `physical` belongs to `instance`, and knows the structure.
        (self.info.vulkan >= [1, 3]).then(|| unsafe {
            self.instance.get_physical_device_format_properties2(self.physical, format, &mut chain)
        })?;
        Some([newer.buffer_features, newer.optimal_tiling_features])
    }

    /// Registers for each thread, under the names that NVIDIA's and AMD's drivers give them.
    pub(super) fn registers(&self, pipeline: vk::Pipeline) -> Option<u64> {
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        // SAFETY: the pipeline was created to capture statistics, and the union is read as its format says.
        unsafe {
            for statistic in self.statistics.as_ref()?.get_pipeline_executable_statistics(&info).ok()? {
                let name = statistic.name_as_c_str().unwrap_or_default();
                if [c"Register Count", c"VGPRs", c"numUsedVgprs"].contains(&name)
                    && statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64
                {
                    return Some(statistic.value.u64);
                }
            }
            None
        }
    }

    /// Records, runs and waits. The worker's watchdog bounds the wait.
    pub(super) fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Result<(), Refusal> {
        // SAFETY: one thread uses the queue, and the last submission has ended.
        unsafe {
            self.raw.begin_command_buffer(
                self.commands,
                &vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
            )?;
            record(self.commands);
            self.raw.end_command_buffer(self.commands)?;
            self.raw.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&[self.commands])],
                vk::Fence::null(),
            )?;
            Ok(self.raw.queue_wait_idle(self.queue)?)
        }
    }
}
