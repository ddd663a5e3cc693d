//! `hlslkit bench`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console::{self, Progress};
use super::options::Common;
use super::validate::Checks;
use super::{CliError, Verdict};
use crate::build::{Options, Output};
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::files::{shown, write_if_changed};
use crate::harness::{self, Baseline, Status};
use crate::manifest::{Manifest, Shader, Tuning, Winner};
use crate::report::bench::Summary;

#[derive(clap::Args)]
#[command(mut_arg("case", |arg| arg.help("Time only this case. Every case is still validated")))]
pub(super) struct Args {
    #[command(flatten)]
    common: Common,
    /// Print {device, results: [{shader, id, case, median_ns, …}]}
    #[arg(long)]
    json: bool,
    /// Save the results, to serve as a baseline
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

pub(super) fn run(args: &Args) -> Result<Verdict, CliError> {
    let written = args.common.load()?;
    let mut common = args.common.clone();
    common.all_tunings |= args.tune.is_some();
    let searched = args.tune.as_ref().map(|_| searched(&written)).transpose()?;
    let manifest = searched.as_ref().unwrap_or(&written);
    let baseline = args.baseline.as_ref().map(Baseline::load).transpose().map_err(CliError::usage)?;
    let earlier = args
        .tune
        .as_ref()
        .filter(|path| path.exists())
        .map(Tuning::load)
        .transpose()
        .map_err(CliError::usage)?;
    let checks = args.checks.options(&common);
    if let Some((path, earlier)) = args.tune.as_ref().zip(earlier.as_ref())
        && earlier.device != harness::probe_device(&checks.device).map_err(CliError::machine)?.name
    {
        return Err(CliError::usage(format!("{} holds winners for {}", shown(path), earlier.device))
            .help("name another file, as in `--tune=FILE`"));
    }

    // A pack of every tuning is no use to a program.
    let output = args.tune.is_none().then(|| Output::new(args.common.out(manifest)));
    let progress = Progress::default();
    let timings = harness::bench(
        manifest,
        &Options { output, ..args.common.options() },
        &checks,
        baseline.as_ref(),
        &|event| progress.observe(event),
    );
    drop(progress);
    let timings = timings?;
    // Here `--case` means another thing, so the command names none.
    let whole = args.checks.replay(&common, "bench");
    let replay = |shader: &Shader, id, _: Option<&str>| whole(shader, id, None);
    args.checks.tell(&common, manifest, &timings.report, &replay)?;

    let winners = if args.tune.is_some() { harness::winners(&written, &timings) } else { Vec::new() };
    let summary = Summary::new(manifest, &timings, &winners, &replay);
    let regressions = timings.regressions();
    type Render = fn(&Summary) -> String;
    let files: [(_, Render); 3] = [
        (&args.save, |summary| format!("{:#}\n", serde_json::json!(summary))),
        (&args.csv, |summary| summary.csv()),
        (&args.html, |summary| summary.html()),
    ];
    files.into_iter().try_for_each(|(path, render)| {
        path.iter().try_for_each(|path| write_if_changed(path, render(&summary).as_bytes()))
    })?;
    if args.json {
        console::print_json(&summary)?
    } else {
        console::print(|out| out.write_all(summary.table().as_bytes()))?
    }
    if let Some(path) = &args.tune {
        save_winners(path, earlier, &timings.report.device.name, &winners)?;
    }

    let (timed, failed) = (timings.measurements.len(), timings.report.count(Status::Failed));
    let unmatched = timings
        .measurements
        .iter()
        .filter(|measurement| baseline.is_some() && measurement.baseline_ns.is_none())
        .count();
    if unmatched > 0 {
        console::diagnose(&Diagnostic::new(
            Severity::Warning,
            format!("the baseline lacks {unmatched} of the {timed} timed cases"),
        ));
    }
    console::say(format_args!(
        "Timed {}; {} failed; {}",
        counted(timed, "case"),
        counted(failed, "permutation"),
        counted(regressions, "regression")
    ));
    if unmatched > 0 && unmatched == timed {
        return Err(CliError::usage("nothing was compared, because the baseline has none of these cases")
            .help("save a new one with `--save`"));
    }
    Ok(Verdict::failed_if(failed + regressions > 0))
}

fn searched(manifest: &Manifest) -> Result<Manifest, CliError> {
    if manifest.shaders().iter().all(|shader| shader.tuning_space().0.size() == 1) {
        return Err(CliError::usage("the manifest has nothing to tune").help("add `[shader.NAME.tuning]`, with lines such as `GROUP_SIZE = { values = [64, 256], default = 64 }`"));
    }
    manifest.clone().with_tuning_searched().map_err(CliError::usage)
}

/// Winners from an earlier search on this device stay, unless this one replaces them.
fn save_winners(
    path: &Path,
    earlier: Option<Tuning>,
    device: &str,
    winners: &[Winner],
) -> Result<(), CliError> {
    let mut tuning = earlier.unwrap_or_else(|| Tuning::new(device.into()));
    tuning
        .winners
        .retain(|old| !winners.iter().any(|new| (&new.shader, &new.values) == (&old.shader, &old.values)));
    tuning.winners.extend_from_slice(winners);
    write_if_changed(path, format!("{:#}\n", serde_json::json!(tuning)).as_bytes())?;
    console::say(format_args!("Wrote {0}; use it with `hlslkit build --tuning {0}`", shown(path)));
    Ok(())
}
