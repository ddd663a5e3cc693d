//! The command line: a file for each command.

mod bench;
mod build;
mod cache;
mod console;
mod diff;
mod doctor;
mod dxc;
mod error;
mod import;
mod init;
mod list;
mod merge;
mod options;
mod show;
mod validate;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use error::{CliError, ExitStatus};

#[derive(Parser)]
#[command(name = "hlslkit", version, about, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 all well; 1 a shader, case or baseline failed, or diff found a change; 2 bad usage or manifest; 3 the machine lacks something.";

#[derive(Subcommand)]
enum Command {
    /// Write a manifest for the shaders in a folder, or with an example
    Init(init::Args),
    /// Write a manifest for an Unreal plugin or a ShaderMake project
    #[command(subcommand)]
    Import(import::Command),
    /// List the permutations
    List(list::Args),
    /// Compile and check every permutation, and write the pack
    Build(build::Args),
    /// Build, then run every permutation on a Vulkan device and check it
    Validate(validate::Args),
    /// Validate, then time every permutation
    Bench(bench::Args),
    /// Tell which permutations of two packs differ in their interface or their behaviour
    Diff(diff::Args),
    /// Join the packs and reports of shards
    Merge(merge::Args),
    /// Rebuild whenever a source or the manifest changes
    Watch(watch::Args),
    /// Show one permutation: its defines, command line, reflection, text and code
    Show(show::Args),
    /// Check that this machine has what hlslkit needs
    Doctor(doctor::Args),
    /// Install DXC
    #[command(subcommand)]
    Dxc(dxc::Command),
    /// Measure, prune or verify the cache
    Cache(cache::Args),
    /// Print the manifest's JSON Schema, for editors
    Schema,
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Init(args) => init::run(&args),
        Command::Import(command) => import::run(&command),
        Command::List(args) => list::run(&args),
        Command::Build(args) => build::run(&args),
        Command::Validate(args) => validate::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Watch(args) => watch::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Dxc(command) => dxc::run(&command),
        Command::Cache(args) => cache::run(&args),
        Command::Schema => console::print(|out| writeln!(out, "{:#}", crate::manifest::json_schema()))
            .map(|()| ExitStatus::Good),
        Command::Completions { shell } => completions(shell),
    };
    ExitCode::from(result.unwrap_or_else(|error| error.report()) as u8)
}

fn completions(shell: clap_complete::Shell) -> Result<ExitStatus, CliError> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hlslkit", &mut script);
    console::print(|out| out.write_all(&script)).map(|()| ExitStatus::Good)
}
