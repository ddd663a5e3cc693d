//! Remembers the code that DXC has reported on in this build.
//!
//! A text with the same code will need its original files for the messages, so DXC is spared the pruned ones.
//! This only saves time: the original files are always right.

use std::collections::VecDeque;
use std::sync::Mutex;

use memchr::memmem;

use crate::locked;
use crate::source::Message;

/// Each excerpt costs a search of every later text.
const MAX_EXCERPTS: usize = 16;
/// A line as short as `}` is in every text, so the lines before it are added.
const MIN_EXCERPT_BYTES: usize = 24;

#[derive(Default)]
pub(super) struct NoisyLines(Mutex<VecDeque<String>>);

impl NoisyLines {
    /// Takes note of a message about `text`. One without a line stands for any text.
    pub(super) fn add(&self, text: &str, message: &Message) {
        // Of a template and the code that instantiates it, the later one is to blame.
        let positions =
            [message].into_iter().chain(&message.related).filter_map(|part| part.position.as_ref());
        let line = positions.map(|position| position.line).max().unwrap_or(0);
        let end: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
        let before = &text.as_bytes()[..end.saturating_sub(MIN_EXCERPT_BYTES)];
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let mut excerpts = locked(&self.0);
        excerpts.push_front(text[start..end].into());
        excerpts.truncate(MAX_EXCERPTS);
    }

    pub(super) fn are_in(&self, text: &str) -> bool {
        let excerpts = locked(&self.0).clone();
        excerpts.iter().any(|excerpt| memmem::find(text.as_bytes(), excerpt.as_bytes()).is_some())
    }
}
