//! Walks a loop: once for each round if it is unrolled, or else once, with phis for what it may change.

use ::spirv::{LoopControl, Op};

use super::header_phis::HeaderPhis;
use super::joins::{Mark, TargetRole};
use super::summaries::LoopSummary;
use super::{Interruption, Walked, Walker};
use crate::optimise::Fallback;
use crate::optimise::input::SourceBlock;
use crate::optimise::tree::{Arm, Form, Statement};
use crate::spirv::ir::{Id, Instruction};

/// A loop that would take more work to unroll stays a loop. It keeps its hint, for the driver to decide.
const MAX_UNROLL_WORK: usize = 1_000_000;
/// A loop is walked again if a phi that was not needed has hidden a constant. Nested loops multiply that work.
const MAX_LOOP_WALKS: usize = 3;
const MAX_RETRY_DEPTH: usize = 2;

#[derive(Clone, Copy)]
struct SourceLoop<'a> {
    label: Id,
    header: SourceBlock<'a>,
    merge: Id,
    step: Id,
    control: &'a [u32],
    summary: &'a LoopSummary,
}

impl Walker<'_, '_> {
    /// Gives the label at which the path goes on, if it does.
    pub(super) fn walk_loop(
        &mut self,
        label: Id,
        header: SourceBlock,
        merge: Instruction,
    ) -> Walked<Option<Id>> {
        let [merge, step, control @ ..] = merge.operands else { return Err(Fallback::Malformed.into()) };
        let summary = self.summaries.of_loop(self.input, label, *merge, *step)?;
        let source = SourceLoop { label, header, merge: *merge, step: *step, control, summary: &summary };
        if self.try_to_unroll(source)? {
            return Ok(Some(source.merge));
        }
        // SPIRV-Tools unrolls only innermost loops. Unrolling more would make modules larger than DXC's.
        if self.unrolling > 0 {
            return Err(Interruption::CannotUnroll);
        }
        Ok(self.walk_rolled(source)?.then_some(source.merge))
    }

    /// Leaves the walker as it was if the attempt fails.
    fn try_to_unroll(&mut self, source: SourceLoop) -> Walked<bool> {
        let (Op::BranchConditional, &[condition, body, exit, ..]) = source.header.terminator.parts() else {
            return Ok(false);
        };
        if exit != source.merge {
            return Ok(false);
        }
        let (start, values, frame) = (self.mark(), self.values.clone(), self.frame);
        let (target_count, local_count, depth) = (self.targets.len(), self.locals.len(), self.depth);
        self.unrolling += 1;
        let result = self.unroll(source, condition, body);
        self.unrolling -= 1;
        self.targets.truncate(target_count);
        let Err(Interruption::CannotUnroll) = result else { return result.map(|()| true) };
        self.discard_since(start);
        self.locals.truncate(local_count);
        (self.values, self.frame, self.depth) = (values, frame, depth);
        Ok(false)
    }

    /// Forgets the code since a mark. It stays in the arenas, where nothing refers to it.
    fn discard_since(&mut self, start: Mark) {
        self.code.end_scope(start.run);
        self.statements.truncate(start.statement);
        self.interlock.take_if(|run| *run >= start.run);
    }

    /// A loop without `[unroll]` gets here too, because it goes if its test fails at once.
    fn unroll(&mut self, source: SourceLoop, condition: Id, body: Id) -> Walked {
        let is_wanted =
            source.control.first().is_some_and(|control| control & LoopControl::UNROLL.bits() != 0);
        let work_limit = self.work() + MAX_UNROLL_WORK;
        self.start_run();
        while self.walk_body(source.header)? {
            let condition = self.value(condition)?;
            match self.code.bits(condition) {
                Some(0) => return Ok(()),
                Some(_) if is_wanted && source.summary.is_counted && self.work() < work_limit => {}
                _ => break,
            }
            for (from, to) in [(body, source.step), (source.step, source.label)] {
                self.push_target(to, TargetRole::Once);
                self.follow(from)?;
                if !self.pop_target()?.is_reached_directly {
                    return Err(Interruption::CannotUnroll);
                }
            }
        }
        Err(Interruption::CannotUnroll)
    }

    /// Returns whether control goes on after the loop.
    fn walk_rolled(&mut self, source: SourceLoop) -> Walked<bool> {
        let (start, values) = (self.mark(), self.values.clone());
        let depth = self.targets.iter().filter(|target| target.role == TargetRole::Continue).count();
        let mut walks_left = if depth < MAX_RETRY_DEPTH { MAX_LOOP_WALKS } else { 1 };
        let mut phis = HeaderPhis::default();
        loop {
            let form = self.walk_one_round(source, &mut phis)?;
            let merge = self.pop_target()?;
            walks_left -= 1;
            if walks_left == 0 || !phis.has_hidden_a_constant(&self.code) {
                return self.close_construct(form, source.control, merge);
            }
            self.discard_since(start);
            self.values = values.clone();
        }
    }

    /// Leaves the target for the loop's merge on the stack.
    fn walk_one_round(&mut self, source: SourceLoop, phis: &mut HeaderPhis) -> Walked<Form> {
        let start = self.mark();
        self.push_target(source.merge, TargetRole::Break);
        self.push_target(source.label, TargetRole::BackEdge);
        let header_join = self.add_edge(self.targets.len() - 1, Default::default()).join;
        let mut back_edge = self.pop_target()?;
        self.start_run();
        let changed = self.open_phis(source.summary, header_join, phis)?;
        back_edge.edges[0] = self.values.clone();

        self.push_target(source.step, TargetRole::Continue);
        let after_header = self.code.runs.len();
        if let Some(next) = self.walk_block(source.header)? {
            self.follow(next)?;
        }
        let mut step = self.pop_target()?;
        let step_join = self.join_of(&mut step);
        let body = Arm { join: header_join, statements: self.statements.split_off(start.statement) };
        if step.edges.len() > 1
            || !matches!(body.statements.last(), Some(Statement::Jump(edge)) if edge.join == step_join)
        {
            self.code.end_scope(after_header);
        }

        self.targets.push(back_edge);
        let has_step = self.enter(step)?;
        if has_step {
            self.follow(source.step)?;
        }
        let edges = self.pop_target()?.edges;
        if edges.len() != 1 + usize::from(has_step) {
            return Err(Fallback::ControlFlow.into());
        }
        for local in changed {
            self.close_phis(start.run, edges[0].get(local), edges[edges.len() - 1].get(local))?;
        }
        Ok(Form::Loop { body, continuing: self.end_arm(step_join, start) })
    }

    /// Walks the branch that ends a loop's header or its step. Gives the label at which the loop goes on.
    pub(super) fn walk_loop_test(&mut self, condition: Id, [yes, no]: [Id; 2]) -> Walked<Option<Id>> {
        let condition = self.value(condition)?;
        let role_of = |label| self.find_target(label).map(|target| self.targets[target].role);
        let when = role_of(yes) == Some(TargetRole::Break);
        let (exit, next) = if when { (yes, no) } else { (no, yes) };
        let is_back_edge = role_of(next) == Some(TargetRole::BackEdge);
        let is_leaving = self.code.bits(condition).map(|bits| (bits != 0) == when);
        match is_leaving {
            Some(false) => return Ok(Some(next)),
            // SPIR-V demands a back edge even if it is never taken.
            Some(true) if !is_back_edge => return Ok(Some(exit)),
            _ => {}
        }
        // The loop's own two targets are the innermost.
        let target = self.find_target(exit).filter(|target| target + 2 == self.targets.len());
        let target = target
            .filter(|target| self.targets[*target].role == TargetRole::Break)
            .ok_or(Fallback::ControlFlow)?;
        let edge = self.add_edge(target, self.values.clone());
        self.statements.push(Statement::JumpIf { condition, when, edge });
        if is_leaving == Some(true) {
            self.values = self.targets[target + 1].edges[0].clone();
        } else if !is_back_edge {
            self.start_run();
        }
        Ok(Some(next))
    }
}
