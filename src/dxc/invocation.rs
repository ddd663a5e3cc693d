//! What DXC is asked to do for one permutation.

use serde::{Deserialize, Serialize};

use crate::manifest::Settings;

/// How hard to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Opt {
    /// DXC's full optimiser: byte for byte what `dxc` gives
    #[default]
    Release,
    /// A short pass list, for the edit loop
    #[cfg(feature = "spirv-tools")]
    Fast,
    /// No optimisation, with source text and line numbers
    Debug,
}

/// What DXC generates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Backend {
    Spirv,
    Dxil,
}

/// The parts of a `dxc` command line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Invocation {
    /// The main file, relative to the manifest, or a virtual path.
    pub source: String,
    /// For `-E`.
    pub entry: String,
    /// For `-T`.
    pub profile: String,
    /// Everything else but the defines.
    pub options: Vec<String>,
    /// For `-D`.
    pub defines: Vec<(String, String)>,
}

impl Invocation {
    /// Spells out a permutation's settings.
    pub fn new(settings: &Settings, opt: Opt) -> Self {
        let target = format!("-fspv-target-env=vulkan{}", settings.vulkan.name());
        let mut options = vec!["-spirv".into(), target, "-HV".into(), settings.hlsl.into()];
        for (register, shift) in "bstu".chars().zip(settings.shifts) {
            options.extend(
                shift
                    .into_iter()
                    .flat_map(|shift| [format!("-fvk-{register}-shift"), shift.to_string(), "all".into()]),
            );
        }
        options.extend(
            settings
                .include
                .iter()
                .flat_map(|folder| ["-I", folder])
                .chain(settings.args.iter().copied())
                .map(String::from),
        );
        if opt == Opt::Debug {
            options.extend(["-Od", "-Zi"].map(String::from));
        }
        let defines = settings.defines.iter().map(|&(name, text)| (name.into(), text.into())).collect();
        Self {
            source: settings.source.into(),
            entry: settings.entry.into(),
            profile: settings.profile.into(),
            options,
            defines,
        }
    }

    /// The same for DXIL, without the options for Vulkan, which DXC would refuse.
    pub fn for_dxil(mut self) -> Self {
        let mut values_to_skip = 0;
        self.options.retain(|option| {
            if values_to_skip > 0 {
                values_to_skip -= 1;
                return false;
            }
            let flag = option.strip_prefix(['-', '/']).unwrap_or_default();
            values_to_skip = match flag {
                "fvk-bind-register" => 4,
                "fspv-max-id" => 1,
                _ if flag.starts_with("fvk-bind-")
                    || flag.starts_with("fvk-") && flag.ends_with("-shift") =>
                {
                    2
                }
                _ => 0,
            };
            !["spirv", "fvk-", "fspv-", "Oconfig", "Wno-vk-"].iter().any(|name| flag.starts_with(name))
        });
        // Every `[[vk::…]]` would warn.
        self.options.push("-Wno-ignored-attributes".into());
        if self.has("Zi") {
            self.options.push("-Qembed_debug".into());
        }
        self
    }

    /// The arguments for a `dxc` that runs in the manifest's folder.
    pub fn arguments(&self) -> Vec<String> {
        let head = ["-T", &self.profile, "-E", &self.entry].map(String::from);
        head.into_iter().chain(self.options_and_defines()).chain([self.source.clone()]).collect()
    }

    pub(super) fn options_and_defines(&self) -> impl Iterator<Item = String> {
        self.options
            .iter()
            .cloned()
            .chain(self.defines.iter().flat_map(|(name, text)| ["-D".into(), format!("{name}={text}")]))
    }

    /// Whether an option starts with `name`, after its `-` or `/`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.options
            .iter()
            .any(|option| option.strip_prefix(['-', '/']).is_some_and(|flag| flag.starts_with(name)))
    }

    /// Whether the module will carry source text or the command line.
    pub(crate) fn embeds_source(&self) -> bool {
        ["Zi", "Zs", "fspv-debug"].iter().any(|name| self.has(name))
    }
}
