//! Rust types with the layouts that reflection gives, and every byte of padding spelled out.

use std::collections::HashMap;

use super::names::{Names, code};
use crate::reflection::{Member, Scalar, Struct, Type};

const RUNTIME: &str = "super::runtime";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct RustType {
    pub(super) name: String,
    size: u32,
    align: u32,
}

/// The members overlap, or lie where Rust cannot align them.
pub(super) struct Unrepresentable;

/// The types of one shader's module.
pub(super) struct Types {
    pub(super) names: Names,
    pub(super) definitions: String,
    /// By HLSL name and fields.
    structs: HashMap<(String, String), String>,
}

impl Types {
    pub(super) fn new(names: Names) -> Self {
        Self { names, definitions: String::new(), structs: HashMap::new() }
    }

    /// A type that is exactly `stride` bytes long.
    pub(super) fn filling(&mut self, ty: &Type, stride: u32) -> Result<RustType, Unrepresentable> {
        let inner = match ty {
            Type::Struct(layout) => self.structure(layout, stride, stride)?,
            _ => self.within(ty, stride)?,
        };
        match stride
            .checked_sub(inner.size)
            .filter(|_| stride.is_multiple_of(inner.align))
            .ok_or(Unrepresentable)?
        {
            0 => Ok(inner),
            gap => Ok(RustType {
                name: format!("{RUNTIME}::Padded<{}, {gap}>", inner.name),
                size: stride,
                ..inner
            }),
        }
    }

    /// A type that ends before the next member begins, `room` bytes on.
    fn within(&mut self, ty: &Type, room: u32) -> Result<RustType, Unrepresentable> {
        match *ty {
            Type::Scalar { scalar } => {
                Ok(RustType { name: scalar_name(scalar), size: scalar.size(), align: scalar.size() })
            }
            Type::Vector { scalar, length } => {
                self.array(&Type::Scalar { scalar }, length, scalar.size(), room)
            }
            Type::Matrix { scalar, rows, columns, row_major, stride } => {
                let (lines, length) = if row_major { (rows, columns) } else { (columns, rows) };
                self.array(&Type::Vector { scalar, length }, lines, stride, room)
            }
            Type::Array { ref element, length, stride } => {
                self.array(element, length.unwrap_or(0), stride, room)
            }
            Type::Struct(ref layout) => self.structure(layout, 0, room),
        }
    }

    fn array(
        &mut self,
        element: &Type,
        length: u32,
        stride: u32,
        room: u32,
    ) -> Result<RustType, Unrepresentable> {
        let padded = self.filling(element, stride)?;
        let size = length.checked_mul(stride).ok_or(Unrepresentable)?;
        if size <= room {
            return Ok(RustType { name: format!("[{}; {length}]", padded.name), size, ..padded });
        }
        let last = self.within(element, room.checked_sub(size - stride).ok_or(Unrepresentable)?)?;
        Ok(RustType {
            name: format!("{RUNTIME}::Tight<[{}; {}], {}>", padded.name, length - 1, last.name),
            size: size - stride + last.size,
            ..last
        })
    }

    /// Padded to at least `least` bytes.
    pub(super) fn structure(
        &mut self,
        layout: &Struct,
        least: u32,
        room: u32,
    ) -> Result<RustType, Unrepresentable> {
        let mut members: Vec<&Member> = layout.members.iter().collect();
        members.sort_by_key(|member| member.offset);
        let mut field_names = Names::avoiding("");
        let names: Vec<String> = members.iter().map(|member| field_names.snake(&member.name)).collect();
        let (mut fields, mut end, mut align) = (String::new(), 0, 1);
        let mut pad = |fields: &mut String, from: u32, to: u32| {
            if to > from {
                *fields += &format!(
                    "        /// Not read.\n        pub {}: [u8; {}],\n",
                    field_names.snake("padding"),
                    to - from
                );
            }
        };
        for (at, (member, name)) in members.iter().zip(&names).enumerate() {
            let limit = members.get(at + 1).map_or(room, |next| next.offset);
            let ty = self.within(&member.ty, limit.saturating_sub(member.offset))?;
            if member.offset < end || !member.offset.is_multiple_of(ty.align) {
                return Err(Unrepresentable);
            }
            pad(&mut fields, end, member.offset);
            fields += &format!(
                "        /// {}, at byte {}{}.\n        pub {name}: {},\n",
                code(&member.name),
                member.offset,
                matrix_order(&member.ty),
                ty.name
            );
            (end, align) = (member.offset.checked_add(ty.size).ok_or(Unrepresentable)?, align.max(ty.align));
        }
        let size = end.max(least).checked_next_multiple_of(align).ok_or(Unrepresentable)?;
        pad(&mut fields, end, size);

        let key = (layout.name.clone(), fields);
        if let Some(name) = self.structs.get(&key) {
            return Ok(RustType { name: name.clone(), size, align });
        }
        let name = self.names.camel(&layout.name);
        let offset = |(member, field): (&&Member, &String)| {
            format!("        assert!(::core::mem::offset_of!({name}, {field}) == {});\n", member.offset)
        };
        self.definitions += &format!(
            "
    /// The layout of {hlsl}.
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    pub struct {name} {{
{fields}    }}

    const _: () = {{
        assert!(::core::mem::size_of::<{name}>() == {size});
{offsets}    }};

    // SAFETY: its fields are numbers, and the assertions show that nothing lies between them.
    unsafe impl {RUNTIME}::Plain for {name} {{}}

    impl ::core::default::Default for {name} {{
        fn default() -> Self {{
            {RUNTIME}::Plain::ZERO
        }}
    }}
",
            hlsl = code(&layout.name),
            fields = key.1,
            offsets = members.iter().zip(&names).map(offset).collect::<String>(),
        );
        self.structs.insert(key, name.clone());
        Ok(RustType { name, size, align })
    }
}

fn scalar_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "u32".into(),
        Scalar::F16 => format!("{RUNTIME}::Half"),
        other => other.to_string(),
    }
}

fn matrix_order(ty: &Type) -> &'static str {
    match ty {
        Type::Matrix { row_major: true, .. } => ", row by row",
        Type::Matrix { .. } => ", column by column",
        Type::Array { element, .. } => matrix_order(element),
        _ => "",
    }
}
