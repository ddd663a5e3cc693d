//! Runs `ShouldCompilePermutation` and `ModifyCompilationEnvironment` for every combination that can matter.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::run::{CppValue, EngineObject, Entity, Interpreter, Remark, Setting, Trace};
use super::tree::FileLine;
use crate::permutation::{Dimension, Space};

const MAX_COMBINATIONS: u32 = 1 << 18;

/// What the two functions do, over all combinations.
#[derive(Default)]
pub(super) struct Behaviour {
    /// The dimensions that the two functions read.
    pub(super) space: Space,
    /// The combinations that compile, or may.
    pub(super) kept: Vec<u32>,
    /// Each setting with its text, and the combinations that have it.
    pub(super) settings: IndexMap<(Setting, Rc<str>), Vec<u32>>,
    pub(super) remarks: IndexSet<Remark>,
}

/// `dimensions` has an entry for each of the interpreter's axes. `place` is in a file that sees the class.
pub(super) fn of<'a>(
    interpreter: &mut Interpreter<'a>,
    class: &Entity<'a>,
    dimensions: &[Option<Dimension>],
    place: FileLine,
) -> Behaviour {
    // A function that is not found is the engine's, or is in a missing base class, which is reported elsewhere.
    let mut function = |name| {
        Some(interpreter.member(class, name, place.file)).filter(|function| !function.symbols.is_empty())
    };
    let functions = [function("ShouldCompilePermutation"), function("ModifyCompilationEnvironment")];
    let read = |interpreter: &Interpreter| -> Vec<usize> {
        (0..dimensions.len()).filter(|&at| interpreter.axes[at].was_read).collect()
    };
    // Only the dimensions that the functions read are enumerated. When a run reads another, it starts again.
    'again: loop {
        let axes = read(interpreter);
        let space = Space::try_from(axes.iter().filter_map(|&at| dimensions[at].clone()).collect::<Vec<_>>());
        let Some(space) = space.ok().filter(|space| space.size() <= MAX_COMBINATIONS) else {
            return Behaviour::refused(
                place,
                &format!("they read more than {MAX_COMBINATIONS} combinations"),
            );
        };
        let mut behaviour = Behaviour { space, ..Behaviour::default() };
        for id in 0..behaviour.space.size() {
            for (dimension, &at) in axes.iter().enumerate() {
                interpreter.axes[at].choice = behaviour.space.choice(id, dimension);
            }
            if behaviour.run(interpreter, &functions, id).is_none() {
                return Behaviour::refused(place, "they take too many steps");
            }
            if interpreter.axes.iter().filter(|axis| axis.was_read).count() > axes.len() {
                continue 'again;
            }
        }
        return behaviour;
    }
}

impl Behaviour {
    fn refused(place: FileLine, reason: &str) -> Self {
        let message =
            format!("ShouldCompilePermutation and ModifyCompilationEnvironment are left out: {reason}");
        Self { kept: vec![0], remarks: [(place, message.into())].into(), ..Self::default() }
    }

    fn run<'a>(
        &mut self,
        interpreter: &mut Interpreter<'a>,
        [should_compile, modify]: &[Option<Entity<'a>>; 2],
        id: u32,
    ) -> Option<()> {
        let parameters = || CppValue::Engine(EngineObject::Parameters);
        if let Some(should_compile) = should_compile {
            let place = should_compile.symbols[0].place;
            let paths = interpreter.explore(|interpreter| {
                let result = interpreter.call(should_compile, &mut [parameters()], place);
                interpreter.decide(&result, place)
            })?;
            let traces = || paths.iter().map(|(_, trace)| trace);
            self.remarks.extend(traces().flat_map(|trace| trace.skipped.iter().cloned()));
            if paths.iter().all(|(compiles, trace)| !compiles && trace.skipped.is_empty()) {
                return Some(());
            }
            if paths.iter().any(|(compiles, _)| !compiles) {
                let doubt = |((place, reason), _): &(Remark, bool)| {
                    (*place, format!("the permutations that this may exclude are kept: {reason}").into())
                };
                self.remarks.extend(traces().flat_map(|trace| &trace.branches).map(doubt));
            }
        }
        self.kept.push(id);
        if let Some(modify) = modify {
            let place = modify.symbols[0].place;
            let paths = interpreter.explore(|interpreter| {
                interpreter.call(
                    modify,
                    &mut [parameters(), CppValue::Engine(EngineObject::Environment)],
                    place,
                )
            })?;
            self.add_settings(&paths.into_iter().map(|(_, trace)| trace).collect::<Vec<_>>(), id);
        }
        Some(())
    }

    /// Takes the settings on which all paths agree.
    fn add_settings(&mut self, traces: &[Trace], id: u32) {
        self.remarks.extend(traces.iter().flat_map(|trace| trace.skipped.iter().cloned()));
        let mut seen = IndexSet::new();
        for trace in traces {
            for (setting, assignment) in trace.settings.iter().filter(|(setting, _)| seen.insert(*setting)) {
                let differs = |other: &&Trace| {
                    other.settings.get(setting).is_none_or(|other| other.text != assignment.text)
                };
                let reason = match (&assignment.text, traces.iter().find(differs)) {
                    (Ok(text), None) => {
                        self.settings.entry((setting.clone(), text.clone())).or_default().push(id);
                        continue;
                    }
                    (Err(reason), _) => reason.clone(),
                    (_, Some(other)) => {
                        let mut branches = trace.branches.iter().zip(&other.branches);
                        let fork = branches.find(|((_, taken), (_, other))| taken != other);
                        fork.map(|(((_, reason), _), _)| reason.clone()).unwrap_or_default()
                    }
                };
                let (Setting::Define(name) | Setting::Flag(name) | Setting::Mount(name)) = setting;
                self.remarks.insert((assignment.place, format!("`{name}` is not set: {reason}").into()));
            }
        }
    }
}
