//! The registers of one wave.

use crate::simulator::lanes::{Lanes, Mask, has_lane};
use crate::simulator::made_up::scramble;
use crate::simulator::step::Register;
use crate::simulator::value::{Undefined, Value, propagate};
use crate::spirv::eval::Operation;

/// The lanes of a register lie side by side, so that one loop computes them all.
pub(super) struct Registers {
    lanes: usize,
    bits: Vec<u64>,
    /// For each register, the lanes that have undefined bits. While there are none, `details` is not touched.
    undefined_lanes: Vec<Mask>,
    details: Vec<Vec<Undefined>>,
    scratch: Vec<u64>,
}

impl Registers {
    pub(super) fn new(count: u32, lanes: usize) -> Self {
        Self {
            lanes,
            bits: vec![0; count as usize * lanes],
            undefined_lanes: vec![0; count as usize],
            details: vec![Vec::new(); count as usize],
            scratch: vec![0; lanes],
        }
    }

    #[inline]
    pub(super) fn row(&self, register: Register) -> &[u64] {
        &self.bits[register as usize * self.lanes..][..self.lanes]
    }

    /// The caller says with [`Self::define`] which lanes it sets.
    #[inline]
    pub(super) fn row_mut(&mut self, register: Register) -> &mut [u64] {
        &mut self.bits[register as usize * self.lanes..][..self.lanes]
    }

    #[inline]
    pub(super) fn bits(&self, register: Register, lane: usize) -> u64 {
        self.bits[register as usize * self.lanes + lane]
    }

    #[inline]
    pub(super) fn undefined_lanes(&self, register: Register) -> Mask {
        self.undefined_lanes[register as usize]
    }

    #[inline]
    pub(super) fn define(&mut self, register: Register, mask: Mask) {
        self.undefined_lanes[register as usize] &= !mask;
    }

    #[inline]
    pub(super) fn get(&self, register: Register, lane: usize) -> Value {
        let (mut value, mask) = (Value::defined(self.bits(register, lane)), self.undefined_lanes(register));
        if mask != 0 && has_lane(mask, lane) {
            value.undefined = self.details[register as usize][lane];
        }
        value
    }

    #[inline]
    pub(super) fn set(&mut self, register: Register, lane: usize, value: Value) {
        self.bits[register as usize * self.lanes + lane] = value.bits;
        if !value.is_defined() || self.undefined_lanes(register) != 0 {
            self.set_undefined(register, lane, value.undefined);
        }
    }

    pub(super) fn set_undefined(&mut self, register: Register, lane: usize, undefined: Undefined) {
        if undefined.bits == 0 {
            return self.define(register, 1 << lane);
        }
        self.undefined_lanes[register as usize] |= 1 << lane;
        let details = &mut self.details[register as usize];
        details.resize(self.lanes, Undefined::default());
        details[lane] = undefined;
    }

    pub(super) fn hash(&self, register: Register, lanes: Lanes) -> u32 {
        let row = self.row(register);
        let sum = match lanes.is_dense {
            true => row[lanes.range()].iter().fold(0u64, |sum, bits| sum.wrapping_add(*bits)),
            false => lanes.iter().fold(0u64, |sum, lane| sum.wrapping_add(row[lane])),
        };
        scramble(sum ^ u64::from(lanes.count) << 56) as u32
    }

    /// Gives the lanes one value.
    pub(super) fn fill(&mut self, register: Register, lanes: Lanes, value: Value) {
        let row = self.row_mut(register);
        if lanes.is_dense {
            row[lanes.range()].fill(value.bits);
        } else {
            for lane in lanes.iter() {
                row[lane] = value.bits;
            }
        }
        if value.is_defined() {
            return self.define(register, lanes.mask);
        }
        self.undefined_lanes[register as usize] |= lanes.mask;
        let details = &mut self.details[register as usize];
        details.resize(self.lanes, Undefined::default());
        for lane in lanes.iter() {
            details[lane] = value.undefined;
        }
    }

    #[inline]
    pub(super) fn copy(&mut self, result: Register, source: Register, lanes: Lanes) {
        let (to, from) = (result as usize * self.lanes, source as usize * self.lanes);
        if lanes.is_dense {
            let range = lanes.range();
            self.bits.copy_within(from + range.start..from + range.end, to + range.start);
        } else {
            for lane in lanes.iter() {
                self.bits[to + lane] = self.bits[from + lane];
            }
        }
        let undefined = self.undefined_lanes(source) & lanes.mask;
        self.define(result, lanes.mask);
        if undefined != 0 {
            for lane in Lanes::new(undefined).iter() {
                self.set_undefined(result, lane, self.details[source as usize][lane]);
            }
        }
    }

    /// `result` must be none of the arguments.
    #[inline]
    pub(super) fn compute(
        &mut self,
        operation: Operation,
        result: Register,
        arguments: [Register; 3],
        lanes: Lanes,
        is_temporary: bool,
    ) {
        let (width, range) = (self.lanes, lanes.range());
        let (before, rest) = self.bits.split_at_mut(result as usize * width);
        let (out, after) = rest.split_at_mut(width);
        let row = |register: Register| match register.checked_sub(result + 1) {
            Some(later) => &after[later as usize * width + range.start..],
            None => &before[register as usize * width + range.start..],
        };
        let rows = [row(arguments[0]), row(arguments[1]), row(arguments[2])];
        if is_temporary || lanes.is_dense {
            operation.apply_to_lanes(&mut out[range], rows);
        } else {
            operation.apply_to_lanes(&mut self.scratch[range], rows);
            for lane in lanes.iter() {
                out[lane] = self.scratch[lane];
            }
        }

        let [a, b, c] = arguments;
        let undefined =
            (self.undefined_lanes(a) | self.undefined_lanes(b) | self.undefined_lanes(c)) & lanes.mask;
        self.define(result, lanes.mask);
        if undefined != 0 {
            for lane in Lanes::new(undefined).iter() {
                let values = arguments.map(|argument| self.get(argument, lane));
                self.set_undefined(result, lane, propagate(operation, values));
            }
        }
    }
}
