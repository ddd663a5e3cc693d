//! Loads from and stores to local variables, which change the walker's values and make no instructions.

use ::spirv::Op;

use super::spills::LocalKey;
use super::{IdMeaning, Walked, Walker};
use crate::optimise::input::ValueHints;
use crate::spirv::ir::{Id, Instruction, NO_ID};

pub(super) struct LocalVariable {
    pub(super) ty: Id,
    pub(super) hints: ValueHints,
    key: LocalKey,
    /// The local's value is undefined at each of these.
    spilled: Vec<SpilledPart>,
}

impl LocalVariable {
    /// The front end's variable, or [`NO_ID`].
    pub(super) fn variable(&self) -> Id {
        self.key.1
    }
}

#[derive(Clone)]
struct SpilledPart {
    path: Vec<u32>,
    variable: Id,
}

/// A local, or a part of one.
#[derive(Clone, Copy)]
pub(super) struct LocalPlace {
    pub(super) local: u32,
    /// Where its indices start and end in [`Walker::indices`].
    start: u32,
    end: u32,
}

/// A place's indices, split at the first that is no constant.
pub(super) struct PlacePath {
    pub(super) fixed: Vec<u32>,
    computed: Vec<Id>,
}

impl PlacePath {
    pub(super) fn is_whole(&self) -> bool {
        self.fixed.is_empty() && self.computed.is_empty()
    }
}

impl Walker<'_, '_> {
    /// Adds a local that has no variable in the front end's code.
    pub(super) fn add_local(&mut self, ty: Id, hints: ValueHints) -> usize {
        self.values.set(self.locals.len(), NO_ID);
        self.locals.push(LocalVariable { ty, hints, key: (0, NO_ID), spilled: Vec::new() });
        self.locals.len() - 1
    }

    pub(super) fn declare(&mut self, variable: Instruction) -> Walked {
        let ty = self.input.module.pointee(variable.result);
        let hints = self.input.hints(variable.result).only(ValueHints::RELAXED);
        let local = self.add_local(ty, hints);
        let key = (self.frame.call_path, variable.result);
        self.locals[local].key = key;
        // Only instructions that take a pointer can use a ray query, so no walk is spent on finding that out.
        let is_ray_query = self.input.module.parts_of(ty).0 == Op::TypeRayQueryKHR;
        let paths = if is_ray_query { vec![Vec::new()] } else { self.spills.parts(key).to_vec() };
        for (number, path) in paths.into_iter().enumerate() {
            let part_type = self.type_at(ty, &path)?;
            let new_variable = || self.code.variable(part_type, None, hints);
            let variable = *self.spill_variables.entry((key.0, key.1, number)).or_insert_with(new_variable);
            self.locals[local].spilled.push(SpilledPart { path, variable });
        }
        let place = LocalPlace { local: local as u32, start: 0, end: 0 };
        self.meanings[variable.result as usize] = IdMeaning::Place(place);
        if let Some(&initialiser) = variable.operands.get(1) {
            let value = self.value(initialiser)?;
            self.store_local(place, value)?;
        }
        Ok(())
    }

    fn type_at(&self, mut ty: Id, path: &[u32]) -> Walked<Id> {
        for &index in path {
            ty = self.code.member_type(ty, index)?;
        }
        Ok(ty)
    }

    /// The place that further indices lead to.
    pub(super) fn descend(&mut self, place: LocalPlace, indices: &[Id]) -> LocalPlace {
        let start = self.indices.len() as u32;
        self.indices.extend_from_within(place.start as usize..place.end as usize);
        self.indices.extend_from_slice(indices);
        LocalPlace { local: place.local, start, end: self.indices.len() as u32 }
    }

    pub(super) fn path(&self, place: LocalPlace) -> PlacePath {
        let indices = &self.indices[place.start as usize..place.end as usize];
        let fixed: Vec<u32> = indices.iter().map_while(|index| self.code.constant_index(*index)).collect();
        PlacePath { computed: indices[fixed.len()..].to_vec(), fixed }
    }

    pub(super) fn value_of_local(&mut self, local: usize) -> Id {
        match self.values.get(local) {
            NO_ID => self.code.undefined(self.locals[local].ty),
            value => self.code.resolve(value),
        }
    }

    /// A real pointer, if the place is inside a part that is in memory.
    fn spilled_pointer(&mut self, local: usize, path: &PlacePath) -> Walked<Option<Id>> {
        let mut parts = self.locals[local].spilled.iter();
        let Some(part) = parts.find(|part| path.fixed.starts_with(&part.path)) else { return Ok(None) };
        let mut indices: Vec<Id> =
            path.fixed[part.path.len()..].iter().map(|index| self.code.uint(*index)).collect();
        indices.extend(&path.computed);
        Ok(Some(self.code.access_chain(part.variable, &indices, ValueHints::NONE)?))
    }

    /// The spilled parts that are inside a place, with their paths from there.
    fn spilled_parts_inside(&self, local: usize, path: &[u32]) -> Vec<SpilledPart> {
        let mut inside = Vec::new();
        for part in &self.locals[local].spilled {
            if let Some(rest) = part.path.strip_prefix(path) {
                inside.push(SpilledPart { path: rest.to_vec(), variable: part.variable });
            }
        }
        inside
    }

    /// Asks for a part to be in memory. The rest of this walk takes its value as unknown, and returns that value.
    fn spill(&mut self, local: usize, path: &[u32]) -> Walked<Id> {
        self.spills.request(self.locals[local].key, path.to_vec());
        let unknown = self.unknown(self.type_at(self.locals[local].ty, path)?);
        let whole = self.value_of_local(local);
        let whole = self.code.insert(whole, path, unknown)?;
        self.values.set(local, whole);
        Ok(unknown)
    }

    /// A value that nothing folds with, for a walk whose code will not be used.
    fn unknown(&mut self, ty: Id) -> Id {
        self.code.append(Op::Nop, ty, &[], ValueHints::NONE)
    }

    /// A real pointer to a place, for an instruction that does more with it than load and store.
    pub(super) fn escape(&mut self, place: LocalPlace) -> Walked<Id> {
        let (local, path) = (place.local as usize, self.path(place));
        if let Some(pointer) = self.spilled_pointer(local, &path)? {
            return Ok(pointer);
        }
        let unknown = self.spill(local, &path.fixed)?;
        let variable = self.code.variable(self.code.module.type_of(unknown), None, ValueHints::NONE);
        Ok(self.code.access_chain(variable, &path.computed, ValueHints::NONE)?)
    }

    pub(super) fn load_local(&mut self, place: LocalPlace, hints: ValueHints) -> Walked<Id> {
        let local = place.local as usize;
        if place.start == place.end && self.locals[local].spilled.is_empty() {
            return Ok(self.value_of_local(local));
        }
        let path = self.path(place);
        if let Some(pointer) = self.spilled_pointer(local, &path)? {
            return Ok(self.code.load(&[pointer], hints)?);
        }
        let whole = self.value_of_local(local);
        let mut value = self.code.extract_path(whole, &path.fixed)?;
        let ty = self.code.module.type_of(value);
        match path.computed[..] {
            [] => {
                for part in self.spilled_parts_inside(local, &path.fixed) {
                    let stored = self.code.load(&[part.variable], ValueHints::NONE)?;
                    value = self.code.insert(value, &part.path, stored)?;
                }
                Ok(value)
            }
            [index] if self.code.is_vector_type(ty) => {
                let scalar_type = self.code.member_type(ty, 0)?;
                Ok(self.code.pure(Op::VectorExtractDynamic, scalar_type, &[value, index], hints))
            }
            _ => {
                let pointer = match self.code.pointer_to(value)? {
                    Some(array) => self.code.access_chain(array, &path.computed, hints)?,
                    None => self.escape(place)?,
                };
                Ok(self.code.load(&[pointer], hints)?)
            }
        }
    }

    pub(super) fn store_local(&mut self, place: LocalPlace, mut value: Id) -> Walked {
        let local = place.local as usize;
        if place.start == place.end && self.locals[local].spilled.is_empty() {
            value = self.code.convert(value, self.locals[local].ty)?;
            self.values.set(local, value);
            return Ok(());
        }
        let path = self.path(place);
        if let Some(pointer) = self.spilled_pointer(local, &path)? {
            return Ok(self.code.store(pointer, value, &[])?);
        }
        let mut ty = self.locals[local].ty;
        for (depth, &index) in path.fixed.iter().enumerate() {
            if !self.code.is_vector_type(ty) && self.code.split_count(ty).is_none() {
                return self.spill(local, &path.fixed[..depth]).map(drop);
            }
            ty = self.code.member_type(ty, index)?;
        }
        let whole = self.value_of_local(local);
        match path.computed[..] {
            [] => value = self.code.convert(value, ty)?,
            [index] if self.code.is_vector_type(ty) => {
                let vector = self.code.extract_path(whole, &path.fixed)?;
                value =
                    self.code.pure(Op::VectorInsertDynamic, ty, &[vector, value, index], ValueHints::NONE);
            }
            _ => return self.spill(local, &path.fixed).map(drop),
        }
        for part in self.spilled_parts_inside(local, &path.fixed) {
            let stored = self.code.extract_path(value, &part.path)?;
            self.code.store(part.variable, stored, &[])?;
            let undefined = self.code.undefined(self.code.module.type_of(stored));
            value = self.code.insert(value, &part.path, undefined)?;
        }
        let whole = self.code.insert(whole, &path.fixed, value)?;
        self.values.set(local, whole);
        Ok(())
    }
}
