//! GLSL for desktop OpenGL.

use std::collections::HashMap;

use naga::back::glsl::{Options, PipelineOptions, Version, Writer, WriterFlags};
use naga::valid::Capabilities;

use super::{Shader, capabilities, rejected};
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource};
use crate::translate::lower::{Unsupported, refuse};

const VERSION: u16 = 450;
const SUBGROUPS: &str = "GL_KHR_shader_subgroup_basic";

pub(super) fn write(shader: &Shader) -> Result<(String, Interface), Unsupported> {
    // naga claims these, and then cannot write them.
    let unwritten = Capabilities::SHADER_FLOAT16 | Capabilities::SHADER_INT16 | Capabilities::SHADER_INT64;
    capabilities::require(shader.needs, naga::back::glsl::supported_capabilities() - unwritten)?;
    shader.refuse_overrides()?;
    let mut options = Options {
        version: Version::Desktop(VERSION),
        writer_flags: WriterFlags::ADJUST_COORDINATE_SPACE,
        zero_initialize_workgroup_memory: false,
        ..Options::default()
    };
    // OpenGL numbers each kind apart, and a sampler goes to its texture's unit.
    let mut used: HashMap<i32, u32> = HashMap::new();
    let mut bindings = Vec::new();
    for (variable, resource) in
        shader.resources.iter().filter(|(_, resource)| resource.kind != DescriptorKind::Sampler)
    {
        let next = used.entry(resource.kind as i32).or_default();
        let Ok(slot) = u8::try_from(*next) else { return refuse("more than 256 resources of one kind") };
        *next += 1;
        options
            .binding_map
            .insert(naga::ResourceBinding { group: resource.set, binding: resource.binding }, slot);
        bindings.push((*variable, Resource { set: 0, binding: slot.into(), ..resource.clone() }));
    }

    let entry = shader.entry();
    let pipeline =
        PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone(), multiview: None };
    let mut text = String::new();
    let written =
        Writer::new(&mut text, &shader.module, &shader.info, &options, &pipeline, Default::default())
            .and_then(|mut writer| writer.write());
    let written = written.map_err(|error| match error {
        naga::back::glsl::Error::ImageMultipleSamplers => {
            Unsupported("a texture that is used with two samplers".into())
        }
        other => rejected(&other),
    })?;
    // naga asks for it only where an intrinsic works across lanes.
    if shader.needs.contains(Capabilities::SUBGROUP) && !text.contains(SUBGROUPS) {
        text = text.replacen('\n', &format!("\n#extension {SUBGROUPS} : require\n"), 1);
    }
    let with_sampler = |(variable, resource)| {
        let sampler = written
            .texture_mapping
            .values()
            .find(|pair| pair.texture == variable)
            .and_then(|pair| pair.sampler);
        let sampler = shader.resources.iter().find(|(own, _)| Some(*own) == sampler);
        Resource { sampler: sampler.map(|(_, sampler)| sampler.name.clone()), ..resource }
    };
    let interface =
        shader.interface(Target::Glsl, "main".into(), bindings.into_iter().map(with_sampler).collect());
    Ok((text, Interface { version: Some(VERSION.to_string()), ..interface }))
}
