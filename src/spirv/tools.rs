//! Khronos' validator and disassembler.

use spirv_tools::TargetEnv;
use spirv_tools::assembler::{Assembler, DisassembleOptions};
use spirv_tools::val::{Validator, ValidatorOptions};

use super::SpirvError;
use crate::manifest::Vulkan;

/// What a module is compiled for.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Environment {
    pub(crate) vulkan: Vulkan,
    pub(crate) scalar_layout: bool,
    pub(crate) relaxed_layout: bool,
}

impl Environment {
    pub(super) fn target_env(self) -> TargetEnv {
        match self.vulkan {
            Vulkan::V1_0 => TargetEnv::Vulkan_1_0,
            Vulkan::V1_1 => TargetEnv::Vulkan_1_1,
            Vulkan::V1_1Spirv1_4 => TargetEnv::Vulkan_1_1_Spirv_1_4,
            Vulkan::V1_2 => TargetEnv::Vulkan_1_2,
            Vulkan::V1_3 => TargetEnv::Vulkan_1_3,
            Vulkan::V1_4 => TargetEnv::Vulkan_1_4,
        }
    }
}

impl From<spirv_tools::Error> for SpirvError {
    fn from(error: spirv_tools::Error) -> Self {
        Self::Rejected(error.diagnostic.map_or_else(
            || error.inner.to_string(),
            |said| format!("{}\n{}", said.message, said.notes).trim().into(),
        ))
    }
}

pub(crate) fn validate(module: &[u32], target: Environment) -> Result<(), SpirvError> {
    let options = ValidatorOptions {
        scalar_block_layout: target.scalar_layout,
        relax_block_layout: target.relaxed_layout.then_some(true),
        ..Default::default()
    };
    Ok(spirv_tools::val::create(Some(target.target_env())).validate(module, Some(options))?)
}

/// The module as `spirv-dis` prints it.
pub fn disassemble(module: &[u32]) -> Result<String, SpirvError> {
    let options =
        DisassembleOptions { indent: true, use_friendly_names: true, comment: false, ..Default::default() };
    Ok(spirv_tools::assembler::create(Some(TargetEnv::Universal_1_6))
        .disassemble(module, options)?
        .unwrap_or_default())
}
