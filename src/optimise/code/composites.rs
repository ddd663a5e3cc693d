//! Builds and takes apart structs, arrays and matrices. `vectors` does the same for vectors.
//!
//! A member of a composite that was built here is the value that it was built from. That is all that scalar
//! replacement needs: a composite whose members are only ever taken out is never used, and goes.

use ::spirv::Op;

use super::NewCode;
use crate::optimise::Fallback;
use crate::spirv::ir::Id;

/// Changing one element copies them all, so a longer array stays in memory.
const MAX_SPLIT_MEMBERS: u32 = 256;
const MAX_SPLIT_LEAVES: u32 = 4096;

impl NewCode<'_> {
    pub(in crate::optimise) fn is_vector_type(&self, ty: Id) -> bool {
        self.module.parts_of(ty).0 == Op::TypeVector
    }

    /// The number of members of a struct, an array or a matrix that is small enough to be taken apart.
    pub(in crate::optimise) fn split_count(&self, ty: Id) -> Option<u32> {
        let count = self.module.member_count(ty)?;
        match self.module.parts_of(ty).0 {
            Op::TypeVector => None,
            Op::TypeArray if count > MAX_SPLIT_MEMBERS => None,
            _ => Some(count),
        }
    }

    /// As [`NewCode::split_count`], for work that goes on to take the members apart too.
    pub(in crate::optimise) fn deep_split_count(&self, ty: Id) -> Option<u32> {
        self.split_count(ty).filter(|_| self.input.contents(ty).leaves <= MAX_SPLIT_LEAVES)
    }

    pub(in crate::optimise) fn member_type(&self, ty: Id, index: u32) -> Result<Id, Fallback> {
        self.module.member_type(ty, index).ok_or(Fallback::Malformed)
    }

    /// A member of a composite. One that is out of range is undefined.
    pub(in crate::optimise) fn extract(&mut self, composite: Id, index: u32) -> Result<Id, Fallback> {
        let composite = self.resolve(composite);
        let definition = self.module.definition(composite).ok_or(Fallback::Malformed)?;
        let ty = self.member_type(definition.ty, index)?;
        if self.module.member_count(definition.ty).is_some_and(|count| index >= count) {
            return Ok(self.undefined(ty));
        }
        if self.is_vector_type(definition.ty) {
            let component = self.component(composite, index)?;
            return Ok(self.scalar(ty, component));
        }
        Ok(match definition.parts() {
            (Op::CompositeConstruct | Op::ConstantComposite, members) => {
                self.resolve(*members.get(index as usize).ok_or(Fallback::Malformed)?)
            }
            (Op::ConstantNull, _) => self.zero(ty),
            (Op::Undef, _) => self.undefined(ty),
            (Op::Load, &[pointer])
                if self.facts(pointer).is_read_in_parts
                    && self.module.parts_of(definition.ty).0 != Op::TypeMatrix =>
            {
                self.load_member(self.run_of(composite), pointer, index)?
            }
            (Op::CompositeExtract, path) => {
                let path = [path, &[index]].concat();
                self.hoisted(Op::CompositeExtract, ty, &path, 1)
            }
            _ => self.hoisted(Op::CompositeExtract, ty, &[composite, index], 1),
        })
    }

    pub(in crate::optimise) fn extract_path(&mut self, mut value: Id, path: &[u32]) -> Result<Id, Fallback> {
        for &index in path {
            value = self.extract(value, index)?;
        }
        Ok(value)
    }

    fn members(&mut self, composite: Id, count: u32) -> Result<Vec<Id>, Fallback> {
        match self.module.parts_of(composite) {
            (Op::CompositeConstruct | Op::ConstantComposite, members) if members.len() == count as usize => {
                Ok(members.to_vec())
            }
            _ => (0..count).map(|index| self.extract(composite, index)).collect(),
        }
    }

    /// The composite with `value` at `path`. An index that is out of range changes nothing.
    pub(in crate::optimise) fn insert(
        &mut self,
        composite: Id,
        path: &[u32],
        value: Id,
    ) -> Result<Id, Fallback> {
        let Some((&index, rest)) = path.split_first() else { return Ok(value) };
        let composite = self.resolve(composite);
        let ty = self.module.type_of(composite);
        if self.is_vector_type(ty) {
            return self.insert_component(ty, composite, index, value);
        }
        let Some(count) = self.split_count(ty) else {
            return Ok(self.hoisted(Op::CompositeInsert, ty, &[&[value, composite], path].concat(), 2));
        };
        let mut members = self.members(composite, count)?;
        if let Some(member) = members.get_mut(index as usize) {
            *member = self.insert(*member, rest, value)?;
        }
        self.construct(ty, &members)
    }

    pub(in crate::optimise) fn construct(&mut self, ty: Id, members: &[Id]) -> Result<Id, Fallback> {
        if self.is_vector_type(ty) {
            return self.construct_vector(ty, members);
        }
        if members.iter().all(|member| self.is_constant(*member)) {
            return Ok(self.intern_constant(Op::ConstantComposite, ty, members));
        }
        if members.iter().all(|member| self.is_undefined(*member)) {
            return Ok(self.undefined(ty));
        }
        Ok(match self.common_parent(ty, members) {
            Some(path) if path.len() == 1 => path[0],
            Some(path) => self.hoisted(Op::CompositeExtract, ty, &path, 1),
            None => self.hoisted(Op::CompositeConstruct, ty, members, members.len()),
        })
    }

    /// If `members` are those of another composite of this type, the operands that extract that composite.
    fn common_parent(&self, ty: Id, members: &[Id]) -> Option<Vec<u32>> {
        let (Op::CompositeExtract, [parent @ .., 0]) = self.module.parts_of(*members.first()?) else {
            return None;
        };
        for (index, &member) in (0..).zip(members) {
            let (op, operands) = self.module.parts_of(member);
            if op != Op::CompositeExtract || operands.split_last() != Some((&index, parent)) {
                return None;
            }
        }
        let mut parent_type = self.module.type_of(*parent.first()?);
        for &index in &parent[1..] {
            parent_type = self.module.member_type(parent_type, index)?;
        }
        (parent_type == ty).then(|| parent.to_vec())
    }

    /// A value as a type that differs from its own only in layout.
    pub(in crate::optimise) fn convert(&mut self, value: Id, ty: Id) -> Result<Id, Fallback> {
        let own_type = self.module.type_of(value);
        // A resource keeps the type of its variable. DXC gives copies of it another, such as a guessed format.
        if own_type == ty || self.module.member_type(ty, 0).is_none() && self.input.contents(ty).has_resource
        {
            return Ok(value);
        }
        let count = self.deep_split_count(ty).filter(|count| self.split_count(own_type) == Some(*count));
        let mut members = self.members(value, count.ok_or(Fallback::TypeMismatch)?)?;
        for (index, member) in (0..).zip(&mut members) {
            *member = self.convert(self.resolve(*member), self.member_type(ty, index)?)?;
        }
        self.construct(ty, &members)
    }
}
