//! Runs actions in worker processes, and starts a new worker when one dies.

mod actions;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use super::Stop;
use super::outcome::Fault;
use crate::cache::Cache;
use crate::dxc::{self, DxcError};
use crate::process::{Child, Death, Limits, drop_in_parallel};
use crate::source::Sources;
use crate::{Digest, locked};
pub(super) use actions::*;
use worker::{FileRequest, ROLE, Reply, ServedFile};

pub(super) struct Executor {
    library: PathBuf,
    /// The hash that the library had when the build began, which every key holds.
    library_digest: Digest,
    /// For debug information DXC reads files itself, relative to where it runs.
    working_folder: PathBuf,
    limits: Limits,
    sources: Arc<Sources>,
    cache: Cache,
    idle: Mutex<Vec<Worker>>,
    started_early: AtomicUsize,
}

struct Worker {
    process: Child,
    has_dxc: bool,
    last_thread: ThreadId,
}

impl Executor {
    pub(super) fn new(
        library: PathBuf,
        working_folder: &Path,
        limits: Limits,
        sources: Arc<Sources>,
        cache: Cache,
    ) -> Result<Self, DxcError> {
        let library_digest = cache.digest_of_file(&library)?;
        let (working_folder, idle) = (working_folder.into(), Mutex::default());
        Ok(Self {
            library,
            library_digest,
            working_folder,
            limits,
            sources,
            cache,
            idle,
            started_early: AtomicUsize::new(0),
        })
    }

    pub(super) fn library(&self) -> &Path {
        &self.library
    }

    pub(super) fn library_digest(&self) -> Digest {
        self.library_digest
    }

    /// Starts a worker with DXC loaded, ahead of the first action that needs it.
    pub(super) fn start_worker_if_fewer_than(&self, count: usize) -> Result<(), DxcError> {
        let add_one = |started| (started < count).then_some(started + 1);
        if self.started_early.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add_one).is_err() {
            return Ok(());
        }
        let mut worker = self.spawn()?;
        // A worker that meets a limit while loading meets it again in an action, whose permutation then fails.
        if self.load_dxc(&mut worker)?.is_ok() {
            locked(&self.idle).push(worker);
        }
        Ok(())
    }

    /// Blocks until a worker has performed the action. A worker's death fails only the job.
    pub(super) fn run<A: Action>(&self, action: A) -> Result<A::Output, Stop> {
        let mut worker = self.take_idle_worker().map_or_else(|| self.spawn(), Ok).map_err(Stop::Run)?;
        let to_fault = |death| Fault::of_death(A::TOOL, death);
        if A::NEEDS_DXC && !worker.has_dxc {
            self.load_dxc(&mut worker).map_err(Stop::Run)?.map_err(to_fault)?;
        }
        let output = self.converse(&mut worker.process, action).map_err(to_fault)?;
        locked(&self.idle).push(worker);
        Ok(output)
    }

    /// A thread takes the worker that it had last if it can, which keeps the two on one core.
    fn take_idle_worker(&self) -> Option<Worker> {
        let (mut idle, last_thread) = (locked(&self.idle), thread::current().id());
        let own = idle.iter().position(|worker| worker.last_thread == last_thread);
        let index = own.or(idle.len().checked_sub(1))?;
        Some(Worker { last_thread, ..idle.swap_remove(index) })
    }

    fn spawn(&self) -> Result<Worker, DxcError> {
        let process =
            Child::spawn(ROLE, self.limits, |command| _ = command.current_dir(&self.working_folder));
        Ok(Worker {
            process: process.map_err(DxcError::Spawn)?,
            has_dxc: false,
            last_thread: thread::current().id(),
        })
    }

    fn load_dxc(&self, worker: &mut Worker) -> Result<Result<(), Death>, DxcError> {
        let answer = self.converse(&mut worker.process, LoadDxc { library: self.library.clone() });
        let loaded = dxc::require_loaded(&self.library, answer)?;
        // Another version's modules would be stored under this one's keys.
        if self.cache.digest_of_file(&self.library)? != self.library_digest {
            return Err(DxcError::Replaced(self.library.clone()));
        }
        worker.has_dxc = loaded.is_ok();
        Ok(loaded.map(drop))
    }

    fn converse<A: Action>(&self, process: &mut Child, action: A) -> Result<A::Output, Death> {
        process.send(&action.into())?;
        loop {
            match process.receive()? {
                Reply::Need(request) => process.send(&self.serve(request))?,
                Reply::Done(output) => return Ok(output),
            }
        }
    }

    /// Workers read no sources themselves, so that an edit during a build cannot give two of them different texts.
    fn serve(&self, FileRequest { name, digest }: FileRequest) -> Option<ServedFile> {
        let lookup = self.sources.lookup(&name);
        let source = lookup.source().filter(|source| digest.is_none_or(|wanted| wanted == source.digest))?;
        Some(ServedFile { identity: source.identity, digest: source.digest, bytes: source.bytes().into() })
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        drop_in_parallel(std::mem::take(&mut locked(&self.idle)));
    }
}
