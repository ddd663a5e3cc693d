//! Declares the global variables and the types that take the place of DXC's.

use ::spirv::{Op, StorageClass};

use crate::spirv::ir::{Id, InstructionHandle, Module, NO_ID, Section, with_string};

/// Declares the variable `id` anew, after the types that it may need. It keeps its name and its decorations.
pub(super) fn redeclare(module: &mut Module, id: Id, class: StorageClass, pointee: Id, initial: Option<Id>) {
    let pointer = module.intern_pointer(class, pointee);
    if module.definition(id).is_some() {
        module.retain(Section::Globals, |_, global| global.result != id);
    }
    module.define(id, Op::Variable, pointer, &[&[class as u32], initial.as_slice()].concat());
}

/// A new variable with the name and the decorations of an old one.
pub(super) fn declare_like(module: &mut Module, old: Id, class: StorageClass, pointee: Id) -> Id {
    let id = module.new_id();
    redeclare(module, id, class, pointee, None);
    let mut copies = Vec::new();
    for annotation in module.section(Section::Names).chain(module.section(Section::Decorations)) {
        if annotation.operands[0] == old {
            copies.push((annotation.op, [&[id], &annotation.operands[1..]].concat()));
        }
    }
    for (op, operands) in copies {
        module.append(op, &operands);
    }
    id
}

/// A struct type for a buffer whose one member is `array`.
pub(super) fn declare_block(module: &mut Module, name: &str, member_name: &str, array: Id) -> Id {
    let block = module.new_id();
    module.define(block, Op::TypeStruct, NO_ID, &[array]);
    module.set_name(block, name);
    module.append(Op::MemberName, &with_string(&[block, 0], member_name));
    block
}

/// Moves the pointer types that `is_moved` picks, by their class and their pointee, to another storage class.
pub(super) fn move_pointer_types(
    module: &mut Module,
    to: StorageClass,
    is_moved: impl Fn(StorageClass, Id) -> bool,
) {
    let mut moved: Vec<(InstructionHandle, Id)> = Vec::new();
    for global in module.section(Section::Globals) {
        if let (Op::TypePointer, &[class, pointee]) = global.parts()
            && StorageClass::from_u32(class).is_some_and(|class| is_moved(class, pointee))
        {
            moved.push((global.handle, pointee));
        }
    }
    for (pointer_type, pointee) in moved {
        module.replace(pointer_type, Op::TypePointer, &[to as u32, pointee]);
    }
}
