//! Removes the resources and `groupshared` variables that no code uses, and the types that only they needed.

use ::spirv::{Decoration, Op, StorageClass};

use super::ir::{Id, Instruction, Module, NO_ID, Section};

/// Returns whether any variable was removed. Types and scalar constants that nothing uses go in any case.
pub(super) fn remove(module: &mut Module) -> bool {
    let mut is_dead = vec![false; module.header.bound as usize];
    for global in module.section(Section::Globals) {
        if global.result != NO_ID && is_removable(module, global) {
            is_dead[global.result as usize] = true;
        }
    }
    let is_candidate = is_dead.clone();
    let mut pending = Vec::new();
    for instruction in module.all_instructions() {
        // A name, a decoration or a place in an interface does not keep its target alive.
        let targets = match instruction.parts() {
            (Op::EntryPoint | Op::Name | Op::MemberName, _) => continue,
            (Op::DecorateId, &[_, decoration, _]) if decoration == Decoration::CounterBuffer as u32 => {
                continue;
            }
            (op, _) if op.is_annotation() => 1,
            _ if is_candidate.get(instruction.result as usize) == Some(&true) => continue,
            _ => 0,
        };
        for id in module.ids(instruction).skip(targets) {
            revive(id, &mut is_dead, &mut pending);
        }
    }
    while let Some(id) = pending.pop() {
        for used in module.definition(id).into_iter().flat_map(|definition| module.ids(definition)) {
            revive(used, &mut is_dead, &mut pending);
        }
    }
    let is_dead = |id: Id| is_dead.get(id as usize) == Some(&true);
    let has_dead_resource = module.global_variables().any(is_dead);
    module.remove_globals(is_dead);
    has_dead_resource
}

fn revive(id: Id, is_dead: &mut [bool], pending: &mut Vec<Id>) {
    if is_dead.get_mut(id as usize).is_some_and(std::mem::take) {
        pending.push(id);
    }
}

/// Whether a global may go if nothing uses it.
fn is_removable(module: &Module, instruction: Instruction) -> bool {
    match instruction.op {
        Op::Variable => is_resource(module, instruction.result),
        // This is the debug information that describes a resource.
        Op::ExtInst => {
            module.string(instruction.operands[0]).is_some_and(|set| set.contains("DebugInfo"))
                && module.ids(instruction).any(|id| is_resource(module, id))
        }
        op => op.is_type() || op == Op::Constant,
    }
}

/// Group-shared memory counts as one, because a device limits it too.
fn is_resource(module: &Module, id: Id) -> bool {
    use StorageClass::{PushConstant, StorageBuffer, Uniform, UniformConstant, Workgroup};
    matches!(
        module.storage_class(id),
        Some(UniformConstant | Uniform | StorageBuffer | PushConstant | Workgroup)
    )
}
