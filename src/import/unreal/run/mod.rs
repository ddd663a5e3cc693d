//! Runs the C++ that configures shaders. What it cannot know stays unknown, with the reason.
//!
//! At a branch on something unknown it takes one path, and the function is run again for the other. What
//! all paths agree on is certain.

mod engine;
mod expression;
mod names;
mod statement;
mod value;

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::cpp::syntax::{CppExpr, QualifiedName};
use super::cpp::{Codebase, Symbol};
use super::tree::FileLine;
pub(super) use engine::{PROJECT, THIS_PLUGIN, is_engine_shader};
pub(super) use names::Entity;
pub(super) use value::{CppValue, EngineObject};

const MAX_DEPTH: usize = 200;
const MAX_PATHS: usize = 256;
const MAX_STEPS_PER_RUN: u64 = 1_000_000;
const MAX_STEPS: u64 = 100_000_000;

/// A message about a line. It becomes a [`Gap`](crate::import::Gap) when the shader is written.
pub(super) type Remark = (FileLine, Rc<str>);
type TemplateBindings<'a> = Vec<(&'a str, CppValue<'a>)>;

/// One dimension of the shader, with the value that it has in this run.
pub(super) struct Axis {
    pub(super) key: String,
    /// Its values by id. It is empty if they could not be worked out.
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
    pub(super) place: FileLine,
}

/// One path through a function.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) settings: IndexMap<Setting, Assignment>,
    /// Code whose effect is missing from the run.
    pub(super) skipped: Vec<Remark>,
    /// The unknown conditions that it met, each with whether it was taken as true.
    pub(super) branches: Vec<(Remark, bool)>,
}

pub(super) struct Interpreter<'a> {
    pub(super) codebase: &'a Codebase<'a>,
    pub(super) axes: Vec<Axis>,
    /// The file and the first and last line of each declaration that was used.
    pub(super) touched: IndexSet<(usize, usize, usize)>,
    names: HashMap<*const QualifiedName, Rc<Entity<'a>>>,
    trace: Trace,
    /// Whether to take each of the first unknown branches in this run.
    script: Vec<bool>,
    depth: usize,
    steps: u64,
    step_limit: u64,
}

/// Where code runs.
pub(super) struct Frame<'a> {
    scope: &'a str,
    place: FileLine,
    /// The line that statements count from.
    first_line: usize,
    /// Template parameters.
    bindings: TemplateBindings<'a>,
    locals: Vec<Local<'a>>,
}

struct Local<'a> {
    name: &'a str,
    ty: Option<&'a QualifiedName>,
    is_const: bool,
    value: CppValue<'a>,
}

impl<'a> Frame<'a> {
    /// The frame for the code of a symbol that was reached through `owner`.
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

    fn local(&mut self, name: &QualifiedName) -> Option<&mut Local<'a>> {
        let [(word, _)] = &name.words[..] else { return None };
        self.locals.iter_mut().rev().find(|local| local.name == word)
    }

    /// A local or a template parameter.
    fn bound(&self, word: &str) -> Option<&CppValue<'a>> {
        let locals = self.locals.iter().rev().map(|local| (local.name, &local.value));
        let bindings = self.bindings.iter().rev().map(|(name, value)| (*name, value));
        locals.chain(bindings).find(|(name, _)| *name == word).map(|(_, value)| value)
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(codebase: &'a Codebase<'a>) -> Self {
        let (axes, touched, names, trace, script) = Default::default();
        Self {
            codebase,
            axes,
            touched,
            names,
            trace,
            script,
            depth: 0,
            steps: 0,
            step_limit: MAX_STEPS_PER_RUN,
        }
    }

    /// Runs `work` once for each path through its unknown branches. `None` if a path does not end.
    pub(super) fn explore<T>(&mut self, work: impl Fn(&mut Self) -> T) -> Option<Vec<(T, Trace)>> {
        let (mut paths, mut scripts) = (Vec::new(), VecDeque::from([Vec::new()]));
        while let Some(script) = scripts.pop_front() {
            (self.script, self.trace) = (script, Trace::default());
            self.step_limit = MAX_STEPS.min(self.steps + MAX_STEPS_PER_RUN);
            let result = work(self);
            let has_ended = !self.is_out_of_steps();
            self.step_limit = self.steps + MAX_STEPS_PER_RUN;
            let mut trace = has_ended.then(|| std::mem::take(&mut self.trace))?;
            for (at, ((place, _), _)) in trace.branches.iter().enumerate().skip(self.script.len()) {
                if paths.len() + scripts.len() >= MAX_PATHS {
                    trace.skipped.push((*place, "too many unknown conditions to follow them all".into()));
                    break;
                }
                scripts.push_back(
                    trace.branches[..at].iter().map(|(_, is_taken)| *is_taken).chain([true]).collect(),
                );
            }
            paths.push((result, trace));
        }
        Some(paths)
    }

    /// The value of an expression outside any function, unless it turns on an unknown condition.
    pub(super) fn certain_value(&mut self, expr: &'a CppExpr, frame: &mut Frame<'a>) -> CppValue<'a> {
        self.certainly(|interpreter| interpreter.evaluate(expr, frame))
    }

    pub(super) fn certainly(&mut self, work: impl FnOnce(&mut Self) -> CppValue<'a>) -> CppValue<'a> {
        self.trace = Trace::default();
        let value = work(self);
        let branches = self.trace.branches.iter().map(|(remark, _)| remark);
        branches
            .chain(&self.trace.skipped)
            .next()
            .map_or(value, |(_, reason)| CppValue::Unknown(reason.clone()))
    }

    /// Whether a value counts as true in this run.
    pub(super) fn decide(&mut self, value: &CppValue, place: FileLine) -> bool {
        value.truth().unwrap_or_else(|| {
            let is_taken = self.script.get(self.trace.branches.len()) == Some(&true);
            self.trace.branches.push(((place, value.why_unknown()), is_taken));
            is_taken
        })
    }

    fn is_out_of_steps(&self) -> bool {
        self.steps > self.step_limit
    }

    /// Does one step of work, unless the limit on depth or on steps is reached. Every recursion passes through here.
    pub(super) fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.is_out_of_steps() {
            return None;
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }

    /// Records that the result depends on a symbol, so that doubts about its lines are reported.
    pub(super) fn touch(&mut self, symbol: &Symbol) {
        self.touched.insert((symbol.place.file, symbol.place.line, symbol.last_line));
    }

    fn skip(&mut self, place: FileLine, message: impl Into<Rc<str>>) {
        self.trace.skipped.push((place, message.into()));
    }

    fn set(&mut self, setting: Setting, value: &CppValue, place: FileLine) {
        let text = value.spelled().ok_or_else(|| value.why_unknown());
        self.trace.settings.insert(setting, Assignment { text, place });
    }
}
