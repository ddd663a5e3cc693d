//! Runs DXC on a permutation's files, and finds the files that it opens beyond them.

use std::collections::HashSet;

use super::check::Concern;
use super::context::Context;
use super::executor::Compile;
use super::inputs::Inputs;
use super::outcome::Fault;
use super::{FailureKind, Stop};
use crate::diagnostic::Severity;
use crate::dxc::{DxcError, Invocation, Step, Version};
use crate::manifest::arguments::Effect;
use crate::pack::Blob;
use crate::source::{Message, Sources};

/// A run of DXC that succeeded.
pub(super) struct Compiled {
    pub(super) code: Blob,
    pub(super) warnings: Vec<Message>,
    /// The files that DXC opened beyond those that it was given, such as one that an argument names.
    pub(super) extra_inputs: Inputs,
    #[cfg_attr(not(feature = "spirv-tools"), allow(dead_code))]
    pub(super) dxc_version: Version,
}

pub(super) fn dxc(
    context: &Context,
    step: Step,
    invocation: &Invocation,
    inputs: &Inputs,
) -> Result<Compiled, Stop> {
    let sources = &*context.sources;
    let mut extra_inputs = Inputs::default();
    let (output, dxc_version) = loop {
        let all =
            if extra_inputs.is_empty() { inputs.clone() } else { inputs.joined(&extra_inputs, sources) };
        let (output, version) =
            context.executor.run(Compile { step, invocation: invocation.clone(), inputs: all })?;
        let listed: HashSet<&str> = inputs.names().chain(extra_inputs.names()).collect();
        let unlisted: Vec<&String> =
            output.names.iter().filter(|name| !listed.contains(name.as_str())).collect();
        if unlisted.is_empty() {
            break (output, version);
        }
        let is_binary =
            |name: &str| invocation.options.values(Effect::ReadsBinaryFile).any(|file| file == name);
        extra_inputs =
            extra_inputs.with(unlisted.into_iter().map(|name| (name.clone(), is_binary(name))), sources);
    };
    let fault = match (extra_inputs.read_error(sources), output.bytes) {
        (Some(cause), _) => Fault::error(FailureKind::Error, cause),
        (None, Some(bytes)) => {
            // Text without a level counts as an error only if DXC failed.
            let warnings =
                output.messages.into_iter().map(|message| Message { severity: Severity::Warning, ..message });
            return Ok(Compiled {
                code: Blob::new(&bytes),
                warnings: warnings.collect(),
                extra_inputs,
                dxc_version,
            });
        }
        (None, None)
            if output.messages.iter().any(|message| is_general(message, "SPIR-V CodeGen not available")) =>
        {
            return Err(Stop::Run(DxcError::unusable(
                context.executor.library(),
                "it was built without SPIR-V",
            )));
        }
        (None, None) => failure(output.messages, inputs, sources),
    };
    Err(Fault { extra_inputs, ..fault }.into())
}

/// Whether a message is about no line of the source, and starts like this.
fn is_general(message: &Message, start: &str) -> bool {
    message.position.is_none() && message.text.starts_with(start)
}

fn failure(mut messages: Vec<Message>, inputs: &Inputs, sources: &Sources) -> Fault {
    const INVALID_SPIRV: &str = "generated SPIR-V is invalid: ";
    if let Some(index) = messages.iter().position(|message| is_general(message, INVALID_SPIRV)) {
        let Message { text, notes, .. } = messages.remove(index);
        let lines: Vec<&str> =
            [&text[INVALID_SPIRV.len()..]].into_iter().chain(notes.iter().map(String::as_str)).collect();
        let concern = Concern::InvalidSpirv { objection: lines.join("\n"), is_fatal: true };
        return Fault { concerns: vec![concern], ..Fault::new(FailureKind::Invalid, messages) };
    }
    let is_heading = |message: &Message| is_general(message, "validation errors");
    let kind = if messages.iter().any(is_heading) { FailureKind::Invalid } else { FailureKind::Error };
    if messages.iter().any(|message| message.severity == Severity::Error && !is_heading(message)) {
        messages.retain(|message| !is_heading(message));
    }
    for message in messages.iter_mut().filter(|message| message.position.is_none()) {
        add_line_or_help(message, inputs, sources);
    }
    Fault::new(kind, messages)
}

/// DXC gives some errors about resources no line.
fn add_line_or_help(message: &mut Message, inputs: &Inputs, sources: &Sources) {
    let resource = message.text.strip_prefix("resource ").and_then(|rest| rest.split(' ').next());
    message.position = resource.and_then(|name| inputs.find_declaration(name, sources));
    let help = if message.text.contains("[[vk::combinedImageSampler]] attribute is missing") {
        "give a texture and its sampler that attribute, and the same set and binding"
    } else if message.text.contains("Total Thread Group Shared Memory storage") {
        "make the `groupshared` variables smaller"
    } else {
        return;
    };
    message.help.push(help.into());
}
