//! Decides whether a device takes a module, going by what the module declares and by what its code does.

use std::collections::BTreeSet;

use ash::vk;
use spirv::{Capability, ExecutionMode, Op, StorageClass};

use super::Refusal;
use super::device::Device;
use super::features::Features;
use crate::reflection::{Reflection, Scalar};
use crate::spirv::ir::{Instruction, Module, Section, split_string};
use crate::spirv::{SpirvError, binary, reflect};

/// What is known of a module that the device takes.
pub(super) struct AcceptedModule {
    pub(super) reflection: Reflection,
    pub(super) capabilities: Vec<Capability>,
}

impl From<SpirvError> for Refusal {
    fn from(error: SpirvError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Device {
    pub(super) fn accept(&self, words: &[u32]) -> Result<AcceptedModule, Refusal> {
        let module = binary::read(words)?;
        let newest = match self.info.vulkan {
            [1, 1] if self.features.has(ash::khr::spirv_1_4::NAME) => [1, 4],
            [1, 1] => [1, 3],
            [1, 2] => [1, 5],
            _ => [1, 6],
        };
        if module.version() > newest {
            let [major, minor] = module.version();
            return Err(Refusal::Unsupported(format!("the device does not take SPIR-V {major}.{minor}")));
        }
        let lacking = self.features.lacking(&module);
        if !lacking.is_empty() {
            let lacking = Vec::from_iter(lacking).join(", ");
            return Err(Refusal::Unsupported(format!(
                "it needs {lacking}, which hlslkit cannot enable on this device"
            )));
        }
        let reflection = reflect(words)?;
        self.check_module_limits(&reflection)?;
        let capabilities = declared_capabilities(&module).filter_map(Capability::from_u32).collect();
        Ok(AcceptedModule { reflection, capabilities })
    }
}

fn declared_capabilities(module: &Module) -> impl Iterator<Item = u32> {
    module.section(Section::Capabilities).filter_map(|declaration| declaration.operands.first().copied())
}

impl Features {
    /// The names of what a module needs and these features do not allow.
    fn lacking(&self, module: &Module) -> BTreeSet<String> {
        let mut lacking = BTreeSet::new();
        for number in declared_capabilities(module) {
            match Capability::from_u32(number) {
                Some(capability) if self.allows_capability(capability) == Some(true) => {}
                Some(capability) => _ = lacking.insert(format!("{capability:?}")),
                None => _ = lacking.insert(format!("capability {number}")),
            }
        }
        for declaration in module.section(Section::Extensions) {
            let name = split_string(declaration.operands).0;
            if self.allows_extension(&name) != Some(true) {
                lacking.insert(name.into());
            }
        }
        for mode in module.section(Section::ExecutionModes) {
            if let &[_, mode, width @ (16 | 32 | 64)] = mode.operands
                && let Some(control) = float_control_of(mode)
                && self.float_control(control)[width as usize / 32] == vk::FALSE
            {
                lacking.insert(format!("{control:?} for {width}-bit floats"));
            }
        }
        for instruction in module.code() {
            if let Some((vk::FALSE, feature)) = self.atomic_feature(module, instruction) {
                lacking.insert(feature.into());
            }
        }
        lacking
    }

    /// The feature that an atomic instruction needs, with its name. It depends on the type and on the kind of memory.
    fn atomic_feature(
        &self,
        module: &Module,
        instruction: Instruction,
    ) -> Option<(vk::Bool32, &'static str)> {
        let is_add = instruction.op == Op::AtomicFAddEXT;
        if !is_add && !(Op::AtomicLoad..=Op::AtomicXor).contains(&instruction.op) {
            return None;
        }
        let (Op::TypePointer, &[class, ty]) = module.parts_of(module.type_of(*instruction.operands.first()?))
        else {
            return None;
        };
        let Self { int64_atomics: integers, float_atomics: floats, image_int64, .. } = self;
        let [buffer, shared, image] = match (module.scalar_type(ty)?, is_add) {
            (Scalar::I64 | Scalar::U64, _) => [
                (integers.shader_buffer_int64_atomics, "shaderBufferInt64Atomics"),
                (integers.shader_shared_int64_atomics, "shaderSharedInt64Atomics"),
                (image_int64.shader_image_int64_atomics, "shaderImageInt64Atomics"),
            ],
            (Scalar::F32, false) => [
                (floats.shader_buffer_float32_atomics, "shaderBufferFloat32Atomics"),
                (floats.shader_shared_float32_atomics, "shaderSharedFloat32Atomics"),
                (floats.shader_image_float32_atomics, "shaderImageFloat32Atomics"),
            ],
            (Scalar::F32, true) => [
                (floats.shader_buffer_float32_atomic_add, "shaderBufferFloat32AtomicAdd"),
                (floats.shader_shared_float32_atomic_add, "shaderSharedFloat32AtomicAdd"),
                (floats.shader_image_float32_atomic_add, "shaderImageFloat32AtomicAdd"),
            ],
            (Scalar::F64, false) => [
                (floats.shader_buffer_float64_atomics, "shaderBufferFloat64Atomics"),
                (floats.shader_shared_float64_atomics, "shaderSharedFloat64Atomics"),
                (vk::FALSE, "atomics on an image of doubles"),
            ],
            (Scalar::F64, true) => [
                (floats.shader_buffer_float64_atomic_add, "shaderBufferFloat64AtomicAdd"),
                (floats.shader_shared_float64_atomic_add, "shaderSharedFloat64AtomicAdd"),
                (vk::FALSE, "atomics on an image of doubles"),
            ],
            _ => return None,
        };
        Some(match StorageClass::from_u32(class)? {
            StorageClass::Workgroup => shared,
            StorageClass::Image => image,
            _ => buffer,
        })
    }
}

/// The capability of an execution mode that controls floats of one width.
fn float_control_of(mode: u32) -> Option<Capability> {
    Some(match ExecutionMode::from_u32(mode)? {
        ExecutionMode::DenormPreserve => Capability::DenormPreserve,
        ExecutionMode::DenormFlushToZero => Capability::DenormFlushToZero,
        ExecutionMode::SignedZeroInfNanPreserve => Capability::SignedZeroInfNanPreserve,
        ExecutionMode::RoundingModeRTE => Capability::RoundingModeRTE,
        ExecutionMode::RoundingModeRTZ => Capability::RoundingModeRTZ,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(instructions: &[(Op, &[u32])]) -> Module {
        let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0300, 0, 20, 0];
        for (op, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | *op as u32);
            words.extend(*operands);
        }
        binary::read(&words).unwrap()
    }

    #[test]
    fn a_64_bit_atomic_needs_the_feature_of_its_memory() {
        let adding_in = |class: StorageClass| {
            module(&[
                (Op::Capability, &[Capability::Int64Atomics as u32]),
                (Op::TypeInt, &[1, 64, 0]),
                (Op::TypePointer, &[2, class as u32, 1]),
                (Op::Variable, &[2, 3, class as u32]),
                (Op::Constant, &[1, 4, 1, 0]),
                (Op::TypeVoid, &[5]),
                (Op::TypeFunction, &[6, 5]),
                (Op::Function, &[5, 7, 0, 6]),
                (Op::Label, &[8]),
                (Op::AtomicIAdd, &[1, 9, 3, 4, 4, 4]),
                (Op::Return, &[]),
                (Op::FunctionEnd, &[]),
            ])
        };
        let mut features = Features::default();
        features.int64_atomics.shader_buffer_int64_atomics = vk::TRUE;
        assert!(features.lacking(&adding_in(StorageClass::StorageBuffer)).is_empty());
        assert_eq!(
            Vec::from_iter(features.lacking(&adding_in(StorageClass::Workgroup))),
            ["shaderSharedInt64Atomics"]
        );
        features.int64_atomics.shader_shared_int64_atomics = vk::TRUE;
        assert!(features.lacking(&adding_in(StorageClass::Workgroup)).is_empty());
    }

    #[test]
    fn a_float_control_needs_the_property_of_its_width() {
        let preserving = |width: u32| {
            module(&[
                (Op::Capability, &[Capability::DenormPreserve as u32]),
                (Op::ExecutionMode, &[1, ExecutionMode::DenormPreserve as u32, width]),
            ])
        };
        let mut features = Features::default();
        features.float_controls.shader_denorm_preserve_float16 = vk::TRUE;
        assert!(features.lacking(&preserving(16)).is_empty());
        assert_eq!(Vec::from_iter(features.lacking(&preserving(32))), ["DenormPreserve for 32-bit floats"]);
    }
}
