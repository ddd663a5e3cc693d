//! The checks that need no expected result.

use super::{BufferResult, Execution};
use crate::gpu::poison;
use crate::harness::bind::Component;
use crate::harness::{Case, Contents, FailureKind, Problem};

impl Execution {
    /// The checks are in the order that reports the likeliest cause first.
    pub(crate) fn check_soundness(&self, case: &Case) -> Result<(), Problem> {
        let buffers: Vec<BufferResult> =
            case.buffers.keys().filter_map(|name| self.buffer(case, name)).collect();
        for buffer in &buffers {
            buffer.check_margin()?;
        }
        for buffer in &buffers {
            match case.buffers[buffer.name].contents {
                Contents::Output => buffer.check_written()?,
                Contents::Fill(_) => {}
                _ if case.expect.contains_key(buffer.name) => {}
                _ => buffer.check_unchanged()?,
            }
        }
        for buffer in &buffers {
            if !case.nondeterministic && !case.expect.get(buffer.name).is_some_and(|expect| expect.unordered)
            {
                buffer.check_repeatable()?;
            }
        }
        Ok(())
    }
}

impl BufferResult<'_> {
    /// Whether a number differs between two states of the buffer. All NaNs count as equal.
    pub(super) fn differs(&self, left: &[u8], right: &[u8], index: usize) -> bool {
        let is_nan = |bytes| self.layout.number(bytes, index).as_f64().is_nan();
        self.layout.bits(left, index) != self.layout.bits(right, index) && !(is_nan(left) && is_nan(right))
    }

    fn check_margin(&self) -> Result<(), Problem> {
        let first_stray = |run: usize| {
            self.runs[run][self.margin_start..].iter().position(|byte| *byte != poison(run, self.resource))
        };
        let Some(offset) = [0, 1].into_iter().filter_map(first_stray).min() else { return Ok(()) };
        let (name, stride) = (self.name, self.layout.stride);
        Err(Problem::new(
            FailureKind::Overrun,
            format!(
                "the kernel wrote past the end of `{name}`, which has {} elements, first at {name}[{}]",
                self.margin_start / stride,
                (self.margin_start + offset) / stride
            ),
        ))
    }

    fn check_written(&self) -> Result<(), Problem> {
        if self.runs_agree() {
            return Ok(());
        }
        let is_unwritten = |index| {
            let Component { offset, storage } = self.layout.component(index);
            let holds_poison = |run: usize| {
                self.runs[run][offset..][..storage.size()]
                    .iter()
                    .all(|byte| *byte == poison(run, self.resource))
            };
            holds_poison(0) && holds_poison(1)
        };
        let verb = "were never written; if that is meant, give it a `fill`";
        self.reject_numbers(FailureKind::Unwritten, verb, is_unwritten, |_| String::new())
    }

    fn check_unchanged(&self) -> Result<(), Problem> {
        for after in self.runs {
            self.reject_numbers(
                FailureKind::InputChanged,
                "changed, though it is an input; if that is meant, give it an `expect`",
                |index| self.differs(self.start, after, index),
                |index| {
                    format!(
                        ": was {}, is {}",
                        self.layout.number(self.start, index),
                        self.layout.number(after, index)
                    )
                },
            )?;
        }
        Ok(())
    }

    fn check_repeatable(&self) -> Result<(), Problem> {
        if self.runs_agree() {
            return Ok(());
        }
        let [first, second] = self.runs;
        self.reject_numbers(
            FailureKind::Nondeterministic,
            "differ between two runs: a race, or a read of an output or past an input's end",
            |index| self.differs(first, second, index),
            |index| {
                format!(": {}, then {}", self.layout.number(first, index), self.layout.number(second, index))
            },
        )
    }
}
