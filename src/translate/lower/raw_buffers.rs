//! Turns a buffer whose layout the targets cannot declare into plain words, so that its bytes stay where they are.

use ::spirv::{Decoration, GlslStd450Op, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::atomics::{is_atomic, ordering_and_values};
use super::layout::{LaidOutType, part_count};
use super::resources::Resources;
use super::{rewrite, variables};
use crate::reflection::{DescriptorKind, Scalar};
use crate::spirv::SpirvError;
use crate::spirv::ir::{Builder, Change, Id, Instruction, Module, NumberType, Section};
use crate::translate::refusal::{Unsupported, refuse};

/// Each number of a whole that is loaded or stored becomes an instruction.
const MOST_NUMBERS_AT_ONCE: usize = 1 << 16;
const NO_LAYOUT: SpirvError = SpirvError::Malformed("a part of a buffer has no layout");

#[derive(Clone, Copy)]
struct RawBuffer<'a> {
    variable: Id,
    name: &'a str,
    /// A uniform buffer is an array of four words each, as WGSL demands.
    is_uniform: bool,
    word: Scalar,
}

/// What a pointer into a raw buffer stands for.
#[derive(Clone)]
struct RawPointer<'a> {
    buffer: RawBuffer<'a>,
    pointee: LaidOutType,
    offset: u32,
    /// The indices that are not constant, each with its stride.
    steps: Vec<(Id, u32)>,
}

/// A load, a store or an atomic through a pointer whose steps have been summed.
struct RawAccess<'a> {
    buffer: RawBuffer<'a>,
    /// The sum of the steps, and the number of bytes that it counts in.
    start: Option<(Id, u32)>,
    numbers_so_far: usize,
}

type RawPointers<'a> = FxHashMap<Id, RawPointer<'a>>;

pub(super) fn lower(module: &mut Module, resources: &Resources) -> Result<(), Unsupported> {
    let compares_signed =
        module.code().any(|instruction| matches!(instruction.op, Op::AtomicSMin | Op::AtomicSMax));
    let mut pointers = RawPointers::default();
    for (&variable, resource) in resources {
        let (Some(size), None) = (resource.size, &resource.element) else { continue };
        let pointee = LaidOutType::new(module.pointee(variable));
        let is_uniform = resource.kind == DescriptorKind::UniformBuffer;
        if pointee.natural_layout(module, is_uniform).is_none() {
            let word = if compares_signed && resource.writable { Scalar::I32 } else { Scalar::U32 };
            let buffer = RawBuffer { variable, name: &resource.name, is_uniform, word };
            buffer.declare(module, size);
            pointers.insert(variable, RawPointer { buffer, pointee, offset: 0, steps: Vec::new() });
        }
    }
    if !pointers.is_empty() {
        rewrite(module, |builder, instruction| lower_instruction(builder, instruction, &mut pointers))?;
    }
    // The other buffers are laid out as naga does by itself, and it misreads some of these decorations.
    module.retain(Section::Decorations, |_, decoration| {
        use Decoration::{ArrayStride, MatrixStride, Offset, RowMajor};
        !matches!(decoration.decoration(), Some((Offset | ArrayStride | MatrixStride | RowMajor, _)))
    });
    Ok(())
}

fn lower_instruction(
    builder: &mut Builder,
    instruction: Instruction,
    pointers: &mut RawPointers,
) -> Result<Change, Unsupported> {
    match instruction.parts() {
        (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, [base, indices @ ..])
            if let Some(mut pointer) = pointers.get(base).cloned() =>
        {
            for &index in indices {
                pointer.step(builder, index).ok_or(NO_LAYOUT)?;
            }
            pointers.insert(instruction.result, pointer);
            Ok(Change::Remove)
        }
        (Op::Load, [source, ..]) if let Some(pointer) = pointers.get(source) => {
            Ok(Change::Replace(pointer.access(builder)?.load(builder, pointer.pointee, pointer.offset)?))
        }
        (Op::Store, [target, value, ..]) if let Some(pointer) = pointers.get(target) => {
            pointer.access(builder)?.store(builder, pointer.pointee, pointer.offset, *value)?;
            Ok(Change::Remove)
        }
        (Op::ArrayLength, [block, member]) if let Some(pointer) = pointers.get(block) => {
            Ok(Change::Replace(pointer.array_length(builder, *member)?))
        }
        (op, [target, ..])
            if is_atomic(op)
                && let Some(pointer) = pointers.get(target) =>
        {
            Ok(Change::Replace(pointer.atomic(builder, instruction)?))
        }
        (Op::FunctionCall | Op::Phi | Op::Select | Op::CopyMemory, operands)
            if let Some(pointer) = operands.iter().find_map(|operand| pointers.get(operand)) =>
        {
            pointer.buffer.refuse("a pointer that is passed on")
        }
        _ => Ok(Change::Keep),
    }
}

impl RawBuffer<'_> {
    fn storage_class(self) -> StorageClass {
        if self.is_uniform { StorageClass::Uniform } else { StorageClass::StorageBuffer }
    }

    fn declare(self, module: &mut Module, size: u32) {
        let array = if self.is_uniform {
            let operands =
                [module.intern_number_type(NumberType::UINT.with_len(4)), module.uint(size.max(16) / 16)];
            module.intern_type(Op::TypeArray, &operands)
        } else {
            let word = module.intern_number_type(NumberType::scalar(self.word));
            module.intern_type(Op::TypeRuntimeArray, &[word])
        };
        let name = format!("{}Words", module.name(self.variable));
        let block = variables::declare_block(module, &name, "words", array);
        variables::redeclare(module, self.variable, self.storage_class(), block, None);
    }

    fn refuse<T>(self, construct: &str) -> Result<T, Unsupported> {
        refuse(
            format!("{construct} in `{}`, which is packed as only HLSL can declare", self.name),
            "align its members as WGSL does: vectors of three or four, and a constant buffer's arrays, on 16 bytes",
        )
    }
}

impl<'a> RawPointer<'a> {
    /// Follows one index of an access chain.
    fn step(&mut self, module: &Module, index: Id) -> Option<()> {
        match module.constant(index) {
            Some(index) => {
                let (part, offset) = self.pointee.part(module, index)?;
                (self.pointee, self.offset) = (part, self.offset.wrapping_add(offset));
            }
            None => {
                let (element, stride) = self.pointee.element(module)?;
                self.pointee = element;
                self.steps.push((index, stride));
            }
        }
        Some(())
    }

    fn access(&self, builder: &mut Builder) -> Result<RawAccess<'a>, Unsupported> {
        let strides_fit = |unit: u32| self.steps.iter().all(|(_, stride)| stride.is_multiple_of(unit));
        let unit = if self.buffer.is_uniform && strides_fit(16) { 16 } else { 4 };
        if !strides_fit(unit) {
            return self.buffer.refuse("a variable index among 16-bit numbers");
        }
        let mut sum = None;
        for &(index, stride) in &self.steps {
            let index = match builder.number_type_of(index)?.scalar.size() {
                4 => builder.bitcast(index, Scalar::U32)?,
                _ => builder.compute(Op::UConvert, NumberType::UINT, &[index]),
            };
            let term =
                if stride == unit { index } else { builder.compute_uint(Op::IMul, index, stride / unit) };
            sum = Some(sum.map_or(term, |sum| builder.compute(Op::IAdd, NumberType::UINT, &[sum, term])));
        }
        Ok(RawAccess { buffer: self.buffer, start: sum.map(|sum| (sum, unit)), numbers_so_far: 0 })
    }

    fn array_length(&self, builder: &mut Builder, member: u32) -> Result<Id, Unsupported> {
        let (array, offset) = self.pointee.member(builder, member).ok_or(NO_LAYOUT)?;
        let (_, stride) = array.element(builder).ok_or(NO_LAYOUT)?;
        if offset != 0 || !stride.is_multiple_of(4) {
            let construct =
                format!("the length of `{}`, whose elements are not whole words", self.buffer.name);
            return refuse(construct, "pass the length in a constant buffer");
        }
        let words = builder.compute(Op::ArrayLength, NumberType::UINT, &[self.buffer.variable, 0]);
        Ok(builder.compute_uint(Op::UDiv, words, stride / 4))
    }

    fn atomic(&self, builder: &mut Builder, atomic: Instruction) -> Result<Id, Unsupported> {
        let Some(scalar @ (Scalar::U32 | Scalar::I32)) = builder.scalar_type(atomic.ty) else {
            return self.buffer.refuse("an atomic that is not on a 32-bit integer");
        };
        let (ordering, values) = ordering_and_values(atomic);
        let mut operands = vec![self.access(builder)?.word_pointer(builder, self.offset)];
        operands.extend(ordering);
        for &value in values {
            operands.push(builder.bitcast(value, self.buffer.word)?);
        }
        let old = builder.compute(atomic.op, NumberType::scalar(self.buffer.word), &operands);
        Ok(builder.bitcast(old, scalar)?)
    }
}

impl RawAccess<'_> {
    /// A pointer to the word that holds the byte at `offset`.
    fn word_pointer(&self, builder: &mut Builder, offset: u32) -> Id {
        let start_plus = |builder: &mut Builder, constant: u32| match self.start {
            Some((start, _)) if constant == 0 => start,
            Some((start, _)) => builder.compute_uint(Op::IAdd, start, constant),
            None => builder.uint(constant),
        };
        let indices = match self.start {
            _ if !self.buffer.is_uniform => vec![start_plus(builder, offset / 4)],
            Some((_, 4)) => {
                let word = start_plus(builder, offset / 4);
                vec![
                    builder.compute_uint(Op::ShiftRightLogical, word, 2),
                    builder.compute_uint(Op::BitwiseAnd, word, 3),
                ]
            }
            _ => vec![start_plus(builder, offset / 16), builder.uint(offset / 4 % 4)],
        };
        let (word, member) =
            (builder.intern_number_type(NumberType::scalar(self.buffer.word)), builder.uint(0));
        let pointer_type = builder.intern_pointer(self.buffer.storage_class(), word);
        builder.emit(Op::AccessChain, pointer_type, &[vec![self.buffer.variable, member], indices].concat())
    }

    fn count_number(&mut self) -> Result<(), Unsupported> {
        self.numbers_so_far += 1;
        if self.numbers_so_far > MOST_NUMBERS_AT_ONCE {
            return self.buffer.refuse(&format!("a copy of more than {MOST_NUMBERS_AT_ONCE} numbers"));
        }
        Ok(())
    }

    fn load(&mut self, builder: &mut Builder, whole: LaidOutType, offset: u32) -> Result<Id, Unsupported> {
        if let Some(scalar) = builder.scalar_type(whole.ty) {
            return self.load_scalar(builder, scalar, offset);
        }
        let mut parts = Vec::new();
        for index in 0..part_count(builder, whole.ty) {
            let (part, part_offset) = whole.part(builder, index).ok_or(NO_LAYOUT)?;
            parts.push(self.load(builder, part, offset.wrapping_add(part_offset))?);
        }
        Ok(builder.emit(Op::CompositeConstruct, whole.ty, &parts))
    }

    fn load_scalar(&mut self, builder: &mut Builder, scalar: Scalar, offset: u32) -> Result<Id, Unsupported> {
        self.count_number()?;
        let pointer = self.word_pointer(builder, offset);
        let word = builder.compute(Op::Load, NumberType::scalar(self.buffer.word), &[pointer]);
        match scalar {
            Scalar::U32 | Scalar::I32 | Scalar::F32 => Ok(builder.bitcast(word, scalar)?),
            Scalar::F16 => {
                let word = builder.bitcast(word, Scalar::U32)?;
                let pair = builder.compute_glsl(
                    GlslStd450Op::UnpackHalf2x16,
                    NumberType::FLOAT.with_len(2),
                    &[word],
                );
                let half = builder.compute(Op::CompositeExtract, NumberType::FLOAT, &[pair, offset / 2 % 2]);
                Ok(builder.change_scalar(Op::FConvert, half, scalar)?)
            }
            _ => self.buffer.refuse(&format!("a read of {scalar}")),
        }
    }

    fn store(
        &mut self,
        builder: &mut Builder,
        whole: LaidOutType,
        offset: u32,
        value: Id,
    ) -> Result<(), Unsupported> {
        if let Some(scalar) = builder.scalar_type(whole.ty) {
            self.count_number()?;
            if scalar.size() != 4 {
                return self.buffer.refuse(&format!("a write of {scalar}"));
            }
            let operands = [self.word_pointer(builder, offset), builder.bitcast(value, self.buffer.word)?];
            builder.emit_statement(Op::Store, &operands);
        }
        for index in 0..part_count(builder, whole.ty) {
            let (part, part_offset) = whole.part(builder, index).ok_or(NO_LAYOUT)?;
            let part_value = builder.emit(Op::CompositeExtract, part.ty, &[value, index]);
            self.store(builder, part, offset.wrapping_add(part_offset), part_value)?;
        }
        Ok(())
    }
}
