//! Gives each resource in a global struct a variable and a binding of its own, as DXC's later passes do.
//! With `-fspv-flatten-resource-arrays`, each element of an array of resources gets one too.

use ::spirv::{Decoration, Op, StorageClass};

use super::NewCode;
use crate::optimise::Fallback;
use crate::spirv::ir::{Id, Section};

impl NewCode<'_> {
    /// Whether a value is a certain resource, or a pointer to one.
    pub(in crate::optimise) fn is_resource(&self, value: Id) -> bool {
        self.input.contents(self.module.type_of(value)).has_resource && !self.is_undefined(value)
    }

    /// Whether a pointer is a variable whose members become variables.
    pub(in crate::optimise) fn is_flattened(&self, pointer: Id) -> bool {
        use StorageClass::{StorageBuffer, Uniform, UniformConstant};
        let module = &self.module;
        let class = module.storage_class(pointer);
        if !matches!(class, Some(UniformConstant | Uniform | StorageBuffer)) {
            return false;
        }
        let mut ty = module.pointee(pointer);
        while let (Op::TypeArray, &[element, _]) = module.parts_of(ty) {
            if self.input.options.flatten_resource_arrays {
                return true;
            }
            ty = element;
        }
        class == Some(UniformConstant) && module.parts_of(ty).0 == Op::TypeStruct
    }

    pub(super) fn flattened_member(&mut self, parent: Id, index: u32) -> Result<Id, Fallback> {
        if let Some(&member) = self.flattened.get(&(parent, index)) {
            return Ok(member);
        }
        let parent_type = self.module.pointee(parent);
        if self.module.member_count(parent_type).is_none_or(|count| index >= count) {
            return Err(Fallback::ResourceChoice);
        }
        let ty = self.member_type(parent_type, index)?;
        let parent_name = self.module.name(parent);
        let (name, offset) = match self.module.parts_of(parent_type) {
            (Op::TypeStruct, members) => {
                let earlier = members[..index as usize].iter().map(|member| self.binding_count(*member));
                let name = format!("{parent_name}.{}", self.module.member_name(parent_type, index));
                (name, earlier.fold(0, u32::saturating_add))
            }
            _ => (format!("{parent_name}[{index}]"), index.saturating_mul(self.binding_count(ty))),
        };
        let member = self.copy_global_variable(parent, ty, &name);
        if let Some(binding) = self.module.decoration(parent, Decoration::Binding) {
            self.module.set_decoration(member, Decoration::Binding, &[binding.saturating_add(offset)]);
        }
        self.flattened.insert((parent, index), member);
        Ok(member)
    }

    /// A buffer takes one binding, however many members it has.
    fn binding_count(&self, ty: Id) -> u32 {
        match self.module.parts_of(ty) {
            (Op::TypeArray, &[element, _]) => {
                self.module.member_count(ty).unwrap_or(1).saturating_mul(self.binding_count(element))
            }
            (Op::TypeStruct, members) if !self.module.has_member_decoration(ty, 0, Decoration::Offset) => {
                members.iter().map(|member| self.binding_count(*member)).fold(0, u32::saturating_add)
            }
            _ => 1,
        }
    }

    /// A new variable with the storage class and the decorations of another.
    pub(super) fn copy_global_variable(&mut self, original: Id, ty: Id, name: &str) -> Id {
        let class = self.module.parts_of(original).1[0];
        let (pointer_type, copy) = (self.pointer_type(class, ty), self.module.new_id());
        self.module.define(copy, Op::Variable, pointer_type, &[class]);
        self.module.set_name(copy, name);
        *self.facts_mut(copy) = self.facts(original);
        let mut decorations = Vec::new();
        for decoration in self.module.section(Section::Decorations) {
            if let [target, rest @ ..] = decoration.operands
                && *target == original
            {
                decorations.push((decoration.op, [&[copy], rest].concat()));
            }
        }
        for (op, operands) in decorations {
            self.size += operands.len();
            self.module.append(op, &operands);
        }
        copy
    }
}
