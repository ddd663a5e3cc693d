//! Holds a module's parameters against those that its host declares.
//!
//! The manifest's declarations are in no key, so this check runs in every build and is never cached.

mod usage;

use std::ops::Range;

use super::context::Context;
use super::inputs::Inputs;
use crate::diagnostic::{Severity, likely_meant};
use crate::dxc::Backend;
use crate::manifest::Shader;
use crate::manifest::arguments::Effect;
use crate::pack::Module;
use crate::source::{Message, Position};

/// What is wrong with the parameters of a permutation's module.
pub(super) fn check(
    context: &Context,
    shader: &Shader,
    id: u32,
    module: &Module,
    inputs: &Inputs,
) -> Vec<Message> {
    let Some(parameters) = &shader.parameters else { return Vec::new() };
    // With such an option a module holds what it does not use, and Unreal would not miss that.
    if context.invocation(shader, id, Backend::Spirv).options.has(Effect::KeepsUnused) {
        return Vec::new();
    }
    let usages = match module.reflection() {
        Ok(reflection) => usage::of(reflection),
        Err(error) => return vec![Message::error(error.to_string())],
    };
    let mut messages = Vec::new();
    for usage in &usages {
        let (name, written) = (usage.name, &usage.written);
        let (severity, text, span, note) = match parameters.get(name) {
            Some(declared) => {
                let Some(severity) = usage.conflict(declared.ty) else { continue };
                let host = &declared.written;
                let text = format!(
                    "`{name}` is `{written}` in the shader, but `{}` in the parameter struct",
                    host.value
                );
                (severity, text, &host.span, "declared here".into())
            }
            None => {
                let unused = parameters.names().filter(|name| usages.iter().all(|other| other.name != *name));
                let typo = likely_meant(name, unused).map(|meant| format!("did you mean `{meant}`?"));
                let text = format!("the shader uses `{written} {name}`, which the parameter struct lacks");
                (
                    Severity::Error,
                    text,
                    &parameters.span,
                    typo.unwrap_or("the struct's members are here".into()),
                )
            }
        };
        let related = vec![Message::new(Severity::Note, note).at(Some(in_manifest(context, span)))];
        messages.push(Message {
            related,
            ..Message::new(severity, text).at(inputs.find_declaration(name, &context.sources))
        });
    }
    messages
}

fn in_manifest(context: &Context, span: &Range<usize>) -> Position {
    let file = context.manifest.path().file_name().unwrap_or_default().display().to_string();
    let location = context.manifest.locate(span.clone());
    Position { file, line: location.line, column: location.column }
}
