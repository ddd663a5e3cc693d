//! Turns a buffer whose layout the targets cannot declare into plain words, so that its bytes stay where they are.

use std::collections::HashMap;

use ::spirv::{Decoration, GlslStd450Op, Op, StorageClass};

use super::editor::{Change, Editor, Id, Inst, Shape, UINT};
use super::layout::{Laid, parts};
use super::resources::Resources;
use super::{Unsupported, refuse};
use crate::reflection::{DescriptorKind, Scalar};
use crate::spirv::SpirvError;

/// Each number of a whole that is loaded or stored becomes an instruction.
const MOST_NUMBERS_AT_ONCE: usize = 1 << 16;
const NO_LAYOUT: SpirvError = SpirvError::Malformed("a part of a buffer has no layout");

#[derive(Clone, Copy)]
struct Buffer<'a> {
    variable: Id,
    name: &'a str,
    /// Then it is an array of four words each, as WGSL demands.
    is_uniform: bool,
    word: Scalar,
}

/// What a pointer into such a buffer stands for.
#[derive(Clone)]
struct Place<'a> {
    buffer: Buffer<'a>,
    laid: Laid,
    offset: u32,
    /// Indices that are not constant, each with its stride.
    steps: Vec<(Id, u32)>,
}

/// A place whose steps have been summed.
struct Access<'a> {
    buffer: Buffer<'a>,
    /// The sum, in units of this many bytes.
    start: Option<(Id, u32)>,
    numbers: usize,
}

pub(super) fn lower(editor: &mut Editor, resources: &Resources) -> Result<(), Unsupported> {
    let compares_signed = editor.code.iter().any(|inst| matches!(inst.op, Op::AtomicSMin | Op::AtomicSMax));
    let mut places = HashMap::new();
    for (&variable, resource) in resources.iter().filter(|(_, resource)| resource.element.is_none()) {
        let (Some(size), laid) = (resource.size, Laid::new(editor.pointee(variable))) else { continue };
        let is_uniform = resource.kind == DescriptorKind::UniformBuffer;
        if laid.natural(editor, is_uniform).is_some() {
            continue;
        }
        let word = if compares_signed && resource.writable { Scalar::I32 } else { Scalar::U32 };
        let (class, array) = if is_uniform {
            let operands = [editor.ty(Shape { len: 4, ..UINT }), editor.uint(size.max(16) / 16)];
            (StorageClass::Uniform, editor.declare(Op::TypeArray, &operands))
        } else {
            let word = editor.ty(Shape { scalar: word, len: 1 });
            (StorageClass::StorageBuffer, editor.declare(Op::TypeRuntimeArray, &[word]))
        };
        let block = editor.block(&format!("{}Words", editor.name(variable)), "words", array);
        editor.set_variable(variable, class, block, None);
        let buffer = Buffer { variable, name: &resource.name, is_uniform, word };
        places.insert(variable, Place { buffer, laid, offset: 0, steps: Vec::new() });
    }
    if !places.is_empty() {
        editor.rewrite(|editor, inst| rewrite(editor, inst, &mut places))?;
    }
    // What is left is laid out as naga does by itself, and it misreads some of these.
    let layouts =
        [Decoration::Offset, Decoration::ArrayStride, Decoration::MatrixStride, Decoration::RowMajor];
    editor.decorations.retain(|inst| {
        let decoration = inst.operands[if inst.op == Op::Decorate { 1 } else { 2 }];
        layouts.iter().all(|layout| *layout as u32 != decoration)
    });
    Ok(())
}

fn rewrite(editor: &mut Editor, inst: &Inst, places: &mut HashMap<Id, Place>) -> Result<Change, Unsupported> {
    match inst.parts() {
        (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, [_, id, base, indices @ ..])
            if places.contains_key(base) =>
        {
            let place =
                indices.iter().try_fold(places[base].clone(), |place, index| place.step(editor, *index));
            places.insert(*id, place.ok_or(NO_LAYOUT)?);
            Ok(Change::Drop)
        }
        (Op::Load, [_, _, pointer, ..]) if let Some(place) = places.get(pointer) => {
            Ok(Change::Value(place.access(editor)?.load(editor, place.laid, place.offset)?))
        }
        (Op::Store, [pointer, value, ..]) if let Some(place) = places.get(pointer) => {
            place.access(editor)?.store(editor, place.laid, place.offset, *value)?;
            Ok(Change::Drop)
        }
        (Op::ArrayLength, &[_, _, block, member]) if let Some(place) = places.get(&block) => {
            let (array, offset) = place.laid.member(editor, member).ok_or(NO_LAYOUT)?;
            let (_, stride) = array.element(editor).ok_or(NO_LAYOUT)?;
            if offset != 0 || !stride.is_multiple_of(4) {
                return refuse(format!(
                    "the length of `{}`, whose elements are not whole words",
                    place.buffer.name
                ));
            }
            let words = editor.compute(Op::ArrayLength, UINT, &[place.buffer.variable, 0]);
            Ok(Change::Value(editor.with(words, Op::UDiv, stride / 4)))
        }
        (op, [ty, _, pointer, rest @ ..])
            if is_atomic(op)
                && let Some(place) = places.get(pointer) =>
        {
            let (word, shape) = (
                place.buffer.word,
                editor.shape(*ty).filter(|shape| shape.scalar.size() == 4 && !shape.scalar.is_float()),
            );
            let Some(shape) = shape else {
                return place.buffer.refuse("an atomic that is not on a 32-bit integer");
            };
            let mut operands = vec![place.access(editor)?.word(editor, place.offset)];
            let (ordering, values) = rest.split_at(rest.len() - atomic_values(op));
            operands.extend(ordering);
            values
                .iter()
                .try_for_each(|value| editor.cast(*value, word).map(|value| operands.push(value)))?;
            let old = editor.compute(op, Shape { scalar: word, len: 1 }, &operands);
            Ok(Change::Value(editor.cast(old, shape.scalar)?))
        }
        (Op::FunctionCall | Op::Phi | Op::Select, [_, _, operands @ ..]) | (Op::CopyMemory, operands)
            if let Some(place) = operands.iter().find_map(|operand| places.get(operand)) =>
        {
            place.buffer.refuse("a pointer that is passed on")
        }
        _ => Ok(Change::Keep),
    }
}

/// Of those that have a result.
pub(super) fn is_atomic(op: Op) -> bool {
    (Op::AtomicExchange as u32..=Op::AtomicXor as u32).contains(&(op as u32))
}

/// How many values follow the scope and the semantics.
pub(super) fn atomic_values(op: Op) -> usize {
    match op {
        Op::AtomicIIncrement | Op::AtomicIDecrement => 0,
        Op::AtomicCompareExchange => 2,
        _ => 1,
    }
}

impl Buffer<'_> {
    fn refuse<T>(&self, what: &str) -> Result<T, Unsupported> {
        refuse(format!("{what} in `{}`, which is packed as only HLSL can declare", self.name))
    }
}

impl<'a> Place<'a> {
    fn step(mut self, editor: &Editor, index: Id) -> Option<Self> {
        let constant = editor.constant(index);
        let (laid, offset) = match (self.laid.element(editor), constant) {
            (Some((element, stride)), Some(index)) => (element, stride.wrapping_mul(index)),
            (Some((element, stride)), None) => {
                self.steps.push((index, stride));
                (element, 0)
            }
            (None, _) => self.laid.member(editor, constant?)?,
        };
        Some(Self { laid, offset: self.offset.wrapping_add(offset), ..self })
    }

    fn access(&self, editor: &mut Editor) -> Result<Access<'a>, Unsupported> {
        let fits = |unit: &u32| self.steps.iter().all(|(_, stride)| stride.is_multiple_of(*unit));
        let Some(unit) = [16, 4].into_iter().skip(usize::from(!self.buffer.is_uniform)).find(fits) else {
            return self.buffer.refuse("a variable index among 16-bit numbers");
        };
        let mut sum = None;
        for &(index, stride) in &self.steps {
            let index = match editor.shape_of(index)?.scalar.size() {
                4 => editor.cast(index, Scalar::U32)?,
                _ => editor.compute(Op::UConvert, UINT, &[index]),
            };
            let term = if stride == unit { index } else { editor.with(index, Op::IMul, stride / unit) };
            sum = Some(sum.map_or(term, |sum| editor.compute(Op::IAdd, UINT, &[sum, term])));
        }
        Ok(Access { buffer: self.buffer, start: sum.map(|sum| (sum, unit)), numbers: 0 })
    }
}

impl Access<'_> {
    /// A pointer to the word that holds the byte at `offset`.
    fn word(&self, editor: &mut Editor, offset: u32) -> Id {
        let plus = |editor: &mut Editor, constant: u32| match self.start {
            Some((start, _)) if constant == 0 => start,
            Some((start, _)) => editor.with(start, Op::IAdd, constant),
            None => editor.uint(constant),
        };
        let Buffer { variable, is_uniform, word, .. } = self.buffer;
        let indices = match self.start {
            _ if !is_uniform => vec![plus(editor, offset / 4)],
            Some((_, 4)) => {
                let word = plus(editor, offset / 4);
                vec![editor.with(word, Op::ShiftRightLogical, 2), editor.with(word, Op::BitwiseAnd, 3)]
            }
            _ => vec![plus(editor, offset / 16), editor.uint(offset / 4 % 4)],
        };
        let (word, first) = (editor.ty(Shape { scalar: word, len: 1 }), editor.uint(0));
        let pointer = editor
            .pointer(if is_uniform { StorageClass::Uniform } else { StorageClass::StorageBuffer }, word);
        editor.emit(Op::AccessChain, pointer, &[vec![variable, first], indices].concat())
    }

    /// A composite's parts with their offsets, or else the kind of number that it is.
    fn split(
        &mut self,
        editor: &Editor,
        laid: Laid,
        offset: u32,
    ) -> Result<Result<Vec<(Laid, u32)>, Scalar>, Unsupported> {
        if let Some(Shape { scalar, len: 1 }) = editor.shape(laid.ty) {
            self.numbers += 1;
            if self.numbers > MOST_NUMBERS_AT_ONCE {
                return self.buffer.refuse(&format!("a copy of more than {MOST_NUMBERS_AT_ONCE} numbers"));
            }
            return Ok(Err(scalar));
        }
        let element = laid.element(editor);
        let part = |index: u32| {
            let (part, start) = element
                .map(|(part, stride)| (part, stride.wrapping_mul(index)))
                .or_else(|| laid.member(editor, index))?;
            Some((part, offset.wrapping_add(start)))
        };
        Ok(Ok((0..parts(editor, laid.ty).len() as u32).map(part).collect::<Option<_>>().ok_or(NO_LAYOUT)?))
    }

    fn load(&mut self, editor: &mut Editor, laid: Laid, offset: u32) -> Result<Id, Unsupported> {
        let scalar = match self.split(editor, laid, offset)? {
            Err(scalar) => scalar,
            Ok(parts) => {
                let parts = parts.into_iter().map(|(part, offset)| self.load(editor, part, offset));
                let parts: Vec<Id> = parts.collect::<Result<_, _>>()?;
                return Ok(editor.emit(Op::CompositeConstruct, laid.ty, &parts));
            }
        };
        let pointer = self.word(editor, offset);
        let word = editor.compute(Op::Load, Shape { scalar: self.buffer.word, len: 1 }, &[pointer]);
        match scalar {
            Scalar::U32 | Scalar::I32 | Scalar::F32 => editor.cast(word, scalar),
            Scalar::F16 => {
                let (word, float) = (editor.cast(word, Scalar::U32)?, Shape { scalar: Scalar::F32, len: 1 });
                let pair = editor.standard(GlslStd450Op::UnpackHalf2x16, Shape { len: 2, ..float }, &[word]);
                let half = editor.compute(Op::CompositeExtract, float, &[pair, offset / 2 % 2]);
                Ok(editor.emit(Op::FConvert, laid.ty, &[half]))
            }
            _ => self.buffer.refuse(&format!("a read of {scalar}")),
        }
    }

    fn store(&mut self, editor: &mut Editor, laid: Laid, offset: u32, value: Id) -> Result<(), Unsupported> {
        match self.split(editor, laid, offset)? {
            Ok(parts) => (0..).zip(parts).try_for_each(|(index, (part, offset))| {
                let value = editor.emit(Op::CompositeExtract, part.ty, &[value, index]);
                self.store(editor, part, offset, value)
            }),
            Err(scalar) if scalar.size() == 4 => {
                let operands = [self.word(editor, offset), editor.cast(value, self.buffer.word)?];
                editor.put(Op::Store, &operands);
                Ok(())
            }
            Err(scalar) => self.buffer.refuse(&format!("a write of {scalar}")),
        }
    }
}
