//! Spells the functions of `GLSL.std.450` as scalar operations.

use std::f64::consts::PI;

use ::spirv::GlslStd450Op as G;

use super::expander::Reading::{self, AsDeclared, Signed, Unsigned};
use super::expander::{Components, Expander};
use super::{Machine, Primitive as P, low_bits, width};
use crate::reflection::Scalar::{self, F16, F32, I8, I16, I32, U8, U16};
use crate::spirv::ir::Id;

pub(super) fn expand<M: Machine>(e: &mut Expander<M>, function: G, ids: &[Id]) -> Option<Vec<M::Value>> {
    if let Some((primitive, reading)) = unary_primitive(function) {
        return e.direct::<1>(ids, primitive, reading);
    }
    let reading = match function {
        G::SMin | G::SMax | G::SClamp => Signed,
        G::UMin | G::UMax | G::UClamp => Unsigned,
        _ => AsDeclared,
    };
    match function {
        G::FMin | G::NMin | G::SMin | G::UMin => e.direct::<2>(ids, P::Min, reading),
        G::FMax | G::NMax | G::SMax | G::UMax => e.direct::<2>(ids, P::Max, reading),
        G::FClamp | G::NClamp | G::SClamp | G::UClamp => e.each(ids, |e, scalar, [x, low, high]| {
            let raised = e.apply(P::Max, reading.of(scalar), [x, low]);
            e.apply(P::Min, reading.of(scalar), [raised, high])
        }),
        G::Atan2 => e.direct::<2>(ids, P::Atan2, AsDeclared),
        G::Pow => e.direct::<2>(ids, P::Pow, AsDeclared),
        G::Fma => e.direct::<3>(ids, P::FusedMultiplyAdd, AsDeclared),
        G::FAbs => e.each(ids, |e, scalar, [x]| abs(e, scalar, x)),
        G::SAbs => e.each(ids, |e, scalar, [x]| {
            let negated = e.negate(scalar, x);
            e.apply(P::Max, Signed.of(scalar), [x, negated])
        }),
        G::Fract => e.each(ids, |e, scalar, [x]| {
            let whole = e.apply(P::Floor, scalar, [x]);
            e.apply(P::Subtract, scalar, [x, whole])
        }),
        G::Radians => e.each(ids, |e, scalar, [x]| e.with_float(P::Multiply, scalar, x, PI / 180.0)),
        G::Degrees => e.each(ids, |e, scalar, [x]| e.with_float(P::Multiply, scalar, x, 180.0 / PI)),
        G::FMix => e.each(ids, |e, scalar, [x, y, share]| {
            let one = e.float(scalar, 1.0);
            let rest = e.apply(P::Subtract, scalar, [one, share]);
            e.dot(scalar, &[x, y], &[rest, share])
        }),
        G::Step => e.each(ids, |e, scalar, [edge, x]| {
            let is_below = e.apply(P::Less, scalar, [x, edge]);
            let (zero, one) = (e.float(scalar, 0.0), e.float(scalar, 1.0));
            e.select(is_below, zero, one)
        }),
        G::SmoothStep => e.each(ids, smooth_step),
        G::Ldexp => {
            let exponent_type = Signed.of(e.components(*ids.get(1)?)?.scalar);
            e.each(ids, |e, scalar, [x, exponent]| {
                let exponent = e.convert(exponent_type, scalar, exponent);
                e.apply(P::Ldexp, scalar, [x, exponent])
            })
        }
        G::ModfStruct => {
            let mut results = e.each(ids, |e, scalar, [x]| {
                let whole = e.apply(P::Trunc, scalar, [x]);
                let (fraction, zero) = (e.apply(P::Subtract, scalar, [x, whole]), e.float(scalar, 0.0));
                let is_infinite = e.apply(P::IsInfinite, scalar, [x]);
                e.select(is_infinite, zero, fraction)
            })?;
            results.extend(e.direct::<1>(ids, P::Trunc, AsDeclared)?);
            Some(results)
        }
        G::FrexpStruct => {
            let mut results = e.direct::<1>(ids, P::Mantissa, AsDeclared)?;
            results.extend(e.each(ids, |e, scalar, [x]| {
                let exponent = e.apply(P::Exponent, scalar, [x]);
                e.convert(scalar, I32, exponent)
            })?);
            Some(results)
        }
        G::PackHalf2x16 => pack(e, ids, F16),
        G::PackSnorm2x16 => pack(e, ids, I16),
        G::PackUnorm2x16 => pack(e, ids, U16),
        G::PackSnorm4x8 => pack(e, ids, I8),
        G::PackUnorm4x8 => pack(e, ids, U8),
        G::UnpackHalf2x16 => unpack(e, ids, F16),
        G::UnpackSnorm2x16 => unpack(e, ids, I16),
        G::UnpackUnorm2x16 => unpack(e, ids, U16),
        G::UnpackSnorm4x8 => unpack(e, ids, I8),
        G::UnpackUnorm4x8 => unpack(e, ids, U8),
        G::PackDouble2x32 => {
            let [halves] = e.matching(ids)?;
            Some(vec![e.pack(&halves.values, 32)])
        }
        G::UnpackDouble2x32 => {
            let [double] = e.matching(ids)?;
            Some(e.unpack(double.values[0], 2, 32))
        }
        _ => expand_geometry(e, function, ids),
    }
}

fn unary_primitive(function: G) -> Option<(P, Reading)> {
    let primitive = match function {
        G::SSign => return Some((P::Sign, Signed)),
        G::FindILsb => return Some((P::LowestBit, Unsigned)),
        G::FindSMsb => return Some((P::HighestBit, Signed)),
        G::FindUMsb => return Some((P::HighestBit, Unsigned)),
        G::Round | G::RoundEven => P::RoundEven,
        G::Trunc => P::Trunc,
        G::Floor => P::Floor,
        G::Ceil => P::Ceil,
        G::FSign => P::Sign,
        G::Sin => P::Sin,
        G::Cos => P::Cos,
        G::Tan => P::Tan,
        G::Asin => P::Asin,
        G::Acos => P::Acos,
        G::Atan => P::Atan,
        G::Sinh => P::Sinh,
        G::Cosh => P::Cosh,
        G::Tanh => P::Tanh,
        G::Asinh => P::Asinh,
        G::Acosh => P::Acosh,
        G::Atanh => P::Atanh,
        G::Exp => P::Exp,
        G::Log => P::Log,
        G::Exp2 => P::Exp2,
        G::Log2 => P::Log2,
        G::Sqrt => P::Sqrt,
        G::InverseSqrt => P::InverseSqrt,
        _ => return None,
    };
    Some((primitive, AsDeclared))
}

/// The functions that mix a vector's components.
fn expand_geometry<M: Machine>(e: &mut Expander<M>, function: G, ids: &[Id]) -> Option<Vec<M::Value>> {
    match function {
        G::Length => {
            let [x] = e.matching(ids)?;
            Some(vec![length(e, x.scalar, &x.values)])
        }
        G::Distance => {
            let scalar = e.components(*ids.first()?)?.scalar;
            let difference = e.direct::<2>(ids, P::Subtract, AsDeclared)?;
            Some(vec![length(e, scalar, &difference)])
        }
        G::Normalize => {
            let [x] = e.matching(ids)?;
            let length = length(e, x.scalar, &x.values);
            e.each(ids, |e, scalar, [x]| e.apply(P::Divide, scalar, [x, length]))
        }
        G::Cross => {
            let [x, y] = e.matching(ids)?;
            let mut results = Vec::new();
            for (i, j) in [(1, 2), (2, 0), (0, 1)] {
                let values = vec![*x.values.get(i)?, *x.values.get(j)?, y.values[i], y.values[j]];
                results.push(determinant(e, &Components { scalar: x.scalar, rows: 2, values }));
            }
            Some(results)
        }
        G::FaceForward => {
            let [_, incident, reference] = e.matching(ids)?;
            let cosine = e.dot(incident.scalar, &reference.values, &incident.values);
            let is_facing = e.with_float(P::Less, incident.scalar, cosine, 0.0);
            e.each(&ids[..1], |e, scalar, [normal]| {
                let flipped = e.negate(scalar, normal);
                e.select(is_facing, normal, flipped)
            })
        }
        G::Reflect => {
            let [incident, normal] = e.matching(ids)?;
            let cosine = e.dot(normal.scalar, &normal.values, &incident.values);
            let twice = e.with_float(P::Multiply, normal.scalar, cosine, 2.0);
            e.each(ids, |e, scalar, [incident, normal]| {
                let step = e.apply(P::Multiply, scalar, [twice, normal]);
                e.apply(P::Subtract, scalar, [incident, step])
            })
        }
        G::Refract => refract(e, ids),
        G::Determinant => {
            let matrix = square_matrix(e, ids)?;
            Some(vec![determinant(e, &matrix)])
        }
        G::MatrixInverse => {
            let matrix = square_matrix(e, ids)?;
            let divisor = determinant(e, &matrix);
            let mut results = Vec::new();
            for index in 0..matrix.values.len() {
                let transposed = cofactor(e, &matrix, index / matrix.rows, index % matrix.rows);
                results.push(e.apply(P::Divide, matrix.scalar, [transposed, divisor]));
            }
            Some(results)
        }
        _ => None,
    }
}

fn abs<M: Machine>(e: &mut Expander<M>, scalar: Scalar, x: M::Value) -> M::Value {
    e.with_bits(P::And, Unsigned.of(scalar), x, low_bits(width(scalar) - 1))
}

fn length<M: Machine>(e: &mut Expander<M>, scalar: Scalar, vector: &[M::Value]) -> M::Value {
    if let [x] = *vector {
        return abs(e, scalar, x);
    }
    let square = e.dot(scalar, vector, vector);
    e.apply(P::Sqrt, scalar, [square])
}

fn clamp<M: Machine>(e: &mut Expander<M>, scalar: Scalar, x: M::Value, low: f64) -> M::Value {
    let raised = e.with_float(P::Max, scalar, x, low);
    e.with_float(P::Min, scalar, raised, 1.0)
}

fn smooth_step<M: Machine>(e: &mut Expander<M>, scalar: Scalar, [start, end, x]: [M::Value; 3]) -> M::Value {
    let spans = [x, end].map(|point| e.apply(P::Subtract, scalar, [point, start]));
    let ratio = e.apply(P::Divide, scalar, spans);
    let t = clamp(e, scalar, ratio, 0.0);
    let slope = e.with_float(P::Multiply, scalar, t, -2.0);
    let factor = e.with_float(P::Add, scalar, slope, 3.0);
    e.reduce(P::Multiply, scalar, &[t, t, factor])
}

fn refract<M: Machine>(e: &mut Expander<M>, ids: &[Id]) -> Option<Vec<M::Value>> {
    let [incident, normal, ratio] = e.matching(ids)?;
    let scalar = incident.scalar;
    let (eta, one) = (e.convert(ratio.scalar, scalar, ratio.values[0]), e.float(scalar, 1.0));
    let cosine = e.dot(scalar, &normal.values, &incident.values);
    let cosine_squared = e.apply(P::Multiply, scalar, [cosine, cosine]);
    let sine_squared = e.apply(P::Subtract, scalar, [one, cosine_squared]);
    let bent = e.reduce(P::Multiply, scalar, &[eta, eta, sine_squared]);
    let k = e.apply(P::Subtract, scalar, [one, bent]);
    let (is_reflected, root) = (e.with_float(P::Less, scalar, k, 0.0), e.apply(P::Sqrt, scalar, [k]));
    let scaled = e.apply(P::Multiply, scalar, [eta, cosine]);
    let along_normal = e.apply(P::Add, scalar, [scaled, root]);
    e.each(&ids[..2], |e, scalar, [incident, normal]| {
        let terms = [[eta, incident], [along_normal, normal]].map(|pair| e.apply(P::Multiply, scalar, pair));
        let (refracted, zero) = (e.apply(P::Subtract, scalar, terms), e.float(scalar, 0.0));
        e.select(is_reflected, zero, refracted)
    })
}

fn square_matrix<M: Machine>(e: &mut Expander<M>, ids: &[Id]) -> Option<Components<M::Value>> {
    let [matrix] = e.matching(ids)?;
    (matrix.rows > 1 && matrix.values.len() == matrix.rows * matrix.rows).then_some(matrix)
}

fn determinant<M: Machine>(e: &mut Expander<M>, matrix: &Components<M::Value>) -> M::Value {
    if matrix.rows == 1 {
        return matrix.values[0];
    }
    let cofactors: Vec<_> = (0..matrix.rows).map(|row| cofactor(e, matrix, row, 0)).collect();
    e.dot(matrix.scalar, &matrix.values[..matrix.rows], &cofactors)
}

fn cofactor<M: Machine>(
    e: &mut Expander<M>,
    matrix: &Components<M::Value>,
    row: usize,
    column: usize,
) -> M::Value {
    let mut minor = Components { scalar: matrix.scalar, rows: matrix.rows - 1, values: Vec::new() };
    for (index, &value) in matrix.values.iter().enumerate() {
        if index % matrix.rows != row && index / matrix.rows != column {
            minor.values.push(value);
        }
    }
    let value = determinant(e, &minor);
    if (row + column).is_multiple_of(2) { value } else { e.negate(matrix.scalar, value) }
}

/// The integer that stands for 1 in a normalised field.
fn full_scale(field: Scalar) -> f64 {
    low_bits(width(field) - u32::from(field.is_signed())) as f64
}

fn pack<M: Machine>(e: &mut Expander<M>, ids: &[Id], field: Scalar) -> Option<Vec<M::Value>> {
    let fields = e.each(ids, |e, scalar, [mut x]| {
        if !field.is_float() {
            let clamped = clamp(e, scalar, x, if field.is_signed() { -1.0 } else { 0.0 });
            let scaled = e.with_float(P::Multiply, scalar, clamped, full_scale(field));
            x = e.apply(P::RoundEven, scalar, [scaled]);
        }
        e.convert(scalar, field, x)
    })?;
    Some(vec![e.pack(&fields, width(field))])
}

fn unpack<M: Machine>(e: &mut Expander<M>, ids: &[Id], field: Scalar) -> Option<Vec<M::Value>> {
    let [packed] = e.matching(ids)?;
    let mut results = Vec::new();
    for bits in e.unpack(packed.values[0], 32 / width(field), width(field)) {
        let mut x = e.convert(field, F32, bits);
        if !field.is_float() {
            let scaled = e.with_float(P::Divide, F32, x, full_scale(field));
            x = clamp(e, F32, scaled, -1.0);
        }
        results.push(x);
    }
    Some(results)
}
