//! The trait through which Rust code says what is right.

use super::Case;
use crate::Value;
use crate::harness::{Draw, Options};
use crate::manifest::case::CaseSyntax;
use crate::manifest::{Settings, Shader};
use crate::pack::Module;
use crate::permutation::Values;

/// Why a reference has no case to give. It fails the permutation.
pub type ReferenceError = Box<dyn std::error::Error + Send + Sync>;

/// Supplies cases for the permutations of a shader. Implement any of the methods.
pub trait Reference: Sync {
    /// Fixed cases.
    fn cases(&self, _permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        Ok(Vec::new())
    }

    /// One random case, made of nothing but what `draw` gives, so that it can be replayed and shrunk.
    fn generate(&self, _permutation: &Permutation, _draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        Ok(None)
    }

    /// Cases to time and not to check, so they may be large and need no `expect`. Give each its `bytes`.
    fn workloads(&self, _permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        Ok(Vec::new())
    }
}

/// The permutation that cases are wanted for.
#[derive(Debug)]
pub struct Permutation<'a> {
    pub(crate) shader: &'a Shader,
    pub(crate) id: u32,
    pub(crate) settings: Settings<'a>,
    pub(crate) group_size: [u32; 3],
    pub(crate) seed: u64,
    pub(crate) is_thorough: bool,
    pub(crate) is_on_software: bool,
}

impl<'a> Permutation<'a> {
    pub(crate) fn new(
        shader: &'a Shader,
        id: u32,
        module: &Module,
        options: &Options,
        is_on_software: bool,
    ) -> Self {
        let group_size = module
            .reflection()
            .ok()
            .and_then(|reflection| reflection.entry_points.first()?.group_size)
            .unwrap_or([1; 3]);
        Self {
            shader,
            id,
            settings: shader.settings(id),
            group_size,
            seed: options.seed,
            is_thorough: options.is_thorough,
            is_on_software,
        }
    }

    /// The manifest's cases that apply to it.
    pub(crate) fn written_cases(&self) -> impl Iterator<Item = &'a CaseSyntax> + use<'a> {
        super::written::applying_to(self.shader, self.id)
    }

    /// Whether the device is a CPU, which wants smaller workloads.
    pub fn is_on_software(&self) -> bool {
        self.is_on_software
    }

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
