//! Runs SPIR-V on the CPU, and finds the faults that a GPU forgives or shows only now and then.
//!
//! | Part | Job |
//! |---|---|
//! | `lower` | Turns a module into an `Executable`, which is a list of `step`s on scalar registers |
//! | `run` | Steps the waves of a group through them, with the lanes of a wave together under a mask |
//! | `memory` | Holds what threads share, and checks each access for races and undefined bits |
//! | `case`, `probe`, `compare` | The three uses: a case, a module without one, and two modules side by side |
//! | `findings`, `describe` | What a run finds, in numbers and then in words |

mod address;
mod block_order;
mod case;
mod compare;
mod dependence;
mod describe;
mod executable;
mod findings;
mod hazard;
mod lanes;
mod layout;
mod lower;
mod made_up;
mod memory;
mod names;
mod observation;
mod probe;
mod run;
mod search;
mod step;
mod usage;
mod value;

use crate::spirv::SpirvError;
pub(crate) use case::{Options, Simulation, run};
pub use compare::{Comparison, Precision, compare};
pub(crate) use executable::Executable;
pub(crate) use hazard::{Hazard, HazardKind};
pub(crate) use probe::probe;

/// The most loop rounds that one wave may take. Beyond it, a loop counts as endless.
pub(crate) const MAX_ROUNDS: u64 = 1 << 24;

/// Why the simulator gives no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SimulatorError {
    #[error("the simulator lacks {0}")]
    Unsupported(String),
    #[error("the simulator ran out of time")]
    OutOfTime,
    #[error("on made-up inputs its loops do not end in time")]
    NoFinishedRun,
    #[error("the module is malformed: {0}")]
    Malformed(&'static str),
}

impl From<SpirvError> for SimulatorError {
    fn from(SpirvError::Malformed(reason): SpirvError) -> Self {
        Self::Malformed(reason)
    }
}
