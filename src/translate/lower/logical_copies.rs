//! Spells out `OpCopyLogical`, which naga lacks, as a copy of each part.

use ::spirv::Op;

use super::layout::{part_count, part_type};
use super::{Unsupported, rewrite};
use crate::spirv::ir::{Builder, Change, Id, Module};

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    rewrite(module, |builder, instruction| match instruction.parts() {
        (Op::CopyLogical, &[value]) => Ok(Change::Replace(copy_as(builder, value, instruction.ty))),
        _ => Ok(Change::Keep),
    })
}

fn copy_as(builder: &mut Builder, value: Id, ty: Id) -> Id {
    let source_type = builder.type_of(value);
    if source_type == ty {
        return value;
    }
    let mut parts = Vec::new();
    for index in 0..part_count(builder, ty) {
        let part =
            builder.emit(Op::CompositeExtract, part_type(builder, source_type, index), &[value, index]);
        parts.push(copy_as(builder, part, part_type(builder, ty, index)));
    }
    builder.emit(Op::CompositeConstruct, ty, &parts)
}
