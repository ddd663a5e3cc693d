//! Finds what a module says about an id: its definition, its type, its name and its decorations.

use std::borrow::Cow;

use ::spirv::{Decoration, Op, StorageClass};

use super::{Id, Instruction, InstructionHandle, Module, NO_ID, split_string};

/// What a name or a decoration is found by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct AnnotationKey {
    target: Id,
    member: Option<u32>,
    /// A name has none.
    decoration: Option<u32>,
}

impl AnnotationKey {
    fn of(instruction: Instruction) -> Option<Self> {
        let (target, member, decoration) = match instruction.parts() {
            (Op::Name, &[target, ..]) => (target, None, None),
            (Op::MemberName, &[target, member, ..]) => (target, Some(member), None),
            (Op::Decorate | Op::DecorateId, &[target, decoration, ..]) => (target, None, Some(decoration)),
            (Op::MemberDecorate, &[target, member, decoration, ..]) => {
                (target, Some(member), Some(decoration))
            }
            _ => return None,
        };
        Some(Self { target, member, decoration })
    }
}

impl Module {
    /// Enters an instruction in the tables that the lookups read.
    pub(in crate::spirv) fn register(&mut self, handle: InstructionHandle) {
        let result = self.instructions[handle].result as usize;
        if result != NO_ID as usize {
            if result >= self.definitions.len() {
                self.definitions.resize(result + 1, None);
            }
            self.definitions[result] = Some(handle);
        } else if let Some(key) = AnnotationKey::of(self.instruction(handle)) {
            self.annotations.insert(key, handle);
        }
    }

    /// Takes an instruction out of those tables, unless another has taken its place there.
    pub(super) fn unregister(&mut self, handle: InstructionHandle) {
        let instruction = self.instruction(handle);
        let (result, key) = (instruction.result as usize, AnnotationKey::of(instruction));
        if self.definitions.get(result) == Some(&Some(handle)) {
            self.definitions[result] = None;
        } else if let Some(key) = key
            && self.annotations.get(&key) == Some(&handle)
        {
            self.annotations.remove(&key);
        }
    }

    /// The instruction whose result is `id`.
    pub fn definition(&self, id: Id) -> Option<Instruction<'_>> {
        Some(self.instruction((*self.definitions.get(id as usize)?)?))
    }

    /// The opcode and the operands that define `id`, to `match` on. An undefined id gives `Nop`.
    pub fn parts_of(&self, id: Id) -> (Op, &[u32]) {
        self.definition(id).map_or((Op::Nop, &[]), Instruction::parts)
    }

    /// The type of a value, or [`NO_ID`].
    pub fn type_of(&self, value: Id) -> Id {
        self.definition(value).map_or(NO_ID, |definition| definition.ty)
    }

    /// The type that a pointer, such as a variable, points to, or [`NO_ID`].
    pub fn pointee(&self, pointer: Id) -> Id {
        match self.parts_of(self.type_of(pointer)) {
            (Op::TypePointer, &[_, pointee]) => pointee,
            _ => NO_ID,
        }
    }

    /// The number of members of a struct, an array, a matrix or a vector. `None` if it is not fixed.
    pub fn member_count(&self, ty: Id) -> Option<u32> {
        match self.parts_of(ty) {
            (Op::TypeStruct, members) => Some(members.len() as u32),
            (Op::TypeVector | Op::TypeMatrix, &[_, count]) => Some(count),
            (Op::TypeArray, &[_, length]) => self.constant(length),
            _ => None,
        }
    }

    /// The type of a member of a composite type. The index matters only for a struct.
    pub fn member_type(&self, ty: Id, index: u32) -> Option<Id> {
        match self.parts_of(ty) {
            (Op::TypeStruct, members) => members.get(index as usize).copied(),
            (Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray, &[element, ..]) => {
                Some(element)
            }
            _ => None,
        }
    }

    /// `None` if the id is no variable.
    pub fn storage_class(&self, variable: Id) -> Option<StorageClass> {
        match self.parts_of(variable) {
            (Op::Variable, &[class, ..]) => StorageClass::from_u32(class),
            _ => None,
        }
    }

    /// The global variables, in the order of their declarations.
    pub fn global_variables(&self) -> impl Iterator<Item = Id> {
        let globals = self.section(super::Section::Globals);
        globals.filter(|global| global.op == Op::Variable).map(|variable| variable.result)
    }

    /// The low word of a constant that cannot be specialised.
    pub fn constant(&self, id: Id) -> Option<u32> {
        match self.parts_of(id) {
            (Op::Constant, &[value, ..]) => Some(value),
            (Op::ConstantNull, _) => Some(0),
            _ => None,
        }
    }

    /// The text of an `OpString`, or the name of an imported instruction set.
    pub fn string(&self, id: Id) -> Option<Cow<'_, str>> {
        match self.parts_of(id) {
            (Op::String | Op::ExtInstImport, text) => Some(split_string(text).0),
            _ => None,
        }
    }

    /// The `OpName` or the `OpDecorate` of an id, or their counterparts for a member of a struct.
    pub(super) fn annotation(
        &self,
        target: Id,
        member: Option<u32>,
        decoration: Option<Decoration>,
    ) -> Option<Instruction<'_>> {
        let key = AnnotationKey { target, member, decoration: decoration.map(|known| known as u32) };
        Some(self.instruction(*self.annotations.get(&key)?))
    }

    /// It is empty if the id has no name.
    pub fn name(&self, id: Id) -> Cow<'_, str> {
        self.annotation(id, None, None).map_or("".into(), |name| split_string(&name.operands[1..]).0)
    }

    /// It is empty if the member has no name.
    pub fn member_name(&self, ty: Id, member: u32) -> Cow<'_, str> {
        self.annotation(ty, Some(member), None).map_or("".into(), |name| split_string(&name.operands[2..]).0)
    }

    pub fn has_decoration(&self, id: Id, decoration: Decoration) -> bool {
        self.annotation(id, None, Some(decoration)).is_some()
    }

    pub fn has_member_decoration(&self, ty: Id, member: u32, decoration: Decoration) -> bool {
        self.annotation(ty, Some(member), Some(decoration)).is_some()
    }

    /// The value of a decoration that takes one.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.annotation(id, None, Some(decoration))?.operands.get(2).copied()
    }

    /// The value of a member's decoration that takes one.
    pub fn member_decoration(&self, ty: Id, member: u32, decoration: Decoration) -> Option<u32> {
        self.annotation(ty, Some(member), Some(decoration))?.operands.get(3).copied()
    }

    /// The descriptor set and the binding of a resource variable. The set is 0 unless it is given.
    pub fn set_and_binding(&self, variable: Id) -> Option<(u32, u32)> {
        let set = self.decoration(variable, Decoration::DescriptorSet).unwrap_or(0);
        Some((set, self.decoration(variable, Decoration::Binding)?))
    }
}
