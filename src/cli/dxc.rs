//! `hlslkit dxc`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::{CliError, Verdict, console};
use crate::FileError;
use crate::dxc::{self, install};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Download Microsoft's release, check its hash, and put it where hlslkit looks
    Install {
        /// Take this .tar.gz, .zip or library instead
        #[arg(long, value_name = "FILE", conflicts_with = "url")]
        from: Option<PathBuf>,
        /// Download from a mirror. The hash is still checked
        #[arg(long)]
        url: Option<String>,
        /// The hash that the file must have [default: that of the release, for a download]
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
    },
    /// Print the path of the library in use, after checking that it works
    Path,
}

pub(super) fn run(command: &Command) -> Result<Verdict, CliError> {
    let Command::Install { from, url, sha256 } = command else {
        let library = dxc::locate(None)?.path;
        dxc::probe(&library)?;
        return console::print(|out| writeln!(out, "{}", library.display())).map(|()| Verdict::Good);
    };
    let folder = dxc::install_folder().ok_or_else(|| {
        CliError::machine("this user has no home folder to install into")
            .help("set HLSLKIT_DXC to a library instead")
    })?;
    let (file, sha256) = match from {
        Some(path) => (File::open(path).map_err(FileError::during("read", path))?, sha256.clone()),
        None => {
            let url = url.clone().map_or_else(|| install::pinned_release().map(|(url, _)| url), Ok)?;
            let sha256 = sha256
                .clone()
                .map_or_else(|| install::pinned_release().map(|(_, sha256)| sha256.into()), Ok)?;
            console::say(format_args!("Downloading {url}"));
            (install::download(&url)?, Some(sha256))
        }
    };
    let (library, version) = install::install(file, sha256.as_deref(), &folder)?;
    console::print(|out| writeln!(out, "Installed DXC {version}: {}", library.display()))?;
    if dxc::locate(None).map_or(true, |found| found.path != library) {
        console::say("HLSLKIT_DXC is set, and comes before this library.");
    }
    Ok(Verdict::Good)
}
