//! Statements.

use super::{Frame, Local, Machine, Value};
use crate::import::unreal::cpp::syntax::{Action, Expr, Statement};

pub(super) enum Flow<'a> {
    Next,
    Break,
    Continue,
    Return(Value<'a>),
}

impl<'a> Machine<'a> {
    pub(super) fn execute_all(&mut self, statements: &'a [Statement], frame: &mut Frame<'a>) -> Flow<'a> {
        let outer = frame.locals.len();
        let mut flows = statements.iter().map(|statement| {
            frame.place.line = frame.first_line + statement.line;
            let flow = self.step(|machine| machine.execute(&statement.action, frame));
            flow.unwrap_or_else(|| {
                self.give_up(frame, "the calls are nested too deeply");
                Flow::Return(Value::unknown("the calls are nested too deeply"))
            })
        });
        let flow = flows.find(|flow| !matches!(flow, Flow::Next)).unwrap_or(Flow::Next);
        frame.locals.truncate(outer);
        flow
    }

    /// Passes over code that may have changed any local.
    pub(super) fn give_up(&mut self, frame: &mut Frame<'a>, reason: &str) {
        frame.locals.iter_mut().for_each(|local| local.forget(reason));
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
                let value = Value::Type(self.look_up(ty, frame));
                frame.locals.push(Local { name, ty: None, is_const: true, value });
            }
            Action::Do(Expr::Unread(_)) | Action::Unread => {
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
                    value.as_ref().map_or(Value::Int(0), |value| self.evaluate(value, frame)),
                );
            }
            Action::Break => return Flow::Break,
            Action::Continue => return Flow::Continue,
        }
        Flow::Next
    }

    fn repeat(
        &mut self,
        condition: &'a Expr,
        body: &'a [Statement],
        step: Option<&'a Expr>,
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
        subject: &'a Expr,
        cases: &'a [(Option<Expr>, Vec<Statement>)],
        frame: &mut Frame<'a>,
    ) -> Flow<'a> {
        let subject = self.evaluate(subject, frame);
        let matches = |(label, _): &'a (Option<Expr>, _)| {
            label.as_ref().is_some_and(|label| {
                let label = self.evaluate(label, frame);
                let is_equal = self.operate("==", [subject.clone(), label]);
                self.decide(&is_equal, frame.place)
            })
        };
        let first = cases.iter().position(matches).or(cases.iter().position(|(label, _)| label.is_none()));
        let mut flows =
            cases.iter().skip(first.unwrap_or(cases.len())).map(|(_, body)| self.execute_all(body, frame));
        flows
            .find(|flow| !matches!(flow, Flow::Next))
            .filter(|flow| !matches!(flow, Flow::Break))
            .unwrap_or(Flow::Next)
    }
}
