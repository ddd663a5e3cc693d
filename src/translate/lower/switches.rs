//! Rewrites the switches that naga misreads or WGSL lacks: a case that shares the default, and falling through.
//!
//! Phis stay as they are. naga stores a phi's value at the end of the block that it names, which is still right.

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::rewrite;
use crate::reflection::Scalar;
use crate::spirv::analysis::ControlFlow;
use crate::spirv::ir::{Builder, Change, Id, Module, NumberType};
use crate::translate::locate;
use crate::translate::refusal::{Unsupported, refuse};

const END_EACH_CASE: &str = "end each `case` with `break`, and repeat the code that it shares";

/// A switch in which some case falls through.
struct FallingSwitch {
    /// The labels of its cases, each before the one that it falls into.
    cases: Vec<Id>,
    merge: Id,
}

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    if !module.code().any(|instruction| matches!(instruction.parts(), (Op::Switch, [_, _, _, ..]))) {
        return Ok(());
    }
    let falling = falling_switches(module)?;
    // For each case of those, this has the block that tests whether to enter it.
    let mut tests = FxHashMap::default();
    rewrite(module, |builder, instruction| match instruction.parts() {
        (Op::Branch, [case]) if let Some(&test) = tests.get(case) => {
            Ok(builder.with_operands(instruction, &[test]))
        }
        (Op::BranchConditional, [_, yes, no, ..]) if tests.contains_key(yes) || tests.contains_key(no) => {
            refuse("a `case` that falls through under a condition", END_EACH_CASE)
        }
        (Op::Switch, &[selector, default, ref pairs @ ..]) => {
            if builder.number_type_of(selector)?.scalar.size() != 4 {
                return refuse("a `switch` on a number that is not of 32 bits", "cast the number to `uint`");
            }
            let mut pairs = pairs.as_chunks::<2>().0.to_vec();
            pairs.retain(|[_, target]| *target != default);
            let Some(switch) = falling.get(&builder.current_label()) else {
                return Ok(builder
                    .with_operands(instruction, &[&[selector, default], pairs.as_flattened()].concat()));
            };
            let labels = switch.emit_as_tests(builder, selector, default, &pairs)?;
            tests.extend(switch.cases.iter().copied().zip(labels));
            Ok(Change::Remove)
        }
        _ => Ok(Change::Keep),
    })
}

impl FallingSwitch {
    /// Emits `switch (0) { default: if (first <= 0) case 0; if (first <= 1) case 1; … }`, where `first` is the
    /// position of the selected case. `pairs` have a literal and a label. It gives the label of each test.
    fn emit_as_tests(
        &self,
        builder: &mut Builder,
        selector: Id,
        default: Id,
        pairs: &[[u32; 2]],
    ) -> Result<Vec<Id>, Unsupported> {
        let position_of =
            |label: Id| self.cases.iter().position(|case| *case == label).unwrap_or(self.cases.len()) as u32;
        let labels: Vec<Id> = (0..=self.cases.len()).map(|_| builder.new_id()).collect();
        let zero = builder.uint(0);
        builder.emit_statement(Op::Switch, &[zero, labels[0]]);
        builder.start_block(labels[0]);
        let selector = builder.bitcast(selector, Scalar::U32)?;
        let mut first = builder.uint(position_of(default));
        for &[literal, case] in pairs {
            let (literal, position) = (builder.uint(literal), builder.uint(position_of(case)));
            let is_selected = builder.compute(Op::IEqual, NumberType::BOOL, &[selector, literal]);
            first = builder.compute(Op::Select, NumberType::UINT, &[is_selected, position, first]);
        }
        for (position, (&case, &next)) in (0..).zip(self.cases.iter().zip(&labels[1..])) {
            let position = builder.uint(position);
            let enters = builder.compute(Op::ULessThanEqual, NumberType::BOOL, &[first, position]);
            builder.emit_statement(Op::SelectionMerge, &[next, 0]);
            builder.emit_statement(Op::BranchConditional, &[enters, case, next]);
            builder.start_block(next);
        }
        builder.emit_statement(Op::Branch, &[self.merge]);
        Ok(labels)
    }
}

/// The switches that fall through, by the labels of the blocks that they end.
fn falling_switches(module: &Module) -> Result<FxHashMap<Id, FallingSwitch>, Unsupported> {
    let mut switches = FxHashMap::default();
    for function in module.functions() {
        let graph = ControlFlow::new(module, function);
        for (header, &block) in function.blocks.iter().enumerate() {
            let mut backwards = module.list(&module[block].body).rev();
            if let (Some(switch), Some(merge)) = (backwards.next(), backwards.next())
                && let (Op::Switch, (Op::SelectionMerge, &[merge, ..])) = (switch.op, merge.parts())
                && let Some(merge_position) = graph.position(merge)
                && let Some(order) = falling_order(&graph, header, merge_position)
                    .map_err(|refusal| refusal.at(locate::instruction(module, switch.handle)))?
            {
                let cases = order.into_iter().map(|case| module.label(function.blocks[case])).collect();
                switches.insert(module.label(block), FallingSwitch { cases, merge });
            }
        }
    }
    Ok(switches)
}

/// The cases of a switch, each before the one that it falls into. `None` if none falls through.
fn falling_order(
    graph: &ControlFlow,
    header: usize,
    merge: usize,
) -> Result<Option<Vec<usize>>, Unsupported> {
    let inside = header + 1..merge;
    let cases: indexmap::IndexSet<usize> =
        graph.successors(header).iter().copied().filter(|case| *case != merge).collect();
    let mut falls_into = FxHashMap::default();
    for &case in &cases {
        let (mut pending, mut seen) = (vec![case], FxHashSet::from_iter([case]));
        while let Some(block) = pending.pop() {
            for &next in graph.successors(block).iter().filter(|next| seen.insert(**next)) {
                if cases.contains(&next) {
                    falls_into.insert(case, next);
                } else if inside.contains(&next) {
                    pending.push(next);
                }
            }
        }
    }
    if falls_into.is_empty() {
        return Ok(None);
    }
    let fallen_into: FxHashSet<usize> = falls_into.values().copied().collect();
    let mut order = Vec::new();
    for &start in cases.iter().filter(|case| !fallen_into.contains(case)) {
        order.extend(
            std::iter::successors(Some(start), |case| falls_into.get(case).copied()).take(cases.len()),
        );
    }
    if order.len() != cases.len() || !cases.iter().all(|case| inside.contains(case)) {
        return refuse("a `switch` whose cases do not fall through in one order", END_EACH_CASE);
    }
    Ok(Some(order))
}
