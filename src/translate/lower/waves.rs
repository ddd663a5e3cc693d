//! Builds the wave intrinsics that naga lacks from those that it has.

use ::spirv::{GroupOperation, Op};

use super::{Unsupported, rewrite};
use crate::spirv::ir::{Change, Module, NumberType};

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    rewrite(module, |builder, instruction| {
        let ty = instruction.ty;
        let value = match instruction.parts() {
            (Op::GroupNonUniformBallotBitCount, &[scope, operation, ballot])
                if let (Op::GroupNonUniformBallot, &[_, predicate]) = builder.parts_of(ballot) =>
            {
                let operands = [predicate, builder.uint(1), builder.uint(0)];
                let count = builder.compute(Op::Select, NumberType::UINT, &operands);
                builder.emit(Op::GroupNonUniformIAdd, ty, &[scope, operation, count])
            }
            (Op::GroupNonUniformElect, &[scope]) => {
                let operands = [scope, GroupOperation::ExclusiveScan as u32, builder.uint(1)];
                let zero = builder.uint(0);
                let lanes_before = builder.compute(Op::GroupNonUniformIAdd, NumberType::UINT, &operands);
                builder.emit(Op::IEqual, ty, &[lanes_before, zero])
            }
            (Op::GroupNonUniformAllEqual, &[scope, value])
                if let NumberType { scalar, len: 1 } = builder.number_type_of(value)? =>
            {
                let first =
                    builder.emit(Op::GroupNonUniformBroadcastFirst, builder.type_of(value), &[scope, value]);
                let equals = if scalar.is_float() { Op::FOrdEqual } else { Op::IEqual };
                let is_equal = builder.emit(equals, ty, &[value, first]);
                builder.emit(Op::GroupNonUniformAll, ty, &[scope, is_equal])
            }
            _ => return Ok(Change::Keep),
        };
        Ok(Change::Replace(value))
    })
}
