//! A case as a device takes it, which is resources and a list of passes, and the outcome that it gives back.
//!
//! Nothing here depends on Vulkan.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::manifest::case::{Sampler, Storage};
use crate::pack::Blob;
use crate::reflection::{DescriptorKind, ImageDimension};

/// A case whose names have been resolved to descriptors, and whose numbers have become bytes.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct BoundCase {
    pub(crate) resources: Vec<BoundResource>,
    /// The passes run in order, and each sees what the earlier ones wrote.
    pub(crate) passes: Vec<BoundPass>,
}

impl BoundCase {
    /// Whether any pass counts on robust access.
    pub(crate) fn is_robust(&self) -> bool {
        self.passes.iter().any(|pass| pass.kernel.assumptions.is_robust)
    }

    /// The bytes of all its resources.
    pub(crate) fn size(&self) -> usize {
        self.resources.iter().map(|resource| resource.size).sum()
    }
}

/// The memory of a buffer or a texture.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BoundResource {
    /// The name that messages use.
    pub(crate) name: String,
    pub(crate) kind: ResourceKind,
    /// The bytes that it starts with. [`poison`] fills the rest of `size`.
    #[serde(with = "serde_bytes")]
    pub(crate) start: Vec<u8>,
    pub(crate) size: usize,
    /// The bytes at the end of `size` that lie past the buffer's true end. The module's size queries subtract them.
    pub(crate) margin: usize,
    pub(crate) is_read_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ResourceKind {
    Buffer,
    TexelBuffer(TexelFormat),
    Texture(Texture),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TexelFormat {
    pub(crate) storage: Storage,
    /// 1, 2 or 4.
    pub(crate) channels: u32,
}

impl TexelFormat {
    /// The bytes of one texel.
    pub(crate) fn size(self) -> usize {
        self.storage.size() * self.channels as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Texture {
    pub(crate) format: TexelFormat,
    pub(crate) dimension: ImageDimension,
    pub(crate) arrayed: bool,
    pub(crate) extent: [u32; 3],
    pub(crate) layers: u32,
}

/// One dispatch.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BoundPass {
    pub(crate) kernel: Kernel,
    pub(crate) groups: [u32; 3],
    pub(crate) push_constants: Vec<u8>,
    pub(crate) descriptors: Vec<Descriptor>,
}

/// Everything that goes into a compute pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kernel {
    pub(crate) spirv: Blob,
    /// The bindings that the code uses.
    pub(crate) slots: Vec<Slot>,
    /// Specialisation constants by id.
    pub(crate) constants: Vec<(u32, Vec<u8>)>,
    pub(crate) assumptions: Assumptions,
}

/// What a kernel's author takes for granted about the devices that it runs on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Assumptions {
    /// Whether a buffer or a texture reads 0 and drops writes out of range.
    pub(crate) is_robust: bool,
    /// The wave sizes that the kernel is for, ascending. There are none if it has no wave operation.
    pub(crate) wave_sizes: Vec<u32>,
}

/// A binding of a descriptor set layout.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) set: u32,
    pub(crate) binding: u32,
    pub(crate) kind: DescriptorKind,
    pub(crate) count: u32,
}

/// What a pass sees at one element of a slot.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Descriptor {
    pub(crate) slot: Slot,
    pub(crate) element: u32,
    /// An index into [`BoundCase::resources`].
    pub(crate) resource: Option<usize>,
    pub(crate) sampler: Option<Sampler>,
}

/// For each of two runs, the bytes of each resource. They are empty unless the resource is read back.
pub(crate) type Outcome = [Vec<ByteBuf>; 2];

/// The byte that fills what nothing has written.
///
/// It differs between resources, so that a copy from one margin into another shows. As floats, the first
/// run's bytes are small and negative and the second run's are huge, so that arithmetic changes one of them.
pub(crate) fn poison(run: usize, resource: usize) -> u8 {
    [0xb0, 0x60][run] + (resource % 16) as u8
}
