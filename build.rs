//! spirv-tools-sys leaves in a debugging check that analyses the whole module again after every pass.
//! This has the linker send the command's calls to a stand-in in `src/dxc/optimiser.rs`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_linux = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux");
    if is_linux && cfg!(feature = "cli") {
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=_ZN8spvtools3opt9IRContext12IsConsistentEv");
    }
}
