//! Judges what two runs of a case left in memory.

mod expectation;
mod soundness;
mod tolerance;

use std::rc::Rc;

use super::bind::{CaseBindings, ElementLayout};
use super::{Case, Contents, FailureKind, Number, Problem};
use crate::gpu::Outcome;
use crate::reflection::COUNTER;
pub(super) use expectation::{Evidence, Expected};

/// How many wrong numbers a message shows.
const SHOWN: usize = 5;

/// A case that has run.
pub(super) struct Execution {
    pub(super) bindings: Rc<CaseBindings>,
    pub(super) outcome: Outcome,
    pub(super) runner: Runner,
}

/// What ran a case.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Runner {
    Device,
    Simulator { wave_size: u32 },
}

/// One buffer, before and after the runs.
pub(super) struct BufferResult<'a> {
    name: &'a str,
    resource: usize,
    /// For an output with a counter, it ends where the counter does.
    layout: ElementLayout,
    margin_start: usize,
    is_writable: bool,
    counter: Option<Number>,
    start: &'a [u8],
    runs: [&'a [u8]; 2],
}

impl Execution {
    /// `None` if the module lacks the buffer, or if it was not read back.
    pub(super) fn buffer<'a>(&'a self, case: &Case, name: &'a str) -> Option<BufferResult<'a>> {
        let bound = self.bindings.buffers.get(name)?;
        let resource = &self.bindings.case.resources[bound.resource];
        if !resource.is_read_back {
            return None;
        }
        let counter = self.bindings.buffers.get(&format!("{COUNTER}{name}"));
        let counter = counter.map(|counter| counter.layout.number(&self.outcome[0][counter.resource], 0));
        let mut layout = bound.layout.clone();
        if let (Some(count), Contents::Output) = (counter, &case.buffers.get(name)?.contents) {
            layout.len = layout.len.min(count.as_f64() as usize);
        }
        Some(BufferResult {
            name,
            resource: bound.resource,
            layout,
            margin_start: bound.layout.size(),
            is_writable: bound.is_writable,
            counter,
            start: &resource.start,
            runs: [0, 1].map(|run| &self.outcome[run][bound.resource][..]),
        })
    }
}

impl BufferResult<'_> {
    fn runs_agree(&self) -> bool {
        self.runs[0][..self.layout.size()] == self.runs[1][..self.layout.size()]
    }

    /// Fails if any number `is_wrong`. The message is "3 of 100 numbers in `Out` …", then the first few, a line each.
    fn reject_numbers(
        &self,
        kind: FailureKind,
        verb: &str,
        is_wrong: impl Fn(usize) -> bool,
        detail: impl Fn(usize) -> String,
    ) -> Result<(), Problem> {
        let (name, count) = (self.name, self.layout.count());
        let (mut wrong, mut lines) = (0, String::new());
        for index in (0..count).filter(|index| is_wrong(*index)) {
            wrong += 1;
            if wrong <= SHOWN {
                lines += &format!("\n{}{}", self.layout.name_of_number(name, index), detail(index));
            }
        }
        if wrong == 0 {
            return Ok(());
        }
        Err(Problem::new(kind, format!("{wrong} of {count} numbers in `{name}` {verb}{lines}")))
    }
}
