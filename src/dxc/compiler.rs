//! hassle-rs, with its traps closed. Only a worker may use this.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::Path;

use hassle_rs::{DxcBlob, DxcCompiler, DxcIncludeHandler, DxcLibrary, HassleError};

use super::worker::Step;
use super::{Invocation, Version};

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_dxc_worker() {
        crate::process::serve_if_asked(super::worker::ROLE, super::worker::serve);
    }
}

pub(super) struct Compiler {
    compiler: DxcCompiler,
    library: DxcLibrary,
    /// Last, because the other two point into it.
    _module: hassle_rs::Dxc,
}

struct NoIncludes;

impl DxcIncludeHandler for NoIncludes {
    fn load_source(&mut self, _: String) -> Option<String> {
        None
    }
}

impl Compiler {
    pub(super) fn load(path: &Path) -> Result<Self, HassleError> {
        use_utf8_locale();
        let module = hassle_rs::Dxc::new(Some(path.into()))?;
        Ok(Self { compiler: module.create_compiler()?, library: module.create_library()?, _module: module })
    }

    /// There is no call for it.
    pub(super) fn version(&self) -> Option<Version> {
        let text = "__DXC_VERSION_MAJOR __DXC_VERSION_MINOR __DXC_VERSION_RELEASE __DXC_VERSION_COMMITS\n";
        let invocation = Invocation {
            source: "version.hlsl".into(),
            entry: "main".into(),
            profile: "cs_6_0".into(),
            options: Vec::new(),
            defines: Vec::new(),
        };
        let output = self.run(Step::Preprocess, &invocation, text, &mut NoIncludes).ok()?.0?;
        let numbers: Vec<u32> = str::from_utf8(&output)
            .ok()?
            .lines()
            .rfind(|line| !line.trim().is_empty())?
            .split_whitespace()
            .flat_map(str::parse)
            .collect();
        numbers.try_into().ok().map(Version)
    }

    /// The output if DXC succeeded, and what it said.
    pub(super) fn run(
        &self,
        step: Step,
        invocation: &Invocation,
        text: &str,
        includes: &mut dyn DxcIncludeHandler,
    ) -> Result<(Option<Vec<u8>>, String), HassleError> {
        let Invocation { source, entry, profile, .. } = invocation;
        let owned: Vec<String> = invocation.options_and_defines().collect();
        let mut arguments: Vec<&str> = owned.iter().map(String::as_str).collect();
        match step {
            // The profile sets built-in macros.
            Step::Preprocess => arguments.extend(["-T", profile]),
            Step::FrontEnd => arguments.extend(["-fcgl", "-Vd"]),
            Step::CompileUnvalidated => arguments.push("-Vd"),
            Step::Compile => {}
        }
        // The blob borrows `text` without saying so, and is dropped before it.
        let blob = self.library.create_blob_with_encoding_from_str(text)?;
        let result = match step {
            Step::Preprocess => self.compiler.preprocess(&blob, source, &arguments, Some(includes), &[]),
            _ => self.compiler.compile(&blob, source, entry, profile, &arguments, Some(includes), &[]),
        };
        let (output, result) = match result {
            Ok(result) if step == Step::Preprocess => {
                (Some(text_of(&result.get_result()?).into_bytes()), result)
            }
            Ok(result) => (Some(bytes(&result.get_result()?)), result),
            Err((result, _)) => (None, result),
        };
        Ok((output, text_of(&result.get_error_buffer()?.into())))
    }

    pub(super) fn disassemble(&self, container: &[u8]) -> Result<String, HassleError> {
        let blob = self.library.create_blob_with_encoding(container)?;
        Ok(text_of(&self.compiler.disassemble(&blob.into())?.into()))
    }
}

fn text_of(blob: &DxcBlob) -> String {
    String::from_utf8_lossy(&bytes(blob)).trim_end_matches('\0').into()
}

/// hassle-rs makes a slice from an empty blob's null pointer, and has no way to ask for the size.
fn bytes(blob: &DxcBlob) -> Vec<u8> {
    #[repr(C)]
    struct BlobMethods {
        _unknown: [*const c_void; 3],
        _get_buffer_pointer: *const c_void,
        get_buffer_size: unsafe extern "system" fn(*const *const BlobMethods) -> usize,
    }
    const { assert!(size_of::<DxcBlob>() == size_of::<*const c_void>()) };
    // SAFETY: a `DxcBlob` is only a pointer to a live `IDxcBlob`, whose methods COM's ABI fixes.
    let size = unsafe {
        let object: *const *const BlobMethods = std::mem::transmute_copy(blob);
        ((**object).get_buffer_size)(object)
    };
    if size == 0 { Vec::new() } else { blob.to_vec() }
}

/// Under the default locale DXC aborts on a file name that is not ASCII.
fn use_utf8_locale() {
    #[cfg(unix)]
    // SAFETY: the names are C strings, and no other thread of a worker uses the locale.
    let _ = [c"C.UTF-8", c"en_US.UTF-8"]
        .iter()
        .any(|name| !unsafe { libc::setlocale(libc::LC_ALL, name.as_ptr()) }.is_null());
}

/// The jobserver of the Cargo or Make that started this process.
pub(crate) fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: the descriptors are checked to be pipes, and the client works on duplicates of them.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}
