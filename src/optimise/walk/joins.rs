//! Jumps, and the places where they meet. A join makes phis only for the values that differ.

use super::snapshot::Snapshot;
use super::{Interruption, Walked, Walker};
use crate::optimise::Fallback;
use crate::optimise::input::ValueHints;
use crate::optimise::tree::{Arm, Construct, Form, JoinEdge, JoinIndex, RunIndex, Statement};
use crate::spirv::ir::{Id, NO_ID};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TargetRole {
    /// The end of an `if`, or the case that the current one may fall into. Only the end of an arm leads there.
    ArmEnd,
    /// The end of a loop or of a switch.
    Break,
    Continue,
    BackEdge,
    /// The end of a call, of a switch on a constant, or of one round of an unrolled loop. If anything jumps there
    /// from inside a construct, the code is wrapped in a switch with only a default, and the jump is a break.
    Once,
}

/// How much had been written when a construct began.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) statement: usize,
    pub(super) run: RunIndex,
}

pub(super) struct JumpTarget {
    /// The front end's label for it.
    label: Id,
    pub(super) role: TargetRole,
    /// A `Once` has neither of these until it has an edge, because most never do.
    join: Option<JoinIndex>,
    start: Option<Mark>,
    /// The locals at each jump to it.
    pub(super) edges: Vec<Snapshot>,
    /// Whether control simply ran into this `Once`, with no jump.
    pub(super) is_reached_directly: bool,
    /// Whether a return has broken out to it.
    has_returns: bool,
}

impl JumpTarget {
    fn is_unused_once(&self) -> bool {
        self.role == TargetRole::Once && self.edges.is_empty()
    }
}

impl Walker<'_, '_> {
    pub(super) fn mark(&self) -> Mark {
        Mark { statement: self.statements.len(), run: self.code.runs.len() }
    }

    pub(super) fn start_run(&mut self) {
        self.statements.push(Statement::Run(self.code.start_run()));
    }

    /// Takes out the statements since a mark, and puts their values out of scope.
    pub(super) fn end_arm(&mut self, join: JoinIndex, start: Mark) -> Arm {
        self.code.end_scope(start.run);
        Arm { join, statements: self.statements.split_off(start.statement) }
    }

    pub(super) fn push_target(&mut self, label: Id, role: TargetRole) {
        let start = (role != TargetRole::Once).then(|| self.mark());
        let edges = Vec::new();
        let target = JumpTarget {
            label,
            role,
            join: None,
            start,
            edges,
            is_reached_directly: false,
            has_returns: false,
        };
        self.targets.push(target);
    }

    pub(super) fn pop_target(&mut self) -> Walked<JumpTarget> {
        Ok(self.targets.pop().ok_or(Fallback::ControlFlow)?)
    }

    pub(super) fn find_target(&self, label: Id) -> Option<usize> {
        let first = self.frame.return_target + 1;
        Some(first + self.targets.get(first..)?.iter().rposition(|target| target.label == label)?)
    }

    pub(super) fn join_of(&mut self, target: &mut JumpTarget) -> JoinIndex {
        *target.join.get_or_insert_with(|| self.code.new_join())
    }

    /// Where the outermost construct began whose target has this index or a higher one. With none, it is here.
    pub(super) fn outermost_start(&self, index: usize) -> Mark {
        self.targets[index..].iter().find_map(|target| target.start).unwrap_or(self.mark())
    }

    /// Notes a way into a target.
    pub(super) fn add_edge(&mut self, index: usize, values: Snapshot) -> JoinEdge {
        if self.targets[index].start.is_none() {
            // The wrapping starts as late as it can, so that the code before it stays in scope afterwards.
            self.targets[index].start = Some(self.outermost_start(index));
        }
        let target = &mut self.targets[index];
        let join = *target.join.get_or_insert_with(|| self.code.new_join());
        target.edges.push(values);
        self.code.joins[join].edge_count += 1;
        JoinEdge { join, index: self.code.joins[join].edge_count - 1 }
    }

    /// Ends the current path with a jump to a target.
    pub(super) fn jump(&mut self, mut index: usize) -> Walked {
        let role = self.targets[index].role;
        // A `Once` that the path simply runs out of will never be wrapped, and so is not in the way.
        let passed = &self.targets[index..];
        let Some(innermost) = passed.iter().rposition(|target| !target.is_unused_once()) else {
            self.targets[index].is_reached_directly = true;
            return Ok(());
        };
        let crossed = &passed[1..=innermost];
        match crossed.iter().rposition(|target| matches!(target.role, TargetRole::Break | TargetRole::Once)) {
            Some(position) if index == self.frame.return_target => {
                index += 1 + position;
                self.targets[index].has_returns = true;
                self.flag_return();
            }
            // This is a `continue` inside a switch, in a loop that is being unrolled.
            Some(_) if role == TargetRole::Once && self.unrolling > 0 => {
                return Err(Interruption::CannotUnroll);
            }
            Some(_) if role != TargetRole::Continue => return Err(Fallback::ControlFlow.into()),
            _ if matches!(role, TargetRole::ArmEnd | TargetRole::BackEdge) && !crossed.is_empty() => {
                return Err(Fallback::ControlFlow.into());
            }
            _ => {}
        }
        let values = std::mem::take(&mut self.values);
        let edge = self.add_edge(index, values);
        self.statements.push(Statement::Jump(edge));
        Ok(())
    }

    /// Ends the innermost target, which is a `Once`. Returns whether control goes on after it.
    pub(super) fn close_once(&mut self) -> Walked<bool> {
        let target = self.pop_target()?;
        let Some(start) = target.start else { return Ok(target.is_reached_directly) };
        let join = self.code.new_join();
        let arms = vec![self.end_arm(join, start)];
        let form = Form::Switch { selector: self.code.uint(0), default: 0, cases: Vec::new(), arms };
        self.close_construct(form, &[0], target)
    }

    /// Adds a construct, and goes on at its merge. Returns whether control ever gets past that.
    pub(super) fn close_construct(
        &mut self,
        form: Form,
        control: &[u32],
        mut merge: JumpTarget,
    ) -> Walked<bool> {
        let construct = Construct { form, control: control.to_vec(), merge: self.join_of(&mut merge) };
        self.statements.push(Statement::Construct(construct));
        let has_returns = merge.has_returns;
        if !self.enter(merge)? {
            return Ok(false);
        }
        if has_returns { self.continue_returns() } else { Ok(true) }
    }

    /// Starts the code at a target, with the locals that its edges bring. Returns false if it has none.
    pub(super) fn enter(&mut self, mut target: JumpTarget) -> Walked<bool> {
        let (Some(join), Some(first)) = (target.join, target.edges.first()) else { return Ok(false) };
        self.start_run();
        if target.edges.len() == 1 {
            self.values = target.edges.swap_remove(0);
            return Ok(true);
        }
        self.values = first.clone();
        let label = self.input.module.definition(target.label).map(|label| label.handle);
        let mut incoming = Vec::new();
        for local in Snapshot::unshared_locals(&target.edges, self.locals.len()) {
            let is_own = local > self.frame.is_returning;
            if is_own
                && label.is_some_and(|label| {
                    self.input.lifetimes.is_dead_at(self.locals[local].variable(), label)
                })
            {
                self.values.set(local, NO_ID);
                continue;
            }
            if target.edges.iter().all(|edge| edge.get(local) == first.get(local)) {
                continue;
            }
            let (ty, hints) = (self.locals[local].ty, self.locals[local].hints);
            let unset = match local == self.frame.is_returning {
                true => self.code.boolean(false),
                false => self.code.undefined(ty),
            };
            incoming.clear();
            for edge in &target.edges {
                incoming.push(if edge.get(local) == NO_ID {
                    unset
                } else {
                    self.code.resolve(edge.get(local))
                });
            }
            self.instructions_walked += incoming.len();
            let value = self.merge_values(join, ty, &incoming, hints)?;
            self.values.set(local, value);
        }
        Ok(true)
    }

    fn merge_values(&mut self, join: JoinIndex, ty: Id, incoming: &[Id], hints: ValueHints) -> Walked<Id> {
        let mut defined = incoming.iter().filter(|value| !self.code.is_undefined(**value));
        let Some(&first) = defined.next() else { return Ok(incoming[0]) };
        // An undefined value may as well be the other one, provided that the other exists on its path.
        if defined.all(|value| *value == first)
            && (self.code.is_in_scope(first) || incoming.iter().all(|value| *value == first))
        {
            return Ok(first);
        }
        let Some(count) = self.code.deep_split_count(ty) else {
            return Ok(self.code.phi(join, ty, incoming, hints));
        };
        self.check_work()?;
        let (mut members, mut parts) = (Vec::with_capacity(count as usize), incoming.to_vec());
        for index in 0..count {
            for (part, &whole) in parts.iter_mut().zip(incoming) {
                *part = self.code.extract(whole, index)?;
            }
            members.push(self.merge_values(join, self.code.member_type(ty, index)?, &parts, hints)?);
        }
        Ok(self.code.construct(ty, &members)?)
    }
}
