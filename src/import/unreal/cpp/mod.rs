//! Reads C++ without its engine: preprocesses each file, then collects what tree-sitter finds declared.

mod declarations;
mod lexer;
mod macros;
mod outline;
mod preprocess;
pub(super) mod syntax;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::tree::{FileLine, SourceTree};
pub(super) use declarations::{Symbol, SymbolKind};
use preprocess::Preprocessor;

/// Lines that a real compiler may read differently. They are reported if a shader depends on them.
#[derive(Clone, Debug)]
pub(super) struct Doubt {
    pub(super) lines: RangeInclusive<usize>,
    pub(super) message: String,
    /// Whether to report them even if no known shader depends on them, because they may hold a whole shader.
    pub(super) is_always_reported: bool,
}

impl Doubt {
    pub(super) fn remark(&self, file: usize) -> (FileLine, Rc<str>) {
        (FileLine { file, line: *self.lines.start() }, self.message.as_str().into())
    }
}

/// What one file holds beside its symbols.
#[derive(Default)]
pub(super) struct FileSummary {
    pub(super) doubts: Vec<Doubt>,
    /// The namespaces that its `using namespace` directives name.
    pub(super) namespaces: Vec<String>,
    /// The types of uniform buffers, each with its name in HLSL.
    buffer_names: Vec<(String, String)>,
    includes: Vec<usize>,
    visible: OnceCell<IndexSet<usize>>,
}

/// The symbols of one name.
struct Namesakes {
    by_file: IndexMap<usize, Vec<Symbol>>,
    /// For each of those files, the ones among them that see it.
    seen_by: OnceCell<HashMap<usize, Vec<usize>>>,
}

/// Everything that a tree declares.
pub(super) struct Codebase<'a> {
    pub(super) tree: &'a SourceTree,
    pub(super) summaries: Vec<FileSummary>,
    pub(super) buffer_names: HashMap<String, String>,
    /// The symbols, by qualified name.
    symbols: IndexMap<String, Namesakes>,
    /// The qualified names that have members.
    scopes: HashSet<String>,
}

/// `A::B` and `C` for `A::B::C`.
pub(super) fn split_key(key: &str) -> (&str, &str) {
    key.rsplit_once("::").unwrap_or(("", key))
}

pub(super) fn join_key(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.into() } else { [scope, "::", name].concat() }
}

/// A scope and those around it, out to the global one.
pub(super) fn outwards(scope: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(scope), |scope| (!scope.is_empty()).then(|| split_key(scope).0))
}

impl<'a> Codebase<'a> {
    /// `prelude` holds the `#define`s that every file starts with.
    pub(super) fn read(tree: &'a SourceTree, prelude: &str) -> Self {
        let preprocessor = Preprocessor::new(tree, prelude);
        let predefined = preprocessor.predefined();
        let read = |file: usize| {
            let mut summary = FileSummary::default();
            let tokens = preprocessor.run(file, &predefined, &mut summary);
            let outline = outline::of(&tokens, &mut summary);
            let symbols = declarations::collect(file, outline, &mut summary);
            (file, summary, symbols)
        };
        // A bundled library can dwarf its plugin, so of the other files only those that it includes are read.
        let own_files: IndexSet<usize> =
            (0..tree.files.len()).filter(|&file| tree.is_own_cpp(file)).collect();
        let mut parsed = in_parallel(&own_files, read);
        let included = parsed
            .iter()
            .flat_map(|(_, summary, _)| &summary.includes)
            .filter(|file| !own_files.contains(*file));
        parsed.extend(in_parallel(&included.copied().collect(), read));
        parsed.sort_by_key(|(file, ..)| *file);
        let mut summaries: Vec<FileSummary> = tree.files.iter().map(|_| FileSummary::default()).collect();
        for (file, summary, _) in &mut parsed {
            summaries[*file] = std::mem::take(summary);
        }
        let buffer_names =
            summaries.iter().flat_map(|summary| summary.buffer_names.iter().cloned()).collect();
        let mut codebase =
            Self { tree, summaries, buffer_names, symbols: IndexMap::new(), scopes: HashSet::new() };
        // What `void A::F() {}` belongs to is known only when every class is.
        let mut outside = Vec::new();
        for symbol in parsed.into_iter().flat_map(|(.., symbols)| symbols) {
            if symbol.qualified_in.is_some() { outside.push(symbol) } else { codebase.add(symbol) }
        }
        for mut symbol in outside {
            symbol.key = codebase.qualified_key(&symbol);
            codebase.add(symbol);
        }
        codebase
    }

    fn add(&mut self, symbol: Symbol) {
        for scope in outwards(symbol.scope()) {
            if self.scopes.contains(scope) || !self.scopes.insert(scope.into()) {
                break;
            }
        }
        // Most names have one symbol, and a symbol is large, so no spare room is reserved.
        let new = || Namesakes { by_file: IndexMap::with_capacity(1), seen_by: OnceCell::new() };
        let files = &mut self.symbols.entry(symbol.key.clone()).or_insert_with(new).by_file;
        files.entry(symbol.place.file).or_insert_with(|| Vec::with_capacity(1)).push(symbol);
    }

    /// The qualified name of a definition outside its class, such as `void A::F() {}`.
    fn qualified_key(&self, symbol: &Symbol) -> String {
        let scope = symbol.qualified_in.as_deref().unwrap_or_default();
        let written = symbol.key[scope.len()..].trim_start_matches(':');
        let mut keys = self.searched(scope, symbol.place.file).map(|scope| join_key(&scope, written));
        keys.find(|key| self.scopes.contains(split_key(key).0)).unwrap_or(symbol.key.clone())
    }

    /// The scopes in which a name is looked for, in order.
    pub(super) fn searched<'s>(&'s self, scope: &'s str, file: usize) -> impl Iterator<Item = String> + 's {
        let files = std::iter::once(file).flat_map(|file| self.visible(file));
        let used = files.flat_map(|&file| &self.summaries[file].namespaces);
        let used = used.flat_map(move |used| outwards(scope).map(move |scope| join_key(scope, used)));
        outwards(scope).map(String::from).chain(used)
    }

    /// The doubts that overlap the lines from `first` to `last`.
    pub(super) fn doubts(
        &self,
        file: usize,
        first: usize,
        last: usize,
    ) -> impl Iterator<Item = (FileLine, Rc<str>)> {
        let reaches = move |doubt: &&Doubt| *doubt.lines.start() <= last && first <= *doubt.lines.end();
        self.summaries[file].doubts.iter().filter(reaches).map(move |doubt| doubt.remark(file))
    }

    pub(super) fn is_scope(&self, key: &str) -> bool {
        self.scopes.contains(key)
    }

    /// A file and all that it includes, nearest first.
    pub(super) fn visible(&self, file: usize) -> &IndexSet<usize> {
        self.summaries[file].visible.get_or_init(|| {
            let (mut files, mut next) = (IndexSet::from([file]), 0);
            while let Some(&file) = files.get_index(next) {
                files.extend(&self.summaries[file].includes);
                next += 1;
            }
            files
        })
    }

    pub(super) fn in_file(&self, key: &str, file: usize) -> &[Symbol] {
        self.symbols.get(key).and_then(|all| all.by_file.get(&file)).map_or(&[], Vec::as_slice)
    }

    /// The symbols of this name that a file sees. If only one header declares the name, it counts even
    /// without an `#include`, because precompiled headers and unity builds allow that.
    pub(super) fn seen_from(&self, key: &str, file: usize) -> &[Symbol] {
        let Some(Namesakes { by_file: files, .. }) = self.symbols.get(key) else { return &[] };
        let alone =
            || files.first().filter(|(file, _)| files.len() == 1 && self.tree.files[**file].is_header());
        let included = || self.visible(file).iter().find_map(|file| files.get(file));
        files.get(&file).or_else(|| Some(alone()?.1)).or_else(included).map_or(&[], Vec::as_slice)
    }

    /// The definitions among some declarations, or else those in the files that see them.
    pub(super) fn definitions<'s>(
        &'s self,
        declared: &'s [Symbol],
        fits: impl Fn(&Symbol) -> bool,
    ) -> Vec<&'s Symbol> {
        let wanted = |symbol: &&Symbol| symbol.is_definition() && fits(symbol);
        let defined: Vec<&Symbol> = declared.iter().filter(wanted).collect();
        let Some(first) = declared.first().filter(|_| defined.is_empty()) else { return defined };
        let Namesakes { by_file, seen_by } = &self.symbols[&first.key];
        let seen_by = seen_by.get_or_init(|| {
            let mut seen_by: HashMap<usize, Vec<usize>> = HashMap::new();
            for &file in by_file.keys() {
                // If just two files have the name, one defines what the other declares, even without an `#include`.
                let candidates = if by_file.len() == 2 {
                    by_file.keys().copied().collect()
                } else {
                    self.visible(file).clone()
                };
                for seen in candidates.into_iter().filter(|seen| by_file.contains_key(seen)) {
                    seen_by.entry(seen).or_default().push(file);
                }
            }
            seen_by
        });
        seen_by[&first.place.file].iter().flat_map(|file| &by_file[file]).filter(wanted).collect()
    }

    /// Every symbol, by file and line.
    pub(super) fn symbols(&self, wanted: impl Fn(&Symbol) -> bool) -> Vec<&Symbol> {
        let all = self.symbols.values().flat_map(|all| all.by_file.values()).flatten();
        let mut found: Vec<&Symbol> = all.filter(|symbol| wanted(symbol)).collect();
        found.sort_by_key(|symbol| (symbol.place.file, symbol.place.line));
        found
    }
}

fn in_parallel<T: Send>(files: &IndexSet<usize>, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    crate::process::on_every_core(&Vec::from_iter(files), |file| work(**file))
}
