//! The storage buffer that stands for one typed buffer, and the code that reaches its texels.

use ::spirv::{Op, Scope, StorageClass};

use crate::reflection::Scalar;
use crate::spirv::SpirvError;
use crate::spirv::ir::{Builder, Id, NumberType};

pub(super) struct TexelStorage {
    pub(super) variable: Id,
    pub(super) name: String,
    /// The type that the typed buffer had.
    pub(super) image_type: Id,
    /// What the shader sees.
    pub(super) texel: NumberType,
    /// The type of the components in memory.
    pub(super) stored: Scalar,
}

impl TexelStorage {
    /// An array of three-component vectors would have gaps, so such texels are kept as scalars.
    fn is_split(&self) -> bool {
        self.texel.len == 3
    }

    /// The type of the array's elements.
    pub(super) fn element(&self) -> NumberType {
        NumberType { scalar: self.stored, len: if self.is_split() { 1 } else { self.texel.len } }
    }

    /// The number of texels.
    pub(super) fn length(&self, builder: &mut Builder) -> Id {
        let length = builder.compute(Op::ArrayLength, NumberType::UINT, &[self.variable, 0]);
        if self.is_split() { builder.compute_uint(Op::UDiv, length, 3) } else { length }
    }

    /// Pointers to the elements that hold one texel.
    fn pointers(&self, builder: &mut Builder, index: Id) -> Vec<Id> {
        let indices = if self.is_split() {
            let first = builder.compute_uint(Op::IMul, index, 3);
            vec![first, builder.compute_uint(Op::IAdd, first, 1), builder.compute_uint(Op::IAdd, first, 2)]
        } else {
            vec![index]
        };
        let (element, member) = (builder.intern_number_type(self.element()), builder.uint(0));
        let pointer_type = builder.intern_pointer(StorageClass::StorageBuffer, element);
        let pointer = |index| builder.emit(Op::AccessChain, pointer_type, &[self.variable, member, index]);
        indices.into_iter().map(pointer).collect()
    }

    pub(super) fn read(&self, builder: &mut Builder, index: Id) -> Result<Id, SpirvError> {
        let mut parts = Vec::new();
        for pointer in self.pointers(builder, index) {
            let part = builder.compute(Op::Load, self.element(), &[pointer]);
            parts.push(builder.change_scalar(Op::FConvert, part, self.texel.scalar)?);
        }
        Ok(if self.is_split() {
            builder.compute(Op::CompositeConstruct, self.texel, &parts)
        } else {
            parts[0]
        })
    }

    pub(super) fn write(&self, builder: &mut Builder, index: Id, texel: Id) -> Result<(), SpirvError> {
        for (component, pointer) in (0..).zip(self.pointers(builder, index)) {
            let mut part = texel;
            if self.is_split() {
                part = builder.compute(Op::CompositeExtract, self.texel.with_len(1), &[texel, component]);
            }
            let part = builder.change_scalar(Op::FConvert, part, self.stored)?;
            builder.emit_statement(Op::Store, &[pointer, part]);
        }
        Ok(())
    }

    pub(super) fn atomic(&self, builder: &mut Builder, op: Op, index: Id, values: &[Id]) -> Id {
        let pointer = self.pointers(builder, index)[0];
        let (scope, relaxed) = (builder.uint(Scope::Device as u32), builder.uint(0));
        let mut operands = vec![pointer, scope, relaxed];
        if op == Op::AtomicCompareExchange {
            operands.push(relaxed);
        }
        operands.extend(values);
        builder.compute(op, self.texel.with_len(1), &operands)
    }
}
