//! Reads a module's interface.

use std::collections::{HashMap, HashSet};

use ::spirv::{Capability, Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass};

use super::SpirvError;
use super::types::Table;
use super::words::{Instruction, instructions, string};
use crate::reflection::{
    Binding, DescriptorKind, EntryPoint, Image, ImageDimension, Reflection, SpecializationConstant, Stage,
    StageVariable, Struct, Type,
};

struct Variable {
    id: u32,
    pointee: u32,
    class: Option<StorageClass>,
}

struct Reflector<'a> {
    instructions: &'a [Instruction<'a>],
    table: Table<'a>,
    variables: Vec<Variable>,
    /// By variable: the members that access chains pick. `None` stands for all of them.
    accesses: HashMap<u32, HashSet<Option<u32>>>,
}

/// The bindings, layouts, entry points and requirements of a module.
pub fn reflect(module: &[u32]) -> Result<Reflection, SpirvError> {
    let instructions = instructions(module)?;
    let reflector = Reflector::new(&instructions);
    let [_, major, minor, _] = module[1].to_be_bytes();
    let mut reflection = Reflection { spirv_version: [major, minor], ..Reflection::default() };
    for one in instructions.iter().take_while(|one| one.op != Op::Function) {
        match (one.op, one.operands()) {
            (Op::Capability, &[number]) => reflection
                .capabilities
                .push(Capability::from_u32(number).map_or(number.to_string(), |known| format!("{known:?}"))),
            (Op::Extension, name) => reflection.extensions.push(string(name).0),
            (Op::EntryPoint, [model, function, rest @ ..]) => {
                reflection.entry_points.push(reflector.entry_point(*model, *function, rest)?)
            }
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, [ty, id, value @ ..]) => {
                let table = &reflector.table;
                let Some(spec_id) = table.decoration((*id, None), Decoration::SpecId) else { continue };
                let default_bits =
                    value.iter().rev().fold(u64::from(one.op == Op::SpecConstantTrue), |bits, word| {
                        bits << 32 | u64::from(*word)
                    });
                reflection.specialization_constants.push(SpecializationConstant {
                    name: table.name(*id).into(),
                    id: spec_id,
                    scalar: table.scalar(*ty)?,
                    default_bits,
                });
            }
            _ => {}
        }
    }
    for variable in &reflector.variables {
        match variable.class {
            Some(StorageClass::PushConstant) => {
                reflection.push_constants = Some(Struct {
                    name: reflector.table.name(variable.id).into(),
                    ..reflector.block(variable, variable.pointee)?
                })
            }
            Some(StorageClass::Workgroup) => {
                reflection.group_shared_bytes = reflection
                    .group_shared_bytes
                    .saturating_add(packed_size(&reflector.table.ty(variable.pointee)?))
            }
            _ => reflection.bindings.extend(reflector.binding(variable)?),
        }
    }
    reflection.bindings.sort_by_key(|binding| (binding.set, binding.binding));
    reflection.specialization_constants.sort_by_key(|constant| constant.id);
    Ok(reflection)
}

impl<'a> Reflector<'a> {
    fn new(instructions: &'a [Instruction<'a>]) -> Self {
        let table = Table::new(instructions);
        let (globals, functions) = instructions.split_at(
            instructions.iter().position(|one| one.op == Op::Function).unwrap_or(instructions.len()),
        );
        let variable = |one: &Instruction| match (one.op, one.operands()) {
            (Op::Variable, &[pointer, id, class, ..]) => Some(Variable {
                id,
                pointee: *table.definition(pointer).1.get(1)?,
                class: StorageClass::from_u32(class),
            }),
            _ => None,
        };
        let variables: Vec<Variable> = globals.iter().filter_map(variable).collect();
        let mut accesses: HashMap<u32, HashSet<Option<u32>>> =
            variables.iter().map(|variable| (variable.id, HashSet::new())).collect();
        for one in functions {
            let (bases, member) = match (one.op, one.operands()) {
                (Op::AccessChain | Op::InBoundsAccessChain, [_, _, base, index @ ..]) => {
                    (std::slice::from_ref(base), index.first().and_then(|index| table.constant(*index)))
                }
                (Op::Load | Op::ArrayLength, [_, _, base, ..])
                | (Op::Store | Op::CopyMemory, [_, base, ..]) => (std::slice::from_ref(base), None),
                (Op::CopyObject | Op::FunctionCall | Op::Select | Op::Phi, [_, _, operands @ ..]) => {
                    (operands, None)
                }
                _ => continue,
            };
            bases.iter().for_each(|base| _ = accesses.get_mut(base).map(|members| members.insert(member)));
        }
        Self { instructions: globals, table, variables, accesses }
    }

    fn entry_point(&self, model: u32, function: u32, rest: &[u32]) -> Result<EntryPoint, SpirvError> {
        let (name, interface) = string(rest);
        let group_size = self.instructions.iter().find_map(|one| match (one.op, one.operands()) {
            (Op::ExecutionMode, &[id, mode, x, y, z])
                if id == function && mode == ExecutionMode::LocalSize as u32 =>
            {
                Some([x, y, z])
            }
            (Op::ExecutionModeId, &[id, mode, x, y, z])
                if id == function && mode == ExecutionMode::LocalSizeId as u32 =>
            {
                Some([self.table.constant(x)?, self.table.constant(y)?, self.table.constant(z)?])
            }
            _ => None,
        });
        let located = |class: StorageClass, prefix: &str| {
            let mut located = Vec::new();
            for variable in self
                .variables
                .iter()
                .filter(|variable| variable.class == Some(class) && interface.contains(&variable.id))
            {
                let Some(location) = self.table.decoration((variable.id, None), Decoration::Location) else {
                    continue;
                };
                let name = self.table.name(variable.id);
                located.push(StageVariable {
                    name: name.strip_prefix(prefix).unwrap_or(name).into(),
                    location,
                    ty: self.table.ty(variable.pointee)?,
                });
            }
            Ok::<_, SpirvError>(located)
        };
        Ok(EntryPoint {
            name,
            stage: stage(model),
            group_size,
            inputs: located(StorageClass::Input, "in.var.")?,
            outputs: located(StorageClass::Output, "out.var.")?,
        })
    }

    fn block(&self, variable: &Variable, ty: u32) -> Result<Struct, SpirvError> {
        let Type::Struct(mut block) = self.table.ty(ty)? else {
            return Err(SpirvError::Malformed("a buffer is not a block"));
        };
        // In an array of blocks the first index picks the block.
        if let Some(accesses) = self
            .accesses
            .get(&variable.id)
            .filter(|accesses| ty == variable.pointee && !accesses.contains(&None))
        {
            (0..)
                .zip(&mut block.members)
                .for_each(|(index, member)| member.used = accesses.contains(&Some(index)));
        }
        Ok(block)
    }

    fn binding(&self, variable: &Variable) -> Result<Option<Binding>, SpirvError> {
        let table = &self.table;
        let target = (variable.id, None);
        let Some(binding) = table.decoration(target, Decoration::Binding) else { return Ok(None) };
        let (ty, count) = match table.definition(variable.pointee) {
            (Op::TypeArray | Op::TypeRuntimeArray, [element, length @ ..]) => {
                (*element, length.first().and_then(|length| table.constant(*length)))
            }
            _ => (variable.pointee, Some(1)),
        };
        let (mut layout, mut image) = (None, None);
        let mut read_only = table.has(target, Decoration::NonWritable);
        let kind = match table.definition(ty) {
            (Op::TypeSampler, _) => DescriptorKind::Sampler,
            (Op::TypeAccelerationStructureKHR, _) => DescriptorKind::AccelerationStructure,
            (Op::TypeSampledImage, &[inner]) => {
                image = Some(self.image(inner)?.0);
                DescriptorKind::CombinedImageSampler
            }
            (Op::TypeImage, _) => {
                let (found, kind) = self.image(ty)?;
                image = Some(found);
                kind
            }
            (_, members) => {
                layout = Some(self.block(variable, ty)?);
                read_only |= (0..members.len() as u32)
                    .all(|member| table.has((ty, Some(member)), Decoration::NonWritable));
                let is_storage = variable.class == Some(StorageClass::StorageBuffer)
                    || table.has((ty, None), Decoration::BufferBlock);
                if is_storage { DescriptorKind::StorageBuffer } else { DescriptorKind::UniformBuffer }
            }
        };
        let writable = !read_only
            && matches!(
                kind,
                DescriptorKind::StorageBuffer
                    | DescriptorKind::StorageImage
                    | DescriptorKind::StorageTexelBuffer
            );
        let set = table.decoration(target, Decoration::DescriptorSet).unwrap_or(0);
        Ok(Some(Binding {
            name: table.name(variable.id).into(),
            set,
            binding,
            kind,
            count,
            writable,
            layout,
            image,
        }))
    }

    fn image(&self, ty: u32) -> Result<(Image, DescriptorKind), SpirvError> {
        const STORAGE: u32 = 2;
        let (Op::TypeImage, &[scalar, dimension, _, arrayed, multisampled, usage, format, ..]) =
            self.table.definition(ty)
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
        Ok((
            Image {
                dimension,
                arrayed: arrayed != 0,
                multisampled: multisampled != 0,
                scalar: self.table.scalar(scalar)?,
                format,
            },
            kind,
        ))
    }
}

fn packed_size(ty: &Type) -> u32 {
    match ty {
        Type::Matrix { scalar, rows, columns, .. } => {
            scalar.size().saturating_mul(*rows).saturating_mul(*columns)
        }
        Type::Array { element, length, .. } => packed_size(element).saturating_mul(length.unwrap_or(0)),
        Type::Struct(layout) => {
            layout.members.iter().map(|member| packed_size(&member.ty)).fold(0, u32::saturating_add)
        }
        Type::Scalar { .. } | Type::Vector { .. } => ty.size(),
    }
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
