//! Narrows barriers to the kinds of memory that the module writes, since each kind is a call of its own.

use ::spirv::{MemorySemantics, Op};

use super::resources::Resources;
use super::{Unsupported, rewrite};
use crate::reflection::DescriptorKind;
use crate::spirv::ir::{Change, Module};

pub(super) fn lower(module: &mut Module, resources: &Resources) -> Result<(), Unsupported> {
    let writes = |kind| resources.values().any(|resource| resource.kind == kind && resource.writable);
    rewrite(module, |builder, instruction| {
        let (Op::ControlBarrier | Op::MemoryBarrier, [scopes @ .., semantics]) = instruction.parts() else {
            return Ok(Change::Keep);
        };
        let asked = MemorySemantics::from_bits_retain(builder.constant(*semantics).unwrap_or(u32::MAX));
        // Either bit covers both kinds, because typed buffers were images.
        let covers_device = asked.intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY);
        let mut kept = asked & MemorySemantics::WORKGROUP_MEMORY;
        kept.set(MemorySemantics::UNIFORM_MEMORY, covers_device && writes(DescriptorKind::StorageBuffer));
        kept.set(MemorySemantics::IMAGE_MEMORY, covers_device && writes(DescriptorKind::StorageImage));
        if kept.is_empty() {
            if instruction.op == Op::MemoryBarrier {
                return Ok(Change::Remove);
            }
            kept = MemorySemantics::WORKGROUP_MEMORY;
        }
        let kept = builder.uint(kept.bits());
        Ok(builder.with_operands(instruction, &[scopes, &[kept]].concat()))
    })
}
