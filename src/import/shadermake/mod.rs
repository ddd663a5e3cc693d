//! Turns a config of NVIDIA's ShaderMake into a manifest that compiles as `ShaderMake -p SPIRV` does.

mod config;

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::draft::{self, Draft, Imported, ShaderDraft, split_define};
use super::toml::{TomlValue, entry};
use super::{ImportError, Origin};
use crate::Value;
use crate::files::{self, folder_of};
use crate::manifest::macro_name;
use crate::source::Sources;
pub(crate) use config::ShaderModel;
use config::{Compilation, Conditions};

const FULL_OPTIMIZATION: u8 = 3;
const FIRST_16_BIT_MODEL: ShaderModel = ShaderModel { major: 6, minor: 2 };
const SIXTEEN_BITS: &str = "-enable-16bit-types";

/// The options of ShaderMake's command line.
pub(crate) struct Options {
    /// What sources are relative to, in place of the config's folder.
    pub(crate) source_folder: Option<PathBuf>,
    pub(crate) include: Vec<PathBuf>,
    pub(crate) defines: Vec<String>,
    pub(crate) model: ShaderModel,
    pub(crate) vulkan: String,
    pub(crate) shifts: Option<[(&'static str, u32); 4]>,
    pub(crate) optimization: u8,
    pub(crate) args: Vec<String>,
}

/// `output` is where the manifest will be.
pub(crate) fn import(file: &Path, options: &Options, output: &Path) -> Result<Imported, ImportError> {
    let compilations = read(file, options)?;
    let mut draft = Draft::new(output);
    draft.notes.push(format!("Imported from ShaderMake's {}.", draft.spell(&files::real_path(file))));
    draft.compile.push(entry("vulkan", options.vulkan.as_str()));
    if !options.include.is_empty() {
        let folders =
            TomlValue::array(options.include.iter().map(|folder| draft.spell(&files::real_path(folder))));
        draft.compile.push(entry("include", folders));
    }
    if let Some(shifts) = options.shifts {
        draft
            .compile
            .push(entry("shifts", TomlValue::table(shifts.map(|(kind, shift)| (kind, i64::from(shift))))));
    }

    // A shader cannot remove an argument of `[compile]`, so that table gets only those that every shader has.
    let args_by_shader: Vec<Vec<&str>> =
        compilations.iter().map(|(_, compilation)| implied_args(compilation, options)).collect();
    let mut shared = args_by_shader.first().cloned().unwrap_or_default();
    shared.retain(|arg| args_by_shader.iter().all(|args| args.contains(arg)));
    let args: Vec<&str> = shared.iter().copied().chain(options.args.iter().map(String::as_str)).collect();
    let defines: IndexMap<&str, &str> = options.defines.iter().map(|define| split_define(define)).collect();
    draft.compile.extend(draft::settings(&Vec::from_iter(defines.clone()), &args));

    let folder = files::real_path(options.source_folder.as_deref().unwrap_or(folder_of(file)));
    let sources = Sources::new(&folder, []);
    for ((origin, compilation), mut args) in compilations.iter().zip(args_by_shader) {
        let mut shader = ShaderDraft::new(origin.clone());
        shader.names = names(compilation);
        if sources.lookup(&compilation.source).source().is_none() {
            shader.gaps.push(origin.gap(format!("cannot find `{}`", compilation.source)));
        }
        let model = compilation.model.unwrap_or(options.model);
        shader.keys = vec![
            entry("source", draft.spell(&files::real_path(&folder.join(&compilation.source)))),
            entry("profile", format!("{}_{model}", compilation.stage)),
        ];
        match Vec::from_iter(compilation.entries.iter().cloned()).as_slice() {
            [] => {}
            [only] => shader.keys.push(entry("entry", only.as_str())),
            entries => shader
                .dimensions
                .push(entry("ENTRY", TomlValue::table([("entry", TomlValue::array(entries.to_vec()))]))),
        }
        let fixed = add_defines(&mut shader, compilation, &defines);
        args.retain(|arg| !shared.contains(arg));
        args.extend(compilation.spirv_args.iter().map(String::as_str));
        shader.keys.extend(draft::settings(&fixed, &args));
        if !compilation.dxil_args.is_empty() {
            shader.notes.push(format!("For DXIL alone, ShaderMake adds {}", compilation.dxil_args.join(" ")));
        }
        draft.shaders.push(shader);
    }
    draft.finish()
}

fn read(file: &Path, options: &Options) -> Result<Vec<(Origin, Compilation)>, ImportError> {
    let (text, path) = (files::read_text(file)?, files::real_path(file));
    let mut conditions = Conditions::default();
    let (mut compilations, mut open) = (Vec::new(), Vec::new());
    for (line, text) in (1..).zip(text.lines()) {
        let origin = Origin { path: path.clone(), line, text: text.into() };
        if let Some(directive) = text.trim_start().strip_prefix('#') {
            conditions.follow(directive, &options.defines).map_err(|message| origin.gap(message))?;
            open.resize(conditions.depth(), origin);
        } else if conditions.are_all_taken() {
            let found = config::compilations(text).map_err(|message| origin.gap(message))?;
            compilations.extend(found.into_iter().map(|compilation| (origin.clone(), compilation)));
        }
    }
    open.pop().map_or(Ok(compilations), |origin| Err(origin.gap("this has no `#endif`").into()))
}

/// What ShaderMake passes to DXC without being asked.
fn implied_args(compilation: &Compilation, options: &Options) -> Vec<&'static str> {
    let model = compilation.model.unwrap_or(options.model);
    let level = compilation.optimization.unwrap_or(options.optimization).min(FULL_OPTIMIZATION);
    let optimization = ["-Od", "-O1", "-O2"].get(usize::from(level)).copied();
    (model >= FIRST_16_BIT_MODEL).then_some(SIXTEEN_BITS).into_iter().chain(optimization).collect()
}

/// ShaderMake's name for the output, and longer ones to tell equal names apart.
fn names(compilation: &Compilation) -> Vec<String> {
    let source = Path::new(&compilation.source);
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let entry =
        compilation.entries.first().filter(|entry| compilation.entries.len() == 1 && *entry != "main");
    let parts =
        compilation.folder.iter().map(String::as_str).chain([&*stem]).chain(entry.map(String::as_str));
    let name = parts.collect::<Vec<_>>().join("_") + &compilation.suffix;
    vec![name.clone(), format!("{name}_{}", compilation.stage)]
}

/// Makes a dimension of each define that varies, and returns the others.
fn add_defines<'a>(
    shader: &mut ShaderDraft,
    compilation: &'a Compilation,
    global: &IndexMap<&str, &str>,
) -> Vec<(&'a str, &'a str)> {
    let (mut fixed, mut varying) = (IndexMap::new(), IndexMap::new());
    for choices in &compilation.defines {
        let pairs: IndexSet<(&str, &str)> = choices.iter().map(|choice| split_define(choice)).collect();
        let names: IndexSet<&str> = pairs.iter().map(|(name, _)| *name).collect();
        let name = names[0];
        if let Some(overridden) = names.iter().find(|name| global.contains_key(*name)) {
            let message = format!("`-D {overridden}` is left out: ShaderMake's command line overrides it");
            shader.gaps.push(shader.origin.gap(message));
        } else if names.len() > 1 {
            let variant = |choice: &'a String| match split_define(choice) {
                ("", _) => ("None", TomlValue::Table(Vec::new())),
                (name, text) => (choice.as_str(), TomlValue::table([(name, TomlValue::of_macro(text))])),
            };
            let variants = TomlValue::table([("variants", TomlValue::table(choices.iter().map(variant)))]);
            varying.insert(format!("DEFINE_{}", varying.len() + 1), variants);
        } else if let [(_, text)] = Vec::from_iter(&pairs)[..] {
            // Of two defines of one name, the later counts.
            varying.shift_remove(macro_name(name));
            fixed.insert(name, *text);
        } else {
            let values = TomlValue::array(pairs.iter().map(|(_, text)| match Value::of_define(text) {
                Value::Int(_) => TomlValue::of_macro(text),
                _ => TomlValue::from(*text),
            }));
            let is_plain = name == macro_name(name);
            let dimension = if is_plain {
                values
            } else {
                TomlValue::table([("define", name.into()), ("values", values)])
            };
            fixed.shift_remove(name);
            varying.insert(macro_name(name).to_owned(), dimension);
        }
    }
    shader.dimensions.extend(varying);
    fixed.into_iter().collect()
}
