//! `shaders.pack`: every module of a build, found by shader and values.
//!
//! ```no_run
//! let pack = hlslkit::Pack::open("out/shaders.pack")?;
//! let module = pack.get("Gather", &[("HAS_64BIT_INDICES", false.into()), ("NUM_OUTPUT_DIMENSIONS", 2.into())])?;
//! println!("{} words, {} bindings", module.spirv().len(), module.reflection()?.bindings.len());
//! # Ok::<(), hlslkit::pack::PackError>(())
//! ```

mod format;
mod module;
mod shard;
#[cfg(feature = "build")]
mod writer;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::permutation::{KeyError, Space, Value};
use crate::{Digest, Target};
use format::VERSION;
pub use module::{Module, Translation};
pub use shard::{Part, Shard, ShardError};
#[cfg(feature = "build")]
pub(crate) use writer::PackWriter;

/// Why a pack or a module in it cannot be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PackError {
    /// The file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    /// The bytes do not start as a pack does.
    #[error("this is not an hlslkit pack")]
    NotAPack,
    /// A later release wrote the pack.
    #[error("the pack has format {0}, and this hlslkit reads up to {VERSION}: upgrade hlslkit")]
    Newer(u32),
    /// The pack was cut short or altered.
    #[error("the pack is damaged: {0}")]
    Damaged(String),
    /// A filtered build wrote the pack.
    #[error(
        "the pack holds only some permutations: build without a filter, merge the shards, or use `Pack::open_partial`"
    )]
    Partial,
    /// No shader has this name.
    #[error("the pack has no shader `{0}`")]
    UnknownShader(String),
    /// The build was not asked for this target.
    #[error("the pack has no {0} for this shader: add \"{name}\" to its `targets`", name = .0.name())]
    NoTarget(Target),
    /// The values do not name a combination.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The combination was excluded by `where` or by a filter.
    #[error("the pack has no `{shader}` with {values}")]
    Excluded {
        /// The shader's name.
        shader: String,
        /// The combination.
        values: String,
    },
}

/// Bytes with their hash, aligned for use as SPIR-V.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub(crate) digest: Digest,
    size: usize,
    words: Arc<[u32]>,
}

impl Blob {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let mut words: Arc<[u32]> = std::iter::repeat_n(0, bytes.len().div_ceil(4)).collect();
        bytemuck::cast_slice_mut(Arc::make_mut(&mut words))[..bytes.len()].copy_from_slice(bytes);
        Self { digest: Digest::of(bytes), size: bytes.len(), words }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.size]
    }

    pub(crate) fn words(&self) -> &[u32] {
        &self.words
    }
}

/// A shader's part of a pack.
#[derive(Clone, Debug)]
pub struct Shader {
    name: String,
    dimensions: Space,
    ids: Blob,
    /// For each id, its module's place in the pack.
    modules: Blob,
    /// Finds an id's row without a search. Each entry covers 32 ids, with a bit for each that is present,
    /// and the number of rows before them.
    pub(crate) row_index: Vec<[u32; 2]>,
}

impl Shader {
    /// The `ids` must ascend.
    fn new(name: String, dimensions: Space, ids: Blob, modules: Blob) -> Self {
        let mut row_index = vec![[0; 2]; ids.words().last().map_or(0, |last| *last as usize / 32 + 1)];
        for (row, id) in ids.words().iter().enumerate().rev() {
            let [bits, before] = &mut row_index[*id as usize / 32];
            (*bits, *before) = (*bits | 1 << (id % 32), row as u32);
        }
        Self { name, dimensions, ids, modules, row_index }
    }

    fn row(&self, id: u32) -> Option<usize> {
        let ([bits, before], bit) = (self.row_index.get(id as usize / 32)?, 1 << (id % 32));
        (bits & bit != 0).then(|| (before + (bits & (bit - 1)).count_ones()) as usize)
    }

    /// The name in the manifest.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its dimensions.
    pub fn space(&self) -> &Space {
        &self.dimensions
    }

    /// The permutations that the pack holds, ascending.
    pub fn ids(&self) -> &[u32] {
        self.ids.words()
    }
}

/// The modules of a build.
#[derive(Clone, Debug)]
pub struct Pack {
    complete: bool,
    part: Option<Part>,
    shaders: Vec<Shader>,
    modules: Vec<Module>,
}

impl Pack {
    /// Whether it holds every permutation of its manifest.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Which shard it is, if it is one.
    pub fn part(&self) -> Option<Part> {
        self.part
    }

    /// The shaders, in the manifest's order.
    pub fn shaders(&self) -> &[Shader] {
        &self.shaders
    }

    /// The distinct modules.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The shader with this name.
    pub fn shader(&self, name: &str) -> Result<&Shader, PackError> {
        let found = self.shaders.iter().find(|shader| shader.name == name);
        found.ok_or_else(|| PackError::UnknownShader(name.into()))
    }

    /// The module for a value of every dimension, in any order.
    pub fn get(&self, shader: &str, values: &[(&str, Value)]) -> Result<&Module, PackError> {
        let shader = self.shader(shader)?;
        self.find(shader, shader.dimensions.id(values)?)
    }

    /// The module for a permutation id.
    pub fn get_by_id(&self, shader: &str, id: u32) -> Result<&Module, PackError> {
        self.find(self.shader(shader)?, id)
    }

    fn find(&self, shader: &Shader, id: u32) -> Result<&Module, PackError> {
        let Some(at) = shader.row(id) else {
            let space = &shader.dimensions;
            let values = if id < space.size() { space.values(id).to_string() } else { format!("id {id}") };
            return Err(PackError::Excluded { shader: shader.name.clone(), values });
        };
        Ok(&self.modules[shader.modules.words()[at] as usize])
    }

    /// Every permutation with its module.
    pub fn permutations(&self) -> impl Iterator<Item = (&Shader, u32, &Module)> {
        self.shaders.iter().flat_map(move |shader| {
            let entries = shader.ids().iter().zip(shader.modules.words());
            entries.map(move |(&id, &module)| (shader, id, &self.modules[module as usize]))
        })
    }
}
