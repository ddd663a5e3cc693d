//! Finds the entry points that a folder's sources declare plainly: compute, vertex and pixel.

use std::path::Path;

use indexmap::IndexMap;

use crate::files;
use crate::source::vocabulary::{Vocabulary, words};

const MAX_DEPTH: usize = 8;
const SKIPPED_FOLDERS: [&str; 4] = ["target", "node_modules", "Intermediate", "Saved"];

pub(crate) struct Found {
    /// Relative to the folder, with forward slashes.
    pub(crate) file: String,
    pub(crate) entry: String,
    pub(crate) stage: &'static str,
    /// Macros that the file tests and does not define, and whether it only asks if they are defined.
    pub(crate) open_macros: IndexMap<String, bool>,
}

pub(crate) fn entry_points(folder: &Path) -> Vec<Found> {
    let mut found = Vec::new();
    for file in sources(folder, MAX_DEPTH) {
        let text = without_comments(&files::read_text(&folder.join(&file)).unwrap_or_default());
        found.extend(entries(&text).into_iter().map(|(entry, stage)| Found {
            file: file.clone(),
            entry: entry.into(),
            stage,
            open_macros: open_macros(&text),
        }));
    }
    found
}

fn sources(folder: &Path, depth: usize) -> Vec<String> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
            found.extend(matches!(extension.as_deref(), Some("hlsl" | "usf")).then_some(name));
        } else if depth > 0 && !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&name.as_str()) {
            found.extend(sources(&entry.path(), depth - 1).iter().map(|below| format!("{name}/{below}")));
        }
    }
    found.sort();
    found
}

fn without_comments(mut text: &str) -> String {
    let mut code = String::new();
    while let Some((before, after)) = text.split_once('/') {
        code.push_str(before);
        text = match after.split_at_checked(1) {
            Some(("/", comment)) => comment.find('\n').map_or("", |end| &comment[end..]),
            Some(("*", comment)) => comment.split_once("*/").map_or("", |(_, rest)| rest),
            _ => after,
        };
        code.push(' ');
    }
    code + text
}

fn entries(text: &str) -> IndexMap<&str, &'static str> {
    let mut entries = IndexMap::new();
    let mut depth = 0usize;
    // Each piece ends at a brace or a semicolon, so one at the top level is a declaration's head.
    for piece in text.split_inclusive(['{', '}', ';']) {
        if piece.ends_with('{') && depth == 0 {
            entries.extend(entry(piece, text));
        }
        depth = (depth + usize::from(piece.ends_with('{'))).saturating_sub(usize::from(piece.ends_with('}')));
    }
    entries
}

fn entry<'a>(head: &'a str, text: &str) -> Option<(&'a str, &'static str)> {
    let outside_brackets = |&(at, _): &(usize, &str)| {
        let before = &head[..at];
        before.matches('[').count() == before.matches(']').count()
            && !before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#'))
    };
    let (open, _) = head.match_indices('(').find(outside_brackets)?;
    let mut before: Vec<&str> = words(&head[..open]).collect();
    let name = before.pop()?;
    let has = |code: &str, semantic: &str| code.to_lowercase().contains(semantic);
    // What it returns: the semantic after the parameters, an `out` parameter, or a struct's members.
    let structure = before
        .last()
        .and_then(|ty| text.split("struct").find(|rest| words(rest).next() == Some(ty))?.split_once('}'))
        .map_or("", |(members, _)| members);
    let out_parameters: String =
        head[open..].split(',').filter(|parameter| words(parameter).any(|word| word == "out")).collect();
    let returned = format!("{} {out_parameters} {structure}", head.rsplit(')').next()?);
    let is_called = words(text).filter(|word| *word == name).count() > 1;
    if before.iter().any(|word| word.eq_ignore_ascii_case("numthreads")) {
        (!has(head, "outputtopology")).then_some((name, "cs"))
    } else if is_called || head[..open].contains('[') && !has(head, "earlydepthstencil") {
        None
    } else if has(&returned, "sv_target") {
        Some((name, "ps"))
    } else {
        has(&returned, "sv_position").then_some((name, "vs"))
    }
}

fn open_macros(text: &str) -> IndexMap<String, bool> {
    let vocabulary = Vocabulary::of(text);
    let mut open = IndexMap::new();
    for directive in text.lines().filter_map(|line| line.trim_start().strip_prefix('#')) {
        let words: Vec<&str> = words(directive).collect();
        for pair in words.windows(2).filter(|_| ["if", "elif", "ifdef", "ifndef"].contains(&words[0])) {
            let (previous, name) = (pair[0], pair[1]);
            if name != "defined"
                && name.starts_with(|c: char| c.is_ascii_alphabetic())
                && !Vocabulary::may_define(&[&vocabulary], name)
            {
                *open.entry(name.into()).or_insert(true) &=
                    ["defined", "ifdef", "ifndef"].contains(&previous);
            }
        }
    }
    open
}
