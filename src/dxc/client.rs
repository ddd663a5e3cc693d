//! Runs DXC in workers, and starts a new one when one dies.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::worker::{File, Files, Greeting, Output, ROLE, Reply, Request, Step};
use super::{DxcError, Invocation, Version};
use crate::Digest;
use crate::cache::Cache;
use crate::process::{Child, Death, Limits};
use crate::source::Sources;

/// DXC gives up after this many files, and says that the next is not found.
const MAX_INCLUDES: usize = 1000;

pub(crate) struct Dxc<'a> {
    pub(crate) library: &'a Path,
    /// What the library hashed to when the build began.
    pub(crate) digest: Digest,
    pub(crate) cache: &'a Cache,
    pub(crate) limits: Limits,
    pub(crate) root: &'a Path,
    pub(crate) sources: &'a Sources,
}

/// Loads a library in a worker, and asks for its version.
pub fn probe(library: &Path) -> Result<Version, DxcError> {
    start(library, Limits::default(), Path::new("."))?
        .map(|(_, version)| version)
        .map_err(|death| unusable(library, format!("it {death}")))
}

fn unusable(library: &Path, reason: String) -> DxcError {
    DxcError::Unusable { path: library.into(), reason }
}

fn start(library: &Path, limits: Limits, root: &Path) -> Result<Result<(Child, Version), Death>, DxcError> {
    // For debug information DXC reads files itself, relative to where it runs.
    let mut child =
        Child::spawn(ROLE, limits, |command| _ = command.current_dir(root)).map_err(DxcError::Spawn)?;
    match child.send(&library).and_then(|()| child.receive::<Greeting>()) {
        Ok(Ok(version)) if version.is_supported() => Ok(Ok((child, version))),
        Ok(Ok(version)) => Err(unusable(library, format!("it is version {version}"))),
        Ok(Err(reason)) => Err(unusable(library, reason)),
        Err(Death::Crash(how)) => {
            Err(unusable(library, format!("it crashed on loading, as older versions do ({how})")))
        }
        Err(death) => Ok(Err(death)),
    }
}

impl Dxc<'_> {
    /// The outer error ends a build. The inner one fails only this permutation.
    pub(crate) fn run(
        &self,
        worker: &mut Option<Child>,
        step: Step,
        invocation: &Invocation,
    ) -> Result<Result<Output, Death>, DxcError> {
        let serve = |name: &str| {
            let lookup = self.sources.lookup(name);
            lookup.source().map(|source| File { identity: source.identity, text: source.text.clone() })
        };
        let request = Request::Run(step, Cow::Borrowed(invocation));
        let result = self.start(worker)?.and_then(|()| converse(worker, &request, serve));
        match result {
            Ok(output) if output.messages.starts_with("SPIR-V CodeGen not available") => {
                Err(unusable(self.library, "it was built without SPIR-V".into()))
            }
            result => Ok(result.map(|output| name_missing_entry(self.explain_misses(output), invocation))),
        }
    }

    /// Fills an empty slot.
    fn start(&self, worker: &mut Option<Child>) -> Result<Result<(), Death>, DxcError> {
        if worker.is_some() {
            return Ok(Ok(()));
        }
        let started = start(self.library, self.limits, self.root)?;
        // Another version's modules would be stored under this one's keys.
        if self.cache.digest_of_file(self.library)? != self.digest {
            return Err(DxcError::Replaced(self.library.into()));
        }
        Ok(started.map(|(child, _)| *worker = Some(child)))
    }

    /// The front end's output and warnings for files as they once were. `None` if it fails in any way.
    pub(crate) fn rerun_front_end(
        &self,
        worker: &mut Option<Child>,
        invocation: &Invocation,
        files: &Files,
    ) -> Option<(Vec<u8>, String)> {
        self.start(worker).ok()?.ok()?;
        let output =
            converse(worker, &Request::Rerun(Cow::Borrowed(invocation)), |name| files.get(name).cloned())
                .ok()?;
        Some((output.bytes?, output.messages))
    }

    /// The short pass list, in the worker that has just run the front end. `None` if it fails in any way.
    #[cfg(feature = "spirv-tools")]
    pub(crate) fn legalise(
        worker: &mut Option<Child>,
        front_end: &[u32],
        target: crate::spirv::tools::Environment,
    ) -> Option<Vec<u32>> {
        ask(worker, &Request::Legalise(front_end.into(), target)).ok()?
    }

    /// What Khronos' validator finds wrong. The errors are those of [`run`](Self::run).
    #[cfg(feature = "spirv-tools")]
    pub(crate) fn validate(
        &self,
        worker: &mut Option<Child>,
        module: &[u32],
        target: crate::spirv::tools::Environment,
    ) -> Result<Result<Option<String>, Death>, DxcError> {
        Ok(self.start(worker)?.and_then(|()| ask(worker, &Request::Validate(module.into(), target))))
    }

    /// Not DXC's work, but its workers are at hand. The errors are those of [`run`](Self::run).
    #[cfg(feature = "translate")]
    pub(crate) fn translate(
        &self,
        worker: &mut Option<Child>,
        module: &[u32],
        hints: crate::translate::Hints,
        targets: &[crate::Target],
    ) -> Result<Result<crate::translate::Results, Death>, DxcError> {
        Ok(self
            .start(worker)?
            .and_then(|()| ask(worker, &Request::Translate(module.into(), hints, targets.into()))))
    }

    /// Reflection as JSON, in the worker that has just compiled the container.
    pub(crate) fn reflect_dxil(
        worker: &mut Option<Child>,
        container: &[u8],
        invocation: &Invocation,
    ) -> Option<Vec<u8>> {
        ask(worker, &Request::ReflectDxil(container.into(), Cow::Borrowed(invocation))).ok()?
    }

    /// DXC takes every failure to include for a missing file, and may go on with another of that name.
    fn explain_misses(&self, output: Output) -> Output {
        let lookups: Vec<_> = output.names.iter().map(|name| self.sources.lookup(name)).collect();
        let too_many = output.bytes.is_none()
            && lookups.iter().filter(|lookup| lookup.source().is_some()).count() >= MAX_INCLUDES;
        let unreadable =
            lookups.iter().find_map(|lookup| lookup.found.as_ref().err().map(ToString::to_string));
        match unreadable
            .or_else(|| too_many.then(|| format!("one compile can read at most {MAX_INCLUDES} files")))
        {
            Some(cause) => Output { bytes: None, messages: format!("error: {cause}"), ..output },
            None => output,
        }
    }
}

/// DXC does not say which name it looked for.
fn name_missing_entry(output: Output, Invocation { entry, .. }: &Invocation) -> Output {
    let named =
        format!("error: the source has no function `{entry}`, which the manifest names as its entry point");
    Output { messages: output.messages.replace("error: missing entry point definition", &named), ..output }
}

/// Empties the slot if the worker dies.
fn ask<T: DeserializeOwned>(worker: &mut Option<Child>, message: &impl Serialize) -> Result<T, Death> {
    let mut child = worker.take().ok_or_else(|| Death::Crash("it was not running".into()))?;
    let answer = child.send(message).and_then(|()| child.receive())?;
    *worker = Some(child);
    Ok(answer)
}

fn converse(
    worker: &mut Option<Child>,
    request: &Request,
    serve: impl Fn(&str) -> Option<File>,
) -> Result<Output, Death> {
    let mut reply = ask(worker, request)?;
    loop {
        match reply {
            Reply::Done(output) => return Ok(output),
            Reply::Need(name) => reply = ask(worker, &serve(&name))?,
        }
    }
}
