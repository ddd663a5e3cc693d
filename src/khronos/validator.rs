//! Khronos' validator. It aborts on some modules, so only a worker may use it.

use spirv_tools::val::{Validator, ValidatorOptions};

use super::Environment;

/// DXC holds a later SPIRV-Tools from this version on than the spirv-tools crate does, which has 2025.3.
pub(crate) const FIRST_DXC_WITH_A_NEWER_VALIDATOR: [u32; 4] = [1, 9, 0, 0];

/// Why the validator does not pass a module.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Objection {
    /// The rule, and on a later line the instruction that breaks it.
    pub(crate) text: String,
    /// The index of that instruction.
    pub(crate) instruction: Option<usize>,
    /// False if the validator is at fault: it is too old to read the module, or it is known to be wrong.
    pub(crate) is_sound: bool,
}

fn describe(error: &spirv_tools::Error) -> String {
    match &error.diagnostic {
        Some(diagnostic) => format!("{}\n{}", diagnostic.message, diagnostic.notes).trim().into(),
        None => error.inner.to_string(),
    }
}

pub(crate) fn validate(module: &[u32], environment: Environment) -> Result<(), Objection> {
    let options = ValidatorOptions {
        scalar_block_layout: environment.scalar_layout,
        relax_block_layout: environment.relaxed_layout.then_some(true),
        ..Default::default()
    };
    let validator = spirv_tools::val::create(Some(environment.target_env()));
    let Err(error) = validator.validate(module, Some(options)) else { return Ok(()) };
    let text = describe(&error);
    let is_unreadable = error.inner == spirv_tools::error::SpirvResult::InvalidBinary;
    // Vulkan asks only for a 32-bit integer in a mesh shader's built-in outputs, and 2025.3 demands a signed one.
    let is_mistaken = text.contains("is not a signed integer scalar");
    // The validator counts instructions from 1.
    let instruction = error.diagnostic.and_then(|diagnostic| diagnostic.index.checked_sub(1));
    Err(Objection { text, instruction, is_sound: !is_unreadable && !is_mistaken })
}
