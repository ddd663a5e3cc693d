//! `hlslkit diff`

use std::io::{self, Write};
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

use super::console::{self, Progress};
use super::{CliError, ExitStatus};
use crate::Pack;
use crate::diagnostic::counted;
use crate::harness::{self, Change, ChangeKind, Diff};
use crate::pack::PackError;

/// How many permutations are named for one message. `--json` lists them all.
const SHOWN: usize = 3;

const KINDS: [(ChangeKind, &str); 6] = [
    (ChangeKind::Equivalent, "equivalent"),
    (ChangeKind::Interface, "interface"),
    (ChangeKind::Behaviour, "behaviour"),
    (ChangeKind::Untested, "untested"),
    (ChangeKind::Added, "added"),
    (ChangeKind::Removed, "removed"),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// The pack from before the change
    #[arg(value_name = "OLD.pack")]
    old: PathBuf,
    /// The pack from after it
    #[arg(value_name = "NEW.pack")]
    new: PathBuf,
    /// Print {same, equivalent, interface, behaviour, untested, added, removed, changes}
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    same: usize,
    #[serde(flatten)]
    counts: IndexMap<&'static str, usize>,
    changes: &'a [Change<'a>],
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let open = |path: &PathBuf| {
        Pack::open_partial(path).map_err(|error| match error {
            PackError::Read(..) => CliError::usage(error),
            _ => CliError::usage(format!("cannot read {}: {error}", path.display())),
        })
    };
    let (old, new) = (open(&args.old)?, open(&args.new)?);
    let progress = Progress::default();
    let diff =
        harness::diff(&old, &new, &|total| progress.advance("Comparing", total)).map_err(CliError::usage)?;
    drop(progress);
    if args.json {
        let counts = KINDS.into_iter().map(|(kind, name)| (name, diff.count(kind))).collect();
        console::print_json(&Summary { same: diff.same, counts, changes: &diff.changes })?;
    } else {
        console::print(|out| write_changes(out, &diff))?;
    }
    console::say(summary(&diff));
    Ok(ExitStatus::failed_if(diff.is_breaking()))
}

/// Permutations of one shader that changed in one way share an entry. Equivalent ones are only counted.
fn write_changes(out: &mut impl Write, diff: &Diff) -> io::Result<()> {
    let mut groups: IndexMap<(ChangeKind, &str, &str), Vec<&Change>> = IndexMap::new();
    for change in diff.changes.iter().filter(|change| change.kind != ChangeKind::Equivalent) {
        groups.entry((change.kind, change.shader, &change.message)).or_default().push(change);
    }
    groups.sort_by(|left, _, right, _| left.0.cmp(&right.0));
    for ((kind, shader, message), changes) in groups {
        let name = KINDS.iter().find(|(known, _)| *known == kind).map_or("", |(_, name)| name);
        for change in changes.iter().take(SHOWN) {
            writeln!(out, "{}", format!("{name}: {shader} {}", change.values).trim_end())?;
        }
        if changes.len() > SHOWN {
            writeln!(out, "{name}: {shader}, {}", counted(changes.len() - SHOWN, "more permutation"))?;
        }
        for line in message.lines() {
            writeln!(out, "    {line}")?;
        }
    }
    Ok(())
}

fn summary(diff: &Diff) -> String {
    let mut parts = vec![format!("{} same", diff.same)];
    for (kind, name) in KINDS {
        let count = diff.count(kind);
        parts.push(match kind {
            _ if count == 0 => continue,
            ChangeKind::Equivalent => {
                let equivalent = diff.changes.iter().filter(|change| change.kind == kind);
                let share = equivalent.filter_map(|change| change.coverage).sum::<f64>() / count as f64;
                format!("{count} {name} (on average {}% of their blocks ran)", (100.0 * share).floor())
            }
            ChangeKind::Interface | ChangeKind::Behaviour => format!("{count} with another {name}"),
            _ => format!("{count} {name}"),
        });
    }
    format!("{}: {}", counted(diff.same + diff.changes.len(), "permutation"), parts.join(", "))
}
