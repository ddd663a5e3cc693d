//! A module in the form that the simulator runs.

use std::fmt;
use std::sync::Arc;

use ::spirv::BuiltIn;

use super::SimulatorError;
use super::address::Object;
use super::layout::{Field, Layouts, Placed};
use super::step::{Register, Site, Step};
use crate::reflection::{ImageDimension, Scalar};
use crate::spirv::binary;
use crate::spirv::ir::{Id, Instruction, InstructionHandle, Module};

/// One lowering serves every case and every wave size.
pub(crate) struct Executable {
    /// It gives the names and the lines for reports.
    pub(super) module: Module,
    pub(super) layouts: Layouts,
    pub(super) entry: Entry,
    pub(super) code: Code,
}

/// What the entry point's execution modes say.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) stage: RunnableStage,
    /// For a vertex or a pixel shader, the number of invocations that run together.
    pub(super) group_size: [u32; 3],
    /// Whether four neighbouring lanes are a square of threads rather than a row.
    pub(super) has_square_quads: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunnableStage {
    Compute,
    Vertex,
    Pixel,
}

#[derive(Default)]
pub(super) struct Code {
    pub(super) steps: Vec<Step>,
    /// The instruction that each step came from.
    pub(super) sources: Vec<InstructionHandle>,
    /// Where a wave starts.
    pub(super) start: Site,
    pub(super) function_starts: Vec<Site>,
    /// The label of each block.
    pub(super) blocks: Vec<Id>,
    pub(super) registers: u32,
    pub(super) constants: Vec<(Register, u64)>,
    /// The register of each `OpUndef`.
    pub(super) undefined: Vec<(Register, Site)>,
    /// The registers that hold the lane's index and the wave's size, if the code needs them.
    pub(super) lane_registers: Option<[Register; 2]>,
    pub(super) variables: Vec<Variable>,
    pub(super) depends_on_wave_size: bool,
    /// Whether a lane may look at the others of its quad.
    pub(super) uses_quads: bool,
    /// Whether it has a fence, or a barrier that orders buffers and textures.
    pub(super) has_fences: bool,
}

pub(super) struct Variable {
    pub(super) id: Id,
    /// Its type, or for an array of descriptors, the type of one.
    pub(super) placed: Placed,
    pub(super) size: u64,
    pub(super) granule: u32,
    pub(super) home: Home,
}

/// Where a variable is kept.
pub(super) enum Home {
    /// A variable of the thread's own takes a register for each granule.
    Registers {
        first: Register,
        role: Role,
    },
    Groupshared,
    PushConstants,
    Descriptor(DescriptorVariable),
}

pub(super) enum Role {
    Local,
    Input(Varying),
    Output(Varying),
}

pub(super) struct Varying {
    pub(super) slot: VaryingSlot,
    pub(super) fields: Arc<[Field]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum VaryingSlot {
    BuiltIn(BuiltIn),
    /// The location, and the index that dual-source blending adds.
    Location(u32, u32),
}

pub(super) struct DescriptorVariable {
    pub(super) set: u32,
    pub(super) binding: u32,
    /// It is `None` for a single descriptor, and `Some(0)` for an unbounded array.
    pub(super) count: Option<u32>,
    pub(super) is_writable: bool,
    pub(super) is_coherent: bool,
    pub(super) image: Option<ImageType>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct ImageType {
    pub(super) dimension: ImageDimension,
    pub(super) arrayed: bool,
    pub(super) multisampled: bool,
    pub(super) scalar: Scalar,
}

impl fmt::Display for VaryingSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(BuiltIn::Position) => f.write_str("SV_Position"),
            Self::BuiltIn(BuiltIn::FragDepth) => f.write_str("SV_Depth"),
            Self::BuiltIn(built_in) => write!(f, "{built_in:?}"),
            Self::Location(location, _) => write!(f, "location {location}"),
        }
    }
}

impl DescriptorVariable {
    pub(super) fn has_element(&self, element: u32) -> bool {
        self.count == Some(0) || element < self.count.unwrap_or(1)
    }
}

impl ImageType {
    /// How many coordinates pick a texel within a layer.
    pub(super) fn axes(self) -> usize {
        match self.dimension {
            ImageDimension::D1 | ImageDimension::Buffer => 1,
            ImageDimension::D2 | ImageDimension::Cube | ImageDimension::Subpass => 2,
            ImageDimension::D3 => 3,
        }
    }
}

impl Variable {
    /// The register that holds the scalar at this offset, if the variable is the thread's own.
    #[inline]
    pub(super) fn register(&self, first: Register, offset: u64) -> Register {
        first + (offset >> self.granule.trailing_zeros()) as u32
    }

    pub(super) fn descriptor(&self) -> Option<&DescriptorVariable> {
        match &self.home {
            Home::Descriptor(descriptor) => Some(descriptor),
            _ => None,
        }
    }
}

impl Executable {
    /// `constants` are the specialisation constants that differ from their defaults, by id.
    pub(crate) fn new(spirv: &[u32], constants: &[(u32, Vec<u8>)]) -> Result<Self, SimulatorError> {
        let module = binary::read(spirv)?;
        let (entry, code, layouts) = super::lower::lower(&module, constants)?;
        Ok(Self { module, layouts, entry, code })
    }

    /// Whether it has wave operations, or reads a lane's index or the lane count.
    pub(crate) fn depends_on_wave_size(&self) -> bool {
        self.code.depends_on_wave_size
    }

    pub(super) fn variable(&self, object: Object) -> Option<&Variable> {
        self.code.variables.get(object.variable() as usize)
    }

    pub(super) fn threads(&self) -> u32 {
        self.entry.group_size.iter().product()
    }

    pub(super) fn instruction(&self, site: Site) -> Instruction<'_> {
        self.module.instruction(self.code.sources[site as usize])
    }

    /// The `SV_GroupThreadID` of a thread. Threads are numbered in the order of their lanes.
    pub(super) fn thread_id(&self, thread: u32) -> [u32; 3] {
        let [width, height, _] = self.entry.group_size;
        let (within_layer, z) = (thread % (width * height), thread / (width * height));
        if self.entry.has_square_quads {
            let quad = within_layer / 4;
            return [quad % (width / 2) * 2 + thread % 2, quad / (width / 2) * 2 + thread / 2 % 2, z];
        }
        [within_layer % width, within_layer / width, z]
    }
}
