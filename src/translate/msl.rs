//! The Metal Shading Language.

use naga::back::msl::{BindSamplerTarget, BindTarget, EntryPointResources, Options, PipelineOptions};
use naga::valid::Capabilities;

use super::{Shader, capabilities, fences, rejected};
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource, SizesBuffer};
use crate::translate::lower::{Unsupported, refuse};

/// One of Metal's argument tables.
struct Table {
    what: &'static str,
    size: u8,
    used: u8,
}

impl Table {
    fn next(&mut self) -> Result<u8, Unsupported> {
        if self.used == self.size {
            return refuse(format!("more than {} {}", self.size, self.what));
        }
        self.used += 1;
        Ok(self.used - 1)
    }
}

pub(super) fn write(shader: &Shader) -> Result<(String, Interface), Unsupported> {
    capabilities::require(shader.needs, naga::back::msl::supported_capabilities())?;
    shader.refuse_overrides()?;
    fences::refuse_conditional(&shader.module)?;
    let [mut buffers, mut textures, mut samplers] = [("buffers", 31), ("textures", 128), ("samplers", 16)]
        .map(|(what, size)| Table { what, size, used: 0 });
    let mut slots = EntryPointResources::default();
    let mut bindings = Vec::new();
    for (_, resource) in &shader.resources {
        let mut target = BindTarget { mutable: resource.writable, ..BindTarget::default() };
        let slot = match resource.kind {
            _ if resource.count != Some(1) => {
                return refuse(format!("the array `{}`, which would need an argument buffer", resource.name));
            }
            DescriptorKind::Sampler => {
                samplers.next().inspect(|slot| target.sampler = Some(BindSamplerTarget::Resource(*slot)))?
            }
            DescriptorKind::SampledImage | DescriptorKind::StorageImage => {
                *target.texture.insert(textures.next()?)
            }
            _ => *target.buffer.insert(buffers.next()?),
        };
        slots
            .resources
            .insert(naga::ResourceBinding { group: resource.set, binding: resource.binding }, target);
        bindings.push(Resource { set: 0, binding: slot.into(), ..resource.clone() });
    }
    let module = &shader.module;
    let mut unsized_buffers: Vec<_> = shader
        .resources
        .iter()
        .filter(|(variable, _)| {
            module.types[module.global_variables[*variable].ty].inner.is_dynamically_sized(&module.types)
        })
        .collect();
    unsized_buffers.sort_by_key(|(variable, _)| *variable);
    slots.sizes_buffer = (!unsized_buffers.is_empty()).then(|| buffers.next()).transpose()?;
    let sizes_buffer = slots.sizes_buffer.map(|slot| SizesBuffer {
        binding: slot.into(),
        buffers: unsized_buffers.iter().map(|(_, resource)| resource.name.clone()).collect(),
    });

    let later_versions =
        [(Capabilities::MEMORY_DECORATION_COHERENT, (3, 2)), (Capabilities::TEXTURE_ATOMIC, (3, 1))];
    let version = later_versions
        .into_iter()
        .find(|(need, _)| shader.needs.contains(*need))
        .map_or((2, 4), |(_, version)| version);
    let options = Options {
        lang_version: version,
        per_entry_point_map: [(shader.entry().name.clone(), slots)].into(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..Options::default()
    };
    let (text, mut written) =
        naga::back::msl::write_string(module, &shader.info, &options, &PipelineOptions::default())
            .map_err(|error| rejected(&error))?;
    let entry_point = written.entry_point_names.remove(0).map_err(|error| rejected(&error))?;
    let interface = Interface {
        version: Some(format!("{}.{}", version.0, version.1)),
        sizes_buffer,
        threadgroup_memory: shader.group_shared_sizes().collect(),
        ..shader.interface(Target::Msl, entry_point, bindings)
    };
    Ok((text, interface))
}
