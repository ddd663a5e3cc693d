//! Finds out whether a library is a DXC that hlslkit can use. An old one crashes, so a worker loads it.
#![allow(unsafe_code)]

use std::io;
use std::path::{Path, PathBuf};

use super::{Compiler, DxcError, Version, require_loaded};
use crate::process::{Child, Limits, Parent};

const ROLE: &str = "dxc-probe";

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
pub(crate) fn probe(library: &Path) -> Result<Version, DxcError> {
    let mut worker = Child::spawn(ROLE, Limits::default(), |_| {}).map_err(DxcError::Spawn)?;
    let answer = worker.send(&library).and_then(|()| worker.receive());
    require_loaded(library, answer)?.map_err(|death| DxcError::unusable(library, format!("it {death}")))
}
