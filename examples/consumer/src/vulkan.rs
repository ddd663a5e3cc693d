//! Just enough Vulkan for a few dispatches. The program is short-lived, so nothing is destroyed.

use std::error::Error;

use ash::vk;

use crate::shaders::runtime::{Module, Plain};

pub struct Gpu {
    device: ash::Device,
    queue_family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    _entry: ash::Entry,
}

impl Gpu {
    pub fn new() -> Result<Self, Box<dyn Error>> {
        // SAFETY: every structure outlives the call that reads it, and the loader stays loaded.
        unsafe {
            let entry = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
            let instance = entry
                .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let physical = *instance.enumerate_physical_devices()?.first().ok_or("no Vulkan device")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let queue_family = families
                .iter()
                .position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
                .ok_or("no compute queue")? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(queue_family)
                .queue_priorities(&[1.0])];
            let device = instance.create_device(
                physical,
                &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
                None,
            )?;
            Ok(Self {
                device,
                queue_family,
                memory: instance.get_physical_device_memory_properties(physical),
                _entry: entry,
            })
        }
    }

    /// A buffer that holds `bytes`, and where the host sees it.
    fn upload(&self, bytes: &[u8]) -> Result<(vk::Buffer, *const f32), Box<dyn Error>> {
        let usage = vk::BufferUsageFlags::UNIFORM_BUFFER
            | vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER
            | vk::BufferUsageFlags::STORAGE_TEXEL_BUFFER;
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory meets the buffer's requirements, so it has room for `bytes`.
        unsafe {
            let buffer = self.device.create_buffer(
                &vk::BufferCreateInfo::default().size(bytes.len() as u64).usage(usage),
                None,
            )?;
            let needs = self.device.get_buffer_memory_requirements(buffer);
            let fits = |index: &u32| {
                needs.memory_type_bits >> index & 1 == 1
                    && self.memory.memory_types[*index as usize].property_flags.contains(visible)
            };
            let index = (0..self.memory.memory_type_count).find(fits).ok_or("no host-visible memory")?;
            let memory = self.device.allocate_memory(
                &vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index),
                None,
            )?;
            self.device.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
            mapped.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
            Ok((buffer, mapped.cast()))
        }
    }

    /// Runs at least `threads` threads in one row, and copies every buffer back.
    pub fn dispatch(
        &self,
        module: Module,
        globals: &[u8],
        buffers: &mut [(&str, &mut [f32])],
        threads: u32,
    ) -> Result<(), Box<dyn Error>> {
        let (device, stage) = (&self.device, vk::ShaderStageFlags::from_raw(module.stage));
        let slot = |name: &str| {
            let binding = module.binding(name).ok_or_else(|| format!("the module has no `{name}`"))?;
            let ty = vk::DescriptorType::from_raw(binding.descriptor_type);
            Ok::<_, String>(
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding.binding)
                    .descriptor_type(ty)
                    .descriptor_count(1)
                    .stage_flags(stage),
            )
        };
        let slots: Vec<_> =
            module.bindings.iter().map(|binding| slot(binding.name)).collect::<Result<_, _>>()?;
        let sizes: Vec<_> = slots
            .iter()
            .map(|slot| vk::DescriptorPoolSize { ty: slot.descriptor_type, descriptor_count: 1 })
            .collect();
        // SAFETY: the layout comes from the module's own bindings, and the queue is idle before memory is read.
        unsafe {
            let set_layouts = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots),
                None,
            )?];
            let layout = device.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts),
                None,
            )?;
            let code = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(module.spirv), None)?;
            let shader = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(code)
                .name(module.entry_point);
            let pipelines = device.create_compute_pipelines(
                vk::PipelineCache::null(),
                &[vk::ComputePipelineCreateInfo::default().stage(shader).layout(layout)],
                None,
            );
            let pipeline = pipelines.map_err(|(_, error)| error)?[0];
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )?;
            let sets = device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&set_layouts),
            )?;

            let write = |name: &str| {
                slot(name).map(|slot| {
                    vk::WriteDescriptorSet::default()
                        .dst_set(sets[0])
                        .dst_binding(slot.binding)
                        .descriptor_type(slot.descriptor_type)
                })
            };
            let range = [vk::DescriptorBufferInfo {
                buffer: self.upload(globals)?.0,
                offset: 0,
                range: vk::WHOLE_SIZE,
            }];
            device.update_descriptor_sets(&[write("$Globals")?.buffer_info(&range)], &[]);
            let mut results = Vec::new();
            for (name, values) in buffers.iter() {
                let (buffer, mapped) = self.upload(f32::slice_as_bytes(values))?;
                let view = device.create_buffer_view(
                    &vk::BufferViewCreateInfo::default()
                        .buffer(buffer)
                        .format(vk::Format::R32_SFLOAT)
                        .range(vk::WHOLE_SIZE),
                    None,
                )?;
                device.update_descriptor_sets(&[write(name)?.texel_buffer_view(&[view])], &[]);
                results.push(mapped);
            }

            let pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(self.queue_family),
                None,
            )?;
            let commands = device.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
            )?[0];
            device.begin_command_buffer(commands, &Default::default())?;
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            device.cmd_bind_descriptor_sets(commands, vk::PipelineBindPoint::COMPUTE, layout, 0, &sets, &[]);
            device.cmd_dispatch(
                commands,
                threads.div_ceil(module.group_size.ok_or("not a compute shader")?[0]),
                1,
                1,
            );
            let to_host = vk::MemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::SHADER_WRITE)
                .dst_access_mask(vk::AccessFlags::HOST_READ);
            device.cmd_pipeline_barrier(
                commands,
                vk::PipelineStageFlags::COMPUTE_SHADER,
                vk::PipelineStageFlags::HOST,
                Default::default(),
                &[to_host],
                &[],
                &[],
            );
            device.end_command_buffer(commands)?;
            let queue = device.get_device_queue(self.queue_family, 0);
            device.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                vk::Fence::null(),
            )?;
            device.queue_wait_idle(queue)?;
            for ((_, values), mapped) in buffers.iter_mut().zip(results) {
                values.copy_from_slice(std::slice::from_raw_parts(mapped, values.len()));
            }
        }
        Ok(())
    }
}
