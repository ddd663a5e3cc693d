//! Assembles a pack, storing each distinct module once.

use std::collections::HashMap;

use super::{Blob, Module, Pack, Shader};
use crate::Digest;
use crate::permutation::Space;

#[derive(Default)]
pub(crate) struct PackWriter {
    shaders: Vec<Shader>,
    modules: Vec<Module>,
    places: HashMap<Digest, u32>,
}

impl PackWriter {
    /// Adds a shader whose permutations come in ascending order of id.
    pub(crate) fn add<'a>(
        &mut self,
        name: &str,
        space: &Space,
        permutations: impl Iterator<Item = (u32, &'a Module)>,
    ) {
        let mut place = |module: &Module| {
            *self.places.entry(module.identity).or_insert_with(|| {
                self.modules.push(module.clone());
                self.modules.len() as u32 - 1
            })
        };
        let (ids, modules): (Vec<u32>, Vec<u32>) =
            permutations.map(|(id, module)| (id, place(module))).unzip();
        self.shaders.push(Shader::new(
            name.into(),
            space.clone(),
            Blob::new(bytemuck::cast_slice(&ids)),
            Blob::new(bytemuck::cast_slice(&modules)),
        ));
    }

    pub(crate) fn finish(self, complete: bool) -> Pack {
        Pack { complete, shaders: self.shaders, modules: self.modules }
    }
}
