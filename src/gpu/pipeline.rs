//! A compute pipeline with its layouts.

use std::ffi::CString;
use std::time::{Duration, Instant};

use ash::vk;

use super::device::{Device, Owned};
use super::format::descriptor_type;
use super::instance::require_silent_layer;
use super::requirements::AcceptedModule;
use super::{Kernel, Refusal};
use crate::reflection::Reflection;
use crate::spirv::capabilities::strip_unused;

pub(super) const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(super) struct ComputePipeline<'a> {
    pub(super) raw: Owned<'a, vk::Pipeline>,
    pub(super) layout: Owned<'a, vk::PipelineLayout>,
    pub(super) creation: Duration,
    pub(super) reflection: Reflection,
    pub(super) capabilities: Vec<spirv::Capability>,
    set_layouts: Vec<Owned<'a, vk::DescriptorSetLayout>>,
    pool_sizes: Vec<vk::DescriptorPoolSize>,
}

impl<'a> ComputePipeline<'a> {
    /// Uses the module as it is, if the device takes it. Otherwise it leaves out what is declared and never used.
    pub(super) fn new(device: &'a Device, kernel: &Kernel) -> Result<Self, Refusal> {
        let words = kernel.spirv.words();
        match Self::with_module(device, kernel, words) {
            // A layer that is older than the driver complains of extensions that it does not know.
            Err(refusal @ (Refusal::Unsupported(_) | Refusal::Layer(_))) => {
                let stripped = strip_unused(words)?;
                if stripped == words { Err(refusal) } else { Self::with_module(device, kernel, &stripped) }
            }
            result => result,
        }
    }

    fn with_module(device: &'a Device, kernel: &Kernel, words: &[u32]) -> Result<Self, Refusal> {
        let AcceptedModule { reflection, capabilities } = device.accept(words)?;
        device.check_slots(&kernel.slots)?;
        let group_size = reflection.entry_points.first().and_then(|entry| entry.group_size);
        let threads = group_size.into_iter().flatten().product();
        let wave_size = device.features.required_wave_size(&kernel.assumptions.wave_sizes, threads)?;
        let entry = reflection
            .entry_points
            .first()
            .and_then(|entry| CString::new(entry.name.as_str()).ok())
            .unwrap_or_default();

        let set_count = kernel.slots.iter().map(|slot| slot.set + 1).max().unwrap_or(0);
        let mut bindings = vec![Vec::new(); set_count as usize];
        let mut pool_sizes =
            vec![vk::DescriptorPoolSize { ty: vk::DescriptorType::SAMPLER, descriptor_count: 1 }];
        for slot in &kernel.slots {
            let ty = descriptor_type(slot.kind);
            bindings[slot.set as usize].push(
                vk::DescriptorSetLayoutBinding::default()
                    .binding(slot.binding)
                    .descriptor_type(ty)
                    .descriptor_count(slot.count)
                    .stage_flags(STAGE),
            );
            pool_sizes.push(vk::DescriptorPoolSize { ty, descriptor_count: slot.count });
        }
        let push_ranges: Vec<_> = reflection
            .push_constants
            .iter()
            .map(|block| {
                vk::PushConstantRange::default().stage_flags(STAGE).size(block.size.next_multiple_of(4))
            })
            .collect();
        let (mut data, mut entries) = (Vec::new(), Vec::new());
        for (constant_id, bytes) in &kernel.constants {
            let (offset, size) = (data.len() as u32, bytes.len());
            entries.push(vk::SpecializationMapEntry { constant_id: *constant_id, offset, size });
            data.extend(bytes);
        }

        // SAFETY: the module is valid, within the device's limits, and reflection gave its layout.
        unsafe {
            let raw = &device.raw;
            let mut set_layouts = Vec::new();
            for bindings in &bindings {
                let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
                let set_layout = raw.create_descriptor_set_layout(&info, None)?;
                set_layouts.push(device.own(set_layout, ash::Device::destroy_descriptor_set_layout));
            }
            let handles: Vec<_> = set_layouts.iter().map(|layout| layout.handle).collect();
            let layout = raw.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default()
                    .set_layouts(&handles)
                    .push_constant_ranges(&push_ranges),
                None,
            )?;
            let layout = device.own(layout, ash::Device::destroy_pipeline_layout);

            let module =
                raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
            let module = device.own(module, ash::Device::destroy_shader_module);
            require_silent_layer()?;
            let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
            let mut stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(STAGE)
                .module(module.handle)
                .name(&entry)
                .specialization_info(&constants);
            let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
            if let Some(size) = wave_size {
                required.required_subgroup_size = size;
                stage = stage.push_next(&mut required);
            }
            let flags = if device.statistics.is_some() {
                vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
            } else {
                Default::default()
            };
            let start = Instant::now();
            let created = raw.create_compute_pipelines(
                vk::PipelineCache::null(),
                &[vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(layout.handle)],
                None,
            );
            let creation = start.elapsed();
            let pipeline = device.own(created.map_err(|(_, error)| error)?[0], ash::Device::destroy_pipeline);
            require_silent_layer()?;
            Ok(Self { raw: pipeline, layout, creation, reflection, capabilities, set_layouts, pool_sizes })
        }
    }

    /// A descriptor set for every set of the layout. The sets live as long as their pool.
    pub(super) fn allocate_sets(
        &self,
        device: &'a Device,
    ) -> Result<(Owned<'a, vk::DescriptorPool>, Vec<vk::DescriptorSet>), Refusal> {
        let layouts: Vec<_> = self.set_layouts.iter().map(|layout| layout.handle).collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(layouts.len().max(1) as u32)
            .pool_sizes(&self.pool_sizes);
        // SAFETY: the pool has room for every set.
        unsafe {
            let pool = device.raw.create_descriptor_pool(&info, None)?;
            let pool = device.own(pool, ash::Device::destroy_descriptor_pool);
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.handle).set_layouts(&layouts);
            let sets =
                if layouts.is_empty() { Vec::new() } else { device.raw.allocate_descriptor_sets(&info)? };
            Ok((pool, sets))
        }
    }
}
