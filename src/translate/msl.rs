//! The Metal Shading Language.

use naga::back::msl::{BindSamplerTarget, BindTarget, EntryPointResources, Options, PipelineOptions};
use naga::valid::Capabilities;

use super::read::naga_binding;
use super::refusal::{Unsupported, in_naga, refuse};
use super::{NagaShader, capabilities, fences};
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource, SizesBuffer};

/// Metal numbers buffers, textures and samplers apart, each in a table of a fixed size.
struct ArgumentTable {
    contents: &'static str,
    size: u8,
    used: u8,
}

impl ArgumentTable {
    fn take_slot(&mut self) -> Result<u8, Unsupported> {
        if self.used == self.size {
            return refuse(format!("more than {} {}", self.size, self.contents), "use fewer");
        }
        self.used += 1;
        Ok(self.used - 1)
    }
}

struct ArgumentTables {
    buffers: ArgumentTable,
    textures: ArgumentTable,
    samplers: ArgumentTable,
}

impl ArgumentTables {
    fn new() -> Self {
        let table = |contents, size| ArgumentTable { contents, size, used: 0 };
        Self {
            buffers: table("buffers", 31),
            textures: table("textures", 128),
            samplers: table("samplers", 16),
        }
    }

    /// The resource's slot, and the same in the form that naga takes.
    fn bind(&mut self, resource: &Resource) -> Result<(u8, BindTarget), Unsupported> {
        if resource.count != Some(1) {
            let construct = format!("the array `{}`, which would need an argument buffer", resource.name);
            return refuse(construct, "declare its elements one by one, or use a `Texture2DArray`");
        }
        let target = BindTarget { mutable: resource.writable, ..BindTarget::default() };
        Ok(match resource.kind {
            DescriptorKind::Sampler => {
                let slot = self.samplers.take_slot()?;
                (slot, BindTarget { sampler: Some(BindSamplerTarget::Resource(slot)), ..target })
            }
            DescriptorKind::SampledImage | DescriptorKind::StorageImage => {
                let slot = self.textures.take_slot()?;
                (slot, BindTarget { texture: Some(slot), ..target })
            }
            _ => {
                let slot = self.buffers.take_slot()?;
                (slot, BindTarget { buffer: Some(slot), ..target })
            }
        })
    }
}

pub(super) fn write(shader: &NagaShader) -> Result<(String, Interface), Unsupported> {
    capabilities::require(shader, naga::back::msl::supported_capabilities())?;
    shader.refuse_overrides()?;
    fences::refuse_conditional(shader)?;
    let mut tables = ArgumentTables::new();
    let mut slots = EntryPointResources::default();
    let mut bindings = Vec::new();
    for (variable, resource) in &shader.resources {
        let (slot, target) =
            tables.bind(resource).map_err(|refusal| refusal.at(shader.variable_line(*variable)))?;
        slots.resources.insert(naga_binding(resource), target);
        bindings.push(Resource { set: 0, binding: slot.into(), ..resource.clone() });
    }
    let (buffers, mut sizes_buffer) = (unsized_buffers(shader), None);
    if !buffers.is_empty() {
        let slot = tables.buffers.take_slot()?;
        slots.sizes_buffer = Some(slot);
        sizes_buffer = Some(SizesBuffer { binding: slot.into(), buffers });
    }

    let (major, minor) = language_version(shader.needs);
    let options = Options {
        lang_version: (major, minor),
        per_entry_point_map: [(shader.entry().name.clone(), slots)].into(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..Options::default()
    };
    let (text, entry_point) = shader.run_back_end(|module| {
        let written = in_naga(|| {
            naga::back::msl::write_string(module, &shader.info, &options, &PipelineOptions::default())
        })?;
        let (text, mut written) = written.map_err(|error| Unsupported::from_naga(&error))?;
        Ok((text, written.entry_point_names.remove(0).map_err(|error| Unsupported::from_naga(&error))?))
    })?;
    let interface = Interface {
        version: Some(format!("{major}.{minor}")),
        sizes_buffer,
        threadgroup_memory: shader.group_shared_sizes(),
        ..shader.interface(Target::Msl, entry_point, bindings)
    };
    Ok((text, interface))
}

/// The names of the buffers whose size the host sets, in the order in which naga expects their sizes.
fn unsized_buffers(shader: &NagaShader) -> Vec<String> {
    let mut buffers: Vec<_> = shader.resources.iter().collect();
    buffers
        .retain(|(variable, _)| shader.variable_type(*variable).is_dynamically_sized(&shader.module.types));
    buffers.sort_by_key(|(variable, _)| *variable);
    buffers.into_iter().map(|(_, resource)| resource.name.clone()).collect()
}

fn language_version(needs: Capabilities) -> (u8, u8) {
    if needs.contains(Capabilities::MEMORY_DECORATION_COHERENT) {
        (3, 2)
    } else if needs.contains(Capabilities::TEXTURE_ATOMIC) {
        (3, 1)
    } else {
        (2, 4)
    }
}
