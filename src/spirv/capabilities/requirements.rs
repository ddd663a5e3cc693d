//! Collects the capabilities and extensions that a module's instructions call for.

use std::collections::BTreeSet;

use ::spirv::Capability::{self, *};
use ::spirv::{Decoration, Dim, GroupOperation, ImageFormat, MemoryModel, Op, RayFlags, StorageClass};
use rustc_hash::FxHashSet;

use crate::reflection::Scalar;
use crate::spirv::grammar::{self, GLSL_SET, OperandKind, Syntax};
use crate::spirv::ir::{Id, Instruction, Module, Operand};

/// The grammar names every use of these capabilities.
const COVERED_BY_GRAMMAR: &[Capability] = &[
    ClipDistance,
    ComputeDerivativeGroupLinearKHR,
    ComputeDerivativeGroupQuadsKHR,
    CullDistance,
    DemoteToHelperInvocation,
    DerivativeControl,
    DeviceGroup,
    DrawParameters,
    FragmentBarycentricKHR,
    FragmentFullyCoveredEXT,
    FragmentShaderPixelInterlockEXT,
    FragmentShaderSampleInterlockEXT,
    FragmentShaderShadingRateInterlockEXT,
    FragmentShadingRateKHR,
    Geometry,
    GroupNonUniform,
    GroupNonUniformArithmetic,
    GroupNonUniformBallot,
    GroupNonUniformClustered,
    GroupNonUniformPartitionedEXT,
    GroupNonUniformQuad,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformVote,
    ImageGatherExtended,
    ImageQuery,
    InputAttachment,
    InterpolationFunction,
    MeshShadingEXT,
    MeshShadingNV,
    MinLod,
    MultiView,
    PhysicalStorageBufferAddresses,
    QuadControlKHR,
    RayQueryKHR,
    RayTracingKHR,
    RayTracingNV,
    SampleRateShading,
    Sampled1D,
    SampledBuffer,
    ShaderClockKHR,
    ShaderNonUniform,
    SparseResidency,
    StencilExportEXT,
    StorageImageExtendedFormats,
    Tessellation,
];

/// The specification gives the uses of these in prose, which [`Requirements::add_unlisted`] follows.
const COVERED_BY_RULES: &[Capability] = &[
    Float16,
    Float64,
    Image1D,
    ImageBuffer,
    Int8,
    Int16,
    Int64,
    Int64Atomics,
    Int64ImageEXT,
    RayTraversalPrimitiveCullingKHR,
    RuntimeDescriptorArray,
    StorageImageReadWithoutFormat,
    StorageImageWriteWithoutFormat,
    VulkanMemoryModelDeviceScope,
];

const STORAGE_16_BIT: [Capability; 4] = [
    StorageBuffer16BitAccess,
    UniformAndStorageBuffer16BitAccess,
    StoragePushConstant16,
    StorageInputOutput16,
];

const NON_UNIFORM_INDEXING: [Capability; 7] = [
    InputAttachmentArrayNonUniformIndexing,
    SampledImageArrayNonUniformIndexing,
    StorageBufferArrayNonUniformIndexing,
    StorageImageArrayNonUniformIndexing,
    StorageTexelBufferArrayNonUniformIndexing,
    UniformBufferArrayNonUniformIndexing,
    UniformTexelBufferArrayNonUniformIndexing,
];

/// Whether [`Requirements`] sees every use of a capability. Any other capability counts as used.
pub(super) fn covers(capability: Capability) -> bool {
    let lists = [COVERED_BY_GRAMMAR, COVERED_BY_RULES, &STORAGE_16_BIT, &NON_UNIFORM_INDEXING];
    lists.iter().any(|list| list.contains(&capability))
}

#[derive(Default)]
pub(super) struct Requirements {
    /// Each of these is used, if the module has it.
    pub(super) capabilities: BTreeSet<Capability>,
    /// The module needs one capability of each list.
    pub(super) alternatives: BTreeSet<Vec<Capability>>,
    /// The extensions that are used directly, and not through a capability.
    pub(super) extensions: BTreeSet<&'static str>,
    /// The types that are 16-bit numbers, or hold any.
    narrow_types: FxHashSet<Id>,
    /// The types that are descriptors, or arrays of them.
    descriptor_types: FxHashSet<Id>,
}

impl Requirements {
    /// `None` if the module has an instruction or an enumerant that the grammar lacks, and so might need anything.
    pub(super) fn of(module: &Module) -> Option<Self> {
        let mut requirements = Self::default();
        // A module repeats a few opcodes and enumerants many times, and the grammar is asked once for each.
        let (mut ops, mut enumerants, mut glsl_functions) =
            (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
        for instruction in module.all_instructions() {
            if !module.is_known(instruction.handle) {
                return None;
            }
            match instruction.parts() {
                (Op::Capability | Op::Name | Op::MemberName | Op::String | Op::Source, _) => continue,
                (Op::ExtInst, &[set, function, ..]) => {
                    if module.string(set)? == GLSL_SET {
                        glsl_functions.insert(function);
                    }
                    continue;
                }
                _ => {}
            }
            ops.insert(instruction.op);
            for operand in module.classify(instruction) {
                if let Operand::Enumerant(kind, word) = operand {
                    enumerants.insert((kind, word));
                }
            }
            requirements.add_unlisted(module, instruction);
        }
        for op in ops {
            let syntax = Syntax::of(op as u32)?;
            requirements.add_listed(syntax.capabilities(), syntax.extensions());
        }
        for function in glsl_functions {
            requirements.add_listed(grammar::glsl_capabilities(function)?, &[]);
        }
        for (kind, word) in enumerants {
            requirements.add_enumerant(kind, word)?;
        }
        Some(requirements)
    }

    /// Adds an entry of the grammar. Any one of its capabilities allows it, and brings its own extension.
    fn add_listed(&mut self, capabilities: &[Capability], extensions: &[&'static str]) {
        match capabilities {
            [] => self.extensions.extend(extensions),
            [only] => _ = self.capabilities.insert(*only),
            // The grammar lets a clustered or a partitioned form stand for the plain one. Those forms are
            // required by their operands, and are no substitute for plain arithmetic.
            [GroupNonUniformArithmetic, ..] => _ = self.capabilities.insert(GroupNonUniformArithmetic),
            several => _ = self.alternatives.insert(several.to_vec()),
        }
    }

    fn add_enumerant(&mut self, kind: OperandKind, word: u32) -> Option<()> {
        let is_known = grammar::visit_enumerants(kind, word, |enumerant| {
            let capabilities = enumerant.capabilities();
            match kind {
                // Which of a built-in's capabilities serves depends on the stage.
                OperandKind::BuiltIn if !capabilities.is_empty() => self.capabilities.extend(capabilities),
                // A plain reduction or scan needs only what its instruction needs.
                OperandKind::GroupOperation if word <= GroupOperation::ExclusiveScan as u32 => {}
                _ => self.add_listed(&capabilities, &enumerant.extensions()),
            }
        });
        is_known.then_some(())
    }

    /// Adds what an instruction needs by the rules that are not in the grammar.
    fn add_unlisted(&mut self, module: &Module, instruction: Instruction) {
        let is_64_bit_integer = |ty: Id| matches!(module.scalar_type(ty), Some(Scalar::U64 | Scalar::I64));
        match instruction.parts() {
            (op, _) if op.is_type() => self.add_type(module, instruction),
            (Op::MemoryModel, &[_, model]) if model == MemoryModel::Vulkan as u32 => {
                self.capabilities.insert(VulkanMemoryModelDeviceScope);
            }
            (Op::Decorate, &[_, decoration]) if decoration == Decoration::NonUniform as u32 => {
                self.capabilities.extend(NON_UNIFORM_INDEXING);
            }
            (Op::ImageRead | Op::ImageSparseRead, &[image, ..]) if lacks_format(module, image) => {
                self.capabilities.insert(StorageImageReadWithoutFormat);
            }
            (Op::ImageWrite, &[image, ..]) if lacks_format(module, image) => {
                self.capabilities.insert(StorageImageWriteWithoutFormat);
            }
            (Op::RayQueryInitializeKHR, &[_, _, flags, ..])
            | (Op::TraceRayKHR | Op::TraceNV, &[_, flags, ..]) => {
                let culling = RayFlags::SKIP_TRIANGLES_KHR | RayFlags::SKIP_AAB_BS_KHR;
                if module.constant(flags).is_none_or(|flags| flags & culling.bits() != 0) {
                    self.capabilities.insert(RayTraversalPrimitiveCullingKHR);
                }
            }
            (op, &[pointer, ..])
                if (Op::AtomicLoad..=Op::AtomicXor).contains(&op)
                    && is_64_bit_integer(module.pointee(pointer)) =>
            {
                self.capabilities.insert(Int64Atomics);
            }
            _ => {}
        }
    }

    /// Types are declared before their users, so what a type holds is known by now.
    fn add_type(&mut self, module: &Module, ty: Instruction) {
        let mut is_narrow = module.ids(ty).any(|part| self.narrow_types.contains(&part));
        let mut is_descriptor = false;
        match ty.parts() {
            (Op::TypeInt | Op::TypeFloat, &[width, ..]) => {
                let arithmetic = match (ty.op, width) {
                    (Op::TypeInt, 8) => Int8,
                    (Op::TypeInt, 16) => Int16,
                    (Op::TypeInt, 64) => Int64,
                    (_, 16) => Float16,
                    (_, 64) => Float64,
                    _ => return,
                };
                self.capabilities.insert(arithmetic);
                is_narrow = width == 16;
                if is_narrow {
                    // A storage capability is enough to declare the type.
                    self.alternatives.insert([&[arithmetic][..], &STORAGE_16_BIT].concat());
                }
            }
            (Op::TypeImage, &[sampled_type, dimension, _, _, _, usage, ..]) => {
                const SAMPLED: u32 = 1;
                match Dim::from_u32(dimension) {
                    Some(Dim::Dim1D) if usage != SAMPLED => _ = self.capabilities.insert(Image1D),
                    Some(Dim::DimBuffer) if usage != SAMPLED => _ = self.capabilities.insert(ImageBuffer),
                    _ => {}
                }
                if matches!(module.parts_of(sampled_type), (Op::TypeInt, [64, _])) {
                    self.capabilities.insert(Int64ImageEXT);
                }
                is_descriptor = true;
            }
            (Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR, _) => {
                is_descriptor = true
            }
            (Op::TypeStruct, _) => {
                is_descriptor = module.has_decoration(ty.result, Decoration::Block)
                    || module.has_decoration(ty.result, Decoration::BufferBlock);
            }
            (Op::TypeArray | Op::TypeRuntimeArray, [element, ..]) => {
                is_descriptor = self.descriptor_types.contains(element);
                if is_descriptor && ty.op == Op::TypeRuntimeArray {
                    self.capabilities.insert(RuntimeDescriptorArray);
                }
            }
            (Op::TypePointer, &[class, _]) if is_narrow => self.capabilities.extend(storage_16_bit(class)),
            _ => {}
        }
        if is_narrow {
            self.narrow_types.insert(ty.result);
        }
        if is_descriptor {
            self.descriptor_types.insert(ty.result);
        }
    }
}

/// The capabilities that may be what allows 16-bit numbers in a storage class.
fn storage_16_bit(class: u32) -> &'static [Capability] {
    match StorageClass::from_u32(class) {
        Some(StorageClass::Function | StorageClass::Private | StorageClass::Workgroup) => &[],
        Some(StorageClass::Input | StorageClass::Output) => &[StorageInputOutput16],
        Some(StorageClass::PushConstant) => &[StoragePushConstant16],
        _ => &[StorageBuffer16BitAccess, UniformAndStorageBuffer16BitAccess],
    }
}

/// Whether an image that is read or written leaves its format to the view. A subpass input never has one.
fn lacks_format(module: &Module, image: Id) -> bool {
    match module.parts_of(module.type_of(image)) {
        (Op::TypeImage, &[_, dimension, _, _, _, _, format, ..]) => {
            format == ImageFormat::Unknown as u32 && dimension != Dim::DimSubpassData as u32
        }
        _ => true,
    }
}
