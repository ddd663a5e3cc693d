//! Decides whether numbers are right. It knows nothing of Vulkan.

use super::layout::Layout;
use super::{Expect, FailureKind, Number, Numbers, Problem, Storage};

/// How many wrong numbers a message shows.
const SHOWN: usize = 5;

impl Expect {
    fn admits(&self, storage: Storage, got_bits: u64, expected: Number, bound: f32) -> bool {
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

/// "3 of 100 numbers in `Out` …", then the first few, a line each.
pub(super) fn report(
    kind: FailureKind,
    name: &str,
    layout: &Layout,
    verb: &str,
    mut wrong: impl Iterator<Item = usize>,
    detail: impl Fn(usize) -> String,
) -> Result<(), Problem> {
    let first: Vec<usize> = wrong.by_ref().take(SHOWN).collect();
    if first.is_empty() {
        return Ok(());
    }
    let lines: String =
        first.iter().map(|&at| format!("\n{}{}", layout.spell(name, at), detail(at))).collect();
    Err(Problem::new(
        kind,
        format!("{} of {} numbers in `{name}` {verb}{lines}", first.len() + wrong.count(), layout.count()),
    ))
}

pub(super) fn compare(
    name: &str,
    layout: &Layout,
    bytes: &[u8],
    expected: &Numbers,
    expect: &Expect,
) -> Result<(), Problem> {
    if expected.len() != layout.count() || ![0, expected.len()].contains(&expect.bounds.len()) {
        return Err(Problem::case(format!(
            "`{name}` holds {} numbers, and the case expects {}",
            layout.count(),
            expected.len()
        )));
    }
    if layout.is_packed_f32()
        && expected
            .as_f32()
            .is_some_and(|floats| bytemuck::cast_slice::<f32, u8>(floats) == &bytes[..layout.size()])
    {
        return Ok(());
    }
    if expect.unordered {
        let width = layout.lanes.len();
        let got = sorted(layout.numbers(bytes).collect(), width);
        let bytes = super::resource::start_bytes(layout, &super::Contents::Numbers(got))?;
        let sorted = compare(
            name,
            layout,
            &bytes,
            &sorted(expected.iter().collect(), width),
            &Expect { unordered: false, bounds: Vec::new(), ..expect.clone() },
        );
        return sorted
            .map_err(|problem| Problem { message: format!("once sorted, {}", problem.message), ..problem });
    }
    let bound = |at: usize| expect.bounds.get(at).copied().unwrap_or(0.0);
    let pairs = layout.bits(bytes).zip(expected.iter());
    let wrong = pairs
        .clone()
        .enumerate()
        .filter(|&(at, ((storage, bits), expected))| !expect.admits(storage, bits, expected, bound(at)))
        .map(|(at, _)| at);
    report(FailureKind::Mismatch, name, layout, "are wrong", wrong, |at| {
        let margin = if bound(at) > 0.0 { format!(" ± {:.1e}", bound(at)) } else { String::new() };
        pairs.clone().nth(at).map_or_else(String::new, |((storage, bits), expected)| {
            format!(": got {}, expected {expected}{margin}", storage.decode(bits))
        })
    })
}

fn sorted(numbers: Vec<Number>, width: usize) -> Numbers {
    let order = |(a, b): (&Number, &Number)| match (a, b) {
        (Number::Int(a), Number::Int(b)) => a.cmp(b),
        // Adding zero makes the two zeros one.
        _ => (a.as_f64() + 0.0).total_cmp(&(b.as_f64() + 0.0)),
    };
    let mut elements: Vec<&[Number]> = numbers.chunks(width.max(1)).collect();
    elements.sort_by(|a, b| {
        a.iter().zip(*b).map(order).find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    });
    elements.concat().into()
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
