//! `hlslkit validate`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use super::console::{self, Progress};
use super::options::{Common, Share};
use super::{CliError, ExitStatus};
use crate::build::{Emit, Options, Output};
use crate::diagnostic::counted;
use crate::files::{self, OutputGuard, shown};
use crate::harness::{self, Report, SIMULATOR, Status, VerdictCache};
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
    /// Run on the Vulkan device alone, and look for no races, stray accesses or wave-size bugs
    #[arg(long)]
    no_simulator: bool,
    /// Generate many more cases, and sizes past 2^24 elements and 65,535 groups
    #[arg(long)]
    thorough: bool,
    /// Fail a permutation that has no case which compares a result
    #[arg(long)]
    require_cases: bool,
    /// Skip a case that nothing can run, which would otherwise fail
    #[arg(long)]
    allow_skips: bool,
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
        options.device = common.device.choice();
        options.device.without_layer = self.no_layer;
        options.without_simulator = self.no_simulator;
        options.is_thorough = self.thorough;
        options.requires_cases = self.require_cases;
        options.allows_skips = self.allow_skips;
        options.via_wgsl = self.via.is_some();
        options.case = self.case.clone();
        options.seed = self.seed;
        options.dump = self.dump.clone();
        options
    }

    pub(super) fn replay(
        &self,
        common: &Common,
        command: &str,
    ) -> impl Fn(&Shader, u32, Option<&str>) -> String {
        move |shader, id, case| {
            let mut words = Vec::new();
            for (option, value) in [
                ("--case", case.map(String::from)),
                ("--seed", (self.seed != 0).then(|| self.seed.to_string())),
                ("--device", common.device.choice().name),
                ("--via", self.via.clone()),
            ] {
                words.extend(value.map(|value| format!("{option}={value}")));
            }
            for (flag, is_set) in [
                ("--no-simulator", self.no_simulator),
                ("--thorough", self.thorough),
                ("--require-cases", self.require_cases && case.is_none()),
                ("--allow-skips", self.allow_skips),
            ] {
                words.extend(is_set.then(|| flag.into()));
            }
            common.replay(command, shader, id, &words)
        }
    }

    /// Refuses a `--junit` that would replace one of the guard's inputs or outputs.
    pub(super) fn add_outputs(&self, guard: &mut OutputGuard) -> Result<(), CliError> {
        Ok(guard.add_output("--junit", self.junit.as_deref())?)
    }

    /// Prints the diagnostics, gives the guard the files that the run has read, and writes the JUnit file.
    pub(super) fn tell(
        &self,
        common: &Common,
        manifest: &Manifest,
        report: &Report,
        replay: validation::Replay,
        guard: &mut OutputGuard,
    ) -> Result<(), CliError> {
        super::build::diagnose(
            common,
            manifest,
            &report.build,
            self.via.as_ref().map(|_| Emit::Wgsl).as_slice(),
        );
        console::diagnose_all(validation::diagnostics(manifest, report, replay));
        guard.add_inputs("a file that the build reads", &report.build.dependencies.files)?;
        guard.add_inputs("a file that a case reads", &report.inputs.files)?;
        let Some(path) = &self.junit else { return Ok(()) };
        let xml = junit::junit(manifest, report, replay).map_err(CliError::machine)?;
        Ok(files::write_if_changed(path, xml.as_bytes())?)
    }
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let manifest = args.common.load()?;
    let shard = args.share.shard;
    let output = Output::new(args.common.out(&manifest));
    let mut guard = args.common.guard(&manifest)?;
    args.checks.add_outputs(&mut guard)?;
    if shard.is_some() {
        output.check(&guard, shard)?;
    }
    let options = Options { shard, ..args.common.options() };
    let report =
        validate_and_print(&args.common, &args.checks, &manifest, &options, &mut guard, args.json, None)?;
    if shard.is_some() && !output.write_validated_shard(&report.build, &guard)? {
        console::say(format_args!(
            "Left {} as `build` wrote it; it is not the pack that was validated",
            shown(&output.pack_path(false, shard))
        ));
    }
    Ok(ExitStatus::failed_if(report.count(Status::Failed) > 0))
}

/// `guard` already holds the outputs of `checks`.
pub(super) fn validate_and_print(
    common: &Common,
    checks: &Checks,
    manifest: &Manifest,
    build_options: &Options,
    guard: &mut OutputGuard,
    as_json: bool,
    verdict_cache: Option<&VerdictCache>,
) -> Result<Report, CliError> {
    let start = Instant::now();
    let mut options = checks.options(common);
    options.verdict_cache = verdict_cache;
    let progress = Progress::default();
    let report = harness::validate(manifest, build_options, &options, &|event| progress.observe(event));
    drop(progress);
    let report = report?;
    let replay = checks.replay(common, "validate");
    checks.tell(common, manifest, &report, &replay, guard)?;
    match as_json {
        true => console::print_json(&json::validation(manifest, &report, &replay))?,
        false => console::print(|out| writeln!(out, "{}", summary(&report, start)))?,
    }
    Ok(report)
}

fn summary(report: &Report, start: Instant) -> String {
    let [passed, failed, unchecked, skipped] =
        [Status::Passed, Status::Failed, Status::Unchecked, Status::Skipped]
            .map(|status| report.count(status));
    let layer = if report.device.has_layer { "with" } else { "without" };
    let place = match report.device.name.as_str() {
        SIMULATOR => "the simulator alone".into(),
        name if report.has_simulator => format!("the simulator and on {name}, {layer} the validation layer"),
        name => format!("{name}, {layer} the validation layer"),
    };
    let mut text = format!(
        "{}: {passed} passed, {failed} failed, {unchecked} unchecked, {skipped} skipped\n{} passed in {:.2} s on {place}",
        counted(report.verdicts.len(), "permutation"),
        counted(report.total(|verdict| verdict.cases_passed), "case"),
        start.elapsed().as_secs_f64(),
    );
    let simulator_only =
        report.total(|verdict| verdict.simulator_only.iter().flat_map(|entry| &entry.case).count());
    for (count, remark) in [
        (simulator_only, "judged on the simulator alone"),
        (report.total(|verdict| verdict.cases_not_simulated), "judged on the device alone"),
        (report.total(|verdict| verdict.cases_sampled), "too large to simulate every group"),
    ] {
        if count > 0 {
            text +=
                &format!("\n{} {} {remark}", counted(count, "case"), if count == 1 { "was" } else { "were" });
        }
    }
    text
}
