//! The instructions that the walk makes, in runs that have no branches.
//!
//! An instruction is made only if it does not fold and no equal one is at hand. Instructions that only build or
//! take apart a composite cost a device nothing, so they go into the earliest run that has their operands. One
//! of them is then valid wherever its operands are, and equal composites have equal ids.

mod combined;
mod composites;
mod constants;
mod fold;
mod memory;
mod resources;
mod vectors;

use std::hash::{BuildHasher, BuildHasherDefault};

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHasher};

use super::Fallback;
use super::input::{SourceModule, ValueHints};
use super::tree::{Join, JoinIndex, RunIndex};
use crate::spirv::ir::{Id, InstructionHandle, Module, NO_ID, Section};
use combined::CombinedPair;

/// The run that stands for everything outside functions.
const GLOBALS: RunIndex = 0;

#[derive(Default)]
pub(super) struct InstructionRun {
    pub(super) instructions: Vec<InstructionHandle>,
    /// Those of the instructions that stay whether or not their results are used.
    pub(super) effects: Vec<InstructionHandle>,
    /// Whether the run dominates the place that the walk has reached, and no construct has ended since.
    is_in_scope: bool,
}

/// What is known about an id.
#[derive(Clone, Copy, Default)]
struct Facts {
    run: u32,
    /// For a loop's phi that turned out never to change, its one value.
    replacement: Id,
    hints: ValueHints,
    is_constant: bool,
    /// For a pointer, whether every read through it gives the same value.
    is_read_only: bool,
    /// For a pointer, whether reading a member is better than reading the whole and taking it apart.
    is_read_in_parts: bool,
}

pub(super) struct NewCode<'a> {
    input: &'a SourceModule<'a>,
    /// A copy of the input, in which the new instructions are made.
    pub(super) module: Module,
    pub(super) runs: Vec<InstructionRun>,
    pub(super) joins: Vec<Join>,
    /// The stores to each variable that only the shader can read. They matter only if something reads it.
    pub(super) private_stores: FxHashMap<Id, Vec<(InstructionHandle, RunIndex)>>,
    /// The variables of the function that is being written.
    variables: Vec<Id>,
    first_run: RunIndex,
    runs_in_scope: Vec<RunIndex>,
    /// Indexed by id.
    facts: Vec<Facts>,
    /// Pure instructions by the hash of their content.
    numbering: FxHashMap<u64, Id>,
    /// The variable that holds each constant which is indexed at run time.
    constant_tables: FxHashMap<Id, Id>,
    pointer_types: FxHashMap<(u32, Id), Id>,
    /// The variables that the members of a struct or an array of resources have become.
    flattened: FxHashMap<(Id, u32), Id>,
    combined_pairs: Vec<CombinedPair>,
    /// The words of all new instructions.
    pub(super) size: usize,
}

impl<'a> NewCode<'a> {
    pub(super) fn new(input: &'a SourceModule<'a>) -> Result<Self, Fallback> {
        let mut code = Self {
            input,
            module: input.module.clone(),
            runs: vec![InstructionRun { is_in_scope: true, ..InstructionRun::default() }],
            joins: Vec::new(),
            private_stores: FxHashMap::default(),
            variables: Vec::new(),
            first_run: GLOBALS,
            runs_in_scope: Vec::new(),
            facts: vec![Facts::default(); input.module.id_bound() as usize],
            numbering: FxHashMap::default(),
            constant_tables: FxHashMap::default(),
            pointer_types: FxHashMap::default(),
            flattened: FxHashMap::default(),
            combined_pairs: Vec::new(),
            size: 0,
        };
        for global in input.module.section(Section::Globals) {
            match global.parts() {
                (Op::TypePointer, &[class, pointee]) => {
                    code.pointer_types.entry((class, pointee)).or_insert(global.result);
                }
                (Op::Variable, _) => code.describe_global_variable(global.result),
                _ => {}
            }
        }
        code.combine_samplers()?;
        Ok(code)
    }

    /// Returns the function's first run.
    pub(super) fn start_function(&mut self) -> RunIndex {
        self.numbering.clear();
        self.constant_tables.clear();
        self.end_scope(GLOBALS);
        self.first_run = self.start_run();
        self.first_run
    }

    /// Returns the function's variables.
    pub(super) fn end_function(&mut self) -> Vec<Id> {
        std::mem::take(&mut self.variables)
    }

    pub(super) fn start_run(&mut self) -> RunIndex {
        self.runs_in_scope.push(self.runs.len());
        self.runs.push(InstructionRun { is_in_scope: true, ..InstructionRun::default() });
        self.runs.len() - 1
    }

    /// Keeps later code from using the instructions of `first` and of the runs after it.
    pub(super) fn end_scope(&mut self, first: RunIndex) {
        while let Some(run) = self.runs_in_scope.pop_if(|run| *run >= first) {
            self.runs[run].is_in_scope = false;
        }
    }

    /// The run that the walk is adding to.
    pub(super) fn current_run(&self) -> RunIndex {
        self.runs_in_scope.last().copied().unwrap_or(self.first_run)
    }

    pub(super) fn new_join(&mut self) -> JoinIndex {
        self.joins.push(Join::default());
        self.joins.len() - 1
    }

    fn facts(&self, id: Id) -> Facts {
        self.facts.get(id as usize).copied().unwrap_or_default()
    }

    fn facts_mut(&mut self, id: Id) -> &mut Facts {
        if id as usize >= self.facts.len() {
            self.facts.resize(id as usize * 2, Facts::default());
        }
        &mut self.facts[id as usize]
    }

    pub(super) fn run_of(&self, value: Id) -> RunIndex {
        self.facts(value).run as RunIndex
    }

    pub(super) fn hints(&self, value: Id) -> ValueHints {
        self.facts(value).hints
    }

    pub(super) fn is_in_scope(&self, value: Id) -> bool {
        self.runs[self.run_of(value)].is_in_scope
    }

    /// The value itself, or the one that has replaced it.
    pub(super) fn resolve(&self, mut value: Id) -> Id {
        while self.facts(value).replacement != NO_ID {
            value = self.facts(value).replacement;
        }
        value
    }

    /// Makes an instruction that is in no run's list.
    fn define(
        &mut self,
        run: RunIndex,
        op: Op,
        ty: Id,
        operands: &[u32],
        hints: ValueHints,
    ) -> InstructionHandle {
        let result = if ty == NO_ID { NO_ID } else { self.module.new_id() };
        if result != NO_ID {
            *self.facts_mut(result) = Facts { run: run as u32, hints, ..Facts::default() };
        }
        self.size += operands.len() + 3;
        self.module.create(op, ty, result, operands)
    }

    fn append_to(
        &mut self,
        run: RunIndex,
        op: Op,
        ty: Id,
        operands: &[u32],
        hints: ValueHints,
    ) -> InstructionHandle {
        let handle = self.define(run, op, ty, operands, hints);
        self.runs[run].instructions.push(handle);
        handle
    }

    /// Adds an instruction that can go if it is not used, and that no other can stand for.
    pub(super) fn append(&mut self, op: Op, ty: Id, operands: &[u32], hints: ValueHints) -> Id {
        let handle = self.append_to(self.current_run(), op, ty, operands, hints);
        self.module.instruction(handle).result
    }

    /// Adds an instruction that always stays.
    pub(super) fn effect(&mut self, op: Op, ty: Id, operands: &[u32], hints: ValueHints) -> Id {
        let run = self.current_run();
        let handle = self.append_to(run, op, ty, operands, hints);
        self.runs[run].effects.push(handle);
        self.module.instruction(handle).result
    }

    /// Adds an instruction with no operands to the last run in scope that comes before `later`. Returns that run.
    pub(super) fn effect_before(&mut self, later: RunIndex, op: Op) -> RunIndex {
        let run = self.runs_in_scope.iter().copied().rfind(|run| *run < later).unwrap_or(self.first_run);
        let handle = self.append_to(run, op, NO_ID, &[], ValueHints::NONE);
        self.runs[run].effects.push(handle);
        run
    }

    /// The result of a pure instruction that belongs at the place that the walk has reached.
    pub(super) fn pure(&mut self, op: Op, ty: Id, operands: &[u32], hints: ValueHints) -> Id {
        self.pure_in(self.current_run(), op, ty, operands, hints)
    }

    fn pure_in(&mut self, run: RunIndex, op: Op, ty: Id, operands: &[u32], hints: ValueHints) -> Id {
        let key = BuildHasherDefault::<FxHasher>::default().hash_one((op, ty, hints, operands));
        if let Some(&known) = self.numbering.get(&key)
            && (self.run_of(known) == run || self.is_in_scope(known))
            && let Some(definition) = self.module.definition(known)
            && (definition.op, definition.ty, self.hints(known), definition.operands)
                == (op, ty, hints, operands)
        {
            return known;
        }
        let handle = self.append_to(run, op, ty, operands, hints);
        let result = self.module.instruction(handle).result;
        self.numbering.insert(key, result);
        result
    }

    /// The earliest run in which all these values exist.
    fn earliest_run(&self, values: &[Id]) -> RunIndex {
        values.iter().map(|value| self.run_of(*value)).fold(self.first_run, RunIndex::max)
    }

    /// The result of an instruction that costs nothing. Its first `id_count` operands are ids.
    fn hoisted(&mut self, op: Op, ty: Id, operands: &[u32], id_count: usize) -> Id {
        self.pure_in(self.earliest_run(&operands[..id_count]), op, ty, operands, ValueHints::NONE)
    }

    /// Adds a phi to the join at which the current run starts.
    pub(super) fn phi(&mut self, join: JoinIndex, ty: Id, values: &[Id], hints: ValueHints) -> Id {
        let handle = self.define(self.current_run(), Op::Phi, ty, values, hints);
        let phi = self.module.instruction(handle).result;
        self.joins[join].phis.push(phi);
        phi
    }

    /// Gives a loop's phi the value that comes along the back edge.
    pub(super) fn close_phi(&mut self, phi: Id, next: Id) {
        let Some(definition) = self.module.definition(phi) else { return };
        let (handle, first, next) =
            (definition.handle, self.resolve(definition.operands[0]), self.resolve(next));
        if next == phi || next == first || self.is_undefined(next) {
            self.facts_mut(phi).replacement = first;
        } else {
            self.module.replace(handle, Op::Phi, &[first, next]);
        }
    }

    /// Makes the instruction of a [`Statement::Stop`](super::tree::Statement::Stop).
    pub(super) fn terminator(&mut self, op: Op, operands: &[u32]) -> InstructionHandle {
        self.define(GLOBALS, op, NO_ID, operands, ValueHints::NONE)
    }
}
