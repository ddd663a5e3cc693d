//! Gives every resource a binding of its own, and makes push constants a uniform buffer.

use ::spirv::{Decoration, StorageClass};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::{ids_used_by_code, variables};
use crate::reflection::{Binding, DescriptorKind, Reflection, Struct, Type};
use crate::spirv::capabilities::remove_unused;
use crate::spirv::ir::{Id, Module};
use crate::target::Resource;
use crate::translate::locate;
use crate::translate::refusal::{LEAVE_OUT, Unsupported, refuse};

/// The resources by their variables, in the order of their sets and bindings.
pub(super) type Resources = IndexMap<Id, Resource>;

/// It must run while the variables still have DXC's names, by which it finds them in `reflection`.
pub(super) fn assign_bindings(
    module: &mut Module,
    reflection: &Reflection,
) -> Result<Resources, Unsupported> {
    let mut bound_variables: Vec<_> =
        module.global_variables().filter_map(|id| Some((module.set_and_binding(id)?, id))).collect();
    let used = ids_used_by_code(module);
    let (mut resources, mut has_unused) = (Resources::new(), false);
    for binding in &reflection.bindings {
        let is_its_variable = |(place, id): &(_, Id)| {
            *place == (binding.set, binding.binding) && module.name(*id) == binding.name
        };
        let Some(position) = bound_variables.iter().position(is_its_variable) else { continue };
        let (_, id) = bound_variables.remove(position);
        // A debug module keeps what it never uses.
        if !used.contains(&id) {
            has_unused = true;
            continue;
        }
        resources
            .insert(id, resource(binding).map_err(|refusal| refusal.at(locate::definition(module, id)))?);
    }
    // Their types must go too, because naga refuses some, such as that of an acceleration structure.
    if has_unused {
        remove_unused(module);
    }

    let pushed =
        module.global_variables().find(|id| module.storage_class(*id) == Some(StorageClass::PushConstant));
    if let Some((id, block)) = pushed.zip(reflection.push_constants.as_ref()) {
        variables::move_pointer_types(module, StorageClass::Uniform, |class, _| {
            class == StorageClass::PushConstant
        });
        variables::redeclare(module, id, StorageClass::Uniform, module.pointee(id), None);
        let resource = Resource::new(&block.name, DescriptorKind::UniformBuffer, (0, 0), false);
        resources.insert(id, Resource { size: Some(least_size(block, resource.kind)), ..resource });
    }

    separate_bindings(&mut resources);
    for (&id, resource) in &resources {
        module.set_decoration(id, Decoration::DescriptorSet, &[resource.set]);
        module.set_decoration(id, Decoration::Binding, &[resource.binding]);
        // naga looks for this decoration on the variable, and DXC puts it on the members.
        if resource.kind == DescriptorKind::StorageBuffer && !resource.writable {
            module.set_decoration(id, Decoration::NonWritable, &[]);
        }
    }
    sort(&mut resources);
    Ok(resources)
}

pub(super) fn sort(resources: &mut Resources) {
    resources.sort_by_key(|_, resource| (resource.set, resource.binding));
}

fn resource(binding: &Binding) -> Result<Resource, Unsupported> {
    let name = &binding.name;
    match binding.kind {
        DescriptorKind::AccelerationStructure => {
            refuse(format!("the acceleration structure `{name}`"), LEAVE_OUT)
        }
        DescriptorKind::InputAttachment => {
            refuse(format!("the subpass input `{name}`"), "declare it as a `Texture2D`, and `Load` from it")
        }
        DescriptorKind::CombinedImageSampler => refuse(
            format!("the combined image sampler `{name}`"),
            "remove `[[vk::combinedImageSampler]]`, and bind the two apart",
        ),
        DescriptorKind::UniformBuffer
        | DescriptorKind::StorageBuffer
        | DescriptorKind::UniformTexelBuffer
        | DescriptorKind::StorageTexelBuffer
            if binding.count != Some(1) =>
        {
            refuse(
                format!("the array of buffers `{name}`"),
                "declare them one by one, or join them into one buffer",
            )
        }
        kind => Ok(Resource {
            count: binding.count,
            size: binding.layout.as_ref().map(|block| least_size(block, kind)),
            image: binding.image.clone(),
            ..Resource::new(name, kind, (binding.set, binding.binding), binding.writable)
        }),
    }
}

/// The fewest bytes that the host may bind. An array whose length the buffer sets counts with one element.
fn least_size(block: &Struct, kind: DescriptorKind) -> u32 {
    if let Some(last) = block.members.last()
        && let Type::Array { length: None, stride, .. } = last.ty
    {
        return last.offset.saturating_add(stride);
    }
    let alignment = if kind == DescriptorKind::UniformBuffer { 16 } else { 4 };
    block.size.checked_next_multiple_of(alignment).unwrap_or(u32::MAX)
}

/// Without shifts, `t0` and `u0` share a binding. The first resource keeps it, and the others take free ones.
fn separate_bindings(resources: &mut Resources) {
    let mut taken = FxHashSet::default();
    let mut displaced = Vec::new();
    for resource in resources.values_mut() {
        if !taken.insert((resource.set, resource.binding)) {
            displaced.push(resource);
        }
    }
    for resource in displaced {
        resource.binding = 0;
        while !taken.insert((resource.set, resource.binding)) {
            resource.binding += 1;
        }
    }
}
