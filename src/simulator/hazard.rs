//! What the simulator finds wrong with a kernel.

use std::fmt;

use crate::spirv::lines::SourceLine;

/// A fault that some GPU may show, even if the one at hand forgives it.
#[derive(Clone, Debug)]
pub(crate) struct Hazard {
    pub(crate) kind: HazardKind,
    /// One sentence, which names the resource, the element and the threads.
    pub(crate) message: String,
    /// The HLSL name of the buffer, texture or variable.
    pub(crate) resource: Option<String>,
    /// The place in it, as in `Tile[3].x` or `Image[(4, 7)]`.
    pub(crate) element: Option<String>,
    /// The steps that make the hazard, in the order in which they ran.
    pub(crate) accesses: Vec<Access>,
    /// The usual cure.
    pub(crate) help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HazardKind {
    /// A read out of range.
    OutOfBounds,
    /// A write or an atomic out of range.
    Overrun,
    Uninitialised,
    Race,
    DivergentBarrier,
    /// A wave passed [`MAX_ROUNDS`](super::MAX_ROUNDS).
    EndlessLoop,
}

/// One thread's part in a hazard.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub(crate) thread: Thread,
    /// A label for the line, such as "thread 3 writes `Tile[3]`".
    pub(crate) label: String,
    /// It is known only if the module was compiled with `-fspv-debug=line`.
    pub(crate) line: Option<SourceLine>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Thread {
    /// `SV_GroupID`.
    pub(crate) group: [u32; 3],
    /// `SV_GroupThreadID`.
    pub(crate) id: [u32; 3],
}

/// Shows an id by its x alone, where y and z are 0.
pub(super) struct ShortId(pub(super) [u32; 3]);

impl fmt::Display for ShortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 0, 0] => write!(f, "{x}"),
            [x, y, 0] => write!(f, "({x}, {y})"),
            [x, y, z] => write!(f, "({x}, {y}, {z})"),
        }
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of group {}", ShortId(self.id), ShortId(self.group))
    }
}
