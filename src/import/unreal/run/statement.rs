//! Executes statements.

use super::{CppValue, Frame, Interpreter, Local};
use crate::import::unreal::cpp::syntax::{Action, CppExpr, CppStatement};

pub(super) enum Flow<'a> {
    Next,
    Break,
    Continue,
    Return(CppValue<'a>),
}

impl<'a> Interpreter<'a> {
    pub(super) fn execute_all(&mut self, statements: &'a [CppStatement], frame: &mut Frame<'a>) -> Flow<'a> {
        let outer = frame.locals.len();
        let mut flow = Flow::Next;
        for statement in statements {
            frame.place.line = frame.first_line + statement.line;
            flow =
                self.step(|interpreter| interpreter.execute(&statement.action, frame)).unwrap_or_else(|| {
                    self.give_up(frame, "the calls are nested too deeply");
                    Flow::Return(CppValue::unknown("the calls are nested too deeply"))
                });
            if !matches!(flow, Flow::Next) {
                break;
            }
        }
        frame.locals.truncate(outer);
        flow
    }

    /// Reports code that cannot be followed, and makes every local unknown, since that code may have changed it.
    pub(super) fn give_up(&mut self, frame: &mut Frame<'a>, reason: &str) {
        for local in &mut frame.locals {
            local.forget(reason);
        }
        self.skip(frame.place, format!("whatever this does is left out: {reason}"));
    }

    fn execute(&mut self, action: &'a Action, frame: &mut Frame<'a>) -> Flow<'a> {
        match action {
            Action::Block(statements) => return self.execute_all(statements, frame),
            Action::Declare(variables) => {
                for variable in variables {
                    let value = self.initial_value(variable, frame);
                    frame.declare(variable, value);
                }
            }
            Action::Alias(name, ty) => {
                let value = CppValue::Type(self.look_up(ty, frame));
                frame.locals.push(Local { name, ty: None, is_const: true, value });
            }
            Action::Do(CppExpr::Unread(_)) | Action::Unread => {
                self.give_up(frame, "cannot follow this statement")
            }
            Action::Do(expr) => drop(self.evaluate(expr, frame)),
            Action::If(condition, then, otherwise) => {
                let chosen = if self.holds(condition, frame) { then } else { otherwise };
                return self.execute_all(chosen, frame);
            }
            Action::Loop(condition, body, step) => return self.repeat(condition, body, step.as_ref(), frame),
            Action::Switch(subject, cases) => return self.switch(subject, cases, frame),
            Action::Return(value) => {
                return Flow::Return(
                    value.as_ref().map_or(CppValue::Int(0), |value| self.evaluate(value, frame)),
                );
            }
            Action::Break => return Flow::Break,
            Action::Continue => return Flow::Continue,
        }
        Flow::Next
    }

    fn repeat(
        &mut self,
        condition: &'a CppExpr,
        body: &'a [CppStatement],
        step: Option<&'a CppExpr>,
        frame: &mut Frame<'a>,
    ) -> Flow<'a> {
        let place = frame.place;
        loop {
            frame.place = place;
            let value = self.evaluate(condition, frame);
            if value.truth().is_none() {
                self.give_up(frame, &value.why_unknown());
            }
            if value.truth() != Some(true) {
                return Flow::Next;
            }
            match self.execute_all(body, frame) {
                Flow::Break => return Flow::Next,
                Flow::Next | Flow::Continue => drop(step.map(|step| self.evaluate(step, frame))),
                done @ Flow::Return(_) => return done,
            }
        }
    }

    fn switch(
        &mut self,
        subject: &'a CppExpr,
        cases: &'a [(Option<CppExpr>, Vec<CppStatement>)],
        frame: &mut Frame<'a>,
    ) -> Flow<'a> {
        let subject = self.evaluate(subject, frame);
        let matches = |(label, _): &'a (Option<CppExpr>, _)| {
            label.as_ref().is_some_and(|label| {
                let label = self.evaluate(label, frame);
                let is_equal = self.operate("==", [subject.clone(), label]);
                self.decide(&is_equal, frame.place)
            })
        };
        let first = cases.iter().position(matches).or(cases.iter().position(|(label, _)| label.is_none()));
        for (_, body) in &cases[first.unwrap_or(cases.len())..] {
            match self.execute_all(body, frame) {
                Flow::Next => {}
                Flow::Break => break,
                flow => return flow,
            }
        }
        Flow::Next
    }
}
