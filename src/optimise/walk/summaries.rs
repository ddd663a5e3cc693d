//! What must be known of a loop before it is walked: what it may store to, and whether it can be unrolled.

use std::collections::BTreeMap;
use std::rc::Rc;

use ::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::MAX_DEPTH;
use crate::optimise::Fallback;
use crate::optimise::input::SourceModule;
use crate::spirv::ir::{Id, Instruction, InstructionHandle, Module};

/// A set of a composite's members. The last bit stands for all that have no bit of their own.
#[derive(Clone, Copy, Default)]
pub(super) struct Members(u128);

impl Members {
    pub(super) const ALL: Self = Self(u128::MAX);

    pub(super) fn only(index: u32) -> Self {
        Self(1 << index.min(u128::BITS - 1))
    }

    pub(super) fn has(self, index: u32) -> bool {
        self.0 & Self::only(index).0 != 0
    }
}

/// Variables and parameters, each with the members that are stored to.
type WrittenMembers = BTreeMap<Id, Members>;

pub(super) struct LoopSummary {
    pub(super) written: WrittenMembers,
    /// Whether it adds to an integer until that passes a bound, and has no other way out or round.
    ///
    /// SPIRV-Tools unrolls no other loop, and unrolling more would make modules larger than DXC's.
    pub(super) is_counted: bool,
}

#[derive(Default)]
pub(super) struct Summaries {
    /// By the label of the header.
    loops: FxHashMap<Id, Rc<LoopSummary>>,
    functions: FxHashMap<Id, Rc<WrittenMembers>>,
}

impl Summaries {
    pub(super) fn of_loop(
        &mut self,
        input: &SourceModule,
        header: Id,
        merge: Id,
        step: Id,
    ) -> Result<Rc<LoopSummary>, Fallback> {
        if let Some(summary) = self.loops.get(&header) {
            return Ok(summary.clone());
        }
        let module = input.module;
        let counter = counter(module, input.block(header)?.terminator);
        let mut summary = LoopSummary { written: WrittenMembers::new(), is_counted: counter.is_some() };
        let mut seen = FxHashSet::from_iter([header, merge]);
        let mut pending = vec![header];
        while let Some(label) = pending.pop() {
            let block = input.block(label)?;
            self.add_block(input, block.body, &mut summary.written, 0)?;
            for instruction in module.list(block.body) {
                if let (Op::Store, &[pointer, value]) = instruction.parts()
                    && Some(pointer) == counter
                {
                    summary.is_counted &= matches!(module.parts_of(value).0, Op::IAdd | Op::ISub);
                }
            }
            summary.is_counted &=
                matches!(block.terminator.op, Op::Branch | Op::BranchConditional | Op::Switch);
            for next in module.ids(block.terminator).filter(|id| module.parts_of(*id).0 == Op::Label) {
                if seen.insert(next) {
                    pending.push(next);
                } else if next == step || next == merge && label != header {
                    summary.is_counted = false;
                }
            }
        }
        summary.written.retain(|variable, _| !input.lifetimes.is_temporary(*variable));
        Ok(self.loops.entry(header).or_insert(Rc::new(summary)).clone())
    }

    /// Leaves out the function's own locals.
    fn of_function(
        &mut self,
        input: &SourceModule,
        id: Id,
        depth: usize,
    ) -> Result<Rc<WrittenMembers>, Fallback> {
        if let Some(written) = self.functions.get(&id) {
            return Ok(written.clone());
        }
        if depth > MAX_DEPTH {
            return Err(Fallback::TooDeep);
        }
        let mut written = WrittenMembers::new();
        for &block in &input.function(id)?.blocks {
            self.add_block(input, &input.module[block].body, &mut written, depth)?;
        }
        written.retain(|variable, _| input.module.storage_class(*variable) != Some(StorageClass::Function));
        Ok(self.functions.entry(id).or_insert(Rc::new(written)).clone())
    }

    fn add_block(
        &mut self,
        input: &SourceModule,
        body: &[InstructionHandle],
        written: &mut WrittenMembers,
        depth: usize,
    ) -> Result<(), Fallback> {
        let module = input.module;
        for instruction in module.list(body) {
            match instruction.parts() {
                (Op::Store, &[pointer, ..]) => add_store(module, pointer, Members::ALL, written),
                (Op::FunctionCall, [function, arguments @ ..]) => {
                    let parameters = &input.function(*function)?.parameters;
                    for (&variable, &members) in self.of_function(input, *function, depth + 1)?.iter() {
                        let position =
                            module.list(parameters).position(|parameter| parameter.result == variable);
                        let argument = position.and_then(|position| arguments.get(position));
                        add_store(module, *argument.unwrap_or(&variable), members, written);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The variable that a loop's test compares with a bound.
fn counter(module: &Module, test: Instruction) -> Option<Id> {
    let (Op::BranchConditional, &[condition, ..]) = test.parts() else { return None };
    let (comparison, &[left, _]) = module.parts_of(condition) else { return None };
    let (Op::Load, &[variable]) = module.parts_of(left) else { return None };
    (Op::UGreaterThan..=Op::SLessThanEqual).contains(&comparison).then_some(variable)
}

fn add_store(module: &Module, mut pointer: Id, mut members: Members, written: &mut WrittenMembers) {
    let Some(mut definition) = module.definition(pointer) else { return };
    while let (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, [base, indices @ ..]) =
        definition.parts()
    {
        if let Some(&first) = indices.first() {
            members = module.constant(first).map_or(Members::ALL, Members::only);
        }
        // A base is defined before its user, so this loop ends even in a damaged module.
        let Some(earlier) = module.definition(*base).filter(|base| base.handle < definition.handle) else {
            return;
        };
        (pointer, definition) = (*base, earlier);
    }
    let is_local =
        matches!(module.storage_class(pointer), Some(StorageClass::Function | StorageClass::Private));
    if is_local || definition.op == Op::FunctionParameter {
        written.entry(pointer).or_default().0 |= members.0;
    }
}
