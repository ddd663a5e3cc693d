//! A pack that ships with a crate, and the record that tells without DXC whether it is current.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Builder, Error, warn};
use crate::build::Dependencies;
use crate::files::{self, FileError};
use crate::source::Sources;
use crate::{Digest, Manifest, Pack, environment};

/// What a pack was built from. Hashes are of text as it is read, so a checkout's line ends do not count.
#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    pack: Digest,
    manifest: Digest,
    opt: String,
    /// `None` for a name with no file of the project behind it.
    sources: BTreeMap<String, Option<Digest>>,
}

impl Builder {
    pub(super) fn use_prebuilt(&self, path: &Path, out: &Path) -> Result<(Pack, Dependencies), Error> {
        let mode = environment::text("HLSLKIT_PREBUILT");
        // The variable also reaches published dependencies, whose files are not ours to update.
        let mode = mode.filter(|mode| mode != "update" || !Path::new("Cargo.toml.orig").exists());
        let record_path = PathBuf::from(
            [path.as_os_str(), ".sources".as_ref()].into_iter().collect::<std::ffi::OsString>(),
        );
        if mode.is_none() && !self.manifest.exists() {
            return Ok((
                Pack::open(path)?,
                Dependencies { files: [path.into()].into(), ..Dependencies::default() },
            ));
        }
        let manifest = self.load()?;
        let sources = manifest.sources(&self.options.mounts);
        let stale = |reason| Error::Stale { pack: path.into(), reason };
        let (pack, mut dependencies) =
            match (mode.as_deref(), self.check(path, &record_path, &manifest, &sources)) {
                (Some("update"), _) => {
                    let (pack, dependencies) = self.compile(&manifest, out)?;
                    let mut bytes = Vec::new();
                    pack.write(&mut bytes).map_err(FileError::during("write", path))?;
                    let record = self.record(&bytes, &manifest, &sources, &dependencies.names);
                    files::write_if_changed(path, &bytes)?;
                    files::write_if_changed(
                        &record_path,
                        format!("{:#}\n", serde_json::json!(record)).as_bytes(),
                    )?;
                    (pack, dependencies)
                }
                (None | Some("check"), Ok(names)) => (
                    Pack::open(path)?,
                    Dependencies::of(&manifest, &sources, names.iter().map(String::as_str)),
                ),
                (Some("check"), Err(reason)) => return Err(stale(reason)),
                (None, Err(reason)) => {
                    warn(&stale(reason).to_string());
                    self.compile(&manifest, out)?
                }
                (Some(other), _) => return Err(Error::PrebuiltMode(other.into())),
            };
        dependencies
            .files
            .extend([path.into(), record_path].into_iter().filter(|path: &PathBuf| path.exists()));
        Ok((pack, dependencies))
    }

    fn record<'a>(
        &self,
        pack: &[u8],
        manifest: &Manifest,
        sources: &Sources,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Record {
        // A built-in header may change with hlslkit, and must not make a published pack stale.
        let digest = |name: &str| {
            sources.lookup(name).source().filter(|source| source.path.is_some()).map(|source| source.digest)
        };
        let sources = names.into_iter().map(|name| (name.clone(), digest(name))).collect();
        Record {
            pack: Digest::of(pack),
            manifest: manifest.digest(),
            opt: format!("{:?}", self.options.opt),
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
        let then: Record =
            serde_json::from_str(&files::read_text(record_path).map_err(|error| error.to_string())?)
                .map_err(|error| format!("{} is damaged: {error}", files::shown(record_path)))?;
        let now = self.record(&pack, manifest, sources, then.sources.keys());
        match then.sources.iter().find(|(name, digest)| now.sources[*name] != **digest) {
            Some((name, _)) => Err(format!("{} has changed", sources.shown(name))),
            None if now.pack != then.pack => {
                Err(format!("it is not the pack that {} describes", files::shown(record_path)))
            }
            None if now != then => {
                Err("the manifest, the tuning or the optimisation level has changed".into())
            }
            None => Ok(then.sources.into_keys().collect()),
        }
    }
}
