//! What a worker is asked to run, and what it answers.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::manifest::case::{Sampler, Storage};
use crate::reflection::{DescriptorKind, ImageDimension};

/// Everything that goes into a pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) spirv: crate::pack::Blob,
    pub(crate) slots: Vec<Slot>,
    /// Specialisation constants by id.
    pub(crate) constants: Vec<(u32, Vec<u8>)>,
}

/// A binding of a descriptor set layout.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) set: u32,
    pub(crate) binding: u32,
    pub(crate) kind: DescriptorKind,
    pub(crate) count: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Dispatch {
    pub(crate) groups: [u32; 3],
    pub(crate) push_constants: Vec<u8>,
    pub(crate) resources: Vec<Resource>,
}

/// One descriptor.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Resource {
    /// For messages.
    pub(crate) name: String,
    pub(crate) slot: Slot,
    /// Its place in an array of descriptors.
    pub(crate) element: u32,
    pub(crate) shape: Shape,
    pub(crate) sampler: Option<Sampler>,
    /// What it starts with. [`poison`] fills the rest of `size`.
    #[serde(with = "serde_bytes")]
    pub(crate) start: Vec<u8>,
    pub(crate) size: usize,
    pub(crate) is_read_back: bool,
}

impl Resource {
    pub(super) fn is_texture(&self) -> bool {
        matches!(self.shape, Shape::Texture(_))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Shape {
    SamplerOnly,
    Buffer,
    TexelBuffer(Format),
    Texture(Texture),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Format {
    pub(crate) storage: Storage,
    /// 1, 2 or 4.
    pub(crate) channels: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Texture {
    pub(crate) format: Format,
    pub(crate) dimension: ImageDimension,
    pub(crate) arrayed: bool,
    pub(crate) extent: [u32; 3],
    pub(crate) layers: u32,
}

/// For each of two runs, the bytes of each resource. They are empty unless it is read back.
pub(crate) type Outcome = [Vec<ByteBuf>; 2];

/// The byte that fills what nothing has written.
///
/// It differs between resources, so that a copy from one's margin into another's shows. As floats,
/// the first run's are small and negative and the second's huge, so that arithmetic changes one.
pub(crate) fn poison(run: usize, resource: usize) -> u8 {
    [0xb0, 0x60][run] + (resource % 16) as u8
}
