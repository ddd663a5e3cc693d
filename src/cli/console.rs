//! Results go to stdout; progress and diagnostics go to stderr.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::CliError;
use crate::build::Event;
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::locked;
use crate::report::github;

/// How many diagnostics of each severity are printed. `--json` lists every failure.
const MOST_DIAGNOSTICS: usize = 50;
/// How often a log gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// Writes a result to stdout. It is no error if the reader closes the pipe early, as `head` does.
pub(super) fn print(
    write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>,
) -> Result<(), CliError> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CliError::machine(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn print_json(value: &impl serde::Serialize) -> Result<(), CliError> {
    print(|out| serde_json::to_writer(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out)))
}

pub(super) fn say(line: impl std::fmt::Display) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub(super) fn diagnose(diagnostic: &Diagnostic) {
    let text = format!("{}\n", diagnostic.render(true));
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return say(text);
    }
    let workspace = std::env::var_os("GITHUB_WORKSPACE").and_then(|folder| dunce::canonicalize(folder).ok());
    say(github::inert(anstream::adapter::strip_str(&text).to_string()));
    say(github::annotation(diagnostic, workspace.as_deref()));
}

/// Prints diagnostics, which must be sorted by severity.
pub(super) fn diagnose_all(diagnostics: Vec<Diagnostic>) {
    for group in diagnostics.chunk_by(|a, b| a.severity == b.severity) {
        for diagnostic in group.iter().take(MOST_DIAGNOSTICS) {
            diagnose(diagnostic);
        }
        if group.len() > MOST_DIAGNOSTICS {
            let noun = if group[0].severity == Severity::Error { "more error" } else { "more warning" };
            say(format_args!("… and {}\n", counted(group.len() - MOST_DIAGNOSTICS, noun)));
        }
    }
}

/// Shows a run's progress: as a bar on a terminal, and as plain lines elsewhere.
#[derive(Default)]
pub(super) struct Progress(Mutex<Option<Phase>>);

struct Phase {
    bar: ProgressBar,
    verb: &'static str,
    last_line: Instant,
}

impl Drop for Phase {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Progress {
    pub(super) fn observe(&self, event: Event) {
        let mut current = locked(&self.0);
        let (verb, total, place) = match (event, &mut *current) {
            (Event::Validating(0, _), _) => return,
            (Event::Compiling(total), _) => ("Compiling", total, String::new()),
            (Event::CompilingDxil(total), _) => ("Compiling", total, " to DXIL".into()),
            (Event::Validating(total, device), _) => ("Validating", total, format!(" on {device}")),
            (Event::Timing(total), _) => ("Timing", total, String::new()),
            (Event::Advanced(count), Some(phase)) => return phase.advance(count),
            (Event::Advanced(_), None) => return,
            (Event::Shared(traffic), _) => {
                *current = None;
                return say(traffic);
            }
            (event, phase) => {
                let Some(text) = event.warning() else { return };
                let warning = Diagnostic::new(Severity::Warning, text);
                let warn = || diagnose(&warning);
                return phase.as_ref().map_or_else(warn, |phase| phase.bar.suspend(warn));
            }
        };
        *current = None;
        *current = Some(Phase::start(verb, total, &place));
    }

    /// Counts one item of work that no build reports, and starts its phase with the first.
    pub(super) fn advance(&self, verb: &'static str, total: usize) {
        locked(&self.0).get_or_insert_with(|| Phase::start(verb, total, "")).advance(1);
    }
}

impl Phase {
    fn start(verb: &'static str, total: usize, place: &str) -> Self {
        let bar =
            if io::stderr().is_terminal() { ProgressBar::new(total as u64) } else { ProgressBar::hidden() };
        if bar.is_hidden() {
            bar.set_length(total as u64);
            say(format_args!("{verb} {}{place}", counted(total, "permutation")));
        } else if let Ok(style) =
            ProgressStyle::with_template("{prefix:.bold.cyan} [{bar:32}] {pos}/{len}, {eta} left")
        {
            bar.set_style(style.progress_chars("=> "));
            bar.set_prefix(verb);
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, verb, last_line: Instant::now() }
    }

    fn advance(&mut self, count: usize) {
        self.bar.inc(count as u64);
        if self.bar.is_hidden() && self.last_line.elapsed() > LOG_INTERVAL {
            self.last_line = Instant::now();
            say(format_args!(
                "{}: {} of {} done",
                self.verb,
                self.bar.position(),
                self.bar.length().unwrap_or(0)
            ));
        }
    }
}
