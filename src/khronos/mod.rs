//! Khronos' SPIRV-Tools: the validator and the disassembler, which are C++.

mod validator;

use spirv_tools::TargetEnv;

use crate::manifest::Vulkan;
pub(crate) use validator::{FIRST_DXC_WITH_A_NEWER_VALIDATOR, Objection, validate};

/// What a module is compiled for.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Environment {
    pub(crate) vulkan: Vulkan,
    pub(crate) scalar_layout: bool,
    pub(crate) relaxed_layout: bool,
}

impl Environment {
    fn target_env(self) -> TargetEnv {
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

/// The module as `spirv-dis` prints it.
#[cfg(feature = "cli")]
pub(crate) fn disassemble(module: &[u32]) -> Result<String, spirv_tools::Error> {
    use spirv_tools::assembler::{self, Assembler, DisassembleOptions};
    let options =
        DisassembleOptions { indent: true, use_friendly_names: true, comment: false, ..Default::default() };
    Ok(assembler::create(Some(TargetEnv::Universal_1_6)).disassemble(module, options)?.unwrap_or_default())
}
