//! Holds the imports between top-level modules to the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::project::{ROOT, files_below};

type Imports = BTreeMap<String, BTreeSet<String>>;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// Each module's row in the table, counted from the top.
fn layers() -> BTreeMap<String, usize> {
    let page = read("docs/architecture.md");
    let table = page.split_once("| Layer | Modules |").unwrap().1.split("\n\n").next().unwrap();
    let mut layers = BTreeMap::new();
    for (layer, row) in table.lines().skip(2).enumerate() {
        for module in row.split('|').nth(2).unwrap().split('`').skip(1).step_by(2) {
            layers.insert(module.to_owned(), layer);
        }
    }
    layers
}

fn first_name(path: &str) -> &str {
    path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The first name of a path, or of each path in a group such as `{a::{b, c}, d}`.
fn first_names(path: &str) -> Vec<&str> {
    let Some(group) = path.strip_prefix('{') else { return vec![first_name(path)] };
    let (mut names, mut depth) = (vec![first_name(group)], 0);
    for (index, mark) in group.char_indices() {
        match mark {
            '{' => depth += 1,
            '}' if depth == 0 => break,
            '}' => depth -= 1,
            ',' if depth == 0 => names.push(first_name(&group[index + 1..])),
            _ => {}
        }
    }
    names
}

/// The module that each type comes from which the crate's root exports.
fn exports() -> BTreeMap<String, String> {
    let mut exports = BTreeMap::new();
    for line in read("src/lib.rs").lines().filter_map(|line| line.strip_prefix("pub use ")) {
        for path in line.trim_matches(['{', '}', ';']).split(", ") {
            exports.insert(path.rsplit("::").next().unwrap().to_owned(), first_name(path).to_owned());
        }
    }
    exports
}

fn imports() -> Imports {
    let (source_folder, exports) = (Path::new(ROOT).join("src"), exports());
    let mut imports = Imports::new();
    for file in
        files_below(&source_folder).iter().filter(|file| file.extension().is_some_and(|end| end == "rs"))
    {
        let relative = file.strip_prefix(&source_folder).unwrap();
        let module = first_name(relative.to_str().unwrap());
        let text = read(file);
        // Comments may link to anything.
        let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let imported = imports.entry(module.into()).or_default();
        for name in code.split("crate::").skip(1).flat_map(first_names) {
            imported.insert(exports.get(name).map_or(name, String::as_str).into());
        }
    }
    imports.retain(|module, _| !["lib", "main"].contains(&module.as_str()));
    let modules: BTreeSet<String> = imports.keys().cloned().collect();
    for (module, imported) in &mut imports {
        imported.retain(|name| modules.contains(name) && name != module);
    }
    imports
}

#[test]
fn a_module_imports_only_from_its_own_layer_and_those_above() {
    let (layers, imports) = (layers(), imports());
    assert_eq!(layers.keys().collect::<Vec<_>>(), imports.keys().collect::<Vec<_>>());
    assert!(
        imports["build"].contains("dxc") && imports["cli"].contains("manifest"),
        "the scan finds nothing"
    );
    let mut upward = Vec::new();
    for (module, imported) in &imports {
        upward.extend(
            imported.iter().filter(|other| layers[*other] > layers[module]).map(|other| (module, other)),
        );
    }
    assert_eq!(upward, []);
}

#[test]
fn the_imports_have_no_cycle() {
    let mut left = imports();
    while let Some(free) =
        left.keys().find(|module| left[*module].iter().all(|other| !left.contains_key(other)))
    {
        left.remove(&free.clone());
    }
    assert!(left.is_empty(), "these are in a cycle or import from one: {left:#?}");
}
