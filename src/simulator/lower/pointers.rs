//! Lowers access chains, loads, stores and atomics.

use ::spirv::{MemorySemantics, Op, StorageClass};

use super::{Lowered, Lowering};
use crate::reflection::Scalar;
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::address::{Object, Offset};
use crate::simulator::executable::{Home, Role};
use crate::simulator::layout::{Field, Placed, Shape};
use crate::simulator::step::{Atomic, AtomicTarget, Index, Pointer, Register, Step, Transfer, Update};
use crate::spirv::eval::{Machine, Operation, Primitive, Reading, sign_extend, width};
use crate::spirv::ir::{Id, Instruction};

impl Lowering<'_> {
    pub(super) fn lower_pointer(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        Ok(Some(match instruction.parts() {
            (Op::Variable, _) => self.local_variable(instruction.result)?,
            (Op::AccessChain | Op::InBoundsAccessChain, &[base, ref indices @ ..]) => {
                self.access_chain(instruction.result, base, indices)?
            }
            (Op::Load, &[pointer, ..]) => self.load(pointer)?,
            (Op::Store, &[pointer, value, ..]) => {
                let value = self.value(value)?;
                self.store(pointer, value)?
            }
            (Op::CopyMemory, &[target, source, ..]) => {
                let value = self.load(source)?;
                self.store(target, value)?
            }
            (Op::ArrayLength, &[pointer, member]) => vec![self.array_length(pointer, member)?],
            (Op::ImageTexelPointer, &[image, coordinates, _]) => {
                self.texel_pointers.insert(instruction.result);
                [self.load(image)?, self.value(coordinates)?].concat()
            }
            (Op::Bitcast | Op::ConvertUToPtr, _)
                if self.module.parts_of(instruction.ty).0 == Op::TypePointer =>
            {
                return Err(Unsupported("buffer addresses".into()));
            }
            _ => return self.lower_atomic(instruction),
        }))
    }

    pub(super) fn placed_pointee(&self, pointer: Id) -> Placed {
        self.placed_pointers
            .get(&pointer)
            .copied()
            .unwrap_or_else(|| Placed::packed(self.module.pointee(pointer)))
    }

    fn storage_class_of(&self, pointer: Id) -> Option<StorageClass> {
        match self.module.parts_of(self.module.type_of(pointer)) {
            (Op::TypePointer, &[class, _]) => StorageClass::from_u32(class),
            _ => None,
        }
    }

    /// How many descriptors a type stands for, if it is a descriptor or an array of them.
    fn descriptors_in(&mut self, pointer: Id, mut placed: Placed) -> Lowered<Option<u64>> {
        let mut count = 1u64;
        while let Shape::Sequence { element, length, .. } = self.layouts.of(self.module, placed)?.shape {
            (placed, count) = (element, count.saturating_mul(length.into()));
        }
        let has = |decoration| self.module.has_decoration(placed.ty, decoration);
        let is_descriptor = match self.storage_class_of(pointer) {
            Some(StorageClass::UniformConstant) => true,
            Some(StorageClass::Uniform | StorageClass::StorageBuffer) => {
                has(::spirv::Decoration::Block) || has(::spirv::Decoration::BufferBlock)
            }
            _ => false,
        };
        Ok(is_descriptor.then_some(count))
    }

    fn access_chain(&mut self, result: Id, base: Id, indices: &[Id]) -> Lowered<Vec<Register>> {
        let [mut object, mut offset] = self.exactly(base)?;
        let mut placed = self.placed_pointee(base);
        // Constant parts are gathered, and added with the last index that is known only at run time.
        let mut displacement = 0u64;
        let mut pending: Option<Box<Index>> = None;
        for &id in indices {
            let index = self.scalar(id)?;
            let index_width = self.module.scalar_type(self.module.type_of(id)).map_or(32, width);
            let constant = self.pool.constant_in(index).map(|bits| sign_extend(bits, index_width));
            match self.layouts.of(self.module, placed)?.shape {
                Shape::Struct(ref members) => {
                    let member = constant.and_then(|index| members.get(usize::try_from(index).ok()?));
                    let &(member, start) = member.ok_or(Malformed("an index is outside its struct"))?;
                    (placed, displacement) = (member, displacement.wrapping_add(start));
                }
                Shape::Sequence { element, stride, length } => {
                    if let Some(count) = self.descriptors_in(base, element)? {
                        object = self.pick_descriptor(object, index, count);
                    } else if let Some(index) = constant
                        && Offset(0).indexed(index, length, 0).bad_index().is_none()
                    {
                        displacement = displacement.wrapping_add((index as u64).wrapping_mul(stride));
                    } else {
                        let (base, result) = (offset, self.fresh());
                        let step =
                            Index { result, base, index, index_width, stride, length, displacement: 0 };
                        if let Some(earlier) = pending.replace(Box::new(step)) {
                            self.emit(Step::Index(earlier));
                        }
                        offset = result;
                    }
                    placed = element;
                }
                Shape::Scalar(_) | Shape::Handle(_) => {
                    return Err(Malformed("an index is outside its composite"));
                }
            }
        }
        if let Some(last) = pending {
            self.emit(Step::Index(Box::new(Index { displacement, ..*last })));
        } else if let Some(start) = self.pool.constant_in(offset) {
            offset = self.constant(Offset(start).displaced(displacement).0);
        } else if displacement != 0 {
            let (base, index, result) = (offset, self.constant(0), self.fresh());
            let step = Index { result, base, index, index_width: 32, stride: 0, length: 0, displacement };
            self.emit(Step::Index(Box::new(step)));
            offset = result;
        }
        if placed.matrix_strides != [0, 0] {
            self.placed_pointers.insert(result, placed);
        }
        Ok(vec![object, offset])
    }

    fn pick_descriptor(&mut self, object: Register, index: Register, stride: u64) -> Register {
        let factor = self.constant(stride << Object::ELEMENT_SHIFT);
        let shifted = self.apply(Operation::new(Primitive::Multiply, Scalar::U64), &[index, factor]);
        self.apply(Operation::new(Primitive::Add, Scalar::U64), &[object, shifted])
    }

    /// The registers that a pointer stands for, if it is known to point into a variable of the thread's own,
    /// and whether they never change.
    fn registers_at(
        &self,
        [object, offset]: [Register; 2],
        fields: &[Field],
        size: u64,
    ) -> Option<(Vec<Register>, bool)> {
        let variable = self.code.variables.get(Object(self.pool.constant_in(object)?).variable() as usize)?;
        let offset = self.pool.constant_in(offset)?;
        let Home::Registers { first, ref role } = variable.home else { return None };
        if !Offset(offset).fits(size, variable.size) {
            return None;
        }
        let registers = fields.iter().map(|field| variable.register(first, offset + u64::from(field.offset)));
        Some((registers.collect(), matches!(role, Role::Input(_))))
    }

    fn load(&mut self, id: Id) -> Lowered<Vec<Register>> {
        let (pointer @ [object, offset], placed) = (self.exactly(id)?, self.placed_pointee(id));
        if self.storage_class_of(id) == Some(StorageClass::UniformConstant) {
            return self.load_descriptors(id, object, placed);
        }
        let (fields, size) =
            (self.layouts.fields(self.module, placed)?, self.layouts.of(self.module, placed)?.size);
        let known = self.registers_at(pointer, &fields, size);
        if let Some((sources, true)) = known {
            return Ok(sources);
        }
        let registers = self.fresh_list(fields.len());
        match known {
            Some((sources, _)) => self.copy(&registers, &sources),
            None => {
                let transfer =
                    Transfer { pointer: Pointer { object, offset }, fields, registers: registers.clone() };
                self.emit(Step::Load(Box::new(transfer)));
            }
        }
        Ok(registers)
    }

    /// An image and a sampler that are combined are the same descriptor twice.
    fn load_descriptors(&mut self, id: Id, object: Register, placed: Placed) -> Lowered<Vec<Register>> {
        let (scalars, count) =
            (self.scalars(placed.ty)?, self.descriptors_in(id, placed)?.unwrap_or(0) as usize);
        if count == 0 || scalars == 0 {
            return Err(Unsupported("copies of unbounded arrays of resources".into()));
        }
        let mut registers = vec![object; scalars / count];
        for element in 1..count {
            let index = self.constant(element as u64);
            let next = self.pick_descriptor(object, index, 1);
            registers.extend(vec![next; scalars / count]);
        }
        Ok(registers)
    }

    fn store(&mut self, id: Id, value: Vec<Register>) -> Lowered<Vec<Register>> {
        let pointer = self.exactly(id)?;
        self.store_at(pointer, self.placed_pointee(id), value)?;
        Ok(Vec::new())
    }

    pub(super) fn store_at(
        &mut self,
        pointer: [Register; 2],
        placed: Placed,
        registers: Vec<Register>,
    ) -> Lowered<()> {
        let (fields, size) =
            (self.layouts.fields(self.module, placed)?, self.layouts.of(self.module, placed)?.size);
        if fields.len() != registers.len() {
            return Err(Malformed("a stored value has the wrong type"));
        }
        let [object, offset] = pointer;
        match self.registers_at(pointer, &fields, size) {
            Some((targets, _)) => self.copy(&targets, &registers),
            None => self.emit(Step::Store(Box::new(Transfer {
                pointer: Pointer { object, offset },
                fields,
                registers,
            }))),
        }
        Ok(())
    }

    fn array_length(&mut self, pointer: Id, member: u32) -> Lowered<Register> {
        let [object, _] = self.exactly(pointer)?;
        if let Shape::Struct(members) = &self.layouts.of(self.module, self.placed_pointee(pointer))?.shape
            && let Some(&(array, start)) = members.get(member as usize)
            && let Shape::Sequence { stride: stride @ 1..0x1_0000_0000, .. } =
                self.layouts.of(self.module, array)?.shape
        {
            let result = self.fresh();
            self.emit(Step::ArrayLength { result, object, start: start as u32, stride: stride as u32 });
            return Ok(result);
        }
        Err(Malformed("a length is asked of what is no array"))
    }

    fn lower_atomic(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        use Primitive::{Add, And, Max, Min, Or, Subtract, Xor};
        let combination = match instruction.op {
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange | Op::AtomicCompareExchange => None,
            Op::AtomicIAdd | Op::AtomicIIncrement | Op::AtomicFAddEXT => Some((Add, Reading::AsDeclared)),
            Op::AtomicISub | Op::AtomicIDecrement => Some((Subtract, Reading::AsDeclared)),
            Op::AtomicSMin => Some((Min, Reading::Signed)),
            Op::AtomicUMin => Some((Min, Reading::Unsigned)),
            Op::AtomicFMinEXT => Some((Min, Reading::AsDeclared)),
            Op::AtomicSMax => Some((Max, Reading::Signed)),
            Op::AtomicUMax => Some((Max, Reading::Unsigned)),
            Op::AtomicFMaxEXT => Some((Max, Reading::AsDeclared)),
            Op::AtomicAnd => Some((And, Reading::Unsigned)),
            Op::AtomicOr => Some((Or, Reading::Unsigned)),
            Op::AtomicXor => Some((Xor, Reading::Unsigned)),
            _ => return Ok(None),
        };
        let &[pointer, _, semantics, ref rest @ ..] = instruction.operands else { return Ok(None) };
        let scalar = self.module.scalar_type(self.module.pointee(pointer));
        let scalar = scalar.ok_or(Malformed("an atomic's target is no number"))?;
        let (update, value) = match (combination, rest) {
            (Some((primitive, reading)), _) => {
                let value = if let [value] = *rest { self.scalar(value)? } else { self.constant(1) };
                (Update::Combine(Operation::new(primitive, reading.of(scalar))), value)
            }
            (None, &[_, value, expected]) => {
                (Update::ReplaceIfEqual(self.scalar(expected)?), self.scalar(value)?)
            }
            (None, &[value]) => (Update::Replace, self.scalar(value)?),
            (None, _) => (Update::Keep, self.constant(0)),
        };
        let target = match self.value(pointer)?[..] {
            [image, ref coordinates @ ..] if self.texel_pointers.contains(&pointer) => {
                AtomicTarget::Texel { image, coordinates: coordinates.to_vec() }
            }
            [object, offset] => AtomicTarget::Memory(Pointer { object, offset }),
            _ => return Err(Malformed("an atomic's target is no pointer")),
        };
        // An atomic that acquires or releases is a relaxed one with a fence on that side.
        let semantics = MemorySemantics::from_bits_truncate(self.literal(semantics)? as u32);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        if semantics.intersects(both | MemorySemantics::RELEASE) {
            self.fence(semantics);
        }
        let result = self.fresh();
        self.emit(Step::Atomic(Box::new(Atomic { target, scalar, update, value, result })));
        if semantics.intersects(both | MemorySemantics::ACQUIRE) {
            self.fence(semantics);
        }
        Ok(Some(if instruction.op == Op::AtomicStore { Vec::new() } else { vec![result] }))
    }
}
