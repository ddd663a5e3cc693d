//! The branches between a function's blocks.

use rustc_hash::FxHashMap;

use crate::spirv::ir::{Function, Id, Module};

/// A function's control-flow graph. A block is named by its position in [`Function::blocks`].
pub struct ControlFlow {
    positions: FxHashMap<Id, usize>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl ControlFlow {
    pub fn new(module: &Module, function: &Function) -> Self {
        let count = function.blocks.len();
        let mut graph = Self {
            positions: function.blocks.iter().map(|block| module.label(*block)).zip(0..).collect(),
            successors: vec![Vec::new(); count],
            predecessors: vec![Vec::new(); count],
        };
        for (from, &block) in function.blocks.iter().enumerate() {
            let Some(terminator) = module.terminator(block) else { continue };
            for id in module.ids(terminator) {
                if let Some(to) = graph.position(id)
                    && graph.predecessors[to].last() != Some(&from)
                {
                    graph.successors[from].push(to);
                    graph.predecessors[to].push(from);
                }
            }
        }
        graph
    }

    pub fn block_count(&self) -> usize {
        self.successors.len()
    }

    /// The block that has this label, if it is in the function.
    pub fn position(&self, label: Id) -> Option<usize> {
        self.positions.get(&label).copied()
    }

    /// Each successor once, in the order in which the terminator names them.
    pub fn successors(&self, block: usize) -> &[usize] {
        &self.successors[block]
    }

    /// Each predecessor once, in the function's order.
    pub fn predecessors(&self, block: usize) -> &[usize] {
        &self.predecessors[block]
    }

    /// The blocks that can be reached from the entry. Each comes before its successors, except in a loop.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let mut order = Vec::new();
        let mut is_seen = vec![false; self.block_count()];
        let mut path = Vec::new();
        if let Some(entry_is_seen) = is_seen.first_mut() {
            *entry_is_seen = true;
            path.push((0, self.successors[0].iter()));
        }
        while let Some((block, successors)) = path.last_mut() {
            match successors.find(|successor| !is_seen[**successor]) {
                Some(&successor) => {
                    is_seen[successor] = true;
                    path.push((successor, self.successors[successor].iter()));
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
