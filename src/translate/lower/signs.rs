//! In SPIR-V an instruction says whether it is signed, and in naga its operands' types do. This makes them agree.

use std::ops::Range;

use ::spirv::{GlslStd450Op, Op};

use super::{Unsupported, rewrite};
use crate::reflection::Scalar;
use crate::spirv::ir::{Builder, Change, Instruction, Module};

/// The sign that some of an instruction's operands and its result must have.
struct SignRule {
    /// `None` stands for the sign that the first of those operands has.
    is_signed: Option<bool>,
    operands: Range<usize>,
}

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    rewrite(module, |builder, instruction| match sign_rule(instruction) {
        Some(rule) => apply(builder, instruction, rule),
        None => Ok(Change::Keep),
    })
}

fn sign_rule(instruction: Instruction) -> Option<SignRule> {
    use GlslStd450Op::*;
    let end = instruction.operands.len();
    let (is_signed, operands) = match instruction.parts() {
        (Op::SDiv | Op::SRem | Op::SNegate | Op::SConvert | Op::ConvertSToF, _) => (Some(true), 0..end),
        (Op::UDiv | Op::UMod | Op::UConvert | Op::ConvertUToF, _) => (Some(false), 0..end),
        (Op::ConvertFToS, _) => (Some(true), 0..0),
        (Op::ShiftRightArithmetic | Op::BitFieldSExtract, _) => (Some(true), 0..1),
        (Op::ShiftRightLogical | Op::BitFieldUExtract, _) => (Some(false), 0..1),
        (Op::ShiftLeftLogical | Op::BitCount | Op::BitReverse, _) => (None, 0..1),
        (Op::GroupNonUniformSMin | Op::GroupNonUniformSMax, _) => (Some(true), 2..3),
        (Op::GroupNonUniformUMin | Op::GroupNonUniformUMax, _) => (Some(false), 2..3),
        (Op::ExtInst, &[_, function, _, ..]) => match GlslStd450Op::from_u32(function)? {
            SAbs | SSign | SMin | SMax | SClamp | FindSMsb => (Some(true), 2..end),
            UMin | UMax | UClamp | FindUMsb => (Some(false), 2..end),
            FindILsb => (None, 2..end),
            _ => return None,
        },
        _ => return None,
    };
    Some(SignRule { is_signed, operands })
}

fn apply(builder: &mut Builder, instruction: Instruction, rule: SignRule) -> Result<Change, Unsupported> {
    let result = builder.number_type_of(instruction.result)?;
    let is_signed = match rule.is_signed {
        Some(is_signed) => is_signed,
        None => builder.number_type_of(instruction.operands[rule.operands.start])?.scalar.is_signed(),
    };
    let mut operands = instruction.operands.to_vec();
    for operand in &mut operands[rule.operands] {
        let scalar = with_sign(builder.number_type_of(*operand)?.scalar, is_signed);
        *operand = builder.bitcast(*operand, scalar)?;
    }
    let value =
        builder.compute(instruction.op, result.with_scalar(with_sign(result.scalar, is_signed)), &operands);
    Ok(Change::Replace(builder.bitcast(value, result.scalar)?))
}

/// A type that is no integer stays as it is.
fn with_sign(scalar: Scalar, is_signed: bool) -> Scalar {
    use Scalar::*;
    let pair = [[U8, I8], [U16, I16], [U32, I32], [U64, I64]].into_iter().find(|pair| pair.contains(&scalar));
    pair.map_or(scalar, |pair| pair[usize::from(is_signed)])
}
