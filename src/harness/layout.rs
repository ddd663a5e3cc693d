//! Where the numbers of a buffer's elements lie.

use super::{Number, Storage};
use crate::reflection::Type;

/// One number within an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lane {
    pub(super) offset: usize,
    pub(super) storage: Storage,
}

/// The numbers of a type, in the order that HLSL writes them: a matrix goes row by row.
pub(super) fn lanes(ty: &Type, base: usize) -> Vec<Lane> {
    let lane = |scalar: crate::reflection::Scalar, offset: u32| Lane {
        offset: base + offset as usize,
        storage: scalar.into(),
    };
    match *ty {
        Type::Scalar { scalar } => vec![lane(scalar, 0)],
        Type::Vector { scalar, length } => (0..length).map(|at| lane(scalar, at * scalar.size())).collect(),
        Type::Matrix { scalar, rows, columns, row_major, stride } => {
            let (row_step, column_step) =
                if row_major { (stride, scalar.size()) } else { (scalar.size(), stride) };
            (0..rows * columns)
                .map(|at| lane(scalar, at / columns * row_step + at % columns * column_step))
                .collect()
        }
        Type::Array { ref element, length, stride } => (0..length.unwrap_or(0) as usize)
            .flat_map(|at| lanes(element, base + at * stride as usize))
            .collect(),
        Type::Struct(ref layout) => layout
            .members
            .iter()
            .flat_map(|member| lanes(&member.ty, base + member.offset as usize))
            .collect(),
    }
}

/// The elements of a buffer or a texture.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) lanes: Vec<Lane>,
    pub(super) stride: usize,
    pub(super) len: usize,
}

impl Layout {
    /// How many numbers there are.
    pub(super) fn count(&self) -> usize {
        self.len * self.lanes.len()
    }

    /// Without the margin.
    pub(super) fn size(&self) -> usize {
        self.len * self.stride
    }

    /// Every number's lane, with its offset in the whole buffer.
    pub(super) fn places(&self) -> impl Iterator<Item = Lane> + Clone {
        (0..self.len).flat_map(move |element| {
            self.lanes.iter().map(move |lane| Lane { offset: element * self.stride + lane.offset, ..*lane })
        })
    }

    pub(super) fn bits(&self, bytes: &[u8]) -> impl Iterator<Item = (Storage, u64)> + Clone {
        self.places().map(|lane| (lane.storage, lane.storage.read(&bytes[lane.offset..])))
    }

    pub(super) fn numbers(&self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        self.bits(bytes).map(|(storage, bits)| storage.decode(bits))
    }

    /// Whether the bytes are a plain array of `f32`, as those of most large buffers are.
    pub(super) fn is_packed_f32(&self) -> bool {
        self.stride == 4 * self.lanes.len()
            && self
                .lanes
                .iter()
                .enumerate()
                .all(|(at, lane)| *lane == Lane { offset: 4 * at, storage: Storage::F32 })
    }

    /// `Out[7]`, or `Out[7][2]` for the third number of that element.
    pub(super) fn spell(&self, name: &str, number: usize) -> String {
        match self.lanes.len() {
            1 => format!("{name}[{number}]"),
            count => format!("{name}[{}][{}]", number / count, number % count),
        }
    }
}
