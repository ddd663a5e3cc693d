//! Runs the C++ that configures shaders. What it cannot know stays unknown, with the reason.
//!
//! At a branch on something unknown it takes one way, and the function is run again for the other. What
//! all ways agree on is certain.

mod engine;
mod expression;
mod names;
mod statement;
mod value;

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::cpp::syntax::{Expr, Name};
use super::cpp::{Program, Symbol};
use super::tree::Place;
pub(super) use engine::{PROJECT, THIS_PLUGIN, is_engine_shader};
pub(super) use names::Entity;
pub(super) use value::{Object, Value};

const MAX_DEPTH: usize = 200;
const MAX_WAYS: usize = 256;
const MAX_STEPS_A_RUN: u64 = 1_000_000;
const MAX_STEPS: u64 = 100_000_000;

/// A message about a line.
pub(super) type Remark = (Place, Rc<str>);
type Bindings<'a> = Vec<(&'a str, Value<'a>)>;

/// One dimension of the shader, with the value that it has in this run.
pub(super) struct Axis {
    pub(super) key: String,
    /// Empty if they could not be worked out.
    pub(super) values: Vec<i64>,
    pub(super) choice: usize,
    pub(super) was_read: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Setting {
    Define(Rc<str>),
    Flag(Rc<str>),
    Mount(Rc<str>),
}

/// What a run gave a setting.
pub(super) struct Assignment {
    /// The text, or why it is unknown.
    pub(super) text: Result<Rc<str>, Rc<str>>,
    pub(super) place: Place,
}

/// One way through a function.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) settings: IndexMap<Setting, Assignment>,
    /// Code whose effect is missing from the run.
    pub(super) skipped: Vec<Remark>,
    /// The unknown conditions that it met, each with the way that it took.
    pub(super) branches: Vec<(Remark, bool)>,
}

pub(super) struct Machine<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) axes: Vec<Axis>,
    /// The file and the first and last line of each declaration that was used.
    pub(super) touched: IndexSet<(usize, usize, usize)>,
    names: HashMap<*const Name, Rc<Entity<'a>>>,
    trace: Trace,
    /// The ways to take at the first branches.
    script: Vec<bool>,
    depth: usize,
    steps: u64,
    step_limit: u64,
}

/// Where code runs.
pub(super) struct Frame<'a> {
    scope: &'a str,
    place: Place,
    /// The line that statements count from.
    first_line: usize,
    /// Template parameters.
    bindings: Bindings<'a>,
    locals: Vec<Local<'a>>,
}

struct Local<'a> {
    name: &'a str,
    ty: Option<&'a Name>,
    is_const: bool,
    value: Value<'a>,
}

impl<'a> Frame<'a> {
    /// For the text of a symbol that was reached through `owner`.
    pub(super) fn of(symbol: &'a Symbol, owner: Option<&Entity<'a>>) -> Self {
        let bindings = owner.map(|owner| owner.bindings.clone()).unwrap_or_default();
        Self {
            scope: symbol.scope(),
            place: symbol.place,
            first_line: symbol.place.line,
            bindings,
            locals: Vec::new(),
        }
    }

    fn local(&mut self, name: &Name) -> Option<&mut Local<'a>> {
        let [(word, _)] = &name.words[..] else { return None };
        self.locals.iter_mut().rev().find(|local| local.name == word)
    }

    /// A local or a template parameter.
    fn bound(&self, word: &str) -> Option<&Value<'a>> {
        let locals = self.locals.iter().rev().map(|local| (local.name, &local.value));
        let bindings = self.bindings.iter().rev().map(|(name, value)| (*name, value));
        locals.chain(bindings).find(|(name, _)| *name == word).map(|(_, value)| value)
    }
}

impl<'a> Machine<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        let (axes, touched, names, trace, script) = Default::default();
        Self { program, axes, touched, names, trace, script, depth: 0, steps: 0, step_limit: MAX_STEPS_A_RUN }
    }

    /// Runs `work` once for each way through its unknown branches. `None` if one way does not end.
    pub(super) fn explore<T>(&mut self, work: impl Fn(&mut Self) -> T) -> Option<Vec<(T, Trace)>> {
        let (mut ways, mut scripts) = (Vec::new(), VecDeque::from([Vec::new()]));
        while let Some(script) = scripts.pop_front() {
            (self.script, self.trace) = (script, Trace::default());
            self.step_limit = MAX_STEPS.min(self.steps + MAX_STEPS_A_RUN);
            let result = work(self);
            let has_ended = !self.is_spent();
            self.step_limit = self.steps + MAX_STEPS_A_RUN;
            let mut trace = has_ended.then(|| std::mem::take(&mut self.trace))?;
            for (at, ((place, _), _)) in trace.branches.iter().enumerate().skip(self.script.len()) {
                if ways.len() + scripts.len() >= MAX_WAYS {
                    trace.skipped.push((*place, "too many unknown conditions to follow them all".into()));
                    break;
                }
                scripts.push_back(trace.branches[..at].iter().map(|(_, way)| *way).chain([true]).collect());
            }
            ways.push((result, trace));
        }
        Some(ways)
    }

    /// The value of an expression outside any function, unless it turns on an unknown condition.
    pub(super) fn certain_value(&mut self, expr: &'a Expr, frame: &mut Frame<'a>) -> Value<'a> {
        self.certainly(|machine| machine.evaluate(expr, frame))
    }

    pub(super) fn certainly(&mut self, work: impl FnOnce(&mut Self) -> Value<'a>) -> Value<'a> {
        self.trace = Trace::default();
        let value = work(self);
        let branches = self.trace.branches.iter().map(|(remark, _)| remark);
        branches.chain(&self.trace.skipped).next().map_or(value, |(_, reason)| Value::Unknown(reason.clone()))
    }

    /// Whether a value counts as true in this run.
    pub(super) fn decide(&mut self, value: &Value, place: Place) -> bool {
        value.truth().unwrap_or_else(|| {
            let way = self.script.get(self.trace.branches.len()) == Some(&true);
            self.trace.branches.push(((place, value.why_unknown()), way));
            way
        })
    }

    fn is_spent(&self) -> bool {
        self.steps > self.step_limit
    }

    /// Does one step of work, unless it is too deep or too late. Every recursion passes through here.
    pub(super) fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.is_spent() {
            return None;
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }

    pub(super) fn touch(&mut self, symbol: &Symbol) {
        self.touched.insert((symbol.place.file, symbol.place.line, symbol.last_line));
    }

    fn skip(&mut self, place: Place, message: impl Into<Rc<str>>) {
        self.trace.skipped.push((place, message.into()));
    }

    fn set(&mut self, setting: Setting, value: &Value, place: Place) {
        let text = value.spelled().ok_or_else(|| value.why_unknown());
        self.trace.settings.insert(setting, Assignment { text, place });
    }
}
