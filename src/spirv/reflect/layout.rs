//! Writes a SPIR-V type out in full, with the offsets and strides that its decorations give it.

use ::spirv::{Decoration, Op};

use crate::reflection::{Member, Scalar, Struct, Type};
use crate::spirv::SpirvError;
use crate::spirv::ir::{Id, Module};

/// Nested structs multiply when they are written out.
const MAX_TYPE_NODES: u32 = 1 << 20;
/// Two levels of JSON are spent on each, and serde_json reads 128.
pub(super) const MAX_TYPE_DEPTH: u32 = 32;
const NO_LAYOUT: SpirvError = SpirvError::Malformed("a buffer holds a type that has no layout");

/// Expands the types of one module, within a limit that they share.
pub(super) struct TypeExpander<'a> {
    module: &'a Module,
    nodes: u32,
}

/// The struct and the index of the member that holds a type, which is what carries a matrix's layout.
type Holder = Option<(Id, u32)>;

impl<'a> TypeExpander<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        Self { module, nodes: 0 }
    }

    pub(super) fn expand(&mut self, ty: Id) -> Result<Type, SpirvError> {
        self.expand_within(ty, None, 0)
    }

    fn expand_within(&mut self, ty: Id, holder: Holder, depth: u32) -> Result<Type, SpirvError> {
        self.nodes += 1;
        if self.nodes > MAX_TYPE_NODES || depth > MAX_TYPE_DEPTH {
            return Err(SpirvError::Malformed(
                "its types pass the limit of 32 levels or of a million members",
            ));
        }
        let module = self.module;
        Ok(match module.parts_of(ty) {
            (Op::TypeVector, &[component, length]) => {
                Type::Vector { scalar: scalar(module, component)?, length }
            }
            // DXC stores an HLSL row as a SPIR-V column.
            (Op::TypeMatrix, &[row, rows]) => {
                let (Op::TypeVector, &[component, columns]) = module.parts_of(row) else {
                    return Err(NO_LAYOUT);
                };
                let (mut row_major, mut stride) = (true, 0);
                if let Some((parent, member)) = holder {
                    row_major = !module.has_member_decoration(parent, member, Decoration::RowMajor);
                    stride = module.member_decoration(parent, member, Decoration::MatrixStride).unwrap_or(0);
                }
                Type::Matrix { scalar: scalar(module, component)?, rows, columns, row_major, stride }
            }
            (Op::TypeArray | Op::TypeRuntimeArray, [element, length @ ..]) => Type::Array {
                element: self.expand_within(*element, holder, depth + 1)?.into(),
                length: length.first().and_then(|length| default_value(module, *length)),
                stride: module.decoration(ty, Decoration::ArrayStride).unwrap_or(0),
            },
            (Op::TypeStruct, member_types) => Type::Struct(self.expand_struct(ty, member_types, depth)?),
            _ => Type::Scalar { scalar: scalar(module, ty)? },
        })
    }

    fn expand_struct(&mut self, ty: Id, member_types: &[Id], depth: u32) -> Result<Struct, SpirvError> {
        let module = self.module;
        let (mut members, mut size) = (Vec::with_capacity(member_types.len()), 0);
        for (index, &member_type) in (0..).zip(member_types) {
            let member = Member {
                name: module.member_name(ty, index).into(),
                offset: module.member_decoration(ty, index, Decoration::Offset).unwrap_or(0),
                used: true,
                ty: self.expand_within(member_type, Some((ty, index)), depth + 1)?,
            };
            size = member.offset.saturating_add(member.ty.size()).max(size);
            members.push(member);
        }
        let name = module.name(ty);
        Ok(Struct { name: name.strip_prefix("type.").unwrap_or(&name).into(), size, members })
    }
}

pub(super) fn scalar(module: &Module, ty: Id) -> Result<Scalar, SpirvError> {
    match module.parts_of(ty) {
        // A pointer in a buffer is a device address.
        (Op::TypePointer, _) => Ok(Scalar::U64),
        _ => module.scalar_type(ty).ok_or(NO_LAYOUT),
    }
}

/// The low word of a constant, or of a specialisation constant that is left as it is.
pub(super) fn default_value(module: &Module, constant: Id) -> Option<u32> {
    match module.parts_of(constant) {
        (Op::Constant | Op::SpecConstant, &[value, ..]) => Some(value),
        _ => None,
    }
}

/// The bytes that a type's numbers take, without padding.
pub(super) fn packed_size(ty: &Type) -> u32 {
    match ty {
        Type::Matrix { scalar, rows, columns, .. } => {
            scalar.size().saturating_mul(*rows).saturating_mul(*columns)
        }
        Type::Array { element, length, .. } => packed_size(element).saturating_mul(length.unwrap_or(0)),
        Type::Struct(layout) => {
            layout.members.iter().map(|member| packed_size(&member.ty)).fold(0, u32::saturating_add)
        }
        Type::Scalar { .. } | Type::Vector { .. } => ty.size(),
    }
}
