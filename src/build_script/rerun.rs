//! Which paths Cargo must watch.

use std::path::{Path, PathBuf};

use crate::FileError;
use crate::build::Dependencies;

/// The paths for `rerun-if-changed`.
///
/// Cargo reruns a script for ever if a path does not exist, so a file that is absent is watched through its
/// folder. But Cargo watches all that is below a folder, so that will not do where the crate or Cargo's own
/// output lies below it. There a link to the file goes into `links`, and Cargo skips it while it dangles.
pub(super) fn paths(dependencies: &Dependencies, links: &Path) -> Result<Vec<String>, FileError> {
    let changing: Vec<PathBuf> =
        [Path::new("."), crate::files::folder_of(links)].into_iter().flat_map(dunce::canonicalize).collect();
    let always_changes = |folder: &Path| {
        dunce::canonicalize(folder)
            .is_ok_and(|folder| changing.iter().any(|below| below.starts_with(&folder)))
    };
    let (unwatchable, mut paths): (Vec<&Path>, Vec<&Path>) =
        dependencies.folders().into_iter().partition(|folder| always_changes(folder));
    let mut unwatched = Vec::new();
    for absent in &dependencies.absent {
        let lies_in = |folders: &[&Path]| folders.iter().any(|folder| absent.starts_with(folder));
        if lies_in(&unwatchable) && !lies_in(&paths) {
            unwatched.push(absent.as_path());
        }
    }
    if !unwatched.is_empty() {
        paths.extend(watch_absent(unwatched, links).map_err(FileError::during("write", links))?);
    }
    paths.extend(dependencies.files.iter().map(PathBuf::as_path));
    // A line break would start another instruction. The altered path does not exist, so Cargo always reruns.
    Ok(paths.iter().map(|path| path.to_string_lossy().replace(['\n', '\r'], "?")).collect())
}

#[cfg(unix)]
fn watch_absent<'a>(absent: Vec<&Path>, links: &'a Path) -> std::io::Result<Vec<&'a Path>> {
    let _ = std::fs::remove_dir_all(links);
    std::fs::create_dir(links)?;
    for (number, path) in absent.iter().enumerate() {
        std::os::unix::fs::symlink(path, links.join(number.to_string()))?;
    }
    // Without an old timestamp, the folder itself would count as changed since the script began.
    std::fs::File::open(links)?.set_modified(std::time::UNIX_EPOCH)?;
    Ok(vec![links])
}

/// Links need a privilege here, so the script reruns on every build.
#[cfg(not(unix))]
fn watch_absent<'a>(absent: Vec<&'a Path>, _: &Path) -> std::io::Result<Vec<&'a Path>> {
    Ok(absent)
}
