//! Serves DXC its files, and makes `#pragma once` hold for a file that it reaches under two names.
//!
//! DXC tells files apart by how their paths are spelled, so `lib/a.h`, `lib//a.h` and `Lib/A.h` are three files to it.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::sync::Arc;

use hassle_rs::DxcIncludeHandler;
use indexmap::{IndexMap, IndexSet};

/// A file as DXC gets it.
#[derive(Clone)]
pub(crate) struct IncludedFile {
    /// The same for every name that leads to this file.
    pub(crate) identity: usize,
    pub(crate) bytes: Arc<[u8]>,
    /// Whether DXC is already known to open it more than once, which saves a second run.
    pub(crate) is_opened_twice: bool,
}

pub(super) struct Includes<'a> {
    open: &'a mut dyn FnMut(&str) -> Option<IncludedFile>,
    /// Each name that DXC asked for in this run, and whether it found a file under it more than once.
    names: IndexMap<String, bool>,
    /// The identities of the files that DXC got in this run.
    served: IndexSet<usize>,
    /// The identities of the files whose `#pragma once` becomes an include guard.
    guarded: HashSet<usize>,
    /// A file turned out to need a guard after DXC had been given it without one.
    must_repeat: bool,
}

impl<'a> Includes<'a> {
    pub(super) fn new(open: &'a mut dyn FnMut(&str) -> Option<IncludedFile>) -> Self {
        Self {
            open,
            names: IndexMap::new(),
            served: IndexSet::new(),
            guarded: HashSet::new(),
            must_repeat: false,
        }
    }

    /// Ends a run of DXC. It gives the names that DXC asked for, with a name twice if DXC opened its file twice,
    /// or `None` if the run must be repeated with the guards that it has shown to be needed.
    pub(super) fn finish_run(&mut self) -> Option<Vec<String>> {
        self.served.clear();
        let mut names = Vec::new();
        for (name, is_repeated) in self.names.drain(..) {
            names.extend(std::iter::repeat_n(name, 1 + usize::from(is_repeated)));
        }
        (!std::mem::take(&mut self.must_repeat)).then_some(names)
    }
}

impl DxcIncludeHandler for Includes<'_> {
    fn load_source(&mut self, name: String) -> Option<String> {
        let file = (self.open)(&name);
        self.names.entry(name).and_modify(|is_repeated| *is_repeated = file.is_some()).or_default();
        let IncludedFile { identity, bytes, is_opened_twice } = file?;
        let (number, is_first_time) = self.served.insert_full(identity);
        if (is_opened_twice || !is_first_time || self.guarded.contains(&identity))
            && let Ok(text) = str::from_utf8(&bytes)
            && text.lines().any(|line| around_pragma_once(line).is_some())
        {
            self.must_repeat |= self.guarded.insert(identity) && !is_first_time;
            return Some(with_guard(text, number));
        }
        // An empty blob has no valid pointer.
        let bytes = if bytes.is_empty() { b"\n".into() } else { bytes.to_vec() };
        // SAFETY: hassle-rs takes only the pointer and the length of this string, so it can carry a root signature.
        Some(unsafe { String::from_utf8_unchecked(bytes) })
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
fn with_guard(text: &str, number: usize) -> String {
    let guard = format!("HLSLKIT_ONCE_{number}");
    let line = |line: &str| match around_pragma_once(line) {
        Some((before, after)) => format!("{before}#define {guard}{after}\n"),
        None => format!("{line}\n"),
    };
    format!("#ifndef {guard}\n#line 1\n{}\n#endif\n", text.lines().map(line).collect::<String>())
}
