//! Keeps the texts that a module was compiled from, so that the front end can be run on them after an edit.
//!
//! The texts stay on this machine: a shared cache gets no sources.

use std::collections::HashSet;
use std::sync::Mutex;

use super::inputs::Inputs;
use crate::cache::{self, Cache};
use crate::source::Sources;
use crate::{Digest, locked};

/// The hashes of the texts that this build has stored.
#[derive(Default)]
pub(super) struct History(Mutex<HashSet<Digest>>);

impl History {
    pub(super) fn keep(&self, inputs: &Inputs, sources: &Sources, cache: &Cache) {
        for file in inputs.files() {
            if locked(&self.0).insert(file.digest)
                && let Some(source) = sources.lookup(file.name).source()
            {
                // Storing the module reports a cache that cannot be written.
                let _ = cache.put(key(file.digest), &source.text);
            }
        }
    }
}

pub(super) fn kept_text(cache: &Cache, digest: Digest) -> Option<String> {
    cache.get(key(digest))
}

fn key(text: Digest) -> Digest {
    cache::key("source", &text)
}
