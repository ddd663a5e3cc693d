//! Worker processes, for native code that may crash, hang or eat memory.
//!
//! A worker is the running executable started again. A constructor takes it over before `main`,
//! so a build script or a test needs no helper binary and runs none of its own code twice.

mod child;
mod lanes;
mod once_map;
mod parent;
mod pool;
mod queue;
mod stop;

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use child::Child;
#[cfg(feature = "validate")]
pub(crate) use child::log_tail;
pub(crate) use lanes::in_lanes;
pub(crate) use once_map::{OnceMap, Turn};
pub(crate) use parent::{Parent, serve_if_asked};
pub(crate) use pool::{Pool, cores, drop_in_parallel, on_every_core};
pub(crate) use queue::Queue;
pub(crate) use stop::{Stop, contain};

const ROLE_VARIABLE: &str = "HLSLKIT_WORKER";
/// The last line that a worker logs when it ends itself.
const OUT_OF_TIME: &str = "hlslkit: out of time";
const OUT_OF_MEMORY: &str = "hlslkit: out of memory";

/// What one job may take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Time on the clock.
    pub time: Duration,
    /// Resident memory of its worker.
    pub memory_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(120), memory_mib: 4096 }
    }
}

/// How a worker ended in the middle of a job. The text follows a subject, such as "DXC".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Death {
    /// It died, in the way that the text says.
    #[error("crashed: {0}")]
    Crash(String),
    /// It passed the time limit.
    #[error("did not finish within the time limit of {} s; raise it with --timeout", .0.as_secs_f64())]
    Timeout(Duration),
    /// It passed the memory limit.
    #[error("ran out of memory at the limit of {0} MiB; raise it with --memory-limit")]
    Memory(u64),
}

fn send(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    const HEADER: usize = size_of::<u64>();
    let mut frame = postcard::to_extend(message, vec![0; HEADER]).map_err(io::Error::other)?;
    let size = (frame.len() - HEADER) as u64;
    frame[..HEADER].copy_from_slice(&size.to_le_bytes());
    pipe.write_all(&frame)
}

fn receive<T: DeserializeOwned>(pipe: &mut impl Read) -> io::Result<T> {
    let mut size = [0; size_of::<u64>()];
    pipe.read_exact(&mut size)?;
    let size = u64::from_le_bytes(size);
    let mut frame = Vec::new();
    frame.try_reserve_exact(size as usize)?;
    pipe.take(size).read_to_end(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}
