//! Turns the global shaders of an Unreal plugin into a manifest, going by its C++.

mod behaviour;
mod condition;
mod cpp;
mod domain;
mod mounts;
mod parameters;
mod run;
mod shader;
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::draft::{Draft, Imported, ShaderDraft, split_define};
use super::toml::{TomlValue, entry};
use super::{Gap, ImportError, Origin};
use crate::diagnostic::{Diagnostic, Severity};
use crate::files::{self, command_line, folder_of, shown};
use crate::source::{Mount, Sources};
use cpp::{Codebase, Symbol, SymbolKind};
use run::{Entity, Frame, Interpreter, Remark};
use tree::{FileLine, SourceTree};

pub(crate) struct Options<'a> {
    /// C++ macros, as `NAME` or `NAME=VALUE`.
    pub(crate) defines: &'a [String],
    pub(crate) engine: [u32; 3],
    /// Mounts that replace the C++'s mappings of the same paths.
    pub(crate) mounts: &'a [Mount],
}

impl Options<'_> {
    /// The `#define`s that every file is read with.
    fn prelude(&self) -> String {
        let mut prelude = include_str!("prelude.h").to_owned();
        for (part, number) in ["MAJOR", "MINOR", "PATCH"].iter().zip(self.engine) {
            prelude += &format!("#define ENGINE_{part}_VERSION {number}\n");
        }
        for (name, text) in self.defines.iter().map(|define| split_define(define)) {
            prelude += &format!("#define {name} {text}\n");
        }
        prelude
    }
}

struct Importer<'a> {
    codebase: &'a Codebase<'a>,
    sources: Sources,
    draft: Draft,
    /// The classes that have an implementation.
    implemented: HashSet<(&'a str, usize)>,
}

/// `output` is where the manifest will be.
pub(crate) fn import(folder: &Path, options: &Options, output: &Path) -> Result<Imported, ImportError> {
    let tree = SourceTree::read(folder)?;
    let codebase = Codebase::read(&tree, &options.prelude());
    let mut mounts: IndexMap<String, PathBuf> = options
        .mounts
        .iter()
        .map(|mount| (mount.prefix().into(), files::real_path(mount.folder())))
        .collect();
    let unmounted = mounts::find(&codebase, &mut mounts);

    let mut draft = Draft::new(output);
    let [major, minor, _] = options.engine;
    let from = draft.spell(&files::real_path(folder));
    draft.notes.push(format!(
        "Imported from the C++ in {from}/, as Unreal {major}.{minor} cooks it for Vulkan SM6."
    ));
    draft.compile = vec![
        entry("profile", format!("cs_{}", shader::MODEL)),
        entry("vulkan", "1.3"),
        entry("hlsl", 2018),
        entry("args", TomlValue::array(["-Zpr"])),
    ];
    draft.mounts = mounts.iter().map(|(prefix, folder)| entry(prefix, draft.spell(folder))).collect();
    draft.gaps = tree
        .unreadable
        .iter()
        .map(|error| {
            Origin { path: error.path.clone(), line: 1, text: String::new() }
                .gap(format!("this file is left out: {}", error.cause))
        })
        .collect();
    let file_doubts = codebase.summaries.iter().enumerate().flat_map(|(file, summary)| {
        let doubts = summary.doubts.iter().filter(|doubt| doubt.is_always_reported);
        doubts.map(move |doubt| doubt.remark(file))
    });
    draft.gaps.extend(gaps(&tree, file_doubts.chain(unmounted)));

    let sources =
        Sources::new(folder, mounts.iter().filter_map(|(prefix, folder)| Mount::new(prefix, folder).ok()));
    let mut importer = Importer { codebase: &codebase, sources, draft, implemented: HashSet::new() };
    for symbol in codebase.symbols(|symbol| ["__shader", "__material"].contains(&symbol.name())) {
        importer.add_implemented(symbol);
    }
    for marker in codebase.symbols(|symbol| symbol.name() == "__declared") {
        importer.add_unimplemented(marker);
    }
    if importer.draft.shaders.is_empty() {
        let mut error =
            Diagnostic::error(format!("found no global shader in the C++ under {}", shown(folder)));
        error.related = importer.draft.gaps.iter().map(|gap| gap.diagnostic(Severity::Note)).collect();
        error.help.push(
            "name a plugin's or a project's folder; for shaders with no C++, run `hlslkit init`".into(),
        );
        return Err(error.into());
    }
    importer.draft.finish()
}

fn gaps(tree: &SourceTree, remarks: impl IntoIterator<Item = Remark>) -> impl Iterator<Item = Gap> {
    let distinct: IndexSet<Remark> = remarks.into_iter().collect();
    distinct.into_iter().map(|(place, message)| tree.origin(place).gap(&*message))
}

impl<'a> Importer<'a> {
    /// Adds the shader of an `IMPLEMENT_` macro, which the prelude has turned into the variable `symbol`.
    fn add_implemented(&mut self, symbol: &'a Symbol) {
        let SymbolKind::Variable(variable) = &symbol.kind else { return };
        let (mut interpreter, mut frame) = (Interpreter::new(self.codebase), Frame::of(symbol, None));
        let class = interpreter.look_up(&variable.ty, &mut frame);
        self.implemented.extend(class.symbols.iter().map(|class| (class.key.as_str(), class.place.file)));
        let Some([source, entry_point, stage]) = variable.arguments.as_deref() else {
            let message = format!(
                "`{}` is left out: it needs the code that Unreal generates from a material",
                variable.ty.last()
            );
            return self.draft.gaps.push(self.codebase.tree.origin(symbol.place).gap(message));
        };
        let implementation =
            [source, entry_point, stage].map(|expr| interpreter.certain_value(expr, &mut frame));
        let mut remarks = Vec::from_iter(
            implementation[0].text().and_then(|source| self.missing_source(source, symbol.place)),
        );
        interpreter.touch(symbol);
        let mut shader_draft =
            shader::draft(&mut interpreter, &class, Some(&implementation), symbol.place, &mut remarks);
        // The instances of a template need different names, so their arguments are appended.
        let written = variable.ty.words.last().map_or(0, |(_, arguments)| arguments.len());
        let arguments = class.arguments.iter().take(written).filter_map(|argument| argument.int());
        let suffix: String = arguments.map(|number| format!("_{number}")).collect();
        shader_draft.names =
            shader::names(variable.ty.last()).into_iter().map(|name| name + &suffix).collect();
        self.add(shader_draft, remarks, &interpreter);
    }

    /// Adds a class that declares a shader, unless an `IMPLEMENT_` macro has already added it.
    fn add_unimplemented(&mut self, marker: &'a Symbol) {
        let file = marker.place.file;
        let classes = self.codebase.in_file(marker.scope(), file);
        let Some(symbol) = classes.first().filter(|_| self.implemented.insert((marker.scope(), file))) else {
            return;
        };
        let (mut interpreter, mut remarks) = (Interpreter::new(self.codebase), Vec::new());
        interpreter.touch(symbol);
        let mut shader_draft =
            shader::draft(&mut interpreter, &Entity::of(symbol), None, symbol.place, &mut remarks);
        shader_draft.names = shader::names(symbol.name());
        self.add(shader_draft, remarks, &interpreter);
    }

    fn add(&mut self, mut shader_draft: ShaderDraft, mut remarks: Vec<Remark>, interpreter: &Interpreter) {
        remarks.extend(
            interpreter
                .touched
                .iter()
                .flat_map(|&(file, first, last)| self.codebase.doubts(file, first, last)),
        );
        shader_draft.gaps.extend(gaps(self.codebase.tree, remarks));
        self.draft.shaders.push(shader_draft);
    }

    fn missing_source(&self, source: &str, place: FileLine) -> Option<Remark> {
        let is_virtual = self.sources.is_virtual(source);
        if is_virtual && self.sources.lookup(source).source().is_some() {
            return None;
        }
        let (prefix, name) = source.rsplit_once('/').unwrap_or(("", source));
        let tree = self.codebase.tree;
        let message = match *tree.named(name) {
            _ if is_virtual => format!("cannot find the source {source}"),
            [only] if !prefix.is_empty() => {
                let folder = shown(folder_of(&tree.files[only].path));
                let option = command_line(["--mount", &format!("{prefix}={folder}")]);
                format!(
                    "no {} covers {source}; if it is the file in {folder}, pass `{option}`",
                    mounts::MAPPING
                )
            }
            _ => format!("cannot find the source {source}, and no {} covers it", mounts::MAPPING),
        };
        Some((place, message.into()))
    }
}
