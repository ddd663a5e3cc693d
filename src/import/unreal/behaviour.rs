//! Runs `ShouldCompilePermutation` and `ModifyCompilationEnvironment` for every combination that can matter.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::run::{Entity, Machine, Object, Remark, Setting, Trace, Value};
use super::tree::Place;
use crate::permutation::{Dimension, Space};

const MAX_COMBINATIONS: u32 = 1 << 18;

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

/// `dimensions` has an entry for each of the machine's axes. `place` is in a file that sees the class.
pub(super) fn of<'a>(
    machine: &mut Machine<'a>,
    class: &Entity<'a>,
    dimensions: &[Option<Dimension>],
    place: Place,
) -> Behaviour {
    // One that is not found is the engine's, or in a base whose absence is already told.
    let mut function =
        |name| Some(machine.member(class, name, place.file)).filter(|function| !function.symbols.is_empty());
    let functions = [function("ShouldCompilePermutation"), function("ModifyCompilationEnvironment")];
    let read = |machine: &Machine| -> Vec<usize> {
        (0..dimensions.len()).filter(|&at| machine.axes[at].was_read).collect()
    };
    'again: loop {
        let axes = read(machine);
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
                machine.axes[at].choice = behaviour.space.choice(id, dimension);
            }
            if behaviour.run(machine, &functions, id).is_none() {
                return Behaviour::refused(place, "they take too many steps");
            }
            if machine.axes.iter().filter(|axis| axis.was_read).count() > axes.len() {
                continue 'again;
            }
        }
        return behaviour;
    }
}

impl Behaviour {
    fn refused(place: Place, reason: &str) -> Self {
        let message =
            format!("ShouldCompilePermutation and ModifyCompilationEnvironment are left out: {reason}");
        Self { kept: vec![0], remarks: [(place, message.into())].into(), ..Self::default() }
    }

    fn run<'a>(
        &mut self,
        machine: &mut Machine<'a>,
        [should, modify]: &[Option<Entity<'a>>; 2],
        id: u32,
    ) -> Option<()> {
        let parameters = || Value::Engine(Object::Parameters);
        if let Some(should) = should {
            let place = should.symbols[0].place;
            let ways = machine.explore(|machine| {
                let result = machine.call(should, &mut [parameters()], place);
                machine.decide(&result, place)
            })?;
            let traces = || ways.iter().map(|(_, trace)| trace);
            self.remarks.extend(traces().flat_map(|trace| trace.skipped.iter().cloned()));
            if ways.iter().all(|(compiles, trace)| !compiles && trace.skipped.is_empty()) {
                return Some(());
            }
            if ways.iter().any(|(compiles, _)| !compiles) {
                let doubt = |((place, reason), _): &(Remark, bool)| {
                    (*place, format!("the permutations that this may exclude are kept: {reason}").into())
                };
                self.remarks.extend(traces().flat_map(|trace| &trace.branches).map(doubt));
            }
        }
        self.kept.push(id);
        if let Some(modify) = modify {
            let place = modify.symbols[0].place;
            let ways = machine.explore(|machine| {
                machine.call(modify, &mut [parameters(), Value::Engine(Object::Environment)], place)
            })?;
            self.add_settings(&ways.into_iter().map(|(_, trace)| trace).collect::<Vec<_>>(), id);
        }
        Some(())
    }

    /// Takes the settings on which all ways agree.
    fn add_settings(&mut self, traces: &[Trace], id: u32) {
        self.remarks.extend(traces.iter().flat_map(|trace| trace.skipped.iter().cloned()));
        let mut seen = IndexSet::new();
        for trace in traces {
            for (setting, own) in trace.settings.iter().filter(|(setting, _)| seen.insert(*setting)) {
                let differs =
                    |other: &&Trace| other.settings.get(setting).is_none_or(|other| other.text != own.text);
                let reason = match (&own.text, traces.iter().find(differs)) {
                    (Ok(text), None) => {
                        self.settings.entry((setting.clone(), text.clone())).or_default().push(id);
                        continue;
                    }
                    (Err(reason), _) => reason.clone(),
                    (_, Some(other)) => {
                        let mut branches = trace.branches.iter().zip(&other.branches);
                        let parting = branches.find(|((_, own), (_, other))| own != other);
                        parting.map(|(((_, reason), _), _)| reason.clone()).unwrap_or_default()
                    }
                };
                let (Setting::Define(name) | Setting::Flag(name) | Setting::Mount(name)) = setting;
                self.remarks.insert((own.place, format!("`{name}` is not set: {reason}").into()));
            }
        }
    }
}
