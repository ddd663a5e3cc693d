//! Brings a stage's inputs and outputs into the form that WGSL demands, at the same locations.

use std::slice;

use ::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::layout::{part_count, part_type};
use super::{rewrite, variables};
use crate::reflection::Stage;
use crate::spirv::ir::{Builder, Change, Id, Module, NO_ID, Section};
use crate::translate::refusal::{Unsupported, refuse};

pub(super) fn lower(module: &mut Module, stage: Stage) -> Result<(), Unsupported> {
    // `[[vk::index(0)]]` alone is not dual-source blending.
    let has_second_source =
        module.global_variables().any(|id| module.decoration(id, Decoration::Index) > Some(0));
    if !has_second_source {
        module.retain(Section::Decorations, |_, decoration| {
            !matches!(decoration.decoration(), Some((Decoration::Index, _)))
        });
    }
    // The variables that take the place of each matrix, array or struct.
    let mut leaves_of = FxHashMap::default();
    for varying in module.global_variables().collect::<Vec<_>>() {
        let Some(location) = module.decoration(varying, Decoration::Location) else { continue };
        let is_input = module.storage_class(varying) == Some(StorageClass::Input);
        let mut leaf_types = Vec::new();
        add_leaf_types(module, module.pointee(varying), &mut leaf_types);
        let is_between_stages = is_input == (stage == Stage::Fragment);
        let has_integers =
            leaf_types.iter().any(|ty| module.number_type(*ty).is_some_and(|leaf| !leaf.scalar.is_float()));
        if is_between_stages && has_integers {
            module.set_decoration(varying, Decoration::Flat, &[]);
        }
        if module.number_type(module.pointee(varying)).is_none() {
            let class = if is_input { StorageClass::Input } else { StorageClass::Output };
            leaves_of.insert(varying, split(module, varying, class, location, &leaf_types));
        }
    }
    if leaves_of.is_empty() {
        return Ok(());
    }
    rewrite(module, |builder, instruction| match instruction.parts() {
        (Op::Load, [whole, ..]) if let Some(leaves) = leaves_of.get(whole) => {
            Ok(Change::Replace(load(builder, instruction.ty, &mut leaves.iter())))
        }
        (Op::Store, [whole, value, ..]) if let Some(leaves) = leaves_of.get(whole) => {
            store(builder, *value, &mut leaves.iter());
            Ok(Change::Remove)
        }
        (Op::AccessChain, [whole, ..]) if leaves_of.contains_key(whole) => {
            refuse("an index into a stage's input or output", "give each element a semantic of its own")
        }
        _ => Ok(Change::Keep),
    })
}

/// A type's leaves are the scalars and vectors in it. Each takes a location.
fn add_leaf_types(module: &Module, ty: Id, leaf_types: &mut Vec<Id>) {
    if module.number_type(ty).is_some() {
        return leaf_types.push(ty);
    }
    for index in 0..part_count(module, ty) {
        add_leaf_types(module, part_type(module, ty, index), leaf_types);
    }
}

/// Replaces a varying by a variable for each of its leaves, and gives those.
fn split(
    module: &mut Module,
    whole: Id,
    class: StorageClass,
    first_location: u32,
    leaf_types: &[Id],
) -> Vec<Id> {
    let mut leaves = Vec::new();
    for (index, &ty) in (0..).zip(leaf_types) {
        let leaf = variables::declare_like(module, whole, class, ty);
        module.set_decoration(leaf, Decoration::Location, &[first_location.saturating_add(index)]);
        leaves.push(leaf);
    }
    module.edit_interfaces(|_, interface| {
        if let Some(position) = interface.iter().position(|variable| *variable == whole) {
            interface.splice(position..=position, leaves.iter().copied());
        }
    });
    module.remove_globals(|id| id == whole);
    leaves
}

fn load(builder: &mut Builder, ty: Id, leaves: &mut slice::Iter<Id>) -> Id {
    if builder.number_type(ty).is_some() {
        return builder.emit(Op::Load, ty, &[*leaves.next().unwrap_or(&NO_ID)]);
    }
    let mut parts = Vec::new();
    for index in 0..part_count(builder, ty) {
        parts.push(load(builder, part_type(builder, ty, index), leaves));
    }
    builder.emit(Op::CompositeConstruct, ty, &parts)
}

fn store(builder: &mut Builder, value: Id, leaves: &mut slice::Iter<Id>) {
    let ty = builder.type_of(value);
    if builder.number_type(ty).is_some() {
        return builder.emit_statement(Op::Store, &[*leaves.next().unwrap_or(&NO_ID), value]);
    }
    for index in 0..part_count(builder, ty) {
        let part = builder.emit(Op::CompositeExtract, part_type(builder, ty, index), &[value, index]);
        store(builder, part, leaves);
    }
}
