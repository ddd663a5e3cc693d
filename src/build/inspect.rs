//! Everything about one permutation.

use super::context::Context;
use super::{Build, BuildError, Options, preprocess, run_stages, summary};
use crate::dxc::{Backend, Invocation};
use crate::manifest::{Manifest, Selected, Shader};
use crate::process::contain;

/// One permutation, looked at closely.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) struct Inspection {
    /// Its module, or its failure.
    pub(crate) build: Build,
    pub(crate) invocation: Invocation,
    /// The text that DXC sees, unless preprocessing fails.
    pub(crate) preprocessed: Option<String>,
    /// Each name that was read, with the real file behind it.
    pub(crate) files: Vec<(String, String)>,
    /// Whether it reads a virtual path, which a plain `dxc` cannot.
    pub(crate) reads_virtual_paths: bool,
    /// Why it last went to DXC.
    pub(crate) reason: String,
    /// False if every build must take it to DXC, for the reason above.
    pub(crate) is_cacheable: bool,
}

/// Builds one permutation and reports on it. `options.filter` and `options.output` play no part.
pub(crate) fn inspect(
    manifest: &Manifest,
    options: &Options,
    shader: &Shader,
    id: u32,
) -> Result<Inspection, BuildError> {
    let context = Context::new(manifest, options, &|_| {})?;
    let sources = &context.sources;
    let assembled = run_stages(&context, vec![Selected { shader, ids: vec![id] }], &|| None)?;
    let permutation = &assembled.shaders[0].1[0];
    let is_cacheable = permutation.outcomes().all(|outcome| !outcome.reads_clock);
    let reason = match is_cacheable {
        true => &permutation.spirv.reason,
        false => "it cannot be cached, as its text holds `__DATE__`, `__TIME__` or `__TIMESTAMP__`",
    };
    let invocation = context.invocation(shader, id, Backend::Spirv);
    let preprocessed = contain(preprocess::plain_text(&context, &invocation))?.ok().flatten();
    let found: indexmap::IndexSet<&str> =
        permutation.spirv.inputs.files().iter().map(|file| file.name).collect();
    Ok(Inspection {
        build: summary::summarise(&context, &assembled, false, None),
        preprocessed,
        invocation,
        files: found.iter().map(|&name| (name.into(), sources.shown(name))).collect(),
        reads_virtual_paths: found.iter().any(|name| sources.is_virtual(name)),
        reason: reason.into(),
        is_cacheable,
    })
}
