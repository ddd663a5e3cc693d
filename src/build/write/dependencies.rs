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
        let names: BTreeSet<String> = names.into_iter().map(String::from).collect();
        let (mut files, mut absent) = (BTreeSet::from([absolute(manifest.path())]), BTreeSet::new());
        files.extend(manifest.tuning_file.as_deref().map(absolute));
        for name in &names {
            let lookup = sources.lookup(name);
            files.extend(lookup.source().and_then(|source| source.path.as_deref()).map(absolute));
            absent.extend(lookup.missed.iter().map(|path| absolute(path)));
        }
        Self { files, absent, names }
    }

    /// The existing folders whose timestamps change when an absent file appears.
    pub(crate) fn folders(&self) -> BTreeSet<&Path> {
        // A virtual path with no mount ends at the root, which is no dependency.
        self.absent
            .iter()
            .filter_map(|path| path.ancestors().skip(1).find(|folder| folder.is_dir()))
            .filter(|folder| folder.parent().is_some())
            .collect()
    }
}
