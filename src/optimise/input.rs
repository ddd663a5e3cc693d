//! The front end's module, with the tables that the walk looks things up in.

use ::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::lifetimes::Lifetimes;
use super::{Fallback, LateOptions};
use crate::spirv::grammar::GLSL_SET;
use crate::spirv::ir::{Function, Id, Instruction, InstructionHandle, Module, NO_ID, Section};

/// Functions that work on types call themselves for each member.
const MAX_TYPE_DEPTH: u8 = 64;

/// The decorations that a value in a function can have. They follow it into the new code.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct ValueHints(u8);

impl ValueHints {
    pub(super) const NONE: Self = Self(0);
    pub(super) const NON_UNIFORM: Self = Self(1);
    pub(super) const RELAXED: Self = Self(2);
    const PRECISE: Self = Self(4);
    pub(super) const ALL: [(Self, Decoration); 3] = [
        (Self::NON_UNIFORM, Decoration::NonUniform),
        (Self::RELAXED, Decoration::RelaxedPrecision),
        (Self::PRECISE, Decoration::NoContraction),
    ];

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn only(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// What a type holds, at any depth.
#[derive(Clone, Copy, Default)]
pub(super) struct TypeContents {
    /// How many scalars, vectors and resources. It is `u32::MAX` if a length is no constant.
    pub(super) leaves: u32,
    /// Vulkan does not let a shader copy or choose among resources, or pointers to them.
    pub(super) has_resource: bool,
    depth: u8,
}

pub(super) struct SourceModule<'a> {
    pub(super) module: &'a Module,
    pub(super) options: LateOptions,
    /// The import of the standard maths functions, or [`NO_ID`].
    pub(super) glsl: Id,
    /// False if the module asks for other rounding or denormals than `spirv::eval` gives.
    pub(super) can_fold_floats: bool,
    pub(super) lifetimes: Lifetimes,
    functions: FxHashMap<Id, &'a Function>,
    // These tables are indexed by id.
    blocks: Vec<&'a [InstructionHandle]>,
    hints: Vec<ValueHints>,
    contents: Vec<TypeContents>,
}

impl<'a> SourceModule<'a> {
    pub(super) fn new(module: &'a Module, options: LateOptions) -> Result<Self, Fallback> {
        let bound = module.id_bound() as usize;
        let mut input = Self {
            module,
            options,
            glsl: NO_ID,
            can_fold_floats: true,
            lifetimes: Lifetimes::new(module),
            functions: FxHashMap::default(),
            blocks: vec![&[]; bound],
            hints: vec![ValueHints::NONE; bound],
            contents: vec![TypeContents::default(); bound],
        };
        if module.has_lines() {
            return Err(Fallback::DebugInfo);
        }
        for import in module.section(Section::Imports) {
            match module.string(import.result) {
                Some(name) if name == GLSL_SET => input.glsl = import.result,
                Some(name) if name.contains("DebugInfo") => return Err(Fallback::DebugInfo),
                _ => {}
            }
        }
        for mode in module.section(Section::ExecutionModes) {
            use ExecutionMode::{DenormFlushToZero, RoundingModeRTZ};
            let mode = mode.operands.get(1).and_then(|mode| ExecutionMode::from_u32(*mode));
            input.can_fold_floats &= !matches!(mode, Some(DenormFlushToZero | RoundingModeRTZ));
        }
        for function in module.functions() {
            input.functions.insert(module.instruction(function.definition).result, function);
            for &block in &function.blocks {
                input.blocks[module.label(block) as usize] = &module[block].body;
            }
        }
        for global in module.section(Section::Globals) {
            input.add_global(global)?;
        }
        for decoration in module.section(Section::Decorations) {
            input.add_decoration(decoration)?;
        }
        if !options.flatten_resource_arrays && input.has_resource_structs_and_arrays() {
            return Err(Fallback::ResourceStructs);
        }
        Ok(input)
    }

    /// When DXC 1.8 flattens a struct of resources, it also flattens every array of them. DXC 1.9 does not.
    fn has_resource_structs_and_arrays(&self) -> bool {
        let module = self.module;
        let is_struct = |ty: Id| module.parts_of(ty).0 == Op::TypeStruct;
        let has_struct = module.global_variables().any(|variable| {
            module.storage_class(variable) == Some(StorageClass::UniformConstant)
                && is_struct(self.element_type(variable))
        });
        let is_array_of_resources = |ty: Instruction| match ty.parts() {
            (Op::TypeArray, &[element, _]) if is_struct(element) => {
                module.has_decoration(element, Decoration::Block)
                    || module.has_decoration(element, Decoration::BufferBlock)
            }
            (Op::TypeArray, &[element, _]) => {
                self.contents(element).has_resource && self.contents(element).depth == 0
            }
            _ => false,
        };
        has_struct && module.section(Section::Globals).any(is_array_of_resources)
    }

    fn add_global(&mut self, global: Instruction) -> Result<(), Fallback> {
        if !self.module.is_known(global.handle) {
            return Err(Fallback::UnknownInstruction);
        }
        let mut contents = TypeContents { leaves: 1, has_resource: false, depth: 0 };
        match global.parts() {
            (Op::TypeStruct, members) => {
                contents.leaves = 0;
                for member in members.iter().map(|member| self.contents(*member)) {
                    contents.leaves = contents.leaves.saturating_add(member.leaves);
                    contents.has_resource |= member.has_resource;
                    contents.depth = contents.depth.max(member.depth + 1);
                }
            }
            (Op::TypeArray | Op::TypeRuntimeArray | Op::TypeMatrix, &[element, ..]) => {
                contents = self.contents(element);
                let count = self.module.member_count(global.result).unwrap_or(u32::MAX);
                contents.leaves = contents.leaves.max(1).saturating_mul(count);
                contents.depth += 1;
            }
            (Op::TypePointer, &[class, _]) => {
                contents.has_resource = class != StorageClass::PhysicalStorageBuffer as u32;
            }
            (
                Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR,
                _,
            ) => {
                contents.has_resource = true;
            }
            _ => {}
        }
        self.contents[global.result as usize] = contents;
        if contents.depth > MAX_TYPE_DEPTH { Err(Fallback::TooDeep) } else { Ok(()) }
    }

    fn add_decoration(&mut self, instruction: Instruction) -> Result<(), Fallback> {
        let target = match instruction.parts() {
            (Op::MemberDecorate | Op::MemberDecorateString, _) => return Ok(()),
            (Op::Decorate | Op::DecorateId | Op::DecorateString, &[target, ..]) => target,
            _ => return Err(Fallback::UnknownInstruction),
        };
        let decoration = instruction.decoration().map(|(decoration, _)| decoration);
        let definition = self.module.definition(target).ok_or(Fallback::Malformed)?;
        if let Some((hint, _)) = ValueHints::ALL.into_iter().find(|(_, known)| Some(*known) == decoration) {
            self.hints[target as usize] = self.hints[target as usize].with(hint);
            return Ok(());
        }
        match decoration {
            Some(Decoration::LinkageAttributes) => Err(Fallback::Linkage),
            // These are about a pointer in a local variable, and the variable goes.
            Some(Decoration::AliasedPointer | Decoration::RestrictPointer) => Ok(()),
            _ if !self.is_global(definition.handle) => Err(Fallback::UnknownDecoration),
            _ => Ok(()),
        }
    }

    /// Whether an instruction comes before the first function.
    pub(super) fn is_global(&self, instruction: InstructionHandle) -> bool {
        self.module.functions().next().is_none_or(|first| instruction < first.definition)
    }

    pub(super) fn function(&self, id: Id) -> Result<&'a Function, Fallback> {
        self.functions.get(&id).copied().ok_or(Fallback::Malformed)
    }

    pub(super) fn block(&self, label: Id) -> Result<SourceBlock<'a>, Fallback> {
        let body = self.blocks.get(label as usize).copied().unwrap_or_default();
        let (&terminator, mut body) = body.split_last().ok_or(Fallback::Malformed)?;
        let last = body.last().map(|last| self.module.instruction(*last));
        let merge = last.filter(|last| matches!(last.op, Op::SelectionMerge | Op::LoopMerge));
        if merge.is_some() {
            body = &body[..body.len() - 1];
        }
        Ok(SourceBlock { body, merge, terminator: self.module.instruction(terminator) })
    }

    pub(super) fn hints(&self, id: Id) -> ValueHints {
        self.hints.get(id as usize).copied().unwrap_or_default()
    }

    /// The types that the optimiser adds are vectors and pointers, and count as empty.
    pub(super) fn contents(&self, ty: Id) -> TypeContents {
        self.contents.get(ty as usize).copied().unwrap_or_default()
    }

    /// Whether every read of a place in a global variable gives the same value.
    pub(super) fn is_read_only(&self, variable: Id) -> bool {
        let module = self.module;
        match module.storage_class(variable) {
            Some(StorageClass::UniformConstant | StorageClass::PushConstant) => true,
            // Only a task shader writes the payload, which a mesh shader then reads.
            Some(StorageClass::TaskPayloadWorkgroupEXT) => !self.has_stage(ExecutionModel::TaskEXT),
            Some(StorageClass::Input) => {
                !module.has_decoration(variable, Decoration::Volatile) && !self.is_volatile_built_in(variable)
            }
            Some(StorageClass::Uniform | StorageClass::StorageBuffer) => {
                self.is_constant_buffer(variable)
                    || module.has_decoration(variable, Decoration::NonWritable)
                    || (0..module.member_count(self.element_type(variable)).unwrap_or(1)).all(|member| {
                        module.has_member_decoration(
                            self.element_type(variable),
                            member,
                            Decoration::NonWritable,
                        )
                    })
            }
            _ => false,
        }
    }

    pub(super) fn is_constant_buffer(&self, variable: Id) -> bool {
        self.module.storage_class(variable) == Some(StorageClass::Uniform)
            && self.module.has_decoration(self.element_type(variable), Decoration::Block)
    }

    /// The type of a variable, or of its innermost elements if it is an array.
    fn element_type(&self, variable: Id) -> Id {
        let mut ty = self.module.pointee(variable);
        for _ in 0..self.contents(ty).depth {
            if let (Op::TypeArray | Op::TypeRuntimeArray, &[element, ..]) = self.module.parts_of(ty) {
                ty = element;
            }
        }
        ty
    }

    /// Whether a variable is a built-in that can change while one of the module's entry points runs.
    pub(super) fn is_volatile_built_in(&self, variable: Id) -> bool {
        use ExecutionModel::{
            CallableKHR, ClosestHitKHR, Fragment, IntersectionKHR, MissKHR, RayGenerationKHR,
        };
        let built_in = self.module.decoration(variable, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let stages: &[ExecutionModel] = match built_in {
            Some(BuiltIn::HelperInvocation) => &[Fragment],
            Some(BuiltIn::RayTmaxKHR) => &[IntersectionKHR],
            Some(
                BuiltIn::SMIDNV
                | BuiltIn::WarpIDNV
                | BuiltIn::SubgroupSize
                | BuiltIn::SubgroupLocalInvocationId
                | BuiltIn::SubgroupEqMask
                | BuiltIn::SubgroupGeMask
                | BuiltIn::SubgroupGtMask
                | BuiltIn::SubgroupLeMask
                | BuiltIn::SubgroupLtMask,
            ) => &[RayGenerationKHR, ClosestHitKHR, MissKHR, CallableKHR, IntersectionKHR],
            _ => return false,
        };
        stages.iter().any(|stage| self.has_stage(*stage))
    }

    fn has_stage(&self, stage: ExecutionModel) -> bool {
        let mut entry_points = self.module.section(Section::EntryPoints);
        entry_points.any(|entry_point| entry_point.operands.first() == Some(&(stage as u32)))
    }
}

/// One of the front end's blocks.
#[derive(Clone, Copy)]
pub(super) struct SourceBlock<'a> {
    /// What comes before the merge instruction and the terminator.
    pub(super) body: &'a [InstructionHandle],
    pub(super) merge: Option<Instruction<'a>>,
    pub(super) terminator: Instruction<'a>,
}
