//! Holds each permutation's parameters against those that its host declares.

mod usage;

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use super::index::Product;
use super::inputs::Inputs;
use super::session::{Outcome, Resolved, Session};
use super::{BuildError, FailureKind, Fault};
use crate::diagnostic::{Severity, suggest};
use crate::dxc::Invocation;
use crate::manifest::parameters::Parameters;
use crate::reflection::Reflection;

/// With these options a module holds what it does not use, and Unreal would not miss that.
const KEEP_UNUSED: [&str; 3] = ["Od", "O0", "fspv-preserve-bindings"];

/// What is wrong with one module's parameters, in DXC's format.
#[derive(Default)]
struct Complaints {
    text: String,
    has_errors: bool,
}

impl Session<'_> {
    /// Runs after the index is written, so the cache never holds a verdict of this check.
    pub(super) fn check_parameters(&self, resolved: &mut Resolved) -> Result<(), BuildError> {
        for (shader, outcomes) in &mut resolved.shaders {
            let Some(parameters) = &shader.parameters else { continue };
            let mut by_module = HashMap::new();
            for (id, outcome) in outcomes {
                let Outcome::Built { record, .. } = outcome else { continue };
                let complaints = by_module.entry(record.product.code).or_insert_with(|| {
                    let invocation = Invocation::new(&shader.settings(*id), self.options.opt);
                    if KEEP_UNUSED.iter().any(|option| invocation.has(option)) {
                        return Complaints::default();
                    }
                    let reflection = resolved.modules[&record.product.code].reflection();
                    reflection.map_or_else(
                        |error| Complaints { text: format!("error: {error}"), has_errors: true },
                        |reflection| self.complaints(reflection, parameters, &record.inputs),
                    )
                });
                if complaints.text.is_empty() {
                    continue;
                }
                let messages: Arc<str> = format!("{}\n{}", record.product.warnings, complaints.text).into();
                if complaints.has_errors {
                    outcome.fail(Fault { kind: FailureKind::Error, messages });
                } else {
                    record.product = Arc::new(Product { warnings: messages, ..*record.product });
                }
            }
        }
        Ok(())
    }

    fn complaints(&self, reflection: &Reflection, parameters: &Parameters, inputs: &Inputs) -> Complaints {
        let mut complaints = Complaints::default();
        let usages = usage::of(reflection);
        for usage in &usages {
            let (name, written) = (usage.name, &usage.written);
            let (severity, message, span, note) = match parameters.get(name) {
                Some(declared) => {
                    let Some(severity) = usage.conflict(declared.ty) else { continue };
                    let host = &declared.written;
                    let message = format!(
                        "`{name}` is `{written}` in the shader, but `{}` in the parameter struct",
                        host.value
                    );
                    (severity, message, &host.span, "declared here".into())
                }
                None => {
                    let unused =
                        parameters.names().filter(|name| usages.iter().all(|other| other.name != *name));
                    let typo = suggest(name, unused).filter(|advice| advice.ends_with('?'));
                    let message =
                        format!("the shader uses `{written} {name}`, which the parameter struct lacks");
                    (
                        Severity::Error,
                        message,
                        &parameters.span,
                        typo.unwrap_or("the struct's members are here".into()),
                    )
                }
            };
            let level = if severity == Severity::Error { "error" } else { "warning" };
            let (place, table) = (self.declaration(name, inputs).unwrap_or_default(), self.in_manifest(span));
            let _ = writeln!(complaints.text, "{place}{level}: {message}\n{table}note: {note}");
            complaints.has_errors |= severity == Severity::Error;
        }
        complaints
    }

    fn in_manifest(&self, span: &Range<usize>) -> String {
        let (file, at) =
            (self.manifest.path().file_name().unwrap_or_default(), self.manifest.locate(span.clone()));
        format!("{}:{}:{}: ", file.display(), at.line, at.column)
    }

    /// The first line that reads like a global of this name. A module does not say where its names are from.
    fn declaration(&self, name: &str, inputs: &Inputs) -> Option<String> {
        let column = |line: &str| {
            let declares = |&at: &usize| {
                let (before, after) = (&line[..at], line[at + name.len()..].trim_start());
                before.ends_with([' ', '\t', '>', ','])
                    && !before.trim().is_empty()
                    && !before.contains(['(', '=', '/', '#'])
                    && !before.contains("return")
                    && (after.is_empty() || after.starts_with([';', '[', ':', ',', '=', '{']))
            };
            line.match_indices(name).map(|(at, _)| at).find(declares)
        };
        inputs.names().find_map(|file| {
            let lookup = self.sources.lookup(file);
            let mut lines = (1..).zip(lookup.source()?.text.lines());
            lines.find_map(|(number, line)| Some(format!("{file}:{number}:{}: ", column(line)? + 1)))
        })
    }
}
