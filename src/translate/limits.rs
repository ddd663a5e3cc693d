//! The limits that a device must reach to run a module, beside those that WebGPU grants by default.

use crate::reflection::DescriptorKind;
use crate::target::Interface;

pub(super) fn fill_in(interface: &mut Interface, group_shared_bytes: u32) {
    let of_kind = |kind| interface.bindings.iter().filter(move |resource| resource.kind == kind);
    let count = |kind| of_kind(kind).map(|resource| resource.count.unwrap_or(1)).fold(0, u32::saturating_add);
    let past_last = |number: fn(&_) -> u32| {
        interface.bindings.iter().map(|resource| number(resource).saturating_add(1)).max().unwrap_or(0)
    };
    let [x, y, z] = interface.group_size.unwrap_or_default();
    let limits = [
        ("maxBindGroups", past_last(|resource| resource.set), 4),
        ("maxBindingsPerBindGroup", past_last(|resource| resource.binding), 1000),
        ("maxSampledTexturesPerShaderStage", count(DescriptorKind::SampledImage), 16),
        ("maxSamplersPerShaderStage", count(DescriptorKind::Sampler), 16),
        ("maxStorageBuffersPerShaderStage", count(DescriptorKind::StorageBuffer), 8),
        ("maxStorageTexturesPerShaderStage", count(DescriptorKind::StorageImage), 4),
        ("maxUniformBuffersPerShaderStage", count(DescriptorKind::UniformBuffer), 12),
        (
            "maxUniformBufferBindingSize",
            of_kind(DescriptorKind::UniformBuffer).filter_map(|buffer| buffer.size).max().unwrap_or(0),
            65536,
        ),
        ("maxComputeWorkgroupStorageSize", group_shared_bytes, 16384),
        ("maxComputeInvocationsPerWorkgroup", x.saturating_mul(y).saturating_mul(z), 256),
        ("maxComputeWorkgroupSizeX", x, 256),
        ("maxComputeWorkgroupSizeY", y, 256),
        ("maxComputeWorkgroupSizeZ", z, 64),
    ];
    for (name, needed, granted) in limits.into_iter().filter(|(_, needed, _)| *needed > 0) {
        interface.limits.insert(name.into(), needed);
        if needed > granted {
            interface.raised_limits.push(name.into());
        }
    }
}
