//! Where the scalars of a type lie in memory.
//!
//! A type without layout decorations is packed tightly. So a pointer means the same in every storage class,
//! which matters because DXC's front end passes pointers of one class as another.

use std::sync::Arc;

use ::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::SimulatorError::{self, Malformed, Unsupported};
use crate::reflection::Scalar;
use crate::spirv::grammar::op_name;
use crate::spirv::ir::{Id, Module};

/// The most scalars in one value.
const MAX_SCALARS: u64 = 1 << 18;

const MAX_TYPE_DEPTH: u32 = 64;

/// One scalar of a type.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) offset: u32,
    pub(super) scalar: Scalar,
}

/// A type, and the layout that the struct around it gives to matrices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Placed {
    pub(super) ty: Id,
    /// The bytes between a matrix's columns, and between the components of a column. Each is 0 if packed.
    pub(super) matrix_strides: [u32; 2],
}

impl Placed {
    pub(super) fn packed(ty: Id) -> Self {
        Self { ty, matrix_strides: [0, 0] }
    }
}

pub(super) enum Shape {
    Scalar(Scalar),
    /// A vector, a matrix or an array. `length` is 0 for an array that is as long as its buffer.
    Sequence {
        element: Placed,
        stride: u64,
        length: u32,
    },
    /// Each member and its offset.
    Struct(Vec<(Placed, u64)>),
    /// A pointer, an image or a sampler, which takes this many registers.
    Handle(u32),
}

pub(super) struct Layout {
    pub(super) shape: Shape,
    pub(super) size: u64,
    pub(super) scalars: u64,
    /// The largest power of two, up to 4, that divides the size and the offset of every scalar.
    pub(super) granule: u32,
}

/// The layouts of a module's types, each worked out when it is first needed.
#[derive(Default)]
pub(super) struct Layouts {
    known: FxHashMap<Placed, Arc<Layout>>,
    fields: FxHashMap<Placed, Arc<[Field]>>,
    /// The values of the constants that give arrays their lengths, after specialisation.
    pub(super) lengths: FxHashMap<Id, u64>,
}

impl Layouts {
    pub(super) fn of(&mut self, module: &Module, placed: Placed) -> Result<Arc<Layout>, SimulatorError> {
        self.nested(module, placed, 0)
    }

    /// The layout of a type that [`Self::of`] has seen, or of a part of one.
    pub(super) fn known(&self, placed: Placed) -> Option<&Layout> {
        self.known.get(&placed).map(|layout| &**layout)
    }

    /// The number of registers that a value of the type takes.
    pub(super) fn scalars(&mut self, module: &Module, ty: Id) -> Result<usize, SimulatorError> {
        match self.of(module, Placed::packed(ty))?.scalars {
            count @ 0..=MAX_SCALARS => Ok(count as usize),
            _ => Err(Unsupported(format!("values of more than {MAX_SCALARS} numbers"))),
        }
    }

    pub(super) fn fields(&mut self, module: &Module, placed: Placed) -> Result<Arc<[Field]>, SimulatorError> {
        if let Some(fields) = self.fields.get(&placed) {
            return Ok(fields.clone());
        }
        let mut fields = Vec::with_capacity(self.scalars(module, placed.ty)?);
        if self.of(module, placed)?.size > u32::MAX.into() {
            return Err(Unsupported("values of more than 4 GiB".into()));
        }
        self.add_fields(placed, 0, &mut fields);
        Ok(self.fields.entry(placed).or_insert(fields.into()).clone())
    }

    fn add_fields(&self, placed: Placed, offset: u64, fields: &mut Vec<Field>) {
        let layout = &self.known[&placed];
        match layout.shape {
            _ if layout.scalars == 0 => {}
            Shape::Scalar(scalar) => fields.push(Field { offset: offset as u32, scalar }),
            Shape::Handle(count) => {
                for index in 0..count {
                    fields.push(Field { offset: offset as u32 + 8 * index, scalar: Scalar::U64 });
                }
            }
            Shape::Sequence { element, stride, length } => {
                for index in 0..u64::from(length) {
                    self.add_fields(element, offset + index * stride, fields);
                }
            }
            Shape::Struct(ref members) => {
                for &(member, start) in members {
                    self.add_fields(member, offset + start, fields);
                }
            }
        }
    }

    fn nested(&mut self, module: &Module, placed: Placed, depth: u32) -> Result<Arc<Layout>, SimulatorError> {
        if let Some(layout) = self.known.get(&placed) {
            return Ok(layout.clone());
        }
        if depth > MAX_TYPE_DEPTH {
            return Err(Malformed("its types are nested too deeply"));
        }
        let Placed { ty, matrix_strides: [column_stride, component_stride] } = placed;
        let handle = |count: u32| Layout {
            shape: Shape::Handle(count),
            size: 8 * u64::from(count),
            scalars: count.into(),
            granule: 4,
        };
        let layout = match module.parts_of(ty) {
            _ if let Some(scalar) = module.scalar_type(ty) => {
                let size = scalar.size();
                Layout { shape: Shape::Scalar(scalar), size: size.into(), scalars: 1, granule: size.min(4) }
            }
            (Op::TypeVoid, _) => handle(0),
            (Op::TypeImage | Op::TypeSampler, _) => handle(1),
            (Op::TypeSampledImage | Op::TypePointer, _) => handle(2),
            (Op::TypeVector, &[component, length]) => {
                self.sequence(module, Placed::packed(component), component_stride, length, depth)?
            }
            (Op::TypeMatrix, &[column, length]) => {
                let element = Placed { ty: column, matrix_strides: [0, component_stride] };
                self.sequence(module, element, column_stride, length, depth)?
            }
            (Op::TypeArray | Op::TypeRuntimeArray, &[element, ref length @ ..]) => {
                let length = match length.first().map(|length| self.lengths.get(length)) {
                    None => 0,
                    Some(Some(&length @ 1..0x8000_0000)) => length as u32,
                    Some(_) => return Err(Malformed("an array has no sound length")),
                };
                let stride = module.decoration(ty, Decoration::ArrayStride).unwrap_or(0);
                self.sequence(module, Placed { ty: element, ..placed }, stride, length, depth)?
            }
            (Op::TypeStruct, members) => self.structure(module, ty, members, depth)?,
            (Op::Nop, _) => return Err(Malformed("a type is missing")),
            (op, _) => return Err(Unsupported(format!("`Op{}`", op_name(op)))),
        };
        if layout.size > 1 << 40 {
            return Err(Malformed("a type is too large"));
        }
        Ok(self.known.entry(placed).or_insert(Arc::new(layout)).clone())
    }

    /// `stride` is 0 if the elements are packed.
    fn sequence(
        &mut self,
        module: &Module,
        element: Placed,
        stride: u32,
        length: u32,
        depth: u32,
    ) -> Result<Layout, SimulatorError> {
        let inner = self.nested(module, element, depth + 1)?;
        let stride =
            if stride == 0 { inner.size.next_multiple_of(inner.granule.into()) } else { stride.into() };
        Ok(Layout {
            shape: Shape::Sequence { element, stride, length },
            size: length
                .checked_sub(1)
                .map_or(0, |last| stride.saturating_mul(last.into()).saturating_add(inner.size)),
            scalars: inner.scalars.saturating_mul(length.into()),
            granule: 1 << (stride | u64::from(inner.granule)).trailing_zeros(),
        })
    }

    fn structure(
        &mut self,
        module: &Module,
        ty: Id,
        members: &[Id],
        depth: u32,
    ) -> Result<Layout, SimulatorError> {
        let (mut placed_members, mut size, mut scalars, mut granule) = (Vec::new(), 0u64, 0u64, 4u32);
        for (index, &member) in (0..).zip(members) {
            let stride = module.member_decoration(ty, index, Decoration::MatrixStride).unwrap_or(0);
            let matrix_strides = match module.has_member_decoration(ty, index, Decoration::RowMajor) {
                true => [component_size(module, member), stride],
                false => [stride, 0],
            };
            let placed = Placed { ty: member, matrix_strides };
            let inner = self.nested(module, placed, depth + 1)?;
            let packed = size.next_multiple_of(inner.granule.into());
            let offset = module.member_decoration(ty, index, Decoration::Offset).map_or(packed, u64::from);
            placed_members.push((placed, offset));
            size = size.max(offset + inner.size);
            scalars = scalars.saturating_add(inner.scalars);
            granule = 1 << (offset | u64::from(granule | inner.granule)).trailing_zeros();
        }
        Ok(Layout { shape: Shape::Struct(placed_members), size, scalars, granule })
    }
}

/// The bytes of one number of a matrix, or of an array of matrices.
fn component_size(module: &Module, mut ty: Id) -> u32 {
    for _ in 0..MAX_TYPE_DEPTH {
        match module.parts_of(ty) {
            (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeMatrix | Op::TypeVector, &[inner, ..]) => {
                ty = inner
            }
            _ => break,
        }
    }
    module.scalar_type(ty).map_or(0, Scalar::size)
}
