//! `hlslkit watch`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, SystemTime};

use notify::{EventKind, RecursiveMode, Watcher};

use super::{CliError, Verdict, build, console, validate};
use crate::diagnostic::counted;
use crate::files::{Stamp, stamp};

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

pub(super) fn run(args: &Args) -> Result<Verdict, CliError> {
    let common = &args.build.common;
    let manifest_path = std::path::absolute(common.selection.manifest_path()).map_err(CliError::usage)?;
    if !manifest_path.exists() {
        common.load()?;
    }
    let mut watch =
        Watch::new().map_err(|error| CliError::machine(format!("cannot watch files: {error}")))?;
    let mut paths = BTreeSet::from([manifest_path]);
    let memory = crate::harness::Memory::default();
    loop {
        let before = watch.cover(&paths)?;
        let started = SystemTime::now();
        let mut paths_of_cases = Vec::new();
        let result = common.load().and_then(|manifest| {
            let sources = manifest.sources(&common.options().mounts);
            // A source that is missing stops the build before it can name any dependency.
            paths.extend(
                manifest
                    .shaders()
                    .iter()
                    .flat_map(|shader| sources.lookup(shader.source()).missed.clone())
                    .flat_map(std::path::absolute),
            );
            if !args.validate {
                return build::build_and_print(&args.build, &manifest);
            }
            paths_of_cases = manifest.case_files().flat_map(std::path::absolute).collect();
            validate::validate_and_print(
                common,
                &args.checks,
                &manifest,
                &args.build.options(&manifest),
                args.build.json,
                Some(&memory),
            )
            .map(|(build, _)| build)
        });
        match result {
            Ok(build) => {
                paths = build.dependencies.files.into_iter().chain(build.dependencies.absent).collect()
            }
            Err(error) => _ = error.report(),
        }
        paths.extend(paths_of_cases);
        let after = watch.cover(&paths)?;
        // An edit during the build may have come after the file was read.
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
            // Covering again follows a new folder down to an absent file.
            if touched_target || !changes.is_empty() && self.cover(paths)? != *stamps {
                return Ok(());
            }
        }
    }
}
