//! A compute pipeline with its layouts.

use std::ffi::CString;
use std::time::{Duration, Instant};

use ash::vk;

use super::device::{Device, Owned};
use super::format::descriptor_type;
use super::instance::take_layer_messages;
use super::{Dispatch, Program, Refusal};
use crate::reflection::Reflection;

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(super) struct Pipeline<'a> {
    pub(super) raw: Owned<'a, vk::Pipeline>,
    layout: Owned<'a, vk::PipelineLayout>,
    pub(super) creation: Duration,
    pub(super) reflection: Reflection,
    set_layouts: Vec<Owned<'a, vk::DescriptorSetLayout>>,
    pool_sizes: Vec<vk::DescriptorPoolSize>,
}

pub(super) struct Sets<'a> {
    /// Each has a set for every set of the layout.
    pub(super) copies: Vec<Vec<vk::DescriptorSet>>,
    _pool: Owned<'a, vk::DescriptorPool>,
}

/// Stops at the layer's first complaint, before the driver meets what it complains of.
pub(super) fn heed_layer() -> Result<(), Refusal> {
    Some(take_layer_messages())
        .filter(|messages| !messages.is_empty())
        .map_or(Ok(()), |messages| Err(Refusal::Layer(messages)))
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(device: &'a Device, program: &Program) -> Result<Self, Refusal> {
        let reflection = crate::spirv::reflect(program.spirv.words())
            .map_err(|error| Refusal::Failed(error.to_string()))?;
        device.check_program(program, &reflection)?;
        let entry = reflection
            .entry_points
            .first()
            .and_then(|entry| CString::new(entry.name.as_str()).ok())
            .unwrap_or_default();

        let set_count = program.slots.iter().map(|slot| slot.set + 1).max().unwrap_or(0);
        let mut bindings = vec![Vec::new(); set_count as usize];
        let mut pool_sizes =
            vec![vk::DescriptorPoolSize { ty: vk::DescriptorType::SAMPLER, descriptor_count: 1 }];
        for slot in &program.slots {
            let ty = descriptor_type(slot.kind)?;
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
        let mut data = Vec::new();
        let entries = program.constants.iter().map(|(constant_id, bytes)| {
            data.extend(bytes);
            vk::SpecializationMapEntry {
                constant_id: *constant_id,
                offset: (data.len() - bytes.len()) as u32,
                size: bytes.len(),
            }
        });
        let entries: Vec<_> = entries.collect();

        // SAFETY: the module is valid, within the device's limits, and reflection gave its layout.
        unsafe {
            let raw = &device.raw;
            let set_layout = |bindings: &Vec<_>| {
                Ok(device.own(
                    raw.create_descriptor_set_layout(
                        &vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings),
                        None,
                    )?,
                    ash::Device::destroy_descriptor_set_layout,
                ))
            };
            let set_layouts: Vec<_> = bindings.iter().map(set_layout).collect::<Result<_, Refusal>>()?;
            let handles: Vec<_> = set_layouts.iter().map(|layout| layout.handle).collect();
            let layout = raw.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default()
                    .set_layouts(&handles)
                    .push_constant_ranges(&push_ranges),
                None,
            )?;
            let layout = device.own(layout, ash::Device::destroy_pipeline_layout);

            let module = raw.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(program.spirv.words()),
                None,
            )?;
            let module = device.own(module, ash::Device::destroy_shader_module);
            heed_layer()?;
            let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(STAGE)
                .module(module.handle)
                .name(&entry)
                .specialization_info(&constants);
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
            heed_layer()?;
            Ok(Self { raw: pipeline, layout, creation, reflection, set_layouts, pool_sizes })
        }
    }

    pub(super) fn descriptor_sets(&self, device: &'a Device, copies: usize) -> Result<Sets<'a>, Refusal> {
        let layouts: Vec<_> = self.set_layouts.iter().map(|layout| layout.handle).collect();
        let sizes: Vec<_> = self
            .pool_sizes
            .iter()
            .map(|size| size.descriptor_count(size.descriptor_count * copies as u32))
            .collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets((layouts.len() * copies).max(1) as u32)
            .pool_sizes(&sizes);
        // SAFETY: the pool has room for every copy.
        unsafe {
            let pool = device
                .own(device.raw.create_descriptor_pool(&info, None)?, ash::Device::destroy_descriptor_pool);
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.handle).set_layouts(&layouts);
            let allocate = |_| {
                if layouts.is_empty() { Ok(Vec::new()) } else { device.raw.allocate_descriptor_sets(&info) }
            };
            Ok(Sets { copies: (0..copies).map(allocate).collect::<Result<_, _>>()?, _pool: pool })
        }
    }

    pub(super) fn record(
        &self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        sets: &[vk::DescriptorSet],
        dispatch: &Dispatch,
    ) {
        let [x, y, z] = dispatch.groups;
        // SAFETY: the command buffer is recording, the sets are written, and the counts are within the limits.
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, self.raw.handle);
            if !sets.is_empty() {
                device.cmd_bind_descriptor_sets(
                    commands,
                    vk::PipelineBindPoint::COMPUTE,
                    self.layout.handle,
                    0,
                    sets,
                    &[],
                );
            }
            if !dispatch.push_constants.is_empty() {
                device.cmd_push_constants(commands, self.layout.handle, STAGE, 0, &dispatch.push_constants);
            }
            device.cmd_dispatch(commands, x, y, z);
        }
    }
}
