//! What every stage of one build works with.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::executor::Executor;
use super::store::Store;
use super::{BuildError, Observer, Options};
use crate::dxc::{self, Backend, Invocation};
use crate::manifest::{Manifest, Shader};
use crate::source::Sources;
use crate::{Digest, cache};

pub(super) struct Context<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) options: &'a Options,
    pub(super) observer: Observer<'a>,
    pub(super) sources: Arc<Sources>,
    pub(super) store: Store<'a>,
    pub(super) executor: Executor,
    /// The hash of the library beside DXC that signs DXIL for older versions, if there is one.
    signer_digest: OnceLock<Option<Digest>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        manifest: &'a Manifest,
        options: &'a Options,
        observer: Observer<'a>,
    ) -> Result<Self, BuildError> {
        let store = Store::open(options, observer)?;
        let library = dxc::locate(options.dxc.as_deref())?.path;
        let sources = Arc::new(manifest.sources(&options.mounts));
        let executor =
            Executor::new(library, manifest.root(), options.limits, sources.clone(), store.local.clone())?;
        Ok(Self { manifest, options, observer, sources, store, executor, signer_digest: OnceLock::new() })
    }

    pub(super) fn invocation(&self, shader: &Shader, id: u32, backend: Backend) -> Invocation {
        let invocation = Invocation::new(&shader.settings(id), self.options.opt);
        if backend == Backend::Dxil { invocation.for_dxil() } else { invocation }
    }

    /// Covers every library that has a hand in the output.
    pub(super) fn compiler_digest(&self, backend: Backend) -> Digest {
        let hash_signer = || {
            let signer = self.executor.library().with_file_name(format!("{DLL_PREFIX}dxil{DLL_SUFFIX}"));
            self.store.local.digest_of_file(&signer).ok()
        };
        let dxc = self.executor.library_digest();
        match backend {
            Backend::Spirv => dxc,
            Backend::Dxil => Digest::of_value(&(dxc, self.signer_digest.get_or_init(hash_signer))),
        }
    }

    /// The cache key of something that this build's compiler makes from `input`.
    pub(super) fn key(&self, kind: &str, backend: Backend, input: &impl Serialize) -> Digest {
        cache::key(kind, &(self.compiler_digest(backend), self.options.opt, input))
    }
}
