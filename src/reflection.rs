//! What a SPIR-V module needs from its host. This is also the format of `--emit json`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// DXC's name for the hidden counter of the buffer whose name follows.
#[cfg(feature = "build")]
pub(crate) const COUNTER: &str = "counter.var.";

/// The interface of one module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reflection {
    /// Major and minor version of SPIR-V.
    pub spirv_version: [u8; 2],
    /// One entry point, or several for a library profile.
    pub entry_points: Vec<EntryPoint>,
    /// Descriptors, by set and binding.
    pub bindings: Vec<Binding>,
    /// The push constant block, under the name of its variable.
    pub push_constants: Option<Struct>,
    /// Specialisation constants, by id.
    pub specialization_constants: Vec<SpecializationConstant>,
    /// Bytes of `groupshared` variables, without padding.
    pub group_shared_bytes: u32,
    /// SPIR-V capabilities, by their names in the specification.
    pub capabilities: Vec<String>,
    /// SPIR-V extensions.
    pub extensions: Vec<String>,
}

impl Reflection {
    /// The descriptor with this name. Loose globals are in `$Globals`.
    pub fn binding(&self, name: &str) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.name == name)
    }
}

/// A function that a pipeline can start at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EntryPoint {
    /// The name to give Vulkan.
    pub name: String,
    /// Its pipeline stage.
    pub stage: Stage,
    /// Threads in a group, for compute, mesh and task shaders.
    pub group_size: Option<[u32; 3]>,
    /// Inputs that have a location.
    pub inputs: Vec<StageVariable>,
    /// Outputs that have a location.
    pub outputs: Vec<StageVariable>,
}

/// A pipeline stage, under its Vulkan name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Stage {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Compute,
    Task,
    Mesh,
    RayGeneration,
    Intersection,
    AnyHit,
    ClosestHit,
    Miss,
    Callable,
    /// A stage that this release has no name for.
    #[serde(other)]
    Other,
}

/// An input or output of a stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageVariable {
    /// The HLSL semantic.
    pub name: String,
    /// Its first location.
    pub location: u32,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: Type,
}

/// One descriptor, or an array of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The HLSL name. A buffer's counter is `counter.var.NAME`.
    pub name: String,
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// The descriptor type.
    pub kind: DescriptorKind,
    /// How many descriptors. `None` is an unbounded array.
    pub count: Option<u32>,
    /// Whether the shader may write to it.
    pub writable: bool,
    /// The layout of a uniform or storage buffer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Struct>,
    /// The shape and format of an image or a typed buffer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
}

/// A `VkDescriptorType`, whose value `as i32` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DescriptorKind {
    Sampler = 0,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment = 10,
    AccelerationStructure = 1_000_150_000,
}

/// An image or a typed buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Its shape.
    pub dimension: ImageDimension,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples a texel.
    pub multisampled: bool,
    /// The type of the components that the shader sees.
    pub scalar: Scalar,
    /// SPIR-V's name for the format that a view must have, such as `R32f`. `None` allows any.
    pub format: Option<String>,
}

/// The shape of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ImageDimension {
    #[serde(rename = "1d")]
    D1,
    #[serde(rename = "2d")]
    D2,
    #[serde(rename = "3d")]
    D3,
    Cube,
    Buffer,
    Subpass,
}

/// A constant that is set when the pipeline is created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SpecializationConstant {
    /// The HLSL name.
    pub name: String,
    /// The `constant_id`.
    pub id: u32,
    /// Its type.
    pub scalar: Scalar,
    /// The bits of its default value.
    pub default_bits: u64,
}

/// A number type. A `bool` in a buffer reflects as `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// Bytes in memory.
    pub fn size(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A type with its memory layout.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Type {
    Scalar {
        scalar: Scalar,
    },
    Vector {
        scalar: Scalar,
        length: u32,
    },
    /// Rows, columns and order are HLSL's. `stride` separates rows if `row_major`, else columns.
    Matrix {
        scalar: Scalar,
        rows: u32,
        columns: u32,
        row_major: bool,
        stride: u32,
    },
    /// `length` is `None` when the buffer's size sets it.
    Array {
        element: Box<Type>,
        length: Option<u32>,
        stride: u32,
    },
    Struct(Struct),
}

impl Type {
    /// Bytes from the start to the end of the last number. Padding after that is not counted.
    pub fn size(&self) -> u32 {
        let span = |count: u32, stride: u32, last: u32| match count {
            0 => 0,
            _ => (count - 1).saturating_mul(stride).saturating_add(last),
        };
        match self {
            Self::Scalar { scalar } => scalar.size(),
            Self::Vector { scalar, length } => scalar.size().saturating_mul(*length),
            &Self::Matrix { scalar, rows, columns, row_major, stride } => {
                let (lines, length) = if row_major { (rows, columns) } else { (columns, rows) };
                span(lines, stride, scalar.size().saturating_mul(length))
            }
            Self::Array { element, length, stride } => span(length.unwrap_or(0), *stride, element.size()),
            Self::Struct(layout) => layout.size,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar { scalar } => scalar.fmt(f),
            Self::Vector { scalar, length } => write!(f, "{scalar}x{length}"),
            Self::Matrix { scalar, rows, columns, .. } => write!(f, "{scalar}x{rows}x{columns}"),
            Self::Array { element, length: Some(length), .. } => write!(f, "[{element}; {length}]"),
            Self::Array { element, .. } => write!(f, "[{element}]"),
            Self::Struct(layout) => f.write_str(&layout.name),
        }
    }
}

/// A struct or a buffer's block.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Struct {
    /// The HLSL name.
    pub name: String,
    /// Bytes up to the end of the last member.
    pub size: u32,
    /// The members, in declaration order.
    pub members: Vec<Member>,
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// The HLSL name.
    pub name: String,
    /// Bytes from the start of the struct.
    pub offset: u32,
    /// False for a direct member of a block that the module never touches.
    pub used: bool,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: Type,
}
