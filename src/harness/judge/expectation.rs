//! Compares a buffer with what its case expects, and says how much a match shows.

use std::cmp::Ordering;

use super::BufferResult;
use crate::harness::{Expect, FailureKind, Number, Numbers, Problem};

/// What a case that did not fail has shown. A case has the greatest evidence of any of its expectations.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// The case expects nothing, as one that is there to be timed.
    NoExpectation,
    /// The comparison could not have failed, for this reason.
    Vacuous(String),
    /// The case expects an empty buffer of this name.
    Empty(String),
    /// The others are compared with this permutation, and for this reason none of them confirms it.
    Unconfirmed(&'static str),
    /// A wrong result would have failed.
    Compared,
    /// This permutation and its peer wrote only NaN to the buffer of this name, and may be broken in quite different
    /// ways. It is the greatest, so that no other expectation of the case hides it.
    OnlyNan(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Expected<'a> {
    Numbers(&'a Numbers),
    /// What the first run of another permutation left.
    Result(&'a BufferResult<'a>),
}

impl Expected<'_> {
    fn len(self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Result(other) => other.layout.count(),
        }
    }

    fn get(self, index: usize) -> Number {
        match self {
            Self::Numbers(numbers) => numbers.get(index),
            Self::Result(other) => other.layout.number(other.runs[0], index),
        }
    }
}

impl BufferResult<'_> {
    pub(crate) fn check_counter(&self, expected: i32) -> Result<(), Problem> {
        let name = self.name;
        match self.counter {
            None => Err(Problem::case(format!("`{name}` has no counter in the module"))),
            Some(got) if got == expected.into() => Ok(()),
            Some(got) => Err(Problem::new(
                FailureKind::Mismatch,
                format!("the counter of `{name}` is {got}, expected {expected}"),
            )),
        }
    }

    pub(crate) fn check_numbers(&self, expected: Expected, expect: &Expect) -> Result<Evidence, Problem> {
        let (name, count, expected_count) = (self.name, self.layout.count(), expected.len());
        if expected_count != count && self.counter.is_some() {
            let message =
                format!("`{name}` holds {count} numbers up to its counter, expected {expected_count}");
            return Err(Problem::new(FailureKind::Mismatch, message));
        }
        if expected_count != count {
            return Err(Problem::case(format!(
                "`{name}` holds {count} numbers, and the case expects {expected_count}"
            )));
        }
        if ![0, count].contains(&expect.bounds.len()) {
            let bounds = expect.bounds.len();
            return Err(Problem::case(format!(
                "`{name}` holds {count} numbers, and the case has {bounds} bounds"
            )));
        }
        let distinct_runs = if self.runs_agree() { 1 } else { 2 };
        for bytes in &self.runs[..distinct_runs] {
            self.check_run(bytes, expected, expect)?;
        }
        Ok(self.evidence(expected, expect))
    }

    fn check_run(&self, bytes: &[u8], expected: Expected, expect: &Expect) -> Result<(), Problem> {
        let layout = &self.layout;
        if let Expected::Numbers(numbers) = expected
            && let Some(floats) = numbers.as_f32()
            && layout.is_packed_f32()
            && bytemuck::cast_slice::<f32, u8>(floats) == &bytes[..layout.size()]
        {
            return Ok(());
        }
        let width = layout.components.len();
        let orders = expect.unordered.then(|| {
            let got = sorted_elements(layout.len, width, |index| layout.number(bytes, index));
            [got, sorted_elements(layout.len, width, |index| expected.get(index))]
        });
        let pair = |index: usize| {
            let [got_index, expected_index] = match &orders {
                Some(orders) => {
                    orders.each_ref().map(|order| order[index / width] as usize * width + index % width)
                }
                None => [index; 2],
            };
            (layout.bits(bytes, got_index), expected.get(expected_index), expect.bound(expected_index))
        };
        let is_wrong = |index| {
            let ((storage, bits), expected, bound) = pair(index);
            !expect.admits(storage, bits, expected, bound)
        };
        let detail = |index| {
            let ((storage, bits), expected, bound) = pair(index);
            let margin = if bound > 0.0 { format!(" ± {bound:.1e}") } else { String::new() };
            format!(": got {}, expected {expected}{margin}", storage.decode(bits))
        };
        let result = self.reject_numbers(FailureKind::Mismatch, "are wrong", is_wrong, detail);
        result.map_err(|problem| match expect.unordered {
            true => Problem::new(problem.kind, format!("once sorted, {problem}")),
            false => problem,
        })
    }

    fn evidence(&self, expected: Expected, expect: &Expect) -> Evidence {
        let name = self.name;
        if !self.is_writable {
            return Evidence::Vacuous(format!("the kernel cannot write to `{name}`"));
        }
        let is_against_peer = matches!(expected, Expected::Result(_));
        // A counter that ends the buffer early has been compared through the count.
        let is_cut_short = self.layout.size() < self.margin_start;
        if is_cut_short && !is_against_peer {
            return Evidence::Compared;
        }
        if self.layout.count() == 0 {
            return Evidence::Empty(name.into());
        }
        let (mut has_nan, mut has_result) = (false, false);
        for index in 0..self.layout.count() {
            let number = expected.get(index);
            if let Expected::Result(peer) = expected {
                // Without an order, the two may have their NaNs in different places.
                if number.as_f64().is_nan() || self.layout.number(self.runs[0], index).as_f64().is_nan() {
                    has_nan = true;
                    continue;
                }
                if self.holds_start_value(index) && peer.holds_start_value(index) {
                    continue;
                }
            }
            has_result = true;
            let storage = self.layout.component(index).storage;
            if is_cut_short || !expect.admits_anything(storage, number, expect.bound(index)) {
                return Evidence::Compared;
            }
        }
        if has_result {
            Evidence::Vacuous(format!("the tolerance of `{name}` admits every number"))
        } else if has_nan {
            Evidence::OnlyNan(name.into())
        } else {
            Evidence::Vacuous(format!(
                "`{name}` still holds what it started with, here and in the permutation that it is compared with\n\
                 if that is meant, expect its `values`"
            ))
        }
    }

    /// An output has no start value.
    fn holds_start_value(&self, index: usize) -> bool {
        !self.start.is_empty() && !self.differs(self.start, self.runs[0], index)
    }
}

/// The indices of `len` elements of `width` numbers each, in the order of their numbers.
fn sorted_elements(len: usize, width: usize, number: impl Fn(usize) -> Number) -> Vec<u32> {
    // Adding zero makes the two zeros equal, and the sign of a NaN means nothing.
    let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
    let mut elements: Vec<u32> = (0..len as u32).collect();
    elements.sort_unstable_by(|left, right| {
        for component in 0..width {
            let order = match [left, right].map(|element| number(*element as usize * width + component)) {
                [Number::Int(left), Number::Int(right)] => left.cmp(&right),
                [left, right] => canonical(left.as_f64()).total_cmp(&canonical(right.as_f64())),
            };
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    });
    elements
}
