//! Turns a config of NVIDIA's ShaderMake into a manifest that compiles as `ShaderMake -p SPIRV` does.

mod config;

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::draft::{self, Draft, Imported, Section, array, entry, inline, quoted, split_define, strings};
use super::{ImportError, Origin};
use crate::Value;
use crate::files::{self, folder_of};
use crate::manifest::macro_name;
use crate::source::Sources;
pub(crate) use config::shader_model;
use config::{Command, Conditions};

const FULL_OPTIMIZATION: u8 = 3;
const SIXTEEN_BITS: &str = "-enable-16bit-types";

/// What ShaderMake's command line says.
pub(crate) struct Options {
    /// What sources are relative to, in place of the config's folder.
    pub(crate) source_folder: Option<PathBuf>,
    pub(crate) include: Vec<PathBuf>,
    pub(crate) defines: Vec<String>,
    pub(crate) model: String,
    pub(crate) vulkan: String,
    pub(crate) shifts: Option<[(&'static str, u32); 4]>,
    pub(crate) optimization: u8,
    pub(crate) args: Vec<String>,
}

/// `output` is where the manifest will be.
pub(crate) fn import(file: &Path, options: &Options, output: &Path) -> Result<Imported, ImportError> {
    let commands = read(file, options)?;
    let mut draft = Draft::new(output);
    draft.notes.push(format!("Imported from ShaderMake's {}.", draft.spell(&files::real_path(file))));
    draft.compile.push(entry("vulkan", quoted(&options.vulkan)));
    if !options.include.is_empty() {
        let folders = strings(options.include.iter().map(|folder| draft.spell(&files::real_path(folder))));
        draft.compile.push(entry("include", folders));
    }
    let shifts = |shifts: [(&str, u32); 4]| inline(shifts.map(|(kind, shift)| (kind, shift.to_string())));
    draft.compile.extend(options.shifts.map(|own| entry("shifts", shifts(own))));

    // A shader cannot take an argument back, so `[compile]` gets only those that all have.
    let own_args: Vec<Vec<&str>> =
        commands.iter().map(|(_, command)| implied_args(command, options)).collect();
    let mut shared = own_args.first().cloned().unwrap_or_default();
    shared.retain(|arg| own_args.iter().all(|args| args.contains(arg)));
    let args: Vec<&str> = shared.iter().copied().chain(options.args.iter().map(String::as_str)).collect();
    let defines: IndexMap<&str, &str> = options.defines.iter().map(|define| split_define(define)).collect();
    draft.compile.extend(draft::settings(&Vec::from_iter(defines.clone()), &args));

    let folder = files::real_path(options.source_folder.as_deref().unwrap_or(folder_of(file)));
    let sources = Sources::new(&folder, []);
    for ((origin, command), mut args) in commands.iter().zip(own_args) {
        let mut section = Section::new(origin.clone());
        section.names = names(command);
        if sources.lookup(&command.source).source().is_none() {
            section.gaps.push(origin.gap(format!("cannot find `{}`", command.source)));
        }
        let model = command.model.as_ref().unwrap_or(&options.model);
        section.keys = vec![
            entry("source", quoted(&draft.spell(&files::real_path(&folder.join(&command.source))))),
            entry("profile", quoted(&format!("{}_{model}", command.stage))),
        ];
        match &Vec::from_iter(&command.entries)[..] {
            [] => {}
            [only] => section.keys.push(entry("entry", quoted(only))),
            entries => section.dimensions.push(entry("ENTRY", inline([("entry", strings(entries))]))),
        }
        let fixed = add_defines(&mut section, command, &defines);
        args.retain(|arg| !shared.contains(arg));
        args.extend(command.spirv_args.iter().map(String::as_str));
        section.keys.extend(draft::settings(&fixed, &args));
        if !command.dxil_args.is_empty() {
            section.notes.push(format!("For DXIL alone, ShaderMake adds {}", command.dxil_args.join(" ")));
        }
        draft.shaders.push(section);
    }
    draft.finish()
}

fn read(file: &Path, options: &Options) -> Result<Vec<(Origin, Command)>, ImportError> {
    let (text, path) = (files::read_text(file)?, files::real_path(file));
    let mut conditions = Conditions::default();
    let (mut commands, mut open) = (Vec::new(), Vec::new());
    for (line, text) in (1..).zip(text.lines()) {
        let origin = Origin { path: path.clone(), line, text: text.into() };
        if let Some(directive) = text.trim_start().strip_prefix('#') {
            conditions.follow(directive, &options.defines).map_err(|message| origin.gap(message))?;
            open.resize(conditions.depth(), origin);
        } else if conditions.hold() {
            let found = config::commands(text).map_err(|message| origin.gap(message))?;
            commands.extend(found.into_iter().map(|command| (origin.clone(), command)));
        }
    }
    open.pop().map_or(Ok(commands), |origin| Err(origin.gap("this has no `#endif`").into()))
}

/// What ShaderMake passes to DXC without being asked.
fn implied_args(command: &Command, options: &Options) -> Vec<&'static str> {
    let model = config::version(command.model.as_ref().unwrap_or(&options.model));
    let level = command.optimization.unwrap_or(options.optimization).min(FULL_OPTIMIZATION);
    let optimization = ["-Od", "-O1", "-O2"].get(usize::from(level)).copied();
    (model >= Some((6, 2))).then_some(SIXTEEN_BITS).into_iter().chain(optimization).collect()
}

/// ShaderMake's name for the output, and longer ones to tell equal names apart.
fn names(command: &Command) -> Vec<String> {
    let source = Path::new(&command.source);
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let entry = command.entries.first().filter(|entry| command.entries.len() == 1 && *entry != "main");
    let parts = command.folder.iter().map(String::as_str).chain([&*stem]).chain(entry.map(String::as_str));
    let name = parts.collect::<Vec<_>>().join("_") + &command.suffix;
    vec![name.clone(), format!("{name}_{}", command.stage)]
}

/// Makes a dimension of each define that varies, and returns the others.
fn add_defines<'a>(
    section: &mut Section,
    command: &'a Command,
    global: &IndexMap<&str, &str>,
) -> Vec<(&'a str, &'a str)> {
    let (mut fixed, mut varying) = (IndexMap::new(), IndexMap::new());
    for choices in &command.defines {
        let pairs: IndexSet<(&str, &str)> = choices.iter().map(|choice| split_define(choice)).collect();
        let names: IndexSet<&str> = pairs.iter().map(|(name, _)| *name).collect();
        let name = names[0];
        if let Some(both) = names.iter().find(|name| global.contains_key(*name)) {
            let message = format!("`-D {both}` is left out: ShaderMake's command line overrides it");
            section.gaps.push(section.origin.gap(message));
        } else if names.len() > 1 {
            let variant = |choice: &'a String| match split_define(choice) {
                ("", _) => ("None", "{}".into()),
                (name, text) => (choice.as_str(), inline([(name, draft::macro_text(text))])),
            };
            let variants = inline([("variants", inline(choices.iter().map(variant)))]);
            varying.insert(format!("DEFINE_{}", varying.len() + 1), variants);
        } else if let [(_, text)] = Vec::from_iter(&pairs)[..] {
            // Of two defines of one name, the later counts.
            varying.shift_remove(macro_name(name));
            fixed.insert(name, *text);
        } else {
            let values = array(pairs.iter().map(|(_, text)| match Value::of_define(text) {
                Value::Int(_) => draft::macro_text(text),
                _ => quoted(text),
            }));
            let is_plain = name == macro_name(name);
            let dimension =
                if is_plain { values } else { inline([("define", quoted(name)), ("values", values)]) };
            fixed.shift_remove(name);
            varying.insert(macro_name(name).to_owned(), dimension);
        }
    }
    section.dimensions.extend(varying);
    fixed.into_iter().collect()
}
