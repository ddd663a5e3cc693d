//! Finds a result without a new instruction: from constants, or by an identity that holds for every input.
//!
//! No identity on floats is here. Even `x * 1` and `x + 0` change some values, and a driver removes them itself.

use ::spirv::Op;

use super::NewCode;
use crate::optimise::Fallback;
use crate::optimise::input::ValueHints;
use crate::spirv::eval;
use crate::spirv::ir::{Id, Instruction};

impl NewCode<'_> {
    /// The result of a pure instruction whose operands are values of the new code.
    pub(in crate::optimise) fn compute(
        &mut self,
        instruction: Instruction,
        hints: ValueHints,
    ) -> Result<Id, Fallback> {
        if let Some(constant) = self.evaluate(instruction) {
            return Ok(constant);
        }
        let ty = instruction.ty;
        match instruction.parts() {
            (Op::VectorExtractDynamic, &[vector, index]) if let Some(index) = self.constant_index(index) => {
                return self.extract(vector, index);
            }
            (Op::VectorInsertDynamic, &[vector, value, index])
                if let Some(index) = self.constant_index(index) =>
            {
                return self.insert(vector, &[index], value);
            }
            (Op::Select, &[condition, yes, no])
                if self.is_constant(condition)
                    && let Some(conditions @ [_, _, ..]) = self.scalars(condition).as_deref() =>
            {
                let len = conditions.len() as u32;
                let picks =
                    (0..).zip(conditions).map(|(index, &is_yes)| index + len * u32::from(is_yes == 0));
                return self.shuffle(ty, [yes, no], &picks.collect::<Vec<_>>());
            }
            // No unsigned number is below 0.
            (Op::ULessThan | Op::UGreaterThanEqual, &[_, bound]) if self.uniform_bits(bound) == Some(0) => {
                let answer = u64::from(instruction.op == Op::UGreaterThanEqual);
                return self
                    .constant_from_bits(ty, &mut std::iter::repeat(answer))
                    .ok_or(Fallback::Malformed);
            }
            (Op::Bitcast, &[value]) if let (Op::Bitcast, &[original]) = self.module.parts_of(value) => {
                let original = self.resolve(original);
                if self.module.type_of(original) == ty {
                    return Ok(original);
                }
            }
            _ => {}
        }
        Ok(match self.identity(instruction).or_else(|| self.cancellation(instruction)) {
            Some(value) if self.module.type_of(value) == ty => value,
            _ => self.pure(instruction.op, ty, instruction.operands, hints),
        })
    }

    fn evaluate(&mut self, instruction: Instruction) -> Option<Id> {
        let values = match instruction.parts() {
            (Op::ExtInst, [_, _, values @ ..]) | (_, values) => values,
        };
        if !values.iter().all(|value| self.is_constant(*value)) {
            return None;
        }
        let is_exact = |ty: Id| self.module.number_type(ty).is_some_and(|number| !number.scalar.is_float());
        let mut types = values.iter().map(|value| self.module.type_of(*value)).chain([instruction.ty]);
        if !self.input.can_fold_floats && !types.all(is_exact) {
            return None;
        }
        let scalars = eval::fold(&self.module, instruction, |value| self.scalars(value))?;
        self.constant_from_bits(instruction.ty, &mut scalars.into_iter())
    }

    /// The `a` of an integer sum that adds and subtracts the same `b`, such as `(a - b) + b`.
    fn cancellation(&self, instruction: Instruction) -> Option<Id> {
        let (op @ (Op::IAdd | Op::ISub), &[left, right]) = instruction.parts() else { return None };
        match (op, self.module.parts_of(left), self.module.parts_of(right)) {
            (Op::IAdd, (Op::ISub, &[a, b]), _) | (Op::ISub, (Op::IAdd, &[a, b]), _) if b == right => Some(a),
            (Op::ISub, (Op::IAdd, &[b, a]), _) if b == right => Some(a),
            (Op::IAdd, _, (Op::ISub, &[a, b])) if b == left => Some(a),
            _ => None,
        }
        .map(|a| self.resolve(a))
    }

    /// An operand that is the result, or a value that an operand was made from.
    fn identity(&self, instruction: Instruction) -> Option<Id> {
        let is = |value: Id, bits: u64| self.is_constant(value) && self.uniform_bits(value) == Some(bits);
        match instruction.parts() {
            (Op::Bitcast, &[value]) => Some(value),
            (Op::LogicalNot | Op::Not | Op::SNegate, &[value]) => match self.module.parts_of(value) {
                (inner, &[original]) if inner == instruction.op => Some(self.resolve(original)),
                _ => None,
            },
            (Op::Select, &[condition, yes, no]) if yes == no || is(condition, 1) => Some(yes),
            (Op::Select, &[condition, _, no]) if is(condition, 0) => Some(no),
            (op, &[left, right]) => {
                // An operand that is `neutral` gives the other one, and one that is `absorbing` gives itself.
                let (neutral, absorbing, commutes) = match op {
                    Op::IAdd | Op::BitwiseOr | Op::BitwiseXor => (Some(0), None, true),
                    Op::ISub | Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                        (Some(0), None, false)
                    }
                    Op::IMul | Op::LogicalAnd => (Some(1), Some(0), true),
                    Op::LogicalOr => (Some(0), Some(1), true),
                    Op::UDiv | Op::SDiv => (Some(1), None, false),
                    Op::BitwiseAnd => (None, Some(0), true),
                    _ => return None,
                };
                for (value, constant) in
                    [(left, right), (right, left)].into_iter().take(1 + usize::from(commutes))
                {
                    if neutral.is_some_and(|bits| is(constant, bits)) {
                        return Some(value);
                    }
                    if absorbing.is_some_and(|bits| is(constant, bits)) {
                        return Some(constant);
                    }
                }
                None
            }
            _ => None,
        }
    }
}
