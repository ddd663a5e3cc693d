//! Gives storage textures a format and an access, and deals with the image operands that naga skips.

use ::spirv::{Decoration, GlslStd450Op, ImageFormat, ImageOperands, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::atomics::{check_sign, is_atomic};
use super::resources::Resources;
use super::{ids_used_by_code, rewrite, variables};
use crate::reflection::{DescriptorKind, Scalar};
use crate::spirv::grammar::op_name;
use crate::spirv::ir::{Builder, Change, Id, Instruction, Module, NO_ID, NumberType, Section};
use crate::translate::locate;
use crate::translate::refusal::{REPHRASE, Unsupported, refuse};

/// naga reads no atomics on textures, so each becomes a plain write in a function of its own. This has the
/// operation by the function's name, for `repair` to restore it.
pub(in crate::translate) type TextureAtomics = FxHashMap<String, Op>;

struct TextureLowering<'a> {
    resources: &'a Resources,
    /// It is filled only if the module has an atomic on a texture.
    used_ids: FxHashSet<Id>,
    /// The variable that each pointer or image comes from.
    origins: FxHashMap<Id, Id>,
    /// `None` stands for an image whose variable is not known.
    read: FxHashSet<Option<Id>>,
    written: FxHashSet<Option<Id>>,
    atomics: TextureAtomics,
}

pub(super) fn lower(module: &mut Module, resources: &mut Resources) -> Result<TextureAtomics, Unsupported> {
    if module.section(Section::Globals).all(|global| global.op != Op::TypeImage) {
        return Ok(TextureAtomics::default());
    }
    give_formats(module);
    variables::move_pointer_types(module, StorageClass::Private, |class, _| class == StorageClass::Image);
    // naga expects to find these types when it splits a layer off some coordinates.
    for scalar in [Scalar::I32, Scalar::U32] {
        for len in 2..=3 {
            module.intern_number_type(NumberType { scalar, len });
        }
    }
    let has_atomics = module.code().any(|instruction| instruction.op == Op::ImageTexelPointer);
    let mut lowering = TextureLowering {
        resources,
        used_ids: if has_atomics { ids_used_by_code(module) } else { FxHashSet::default() },
        origins: resources.keys().map(|id| (*id, *id)).collect(),
        read: FxHashSet::default(),
        written: FxHashSet::default(),
        atomics: TextureAtomics::default(),
    };
    rewrite(module, |builder, instruction| lowering.lower_instruction(builder, instruction))?;
    let TextureLowering { read, written, atomics, .. } = lowering;

    // Each texture gets only the access that it needs, since WebGPU allows few formats to be both read and written.
    for (&id, resource) in
        resources.iter_mut().filter(|(_, resource)| resource.kind == DescriptorKind::StorageImage)
    {
        if module.has_decoration(id, Decoration::Coherent) {
            let construct = format!("the `globallycoherent` texture `{}`", resource.name);
            let refusal = Unsupported::new(construct, "keep the data in a `globallycoherent` buffer");
            return Err(refusal.at(locate::definition(module, id)));
        }
        let is_among = |images: &FxHashSet<_>| images.contains(&Some(id)) || images.contains(&None);
        resource.readable = is_among(&read);
        resource.writable = is_among(&written) || !resource.readable;
        if !resource.readable {
            module.set_decoration(id, Decoration::NonReadable, &[]);
        }
        if !resource.writable {
            module.set_decoration(id, Decoration::NonWritable, &[]);
        }
        if let Some(image) = &mut resource.image {
            image.format.get_or_insert_with(|| format!("{:?}", widest_format(image.scalar)));
        }
    }
    Ok(atomics)
}

/// Gives a format to each type of storage image that has none.
fn give_formats(module: &mut Module) {
    const STORAGE: u32 = 2;
    const UNKNOWN: u32 = ImageFormat::Unknown as u32;
    let mut changed = Vec::new();
    for global in module.section(Section::Globals) {
        if let (Op::TypeImage, &[sampled_type, dimension, depth, arrayed, samples, STORAGE, UNKNOWN]) =
            global.parts()
        {
            let format = widest_format(module.scalar_type(sampled_type).unwrap_or(Scalar::F32)) as u32;
            changed
                .push((global.handle, [sampled_type, dimension, depth, arrayed, samples, STORAGE, format]));
        }
    }
    for (image_type, operands) in changed {
        module.replace(image_type, Op::TypeImage, &operands);
    }
}

fn widest_format(scalar: Scalar) -> ImageFormat {
    match scalar {
        Scalar::I32 => ImageFormat::Rgba32i,
        Scalar::U32 => ImageFormat::Rgba32ui,
        _ => ImageFormat::Rgba32f,
    }
}

impl TextureLowering<'_> {
    fn lower_instruction(
        &mut self,
        builder: &mut Builder,
        instruction: Instruction,
    ) -> Result<Change, Unsupported> {
        let Some(&first_operand) = instruction.operands.first() else { return Ok(Change::Keep) };
        let origin = || self.origins.get(&first_operand).copied();
        match instruction.op {
            Op::Load | Op::CopyObject | Op::AccessChain => {
                self.origins.extend(origin().map(|origin| (instruction.result, origin)));
                Ok(Change::Keep)
            }
            Op::ImageWrite => {
                self.written.insert(origin());
                Ok(Change::Keep)
            }
            Op::ImageRead => {
                self.read.insert(origin());
                lower_fetch(builder, instruction)
            }
            Op::ImageFetch => lower_fetch(builder, instruction),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => lower_size_query(builder, instruction),
            Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod => lower_sample(builder, instruction, 2),
            Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleDrefExplicitLod
            | Op::ImageGather
            | Op::ImageDrefGather => lower_sample(builder, instruction, 3),
            Op::ImageTexelPointer => Ok(Change::Remove),
            op if is_atomic(op)
                && let (Op::ImageTexelPointer, &[texture, coordinates, _]) =
                    builder.parts_of(first_operand) =>
            {
                self.lower_atomic(builder, instruction, texture, coordinates)
            }
            _ => Ok(Change::Keep),
        }
    }

    fn lower_atomic(
        &mut self,
        builder: &mut Builder,
        atomic: Instruction,
        texture: Id,
        coordinates: Id,
    ) -> Result<Change, Unsupported> {
        let subject = match self.origins.get(&texture) {
            Some(origin) => format!("the texture `{}`", self.resources[origin].name),
            None => "a texture".into(),
        };
        if self.used_ids.contains(&atomic.result)
            || matches!(atomic.op, Op::AtomicCompareExchange | Op::AtomicExchange)
        {
            return refuse(
                format!("an atomic on {subject} that needs the old value"),
                "keep the data in a buffer",
            );
        }
        if !self.resources.contains_key(&texture) {
            let construct = format!("an atomic on {subject}, which is passed on or in an array");
            return refuse(construct, "declare the texture by itself, and name it in the atomic");
        }
        let &[_, _, _, value] = atomic.operands else {
            return refuse(format!("this atomic on {subject}"), REPHRASE);
        };
        check_sign(builder, atomic)?;
        self.read.insert(Some(texture));
        self.written.insert(Some(texture));

        let name =
            format!("texture_atomic_{}", op_name(atomic.op).trim_start_matches("Atomic").to_lowercase());
        let parameters = [("coordinates", builder.type_of(coordinates)), ("value", builder.type_of(value))];
        let function = builder.add_function(&name, None, &parameters, |builder, parameters| {
            let image = builder.emit(Op::Load, builder.pointee(texture), &[texture]);
            builder.emit_statement(Op::ImageWrite, &[image, parameters[0], parameters[1]]);
            Ok::<_, Unsupported>(None)
        })?;
        self.atomics.insert(name, atomic.op);
        Ok(builder.call(function, &[coordinates, value]).into())
    }
}

/// Splits a mask and the values after it into each operand and its first value. Only gradients have two.
fn image_operands(words: &[u32]) -> Vec<(ImageOperands, Id)> {
    let Some((&mask, values)) = words.split_first() else { return Vec::new() };
    let mut values = values.iter().copied();
    let mut operands = Vec::new();
    for operand in ImageOperands::from_bits_retain(mask).iter() {
        operands.push((operand, values.next().unwrap_or(NO_ID)));
        if operand == ImageOperands::GRAD {
            values.next();
        }
    }
    operands
}

/// naga drops the offset of a `Load`, so it is added to the coordinates.
fn lower_fetch(builder: &mut Builder, fetch: Instruction) -> Result<Change, Unsupported> {
    let (image, mut coordinates) = (fetch.operands[0], fetch.operands[1]);
    let (mut mask, mut values) = (0, Vec::new());
    for (operand, value) in image_operands(&fetch.operands[2..]) {
        match operand {
            ImageOperands::LOD | ImageOperands::SAMPLE => {
                mask |= operand.bits();
                values.push(value);
            }
            ImageOperands::OFFSET | ImageOperands::CONST_OFFSET => {
                let vector = builder.number_type_of(coordinates)?;
                let mut offset = builder.bitcast(value, vector.scalar)?;
                if builder.number_type_of(offset)?.len < vector.len {
                    let layer = builder.splat(vector.with_len(1), 0);
                    offset = builder.compute(Op::CompositeConstruct, vector, &[offset, layer]);
                }
                coordinates = builder.compute(Op::IAdd, vector, &[coordinates, offset]);
            }
            _ => return refuse("this form of `Load` on a texture", REPHRASE),
        }
    }
    Ok(builder.with_operands(fetch, &[&[image, coordinates, mask], &values[..]].concat()))
}

/// naga leaves out the number of layers. It is asked for as the number of samples, which `repair` puts right.
fn lower_size_query(builder: &mut Builder, query: Instruction) -> Result<Change, Unsupported> {
    let (size, image) = (builder.number_type_of(query.result)?, query.operands[0]);
    let (Op::TypeImage, &[_, _, _, 1, multisampled, ..]) = builder.parts_of(builder.type_of(image)) else {
        return Ok(Change::Keep);
    };
    if multisampled != 0 {
        return refuse("`GetDimensions` on a multisampled array", "pass the size in a constant buffer");
    }
    let sides = builder.compute(query.op, size.with_len(size.len - 1), query.operands);
    let layers = builder.compute(Op::ImageQuerySamples, size.with_len(1), &[image]);
    Ok(Change::Replace(builder.compute(Op::CompositeConstruct, size, &[sides, layers])))
}

/// The optional image operands start at `mask_position`.
fn lower_sample(
    builder: &mut Builder,
    sample: Instruction,
    mask_position: usize,
) -> Result<Change, Unsupported> {
    let compares = matches!(sample.op, Op::ImageSampleDrefImplicitLod | Op::ImageSampleDrefExplicitLod);
    for (operand, value) in image_operands(&sample.operands[mask_position..]) {
        match operand {
            ImageOperands::CONST_OFFSET => {}
            ImageOperands::LOD if builder.constant(value) == Some(0) => {}
            ImageOperands::LOD | ImageOperands::BIAS | ImageOperands::GRAD if !compares => {}
            ImageOperands::LOD | ImageOperands::BIAS | ImageOperands::GRAD => {
                return refuse(
                    "a comparison sample with a level, a bias or gradients",
                    "use `SampleCmp` or `SampleCmpLevelZero`",
                );
            }
            ImageOperands::MIN_LOD => {
                return refuse("a sample with a clamp on its level", "set the least level in the sampler");
            }
            _ => {
                return refuse(
                    "a sample or a gather whose offset is not one constant",
                    "add the offset to the coordinates",
                );
            }
        }
    }
    let (Op::TypeSampledImage, &[image_type]) = builder.parts_of(builder.type_of(sample.operands[0])) else {
        return Ok(Change::Keep);
    };
    let (Op::TypeImage, [_, _, _, 1, ..]) = builder.parts_of(image_type) else { return Ok(Change::Keep) };

    // In an array the nearest layer is meant, and naga would round down.
    let mut operands = sample.operands.to_vec();
    let (coordinates, vector) = (operands[1], builder.number_type_of(operands[1])?);
    let (component, last) = (vector.with_len(1), vector.len - 1);
    let layer = builder.compute(Op::CompositeExtract, component, &[coordinates, last]);
    let zero = builder.splat(component, 0);
    let layer = builder.compute_glsl(GlslStd450Op::RoundEven, component, &[layer]);
    let layer = builder.compute_glsl(GlslStd450Op::FMax, component, &[layer, zero]);
    operands[1] = builder.compute(Op::CompositeInsert, vector, &[layer, coordinates, last]);
    Ok(builder.with_operands(sample, &operands))
}
