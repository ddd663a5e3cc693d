//! The generated Rust bindings, held against a reviewed snapshot.
//! The packs are stored ones, so that the snapshots do not depend on the version of DXC.

use hlslkit::{Digest, Pack};

use crate::project::ROOT;

/// The source, and a hash of the data file whose offsets the source holds.
fn bindings(pack: &str) -> String {
    let pack = Pack::open_partial(format!("{ROOT}/tests/formats/{pack}")).unwrap();
    let bindings = hlslkit::bindings::generate(&pack, "shaders.bin").unwrap();
    format!("{}\n// shaders.bin: {}\n", bindings.rust, Digest::of(&bindings.data))
}

#[test]
fn a_shader_with_every_target() {
    insta::assert_snapshot!(bindings("v1.shard.pack"));
}

/// The pack was built from `tests/kernels/awkward`.
#[test]
fn awkward_names_and_layouts() {
    let runtime = include_str!("../../src/bindings/runtime.rs");
    insta::assert_snapshot!(bindings("v1.awkward.pack").replace(runtime, "// As in the other snapshot.\n"));
}
