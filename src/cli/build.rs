//! `hlslkit build`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use super::console::{self, Progress};
use super::options::Common;
use super::{CliError, Verdict};
use crate::Manifest;
use crate::build::{self, Build, Emit, Options, Output};
use crate::diagnostic::{Severity, counted};
use crate::files::shown;
use crate::report::json;
use crate::report::timings::Timings;

/// Of each severity. `--json` lists every failure.
const MOST_DIAGNOSTICS: usize = 50;

#[derive(Clone, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    pub(super) common: Common,
    /// Also write OUT/<shader>/<id>.<kind>
    #[arg(long, value_enum, value_delimiter = ',', value_name = "KIND,…")]
    emit: Vec<Emit>,
    /// Write the pack's dependencies for Make, Ninja or CMake
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Report the slowest permutations, and dimensions that never change the output
    #[arg(long)]
    timings: bool,
    /// Print {permutations, compiled, cached, failed, failures}
    #[arg(long)]
    pub(super) json: bool,
}

pub(super) fn run(args: &Args) -> Result<Verdict, CliError> {
    let build = build_and_print(args, &args.common.selection.load()?)?;
    Ok(Verdict::failed_if(!build.failures.is_empty()))
}

pub(super) fn build_and_print(args: &Args, manifest: &Manifest) -> Result<Build, CliError> {
    let start = Instant::now();
    let output = Output { folder: args.common.out(manifest), emit: args.emit.clone(), depfile: args.depfile.clone() };
    let build = build_and_diagnose(&args.common, manifest, output)?;
    let timings = args.timings.then(|| Timings::of(&build));
    if args.json {
        #[derive(serde::Serialize)]
        struct Report<'a> {
            #[serde(flatten)]
            summary: json::BuildSummary<'a>,
            #[serde(skip_serializing_if = "Option::is_none")]
            timings: Option<Timings<'a>>,
        }
        console::print_json(&Report { summary: json::build(manifest, &build), timings })?;
    } else {
        console::print(|out| {
            timings.iter().try_for_each(|timings| write!(out, "{timings}"))?;
            writeln!(out, "{}", summary(&build, start))
        })?;
    }
    Ok(build)
}

pub(super) fn build_and_diagnose(common: &Common, manifest: &Manifest, output: Output) -> Result<Build, CliError> {
    let options = Options { output: Some(output), ..common.options() };
    let progress = Progress::default();
    let build = build::run(manifest, &options, &|event| progress.observe(event));
    drop(progress);
    Ok(build.inspect(|build| diagnose(common, manifest, build))?)
}

pub(super) fn diagnose(common: &Common, manifest: &Manifest, build: &Build) {
    for alike in build.findings.chunk_by(|a, b| a.diagnostic.severity == b.diagnostic.severity) {
        let is_error = alike[0].diagnostic.severity == Severity::Error;
        for finding in alike.iter().take(MOST_DIAGNOSTICS) {
            let mut diagnostic = finding.diagnostic.clone();
            let example = finding.permutations.first().filter(|_| is_error).and_then(|(name, ids)| manifest.shader(name).zip(ids.first()));
            diagnostic.help.extend(example.map(|(shader, &id)| format!("reproduce with: {}", common.replay("build", shader, id, &[]))));
            console::diagnose(&diagnostic);
        }
        if alike.len() > MOST_DIAGNOSTICS {
            console::say(format_args!("… and {}\n", counted(alike.len() - MOST_DIAGNOSTICS, if is_error { "more error" } else { "more warning" })));
        }
    }
}

fn summary(build: &Build, start: Instant) -> String {
    let Build { compiled, cached, .. } = build;
    let (all, seconds) = (counted(build.permutations, "permutation"), start.elapsed().as_secs_f64());
    match &build.pack_path {
        Some(path) => format!("Built {all} in {seconds:.2} s ({compiled} compiled, {cached} cached): {}", shown(path)),
        None => format!("{} of {all} failed in {seconds:.2} s ({compiled} compiled, {cached} cached); no pack was written", build.failures.len()),
    }
}
