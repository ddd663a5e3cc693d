//! End-to-end tests. They drive the real executable, with real DXC and a real Vulkan device.

mod bench;
mod build;
mod build_script;
mod cache;
mod commands;
mod diagnostics;
mod dxc_cases;
mod faults;
mod install;
mod nne;
mod pack;
mod plain_dxc;
mod project;
mod references;
mod validate;
