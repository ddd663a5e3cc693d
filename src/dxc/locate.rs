//! Finds the DXC library without loading it.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};

use super::DxcError;
use crate::environment;
use crate::files::FileError;

/// A DXC library on disk.
#[derive(Clone, Debug)]
pub struct Library {
    /// Its absolute path.
    pub path: PathBuf,
    /// How it was found.
    pub origin: &'static str,
}

pub(super) fn file_name() -> String {
    format!("{DLL_PREFIX}dxcompiler{DLL_SUFFIX}")
}

/// The per-user folder that `hlslkit dxc install` fills.
pub(crate) fn install_folder() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("hlslkit").join("dxc"))
}

/// Finds the library that `chosen` or `HLSLKIT_DXC` names, or else the first one installed.
pub fn locate(chosen: Option<&Path>) -> Result<Library, DxcError> {
    let library = |path: PathBuf, origin| {
        Ok(Library { path: std::path::absolute(&path).map_err(FileError::during("read", &path))?, origin })
    };
    if let Some(named) = chosen.map(PathBuf::from).or_else(|| environment::path("HLSLKIT_DXC")) {
        let path = Some(named.clone()).filter(|path| path.is_file()).or_else(|| below(&named));
        return library(path.ok_or(DxcError::Absent(named))?, "HLSLKIT_DXC");
    }
    type Search = fn() -> Option<PathBuf>;
    let searches: [(&str, Search); 4] = [
        ("hlslkit dxc install", || below(&install_folder()?)),
        ("the Vulkan SDK", || below(&environment::path("VULKAN_SDK")?)),
        ("the conda prefix", || below(&environment::path("CONDA_PREFIX")?)),
        ("the system", on_system),
    ];
    let (path, origin) = searches
        .into_iter()
        .find_map(|(origin, search)| Some((search()?, origin)))
        .ok_or(DxcError::NotFound)?;
    library(path, origin)
}

fn below(prefix: &Path) -> Option<PathBuf> {
    let multiarch = format!("lib/{ARCH}-linux-gnu");
    let folders = ["", "lib", "lib64", &multiarch, "bin", "Library/bin"];
    folders.iter().map(|folder| prefix.join(folder).join(file_name())).find(|path| path.is_file())
}

fn on_system() -> Option<PathBuf> {
    let in_list = |variable| environment::paths(variable).iter().find_map(|folder| below(folder));
    // Nix and Microsoft's archive keep the library beside the `bin` that holds `dxc`.
    let beside_dxc = || {
        environment::paths("PATH")
            .iter()
            .find_map(|folder| below(folder.join("dxc").canonicalize().ok()?.parent()?.parent()?))
    };
    if cfg!(windows) {
        return in_list("PATH");
    }
    let in_prefixes =
        || ["/usr/local", "/usr", "/opt/homebrew"].iter().find_map(|prefix| below(Path::new(prefix)));
    in_list(if cfg!(target_os = "macos") { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" })
        .or_else(in_prefixes)
        .or_else(beside_dxc)
}
