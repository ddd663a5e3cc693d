//! `hlslkit dxc`

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{CliError, ExitStatus, console};
use crate::FileError;
use crate::dxc::install::{self, InstallError, InstallEvent, Installed, OTHER_SOURCES, Platform};
use crate::dxc::{self, DxcError};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Download Microsoft's newest release that loads here, check its hash, and put it where hlslkit looks
    Install {
        /// Take this .tar.gz, .zip or library instead
        #[arg(long, value_name = "FILE", conflicts_with = "url")]
        from: Option<PathBuf>,
        /// Download from a mirror. The hash is still checked
        #[arg(long)]
        url: Option<String>,
        /// The hash that the file must have [default: that of a known release, for a download]
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
    },
    /// Print the path of the library in use, after checking that it works
    Path,
}

pub(super) fn run(command: &Command) -> Result<ExitStatus, CliError> {
    match command {
        Command::Install { from, url, sha256 } => {
            install(from.as_deref(), url.as_deref(), sha256.as_deref())?
        }
        Command::Path => {
            let library = dxc::locate(None).map_err(explain)?.path;
            dxc::probe(&library).map_err(explain)?;
            console::print(|out| writeln!(out, "{}", library.display()))?;
        }
    }
    Ok(ExitStatus::Good)
}

fn install(from: Option<&Path>, url: Option<&str>, sha256: Option<&str>) -> Result<(), CliError> {
    let folder = dxc::install_folder().ok_or_else(|| {
        CliError::machine("this user has no home folder to install into")
            .help("set HLSLKIT_DXC to a library instead")
    })?;
    let installed = match (from, url) {
        (Some(path), _) => {
            let file = File::open(path).map_err(FileError::during("read", path))?;
            install::install(file, sha256.as_slice(), &folder)
        }
        (None, Some(url)) => install_from_mirror(url, sha256, &folder),
        (None, None) => install_release(sha256, &folder),
    };
    let Installed { library, version } = installed.map_err(|error| match install_advice(&error) {
        Some(advice) => CliError::from(error).help(advice),
        None => error.into(),
    })?;
    console::print(|out| writeln!(out, "Installed DXC {version}: {}", library.display()))?;
    if !dxc::locate(None).is_ok_and(|found| found.path == library) {
        console::say("HLSLKIT_DXC is set, and comes before this library.");
    }
    Ok(())
}

fn install_from_mirror(url: &str, sha256: Option<&str>, folder: &Path) -> Result<Installed, InstallError> {
    let hashes = match sha256 {
        Some(given) => vec![given],
        None => Platform::current().hashes()?,
    };
    report(InstallEvent::Downloading { url });
    install::install_download(url, &hashes, folder)
}

fn install_release(sha256: Option<&str>, folder: &Path) -> Result<Installed, InstallError> {
    let releases = Platform::current().releases()?;
    let Some(given) = sha256 else { return install::install_newest(&releases, folder, report) };
    // A hash allows only one file, so there is no older release to fall back on.
    let named = releases.iter().find(|release| release.sha256.eq_ignore_ascii_case(given));
    install_from_mirror(&named.unwrap_or(&releases[0]).url, sha256, folder)
}

fn report(event: InstallEvent) {
    match event {
        InstallEvent::Downloading { url } => console::say(format_args!("Downloading {url}")),
        InstallEvent::FallingBack { reason } => {
            console::say(format_args!("That release does not load here, so an older one is tried: {reason}"));
        }
    }
}

/// What to do after `dxc install` has failed. It is never to run the same command again.
fn install_advice(error: &InstallError) -> Option<String> {
    match error {
        InstallError::NoRelease(_) | InstallError::NoneLoads { .. } => Some(OTHER_SOURCES.into()),
        InstallError::Download { .. } => {
            Some("fetch the file some other way, and name it with `--from`".into())
        }
        InstallError::Unusable { .. } | InstallError::NoLibrary => {
            Some(match Platform::current().releases() {
                Ok(releases) => format!("Microsoft's release for this machine is {}", releases[0].url),
                Err(none) => format!("{none}; {OTHER_SOURCES}"),
            })
        }
        _ => None,
    }
}

/// An error about the library in use, and what to do about it on this machine.
pub(super) fn problem_and_advice(error: &DxcError) -> (String, Option<String>) {
    let get_another = match Platform::current().releases() {
        Ok(_) => "`hlslkit dxc install` downloads a DXC that suits this machine".into(),
        Err(none) => format!("{none}; {OTHER_SOURCES}"),
    };
    match error {
        DxcError::NotFound => (
            "cannot find DXC: it is not installed, and HLSLKIT_DXC does not name it".into(),
            Some(get_another),
        ),
        DxcError::Unusable { path, reason } => {
            // The variable comes before an installed library, so installing one would change nothing.
            let advice = match crate::environment::path("HLSLKIT_DXC") {
                Some(_) => "HLSLKIT_DXC names this library: set it to another, or unset it".into(),
                None => get_another,
            };
            (format!("cannot use {} as DXC: {reason}", path.display()), Some(advice))
        }
        other => (other.to_string(), None),
    }
}

pub(super) fn explain(error: DxcError) -> CliError {
    match problem_and_advice(&error) {
        (problem, Some(advice)) => CliError::machine(problem).help(advice),
        (problem, None) => CliError::machine(problem),
    }
}
