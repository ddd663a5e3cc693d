//! A pack that ships with a crate, and the record that tells without DXC whether it is current.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Builder, Error, warn};
use crate::build::{Dependencies, Opt};
use crate::files::{self, FileError};
use crate::source::Sources;
use crate::{Digest, Manifest, Pack, environment};

/// What a pack was built from. Hashes are of text as it is read, so a checkout's line ends do not count.
#[derive(PartialEq, Serialize, Deserialize)]
struct SourceRecord {
    pack: Digest,
    manifest: Digest,
    opt: String,
    /// `None` for a name with no file of the project behind it.
    sources: BTreeMap<String, Option<Digest>>,
}

/// What `HLSLKIT_PREBUILT` asks for.
#[derive(Clone, Copy, PartialEq)]
enum PrebuiltMode {
    /// Use the pack, and compile if it is stale.
    Use,
    /// Use the pack, and fail if it is stale.
    Check,
    /// Compile, and write the pack.
    Update,
}

impl PrebuiltMode {
    fn from_environment() -> Result<Self, Error> {
        match environment::text("HLSLKIT_PREBUILT").as_deref() {
            None => Ok(Self::Use),
            Some("check") => Ok(Self::Check),
            // The variable also reaches published dependencies, whose files are not ours to update.
            Some("update") if Path::new("Cargo.toml.orig").exists() => Ok(Self::Use),
            Some("update") => Ok(Self::Update),
            Some(other) => Err(Error::PrebuiltMode(other.into())),
        }
    }
}

/// These words are in published records, so they must not follow a change to the enum's names.
fn recorded_name(opt: Opt) -> &'static str {
    match opt {
        Opt::Release => "Release",
        Opt::Fast => "Fast",
        Opt::Debug => "Debug",
    }
}

impl Builder {
    pub(super) fn use_prebuilt(&self, path: &Path, out: &Path) -> Result<(Pack, Dependencies), Error> {
        let mode = PrebuiltMode::from_environment()?;
        if mode == PrebuiltMode::Use && !self.manifest.exists() {
            let dependencies = Dependencies { files: [path.into()].into(), ..Dependencies::default() };
            return Ok((Pack::open(path)?, dependencies));
        }
        let record_path = path.with_added_extension("sources");
        let manifest = self.load()?;
        let sources = manifest.sources(&self.options.mounts);
        let (pack, mut dependencies) = if mode == PrebuiltMode::Update {
            let (pack, dependencies) = self.compile(&manifest, out)?;
            let mut bytes = Vec::new();
            pack.write(&mut bytes).map_err(FileError::during("write", path))?;
            let record = self.record(&bytes, &manifest, &sources, &dependencies.names);
            files::write_if_changed(path, &bytes)?;
            files::write_if_changed(&record_path, format!("{:#}\n", serde_json::json!(record)).as_bytes())?;
            (pack, dependencies)
        } else {
            match self.check(path, &record_path, &manifest, &sources) {
                Ok(names) => (
                    Pack::open(path)?,
                    Dependencies::of(&manifest, &sources, names.iter().map(String::as_str)),
                ),
                Err(reason) => {
                    let stale = Error::Stale { pack: path.into(), reason };
                    if mode == PrebuiltMode::Check {
                        return Err(stale);
                    }
                    warn(&stale.to_string());
                    self.compile(&manifest, out)?
                }
            }
        };
        dependencies.files.extend([path.to_owned(), record_path].into_iter().filter(|path| path.exists()));
        Ok((pack, dependencies))
    }

    fn record<'a>(
        &self,
        pack: &[u8],
        manifest: &Manifest,
        sources: &Sources,
        names: impl IntoIterator<Item = &'a String>,
    ) -> SourceRecord {
        // A built-in header may change with hlslkit, and must not make a published pack stale.
        let digest = |name: &str| {
            sources.lookup(name).source().filter(|source| source.path.is_some()).map(|source| source.digest)
        };
        let sources = names.into_iter().map(|name| (name.clone(), digest(name))).collect();
        SourceRecord {
            pack: Digest::of(pack),
            manifest: manifest.digest(),
            opt: recorded_name(self.options.opt).into(),
            sources,
        }
    }

    /// The names that the pack depends on, or why it is stale.
    fn check(
        &self,
        path: &Path,
        record_path: &Path,
        manifest: &Manifest,
        sources: &Sources,
    ) -> Result<Vec<String>, String> {
        let pack = std::fs::read(path)
            .map_err(FileError::during("read", path))
            .map_err(|error| error.to_string())?;
        let recorded: SourceRecord =
            serde_json::from_str(&files::read_text(record_path).map_err(|error| error.to_string())?)
                .map_err(|error| format!("{} is damaged: {error}", files::shown(record_path)))?;
        let current = self.record(&pack, manifest, sources, recorded.sources.keys());
        match recorded.sources.iter().find(|(name, digest)| current.sources[*name] != **digest) {
            Some((name, _)) => Err(format!("{} has changed", sources.shown(name))),
            None if current.pack != recorded.pack => {
                Err(format!("it is not the pack that {} describes", files::shown(record_path)))
            }
            None if current != recorded => {
                Err("the manifest, the tuning or the optimisation level has changed".into())
            }
            None => Ok(recorded.sources.into_keys().collect()),
        }
    }
}
