//! Decides whether one number is close enough to the expected one.

use crate::harness::{Expect, Number, Storage};

impl Expect {
    /// The absolute difference that is allowed for this number alone.
    pub(super) fn bound(&self, index: usize) -> f32 {
        self.bounds.get(index).copied().unwrap_or(0.0)
    }

    /// Whether the tolerance is so wide that no finite result could fail.
    pub(super) fn admits_anything(&self, storage: Storage, expected: Number, bound: f32) -> bool {
        storage.extremes().into_iter().all(|bits| self.admits(storage, bits, expected, bound))
    }

    pub(super) fn admits(&self, storage: Storage, got_bits: u64, expected: Number, bound: f32) -> bool {
        let expected_bits = storage.encode(expected);
        if expected_bits == Some(got_bits) || bound == f32::INFINITY {
            return true;
        }
        let got = storage.decode(got_bits);
        let rounded = expected_bits.map_or(expected, |bits| storage.decode(bits)).as_f64();
        if !got.as_f64().is_finite() || !rounded.is_finite() {
            return got.as_f64().is_nan() && rounded.is_nan();
        }
        let difference = match (got, expected) {
            (Number::Int(got), Number::Int(expected)) => got.abs_diff(expected) as f64,
            _ => (got.as_f64() - expected.as_f64()).abs(),
        };
        expected_bits
            .is_some_and(|bits| storage.ordinal(bits).abs_diff(storage.ordinal(got_bits)) <= self.ulp.into())
            || difference <= self.abs.max(self.rel * expected.as_f64().abs()).max(bound.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(expect: &Expect, got: f32, expected: f64) -> bool {
        expect.admits(Storage::F32, got.to_bits().into(), expected.into(), 0.0)
    }

    #[test]
    fn exact_means_equal_once_rounded() {
        let exact = Expect::default();
        assert!(admits(&exact, 0.1, 0.1) && admits(&exact, -0.0, 0.0));
        assert!(!admits(&exact, 0.1f32.next_up(), 0.1));
    }

    #[test]
    fn ulps_count_across_zero() {
        let tiny = f32::from_bits(1);
        assert!(admits(&Expect::default().ulp(2), -tiny, tiny.into()));
        assert!(!admits(&Expect::default().ulp(1), -tiny, tiny.into()));
    }

    #[test]
    fn no_tolerance_bridges_nan_or_infinity() {
        let loose = Expect::default().ulp(u64::MAX).abs(f64::MAX).rel(1e9);
        assert!(admits(&loose, -f32::NAN, f64::NAN) && admits(&loose, f32::INFINITY, 1e300));
        for (got, expected) in [
            (f32::NAN, 1.0),
            (1.0, f64::NAN),
            (f32::MAX, f64::INFINITY),
            (f32::INFINITY, 1.0),
            (f32::INFINITY, f64::NEG_INFINITY),
            (f32::INFINITY, f64::NAN),
        ] {
            assert!(!admits(&loose, got, expected), "{got} for {expected}");
        }
    }

    #[test]
    fn absolute_and_relative_bounds_are_alternatives() {
        let expect = Expect::default().abs(0.5).rel(0.01);
        assert!(admits(&expect, 1.4, 1.0) && admits(&expect, 1009.0, 1000.0));
        assert!(!admits(&expect, 1.6, 1.0) && !admits(&expect, 1011.0, 1000.0));
    }

    #[test]
    fn large_integers_are_compared_in_full() {
        assert!(!Expect::default().admits(Storage::U64, u64::MAX - 1, u64::MAX.into(), 0.0));
        assert!(!Expect::default().admits(Storage::U32, u32::MAX.into(), (-1).into(), 0.0));
    }
}
