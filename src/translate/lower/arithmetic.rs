//! Spells out the arithmetic that WGSL lacks, or that naga would translate into something else.

use std::collections::HashSet;

use ::spirv::{GlslStd450Op, Op};

use super::Unsupported;
use super::editor::{BOOL, Change, Editor, Id, Inst, Shape, UINT};
use crate::reflection::Scalar;

const INFINITY: u32 = f32::INFINITY.to_bits();

pub(super) fn lower(editor: &mut Editor) -> Result<(), Unsupported> {
    let constants = take_constants_that_are_not_finite(editor);
    let from_bits = match constants.is_empty() {
        true => 0,
        false => from_bits_function(editor)?,
    };
    let mut starts_function = false;
    editor.rewrite(|editor, inst| {
        match inst.parts() {
            (Op::Function, _) => starts_function = true,
            (Op::FunctionParameter | Op::Label | Op::Variable, _) => {}
            _ if std::mem::take(&mut starts_function) => {
                constants.iter().for_each(|constant| compute_constant(editor, constant, from_bits))
            }
            _ => {}
        }
        Ok(match inst.parts() {
            (Op::IsNan | Op::IsInf, &[_, _, value]) => classify(editor, inst.op, value)?,
            // WGSL's `&&` and `||` take no vectors.
            (Op::LogicalAnd, &[ty, _, left, right]) if editor.shape_of(left)?.len > 1 => {
                Change::Value(editor.emit(Op::Select, ty, &[left, right, left]))
            }
            (Op::LogicalOr, &[ty, _, left, right]) if editor.shape_of(left)?.len > 1 => {
                Change::Value(editor.emit(Op::Select, ty, &[left, left, right]))
            }
            (Op::ExtInst, &[_, _, _, function, value])
                if function == GlslStd450Op::Normalize as u32 && editor.shape_of(value)?.len == 1 =>
            {
                Change::Value(editor.standard(GlslStd450Op::FSign, editor.shape_of(value)?, &[value]))
            }
            (Op::SMod, &[_, _, dividend, divisor]) => {
                Change::Value(modulo(editor, inst.operands[0], dividend, divisor)?)
            }
            (op, &[ty, _, left, right]) if let Some(opposite) = ordered_opposite(op) => {
                let opposite = editor.emit(opposite, ty, &[left, right]);
                Change::Value(editor.emit(Op::LogicalNot, ty, &[opposite]))
            }
            _ => Change::Keep,
        })
    })
}

/// naga takes an unordered comparison for the ordered one, which differs for NaN.
fn ordered_opposite(op: Op) -> Option<Op> {
    Some(match op {
        Op::FUnordLessThan => Op::FOrdGreaterThanEqual,
        Op::FUnordLessThanEqual => Op::FOrdGreaterThan,
        Op::FUnordGreaterThan => Op::FOrdLessThanEqual,
        Op::FUnordGreaterThanEqual => Op::FOrdLessThan,
        Op::FUnordNotEqual => Op::FOrdEqual,
        _ => return None,
    })
}

/// By the bits, which no compiler's fast maths can assume away.
fn classify(editor: &mut Editor, op: Op, mut value: Id) -> Result<Change, Unsupported> {
    let Shape { scalar, len } = editor.shape_of(value)?;
    match scalar {
        Scalar::F64 => return Ok(Change::Keep),
        Scalar::F16 => value = editor.compute(Op::FConvert, Shape { scalar: Scalar::F32, len }, &[value]),
        _ => {}
    }
    let words = Shape { len, ..UINT };
    let operands = [editor.cast(value, Scalar::U32)?, editor.number(words, u32::MAX >> 1)];
    let operands = [editor.compute(Op::BitwiseAnd, words, &operands), editor.number(words, INFINITY)];
    let comparison = if op == Op::IsNan { Op::UGreaterThan } else { Op::IEqual };
    Ok(Change::Value(editor.compute(comparison, Shape { len, ..BOOL }, &operands)))
}

/// The remainder with the divisor's sign. naga goes through floats for it, and loses digits.
fn modulo(editor: &mut Editor, ty: Id, dividend: Id, divisor: Id) -> Result<Id, Unsupported> {
    let shape = editor.shape_of(divisor)?;
    let (zero, flags) = (editor.number(shape, 0), Shape { len: shape.len, ..BOOL });
    let remainder = editor.emit(Op::SRem, ty, &[dividend, divisor]);
    let signs = editor.emit(Op::BitwiseXor, ty, &[remainder, divisor]);
    let differs = editor.compute(Op::SLessThan, flags, &[signs, zero]);
    let is_zero = editor.compute(Op::IEqual, flags, &[remainder, zero]);
    let wrapped = editor.emit(Op::IAdd, ty, &[remainder, divisor]);
    let wrapped = editor.emit(Op::Select, ty, &[is_zero, remainder, wrapped]);
    Ok(editor.emit(Op::Select, ty, &[differs, wrapped, remainder]))
}

/// WGSL has no constant that is infinite or NaN, so every function computes these, and those made of them.
fn take_constants_that_are_not_finite(editor: &mut Editor) -> Vec<Inst> {
    let mut taken = HashSet::new();
    let mut globals = std::mem::take(&mut editor.globals);
    let constants = globals.extract_if(.., |inst| {
        let is_taken = match inst.parts() {
            (Op::Constant, &[ty, _, bits]) => {
                widened(editor, ty, bits).is_some_and(|bits| bits & INFINITY == INFINITY)
            }
            (Op::ConstantComposite, [_, _, parts @ ..]) => parts.iter().any(|part| taken.contains(part)),
            _ => false,
        };
        is_taken && taken.insert(inst.defined())
    });
    let constants = constants.collect();
    editor.globals = globals;
    constants
}

/// A float's bits as an `f32`, which are right if it is not finite.
fn widened(editor: &Editor, ty: Id, bits: u32) -> Option<u32> {
    match editor.shape(ty)?.scalar {
        Scalar::F32 => Some(bits),
        Scalar::F16 if bits & 0x7c00 == 0x7c00 => {
            Some((bits & 0x8000) << 16 | INFINITY | (bits & 0x3ff) << 13)
        }
        _ => None,
    }
}

/// A call is not a constant expression.
fn from_bits_function(editor: &mut Editor) -> Result<Id, Unsupported> {
    let (float, uint) = (editor.ty(Shape { scalar: Scalar::F32, len: 1 }), editor.ty(UINT));
    editor.function("float_from_bits", Some(float), &[("bits", uint)], |editor, bits| {
        editor.cast(bits[0], Scalar::F32).map(Some)
    })
}

fn compute_constant(editor: &mut Editor, constant: &Inst, from_bits: Id) {
    let (Op::Constant, &[ty, id, bits]) = constant.parts() else {
        return editor.put(Op::CompositeConstruct, &constant.operands);
    };
    let bits = editor.uint(widened(editor, ty, bits).unwrap_or(bits));
    let value = editor.call(from_bits, &[bits]).unwrap_or(0);
    editor.put(if editor.type_of(value) == ty { Op::CopyObject } else { Op::FConvert }, &[ty, id, value]);
}
