//! Finds where each local variable is needed for the last time, so that later joins need not look at it.
//!
//! Without this, a switch of many cases would get a phi with that many operands for each case's own variables.

use ::spirv::{Op, StorageClass};

use crate::spirv::ir::{Function, Id, InstructionHandle, Module, NO_ID};

pub(super) struct Lifetimes {
    /// Indexed by id. A variable that has no end here is taken to live for as long as its function does.
    ends: Vec<Option<InstructionHandle>>,
    is_temporary: Vec<bool>,
}

impl Lifetimes {
    pub(super) fn new(module: &Module) -> Self {
        let bound = module.id_bound() as usize;
        let mut lifetimes = Self { ends: vec![None; bound], is_temporary: vec![false; bound] };
        let mut variables = vec![NO_ID; bound];
        for function in module.functions() {
            // In a single block nothing is joined.
            if function.blocks.len() > 1 && is_in_order(module, function) {
                lifetimes.add_function(module, function, &mut variables);
            }
        }
        lifetimes
    }

    /// `variables` gives the local that each pointer points into.
    fn add_function(&mut self, module: &Module, function: &Function, variables: &mut [Id]) {
        let mut loop_end = None;
        for &block in &function.blocks {
            loop_end = loop_end.max(end_of_loop(module, &module[block].body));
            for instruction in module.list(&module[block].body) {
                if module.storage_class(instruction.result) == Some(StorageClass::Function) {
                    let name = module.name(instruction.result);
                    self.is_temporary[instruction.result as usize] =
                        name.starts_with("param.var.") || name.starts_with("temp.var.");
                    variables[instruction.result as usize] = instruction.result;
                }
                // A word that is no id can only make a variable live longer.
                for &word in instruction.operands {
                    let Some(&variable) = variables.get(word as usize).filter(|variable| **variable != NO_ID)
                    else {
                        continue;
                    };
                    // The next round of a loop may read what this one has stored.
                    let round_end = loop_end.filter(|_| !self.is_temporary(variable));
                    let end = &mut self.ends[variable as usize];
                    *end = (*end).max(Some(instruction.handle)).max(round_end);
                }
                if let (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, &[base, ..]) =
                    instruction.parts()
                {
                    variables[instruction.result as usize] =
                        variables.get(base as usize).copied().unwrap_or(NO_ID);
                }
            }
        }
    }

    /// Whether DXC made the variable for one expression, which writes it before it reads it.
    pub(super) fn is_temporary(&self, variable: Id) -> bool {
        self.is_temporary.get(variable as usize) == Some(&true)
    }

    /// Whether nothing reads a variable's value once control has reached a label of its function.
    pub(super) fn is_dead_at(&self, variable: Id, label: InstructionHandle) -> bool {
        matches!(self.ends.get(variable as usize), Some(Some(end)) if *end <= label)
    }
}

/// The label of the merge, if the block is a loop's header.
fn end_of_loop(module: &Module, body: &[InstructionHandle]) -> Option<InstructionHandle> {
    match module.list(body).nth_back(1)?.parts() {
        (Op::LoopMerge, &[merge, ..]) => Some(module.definition(merge)?.handle),
        _ => None,
    }
}

/// Whether every branch leads forwards, but for those from inside a loop to its header. DXC writes blocks so.
fn is_in_order(module: &Module, function: &Function) -> bool {
    let mut open_loops = Vec::new();
    for &block in &function.blocks {
        let label = module[block].label;
        while open_loops.pop_if(|(_, end)| *end <= label).is_some() {}
        open_loops.extend(end_of_loop(module, &module[block].body).map(|end| (label, end)));
        let Some(terminator) = module.terminator(block) else { return false };
        for position in module.id_positions(terminator) {
            if let Some(next) = module.definition(terminator.operands[position])
                && next.op == Op::Label
                && next.handle <= label
                && open_loops.last().is_none_or(|(header, _)| *header != next.handle)
            {
                return false;
            }
        }
    }
    true
}
