//! Puts a DXC library into the per-user folder.

mod archive;
mod download;
mod releases;

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::locate::file_name;
use super::{DxcError, Version, probe};
use crate::files::{FileError, TEMPORARY_PREFIX};
use download::DownloadError;
pub(crate) use releases::Platform;
use releases::{NoRelease, Release};

/// The largest download, and the largest library unpacked from one.
const MAX_BYTES: u64 = 2 << 30;

/// What to do where none of Microsoft's releases will load.
pub(crate) const OTHER_SOURCES: &str =
    "install the Vulkan SDK, or build DXC from its source and set HLSLKIT_DXC to the library";

/// Why DXC was not installed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InstallError {
    #[error(transparent)]
    NoRelease(#[from] NoRelease),
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: DownloadError },
    #[error("the file's SHA-256 is {found}, not {}; nothing was installed", expected.join(" or "))]
    Checksum { expected: Vec<String>, found: String },
    #[error("the archive holds no {}", file_name())]
    NoLibrary,
    #[error("cannot unpack the archive: {0}")]
    Archive(io::Error),
    #[error("cannot use this file as DXC: {reason}")]
    Unusable { reason: String },
    #[error(
        "none of Microsoft's DXC releases loads on this machine; the oldest that was tried gives: {reason}"
    )]
    NoneLoads { reason: String },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Probe(DxcError),
}

/// A library that has loaded and is in place.
#[derive(Debug)]
pub(crate) struct Installed {
    pub(crate) library: PathBuf,
    pub(crate) version: Version,
}

/// News from [`install_newest`].
pub(crate) enum InstallEvent<'a> {
    Downloading {
        url: &'a str,
    },
    /// The last download does not load, so an older release comes next.
    FallingBack {
        reason: &'a str,
    },
}

/// Installs the first of `releases` that loads. Any other failure ends the search, so that a bad connection
/// cannot leave the user with an older compiler.
pub(crate) fn install_newest(
    releases: &[Release],
    folder: &Path,
    mut report: impl FnMut(InstallEvent),
) -> Result<Installed, InstallError> {
    let mut last_reason: Option<String> = None;
    for Release { url, sha256 } in releases {
        if let Some(reason) = &last_reason {
            report(InstallEvent::FallingBack { reason });
        }
        report(InstallEvent::Downloading { url });
        match install_download(url, &[sha256], folder) {
            Err(InstallError::Unusable { reason }) => last_reason = Some(reason),
            result => return result,
        }
    }
    Err(InstallError::NoneLoads { reason: last_reason.unwrap_or_default() })
}

/// Like [`install`], for the file at `url`.
pub(crate) fn install_download(url: &str, hashes: &[&str], folder: &Path) -> Result<Installed, InstallError> {
    let file = download::download(url).map_err(|cause| InstallError::Download { url: url.into(), cause })?;
    install(file, hashes, folder)
}

/// Installs from a `.tar.gz`, a `.zip` or a bare library, which must have one of `hashes` if any are given.
/// The libraries in `folder` change only once the new one has loaded.
pub(crate) fn install(mut file: File, hashes: &[&str], folder: &Path) -> Result<Installed, InstallError> {
    if !hashes.is_empty() {
        let found = sha256_of(&mut file).map_err(InstallError::Archive)?;
        if !hashes.iter().any(|expected| found.eq_ignore_ascii_case(expected)) {
            let expected = hashes.iter().map(|hash| (*hash).to_owned()).collect();
            return Err(InstallError::Checksum { expected, found });
        }
    }
    let staging = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(folder))
        .map_err(FileError::during("write", folder))?;
    archive::unpack(file, staging.path()).map_err(InstallError::Archive)?;
    let library = staging.path().join(file_name());
    if !library.exists() {
        return Err(InstallError::NoLibrary);
    }
    let version = probe(&library).map_err(|error| match error {
        // The loader names the staged copy, which is gone by the time that the user reads this.
        DxcError::Unusable { reason, .. } => {
            let staged = library.display().to_string();
            InstallError::Unusable {
                reason: reason.replace(&format!("{staged}: "), "").replace(&staged, &file_name()),
            }
        }
        other => InstallError::Probe(other),
    })?;
    for name in archive::library_names() {
        let (staged, installed) = (staging.path().join(&name), folder.join(&name));
        if staged.exists() {
            fs::rename(staged, &installed).map_err(FileError::during("write", &installed))?;
        } else if installed.exists() {
            fs::remove_file(&installed).map_err(FileError::during("remove", &installed))?;
        }
    }
    Ok(Installed { library: folder.join(file_name()), version })
}

fn sha256_of(file: &mut File) -> io::Result<String> {
    file.rewind()?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// A release that a server on loopback hands out once.
    fn serve(library: Vec<u8>) -> Release {
        let sha256 = Sha256::digest(&library).iter().map(|byte| format!("{byte:02x}")).collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/dxc", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", library.len()).unwrap();
            stream.write_all(&library).unwrap();
        });
        Release { url, sha256 }
    }

    /// The library, changed to ask for a version of glibc that does not exist.
    fn needing_newer_glibc(library: &[u8]) -> Vec<u8> {
        let mut changed = library.to_vec();
        let at = library.windows(9).position(|bytes| bytes == b"\0GLIBC_2.").unwrap();
        changed[at + "\0GLIBC_".len()] = b'9';
        changed
    }

    #[test]
    fn the_newest_release_that_loads_is_installed() {
        let library = fs::read(crate::dxc::locate(None).unwrap().path).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let attempt = |releases: &[Release]| {
            let (mut downloads, mut reasons) = (0, Vec::new());
            let result = install_newest(releases, folder.path(), |event| match event {
                InstallEvent::Downloading { .. } => downloads += 1,
                InstallEvent::FallingBack { reason } => reasons.push(reason.to_owned()),
            });
            (result, downloads, reasons)
        };
        let never_reached = || serve(Vec::new());

        let (result, ..) = attempt(&[serve(needing_newer_glibc(&library))]);
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with("none of Microsoft's DXC releases loads"), "{message}");
        assert!(message.contains("GLIBC_9.") && !message.contains(TEMPORARY_PREFIX), "{message}");

        let tampered = Release { sha256: "00".into(), ..serve(b"something else".into()) };
        let (result, downloads, _) = attempt(&[tampered, never_reached()]);
        assert!(matches!(result, Err(InstallError::Checksum { .. })) && downloads == 1);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

        let (result, downloads, reasons) =
            attempt(&[serve(needing_newer_glibc(&library)), serve(library.clone()), never_reached()]);
        assert!(fs::read(result.unwrap().library).unwrap() == library);
        assert!(
            downloads == 2 && matches!(&reasons[..], [reason] if reason.contains("GLIBC_9.")),
            "{reasons:?}"
        );
    }
}
