//! Brings a stage's inputs and outputs into the form that WGSL demands, at the same locations.

use std::collections::HashMap;

use ::spirv::{Decoration, Op, StorageClass};

use super::editor::{Change, Editor, Id, Inst};
use super::layout::parts;
use super::{Unsupported, refuse};
use crate::reflection::Stage;

pub(super) fn lower(editor: &mut Editor, stage: Stage) -> Result<(), Unsupported> {
    // `[[vk::index(0)]]` alone is not dual-source blending.
    let is_index = |inst: &Inst| inst.op == Op::Decorate && inst.operands[1] == Decoration::Index as u32;
    if editor.decorations.iter().filter(|inst| is_index(inst)).all(|inst| inst.operands[2..] == [0]) {
        editor.decorations.retain(|inst| !is_index(inst));
    }
    let located =
        |inst: &Inst| Some((inst.defined(), editor.decoration(inst.defined(), None, Decoration::Location)?));
    let varyings: Vec<(Id, u32)> =
        editor.globals.iter().filter(|inst| inst.op == Op::Variable).filter_map(located).collect();
    let mut split = HashMap::new();
    for (whole, mut location) in varyings {
        let is_input = editor.definition(whole).1.first() == Some(&(StorageClass::Input as u32));
        let class = if is_input { StorageClass::Input } else { StorageClass::Output };
        let leaves = leaves(editor, editor.pointee(whole));
        let is_between_stages = is_input == (stage == Stage::Fragment);
        if is_between_stages
            && leaves.iter().any(|ty| editor.shape(*ty).is_some_and(|shape| !shape.scalar.is_float()))
        {
            editor.decorate(whole, Decoration::Flat, &[]);
        }
        if editor.shape(editor.pointee(whole)).is_some() {
            continue;
        }
        let variable = |ty: Id| {
            let id = editor.clone_variable(whole, class, ty);
            editor.decorate(id, Decoration::Location, &[location]);
            location += 1;
            id
        };
        let variables: Vec<Id> = leaves.into_iter().map(variable).collect();
        for entry in editor.head.iter_mut().filter(|inst| inst.op == Op::EntryPoint) {
            let at = entry.operands.iter().rposition(|id| *id == whole);
            at.into_iter().for_each(|at| drop(entry.operands.splice(at..=at, variables.iter().copied())));
        }
        editor.remove(whole);
        split.insert(whole, variables);
    }
    if split.is_empty() {
        return Ok(());
    }
    editor.rewrite(|editor, inst| match inst.parts() {
        (Op::Load, [ty, _, whole, ..]) if let Some(variables) = split.get(whole) => {
            Ok(Change::Value(load(editor, *ty, &mut variables.iter())))
        }
        (Op::Store, [whole, value, ..]) if let Some(variables) = split.get(whole) => {
            store(editor, *value, &mut variables.iter());
            Ok(Change::Drop)
        }
        (Op::AccessChain, [_, _, whole, ..]) if split.contains_key(whole) => {
            refuse("an index into a stage's input or output")
        }
        _ => Ok(Change::Keep),
    })
}

/// The numbers and vectors in a type. Each takes a location.
fn leaves(editor: &Editor, ty: Id) -> Vec<Id> {
    match editor.shape(ty) {
        Some(_) => vec![ty],
        None => parts(editor, ty).into_iter().flat_map(|part| leaves(editor, part)).collect(),
    }
}

fn load(editor: &mut Editor, ty: Id, variables: &mut std::slice::Iter<Id>) -> Id {
    if editor.shape(ty).is_some() {
        return editor.emit(Op::Load, ty, variables.next().copied().as_slice());
    }
    let parts: Vec<Id> = parts(editor, ty).into_iter().map(|part| load(editor, part, variables)).collect();
    editor.emit(Op::CompositeConstruct, ty, &parts)
}

fn store(editor: &mut Editor, value: Id, variables: &mut std::slice::Iter<Id>) {
    let ty = editor.type_of(value);
    if editor.shape(ty).is_some() {
        return variables.next().into_iter().for_each(|variable| editor.put(Op::Store, &[*variable, value]));
    }
    for (index, part) in (0..).zip(parts(editor, ty)) {
        let part = editor.emit(Op::CompositeExtract, part, &[value, index]);
        store(editor, part, variables);
    }
}
