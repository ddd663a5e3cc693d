//! Facts that are worked out from a module. Each describes the module as it was when the analysis ran.

mod control_flow;
mod dominators;
mod uses;

pub use control_flow::ControlFlow;
pub use dominators::Dominators;
pub use uses::Uses;
