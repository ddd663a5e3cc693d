//! `hlslkit bench`

mod save;

use std::io::Write;
use std::path::PathBuf;

use super::console::{self, Progress};
use super::options::Common;
use super::validate::Checks;
use super::{CliError, ExitStatus};
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::files::{self, OutputGuard, shown};
use crate::harness::{self, Baseline, Status, Timings};
use crate::manifest::{Manifest, Shader};
use crate::report::bench::Summary;
use save::Coverage;

#[derive(clap::Args)]
#[command(mut_arg("case", |arg| arg.help("Time only this case. Every case is still validated")))]
pub(super) struct Args {
    #[command(flatten)]
    common: Common,
    /// Print {device, results: [{shader, id, case, median_ns, …}]}
    #[arg(long)]
    json: bool,
    /// Save the results, to serve as a baseline. A failed run leaves FILE alone, and a filtered one keeps its other results
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Exit with 1 if a case is slower than in these saved results by more than noise
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Try every value of the tuning dimensions, and put the winners into FILE for --tuning
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "tuning.json", conflicts_with_all = ["tuning", "all_tunings"])]
    tune: Option<PathBuf>,
    /// Write the results as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write the results as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    checks: Checks,
}

impl Args {
    fn guard(&self, manifest: &Manifest) -> Result<OutputGuard, CliError> {
        let mut guard = self.common.guard(manifest)?;
        if !self.saves_over_baseline() {
            guard.add_inputs("the baseline", &self.baseline)?;
        }
        for (option, path) in
            [("--save", &self.save), ("--tune", &self.tune), ("--csv", &self.csv), ("--html", &self.html)]
        {
            guard.add_output(option, path.as_deref())?;
        }
        self.checks.add_outputs(&mut guard)?;
        Ok(guard)
    }

    /// `--baseline FILE --save FILE` moves a baseline forward, so it is the one input that an output may replace.
    fn saves_over_baseline(&self) -> bool {
        let both = self.baseline.as_ref().zip(self.save.as_ref());
        both.is_some_and(|(baseline, save)| files::real_path(baseline) == files::real_path(save))
    }
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let written = args.common.load()?;
    let mut guard = args.guard(&written)?;
    let mut common = args.common.clone();
    common.all_tunings |= args.tune.is_some();
    let searched = args.tune.as_ref().map(|_| searched(&written)).transpose()?;
    let manifest = searched.as_ref().unwrap_or(&written);
    let baseline = args.baseline.as_ref().map(Baseline::load).transpose().map_err(CliError::usage)?;
    let (build_options, checks) = (args.common.options(), args.checks.options(&common));
    if checks.device.is_simulator() {
        return Err(harness::ValidateError::TimingOnSimulator.into());
    }
    let filter = &build_options.filter;
    let is_filtered = !filter.shaders.is_empty() || filter.condition.is_some() || checks.case.is_some();

    // Files that this run could not add to are refused before the long work.
    let device = || Ok(harness::probe_device(&checks.device).map_err(CliError::machine)?.name);
    let earlier_tuning =
        args.tune.as_deref().map(|path| save::tuning_to_extend(path, device)).transpose()?.flatten();
    if let Some(path) = args.save.as_deref().filter(|_| is_filtered) {
        save::baseline_to_extend(path, device)?;
    }

    let progress = Progress::default();
    let timings = harness::bench(manifest, &build_options, &checks, baseline.as_ref(), &|event| {
        progress.observe(event)
    });
    drop(progress);
    let timings = timings?;
    let report = &timings.report;
    // `bench --case` picks what is timed, and not what is validated, so the command to replay names no case.
    let replay_with_case = args.checks.replay(&common, "bench");
    let replay = |shader: &Shader, id, _: Option<&str>| replay_with_case(shader, id, None);
    args.checks.tell(&common, manifest, report, &replay, &mut guard)?;

    let winners = if args.tune.is_some() { harness::winners(&written, &timings) } else { Vec::new() };
    let summary = Summary::new(manifest, &timings, &winners, &replay);
    if args.json {
        console::print_json(&summary)?
    } else {
        console::print(|out| out.write_all(summary.table().as_bytes()))?
    }
    if let Some(path) = &args.csv {
        files::write_if_changed(path, summary.csv().as_bytes())?;
    }
    if let Some(path) = &args.html {
        files::write_if_changed(path, summary.html().as_bytes())?;
    }

    let counts = BenchCounts::of(&timings, baseline.is_some());
    let coverage = |is_whole| if is_whole { Coverage::Everything } else { Coverage::Part };
    if let Some(path) = &args.tune {
        let is_whole = !is_filtered && report.build.failures.is_empty();
        save::save_winners(path, earlier_tuning, &written, &timings, &winners, coverage(is_whole))?;
    }
    if let Some(path) = &args.save {
        // Saving a regression over its own baseline would let the next run pass.
        let has_failed = counts.failed > 0
            || args.saves_over_baseline() && (counts.regressions > 0 || counts.compared_nothing());
        let has_skipped =
            report.count(Status::Passed) + report.count(Status::Unchecked) < report.verdicts.len();
        let is_whole = !is_filtered && !has_skipped && !common.all_tunings && counts.timed > 0;
        if has_failed && path.metadata().is_ok_and(|file| file.len() > 0) {
            console::say(format_args!("Left {} as it was, because this run failed", shown(path)));
        } else {
            save::save_baseline(path, manifest, &timings, &summary, coverage(is_whole))?;
        }
    }
    counts.report()
}

/// The counts that decide the exit code.
struct BenchCounts {
    timed: usize,
    failed: usize,
    regressions: usize,
    /// How many of the timed cases the baseline lacks.
    unmatched: usize,
    has_baseline: bool,
}

impl BenchCounts {
    fn of(timings: &Timings, has_baseline: bool) -> Self {
        let unmatched = timings.measurements.iter().filter(|measurement| measurement.baseline_ns.is_none());
        Self {
            timed: timings.measurements.len(),
            failed: timings.report.count(Status::Failed),
            regressions: timings.regressions(),
            unmatched: if has_baseline { unmatched.count() } else { 0 },
            has_baseline,
        }
    }

    fn compared_nothing(&self) -> bool {
        self.has_baseline && self.unmatched == self.timed
    }

    fn report(&self) -> Result<ExitStatus, CliError> {
        let &Self { timed, failed, regressions, unmatched, .. } = self;
        if unmatched > 0 {
            let message = format!("the baseline lacks {unmatched} of the {timed} timed cases");
            console::diagnose(&Diagnostic::new(Severity::Warning, message));
        }
        console::say(format_args!(
            "Timed {}; {} failed; {}",
            counted(timed, "case"),
            counted(failed, "permutation"),
            counted(regressions, "regression")
        ));
        if self.compared_nothing() && timed == 0 && failed == 0 {
            return Err(CliError::usage("nothing was compared with the baseline, because no case was timed")
                .help("select a permutation that has a case which this device can run"));
        }
        if self.compared_nothing() && timed > 0 {
            return Err(CliError::usage(
                "nothing was compared, because the baseline has none of these cases",
            )
            .help("save a new one with `--save`, and without `--baseline`"));
        }
        Ok(ExitStatus::failed_if(failed + regressions > 0))
    }
}

/// The manifest with its tuning dimensions as ordinary ones.
fn searched(manifest: &Manifest) -> Result<Manifest, CliError> {
    if manifest.shaders().iter().all(|shader| shader.tuning_space().0.size() == 1) {
        return Err(CliError::usage("the manifest has nothing to tune").help("add `[shader.NAME.tuning]`, with lines such as `GROUP_SIZE = { values = [64, 256], default = 64 }`"));
    }
    manifest.clone().with_tuning_searched().map_err(CliError::usage)
}
