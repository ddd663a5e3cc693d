//! What a module needs from its host, in the terms of a manifest's `parameters`.

use crate::diagnostic::Severity;
use crate::manifest::parameters::{Numbers, ParameterType, ResourceClass};
use crate::reflection::{Binding, COUNTER, DescriptorKind, ImageDimension, Reflection, Scalar, Type};

const GLOBALS: &str = "$Globals";

/// A parameter that a module uses.
pub(super) struct Usage<'a> {
    pub(super) name: &'a str,
    /// Its type as HLSL writes it.
    pub(super) written: String,
    /// `None` if no parameter can have its type.
    ty: Option<ParameterType>,
}

pub(super) fn of(reflection: &Reflection) -> Vec<Usage<'_>> {
    let globals = reflection.binding(GLOBALS).and_then(|globals| globals.layout.as_ref());
    let loose = globals.iter().flat_map(|globals| &globals.members).filter(|member| member.used);
    let is_named = |binding: &&Binding| binding.name != GLOBALS && !binding.name.starts_with(COUNTER);
    let resources = reflection.bindings.iter().filter(is_named);
    let mut usages = Vec::new();
    for member in loose {
        usages.push(Usage {
            name: &member.name,
            written: value_type(&member.ty),
            ty: ParameterType::of_global(&member.ty),
        });
    }
    for binding in resources {
        usages.push(Usage {
            name: &binding.name,
            written: resource_type(binding),
            ty: Some(ParameterType::of_binding(binding)),
        });
    }
    usages
}

fn scalar_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F16 => "half",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::I32 => "int",
        Scalar::U32 | Scalar::Bool => "uint",
        Scalar::I8 | Scalar::I16 => "int16_t",
        Scalar::U8 | Scalar::U16 => "uint16_t",
        Scalar::I64 => "int64_t",
        Scalar::U64 => "uint64_t",
    }
}

fn value_type(ty: &Type) -> String {
    match ty {
        Type::Scalar { scalar } => scalar_type(*scalar).into(),
        Type::Vector { scalar, length } => format!("{}{length}", scalar_type(*scalar)),
        Type::Matrix { scalar, rows, columns, .. } => format!("{}{rows}x{columns}", scalar_type(*scalar)),
        Type::Array { element, length, .. } => format!("{}[{}]", value_type(element), length.unwrap_or(0)),
        Type::Struct(layout) => layout.name.clone(),
    }
}

fn resource_type(binding: &Binding) -> String {
    let access = if binding.writable { "RW" } else { "" };
    match (binding.kind, &binding.image) {
        (_, Some(image)) => {
            let shape = match image.dimension {
                ImageDimension::D1 => "Texture1D",
                ImageDimension::D2 | ImageDimension::Subpass => "Texture2D",
                ImageDimension::D3 => "Texture3D",
                ImageDimension::Cube => "TextureCube",
                ImageDimension::Buffer => "Buffer",
            };
            let samples = if image.multisampled { "MS" } else { "" };
            let layers = if image.arrayed { "Array" } else { "" };
            format!("{access}{shape}{samples}{layers}<{}>", scalar_type(image.scalar))
        }
        (DescriptorKind::Sampler, _) => "SamplerState".into(),
        (DescriptorKind::UniformBuffer, _) => "cbuffer".into(),
        (DescriptorKind::AccelerationStructure, _) => "RaytracingAccelerationStructure".into(),
        _ if binding.layout.as_ref().is_some_and(|layout| layout.name.contains("ByteAddress")) => {
            format!("{access}ByteAddressBuffer")
        }
        _ => format!("{access}StructuredBuffer"),
    }
}

impl Usage<'_> {
    /// How bad it is for the host to declare this type, if it is wrong at all.
    ///
    /// The rules are Unreal's. It lets `int` and `uint`, and `half` and `float`, stand for each other, and
    /// an array be longer than the shader's. It cooks a resource of another shape, which then misreads.
    pub(super) fn conflict(&self, declared: ParameterType) -> Option<Severity> {
        use ParameterType::{Any, Resource};
        match (declared, self.ty) {
            (Any, _) => None,
            (ParameterType::Numbers(host), Some(ParameterType::Numbers(own))) => {
                let fits = own.length.unwrap_or(1) <= host.length.unwrap_or(1);
                (!fits || Numbers { length: own.length, ..host } != own).then_some(Severity::Error)
            }
            (
                Resource { writable, shape, holds_floats },
                Some(Resource { writable: own_writable, shape: own_shape, holds_floats: own_floats }),
            ) if writable == own_writable => {
                let is_typed = matches!(shape, Some(ResourceClass::Image { .. }));
                let other_numbers = is_typed && holds_floats.zip(own_floats).is_some_and(|(a, b)| a != b);
                (shape.is_some() && shape != own_shape || other_numbers).then_some(Severity::Warning)
            }
            _ => (Some(declared) != self.ty).then_some(Severity::Error),
        }
    }
}
