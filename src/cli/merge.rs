//! `hlslkit merge`

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{CliError, ExitStatus, console};
use crate::Pack;
use crate::build::Output;
use crate::diagnostic::{Diagnostic, Severity, counted};
use crate::files::{self, FileError, OutputGuard, shown};
use crate::manifest::FILE_NAME;
use crate::report::merge;
use crate::report::shard::ShardLabel;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shards' packs, `--json` reports and JUnit files, or folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Where the pack goes
    #[arg(short, long, value_name = "DIR", default_value = "out")]
    out: PathBuf,
    /// Join the JUnit files into this one
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the joined JSON reports
    #[arg(long)]
    json: bool,
}

/// The packs and reports that were found, each with its file's name for messages.
#[derive(Default)]
struct Shards {
    packs: Vec<(String, Pack)>,
    json: Vec<(String, Map<String, Value>)>,
    junit: Vec<(String, quick_junit::Report)>,
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let mut shards = Shards::default();
    for path in &args.paths {
        shards.add(path, args, true)?;
    }
    let labels = shards.labels();
    let Shards { packs, json, junit, paths } = shards;
    let output = Output::new(&args.out);
    let mut guard = OutputGuard::default();
    guard.add_inputs("a file that is being merged", &paths)?;
    guard.add_inputs("the manifest", [FILE_NAME])?;
    guard.add_output("--junit", args.junit.as_deref())?;
    if let Some(part) = packs.first().and_then(|(_, pack)| pack.part()) {
        guard.check("--out", &output.pack_path(part.unfiltered, None))?;
    }
    if packs.is_empty() && json.is_empty() && junit.is_empty() {
        return Err(
            CliError::usage("found no shard").help("`build` and `validate` write them with `--shard K/N`")
        );
    }
    let refusal = |what: &str, error| CliError::usage(format!("cannot merge the {what}: {error}"));
    let (mut lines, mut failed) = (Vec::new(), 0);
    let mut report = Map::new();
    if !json.is_empty() {
        report = merge::json(json).map_err(|error| refusal("JSON reports", error))?;
        let count = |key| report.get(key).and_then(Value::as_u64).unwrap_or(0) as usize;
        failed = count("failed");
        lines.push(format!("{}: {failed} failed", counted(count("permutations"), "permutation")));
    }
    let junit_file = match &args.junit {
        Some(path) => {
            let merged = merge::junit(junit).map_err(|error| refusal("JUnit files", error))?;
            failed = failed.max(merged.failures);
            lines.push(format!(
                "Merged {}, of which {} failed: {}",
                counted(merged.tests, "test"),
                merged.failures,
                shown(path)
            ));
            Some((path, merged.to_string().map_err(CliError::machine)?))
        }
        None if junit.is_empty() => None,
        None => {
            return Err(
                CliError::usage("the joined JUnit files need a name").help("give one with `--junit FILE`")
            );
        }
    };
    match (!packs.is_empty()).then(|| Pack::merge(&packs)) {
        Some(Ok(pack)) => {
            require_reported_code(&labels, &packs)?;
            let path = output.write_merged(&pack, &guard)?;
            let permutations = pack.permutations().count();
            lines.push(format!(
                "Merged {} from {}: {}",
                counted(permutations, "permutation"),
                counted(packs.len(), "shard"),
                shown(&path)
            ));
            report.entry("permutations").or_insert(permutations.into());
            report.extend([
                ("modules".into(), pack.modules().len().into()),
                ("pack".into(), path.display().to_string().into()),
            ]);
        }
        // A shard whose build fails writes no pack, and the reports say why.
        Some(Err(error)) if failed > 0 => _ = refusal("packs", error).report(),
        Some(Err(error)) => return Err(refusal("packs", error)),
        None => {}
    }
    if let Some((path, xml)) = junit_file {
        files::write_if_changed(path, xml.as_bytes())?;
    }
    match args.json {
        true => console::print_json(&report)?,
        false => console::print(|out| writeln!(out, "{}", lines.join("\n")))?,
    }
    Ok(ExitStatus::failed_if(failed > 0))
}

/// Refuses packs that hold other code than the reports are about, since a pass would then vouch for the wrong code.
fn require_reported_code(labels: &[(String, ShardLabel)], packs: &[(String, Pack)]) -> Result<(), CliError> {
    for (report, label) in labels {
        let is_same_shard = |pack: &Pack| pack.part().is_some_and(|part| part.shard == label.part.shard);
        let pack = packs.iter().find(|(_, pack)| is_same_shard(pack));
        match pack.map_or(Some(false), |(_, pack)| label.describes(pack)) {
            Some(true) => {}
            Some(false) => {
                return Err(CliError::usage(format!(
                    "cannot merge: the packs do not hold the code that {report} is about"
                ))
                .help(
                    "run `build` and `validate` on the same sources, and give both commands the same options",
                ));
            }
            None => {
                let message =
                    format!("{report} is from an older hlslkit, so it was not checked against the packs");
                console::diagnose(&Diagnostic::new(Severity::Warning, message));
            }
        }
    }
    Ok(())
}

impl Shards {
    /// Each report's label, with its file's name.
    fn labels(&self) -> Vec<(String, ShardLabel)> {
        let json = self.json.iter().map(|(name, report)| (name, merge::json_label(report)));
        let junit = self.junit.iter().map(|(name, report)| (name, merge::junit_label(report)));
        json.chain(junit).filter_map(|(name, label)| Some((name.clone(), label?))).collect()
    }

    /// Adds a file, or the shards in a folder. A file that the user named must be a shard. In a folder, other files
    /// are passed over, and so are reports whose option was not given.
    fn add(&mut self, path: &Path, args: &Args, is_named: bool) -> Result<(), CliError> {
        if path.is_dir() {
            let entries = path
                .read_dir()
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .map_err(FileError::during("read", path))?;
            // A link to a folder could lead in a circle.
            let mut paths: Vec<PathBuf> = entries
                .iter()
                .map(|entry| entry.path())
                .filter(|path| !(path.is_symlink() && path.is_dir()))
                .collect();
            paths.sort();
            for path in &paths {
                self.add(path, args, false)?;
            }
            return Ok(());
        }
        let name = shown(path);
        let unreadable =
            |error: &dyn ToString| CliError::usage(format!("cannot merge {name}: {}", error.to_string()));
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("pack") => match Pack::open_partial(path).map_err(|error| unreadable(&error))? {
                pack if is_named || pack.part().is_some() => self.packs.push((name, pack)),
                _ => return Ok(()),
            },
            Some("json") if is_named || args.json => match serde_json::from_str(&files::read_text(path)?) {
                Ok(report) if is_named || merge::json_label(&report).is_some() => {
                    self.json.push((name, report))
                }
                Err(error) if is_named => return Err(unreadable(&error)),
                _ => return Ok(()),
            },
            Some("xml") if is_named || args.junit.is_some() => {
                match quick_junit::Report::deserialize_from_str(&files::read_text(path)?) {
                    Ok(report) if is_named || merge::junit_label(&report).is_some() => {
                        self.junit.push((name, report))
                    }
                    Err(error) if is_named => return Err(unreadable(&error)),
                    _ => return Ok(()),
                }
            }
            _ if is_named && !path.exists() => return Err(unreadable(&"there is no such file or folder")),
            _ if is_named => return Err(unreadable(&"its name must end in .pack, .json or .xml")),
            _ => return Ok(()),
        }
        self.paths.push(path.into());
        Ok(())
    }
}
