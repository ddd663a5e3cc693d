//! The worker that holds a device, and the parent's end of it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::device::Device;
use super::instance::{require_silent_layer, take_layer_messages, unavailable};
use super::pipeline::ComputePipeline;
use super::{BoundCase, DeviceChoice, DeviceError, DeviceInfo, Kernel, Outcome, Refusal, Timed};
use crate::Digest;
use crate::process::{Child, Death, Limits, Parent};

const ROLE: &str = "gpu";
const MOST_PIPELINES: usize = 32;

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_gpu_worker() {
        crate::process::serve_if_asked(ROLE, serve);
    }
}

/// The parent sends references, and the worker receives values.
#[derive(Serialize, Deserialize)]
enum DeviceRequest<K, C> {
    CreatePipeline(K),
    CheckLimits(C),
    Run(C),
    Time(C),
}

struct PipelineCache<'a> {
    plain_device: &'a Device,
    /// It is opened for the first kernel that counts on robust access.
    robust_device: &'a OnceCell<Device>,
    pipelines: HashMap<Digest, Rc<ComputePipeline<'a>>>,
}

impl<'a> PipelineCache<'a> {
    fn device(&self, is_robust: bool) -> Result<&'a Device, Refusal> {
        match self.robust_device.get() {
            _ if !is_robust => Ok(self.plain_device),
            Some(device) => Ok(device),
            None => {
                let opened = self.plain_device.open_robust()?;
                take_layer_messages();
                Ok(self.robust_device.get_or_init(|| opened))
            }
        }
    }

    fn get(&mut self, kernel: &Kernel) -> Result<Rc<ComputePipeline<'a>>, Refusal> {
        let key =
            Digest::of_value(&(kernel.spirv.digest, &kernel.slots, &kernel.constants, &kernel.assumptions));
        if !self.pipelines.contains_key(&key) {
            if self.pipelines.len() >= MOST_PIPELINES {
                self.pipelines.clear();
            }
            let device = self.device(kernel.assumptions.is_robust)?;
            self.pipelines.insert(key, ComputePipeline::new(device, kernel)?.into());
        }
        Ok(self.pipelines[&key].clone())
    }

    /// A pipeline for each pass, if the case is within the device's limits.
    fn for_case(&mut self, case: &BoundCase) -> Result<Vec<Rc<ComputePipeline<'a>>>, Refusal> {
        let mut pipelines = Vec::new();
        for pass in &case.passes {
            let pipeline = self.get(&pass.kernel)?;
            self.plain_device.check_pass(pass, &pipeline, &case.resources)?;
            pipelines.push(pipeline);
        }
        Ok(pipelines)
    }
}

fn serve(parent: &mut Parent) -> io::Result<()> {
    let choice = parent.receive()?;
    let device = parent.timed(|_| Device::open(&choice));
    parent.send(&device.as_ref().map(|device| &device.info))?;
    let Ok(device) = device else { return Ok(()) };
    // The layer remarks on its own settings, which no shader is to blame for.
    take_layer_messages();
    let robust_device = OnceCell::new();
    let mut cache =
        PipelineCache { plain_device: &device, robust_device: &robust_device, pipelines: HashMap::new() };
    loop {
        // Creating the pipelines and running the case have a time limit each.
        match parent.receive::<DeviceRequest<Kernel, BoundCase>>()? {
            DeviceRequest::CreatePipeline(kernel) => answer(parent, || cache.get(&kernel).map(drop))?,
            DeviceRequest::CheckLimits(case) => answer(parent, || cache.for_case(&case).map(drop))?,
            DeviceRequest::Run(case) => {
                let pipelines = parent.timed(|_| cache.for_case(&case));
                answer(parent, || super::run::run(cache.device(case.is_robust())?, &case, &pipelines?))?
            }
            DeviceRequest::Time(case) => {
                let pipelines = parent.timed(|_| cache.for_case(&case));
                answer(parent, || super::timing::time(cache.device(case.is_robust())?, &case, &pipelines?))?
            }
        }
    }
}

fn answer<T: Serialize>(parent: &mut Parent, job: impl FnOnce() -> Result<T, Refusal>) -> io::Result<()> {
    let result = parent.timed(|_| job());
    // The layer also has things to say about a lost device, but the loss matters more.
    parent.send(&if matches!(result, Err(Refusal::Lost)) {
        result
    } else {
        require_silent_layer().and(result)
    })
}

/// What a worker said, unless it died.
pub(crate) type WorkerReply<T> = Result<Result<T, Refusal>, Death>;

pub(crate) struct Gpu<'a> {
    pub(crate) choice: &'a DeviceChoice,
    pub(crate) time_limit: Duration,
}

/// Opens a device in a worker, and describes it.
#[cfg(feature = "cli")]
pub(crate) fn probe(choice: &DeviceChoice) -> Result<DeviceInfo, DeviceError> {
    Gpu { choice, time_limit: Limits::default().time }.start().map(|(_, info)| info)
}

impl Gpu<'_> {
    pub(crate) fn start(&self) -> Result<(Child, DeviceInfo), DeviceError> {
        // A software device keeps buffers in the worker's memory. Their size has a limit of its own.
        let mut child = Child::spawn(ROLE, Limits { time: self.time_limit, memory_mib: u64::MAX }, |_| {})
            .map_err(unavailable)?;
        let opened: Result<DeviceInfo, DeviceError> = child
            .send(self.choice)
            .and_then(|()| child.receive())
            .map_err(|death| unavailable(format!("the driver {death}")))?;
        Ok((child, opened?))
    }

    pub(crate) fn create_pipeline(
        &self,
        worker: &mut Option<Child>,
        kernel: &Kernel,
    ) -> Result<WorkerReply<()>, DeviceError> {
        self.ask(worker, DeviceRequest::CreatePipeline(kernel))
    }

    /// Says whether the device could run a case. The resources need no contents yet.
    pub(crate) fn check_limits(
        &self,
        worker: &mut Option<Child>,
        case: &BoundCase,
    ) -> Result<WorkerReply<()>, DeviceError> {
        self.ask(worker, DeviceRequest::CheckLimits(case))
    }

    pub(crate) fn run(
        &self,
        worker: &mut Option<Child>,
        case: &BoundCase,
    ) -> Result<WorkerReply<Outcome>, DeviceError> {
        self.ask(worker, DeviceRequest::Run(case))
    }

    pub(crate) fn time(
        &self,
        worker: &mut Option<Child>,
        case: &BoundCase,
    ) -> Result<WorkerReply<Timed>, DeviceError> {
        self.ask(worker, DeviceRequest::Time(case))
    }

    fn ask<T: DeserializeOwned>(
        &self,
        worker: &mut Option<Child>,
        request: DeviceRequest<&Kernel, &BoundCase>,
    ) -> Result<WorkerReply<T>, DeviceError> {
        let mut child = worker.take().map_or_else(|| self.start().map(|(child, _)| child), Ok)?;
        let result = child.send(&request).and_then(|()| child.receive());
        // After an error the driver's state is not to be trusted.
        if matches!(result, Ok(Ok(_) | Err(Refusal::Unsupported(_)))) {
            *worker = Some(child);
        }
        Ok(result)
    }
}
