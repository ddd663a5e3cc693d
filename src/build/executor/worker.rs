//! The worker process: it performs any action, and asks its parent for the files that it lacks.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::actions::{Action, AnyAction};
use crate::Digest;
use crate::build::inputs::Inputs;
use crate::dxc::{Compiler, DxcOutput, IncludedFile, Invocation, LoadResult, Step};
use crate::process::Parent;

pub(super) const ROLE: &str = "build";

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_build_worker() {
        crate::process::serve_if_asked(ROLE, serve);
    }
}

/// What a worker sends while it performs an action.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply<Output> {
    /// The parent answers with an `Option<ServedFile>`.
    Need(FileRequest),
    Done(Output),
}

#[derive(Serialize, Deserialize)]
pub(super) struct FileRequest {
    pub(super) name: String,
    /// The version that is wanted. Without it, the one that the build sees is.
    pub(super) digest: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ServedFile {
    /// The same for every name that leads to this file.
    pub(super) identity: usize,
    pub(super) digest: Digest,
    #[serde(with = "serde_bytes")]
    pub(super) bytes: Vec<u8>,
}

/// What a worker keeps from one action to the next.
pub(in crate::build) struct Tools<'a> {
    parent: &'a mut Parent,
    dxc: Option<Compiler>,
    files: FileCache,
}

#[derive(Default)]
struct FileCache {
    by_name: HashMap<String, Option<IncludedFile>>,
    by_digest: HashMap<Digest, Arc<[u8]>>,
}

fn serve(parent: &mut Parent) -> io::Result<()> {
    let mut tools = Tools { parent, dxc: None, files: FileCache::default() };
    loop {
        let action: AnyAction = tools.parent.receive()?;
        action.perform_and_reply(&mut tools)?;
    }
}

impl Tools<'_> {
    pub(super) fn perform_and_reply(&mut self, action: impl Action) -> io::Result<()> {
        let timer = self.parent.start_job();
        let output = action.perform(self)?;
        drop(timer);
        self.parent.send(&Reply::Done(output))
    }

    pub(super) fn load_dxc(&mut self, library: &Path) -> LoadResult {
        Ok(self.dxc.insert(Compiler::load(library)?).version())
    }

    pub(super) fn dxc(&self) -> io::Result<&Compiler> {
        loaded(&self.dxc)
    }

    /// DXC sees the files that `inputs` lists, or without a list the build's sources.
    pub(super) fn run_dxc(
        &mut self,
        step: Step,
        invocation: &Invocation,
        inputs: Option<&Inputs>,
    ) -> io::Result<DxcOutput> {
        let Self { parent, dxc, files } = self;
        let output = match inputs.map(|inputs| files.listed(parent, inputs)) {
            None => loaded(dxc)?.run(step, invocation, &mut |name| files.named(parent, name)),
            Some(Some(listed)) => loaded(dxc)?.run(step, invocation, &mut |name| listed.get(name).cloned()),
            Some(None) => return Err(io::Error::other("the build lacks a file that the action names")),
        };
        output.map_err(io::Error::other)
    }
}

fn loaded(dxc: &Option<Compiler>) -> io::Result<&Compiler> {
    dxc.as_ref().ok_or_else(|| io::Error::other("DXC has not been loaded"))
}

impl FileCache {
    fn named(&mut self, parent: &mut Parent, name: &str) -> Option<IncludedFile> {
        if let Some(known) = self.by_name.get(name) {
            return known.clone();
        }
        let file = self.fetch(parent, name, None);
        self.by_name.insert(name.into(), file.clone());
        file
    }

    /// `None` if the parent cannot supply one of the files.
    fn listed<'i>(
        &mut self,
        parent: &mut Parent,
        inputs: &'i Inputs,
    ) -> Option<HashMap<&'i str, IncludedFile>> {
        let mut listed = HashMap::new();
        for file in inputs.files() {
            let bytes = match self.by_digest.get(&file.digest) {
                Some(bytes) => bytes.clone(),
                None => self.fetch(parent, file.name, Some(file.digest))?.bytes,
            };
            let (identity, is_opened_twice) = (file.identity, file.is_opened_twice);
            listed.insert(file.name, IncludedFile { identity, bytes, is_opened_twice });
        }
        Some(listed)
    }

    fn fetch(&mut self, parent: &mut Parent, name: &str, digest: Option<Digest>) -> Option<IncludedFile> {
        parent.send(&Reply::<()>::Need(FileRequest { name: name.into(), digest })).ok()?;
        let ServedFile { identity, digest, bytes } = parent.receive::<Option<ServedFile>>().ok()??;
        let bytes = self.by_digest.entry(digest).or_insert_with(|| bytes.into()).clone();
        Some(IncludedFile { identity, bytes, is_opened_twice: false })
    }
}
