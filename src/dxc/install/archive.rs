//! Takes DXC's libraries out of a `.tar.gz`, a `.zip` or a bare library.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use super::MAX_BYTES;
use crate::dxc::locate::file_name;

/// The file names of the compiler, and of the library that signs DXIL.
pub(super) fn library_names() -> [String; 2] {
    [file_name(), format!("{DLL_PREFIX}dxil{DLL_SUFFIX}")]
}

/// Writes only files named in [`library_names`], so no path in an archive can lead out of `folder`.
pub(super) fn unpack(mut file: File, folder: &Path) -> io::Result<()> {
    let mut magic = [0; 2];
    file.rewind()?;
    file.read_exact(&mut magic)?;
    file.rewind()?;
    match &magic {
        [0x1f, 0x8b] => {
            for entry in tar::Archive::new(flate2::read::GzDecoder::new(file)).entries()? {
                let entry = entry?;
                if entry.header().entry_type().is_file() {
                    let member = entry.path()?.into_owned();
                    extract(&member, entry, folder)?;
                }
            }
        }
        b"PK" => {
            let mut archive = zip::ZipArchive::new(file)?;
            for index in 0..archive.len() {
                let entry = archive.by_index(index)?;
                if entry.is_file() {
                    extract(&entry.enclosed_name().unwrap_or_default(), entry, folder)?;
                }
            }
        }
        _ => extract(file_name().as_ref(), file, folder)?,
    }
    Ok(())
}

fn extract(member: &Path, content: impl Read, folder: &Path) -> io::Result<()> {
    if let Some(name) = installed_name(&member.to_string_lossy()) {
        io::copy(&mut content.take(MAX_BYTES), &mut File::create(folder.join(name))?)?;
    }
    Ok(())
}

/// The name to install an archive's member under, if it is one of the libraries for this processor.
fn installed_name(member: &str) -> Option<String> {
    let parts: Vec<&str> = member.split(['/', '\\']).collect();
    // The Windows release has a folder for each processor.
    for (folder, arch) in [("x64", "x86_64"), ("x86", "x86"), ("arm64", "aarch64")] {
        if arch != ARCH && parts.contains(&folder) {
            return None;
        }
    }
    let last = parts.last()?;
    let is_version = |suffix: &str| suffix.chars().all(|c| c == '.' || c.is_ascii_digit());
    library_names().into_iter().find(|name| last.strip_prefix(name.as_str()).is_some_and(is_version))
}
