//! Finds the virtual paths that the C++ maps.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::cpp::{Codebase, Symbol, SymbolKind};
use super::run::{CppValue, Entity, Interpreter, PROJECT, Remark, Setting, THIS_PLUGIN};
use super::tree::SourceTree;
use crate::files::{self, folder_of, has_extension, shown};
use crate::source::Mount;

pub(super) const MAPPING: &str = "AddShaderSourceDirectoryMapping";

/// Adds the C++'s mappings to `mounts`, but for paths that are already there. Returns what it could not work out.
pub(super) fn find(codebase: &Codebase, mounts: &mut IndexMap<String, PathBuf>) -> IndexSet<Remark> {
    let given = mounts.clone();
    let mut remarks = IndexSet::new();
    for symbol in codebase.symbols(|symbol| calls(symbol) > 0) {
        let SymbolKind::Function(function) = &symbol.kind else { continue };
        let arguments =
            vec![CppValue::unknown("it depends on this function's arguments"); function.parameters.len()];
        let mut interpreter = Interpreter::new(codebase);
        let paths = interpreter.explore(|interpreter| {
            interpreter.call(&Entity::of(symbol), &mut arguments.clone(), symbol.place)
        });
        // A mapping under a condition counts, because the usual condition only asks whether it exists already.
        let settings = paths.iter().flatten().flat_map(|(_, trace)| &trace.settings);
        let found: IndexSet<_> = settings
            .filter_map(|(setting, assignment)| {
                if let Setting::Mount(prefix) = setting {
                    Some((prefix, &assignment.text, assignment.place))
                } else {
                    None
                }
            })
            .collect();

        if found.iter().map(|(.., place)| place).collect::<IndexSet<_>>().len() < calls(symbol) {
            remarks.insert((
                symbol.place,
                format!("cannot follow this function to each {MAPPING}: pass `--mount`").into(),
            ));
        }
        for (prefix, folder, place) in found {
            remarks.extend(codebase.doubts(place.file, symbol.place.line, place.line));
            let mount = folder.as_ref().map_err(|reason| reason.to_string()).and_then(|folder| {
                let folder = locate(codebase.tree, folder, &codebase.tree.files[place.file].path)?;
                Mount::new(prefix, folder).map_err(|error| error.to_string())
            });
            let message = match mount {
                _ if given.contains_key(prefix.trim_end_matches('/')) => continue,
                Err(reason) => format!("`{prefix}` is not mounted: {reason}; pass `--mount {prefix}=DIR`"),
                Ok(mount) => match mounts.entry(mount.prefix().into()).or_insert(mount.folder().into()) {
                    first if first == mount.folder() => continue,
                    first => format!(
                        "`{prefix}` is already mapped to {}, which stays; import one copy of a plugin at a time",
                        shown(first)
                    ),
                },
            };
            remarks.insert((place, message.into()));
        }
    }
    remarks
}

/// How many mappings a function's text holds.
fn calls(symbol: &Symbol) -> usize {
    let SymbolKind::Function(function) = &symbol.kind else { return 0 };
    function.body.as_ref().map_or(0, |(_, text)| text.matches(MAPPING).count())
}

/// The folder on disk for a path that the code in `file` has built.
fn locate(tree: &SourceTree, path: &str, file: &Path) -> Result<PathBuf, String> {
    let below =
        path.strip_prefix(PROJECT).ok_or_else(|| format!("`{path}` is not in a plugin or the project"))?;
    let parts: Vec<&str> = below.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    let is_plugin = parts.first().is_some_and(|first| first.eq_ignore_ascii_case("Plugins"));
    // A plugin may lie in a folder of a category, and be checked out under any name.
    let in_plugin = (1..parts.len()).filter(|_| is_plugin).find_map(|at| {
        Some((
            root(tree, file, "uplugin", Some(parts[at]).filter(|name| *name != THIS_PLUGIN))?,
            &parts[at + 1..],
        ))
    });
    let (root, rest) = in_plugin
        .or_else(|| Some((root(tree, file, "uproject", None)?, &parts[..])))
        .ok_or_else(|| format!("no .uplugin or .uproject file says where `{}` is", parts.join("/")))?;
    let folder = rest.iter().fold(root.to_owned(), |folder, part| {
        // The path was written for Windows, which ignores letter case.
        let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut alike =
            entries.filter(|entry| entry.file_name().is_some_and(|name| name.eq_ignore_ascii_case(part)));
        Some(folder.join(part))
            .filter(|exact| exact.exists())
            .or_else(|| alike.next())
            .unwrap_or(folder.join(part))
    });
    if folder.is_dir() {
        Ok(files::real_path(&folder))
    } else {
        Err(format!("there is no folder {}", shown(&folder)))
    }
}

/// The folder of the plugin or project that holds `file`, or else of the nearest one with this name.
fn root<'a>(tree: &'a SourceTree, file: &Path, extension: &str, name: Option<&str>) -> Option<&'a Path> {
    let fits = |descriptor: &&PathBuf| {
        let names = [descriptor.file_stem(), folder_of(descriptor).file_name()];
        has_extension(descriptor, &[extension])
            && name.is_none_or(|name| names.iter().flatten().any(|known| known.eq_ignore_ascii_case(name)))
    };
    let above = file.ancestors().filter_map(|folder| tree.descriptors.get(folder)).flatten().find(fits);
    let elsewhere = || {
        tree.descriptors
            .values()
            .flatten()
            .filter(fits)
            .max_by_key(|descriptor| files::shared_components(descriptor, file))
    };
    above.or_else(|| name.and_then(|_| elsewhere())).map(|descriptor| folder_of(descriptor))
}
