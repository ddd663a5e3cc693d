//! Turns a case's resources into regions of memory, and back.

use std::borrow::Cow;
use std::ops::Range;

use serde_bytes::ByteBuf;

use crate::gpu::{BoundPass, BoundResource, ResourceKind};
use crate::simulator::address::Object;
use crate::simulator::executable::{Executable, Home};
use crate::simulator::memory::{Contents, Domain, ImageShape, Memory, Region};
use crate::simulator::run::{Binding, Dispatch};

pub(super) fn region(resource: &BoundResource) -> Region<'_> {
    let length = resource.size.saturating_sub(resource.margin);
    let mut bytes = Cow::Borrowed(&resource.start[..resource.start.len().min(length)]);
    let defined_length = bytes.len() as u64;
    if bytes.len() < length {
        bytes.to_mut().resize(length, 0);
    }
    let mut region = Region::new(Contents::Bytes(bytes), Domain::Device);
    (region.defined_length, region.reported_length) = (defined_length, resource.size as u64);
    region.image = match resource.kind {
        ResourceKind::Buffer => None,
        ResourceKind::TexelBuffer(format) => Some(ImageShape {
            extent: [(length / format.size()) as u32, 1, 1],
            layers: 1,
            levels: 1,
            format: Some(format),
        }),
        ResourceKind::Texture(texture) => Some(ImageShape {
            extent: texture.extent,
            layers: texture.layers,
            levels: 1,
            format: Some(texture.format),
        }),
    };
    if let Some(format) = region.image.and_then(|image| image.format) {
        region.divide(format.storage.size() as u32);
    }
    if defined_length < region.length {
        region.watch();
    }
    region
}

/// Each element of each variable that a pass binds. Aliases share a descriptor.
fn descriptors<'a>(
    pass: &'a BoundPass,
    executable: &'a Executable,
) -> impl Iterator<Item = (Object, Binding)> + 'a {
    (0..).zip(&executable.code.variables).flat_map(|(index, variable)| {
        let bound = pass.descriptors.iter().filter(|bound| {
            variable.descriptor().is_some_and(|declared| {
                (declared.set, declared.binding) == (bound.slot.set, bound.slot.binding)
                    && declared.has_element(bound.element)
            })
        });
        bound.map(move |bound| {
            (Object::new(index).at(bound.element), Binding { region: bound.resource, sampler: bound.sampler })
        })
    })
}

pub(super) fn watch_resources(memory: &mut Memory, pass: &BoundPass, executable: &Executable) {
    for (object, binding) in descriptors(pass, executable) {
        if let (Some(variable), Some(index)) = (executable.variable(object), binding.region) {
            memory.regions[index].divide(variable.granule);
            if variable.descriptor().is_some_and(|descriptor| descriptor.is_writable) {
                memory.regions[index].watch();
            }
        }
    }
}

pub(super) fn bind<'a>(dispatch: &mut Dispatch<'_, 'a>, pass: &'a BoundPass, executable: &Executable) {
    for (object, binding) in descriptors(pass, executable) {
        dispatch.bind(object, binding);
    }
    for (index, variable) in (0..).zip(&executable.code.variables) {
        if matches!(variable.home, Home::PushConstants) {
            let region = Region::new(Contents::Bytes(Cow::Borrowed(&pass.push_constants)), Domain::Device);
            let region = Some(dispatch.memory.add(region));
            dispatch.bind(Object::new(index), Binding { region, sampler: None });
        }
    }
}

pub(super) fn read_back(
    resource: &BoundResource,
    region: &Region,
    written: &[Range<usize>],
    poison: u8,
) -> ByteBuf {
    let (Contents::Bytes(bytes), true) = (&region.contents, resource.is_read_back) else {
        return ByteBuf::new();
    };
    let mut contents = resource.start.clone();
    contents.resize(resource.size, poison);
    for range in written {
        let range = range.start..range.end.min(bytes.len());
        contents[range.clone()].copy_from_slice(&bytes[range]);
    }
    contents.into()
}
