//! The virtual paths that the C++ maps.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::cpp::{Kind, Program, Symbol};
use super::run::{Entity, Machine, PROJECT, Remark, Setting, THIS_PLUGIN, Value};
use super::tree::Tree;
use crate::files::{self, folder_of, has_extension, shown};
use crate::source::Mount;

pub(super) const MAPPING: &str = "AddShaderSourceDirectoryMapping";

/// Adds to `mounts`, whose entries win.
pub(super) fn find(program: &Program, mounts: &mut IndexMap<String, PathBuf>) -> IndexSet<Remark> {
    let given = mounts.clone();
    let mut remarks = IndexSet::new();
    for symbol in program.symbols(|symbol| calls(symbol) > 0) {
        let Kind::Function(function) = &symbol.kind else { continue };
        let arguments =
            vec![Value::unknown("it depends on this function's arguments"); function.parameters.len()];
        let mut machine = Machine::new(program);
        let ways = machine
            .explore(|machine| machine.call(&Entity::of(symbol), &mut arguments.clone(), symbol.place));
        // A mapping under a condition counts: the usual one asks whether it is there already.
        let settings = ways.iter().flatten().flat_map(|(_, trace)| &trace.settings);
        let found: IndexSet<_> = settings
            .filter_map(|(setting, own)| {
                if let Setting::Mount(prefix) = setting { Some((prefix, &own.text, own.place)) } else { None }
            })
            .collect();

        if found.iter().map(|(.., place)| place).collect::<IndexSet<_>>().len() < calls(symbol) {
            remarks.insert((
                symbol.place,
                format!("cannot follow this function to each {MAPPING}: pass `--mount`").into(),
            ));
        }
        for (prefix, folder, place) in found {
            remarks.extend(program.doubts(place.file, symbol.place.line, place.line));
            let mount = folder.as_ref().map_err(|reason| reason.to_string()).and_then(|folder| {
                let folder = locate(program.tree, folder, &program.tree.files[place.file].path)?;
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

fn calls(symbol: &Symbol) -> usize {
    let Kind::Function(function) = &symbol.kind else { return 0 };
    function.body.as_ref().map_or(0, |(_, text)| text.matches(MAPPING).count())
}

/// The folder on disk for a path that `file` makes.
fn locate(tree: &Tree, path: &str, file: &Path) -> Result<PathBuf, String> {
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
            entries.filter(|own| own.file_name().is_some_and(|own| own.eq_ignore_ascii_case(part)));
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
fn root<'a>(tree: &'a Tree, file: &Path, extension: &str, name: Option<&str>) -> Option<&'a Path> {
    let fits = |own: &&PathBuf| {
        let names = [own.file_stem(), folder_of(own).file_name()];
        has_extension(own, &[extension])
            && name.is_none_or(|name| names.iter().flatten().any(|own| own.eq_ignore_ascii_case(name)))
    };
    let above = file.ancestors().filter_map(|folder| tree.descriptors.get(folder)).flatten().find(fits);
    let elsewhere = || {
        tree.descriptors.values().flatten().filter(fits).max_by_key(|own| files::shared_components(own, file))
    };
    above.or_else(|| name.and_then(|_| elsewhere())).map(|own| folder_of(own))
}
