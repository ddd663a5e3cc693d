//! Assembles a pack, storing each distinct module once.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::{Blob, Module, Pack, Part, Shader, ShardError};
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

    pub(crate) fn finish(self, complete: bool, part: Option<Part>) -> Pack {
        Pack { complete, part, shaders: self.shaders, modules: self.modules }
    }
}

impl Pack {
    /// Joins all the shards of a build into the pack that one machine gives. Each comes with its name for messages.
    pub fn merge(shards: &[(String, Self)]) -> Result<Self, ShardError> {
        let part = Part::require_all(shards.iter().map(|(name, pack)| (name.as_str(), pack.part)))?;
        let mut shaders: IndexMap<&str, (&Space, BTreeMap<u32, &Module>)> = IndexMap::new();
        for shader in &shards[0].1.shaders {
            shaders.insert(shader.name(), (shader.space(), BTreeMap::new()));
        }
        for (name, pack) in shards {
            for (shader, id, module) in pack.permutations() {
                let Some((_, modules)) =
                    shaders.get_mut(shader.name()).filter(|(space, _)| id < space.size())
                else {
                    return Err(ShardError::Mismatched { first: shards[0].0.clone(), second: name.clone() });
                };
                modules.insert(id, module);
            }
        }
        let mut writer = PackWriter::default();
        for (name, (space, modules)) in shaders {
            writer.add(name, space, modules.into_iter());
        }
        Ok(writer.finish(part.unfiltered, None))
    }
}
