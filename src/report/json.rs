//! The `--json` formats. Scripts depend on their field names.

use serde::Serialize;

use crate::build::{Build, FailureKind};
use crate::manifest::{Manifest, Shader};
use crate::permutation::Values;

#[derive(Serialize)]
pub(crate) struct Permutation<'a> {
    shader: &'a str,
    id: u32,
    values: Values<'a>,
}

impl<'a> Permutation<'a> {
    pub(crate) fn new(shader: &'a Shader, id: u32) -> Self {
        Self { shader: shader.name(), id, values: shader.values(id) }
    }
}

#[derive(Serialize)]
struct Failure<'a, Kind> {
    #[serde(flatten)]
    permutation: Permutation<'a>,
    kind: Kind,
    message: &'a str,
}

#[derive(Serialize)]
pub(crate) struct BuildSummary<'a> {
    permutations: usize,
    compiled: usize,
    cached: usize,
    failed: usize,
    failures: Vec<Failure<'a, FailureKind>>,
    modules: usize,
    pack: Option<String>,
}

pub(crate) fn build<'a>(manifest: &'a Manifest, build: &'a Build) -> BuildSummary<'a> {
    let failures = build.failures.iter().filter_map(|failure| {
        Some(Failure { permutation: Permutation::new(manifest.shader(&failure.shader)?, failure.id), kind: failure.kind, message: &failure.message })
    });
    BuildSummary {
        permutations: build.permutations,
        compiled: build.compiled,
        cached: build.cached,
        failed: build.failures.len(),
        failures: failures.collect(),
        modules: build.pack.modules().len(),
        pack: build.pack_path.as_ref().map(|path| path.display().to_string()),
    }
}
