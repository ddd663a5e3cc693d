//! Reads a module's interface.

mod layout;

use ::spirv::{Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass};
use rustc_hash::FxHashSet;

use super::ir::{Id, Instruction, Module, NO_ID, Section, split_string};
use super::{SpirvError, binary, capabilities};
use crate::reflection::{
    Binding, DescriptorKind, EntryPoint, Image, ImageDimension, Reflection, SpecializationConstant, Stage,
    StageVariable, Struct, Type,
};
use layout::{MAX_TYPE_DEPTH, TypeExpander, default_value, packed_size, scalar};

/// The bindings, layouts, entry points and requirements of a module.
pub fn reflect(module: &[u32]) -> Result<Reflection, SpirvError> {
    reflect_module(&binary::read(module)?)
}

pub(crate) fn reflect_module(module: &Module) -> Result<Reflection, SpirvError> {
    let mut reflector = Reflector { module, types: TypeExpander::new(module), accesses: accesses(module) };
    let mut reflection = Reflection { spirv_version: module.version(), ..Reflection::default() };
    let sections = [Section::Capabilities, Section::Extensions, Section::EntryPoints, Section::Globals];
    for instruction in sections.into_iter().flat_map(|section| module.section(section)) {
        match instruction.parts() {
            (Op::Capability, &[number]) => reflection.capabilities.push(capabilities::name(number)),
            (Op::Extension, name) => reflection.extensions.push(split_string(name).0.into()),
            (Op::EntryPoint, &[model, function, ref name_and_interface @ ..]) => {
                reflection.entry_points.push(reflector.entry_point(model, function, name_and_interface)?);
            }
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, _) => {
                reflection.specialization_constants.extend(specialization_constant(module, instruction)?);
            }
            (Op::Variable, _) => reflector.add_variable(instruction.result, &mut reflection)?,
            _ => {}
        }
    }
    reflection.bindings.sort_by_key(|binding| (binding.set, binding.binding));
    reflection.specialization_constants.sort_by_key(|constant| constant.id);
    Ok(reflection)
}

/// A buffer's variable, and the member that the code picks from it. `None` stands for all of them.
type MemberAccess = (Id, Option<u32>);

fn accesses(module: &Module) -> FxHashSet<MemberAccess> {
    let mut accesses = FxHashSet::default();
    for instruction in module.code() {
        let (pointers, first_index) = match instruction.parts() {
            (Op::AccessChain | Op::InBoundsAccessChain, [base, indices @ ..]) => {
                (std::slice::from_ref(base), indices.first())
            }
            // A pointer that is stored or passed on may be used for any member.
            (Op::Load | Op::ArrayLength, [pointer, ..]) | (Op::Store | Op::CopyMemory, [_, pointer, ..]) => {
                (std::slice::from_ref(pointer), None)
            }
            (Op::CopyObject | Op::FunctionCall | Op::Select | Op::Phi, operands) => (operands, None),
            _ => continue,
        };
        for &pointer in pointers {
            if module.storage_class(pointer).is_some_and(|class| class != StorageClass::Function) {
                accesses.insert((pointer, first_index.and_then(|index| default_value(module, *index))));
            }
        }
    }
    accesses
}

/// `None` if the host cannot set it.
fn specialization_constant(
    module: &Module,
    constant: Instruction,
) -> Result<Option<SpecializationConstant>, SpirvError> {
    let Some(id) = module.decoration(constant.result, Decoration::SpecId) else { return Ok(None) };
    let mut default_bits = u64::from(constant.op == Op::SpecConstantTrue);
    for &word in constant.operands.iter().rev() {
        default_bits = default_bits << 32 | u64::from(word);
    }
    let name = module.name(constant.result).into();
    Ok(Some(SpecializationConstant { name, id, scalar: scalar(module, constant.ty)?, default_bits }))
}

struct Reflector<'a> {
    module: &'a Module,
    types: TypeExpander<'a>,
    accesses: FxHashSet<MemberAccess>,
}

impl Reflector<'_> {
    fn entry_point(
        &mut self,
        model: u32,
        function: Id,
        name_and_interface: &[u32],
    ) -> Result<EntryPoint, SpirvError> {
        let (name, interface) = split_string(name_and_interface);
        Ok(EntryPoint {
            name: name.into(),
            stage: stage(model),
            group_size: group_size(self.module, function),
            inputs: self.stage_variables(interface, StorageClass::Input, "in.var.")?,
            outputs: self.stage_variables(interface, StorageClass::Output, "out.var.")?,
        })
    }

    /// DXC names each by `prefix` and its semantic.
    fn stage_variables(
        &mut self,
        interface: &[Id],
        class: StorageClass,
        prefix: &str,
    ) -> Result<Vec<StageVariable>, SpirvError> {
        let module = self.module;
        let mut variables = Vec::new();
        for variable in module.global_variables() {
            if module.storage_class(variable) == Some(class)
                && interface.contains(&variable)
                && let Some(location) = module.decoration(variable, Decoration::Location)
            {
                let name = module.name(variable);
                let name = name.strip_prefix(prefix).unwrap_or(&name).into();
                variables.push(StageVariable {
                    name,
                    location,
                    ty: self.types.expand(module.pointee(variable))?,
                });
            }
        }
        Ok(variables)
    }

    fn add_variable(&mut self, variable: Id, reflection: &mut Reflection) -> Result<(), SpirvError> {
        let pointee = self.module.pointee(variable);
        match self.module.storage_class(variable) {
            _ if pointee == NO_ID => {}
            Some(StorageClass::PushConstant) => {
                let name = self.module.name(variable).into();
                reflection.push_constants = Some(Struct { name, ..self.block(variable, pointee)? });
            }
            Some(StorageClass::Workgroup) => {
                let size = packed_size(&self.types.expand(pointee)?);
                reflection.group_shared_bytes = reflection.group_shared_bytes.saturating_add(size);
            }
            _ => reflection.bindings.extend(self.binding(variable)?),
        }
        Ok(())
    }

    fn block(&mut self, variable: Id, ty: Id) -> Result<Struct, SpirvError> {
        let Type::Struct(mut block) = self.types.expand(ty)? else {
            return Err(SpirvError::Malformed("a buffer is not a block"));
        };
        // In an array of blocks the first index picks the block, and says nothing of its members.
        if ty == self.module.pointee(variable) && !self.accesses.contains(&(variable, None)) {
            for (index, member) in (0..).zip(&mut block.members) {
                member.used = self.accesses.contains(&(variable, Some(index)));
            }
        }
        Ok(block)
    }

    fn binding(&mut self, variable: Id) -> Result<Option<Binding>, SpirvError> {
        use DescriptorKind::{StorageBuffer, StorageImage, StorageTexelBuffer};
        let module = self.module;
        let Some((set, binding)) = module.set_and_binding(variable) else { return Ok(None) };
        let (ty, count) = descriptor_type_and_count(module, module.pointee(variable));
        let mut is_read_only = module.has_decoration(variable, Decoration::NonWritable);
        let (kind, layout, image) = match module.parts_of(ty) {
            (Op::TypeSampler, _) => (DescriptorKind::Sampler, None, None),
            (Op::TypeAccelerationStructureKHR, _) => (DescriptorKind::AccelerationStructure, None, None),
            (Op::TypeSampledImage, &[image_type]) => {
                (DescriptorKind::CombinedImageSampler, None, Some(image(module, image_type)?.1))
            }
            (Op::TypeImage, _) => image(module, ty).map(|(kind, image)| (kind, None, Some(image)))?,
            (_, members) => {
                is_read_only |= (0..members.len() as u32)
                    .all(|member| module.has_member_decoration(ty, member, Decoration::NonWritable));
                let is_storage = module.storage_class(variable) == Some(StorageClass::StorageBuffer)
                    || module.has_decoration(ty, Decoration::BufferBlock);
                let kind = if is_storage { StorageBuffer } else { DescriptorKind::UniformBuffer };
                (kind, Some(self.block(variable, ty)?), None)
            }
        };
        let writable = !is_read_only && matches!(kind, StorageBuffer | StorageImage | StorageTexelBuffer);
        Ok(Some(Binding {
            name: module.name(variable).into(),
            set,
            binding,
            kind,
            count,
            writable,
            layout,
            image,
        }))
    }
}

/// Looks through arrays of any rank. The count is `None` if one of them is unbounded.
fn descriptor_type_and_count(module: &Module, mut ty: Id) -> (Id, Option<u32>) {
    let mut count = Some(1u32);
    // The limit ends the loop on a damaged type that holds itself.
    for _ in 0..MAX_TYPE_DEPTH {
        let (Op::TypeArray | Op::TypeRuntimeArray, [element, length @ ..]) = module.parts_of(ty) else {
            break;
        };
        let length = length.first().and_then(|length| default_value(module, *length));
        count = count.zip(length).map(|(count, length)| count.saturating_mul(length));
        ty = *element;
    }
    (ty, count)
}

fn group_size(module: &Module, function: Id) -> Option<[u32; 3]> {
    for instruction in module.section(Section::ExecutionModes) {
        let &[target, mode, x, y, z] = instruction.operands else { continue };
        match ExecutionMode::from_u32(mode) {
            Some(ExecutionMode::LocalSize) if target == function => return Some([x, y, z]),
            Some(ExecutionMode::LocalSizeId) if target == function => {
                return Some([
                    default_value(module, x)?,
                    default_value(module, y)?,
                    default_value(module, z)?,
                ]);
            }
            _ => {}
        }
    }
    None
}

fn image(module: &Module, ty: Id) -> Result<(DescriptorKind, Image), SpirvError> {
    const STORAGE: u32 = 2;
    let (Op::TypeImage, &[sampled_type, dimension, _, arrayed, multisampled, usage, format, ..]) =
        module.parts_of(ty)
    else {
        return Err(SpirvError::Malformed("a sampled image holds no image"));
    };
    let dimension = match Dim::from_u32(dimension) {
        Some(Dim::Dim1D) => ImageDimension::D1,
        Some(Dim::Dim3D) => ImageDimension::D3,
        Some(Dim::DimCube) => ImageDimension::Cube,
        Some(Dim::DimBuffer) => ImageDimension::Buffer,
        Some(Dim::DimSubpassData) => ImageDimension::Subpass,
        _ => ImageDimension::D2,
    };
    let kind = match (dimension, usage) {
        (ImageDimension::Subpass, _) => DescriptorKind::InputAttachment,
        (ImageDimension::Buffer, STORAGE) => DescriptorKind::StorageTexelBuffer,
        (ImageDimension::Buffer, _) => DescriptorKind::UniformTexelBuffer,
        (_, STORAGE) => DescriptorKind::StorageImage,
        _ => DescriptorKind::SampledImage,
    };
    let format = ImageFormat::from_u32(format)
        .filter(|format| *format != ImageFormat::Unknown)
        .map(|format| format!("{format:?}"));
    let scalar = scalar(module, sampled_type)?;
    Ok((kind, Image { dimension, arrayed: arrayed != 0, multisampled: multisampled != 0, scalar, format }))
}

fn stage(model: u32) -> Stage {
    match ExecutionModel::from_u32(model) {
        Some(ExecutionModel::Vertex) => Stage::Vertex,
        Some(ExecutionModel::TessellationControl) => Stage::TessellationControl,
        Some(ExecutionModel::TessellationEvaluation) => Stage::TessellationEvaluation,
        Some(ExecutionModel::Geometry) => Stage::Geometry,
        Some(ExecutionModel::Fragment) => Stage::Fragment,
        Some(ExecutionModel::GLCompute) => Stage::Compute,
        Some(ExecutionModel::TaskNV | ExecutionModel::TaskEXT) => Stage::Task,
        Some(ExecutionModel::MeshNV | ExecutionModel::MeshEXT) => Stage::Mesh,
        Some(ExecutionModel::RayGenerationKHR) => Stage::RayGeneration,
        Some(ExecutionModel::IntersectionKHR) => Stage::Intersection,
        Some(ExecutionModel::AnyHitKHR) => Stage::AnyHit,
        Some(ExecutionModel::ClosestHitKHR) => Stage::ClosestHit,
        Some(ExecutionModel::MissKHR) => Stage::Miss,
        Some(ExecutionModel::CallableKHR) => Stage::Callable,
        Some(ExecutionModel::Kernel) | None => Stage::Other,
    }
}
