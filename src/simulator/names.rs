//! The HLSL names of variables and of places in them.

use ::spirv::Op;

use super::address::Object;
use super::executable::{Executable, Home, Role, Variable};
use super::findings::{Limit, Part, Place};
use super::layout::{Placed, Shape};
use super::memory::Texel;
use crate::diagnostic::counted;
use crate::reflection::ImageDimension;

pub(super) fn resource_name(executable: &Executable, object: Object) -> String {
    let Some(variable) = executable.variable(object) else { return "a resource that was never set".into() };
    let full = executable.module.name(variable.id);
    let name = ["out.var.", "param.var.", "temp.var."].iter().find_map(|prefix| full.strip_prefix(prefix));
    let name = match (name.unwrap_or(&full), &variable.home) {
        ("", Home::Registers { role: Role::Output(output), .. }) => output.slot.to_string(),
        // The optimiser drops the names of local variables.
        ("", _) => "local".into(),
        (name, _) => name.into(),
    };
    match variable.descriptor().and_then(|descriptor| descriptor.count) {
        Some(_) => format!("{name}[{}]", object.element() as i32),
        None => name,
    }
}

pub(super) fn element_name(executable: &Executable, Place { object, part }: Place) -> String {
    let name = resource_name(executable, object);
    let Some(variable) = executable.variable(object) else { return name };
    match part {
        Part::Whole => name,
        Part::Texel(texel) => name + &texel_path(variable, texel),
        Part::Bytes(offset) => match offset.bad_index() {
            Some((index, _)) if is_raw(executable, variable) => {
                format!("{name}[byte {}]", 4 * i64::from(index))
            }
            Some((index, length)) => format!(
                "{name}{}[{index}]",
                path_to_array(executable, variable.placed, length).unwrap_or_default()
            ),
            None if is_raw(executable, variable) => format!("{name}[byte {}]", offset.0),
            None => name + &path_to_offset(executable, variable.placed, offset.0),
        },
    }
}

/// The clause that says why a place is out of range.
pub(super) fn limit_text(executable: &Executable, place: Place, limit: Limit) -> String {
    let name = resource_name(executable, place.object);
    let size = match (limit, place.part) {
        (Limit::NoDescriptor, _) => return "to which nothing is bound".into(),
        (_, Part::Bytes(offset)) if let Some((_, length @ 1..)) = offset.bad_index() => {
            return format!("but the array has {}", counted(length as usize, "element"));
        }
        (Limit::Unknown, _) => return "which is out of range whatever its size".into(),
        (Limit::Bytes(bytes), _) => {
            match executable.variable(place.object).and_then(|variable| stride(executable, variable)) {
                Some(stride) => counted((bytes / stride) as usize, "element"),
                None => counted(bytes as usize, "byte"),
            }
        }
        (Limit::Texels { extent, layers, levels }, _) => {
            let mut size = match extent {
                [width, 1, 1] => counted(width as usize, "element"),
                [width, height, 1] => format!("{width} by {height} texels"),
                [width, height, depth] => format!("{width} by {height} by {depth} texels"),
            };
            if layers > 1 {
                size += &format!(" in {layers} layers");
            }
            if matches!(place.part, Part::Texel(texel) if texel.level != 0) {
                size += &format!(" and {}", counted(levels as usize, "level"));
            }
            size
        }
    };
    format!("but `{name}` has {size}")
}

fn is_raw(executable: &Executable, variable: &Variable) -> bool {
    executable.module.name(variable.placed.ty).ends_with("ByteAddressBuffer")
}

/// The size of a structured buffer's elements.
fn stride(executable: &Executable, variable: &Variable) -> Option<u64> {
    let Shape::Struct(members) = &executable.layouts.known(variable.placed)?.shape else { return None };
    match executable.layouts.known(members.first()?.0)?.shape {
        Shape::Sequence { stride: stride @ 1.., length: 0, .. } if !is_raw(executable, variable) => {
            Some(stride)
        }
        _ => None,
    }
}

fn texel_path(variable: &Variable, Texel { position, layer, level }: Texel) -> String {
    let Some(image) = variable.descriptor().and_then(|descriptor| descriptor.image) else {
        return String::new();
    };
    let mut coordinates: Vec<String> = position[..image.axes()].iter().map(i64::to_string).collect();
    if image.arrayed || image.dimension == ImageDimension::Cube {
        coordinates.push(layer.to_string());
    }
    let level = match level {
        0 => String::new(),
        _ if image.multisampled => format!(".sample[{level}]"),
        _ => format!(".mips[{level}]"),
    };
    format!("{level}[{}]", coordinates.join(", "))
}

/// A structured buffer's array is a member without a name, which HLSL does not show.
fn member_path(executable: &Executable, placed: Placed, index: usize) -> String {
    let name = executable.module.member_name(placed.ty, index as u32);
    if name.is_empty() { String::new() } else { format!(".{name}") }
}

fn path_to_offset(executable: &Executable, mut placed: Placed, mut offset: u64) -> String {
    let mut path = String::new();
    while let Some(layout) = executable.layouts.known(placed) {
        match &layout.shape {
            &Shape::Sequence { element, stride: stride @ 1.., length } => {
                let element_size = executable.layouts.known(element).map_or(0, |layout| layout.size);
                // The columns of a row-major matrix interleave, so the offset within a row picks one.
                let index = if stride < element_size {
                    offset % u64::from(element.matrix_strides[1].max(1)) / stride
                } else {
                    offset / stride
                };
                path += &match (executable.module.parts_of(placed.ty).0, length) {
                    (Op::TypeVector, ..=4) if index < 4 => {
                        format!(".{}", ["x", "y", "z", "w"][index as usize])
                    }
                    _ => format!("[{index}]"),
                };
                (placed, offset) = (element, offset - index * stride);
            }
            Shape::Struct(members) => {
                let before = members.iter().enumerate().filter(|(_, (_, start))| *start <= offset);
                let Some((index, &(member, start))) = before.max_by_key(|(_, (_, start))| *start) else {
                    break;
                };
                path += &member_path(executable, placed, index);
                (placed, offset) = (member, offset - start);
            }
            _ => break,
        }
    }
    path
}

/// The way to the first array of this length. The indices on the way are not known any more.
fn path_to_array(executable: &Executable, placed: Placed, wanted: u32) -> Option<String> {
    match &executable.layouts.known(placed)?.shape {
        Shape::Sequence { length, .. } if *length == wanted => Some(String::new()),
        Shape::Sequence { element, .. } => {
            Some(format!("[…]{}", path_to_array(executable, *element, wanted)?))
        }
        Shape::Struct(members) => members.iter().enumerate().find_map(|(index, (member, _))| {
            Some(member_path(executable, placed, index) + &path_to_array(executable, *member, wanted)?)
        }),
        _ => None,
    }
}
