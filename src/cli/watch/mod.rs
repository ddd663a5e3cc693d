//! `hlslkit watch`

mod scripts;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, SystemTime};

use notify::{EventKind, RecursiveMode, Watcher};

use super::{CliError, ExitStatus, build, console, validate};
use crate::Manifest;
use crate::diagnostic::counted;
use crate::files::{OutputGuard, Stamp, stamp};
use crate::harness::VerdictCache;

/// Editors save in several steps.
const QUIET: Duration = Duration::from_millis(30);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    build: build::Args,
    /// Also validate after each build
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    checks: validate::Checks,
}

impl Args {
    /// Checks the outputs of the build and of the validation against the inputs and against each other.
    fn guard(&self, manifest: &Manifest) -> Result<OutputGuard, CliError> {
        let mut guard = self.build.common.guard(manifest)?;
        if self.validate {
            self.checks.add_outputs(&mut guard)?;
        }
        self.build.guard(manifest, guard)
    }
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let common = &args.build.common;
    let manifest_path = std::path::absolute(common.selection.manifest_path()).map_err(CliError::usage)?;
    match common.load() {
        Ok(manifest) => drop(args.guard(&manifest)?),
        Err(error) if !manifest_path.exists() => return Err(error),
        // The first round reports the mistake, and an edit can mend it.
        Err(_) => {}
    }
    let mut watch =
        Watch::new().map_err(|error| CliError::machine(format!("cannot watch files: {error}")))?;
    let mut paths = BTreeSet::from([manifest_path]);
    let verdict_cache = VerdictCache::default();
    loop {
        let before = watch.cover(&paths)?;
        let started = SystemTime::now();
        if let Err(error) = run_once(args, &verdict_cache, &mut paths) {
            error.report();
        }
        let after = watch.cover(&paths)?;
        // A file that was edited during the run may have been read before the edit.
        let was_edited = |(path, stamp): (&PathBuf, &Stamp)| {
            before.get(path).map_or_else(
                || stamp.is_some_and(|(modified, _)| modified + QUIET > started),
                |earlier| earlier != stamp,
            )
        };
        if !after.iter().any(was_edited) {
            console::say(format_args!(
                "Watching {}. Ctrl-C stops.",
                counted(after.values().flatten().count(), "file")
            ));
            watch.wait(&paths, &after)?;
        }
    }
}

/// Builds or validates, and makes `paths` the files that the result depends on. After an error it only adds to them.
fn run_once(
    args: &Args,
    verdict_cache: &VerdictCache,
    paths: &mut BTreeSet<PathBuf>,
) -> Result<(), CliError> {
    let common = &args.build.common;
    let manifest = common.load()?;
    // A source that is missing stops the build before it can name any dependency.
    let sources = manifest.sources(&common.options().mounts);
    for shader in manifest.shaders() {
        paths.extend(sources.lookup(shader.source()).missed.iter().flat_map(std::path::absolute));
    }
    let mut guard = args.guard(&manifest)?;
    if !args.validate {
        let dependencies = build::build_and_print(&args.build, &manifest)?.dependencies;
        *paths = &dependencies.files | &dependencies.absent;
        return Ok(());
    }
    let mut case_files = scripts::beside_reference_programs(&manifest);
    case_files.extend(manifest.case_files().flat_map(std::path::absolute));
    paths.extend(case_files.iter().cloned());
    let options = args.build.options(&manifest);
    let report = validate::validate_and_print(
        common,
        &args.checks,
        &manifest,
        &options,
        &mut guard,
        args.build.json,
        Some(verdict_cache),
    )?;
    *paths = case_files;
    for dependencies in [report.build.dependencies, report.inputs] {
        paths.extend(dependencies.files.into_iter().chain(dependencies.absent));
    }
    Ok(())
}

struct Watch {
    watcher: notify::RecommendedWatcher,
    events: Receiver<notify::Result<notify::Event>>,
    /// The real paths of the files that matter.
    targets: BTreeSet<PathBuf>,
}

impl Watch {
    fn new() -> notify::Result<Self> {
        let (sender, events) = mpsc::channel();
        Ok(Self { watcher: notify::recommended_watcher(sender)?, events, targets: BTreeSet::new() })
    }

    /// Watches folders, not files: an editor that saves by renaming would end a file's watch.
    fn cover(&mut self, paths: &BTreeSet<PathBuf>) -> Result<BTreeMap<PathBuf, Stamp>, CliError> {
        self.targets = paths.iter().flat_map(dunce::canonicalize).collect();
        let folders = paths
            .iter()
            .chain(&self.targets)
            .filter_map(|path| path.ancestors().skip(1).find_map(|folder| dunce::canonicalize(folder).ok()));
        for folder in folders.collect::<BTreeSet<_>>() {
            match self.watcher.watch(&folder, RecursiveMode::NonRecursive) {
                Err(error) if folder.exists() => {
                    return Err(CliError::machine(format!("cannot watch {}: {error}", folder.display())));
                }
                _ => {}
            }
        }

        Ok(paths.iter().map(|path| (path.clone(), stamp(path))).collect())
    }

    fn wait(&mut self, paths: &BTreeSet<PathBuf>, stamps: &BTreeMap<PathBuf, Stamp>) -> Result<(), CliError> {
        loop {
            let first = self.events.recv().map_err(CliError::machine)?;
            let burst = std::iter::once(first)
                .chain(std::iter::from_fn(|| self.events.recv_timeout(QUIET).ok()))
                .take(1000);
            let changes: Vec<notify::Event> =
                burst.flatten().filter(|event| !matches!(event.kind, EventKind::Access(_))).collect();
            let touched_target =
                changes.iter().flat_map(|event| &event.paths).any(|path| self.targets.contains(path));
            // A new folder on the way to an absent file has to be watched too.
            if touched_target || !changes.is_empty() && self.cover(paths)? != *stamps {
                return Ok(());
            }
        }
    }
}
