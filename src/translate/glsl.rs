//! GLSL for desktop OpenGL.

use std::collections::HashMap;

use naga::back::glsl::{Error, Options, PipelineOptions, Version, Writer, WriterFlags};
use naga::valid::Capabilities;
use naga::{GlobalVariable, Handle};

use super::read::naga_binding;
use super::refusal::{Unsupported, in_naga};
use super::{NagaShader, capabilities};
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource};

const VERSION: u16 = 450;
const SUBGROUPS: &str = "GL_KHR_shader_subgroup_basic";

/// A resource with its variable and its number in OpenGL.
type Slot<'a> = (Handle<GlobalVariable>, &'a Resource, u8);

pub(super) fn write(shader: &NagaShader) -> Result<(String, Interface), Unsupported> {
    // naga claims these capabilities, and then cannot write them.
    let unwritten = Capabilities::SHADER_FLOAT16 | Capabilities::SHADER_INT16 | Capabilities::SHADER_INT64;
    capabilities::require(shader, naga::back::glsl::supported_capabilities() - unwritten)?;
    shader.refuse_overrides()?;
    let mut options = Options {
        version: Version::Desktop(VERSION),
        writer_flags: WriterFlags::ADJUST_COORDINATE_SPACE,
        zero_initialize_workgroup_memory: false,
        ..Options::default()
    };
    let slots = assign_slots(shader)?;
    for &(_, resource, slot) in &slots {
        options.binding_map.insert(naga_binding(resource), slot);
    }

    let entry = shader.entry();
    let pipeline =
        PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone(), multiview: None };
    let (mut text, written) = shader.run_back_end(|module| {
        let mut text = String::new();
        let written = in_naga(|| {
            Writer::new(&mut text, module, &shader.info, &options, &pipeline, Default::default())?.write()
        })?;
        Ok((text, written.map_err(|error| explain(&error, shader))?))
    })?;
    // naga asks for the extension only where an intrinsic works across lanes.
    if shader.needs.contains(Capabilities::SUBGROUP) && !text.contains(SUBGROUPS) {
        text = text.replacen('\n', &format!("\n#extension {SUBGROUPS} : require\n"), 1);
    }

    let mut bindings = Vec::new();
    for (variable, resource, slot) in slots {
        let pair = written.texture_mapping.values().find(|pair| pair.texture == variable);
        let sampler = pair.and_then(|pair| resource_name(shader, pair.sampler?)).map(String::from);
        bindings.push(Resource { set: 0, binding: slot.into(), sampler, ..resource.clone() });
    }
    let interface = shader.interface(Target::Glsl, "main".into(), bindings);
    Ok((text, Interface { version: Some(VERSION.to_string()), ..interface }))
}

/// OpenGL numbers each kind of resource apart. A sampler has no number, and goes to its texture's unit.
fn assign_slots(shader: &NagaShader) -> Result<Vec<Slot<'_>>, Unsupported> {
    let mut counts: HashMap<i32, u32> = HashMap::new();
    let mut slots = Vec::new();
    for (variable, resource) in &shader.resources {
        if resource.kind == DescriptorKind::Sampler {
            continue;
        }
        let count = counts.entry(resource.kind as i32).or_default();
        let Ok(slot) = u8::try_from(*count) else {
            let refusal = Unsupported::new("more than 256 resources of one kind", "use fewer");
            return Err(refusal.at(shader.variable_line(*variable)));
        };
        *count += 1;
        slots.push((*variable, resource, slot));
    }
    Ok(slots)
}

fn resource_name(shader: &NagaShader, variable: Handle<GlobalVariable>) -> Option<&str> {
    shader.resources.iter().find(|(other, _)| *other == variable).map(|(_, resource)| &*resource.name)
}

fn explain(error: &Error, shader: &NagaShader) -> Unsupported {
    let pairs = &shader.info.get_entry_point(0).sampling_set;
    let has_two_samplers = |texture| pairs.iter().filter(|pair| pair.image == texture).count() > 1;
    if let Error::ImageMultipleSamplers = error
        && let Some((variable, texture)) =
            shader.resources.iter().find(|(variable, _)| has_two_samplers(*variable))
    {
        let construct = format!("the texture `{}`, which is used with two samplers", texture.name);
        return Unsupported::new(construct, "declare it once for each sampler")
            .at(shader.variable_line(*variable));
    }
    Unsupported::from_naga(error)
}
