//! Makes a module with DXC, and checks it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use super::batch::Batch;
use super::entry::{Entry, HAS_VALIDATOR};
use super::session::{Job, Session};
use super::{FailureKind, Fault};
use crate::dxc::{Dxc, DxcError, Invocation, Step};
use crate::pack::Blob;
use crate::process::Child;
use crate::spirv::{self, SpirvError};
use crate::{Digest, locked};

pub(super) enum Stop {
    Permutation(Fault),
    Build(DxcError),
}

impl From<SpirvError> for Stop {
    fn from(error: SpirvError) -> Self {
        Self::Permutation(Fault {
            kind: FailureKind::Invalid,
            messages: format!("error: DXC's SPIR-V is invalid: {error}").into(),
        })
    }
}

/// Tells a permutation's failure from the build's.
pub(super) fn contain<T>(result: Result<T, Stop>) -> Result<Result<T, Fault>, DxcError> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Permutation(fault)) => Ok(Err(fault)),
        Err(Stop::Build(error)) => Err(error),
    }
}

/// A batch, with the job that stands for it.
pub(super) struct Task<'a> {
    pub(super) batch: &'a Batch,
    #[cfg_attr(not(feature = "spirv-tools"), allow(dead_code))]
    pub(super) job: &'a Job<'a>,
    pub(super) invocation: Invocation,
}

pub(super) struct Maker<'a> {
    session: &'a Session<'a>,
    /// Reflections of modules that passed, by module and options.
    checked: Mutex<HashMap<Digest, Blob>>,
}

impl<'a> Maker<'a> {
    pub(super) fn new(session: &'a Session<'a>) -> Self {
        Self { session, checked: Mutex::default() }
    }

    /// `None` leaves the module to the full pipeline.
    #[cfg(feature = "spirv-tools")]
    pub(super) fn quickly(&self, worker: &mut Option<Child>, task: &Task, front_end: &Blob) -> Option<Entry> {
        // DXC acts on these after its front end, and without validation nothing shows that the short list sufficed.
        const LATE_OPTIONS: [&str; 7] =
            ["O", "Vd", "fspv-fix-", "fspv-flatten-", "fspv-preserve-", "fspv-reduce-", "pack-optimized"];
        let needs_dxc = task.batch.outruns_front_end
            || task.invocation.profile.starts_with("lib")
            || LATE_OPTIONS.iter().any(|name| task.invocation.has(name));
        if self.session.options.opt != super::Opt::Fast || needs_dxc {
            return None;
        }
        let start = Instant::now();
        let words = Dxc::legalise(worker, front_end.words(), task.target())?;
        self.checked_entry(worker, bytemuck::cast_slice(&words), String::new(), task, start).ok()
    }

    #[cfg(not(feature = "spirv-tools"))]
    pub(super) fn quickly(&self, _: &mut Option<Child>, _: &Task, _: &Blob) -> Option<Entry> {
        None
    }

    pub(super) fn optimise(&self, worker: &mut Option<Child>, task: &Task) -> Result<Entry, Stop> {
        let start = Instant::now();
        let embeds_source = task.invocation.embeds_source();
        // A debug module records its arguments, so it gets none that `show` does not print.
        let step = if HAS_VALIDATOR && !embeds_source { Step::CompileUnvalidated } else { Step::Compile };
        let (mut bytes, warnings) = self.step(worker, step, &task.invocation)?;
        if embeds_source {
            let text_of =
                |name: &str| self.session.sources.lookup(name).source().map(|source| source.text.clone());
            bytes = bytemuck::cast_slice(&spirv::embed_sources(Blob::new(&bytes).words(), text_of)?).into();
        }
        self.checked_entry(worker, &bytes, warnings, task, start)
    }

    /// DXC validates DXIL itself.
    pub(super) fn dxil(&self, worker: &mut Option<Child>, task: &Task) -> Result<Entry, Stop> {
        let start = Instant::now();
        let (bytes, warnings) = self.step(worker, Step::Compile, &task.invocation)?;
        let reflection = Dxc::reflect_dxil(worker, &bytes, &task.invocation).ok_or_else(|| {
            let messages = "error: DXC cannot disassemble its own DXIL".into();
            Stop::Permutation(Fault { kind: FailureKind::Invalid, messages })
        })?;
        let (code, reflection) = (Blob::new(&bytes), Blob::new(&reflection));
        Ok(Entry { code, reflection, validated: true, warnings, time: start.elapsed(), origin: None })
    }

    fn checked_entry(
        &self,
        worker: &mut Option<Child>,
        spirv: &[u8],
        warnings: String,
        task: &Task,
        start: Instant,
    ) -> Result<Entry, Stop> {
        let code = Blob::new(spirv);
        let reflection = self.check(worker, &code, task)?;
        Ok(Entry {
            code,
            reflection,
            validated: HAS_VALIDATOR,
            warnings,
            time: start.elapsed(),
            origin: None,
        })
    }

    /// DXC's output, and its warnings.
    pub(super) fn step(
        &self,
        worker: &mut Option<Child>,
        step: Step,
        invocation: &Invocation,
    ) -> Result<(Vec<u8>, String), Stop> {
        let output = self
            .session
            .dxc()
            .run(worker, step, invocation)
            .map_err(Stop::Build)?
            .map_err(|death| Stop::Permutation(Fault::of("DXC", death)))?;
        let is_invalid = ["generated SPIR-V is invalid", "Validation failed"]
            .iter()
            .any(|said| output.messages.contains(said));
        let kind = if is_invalid { FailureKind::Invalid } else { FailureKind::Error };
        match output.bytes {
            Some(bytes) => Ok((bytes, output.messages)),
            None => Err(Stop::Permutation(Fault { kind, messages: output.messages.into() })),
        }
    }

    /// Validates a module and gives its reflection, once for each distinct module.
    #[cfg_attr(not(feature = "spirv-tools"), allow(unused_variables))]
    pub(super) fn check(&self, worker: &mut Option<Child>, module: &Blob, task: &Task) -> Result<Blob, Stop> {
        let key = Digest::of_value(&(module.digest, &task.invocation.options));
        if let Some(reflection) = locked(&self.checked).get(&key) {
            return Ok(reflection.clone());
        }
        #[cfg(feature = "spirv-tools")]
        if !task.invocation.has("Vd") {
            let answer =
                self.session.dxc().validate(worker, module.words(), task.target()).map_err(Stop::Build)?;
            let complaint =
                answer.map_err(|death| Stop::Permutation(Fault::of("Khronos' validator", death)))?;
            complaint.map_or(Ok(()), |complaint| Err(SpirvError::Rejected(complaint)))?;
        }
        let reflection = serde_json::to_vec(&spirv::reflect(module.words())?).expect("reflection serialises");
        Ok(locked(&self.checked).entry(key).or_insert(Blob::new(&reflection)).clone())
    }
}

#[cfg(feature = "spirv-tools")]
impl Task<'_> {
    /// The layout rules follow the flag, as they do in DXC.
    fn target(&self) -> spirv::tools::Environment {
        let has = |flag| self.invocation.has(flag);
        let scalar_layout = has("fvk-use-scalar-layout") || has("fvk-use-dx-layout");
        spirv::tools::Environment {
            vulkan: self.job.shader.settings(self.job.id).vulkan,
            scalar_layout,
            relaxed_layout: !scalar_layout && !has("fvk-use-gl-layout"),
        }
    }
}
