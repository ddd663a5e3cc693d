//! The simulator on modules in every form that DXC gives them, and on damaged ones.

use hlslkit::simulator::{Precision, SimulatorError, compare};
use hlslkit::spirv::binary::read;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::KERNEL_MODULES;
use super::damage::{damaged, damages};

#[test]
fn the_front_ends_output_behaves_as_the_optimised_module_does() {
    let mut compared = 0;
    for forms in KERNEL_MODULES.chunks(5) {
        // The last form is the front end's, with the richest debug information.
        match compare(&forms[4], &forms[0], Precision::WithinRounding) {
            Ok(comparison) => {
                assert_eq!(comparison.difference, None);
                compared += 1;
            }
            Err(error) => assert!(matches!(error, SimulatorError::Unsupported(_)), "{error}"),
        }
    }
    assert!(compared >= 20, "{compared}");
}

#[test]
fn a_damaged_module_is_refused_or_runs_and_nothing_panics() {
    let config =
        Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let small: Vec<&Vec<u32>> = KERNEL_MODULES.iter().filter(|words| words.len() < 1500).collect();
    let (ran, refused) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let outcome = TestRunner::new(config).run(&(any::<Index>(), damages()), |(which, damages)| {
        let sound = which.get(&small);
        let words = damaged(sound, damages);
        if read(&words).is_ok() {
            let count = if compare(sound, &words, Precision::Exact).is_ok() { &ran } else { &refused };
            count.set(count.get() + 1);
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(ran.get().min(refused.get()) > 20, "{ran:?} ran, {refused:?} refused");
}
