//! One shader of a manifest: its permutations and the settings of each.

use std::ops::Range;

use super::case::CaseSyntax;
use super::parameters::Parameters;
use super::settings::{Layer, Settings};
use super::shape::At;
use super::tuning::Knobs;
use crate::Target;
use crate::domain::{Condition, Scope};
use crate::permutation::{Space, Values};

/// A source file with its permutations.
#[derive(Clone, Debug)]
pub struct Shader {
    pub(super) name: String,
    pub(super) source: String,
    pub(crate) source_span: Range<usize>,
    pub(super) scope: Scope,
    pub(super) ids: Vec<u32>,
    /// `[compile]`, then the shader's own table.
    pub(super) fixed: [Layer; 2],
    /// By dimension, then by value.
    pub(super) chosen: Vec<Vec<Layer>>,
    pub(super) knobs: Knobs,
    pub(super) targets: Vec<Target>,
    pub(crate) parameters: Option<Parameters>,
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

    /// The names that conditions may use.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The combinations that `where` keeps, ascending.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The values of one permutation.
    pub fn values(&self, id: u32) -> Values<'_> {
        self.space().values(id)
    }

    /// How one of [`ids`](Self::ids) is compiled.
    pub fn settings(&self, id: u32) -> Settings<'_> {
        let mut settings = Settings::new(&self.source);
        let chosen = self
            .chosen
            .iter()
            .enumerate()
            .map(|(dimension, layers)| &layers[self.space().choice(id, dimension)]);
        // Loading the manifest showed that every condition has a value for every permutation.
        let met = self.conditional.iter().filter(|(condition, _)| condition.holds(id) == Ok(true));
        self.fixed
            .iter()
            .chain(chosen)
            .chain(self.knobs.layers_for(id))
            .chain(met.map(|(_, layer)| layer))
            .for_each(|layer| settings.apply(layer));
        settings
    }

    /// Where the manifest writes the case of this name.
    #[cfg(feature = "cli")]
    pub(crate) fn case_span(&self, name: &str) -> Option<Range<usize>> {
        self.cases.iter().find(|(_, case)| case.name == name).map(|(_, case)| case.span.clone())
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.fixed
            .iter()
            .chain(self.chosen.iter().chain(&self.knobs.layers).flatten())
            .chain(self.conditional.iter().map(|(_, layer)| layer))
    }

    /// Every define that any permutation has.
    pub(crate) fn all_defines(&self) -> impl Iterator<Item = &(String, String)> {
        self.layers().flat_map(|layer| &layer.defines)
    }

    /// Every further argument that any permutation has.
    pub(crate) fn all_args(&self) -> impl Iterator<Item = &String> {
        self.layers().flat_map(|layer| &layer.args)
    }
}
