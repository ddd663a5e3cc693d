//! Which paths Cargo must watch.

use std::path::{Path, PathBuf};

use crate::FileError;
use crate::build::Dependencies;

/// Cargo reruns a script forever for a path that does not exist, and it watches a folder with all
/// that is below it. So an absent file is watched through its folder, unless the crate or Cargo's
/// own output lies below that. Then a link to it goes into `links`, where Cargo skips it while it dangles.
pub(super) fn paths(dependencies: &Dependencies, links: &Path) -> Result<Vec<String>, FileError> {
    let busy: Vec<PathBuf> =
        [Path::new("."), crate::files::folder_of(links)].into_iter().flat_map(dunce::canonicalize).collect();
    let is_busy = |folder: &Path| {
        dunce::canonicalize(folder).is_ok_and(|folder| busy.iter().any(|below| below.starts_with(&folder)))
    };
    let (busy_folders, mut paths): (Vec<&Path>, Vec<&Path>) =
        dependencies.folders().into_iter().partition(|folder| is_busy(folder));
    let is_uncovered = |path: &&PathBuf| {
        busy_folders.iter().any(|folder| path.starts_with(folder))
            && !paths.iter().any(|folder| path.starts_with(folder))
    };
    let uncovered: Vec<&Path> =
        dependencies.absent.iter().filter(is_uncovered).map(PathBuf::as_path).collect();
    if !uncovered.is_empty() {
        paths.extend(watch_absent(uncovered, links).map_err(FileError::during("write", links))?);
    }
    paths.extend(dependencies.files.iter().map(PathBuf::as_path));
    // A line break would start another instruction. Without it the path is absent, which is safe.
    Ok(paths.iter().map(|path| path.to_string_lossy().replace(['\n', '\r'], "?")).collect())
}

#[cfg(unix)]
fn watch_absent<'a>(absent: Vec<&Path>, links: &'a Path) -> std::io::Result<Vec<&'a Path>> {
    let _ = std::fs::remove_dir_all(links);
    std::fs::create_dir(links)?;
    absent
        .iter()
        .enumerate()
        .try_for_each(|(number, path)| std::os::unix::fs::symlink(path, links.join(number.to_string())))?;
    // Or the folder itself would count as changed since the script began.
    std::fs::File::open(links)?.set_modified(std::time::UNIX_EPOCH)?;
    Ok(vec![links])
}

/// Links need a privilege here, so the script reruns on every build.
#[cfg(not(unix))]
fn watch_absent<'a>(absent: Vec<&'a Path>, _: &Path) -> std::io::Result<Vec<&'a Path>> {
    Ok(absent)
}
