//! The steps that a module is lowered to. Each works on scalars, for all the active lanes of a wave.

use std::sync::Arc;

use super::layout::Field;
use crate::reflection::Scalar;
use crate::spirv::eval::Operation;

/// The number of a register, which holds one scalar for each lane.
pub(super) type Register = u32;

/// The index of a step. It also stands for the instruction that the step came from.
pub(super) type Site = u32;

/// A pointer takes two registers.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    /// It holds an [`Object`](super::address::Object). An image or a sampler is such a register alone.
    pub(super) object: Register,
    /// It holds an [`Offset`](super::address::Offset).
    pub(super) offset: Register,
}

pub(super) enum Step {
    /// Starts a block that has this many instructions.
    Enter {
        block: u32,
        instructions: u32,
    },
    /// A temporary is dead after its block, so the lanes that are not active may be overwritten too.
    Compute {
        operation: Operation,
        result: Register,
        arguments: [Register; 3],
        is_temporary: bool,
    },
    Copy {
        result: Register,
        source: Register,
    },
    /// Makes a variable of the thread's own undefined.
    Declare {
        variable: u32,
    },
    /// It does nothing. It is the site of an `OpUndef`, whose register is undefined from the start.
    Unset,
    Index(Box<Index>),
    Load(Box<Transfer>),
    Store(Box<Transfer>),
    Atomic(Box<Atomic>),
    ArrayLength {
        result: Register,
        object: Register,
        start: u32,
        stride: u32,
    },
    Image(Box<ImageStep>),
    CrossLane(Box<CrossLane>),
    Barrier(Ordered),
    Fence(Ordered),
    Call {
        function: u32,
    },
    Demote,
    IsHelper {
        result: Register,
    },

    Jump(Edge),
    /// A conditional branch is a switch with one case.
    Switch(Box<Switch>),
    Return,
    Kill,
}

/// Adds `index * stride + displacement` to an offset.
pub(super) struct Index {
    pub(super) result: Register,
    pub(super) base: Register,
    pub(super) index: Register,
    pub(super) index_width: u32,
    pub(super) stride: u64,
    /// It is 0 for an array that is as long as its buffer.
    pub(super) length: u32,
    pub(super) displacement: u64,
}

/// A load or a store.
pub(super) struct Transfer {
    pub(super) pointer: Pointer,
    pub(super) fields: Arc<[Field]>,
    /// One for each field.
    pub(super) registers: Vec<Register>,
}

pub(super) struct Atomic {
    pub(super) target: AtomicTarget,
    pub(super) scalar: Scalar,
    pub(super) update: Update,
    pub(super) value: Register,
    pub(super) result: Register,
}

pub(super) enum AtomicTarget {
    Memory(Pointer),
    Texel { image: Register, coordinates: Vec<Register> },
}

#[derive(Clone, Copy)]
pub(super) enum Update {
    Keep,
    Replace,
    ReplaceIfEqual(Register),
    Combine(Operation),
}

/// The memory that a barrier or a fence orders.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ordered {
    pub(super) groupshared: bool,
    pub(super) device: bool,
}

pub(super) struct ImageStep {
    pub(super) action: ImageAction,
    pub(super) image: Register,
    pub(super) sampler: Option<Register>,
    pub(super) coordinates: Vec<Register>,
    /// The depth to compare with.
    pub(super) reference: Option<Register>,
    /// The level of detail, or the sample of a multisampled image.
    pub(super) level: Option<Register>,
    pub(super) bias: Option<Register>,
    pub(super) min_level: Option<Register>,
    /// The coordinates' derivatives in x, and then in y.
    pub(super) gradients: Vec<Register>,
    /// One offset in texels, or the four of a gather, one after the other.
    pub(super) offsets: Vec<Register>,
    /// The type of `data`.
    pub(super) scalar: Scalar,
    /// The results, or what a write stores.
    pub(super) data: Vec<Register>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ImageAction {
    Read,
    Write,
    Sample,
    Gather { channel: u32 },
    QuerySize,
    QueryLevels,
    QuerySamples,
    QueryLod,
}

/// An operation on one scalar that looks at other lanes.
pub(super) struct CrossLane {
    pub(super) action: CrossLaneAction,
    pub(super) value: Register,
    pub(super) result: Register,
}

#[derive(Clone, Copy)]
pub(super) enum CrossLaneAction {
    /// Gives each lane the total of the lanes in `span`. Without such lanes it is `identity`.
    Combine {
        operation: Operation,
        identity: u64,
        span: Span,
    },
    /// One 32-bit word of the mask of the lanes whose value is true.
    Ballot {
        word: u32,
    },
    /// One 32-bit word of the mask of the lanes whose value equals this lane's.
    Match {
        word: u32,
    },
    ReadFirst,
    ReadLane(Register),
    /// As `ReadLane`, but helper lanes take part.
    ReadQuadLane(Register),
    /// The difference across the quad, along x for `axis` 0 and y for 1. A coarse one is the same in all four lanes.
    Derivative {
        subtract: Operation,
        axis: u32,
        is_coarse: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) extent: Extent,
    /// Two registers that limit each lane to those in a mask of 128 bits.
    pub(super) partition: Option<[Register; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// All lanes of the same aligned cluster of this size.
    Cluster(u32),
    UpToThisLane,
    BeforeThisLane,
}

pub(super) struct Edge {
    pub(super) target: Site,
    /// The copies that set the target's phis, each as result and source, to be made in order.
    pub(super) moves: Box<[[Register; 2]]>,
}

pub(super) struct Switch {
    pub(super) selector: Register,
    pub(super) cases: Vec<(u64, Edge)>,
    pub(super) default: Edge,
}
