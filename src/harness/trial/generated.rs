//! Runs the cases that a reference generates, and shrinks the first that fails.

use super::{Attempt, Trial};
use crate::harness::describe::draw::{self, ShapeStyle};
use crate::harness::{Case, Draw, FailureKind, Permutation, Problem, Reference, Storage, ValidateError};
use crate::{Digest, locked};

impl Trial<'_> {
    pub(super) fn try_generated_cases(&mut self, reference: &dyn Reference) -> Result<(), ValidateError> {
        if let Some(name) = &self.run.options.case {
            if let Some(mut draw) = Draw::named(name)
                && let Some(case) = self.generate(reference, &mut draw)
            {
                let attempt = self.attempt(&case)?;
                self.record(&case, attempt)?;
            }
            return Ok(());
        }
        let Permutation { shader, id, seed, is_thorough, group_size, .. } = self.permutation;
        let threads = group_size.iter().map(|side| *side as usize).product();
        let basic_cases = ShapeStyle::sequence(false).len();
        let earlier_failures = self.verdict.failures.len();
        for (number, style) in ShapeStyle::sequence(is_thorough).into_iter().enumerate() {
            if self.has_lost_a_worker() || self.verdict.failures.len() > earlier_failures {
                break;
            }
            let _alone = (style == ShapeStyle::Huge).then(|| locked(&self.run.huge_case));
            let seed = Storage::U64.read(&Digest::of_value(&(seed, shader.name(), id, number)).0);
            let mut draw = Draw::new(seed, style, threads, number >= basic_cases);
            let Some(mut case) = self.generate(reference, &mut draw) else { continue };
            let mut attempt = self.attempt(&case)?;
            match &attempt.result {
                // Each step would take as long as the loop that does not end.
                Err(problem) if problem.kind == FailureKind::Timeout => {}
                Err(_) if attempt.notes.execution.is_some() => {
                    (case, attempt) = self.shrink(reference, draw.choices, case, attempt)?
                }
                // Only a generated case that fails is worth a dump.
                _ => attempt.notes.execution = None,
            }
            self.record(&case, attempt)?;
        }
        Ok(())
    }

    /// An error of the reference goes into the verdict.
    fn generate(&mut self, reference: &dyn Reference, draw: &mut Draw) -> Option<Case> {
        draw.generate(reference, &self.permutation).unwrap_or_else(|error| {
            self.verdict.add(None, Problem::reference(error), self.run.options);
            None
        })
    }

    /// The simplest case that fails in the same way.
    fn shrink(
        &mut self,
        reference: &dyn Reference,
        choices: Vec<u64>,
        case: Case,
        attempt: Attempt,
    ) -> Result<(Case, Attempt), ValidateError> {
        let kind_of =
            |attempt: &Attempt| -> Option<FailureKind> { Some(attempt.result.as_ref().err()?.kind) };
        let kind = kind_of(&attempt);
        let mut smallest = (case, attempt);
        draw::shrink(choices, |candidate| -> Result<_, ValidateError> {
            let mut draw = Draw::replaying(candidate);
            let Ok(Some(case)) = draw.generate(reference, &self.permutation) else { return Ok(None) };
            let attempt = self.attempt(&case)?;
            if kind_of(&attempt) != kind {
                return Ok(None);
            }
            smallest = (case, attempt);
            Ok(Some(draw.choices))
        })?;
        Ok(smallest)
    }
}
