//! Finds out whether a library is a DXC that hlslkit can use. An old one crashes, so a worker loads it.
#![allow(unsafe_code)]

use std::io;
use std::path::{Path, PathBuf};

use super::{Compiler, DxcError, Version};
use crate::process::{Child, Death, Limits, Parent};

const ROLE: &str = "dxc-probe";

/// What a worker says after loading a library: its version, or why it did not load.
pub(crate) type LoadResult = Result<Version, String>;

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_probe_worker() {
        crate::process::serve_if_asked(ROLE, serve);
    }
}

fn serve(parent: &mut Parent) -> io::Result<()> {
    let library: PathBuf = parent.receive()?;
    let compiler = parent.timed(|_| Compiler::load(&library));
    parent.send(&compiler.as_ref().map(Compiler::version))?;
    // The parent ends this process once it has the answer.
    parent.receive()
}

/// Loads a library in a worker, and asks for its version.
pub fn probe(library: &Path) -> Result<Version, DxcError> {
    let mut worker = Child::spawn(ROLE, Limits::default(), |_| {}).map_err(DxcError::Spawn)?;
    let answer = worker.send(&library).and_then(|()| worker.receive());
    require_loaded(library, answer)?.map_err(|death| DxcError::unusable(library, format!("it {death}")))
}

/// Judges a worker's answer. A limit that the worker met is no fault of the library, so it is the inner error.
pub(crate) fn require_loaded(
    library: &Path,
    answer: Result<LoadResult, Death>,
) -> Result<Result<Version, Death>, DxcError> {
    const NEEDED: &str = "hlslkit needs DXC 1.7.2212 or later";
    let reason = match answer {
        Ok(Ok(version)) if version.is_supported() => return Ok(Ok(version)),
        Ok(Ok(version)) => format!("it is version {version}, and {NEEDED}"),
        Ok(Err(reason)) => reason,
        Err(Death::Crash(how)) => format!("it crashed on loading ({how}), as old versions do; {NEEDED}"),
        Err(death) => return Ok(Err(death)),
    };
    Err(DxcError::unusable(library, reason))
}
