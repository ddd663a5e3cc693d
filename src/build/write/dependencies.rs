//! What a build depends on, for Make, Ninja, CMake, Cargo and `watch`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Manifest;
use crate::source::Sources;

/// The paths whose change could change a build. All are absolute.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dependencies {
    /// The manifest, the DXC library and every source that was read.
    pub files: BTreeSet<PathBuf>,
    /// Where a file was looked for and not found.
    pub absent: BTreeSet<PathBuf>,
    /// The names that DXC asked for.
    pub(crate) names: BTreeSet<String>,
}

impl Dependencies {
    pub(crate) fn of<'a>(
        manifest: &Manifest,
        sources: &Sources,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        let names = names.into_iter().map(String::from).collect();
        let mut dependencies = Self {
            files: manifest
                .tuning_file
                .as_deref()
                .into_iter()
                .chain([manifest.path()])
                .map(absolute)
                .collect(),
            absent: BTreeSet::new(),
            names,
        };
        for lookup in dependencies.names.iter().map(|name| sources.lookup(name)) {
            dependencies
                .files
                .extend(lookup.source().and_then(|source| source.path.as_deref()).map(absolute));
            dependencies.absent.extend(lookup.missed.iter().map(|path| absolute(path)));
        }
        dependencies
    }

    /// The existing folders whose timestamps change when an absent file appears.
    pub fn folders(&self) -> BTreeSet<&Path> {
        // A virtual path with no mount ends at the root, which is no dependency.
        self.absent
            .iter()
            .filter_map(|path| path.ancestors().skip(1).find(|folder| folder.is_dir()))
            .filter(|folder| folder.parent().is_some())
            .collect()
    }

    /// A rule for `target`, and an empty one for each file, so that deleting one does not stop Make.
    pub(super) fn depfile(&self, target: &Path) -> String {
        let paths: Vec<String> =
            self.files.iter().map(PathBuf::as_path).chain(self.folders()).map(escape).collect();
        let empty_rules: String = paths.iter().map(|path| format!("{path}:\n")).collect();
        format!("{}: \\\n  {}\n\n{empty_rules}", escape(target), paths.join(" \\\n  "))
    }
}

fn escape(path: &Path) -> String {
    let mut escaped = String::new();
    for c in path.to_string_lossy().chars() {
        match c {
            '\\' if cfg!(windows) => escaped.push('/'),
            ':' if cfg!(windows) => escaped.push(c),
            '$' => escaped.push_str("$$"),
            ' ' | '#' | ':' => escaped.extend(['\\', c]),
            // These would start a recipe, and the formats share no escape for them. `?` matches them in Make.
            ';' | '\n' | '\r' | '\t' | '|' | '=' => escaped.push('?'),
            _ => escaped.push(c),
        }
    }
    // Make takes a name that ends in a bracket for a member of an archive.
    match escaped.strip_suffix(')') {
        Some(_) if path.is_dir() => escaped + "/.",
        Some(rest) => format!("{rest}?"),
        None => escaped,
    }
}
