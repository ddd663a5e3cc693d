//! Judges what two runs of a case left in memory. Most of these checks need no reference.

use super::bind::Bound;
use super::compare::{compare, report};
use super::layout::Layout;
use super::{Case, Contents, FailureKind, Number, Numbers, Problem, Truth};
use crate::gpu::{Outcome, poison};
use crate::reflection::COUNTER;

/// A case that has run.
pub(super) struct Ran {
    pub(super) bound: Bound,
    pub(super) outcome: Outcome,
}

/// One buffer, before and after.
struct View<'a> {
    name: &'a str,
    index: usize,
    layout: Layout,
    /// Where the margin begins.
    end: usize,
    start: &'a [u8],
    runs: [&'a [u8]; 2],
}

impl Ran {
    fn counter(&self, name: &str) -> Option<Number> {
        let (index, layout) = self.bound.find(&format!("{COUNTER}{name}"))?;
        layout.numbers(&self.outcome[0][index]).next()
    }

    /// An output with a counter ends where its counter does.
    fn view<'a>(&'a self, case: &Case, name: &'a str) -> Option<View<'a>> {
        let (index, layout) = self.bound.find(name)?;
        let resource =
            Some(&self.bound.dispatch.resources[index]).filter(|resource| resource.is_read_back)?;
        let appended = self.counter(name).filter(|_| matches!(case.buffers[name].contents, Contents::Output));
        let len = appended.map_or(layout.len, |count| layout.len.min(count.as_f64() as usize));
        Some(View {
            name,
            index,
            end: layout.size(),
            layout: Layout { len, ..layout.clone() },
            start: &resource.start,
            runs: [0, 1].map(|run| &self.outcome[run][index][..]),
        })
    }

    /// What the first run left in a buffer.
    pub(super) fn result(&self, case: &Case, name: &str) -> Option<Numbers> {
        self.view(case, name).map(|view| view.layout.numbers(view.runs[0]).collect::<Vec<_>>().into())
    }

    /// The checks that need no reference. The likeliest cause comes first.
    pub(super) fn check_soundness(&self, case: &Case) -> Result<(), Problem> {
        let views: Vec<View> = case.buffers.keys().filter_map(|name| self.view(case, name)).collect();
        views.iter().try_for_each(View::check_margin)?;
        for view in &views {
            match case.buffers[view.name].contents {
                Contents::Output => view.check_written()?,
                Contents::Numbers(_) | Contents::Random { .. } if !case.expect.contains_key(view.name) => {
                    view.check_unchanged()?
                }
                _ => {}
            }
        }
        let has_order = |view: &&View| {
            !case.nondeterministic && !case.expect.get(view.name).is_some_and(|expect| expect.unordered)
        };
        views.iter().filter(has_order).try_for_each(View::check_repeatable)
    }

    /// `result_of` gives a buffer as another permutation leaves it.
    pub(super) fn check_expected<E: From<Problem>>(
        &self,
        case: &Case,
        mut result_of: impl FnMut(&[(String, crate::Value)], &str) -> Result<Numbers, E>,
    ) -> Result<(), E> {
        for (name, expect) in &case.expect {
            let Some(view) = self.view(case, name) else { continue };
            match (expect.counter, self.counter(name)) {
                (Some(_), None) => Err(Problem::case(format!("`{name}` has no counter in the module")))?,
                (Some(expected), Some(got)) if got != expected.into() => Err(Problem::new(
                    FailureKind::Mismatch,
                    format!("the counter of `{name}` is {got}, expected {expected}"),
                ))?,
                _ => {}
            }
            let expected = match &expect.truth {
                Some(Truth::Numbers(numbers)) => numbers.clone(),
                Some(Truth::Permutation(values)) => result_of(values, name)?,
                None => continue,
            };
            if self.counter(name).is_some() && expected.len() != view.layout.count() {
                Err(Problem::new(
                    FailureKind::Mismatch,
                    format!(
                        "`{name}` holds {} numbers up to its counter, expected {}",
                        view.layout.count(),
                        expected.len()
                    ),
                ))?;
            }
            let distinct_runs = if view.agrees() { 1 } else { 2 };
            view.runs[..distinct_runs]
                .iter()
                .try_for_each(|bytes| compare(name, &view.layout, bytes, &expected, expect))?;
        }
        Ok(())
    }
}

impl View<'_> {
    fn agrees(&self) -> bool {
        self.runs[0][..self.layout.size()] == self.runs[1][..self.layout.size()]
    }

    fn number(&self, bytes: &[u8], at: usize) -> String {
        self.layout.numbers(bytes).nth(at).map_or_else(String::new, |number| number.to_string())
    }

    fn differences<'a>(&'a self, left: &'a [u8], right: &'a [u8]) -> impl Iterator<Item = usize> {
        let is_nan = |(storage, bits): (super::Storage, u64)| storage.decode(bits).as_f64().is_nan();
        self.layout
            .bits(left)
            .zip(self.layout.bits(right))
            .enumerate()
            .filter(move |(_, (left, right))| left != right && !(is_nan(*left) && is_nan(*right)))
            .map(|(at, _)| at)
    }

    fn check_margin(&self) -> Result<(), Problem> {
        let stray =
            |run: usize| self.runs[run][self.end..].iter().position(|byte| *byte != poison(run, self.index));
        let Some(offset) = [0, 1].into_iter().filter_map(stray).min() else { return Ok(()) };
        let (name, stride) = (self.name, self.layout.stride);
        Err(Problem::new(
            FailureKind::Overrun,
            format!(
                "the kernel wrote past the end of `{name}`, which has {} elements, first at {name}[{}]",
                self.end / stride,
                (self.end + offset) / stride
            ),
        ))
    }

    fn check_written(&self) -> Result<(), Problem> {
        if self.agrees() {
            return Ok(());
        }
        let untouched = |lane: &super::layout::Lane| {
            (0..2).all(|run| {
                self.runs[run][lane.offset..][..lane.storage.size()]
                    .iter()
                    .all(|byte| *byte == poison(run, self.index))
            })
        };
        let unwritten =
            self.layout.places().enumerate().filter(|(_, lane)| untouched(lane)).map(|(at, _)| at);
        report(
            FailureKind::Unwritten,
            self.name,
            &self.layout,
            "were never written; if that is meant, give it a `fill`",
            unwritten,
            |_| String::new(),
        )
    }

    fn check_unchanged(&self) -> Result<(), Problem> {
        self.runs.iter().try_for_each(|after| {
            let detail = |at| format!(": was {}, is {}", self.number(self.start, at), self.number(after, at));
            report(
                FailureKind::InputChanged,
                self.name,
                &self.layout,
                "changed, though it is an input; if that is meant, give it an `expect`",
                self.differences(self.start, after),
                detail,
            )
        })
    }

    fn check_repeatable(&self) -> Result<(), Problem> {
        if self.agrees() {
            return Ok(());
        }
        let [first, second] = self.runs;
        let verb = "differ between two runs: a race, or a read of an output or past an input's end";
        report(
            FailureKind::Nondeterministic,
            self.name,
            &self.layout,
            verb,
            self.differences(first, second),
            |at| format!(": {}, then {}", self.number(first, at), self.number(second, at)),
        )
    }
}
