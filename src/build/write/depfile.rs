//! Writes a build's dependencies in the syntax that Make, Ninja and CMake share.
//!
//! The three share no escape for some characters. A path that holds one is listed through a link with a plain
//! name, whose timestamp the tools read as the file's own.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::Dependencies;
use crate::Digest;
use crate::files::{self, FileError};

/// The folder of the links, in the output folder.
const LINKS: &str = ".hlslkit-links";

/// How badly a path fits into a depfile, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Misfit {
    None,
    /// Make takes it as a prerequisite, but not as the target of an empty rule.
    NoTarget,
    /// Ninja ends the name early.
    SplitByNinja,
    /// Make reads a part of it as a recipe or as a member of an archive.
    MisreadByMake,
}

impl Misfit {
    fn of(path: &Path) -> Self {
        let Some(text) = path.to_str().filter(|text| !text.ends_with(')')) else {
            return Self::MisreadByMake;
        };
        let of_character = |c: char| match c {
            '\\' | ':' if cfg!(windows) => Self::None,
            '=' | '%' | ':' => Self::NoTarget,
            '*' | '?' | '&' | '\'' | '"' | '<' | '>' | '^' | '`' => Self::SplitByNinja,
            _ if c == '\\' || starts_recipe(c) => Self::MisreadByMake,
            _ => Self::None,
        };
        text.chars().map(of_character).max().unwrap_or(Self::None)
    }
}

/// Writes a rule for `pack`, and an empty rule for each dependency, so that deleting one does not stop Make.
pub(super) fn write(depfile: &Path, pack: &Path, dependencies: &Dependencies) -> Result<(), FileError> {
    let paths = dependencies.files.iter().map(PathBuf::as_path).chain(dependencies.folders());
    let mut prerequisites: Vec<String> = Vec::new();
    for path in link_misfits(paths, &pack.with_file_name(LINKS))? {
        prerequisites.push(escape(&path));
    }
    // Make reads a line as an assignment if its first target or its first prerequisite holds a `=`.
    let (mut plain, with_equals): (Vec<String>, Vec<String>) =
        prerequisites.into_iter().partition(|path| !path.contains('='));
    if plain.is_empty() {
        plain.push("/".into());
    }
    let mut text = format!("{}:", escape(pack));
    for path in plain.iter().chain(&with_equals) {
        let _ = write!(text, " \\\n  {path}");
    }
    text += "\n\n";
    for path in &plain {
        let _ = writeln!(text, "{path}:");
    }
    files::write_if_changed(depfile, text.as_bytes())
}

/// Replaces each path by a link in `folder` where that fits better.
fn link_misfits<'a>(paths: impl Iterator<Item = &'a Path>, folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    // CMake's Makefiles remember earlier dependencies, so a link stays for as long as its file exists.
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let link = entry.path();
        if link.is_symlink() && !link.exists() {
            files::remove(&link)?;
        }
    }
    let mut listed = Vec::new();
    let misfit_of_links = Misfit::of(folder);
    for path in paths {
        if Misfit::of(path) > misfit_of_links {
            let link = folder.join(&Digest::of(path.as_os_str().as_encoded_bytes()).to_string()[..16]);
            if link.is_symlink() || create_link(path, &link).is_ok() {
                listed.push(link);
                continue;
            }
        }
        listed.push(path.to_owned());
    }
    Ok(listed)
}

#[cfg(unix)]
fn create_link(target: &Path, link: &Path) -> std::io::Result<()> {
    fs::create_dir_all(files::folder_of(link))?;
    std::os::unix::fs::symlink(target, link)
}

/// Links need a privilege on Windows.
#[cfg(not(unix))]
fn create_link(_: &Path, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

fn starts_recipe(c: char) -> bool {
    matches!(c, ';' | '|' | '\n' | '\r' | '\t')
}

/// Where no escape exists, a `?` stands in, which Make matches against any character.
fn escape(path: &Path) -> String {
    let mut escaped = String::new();
    for c in path.to_string_lossy().chars() {
        match c {
            '\\' if cfg!(windows) => escaped.push('/'),
            ':' if cfg!(windows) => escaped.push(c),
            '$' => escaped.push_str("$$"),
            ' ' | '#' | ':' => escaped.extend(['\\', c]),
            // Make would run the text after `!=` as a command.
            '=' if escaped.ends_with('!') => escaped.push('?'),
            _ if starts_recipe(c) => escaped.push('?'),
            _ => escaped.push(c),
        }
    }
    match escaped.strip_suffix(')') {
        Some(_) if path.is_dir() => escaped + "/.",
        Some(rest) => format!("{rest}?"),
        None => escaped,
    }
}
