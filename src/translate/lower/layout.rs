//! Where SPIR-V's decorations put a buffer's numbers, and whether the targets would put them there unasked.

use ::spirv::{Decoration, Op};

use crate::spirv::ir::{Id, Module, NO_ID};

/// How many members, elements, columns or components a type has. An array without a constant length has none.
pub(super) fn part_count(module: &Module, ty: Id) -> u32 {
    match module.parts_of(ty) {
        (Op::TypeStruct, members) => members.len() as u32,
        (Op::TypeArray, &[_, length]) => module.constant(length).unwrap_or(0),
        (Op::TypeVector | Op::TypeMatrix, &[_, count]) => count,
        _ => 0,
    }
}

/// The type of one of a composite's parts, or [`NO_ID`].
pub(super) fn part_type(module: &Module, ty: Id, index: u32) -> Id {
    match module.parts_of(ty) {
        (Op::TypeStruct, members) => members.get(index as usize).copied().unwrap_or(NO_ID),
        (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeVector | Op::TypeMatrix, &[part, ..]) => part,
        _ => NO_ID,
    }
}

/// A type as one place in a buffer lays it out.
#[derive(Clone, Copy, Debug)]
pub(super) struct LaidOutType {
    pub(super) ty: Id,
    /// These two come from the member that holds a matrix, and apply down to its columns.
    matrix_stride: u32,
    is_row_major: bool,
}

impl LaidOutType {
    pub(super) fn new(ty: Id) -> Self {
        Self { ty, matrix_stride: 0, is_row_major: false }
    }

    /// A struct's member, with its offset.
    pub(super) fn member(self, module: &Module, index: u32) -> Option<(Self, u32)> {
        let (Op::TypeStruct, members) = module.parts_of(self.ty) else { return None };
        let member = Self {
            ty: *members.get(index as usize)?,
            matrix_stride: module.member_decoration(self.ty, index, Decoration::MatrixStride).unwrap_or(0),
            is_row_major: module.has_member_decoration(self.ty, index, Decoration::RowMajor),
        };
        Some((member, module.member_decoration(self.ty, index, Decoration::Offset)?))
    }

    /// What an array, a matrix or a vector is made of, with its stride.
    pub(super) fn element(self, module: &Module) -> Option<(Self, u32)> {
        let (op, &[ty, ..]) = module.parts_of(self.ty) else { return None };
        let stride = match (op, self.is_row_major) {
            (Op::TypeArray | Op::TypeRuntimeArray, _) => {
                module.decoration(self.ty, Decoration::ArrayStride)?
            }
            (Op::TypeMatrix, false) | (Op::TypeVector, true) => self.matrix_stride,
            (Op::TypeMatrix | Op::TypeVector, _) => module.number_type(ty)?.scalar.size(),
            _ => return None,
        };
        Some((Self { ty, ..self }, stride))
    }

    /// Any part of a composite, with its offset.
    pub(super) fn part(self, module: &Module, index: u32) -> Option<(Self, u32)> {
        match self.element(module) {
            Some((element, stride)) => Some((element, stride.wrapping_mul(index))),
            None => self.member(module, index),
        }
    }

    /// Its size and alignment, if WGSL's rules and GLSL's both put every number where it is.
    pub(super) fn natural_layout(self, module: &Module, is_uniform: bool) -> Option<(u32, u32)> {
        // In a uniform buffer GLSL rounds these up, and WGSL only insists that they be round.
        let is_round = |bytes: u32| !is_uniform || bytes.is_multiple_of(16);
        if let Some(number) = module.number_type(self.ty) {
            let component_size = number.scalar.size();
            return Some((component_size * number.len, component_size * number.len.next_power_of_two()));
        }
        if let Some((element, stride)) = self.element(module) {
            let (size, alignment) = element.natural_layout(module, is_uniform)?;
            let is_natural =
                !self.is_row_major && stride == size.checked_next_multiple_of(alignment)? && is_round(stride);
            return is_natural
                .then_some((stride.checked_mul(part_count(module, self.ty).max(1))?, alignment));
        }
        let (mut end, mut alignment, mut follows_composite) = (0u32, 1, false);
        for index in 0..part_count(module, self.ty) {
            let (member, offset) = self.member(module, index)?;
            let (size, member_alignment) = member.natural_layout(module, is_uniform)?;
            let is_composite = module.number_type(member.ty).is_none();
            if offset != end.checked_next_multiple_of(member_alignment)?
                || (is_composite || follows_composite) && !is_round(offset)
            {
                return None;
            }
            end = offset.checked_add(size)?;
            alignment = alignment.max(member_alignment);
            follows_composite = is_composite;
        }
        Some((end.checked_next_multiple_of(alignment)?, alignment)).filter(|_| end > 0)
    }
}
