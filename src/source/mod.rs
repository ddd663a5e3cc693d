//! Finds and reads shader sources. Each is read once, so one build sees one version of it.

mod message;
mod mount;
mod search;
mod stand_ins;
mod vocabulary;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use crate::files::{self, FileError, shown};
use crate::{Digest, locked};
pub(crate) use message::{Message, Position};
pub use mount::{Mount, MountError};
use stand_ins::STAND_INS;
pub(crate) use vocabulary::Vocabulary;

const ENGINE: &str = "/Engine";

/// A source that exists and cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SourceError {
    /// It cannot be read.
    #[error(transparent)]
    Read(#[from] FileError),
    /// Several files match, and none exactly.
    #[error(
        "{} could be {} or {}, which differ only in letter case",
        shown(wanted),
        shown(first),
        shown(second)
    )]
    Ambiguous { wanted: PathBuf, first: PathBuf, second: PathBuf },
}

/// A file's text.
#[derive(Debug)]
pub(crate) struct Source {
    /// Where it is. `None` for a built-in header.
    pub(crate) path: Option<PathBuf>,
    /// Its text, with LF line ends.
    pub(crate) text: String,
    /// Its bytes, if it was looked up as a binary file. The text is then empty.
    binary: Option<Vec<u8>>,
    pub(crate) digest: Digest,
    /// The same for every name that leads to this file.
    pub(crate) identity: usize,
    vocabulary: OnceLock<Vocabulary>,
}

type Reader = fn(PathBuf) -> Result<Source, FileError>;

impl Source {
    fn new(path: Option<PathBuf>, text: String, binary: Option<Vec<u8>>) -> Self {
        let digest = Digest::of(binary.as_deref().unwrap_or(text.as_bytes()));
        Self { path, text, binary, digest, identity: 0, vocabulary: OnceLock::new() }
    }

    fn read_text(path: PathBuf) -> Result<Self, FileError> {
        let text = files::read_text(&path)?;
        Ok(Self::new(Some(path), text, None))
    }

    fn read_binary(path: PathBuf) -> Result<Self, FileError> {
        let bytes = std::fs::read(&path).map_err(FileError::during("read", &path))?;
        Ok(Self::new(Some(path), String::new(), Some(bytes)))
    }

    /// What DXC is given.
    pub(crate) fn bytes(&self) -> &[u8] {
        self.binary.as_deref().unwrap_or(self.text.as_bytes())
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| Vocabulary::of(&self.text))
    }
}

/// What a name leads to.
#[derive(Debug)]
pub(crate) struct Lookup {
    /// The file, if there is one.
    pub(crate) found: Result<Option<Arc<Source>>, SourceError>,
    /// Paths tried in vain before that. A new file at one of them changes the answer.
    pub(crate) missed: Vec<PathBuf>,
}

impl Lookup {
    /// The file, if it was found and read.
    pub(crate) fn source(&self) -> Option<&Arc<Source>> {
        self.found.as_ref().ok()?.as_ref()
    }

    /// "tried a.h, include/a.h".
    pub(crate) fn describe_misses(&self) -> String {
        let paths: Vec<String> = self.missed.iter().map(|path| shown(path)).collect();
        format!("tried {}", paths.join(", "))
    }
}

/// The sources of one build.
#[derive(Debug)]
pub(crate) struct Sources {
    root: PathBuf,
    mounts: Vec<Mount>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    by_name: HashMap<String, Arc<Lookup>>,
    by_real_path: HashMap<PathBuf, Arc<Source>>,
}

impl Sources {
    /// Names are relative to `root`, or lie under `mounts`. Of equal mounts the first is searched first.
    pub(crate) fn new(root: &Path, mounts: impl IntoIterator<Item = Mount>) -> Self {
        let mut mounts: Vec<Mount> = mounts.into_iter().collect();
        mounts.sort_by_key(|mount| std::cmp::Reverse(mount.prefix().len()));
        Self { root: root.into(), mounts, state: Mutex::default() }
    }

    /// Resolves a name as DXC spells it.
    pub(crate) fn lookup(&self, name: &str) -> Arc<Lookup> {
        self.lookup_with(name, Source::read_text)
    }

    /// Resolves the name of a file that is no text. Later lookups of that name give the same.
    pub(crate) fn lookup_binary(&self, name: &str) -> Arc<Lookup> {
        self.lookup_with(name, Source::read_binary)
    }

    fn lookup_with(&self, name: &str, read: Reader) -> Arc<Lookup> {
        let mut state = locked(&self.state);
        if let Some(known) = state.by_name.get(name) {
            return known.clone();
        }
        let mut missed = Vec::new();
        let found = self.resolve(&name.replace('\\', "/"), read, &mut state, &mut missed);
        state.by_name.entry(name.into()).or_insert(Arc::new(Lookup { found, missed })).clone()
    }

    /// Whether a name lies under a mount, where a plain `dxc` cannot follow.
    pub(crate) fn is_virtual(&self, name: &str) -> bool {
        let mut prefixes = self.mounts.iter().map(Mount::prefix).chain([ENGINE]);
        mount::fold(name).is_some_and(|name| prefixes.any(|prefix| mount::below(prefix, &name).is_some()))
    }

    /// The real file behind a name, for messages.
    pub(crate) fn shown(&self, name: &str) -> String {
        match self.lookup(name).source().map(|source| &source.path) {
            Some(Some(path)) => shown(path),
            Some(None) => format!("<built-in>{name}"),
            None => name.into(),
        }
    }

    fn resolve(
        &self,
        name: &str,
        read: Reader,
        state: &mut State,
        missed: &mut Vec<PathBuf>,
    ) -> Result<Option<Arc<Source>>, SourceError> {
        let folded = mount::fold(name).filter(|_| self.is_virtual(name));
        let places: Vec<(&Path, &str)> = match &folded {
            Some(name) => self
                .mounts
                .iter()
                .filter_map(|mount| Some((mount.folder(), mount::below(mount.prefix(), name)?)))
                .collect(),
            None => vec![(&self.root, name)],
        };
        for (folder, relative) in places {
            let (exact, found) = (folder.join(relative), search::find_file(folder, relative)?);
            if found.as_ref() != Some(&exact) {
                missed.push(exact);
            }
            if let Some(path) = found {
                let real = dunce::canonicalize(&path).map_err(FileError::during("read", &path))?;
                return state.source(real, || read(path)).map(Some);
            }
        }
        let wanted = folded.as_deref().and_then(|name| mount::below(ENGINE, name));
        let stand_in =
            STAND_INS.iter().find(|(own, _)| wanted.is_some_and(|wanted| own.eq_ignore_ascii_case(wanted)));
        stand_in
            .map(|(own, text)| {
                state.source(own.into(), || Ok(Source::new(None, text.replace("\r\n", "\n"), None)))
            })
            .transpose()
    }
}

impl State {
    fn source(
        &mut self,
        real: PathBuf,
        read: impl FnOnce() -> Result<Source, FileError>,
    ) -> Result<Arc<Source>, SourceError> {
        if let Some(known) = self.by_real_path.get(&real) {
            return Ok(known.clone());
        }
        let source = Source { identity: self.by_real_path.len(), ..read()? };
        Ok(self.by_real_path.entry(real).or_insert(Arc::new(source)).clone())
    }
}
