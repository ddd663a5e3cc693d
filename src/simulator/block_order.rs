//! The order of blocks that lets the lanes of a wave meet again.

use ::spirv::Op;

use crate::spirv::analysis::ControlFlow;
use crate::spirv::ir::{Function, Module};

/// The blocks that can be reached, by their positions in the function.
///
/// A construct's merge block comes after all its other blocks, and a loop's continue block after its body. A wave
/// always runs the earliest block at which lanes wait, so lanes that part at a branch meet at its merge block.
pub(super) fn structured_order(module: &Module, function: &Function, graph: &ControlFlow) -> Vec<usize> {
    // The order is a reversed postorder, so what is visited first ends up last.
    let followers = |position: usize| {
        let mut followers = Vec::new();
        for instruction in module.list(&module[function.blocks[position]].body).rev().take(4) {
            match instruction.parts() {
                (Op::SelectionMerge, &[merge, ..]) => followers.extend(graph.position(merge)),
                (Op::LoopMerge, &[merge, next_round, ..]) => {
                    followers.extend(graph.position(merge).into_iter().chain(graph.position(next_round)));
                }
                _ => {}
            }
        }
        followers.extend(graph.successors(position).iter().rev());
        followers.into_iter()
    };
    let mut order = Vec::new();
    let mut is_seen = vec![false; graph.block_count()];
    is_seen[0] = true;
    let mut path = vec![(0, followers(0))];
    while let Some((block, remaining)) = path.last_mut() {
        match remaining.find(|follower| !is_seen[*follower]) {
            Some(follower) => {
                is_seen[follower] = true;
                path.push((follower, followers(follower)));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    // A merge block that no branch leads to may use values that were never defined.
    let mut is_reached = vec![false; graph.block_count()];
    for block in graph.reverse_postorder() {
        is_reached[block] = true;
    }
    order.retain(|block| is_reached[*block]);
    order.reverse();
    order
}
