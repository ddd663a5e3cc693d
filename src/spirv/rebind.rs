//! The two edits that let the harness bind what a case asks for.

use std::collections::{HashMap, HashSet};

use ::spirv::{Capability, Decoration, Dim, ImageFormat, Op};

use super::SpirvError;
use super::types::Table;
use super::words::{BOUND, HEADER, Instruction, instructions, push};
use crate::reflection::{Reflection, Type};

/// Makes `GetDimensions` leave out `margin` elements that are bound after each buffer's end.
///
/// A module that asks for no buffer's size comes back unchanged.
pub(crate) fn hide_margins(
    module: &[u32],
    reflection: &Reflection,
    margin: u32,
) -> Result<Vec<u32>, SpirvError> {
    let all = instructions(module)?;
    let table = Table::new(&all);
    let is_buffer = |ty: &u32| matches!(table.definition(*ty), (Op::TypeImage, [_, dimension, ..]) if *dimension == Dim::DimBuffer as u32);
    let mut buffers = HashSet::new();
    let mut constants: Vec<[u32; 3]> = Vec::new();
    let mut next_id = module[BOUND];
    let first_function = all.iter().position(|one| one.op == Op::Function).unwrap_or(all.len());
    let mut code = Vec::new();
    for one in &all[first_function..] {
        if let (Op::Load | Op::CopyObject | Op::FunctionParameter, [ty, id, ..]) = (one.op, one.operands()) {
            buffers.extend(is_buffer(ty).then_some(*id));
        }
        match (one.op, one.operands()) {
            (Op::ArrayLength | Op::ImageQuerySize, &[ty, id, ref rest @ ..])
                if one.op == Op::ArrayLength || rest.first().is_some_and(|image| buffers.contains(image)) =>
            {
                let (bound_size, constant) = (next_id, next_id + 1);
                next_id += 2;
                constants.push([
                    ty,
                    constant,
                    margin * items_in_an_element(&all, &table, reflection, rest).unwrap_or(1),
                ]);
                push(&mut code, one.op, &[&[ty, bound_size], rest].concat(), None);
                push(&mut code, Op::ISub, &[ty, id, bound_size, constant], None);
            }
            _ => code.extend(one.words),
        }
    }
    let mut output: Vec<u32> = module[..HEADER]
        .iter()
        .chain(all[..first_function].iter().flat_map(|one| one.words))
        .copied()
        .collect();
    constants.iter().for_each(|constant| push(&mut output, Op::Constant, constant, None));
    output.extend(code);
    output[BOUND] = next_id;
    Ok(output)
}

/// More than one where a translation has made plain words of a buffer that `reflection` gives elements.
fn items_in_an_element(
    all: &[Instruction],
    table: &Table,
    reflection: &Reflection,
    operands: &[u32],
) -> Option<u32> {
    let &[variable, member] = operands else { return None };
    let number = |decoration| table.decoration((variable, None), decoration);
    let place = number(Decoration::DescriptorSet).zip(number(Decoration::Binding))?;
    let binding = reflection.bindings.iter().find(|binding| (binding.set, binding.binding) == place)?;
    let Type::Array { stride, .. } = binding.layout.as_ref()?.members.last()?.ty else { return None };
    let pointer =
        all.iter().find(|one| one.op == Op::Variable && one.operands().get(1) == Some(&variable))?.operands()
            [0];
    let array = table.definition(*table.definition(pointer).1.get(1)?).1.get(member as usize)?;
    stride.checked_div(table.decoration((*array, None), Decoration::ArrayStride)?)
}

/// Takes DXC's guess at a format out of the images at these sets and bindings, so that a view may have any.
pub(crate) fn forget_formats(module: &[u32], places: &[(u32, u32)]) -> Result<Vec<u32>, SpirvError> {
    const DEPTH: usize = 2;
    const USAGE: usize = 5;
    const FORMAT: usize = 6;
    const STORAGE: u32 = 2;
    let all = instructions(module)?;
    let table = Table::new(&all);
    let mut images: HashMap<u32, Vec<u32>> = all
        .iter()
        .filter(|one| one.op == Op::TypeImage)
        .filter_map(|one| one.operands().split_first())
        .map(|(id, rest)| (*id, rest.to_vec()))
        .collect();
    let mut is_storage = false;
    for one in &all {
        let (Op::Variable, &[mut ty, id, ..]) = (one.op, one.operands()) else { continue };
        let place = table
            .decoration((id, None), Decoration::DescriptorSet)
            .zip(table.decoration((id, None), Decoration::Binding));
        while let (Op::TypePointer, &[_, inner]) | (Op::TypeArray | Op::TypeRuntimeArray, &[inner, ..]) =
            table.definition(ty)
            && place.is_some()
        {
            ty = inner;
        }
        let has_format = |image: &&Vec<u32>| {
            image.get(FORMAT).is_some_and(|format| *format != ImageFormat::Unknown as u32)
        };
        let Some(image) =
            images.get(&ty).filter(has_format).filter(|_| place.is_some_and(|place| places.contains(&place)))
        else {
            continue;
        };
        // Two types may not be equal. Vulkan ignores the depth flag, so it can keep them apart.
        let variant = |depth| {
            let mut variant = image.clone();
            (variant[DEPTH], variant[FORMAT]) = (depth, ImageFormat::Unknown as u32);
            variant
        };
        let unused =
            [2, 0, 1].map(variant).into_iter().find(|variant| images.values().all(|other| other != variant));
        is_storage |= image[USAGE] == STORAGE;
        images.insert(
            ty,
            unused.ok_or(SpirvError::Malformed("more than three image types differ only in format"))?,
        );
    }

    let mut output = module[..HEADER].to_vec();
    for (capability, access) in [
        (Capability::StorageImageReadWithoutFormat, Op::ImageRead),
        (Capability::StorageImageWriteWithoutFormat, Op::ImageWrite),
    ] {
        if is_storage && all.iter().any(|one| one.op == access) {
            push(&mut output, Op::Capability, &[capability as u32], None);
        }
    }
    for one in all {
        match (one.op, one.operands()) {
            (Op::TypeImage, [id, ..]) => {
                push(&mut output, Op::TypeImage, &[&[*id], &images[id][..]].concat(), None)
            }
            _ => output.extend(one.words),
        }
    }
    Ok(output)
}
