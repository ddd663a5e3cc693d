//! Looks up a module's names, decorations and types by id.

use std::cell::Cell;
use std::collections::HashMap;

use ::spirv::{Decoration, Op};

use super::SpirvError;
use super::words::{Instruction, string};
use crate::reflection::{Member, Scalar, Struct, Type};

/// Nested structs multiply when they are written out.
const MAX_TYPE_NODES: u32 = 1 << 20;
/// Two levels of JSON are spent on each, and serde_json reads 128.
const MAX_TYPE_DEPTH: u32 = 32;
const UNKNOWN_TYPE: SpirvError = SpirvError::Malformed("a buffer holds a type that has no layout");

/// An id, or a member of the struct with that id.
type Target = (u32, Option<u32>);

#[derive(Default)]
pub(super) struct Table<'a> {
    names: HashMap<Target, String>,
    decorations: HashMap<(Target, u32), &'a [u32]>,
    /// Types and constants, each with its operands after the result id.
    definitions: HashMap<u32, (Op, &'a [u32])>,
    nodes: Cell<u32>,
}

impl<'a> Table<'a> {
    pub(super) fn new(instructions: &[Instruction<'a>]) -> Self {
        let mut table = Self::default();
        for one in instructions.iter().take_while(|one| one.op != Op::Function) {
            match (one.op, one.operands()) {
                (Op::Name, [id, name @ ..]) => _ = table.names.insert((*id, None), string(name).0),
                (Op::MemberName, [id, member, name @ ..]) => {
                    _ = table.names.insert((*id, Some(*member)), string(name).0)
                }
                (Op::Decorate | Op::DecorateId, [id, decoration, values @ ..]) => {
                    _ = table.decorations.insert(((*id, None), *decoration), values)
                }
                (Op::MemberDecorate, [id, member, decoration, values @ ..]) => {
                    _ = table.decorations.insert(((*id, Some(*member)), *decoration), values)
                }
                (Op::Constant | Op::SpecConstant, [_, id, values @ ..]) => {
                    _ = table.definitions.insert(*id, (one.op, values))
                }
                (op, [id, operands @ ..]) if op.is_type() && op != Op::TypeForwardPointer => {
                    _ = table.definitions.insert(*id, (op, operands))
                }
                _ => {}
            }
        }
        table
    }

    pub(super) fn name(&self, id: u32) -> &str {
        self.names.get(&(id, None)).map_or("", String::as_str)
    }

    pub(super) fn has(&self, target: Target, decoration: Decoration) -> bool {
        self.decorations.contains_key(&(target, decoration as u32))
    }

    pub(super) fn decoration(&self, target: Target, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(target, decoration as u32))?.first().copied()
    }

    pub(super) fn definition(&self, id: u32) -> (Op, &'a [u32]) {
        self.definitions.get(&id).copied().unwrap_or((Op::Nop, &[]))
    }

    pub(super) fn constant(&self, id: u32) -> Option<u32> {
        match self.definition(id) {
            (Op::Constant | Op::SpecConstant, [value, ..]) => Some(*value),
            _ => None,
        }
    }

    pub(super) fn scalar(&self, id: u32) -> Result<Scalar, SpirvError> {
        let (op, operands) = self.definition(id);
        scalar(op, operands).ok_or(UNKNOWN_TYPE)
    }

    pub(super) fn ty(&self, id: u32) -> Result<Type, SpirvError> {
        self.expand(id, (id, None), 0)
    }

    /// `member` is where the type is used, which is what carries a matrix's layout.
    fn expand(&self, id: u32, member: Target, depth: u32) -> Result<Type, SpirvError> {
        self.nodes.set(self.nodes.get() + 1);
        if self.nodes.get() > MAX_TYPE_NODES || depth > MAX_TYPE_DEPTH {
            return Err(SpirvError::Malformed(
                "its types pass the limit of 32 levels or of a million members",
            ));
        }
        Ok(match self.definition(id) {
            (Op::TypeVector, &[component, length]) => {
                Type::Vector { scalar: self.scalar(component)?, length }
            }
            // DXC stores an HLSL row as a SPIR-V column.
            (Op::TypeMatrix, &[row, rows]) => {
                let (Op::TypeVector, &[component, columns]) = self.definition(row) else {
                    return Err(UNKNOWN_TYPE);
                };
                let (row_major, stride) = (
                    !self.has(member, Decoration::RowMajor),
                    self.decoration(member, Decoration::MatrixStride).unwrap_or(0),
                );
                Type::Matrix { scalar: self.scalar(component)?, rows, columns, row_major, stride }
            }
            (Op::TypeArray | Op::TypeRuntimeArray, [element, length @ ..]) => Type::Array {
                element: self.expand(*element, member, depth + 1)?.into(),
                length: length.first().and_then(|length| self.constant(*length)),
                stride: self.decoration((id, None), Decoration::ArrayStride).unwrap_or(0),
            },
            (Op::TypeStruct, types) => {
                let member = |(index, ty): (u32, &u32)| {
                    let target = (id, Some(index));
                    let name = self.names.get(&target).cloned().unwrap_or_default();
                    Ok(Member {
                        name,
                        offset: self.decoration(target, Decoration::Offset).unwrap_or(0),
                        used: true,
                        ty: self.expand(*ty, target, depth + 1)?,
                    })
                };
                let members: Vec<Member> = (0..).zip(types).map(member).collect::<Result<_, SpirvError>>()?;
                let size = members
                    .iter()
                    .map(|member| member.offset.saturating_add(member.ty.size()))
                    .max()
                    .unwrap_or(0);
                let name = self.name(id);
                Type::Struct(Struct {
                    name: name.strip_prefix("type.").unwrap_or(name).into(),
                    size,
                    members,
                })
            }
            _ => Type::Scalar { scalar: self.scalar(id)? },
        })
    }
}

/// The number type that an instruction declares, given its operands after the id.
pub(crate) fn scalar(op: Op, operands: &[u32]) -> Option<Scalar> {
    Some(match (op, operands) {
        (Op::TypeBool, _) => Scalar::Bool,
        (Op::TypeInt, [8, 0]) => Scalar::U8,
        (Op::TypeInt, [8, _]) => Scalar::I8,
        (Op::TypeInt, [16, 0]) => Scalar::U16,
        (Op::TypeInt, [16, _]) => Scalar::I16,
        (Op::TypeInt, [32, 0]) => Scalar::U32,
        (Op::TypeInt, [32, _]) => Scalar::I32,
        // A pointer in a buffer is a device address.
        (Op::TypeInt, [64, 0]) | (Op::TypePointer, _) => Scalar::U64,
        (Op::TypeInt, [64, _]) => Scalar::I64,
        (Op::TypeFloat, [16]) => Scalar::F16,
        (Op::TypeFloat, [32]) => Scalar::F32,
        (Op::TypeFloat, [64]) => Scalar::F64,
        _ => return None,
    })
}
