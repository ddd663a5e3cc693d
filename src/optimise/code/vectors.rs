//! Builds and takes apart vectors. Each is built from where its components first came from, in the shortest form.

use ::spirv::Op;

use super::NewCode;
use crate::optimise::Fallback;
use crate::spirv::ir::Id;

/// Where a vector's component comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ComponentSource {
    Scalar(Id),
    /// A component of a vector that was computed or read as a whole.
    Of(Id, u32),
}

impl NewCode<'_> {
    /// A scalar counts as a vector of one.
    fn width(&self, value: Id) -> u32 {
        match self.module.parts_of(self.module.type_of(value)) {
            (Op::TypeVector, &[_, len]) => len,
            _ => 1,
        }
    }

    /// Follows a component of a vector, or a scalar, back through the instructions that only moved it.
    pub(super) fn component(&mut self, mut value: Id, mut index: u32) -> Result<ComponentSource, Fallback> {
        loop {
            value = self.resolve(value);
            let definition = self.module.definition(value).ok_or(Fallback::Malformed)?;
            let (Op::TypeVector, &[scalar_type, _]) = self.module.parts_of(definition.ty) else {
                match definition.parts() {
                    (Op::CompositeExtract, &[vector, inner]) if self.width(vector) > 1 => {
                        (value, index) = (vector, inner);
                        continue;
                    }
                    _ => return Ok(ComponentSource::Scalar(value)),
                }
            };
            (value, index) = match definition.parts() {
                (Op::Undef, _) => return Ok(ComponentSource::Scalar(self.undefined(scalar_type))),
                (Op::CompositeConstruct | Op::ConstantComposite, parts) => self.locate(parts, index)?,
                (Op::VectorShuffle, [first, second, picks @ ..]) => {
                    self.locate(&[*first, *second], *picks.get(index as usize).ok_or(Fallback::Malformed)?)?
                }
                (Op::CompositeInsert, &[scalar, _, position]) if position == index => (scalar, 0),
                (Op::CompositeInsert, &[_, vector, _]) => (vector, index),
                _ => return Ok(ComponentSource::Of(value, index)),
            };
        }
    }

    /// The part that holds a component of the concatenation of `parts`, and the component's index in it.
    fn locate(&self, parts: &[Id], mut index: u32) -> Result<(Id, u32), Fallback> {
        for &part in parts {
            let width = self.width(part);
            if index < width {
                return Ok((part, index));
            }
            index -= width;
        }
        Err(Fallback::Malformed)
    }

    pub(super) fn scalar(&mut self, ty: Id, component: ComponentSource) -> Id {
        match component {
            ComponentSource::Scalar(scalar) => scalar,
            ComponentSource::Of(vector, index) => self.hoisted(Op::CompositeExtract, ty, &[vector, index], 1),
        }
    }

    fn components(&mut self, parts: &[Id]) -> Result<Vec<ComponentSource>, Fallback> {
        let mut components = Vec::with_capacity(4);
        for &part in parts {
            for index in 0..self.width(part) {
                components.push(self.component(part, index)?);
            }
        }
        Ok(components)
    }

    pub(super) fn construct_vector(&mut self, ty: Id, parts: &[Id]) -> Result<Id, Fallback> {
        let components = self.components(parts)?;
        self.vector(ty, &components)
    }

    pub(super) fn insert_component(
        &mut self,
        ty: Id,
        vector: Id,
        index: u32,
        value: Id,
    ) -> Result<Id, Fallback> {
        let mut components = self.components(&[vector])?;
        if let Some(component) = components.get_mut(index as usize) {
            *component = self.component(value, 0)?;
        }
        self.vector(ty, &components)
    }

    pub(in crate::optimise) fn shuffle(
        &mut self,
        ty: Id,
        vectors: [Id; 2],
        picks: &[u32],
    ) -> Result<Id, Fallback> {
        let mut components = Vec::with_capacity(picks.len());
        for &pick in picks {
            let (vector, index) = self.locate(&vectors, pick)?;
            components.push(self.component(vector, index)?);
        }
        self.vector(ty, &components)
    }

    fn vector(&mut self, ty: Id, components: &[ComponentSource]) -> Result<Id, Fallback> {
        if self.module.member_count(ty) != Some(components.len() as u32) {
            return Err(Fallback::Malformed);
        }
        let mut parts = Vec::with_capacity(components.len());
        let (mut sources, mut scalar_count, mut are_in_place) = (Vec::new(), 0, true);
        for (position, &component) in (0..).zip(components) {
            match component {
                ComponentSource::Scalar(scalar) => {
                    scalar_count += 1;
                    parts.extend([scalar]);
                }
                ComponentSource::Of(vector, index) => {
                    are_in_place &= index == position;
                    if !sources.contains(&vector) {
                        sources.push(vector);
                    }
                }
            }
        }
        let is_edit = are_in_place && matches!(sources[..], [only] if self.module.type_of(only) == ty);
        Ok(match (&sources[..], scalar_count) {
            ([], _) if parts.iter().all(|part| self.is_constant(*part)) => {
                self.intern_constant(Op::ConstantComposite, ty, &parts)
            }
            ([], _) if parts.iter().all(|part| self.is_undefined(*part)) => self.undefined(ty),
            ([], _) => self.hoisted(Op::CompositeConstruct, ty, &parts, parts.len()),
            (&[source], 0) if is_edit => source,
            (&[source], 1) if is_edit => {
                let position = components.iter().position(|part| matches!(part, ComponentSource::Scalar(_)));
                self.hoisted(Op::CompositeInsert, ty, &[parts[0], source, position.unwrap_or(0) as u32], 2)
            }
            (&[source], 0) => self.pick(ty, [source, source], components),
            (&[first, second], 0) => self.pick(ty, [first, second], components),
            _ => self.concatenate(ty, components)?,
        })
    }

    /// An `OpVectorShuffle` of components that all come from two vectors.
    fn pick(&mut self, ty: Id, [first, second]: [Id; 2], components: &[ComponentSource]) -> Id {
        let mut operands = Vec::with_capacity(6);
        operands.extend([first, second]);
        for &component in components {
            if let ComponentSource::Of(vector, index) = component {
                operands.push(if vector == first { index } else { self.width(first) + index });
            }
        }
        self.hoisted(Op::VectorShuffle, ty, &operands, 2)
    }

    /// An `OpCompositeConstruct` in which neighbours from one vector make one operand.
    fn concatenate(&mut self, ty: Id, components: &[ComponentSource]) -> Result<Id, Fallback> {
        let scalar_type = self.member_type(ty, 0)?;
        let have_one_source = |left: &ComponentSource, right: &ComponentSource| matches!((left, right), (ComponentSource::Of(left, _), ComponentSource::Of(right, _)) if left == right);
        let mut parts = Vec::with_capacity(components.len());
        for neighbours in components.chunk_by(have_one_source) {
            parts.push(match *neighbours {
                [only] => self.scalar(scalar_type, only),
                _ => {
                    let ty = self.module.intern_type(Op::TypeVector, &[scalar_type, neighbours.len() as u32]);
                    self.vector(ty, neighbours)?
                }
            });
        }
        Ok(self.hoisted(Op::CompositeConstruct, ty, &parts, parts.len()))
    }
}
