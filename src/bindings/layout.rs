//! Rust types with the layouts that reflection gives, and every byte of padding spelled out.

use std::collections::HashMap;
use std::fmt;

use super::names::{Namespace, code_span};
use crate::reflection::{Member, Scalar, Struct, Type};

const RUNTIME: &str = "super::runtime";

/// How generated code names a type. It displays with the path that a shader's module needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TypeName {
    pub(super) without_path: String,
    is_in_runtime: bool,
}

impl TypeName {
    fn plain(name: String) -> Self {
        Self { without_path: name, is_in_runtime: false }
    }

    fn in_runtime(name: String) -> Self {
        Self { without_path: name, is_in_runtime: true }
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_in_runtime {
            write!(f, "{RUNTIME}::")?;
        }
        f.write_str(&self.without_path)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct RustType {
    pub(super) name: TypeName,
    size: u32,
    align: u32,
}

/// The members overlap, or lie where Rust cannot align them.
pub(super) struct Unrepresentable;

/// The types of one shader's module.
pub(super) struct Types {
    pub(super) names: Namespace,
    pub(super) definitions: String,
    /// The Rust name of each struct, by its HLSL name and the text of its fields.
    structs: HashMap<(String, String), String>,
}

impl Types {
    pub(super) fn new(names: Namespace) -> Self {
        Self { names, definitions: String::new(), structs: HashMap::new() }
    }

    /// A type that is exactly `stride` bytes long.
    pub(super) fn padded_to(&mut self, ty: &Type, stride: u32) -> Result<RustType, Unrepresentable> {
        let inner = match ty {
            Type::Struct(layout) => self.structure(layout, stride, stride)?,
            _ => self.fitting(ty, stride)?,
        };
        match stride
            .checked_sub(inner.size)
            .filter(|_| stride.is_multiple_of(inner.align))
            .ok_or(Unrepresentable)?
        {
            0 => Ok(inner),
            gap => Ok(RustType {
                name: TypeName::in_runtime(format!("Padded<{}, {gap}>", inner.name)),
                size: stride,
                ..inner
            }),
        }
    }

    /// A type that ends before the next member begins, `room` bytes on.
    fn fitting(&mut self, ty: &Type, room: u32) -> Result<RustType, Unrepresentable> {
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
        let padded = self.padded_to(element, stride)?;
        let size = length.checked_mul(stride).ok_or(Unrepresentable)?;
        if size <= room {
            return Ok(RustType {
                name: TypeName::plain(format!("[{}; {length}]", padded.name)),
                size,
                ..padded
            });
        }
        // Under `-fvk-use-dx-layout` the next member may lie in the gap after the last element.
        let last = self.fitting(element, room.checked_sub(size - stride).ok_or(Unrepresentable)?)?;
        Ok(RustType {
            name: TypeName::in_runtime(format!("Tight<[{}; {}], {}>", padded.name, length - 1, last.name)),
            size: size - stride + last.size,
            ..last
        })
    }

    /// A struct that is padded to at least `min_size` bytes, and whose last member ends within `room`.
    pub(super) fn structure(
        &mut self,
        layout: &Struct,
        min_size: u32,
        room: u32,
    ) -> Result<RustType, Unrepresentable> {
        let mut members: Vec<&Member> = layout.members.iter().collect();
        members.sort_by_key(|member| member.offset);
        let mut field_names = Namespace::default();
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
            let ty = self.fitting(&member.ty, limit.saturating_sub(member.offset))?;
            if member.offset < end || !member.offset.is_multiple_of(ty.align) {
                return Err(Unrepresentable);
            }
            pad(&mut fields, end, member.offset);
            fields += &format!(
                "        /// {}, at byte {}{}.\n        pub {name}: {},\n",
                code_span(&member.name),
                member.offset,
                matrix_order(&member.ty),
                ty.name
            );
            (end, align) = (member.offset.checked_add(ty.size).ok_or(Unrepresentable)?, align.max(ty.align));
        }
        let size = end.max(min_size).checked_next_multiple_of(align).ok_or(Unrepresentable)?;
        pad(&mut fields, end, size);

        let key = (layout.name.clone(), fields);
        if let Some(name) = self.structs.get(&key) {
            return Ok(RustType { name: TypeName::plain(name.clone()), size, align });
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
            hlsl = code_span(&layout.name),
            fields = key.1,
            offsets = members.iter().zip(&names).map(offset).collect::<String>(),
        );
        self.structs.insert(key, name.clone());
        Ok(RustType { name: TypeName::plain(name), size, align })
    }
}

fn scalar_name(scalar: Scalar) -> TypeName {
    match scalar {
        Scalar::Bool => TypeName::plain("u32".into()),
        Scalar::F16 => TypeName::in_runtime("Half".into()),
        other => TypeName::plain(other.to_string()),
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
