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

use super::draft::{Draft, Imported, Section, entry, quoted, split_define, strings};
use super::{Gap, ImportError, Origin};
use crate::diagnostic::{Diagnostic, Severity};
use crate::files::{self, command_line, folder_of, shown};
use crate::source::{Mount, Sources};
use cpp::{Kind, Program, Symbol};
use run::{Entity, Frame, Machine, Remark};
use tree::{Place, Tree};

pub(crate) struct Options<'a> {
    /// C++ macros, as `NAME` or `NAME=VALUE`.
    pub(crate) defines: &'a [String],
    pub(crate) engine: [u32; 3],
    /// These take the place of the C++'s own.
    pub(crate) mounts: &'a [Mount],
}

impl Options<'_> {
    fn prelude(&self) -> String {
        let parts = ["MAJOR", "MINOR", "PATCH"].iter().zip(self.engine);
        let version = parts.map(|(part, number)| format!("#define ENGINE_{part}_VERSION {number}\n"));
        let defines = self.defines.iter().map(|define| split_define(define));
        let own = defines.map(|(name, text)| format!("#define {name} {text}\n"));
        [include_str!("prelude.h").to_owned()].into_iter().chain(version).chain(own).collect()
    }
}

struct Importer<'a> {
    program: &'a Program<'a>,
    sources: Sources,
    draft: Draft,
    /// The classes that have an implementation.
    implemented: HashSet<(&'a str, usize)>,
}

/// `output` is where the manifest will be.
pub(crate) fn import(folder: &Path, options: &Options, output: &Path) -> Result<Imported, ImportError> {
    let tree = Tree::read(folder)?;
    let program = Program::read(&tree, &options.prelude());
    let mut mounts: IndexMap<String, PathBuf> = options
        .mounts
        .iter()
        .map(|mount| (mount.prefix().into(), files::real_path(mount.folder())))
        .collect();
    let unmounted = mounts::find(&program, &mut mounts);

    let mut draft = Draft::new(output);
    let [major, minor, _] = options.engine;
    let from = draft.spell(&files::real_path(folder));
    draft.notes.push(format!(
        "Imported from the C++ in {from}/, as Unreal {major}.{minor} cooks it for Vulkan SM6."
    ));
    draft.compile = vec![
        entry("profile", quoted(&format!("cs_{}", shader::MODEL))),
        entry("vulkan", quoted("1.3")),
        entry("hlsl", "2018".into()),
        entry("args", strings(["-Zpr"])),
    ];
    draft.mounts =
        mounts.iter().map(|(prefix, folder)| entry(prefix, quoted(&draft.spell(folder)))).collect();
    draft.gaps = tree
        .unreadable
        .iter()
        .map(|error| {
            Origin { path: error.path.clone(), line: 1, text: String::new() }
                .gap(format!("this file is left out: {}", error.cause))
        })
        .collect();
    let vital = program.units.iter().enumerate().flat_map(|(file, unit)| {
        let doubts = unit.doubts.iter().filter(|doubt| doubt.is_vital);
        doubts.map(move |doubt| doubt.remark(file))
    });
    draft.gaps.extend(gaps(&tree, vital.chain(unmounted)));

    let sources =
        Sources::new(folder, mounts.iter().filter_map(|(prefix, folder)| Mount::new(prefix, folder).ok()));
    let mut importer = Importer { program: &program, sources, draft, implemented: HashSet::new() };
    for symbol in program.symbols(|symbol| ["__shader", "__material"].contains(&symbol.name())) {
        importer.add_implemented(symbol);
    }
    for marker in program.symbols(|symbol| symbol.name() == "__declared") {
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

fn gaps(tree: &Tree, remarks: impl IntoIterator<Item = Remark>) -> impl Iterator<Item = Gap> {
    let distinct: IndexSet<Remark> = remarks.into_iter().collect();
    distinct.into_iter().map(|(place, message)| tree.origin(place).gap(&*message))
}

impl<'a> Importer<'a> {
    fn add_implemented(&mut self, symbol: &'a Symbol) {
        let Kind::Variable(variable) = &symbol.kind else { return };
        let (mut machine, mut frame) = (Machine::new(self.program), Frame::of(symbol, None));
        let class = machine.look_up(&variable.ty, &mut frame);
        self.implemented.extend(class.symbols.iter().map(|class| (class.key.as_str(), class.place.file)));
        let Some([source, entry_point, stage]) = variable.arguments.as_deref() else {
            let message = format!(
                "`{}` is left out: it needs the code that Unreal generates from a material",
                variable.ty.last()
            );
            return self.draft.gaps.push(self.program.tree.origin(symbol.place).gap(message));
        };
        let implementation = [source, entry_point, stage].map(|expr| machine.certain_value(expr, &mut frame));
        let mut remarks = Vec::from_iter(
            implementation[0].text().and_then(|source| self.missing_source(source, symbol.place)),
        );
        machine.touch(symbol);
        let mut section =
            shader::section(&mut machine, &class, Some(&implementation), symbol.place, &mut remarks);
        // The instances of a template differ in their arguments.
        let written = variable.ty.words.last().map_or(0, |(_, arguments)| arguments.len());
        let arguments = class.arguments.iter().take(written).filter_map(|argument| argument.int());
        let suffix: String = arguments.map(|number| format!("_{number}")).collect();
        section.names = shader::names(variable.ty.last()).into_iter().map(|name| name + &suffix).collect();
        self.add(section, remarks, &machine);
    }

    fn add_unimplemented(&mut self, marker: &'a Symbol) {
        let file = marker.place.file;
        let classes = self.program.in_file(marker.scope(), file);
        let Some(symbol) = classes.first().filter(|_| self.implemented.insert((marker.scope(), file))) else {
            return;
        };
        let (mut machine, mut remarks) = (Machine::new(self.program), Vec::new());
        machine.touch(symbol);
        let mut section =
            shader::section(&mut machine, &Entity::of(symbol), None, symbol.place, &mut remarks);
        section.names = shader::names(symbol.name());
        self.add(section, remarks, &machine);
    }

    fn add(&mut self, mut section: Section, mut remarks: Vec<Remark>, machine: &Machine) {
        remarks.extend(
            machine.touched.iter().flat_map(|&(file, first, last)| self.program.doubts(file, first, last)),
        );
        section.gaps.extend(gaps(self.program.tree, remarks));
        self.draft.shaders.push(section);
    }

    fn missing_source(&self, source: &str, place: Place) -> Option<Remark> {
        let is_virtual = self.sources.is_virtual(source);
        if is_virtual && self.sources.lookup(source).source().is_some() {
            return None;
        }
        let (prefix, name) = source.rsplit_once('/').unwrap_or(("", source));
        let tree = self.program.tree;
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
