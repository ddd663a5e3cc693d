//! `hlslkit cache`

use std::io::Write;
use std::time::Duration;

use bytesize::ByteSize;

use super::options::CacheDir;
use super::{CliError, ExitStatus, console};
use crate::cache::{Cache, Prune, Tally};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    cache: CacheDir,
    /// Print {folder, entries, bytes, removed}
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print where the cache is and how much it holds (the default)
    Size,
    /// Remove entries. With no option, those unused for 30 days
    Prune {
        /// Remove the least recently used until the rest fit, such as 500MB
        #[arg(long, value_name = "SIZE")]
        max_size: Option<ByteSize>,
        /// Remove those unused for this long, such as 7d
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Remove every entry
        #[arg(long, conflicts_with_all = ["max_size", "older_than"])]
        all: bool,
    },
    /// Check every entry and remove the damaged ones. Exits with 1 if there were any
    Verify,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let cache = Cache::new(args.cache.folder.as_deref());
    let (removed, label) = match args.command {
        None | Some(Command::Size) => (Tally::default(), None),
        Some(Command::Verify) => (cache.verify()?, Some("Damaged and removed")),
        Some(Command::Prune { max_size, older_than, all }) => {
            let max_bytes = if all { Some(0) } else { max_size.map(|size| size.0) };
            let max_age = older_than.or(max_bytes.is_none().then_some(Duration::from_hours(30 * 24)));
            (cache.prune(Prune { max_bytes, max_age })?, Some("Removed"))
        }
    };
    let (folder, left) = (cache.folder().display().to_string(), cache.size()?);
    if args.json {
        console::print_json(
            &serde_json::json!({ "folder": folder, "entries": left.entries, "bytes": left.bytes, "removed": removed }),
        )?;
    } else {
        console::print(|out| {
            if let Some(label) = label {
                writeln!(out, "{label}: {}", spell(removed))?;
            }
            writeln!(out, "{folder}: {}", spell(left))
        })?;
    }
    Ok(ExitStatus::failed_if(matches!(args.command, Some(Command::Verify)) && removed.entries > 0))
}

pub(super) fn spell(Tally { entries, bytes }: Tally) -> String {
    format!("{entries} {}, {}", if entries == 1 { "entry" } else { "entries" }, ByteSize(bytes))
}
