//! The files that one compile read or looked for in vain.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::source::{Lookup, Position, Sources};
use crate::{Digest, hlsl};

/// In the order in which DXC asked for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inputs(Vec<Input>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Input {
    name: String,
    /// Whether an argument names it as a file to copy, so that it is not read as text.
    is_binary: bool,
    content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Content {
    Missing,
    Unreadable,
    Hashed(Digest),
    /// The same file as the input at this index, which matters to `#pragma once`.
    SameAs(usize),
}

/// An input that exists.
pub(super) struct InputFile<'a> {
    pub(super) name: &'a str,
    pub(super) digest: Digest,
    /// The same for every name that leads to this file.
    pub(super) identity: usize,
    pub(super) is_opened_twice: bool,
}

impl Input {
    fn lookup(&self, sources: &Sources) -> Arc<Lookup> {
        if self.is_binary { sources.lookup_binary(&self.name) } else { sources.lookup(&self.name) }
    }
}

impl Inputs {
    /// Looks up text files by the names that DXC asked for.
    pub(super) fn observe(names: impl IntoIterator<Item = String>, sources: &Sources) -> Self {
        Self::default().with(names.into_iter().map(|name| (name, false)), sources)
    }

    /// These inputs and more, each with whether it is binary.
    pub(super) fn with(&self, more: impl IntoIterator<Item = (String, bool)>, sources: &Sources) -> Self {
        let mut inputs = self.0.clone();
        for (name, is_binary) in more {
            inputs.push(Input { name, is_binary, content: Content::Missing });
        }
        let contents = current_contents(&inputs, sources);
        for (input, content) in inputs.iter_mut().zip(contents).skip(self.0.len()) {
            input.content = content;
        }
        Self(inputs)
    }

    /// These inputs and those of `other`.
    pub(super) fn joined(&self, other: &Self, sources: &Sources) -> Self {
        self.with(other.0.iter().map(|input| (input.name.clone(), input.is_binary)), sources)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|input| input.name.as_str())
    }

    pub(super) fn files(&self) -> Vec<InputFile<'_>> {
        let mut is_opened_twice = vec![false; self.0.len()];
        for input in &self.0 {
            if let Content::SameAs(first) = input.content {
                is_opened_twice[first] = true;
            }
        }
        let mut files = Vec::new();
        for (index, input) in self.0.iter().enumerate() {
            let identity = if let Content::SameAs(first) = input.content { first } else { index };
            if let Content::Hashed(digest) = self.0[identity].content {
                let is_opened_twice = is_opened_twice[identity];
                files.push(InputFile { name: &input.name, digest, identity, is_opened_twice });
            }
        }
        files
    }

    /// The first declaration of a global of this name in these files, for what has a name and no line.
    pub(super) fn find_declaration(&self, name: &str, sources: &Sources) -> Option<Position> {
        self.names().find_map(|file| {
            let found = hlsl::find_global(&sources.lookup(file).source()?.text, name)?;
            Some(Position { file: file.into(), line: found.line, column: found.column })
        })
    }

    /// Why the first file that exists and cannot be used cannot be.
    pub(super) fn read_error(&self, sources: &Sources) -> Option<String> {
        let unreadable = self.0.iter().find(|input| input.content == Content::Unreadable)?;
        unreadable.lookup(sources).found.as_ref().err().map(ToString::to_string)
    }

    /// The first way in which the files now differ, if any.
    pub(super) fn change(&self, sources: &Sources) -> Option<String> {
        let current = current_contents(&self.0, sources);
        let (input, now) = self.0.iter().zip(current).find(|(input, now)| input.content != *now)?;
        let verb = match (input.content, now) {
            (Content::Missing, _) => "appeared",
            (_, Content::Missing) => "vanished",
            _ => "changed",
        };
        Some(format!("{} {verb}", input.name.trim_start_matches("./")))
    }
}

fn current_contents(inputs: &[Input], sources: &Sources) -> Vec<Content> {
    let mut first_index = FxHashMap::default();
    let mut contents = Vec::with_capacity(inputs.len());
    for (index, input) in inputs.iter().enumerate() {
        contents.push(match &input.lookup(sources).found {
            Ok(None) => Content::Missing,
            Err(_) => Content::Unreadable,
            Ok(Some(source)) => match *first_index.entry(source.identity).or_insert(index) {
                first if first == index => Content::Hashed(source.digest),
                first => Content::SameAs(first),
            },
        });
    }
    contents
}
