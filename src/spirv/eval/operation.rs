//! The arithmetic on scalars that every instruction comes down to.

use half::f16;

use crate::reflection::Scalar;

/// A function of up to three scalars. The operands' type tells floats, signed and unsigned integers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// It has the sign of the dividend.
    Remainder,
    /// It has the sign of the divisor.
    Modulo,
    /// `Min` and `Max` prefer a number to a NaN.
    Min,
    Max,
    Sign,
    /// The four comparisons are false for a NaN.
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    /// A float saturates when it becomes an integer, and NaN becomes 0.
    Convert,
    /// The second operand if the first is not 0, or else the third.
    Select,

    And,
    Or,
    Xor,
    /// Both shifts take their distance modulo the width.
    ShiftLeft,
    ShiftRight,
    /// A mask of as many bits as the operand says.
    LowBits,
    BitCount,
    BitReverse,
    /// `LowestBit` and `HighestBit` give -1 if there is no such bit.
    LowestBit,
    HighestBit,

    IsNan,
    IsInfinite,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Sqrt,
    InverseSqrt,
    Exp,
    Exp2,
    Log,
    Log2,
    Pow,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    FusedMultiplyAdd,
    /// The exponent is a float too.
    Ldexp,
    /// The two halves of `frexp`, both as floats.
    Mantissa,
    Exponent,
}

/// A primitive, with the types of its operands and of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub primitive: Primitive,
    pub operand: Scalar,
    pub result: Scalar,
}

/// The number of bits that a scalar uses.
pub fn width(scalar: Scalar) -> u32 {
    if scalar == Scalar::Bool { 1 } else { scalar.size() * 8 }
}

/// A mask of the lowest `count` bits.
pub fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}

/// The value of a signed integer of this width.
pub fn sign_extend(bits: u64, width: u32) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

/// The value of a float of this type.
#[inline(always)]
pub fn decode_float(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The nearest float of this type. All NaNs become one, because hosts differ in the NaNs that they make.
#[inline(always)]
pub fn encode_float(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::F16 if value.is_nan() => 0x7e00,
        Scalar::F16 => f16::from_f32(value as f32).to_bits().into(),
        Scalar::F32 if value.is_nan() => 0x7fc0_0000,
        Scalar::F32 => (value as f32).to_bits().into(),
        _ if value.is_nan() => 0x7ff8 << 48,
        _ => value.to_bits(),
    }
}

#[inline(always)]
fn map(out: &mut [u64], [a, b, c]: [&[u64]; 3], function: impl Fn(u64, u64, u64) -> u64) {
    let (a, b, c) = (&a[..out.len()], &b[..out.len()], &c[..out.len()]);
    for lane in 0..out.len() {
        out[lane] = function(a[lane], b[lane], c[lane]);
    }
}

impl Operation {
    /// An operation whose result has its operands' type, or is a `bool` if it is a test.
    pub fn new(primitive: Primitive, operand: Scalar) -> Self {
        use Primitive::{Equal, IsInfinite, IsNan, Less, LessOrEqual, NotEqual};
        let is_test = matches!(primitive, Equal | NotEqual | Less | LessOrEqual | IsNan | IsInfinite);
        Self { primitive, operand, result: if is_test { Scalar::Bool } else { operand } }
    }

    pub fn convert(from: Scalar, to: Scalar) -> Self {
        Self { primitive: Primitive::Convert, operand: from, result: to }
    }

    pub fn apply(self, arguments: &[u64]) -> u64 {
        let argument = |index| [arguments.get(index).copied().unwrap_or(0)];
        let mut out = [0];
        self.apply_to_lanes(&mut out, [&argument(0), &argument(1), &argument(2)]);
        out[0]
    }

    /// Fills `out` from the same places in `arguments`, which must be as long. It takes any bits without a panic.
    pub fn apply_to_lanes(self, out: &mut [u64], arguments: [&[u64]; 3]) {
        match (self.primitive, self.operand) {
            (Primitive::Select, _) => map(out, arguments, |test, yes, no| if test != 0 { yes } else { no }),
            (Primitive::Convert, _) => self.convert_lanes(out, arguments),
            // The common type gets loops of its own, in which the type is a constant.
            (_, Scalar::F32) => self.compute_floats(Scalar::F32, out, arguments),
            (_, Scalar::F16 | Scalar::F64) => self.compute_floats(self.operand, out, arguments),
            _ => self.compute_integers(out, arguments),
        }
    }

    fn convert_lanes(self, out: &mut [u64], arguments: [&[u64]; 3]) {
        let (from, to) = (self.operand, self.result);
        let (from_width, mask) = (width(from), low_bits(width(to)));
        let signed = |bits| sign_extend(bits, from_width);
        match (from.is_float(), to.is_float()) {
            (true, true) => map(out, arguments, |a, _, _| encode_float(to, decode_float(from, a))),
            (true, false) if to.is_signed() => {
                let max = (mask >> 1) as i64;
                map(out, arguments, |a, _, _| (decode_float(from, a) as i64).clamp(!max, max) as u64 & mask);
            }
            (true, false) => map(out, arguments, |a, _, _| (decode_float(from, a) as u64).min(mask)),
            // A 64-bit integer would be rounded twice on its way through a double.
            (false, true) if to == Scalar::F32 && from.is_signed() => {
                map(out, arguments, |a, _, _| (signed(a) as f32).to_bits().into());
            }
            (false, true) if to == Scalar::F32 => map(out, arguments, |a, _, _| (a as f32).to_bits().into()),
            (false, true) if from.is_signed() => {
                map(out, arguments, |a, _, _| encode_float(to, signed(a) as f64))
            }
            (false, true) => map(out, arguments, |a, _, _| encode_float(to, a as f64)),
            (false, false) if from.is_signed() => map(out, arguments, |a, _, _| signed(a) as u64 & mask),
            (false, false) => map(out, arguments, |a, _, _| a & mask),
        }
    }

    fn compute_integers(self, out: &mut [u64], arguments: [&[u64]; 3]) {
        let (width, is_signed) = (width(self.operand), self.operand.is_signed());
        let mask = low_bits(self::width(self.result));
        let signed = |bits| sign_extend(bits, width);
        // With the sign bit flipped, signed numbers are in the order of unsigned ones.
        let flip = u64::from(is_signed) << (width - 1);
        let distance = |bits: u64| bits as u32 & (width - 1);
        macro_rules! each {
            (|$a:pat_param, $b:pat_param| $value:expr) => {
                map(out, arguments, |$a, $b, _| ($value) as u64 & mask)
            };
        }
        match self.primitive {
            Primitive::Add => each!(|a, b| a.wrapping_add(b)),
            Primitive::Subtract => each!(|a, b| a.wrapping_sub(b)),
            Primitive::Multiply => each!(|a, b| a.wrapping_mul(b)),
            Primitive::Divide if is_signed => {
                each!(|a, b| if signed(b) == 0 { -1 } else { signed(a).wrapping_div(signed(b)) });
            }
            Primitive::Divide => each!(|a, b| a.checked_div(b).unwrap_or(mask)),
            Primitive::Remainder if is_signed => {
                each!(|a, b| if signed(b) == 0 { -1 } else { signed(a).wrapping_rem(signed(b)) });
            }
            Primitive::Modulo if is_signed => each!(|a, b| signed_modulo(signed(a), signed(b))),
            Primitive::Remainder | Primitive::Modulo => each!(|a, b| a.checked_rem(b).unwrap_or(mask)),
            Primitive::Min => each!(|a, b| (a ^ flip).min(b ^ flip) ^ flip),
            Primitive::Max => each!(|a, b| (a ^ flip).max(b ^ flip) ^ flip),
            Primitive::Sign => each!(|a, _| signed(a).signum()),
            Primitive::Equal => each!(|a, b| a == b),
            Primitive::NotEqual => each!(|a, b| a != b),
            Primitive::Less => each!(|a, b| a ^ flip < b ^ flip),
            Primitive::LessOrEqual => each!(|a, b| a ^ flip <= b ^ flip),
            Primitive::And => each!(|a, b| a & b),
            Primitive::Or => each!(|a, b| a | b),
            Primitive::Xor => each!(|a, b| a ^ b),
            Primitive::ShiftLeft => each!(|a, b| a << distance(b)),
            Primitive::ShiftRight if is_signed => each!(|a, b| signed(a) >> distance(b)),
            Primitive::ShiftRight => each!(|a, b| a >> distance(b)),
            Primitive::LowBits => each!(|a, _| low_bits(a.min(64) as u32)),
            Primitive::BitCount => each!(|a, _| a.count_ones()),
            Primitive::BitReverse => each!(|a, _| a.reverse_bits() >> (64 - width)),
            Primitive::LowestBit => each!(|a, _| if a == 0 { -1 } else { i64::from(a.trailing_zeros()) }),
            Primitive::HighestBit if is_signed => {
                each!(|a, _| 63 - i64::from((signed(a) ^ (signed(a) >> 63)).leading_zeros()));
            }
            Primitive::HighestBit => each!(|a, _| 63 - i64::from(a.leading_zeros())),
            // Only an invalid module asks for a float's function of an integer.
            _ => out.fill(0),
        }
    }

    /// A double is wide enough that rounding its result again gives the narrower type's own result.
    #[inline(always)]
    fn compute_floats(self, scalar: Scalar, out: &mut [u64], arguments: [&[u64]; 3]) {
        let decode = |bits| decode_float(scalar, bits);
        macro_rules! each {
            ($function:expr) => {
                map(out, arguments, |a, b, _| encode_float(scalar, $function(decode(a), decode(b))))
            };
        }
        macro_rules! test {
            ($function:expr) => {
                map(out, arguments, |a, b, _| $function(decode(a), decode(b)).into())
            };
        }
        match self.primitive {
            Primitive::Add => each!(|a, b| a + b),
            Primitive::Subtract => each!(|a, b| a - b),
            Primitive::Multiply => each!(|a, b| a * b),
            Primitive::Divide => each!(|a, b| a / b),
            Primitive::Min => each!(|a: f64, b: f64| if b < a || a.is_nan() { b } else { a }),
            Primitive::Max => each!(|a: f64, b: f64| if b > a || a.is_nan() { b } else { a }),
            Primitive::Equal => test!(|a, b| a == b),
            Primitive::NotEqual => test!(|a: f64, b| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
            Primitive::Less => test!(|a, b| a < b),
            Primitive::LessOrEqual => test!(|a, b| a <= b),
            Primitive::IsNan => test!(|a: f64, _| a.is_nan()),
            Primitive::IsInfinite => test!(|a: f64, _| a.is_infinite()),
            Primitive::FusedMultiplyAdd if scalar == Scalar::F64 => {
                map(out, arguments, |a, b, c| {
                    encode_float(scalar, libm::fma(decode(a), decode(b), decode(c)))
                });
            }
            Primitive::FusedMultiplyAdd => {
                map(out, arguments, |a, b, c| encode_float(scalar, decode(a) * decode(b) + decode(c)));
            }
            rare => each!(float_function(rare)),
        }
    }
}

fn signed_modulo(dividend: i64, divisor: i64) -> i64 {
    if divisor == 0 {
        return -1;
    }
    let remainder = dividend.wrapping_rem(divisor);
    if remainder != 0 && (remainder < 0) != (divisor < 0) { remainder + divisor } else { remainder }
}

/// The functions that cost more than a call through a pointer does. libm gives the same results on every host.
fn float_function(primitive: Primitive) -> fn(f64, f64) -> f64 {
    match primitive {
        Primitive::Remainder => libm::fmod,
        Primitive::Modulo => |a, b| a - b * libm::floor(a / b),
        Primitive::Sign => |a, _| f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)),
        Primitive::Floor => |a, _| libm::floor(a),
        Primitive::Ceil => |a, _| libm::ceil(a),
        Primitive::Trunc => |a, _| libm::trunc(a),
        Primitive::RoundEven => |a, _| libm::rint(a),
        Primitive::Sqrt => |a, _| a.sqrt(),
        Primitive::InverseSqrt => |a, _| 1.0 / a.sqrt(),
        Primitive::Exp => |a, _| libm::exp(a),
        Primitive::Exp2 => |a, _| libm::exp2(a),
        Primitive::Log => |a, _| libm::log(a),
        Primitive::Log2 => |a, _| libm::log2(a),
        // GPUs go through the logarithm, so they have no power of a negative number.
        Primitive::Pow => |a, b| if a < 0.0 { f64::NAN } else { libm::pow(a, b) },
        Primitive::Sin => |a, _| libm::sin(a),
        Primitive::Cos => |a, _| libm::cos(a),
        Primitive::Tan => |a, _| libm::tan(a),
        Primitive::Asin => |a, _| libm::asin(a),
        Primitive::Acos => |a, _| libm::acos(a),
        Primitive::Atan => |a, _| libm::atan(a),
        Primitive::Atan2 => libm::atan2,
        Primitive::Sinh => |a, _| libm::sinh(a),
        Primitive::Cosh => |a, _| libm::cosh(a),
        Primitive::Tanh => |a, _| libm::tanh(a),
        Primitive::Asinh => |a, _| libm::asinh(a),
        Primitive::Acosh => |a, _| libm::acosh(a),
        Primitive::Atanh => |a, _| libm::atanh(a),
        Primitive::Ldexp => |a, b| libm::ldexp(a, b as i32),
        Primitive::Mantissa => |a, _| libm::frexp(a).0,
        Primitive::Exponent => |a, _| libm::frexp(a).1.into(),
        // Only an invalid module asks for an integer's function of a float.
        _ => |_, _| f64::NAN,
    }
}

#[cfg(test)]
mod tests {
    use super::Primitive::*;
    use super::*;
    use crate::reflection::Scalar::{F16, F32, I16, I32, I64, U8, U32, U64};

    fn float(value: f32) -> u64 {
        value.to_bits().into()
    }

    #[test]
    fn integers_wrap_and_keep_their_signs() {
        let minus = |value: i32| u64::from(value.wrapping_neg() as u32);
        for (primitive, scalar, arguments, expected) in [
            (Add, U8, [250, 10], 4),
            (Divide, I32, [minus(7), 2], minus(3)),
            (Divide, I32, [1 << 31, minus(1)], 1 << 31),
            (Divide, I64, [1 << 63, u64::MAX], 1 << 63),
            (Divide, U32, [7, 0], 0xffff_ffff),
            (Remainder, I32, [minus(7), 3], minus(1)),
            (Modulo, I32, [minus(7), 3], 2),
            (Min, I32, [minus(1), 1], minus(1)),
            (Min, U32, [minus(1), 1], 1),
            (Less, I16, [0x8000, 0], 1),
            (ShiftRight, I16, [0x8000, 15], 0xffff),
            (ShiftLeft, U32, [1, 33], 2),
            (LowBits, U64, [64, 0], u64::MAX),
            (BitReverse, U32, [1, 0], 1 << 31),
            (HighestBit, I32, [minus(1), 0], minus(1)),
            (HighestBit, I32, [minus(5), 0], 2),
            (LowestBit, U32, [0, 0], minus(1)),
        ] {
            assert_eq!(
                Operation::new(primitive, scalar).apply(&arguments),
                expected,
                "{primitive:?} {scalar}"
            );
        }
    }

    #[test]
    fn floats_are_rounded_once_to_their_own_width() {
        assert_eq!(Operation::new(Add, F32).apply(&[float(0.1), float(0.2)]), float(0.1 + 0.2));
        assert_eq!(Operation::new(Divide, F32).apply(&[float(1.0), float(3.0)]), float(1.0 / 3.0));
        // 2048 + 1 lies halfway between two halves, and the even one is 2048.
        assert_eq!(Operation::new(Add, F16).apply(&[0x6800, 0x3c00]), 0x6800);
        assert_eq!(Operation::new(Divide, F32).apply(&[0, 0]), 0x7fc0_0000);
        assert_eq!(Operation::new(Max, F32).apply(&[float(f32::NAN), float(2.0)]), float(2.0));
        assert_eq!(Operation::new(NotEqual, F32).apply(&[float(f32::NAN), float(2.0)]), 0);
    }

    #[test]
    fn conversions_saturate() {
        assert_eq!(Operation::convert(F32, I16).apply(&[float(-1e9)]), 0x8000);
        assert_eq!(Operation::convert(F32, U32).apply(&[float(-3.0)]), 0);
        assert_eq!(Operation::convert(F32, I32).apply(&[float(f32::NAN)]), 0);
        assert_eq!(Operation::convert(I16, U32).apply(&[0xffff]), 0xffff_ffff);
        let just_over_halfway = (1 << 60) + (1 << 36) + 1;
        assert_eq!(Operation::convert(U64, F32).apply(&[just_over_halfway]), float(just_over_halfway as f32));
    }
}
