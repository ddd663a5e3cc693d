//! The vocabulary in which instructions are spelt as scalar operations.

use super::{Machine, Operation, Primitive, encode_float, low_bits, width};
use crate::reflection::Scalar;
use crate::spirv::ir::{Id, Module};

pub(super) struct Expander<'a, M> {
    pub(super) machine: &'a mut M,
    pub(super) module: &'a Module,
}

/// The scalars of a number, a vector or a matrix.
pub(super) struct Components<V> {
    pub(super) scalar: Scalar,
    /// The length of a matrix's column, or of the whole vector.
    pub(super) rows: usize,
    pub(super) values: Vec<V>,
}

/// How an instruction reads its operands, whatever signedness their types declare.
#[derive(Clone, Copy)]
pub enum Reading {
    AsDeclared,
    Signed,
    Unsigned,
}

impl Reading {
    pub fn of(self, scalar: Scalar) -> Scalar {
        match (self, width(scalar)) {
            (Self::AsDeclared, _) | (_, 1) => scalar,
            (Self::Signed, 8) => Scalar::I8,
            (Self::Signed, 16) => Scalar::I16,
            (Self::Signed, 32) => Scalar::I32,
            (Self::Signed, _) => Scalar::I64,
            (Self::Unsigned, 8) => Scalar::U8,
            (Self::Unsigned, 16) => Scalar::U16,
            (Self::Unsigned, 32) => Scalar::U32,
            (Self::Unsigned, _) => Scalar::U64,
        }
    }
}

impl<M: Machine> Expander<'_, M> {
    /// An operand that must be a number, a vector or a matrix.
    pub(super) fn components(&mut self, id: Id) -> Option<Components<M::Value>> {
        let ty = self.module.type_of(id);
        let (column, columns) = match self.module.parts_of(ty) {
            (::spirv::Op::TypeMatrix, &[column, columns]) => (column, columns as usize),
            _ => (ty, 1),
        };
        let column = self.module.number_type(column)?;
        let (rows, values) = (column.len as usize, self.machine.operand(id)?);
        let fits = !values.is_empty() && rows <= 4 && columns <= 4 && values.len() == rows * columns;
        fits.then_some(Components { scalar: column.scalar, rows, values })
    }

    /// Exactly `N` operands, of which each is as long as the first or is a scalar, which is then repeated.
    pub(super) fn matching<const N: usize>(&mut self, ids: &[Id]) -> Option<[Components<M::Value>; N]> {
        let mut operands: Vec<Components<M::Value>> = Vec::with_capacity(N);
        for &id in ids {
            let mut operand = self.components(id)?;
            let length = operands.first().unwrap_or(&operand).values.len();
            match operand.values[..] {
                [value] => operand.values.resize(length, value),
                _ if operand.values.len() != length => return None,
                _ => {}
            }
            operands.push(operand);
        }
        operands.try_into().ok()
    }

    /// Calls `function` for each component, with the first operand's type.
    pub(super) fn each<const N: usize>(
        &mut self,
        ids: &[Id],
        function: impl Fn(&mut Self, Scalar, [M::Value; N]) -> M::Value,
    ) -> Option<Vec<M::Value>> {
        let operands = self.matching::<N>(ids)?;
        let mut results = Vec::with_capacity(operands[0].values.len());
        for index in 0..operands[0].values.len() {
            let arguments = operands.each_ref().map(|operand| operand.values[index]);
            results.push(function(self, operands[0].scalar, arguments));
        }
        Some(results)
    }

    /// An instruction that is one primitive for each component.
    pub(super) fn direct<const N: usize>(
        &mut self,
        ids: &[Id],
        primitive: Primitive,
        reading: Reading,
    ) -> Option<Vec<M::Value>> {
        self.each::<N>(ids, |this, scalar, arguments| this.apply(primitive, reading.of(scalar), arguments))
    }

    pub(super) fn apply<const N: usize>(
        &mut self,
        primitive: Primitive,
        scalar: Scalar,
        arguments: [M::Value; N],
    ) -> M::Value {
        self.machine.apply(Operation::new(primitive, scalar), &arguments)
    }

    /// Applies a primitive whose second operand is a constant.
    pub(super) fn with_bits(
        &mut self,
        primitive: Primitive,
        scalar: Scalar,
        a: M::Value,
        b: u64,
    ) -> M::Value {
        let constant = self.machine.constant(b);
        self.apply(primitive, scalar, [a, constant])
    }

    pub(super) fn with_float(
        &mut self,
        primitive: Primitive,
        scalar: Scalar,
        a: M::Value,
        b: f64,
    ) -> M::Value {
        self.with_bits(primitive, scalar, a, encode_float(scalar, b))
    }

    pub(super) fn float(&mut self, scalar: Scalar, value: f64) -> M::Value {
        self.machine.constant(encode_float(scalar, value))
    }

    pub(super) fn convert(&mut self, from: Scalar, to: Scalar, value: M::Value) -> M::Value {
        self.machine.apply(Operation::convert(from, to), &[value])
    }

    pub(super) fn select(&mut self, test: M::Value, yes: M::Value, no: M::Value) -> M::Value {
        self.apply(Primitive::Select, Scalar::U64, [test, yes, no])
    }

    pub(super) fn not(&mut self, scalar: Scalar, value: M::Value) -> M::Value {
        self.with_bits(Primitive::Xor, scalar, value, low_bits(width(scalar)))
    }

    pub(super) fn negate(&mut self, scalar: Scalar, value: M::Value) -> M::Value {
        if scalar.is_float() {
            return self.with_bits(
                Primitive::Xor,
                Reading::Unsigned.of(scalar),
                value,
                1 << (width(scalar) - 1),
            );
        }
        let zero = self.machine.constant(0);
        self.apply(Primitive::Subtract, scalar, [zero, value])
    }

    /// Combines the values from left to right. There must be one.
    pub(super) fn reduce(&mut self, primitive: Primitive, scalar: Scalar, values: &[M::Value]) -> M::Value {
        let mut total = values[0];
        for &value in &values[1..] {
            total = self.apply(primitive, scalar, [total, value]);
        }
        total
    }

    pub(super) fn dot(&mut self, scalar: Scalar, left: &[M::Value], right: &[M::Value]) -> M::Value {
        let mut products = Vec::with_capacity(left.len());
        for (&a, &b) in left.iter().zip(right) {
            products.push(self.apply(Primitive::Multiply, scalar, [a, b]));
        }
        self.reduce(Primitive::Add, scalar, &products)
    }

    /// Joins fields of this many bits into one integer, with the first in the lowest bits.
    pub(super) fn pack(&mut self, fields: &[M::Value], field_width: u32) -> M::Value {
        let mut shifted = vec![fields[0]];
        for (index, &field) in (1..).zip(&fields[1..]) {
            shifted.push(self.with_bits(
                Primitive::ShiftLeft,
                Scalar::U64,
                field,
                index * u64::from(field_width),
            ));
        }
        self.reduce(Primitive::Or, Scalar::U64, &shifted)
    }

    /// The reverse of [`Self::pack`].
    pub(super) fn unpack(&mut self, value: M::Value, count: u32, field_width: u32) -> Vec<M::Value> {
        let mut fields = Vec::new();
        for index in 0..count {
            let shifted =
                self.with_bits(Primitive::ShiftRight, Scalar::U64, value, (index * field_width).into());
            fields.push(self.with_bits(Primitive::And, Scalar::U64, shifted, low_bits(field_width)));
        }
        fields
    }
}
