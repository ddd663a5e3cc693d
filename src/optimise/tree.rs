//! The control flow that the walk writes. It is a tree, so that dead branches and loops are easy to leave out.

use crate::spirv::ir::{Id, InstructionHandle};

/// Names a run of instructions in [`NewCode`](super::code::NewCode). A run comes after all that dominate it.
pub(super) type RunIndex = usize;

/// Names a [`Join`]. A construct is known by the join at which it ends.
pub(super) type JoinIndex = usize;

/// A place that jumps lead to.
#[derive(Default)]
pub(super) struct Join {
    pub(super) edge_count: usize,
    /// Each has one operand for each edge, and no labels yet.
    pub(super) phis: Vec<Id>,
}

/// One of the ways into a join.
#[derive(Clone, Copy)]
pub(super) struct JoinEdge {
    pub(super) join: JoinIndex,
    pub(super) index: usize,
}

/// Control never runs off the end of a list of statements: the last one jumps or stops on every path.
pub(super) enum Statement {
    Run(RunIndex),
    Jump(JoinEdge),
    /// Jumps if the condition has the value `when`.
    JumpIf {
        condition: Id,
        when: bool,
        edge: JoinEdge,
    },
    /// Ends the invocation, as `OpReturn` and `OpKill` do.
    Stop(InstructionHandle),
    Construct(Construct),
}

pub(super) struct Construct {
    pub(super) form: Form,
    /// SPIR-V's selection or loop control, with its parameters.
    pub(super) control: Vec<u32>,
    pub(super) merge: JoinIndex,
}

pub(super) enum Form {
    If {
        condition: Id,
        arms: [Arm; 2],
    },
    /// `cases` are the words of each literal, with the index of its arm.
    Switch {
        selector: Id,
        default: usize,
        cases: Vec<(Vec<u32>, usize)>,
        arms: Vec<Arm>,
    },
    /// The body's join has the entry as its first edge, and the back edge as its second.
    Loop {
        body: Arm,
        continuing: Arm,
    },
}

/// A list of statements that is entered through a join. A branch's own edge into an arm is the first.
pub(super) struct Arm {
    pub(super) join: JoinIndex,
    pub(super) statements: Vec<Statement>,
}

/// An entry point, with everything that it calls inlined.
pub(super) struct InlinedFunction {
    /// The front end's `OpFunction`.
    pub(super) definition: InstructionHandle,
    /// What has to stay in memory.
    pub(super) variables: Vec<Id>,
    pub(super) statements: Vec<Statement>,
}
