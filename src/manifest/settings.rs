//! Compile settings: checked layer by layer, then merged for one permutation.

use serde::{Deserialize, Serialize};

use super::syntax::{Defines, SettingsSyntax};
use super::toml_types::{At, Plain};
use crate::diagnostic::{Mistake, suggest};

const STAGES: [&str; 9] = ["cs", "vs", "ps", "gs", "hs", "ds", "ms", "as", "lib"];
const HLSL_VERSIONS: [&str; 5] = ["2016", "2017", "2018", "2021", "202x"];
const BOUNDS: [&str; 2] = ["vulkan", "direct3d"];
/// Every wave size that HLSL allows.
pub(crate) const WAVE_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// A Vulkan version to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Vulkan {
    V1_0,
    V1_1,
    /// Vulkan 1.1 with `VK_KHR_spirv_1_4`.
    V1_1Spirv1_4,
    V1_2,
    V1_3,
    V1_4,
}

impl Vulkan {
    const ALL: [Self; 6] = [Self::V1_0, Self::V1_1, Self::V1_1Spirv1_4, Self::V1_2, Self::V1_3, Self::V1_4];

    /// As the manifest and DXC spell it.
    pub fn name(self) -> &'static str {
        ["1.0", "1.1", "1.1spirv1.4", "1.2", "1.3", "1.4"][self as usize]
    }
}

/// A macro's name, with its parameters if it has any, and its text.
pub(super) type Define = (String, String);

/// What one table of the manifest, or one value of a dimension, sets.
#[derive(Clone, Debug, Default)]
pub(super) struct Layer {
    pub(super) entry: Option<String>,
    profile: Option<String>,
    vulkan: Option<Vulkan>,
    hlsl: Option<&'static str>,
    include: Vec<String>,
    pub(super) args: Vec<String>,
    pub(super) defines: Vec<Define>,
    shifts: [Option<u32>; 4],
    is_robust: Option<bool>,
    wave_sizes: Option<Vec<u32>>,
}

/// Everything that the manifest says about compiling one permutation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Settings<'a> {
    /// The main file, relative to the manifest, or a virtual path.
    pub source: &'a str,
    /// The entry point.
    pub entry: &'a str,
    /// The stage and shader model.
    pub profile: &'a str,
    /// The target environment.
    pub vulkan: Vulkan,
    /// The language version.
    pub hlsl: &'a str,
    /// Include folders, in search order.
    pub include: Vec<&'a str>,
    /// Further arguments.
    pub args: Vec<&'a str>,
    /// Macros with their text. A name may carry parameters.
    pub defines: Vec<(&'a str, &'a str)>,
    /// Shifts of the `b`, `s`, `t` and `u` registers.
    pub shifts: [Option<u32>; 4],
    /// Whether `bounds` is `"direct3d"`. Only validation reads this and the next, so they are in no cache key.
    #[serde(skip)]
    pub(crate) is_robust: bool,
    /// Ascending.
    #[serde(skip)]
    pub(crate) wave_sizes: Option<&'a [u32]>,
}

impl<'a> Settings<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        let (include, args, defines) = (Vec::new(), Vec::new(), Vec::with_capacity(16));
        Self {
            source,
            entry: "main",
            profile: "cs_6_0",
            vulkan: Vulkan::V1_1,
            hlsl: "2021",
            include,
            args,
            defines,
            shifts: [None; 4],
            is_robust: false,
            wave_sizes: None,
        }
    }

    pub(super) fn apply(&mut self, layer: &'a Layer) {
        self.entry = layer.entry.as_deref().unwrap_or(self.entry);
        self.profile = layer.profile.as_deref().unwrap_or(self.profile);
        self.vulkan = layer.vulkan.unwrap_or(self.vulkan);
        self.hlsl = layer.hlsl.unwrap_or(self.hlsl);
        if !layer.include.is_empty() {
            self.include.splice(..0, layer.include.iter().map(String::as_str));
        }
        self.args.extend(layer.args.iter().map(String::as_str));
        for define in &layer.defines {
            self.set_define(define);
        }
        self.shifts = std::array::from_fn(|register| layer.shifts[register].or(self.shifts[register]));
        self.is_robust = layer.is_robust.unwrap_or(self.is_robust);
        self.wave_sizes = layer.wave_sizes.as_deref().or(self.wave_sizes);
    }

    /// Adds a define in place of any earlier one of the same macro.
    pub(super) fn set_define(&mut self, (name, text): &'a Define) {
        let bare = macro_name(name);
        self.defines.retain(|(earlier, _)| !(earlier.starts_with(bare) && macro_name(earlier) == bare));
        self.defines.push((name, text));
    }

    /// The text of a macro.
    pub fn define(&self, name: &str) -> Option<&'a str> {
        self.defines.iter().find(|(own, _)| *own == name).map(|(_, text)| *text)
    }
}

impl Layer {
    pub(super) fn new(syntax: &SettingsSyntax) -> Result<Self, Mistake> {
        super::arguments::check(syntax.args)?;
        let vulkan = |version| {
            choose(version, "Vulkan version", &Vulkan::ALL.map(Vulkan::name)).map(|at| Vulkan::ALL[at])
        };
        let hlsl = |version| choose(version, "HLSL version", &HLSL_VERSIONS).map(|at| HLSL_VERSIONS[at]);
        let is_robust = |bounds| choose(bounds, "kind of bounds", &BOUNDS).map(|at| BOUNDS[at] == "direct3d");
        Ok(Self {
            entry: syntax.entry.as_ref().map(|entry| identifier(entry, "an entry point")).transpose()?,
            profile: syntax.profile.as_ref().map(profile).transpose()?,
            vulkan: syntax.vulkan.as_ref().map(vulkan).transpose()?,
            hlsl: syntax.hlsl.as_ref().map(hlsl).transpose()?,
            include: syntax.include.iter().map(path).collect::<Result<_, _>>()?,
            args: syntax.args.iter().map(|word| word.value.clone()).collect(),
            defines: defines(syntax.defines)?,
            shifts: syntax
                .shifts
                .as_ref()
                .map_or([None; 4], |shifts| [shifts.b, shifts.s, shifts.t, shifts.u]),
            is_robust: syntax.bounds.as_ref().map(is_robust).transpose()?,
            wave_sizes: syntax.wave_sizes.as_ref().map(wave_sizes).transpose()?,
        })
    }

    pub(super) fn defining(defines: Vec<Define>) -> Self {
        Self { defines, ..Self::default() }
    }

    pub(super) fn with_entry(entry: String) -> Self {
        Self { entry: Some(entry), ..Self::default() }
    }

    pub(super) fn define_names(&self) -> impl Iterator<Item = &str> {
        self.defines.iter().map(|(name, _)| name.as_str())
    }
}

/// A define's name without its parameters: `OP` for `OP(X)`.
pub(crate) fn macro_name(define: &str) -> &str {
    define.split_once('(').map_or(define, |(name, _)| name)
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn identifier(text: &At<String>, role: &str) -> Result<String, Mistake> {
    if is_identifier(text) {
        return Ok(text.value.clone());
    }
    Err(text
        .mistake(format!("`{}` cannot name {role}", text.escape_debug()))
        .help("use letters, digits and `_`, and do not start with a digit".to_owned()))
}

pub(super) fn defines(table: &Defines) -> Result<Vec<Define>, Mistake> {
    table.iter().map(|(name, value)| Ok((define_name(name)?, define_text(value)?))).collect()
}

/// Checks the name of a define. DXC would take the name `V 64` and silently define `V` as `64 1`.
pub(super) fn define_name(name: &At<String>) -> Result<String, Mistake> {
    let parameter = |text: &str| is_identifier(text.trim_matches(' ')) || text.trim_matches(' ') == "...";
    let valid = match name.strip_suffix(')').and_then(|open| open.split_once('(')) {
        Some((bare, parameters)) => {
            is_identifier(bare) && (parameters.is_empty() || parameters.split(',').all(parameter))
        }
        None => is_identifier(name),
    };
    if valid {
        return Ok(name.value.clone());
    }
    Err(name
        .mistake(format!("`{}` cannot name a macro", name.escape_debug()))
        .help("write `NAME`, or `NAME(X, Y)` for a macro with parameters".to_owned()))
}

pub(super) fn define_text(value: &At<Plain>) -> Result<String, Mistake> {
    match &value.value {
        Plain::Bool(on) => Ok(u8::from(*on).to_string()),
        Plain::Int(number) => Ok(number.to_string()),
        Plain::Float(number) if number.is_finite() => Ok(format!("{number:?}")),
        Plain::Float(_) => Err(value.mistake("HLSL has no literal for this number")),
        Plain::Text(text) if text.contains(['\n', '\r', '\0']) => {
            Err(value.mistake("a macro's text must be one line: DXC drops the rest"))
        }
        Plain::Text(text) => Ok(text.clone()),
    }
}

/// Checks a path and gives it forward slashes, so that keys and packs are the same on every platform.
pub(super) fn path(text: &At<String>) -> Result<String, Mistake> {
    if text.is_empty() || text.contains(char::is_control) {
        let help = r#"between double quotes `\t` and `\n` are escapes: write `/`, or use single quotes"#;
        return Err(text
            .mistake(format!("`{}` is not a path", text.escape_debug()))
            .help((!text.is_empty()).then(|| help.into())));
    }
    Ok(format!("{}{}", if text.starts_with('-') { "./" } else { "" }, text.replace('\\', "/")))
}

fn choose(value: &At<Plain>, role: &str, choices: &[&str]) -> Result<usize, Mistake> {
    let text = define_text(value)?;
    let found = choices.iter().position(|choice| *choice == text);
    found.ok_or_else(|| {
        value
            .mistake(format!("there is no {role} `{text}`"))
            .help(format!("the choices are {}", choices.join(", ")))
    })
}

fn wave_sizes(list: &At<Vec<At<i64>>>) -> Result<Vec<u32>, Mistake> {
    let help = "a wave has 4, 8, 16, 32, 64 or 128 lanes";
    if list.is_empty() {
        return Err(list.mistake("`wave_sizes` needs at least one size").help(help.to_owned()));
    }
    if let Some(wrong) = list.iter().find(|size| !WAVE_SIZES.map(i64::from).contains(size)) {
        return Err(wrong.mistake(format!("there is no wave size {}", wrong.value)).help(help.to_owned()));
    }
    Ok(WAVE_SIZES
        .into_iter()
        .filter(|known| list.iter().any(|size| size.value == i64::from(*known)))
        .collect())
}

fn profile(text: &At<String>) -> Result<String, Mistake> {
    let (stage, model) = text.split_once('_').unwrap_or((text, ""));
    if STAGES.contains(&stage)
        && model.starts_with(|c: char| c.is_ascii_digit())
        && model.contains('_')
        && is_identifier(text)
    {
        return Ok(text.value.clone());
    }
    let examples = STAGES.map(|stage| format!("{stage}_6_5"));
    let help = suggest(text, examples.iter().map(String::as_str)).filter(|_| !STAGES.contains(&stage));
    Err(text
        .mistake(format!("`{}` is not a profile", text.escape_debug()))
        .help(help.or(Some(format!("add a shader model, as in `{stage}_6_0`")))))
}
