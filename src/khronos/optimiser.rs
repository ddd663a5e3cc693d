//! SPIRV-Tools' optimiser. Only a worker may use this.
//!
//! The spirv-tools crate always validates the input first, which takes as long as the short pass list does.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

use spirv_tools_sys::diagnostics::{MessageLevel, Position};
use spirv_tools_sys::opt::{self, Passes};
use spirv_tools_sys::shared::{self, SpirvResult};

use super::Environment;

extern "C" fn ignore(
    _: MessageLevel,
    _: *const c_char,
    _: *const Position,
    _: *const c_char,
    _: *mut c_void,
) {
}

pub(crate) fn run_passes(module: &[u32], environment: Environment, passes: &[Passes]) -> Option<Vec<u32>> {
    // SAFETY: each object is used only between its creation and its destruction, and a binary's `code` has `size` words.
    unsafe {
        let (optimizer, options) =
            (opt::optimizer_create(environment.target_env()), opt::optimizer_options_create());
        for &pass in passes {
            opt::optimizer_register_pass(optimizer, pass);
        }
        opt::optimizer_options_run_validator(options, false);
        let (mut binary, context) = (std::ptr::null_mut(), std::ptr::null_mut());
        let result = opt::optimizer_run(
            optimizer,
            module.as_ptr(),
            module.len(),
            &mut binary,
            ignore,
            context,
            options,
        );
        let output = binary.as_ref().filter(|_| result == SpirvResult::Success);
        let words = output.map(|output| std::slice::from_raw_parts(output.code, output.size).to_vec());
        shared::binary_destroy(binary);
        opt::optimizer_options_destroy(options);
        opt::optimizer_destroy(optimizer);
        words
    }
}

/// Takes the place of `IRContext::IsConsistent`; `build.rs` says why. The result is validated anyway.
#[cfg(all(target_os = "linux", feature = "cli"))]
// SAFETY: only the linker's `--wrap` refers to this name, and the signature is that of the C++ method.
#[unsafe(export_name = "__wrap__ZN8spvtools3opt9IRContext12IsConsistentEv")]
extern "C" fn is_consistent(_context: *mut c_void) -> bool {
    true
}
