//! Runs cases on one worker, and turns whatever stops them into problems.

use super::bind::{CaseBindings, PreparedModule, Purpose, bind};
use super::judge::Execution;
use super::{Case, FailureKind, Problem, ValidateError};
use crate::gpu::{DeviceError, Gpu, Refusal, Timed, WorkerReply};
use crate::process::{Child, Death, Stop};

/// A case of more bytes than this is checked against the device's limits before its contents are made.
const LARGE_CASE_BYTES: usize = 16 << 20;

/// The result of work that one case can fail, and that an error can end for the whole run.
pub(super) type CaseResult<T> = Result<T, Stop<Problem, ValidateError>>;

pub(super) struct Dispatcher<'a> {
    pub(super) gpu: &'a Gpu<'a>,
    /// It is empty until a worker is needed, and again after that worker has died.
    pub(super) worker: &'a mut Option<Child>,
}

impl Dispatcher<'_> {
    pub(super) fn create_pipeline(&mut self, module: &PreparedModule) -> CaseResult<()> {
        interpret_reply(self.gpu.create_pipeline(self.worker, &module.kernel_without_case()?))
    }

    pub(super) fn run(&mut self, case: &Case, mut bindings: CaseBindings) -> CaseResult<Execution> {
        self.fill(&mut bindings, case, Purpose::Checking)?;
        let outcome = interpret_reply(self.gpu.run(self.worker, &bindings.case))?;
        Ok(Execution { bindings, outcome })
    }

    pub(super) fn time(&mut self, module: &PreparedModule, case: &Case) -> CaseResult<Timed> {
        let mut bindings = bind(module, case)?;
        self.fill(&mut bindings, case, Purpose::Timing)?;
        interpret_reply(self.gpu.time(self.worker, &bindings.case))
    }

    fn fill(&mut self, bindings: &mut CaseBindings, case: &Case, purpose: Purpose) -> CaseResult<()> {
        if bindings.case.size() > LARGE_CASE_BYTES {
            interpret_reply(self.gpu.check_limits(self.worker, &bindings.case))?;
        }
        Ok(bindings.fill(case, purpose)?)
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
