//! Turns `Buffer<T>` and `RWBuffer<T>` into storage buffers with the same bytes.
//!
//! Each access becomes a call that checks the index, because past a typed buffer's end Direct3D reads zero and
//! writes nothing, where WGSL may use the last element. A buffer that is passed on becomes a number.

use std::collections::HashMap;

use ::spirv::{Decoration, Dim, ImageFormat, Op, Scope, StorageClass};

use super::editor::{BOOL, Change, Editor, Id, Inst, Shape, UINT};
use super::raw_buffers::{atomic_values, is_atomic};
use super::resources::Resources;
use super::{Hints, Unsupported, refuse};
use crate::reflection::{DescriptorKind, Scalar, Type};
use crate::spirv::SpirvError;

struct Buffer {
    variable: Id,
    name: String,
    image_type: Id,
    /// What the shader sees, and what memory holds.
    texel: Shape,
    stored: Scalar,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Access {
    Length,
    Read,
    Write,
    Atomic(Op),
}

/// A buffer by its number, or a value that holds the number of any buffer of an image type.
#[derive(Clone, Copy)]
enum Handle {
    Known(usize),
    Passed(Id, Id),
}

#[derive(Default)]
struct Lowering {
    buffers: Vec<Buffer>,
    /// Variables and what is loaded from them.
    known: HashMap<Id, usize>,
    /// The number in each read that DXC has padded to four, only to take it out again.
    padded: HashMap<Id, Id>,
    /// With the index.
    texel_pointers: HashMap<Id, (Handle, Id)>,
    /// By a buffer's variable, or by an image type for one that is passed.
    functions: HashMap<(Id, Access), Id>,
}

pub(super) fn lower(editor: &mut Editor, resources: &mut Resources, hints: Hints) -> Result<(), Unsupported> {
    let is_typed = |inst: &&Inst| matches!(inst.parts(), (Op::TypeImage, [_, _, dimension, ..]) if *dimension == Dim::DimBuffer as u32);
    let image_types: Vec<Id> = editor.globals.iter().filter(is_typed).map(Inst::defined).collect();
    if image_types.is_empty() {
        return Ok(());
    }
    let mut lowering = Lowering::default();
    let mut lowered = Resources::new();
    for (old, mut resource) in resources.drain(..) {
        let image_type = editor.pointee(old);
        if !image_types.contains(&image_type) {
            lowered.insert(old, resource);
            continue;
        }
        let (texel, stored) = texel(editor, image_type, &resource.name, hints)?;
        let mut buffer = Buffer { variable: old, name: editor.name(old), image_type, texel, stored };
        lowering.declare(editor, &mut buffer, resource.writable);
        resource.element = Some(match texel.len {
            1 => Type::Scalar { scalar: stored },
            length => Type::Vector { scalar: stored, length },
        });
        (resource.kind, resource.image, resource.size) =
            (DescriptorKind::StorageBuffer, None, Some(stored.size() * texel.len));
        lowered.insert(buffer.variable, resource);
        lowering.buffers.push(buffer);
    }
    *resources = lowered;
    for inst in editor.globals.clone() {
        match inst.parts() {
            (Op::TypeImage, [id, ..]) if image_types.contains(id) => {
                editor.redefine(Inst::new(Op::TypeInt, &[*id, 32, 0]))
            }
            (Op::TypePointer, &[id, class, pointee])
                if class == StorageClass::Image as u32
                    || class == StorageClass::UniformConstant as u32 && image_types.contains(&pointee) =>
            {
                editor.redefine(Inst::new(Op::TypePointer, &[id, StorageClass::Private as u32, pointee]))
            }
            _ => {}
        }
    }
    editor.rewrite(|editor, inst| lowering.rewrite(editor, inst, &image_types))
}

/// DXC writes the element type into the format, unless that has three components or is unusual.
fn texel(editor: &Editor, image_type: Id, name: &str, hints: Hints) -> Result<(Shape, Scalar), Unsupported> {
    use ImageFormat::*;
    let (_, &[sampled, .., format]) = editor.definition(image_type) else {
        return Err(SpirvError::Malformed("an image type is cut short").into());
    };
    let scalar = editor.shape(sampled).map_or(Scalar::F32, |shape| shape.scalar);
    let (len, stored) = match ImageFormat::from_u32(format).unwrap_or(Unknown) {
        R32f | R32i | R32ui | R64i | R64ui => (1, scalar),
        Rg32f | Rg32i | Rg32ui => (2, scalar),
        Rgba32f | Rgba32i | Rgba32ui => (4, scalar),
        R16f => (1, Scalar::F16),
        Rg16f => (2, Scalar::F16),
        Rgba16f => (4, Scalar::F16),
        Unknown => match evident_width(editor, image_type, hints) {
            Some(len) => (len, scalar),
            None => {
                return refuse(format!(
                    "the typed buffer `{name}`, whose element type the module does not tell; give it a `[[vk::image_format]]`"
                ));
            }
        },
        other => {
            return refuse(format!("the typed buffer `{name}`, whose format {other:?} needs converting"));
        }
    };
    Ok((Shape { scalar, len }, stored))
}

fn evident_width(editor: &Editor, image_type: Id, hints: Hints) -> Option<u32> {
    let has_halves =
        editor.globals.iter().any(|inst| matches!(inst.parts(), (Op::TypeFloat | Op::TypeInt, [_, 16, ..])));
    let (mut texels, mut width) = (Vec::new(), 0);
    for inst in editor.code.iter().filter(|_| !has_halves) {
        match inst.parts() {
            (Op::ImageWrite, &[image, _, value, ..]) if editor.type_of(image) == image_type => {
                return editor.shape_of(value).ok().map(|shape| shape.len);
            }
            (Op::ImageFetch | Op::ImageRead, &[_, id, image, ..]) if editor.type_of(image) == image_type => {
                texels.push(id)
            }
            (Op::CompositeExtract, [_, _, texel, components @ ..])
            | (Op::VectorShuffle, [_, _, texel, _, components @ ..])
                if texels.contains(texel) =>
            {
                width = components
                    .iter()
                    .filter(|component| **component < 4)
                    .fold(width, |width, component| width.max(component + 1));
            }
            _ => {}
        }
    }
    (width == 4 || width == 3 && !hints.hides_formats).then_some(width)
}

impl Buffer {
    /// The array's element. An array of three-component vectors would have gaps, so that one is of numbers.
    fn element(&self) -> Shape {
        Shape { scalar: self.stored, len: if self.texel.len == 3 { 1 } else { self.texel.len } }
    }

    fn length(&self, editor: &mut Editor) -> Id {
        let length = editor.compute(Op::ArrayLength, UINT, &[self.variable, 0]);
        if self.texel.len == 3 { editor.with(length, Op::UDiv, 3) } else { length }
    }

    fn pointers(&self, editor: &mut Editor, index: Id) -> Vec<Id> {
        let indices = match self.texel.len {
            3 => {
                let first = editor.with(index, Op::IMul, 3);
                vec![first, editor.with(first, Op::IAdd, 1), editor.with(first, Op::IAdd, 2)]
            }
            _ => vec![index],
        };
        let (element, member) = (editor.ty(self.element()), editor.uint(0));
        let pointer = editor.pointer(StorageClass::StorageBuffer, element);
        indices
            .into_iter()
            .map(|index| editor.emit(Op::AccessChain, pointer, &[self.variable, member, index]))
            .collect()
    }

    fn convert(&self, editor: &mut Editor, value: Id, scalar: Scalar) -> Result<Id, Unsupported> {
        let shape = editor.shape_of(value)?;
        Ok(if shape.scalar == scalar {
            value
        } else {
            editor.compute(Op::FConvert, Shape { scalar, ..shape }, &[value])
        })
    }

    /// At an index that is in range.
    fn access(
        &self,
        editor: &mut Editor,
        access: Access,
        index: Id,
        values: &[Id],
    ) -> Result<Option<Id>, Unsupported> {
        let pointers = self.pointers(editor, index);
        let (element, number) = (self.element(), Shape { len: 1, ..self.texel });
        Ok(match access {
            Access::Atomic(op) => {
                let (scope, relaxed) = (editor.uint(Scope::Device as u32), editor.uint(0));
                let semantics = vec![relaxed; if op == Op::AtomicCompareExchange { 2 } else { 1 }];
                Some(editor.compute(op, number, &[&[pointers[0], scope], &semantics[..], values].concat()))
            }
            Access::Write => {
                for (component, pointer) in (0..).zip(&pointers) {
                    let part = if pointers.len() == 1 {
                        values[0]
                    } else {
                        editor.compute(Op::CompositeExtract, number, &[values[0], component])
                    };
                    let part = self.convert(editor, part, self.stored)?;
                    editor.put(Op::Store, &[*pointer, part]);
                }
                None
            }
            _ => {
                let mut parts = Vec::new();
                for pointer in pointers {
                    let part = editor.compute(Op::Load, element, &[pointer]);
                    parts.push(self.convert(editor, part, number.scalar)?);
                }
                Some(if let [whole] = parts[..] {
                    whole
                } else {
                    editor.compute(Op::CompositeConstruct, self.texel, &parts)
                })
            }
        })
    }
}

impl Lowering {
    /// The old variable stays, to hold the buffer's number.
    fn declare(&mut self, editor: &mut Editor, buffer: &mut Buffer, is_writable: bool) {
        let old = buffer.variable;
        let element = editor.ty(buffer.element());
        let array = editor.declare(Op::TypeRuntimeArray, &[element]);
        let block = editor.block(&format!("{}Texels", buffer.name), "texels", array);
        buffer.variable = editor.clone_variable(old, StorageClass::StorageBuffer, block);
        editor.remove(old);
        if !is_writable {
            editor.decorate(buffer.variable, Decoration::NonWritable, &[]);
        }
        let (uint, number) = (editor.ty(UINT), editor.uint(self.buffers.len() as u32));
        editor.set_variable(old, StorageClass::Private, uint, Some(number));
        self.known.insert(old, self.buffers.len());
    }

    fn rewrite(
        &mut self,
        editor: &mut Editor,
        inst: &Inst,
        image_types: &[Id],
    ) -> Result<Change, Unsupported> {
        let handle = |editor: &Editor, image: Id| match self.known.get(&image) {
            Some(number) => Some(Handle::Known(*number)),
            None => Some(editor.type_of(image))
                .filter(|ty| image_types.contains(ty))
                .map(|ty| Handle::Passed(image, ty)),
        };
        let result = match inst.parts() {
            (Op::Load | Op::CopyObject, &[ty, id, source, ..])
                if let Some(&number) = self.known.get(&source) =>
            {
                self.known.insert(id, number);
                Some(if image_types.contains(&ty) { editor.uint(number as u32) } else { source })
            }
            (Op::CompositeExtract, [_, _, padded, 0]) if let Some(number) = self.padded.get(padded) => {
                Some(*number)
            }
            (Op::ImageTexelPointer, &[_, id, pointer, index, _]) => {
                let ty = editor.pointee(pointer);
                let passed = || {
                    image_types
                        .contains(&ty)
                        .then(|| Handle::Passed(editor.emit(Op::Load, ty, &[pointer]), ty))
                };
                let Some(handle) = self.known.get(&pointer).copied().map(Handle::Known).or_else(passed)
                else {
                    return Ok(Change::Keep);
                };
                self.texel_pointers.insert(id, (handle, index));
                None
            }
            (op, [_, _, pointer, rest @ ..])
                if is_atomic(op)
                    && let Some(&(handle, index)) = self.texel_pointers.get(pointer) =>
            {
                self.call(
                    editor,
                    handle,
                    Access::Atomic(op),
                    &[&[index], &rest[rest.len() - atomic_values(op)..]].concat(),
                )?
            }
            (Op::ImageQuerySize, &[ty, _, image]) if let Some(handle) = handle(editor, image) => {
                let (length, scalar) = (
                    self.call(editor, handle, Access::Length, &[])?,
                    editor.shape(ty).unwrap_or(UINT).scalar,
                );
                length.map(|length| editor.cast(length, scalar)).transpose()?
            }
            (Op::ImageFetch | Op::ImageRead, &[ty, id, image, index, ..])
                if let Some(handle) = handle(editor, image) =>
            {
                let (texel, len) = (
                    self.call(editor, handle, Access::Read, &[index])?,
                    editor.shape(ty).unwrap_or(UINT).len,
                );
                let is_number = self.first(handle)?.texel.len == 1;
                self.padded.extend(texel.filter(|_| is_number).map(|number| (id, number)));
                texel.map(|texel| resize(editor, texel, len)).transpose()?
            }
            (Op::ImageWrite, &[image, index, value, ..]) if let Some(handle) = handle(editor, image) => {
                let value = resize(editor, value, self.first(handle)?.texel.len)?;
                self.call(editor, handle, Access::Write, &[index, value])?
            }
            _ => return Ok(Change::Keep),
        };
        Ok(result.into())
    }

    /// Buffers of one image type have one element type.
    fn first(&self, handle: Handle) -> Result<&Buffer, SpirvError> {
        let found = match handle {
            Handle::Known(number) => self.buffers.get(number),
            Handle::Passed(_, ty) => self.buffers.iter().find(|buffer| buffer.image_type == ty),
        };
        found.ok_or(SpirvError::Malformed("it uses a typed buffer that it does not declare"))
    }

    /// `arguments` are the index and the values.
    fn call(
        &mut self,
        editor: &mut Editor,
        handle: Handle,
        access: Access,
        arguments: &[Id],
    ) -> Result<Option<Id>, Unsupported> {
        let mut arguments = arguments.to_vec();
        arguments
            .first_mut()
            .map(|index| editor.cast(*index, Scalar::U32).map(|cast| *index = cast))
            .transpose()?;
        let owner = match handle {
            Handle::Known(number) => self.buffers[number].variable,
            Handle::Passed(number, ty) => {
                arguments.insert(0, number);
                ty
            }
        };
        let function = match self.functions.get(&(owner, access)) {
            Some(known) => *known,
            None => self.function(editor, handle, access)?,
        };
        self.functions.insert((owner, access), function);
        Ok(editor.call(function, &arguments))
    }

    fn function(&mut self, editor: &mut Editor, handle: Handle, access: Access) -> Result<Id, Unsupported> {
        let first = self.first(handle)?;
        let (uint, texel) = (editor.ty(UINT), editor.ty(first.texel));
        let all = [("buffer_number", uint), ("index", uint), ("value", texel), ("expected", texel)];
        let (verb, end, result) = match access {
            Access::Length => ("length".into(), 1, Some(uint)),
            Access::Read => ("read".into(), 2, Some(texel)),
            Access::Write => ("write".into(), 3, None),
            Access::Atomic(op) => (format!("{op:?}").to_lowercase(), 2 + atomic_values(op), Some(texel)),
        };
        let zero = result.map(|result| editor.declare(Op::ConstantNull, &[result]));
        let Handle::Passed(_, image_type) = handle else {
            return editor.function(
                &format!("{verb}_{}", first.name),
                result,
                &all[1..end],
                |editor, parameters| {
                    let length = first.length(editor);
                    let [index, values @ ..] = parameters else { return Ok(Some(length)) };
                    let is_in_range = editor.compute(Op::ULessThan, BOOL, &[*index, length]);
                    editor.return_if(is_in_range, |editor| first.access(editor, access, *index, values))?;
                    Ok(zero)
                },
            );
        };
        let numbers: Vec<usize> =
            (0..self.buffers.len()).filter(|number| self.buffers[*number].image_type == image_type).collect();
        editor.function(&format!("{verb}_any"), result, &all[..end], |editor, parameters| {
            for number in numbers {
                let constant = editor.uint(number as u32);
                let is_it = editor.compute(Op::IEqual, BOOL, &[parameters[0], constant]);
                editor.return_if(is_it, |editor| {
                    self.call(editor, Handle::Known(number), access, &parameters[1..])
                })?;
            }
            Ok(zero)
        })
    }
}

/// Cuts a texel, or fills it with zeros. HLSL cannot name a component that its element type lacks.
fn resize(editor: &mut Editor, value: Id, len: u32) -> Result<Id, Unsupported> {
    let shape = editor.shape_of(value)?;
    let zero = editor.number(Shape { len: 1, ..shape }, 0);
    let (op, operands) = match len {
        _ if len == shape.len => return Ok(value),
        _ if len > shape.len => {
            (Op::CompositeConstruct, [vec![value], vec![zero; (len - shape.len) as usize]].concat())
        }
        1 => (Op::CompositeExtract, vec![value, 0]),
        _ => (Op::VectorShuffle, [value, value].into_iter().chain(0..len).collect()),
    };
    Ok(editor.compute(op, Shape { len, ..shape }, &operands))
}
