//! Where the numbers of a buffer's elements lie.

use crate::harness::{Number, Storage};
use crate::reflection::{Scalar, Type};

/// One number within an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Component {
    pub(crate) offset: usize,
    pub(crate) storage: Storage,
}

/// The numbers of a type, in the order that HLSL writes them: a matrix goes row by row.
pub(super) fn components_of(ty: &Type) -> Vec<Component> {
    let mut components = Vec::new();
    add_components(ty, 0, &mut components);
    components
}

fn add_components(ty: &Type, base: usize, components: &mut Vec<Component>) {
    let component =
        |scalar: Scalar, offset: u32| Component { offset: base + offset as usize, storage: scalar.into() };
    match *ty {
        Type::Scalar { scalar } => components.push(component(scalar, 0)),
        Type::Vector { scalar, length } => {
            components.extend((0..length).map(|index| component(scalar, index * scalar.size())))
        }
        Type::Matrix { scalar, rows, columns, row_major, stride } => {
            let (row_step, column_step) =
                if row_major { (stride, scalar.size()) } else { (scalar.size(), stride) };
            for row in 0..rows {
                components.extend(
                    (0..columns).map(|column| component(scalar, row * row_step + column * column_step)),
                );
            }
        }
        Type::Array { ref element, length, stride } => {
            for index in 0..length.unwrap_or(0) as usize {
                add_components(element, base + index * stride as usize, components);
            }
        }
        Type::Struct(ref layout) => {
            for member in &layout.members {
                add_components(&member.ty, base + member.offset as usize, components);
            }
        }
    }
}

/// The elements of a buffer or a texture.
#[derive(Clone, Debug)]
pub(crate) struct ElementLayout {
    pub(crate) components: Vec<Component>,
    pub(crate) stride: usize,
    pub(crate) len: usize,
}

impl ElementLayout {
    /// How many numbers there are.
    pub(crate) fn count(&self) -> usize {
        self.len * self.components.len()
    }

    /// The bytes of the elements, without the margin.
    pub(crate) fn size(&self) -> usize {
        self.len * self.stride
    }

    /// Where a number lies in the whole buffer.
    pub(crate) fn component(&self, index: usize) -> Component {
        let width = self.components.len();
        let Component { offset, storage } = self.components[index % width];
        Component { offset: index / width * self.stride + offset, storage }
    }

    pub(crate) fn bits(&self, bytes: &[u8], index: usize) -> (Storage, u64) {
        let Component { offset, storage } = self.component(index);
        (storage, storage.read(&bytes[offset..]))
    }

    pub(crate) fn number(&self, bytes: &[u8], index: usize) -> Number {
        let (storage, bits) = self.bits(bytes, index);
        storage.decode(bits)
    }

    /// Whether the bytes are a plain array of `f32`, as those of most large buffers are.
    pub(crate) fn is_packed_f32(&self) -> bool {
        self.stride == 4 * self.components.len()
            && self
                .components
                .iter()
                .enumerate()
                .all(|(at, component)| *component == Component { offset: 4 * at, storage: Storage::F32 })
    }

    /// `Out[7]`, or `Out[7][2]` for the third number of that element.
    pub(crate) fn name_of_number(&self, name: &str, number: usize) -> String {
        match self.components.len() {
            1 => format!("{name}[{number}]"),
            count => format!("{name}[{}][{}]", number / count, number % count),
        }
    }
}
