//! Gives storage textures a format and an access, and deals with the image operands that naga skips.

use std::collections::{HashMap, HashSet};

use ::spirv::{Decoration, GlslStd450Op, ImageFormat, ImageOperands, Op, StorageClass};

use super::editor::{Change, Editor, Id, Inst, Shape};
use super::raw_buffers::is_atomic;
use super::resources::Resources;
use super::{Unsupported, refuse};
use crate::reflection::{DescriptorKind, Scalar};

/// naga reads no atomics on textures. They become a write in a function named so, with the operation after it.
pub(crate) const ATOMIC_PREFIX: &str = "texture_atomic_";

const FORMAT: usize = 6;

#[derive(Default)]
struct Lowering {
    /// The variable that each pointer or image comes from.
    origins: HashMap<Id, Id>,
    /// With the pointer to the image, and the coordinates.
    texel_pointers: HashMap<Id, (Id, Id)>,
    /// `None` stands for an image whose variable is not known.
    read: HashSet<Option<Id>>,
    written: HashSet<Option<Id>>,
}

pub(super) fn lower(editor: &mut Editor, resources: &mut Resources) -> Result<(), Unsupported> {
    if editor.globals.iter().all(|inst| inst.op != Op::TypeImage) {
        return Ok(());
    }
    for mut inst in editor.globals.clone() {
        match inst.parts() {
            (Op::TypeImage, &[_, sampled, .., 2, 0]) => {
                inst.operands[1 + FORMAT] =
                    widest_format(editor.shape(sampled).map_or(Scalar::F32, |shape| shape.scalar)) as u32;
                editor.redefine(inst);
            }
            (Op::TypePointer, &[id, class, pointee]) if class == StorageClass::Image as u32 => {
                editor.redefine(Inst::new(Op::TypePointer, &[id, StorageClass::Private as u32, pointee]))
            }
            _ => {}
        }
    }
    // naga expects to find these when it splits a layer off some coordinates.
    for scalar in [Scalar::I32, Scalar::U32] {
        (2..=3).for_each(|len| _ = editor.ty(Shape { scalar, len }));
    }
    let has_atomics = editor.code.iter().any(|inst| inst.op == Op::ImageTexelPointer);
    let used = if has_atomics { used_ids(&editor.code) } else { HashSet::new() };
    let mut lowering =
        Lowering { origins: resources.keys().map(|id| (*id, *id)).collect(), ..Lowering::default() };
    editor.rewrite(|editor, inst| lowering.rewrite(editor, inst, &used, resources))?;

    // WebGPU allows few formats to be both read and written.
    for (&id, resource) in
        resources.iter_mut().filter(|(_, resource)| resource.kind == DescriptorKind::StorageImage)
    {
        if editor.decoration(id, None, Decoration::Coherent).is_some() {
            return refuse(format!("the `globallycoherent` texture `{}`", resource.name));
        }
        let has = |uses: &HashSet<_>| uses.contains(&Some(id)) || uses.contains(&None);
        resource.readable = has(&lowering.read);
        resource.writable = has(&lowering.written) || !resource.readable;
        for (is_allowed, decoration) in
            [(resource.readable, Decoration::NonReadable), (resource.writable, Decoration::NonWritable)]
        {
            if !is_allowed {
                editor.decorate(id, decoration, &[]);
            }
        }
        if let Some(image) = &mut resource.image {
            image.format.get_or_insert_with(|| format!("{:?}", widest_format(image.scalar)));
        }
    }
    Ok(())
}

fn widest_format(scalar: Scalar) -> ImageFormat {
    match scalar {
        Scalar::I32 => ImageFormat::Rgba32i,
        Scalar::U32 => ImageFormat::Rgba32ui,
        _ => ImageFormat::Rgba32f,
    }
}

/// Errs towards "used", because it takes a literal for an id.
fn used_ids(code: &[Inst]) -> HashSet<Id> {
    let mut seen = HashSet::new();
    let operands = code.iter().flat_map(|inst| match inst.op {
        Op::CompositeExtract => &inst.operands[..3],
        _ => &inst.operands[..],
    });
    operands.copied().filter(|id| !seen.insert(*id)).collect()
}

impl Lowering {
    fn rewrite(
        &mut self,
        editor: &mut Editor,
        inst: &Inst,
        used: &HashSet<Id>,
        resources: &Resources,
    ) -> Result<Change, Unsupported> {
        let origin = |image: &Id| self.origins.get(image).copied();
        match inst.parts() {
            (Op::Load | Op::CopyObject | Op::AccessChain, [_, id, source, ..]) => {
                self.origins.extend(origin(source).map(|origin| (*id, origin)))
            }
            (Op::ImageWrite, [image, ..]) => _ = self.written.insert(origin(image)),
            (Op::ImageRead, [_, _, image, ..]) => _ = self.read.insert(origin(image)),
            (Op::ImageTexelPointer, &[_, id, pointer, coordinates, _]) => {
                self.texel_pointers.insert(id, (pointer, coordinates));
                return Ok(Change::Drop);
            }
            (op, [_, id, pointer, .., value])
                if is_atomic(op)
                    && let Some(&(pointer, coordinates)) = self.texel_pointers.get(pointer) =>
            {
                let name = origin(&pointer).map_or("a texture".into(), |origin| {
                    format!("the texture `{}`", resources[&origin].name)
                });
                if used.contains(id) || op == Op::AtomicCompareExchange || op == Op::AtomicExchange {
                    return refuse(format!("an atomic on {name} that needs the old value"));
                }
                if !resources.contains_key(&pointer) {
                    return refuse(format!("an atomic on {name}, which is passed on or in an array"));
                }
                self.read.insert(Some(pointer));
                self.written.insert(Some(pointer));
                return atomic(editor, op, pointer, [coordinates, *value]);
            }
            _ => {}
        }
        match inst.parts() {
            (Op::ImageFetch | Op::ImageRead, _) => fetch(editor, inst),
            (Op::ImageQuerySize | Op::ImageQuerySizeLod, _) => size(editor, inst),
            (Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod, _) => sample(editor, inst, 4),
            (
                Op::ImageSampleDrefImplicitLod
                | Op::ImageSampleDrefExplicitLod
                | Op::ImageGather
                | Op::ImageDrefGather,
                _,
            ) => sample(editor, inst, 5),
            _ => Ok(Change::Keep),
        }
    }
}

fn atomic(editor: &mut Editor, op: Op, variable: Id, arguments: [Id; 2]) -> Result<Change, Unsupported> {
    let scalar = editor.shape_of(arguments[1])?.scalar;
    if matches!(
        (op, scalar.is_signed()),
        (Op::AtomicSMin | Op::AtomicSMax, false) | (Op::AtomicUMin | Op::AtomicUMax, true)
    ) {
        return refuse("an atomic that compares a texture's texels with the other sign");
    }
    let parameters = [("coordinates", editor.type_of(arguments[0])), ("value", editor.type_of(arguments[1]))];
    let name = format!("{ATOMIC_PREFIX}{}", format!("{op:?}").trim_start_matches("Atomic").to_lowercase());
    let function = editor.function(&name, None, &parameters, |editor, parameters| {
        let image = editor.emit(Op::Load, editor.pointee(variable), &[variable]);
        editor.put(Op::ImageWrite, &[image, parameters[0], parameters[1]]);
        Ok(None)
    })?;
    Ok(editor.call(function, &arguments).into())
}

/// Each operand with its first value. Only gradients have two.
fn image_operands(words: &[u32]) -> Vec<(ImageOperands, Id)> {
    let Some((mask, mut values)) = words.split_first() else { return Vec::new() };
    let mut take = |operand: ImageOperands| {
        let first = values.first().copied().unwrap_or(0);
        values = values.get(if operand == ImageOperands::GRAD { 2 } else { 1 }..).unwrap_or_default();
        (operand, first)
    };
    (0..32)
        .map(|bit| mask & 1 << bit)
        .filter(|bit| *bit != 0)
        .map(|bit| take(ImageOperands::from_bits_retain(bit)))
        .collect()
}

/// An offset is added to the coordinates.
fn fetch(editor: &mut Editor, inst: &Inst) -> Result<Change, Unsupported> {
    let (start, mut coordinates) = (&inst.operands[..3], inst.operands[3]);
    let (mut mask, mut values) = (0, Vec::new());
    for (operand, value) in image_operands(&inst.operands[4..]) {
        match operand {
            ImageOperands::LOD | ImageOperands::SAMPLE => {
                mask |= operand.bits();
                values.push(value);
            }
            ImageOperands::OFFSET | ImageOperands::CONST_OFFSET => {
                let shape = editor.shape_of(coordinates)?;
                let mut offset = editor.cast(value, shape.scalar)?;
                if editor.shape_of(offset)?.len < shape.len {
                    let layer = editor.number(Shape { len: 1, ..shape }, 0);
                    offset = editor.compute(Op::CompositeConstruct, shape, &[offset, layer]);
                }
                coordinates = editor.compute(Op::IAdd, shape, &[coordinates, offset]);
            }
            _ => return refuse("this form of `Load` on a texture"),
        }
    }
    editor.put(inst.op, &[start, &[coordinates, mask], &values].concat());
    Ok(Change::Drop)
}

/// naga leaves out the number of layers. It is asked for as the number of samples, and put right later.
fn size(editor: &mut Editor, inst: &Inst) -> Result<Change, Unsupported> {
    let (shape, image) = (editor.shape_of(inst.operands[1])?, inst.operands[2]);
    match editor.definition(editor.type_of(image)).1 {
        [_, _, _, 1, 0, ..] => {}
        [_, _, _, 1, ..] => return refuse("`GetDimensions` on a multisampled array"),
        _ => return Ok(Change::Keep),
    }
    let sides = editor.compute(inst.op, Shape { len: shape.len - 1, ..shape }, &inst.operands[2..]);
    let layers = editor.compute(Op::ImageQuerySamples, Shape { len: 1, ..shape }, &[image]);
    Ok(Change::Value(editor.compute(Op::CompositeConstruct, shape, &[sides, layers])))
}

/// `fixed` operands come before the optional ones.
fn sample(editor: &mut Editor, inst: &Inst, fixed: usize) -> Result<Change, Unsupported> {
    let compares = matches!(inst.op, Op::ImageSampleDrefImplicitLod | Op::ImageSampleDrefExplicitLod);
    for (operand, value) in image_operands(&inst.operands[fixed..]) {
        match operand {
            ImageOperands::CONST_OFFSET => {}
            ImageOperands::LOD if editor.constant(value) == Some(0) => {}
            ImageOperands::LOD | ImageOperands::BIAS | ImageOperands::GRAD if !compares => {}
            ImageOperands::LOD | ImageOperands::BIAS | ImageOperands::GRAD => {
                return refuse("a comparison sample with a level, a bias or gradients");
            }
            ImageOperands::MIN_LOD => return refuse("a sample with a clamp on its level"),
            _ => return refuse("a sample or a gather whose offset is not one constant"),
        }
    }
    // The nearest layer is meant, and naga would round down.
    let image_type = editor.definition(editor.type_of(inst.operands[2])).1.first().copied().unwrap_or(0);
    if editor.definition(image_type).1.get(3) != Some(&1) {
        return Ok(Change::Keep);
    }
    let mut operands = inst.operands.clone();
    let shape = editor.shape_of(operands[3])?;
    let layer =
        editor.compute(Op::CompositeExtract, Shape { len: 1, ..shape }, &[operands[3], shape.len - 1]);
    let zero = editor.number(Shape { len: 1, ..shape }, 0);
    let layer = editor.standard(GlslStd450Op::RoundEven, Shape { len: 1, ..shape }, &[layer]);
    let layer = editor.standard(GlslStd450Op::FMax, Shape { len: 1, ..shape }, &[layer, zero]);
    operands[3] = editor.compute(Op::CompositeInsert, shape, &[layer, operands[3], shape.len - 1]);
    editor.put(inst.op, &operands);
    Ok(Change::Drop)
}
