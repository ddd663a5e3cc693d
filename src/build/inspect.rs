//! Everything about one permutation.

use super::session::{Outcome, Session};
use super::{Build, BuildError, Options};
use crate::dxc::{Backend, Invocation, Step};
use crate::manifest::{Manifest, Selected, Shader};

/// One permutation, looked at closely.
#[derive(Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// Its module, or its failure.
    pub build: Build,
    /// What DXC is asked.
    pub invocation: Invocation,
    /// The text that DXC sees, unless preprocessing fails.
    pub preprocessed: Option<String>,
    /// Each name that was read, with the real file behind it.
    pub files: Vec<(String, String)>,
    /// Whether it reads a virtual path, which a plain `dxc` cannot.
    pub reads_virtual_paths: bool,
    /// Why it last went to DXC.
    pub reason: String,
}

/// Builds one permutation and reports on it. `options.filter` and `options.output` play no part.
pub fn inspect(
    manifest: &Manifest,
    options: &Options,
    shader: &Shader,
    id: u32,
) -> Result<Inspection, BuildError> {
    let session = Session::new(manifest, options, &|_| {})?;
    let mut resolved = session.resolve(&[Selected { shader, ids: vec![id] }], Backend::Spirv, None)?;
    session.add_targets(&mut resolved)?;
    let (_, outcome) = &resolved.shaders[0].1[0];
    let reason = match outcome {
        Outcome::Built { record, .. } => &record.reason,
        Outcome::Failed { reason, .. } => reason,
    };
    let invocation = Invocation::new(&shader.settings(id), options.opt);
    let output = session
        .pool
        .map(&[&invocation], |worker, invocation| session.dxc().run(worker, Step::Preprocess, invocation))?
        .pop();
    let found = || outcome.inputs().names().filter(|name| session.sources.lookup(name).source().is_some());
    Ok(Inspection {
        build: session.summarise(&resolved, false, None),
        preprocessed: output
            .and_then(|output| output.ok()?.bytes)
            .map(|text| String::from_utf8_lossy(&text).into()),
        invocation,
        files: found().map(|name| (name.into(), session.sources.shown(name))).collect(),
        reads_virtual_paths: found().any(|name| session.sources.is_virtual(name)),
        reason: reason.to_string(),
    })
}
