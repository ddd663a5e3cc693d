//! Works out the element type of a typed buffer.
//!
//! DXC writes it into the image's format, unless it has three components or is unusual.

use ::spirv::{ImageFormat, Op};

use crate::reflection::Scalar;
use crate::spirv::SpirvError;
use crate::spirv::ir::{Id, Module, NumberType, Section};
use crate::translate::Hints;
use crate::translate::refusal::{Unsupported, refuse};

/// The texel that the shader sees, and the type of the components that memory holds.
pub(super) fn texel_and_stored(
    module: &Module,
    image_type: Id,
    name: &str,
    hints: Hints,
) -> Result<(NumberType, Scalar), Unsupported> {
    use ImageFormat::*;
    let (Op::TypeImage, &[sampled_type, _, _, _, _, _, format, ..]) = module.parts_of(image_type) else {
        return Err(SpirvError::Malformed("a typed buffer is no image").into());
    };
    let scalar = module.scalar_type(sampled_type).unwrap_or(Scalar::F32);
    let (len, stored) = match ImageFormat::from_u32(format).unwrap_or(Unknown) {
        R32f | R32i | R32ui | R64i | R64ui => (1, scalar),
        Rg32f | Rg32i | Rg32ui => (2, scalar),
        Rgba32f | Rgba32i | Rgba32ui => (4, scalar),
        R16f => (1, Scalar::F16),
        Rg16f => (2, Scalar::F16),
        Rgba16f => (4, Scalar::F16),
        Unknown if let Some(len) = width_from_use(module, image_type, hints) => (len, scalar),
        Unknown => {
            let construct = format!("the typed buffer `{name}`, whose element type the module does not tell");
            return refuse(construct, "give it a `[[vk::image_format]]`");
        }
        other => {
            let construct = format!("the typed buffer `{name}`, whose format {other:?} needs converting");
            return refuse(construct, "declare it as a `StructuredBuffer<uint>`, and unpack its elements");
        }
    };
    Ok((NumberType { scalar, len }, stored))
}

/// The number of components, if the code that reads or writes buffers of this type leaves no doubt about it.
fn width_from_use(module: &Module, image_type: Id, hints: Hints) -> Option<u32> {
    // With 16-bit types in the module, the components might be of that size.
    if module
        .section(Section::Globals)
        .any(|global| matches!(global.parts(), (Op::TypeFloat | Op::TypeInt, [16, ..])))
    {
        return None;
    }
    let (mut texels, mut width) = (Vec::new(), 0);
    for instruction in module.code() {
        match instruction.parts() {
            (Op::ImageWrite, &[image, _, value, ..]) if module.type_of(image) == image_type => {
                return Some(module.number_type_of(value).ok()?.len);
            }
            (Op::ImageFetch | Op::ImageRead, &[image, ..]) if module.type_of(image) == image_type => {
                texels.push(instruction.result);
            }
            (Op::CompositeExtract, [texel, components @ ..])
            | (Op::VectorShuffle, [texel, _, components @ ..])
                if texels.contains(texel) =>
            {
                for component in components.iter().filter(|component| **component < 4) {
                    width = width.max(component + 1);
                }
            }
            _ => {}
        }
    }
    (width == 4 || width == 3 && !hints.hides_formats).then_some(width)
}
