//! Reflects a DXIL container through DXC's reflection interface. Only a worker may use this.

mod com;

use std::collections::BTreeMap;

use hassle_rs::{DxcBlob, DxcReflector};

use super::Invocation;
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource};
use com::{BufferLayout, Field, ShaderInput};

/// Where a container keeps the hash that signs it.
const HASH: std::ops::Range<usize> = 4..20;
/// `D3D_SRV_DIMENSION_BUFFER`.
const BUFFER_DIMENSION: u32 = 1;

/// The letters of HLSL's registers, in the order in which DXIL lists resources.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RegisterClass {
    B,
    S,
    T,
    U,
}

pub(super) fn reflect(
    reflector: &DxcReflector,
    blob: &DxcBlob,
    container: &[u8],
    invocation: &Invocation,
) -> Option<Interface> {
    let shader = com::describe(reflector, blob)?;
    // Several functions of a library may use one resource.
    let mut bindings = BTreeMap::new();
    for bound in &shader.resources {
        let (class, kind) = classify(bound);
        let mut resource =
            Resource::new(&bound.name, kind, (bound.space, bound.register), class == RegisterClass::U);
        resource.count = Some(bound.count).filter(|count| ![0, u32::MAX].contains(count));
        if let Some(buffer) = &bound.layout {
            add_layout(&mut resource, buffer);
        }
        bindings.insert((class, bound.id), resource);
    }
    let group_size = Some(shader.group_size).filter(|size| *size != [0; 3]);
    Some(Interface {
        version: Some(invocation.profile.clone()),
        bindings: bindings.into_values().collect(),
        signed: Some(container.get(HASH)?.iter().any(|byte| *byte != 0)),
        ..Interface::new(Target::Dxil, invocation.entry.clone(), group_size)
    })
}

/// The numbers are those of `D3D_SHADER_INPUT_TYPE`.
fn classify(bound: &ShaderInput) -> (RegisterClass, DescriptorKind) {
    let is_buffer = bound.dimension == BUFFER_DIMENSION;
    match bound.input_type {
        0 => (RegisterClass::B, DescriptorKind::UniformBuffer),
        3 => (RegisterClass::S, DescriptorKind::Sampler),
        // A texture buffer, a structured buffer and a byte address buffer.
        1 | 5 | 7 => (RegisterClass::T, DescriptorKind::StorageBuffer),
        2 if is_buffer => (RegisterClass::T, DescriptorKind::UniformTexelBuffer),
        2 => (RegisterClass::T, DescriptorKind::SampledImage),
        12 => (RegisterClass::T, DescriptorKind::AccelerationStructure),
        4 if is_buffer => (RegisterClass::U, DescriptorKind::StorageTexelBuffer),
        // A typed texture and a feedback texture.
        4 | 13 => (RegisterClass::U, DescriptorKind::StorageImage),
        _ => (RegisterClass::U, DescriptorKind::StorageBuffer),
    }
}

fn add_layout(resource: &mut Resource, buffer: &BufferLayout) {
    // Direct3D rounds a constant buffer's size up to 16 bytes, and `size` is the fewest bytes to bind.
    let end = buffer.variables.iter().map(|(variable, size)| variable.offset + size).max();
    resource.size = Some(end.unwrap_or(buffer.size));
    for (variable, _) in &buffer.variables {
        // An element, and the struct of a `ConstantBuffer<T>`, add no name to the paths.
        if variable.name == "$Element" || variable.name == resource.name && !variable.members.is_empty() {
            for member in &variable.members {
                add_offsets(&mut resource.offsets, member, "", variable.offset);
            }
        } else {
            add_offsets(&mut resource.offsets, variable, "", 0);
        }
    }
}

fn add_offsets(offsets: &mut BTreeMap<String, u32>, field: &Field, prefix: &str, start: u32) {
    let (path, offset) = (format!("{prefix}{}", field.name), start + field.offset);
    for member in &field.members {
        add_offsets(offsets, member, &format!("{path}."), offset);
    }
    if field.members.is_empty() {
        offsets.insert(path, offset);
    }
}
