//! Serves includes inside a worker. The parent reads the files, so that all workers see the same text.

use std::collections::{HashMap, HashSet};

use hassle_rs::DxcIncludeHandler;
use indexmap::IndexSet;

use super::worker::{File, Reply};
use crate::process::Parent;

/// What a worker keeps from one compile to the next.
#[derive(Default)]
pub(super) struct Known {
    files: HashMap<String, Option<File>>,
    /// Files with `#pragma once` that were reached under two names, which DXC takes for two files.
    guarded: HashSet<usize>,
}

pub(super) struct Includes<'a> {
    parent: &'a mut Parent,
    known: &'a mut Known,
    pub(super) asked: IndexSet<String>,
    served: HashSet<usize>,
    /// A file turned out to need a guard after DXC had been given it without one.
    pub(super) must_repeat: bool,
}

impl<'a> Includes<'a> {
    pub(super) fn new(parent: &'a mut Parent, known: &'a mut Known) -> Self {
        Self { parent, known, asked: IndexSet::new(), served: HashSet::new(), must_repeat: false }
    }
}

impl DxcIncludeHandler for Includes<'_> {
    fn load_source(&mut self, name: String) -> Option<String> {
        let is_new_name = self.asked.insert(name.clone());
        let fetch = |name: &String| {
            self.parent.send(&Reply::Need(name.clone())).and_then(|()| self.parent.receive()).ok().flatten()
        };
        let File { identity, text } = self.known.files.entry(name).or_insert_with_key(fetch).as_ref()?;
        if !self.served.insert(*identity)
            && is_new_name
            && text.lines().find_map(around_pragma_once).is_some()
        {
            self.must_repeat |= self.known.guarded.insert(*identity);
        }
        Some(match self.known.guarded.contains(identity) {
            true => with_guard(text, *identity),
            // An empty blob has no valid pointer.
            false if text.is_empty() => "\n".into(),
            false => text.clone(),
        })
    }
}

/// What stands before and after the pragma, if this line has it.
fn around_pragma_once(line: &str) -> Option<(&str, &str)> {
    let directive = || {
        let (before, rest) = line.split_once('#')?;
        Some((before, rest.trim_start().strip_prefix("pragma")?.trim_start().strip_prefix("once")?))
    };
    let (before, after) = directive().or_else(|| line.split_once("_Pragma(\"once\")"))?;
    let is_alone = (before.trim().is_empty() || before.trim_end().ends_with("*/"))
        && after.trim_start().chars().next().is_none_or(|next| "/;".contains(next));
    is_alone.then_some((before, after))
}

/// Turns `#pragma once` into an include guard, and keeps the line numbers.
fn with_guard(text: &str, identity: usize) -> String {
    let guard = format!("HLSLKIT_ONCE_{identity}");
    let line = |line: &str| match around_pragma_once(line) {
        Some((before, after)) => format!("{before}#define {guard}{after}\n"),
        None => format!("{line}\n"),
    };
    format!("#ifndef {guard}\n#line 1\n{}\n#endif\n", text.lines().map(line).collect::<String>())
}
