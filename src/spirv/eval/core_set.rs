//! Spells SPIR-V's core instructions as scalar operations.

use ::spirv::Op;

use super::expander::Reading::{self, AsDeclared, Signed, Unsigned};
use super::expander::{Components, Expander};
use super::{Machine, Primitive as P, width};
use crate::reflection::Scalar;
use crate::spirv::ir::Id;

pub(super) fn expand<M: Machine>(e: &mut Expander<M>, op: Op, ty: Id, ids: &[Id]) -> Option<Vec<M::Value>> {
    if let Some((primitive, reading)) = binary_primitive(op) {
        return e.direct::<2>(ids, primitive, reading);
    }
    if let Some(comparison) = Comparison::of(op) {
        return e.each(ids, |e, scalar, [a, b]| {
            let arguments = if comparison.is_swapped { [b, a] } else { [a, b] };
            let test = e.apply(comparison.primitive, comparison.reading.of(scalar), arguments);
            if comparison.is_negated { e.not(Scalar::Bool, test) } else { test }
        });
    }
    let result = e.module.number_type(ty).map(|number| number.scalar);
    match (op, ids) {
        (Op::FNegate | Op::SNegate, _) => e.each(ids, |e, scalar, [a]| e.negate(scalar, a)),
        (Op::Not | Op::LogicalNot, _) => e.each(ids, |e, scalar, [a]| e.not(scalar, a)),
        (Op::IsNan, _) => e.direct::<1>(ids, P::IsNan, AsDeclared),
        (Op::IsInf, _) => e.direct::<1>(ids, P::IsInfinite, AsDeclared),
        (Op::BitCount, _) => e.direct::<1>(ids, P::BitCount, Unsigned),
        (Op::BitReverse, _) => e.direct::<1>(ids, P::BitReverse, Unsigned),
        (Op::FConvert, _) => convert(e, ids, AsDeclared, result?),
        (Op::ConvertFToS, _) => convert(e, ids, AsDeclared, Signed.of(result?)),
        (Op::ConvertFToU, _) => convert(e, ids, AsDeclared, Unsigned.of(result?)),
        (Op::SConvert | Op::ConvertSToF, _) => convert(e, ids, Signed, result?),
        (Op::UConvert | Op::ConvertUToF, _) => convert(e, ids, Unsigned, result?),
        (Op::Bitcast, &[value]) => bitcast(e, value, result?),
        (Op::Select, &[test, yes, no]) => {
            // The two values may be of any type, so they are not read as numbers.
            let (tests, yes, no) =
                (e.components(test)?.values, e.machine.operand(yes)?, e.machine.operand(no)?);
            let mut results = Vec::new();
            for (index, (&yes, &no)) in yes.iter().zip(&no).enumerate() {
                results.push(e.select(*tests.get(index).unwrap_or(&tests[0]), yes, no));
            }
            Some(results)
        }
        (Op::Any | Op::All, &[vector]) => {
            let values = e.components(vector)?.values;
            Some(vec![e.reduce(if op == Op::Any { P::Or } else { P::And }, Scalar::Bool, &values)])
        }
        (Op::BitFieldInsert, _) => e.each(ids, |e, scalar, [base, insert, offset, count]| {
            let bits = e.apply(P::LowBits, scalar, [count]);
            let field = e.apply(P::ShiftLeft, scalar, [bits, offset]);
            let (shifted, outside) = (e.apply(P::ShiftLeft, scalar, [insert, offset]), e.not(scalar, field));
            let parts = [e.apply(P::And, scalar, [shifted, field]), e.apply(P::And, scalar, [base, outside])];
            e.apply(P::Or, scalar, parts)
        }),
        (Op::BitFieldUExtract | Op::BitFieldSExtract, _) => e.each(ids, |e, scalar, arguments| {
            extract_field(e, Unsigned.of(scalar), arguments, op == Op::BitFieldSExtract)
        }),
        (Op::VectorExtractDynamic, &[vector, index]) => {
            let (values, index) = (e.components(vector)?.values, e.components(index)?.values[0]);
            // An index out of range gives 0, as a stray read of memory does.
            let mut chosen = e.machine.constant(0);
            for (position, &value) in (0..).zip(&values) {
                let is_here = e.with_bits(P::Equal, Scalar::U64, index, position);
                chosen = e.select(is_here, value, chosen);
            }
            Some(vec![chosen])
        }
        (Op::VectorInsertDynamic, _) => {
            let [mut vector, inserted, index] = e.matching(ids)?;
            for (position, value) in (0..).zip(&mut vector.values) {
                let is_here = e.with_bits(P::Equal, Scalar::U64, index.values[0], position);
                *value = e.select(is_here, inserted.values[0], *value);
            }
            Some(vector.values)
        }
        (Op::Dot, _) => {
            let [left, right] = e.matching(ids)?;
            Some(vec![e.dot(left.scalar, &left.values, &right.values)])
        }
        (Op::SDot | Op::UDot | Op::SUDot, &[left, right, ..]) => {
            let left = widen(e, left, if op == Op::UDot { Unsigned } else { Signed }, result?)?;
            let right = widen(e, right, if op == Op::SDot { Signed } else { Unsigned }, result?)?;
            Some(vec![e.dot(result?, &left, &right)])
        }
        (Op::Transpose, &[matrix]) => Some(rows_of(&e.components(matrix)?).concat()),
        (Op::MatrixTimesVector | Op::MatrixTimesMatrix, &[left, right]) => {
            let (left, right) = (e.components(left)?, e.components(right)?);
            Some(multiply(e, &rows_of(&left), &right))
        }
        (Op::VectorTimesMatrix, &[vector, matrix]) => {
            let (vector, matrix) = (e.components(vector)?, e.components(matrix)?);
            Some(multiply(e, &[vector.values], &matrix))
        }
        (Op::OuterProduct, &[left, right]) => {
            let (left, right) = (e.components(left)?, e.components(right)?);
            Some(multiply(e, &rows_of(&left), &Components { rows: 1, ..right }))
        }
        (Op::IAddCarry | Op::ISubBorrow, _) => {
            let mut results =
                e.direct::<2>(ids, if op == Op::IAddCarry { P::Add } else { P::Subtract }, Unsigned)?;
            results.extend(e.each(ids, |e, scalar, [a, b]| {
                let room = if op == Op::IAddCarry { e.not(scalar, a) } else { a };
                e.apply(P::Less, Unsigned.of(scalar), [room, b])
            })?);
            Some(results)
        }
        (Op::UMulExtended | Op::SMulExtended, &[first, _]) if width(e.components(first)?.scalar) < 64 => {
            let reading = if op == Op::UMulExtended { Unsigned } else { Signed };
            let mut results = e.direct::<2>(ids, P::Multiply, reading)?;
            results.extend(e.each(ids, |e, scalar, factors: [_; 2]| {
                let wide = factors.map(|factor| e.convert(reading.of(scalar), Scalar::U64, factor));
                let product = e.apply(P::Multiply, Scalar::U64, wide);
                e.unpack(product, 2, width(scalar))[1]
            })?);
            Some(results)
        }
        _ => None,
    }
}

fn binary_primitive(op: Op) -> Option<(P, Reading)> {
    Some(match op {
        Op::IAdd | Op::FAdd => (P::Add, AsDeclared),
        Op::ISub | Op::FSub => (P::Subtract, AsDeclared),
        Op::IMul | Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => (P::Multiply, AsDeclared),
        Op::FDiv => (P::Divide, AsDeclared),
        Op::SDiv => (P::Divide, Signed),
        Op::UDiv => (P::Divide, Unsigned),
        Op::FRem => (P::Remainder, AsDeclared),
        Op::SRem => (P::Remainder, Signed),
        Op::FMod => (P::Modulo, AsDeclared),
        Op::SMod => (P::Modulo, Signed),
        Op::UMod => (P::Modulo, Unsigned),
        Op::BitwiseAnd | Op::LogicalAnd => (P::And, Unsigned),
        Op::BitwiseOr | Op::LogicalOr => (P::Or, Unsigned),
        Op::BitwiseXor => (P::Xor, Unsigned),
        Op::ShiftLeftLogical => (P::ShiftLeft, Unsigned),
        Op::ShiftRightLogical => (P::ShiftRight, Unsigned),
        Op::ShiftRightArithmetic => (P::ShiftRight, Signed),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Comparison {
    primitive: P,
    reading: Reading,
    is_swapped: bool,
    /// A comparison that is true for NaN is the negation of its opposite.
    is_negated: bool,
}

impl Comparison {
    fn of(op: Op) -> Option<Self> {
        let (primitive, reading, is_swapped, is_negated) = match op {
            Op::IEqual | Op::FOrdEqual | Op::LogicalEqual => (P::Equal, AsDeclared, false, false),
            Op::INotEqual | Op::FOrdNotEqual | Op::LogicalNotEqual => (P::NotEqual, AsDeclared, false, false),
            Op::ULessThan => (P::Less, Unsigned, false, false),
            Op::UGreaterThan => (P::Less, Unsigned, true, false),
            Op::ULessThanEqual => (P::LessOrEqual, Unsigned, false, false),
            Op::UGreaterThanEqual => (P::LessOrEqual, Unsigned, true, false),
            Op::SLessThan => (P::Less, Signed, false, false),
            Op::SGreaterThan => (P::Less, Signed, true, false),
            Op::SLessThanEqual => (P::LessOrEqual, Signed, false, false),
            Op::SGreaterThanEqual => (P::LessOrEqual, Signed, true, false),
            Op::FOrdLessThan => (P::Less, AsDeclared, false, false),
            Op::FOrdGreaterThan => (P::Less, AsDeclared, true, false),
            Op::FOrdLessThanEqual => (P::LessOrEqual, AsDeclared, false, false),
            Op::FOrdGreaterThanEqual => (P::LessOrEqual, AsDeclared, true, false),
            Op::FUnordEqual => (P::NotEqual, AsDeclared, false, true),
            Op::FUnordNotEqual => (P::Equal, AsDeclared, false, true),
            Op::FUnordLessThan => (P::LessOrEqual, AsDeclared, true, true),
            Op::FUnordGreaterThan => (P::LessOrEqual, AsDeclared, false, true),
            Op::FUnordLessThanEqual => (P::Less, AsDeclared, true, true),
            Op::FUnordGreaterThanEqual => (P::Less, AsDeclared, false, true),
            _ => return None,
        };
        Some(Self { primitive, reading, is_swapped, is_negated })
    }
}

fn convert<M: Machine>(
    e: &mut Expander<M>,
    ids: &[Id],
    reading: Reading,
    to: Scalar,
) -> Option<Vec<M::Value>> {
    e.each(ids, |e, from, [value]| e.convert(reading.of(from), to, value))
}

fn bitcast<M: Machine>(e: &mut Expander<M>, value: Id, to: Scalar) -> Option<Vec<M::Value>> {
    let Components { scalar, values, .. } = e.components(value)?;
    let (from, to) = (width(scalar), width(to));
    let mut results = Vec::new();
    if from > to {
        for value in values {
            results.extend(e.unpack(value, from / to, to));
        }
    } else {
        for fields in values.chunks((to / from) as usize) {
            results.push(e.pack(fields, from));
        }
    }
    Some(results)
}

fn extract_field<M: Machine>(
    e: &mut Expander<M>,
    scalar: Scalar,
    [base, offset, count]: [M::Value; 3],
    is_signed: bool,
) -> M::Value {
    let (shifted, bits) =
        (e.apply(P::ShiftRight, scalar, [base, offset]), e.apply(P::LowBits, scalar, [count]));
    let field = e.apply(P::And, scalar, [shifted, bits]);
    if !is_signed {
        return field;
    }
    // Flipping the field's top bit and then subtracting it extends the sign.
    let lower = e.with_bits(P::ShiftRight, scalar, bits, 1);
    let top = e.apply(P::Xor, scalar, [bits, lower]);
    let flipped = e.apply(P::Xor, scalar, [field, top]);
    e.apply(P::Subtract, scalar, [flipped, top])
}

/// An operand of an integer dot product, in the result's type. A scalar holds four bytes.
fn widen<M: Machine>(e: &mut Expander<M>, id: Id, reading: Reading, to: Scalar) -> Option<Vec<M::Value>> {
    let Components { mut scalar, mut values, .. } = e.components(id)?;
    if let [packed] = values[..] {
        (scalar, values) = (Scalar::U8, e.unpack(packed, 4, 8));
    }
    Some(values.into_iter().map(|value| e.convert(reading.of(scalar), to, value)).collect())
}

fn rows_of<V: Copy>(matrix: &Components<V>) -> Vec<Vec<V>> {
    let row = |first| matrix.values.iter().skip(first).step_by(matrix.rows).copied().collect();
    (0..matrix.rows).map(row).collect()
}

fn multiply<M: Machine>(
    e: &mut Expander<M>,
    left_rows: &[Vec<M::Value>],
    right: &Components<M::Value>,
) -> Vec<M::Value> {
    let mut results = Vec::new();
    for column in right.values.chunks(right.rows) {
        for row in left_rows {
            results.push(e.dot(right.scalar, row, column));
        }
    }
    results
}
