//! Rewrites DXC's SPIR-V into what naga reads correctly, and what WGSL, Metal and GLSL can say.
//!
//! The result is for naga alone: it repeats types and ids in ways that Khronos' validator forbids.

mod arithmetic;
mod barriers;
mod editor;
mod layout;
mod raw_buffers;
mod resources;
mod signs;
mod switches;
mod texture_arrays;
mod textures;
mod tidy;
mod typed_buffers;
mod varyings;
mod waves;

use serde::{Deserialize, Serialize};

use crate::reflection::Reflection;
use crate::spirv::SpirvError;
use crate::target::Resource;
use editor::Editor;
pub(crate) use textures::ATOMIC_PREFIX;

/// What the arguments say and the module does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Hints {
    /// `-fvk-invert-y`, which is for Vulkan alone.
    pub(crate) inverts_y: bool,
    /// `-fspv-use-unknown-image-format`
    pub(crate) hides_formats: bool,
}

/// What a module uses and a target lacks.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub(crate) struct Unsupported(pub(crate) String);

impl From<SpirvError> for Unsupported {
    fn from(error: SpirvError) -> Self {
        Self(format!("this module, as {error}"))
    }
}

pub(crate) fn refuse<T>(construct: impl Into<String>) -> Result<T, Unsupported> {
    Err(Unsupported(construct.into()))
}

pub(crate) struct Lowered {
    pub(crate) words: Vec<u32>,
    /// Under the sets and bindings that they now have, which are distinct.
    pub(crate) resources: Vec<Resource>,
}

/// Every buffer keeps the layout that `reflection` gives it.
pub(crate) fn lower(module: &[u32], reflection: &Reflection, hints: Hints) -> Result<Lowered, Unsupported> {
    let editor = &mut Editor::new(module)?;
    let stage = tidy::stage(reflection)?;
    let mut resources = resources::place(editor, reflection)?;
    tidy::tidy(editor)?;
    typed_buffers::lower(editor, &mut resources, hints)?;
    raw_buffers::lower(editor, &resources)?;
    varyings::lower(editor, stage)?;
    texture_arrays::lower(editor, &mut resources)?;
    textures::lower(editor, &mut resources)?;
    barriers::lower(editor, &resources)?;
    waves::lower(editor)?;
    switches::lower(editor)?;
    arithmetic::lower(editor)?;
    signs::lower(editor)?;
    Ok(Lowered { words: editor.words(), resources: resources.into_values().collect() })
}
