//! Gives each texture of an array a binding of its own, since naga can only sample from such an array.

use std::collections::HashMap;

use ::spirv::{Decoration, Op, StorageClass};

use super::editor::{BOOL, Change, Editor, Id, Inst, UINT};
use super::resources::Resources;
use super::{Unsupported, refuse};
use crate::target::Resource;

/// Each access becomes a test for every texture.
const MOST_TEXTURES: u32 = 64;

pub(super) fn lower(editor: &mut Editor, resources: &mut Resources) -> Result<(), Unsupported> {
    // The array and the index behind each pointer and image.
    let mut elements: HashMap<Id, (Id, Id)> = HashMap::new();
    let is_array = |id: &Id| {
        resources.get(id).is_some_and(|resource| resource.image.is_some() && resource.count != Some(1))
    };
    let mut arrays: HashMap<Id, Vec<Id>> = HashMap::new();
    for inst in &editor.code {
        match inst.parts() {
            (Op::AccessChain, &[_, id, array, index]) if is_array(&array) => {
                _ = elements.insert(id, (array, index))
            }
            (Op::Load | Op::CopyObject, [_, id, source, ..]) => {
                elements.extend(elements.get(source).map(|element| (*id, *element)))
            }
            _ => arrays.extend(
                image_operand(inst)
                    .and_then(|at| elements.get(&inst.operands[at]))
                    .map(|(array, _)| (*array, Vec::new())),
            ),
        }
    }
    if arrays.is_empty() {
        return Ok(());
    }
    for (array, resource) in
        resources.clone().into_iter().filter(|(array, _)| arrays.contains_key(array)).collect::<Vec<_>>()
    {
        let Some(count) = resource.count.filter(|count| *count <= MOST_TEXTURES) else {
            return refuse(format!(
                "a load, a store or a query on `{}`, an array of more than {MOST_TEXTURES} textures",
                resource.name
            ));
        };
        resources.shift_remove(&array);
        let image_type = editor.definition(editor.pointee(array)).1.first().copied().unwrap_or(0);
        let texture = |index: u32| {
            let is_free = |binding: &u32| {
                resources.values().all(|other| (other.set, other.binding) != (resource.set, *binding))
            };
            let (id, binding) = (
                editor.clone_variable(array, StorageClass::UniformConstant, image_type),
                (resource.binding..).find(is_free).unwrap_or(0),
            );
            editor.decorate(id, Decoration::Binding, &[binding]);
            resources.insert(
                id,
                Resource {
                    name: format!("{}[{index}]", resource.name),
                    binding,
                    count: Some(1),
                    ..resource.clone()
                },
            );
            id
        };
        arrays.insert(array, (0..count).map(texture).collect());
        editor.remove(array);
    }
    resources.sort_by_key(|_, resource| (resource.set, resource.binding));
    elements.retain(|_, (array, _)| arrays.contains_key(array));
    editor.rewrite(|editor, inst| match (inst.parts(), image_operand(inst)) {
        ((Op::AccessChain | Op::Load | Op::CopyObject, [_, id, ..]), _) if elements.contains_key(id) => {
            Ok(Change::Drop)
        }
        (_, Some(at)) if let Some((array, index)) = elements.get(&inst.operands[at]) => {
            access(editor, inst, at, *index, &arrays[array])
        }
        (
            (Op::SampledImage | Op::ImageTexelPointer | Op::FunctionCall, [_, _, operands @ ..])
            | (Op::Store, operands),
            _,
        ) if operands.iter().any(|operand| elements.contains_key(operand)) => {
            refuse("an array of textures that is loaded from or stored to, and also used in another way")
        }
        _ => Ok(Change::Keep),
    })
}

/// Where an instruction that does not sample has its image.
fn image_operand(inst: &Inst) -> Option<usize> {
    match inst.op {
        Op::ImageWrite => Some(0),
        Op::ImageFetch | Op::ImageRead | Op::ImageQuerySize | Op::ImageQuerySizeLod => Some(2),
        _ => None,
    }
}

fn access(
    editor: &mut Editor,
    inst: &Inst,
    at: usize,
    index: Id,
    textures: &[Id],
) -> Result<Change, Unsupported> {
    let result = (inst.op != Op::ImageWrite).then(|| inst.operands[0]);
    // After the image come ids, then perhaps a mask and more ids.
    let mask = at + if inst.op == Op::ImageWrite { 3 } else { 2 };
    let values: Vec<usize> = (at + 1..inst.operands.len()).filter(|place| *place != mask).collect();
    let index = editor.cast(index, UINT.scalar)?;
    let arguments: Vec<Id> =
        [index].into_iter().chain(values.iter().map(|place| inst.operands[*place])).collect();
    let parameters: Vec<(&str, Id)> =
        arguments.iter().map(|argument| ("operand", editor.type_of(*argument))).collect();
    let function = editor.function("access_texture", result, &parameters, |editor, parameters| {
        for (number, &texture) in (0..).zip(textures) {
            let number = editor.uint(number);
            let is_it = editor.compute(Op::IEqual, BOOL, &[parameters[0], number]);
            editor.return_if(is_it, |editor| {
                let mut operands = inst.operands.clone();
                values
                    .iter()
                    .zip(&parameters[1..])
                    .for_each(|(place, parameter)| operands[*place] = *parameter);
                operands[at] = editor.emit(Op::Load, editor.pointee(texture), &[texture]);
                Ok(result.map(|ty| editor.emit(inst.op, ty, &operands[2..])).or_else(|| {
                    editor.put(inst.op, &operands);
                    None
                }))
            })?;
        }
        Ok(result.map(|ty| editor.declare(Op::ConstantNull, &[ty])))
    })?;
    Ok(editor.call(function, &arguments).into())
}
