//! The texts that modules were compiled from, so that the front end can be run on them after an edit.
//!
//! They stay on this machine: a shared cache gets no sources.

use std::collections::HashSet;
use std::sync::Mutex;

use super::inputs::Inputs;
use super::session::Session;
use crate::dxc::Files;
use crate::{Digest, cache, locked};

#[derive(Default)]
pub(super) struct History {
    kept: Mutex<HashSet<Digest>>,
}

impl History {
    pub(super) fn keep(&self, inputs: &Inputs, session: &Session) {
        for lookup in inputs.names().map(|name| session.sources.lookup(name)) {
            if let Some(source) = lookup.source().filter(|source| locked(&self.kept).insert(source.digest)) {
                // Storing the module will tell of a cache that cannot be written.
                let _ = session.store.local.put(key(source.digest), &source.text);
            }
        }
    }

    /// `None` if a text has left the cache.
    pub(super) fn restore(&self, inputs: &Inputs, session: &Session) -> Option<Files> {
        inputs.files(|name, digest| match session.sources.lookup(name).source() {
            Some(source) if source.digest == digest => Some(source.text.clone()),
            _ => session.store.local.get(key(digest)),
        })
    }
}

fn key(text: Digest) -> Digest {
    cache::key("source", &text)
}
