//! Tuning dimensions: fixed in a normal build, searched by `bench --tune`, and set by its file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::dimension::ValueSettings;
use super::{Manifest, Settings, Shader};
use crate::domain::{IdSet, MAX_PERMUTATIONS};
use crate::files::{self, FileError, shown};
use crate::permutation::{Space, Value};

const VERSION: u32 = 1;

/// A shader's tuning dimensions.
#[derive(Clone, Debug, Default)]
pub(super) struct TuningDimensions {
    pub(super) space: Space,
    /// One for each dimension of `space`.
    pub(super) value_settings: Vec<ValueSettings>,
    /// The id in `space` that a permutation takes unless it has a winner.
    pub(super) default: u32,
    /// The id in `space` for each permutation that was tuned.
    pub(super) winners: HashMap<u32, u32>,
}

impl TuningDimensions {
    /// Applies what the tuning values of one permutation set.
    pub(super) fn apply<'a>(&'a self, permutation: u32, settings: &mut Settings<'a>) {
        let id = self.winners.get(&permutation).copied().unwrap_or(self.default);
        for (dimension, value_settings) in self.value_settings.iter().enumerate() {
            value_settings.apply(self.space.choice(id, dimension), settings);
        }
    }
}

/// The file that `bench --tune` writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tuning {
    version: u32,
    #[serde(skip)]
    path: Option<PathBuf>,
    /// Where the winners were measured.
    pub device: String,
    /// One for each permutation that was tuned.
    pub winners: Vec<Winner>,
}

/// Values by the name of their dimension.
pub type Choices = IndexMap<String, Value>;

/// The best tuning of one permutation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Winner {
    /// The shader's name.
    pub shader: String,
    /// The permutation. Ids move when a manifest changes, so values name it.
    pub values: Choices,
    /// What to build it with.
    pub tuning: Choices,
    /// Other tunings that the measurements cannot tell from it.
    #[serde(default)]
    pub ties: Vec<Choices>,
    /// The default's time over the winner's, if the default ran.
    #[serde(default)]
    pub speedup: Option<f64>,
}

/// Why tuning cannot be searched or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TuningError {
    #[error(transparent)]
    Read(#[from] FileError),
    #[error("{path} is not a tuning file of version {VERSION}: {cause}")]
    Format { path: String, cause: String },
    #[error("the tuning of `{shader}` does not fit the manifest: {cause}; run `hlslkit bench --tune` again")]
    Misfit { shader: String, cause: String },
    #[error("with its tuning dimensions `{0}` passes the limit of {MAX_PERMUTATIONS} permutations")]
    TooMany(String),
}

impl Tuning {
    /// A tuning with no winners yet.
    #[cfg(feature = "cli")]
    pub(crate) fn new(device: String) -> Self {
        Self { version: VERSION, path: None, device, winners: Vec::new() }
    }

    /// Reads the file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TuningError> {
        let format = |cause: String| TuningError::Format { path: shown(path.as_ref()), cause };
        let tuning: Self = serde_json::from_str(&files::read_text(path.as_ref())?)
            .map_err(|error| format(error.to_string()))?;
        if tuning.version == VERSION {
            Ok(Self { path: Some(path.as_ref().into()), ..tuning })
        } else {
            Err(format(format!("its version is {}", tuning.version)))
        }
    }
}

fn pairs(choices: &Choices) -> Vec<(&str, Value)> {
    choices.iter().map(|(name, value)| (name.as_str(), value.clone())).collect()
}

impl Shader {
    /// Its tuning dimensions, and the id among them that has every default.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) fn tuning_space(&self) -> (&Space, u32) {
        (&self.tuning.space, self.tuning.default)
    }
}

impl Manifest {
    /// Gives permutations their winning values in place of the defaults.
    pub fn tuned(mut self, tuning: &Tuning) -> Result<Self, TuningError> {
        self.tuning_file.clone_from(&tuning.path);
        for winner in &tuning.winners {
            let misfit = |cause: String| TuningError::Misfit { shader: winner.shader.clone(), cause };
            let shader = self
                .shaders
                .iter_mut()
                .find(|shader| shader.name == winner.shader)
                .ok_or_else(|| misfit("it has no such shader".into()))?;
            let id = shader.space().id(&pairs(&winner.values)).map_err(|error| misfit(error.to_string()))?;
            let chosen = shader
                .tuning
                .space
                .vary(shader.tuning.default, &pairs(&winner.tuning))
                .map_err(|error| misfit(error.to_string()))?;
            shader.tuning.winners.insert(id, chosen);
            self.digest = crate::Digest::of_value(&(self.digest, &winner.shader, id, chosen));
        }
        Ok(self)
    }

    /// The same manifest, with its tuning dimensions as ordinary ones after the others.
    pub fn with_tuning_searched(mut self) -> Result<Self, TuningError> {
        for shader in &mut self.shaders {
            let TuningDimensions { space, value_settings, .. } = std::mem::take(&mut shader.tuning);
            let stride = shader.space().size();
            let dimensions = [shader.space().dimensions(), space.dimensions()].concat();
            let fits = shader.ids.len().saturating_mul(space.size() as usize) <= MAX_PERMUTATIONS;
            shader.scope.space = Space::try_from(dimensions)
                .ok()
                .filter(|_| fits)
                .ok_or_else(|| TuningError::TooMany(shader.name.clone()))?;
            let mut ids = IdSet::default();
            for offset in (0..space.size()).map(|tuning_id| tuning_id * stride) {
                for run in shader.ids.runs() {
                    ids.push(run.start + offset..run.end + offset);
                }
            }
            shader.ids = ids;
            shader.value_settings.extend(value_settings);
        }
        Ok(self)
    }
}
