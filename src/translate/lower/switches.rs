//! Rewrites the switches that naga misreads or WGSL lacks: a case that shares the default, and falling through.
//!
//! Phis stay as they are. naga stores a phi's value at the end of the block that it names, which is still right.

use std::collections::{HashMap, HashSet};

use ::spirv::Op;
use indexmap::IndexMap;

use super::editor::{BOOL, Change, Editor, Id, Inst, UINT};
use super::{Unsupported, refuse};

/// Each block's place in the module, and the blocks that it may go to.
struct Blocks(IndexMap<Id, Vec<Id>>);

pub(super) fn lower(editor: &mut Editor) -> Result<(), Unsupported> {
    if !editor.code.iter().any(|inst| inst.op == Op::Switch && inst.operands.len() > 2) {
        return Ok(());
    }
    let blocks = Blocks::of(&editor.code);
    let mut chains = HashMap::new();
    let (mut block, mut merge) = (0, 0);
    for inst in &editor.code {
        match inst.parts() {
            (Op::Label, &[label]) => block = label,
            (Op::SelectionMerge, &[label, _]) => merge = label,
            (Op::Switch, _) => chains.extend(blocks.chain(block, merge)?.map(|cases| (block, cases))),
            _ => {}
        }
    }
    // The block that tests whether to enter a case, by the case.
    let mut tests = HashMap::new();
    editor.rewrite(|editor, inst| {
        match inst.parts() {
            (Op::Label, &[label]) => block = label,
            (Op::SelectionMerge, &[label, _]) => merge = label,
            (Op::Branch, [case]) if let Some(test) = tests.get(case) => editor.put(Op::Branch, &[*test]),
            (Op::BranchConditional, [_, targets @ ..])
                if targets.iter().take(2).any(|target| tests.contains_key(target)) =>
            {
                return refuse("a `case` that falls through under a condition");
            }
            (Op::Switch, [selector, default, pairs @ ..]) => {
                if editor.shape_of(*selector)?.scalar.size() != 4 {
                    return refuse("a `switch` on a number that is not of 32 bits");
                }
                let pairs = pairs.chunks(2).filter(|pair| pair[1] != *default);
                match chains.get(&block) {
                    None => editor.put(
                        Op::Switch,
                        &[vec![*selector, *default], pairs.flatten().copied().collect()].concat(),
                    ),
                    Some(cases) => {
                        let position = |target: Id| {
                            cases.iter().position(|case| *case == target).unwrap_or(cases.len()) as u32
                        };
                        let entries = pairs.map(|pair| (pair[0], position(pair[1]))).collect();
                        let labels =
                            as_tests(editor, *selector, (entries, position(*default)), cases, merge)?;
                        tests.extend(cases.iter().copied().zip(labels.iter().copied()));
                    }
                }
            }
            _ => return Ok(Change::Keep),
        }
        Ok(if matches!(inst.op, Op::Label | Op::SelectionMerge) { Change::Keep } else { Change::Drop })
    })
}

/// Emits `switch (0) { default: if (first <= 0) case 0; if (first <= 1) case 1; … }`, and gives each test's label.
fn as_tests(
    editor: &mut Editor,
    selector: Id,
    (entries, default): (Vec<(u32, u32)>, u32),
    cases: &[Id],
    merge: Id,
) -> Result<Vec<Id>, Unsupported> {
    let labels: Vec<Id> = (0..=cases.len()).map(|_| editor.id()).collect();
    let zero = editor.uint(0);
    editor.put(Op::Switch, &[zero, labels[0]]);
    editor.put(Op::Label, &[labels[0]]);
    let (selector, mut first) = (editor.cast(selector, UINT.scalar)?, editor.uint(default));
    for (literal, position) in entries {
        let (literal, position) = (editor.uint(literal), editor.uint(position));
        let is_it = editor.compute(Op::IEqual, BOOL, &[selector, literal]);
        first = editor.compute(Op::Select, UINT, &[is_it, position, first]);
    }
    for (position, (case, next)) in (0..).zip(cases.iter().zip(&labels[1..])) {
        let position = editor.uint(position);
        let enters = editor.compute(Op::ULessThanEqual, BOOL, &[first, position]);
        editor.put(Op::SelectionMerge, &[*next, 0]);
        editor.put(Op::BranchConditional, &[enters, *case, *next]);
        editor.put(Op::Label, &[*next]);
    }
    editor.put(Op::Branch, &[merge]);
    Ok(labels)
}

impl Blocks {
    fn of(code: &[Inst]) -> Self {
        let mut blocks: IndexMap<Id, Vec<Id>> = IndexMap::new();
        for inst in code {
            let targets = match inst.parts() {
                (Op::Label, &[label]) => {
                    blocks.insert(label, Vec::new());
                    continue;
                }
                (Op::Branch, targets) => targets.to_vec(),
                (Op::BranchConditional, &[_, yes, no, ..]) => vec![yes, no],
                (Op::Switch, [_, rest @ ..]) => rest.iter().step_by(2).copied().collect(),
                _ => continue,
            };
            blocks.last_mut().into_iter().for_each(|(_, successors)| successors.clone_from(&targets));
        }
        Self(blocks)
    }

    /// The cases, each before the one that it falls into. `None` if none falls through.
    fn chain(&self, header: Id, merge: Id) -> Result<Option<Vec<Id>>, Unsupported> {
        let inside = self.0.get_index_of(&header).unwrap_or(0) + 1..self.0.get_index_of(&merge).unwrap_or(0);
        let is_inside = |block: &Id| self.0.get_index_of(block).is_some_and(|at| inside.contains(&at));
        let cases: indexmap::IndexSet<Id> =
            self.0[&header].iter().copied().filter(|case| *case != merge).collect();
        let mut falls_into = HashMap::new();
        for &case in &cases {
            let (mut pending, mut seen) = (vec![case], HashSet::from([case]));
            while let Some(block) = pending.pop() {
                for &next in self.0.get(&block).into_iter().flatten().filter(|next| seen.insert(**next)) {
                    if cases.contains(&next) {
                        falls_into.insert(case, next);
                    } else if is_inside(&next) {
                        pending.push(next);
                    }
                }
            }
        }
        if falls_into.is_empty() {
            return Ok(None);
        }
        let starts = cases.iter().filter(|case| falls_into.values().all(|next| next != *case));
        let chain = |start: &Id| {
            std::iter::successors(Some(*start), |case| falls_into.get(case).copied()).take(cases.len())
        };
        let ordered: Vec<Id> = starts.flat_map(chain).collect();
        if ordered.len() != cases.len() || !cases.iter().all(is_inside) {
            return refuse("a `switch` whose cases fall through in a tangle");
        }
        Ok(Some(ordered))
    }
}
