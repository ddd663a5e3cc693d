//! Works out a manifest from what a project already has.

pub(crate) mod scan;
