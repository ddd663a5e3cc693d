//! How far a result may be from the true one, by Vulkan's "Precision and Operation of SPIR-V Instructions".
//!
//! Each bound adds up the errors that the specification allows for the operations in a formula.

use std::f64::consts::PI;

use super::{Unary, UnaryOp};
use crate::harness::{Case, Storage, Truth};

/// One unit in the last place, as a share of the value at most. Sums and products round within it.
pub(super) const ULP: f64 = f32::EPSILON as f64;
const DIVIDE: f64 = 2.5 * ULP;
/// Inherited from `1 / inversesqrt(x)`.
const SQRT: f64 = 2.0 * ULP + DIVIDE;
const ATAN: f64 = 4096.0 * ULP;
/// The absolute error of a sine, which is promised only from -π to π.
const SINE: f64 = 1.0 / 2048.0;
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
const ANYTHING: f64 = f64::INFINITY;

/// The relative error of `exp(x)`.
fn exp(x: f64) -> f64 {
    (3.0 + 2.0 * x.abs()) * ULP
}

/// The absolute error of a logarithm whose result is `y`.
fn log(y: f64) -> f64 {
    (3.0 * ULP * y.abs()).max(4.0 * ULP)
}

/// Adds what holds for every operation: a subnormal result may be 0, and one near the top may overflow.
pub(super) fn finish(y: f64, error: f64) -> f32 {
    let may_overflow = (y.abs() - f64::from(f32::MAX)).abs() <= error && error > 0.0;
    match error {
        _ if error == ANYTHING && y.is_finite() || may_overflow && y.is_finite() => f32::INFINITY,
        _ if !y.is_finite() || y.abs() > f32::MAX.into() => 0.0,
        _ if y != 0.0 && y.abs() < LEAST_NORMAL + error => (error + LEAST_NORMAL) as f32,
        _ => error as f32,
    }
}

impl Unary {
    /// The error that Vulkan allows at `x`. Infinity means that it promises nothing there.
    pub fn bound(&self, x: f32) -> f32 {
        let y = self.reference(x);
        let bound = finish(
            y,
            if x.is_finite() {
                self.error(x.into(), y)
            } else {
                2.0 * self.error(f64::from(x.signum()) * 40.0, y)
            },
        );
        // A subnormal input may count as 0.
        let flushed = if x.is_subnormal() { (self.reference(0.0f32.copysign(x)) - y).abs() } else { 0.0 };
        if flushed.is_finite() { bound + flushed as f32 * (1.0 + f32::EPSILON) } else { f32::INFINITY }
    }

    fn error(&self, x: f64, y: f64) -> f64 {
        use UnaryOp::*;
        let (alpha, size) = (f64::from(self.alpha), y.abs());
        let ramp = |slope: f64, offset: f64| {
            let (line, error) = (slope * x + offset, 2.0 * ULP * ((slope * x).abs() + offset.abs()));
            (line + error).clamp(0.0, 1.0) - (line - error).clamp(0.0, 1.0)
        };
        let elu = if x < 0.0 { alpha.abs() * (exp(x) * x.exp() + 2.0 * ULP) } else { 0.0 };
        match self.op {
            Abs | Ceil | Clip | Floor | IsInf | IsNan | Neg | Relu | Round | Sign => 0.0,
            LeakyRelu => ULP * size,
            Reciprocal => DIVIDE * size,
            Softsign => (ULP + DIVIDE) * size,
            Sqrt => SQRT * size,
            Exp => exp(x) * size,
            Log => log(y),
            Atan => ATAN * size,
            // Inherited from atan2(x, sqrt(1 - x * x)), whose subtraction cancels near ±1.
            Asin | Acos => ATAN * size + SQRT + ULP / (1.0 - x * x).max(ULP).sqrt(),
            // Outside the range, the result only has to be a possible value of a sine.
            Sin | Cos => {
                if x.abs() <= PI {
                    SINE
                } else {
                    2.0
                }
            }
            // Inherited from sin(x) / cos(x).
            Tan if x.abs() > PI || x.cos().abs() < 2.0 * SINE => ANYTHING,
            Tan => SINE * (1.0 + size) / (x.cos().abs() - SINE) + DIVIDE * size,
            // Inherited from (exp(x) ± exp(-x)) / 2, which overflows a little early.
            Sinh | Cosh if (88.7..89.5).contains(&x.abs()) => ANYTHING,
            Sinh | Cosh => (exp(x) + ULP) * x.cosh(),
            // Inherited from sinh(x) / cosh(x), with x clamped to ±10.
            Tanh => 2.0 * (exp(x.clamp(-10.0, 10.0)) + ULP) + DIVIDE,
            // A logarithm, of an argument that took a square root, a division and five roundings.
            Acosh | Asinh | Atanh => log(y) + (SQRT + DIVIDE + 5.0 * ULP) * size.min(1.0) + ULP * size,
            // Division promises nothing for a divisor past 2^126, but there the result is subnormal.
            Sigmoid => (exp(x) * (1.0 - y) + ULP + DIVIDE) * y,
            Softplus => log(y.min(1.0)) + exp(x) * (-x.abs()).exp() + ULP * (1.0 + size),
            Elu => elu,
            Selu => f64::from(self.gamma).abs() * elu + ULP * size,
            HardSigmoid => ramp(alpha, self.beta.into()),
            HardSwish => x.abs() * ramp(1.0 / 6.0, 0.5) + ULP * size,
            // The formula's own 1.5e-7. Then 4.5 ULP in T, whose polynomial has a slope of at most
            // 3.5; ten roundings of values below 1.5; and the exponential's share.
            Erf => 1.5e-7 + (4.5 * 3.5 + 10.0 * 1.5 + 4.0) * ULP,
        }
    }
}

/// A store to half may round either way, flush a subnormal, and give the largest half or infinity.
pub(super) fn allow_half_rounding(mut case: Case) -> Case {
    for (name, expect) in &mut case.expect {
        let (Some(Truth::Numbers(numbers)), Some(Storage::F16)) = (&expect.truth, case.buffers[name].storage)
        else {
            continue;
        };
        for (bound, y) in expect.bounds.iter_mut().zip(numbers.iter().map(|number| number.as_f64().abs())) {
            let (reach, least) = (y + f64::from(*bound), half::f16::MIN_POSITIVE.to_f64());
            *bound += match y {
                _ if !y.is_finite() => 0.0,
                _ if reach >= half::f16::MAX.to_f64() => f32::INFINITY,
                _ if y - f64::from(*bound) < least => least as f32 + reach as f32 / 1024.0,
                _ => reach as f32 / 1024.0,
            };
        }
    }
    case
}
