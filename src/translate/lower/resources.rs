//! Gives every resource a binding of its own, and makes push constants a uniform buffer.

use std::collections::HashSet;

use ::spirv::{Decoration, Op, StorageClass};
use indexmap::IndexMap;

use super::editor::{Editor, Id, Inst};
use super::{Unsupported, refuse};
use crate::reflection::{DescriptorKind, Reflection, Type};
use crate::target::Resource;

/// By variable, in the order of their sets and bindings.
pub(super) type Resources = IndexMap<Id, Resource>;

/// To be run while variables have DXC's names.
pub(super) fn place(editor: &mut Editor, reflection: &Reflection) -> Result<Resources, Unsupported> {
    let variables: Vec<Id> =
        editor.globals.iter().filter(|inst| inst.op == Op::Variable).map(Inst::defined).collect();
    let used = used_pointers(&editor.code);
    let mut resources = Resources::new();
    for binding in &reflection.bindings {
        let name = &binding.name;
        let place = (binding.set, binding.binding);
        let is_it = |id: &&Id| {
            let number = |decoration| editor.decoration(**id, None, decoration);
            (number(Decoration::DescriptorSet).unwrap_or(0), number(Decoration::Binding))
                == (place.0, Some(place.1))
                && editor.name(**id) == *name
                && !resources.contains_key(*id)
        };
        let Some(&id) = variables.iter().find(is_it) else { continue };
        // A debug module keeps what it never uses.
        if !used.contains(&id) {
            editor.remove(id);
            continue;
        }
        match (binding.kind, binding.count) {
            (DescriptorKind::AccelerationStructure, _) => {
                return refuse(format!("the acceleration structure `{name}`"));
            }
            (DescriptorKind::InputAttachment, _) => return refuse(format!("the subpass input `{name}`")),
            (DescriptorKind::CombinedImageSampler, _) => {
                return refuse(format!("the combined image sampler `{name}`"));
            }
            (DescriptorKind::Sampler | DescriptorKind::SampledImage | DescriptorKind::StorageImage, _)
            | (_, Some(1)) => {}
            _ => return refuse(format!("the array of buffers `{name}`")),
        }
        let size = binding.layout.as_ref().map(|block| {
            match block.members.last().map(|last| (last.offset, &last.ty)) {
                Some((offset, Type::Array { length: None, stride, .. })) => offset + stride,
                _ => block.size.next_multiple_of(if binding.kind == DescriptorKind::UniformBuffer {
                    16
                } else {
                    4
                }),
            }
        });
        let resource = Resource {
            count: binding.count,
            size,
            image: binding.image.clone(),
            ..Resource::new(name, binding.kind, place, binding.writable)
        };
        resources.insert(id, resource);
    }

    let is_pushed =
        |id: &&Id| editor.definition(**id).1.first() == Some(&(StorageClass::PushConstant as u32));
    if let Some((&id, block)) = variables.iter().find(is_pushed).zip(reflection.push_constants.as_ref()) {
        let is_pushed = |inst: &&Inst| matches!(inst.parts(), (Op::TypePointer, [_, class, _]) if *class == StorageClass::PushConstant as u32);
        for pointer in editor.globals.iter().filter(is_pushed).cloned().collect::<Vec<_>>() {
            editor.redefine(Inst::new(
                Op::TypePointer,
                &[pointer.operands[0], StorageClass::Uniform as u32, pointer.operands[2]],
            ));
        }
        editor.set_variable(id, StorageClass::Uniform, editor.pointee(id), None);
        let resource = Resource::new(&block.name, DescriptorKind::UniformBuffer, (0, 0), false);
        resources.insert(id, Resource { size: Some(block.size.next_multiple_of(16)), ..resource });
    }

    // The first keeps its place. Without shifts, `t0` and `u0` share one.
    let mut taken: HashSet<(u32, u32)> = HashSet::new();
    let is_first: Vec<bool> =
        resources.values().map(|resource| taken.insert((resource.set, resource.binding))).collect();
    for ((&id, resource), is_first) in resources.iter_mut().zip(is_first) {
        if !is_first {
            resource.binding = (0..).find(|binding| taken.insert((resource.set, *binding))).unwrap_or(0);
        }
        editor.decorate(id, Decoration::DescriptorSet, &[resource.set]);
        editor.decorate(id, Decoration::Binding, &[resource.binding]);
        // naga looks for it on the variable, and DXC puts it on the members.
        if resource.kind == DescriptorKind::StorageBuffer && !resource.writable {
            editor.decorate(id, Decoration::NonWritable, &[]);
        }
    }
    resources.sort_by_key(|_, resource| (resource.set, resource.binding));
    Ok(resources)
}

fn used_pointers(code: &[Inst]) -> HashSet<Id> {
    fn pointers(inst: &Inst) -> &[Id] {
        match inst.parts() {
            (Op::Load | Op::ArrayLength, [_, _, pointer, ..]) => std::slice::from_ref(pointer),
            (
                Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle | Op::ExtInst | Op::Switch,
                _,
            ) => &[],
            (_, operands) => operands,
        }
    }
    code.iter().flat_map(pointers).copied().collect()
}
