//! Lowers the instructions that only rearrange values.

use std::ops::Range;

use ::spirv::Op;

use super::{Lowered, Lowering};
use crate::simulator::SimulatorError::Malformed;
use crate::simulator::layout::{Placed, Shape};
use crate::simulator::step::Register;
use crate::spirv::ir::{Id, Instruction, NO_ID};

impl Lowering<'_> {
    pub(super) fn lower_composite(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        Ok(Some(match instruction.parts() {
            (Op::Undef, _) => self.undefined(instruction)?,
            (Op::CopyObject | Op::CopyLogical | Op::ExpectKHR, &[value, ..]) => {
                if let Some(&placed) = self.placed_pointers.get(&value) {
                    self.placed_pointers.insert(instruction.result, placed);
                }
                if self.texel_pointers.contains(&value) {
                    self.texel_pointers.insert(instruction.result);
                }
                self.value(value)?
            }
            (Op::CompositeConstruct | Op::SampledImage, parts) => self.concatenate(parts)?,
            (Op::Image, &[combined]) => self.exactly::<2>(combined)?[..1].to_vec(),
            (Op::CompositeExtract, &[composite, ref indices @ ..]) => {
                let range = self.part(composite, indices)?;
                let part = self.values.get(&composite).and_then(|registers| registers.get(range));
                part.ok_or(Malformed("a composite has the wrong type"))?.to_vec()
            }
            (Op::CompositeInsert, &[part, composite, ref indices @ ..]) => {
                let (range, mut registers) = (self.part(composite, indices)?, self.value(composite)?);
                if range.end > registers.len() {
                    return Err(Malformed("a composite has the wrong type"));
                }
                registers.splice(range, self.value(part)?);
                registers
            }
            (Op::VectorShuffle, &[first, second, ref components @ ..]) => {
                let both = self.concatenate(&[first, second])?;
                let mut registers = Vec::new();
                for &component in components {
                    registers.push(match both.get(component as usize) {
                        Some(&register) => register,
                        None => {
                            *self.undefined(instruction)?.first().ok_or(Malformed("a vector is empty"))?
                        }
                    });
                }
                registers
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn concatenate(&mut self, parts: &[Id]) -> Lowered<Vec<Register>> {
        let mut registers = Vec::new();
        for &part in parts {
            registers.extend(self.value(part)?);
            if registers.len() > super::MAX_REGISTERS as usize {
                return Err(Malformed("a composite has the wrong type"));
            }
        }
        Ok(registers)
    }

    /// The later steps rely on each value having as many registers as its type has scalars.
    pub(super) fn checked_result(
        &mut self,
        instruction: Instruction,
        registers: Vec<Register>,
    ) -> Lowered<Vec<Register>> {
        let has_no_value = registers.is_empty() && instruction.op == Op::ExtInst;
        let is_exempt =
            instruction.ty == NO_ID || has_no_value || self.texel_pointers.contains(&instruction.result);
        if !is_exempt && registers.len() != self.scalars(instruction.ty)? {
            return Err(Malformed("a result has the wrong type"));
        }
        Ok(registers)
    }

    /// Which of a composite's registers the indices lead to.
    fn part(&mut self, composite: Id, indices: &[u32]) -> Lowered<Range<usize>> {
        let (mut ty, mut start) = (self.module.type_of(composite), 0);
        self.scalars(ty)?;
        for &index in indices {
            match &self.layouts.of(self.module, Placed::packed(ty))?.shape {
                Shape::Sequence { element, length, .. } if index < *length => {
                    ty = element.ty;
                    start += index as usize * self.scalars(ty)?;
                }
                Shape::Struct(members) if (index as usize) < members.len() => {
                    for (earlier, _) in &members[..index as usize] {
                        start += self.scalars(earlier.ty)?;
                    }
                    ty = members[index as usize].0.ty;
                }
                _ => return Err(Malformed("an index is outside its composite")),
            }
        }
        Ok(start..start + self.scalars(ty)?)
    }
}
