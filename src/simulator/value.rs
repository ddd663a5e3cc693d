//! A scalar that knows which of its bits are undefined, and how arithmetic passes that on.
//!
//! The rules are exact for masks and shifts, so that filling an unset word field by field raises no alarm.

use crate::spirv::eval::{Operation, Primitive, low_bits, width};

/// The index of an [`Origin`](super::findings::Origin).
pub(super) type OriginId = u32;

#[derive(Clone, Copy, Default)]
pub(super) struct Undefined {
    /// The bits that nothing has set.
    pub(super) bits: u64,
    pub(super) origin: OriginId,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub(super) bits: u64,
    pub(super) undefined: Undefined,
}

impl Undefined {
    pub(super) fn entirely(origin: OriginId) -> Self {
        Self { bits: u64::MAX, origin }
    }
}

impl Value {
    #[inline]
    pub(super) fn defined(bits: u64) -> Self {
        Self { bits, undefined: Undefined::default() }
    }

    #[inline]
    pub(super) fn is_defined(self) -> bool {
        self.undefined.bits == 0
    }

    /// Makes it undefined in full if any bit of `other` is.
    #[inline]
    pub(super) fn depending_on(self, other: Self) -> Self {
        if other.is_defined() {
            self
        } else {
            Self { undefined: Undefined::entirely(other.undefined.origin), ..self }
        }
    }

    /// An operation that takes fewer than three arguments ignores the others, if they repeat the first.
    #[inline]
    pub(super) fn compute(operation: Operation, arguments @ [a, b, c]: [Self; 3]) -> Self {
        let bits = operation.apply(&[a.bits, b.bits, c.bits]);
        if a.undefined.bits | b.undefined.bits | c.undefined.bits == 0 {
            return Self::defined(bits);
        }
        Self { bits, undefined: propagate(operation, arguments) }
    }
}

/// Which bits of an operation's result are undefined.
pub(super) fn propagate(operation: Operation, [a, b, c]: [Value; 3]) -> Undefined {
    let Some(cause) = [a, b, c].into_iter().find(|argument| !argument.is_defined()) else {
        return Undefined::default();
    };
    let (left, right) = (a.undefined.bits, b.undefined.bits);
    let is_integer = !operation.operand.is_float() && !operation.result.is_float();
    let is_zero = |value: Value| value.is_defined() && value.bits == 0;
    let bits = match operation.primitive {
        Primitive::Select if a.is_defined() => return if a.bits != 0 { b.undefined } else { c.undefined },
        Primitive::Select => b.undefined.bits | c.undefined.bits | (b.bits ^ c.bits),
        _ if !is_integer => u64::MAX,
        Primitive::And => left & right | left & b.bits | right & a.bits,
        Primitive::Or => left & right | left & !b.bits | right & !a.bits,
        Primitive::Xor => left | right,
        Primitive::ShiftLeft | Primitive::ShiftRight if b.is_defined() => {
            operation.apply(&[left & low_bits(width(operation.operand)), b.bits])
        }
        Primitive::Convert => operation.apply(&[left & low_bits(width(operation.operand))]),
        Primitive::Multiply if is_zero(a) || is_zero(b) => 0,
        // A carry goes only upwards.
        Primitive::Add | Primitive::Subtract | Primitive::Multiply => {
            (left | right) | (left | right).wrapping_neg()
        }
        _ => u64::MAX,
    };
    Undefined { bits: bits & low_bits(width(operation.result)), origin: cause.undefined.origin }
}
