//! Results as scripts and people read them. Nothing here prints.

pub(crate) mod bench;
pub(crate) mod github;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod merge;
pub(crate) mod shard;
pub(crate) mod timings;
pub(crate) mod validation;
