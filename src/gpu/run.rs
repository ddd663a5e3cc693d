//! Runs a case twice in device memory, through one staging buffer.

use std::rc::Rc;

use serde_bytes::ByteBuf;

use super::buffer::DeviceBuffer;
use super::device::Device;
use super::instance::require_silent_layer;
use super::pass::{create_passes, record_passes};
use super::pipeline::ComputePipeline;
use super::resource::{DeviceResource, barrier, create_resources};
use super::{BoundCase, Outcome, Refusal, poison};

pub(super) fn run(
    device: &Device,
    case: &BoundCase,
    pipelines: &[Rc<ComputePipeline>],
) -> Result<Outcome, Refusal> {
    let (resources, staged_bytes) = create_resources(device, case, |resource| resource.size)?;
    let passes = create_passes(device, case, pipelines, &resources)?;
    let mut staging = DeviceBuffer::staging(device, staged_bytes)?;
    require_silent_layer()?;

    let (raw, staged) = (&device.raw, staging.raw.handle);
    let mut outcome = Outcome::default();
    for (run, contents) in outcome.iter_mut().enumerate() {
        let memory = staging.mapped()?;
        for (index, DeviceResource { bound, offset, .. }) in resources.iter().enumerate() {
            let (start, rest) = memory[*offset..][..bound.size].split_at_mut(bound.start.len());
            start.copy_from_slice(&bound.start);
            rest.fill(poison(run, index));
        }
        device.submit(|commands| {
            barrier(raw, commands, &resources);
            for resource in &resources {
                resource.upload(raw, commands, staged, resource.bound.size);
            }
            barrier(raw, commands, &[]);
            record_passes(raw, commands, &passes);
            barrier(raw, commands, &[]);
            for resource in resources.iter().filter(|resource| resource.bound.is_read_back) {
                resource.download(raw, commands, staged);
            }
            barrier(raw, commands, &[]);
        })?;
        let memory = staging.mapped()?;
        for DeviceResource { bound, offset, .. } in &resources {
            let length = if bound.is_read_back { bound.size } else { 0 };
            contents.push(ByteBuf::from(&memory[*offset..][..length]));
        }
    }
    Ok(outcome)
}
