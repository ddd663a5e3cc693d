//! Which blocks every path from the entry must pass, by the algorithm of Cooper, Harvey and Kennedy.

use std::ops::Range;

use super::ControlFlow;

/// A function's dominator tree. Blocks are named as in [`ControlFlow`].
pub struct Dominators {
    /// For each block, the numbers of its subtree in a preorder walk. An unreachable block has none.
    subtrees: Vec<Range<usize>>,
}

impl Dominators {
    pub fn new(graph: &ControlFlow) -> Self {
        let order = graph.reverse_postorder();
        let parents = immediate_dominators(graph, &order);

        // A block comes after its parent in `order`, so the tree can be numbered without walking it.
        let mut sizes = vec![1; order.len()];
        for rank in (1..order.len()).rev() {
            sizes[parents[rank]] += sizes[rank];
        }
        let mut subtrees = vec![0..0; graph.block_count()];
        let mut next_free = vec![0; order.len()];
        for (rank, &block) in order.iter().enumerate() {
            let start = next_free[parents[rank]];
            next_free[parents[rank]] += sizes[rank];
            next_free[rank] = start + 1;
            subtrees[block] = start..start + sizes[rank];
        }
        Self { subtrees }
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        !self.subtrees[block].is_empty()
    }

    /// Whether `block` is reachable, and only through `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        self.is_reachable(block) && self.subtrees[dominator].contains(&self.subtrees[block].start)
    }
}

/// Each block's parent in the tree. Both are given by their rank in `order`, and the entry is its own parent.
fn immediate_dominators(graph: &ControlFlow, order: &[usize]) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut ranks = vec![None; graph.block_count()];
    for (rank, &block) in order.iter().enumerate() {
        ranks[block] = Some(rank);
    }
    let mut parents: Vec<usize> = (0..order.len()).map(|rank| if rank == 0 { 0 } else { UNKNOWN }).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (rank, &block) in order.iter().enumerate().skip(1) {
            let mut parent = UNKNOWN;
            for &predecessor in graph.predecessors(block) {
                if let Some(other) = ranks[predecessor]
                    && parents[other] != UNKNOWN
                {
                    parent = if parent == UNKNOWN { other } else { common_ancestor(&parents, parent, other) };
                }
            }
            has_changed |= std::mem::replace(&mut parents[rank], parent) != parent;
        }
    }
    parents
}

fn common_ancestor(parents: &[usize], mut left: usize, mut right: usize) -> usize {
    while left != right {
        if left > right {
            left = parents[left];
        } else {
            right = parents[right];
        }
    }
    left
}
