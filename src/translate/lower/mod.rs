//! Rewrites DXC's SPIR-V into what naga reads correctly, and what WGSL, Metal and GLSL can say.
//!
//! The result is for naga alone: it repeats types and ids in ways that Khronos' validator forbids.

mod arithmetic;
mod atomics;
mod barriers;
mod declarations;
mod discards;
mod layout;
mod logical_copies;
mod lowered;
mod raw_buffers;
mod resources;
mod signs;
mod switches;
mod texture_arrays;
mod textures;
mod typed_buffers;
mod variables;
mod varyings;
mod waves;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::locate;
use super::refusal::Unsupported;
use crate::spirv::ir::{Builder, Change, Id, Instruction, Module};
use crate::spirv::{binary, reflect_module};
use crate::target::Resource;
pub(super) use lowered::Lowered;
pub(super) use textures::TextureAtomics;

/// What the compiler's arguments say and the module does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Hints {
    /// `-fvk-invert-y`, which is for Vulkan alone.
    pub(crate) inverts_y: bool,
    /// `-fspv-use-unknown-image-format`
    pub(crate) hides_formats: bool,
}

/// Gives the module, and its resources under the distinct bindings that they now have.
///
/// Every buffer keeps the layout that it has on Vulkan.
pub(super) fn lower(spirv: &[u32], hints: Hints) -> Result<(Lowered, Vec<Resource>), Unsupported> {
    let mut module = binary::read(spirv)?;
    let reflection = reflect_module(&module)?;
    let stage = declarations::supported_stage(&module, &reflection)?;
    declarations::remove_debug_code(&mut module)?;
    let mut resources = resources::assign_bindings(&mut module, &reflection)?;
    declarations::lower(&mut module)?;
    logical_copies::lower(&mut module)?;
    discards::lower(&mut module)?;
    typed_buffers::lower(&mut module, &mut resources, hints)?;
    raw_buffers::lower(&mut module, &resources)?;
    varyings::lower(&mut module, stage)?;
    texture_arrays::lower(&mut module, &mut resources)?;
    let texture_atomics = textures::lower(&mut module, &mut resources)?;
    barriers::lower(&mut module, &resources)?;
    waves::lower(&mut module)?;
    switches::lower(&mut module)?;
    arithmetic::lower(&mut module)?;
    atomics::check(&module)?;
    signs::lower(&mut module)?;
    Ok((Lowered { module, texture_atomics }, resources.into_values().collect()))
}

/// [`Module::rewrite`], where a refusal gets the line of the instruction that caused it.
fn rewrite(
    module: &mut Module,
    mut pass: impl FnMut(&mut Builder, Instruction) -> Result<Change, Unsupported>,
) -> Result<(), Unsupported> {
    let outcome = module.rewrite(|builder, instruction| {
        pass(builder, instruction).map_err(|refusal| (refusal, instruction.handle))
    });
    outcome.map_err(|(refusal, handle)| refusal.at(locate::instruction(module, handle)))
}

fn ids_used_by_code(module: &Module) -> FxHashSet<Id> {
    module.code().flat_map(|instruction| module.ids(instruction)).collect()
}
