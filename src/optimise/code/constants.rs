//! Constants and undefined values. Equal constants have one id.

use ::spirv::Op;

use super::NewCode;
use crate::reflection::Scalar;
use crate::spirv::eval;
use crate::spirv::ir::{Id, Instruction, NO_ID};

impl NewCode<'_> {
    pub(in crate::optimise) fn is_constant(&self, value: Id) -> bool {
        self.facts(value).is_constant
    }

    pub(in crate::optimise) fn is_undefined(&self, value: Id) -> bool {
        self.module.parts_of(value).0 == Op::Undef
    }

    pub(in crate::optimise) fn undefined(&mut self, ty: Id) -> Id {
        self.module.intern(Op::Undef, ty, &[])
    }

    pub(super) fn intern_constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let constant = self.module.intern(op, ty, operands);
        self.facts_mut(constant).is_constant = true;
        constant
    }

    /// The id that stands for one of the front end's globals. `members` are those for its operands, if it has any.
    pub(in crate::optimise) fn import_constant(&mut self, global: Instruction, members: &[Id]) -> Id {
        match global.op {
            Op::Constant | Op::ConstantTrue | Op::ConstantFalse => {
                self.intern_constant(global.op, global.ty, global.operands)
            }
            Op::ConstantComposite if members.iter().all(|member| self.is_constant(*member)) => {
                self.intern_constant(global.op, global.ty, members)
            }
            Op::ConstantNull => self.zero(global.ty),
            _ => global.result,
        }
    }

    pub(super) fn zero(&mut self, ty: Id) -> Id {
        if self.input.contents(ty).has_resource {
            // DXC returns such a value from the end of a function that should have returned before.
            return self.undefined(ty);
        }
        if self.module.number_type(ty).is_some()
            && let Some(zero) = self.constant_from_bits(ty, &mut std::iter::repeat(0))
        {
            return zero;
        }
        self.intern_constant(Op::ConstantNull, ty, &[])
    }

    pub(in crate::optimise) fn boolean(&mut self, value: bool) -> Id {
        let ty = self.module.intern_type(Op::TypeBool, &[]);
        self.intern_constant(if value { Op::ConstantTrue } else { Op::ConstantFalse }, ty, &[])
    }

    pub(in crate::optimise) fn uint(&mut self, value: u32) -> Id {
        let ty = self.module.intern_type(Op::TypeInt, &[32, 0]);
        self.intern_constant(Op::Constant, ty, &[value])
    }

    /// The bits of a scalar constant, in the form that `spirv::eval` takes.
    pub(in crate::optimise) fn bits(&self, value: Id) -> Option<u64> {
        let definition = self.module.definition(value)?;
        match definition.parts() {
            (Op::ConstantFalse, _) => Some(0),
            (Op::ConstantTrue, _) => Some(1),
            (Op::Constant, &[low, high]) => Some(u64::from(high) << 32 | u64::from(low)),
            (Op::Constant, &[word]) if word >> 31 == 0 => Some(word.into()),
            // A narrow signed number is extended to a whole word.
            (Op::Constant, &[word]) => {
                Some(u64::from(word) & eval::low_bits(eval::width(self.module.scalar_type(definition.ty)?)))
            }
            _ => None,
        }
    }

    /// A constant index. One that is too large for any composite gives `u32::MAX`.
    pub(in crate::optimise) fn constant_index(&self, index: Id) -> Option<u32> {
        Some(u32::try_from(self.bits(index)?).unwrap_or(u32::MAX))
    }

    /// The bits of each scalar in a constant.
    pub(super) fn scalars(&self, value: Id) -> Option<Vec<u64>> {
        let (Op::ConstantComposite, members) = self.module.parts_of(value) else {
            return Some(vec![self.bits(value)?]);
        };
        let mut scalars = Vec::with_capacity(members.len());
        for &member in members {
            match self.bits(member) {
                Some(bits) => scalars.push(bits),
                None => scalars.extend(self.scalars(member)?),
            }
        }
        Some(scalars)
    }

    /// The bits of a scalar constant, or those that every component of a constant vector has.
    pub(super) fn uniform_bits(&self, value: Id) -> Option<u64> {
        match self.module.parts_of(value) {
            (Op::ConstantComposite, [first, rest @ ..]) if rest.iter().all(|member| member == first) => {
                self.bits(*first)
            }
            _ => self.bits(value),
        }
    }

    pub(super) fn constant_from_bits(
        &mut self,
        ty: Id,
        scalars: &mut impl Iterator<Item = u64>,
    ) -> Option<Id> {
        let Some(scalar) = self.module.scalar_type(ty) else {
            let mut members = vec![NO_ID; self.module.member_count(ty)? as usize];
            for (index, member) in (0..).zip(&mut members) {
                *member = self.constant_from_bits(self.module.member_type(ty, index)?, scalars)?;
            }
            return Some(self.intern_constant(Op::ConstantComposite, ty, &members));
        };
        let (bits, width) = (scalars.next()?, eval::width(scalar));
        let extended = if scalar.is_signed() { eval::sign_extend(bits, width) as u64 } else { bits };
        let words = [extended as u32, (extended >> 32) as u32];
        Some(match scalar {
            Scalar::Bool => self.boolean(bits != 0),
            _ => self.intern_constant(Op::Constant, ty, &words[..width.div_ceil(32) as usize]),
        })
    }
}
