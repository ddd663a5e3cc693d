//! Lowers constants and variables.

use ::spirv::{BuiltIn, Decoration, Dim, MemoryModel, Op, StorageClass};

use super::{Lowered, Lowering, lacks};
use crate::reflection::ImageDimension;
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::address::Object;
use crate::simulator::executable::{
    DescriptorVariable, Home, ImageType, Role, Variable, Varying, VaryingSlot,
};
use crate::simulator::layout::{Placed, Shape};
use crate::simulator::step::{Register, Step};
use crate::spirv::eval::{self, Machine, low_bits, width};
use crate::spirv::ir::{Id, Instruction, Module, Section};

/// The most registers that one variable of a thread may take.
const MAX_LOCAL_REGISTERS: u64 = 1 << 18;

impl Lowering<'_> {
    pub(super) fn lower_constants(&mut self, specialised: &[(u32, Vec<u8>)]) {
        for global in self.module.section(Section::Globals) {
            if !global.op.is_constant() && global.op != Op::Undef {
                continue;
            }
            self.current = global.handle;
            match self.lower_constant(global, specialised) {
                Ok(registers) => {
                    if let [only] = registers[..]
                        && let Some(bits) = self.pool.constant_in(only)
                    {
                        self.layouts.lengths.insert(global.result, bits);
                    }
                    self.values.insert(global.result, registers);
                }
                Err(refusal) => drop(self.refused_globals.insert(global.result, refusal)),
            }
        }
    }

    fn lower_constant(
        &mut self,
        constant: Instruction,
        specialised: &[(u32, Vec<u8>)],
    ) -> Lowered<Vec<Register>> {
        self.check_size()?;
        let mask = low_bits(self.module.scalar_type(constant.ty).map_or(64, width));
        let id = self.module.decoration(constant.result, Decoration::SpecId);
        if let Some((_, bytes)) = specialised.iter().find(|(known, _)| Some(*known) == id) {
            let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
            return Ok(vec![self.constant(if mask == 1 { (bits != 0).into() } else { bits & mask })]);
        }
        let registers = match constant.parts() {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => vec![self.constant(1)],
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => {
                vec![self.constant(0); self.scalars(constant.ty)?]
            }
            (Op::Constant | Op::SpecConstant, words) => {
                let bits = words.iter().rev().fold(0, |bits, word| bits << 32 | u64::from(*word));
                vec![self.constant(bits & mask)]
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, parts) => self.concatenate(parts)?,
            (Op::SpecConstantOp, [opcode, operands @ ..]) => {
                let op = Op::from_u32(*opcode).ok_or_else(|| lacks(constant))?;
                let computed = Instruction { op, operands, ..constant };
                match self.lower_composite(computed)? {
                    Some(registers) => registers,
                    None => eval::expand(self, self.module, computed).ok_or_else(|| lacks(computed))?,
                }
            }
            (Op::Undef, _) => self.undefined(constant)?,
            _ => return Err(lacks(constant)),
        };
        self.checked_result(constant, registers)
    }

    pub(super) fn undefined(&mut self, instruction: Instruction) -> Lowered<Vec<Register>> {
        let register = self.lasting(1)[0];
        self.code.undefined.push((register, self.next_site()));
        self.emit(Step::Unset);
        Ok(vec![register; self.scalars(instruction.ty)?])
    }

    /// A global variable is lowered when the code first uses it, so that the unused ones may be of any kind.
    pub(super) fn global_variable(&mut self, id: Id) -> Lowered<Vec<Register>> {
        let (module, mut ty) = (self.module, self.module.pointee(id));
        let home = match module.storage_class(id) {
            None | Some(StorageClass::Function) => {
                return Err(Malformed("a value is used before it is defined"));
            }
            Some(StorageClass::Private) => return self.thread_variable(id, |_| Role::Local, None),
            Some(StorageClass::Input) => {
                return self.thread_variable(id, Role::Input, Some(varying_slot(module, id)?));
            }
            Some(StorageClass::Output) => {
                return self.thread_variable(id, Role::Output, Some(varying_slot(module, id)?));
            }
            Some(StorageClass::Workgroup) => Home::Groupshared,
            Some(StorageClass::PushConstant) => Home::PushConstants,
            Some(StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant) => {
                let mut count = None;
                while let Shape::Sequence { element, length, .. } =
                    self.layouts.of(module, Placed::packed(ty))?.shape
                {
                    (ty, count) = (element.ty, Some(length.saturating_mul(count.unwrap_or(1))));
                }
                Home::Descriptor(descriptor(module, id, ty, count)?)
            }
            Some(class) => return Err(Unsupported(format!("the storage class `{class:?}`"))),
        };
        self.add_variable(id, ty, home)
    }

    pub(super) fn local_variable(&mut self, id: Id) -> Lowered<Vec<Register>> {
        let pointer = self.thread_variable(id, |_| Role::Local, None)?;
        self.initialise(self.code.variables.len() - 1)?;
        Ok(pointer)
    }

    fn thread_variable(
        &mut self,
        id: Id,
        role: fn(Varying) -> Role,
        slot: Option<VaryingSlot>,
    ) -> Lowered<Vec<Register>> {
        let placed = Placed::packed(self.module.pointee(id));
        let layout = self.layouts.of(self.module, placed)?;
        let count = layout.size.div_ceil(layout.granule.into());
        if count > MAX_LOCAL_REGISTERS {
            return Err(Unsupported(format!("local variables of more than {MAX_LOCAL_REGISTERS} numbers")));
        }
        let first = self.code.registers;
        self.lasting(count as usize);
        let role = match slot {
            Some(slot) => role(Varying { slot, fields: self.layouts.fields(self.module, placed)? }),
            None => Role::Local,
        };
        self.code.depends_on_wave_size |=
            matches!(slot, Some(VaryingSlot::BuiltIn(built_in)) if is_of_wave(built_in));
        self.add_variable(id, placed.ty, Home::Registers { first, role })
    }

    fn add_variable(&mut self, id: Id, ty: Id, home: Home) -> Lowered<Vec<Register>> {
        let placed = Placed::packed(ty);
        let layout = self.layouts.of(self.module, placed)?;
        if matches!(home, Home::Groupshared) && layout.size > 1 << 20 {
            return Err(Unsupported("groupshared variables of more than 1 MiB".into()));
        }
        let object = Object::new(self.code.variables.len() as u32);
        self.code.variables.push(Variable { id, placed, size: layout.size, granule: layout.granule, home });
        Ok(vec![self.constant(object.0), self.constant(0)])
    }

    /// Emits what a wave does before it calls the entry point.
    pub(super) fn initialise_globals(&mut self) -> Lowered<()> {
        for index in 0..self.code.variables.len() {
            let id = self.code.variables[index].id;
            if matches!(self.module.storage_class(id), Some(StorageClass::Private | StorageClass::Output)) {
                self.initialise(index)?;
            }
        }
        Ok(())
    }

    fn initialise(&mut self, variable: usize) -> Lowered<()> {
        let (id, placed) = (self.code.variables[variable].id, self.code.variables[variable].placed);
        let definition = self.module.definition(id).ok_or(Malformed("a variable is missing"))?;
        self.current = definition.handle;
        match *definition.operands {
            [_, initialiser] => {
                let pointer = [self.constant(Object::new(variable as u32).0), self.constant(0)];
                let value = self.value(initialiser)?;
                self.store_at(pointer, placed, value)
            }
            _ => {
                self.emit(Step::Declare { variable: variable as u32 });
                Ok(())
            }
        }
    }
}

fn is_of_wave(built_in: BuiltIn) -> bool {
    use BuiltIn::{NumSubgroups, SubgroupId, SubgroupLocalInvocationId, SubgroupSize};
    matches!(built_in, SubgroupSize | SubgroupLocalInvocationId | SubgroupId | NumSubgroups)
}

fn varying_slot(module: &Module, id: Id) -> Lowered<VaryingSlot> {
    if let Some(built_in) = module.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32) {
        return Ok(VaryingSlot::BuiltIn(built_in));
    }
    let location = module.decoration(id, Decoration::Location);
    let location = location.ok_or_else(|| Unsupported("inputs and outputs without a location".into()))?;
    Ok(VaryingSlot::Location(location, module.decoration(id, Decoration::Index).unwrap_or(0)))
}

/// `ty` is the type of one descriptor.
fn descriptor(module: &Module, id: Id, ty: Id, count: Option<u32>) -> Lowered<DescriptorVariable> {
    let (set, binding) =
        module.set_and_binding(id).ok_or_else(|| Unsupported("resources without a binding".into()))?;
    let has =
        |decoration| module.has_decoration(id, decoration) || module.has_member_decoration(ty, 0, decoration);
    let image_type = match module.parts_of(ty) {
        (Op::TypeSampledImage, &[image]) => image,
        _ => ty,
    };
    let (image, is_storage) = match module.parts_of(image_type) {
        (Op::TypeImage, &[component, dimension, _, arrayed, multisampled, sampled, ..]) => {
            let dimension = match Dim::from_u32(dimension) {
                Some(Dim::Dim1D) => ImageDimension::D1,
                Some(Dim::Dim2D | Dim::DimSubpassData) => ImageDimension::D2,
                Some(Dim::Dim3D) => ImageDimension::D3,
                Some(Dim::DimCube) => ImageDimension::Cube,
                Some(Dim::DimBuffer) => ImageDimension::Buffer,
                _ => return Err(Unsupported("this dimension of image".into())),
            };
            let scalar = module.scalar_type(component).ok_or(Malformed("an image holds no numbers"))?;
            (
                Some(ImageType { dimension, arrayed: arrayed != 0, multisampled: multisampled != 0, scalar }),
                sampled == 2,
            )
        }
        (Op::TypeStruct, _) if module.storage_class(id) == Some(StorageClass::UniformConstant) => {
            return Err(Unsupported("global structs of resources".into()));
        }
        _ => {
            let is_storage_buffer = module.storage_class(id) == Some(StorageClass::StorageBuffer);
            (None, is_storage_buffer || module.has_decoration(ty, Decoration::BufferBlock))
        }
    };
    // Under Vulkan's own memory model each access says whether it is coherent, and the simulator assumes so.
    let is_vulkan_model = module
        .section(Section::MemoryModel)
        .any(|model| model.operands.get(1) == Some(&(MemoryModel::Vulkan as u32)));
    Ok(DescriptorVariable {
        set,
        binding,
        count,
        is_writable: is_storage && !has(Decoration::NonWritable),
        is_coherent: is_vulkan_model || has(Decoration::Coherent) || has(Decoration::Volatile),
        image,
    })
}
