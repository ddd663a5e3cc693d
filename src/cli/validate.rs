//! `hlslkit validate`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use super::console::{self, Progress};
use super::options::{Common, Share};
use super::{CliError, Verdict};
use crate::build::{Build, Options, Output};
use crate::diagnostic::counted;
use crate::harness::{self, Report, Status};
use crate::manifest::{Manifest, Shader};
use crate::report::{json, junit, validation};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    share: Share,
    #[command(flatten)]
    checks: Checks,
    /// Print {permutations, passed, failed, unchecked, skipped, failures}
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Validation")]
pub(super) struct Checks {
    /// Leave out the Khronos validation layer
    #[arg(long)]
    no_layer: bool,
    /// Generate many more cases, and sizes past 2^24 elements and 65,535 groups
    #[arg(long)]
    thorough: bool,
    /// Fail a permutation that has no case
    #[arg(long)]
    require_cases: bool,
    /// Run each permutation's translation, parsed again and turned into SPIR-V
    #[arg(long, value_name = "TARGET", value_parser = ["wgsl"])]
    via: Option<String>,
    /// Run only this case
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
    /// Draw other random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save buffers as `DIR/<shader>/<id>/<case>/*.npy`. Generated cases are saved only if they fail
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Checks {
    pub(super) fn options<'a>(&self, common: &Common) -> harness::Options<'a> {
        let mut options = harness::Options::default();
        (options.device, options.case, options.dump) =
            (common.device.choice(), self.case.clone(), self.dump.clone());
        (options.is_thorough, options.requires_cases, options.seed) =
            (self.thorough, self.require_cases, self.seed);
        (options.device.without_layer, options.via_wgsl) = (self.no_layer, self.via.is_some());
        options
    }

    pub(super) fn replay(
        &self,
        common: &Common,
        command: &str,
    ) -> impl Fn(&Shader, u32, Option<&str>) -> String {
        move |shader, id, case| {
            let (seed, device) = (
                Some(self.seed).filter(|seed| *seed != 0).map(|seed| seed.to_string()),
                common.device.choice().name,
            );
            let valued = [
                ("--case", case),
                ("--seed", seed.as_deref()),
                ("--device", device.as_deref()),
                ("--via", self.via.as_deref()),
            ];
            let valued = valued.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?)));
            let flags =
                [("--thorough", self.thorough), ("--require-cases", self.require_cases && case.is_none())];
            let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.into());
            common.replay(command, shader, id, &valued.chain(flags).collect::<Vec<_>>())
        }
    }

    /// Prints the diagnostics, and writes the JUnit file.
    pub(super) fn tell(
        &self,
        common: &Common,
        manifest: &Manifest,
        report: &Report,
        replay: validation::Replay,
    ) -> Result<(), CliError> {
        super::build::diagnose(common, manifest, &report.build);
        console::diagnose_all(validation::diagnostics(manifest, report, replay));
        let Some(path) = &self.junit else { return Ok(()) };
        Ok(crate::files::write_if_changed(
            path,
            junit::junit(manifest, report, replay).map_err(CliError::machine)?.as_bytes(),
        )?)
    }
}

pub(super) fn run(args: &Args) -> Result<Verdict, CliError> {
    let manifest = args.common.load()?;
    let output = Some(Output::new(args.common.out(&manifest)));
    let options = Options { output, shard: args.share.shard, ..args.common.options() };
    validate_and_print(&args.common, &args.checks, &manifest, &options, args.json, None)
        .map(|(_, verdict)| verdict)
}

pub(super) fn validate_and_print(
    common: &Common,
    checks: &Checks,
    manifest: &Manifest,
    build_options: &Options,
    as_json: bool,
    memory: Option<&harness::Memory>,
) -> Result<(Build, Verdict), CliError> {
    let start = Instant::now();
    let mut options = checks.options(common);
    options.memory = memory;
    let progress = Progress::default();
    let report = harness::validate(manifest, build_options, &options, &|event| progress.observe(event));
    drop(progress);
    let report = report?;
    let replay = checks.replay(common, "validate");
    checks.tell(common, manifest, &report, &replay)?;
    match as_json {
        true => console::print_json(&json::validation(manifest, &report, &replay))?,
        false => console::print(|out| writeln!(out, "{}", summary(&report, start)))?,
    }
    let verdict = Verdict::failed_if(report.count(Status::Failed) > 0);
    Ok((report.build, verdict))
}

fn summary(report: &Report, start: Instant) -> String {
    let [passed, failed, unchecked, skipped] =
        [Status::Passed, Status::Failed, Status::Unchecked, Status::Skipped]
            .map(|status| report.count(status));
    let cases = counted(report.verdicts.iter().map(|verdict| verdict.cases_passed).sum(), "case");
    let layer = if report.device.has_layer { "with" } else { "without" };
    format!(
        "{}: {passed} passed, {failed} failed, {unchecked} unchecked, {skipped} skipped\n{cases} passed in {:.2} s on {}, {layer} the validation layer",
        counted(report.verdicts.len(), "permutation"),
        start.elapsed().as_secs_f64(),
        report.device.name,
    )
}
