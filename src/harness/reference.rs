//! The trait through which Rust code says what is right.

use super::{Case, Draw};
use crate::Value;
use crate::manifest::{Settings, Shader};
use crate::permutation::Values;

/// Why a reference has no case to give. It fails the permutation.
pub type ReferenceError = Box<dyn std::error::Error + Send + Sync>;

/// Supplies cases for the permutations of a shader. Implement either method, or both.
pub trait Reference: Sync {
    /// Fixed cases.
    fn cases(&self, _permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        Ok(Vec::new())
    }

    /// One random case, made of nothing but what `draw` gives, so that it can be replayed and shrunk.
    fn generate(&self, _permutation: &Permutation, _draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        Ok(None)
    }
}

/// The permutation that cases are wanted for.
#[derive(Debug)]
pub struct Permutation<'a> {
    pub(super) shader: &'a Shader,
    pub(super) id: u32,
    pub(super) settings: Settings<'a>,
    pub(super) group_size: [u32; 3],
    pub(super) seed: u64,
    pub(super) is_thorough: bool,
}

impl<'a> Permutation<'a> {
    /// The shader's name.
    pub fn shader(&self) -> &'a str {
        self.shader.name()
    }

    /// The id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The value of every dimension.
    pub fn values(&self) -> Values<'a> {
        self.shader.values(self.id)
    }

    /// The value of a dimension.
    pub fn value(&self, dimension: &str) -> Option<&'a Value> {
        self.values().get(dimension)
    }

    /// A dimension or a define as a number. A switch is 0 or 1.
    pub fn int(&self, name: &str) -> Result<i64, ReferenceError> {
        let number = self.value(name).and_then(Value::as_int).or_else(|| self.define(name)?.parse().ok());
        number.ok_or_else(|| {
            format!("`{}` has no dimension or define `{name}` that is a number", self.shader()).into()
        })
    }

    /// Every macro with its text.
    pub fn defines(&self) -> &[(&'a str, &'a str)] {
        &self.settings.defines
    }

    /// The text of a macro.
    pub fn define(&self, name: &str) -> Option<&'a str> {
        self.settings.define(name)
    }

    /// Threads in a group, from the compiled module.
    pub fn group_size(&self) -> [u32; 3] {
        self.group_size
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Whether the run asks for more and larger cases.
    pub fn is_thorough(&self) -> bool {
        self.is_thorough
    }
}
