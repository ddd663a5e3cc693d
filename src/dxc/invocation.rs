//! What DXC is asked to do for one permutation.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::manifest::arguments::{Arguments, Effect, reads_as_option};
use crate::manifest::{Settings, Vulkan};

/// How hard to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Opt {
    /// DXC's full optimiser: byte for byte what `dxc` gives
    #[default]
    Release,
    /// hlslkit's own optimiser: the same interface, in a fraction of the time
    Fast,
    /// No optimisation, with source text and line numbers
    Debug,
}

/// What DXC generates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Backend {
    Spirv,
    Dxil,
}

/// The parts of a `dxc` command line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Invocation {
    /// The main file, relative to the manifest, or a virtual path.
    pub(crate) source: String,
    /// The main file's text, if it is not to be read from `source`.
    pub(crate) text: Option<Arc<str>>,
    pub(crate) entry: String,
    pub(crate) profile: String,
    /// The environment that `options` name.
    pub(crate) vulkan: Vulkan,
    /// Everything else but the manifest's defines.
    pub(crate) options: Arguments,
    pub(crate) defines: Vec<(String, String)>,
}

impl Invocation {
    /// Spells out a permutation's settings, for SPIR-V.
    pub(crate) fn new(settings: &Settings, opt: Opt) -> Self {
        // No DXC knows Vulkan 1.4, whose devices take the same SPIR-V 1.6 as those of Vulkan 1.3.
        let vulkan = if settings.vulkan == Vulkan::V1_4 { Vulkan::V1_3 } else { settings.vulkan };
        let environment = format!("-fspv-target-env=vulkan{}", vulkan.name());
        let mut options = Arguments::parse(["-spirv", &environment, "-HV", settings.hlsl]);
        for (register, shift) in "bstu".chars().zip(settings.shifts) {
            if let Some(shift) = shift {
                options.extend([format!("-fvk-{register}-shift"), shift.to_string(), "all".into()]);
            }
        }
        for folder in &settings.include {
            options.extend(["-I", folder]);
        }
        options.extend(settings.args.iter().copied());
        options.remove(Effect::DiagnosticFormat);
        if opt == Opt::Debug {
            options.extend(["-Od", "-Zi"]);
        }
        Self {
            source: unlike_an_option(settings.source),
            text: None,
            entry: settings.entry.into(),
            profile: settings.profile.into(),
            vulkan,
            options,
            defines: settings.defines.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
        }
    }

    /// The same for DXIL, without the options for Vulkan, which DXC would refuse.
    pub(crate) fn for_dxil(mut self) -> Self {
        self.options.remove_spirv_options();
        // Every `[[vk::…]]` would warn.
        self.options.extend(["-Wno-ignored-attributes"]);
        if self.options.has_option("Zi") {
            self.options.extend(["-Qembed_debug"]);
        }
        self
    }

    /// The same for a text that has been preprocessed. It leaves out what cannot change that text's module, so
    /// that more invocations are equal.
    pub(crate) fn for_preprocessed(&self, text: String) -> Self {
        let mut options = self.options.clone();
        for effect in [Effect::Define, Effect::IncludeFolder, Effect::WarningsAsErrors] {
            options.remove(effect);
        }
        Self {
            // A DXIL library has a function that is named after the main file.
            source: if self.is_library() { self.source.clone() } else { "pruned.hlsl".into() },
            text: Some(text.into()),
            entry: self.entry.clone(),
            profile: self.profile.clone(),
            vulkan: self.vulkan,
            options,
            defines: Vec::new(),
        }
    }

    pub(crate) fn is_library(&self) -> bool {
        self.profile.starts_with("lib")
    }

    /// The same with an `OpLine` before each instruction, and no other debug information.
    pub(crate) fn with_lines(mut self) -> Self {
        self.options.remove(Effect::DebugInfo);
        self.options.extend(["-fspv-debug=line"]);
        self
    }

    /// The arguments for a `dxc` that runs in the manifest's folder.
    #[cfg(feature = "cli")]
    pub(crate) fn arguments(&self) -> Vec<String> {
        let head = ["-T", &self.profile, "-E", &self.entry].map(String::from);
        head.into_iter().chain(self.options_and_defines()).chain([self.source.clone()]).collect()
    }

    /// The arguments for DXC's library, which takes the source, the entry point and the profile apart.
    pub(super) fn library_arguments(&self) -> Vec<String> {
        // A debug module records its arguments, so it gets the words that `show` prints.
        if self.options.has(Effect::DebugInfo) {
            return self.options_and_defines().collect();
        }
        // DXC takes long over each word, so a define is one word and not two.
        let defines = self.defines.iter().map(|(name, text)| format!("-D{name}={text}"));
        self.options.words().into_iter().chain(defines).collect()
    }

    fn options_and_defines(&self) -> impl Iterator<Item = String> {
        let defines = self.defines.iter().flat_map(|(name, text)| ["-D".into(), format!("{name}={text}")]);
        self.options.words().into_iter().chain(defines)
    }

    /// Whether a macro of this name is defined on the command line.
    pub(crate) fn defines_macro(&self, name: &str) -> bool {
        let from_manifest = self.defines.iter().map(|(define, _)| define.as_str());
        let mut defines = from_manifest.chain(self.options.values(Effect::Define));
        defines.any(|define| define.split(['(', '=']).next() == Some(name))
    }

    /// Whether DXC may depend on more than the preprocessed text, so that only equal files give an equal result.
    pub(crate) fn forbids_shortcuts(&self) -> bool {
        self.options.has(Effect::DebugInfo) || self.options.has(Effect::Unknown)
    }
}

/// Another spelling of a path that DXC would take for an option.
fn unlike_an_option(path: &str) -> String {
    if path.starts_with('/') && reads_as_option(path) { format!("/.{path}") } else { path.into() }
}
