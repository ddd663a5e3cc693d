//! The explain stage: turns each concern about a module into a message with a source line and a way out.
//!
//! A module has no lines, so this takes a second compile that keeps them. Its key is the concern with the
//! permutation's invocation and files.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::assemble::Artefact;
use super::check::Concern;
use super::context::Context;
use super::outcome::Fault;
use super::{FailureKind, Stop, objection, preprocess};
use crate::Digest;
use crate::diagnostic::{Severity, either_of};
use crate::dxc::{Backend, DxcError, Invocation};
use crate::process::{Pool, contain};
use crate::source::{Message, Position};

pub(super) fn run(context: &Context, artefacts: &mut [Artefact]) -> Result<(), DxcError> {
    let mut requests = Vec::new();
    for (index, artefact) in artefacts.iter().enumerate() {
        requests.extend(artefact.concerns.iter().map(|concern| (index, concern)));
    }
    if requests.is_empty() {
        return Ok(());
    }
    let pool = Pool::<()>::new(context.options.job_count(), context.options.jobserver.clone());
    let explained = pool.map(&requests, |_, &(index, concern)| {
        explain(context, &artefacts[index], concern).map(|message| (index, message))
    })?;

    for (index, message) in explained {
        let (artefact, Some(message)) = (&mut artefacts[index], message) else { continue };
        if message.severity == Severity::Error && artefact.result.is_ok() {
            artefact.result = Err(FailureKind::Invalid);
        }
        artefact.messages.push(message);
    }
    Ok(())
}

/// `None` if the concern turns out to be unfounded.
fn explain(context: &Context, artefact: &Artefact, concern: &Concern) -> Result<Option<Message>, DxcError> {
    let invocation = context.invocation(artefact.shader, artefact.id, Backend::Spirv);
    let inputs = &artefact.inputs;
    let key = context.key("explanation", Backend::Spirv, &(concern, &invocation, inputs));
    let (message, position) = match concern {
        Concern::UnusedExtension { name, used } => return Ok(Some(unused_extension(name, used))),
        Concern::SharedBinding(shared) => {
            let look_at_text = || {
                Ok(shared.to_message(
                    &preprocess::plain_text(context, &invocation)?.unwrap_or_default(),
                    &invocation,
                ))
            };
            return Ok(
                cached(context, key, look_at_text)?.unwrap_or_else(|fault| fault.messages.into_iter().next())
            );
        }
        Concern::InvalidSpirv { objection, is_fatal } => (
            objection::to_message(objection, *is_fatal, &invocation),
            cached(context, key, || objection::locate(context, &invocation, inputs))?,
        ),
        Concern::Untranslatable { construct, help, targets } => (
            Message::error(format!("cannot translate to {}: {construct}", either_of(targets)))
                .with_help(help),
            cached(context, key, || locate_construct(context, artefact, &invocation, construct))?,
        ),
    };
    Ok(Some(message.at(position.unwrap_or_default())))
}

/// A second look that fails, perhaps at the time limit, is taken again by the next build.
fn cached<T: Serialize + DeserializeOwned>(
    context: &Context,
    key: Digest,
    look: impl FnOnce() -> Result<T, Stop>,
) -> Result<Result<T, Fault>, DxcError> {
    match context.store.get(key) {
        Some(known) => Ok(Ok(known)),
        None => contain(look().inspect(|found| context.store.put(key, found))),
    }
}

#[cfg(feature = "translate")]
fn locate_construct(
    context: &Context,
    artefact: &Artefact,
    invocation: &Invocation,
    construct: &str,
) -> Result<Option<Position>, Stop> {
    let with_lines = invocation.clone().with_lines();
    let spirv =
        super::invoke::dxc(context, crate::dxc::Step::CompileUnvalidated, &with_lines, &artefact.inputs)?
            .code;
    let request =
        super::translate::TranslationRequest::new(context, artefact.shader, artefact.id, spirv.digest);
    let Some(request) = request else { return Ok(None) };
    let mut refusals = context.executor.run(request.to_action(spirv))?.into_iter().filter_map(Result::err);
    Ok(refusals
        .find(|refusal| refusal.construct == construct)
        .and_then(|refusal| refusal.line)
        .map(Position::from))
}

#[cfg(not(feature = "translate"))]
fn locate_construct(_: &Context, _: &Artefact, _: &Invocation, _: &str) -> Result<Option<Position>, Stop> {
    Ok(None)
}

/// DXC declares some extensions wherever it is allowed to, and `-fspv-extension` lists those that it may use.
fn unused_extension(name: &str, used: &[String]) -> Message {
    let devices = match name.split('_').nth(1) {
        Some("NV") => "nearly all but NVIDIA's",
        Some("AMD") => "nearly all but AMD's",
        _ => "those of most vendors",
    };
    let allowed = ["KHR"]
        .into_iter()
        .chain(used.iter().map(String::as_str).filter(|used| !used.starts_with("SPV_KHR_")));
    let arguments: Vec<String> =
        allowed.map(|extension| format!("\"-fspv-extension={extension}\"")).collect();
    let mut message =
        Message::new(Severity::Warning, format!("the module declares `{name}`, which its code does not use"));
    message.notes.push(format!("devices without that extension, which are {devices}, may refuse the module"));
    message.with_help(format!(
        "allow DXC only the extensions that the code needs, with `args = [{}]` in the manifest",
        arguments.join(", ")
    ))
}
