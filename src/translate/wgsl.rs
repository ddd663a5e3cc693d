//! WGSL, and the way back from it.

use naga::back::wgsl::WriterFlags;

use super::{Shader, capabilities, fences, rejected};
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource};
use crate::translate::lower::Unsupported;

/// The shortest decimal that rounds to it is a little larger, which browsers refuse.
const LARGEST_FLOAT: &str = "0x1.fffffep+127f";
/// HLSL allows a derivative anywhere.
const FRAGMENT_HEADER: &str = "diagnostic(off, derivative_uniformity);\n";

pub(super) fn write(shader: &Shader) -> Result<(String, Interface), Unsupported> {
    fences::refuse_conditional(&shader.module)?;
    let body = naga::back::wgsl::write_string(&shader.module, &shader.info, WriterFlags::empty())
        .map_err(|error| rejected(&error))?;
    let header = if shader.entry().stage == naga::ShaderStage::Fragment { FRAGMENT_HEADER } else { "" };
    let text = [header, &body.replace(&format!("{}f", f32::MAX), LARGEST_FLOAT)].concat();
    // naga writes some things that are errors in WGSL, such as a constant division by zero.
    let entry_point = parse(&text)?.entry_points.pop().map(|entry| entry.name).unwrap_or_default();

    let resources = shader.resources.iter().map(|(_, resource)| resource.clone()).collect();
    let mut interface = shader.interface(Target::Wgsl, entry_point, resources);
    let features =
        capabilities::features(shader.needs).chain(interface.bindings.iter().filter_map(format_feature));
    interface.features =
        features.collect::<std::collections::BTreeSet<_>>().into_iter().map(String::from).collect();
    Ok((text, interface))
}

fn parse(text: &str) -> Result<naga::Module, Unsupported> {
    naga::front::wgsl::parse_str(text)
        .map_err(|error| Unsupported(format!("what WGSL forbids: {}", error.message())))
}

/// What a storage texture of this format and access needs.
fn format_feature(resource: &Resource) -> Option<&'static str> {
    let format = resource
        .image
        .as_ref()
        .filter(|_| resource.kind == DescriptorKind::StorageImage)?
        .format
        .as_deref()?;
    let is = |starts: &[&str]| starts.iter().any(|start| format.starts_with(start));
    match resource.readable && resource.writable {
        true if is(&["R32"]) => None,
        true if is(&["R8", "Rgba8", "R16f", "R16i", "R16ui", "Rgba16f", "Rgba16i", "Rgba16ui", "Rgba32"])
            && !format.ends_with("Snorm") =>
        {
            Some("texture-formats-tier2")
        }
        true => Some("wgpu-texture-adapter-specific-format-features"),
        false if is(&["R32", "Rg32", "Rgba32", "Rgba8", "Rgba16f", "Rgba16i", "Rgba16ui"]) => None,
        false => Some("texture-formats-tier1"),
    }
}

/// SPIR-V for Vulkan with no checks added, so that a stray access shows.
#[cfg(feature = "validate")]
pub(crate) fn to_spirv(text: &str) -> Result<Vec<u32>, Unsupported> {
    use naga::back::spv::{Options, WriterFlags, ZeroInitializeWorkgroupMemoryMode, write_vec};
    super::without_panic(|| {
        let module = parse(text)?;
        let info = capabilities::validate_with(&module, naga::valid::Capabilities::all())?;
        let options = Options {
            lang_version: (1, 3),
            flags: WriterFlags::empty(),
            zero_initialize_workgroup_memory: ZeroInitializeWorkgroupMemoryMode::None,
            force_loop_bounding: false,
            ..Options::default()
        };
        write_vec(&module, &info, &options, None).map_err(|error| rejected(&error))
    })
}
