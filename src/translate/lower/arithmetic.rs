//! Spells out the arithmetic that WGSL lacks, or that naga would translate into something else.

use ::spirv::{GlslStd450Op, Op};

use super::{Unsupported, rewrite};
use crate::reflection::Scalar;
use crate::spirv::ir::{
    Builder, Change, Id, Instruction, InstructionHandle, Module, NO_ID, NumberType, Section,
};

const INFINITY: u32 = f32::INFINITY.to_bits();

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    let mut constants = NonFiniteConstants::take_from(module);
    rewrite(module, |builder, instruction| {
        // A function's variables must come before its other instructions.
        if instruction.op != Op::Variable {
            constants.define_in_function(builder)?;
        }
        let ty = instruction.ty;
        let value = match instruction.parts() {
            (Op::IsNan | Op::IsInf, &[value]) => return classify_float(builder, instruction.op, value),
            // WGSL's `&&` and `||` take no vectors.
            (Op::LogicalAnd, &[left, right]) if builder.number_type_of(left)?.len > 1 => {
                builder.emit(Op::Select, ty, &[left, right, left])
            }
            (Op::LogicalOr, &[left, right]) if builder.number_type_of(left)?.len > 1 => {
                builder.emit(Op::Select, ty, &[left, left, right])
            }
            // WGSL's `normalize` takes no scalar.
            (Op::ExtInst, &[_, function, value])
                if function == GlslStd450Op::Normalize as u32
                    && let float @ NumberType { len: 1, .. } = builder.number_type_of(value)? =>
            {
                builder.compute_glsl(GlslStd450Op::FSign, float, &[value])
            }
            (Op::SMod, &[dividend, divisor]) => modulo(builder, ty, dividend, divisor)?,
            (op, &[left, right]) if let Some(opposite) = ordered_opposite(op) => {
                let opposite = builder.emit(opposite, ty, &[left, right]);
                builder.emit(Op::LogicalNot, ty, &[opposite])
            }
            _ => return Ok(Change::Keep),
        };
        Ok(Change::Replace(value))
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

/// Tests for NaN or infinity by the bits, which no compiler's fast maths can assume away.
fn classify_float(builder: &mut Builder, op: Op, value: Id) -> Result<Change, Unsupported> {
    let float = builder.number_type_of(value)?;
    if float.scalar == Scalar::F64 {
        return Ok(Change::Keep);
    }
    let value = builder.change_scalar(Op::FConvert, value, Scalar::F32)?;
    let words = float.with_scalar(Scalar::U32);
    let (bits, without_sign) = (builder.bitcast(value, Scalar::U32)?, builder.splat(words, u32::MAX >> 1));
    let magnitude = builder.compute(Op::BitwiseAnd, words, &[bits, without_sign]);
    let infinity = builder.splat(words, INFINITY);
    let comparison = if op == Op::IsNan { Op::UGreaterThan } else { Op::IEqual };
    Ok(Change::Replace(builder.compute(comparison, float.with_scalar(Scalar::Bool), &[magnitude, infinity])))
}

/// The remainder with the divisor's sign. naga goes through floats for it, and loses digits.
fn modulo(builder: &mut Builder, ty: Id, dividend: Id, divisor: Id) -> Result<Id, Unsupported> {
    let integer = builder.number_type_of(divisor)?;
    let (zero, flags) = (builder.splat(integer, 0), integer.with_scalar(Scalar::Bool));
    let remainder = builder.emit(Op::SRem, ty, &[dividend, divisor]);
    let signs = builder.emit(Op::BitwiseXor, ty, &[remainder, divisor]);
    let signs_differ = builder.compute(Op::SLessThan, flags, &[signs, zero]);
    let is_zero = builder.compute(Op::IEqual, flags, &[remainder, zero]);
    let wrapped = builder.emit(Op::IAdd, ty, &[remainder, divisor]);
    let wrapped = builder.emit(Op::Select, ty, &[is_zero, remainder, wrapped]);
    Ok(builder.emit(Op::Select, ty, &[signs_differ, wrapped, remainder]))
}

/// WGSL has no constant that is infinite or NaN. Every function computes these, and the composites that hold any.
///
/// Each function defines them under their old ids, which naga allows.
struct NonFiniteConstants {
    constants: Vec<InstructionHandle>,
    /// The function that makes a float of its bits. A call is never a constant expression.
    from_bits: Option<Id>,
    /// The function in which they were defined last.
    latest_function: Id,
}

impl NonFiniteConstants {
    fn take_from(module: &mut Module) -> Self {
        let (mut constants, mut ids) = (Vec::new(), Vec::new());
        module.retain(Section::Globals, |module, global| {
            let is_taken = non_finite_bits(module, global).is_some()
                || global.op == Op::ConstantComposite
                    && global.operands.iter().any(|part| ids.contains(part));
            if is_taken {
                constants.push(global.handle);
                ids.push(global.result);
            }
            !is_taken
        });
        Self { constants, from_bits: None, latest_function: NO_ID }
    }

    /// Defines the constants here, unless the builder's function has them already.
    fn define_in_function(&mut self, builder: &mut Builder) -> Result<(), Unsupported> {
        if self.constants.is_empty() || self.latest_function == builder.current_function() {
            return Ok(());
        }
        self.latest_function = builder.current_function();
        let from_bits = match self.from_bits {
            Some(function) => function,
            None => *self.from_bits.insert(add_from_bits_function(builder)?),
        };
        for &handle in &self.constants {
            let constant = builder.instruction(handle);
            let (result, ty) = (constant.result, constant.ty);
            let Some(bits) = non_finite_bits(builder, constant) else {
                let parts = constant.operands.to_vec();
                builder.emit_as(result, Op::CompositeConstruct, ty, &parts);
                continue;
            };
            let bits = builder.uint(bits);
            let float = builder.call(from_bits, &[bits]).unwrap_or(NO_ID);
            let conversion = if builder.type_of(float) == ty { Op::CopyObject } else { Op::FConvert };
            builder.emit_as(result, conversion, ty, &[float]);
        }
        Ok(())
    }
}

/// The bits, as an `f32`, of a scalar constant that is infinite or NaN.
fn non_finite_bits(module: &Module, constant: Instruction) -> Option<u32> {
    const HALF_INFINITY: u32 = 0x7c00;
    let (Op::Constant, &[bits]) = constant.parts() else { return None };
    match module.scalar_type(constant.ty)? {
        Scalar::F32 if bits & INFINITY == INFINITY => Some(bits),
        Scalar::F16 if bits & HALF_INFINITY == HALF_INFINITY => {
            Some((bits & 0x8000) << 16 | INFINITY | (bits & 0x3ff) << 13)
        }
        _ => None,
    }
}

fn add_from_bits_function(builder: &mut Builder) -> Result<Id, Unsupported> {
    let (float, uint) =
        (builder.intern_number_type(NumberType::FLOAT), builder.intern_number_type(NumberType::UINT));
    builder.add_function("float_from_bits", Some(float), &[("bits", uint)], |builder, parameters| {
        Ok(Some(builder.bitcast(parameters[0], Scalar::F32)?))
    })
}
