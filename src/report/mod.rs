//! Results as scripts and people read them. Nothing here prints.

pub(crate) mod json;
pub(crate) mod timings;
