//! What a permutation can be compiled to, beside SPIR-V, and what it needs from its host there.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::reflection::{DescriptorKind, Image, Type};

/// A language or byte code beside SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// For wgpu and WebGPU.
    Wgsl,
    /// The Metal Shading Language.
    Msl,
    /// For OpenGL.
    Glsl,
    /// For Direct3D 12.
    Dxil,
}

impl Target {
    /// As the manifest spells it, and as its files end.
    pub fn name(self) -> &'static str {
        ["wgsl", "msl", "glsl", "dxil"][self as usize]
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["WGSL", "Metal", "GLSL", "DXIL"][*self as usize])
    }
}

/// What a module needs from its host on one target. This is also the format of `<id>.<target>.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interface {
    /// Whose interface this is.
    pub target: Target,
    /// Of Metal, of GLSL, or DXIL's profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The name to give the API.
    pub entry_point: String,
    /// Threads in a group, for the stages that have groups.
    pub group_size: Option<[u32; 3]>,
    /// What the code uses, under the numbers that it has on this target.
    pub bindings: Vec<Resource>,
    /// The least value of each limit that bears on the module, under WebGPU's names. Empty for DXIL.
    pub limits: BTreeMap<String, u32>,
    /// Those of `limits` that are above what WebGPU grants by default.
    pub raised_limits: Vec<String>,
    /// For WGSL, the optional features that it needs. Those that start with `wgpu-` are in no browser.
    pub features: Vec<String>,
    /// For Metal, where the code reads the sizes of its storage buffers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes_buffer: Option<SizesBuffer>,
    /// For Metal, the bytes to give `setThreadgroupMemoryLength`, by index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threadgroup_memory: Vec<u32>,
    /// For DXIL, whether it carries the hash that Direct3D asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed: Option<bool>,
}

impl Interface {
    #[cfg(feature = "build")]
    pub(crate) fn new(target: Target, entry_point: String, group_size: Option<[u32; 3]>) -> Self {
        Self {
            target,
            version: None,
            entry_point,
            group_size,
            bindings: Vec::new(),
            limits: BTreeMap::new(),
            raised_limits: Vec::new(),
            features: Vec::new(),
            sizes_buffer: None,
            threadgroup_memory: Vec::new(),
            signed: None,
        }
    }

    /// The resource with this HLSL name. Loose globals are in `$Globals`.
    pub fn binding(&self, name: &str) -> Option<&Resource> {
        self.bindings.iter().find(|binding| binding.name == name)
    }
}

/// A buffer, a texture or a sampler, or an array of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resource {
    /// The HLSL name.
    pub name: String,
    /// What to bind. Outside DXIL, a typed buffer is a storage buffer and push constants are a uniform buffer.
    pub kind: DescriptorKind,
    /// WGSL's group or DXIL's space. Metal and GLSL have 0.
    pub set: u32,
    /// WGSL's binding, DXIL's register, or the index among Metal's or GLSL's bindings of this kind.
    pub binding: u32,
    /// `None` is an unbounded array.
    pub count: Option<u32>,
    /// Whether it is declared as readable.
    pub readable: bool,
    /// Whether it is declared as writable.
    pub writable: bool,
    /// Whether it is a comparison sampler, or the depth texture of one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub comparison: bool,
    /// The fewest bytes to bind, which for a structured or typed buffer is the stride.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// What a storage buffer holds, if it was a typed buffer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub element: Option<Type>,
    /// The shape and format of a texture. DXIL has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// For GLSL, the sampler to bind at this texture's unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampler: Option<String>,
    /// For DXIL, whose packing is not Vulkan's, the offset of each member by its dotted path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub offsets: BTreeMap<String, u32>,
}

#[cfg(feature = "build")]
impl Resource {
    pub(crate) fn new(name: &str, kind: DescriptorKind, (set, binding): (u32, u32), writable: bool) -> Self {
        Self {
            name: name.into(),
            kind,
            set,
            binding,
            count: Some(1),
            readable: true,
            writable,
            comparison: false,
            size: None,
            element: None,
            image: None,
            sampler: None,
            offsets: BTreeMap::new(),
        }
    }
}

/// Metal cannot ask a buffer for its size, so the host passes the sizes in a buffer of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SizesBuffer {
    /// Its index among the buffers.
    pub binding: u32,
    /// It holds a `u32` for each of these: the buffer's size in bytes.
    pub buffers: Vec<String>,
}
