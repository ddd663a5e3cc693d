//! The worker that holds a device, and the parent's end of it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::device::Device;
use super::instance::{take_layer_messages, unavailable};
use super::pipeline::{Pipeline, heed_layer};
use super::{DeviceChoice, DeviceError, DeviceInfo, Dispatch, Outcome, Program, Refusal, Timed};
use crate::Digest;
use crate::process::{Child, Death, Limits, Parent};

const ROLE: &str = "gpu";
const MOST_PIPELINES: usize = 16;

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_gpu_worker() {
        crate::process::serve_if_asked(ROLE, serve);
    }
}

fn serve(parent: &mut Parent) -> io::Result<()> {
    let choice = parent.receive()?;
    let device = parent.timed(|_| Device::open(&choice));
    parent.send(&device.as_ref().map(|device| &device.info))?;
    let Ok(device) = device else { return Ok(()) };
    // The layer remarks on its own settings, which no shader is to blame for.
    take_layer_messages();
    let mut pipelines = HashMap::new();
    loop {
        let (program, dispatch, is_timed): (Program, Option<Dispatch>, bool) = parent.receive()?;
        if pipelines.len() > MOST_PIPELINES {
            pipelines.clear();
        }
        let pipeline = parent.timed(|_| {
            match pipelines.entry(Digest::of_value(&(
                program.spirv.digest,
                &program.slots,
                &program.constants,
            ))) {
                Entry::Occupied(known) => Ok(&*known.into_mut()),
                Entry::Vacant(new) => Pipeline::new(&device, &program).map(|pipeline| &*new.insert(pipeline)),
            }
        });
        match dispatch {
            Some(dispatch) if is_timed => {
                answer(parent, || super::timing::time(&device, pipeline?, &dispatch))
            }
            Some(dispatch) => answer(parent, || super::run::run(&device, pipeline?, &dispatch)),
            None => answer(parent, || pipeline.map(|_| Outcome::default())),
        }?;
    }
}

fn answer<T: Serialize>(parent: &mut Parent, job: impl FnOnce() -> Result<T, Refusal>) -> io::Result<()> {
    let result = parent.timed(|_| job());
    // The layer also has things to say about a lost device, but the loss is the news.
    parent.send(&if matches!(result, Err(Refusal::Lost)) { result } else { heed_layer().and(result) })
}

/// What a worker said, unless it died.
pub(crate) type Answer<T> = Result<Result<T, Refusal>, Death>;

pub(crate) struct Gpu<'a> {
    pub(crate) choice: &'a DeviceChoice,
    pub(crate) time_limit: Duration,
}

/// Opens a device in a worker, and describes it.
pub fn probe(choice: &DeviceChoice) -> Result<DeviceInfo, DeviceError> {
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

    /// Creates the pipeline, and runs the dispatch if there is one.
    pub(crate) fn run(
        &self,
        worker: &mut Option<Child>,
        program: &Program,
        dispatch: Option<&Dispatch>,
    ) -> Result<Answer<Outcome>, DeviceError> {
        self.ask(worker, (program, dispatch, false))
    }

    pub(crate) fn time(
        &self,
        worker: &mut Option<Child>,
        program: &Program,
        dispatch: &Dispatch,
    ) -> Result<Answer<Timed>, DeviceError> {
        self.ask(worker, (program, Some(dispatch), true))
    }

    fn ask<T: DeserializeOwned>(
        &self,
        worker: &mut Option<Child>,
        request: (&Program, Option<&Dispatch>, bool),
    ) -> Result<Answer<T>, DeviceError> {
        let mut child = worker.take().map_or_else(|| self.start().map(|(child, _)| child), Ok)?;
        let result = child.send(&request).and_then(|()| child.receive());
        // After an error the driver's state is not to be trusted.
        if matches!(result, Ok(Ok(_) | Err(Refusal::Unsupported(_)))) {
            *worker = Some(child);
        }
        Ok(result)
    }
}
