//! Describes cases: what a case is, and the manifests, programs and Rust code that supply them.

mod case;
pub(super) mod draw;
mod program;
mod reference;
mod suppliers;
pub(super) mod written;

pub(super) use case::NumberSource;
pub use case::{Buffer, Case, Contents, Expect, Param, Params, Pass, Truth};
pub use reference::{Permutation, Reference, ReferenceError};
pub(super) use suppliers::Suppliers;
