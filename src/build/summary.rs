//! Sums the artefacts up as a [`Build`]: its pack, its counts, its failures and what it depends on.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::assemble::{Artefact, Assembled};
use super::context::Context;
use super::findings::Findings;
use super::{Build, Dependencies, Failure, FallbackModule};
use crate::diagnostic::{Diagnostic, Severity};
use crate::pack::{PackWriter, Part};

/// `is_whole` says whether every permutation of the manifest was selected.
pub(super) fn summarise(
    context: &Context,
    assembled: &Assembled,
    is_whole: bool,
    part: Option<Part>,
) -> Build {
    let (mut writer, mut findings) = (PackWriter::default(), Findings::default());
    let (mut failures, mut compile_times, mut selection) = (Vec::new(), Vec::new(), Vec::new());
    let (mut compiled, mut cached, mut time_compiling) = (0, 0, Duration::ZERO);
    let mut fallbacks = IndexMap::new();
    for (place, (shader, permutations)) in assembled.shaders.iter().enumerate() {
        let mut built = Vec::with_capacity(permutations.len());
        let mut ids_with_messages: IndexMap<usize, Vec<u32>> = IndexMap::new();
        for permutation in permutations {
            let artefact = &assembled.artefacts[permutation.artefact];
            if artefact.result.is_err() || !artefact.messages.is_empty() {
                ids_with_messages.entry(permutation.artefact).or_default().push(permutation.id);
            }
            if let Ok(module) = &artefact.result {
                built.push((permutation.id, module));
                compile_times.push(artefact.time);
                let new = || permutation.outcomes().filter(|outcome| outcome.was_compiled);
                compiled += new().count();
                cached += usize::from(new().count() == 0);
                time_compiling += new().flat_map(|outcome| &outcome.result).map(|product| product.time).sum();
                if let Ok(product) = &permutation.spirv.result
                    && let Some(fallback) = product.fallback
                {
                    fallbacks.entry(product.code).or_insert_with(|| FallbackModule {
                        shader: shader.name().into(),
                        id: permutation.id,
                        reason: fallback.to_string(),
                    });
                }
            }
        }
        writer.add(shader.name(), shader.space(), built.into_iter());

        let first_failure = failures.len();
        for (artefact, ids) in ids_with_messages {
            let artefact = &assembled.artefacts[artefact];
            let diagnostics = diagnostics(context, artefact);
            if let Err(kind) = artefact.result {
                let message: Arc<str> = error_lines(&diagnostics).into();
                let failure =
                    |&id| Failure { shader: shader.name().into(), id, kind, message: message.clone() };
                failures.extend(ids.iter().map(failure));
            }
            for diagnostic in diagnostics {
                findings.add(diagnostic, place, &ids);
            }
        }
        failures[first_failure..].sort_by_key(|failure| failure.id);
        selection.push((*shader, permutations.iter().map(|permutation| permutation.id).collect::<Vec<_>>()));
    }
    Build {
        pack: writer.finish(is_whole && part.is_none() && failures.is_empty(), part),
        pack_path: None,
        permutations: selection.iter().map(|(_, ids)| ids.len()).sum(),
        compiled,
        cached,
        failures,
        findings: findings.finish(&selection),
        dependencies: dependencies(context, assembled),
        compile_times,
        time_compiling,
        fallbacks: fallbacks.into_values().collect(),
    }
}

fn diagnostics(context: &Context, artefact: &Artefact) -> Vec<Diagnostic> {
    let mut diagnostics: Vec<_> =
        artefact.messages.iter().map(|message| message.to_diagnostic(&context.sources)).collect();
    if artefact.result.is_err() && diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error)
    {
        diagnostics.push(Diagnostic::error("DXC failed and gave no reason"));
    }
    diagnostics
}

fn error_lines(diagnostics: &[Diagnostic]) -> String {
    let mut lines = Vec::new();
    for error in diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error) {
        lines.push(match &error.location {
            Some(at) => format!("{}:{}:{}: {}", at.path, at.line, at.column, error.message),
            None => error.message.clone(),
        });
    }
    lines.join("\n")
}

fn dependencies(context: &Context, assembled: &Assembled) -> Dependencies {
    let (mut seen, mut names) = (rustc_hash::FxHashSet::default(), HashSet::new());
    for permutation in assembled.shaders.iter().flat_map(|(_, permutations)| permutations) {
        for outcome in permutation.outcomes() {
            if seen.insert(Arc::as_ptr(&outcome.inputs)) {
                names.extend(outcome.inputs.names());
            }
        }
    }
    let mut dependencies = Dependencies::of(context.manifest, &context.sources, names);
    dependencies.files.insert(context.executor.library().into());
    dependencies
}
