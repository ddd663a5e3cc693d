//! Gives the id of a type or a constant, and declares it if the module lacks it.

use std::hash::{BuildHasher, BuildHasherDefault};

use ::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHasher};

use super::{Id, InstructionHandle, Module, NO_ID, Section};
use crate::reflection::Scalar;
use crate::spirv::SpirvError;

/// The type of a scalar, or of a vector of `len` components.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumberType {
    pub scalar: Scalar,
    pub len: u32,
}

impl NumberType {
    pub const BOOL: Self = Self::scalar(Scalar::Bool);
    pub const UINT: Self = Self::scalar(Scalar::U32);
    pub const FLOAT: Self = Self::scalar(Scalar::F32);

    pub const fn scalar(scalar: Scalar) -> Self {
        Self { scalar, len: 1 }
    }

    pub fn with_len(self, len: u32) -> Self {
        Self { len, ..self }
    }

    pub fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }
}

/// All of a type or a constant but its id: the opcode, the type and the operands.
type Content<'a> = (Op, Id, &'a [u32]);

impl Module {
    /// The type or the constant with this content. A type has [`NO_ID`] for `ty`.
    ///
    /// Of what the module was read with, only scalar constants and the types that SPIR-V allows once are
    /// found. Arrays, structs and pointers that look equal may be told apart by their decorations.
    pub fn intern(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let mut interned = self.interned.take().unwrap_or_else(|| self.index_declarations());
        let id = self.find_interned(&interned, (op, ty, operands)).unwrap_or_else(|free_key| {
            let id = self.new_id();
            interned.insert(free_key, self.define(id, op, ty, operands));
            id
        });
        self.interned = Some(interned);
        id
    }

    fn index_declarations(&self) -> FxHashMap<u64, InstructionHandle> {
        let mut interned = FxHashMap::default();
        for global in self.section(Section::Globals) {
            let is_found = match global.op {
                Op::Constant | Op::ConstantTrue | Op::ConstantFalse => true,
                Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct | Op::TypePointer => false,
                op => op.is_type() && global.result != NO_ID,
            };
            if is_found
                && let Err(free_key) = self.find_interned(&interned, (global.op, global.ty, global.operands))
            {
                interned.insert(free_key, global.handle);
            }
        }
        interned
    }

    /// The id with this content, or else the key to enter it under.
    ///
    /// The table holds no copy of the operands. A key is the content's hash, or the next free number. Each
    /// entry is compared with the module, so one that was edited or removed no longer matches.
    fn find_interned(
        &self,
        interned: &FxHashMap<u64, InstructionHandle>,
        content: Content,
    ) -> Result<Id, u64> {
        let mut key = BuildHasherDefault::<FxHasher>::default().hash_one(content);
        while let Some(&handle) = interned.get(&key) {
            if let Some(known) = self.definition(self.instruction(handle).result)
                && (known.op, known.ty, known.operands) == content
            {
                return Ok(known.result);
            }
            key = key.wrapping_add(1);
        }
        Err(key)
    }

    pub fn intern_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.intern(op, NO_ID, operands)
    }

    pub fn intern_pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern_type(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn intern_number_type(&mut self, NumberType { scalar, len }: NumberType) -> Id {
        let bits = scalar.size() * 8;
        let component = match scalar {
            Scalar::Bool => self.intern_type(Op::TypeBool, &[]),
            _ if scalar.is_float() => self.intern_type(Op::TypeFloat, &[bits]),
            _ => self.intern_type(Op::TypeInt, &[bits, scalar.is_signed().into()]),
        };
        if len == 1 { component } else { self.intern_type(Op::TypeVector, &[component, len]) }
    }

    /// A constant with these bits in every component.
    pub fn splat(&mut self, number_type: NumberType, bits: u32) -> Id {
        let component_type = self.intern_number_type(number_type.with_len(1));
        let ty = self.intern_number_type(number_type);
        let words: &[u32] = if number_type.scalar.size() == 8 { &[bits, 0] } else { &[bits] };
        let component = self.intern(Op::Constant, component_type, words);
        match number_type.len {
            1 => component,
            len => self.intern(Op::ConstantComposite, ty, &vec![component; len as usize]),
        }
    }

    /// A constant of type `uint`.
    pub fn uint(&mut self, value: u32) -> Id {
        self.splat(NumberType::UINT, value)
    }

    /// `None` if the type is no scalar.
    pub fn scalar_type(&self, ty: Id) -> Option<Scalar> {
        Some(match self.parts_of(ty) {
            (Op::TypeBool, _) => Scalar::Bool,
            (Op::TypeInt, [8, 0]) => Scalar::U8,
            (Op::TypeInt, [8, _]) => Scalar::I8,
            (Op::TypeInt, [16, 0]) => Scalar::U16,
            (Op::TypeInt, [16, _]) => Scalar::I16,
            (Op::TypeInt, [32, 0]) => Scalar::U32,
            (Op::TypeInt, [32, _]) => Scalar::I32,
            (Op::TypeInt, [64, 0]) => Scalar::U64,
            (Op::TypeInt, [64, _]) => Scalar::I64,
            (Op::TypeFloat, [16]) => Scalar::F16,
            (Op::TypeFloat, [32]) => Scalar::F32,
            (Op::TypeFloat, [64]) => Scalar::F64,
            _ => return None,
        })
    }

    /// `None` if the type is neither a scalar nor a vector.
    pub fn number_type(&self, ty: Id) -> Option<NumberType> {
        let (component, len) = match self.parts_of(ty) {
            (Op::TypeVector, &[component, len]) => (component, len),
            _ => (ty, 1),
        };
        Some(NumberType { scalar: self.scalar_type(component)?, len })
    }

    /// The type of a value that must be a scalar or a vector.
    pub fn number_type_of(&self, value: Id) -> Result<NumberType, SpirvError> {
        self.number_type(self.type_of(value)).ok_or(SpirvError::Malformed("an operand is not a number"))
    }
}
