//! End-to-end tests. They drive the real executable, with real DXC and a real Vulkan device.

mod bench;
mod browser;
mod build;
mod build_script;
mod cache;
mod commands;
mod diagnostics;
mod dxc_cases;
mod edits;
mod faults;
mod import;
mod inputs;
mod install;
mod nne;
mod pack;
mod plain_dxc;
mod project;
mod properties;
mod references;
mod shards;
mod shared_cache;
mod translate;
mod validate;
