//! `hlslkit build`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;

use super::console::{self, Progress};
use super::options::{Common, Share};
use super::{CliError, ExitStatus};
use crate::Manifest;
use crate::build::{self, Build, Emit, Options, Output};
use crate::diagnostic::{Severity, counted};
use crate::files::{OutputGuard, shown};
use crate::report::json;
use crate::report::timings::CompileTimes;

#[derive(Clone, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    pub(super) common: Common,
    #[command(flatten)]
    share: Share,
    /// Also write `OUT/<shader>/<id>.<kind>`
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

impl Args {
    fn output(&self, manifest: &Manifest) -> Output {
        Output { folder: self.common.out(manifest), emit: self.emit.clone(), depfile: self.depfile.clone() }
    }

    pub(super) fn options(&self, manifest: &Manifest) -> Options {
        Options { output: Some(self.output(manifest)), shard: self.share.shard, ..self.common.options() }
    }

    /// Refuses, before anything is compiled, an output that would replace an input or another output.
    /// The build checks again when it knows the includes.
    /// `guard` holds the inputs, and any outputs that the command has beside the build's.
    pub(super) fn guard(&self, manifest: &Manifest, mut guard: OutputGuard) -> Result<OutputGuard, CliError> {
        guard.add_output("--depfile", self.depfile.as_deref())?;
        self.output(manifest).check(&guard, self.share.shard)?;
        Ok(guard)
    }
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let manifest = args.common.load()?;
    args.guard(&manifest, args.common.guard(&manifest)?)?;
    let build = build_and_print(args, &manifest)?;
    Ok(ExitStatus::failed_if(!build.failures.is_empty()))
}

pub(super) fn build_and_print(args: &Args, manifest: &Manifest) -> Result<Build, CliError> {
    let start = Instant::now();
    let progress = Progress::default();
    let build = build::run(manifest, &args.options(manifest), &|event| progress.observe(event));
    drop(progress);
    let build = build?;
    diagnose(&args.common, manifest, &build, &args.emit);
    let timings = args.timings.then(|| CompileTimes::of(&build));
    if args.json {
        #[derive(serde::Serialize)]
        struct JsonOutput<'a> {
            #[serde(flatten)]
            summary: json::BuildSummary<'a>,
            #[serde(skip_serializing_if = "Option::is_none")]
            timings: Option<CompileTimes<'a>>,
        }
        console::print_json(&JsonOutput { summary: json::build(manifest, &build), timings })?;
    } else {
        console::print(|out| {
            if let Some(timings) = &timings {
                write!(out, "{timings}")?;
            }
            writeln!(out, "{}", summary(&build, start))
        })?;
    }
    Ok(build)
}

/// Prints the findings. An error may come from a target that only `emit` asks for.
pub(super) fn diagnose(common: &Common, manifest: &Manifest, build: &Build, emit: &[Emit]) {
    let kinds: Vec<_> =
        emit.iter().filter_map(Emit::to_possible_value).map(|kind| kind.get_name().to_owned()).collect();
    let emit_option = (!kinds.is_empty()).then(|| format!("--emit={}", kinds.join(",")));
    let mut diagnostics = Vec::new();
    for finding in &build.findings {
        let mut diagnostic = finding.diagnostic.clone();
        if diagnostic.severity == Severity::Error
            && let Some((name, ids)) = finding.permutations.first()
            && let Some((shader, &id)) = manifest.shader(name).zip(ids.first())
        {
            diagnostic.help.push(format!(
                "reproduce with: {}",
                common.replay("build", shader, id, emit_option.as_slice())
            ));
        }
        diagnostics.push(diagnostic);
    }
    console::diagnose_all(diagnostics);
}

fn summary(build: &Build, start: Instant) -> String {
    let Build { compiled, cached, .. } = build;
    let (all, seconds) = (counted(build.permutations, "permutation"), start.elapsed().as_secs_f64());
    match &build.pack_path {
        Some(path) => {
            format!("Built {all} in {seconds:.2} s ({compiled} compiled, {cached} cached): {}", shown(path))
        }
        None => format!(
            "{} of {all} failed in {seconds:.2} s ({compiled} compiled, {cached} cached); no pack was written",
            build.failures.len()
        ),
    }
}
