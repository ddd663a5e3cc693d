//! Where SPIR-V's decorations put a buffer's numbers, and whether the targets would put them there unasked.

use ::spirv::{Decoration, Op};

use super::editor::{Editor, Id};

/// A type as one place in a buffer lays it out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Laid {
    pub(super) ty: Id,
    /// From the member that holds a matrix, and kept down to its columns.
    matrix_stride: u32,
    is_row_major: bool,
}

/// The types of a composite's parts, in order.
pub(super) fn parts(editor: &Editor, ty: Id) -> Vec<Id> {
    match editor.definition(ty) {
        (Op::TypeStruct, members) => members.into(),
        (Op::TypeArray, &[element, length]) => vec![element; editor.constant(length).unwrap_or(0) as usize],
        (Op::TypeVector | Op::TypeMatrix, &[part, count]) => vec![part; count as usize],
        _ => Vec::new(),
    }
}

impl Laid {
    pub(super) fn new(ty: Id) -> Self {
        Self { ty, matrix_stride: 0, is_row_major: false }
    }

    /// A struct's member, with its offset.
    pub(super) fn member(self, editor: &Editor, index: u32) -> Option<(Self, u32)> {
        let (Op::TypeStruct, members) = editor.definition(self.ty) else { return None };
        let decoration = |decoration| editor.decoration(self.ty, Some(index), decoration);
        let member = Self {
            ty: *members.get(index as usize)?,
            matrix_stride: decoration(Decoration::MatrixStride).unwrap_or(0),
            is_row_major: decoration(Decoration::RowMajor).is_some(),
        };
        Some((member, decoration(Decoration::Offset)?))
    }

    /// What an array, a matrix or a vector is made of, with its stride.
    pub(super) fn element(self, editor: &Editor) -> Option<(Self, u32)> {
        let (op, &[ty, ..]) = editor.definition(self.ty) else { return None };
        let stride = match (op, self.is_row_major) {
            (Op::TypeArray | Op::TypeRuntimeArray, _) => {
                editor.decoration(self.ty, None, Decoration::ArrayStride)?
            }
            (Op::TypeMatrix, false) | (Op::TypeVector, true) => self.matrix_stride,
            (Op::TypeMatrix | Op::TypeVector, _) => editor.shape(ty)?.scalar.size(),
            _ => return None,
        };
        Some((Self { ty, ..self }, stride))
    }

    /// Its size and alignment, if WGSL's rules and GLSL's both put every number where it is.
    pub(super) fn natural(self, editor: &Editor, is_uniform: bool) -> Option<(u32, u32)> {
        // In a uniform buffer GLSL rounds these up, and WGSL only insists that they be round.
        let is_round = |bytes: u32| !is_uniform || bytes.is_multiple_of(16);
        if let Some(shape) = editor.shape(self.ty) {
            return Some((
                shape.scalar.size() * shape.len,
                shape.scalar.size() * shape.len.next_power_of_two(),
            ));
        }
        let (op, operands) = editor.definition(self.ty);
        if op != Op::TypeStruct {
            let (element, stride) = self.element(editor)?;
            let (size, alignment) = element.natural(editor, is_uniform)?;
            let count = if op == Op::TypeMatrix {
                operands.get(1).copied()
            } else {
                operands.get(1).and_then(|length| editor.constant(*length))
            };
            let is_natural =
                !self.is_row_major && stride == size.checked_next_multiple_of(alignment)? && is_round(stride);
            return is_natural.then_some((stride.checked_mul(count.unwrap_or(1))?, alignment));
        }
        let (mut end, mut alignment, mut follows_composite) = (0u32, 1, false);
        for index in 0..operands.len() as u32 {
            let (member, offset) = self.member(editor, index)?;
            let (size, own_alignment) = member.natural(editor, is_uniform)?;
            let is_composite = editor.shape(member.ty).is_none();
            if offset != end.checked_next_multiple_of(own_alignment)?
                || (is_composite || follows_composite) && !is_round(offset)
            {
                return None;
            }
            (end, alignment, follows_composite) =
                (offset.checked_add(size)?, alignment.max(own_alignment), is_composite);
        }
        Some((end.checked_next_multiple_of(alignment)?, alignment)).filter(|_| end > 0)
    }
}
