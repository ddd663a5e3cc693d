//! Gives each texture of an array a binding of its own, since naga can only sample from such an array.

use ::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::layout::part_type;
use super::resources::{self, Resources};
use super::{rewrite, variables};
use crate::reflection::Scalar;
use crate::spirv::ir::{Builder, Change, Id, Instruction, Module, NO_ID, NumberType};
use crate::target::Resource;
use crate::translate::locate;
use crate::translate::refusal::{Unsupported, refuse};

/// Each access becomes a test for every texture.
const MOST_TEXTURES: u32 = 64;

/// What a pointer into an array of textures, or the image that is loaded through it, stands for.
#[derive(Clone, Copy)]
struct Element {
    array: Id,
    index: Id,
}

pub(super) fn lower(module: &mut Module, resources: &mut Resources) -> Result<(), Unsupported> {
    let is_array = |id: &Id| {
        resources.get(id).is_some_and(|resource| resource.image.is_some() && resource.count != Some(1))
    };
    if !resources.keys().any(is_array) {
        return Ok(());
    }
    let mut elements = FxHashMap::default();
    // The arrays to split, each with the first instruction that makes that necessary.
    let mut causes = FxHashMap::default();
    for instruction in module.code() {
        match instruction.parts() {
            (Op::AccessChain, &[array, index]) if is_array(&array) => {
                elements.insert(instruction.result, Element { array, index });
            }
            (Op::Load | Op::CopyObject, [source, ..]) if let Some(&element) = elements.get(source) => {
                elements.insert(instruction.result, element);
            }
            (op, [image, ..])
                if needs_single_texture(op)
                    && let Some(element) = elements.get(image) =>
            {
                causes.entry(element.array).or_insert(instruction.handle);
            }
            _ => {}
        }
    }

    let mut textures = FxHashMap::default();
    for array in resources.keys().copied().collect::<Vec<_>>() {
        if let Some(&cause) = causes.get(&array) {
            let split = split_array(module, resources, array);
            textures.insert(array, split.map_err(|refusal| refusal.at(locate::instruction(module, cause)))?);
        }
    }
    resources::sort(resources);
    elements.retain(|_, element| textures.contains_key(&element.array));
    rewrite(module, |builder, instruction| match instruction.parts() {
        (Op::AccessChain | Op::Load | Op::CopyObject, _) if elements.contains_key(&instruction.result) => {
            Ok(Change::Remove)
        }
        (op, [image, ..])
            if needs_single_texture(op)
                && let Some(element) = elements.get(image) =>
        {
            access_by_index(builder, instruction, element.index, &textures[&element.array])
        }
        (Op::SampledImage | Op::ImageTexelPointer | Op::FunctionCall | Op::Store, operands)
            if operands.iter().any(|operand| elements.contains_key(operand)) =>
        {
            refuse(
                "an array of textures that is loaded from or stored to, and also used in another way",
                "declare the textures one by one",
            )
        }
        _ => Ok(Change::Keep),
    })
}

/// Whether an instruction uses an image without sampling it. The image is its first operand.
fn needs_single_texture(op: Op) -> bool {
    matches!(op, Op::ImageWrite | Op::ImageFetch | Op::ImageRead | Op::ImageQuerySize | Op::ImageQuerySizeLod)
}

/// Replaces an array by a variable for each of its textures, and gives those.
fn split_array(module: &mut Module, resources: &mut Resources, array: Id) -> Result<Vec<Id>, Unsupported> {
    let whole = resources[&array].clone();
    let Some(count) = whole.count.filter(|count| *count <= MOST_TEXTURES) else {
        return refuse(
            format!(
                "a load, a store or a query on `{}`, an array of more than {MOST_TEXTURES} textures",
                whole.name
            ),
            "give the array a smaller length, or only sample from it",
        );
    };
    resources.shift_remove(&array);
    let image_type = part_type(module, module.pointee(array), 0);
    let mut textures = Vec::new();
    let mut binding = whole.binding;
    for index in 0..count {
        while resources.values().any(|other| (other.set, other.binding) == (whole.set, binding)) {
            binding = binding.wrapping_add(1);
        }
        let texture = variables::declare_like(module, array, StorageClass::UniformConstant, image_type);
        module.set_decoration(texture, Decoration::Binding, &[binding]);
        let name = format!("{}[{index}]", whole.name);
        resources.insert(texture, Resource { name, binding, count: Some(1), ..whole.clone() });
        textures.push(texture);
    }
    module.remove_globals(|id| id == array);
    Ok(textures)
}

/// Replaces `access` by a call to a function that tests the index against each texture in turn.
fn access_by_index(
    builder: &mut Builder,
    access: Instruction,
    index: Id,
    textures: &[Id],
) -> Result<Change, Unsupported> {
    let return_type = Some(access.ty).filter(|ty| *ty != NO_ID);
    // After the image come ids, and then perhaps a mask and more ids.
    let mask_position = if access.op == Op::ImageWrite { 3 } else { 2 };
    let passed_positions: Vec<usize> =
        (1..access.operands.len()).filter(|position| *position != mask_position).collect();
    let mut arguments = vec![builder.bitcast(index, Scalar::U32)?];
    arguments.extend(passed_positions.iter().map(|position| access.operands[*position]));
    let parameters: Vec<(&str, Id)> =
        arguments.iter().map(|argument| ("operand", builder.type_of(*argument))).collect();

    let function =
        builder.add_function("access_texture", return_type, &parameters, |builder, parameters| {
            let mut operands = access.operands.to_vec();
            for (&position, &parameter) in passed_positions.iter().zip(&parameters[1..]) {
                operands[position] = parameter;
            }
            for (number, &texture) in (0..).zip(textures) {
                let number = builder.uint(number);
                let is_selected = builder.compute(Op::IEqual, NumberType::BOOL, &[parameters[0], number]);
                builder.return_if::<Unsupported>(is_selected, |builder| {
                    operands[0] = builder.emit(Op::Load, builder.pointee(texture), &[texture]);
                    let result = return_type.map(|_| builder.new_id());
                    builder.emit_as(result.unwrap_or(NO_ID), access.op, access.ty, &operands);
                    Ok(result)
                })?;
            }
            Ok::<_, Unsupported>(return_type.map(|ty| builder.intern(Op::ConstantNull, ty, &[])))
        })?;
    Ok(builder.call(function, &arguments).into())
}
