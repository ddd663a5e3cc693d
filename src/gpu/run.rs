//! Runs a dispatch twice in device memory, through one staging buffer.

use gpu_allocator::MemoryLocation;
use serde_bytes::ByteBuf;

use super::bound::{Bound, barrier};
use super::buffer::Buffer;
use super::device::Device;
use super::pipeline::{Pipeline, heed_layer};
use super::{Dispatch, Outcome, Refusal, poison};

pub(super) fn run(device: &Device, pipeline: &Pipeline, dispatch: &Dispatch) -> Result<Outcome, Refusal> {
    device.check_dispatch(&pipeline.reflection, dispatch)?;
    let sets = pipeline.descriptor_sets(device, 1)?;
    let (bound, size) = Bound::all(device, dispatch, &sets.copies[0], |resource| resource.size)?;
    let mut staging = Buffer::new(device, size, Default::default(), MemoryLocation::GpuToCpu, None)?;
    heed_layer()?;

    let (raw, staged) = (&device.raw, staging.raw.handle);
    let mut outcome = Outcome::default();
    for (run, contents) in outcome.iter_mut().enumerate() {
        let memory = staging.mapped()?;
        for (index, Bound { resource, offset, .. }) in bound.iter().enumerate() {
            let (start, rest) = memory[*offset..][..resource.size].split_at_mut(resource.start.len());
            start.copy_from_slice(&resource.start);
            rest.fill(poison(run, index));
        }
        device.submit(|commands| {
            barrier(raw, commands, &bound);
            bound.iter().for_each(|one| one.upload(raw, commands, staged, one.resource.size));
            barrier(raw, commands, &[]);
            pipeline.record(raw, commands, &sets.copies[0], dispatch);
            barrier(raw, commands, &[]);
            bound
                .iter()
                .filter(|one| one.resource.is_read_back)
                .for_each(|one| one.download(raw, commands, staged));
            barrier(raw, commands, &[]);
        })?;
        let memory = staging.mapped()?;
        contents.extend(bound.iter().map(|Bound { resource, offset, .. }| {
            ByteBuf::from(&memory[*offset..][..if resource.is_read_back { resource.size } else { 0 }])
        }));
    }
    Ok(outcome)
}
