//! Turns `Buffer<T>` and `RWBuffer<T>` into storage buffers with the same bytes.
//!
//! Each access becomes a call that checks the index, because past a typed buffer's end Direct3D reads zero and
//! writes nothing, where WGSL may use the last element. A buffer that is passed on becomes a number.

mod element;
mod storage;

use ::spirv::{Decoration, Dim, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::atomics::{is_atomic, ordering_and_values, value_count};
use super::resources::Resources;
use super::{Hints, Unsupported, rewrite, variables};
use crate::reflection::{DescriptorKind, Scalar, Type};
use crate::spirv::SpirvError;
use crate::spirv::grammar::op_name;
use crate::spirv::ir::{Builder, Change, Id, Instruction, Module, NumberType, Section};
use crate::target::Resource;
use crate::translate::locate;
use storage::TexelStorage;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Length,
    Read,
    Write,
    Atomic(Op),
}

/// The typed buffer that an instruction works on.
#[derive(Clone, Copy)]
enum BufferChoice {
    /// The buffer with this number.
    Known(usize),
    /// Whichever buffer of `image_type` has the number that the value `number` holds at run time.
    Passed { number: Id, image_type: Id },
}

#[derive(Default)]
struct BufferLowering {
    image_types: Vec<Id>,
    /// A buffer's number is its index here.
    buffers: Vec<TexelStorage>,
    /// The number of the buffer behind each variable, and behind what is loaded from one.
    numbers: FxHashMap<Id, usize>,
    /// The scalar in each read that DXC has padded to four components, only to take it out again.
    padded_scalars: FxHashMap<Id, Id>,
    /// The buffer and the index behind each pointer to a texel.
    texel_pointers: FxHashMap<Id, (BufferChoice, Id)>,
    /// The functions that were added, by a known buffer's variable or by a passed buffer's image type.
    functions: FxHashMap<(Id, Operation), Id>,
}

pub(super) fn lower(module: &mut Module, resources: &mut Resources, hints: Hints) -> Result<(), Unsupported> {
    let mut lowering = BufferLowering::default();
    let mut declarations = Vec::new();
    for global in module.section(Section::Globals) {
        if matches!(global.parts(), (Op::TypeImage, &[_, dimension, ..]) if dimension == Dim::DimBuffer as u32)
        {
            lowering.image_types.push(global.result);
            declarations.push(global.handle);
        }
    }
    if declarations.is_empty() {
        return Ok(());
    }
    for (mut variable, mut resource) in std::mem::take(resources) {
        if lowering.image_types.contains(&module.pointee(variable)) {
            variable = lowering.declare_storage(module, variable, &mut resource, hints)?;
        }
        resources.insert(variable, resource);
    }
    // From here on, a value of one of the image types is a buffer's number.
    for declaration in declarations {
        module.replace(declaration, Op::TypeInt, &[32, 0]);
    }
    variables::move_pointer_types(module, StorageClass::Private, |class, pointee| {
        class == StorageClass::Image
            || class == StorageClass::UniformConstant && lowering.image_types.contains(&pointee)
    });
    rewrite(module, |builder, instruction| lowering.lower_instruction(builder, instruction))
}

impl BufferLowering {
    /// Gives the storage buffer's variable. The old variable stays, to hold the buffer's number.
    fn declare_storage(
        &mut self,
        module: &mut Module,
        old: Id,
        resource: &mut Resource,
        hints: Hints,
    ) -> Result<Id, Unsupported> {
        let image_type = module.pointee(old);
        let (texel, stored) = element::texel_and_stored(module, image_type, &resource.name, hints)
            .map_err(|refusal| refusal.at(locate::definition(module, old)))?;
        let mut buffer =
            TexelStorage { variable: old, name: module.name(old).into(), image_type, texel, stored };
        let element = module.intern_number_type(buffer.element());
        let array = module.intern_type(Op::TypeRuntimeArray, &[element]);
        let block = variables::declare_block(module, &format!("{}Texels", buffer.name), "texels", array);
        let variable = variables::declare_like(module, old, StorageClass::StorageBuffer, block);
        if !resource.writable {
            module.set_decoration(variable, Decoration::NonWritable, &[]);
        }
        module.remove_globals(|id| id == old);
        let (uint, number) =
            (module.intern_number_type(NumberType::UINT), module.uint(self.buffers.len() as u32));
        variables::redeclare(module, old, StorageClass::Private, uint, Some(number));
        self.numbers.insert(old, self.buffers.len());
        buffer.variable = variable;
        self.buffers.push(buffer);

        resource.kind = DescriptorKind::StorageBuffer;
        resource.image = None;
        resource.size = Some(stored.size() * texel.len);
        resource.element = Some(match texel.len {
            1 => Type::Scalar { scalar: stored },
            length => Type::Vector { scalar: stored, length },
        });
        Ok(variable)
    }

    /// `None` if the image is no typed buffer.
    fn choice(&self, module: &Module, image: Id) -> Option<BufferChoice> {
        if let Some(&number) = self.numbers.get(&image) {
            return Some(BufferChoice::Known(number));
        }
        let image_type = module.type_of(image);
        self.image_types.contains(&image_type).then_some(BufferChoice::Passed { number: image, image_type })
    }

    fn lower_instruction(
        &mut self,
        builder: &mut Builder,
        instruction: Instruction,
    ) -> Result<Change, Unsupported> {
        let value = match instruction.parts() {
            (Op::Load | Op::CopyObject, &[source, ..]) if let Some(&number) = self.numbers.get(&source) => {
                self.numbers.insert(instruction.result, number);
                Some(if self.image_types.contains(&instruction.ty) {
                    builder.uint(number as u32)
                } else {
                    source
                })
            }
            (Op::CompositeExtract, [padded, 0]) if let Some(&scalar) = self.padded_scalars.get(padded) => {
                Some(scalar)
            }
            (Op::ImageTexelPointer, &[pointer, index, _]) => {
                let image_type = builder.pointee(pointer);
                let choice = match self.numbers.get(&pointer) {
                    Some(&number) => BufferChoice::Known(number),
                    None if self.image_types.contains(&image_type) => BufferChoice::Passed {
                        number: builder.emit(Op::Load, image_type, &[pointer]),
                        image_type,
                    },
                    None => return Ok(Change::Keep),
                };
                self.texel_pointers.insert(instruction.result, (choice, index));
                None
            }
            (op, [pointer, ..])
                if is_atomic(op)
                    && let Some(&(choice, index)) = self.texel_pointers.get(pointer) =>
            {
                let arguments = [&[index], ordering_and_values(instruction).1].concat();
                self.call(builder, choice, Operation::Atomic(op), &arguments)?
            }
            (Op::ImageQuerySize, &[image]) if let Some(choice) = self.choice(builder, image) => {
                let scalar = builder.number_type_of(instruction.result)?.scalar;
                let length = self.call(builder, choice, Operation::Length, &[])?;
                length.map(|length| builder.bitcast(length, scalar)).transpose()?
            }
            (Op::ImageFetch | Op::ImageRead, &[image, index, ..])
                if let Some(choice) = self.choice(builder, image) =>
            {
                let len = builder.number_type_of(instruction.result)?.len;
                let texel = self.call(builder, choice, Operation::Read, &[index])?;
                if self.example(choice)?.texel.len == 1 {
                    self.padded_scalars.extend(texel.map(|scalar| (instruction.result, scalar)));
                }
                texel.map(|texel| resize(builder, texel, len)).transpose()?
            }
            (Op::ImageWrite, &[image, index, texel, ..])
                if let Some(choice) = self.choice(builder, image) =>
            {
                let texel = resize(builder, texel, self.example(choice)?.texel.len)?;
                self.call(builder, choice, Operation::Write, &[index, texel])?
            }
            _ => return Ok(Change::Keep),
        };
        Ok(value.into())
    }

    /// One of the buffers that a choice may stand for. They all have the same element type.
    fn example(&self, choice: BufferChoice) -> Result<&TexelStorage, SpirvError> {
        let found = match choice {
            BufferChoice::Known(number) => self.buffers.get(number),
            BufferChoice::Passed { image_type, .. } => {
                self.buffers.iter().find(|buffer| buffer.image_type == image_type)
            }
        };
        found.ok_or(SpirvError::Malformed("it uses a typed buffer that it does not declare"))
    }

    /// Calls the function for an operation, after adding it if it is new. `arguments` are the index and the values.
    fn call(
        &mut self,
        builder: &mut Builder,
        choice: BufferChoice,
        operation: Operation,
        arguments: &[Id],
    ) -> Result<Option<Id>, SpirvError> {
        let mut arguments = arguments.to_vec();
        if let Some(index) = arguments.first_mut() {
            *index = builder.bitcast(*index, Scalar::U32)?;
        }
        let owner = match choice {
            BufferChoice::Known(number) => self.buffers[number].variable,
            BufferChoice::Passed { number, image_type } => {
                arguments.insert(0, number);
                image_type
            }
        };
        let function = match self.functions.get(&(owner, operation)) {
            Some(&function) => function,
            None => self.add_function(builder, choice, operation)?,
        };
        self.functions.insert((owner, operation), function);
        Ok(builder.call(function, &arguments))
    }

    fn add_function(
        &mut self,
        builder: &mut Builder,
        choice: BufferChoice,
        operation: Operation,
    ) -> Result<Id, SpirvError> {
        let buffer = self.example(choice)?;
        let (uint, texel) =
            (builder.intern_number_type(NumberType::UINT), builder.intern_number_type(buffer.texel));
        let (verb, parameter_count, return_type) = match operation {
            Operation::Length => ("length".into(), 0, Some(uint)),
            Operation::Read => ("read".into(), 1, Some(texel)),
            Operation::Write => ("write".into(), 2, None),
            Operation::Atomic(op) => (op_name(op).to_lowercase(), 1 + value_count(op), Some(texel)),
        };
        let parameters = &[("index", uint), ("value", texel), ("expected", texel)][..parameter_count];
        let zero = return_type.map(|ty| builder.intern(Op::ConstantNull, ty, &[]));
        match choice {
            BufferChoice::Known(_) => {
                let name = format!("{verb}_{}", buffer.name);
                builder.add_function(&name, return_type, parameters, |builder, parameters| {
                    let length = buffer.length(builder);
                    let &[index, ref values @ ..] = parameters else { return Ok(Some(length)) };
                    let is_in_range = builder.compute(Op::ULessThan, NumberType::BOOL, &[index, length]);
                    builder.return_if(is_in_range, |builder| match operation {
                        Operation::Atomic(op) => Ok(Some(buffer.atomic(builder, op, index, values))),
                        Operation::Write => buffer.write(builder, index, values[0]).map(|()| None),
                        Operation::Read | Operation::Length => buffer.read(builder, index).map(Some),
                    })?;
                    Ok(zero)
                })
            }
            BufferChoice::Passed { image_type, .. } => {
                let parameters = [&[("buffer_number", uint)], parameters].concat();
                builder.add_function(
                    &format!("{verb}_any"),
                    return_type,
                    &parameters,
                    |builder, parameters| {
                        for number in 0..self.buffers.len() {
                            if self.buffers[number].image_type != image_type {
                                continue;
                            }
                            let constant = builder.uint(number as u32);
                            let is_selected =
                                builder.compute(Op::IEqual, NumberType::BOOL, &[parameters[0], constant]);
                            builder.return_if(is_selected, |builder| {
                                self.call(builder, BufferChoice::Known(number), operation, &parameters[1..])
                            })?;
                        }
                        Ok(zero)
                    },
                )
            }
        }
    }
}

/// Cuts a texel, or fills it with zeros. HLSL cannot name a component that its element type lacks.
fn resize(builder: &mut Builder, texel: Id, len: u32) -> Result<Id, SpirvError> {
    let from = builder.number_type_of(texel)?;
    let zero = builder.splat(from.with_len(1), 0);
    let (op, operands) = match len {
        _ if len == from.len => return Ok(texel),
        _ if len > from.len => {
            (Op::CompositeConstruct, [vec![texel], vec![zero; (len - from.len) as usize]].concat())
        }
        1 => (Op::CompositeExtract, vec![texel, 0]),
        _ => (Op::VectorShuffle, [texel, texel].into_iter().chain(0..len).collect()),
    };
    Ok(builder.compute(op, from.with_len(len), &operands))
}
