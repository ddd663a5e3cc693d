//! Narrows barriers to the kinds of memory that the module writes, since each kind is a call of its own.

use ::spirv::{MemorySemantics, Op};

use super::Unsupported;
use super::editor::{Change, Editor};
use super::resources::Resources;
use crate::reflection::DescriptorKind;

pub(super) fn lower(editor: &mut Editor, resources: &Resources) -> Result<(), Unsupported> {
    let writes = |kind| resources.values().any(|resource| resource.kind == kind && resource.writable);
    editor.rewrite(|editor, inst| {
        let (Op::ControlBarrier | Op::MemoryBarrier, [scopes @ .., semantics]) = inst.parts() else {
            return Ok(Change::Keep);
        };
        let asked = MemorySemantics::from_bits_retain(editor.constant(*semantics).unwrap_or(u32::MAX));
        // Typed buffers were images.
        let covers_device = asked.intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY);
        let mut kept = asked & MemorySemantics::WORKGROUP_MEMORY;
        kept.set(MemorySemantics::UNIFORM_MEMORY, covers_device && writes(DescriptorKind::StorageBuffer));
        kept.set(MemorySemantics::IMAGE_MEMORY, covers_device && writes(DescriptorKind::StorageImage));
        if kept.is_empty() && inst.op == Op::ControlBarrier {
            kept = MemorySemantics::WORKGROUP_MEMORY;
        }
        if !kept.is_empty() {
            let kept = editor.uint(kept.bits());
            editor.put(inst.op, &[scopes, &[kept]].concat());
        }
        Ok(Change::Drop)
    })
}
