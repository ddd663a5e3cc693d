//! A shader's `parameters`: what its host binds, in HLSL's words.

use std::ops::Range;

use indexmap::IndexMap;

use super::toml_types::At;
use crate::diagnostic::Mistake;
use crate::reflection::{Binding, DescriptorKind, ImageDimension, Scalar, Type};

/// A resource's type, as closely as SPIR-V records it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ResourceClass {
    Image {
        dimension: ImageDimension,
        arrayed: bool,
        multisampled: bool,
    },
    /// A structured or byte address buffer.
    Storage,
    AccelerationStructure,
}

/// A number, a vector or a matrix, or an array of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Numbers {
    pub(crate) is_float: bool,
    pub(crate) rows: Option<u32>,
    pub(crate) columns: u32,
    pub(crate) length: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ParameterType {
    /// Only the name is checked.
    Any,
    Numbers(Numbers),
    Sampler,
    ConstantBuffer,
    /// A field that is `None` is not checked.
    Resource {
        writable: bool,
        shape: Option<ResourceClass>,
        holds_floats: Option<bool>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) written: At<String>,
    pub(crate) ty: ParameterType,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameters {
    by_name: IndexMap<String, Parameter>,
    pub(crate) span: Range<usize>,
}

impl Parameters {
    pub(super) fn new(table: &At<IndexMap<At<String>, At<String>>>) -> Result<Self, Mistake> {
        let mut by_name = IndexMap::new();
        for (name, written) in &table.value {
            let Some(ty) = ParameterType::parse(written) else {
                let help =
                    "write it as in HLSL, such as `uint`, `float4[8]` or `RWBuffer<float>`, or write `any`";
                return Err(written
                    .mistake(format!("`{}` is not a parameter's type", written.escape_debug()))
                    .help(help.to_owned()));
            };
            by_name.insert(name.value.clone(), Parameter { written: written.clone(), ty });
        }
        Ok(Self { by_name, span: table.span.clone() })
    }

    /// A key that ends in `*` stands for every name that starts like it.
    pub(crate) fn get(&self, name: &str) -> Option<&Parameter> {
        let covers = |key: &str| key.strip_suffix('*').is_some_and(|start| name.starts_with(start));
        let by_pattern = || self.by_name.iter().find(|(key, _)| covers(key)).map(|(_, parameter)| parameter);
        self.by_name.get(name).or_else(by_pattern)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }
}

impl ParameterType {
    /// The type of a loose global, unless no parameter can have it.
    pub(crate) fn of_global(ty: &Type) -> Option<Self> {
        let (element, length) = match ty {
            Type::Array { element, length, .. } => (&**element, Some(length.unwrap_or(0))),
            _ => (ty, None),
        };
        let (scalar, rows, columns) = match *element {
            Type::Scalar { scalar } => (scalar, None, 1),
            Type::Vector { scalar, length } => (scalar, None, length),
            Type::Matrix { scalar, rows, columns, .. } => (scalar, Some(rows), columns),
            Type::Array { .. } | Type::Struct(_) => return None,
        };
        Some(Self::Numbers(Numbers { is_float: is_float(scalar)?, rows, columns, length }))
    }

    /// The type of a module's resource, sampler or constant buffer.
    pub(crate) fn of_binding(binding: &Binding) -> Self {
        let shape = match (&binding.image, binding.kind) {
            (Some(image), _) => ResourceClass::Image {
                dimension: match image.dimension {
                    ImageDimension::Subpass => ImageDimension::D2,
                    other => other,
                },
                arrayed: image.arrayed,
                multisampled: image.multisampled,
            },
            (None, DescriptorKind::Sampler) => return Self::Sampler,
            (None, DescriptorKind::UniformBuffer) => return Self::ConstantBuffer,
            (None, DescriptorKind::AccelerationStructure) => ResourceClass::AccelerationStructure,
            (None, _) => ResourceClass::Storage,
        };
        let holds_floats = binding.image.as_ref().and_then(|image| is_float(image.scalar));
        Self::Resource { writable: binding.writable, shape: Some(shape), holds_floats }
    }

    /// Reads a type as the manifest writes it.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (head, element) = text.split_once('<').unwrap_or((text, ""));
        let head = head.trim();
        let after_write_prefix = ["RW", "RasterizerOrdered", "Append", "Consume"]
            .iter()
            .find_map(|start| head.strip_prefix(start));
        let image = |dimension, rest: &str| {
            let (arrayed, multisampled) = (rest.ends_with("Array"), rest.starts_with("MS"));
            ["", "Array", "MS", "MSArray"].contains(&rest).then_some(ResourceClass::Image {
                dimension,
                arrayed,
                multisampled,
            })
        };
        let shape = match after_write_prefix.unwrap_or(head) {
            "any" => return Some(Self::Any),
            "cbuffer" => return Some(Self::ConstantBuffer),
            "SamplerState" | "SamplerComparisonState" => return Some(Self::Sampler),
            "SRV" | "UAV" => {
                return Some(Self::Resource { writable: head == "UAV", shape: None, holds_floats: None });
            }
            "StructuredBuffer" | "ByteAddressBuffer" => ResourceClass::Storage,
            "RaytracingAccelerationStructure" => ResourceClass::AccelerationStructure,
            "Buffer" => image(ImageDimension::Buffer, "")?,
            other => {
                use ImageDimension::{Cube, D1, D2, D3};
                let textures =
                    [("Texture1D", D1), ("Texture2D", D2), ("Texture3D", D3), ("TextureCube", Cube)];
                match textures.iter().find_map(|(start, shape)| image(*shape, other.strip_prefix(start)?)) {
                    Some(shape) => shape,
                    None => return Numbers::parse(text.trim()).map(Self::Numbers),
                }
            }
        };
        let element = element.split([',', '>']).next().and_then(|element| element.split_whitespace().last());
        let holds_floats = element.and_then(Numbers::parse).map(|numbers| numbers.is_float);
        Some(Self::Resource { writable: after_write_prefix.is_some(), shape: Some(shape), holds_floats })
    }
}

/// Whether a scalar is a float or an integer. No parameter can have the other widths.
fn is_float(scalar: Scalar) -> Option<bool> {
    match scalar {
        Scalar::F16 | Scalar::F32 => Some(true),
        Scalar::I32 | Scalar::U32 | Scalar::Bool => Some(false),
        _ => None,
    }
}

impl Numbers {
    fn parse(text: &str) -> Option<Self> {
        let (text, length) = match text.strip_suffix(']').and_then(|open| open.split_once('[')) {
            Some((element, length)) => (element.trim(), Some(length.trim().parse().ok()?)),
            None => (text, None),
        };
        let scalars = [("float", true), ("half", true), ("uint", false), ("int", false), ("bool", false)];
        let (size, is_float) =
            scalars.iter().find_map(|(name, is_float)| Some((text.strip_prefix(name)?, *is_float)))?;
        let count = |digit: u8| (b'1'..=b'4').contains(&digit).then(|| u32::from(digit - b'0'));
        let (rows, columns) = match *size.as_bytes() {
            [] => (None, 1),
            [columns] => (None, count(columns)?),
            [rows, b'x', columns] => (Some(count(rows)?), count(columns)?),
            _ => return None,
        };
        Some(Self { is_float, rows, columns, length })
    }
}
