//! WGSL, and the way back from it.

use std::collections::BTreeSet;

use naga::back::wgsl::WriterFlags;
use naga::valid::Capabilities;
use naga::{BinaryOperator, Expression, ImageClass, ImageDimension, StorageFormat, TypeInner};

use super::naga_ir::resource_type;
use super::refusal::{REPHRASE, Unsupported, in_naga};
use super::{NagaShader, capabilities, fences};
use crate::Target;
use crate::target::Interface;

/// The shortest decimal that rounds to the largest float is a little larger, which browsers refuse.
const LARGEST_FLOAT: &str = "0x1.fffffep+127f";
/// HLSL allows a derivative anywhere.
const FRAGMENT_HEADER: &str = "diagnostic(off, derivative_uniformity);\n";
/// naga enables a number type only if something is declared with it, and not if expressions alone have it.
const ENABLE_F16: &str = "enable f16;\n";
/// The same holds for these types, which are naga's own additions to WGSL.
const NAGA_TYPES: [(Capabilities, &str); 2] =
    [(Capabilities::FLOAT64, "enable wgpu_f64;"), (Capabilities::SHADER_INT16, "enable wgpu_int16;")];

pub(super) fn write(shader: &NagaShader) -> Result<(String, Interface), Unsupported> {
    fences::refuse_conditional(shader)?;
    refuse_1d_arrays(shader)?;
    let header = if shader.entry().stage == naga::ShaderStage::Fragment { FRAGMENT_HEADER } else { "" };
    let (text, entry_point) = shader.run_back_end(|module| {
        let body = in_naga(|| naga::back::wgsl::write_string(module, &shader.info, WriterFlags::empty()))?
            .map_err(|error| Unsupported::from_naga(&error))?;
        let lacks_f16 = shader.needs.contains(Capabilities::SHADER_FLOAT16) && !body.contains(ENABLE_F16);
        let enable = if lacks_f16 { ENABLE_F16 } else { "" };
        let text = [enable, header, &body.replace(&format!("{}f", f32::MAX), LARGEST_FLOAT)].concat();
        // naga writes some things that are errors in WGSL, such as a constant division by zero.
        let mut parsed =
            parse(&text).map_err(|refusal| blame_number_type(shader, &text).unwrap_or(refusal))?;
        let entry_point = parsed.entry_points.pop().map(|entry| entry.name).unwrap_or_default();
        Ok((text, entry_point))
    })?;

    let mut features: BTreeSet<&str> = capabilities::wgsl_features(shader.needs).collect();
    let mut bindings = Vec::new();
    for (variable, resource) in &shader.resources {
        if let TypeInner::Image { class: ImageClass::Storage { format, .. }, .. } =
            *resource_type(&shader.module, *variable)
        {
            features.extend(format_feature(format, resource.readable && resource.writable));
        }
        bindings.push(resource.clone());
    }
    let features = features.into_iter().map(String::from).collect();
    Ok((text, Interface { features, ..shader.interface(Target::Wgsl, entry_point, bindings) }))
}

fn refuse_1d_arrays(shader: &NagaShader) -> Result<(), Unsupported> {
    for (variable, resource) in &shader.resources {
        if let TypeInner::Image { dim: ImageDimension::D1, arrayed: true, .. } =
            resource_type(&shader.module, *variable)
        {
            let construct = format!("the layered 1D texture `{}`", resource.name);
            let refusal = Unsupported::new(construct, "make it a layered 2D texture of height 1");
            return Err(refusal.at(shader.variable_line(*variable)));
        }
    }
    Ok(())
}

/// The refusal of a number type that explains why `text` does not parse, if there is one.
fn blame_number_type(shader: &NagaShader, text: &str) -> Option<Unsupported> {
    for (capability, directive) in NAGA_TYPES {
        if shader.needs.contains(capability) && !text.contains(directive) {
            return capabilities::require(shader, shader.needs - capability).err();
        }
    }
    let mut functions = vec![(&shader.entry().function, shader.info.get_entry_point(0))];
    functions
        .extend(shader.module.functions.iter().map(|(handle, function)| (function, &shader.info[handle])));
    for (function, info) in functions {
        for (_, expression) in function.expressions.iter() {
            if let Expression::Binary {
                op: BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight,
                right,
                ..
            } = *expression
                && let Some(width @ (2 | 8)) = info[right].ty.inner_with(&shader.module.types).scalar_width()
            {
                let construct = format!("what WGSL forbids: a shift of {}-bit integers", width * 8);
                return Some(Unsupported::new(construct, "use a 32-bit type, or write this in another way"));
            }
        }
    }
    None
}

fn parse(text: &str) -> Result<naga::Module, Unsupported> {
    in_naga(|| naga::front::wgsl::parse_str(text))?
        .map_err(|error| Unsupported::new(format!("what WGSL forbids: {}", error.message()), REPHRASE))
}

/// The feature that a storage texture of this format needs.
fn format_feature(format: StorageFormat, is_read_and_written: bool) -> Option<&'static str> {
    use StorageFormat::*;
    let is_common_rgba = matches!(
        format,
        Rgba8Unorm
            | Rgba8Uint
            | Rgba8Sint
            | Rgba16Float
            | Rgba16Uint
            | Rgba16Sint
            | Rgba32Float
            | Rgba32Uint
            | Rgba32Sint
    );
    match (format, is_read_and_written) {
        (R32Float | R32Uint | R32Sint, _) => None,
        (Rg32Float | Rg32Uint | Rg32Sint | Rgba8Snorm, false) => None,
        (_, false) => (!is_common_rgba).then_some("texture-formats-tier1"),
        (R8Unorm | R8Uint | R8Sint | R16Float | R16Uint | R16Sint, true) => Some("texture-formats-tier2"),
        (_, true) if is_common_rgba => Some("texture-formats-tier2"),
        (_, true) => Some("wgpu-texture-adapter-specific-format-features"),
    }
}

/// SPIR-V for Vulkan with no checks added, so that a stray access shows.
#[cfg(feature = "validate")]
pub(crate) fn to_spirv(text: &str) -> Result<Vec<u32>, Unsupported> {
    use naga::back::spv::{Options, WriterFlags, ZeroInitializeWorkgroupMemoryMode, write_vec};
    let module = parse(text)?;
    let info = capabilities::validate(&module, Capabilities::all())?
        .map_err(|error| Unsupported::from_naga(error.as_inner()))?;
    let options = Options {
        lang_version: (1, 3),
        // The simulator's reports need the names.
        flags: WriterFlags::DEBUG,
        zero_initialize_workgroup_memory: ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ..Options::default()
    };
    in_naga(|| write_vec(&module, &info, &options, None))?.map_err(|error| Unsupported::from_naga(&error))
}
