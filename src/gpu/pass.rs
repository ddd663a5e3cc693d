//! The passes of a case on the device: their descriptor sets, and the commands that run them.

use std::rc::Rc;

use ash::vk;

use super::device::{Device, Owned};
use super::format::descriptor_type;
use super::pipeline::{ComputePipeline, STAGE};
use super::resource::{DeviceObject, DeviceResource, barrier};
use super::{BoundCase, BoundPass, Descriptor, Refusal, image};

pub(super) struct DevicePass<'a> {
    bound: &'a BoundPass,
    pipeline: &'a ComputePipeline<'a>,
    sets: Vec<vk::DescriptorSet>,
    _pool: Owned<'a, vk::DescriptorPool>,
    samplers: Vec<Owned<'a, vk::Sampler>>,
}

/// Points every pass of a case at `resources`. There is a pipeline for each pass.
pub(super) fn create_passes<'a>(
    device: &'a Device,
    case: &'a BoundCase,
    pipelines: &'a [Rc<ComputePipeline<'a>>],
    resources: &[DeviceResource],
) -> Result<Vec<DevicePass<'a>>, Refusal> {
    let mut passes = Vec::new();
    for (bound, pipeline) in case.passes.iter().zip(pipelines) {
        let (pool, sets) = pipeline.allocate_sets(device)?;
        let mut pass = DevicePass { bound, pipeline, sets, _pool: pool, samplers: Vec::new() };
        for descriptor in &bound.descriptors {
            pass.write(device, descriptor, descriptor.resource.map(|index| &resources[index]))?;
        }
        passes.push(pass);
    }
    Ok(passes)
}

/// Records the passes in order, with a barrier between each and the next.
pub(super) fn record_passes(device: &ash::Device, commands: vk::CommandBuffer, passes: &[DevicePass]) {
    for (index, pass) in passes.iter().enumerate() {
        if index > 0 {
            barrier(device, commands, &[]);
        }
        pass.record(device, commands);
    }
}

impl<'a> DevicePass<'a> {
    fn write(
        &mut self,
        device: &'a Device,
        descriptor: &Descriptor,
        resource: Option<&DeviceResource>,
    ) -> Result<(), Refusal> {
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.sets[descriptor.slot.set as usize])
            .dst_binding(descriptor.slot.binding)
            .dst_array_element(descriptor.element)
            .descriptor_type(descriptor_type(descriptor.slot.kind));
        let mut image_info = [vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL)];
        if let Some(sampler) = descriptor.sampler {
            let sampler = image::sampler(device, sampler)?;
            image_info[0].sampler = sampler.handle;
            self.samplers.push(sampler);
        }
        let (views, ranges);
        let write = match resource.map(|resource| (&resource.object, resource.bound.size as u64)) {
            Some((DeviceObject::Buffer(buffer), _)) if let Some(view) = &buffer.view => {
                views = [view.handle];
                write.texel_buffer_view(&views)
            }
            Some((DeviceObject::Buffer(buffer), range)) => {
                ranges = [vk::DescriptorBufferInfo { buffer: buffer.raw.handle, offset: 0, range }];
                write.buffer_info(&ranges)
            }
            Some((DeviceObject::Image(image), _)) => {
                image_info[0].image_view = image.view.handle;
                write.image_info(&image_info)
            }
            None => write.image_info(&image_info),
        };
        // SAFETY: the set is idle, and its layout has this slot.
        unsafe { device.raw.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }

    fn record(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        let (layout, [x, y, z]) = (self.pipeline.layout.handle, self.bound.groups);
        // SAFETY: the command buffer is recording, the sets are written, and the counts are within the limits.
        unsafe {
            device.cmd_bind_pipeline(commands, COMPUTE, self.pipeline.raw.handle);
            if !self.sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &self.sets, &[]);
            }
            if !self.bound.push_constants.is_empty() {
                device.cmd_push_constants(commands, layout, STAGE, 0, &self.bound.push_constants);
            }
            device.cmd_dispatch(commands, x, y, z);
        }
    }
}
