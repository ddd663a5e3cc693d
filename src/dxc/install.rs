//! Puts a DXC library into the per-user folder.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::locate::file_name;
use super::{DxcError, Version, probe};
use crate::files::{FileError, TEMPORARY_PREFIX};

const RELEASE: &str = "https://github.com/microsoft/DirectXShaderCompiler/releases/download/v1.9.2609";
/// For a download, and for a library unpacked from one.
const MAX_BYTES: u64 = 2 << 30;

/// Why DXC was not installed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum InstallError {
    #[error(
        "Microsoft has no DXC release for {OS} on {ARCH}: install the Vulkan SDK, or pass a library with --from"
    )]
    NoRelease,
    #[error("cannot download {url}: {cause}; with the file at hand, use --from")]
    Download { url: String, cause: ureq::Error },
    #[error("the file's SHA-256 is {found}, not {expected}; nothing was installed")]
    Checksum { expected: String, found: String },
    #[error("the archive holds no {}", file_name())]
    NoLibrary,
    #[error("cannot unpack the archive: {0}")]
    Archive(io::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Unusable(#[from] DxcError),
}

/// The address and SHA-256 of Microsoft's release for this platform.
pub fn pinned_release() -> Result<(String, &'static str), InstallError> {
    let (file, sha256) = match (OS, ARCH) {
        ("linux", "x86_64") => (
            "linux_dxc_2026_09_28.x86_x64.tar.gz",
            "96faadc7f5c282d2ffda49804beb4c3ee38127bc252b723234e3c5cdf7aa39a1",
        ),
        ("windows", _) => {
            ("dxc_2026_09_29.zip", "ad31b1fc8443175d204f77a611fdb3ef2ec42759bdc2f1167368de24a4a7e7f1")
        }
        _ => return Err(InstallError::NoRelease),
    };
    Ok((format!("{RELEASE}/{file}"), sha256))
}

/// Downloads into a file that has no name.
pub fn download(url: &str) -> Result<File, InstallError> {
    let fetch = || {
        let tls = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier);
        // ring builds far faster than the default, and the download is public and checked by hash.
        #[allow(deprecated)]
        let tls = tls
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .build();
        let patience = Some(Duration::from_secs(30));
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .timeout_connect(patience)
            .timeout_recv_response(patience);
        let agent = config.timeout_recv_body(Some(Duration::from_secs(1800))).build().new_agent();
        let mut body = agent.get(url).call()?.into_body().into_with_config().limit(MAX_BYTES).reader();
        let mut file = tempfile::tempfile()?;
        io::copy(&mut body, &mut file)?;
        Ok(file)
    };
    fetch().map_err(|cause| InstallError::Download { url: url.into(), cause })
}

/// Installs from a `.tar.gz`, a `.zip` or a bare library. `folder` changes only once the library has loaded.
pub fn install(
    mut file: File,
    sha256: Option<&str>,
    folder: &Path,
) -> Result<(PathBuf, Version), InstallError> {
    if let Some(expected) = sha256 {
        let found = sha256_of(&mut file).map_err(InstallError::Archive)?;
        if !found.eq_ignore_ascii_case(expected) {
            return Err(InstallError::Checksum { expected: expected.into(), found });
        }
    }
    let staging = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(folder));
    let staging = staging.map_err(FileError::during("write", folder))?;
    unpack(file, staging.path()).map_err(InstallError::Archive)?;
    let library = Some(staging.path().join(file_name()))
        .filter(|library| library.exists())
        .ok_or(InstallError::NoLibrary)?;
    let version = probe(&library).map_err(|error| match error {
        DxcError::Unusable { reason, .. } => DxcError::Unusable {
            path: "this file".into(),
            reason: reason.replace(&format!("{}: ", library.display()), ""),
        },
        other => other,
    })?;
    for name in libraries() {
        let (staged, installed) = (staging.path().join(&name), folder.join(&name));
        if staged.exists() {
            fs::rename(staged, &installed).map_err(FileError::during("write", &installed))?;
        } else if installed.exists() {
            fs::remove_file(&installed).map_err(FileError::during("remove", &installed))?;
        }
    }
    Ok((folder.join(file_name()), version))
}

/// The compiler, and the library that signs DXIL.
fn libraries() -> [String; 2] {
    [file_name(), format!("{DLL_PREFIX}dxil{DLL_SUFFIX}")]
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

fn unpack(mut file: File, folder: &Path) -> io::Result<()> {
    let mut magic = [0; 2];
    file.rewind().and_then(|()| file.read_exact(&mut magic)).and_then(|()| file.rewind())?;
    // Only our own names are written, so no path in an archive can lead elsewhere.
    let keep = |member: &str, content: &mut dyn Read| match wanted(member) {
        Some(name) => io::copy(&mut content.take(MAX_BYTES), &mut File::create(folder.join(name))?).map(drop),
        None => Ok(()),
    };
    match &magic {
        [0x1f, 0x8b] => {
            tar::Archive::new(flate2::read::GzDecoder::new(file)).entries()?.try_for_each(|entry| {
                let mut entry = entry?;
                let member = entry.path()?.to_string_lossy().into_owned();
                if entry.header().entry_type().is_file() { keep(&member, &mut entry) } else { Ok(()) }
            })
        }
        b"PK" => {
            let mut archive = zip::ZipArchive::new(file)?;
            (0..archive.len()).try_for_each(|index| {
                let mut entry = archive.by_index(index)?;
                let member = entry.enclosed_name().unwrap_or_default().to_string_lossy().into_owned();
                if entry.is_file() { keep(&member, &mut entry) } else { Ok(()) }
            })
        }
        _ => keep(&file_name(), &mut file),
    }
}

/// The name to install an archive's member under. The Windows release has a folder for each processor.
fn wanted(member: &str) -> Option<String> {
    let parts: Vec<&str> = member.split(['/', '\\']).collect();
    let foreign = [("x64", "x86_64"), ("x86", "x86"), ("arm64", "aarch64")]
        .iter()
        .any(|(folder, arch)| *arch != ARCH && parts.contains(folder));
    let is_version = |rest: &str| rest.chars().all(|c| c == '.' || c.is_ascii_digit());
    libraries().into_iter().find(|name| {
        !foreign && parts.last().and_then(|last| last.strip_prefix(name.as_str())).is_some_and(is_version)
    })
}
