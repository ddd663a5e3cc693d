//! Runs property tests with a fixed seed, so that every run tries the same inputs and none writes a file.
//! The end-to-end tests include this file too.

use std::cell::Cell;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs `test` on `cases` inputs, times `HLSLKIT_EFFORT`. If it panics, the input is shrunk and reported.
#[track_caller]
pub(crate) fn check<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let effort: u32 = std::env::var("HLSLKIT_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    let config = Config {
        cases: cases * effort,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_local_rejects: u32::MAX,
        max_shrink_iters: 2000,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

/// Like [`check`], and counts the inputs for which `test` gives true. With the count, a test can show that
/// enough of its inputs reached the code that it is about.
#[track_caller]
pub(crate) fn count<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value) -> bool) -> u32 {
    let count = Cell::new(0);
    check(cases, inputs, |input| count.set(count.get() + u32::from(test(input))));
    count.get()
}
