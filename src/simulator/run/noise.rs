//! Disturbs inexact results, to show how far rounding alone can move an output.

use super::registers::Registers;
use crate::reflection::Scalar;
use crate::simulator::lanes::Lanes;
use crate::simulator::made_up::scramble;
use crate::simulator::step::Register;
use crate::spirv::eval::{Operation, Primitive, decode_float, low_bits};

/// Moves a float result by up to two units in its last place.
///
/// The move depends only on the seed and the value, so what was equal stays equal. A result that is exact, such
/// as a product of small whole numbers, is the same under any rounding, and is left alone.
pub(super) fn disturb(
    registers: &mut Registers,
    operation: Operation,
    result: Register,
    [first, second, third]: [Register; 3],
    lanes: Lanes,
    seed: u64,
) {
    use Primitive::{
        Ceil, Divide, Floor, FusedMultiplyAdd, Max, Min, Multiply, RoundEven, Select, Sign, Trunc,
    };
    let fraction_bits = match operation.result {
        _ if matches!(operation.primitive, Min | Max | Select | Sign | Floor | Ceil | Trunc | RoundEven) => {
            return;
        }
        Scalar::F16 => 10,
        Scalar::F32 => 23,
        Scalar::F64 => 52,
        _ => return,
    };
    for lane in lanes.iter() {
        let bits = registers.bits(result, lane);
        // A compiler may assume that there is no NaN, and so fold a product with 0. Half the seeds do that too.
        let is_zero = |register| decode_float(operation.result, registers.bits(register, lane)) == 0.0;
        if seed & 2 == 0 && decode_float(operation.result, bits).is_nan() {
            registers.row_mut(result)[lane] = match operation.primitive {
                Multiply if is_zero(first) || is_zero(second) => 0,
                Divide if is_zero(first) => 0,
                FusedMultiplyAdd if is_zero(first) || is_zero(second) => registers.bits(third, lane),
                _ => bits,
            };
            continue;
        }
        // A compiler may divide by multiplying with the reciprocal, which is exact only for a power of two.
        let is_short = |register| registers.bits(register, lane) & low_bits(fraction_bits / 2) == 0;
        let is_exact = match operation.primitive {
            Divide => registers.bits(second, lane) & low_bits(fraction_bits) == 0,
            _ if operation.operand != operation.result => is_short(result),
            // A rounded result may end in zeros by chance, so the operands must be short too.
            _ => [result, first, second, third].into_iter().all(is_short),
        };
        let moved = bits.wrapping_add(scramble(bits ^ scramble(seed)) % 5).wrapping_sub(2);
        let is_ordinary = |bits| decode_float(operation.result, bits).is_normal();
        if !is_exact && is_ordinary(bits) && is_ordinary(moved) {
            registers.row_mut(result)[lane] = moved;
        }
    }
}
