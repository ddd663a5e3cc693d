//! Calls DXC through hassle-rs, and avoids the faults of both. DXC may crash, so only a worker may use this.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::Path;

use hassle_rs::{DxcBlob, DxcCompiler, DxcIncludeHandler, DxcLibrary, HassleError};
use serde::{Deserialize, Serialize};

use super::includes::{IncludedFile, Includes};
use super::{Invocation, Version, messages, reflection};
use crate::manifest::arguments::{Arguments, Effect};
use crate::source::Message;
use crate::target::Interface;

/// What the clock macros expand to in [`Step::PreprocessForKey`].
pub(crate) const CLOCK_MARKER: &str = "hlslkit: the clock";
pub(crate) const CLOCK_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];
/// Starts a line of [`Step::PreprocessForKey`] that goes on with a macro's name, a quote and its expansion.
pub(crate) const MACRO_MARKER: &str = "\"hlslkit: the macro ";

/// How far DXC goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    Preprocess,
    /// Preprocesses so that the text shows what else a compile depends on: each macro that an argument names is
    /// expanded at the end, and on request each use of the clock becomes [`CLOCK_MARKER`].
    PreprocessForKey {
        marks_clock: bool,
    },
    /// Stops before legalisation and optimisation.
    FrontEnd,
    Compile,
    /// Compiles without DXC's own validator.
    CompileUnvalidated,
}

/// What one run of DXC gave.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DxcOutput {
    /// `None` if DXC failed.
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Option<Vec<u8>>,
    pub(crate) messages: Vec<Message>,
    /// Every name that DXC asked for, found or not, with the main file first.
    pub(crate) names: Vec<String>,
}

pub(crate) struct Compiler {
    compiler: DxcCompiler,
    library: DxcLibrary,
    version: Version,
    /// This comes last, because the other objects point into it.
    module: hassle_rs::Dxc,
}

impl Compiler {
    /// The error says why the library cannot be used.
    pub(crate) fn load(path: &Path) -> Result<Self, String> {
        use_utf8_locale();
        let load = || {
            let module = hassle_rs::Dxc::new(Some(path.into()))?;
            let (compiler, library) = (module.create_compiler()?, module.create_library()?);
            Ok(Self { compiler, library, version: Version([0; 4]), module })
        };
        let mut compiler = load().map_err(|error: HassleError| root_cause(&error))?;
        compiler.version = compiler.ask_version().ok_or("it does not tell its version")?;
        Ok(compiler)
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    /// DXC has no call for its whole version, but it has macros.
    fn ask_version(&self) -> Option<Version> {
        let text = "__DXC_VERSION_MAJOR __DXC_VERSION_MINOR __DXC_VERSION_RELEASE __DXC_VERSION_COMMITS\n";
        let invocation = Invocation {
            source: "version.hlsl".into(),
            text: Some(text.into()),
            entry: "main".into(),
            profile: "cs_6_0".into(),
            vulkan: crate::manifest::Vulkan::V1_0,
            options: Arguments::default(),
            defines: Vec::new(),
        };
        let output = self.run(Step::Preprocess, &invocation, &mut |_| None).ok()?.bytes?;
        let last_line = str::from_utf8(&output).ok()?.lines().rfind(|line| !line.trim().is_empty())?;
        let numbers: Vec<u32> = last_line.split_whitespace().flat_map(str::parse).collect();
        numbers.try_into().ok().map(Version)
    }

    /// Runs DXC on the files that `open` gives by name.
    pub(crate) fn run(
        &self,
        step: Step,
        invocation: &Invocation,
        open: &mut dyn FnMut(&str) -> Option<IncludedFile>,
    ) -> Result<DxcOutput, HassleError> {
        let mut includes = Includes::new(open);
        loop {
            let given = invocation.text.as_deref().map(String::from);
            let (bytes, printed) = match given.or_else(|| includes.load_source(invocation.source.clone())) {
                Some(text) => self.call(step, invocation, text, &mut includes)?,
                None => (None, format!("error: cannot find {}", invocation.source)),
            };
            if let Some(names) = includes.finish_run() {
                return Ok(DxcOutput {
                    bytes,
                    messages: messages::parse(&printed, &invocation.entry),
                    names,
                });
            }
        }
    }

    /// The output if DXC succeeded, and what it printed.
    fn call(
        &self,
        step: Step,
        invocation: &Invocation,
        mut text: String,
        includes: &mut Includes,
    ) -> Result<(Option<Vec<u8>>, String), HassleError> {
        let Invocation { source, entry, profile, .. } = invocation;
        let mut arguments = match step {
            // Without `#line`, the defines would shift the lines of the source.
            Step::PreprocessForKey { .. } if !invocation.options.has_option("ignore-line-directives") => {
                text.insert_str(0, &define_lines(invocation));
                invocation.options.preprocessor_words()
            }
            _ => invocation.library_arguments(),
        };
        let is_preprocessing = matches!(step, Step::Preprocess | Step::PreprocessForKey { .. });
        if is_preprocessing {
            // The profile sets built-in macros.
            arguments.extend(["-T".into(), profile.clone()]);
        }
        match step {
            Step::PreprocessForKey { marks_clock } => {
                if marks_clock {
                    for clock in CLOCK_MACROS.into_iter().filter(|clock| !invocation.defines_macro(clock)) {
                        arguments.push(format!("-D{clock}=\"{CLOCK_MARKER}\""));
                    }
                    arguments.push("-Wno-builtin-macro-redefined".into());
                }
                for name in invocation.options.values(Effect::ReadsMacro) {
                    text += &format!("\n\n#ifdef {name}\n{MACRO_MARKER}{name}\" {name}\n#endif\n");
                }
            }
            Step::FrontEnd => arguments.extend(["-fcgl".into(), "-Vd".into()]),
            Step::CompileUnvalidated => arguments.push("-Vd".into()),
            Step::Preprocess | Step::Compile => {}
        }
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        // The blob borrows `text` without saying so, and is dropped before it.
        let blob = self.library.create_blob_with_encoding_from_str(&text)?;
        let result = match is_preprocessing {
            true => self.compiler.preprocess(&blob, source, &arguments, Some(includes), &[]),
            false => self.compiler.compile(&blob, source, entry, profile, &arguments, Some(includes), &[]),
        };
        let (output, result) = match result {
            Ok(result) if is_preprocessing => (Some(text_of(&result.get_result()?).into_bytes()), result),
            Ok(result) => (Some(bytes(&result.get_result()?)), result),
            Err((result, _)) => (None, result),
        };
        Ok((output, text_of(&result.get_error_buffer()?.into())))
    }

    /// What a DXIL container needs from its host. `None` if DXC's reflection does not take it.
    pub(crate) fn reflect_dxil(&self, container: &[u8], invocation: &Invocation) -> Option<Interface> {
        let blob = self.library.create_blob_with_encoding(container).ok()?;
        reflection::reflect(&self.module.create_reflector().ok()?, &blob.into(), container, invocation)
    }
}

/// The manifest's defines as the start of the main file, since DXC takes far longer over an argument than a line.
fn define_lines(invocation: &Invocation) -> String {
    // The guard is for a main file that includes itself.
    let mut lines = String::from("#ifndef HLSLKIT_DEFINES\n#define HLSLKIT_DEFINES\n");
    for (name, text) in &invocation.defines {
        // A blank line follows, in case the text ends in a backslash.
        lines.extend(["#define ", name, " ", text, "\n\n"]);
    }
    lines + "#endif\n#line 1\n"
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn text_of(blob: &DxcBlob) -> String {
    let mut text = String::from_utf8(bytes(blob))
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into());
    text.truncate(text.trim_end_matches('\0').len());
    text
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
