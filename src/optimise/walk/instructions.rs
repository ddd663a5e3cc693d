//! Walks the instructions that neither branch nor call.

use ::spirv::{GlslStd450Op, ImageOperands, Op, StorageClass};

use super::{IdMeaning, Walked, Walker};
use crate::optimise::Fallback;
use crate::optimise::code::NewCode;
use crate::optimise::input::ValueHints;
use crate::optimise::opcodes::{self, Purity};
use crate::spirv::ir::{Id, Instruction, NO_ID};

impl Walker<'_, '_> {
    // The caller recurses, and is spared this function's large stack frame.
    #[inline(never)]
    pub(super) fn walk_instruction(&mut self, instruction: Instruction) -> Walked {
        let mut operands = std::mem::take(&mut self.operands);
        let meaning = self.translate(instruction, &mut operands)?;
        self.operands = operands;
        if instruction.result != NO_ID {
            self.meanings[instruction.result as usize] = meaning;
        }
        Ok(())
    }

    /// Fills `operands` with the instruction's own from position `first` on, with the new code's ids.
    pub(super) fn translate_operands(
        &mut self,
        instruction: Instruction,
        first: usize,
        operands: &mut Vec<u32>,
    ) -> Walked {
        operands.clear();
        operands.extend(instruction.operands.iter().skip(first));
        for position in self.input.module.id_positions(instruction) {
            if position >= first {
                operands[position - first] = self.value(instruction.operands[position])?;
            }
        }
        Ok(())
    }

    fn translate(&mut self, instruction: Instruction, operands: &mut Vec<u32>) -> Walked<IdMeaning> {
        let (ty, hints) = (instruction.ty, self.input.hints(instruction.result));
        let value = match instruction.parts() {
            (Op::Variable, _) => return self.meaning(instruction.result),
            (Op::Load, &[pointer, ..]) => {
                let value = match self.meaning(pointer)? {
                    IdMeaning::Place(place) => self.load_local(place, hints)?,
                    _ => {
                        self.translate_operands(instruction, 0, operands)?;
                        self.code.load(operands, hints)?
                    }
                };
                self.code.convert(value, ty)?
            }
            (Op::Store, &[pointer, ..]) => {
                self.translate_operands(instruction, 1, operands)?;
                if let IdMeaning::Place(place) = self.meaning(pointer)? {
                    self.store_local(place, operands[0])?;
                } else {
                    let pointer = self.value(pointer)?;
                    self.code.store(pointer, operands[0], &operands[1..])?;
                }
                NO_ID
            }
            (Op::AccessChain | Op::InBoundsAccessChain, &[base, ..]) => {
                self.translate_operands(instruction, 1, operands)?;
                if let IdMeaning::Place(place) = self.meaning(base)? {
                    return Ok(IdMeaning::Place(self.descend(place, operands)));
                }
                let base = self.value(base)?;
                self.code.access_chain(base, operands, hints)?
            }
            (Op::CopyObject, &[original]) => match self.meaning(original)? {
                // `NonUniformResourceIndex` is a copy with a decoration.
                IdMeaning::Value(value)
                    if hints.has(ValueHints::NON_UNIFORM) && !self.code.is_constant(value) =>
                {
                    self.code.pure(Op::CopyObject, self.code.module.type_of(value), &[value], hints)
                }
                meaning => return Ok(meaning),
            },
            (Op::ImageTexelPointer, &[image, coordinate, sample]) => {
                let operands = [self.global_pointer(image)?, self.value(coordinate)?, self.value(sample)?];
                let hints = hints.with(self.code.hints(operands[0]));
                self.code.pure(Op::ImageTexelPointer, ty, &operands, hints)
            }
            (Op::ExtInst, &[set, function, interpolant, ..])
                if set == self.input.glsl && interpolates(function) =>
            {
                self.translate_operands(instruction, 3, operands)?;
                let pointer = self.global_pointer(interpolant)?;
                let module = &self.code.module;
                if module.parts_of(module.type_of(pointer)).1.first() != Some(&(StorageClass::Input as u32)) {
                    return Err(Fallback::IllegalOperand.into());
                }
                self.code.pure(Op::ExtInst, ty, &[&[set, function, pointer], &operands[..]].concat(), hints)
            }
            (Op::Undef, _) => self.code.undefined(ty),
            (Op::BeginInvocationInterlockEXT, _) => {
                self.begin_interlock();
                NO_ID
            }
            (Op::EndInvocationInterlockEXT, _) => NO_ID,
            (Op::Nop, _) if self.input.module.is_known(instruction.handle) => NO_ID,
            (Op::Nop | Op::Phi, _) => return Err(Fallback::UnknownInstruction.into()),
            _ => {
                self.translate_operands(instruction, 0, operands)?;
                make_offset_constant(&self.code, instruction.op, operands);
                self.translate_on_values(Instruction { operands, ..instruction }, hints)?
            }
        };
        Ok(IdMeaning::Value(value))
    }

    /// The instruction's operands are those of the new code by now.
    fn translate_on_values(&mut self, instruction: Instruction, hints: ValueHints) -> Result<Id, Fallback> {
        let (code, ty) = (&mut self.code, instruction.ty);
        match instruction.parts() {
            (Op::CompositeConstruct, members) if code.module.member_count(ty).is_some() => {
                code.construct(ty, members)
            }
            (Op::CompositeExtract, [composite, path @ ..]) if is_composite(code, *composite) => {
                code.extract_path(*composite, path)
            }
            (Op::CompositeInsert, [value, composite, path @ ..]) if is_composite(code, *composite) => {
                code.insert(*composite, path, *value)
            }
            (Op::VectorShuffle, [first, second, picks @ ..]) => code.shuffle(ty, [*first, *second], picks),
            (Op::CopyLogical, &[value]) if code.deep_split_count(ty).is_some() => {
                code.convert(value, ty).or_else(|_| code.compute(instruction, hints))
            }
            (Op::SampledImage, &[image, sampler]) => Ok(code.sampled_image(ty, image, sampler, hints)),
            (Op::ExtInst, &[set, function, ..])
                if set == self.input.glsl && !writes_through_pointer(function) =>
            {
                code.compute(instruction, hints)
            }
            // Only an instruction that `[[vk::ext_instruction]]` has given the wrong form has a result and no type.
            _ if ty == NO_ID && instruction.result != NO_ID => Err(Fallback::UnknownInstruction),
            (op, operands) => match opcodes::purity(op) {
                Purity::Pure => code.compute(instruction, hints),
                Purity::Reads => Ok(code.append(op, ty, operands, hints)),
                Purity::Effect => Ok(code.effect(op, ty, operands, hints)),
            },
        }
    }

    /// DXC puts an interlock around each access to an ordered view, and an invocation may enter only one. That one
    /// begins before the outermost construct that holds the first access, and ends with the entry point.
    fn begin_interlock(&mut self) {
        if self.interlock.is_none() {
            let outermost = self.outermost_start(0);
            self.interlock = Some(self.code.effect_before(outermost.run, Op::BeginInvocationInterlockEXT));
        }
    }

    /// The pointer to a global variable that an operand is a copy of. DXC gives a local or a value in its place.
    fn global_pointer(&mut self, operand: Id) -> Walked<Id> {
        let value = match self.meaning(operand)? {
            IdMeaning::Place(place) => self.load_local(place, ValueHints::NONE)?,
            _ => self.value(operand)?,
        };
        if self.code.module.pointee(value) != NO_ID {
            return Ok(value);
        }
        Ok(self.code.pointer_to(value)?.ok_or(Fallback::IllegalOperand)?)
    }
}

fn is_composite(code: &NewCode, value: Id) -> bool {
    code.module.member_type(code.module.type_of(value), 0).is_some()
}

fn interpolates(function: u32) -> bool {
    (GlslStd450Op::InterpolateAtCentroid as u32..=GlslStd450Op::InterpolateAtOffset as u32)
        .contains(&function)
}

fn writes_through_pointer(function: u32) -> bool {
    function == GlslStd450Op::Modf as u32 || function == GlslStd450Op::Frexp as u32
}

/// DXC writes `Offset` for a texel offset that only inlining or unrolling makes a constant.
fn make_offset_constant(code: &NewCode, op: Op, operands: &mut [u32]) {
    if let Some((offset, mask)) = opcodes::find_image_offset(op, operands)
        && code.is_constant(operands[offset])
    {
        operands[mask] ^= (ImageOperands::OFFSET | ImageOperands::CONST_OFFSET).bits();
    }
}
