//! The worker's end: its pipes to the parent, and the watchdog that enforces the limits.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Limits, OUT_OF_MEMORY, OUT_OF_TIME, ROLE_VARIABLE};

/// DXC recurses once for every operator in an expression.
const STACK_BYTES: usize = 256 << 20;
const TICK: Duration = Duration::from_millis(20);

/// The number of the job under way, or 0.
static JOB: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Parent {
    output: File,
    jobs: u64,
}

impl Parent {
    pub(crate) fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        super::send(&mut self.output, message)
    }

    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        super::receive(&mut io::stdin().lock())
    }

    /// Runs `job` under the time limit.
    #[cfg(feature = "validate")]
    pub(crate) fn timed<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> T {
        let _timer = self.start_job();
        job(self)
    }

    /// The time limit applies until the result is dropped.
    pub(crate) fn start_job(&mut self) -> JobTimer {
        self.jobs += 1;
        JOB.store(self.jobs, Ordering::Relaxed);
        JobTimer
    }
}

pub(crate) struct JobTimer;

impl Drop for JobTimer {
    fn drop(&mut self) {
        JOB.store(0, Ordering::Relaxed);
    }
}

/// Never returns in a process that was started as a worker with this role.
pub(crate) fn serve_if_asked(role: &str, serve: fn(&mut Parent) -> io::Result<()>) {
    if std::env::var_os(ROLE_VARIABLE).is_none_or(|asked| asked != role) {
        return;
    }
    let run = || {
        let mut parent = Parent { output: system::take_stdout()?, jobs: 0 };
        let (limits, parent_id) = parent.receive()?;
        let server =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(
                move || match std::panic::catch_unwind(move || serve(&mut parent)) {
                    Ok(Err(error)) => end(&error.to_string()),
                    _ => end(""),
                },
            );
        server.map(|_| (limits, parent_id))
    };
    match run() {
        Ok((limits, parent_id)) => watch(limits, parent_id),
        Err(error) => end(&error.to_string()),
    }
}

fn watch(limits: Limits, parent_id: u32) -> ! {
    let (mut watched, mut spent) = (0, Duration::ZERO);
    loop {
        let before = Instant::now();
        std::thread::sleep(TICK);
        let job = JOB.load(Ordering::Relaxed);
        // A long gap is a suspended machine or Ctrl-Z, which the job is not to blame for.
        spent =
            if job == watched && job != 0 { spent + before.elapsed().min(TICK * 25) } else { Duration::ZERO };
        watched = job;
        if spent > limits.time {
            end(OUT_OF_TIME);
        }
        if memory_stats::memory_stats()
            .is_some_and(|usage| usage.physical_mem as u64 >> 20 >= limits.memory_mib)
        {
            end(OUT_OF_MEMORY);
        }
        if system::is_orphan(parent_id) {
            end("");
        }
    }
}

fn end(last_words: &str) -> ! {
    let _ = writeln!(io::stderr(), "\n{last_words}");
    system::die()
}

#[cfg(unix)]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsFd;

    use rustix::process::{Pid, Resource, Rlimit, Signal};

    /// Keeps the pipe to ourselves: whatever a library prints goes to the log.
    pub(super) fn take_stdout() -> io::Result<File> {
        let pipe = io::stdout().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        // Hundreds of permutations may crash alike, and each core file is large.
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        Ok(pipe.into())
    }

    pub(super) fn is_orphan(parent_id: u32) -> bool {
        Pid::as_raw(rustix::process::getppid()) as u32 != parent_id
    }

    /// `exit` would run a library's destructors under the thread that is still inside it.
    pub(super) fn die() -> ! {
        let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::KILL);
        std::process::abort()
    }
}

#[cfg(windows)]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::windows::io::AsHandle;

    pub(super) fn take_stdout() -> io::Result<File> {
        io::stdout().as_handle().try_clone_to_owned().map(File::from)
    }

    /// An idle worker sees its pipe close, and a busy one ends at the time limit.
    pub(super) fn is_orphan(_: u32) -> bool {
        false
    }

    pub(super) fn die() -> ! {
        std::process::exit(1)
    }
}
