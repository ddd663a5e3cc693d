//! One shader of a manifest: its permutations and the settings of each.

use std::ops::Range;

use indexmap::IndexSet;

use super::case::CaseSyntax;
use super::dimension::ValueSettings;
use super::parameters::Parameters;
use super::settings::{Layer, Settings};
use super::toml_types::At;
use super::tuning::TuningDimensions;
use crate::Target;
use crate::domain::{Condition, IdSet, Scope};
use crate::permutation::{Space, Values};

/// A source file with its permutations.
#[derive(Clone, Debug)]
pub struct Shader {
    pub(super) name: String,
    pub(super) source: String,
    pub(crate) source_span: Range<usize>,
    pub(super) scope: Scope,
    pub(super) ids: IdSet,
    /// `[compile]`, then the shader's own table.
    pub(super) fixed: [Layer; 2],
    /// One for each dimension of `scope`.
    pub(super) value_settings: Vec<ValueSettings>,
    pub(super) tuning: TuningDimensions,
    pub(super) targets: Vec<Target>,
    pub(crate) parameters: Option<Parameters>,
    /// The `when` tables that apply to this shader.
    pub(super) conditional: Vec<(Condition, Layer)>,
    #[cfg_attr(not(feature = "validate"), allow(dead_code))]
    pub(crate) cases: Vec<(Option<Condition>, At<CaseSyntax>)>,
    #[cfg_attr(not(feature = "validate"), allow(dead_code))]
    pub(crate) reference: Option<(ReferenceName, Range<usize>)>,
}

/// Where further cases come from.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "validate"), allow(dead_code))]
pub(crate) enum ReferenceName {
    BuiltIn(String),
    Program(Vec<String>),
}

impl Shader {
    /// The name in the manifest.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The main file, relative to the manifest, or a virtual path.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// What the manifest asks for beside SPIR-V.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// Its dimensions.
    pub fn space(&self) -> &Space {
        &self.scope.space
    }

    /// The combinations that `where` keeps, ascending.
    pub fn ids(&self) -> &[u32] {
        self.ids.as_slice()
    }

    /// How many [`ids`](Self::ids) it has. This does not list them.
    pub fn permutation_count(&self) -> usize {
        self.ids.len()
    }

    /// The values of one permutation.
    pub fn values(&self, id: u32) -> Values<'_> {
        self.space().values(id)
    }

    /// How one of [`ids`](Self::ids) is compiled.
    pub fn settings(&self, id: u32) -> Settings<'_> {
        let mut settings = Settings::new(&self.source);
        for layer in &self.fixed {
            settings.apply(layer);
        }
        for (dimension, value_settings) in self.value_settings.iter().enumerate() {
            value_settings.apply(self.space().choice(id, dimension), &mut settings);
        }
        self.tuning.apply(id, &mut settings);
        for (condition, layer) in &self.conditional {
            // Loading the manifest showed that no condition fails for any permutation.
            if condition.holds(id) == Ok(true) {
                settings.apply(layer);
            }
        }
        settings
    }

    /// A copy whose modules have the HLSL line of each instruction, and that has no other target.
    #[cfg(feature = "validate")]
    pub(crate) fn with_lines(&self) -> Self {
        // The cache keeps one record for each name, and no manifest can have this one.
        let mut copy = Self { name: format!("{}/lines", self.name), targets: Vec::new(), ..self.clone() };
        copy.fixed[1].args.push("-fspv-debug=line".into());
        copy
    }

    /// Where the manifest writes the case of this name.
    #[cfg(feature = "cli")]
    pub(crate) fn case_span(&self, name: &str) -> Option<Range<usize>> {
        self.cases.iter().find(|(_, case)| case.name == name).map(|(_, case)| case.span.clone())
    }

    fn all_value_settings(&self) -> impl Iterator<Item = &ValueSettings> {
        self.value_settings.iter().chain(&self.tuning.value_settings)
    }

    /// The distinct names of the defines that any permutation has, with their parameters.
    pub(super) fn define_names(&self) -> IndexSet<&str> {
        let mut names: IndexSet<&str> = self.fixed.iter().flat_map(Layer::define_names).collect();
        names.extend(self.all_value_settings().flat_map(ValueSettings::define_names));
        names.extend(self.conditional.iter().flat_map(|(_, layer)| layer.define_names()));
        names
    }
}
