//! Generated kernels compute exactly the same before and after the optimiser.

use hlslkit::optimise::{LateOptions, optimise};

use super::expected::{assert_equal_on_simulator, assert_valid, front_end};
use crate::agreement::setting;
use crate::generator::{Features, generate};
use crate::plain_dxc::PlainDxc;
use crate::project::dxc_library;

/// `HLSLKIT_KERNELS` is the number of seeds, and `HLSLKIT_FIRST_KERNEL` the first.
#[test]
fn generated_kernels_equal_the_front_ends_on_the_simulator() {
    let dxc = PlainDxc::load(&dxc_library());
    // These eight seeds all have waves and atomics, with each combination of the other features.
    let first = setting("HLSLKIT_FIRST_KERNEL", 24);
    for seed in first..first + setting("HLSLKIT_KERNELS", 8) {
        let (name, kernel) = (format!("seed {seed}"), generate(seed, Features::of_seed(seed)));
        let before = front_end(&dxc, &kernel.source, kernel.args);
        let after =
            optimise(&before, LateOptions::default()).unwrap_or_else(|fallback| panic!("{name}: {fallback}"));
        assert_valid(&after, &name);
        assert_equal_on_simulator(&before, &after, &name);
    }
}
