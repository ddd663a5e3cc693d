//! Removes the declarations that the new code does not need, and completes those that it does.

use ::spirv::{BuiltIn, Decoration, MemoryAccess, MemoryModel, Op, StorageClass};
use rustc_hash::FxHashSet;

use super::input::SourceModule;
use super::liveness::Liveness;
use crate::spirv::ir::{Id, Module, NO_ID, Section, split_string};

pub(super) fn trim(input: &SourceModule, module: &mut Module, liveness: &Liveness) {
    let mut is_used: Vec<bool> = (0..module.id_bound()).map(|id| liveness.is_id_used(module, id)).collect();
    is_used[NO_ID as usize] = true;
    let is_used = |id: Id| is_used.get(id as usize) == Some(&true);
    for section in [Section::Imports, Section::Sources] {
        module.retain(section, |_, declaration| is_used(declaration.result));
    }
    module.retain(Section::Globals, |_, global| match global.parts() {
        (Op::TypeForwardPointer, &[pointer, _]) => is_used(pointer),
        _ => global.result != NO_ID,
    });
    module.remove_globals(|id| !is_used(id));
    list_interfaces(input, module);
    mark_volatile_built_ins(input, module);
}

/// From SPIR-V 1.4 on, an entry point lists every global that it uses, and not only its inputs and outputs.
fn list_interfaces(input: &SourceModule, module: &mut Module) {
    let lists_all = module.version() >= [1, 4];
    let entry_points: Vec<_> =
        module.section(Section::EntryPoints).map(|entry_point| entry_point.handle).collect();
    // The front end lists them all, so only a resource that was split off a struct can be missing.
    if entry_points.len() == 1 && module.global_variables().all(|variable| variable < input.module.id_bound())
    {
        return;
    }
    for handle in entry_points {
        let (Op::EntryPoint, operands @ [_, function, name_and_interface @ ..]) =
            module.instruction(handle).parts()
        else {
            continue;
        };
        let listed = split_string(name_and_interface).1;
        let used = ids_in_function(module, *function);
        let mut operands = operands[..operands.len() - listed.len()].to_vec();
        for variable in module.global_variables() {
            let class = module.storage_class(variable);
            let is_kept = input.options.preserve_interface || class == Some(StorageClass::Output);
            let can_be_listed =
                lists_all || matches!(class, Some(StorageClass::Input | StorageClass::Output));
            if is_kept && listed.contains(&variable) || can_be_listed && used.contains(&variable) {
                operands.push(variable);
            }
        }
        module.replace(handle, Op::EntryPoint, &operands);
    }
}

fn ids_in_function(module: &Module, id: Id) -> FxHashSet<Id> {
    let mut ids = FxHashSet::default();
    for function in module.functions().filter(|function| module.instruction(function.definition).result == id)
    {
        for &block in &function.blocks {
            for instruction in module.list(&module[block].body) {
                ids.extend(module.ids(instruction));
            }
        }
    }
    ids
}

/// Vulkan demands this of built-ins that can change. Its own memory model marks the loads, not the variable.
fn mark_volatile_built_ins(input: &SourceModule, module: &mut Module) {
    let is_demanded = |variable: &Id| {
        let is_helper =
            module.decoration(*variable, Decoration::BuiltIn) == Some(BuiltIn::HelperInvocation as u32);
        input.is_volatile_built_in(*variable) && (!is_helper || module.version() >= [1, 6])
    };
    let variables: Vec<Id> = module.global_variables().filter(is_demanded).collect();
    let marks_loads = module
        .section(Section::MemoryModel)
        .any(|model| model.operands.get(1) == Some(&(MemoryModel::Vulkan as u32)));
    for variable in variables {
        if !marks_loads {
            module.set_decoration(variable, Decoration::Volatile, &[]);
            continue;
        }
        let mut loads = Vec::new();
        for load in module.code() {
            if let (Op::Load, &[pointer]) = load.parts()
                && (pointer == variable || module.parts_of(pointer).1.first() == Some(&variable))
            {
                loads.push((load.handle, pointer));
            }
        }
        for (load, pointer) in loads {
            module.replace(load, Op::Load, &[pointer, MemoryAccess::VOLATILE.bits()]);
        }
    }
}
