//! Follows the front end's blocks, and walks its `if`s and switches. A branch on a constant walks one side.

use ::spirv::Op;

use super::joins::TargetRole;
use super::snapshot::Snapshot;
use super::{Interruption, MAX_DEPTH, Walked, Walker};
use crate::optimise::Fallback;
use crate::optimise::input::SourceBlock;
use crate::optimise::tree::{Arm, Form, Statement};
use crate::spirv::eval;
use crate::spirv::grammar::is_block_terminator;
use crate::spirv::ir::{Id, Instruction, NO_ID};

impl Walker<'_, '_> {
    /// Walks from a label until every path has jumped to a target or stopped.
    pub(super) fn follow(&mut self, label: Id) -> Walked {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Fallback::TooDeep.into());
        }
        let mut next = Some(label);
        while let Some(label) = next {
            if let Some(target) = self.find_target(label) {
                self.jump(target)?;
                break;
            }
            let block = self.input.block(label)?;
            next = match block.merge {
                Some(merge) if merge.op == Op::LoopMerge => self.walk_loop(label, block, merge)?,
                _ => self.walk_block(block)?,
            };
        }
        self.depth -= 1;
        Ok(())
    }

    /// Gives the label at which the path goes on, if it does.
    pub(super) fn walk_block(&mut self, block: SourceBlock) -> Walked<Option<Id>> {
        if self.walk_body(block)? { self.walk_terminator(block) } else { Ok(None) }
    }

    /// Returns whether control reaches the block's terminator.
    pub(super) fn walk_body(&mut self, block: SourceBlock) -> Walked<bool> {
        self.instructions_walked += block.body.len() + 1;
        for instruction in self.input.module.list(block.body) {
            self.check_work()?;
            if instruction.op != Op::FunctionCall {
                self.walk_instruction(instruction)?;
            } else if !self.walk_call(instruction)? {
                return Ok(false);
            }
        }
        self.check_work()?;
        Ok(true)
    }

    fn walk_terminator(&mut self, block: SourceBlock) -> Walked<Option<Id>> {
        let selection =
            block.merge.filter(|merge| merge.op == Op::SelectionMerge).map(|merge| merge.operands);
        match (block.terminator.parts(), selection) {
            ((Op::Branch, &[label]), _) => Ok(Some(label)),
            ((Op::BranchConditional, &[condition, yes, no, ..]), Some(&[merge, control])) => {
                let condition = self.value(condition)?;
                if let Some(bits) = self.code.bits(condition) {
                    return Ok(Some(if bits != 0 { yes } else { no }));
                }
                let walk_arm = |walker: &mut Self, is_taken| walker.follow(if is_taken { yes } else { no });
                Ok(self.walk_if(condition, merge, control, walk_arm)?.then_some(merge))
            }
            ((Op::BranchConditional, &[condition, yes, no, ..]), _) => {
                self.walk_loop_test(condition, [yes, no])
            }
            ((Op::Switch, _), Some(&[merge, control])) => {
                Ok(self.walk_switch(block.terminator, merge, control)?.then_some(merge))
            }
            ((Op::Return | Op::ReturnValue, value), _) => {
                self.walk_return(value.first().copied()).map(|()| None)
            }
            ((op, _), _) if is_block_terminator(op) && op != Op::Switch => {
                let mut operands = Vec::new();
                self.translate_operands(block.terminator, 0, &mut operands)?;
                self.stop(op, &operands).map(|()| None)
            }
            _ => Err(Fallback::ControlFlow.into()),
        }
    }

    /// Ends the invocation.
    pub(super) fn stop(&mut self, op: Op, operands: &[u32]) -> Walked {
        if self.unrolling > 0 {
            return Err(Interruption::CannotUnroll);
        }
        // Every path through a loop's step has to reach its back edge.
        if self.targets.iter().any(|target| target.role == TargetRole::BackEdge) {
            return Err(Fallback::ControlFlow.into());
        }
        self.statements.push(Statement::Stop(self.code.terminator(op, operands)));
        Ok(())
    }

    /// `walk_arm` is called with true and then with false. Returns whether control goes on after the `if`.
    pub(super) fn walk_if(
        &mut self,
        condition: Id,
        merge: Id,
        control: u32,
        walk_arm: impl Fn(&mut Self, bool) -> Walked,
    ) -> Walked<bool> {
        self.push_target(merge, TargetRole::ArmEnd);
        let arm = |walker: &mut Self, is_taken| -> Walked<Arm> {
            let (join, start) = (walker.code.new_join(), walker.mark());
            walker.start_run();
            walk_arm(walker, is_taken)?;
            Ok(walker.end_arm(join, start))
        };
        let before = self.values.clone();
        let taken = arm(self, true)?;
        self.values = before;
        let arms = [taken, arm(self, false)?];
        let merge = self.pop_target()?;
        self.close_construct(Form::If { condition, arms }, &[control], merge)
    }

    /// Returns whether control goes on after the switch.
    fn walk_switch(&mut self, switch: Instruction, merge: Id, control: u32) -> Walked<bool> {
        let (selector, default) = (self.value(switch.operands[0])?, switch.operands[1]);
        let scalar = self.code.module.scalar_type(self.code.module.type_of(selector));
        let width = eval::width(scalar.ok_or(Fallback::Malformed)?);
        let cases = switch.operands[2..].chunks_exact(width.div_ceil(32) as usize + 1);
        let cases: Vec<(&Id, &[u32])> = cases.filter_map(<[u32]>::split_last).collect();
        let Some(bits) = self.code.bits(selector) else {
            return self.walk_cases(selector, default, &cases, merge, control);
        };
        let mut chosen = default;
        for (&label, literal) in cases {
            let value = literal.iter().rev().fold(0, |high, low| high << 32 | u64::from(*low));
            if value & eval::low_bits(width) == bits {
                chosen = label;
            }
        }
        self.push_target(merge, TargetRole::Once);
        self.follow(chosen)?;
        self.close_once()
    }

    fn walk_cases(
        &mut self,
        selector: Id,
        default: Id,
        cases: &[(&Id, &[u32])],
        merge: Id,
        control: u32,
    ) -> Walked<bool> {
        // A case can fall only into the one whose block comes next.
        let module = self.input.module;
        let position = |label: &Id| module.definition(*label).map(|definition| definition.handle);
        let mut labels: Vec<Id> = cases.iter().map(|(label, _)| **label).chain([default]).collect();
        labels.sort_by_key(position);
        labels.dedup();
        let arm_of = |label: Id| labels.partition_point(|earlier| position(earlier) < position(&label));

        self.push_target(merge, TargetRole::Break);
        let before = self.values.clone();
        let mut arms = Vec::with_capacity(labels.len());
        self.push_case(labels[0], &before);
        for (index, &label) in labels.iter().enumerate() {
            let mut case = self.pop_target()?;
            let (join, start) = (self.join_of(&mut case), self.mark());
            self.enter(case)?;
            if let Some(&next) = labels.get(index + 1) {
                // The way to the merge is a break, even if the merge is also the default.
                self.push_case(if next == merge { NO_ID } else { next }, &before);
            }
            self.follow(label)?;
            arms.push(self.end_arm(join, start));
        }
        let cases = cases.iter().map(|(label, literal)| (literal.to_vec(), arm_of(**label))).collect();
        let merge = self.pop_target()?;
        self.close_construct(
            Form::Switch { selector, default: arm_of(default), cases, arms },
            &[control],
            merge,
        )
    }

    fn push_case(&mut self, label: Id, values: &Snapshot) {
        self.push_target(label, TargetRole::ArmEnd);
        self.add_edge(self.targets.len() - 1, values.clone());
    }
}
