//! The worker that holds DXC, and what it and its parent say to each other.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use hassle_rs::{DxcIncludeHandler, HassleError};
use serde::{Deserialize, Serialize};

use super::compiler::Compiler;
use super::includes::{Includes, Known};
use super::{Invocation, Version};
use crate::process::Parent;

pub(super) const ROLE: &str = "dxc";

/// How far DXC goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    Preprocess,
    /// SPIR-V before legalisation and optimisation.
    FrontEnd,
    Compile,
    CompileUnvalidated,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    /// `None` if DXC failed.
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Option<Vec<u8>>,
    pub(crate) messages: String,
    /// Every name that DXC asked for, found or not, with the main file first.
    pub(crate) names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request<'a> {
    Run(Step, Cow<'a, Invocation>),
    /// The front end, on files other than those that the worker knows.
    Rerun(Cow<'a, Invocation>),
    /// Answered with the reflection as JSON, an `Option<Vec<u8>>`.
    ReflectDxil(Cow<'a, [u8]>, Cow<'a, Invocation>),
    /// naga can overflow the stack or hang. Answered with what `translate` gives.
    #[cfg(feature = "translate")]
    Translate(Cow<'a, [u32]>, crate::translate::Hints, Cow<'a, [crate::Target]>),
    /// Khronos' validator aborts on some modules. Answered with its complaint, an `Option<String>`.
    #[cfg(feature = "spirv-tools")]
    Validate(Cow<'a, [u32]>, crate::spirv::tools::Environment),
    /// SPIRV-Tools' optimiser can crash as DXC's does. Answered with an `Option<Vec<u32>>`.
    #[cfg(feature = "spirv-tools")]
    Legalise(Cow<'a, [u32]>, crate::spirv::tools::Environment),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// Answered with an `Option<File>`.
    Need(String),
    Done(Output),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct File {
    /// The same for every name that leads to this file.
    pub(crate) identity: usize,
    pub(crate) text: String,
}

/// By the names that DXC asks for.
pub(crate) type Files = HashMap<String, File>;

pub(super) type Greeting = Result<Version, String>;

pub(super) fn serve(parent: &mut Parent) -> io::Result<()> {
    let library: PathBuf = parent.receive()?;
    let compiler = match Compiler::load(&library) {
        Ok(compiler) => compiler,
        Err(error) => return parent.send(&Greeting::Err(root_cause(&error))),
    };
    let greeting: Greeting = compiler.version().ok_or_else(|| "it does not tell its version".into());
    parent.send(&greeting)?;
    let mut known = Known::default();
    loop {
        match parent.receive()? {
            Request::Run(step, invocation) => {
                let output = parent.timed(|parent| run(&compiler, step, &invocation, parent, &mut known));
                parent.send(&Reply::Done(output.map_err(io::Error::other)?))?;
            }
            Request::Rerun(invocation) => {
                let output = parent.timed(|parent| {
                    run(&compiler, Step::FrontEnd, &invocation, parent, &mut Known::default())
                });
                parent.send(&Reply::Done(output.map_err(io::Error::other)?))?;
            }
            Request::ReflectDxil(container, invocation) => {
                let reflection = parent.timed(|_| super::dxil::reflect(&compiler, &container, &invocation));
                parent.send(&reflection.and_then(|reflection| serde_json::to_vec(&reflection).ok()))?;
            }
            #[cfg(feature = "translate")]
            Request::Translate(module, hints, targets) => {
                let results = parent.timed(|_| crate::translate::translate(&module, hints, &targets));
                parent.send(&results)?;
            }
            #[cfg(feature = "spirv-tools")]
            Request::Validate(module, target) => {
                let verdict = parent.timed(|_| crate::spirv::tools::validate(&module, target));
                parent.send(&verdict.err().map(|complaint| complaint.to_string()))?;
            }
            #[cfg(feature = "spirv-tools")]
            Request::Legalise(module, target) => {
                let module = parent.timed(|_| crate::spirv::quick::legalise(&module, target));
                parent.send(&module)?;
            }
        }
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn run(
    compiler: &Compiler,
    step: Step,
    invocation: &Invocation,
    parent: &mut Parent,
    known: &mut Known,
) -> Result<Output, HassleError> {
    loop {
        let mut includes = Includes::new(parent, known);
        let (bytes, messages) = match includes.load_source(invocation.source.clone()) {
            Some(text) => compiler.run(step, invocation, &text, &mut includes)?,
            None => (None, format!("error: cannot find {}", invocation.source)),
        };
        if !includes.must_repeat {
            return Ok(Output { bytes, messages, names: includes.asked.into_iter().collect() });
        }
    }
}
