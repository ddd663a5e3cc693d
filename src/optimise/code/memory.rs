//! Pointers, loads and stores, for everything that stays in memory.
//!
//! DXC gives a parameter the type of a local, whatever is passed for it. So the type of each pointer here
//! is worked out again from the variable that it points into.

use ::spirv::{MemoryAccess, Op, StorageClass};

use super::{GLOBALS, NewCode};
use crate::optimise::Fallback;
use crate::optimise::input::ValueHints;
use crate::optimise::tree::RunIndex;
use crate::spirv::ir::{Id, NO_ID};

/// A place in memory that never changes, for which no pointer may exist yet.
struct MemoryOrigin {
    /// The variable, and then the indices.
    operands: Vec<Id>,
    hints: ValueHints,
}

impl NewCode<'_> {
    pub(super) fn describe_global_variable(&mut self, variable: Id) {
        let input = self.input;
        let facts = self.facts_mut(variable);
        facts.is_read_only = input.is_read_only(variable);
        facts.is_read_in_parts = input.is_constant_buffer(variable)
            || input.module.storage_class(variable) == Some(StorageClass::UniformConstant);
    }

    pub(super) fn pointer_type(&mut self, class: u32, pointee: Id) -> Id {
        let module = &mut self.module;
        let new_type = || module.intern_type(Op::TypePointer, &[class, pointee]);
        *self.pointer_types.entry((class, pointee)).or_insert_with(new_type)
    }

    /// Adds a variable to the function.
    pub(in crate::optimise) fn variable(&mut self, ty: Id, initialiser: Option<Id>, hints: ValueHints) -> Id {
        let class = StorageClass::Function as u32;
        let pointer_type = self.pointer_type(class, ty);
        let operands: Vec<u32> = [class].into_iter().chain(initialiser).collect();
        let handle = self.define(GLOBALS, Op::Variable, pointer_type, &operands, hints);
        let variable = self.module.instruction(handle).result;
        self.variables.push(variable);
        variable
    }

    /// A pointer's variable, and then its indices.
    fn chain_operands(&self, pointer: Id) -> Vec<Id> {
        match self.module.parts_of(pointer) {
            (Op::AccessChain, operands) => operands.to_vec(),
            _ => vec![pointer],
        }
    }

    pub(in crate::optimise) fn access_chain(
        &mut self,
        base: Id,
        indices: &[Id],
        hints: ValueHints,
    ) -> Result<Id, Fallback> {
        self.access_chain_in(self.current_run(), base, indices, hints)
    }

    fn access_chain_in(
        &mut self,
        run: RunIndex,
        mut base: Id,
        mut indices: &[Id],
        hints: ValueHints,
    ) -> Result<Id, Fallback> {
        while let [index, rest @ ..] = indices
            && self.is_flattened(base)
        {
            let index = self.constant_index(*index).ok_or(Fallback::ResourceChoice)?;
            (base, indices) = (self.flattened_member(base, index)?, rest);
        }
        if indices.is_empty() {
            return Ok(base);
        }
        let (Op::TypePointer, &[class, mut pointee]) = self.module.parts_of(self.module.type_of(base)) else {
            return Err(Fallback::Malformed);
        };
        let mut operands = self.chain_operands(base);
        for &index in indices {
            let constant = self.constant_index(index);
            pointee = self.member_type(pointee, constant.unwrap_or(0))?;
            // DXC mixes signed and unsigned indices, which would hide that two pointers are equal.
            operands.push(match constant {
                Some(constant) if i16::try_from(constant).is_ok() => self.uint(constant),
                _ => index,
            });
        }
        let ty = self.pointer_type(class, pointee);
        let base_facts = self.facts(base);
        let hints = hints.with(base_facts.hints).only(ValueHints::NON_UNIFORM);
        // An index that is computed may be out of range before the branch that guards it.
        let earliest = self.earliest_run(&operands);
        let is_fixed = operands[1..].iter().all(|index| self.is_constant(*index));
        let pointer = self.pure_in(
            if is_fixed { earliest } else { earliest.max(run) },
            Op::AccessChain,
            ty,
            &operands,
            hints,
        );
        let facts = self.facts_mut(pointer);
        (facts.is_read_only, facts.is_read_in_parts) = (base_facts.is_read_only, base_facts.is_read_in_parts);
        Ok(pointer)
    }

    /// `operands` are those of an `OpLoad`.
    pub(in crate::optimise) fn load(&mut self, operands: &[u32], hints: ValueHints) -> Result<Id, Fallback> {
        let ty = self.module.pointee(operands[0]);
        Ok(match *operands {
            _ if ty == NO_ID => return Err(Fallback::Malformed),
            [pointer] if self.facts(pointer).is_read_only => self.load_in(self.current_run(), pointer, hints),
            [_, access, ..] if access & MemoryAccess::VOLATILE.bits() != 0 => {
                self.effect(Op::Load, ty, operands, hints)
            }
            _ => self.append(Op::Load, ty, operands, hints),
        })
    }

    /// Loads from memory that never changes.
    pub(super) fn load_in(&mut self, mut run: RunIndex, pointer: Id, hints: ValueHints) -> Id {
        if let Some(image) = self.load_combined_texture(pointer) {
            return image;
        }
        let ty = self.module.pointee(pointer);
        // A resource at a fixed place has one id in the whole function, so no join needs a phi for it.
        if self.input.contents(ty).has_resource && self.run_of(pointer) <= self.first_run {
            run = self.first_run;
        }
        let hints = hints.with(self.hints(pointer).only(ValueHints::NON_UNIFORM));
        self.pure_in(run.max(self.run_of(pointer)), Op::Load, ty, &[pointer], hints)
    }

    /// Loads one member of what was loaded as a whole in `run`.
    pub(super) fn load_member(&mut self, run: RunIndex, pointer: Id, index: u32) -> Result<Id, Fallback> {
        let index = self.uint(index);
        let pointer = self.access_chain_in(run, pointer, &[index], ValueHints::NONE)?;
        Ok(self.load_in(run, pointer, ValueHints::NONE))
    }

    pub(in crate::optimise) fn store(
        &mut self,
        pointer: Id,
        value: Id,
        access: &[u32],
    ) -> Result<(), Fallback> {
        let value = self.convert(value, self.module.pointee(pointer))?;
        let operands = [&[pointer, value], access].concat();
        let variable = self.chain_operands(pointer)[0];
        match self.module.storage_class(variable) {
            // What the memory holds already is as good as any undefined value. SPIRV-Tools keeps the store of
            // an undefined struct to a buffer, and so the buffer.
            Some(StorageClass::Function) if self.is_undefined(value) => {}
            _ if self.is_undefined(value)
                && access.is_empty()
                && self.module.number_type_of(value).is_ok() => {}
            Some(StorageClass::Function | StorageClass::Workgroup) => {
                let run = self.current_run();
                let store = self.append_to(run, Op::Store, NO_ID, &operands, ValueHints::NONE);
                self.private_stores.entry(variable).or_default().push((store, run));
            }
            _ => _ = self.effect(Op::Store, NO_ID, &operands, ValueHints::NONE),
        }
        Ok(())
    }

    /// A pointer to a copy of `value` that never changes, if the value is a constant or was read from such memory.
    pub(in crate::optimise) fn pointer_to(&mut self, value: Id) -> Result<Option<Id>, Fallback> {
        if self.is_constant(value) {
            if !self.constant_tables.contains_key(&value) {
                let variable = self.variable(self.module.type_of(value), Some(value), ValueHints::NONE);
                self.facts_mut(variable).is_read_only = true;
                self.constant_tables.insert(value, variable);
            }
            return Ok(self.constant_tables.get(&value).copied());
        }
        let Some(MemoryOrigin { operands, hints }) = self.origin(value) else { return Ok(None) };
        self.access_chain(operands[0], &operands[1..], hints).map(Some)
    }

    fn origin(&mut self, value: Id) -> Option<MemoryOrigin> {
        self.size += 1;
        let value = self.resolve(value);
        let (op, operands) = self.module.parts_of(value);
        match (op, &operands.to_vec()[..]) {
            (Op::Load, &[pointer]) if self.facts(pointer).is_read_only => {
                Some(MemoryOrigin { operands: self.chain_operands(pointer), hints: self.hints(pointer) })
            }
            (Op::CompositeExtract, [composite, path @ ..]) => {
                let mut origin = self.origin(*composite)?;
                origin.operands.extend(path.iter().map(|index| self.uint(*index)));
                Some(origin)
            }
            // DXC changes a value's layout by taking it apart and building it again.
            (Op::CompositeConstruct, members) if !self.is_vector_type(self.module.type_of(value)) => {
                let mut parent = self.origin(*members.first()?)?;
                if self.constant_index(parent.operands.pop()?)? != 0 {
                    return None;
                }
                for (index, &member) in (1..).zip(&members[1..]) {
                    let operands = self.origin(member)?.operands;
                    let (last, rest) = operands.split_last()?;
                    if rest != parent.operands || self.constant_index(*last)? != index {
                        return None;
                    }
                }
                self.has_same_shape(&parent, self.module.type_of(value)).then_some(parent)
            }
            _ => None,
        }
    }

    /// Whether an origin is a composite of the same sort and length as `ty`.
    fn has_same_shape(&self, origin: &MemoryOrigin, ty: Id) -> bool {
        let module = &self.module;
        let mut own_type = module.pointee(origin.operands[0]);
        for &index in &origin.operands[1..] {
            own_type = module.member_type(own_type, self.constant_index(index).unwrap_or(0)).unwrap_or(NO_ID);
        }
        let shape = |ty: Id| (module.parts_of(ty).0, module.member_count(ty));
        shape(own_type) == shape(ty)
    }
}
