//! Runs cases on one Vulkan worker, and turns whatever stops them into problems.

use std::sync::Mutex;

use super::bind::{PreparedModule, Purpose, bind};
use super::{Case, FailureKind, Problem, ValidateError};
use crate::gpu::{BoundCase, DeviceError, Gpu, Kernel, Outcome, Refusal, Timed, WorkerReply};
use crate::locked;
use crate::process::{Child, Death, Stop};

/// A case of more bytes than this is checked against the device's limits before its contents are made.
const LARGE_CASE_BYTES: usize = 16 << 20;

/// The result of work that one case can fail, and that an error can end for the whole run.
pub(super) type CaseResult<T> = Result<T, Stop<Problem, ValidateError>>;

pub(super) struct Dispatcher<'a> {
    pub(super) gpu: &'a Gpu<'a>,
    /// It is empty until a worker is needed, and again after that worker has died. Several threads may share it.
    pub(super) worker: &'a Mutex<Option<Child>>,
}

impl Dispatcher<'_> {
    pub(super) fn create_pipeline(&self, kernel: &Kernel) -> CaseResult<()> {
        interpret_reply(self.gpu.create_pipeline(&mut locked(self.worker), kernel))
    }

    pub(super) fn run(&self, case: &BoundCase) -> CaseResult<Outcome> {
        interpret_reply(self.gpu.run(&mut locked(self.worker), case))
    }

    pub(super) fn time(&self, module: &PreparedModule, case: &Case) -> CaseResult<Timed> {
        let mut bindings = bind(module, case)?;
        self.check_limits_if_large(&bindings.case)?;
        bindings.fill(case, Purpose::Timing)?;
        interpret_reply(self.gpu.time(&mut locked(self.worker), &bindings.case))
    }

    /// The case's resources need no contents yet.
    pub(super) fn check_limits_if_large(&self, case: &BoundCase) -> CaseResult<()> {
        if case.size() <= LARGE_CASE_BYTES {
            return Ok(());
        }
        interpret_reply(self.gpu.check_limits(&mut locked(self.worker), case))
    }
}

fn interpret_reply<T>(reply: Result<WorkerReply<T>, DeviceError>) -> CaseResult<T> {
    let (kind, message) = match reply.map_err(|error| Stop::Run(error.into()))? {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(Refusal::Unsupported(reason))) => (FailureKind::Skipped, reason),
        Ok(Err(Refusal::Layer(messages))) => {
            (FailureKind::Layer, format!("the validation layer complains\n{}", messages.join("\n")))
        }
        Ok(Err(Refusal::Lost)) => {
            (FailureKind::Crash, "the device was lost, as after a stray access or an endless kernel".into())
        }
        Ok(Err(Refusal::Failed(cause))) => (FailureKind::Device, cause),
        Err(death @ Death::Timeout(_)) => (FailureKind::Timeout, format!("the kernel {death}")),
        Err(death) => (FailureKind::Crash, format!("the driver {death}")),
    };
    Err(Problem::new(kind, message).into())
}
