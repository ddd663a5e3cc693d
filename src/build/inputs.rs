//! The files that one compile read or looked for in vain.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::dxc::{File, Files};
use crate::source::Sources;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inputs(Vec<Input>);

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Input {
    name: String,
    state: State,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum State {
    Missing,
    Unreadable,
    Text(Digest),
    /// The same file as an earlier input, which matters to `#pragma once`.
    Alias(usize),
}

impl Inputs {
    pub(super) fn observe<'a>(names: impl IntoIterator<Item = &'a str>, sources: &Sources) -> Self {
        let mut identities = Vec::new();
        let input = |name: &str| {
            let state = match &sources.lookup(name).found {
                Ok(None) => State::Missing,
                Err(_) => State::Unreadable,
                Ok(Some(source)) => identities
                    .iter()
                    .position(|seen| *seen == source.identity)
                    .map(State::Alias)
                    .unwrap_or_else(|| {
                        identities.push(source.identity);
                        State::Text(source.digest)
                    }),
            };
            Input { name: name.into(), state }
        };
        Self(names.into_iter().map(input).collect())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|input| input.name.as_str())
    }

    /// The files as they were, given each text by its first name and its hash.
    pub(super) fn files(&self, text: impl Fn(&str, Digest) -> Option<String>) -> Option<Files> {
        let (mut files, mut distinct) = (Files::new(), Vec::new());
        for Input { name, state } in &self.0 {
            let file = match *state {
                State::Missing | State::Unreadable => continue,
                State::Alias(identity) => files.get(*distinct.get(identity)?)?.clone(),
                State::Text(digest) => {
                    distinct.push(name);
                    File { identity: distinct.len() - 1, text: text(name, digest)? }
                }
            };
            files.insert(name.clone(), file);
        }
        Some(files)
    }

    /// The first way in which the files now differ, if any.
    pub(super) fn change(&self, sources: &Sources) -> Option<String> {
        let current = Self::observe(self.names(), sources);
        let (then, now) = self.0.iter().zip(&current.0).find(|(then, now)| then != now)?;
        let verb = match (&then.state, &now.state) {
            (State::Missing, _) => "appeared",
            (_, State::Missing) => "vanished",
            _ => "changed",
        };
        Some(format!("{} {verb}", now.name.trim_start_matches("./")))
    }
}
