//! In SPIR-V an instruction says whether it is signed, and in naga its operands' types do. This makes them agree.

use ::spirv::{GlslStd450Op, Op};

use super::editor::{Change, Editor, Inst, Shape};
use super::{Unsupported, refuse};
use crate::reflection::Scalar;

/// What an instruction needs of its integer operands.
struct Need {
    /// `None` takes the sign of the first, to which the result must then be true.
    is_signed: Option<bool>,
    operands: std::ops::Range<usize>,
}

pub(super) fn lower(editor: &mut Editor) -> Result<(), Unsupported> {
    editor.rewrite(|editor, inst| {
        if let (Op::AtomicSMin | Op::AtomicSMax | Op::AtomicUMin | Op::AtomicUMax, [.., value]) = inst.parts()
            && editor.shape_of(*value)?.scalar.is_signed()
                != matches!(inst.op, Op::AtomicSMin | Op::AtomicSMax)
        {
            return refuse("an atomic minimum or maximum with another sign than its memory has");
        }
        need(inst).map_or(Ok(Change::Keep), |need| agree(editor, inst, need))
    })
}

fn need(inst: &Inst) -> Option<Need> {
    use GlslStd450Op::*;
    let all = inst.operands.len();
    let (is_signed, operands) = match inst.parts() {
        (Op::SDiv | Op::SRem | Op::SNegate | Op::SConvert | Op::ConvertSToF, _) => (Some(true), 2..all),
        (Op::UDiv | Op::UMod | Op::UConvert | Op::ConvertUToF, _) => (Some(false), 2..all),
        (Op::ConvertFToS, _) => (Some(true), 0..0),
        (Op::ShiftRightArithmetic | Op::BitFieldSExtract, _) => (Some(true), 2..3),
        (Op::ShiftRightLogical | Op::BitFieldUExtract, _) => (Some(false), 2..3),
        (Op::ShiftLeftLogical | Op::BitCount | Op::BitReverse, _) => (None, 2..3),
        (Op::GroupNonUniformSMin | Op::GroupNonUniformSMax, _) => (Some(true), 4..5),
        (Op::GroupNonUniformUMin | Op::GroupNonUniformUMax, _) => (Some(false), 4..5),
        (Op::ExtInst, &[_, _, _, function, ..]) => match GlslStd450Op::from_u32(function)? {
            SAbs | SSign | SMin | SMax | SClamp | FindSMsb => (Some(true), 4..all),
            UMin | UMax | UClamp | FindUMsb => (Some(false), 4..all),
            FindILsb => (None, 4..all),
            _ => return None,
        },
        _ => return None,
    };
    Some(Need { is_signed, operands })
}

fn agree(editor: &mut Editor, inst: &Inst, need: Need) -> Result<Change, Unsupported> {
    let result = editor.shape_of(inst.operands[1])?;
    let is_signed = need.is_signed.map_or_else(
        || editor.shape_of(inst.operands[need.operands.start]).map(|first| first.scalar.is_signed()),
        Ok,
    )?;
    let mut operands = inst.operands.clone();
    for operand in &mut operands[need.operands] {
        *operand = editor.cast(*operand, with_sign(editor.shape_of(*operand)?.scalar, is_signed))?;
    }
    let value = editor.compute(
        inst.op,
        Shape { scalar: with_sign(result.scalar, is_signed), ..result },
        &operands[2..],
    );
    Ok(Change::Value(editor.cast(value, result.scalar)?))
}

fn with_sign(scalar: Scalar, is_signed: bool) -> Scalar {
    use Scalar::*;
    let pair = [[U8, I8], [U16, I16], [U32, I32], [U64, I64]].into_iter().find(|pair| pair.contains(&scalar));
    pair.map_or(scalar, |pair| pair[usize::from(is_signed)])
}
