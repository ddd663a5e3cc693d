//! What the harness must know about a module's resources, and the two edits that let it bind what a case asks for.

use std::collections::HashMap;

use ::spirv::{Capability, Decoration, Dim, ImageFormat, Op};

use super::ir::{Change, Id, Module, Section};
use super::{SpirvError, binary, edit};

/// A descriptor set and a binding in it.
pub(crate) type BindingPoint = (u32, u32);

/// How the code accesses images, where reflection does not say.
#[derive(Default)]
pub(crate) struct ImageAccesses {
    /// Whether any sampler is used for a depth comparison.
    pub(crate) compares_depth: bool,
    /// For each image that is written, the fewest components that a write gives.
    pub(crate) written_components: HashMap<BindingPoint, u32>,
}

pub(crate) fn image_accesses(words: &[u32]) -> Result<ImageAccesses, SpirvError> {
    let module = binary::read(words)?;
    let mut accesses = ImageAccesses::default();
    for instruction in module.code() {
        match instruction.parts() {
            (Op::ImageWrite, &[image, _, texel, ..]) if let Some(place) = place_of(&module, image) => {
                let components = module.number_type_of(texel)?.len;
                let fewest = accesses.written_components.entry(place).or_insert(components);
                *fewest = components.min(*fewest);
            }
            (
                Op::ImageSampleDrefImplicitLod
                | Op::ImageSampleDrefExplicitLod
                | Op::ImageSampleProjDrefImplicitLod
                | Op::ImageSampleProjDrefExplicitLod
                | Op::ImageDrefGather
                | Op::ImageSparseSampleDrefImplicitLod
                | Op::ImageSparseSampleDrefExplicitLod
                | Op::ImageSparseDrefGather,
                _,
            ) => accesses.compares_depth = true,
            _ => {}
        }
    }
    Ok(accesses)
}

/// The resource that a pointer or a loaded image comes from. `None` if it came through a parameter or a choice.
fn place_of(module: &Module, mut id: Id) -> Option<BindingPoint> {
    // The bound keeps a damaged module, whose ids may form a cycle, from holding us up.
    for _ in 0..64 {
        match module.parts_of(id) {
            (Op::Load | Op::CopyObject | Op::AccessChain | Op::InBoundsAccessChain, &[base, ..]) => id = base,
            _ => break,
        }
    }
    module.set_and_binding(id)
}

/// Makes `GetDimensions` leave out the `margin` elements that are bound after each buffer's end.
///
/// `element_sizes` gives the bytes that the margin of a storage buffer is counted in. The module may see smaller
/// elements: through an alias, or where a translation has made plain words of them. A module that asks for no
/// buffer's size comes back unchanged.
pub(crate) fn hide_margins(
    words: &[u32],
    margin: u32,
    element_sizes: &HashMap<BindingPoint, u32>,
) -> Result<Vec<u32>, SpirvError> {
    edit(words, |module| {
        module.rewrite(|builder, instruction| {
            let hidden = match instruction.parts() {
                (Op::ArrayLength, &[block, member]) => {
                    let element_size = place_of(builder, block).and_then(|place| element_sizes.get(&place));
                    let array = builder.parts_of(builder.pointee(block)).1.get(member as usize);
                    let stride = array.and_then(|array| builder.decoration(*array, Decoration::ArrayStride));
                    let ratio = element_size.zip(stride).and_then(|(size, stride)| size.checked_div(stride));
                    margin.saturating_mul(ratio.unwrap_or(1))
                }
                (Op::ImageQuerySize, &[image]) if is_typed_buffer(builder, image) => margin,
                _ => return Ok(Change::Keep),
            };
            let bound_size = builder.emit(instruction.op, instruction.ty, instruction.operands);
            let hidden = builder.intern(Op::Constant, instruction.ty, &[hidden]);
            builder.emit_as(instruction.result, Op::ISub, instruction.ty, &[bound_size, hidden]);
            Ok(Change::Remove)
        })
    })
}

fn is_typed_buffer(module: &Module, image: Id) -> bool {
    let ty = module.parts_of(module.type_of(image));
    matches!(ty, (Op::TypeImage, &[_, dimension, ..]) if dimension == Dim::DimBuffer as u32)
}

/// Takes DXC's guess at a format out of the images at these places, so that a view may have any format.
pub(crate) fn forget_formats(words: &[u32], places: &[BindingPoint]) -> Result<Vec<u32>, SpirvError> {
    // These are positions among the operands of `OpTypeImage`.
    const DEPTH: usize = 2;
    const USAGE: usize = 5;
    const FORMAT: usize = 6;
    const STORAGE_USAGE: u32 = 2;
    edit(words, |module| {
        let mut has_storage_image = false;
        for variable in module.global_variables().collect::<Vec<_>>() {
            if module.set_and_binding(variable).is_none_or(|place| !places.contains(&place)) {
                continue;
            }
            let ty = match module.parts_of(module.pointee(variable)) {
                (Op::TypeArray | Op::TypeRuntimeArray, &[element, ..]) => element,
                _ => module.pointee(variable),
            };
            let Some(image) = module.definition(ty).filter(|ty| ty.op == Op::TypeImage) else { continue };
            let (handle, mut operands) = (image.handle, image.operands.to_vec());
            if std::mem::replace(&mut operands[FORMAT], ImageFormat::Unknown as u32)
                == ImageFormat::Unknown as u32
            {
                continue;
            }
            // No two image types may be equal. Vulkan ignores the depth flag, so the flag can keep them apart.
            let is_distinct = [2, 0, 1].into_iter().any(|depth| {
                operands[DEPTH] = depth;
                module.section(Section::Globals).all(|other| other.parts() != (Op::TypeImage, &operands))
            });
            if !is_distinct {
                return Err(SpirvError::Malformed("more than three image types differ only in format"));
            }
            has_storage_image |= operands[USAGE] == STORAGE_USAGE;
            module.replace(handle, Op::TypeImage, &operands);
        }
        for (capability, access) in [
            (Capability::StorageImageReadWithoutFormat, Op::ImageRead),
            (Capability::StorageImageWriteWithoutFormat, Op::ImageWrite),
        ] {
            if has_storage_image && module.code().any(|instruction| instruction.op == access) {
                module.append(Op::Capability, &[capability as u32]);
            }
        }
        Ok(())
    })
}
