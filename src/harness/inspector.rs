//! Asks a permutation's source what its module does not say.

use std::sync::OnceLock;

use super::bind::{array_name, declares_format};
use super::dispatcher::CaseResult;
use super::{Permutation, Problem, ValidateError, wave_sizes};
use crate::build::{self, Build, Inspection, Opt};
use crate::files;
use crate::gpu::Assumptions;
use crate::manifest::{Manifest, Shader};
use crate::pack::Module;
use crate::process::Stop;

/// The attributes that are looked for, in lower case.
const FORMAT_ATTRIBUTE: &str = "image_format";
const ATTRIBUTES: [&str; 2] = [FORMAT_ATTRIBUTE, wave_sizes::ATTRIBUTE];

pub(super) struct Inspector<'a> {
    manifest: &'a Manifest,
    options: &'a build::Options,
    build: &'a Build,
    /// Those of [`ATTRIBUTES`] that any file of the build mentions.
    mentioned: OnceLock<Vec<&'static str>>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(manifest: &'a Manifest, options: &'a build::Options, build: &'a Build) -> Self {
        Self { manifest, options, build, mentioned: OnceLock::new() }
    }

    /// Builds one permutation, which need not be in the build.
    pub(super) fn inspect(&self, shader: &Shader, id: u32) -> Result<Inspection, ValidateError> {
        Ok(build::inspect(self.manifest, self.options, shader, id)?)
    }

    /// The permutation's module with the HLSL line of each instruction, unless that fails to build.
    pub(super) fn module_with_lines(
        &self,
        permutation: &Permutation,
    ) -> Result<Option<Module>, ValidateError> {
        // DXC's own optimiser keeps lines, whichever one the build uses.
        let opt = if self.options.opt == Opt::Debug { Opt::Debug } else { Opt::Release };
        let options = build::Options { opt, targets: Vec::new(), ..self.options.clone() };
        let inspection =
            build::inspect(self.manifest, &options, &permutation.shader.with_lines(), permutation.id)?;
        Ok(inspection.build.pack.modules().first().cloned())
    }

    /// Whether a permutation's source gives a resource its format, as opposed to DXC's guess.
    pub(super) fn declares_format(
        &self,
        permutation: &Permutation,
        name: &str,
    ) -> Result<bool, ValidateError> {
        let text = self.text_that_may_have(FORMAT_ATTRIBUTE, permutation)?;
        Ok(text.is_some_and(|text| declares_format(&text, array_name(name))))
    }

    pub(super) fn assumptions(&self, permutation: &Permutation, module: &Module) -> CaseResult<Assumptions> {
        let settings = &permutation.settings;
        let mut assumptions = Assumptions { is_robust: settings.is_robust, wave_sizes: Vec::new() };
        if module.reflection().is_ok_and(wave_sizes::has_wave_operations) {
            let text = self.text_that_may_have(wave_sizes::ATTRIBUTE, permutation).map_err(Stop::Run)?;
            let attribute = match wave_sizes::attribute_of(&text.unwrap_or_default(), settings.entry) {
                Err(error) if settings.wave_sizes.is_none() => {
                    return Err(Problem::case(error.to_string()).into());
                }
                attribute => attribute.unwrap_or_default(),
            };
            assumptions.wave_sizes = wave_sizes::choose(settings.wave_sizes, attribute);
        }
        Ok(assumptions)
    }

    /// The preprocessed text. Most projects never use an attribute, and are spared the preprocessor.
    fn text_that_may_have(
        &self,
        attribute: &str,
        permutation: &Permutation,
    ) -> Result<Option<String>, ValidateError> {
        let mentions = |text: &str| text.to_ascii_lowercase().contains(attribute);
        let Permutation { shader, id, ref settings, .. } = *permutation;
        let may_have = self.mentioned.get_or_init(|| self.find_mentions()).contains(&attribute)
            || settings.defines.iter().any(|(_, text)| mentions(text))
            || settings.args.iter().any(|word| mentions(word))
            || self.build.pack.get_by_id(shader.name(), id).is_err();
        Ok(if may_have { self.inspect(shader, id)?.preprocessed } else { None })
    }

    fn find_mentions(&self) -> Vec<&'static str> {
        let mut found = Vec::new();
        for path in &self.build.dependencies.files {
            let text = files::read_text(path).unwrap_or_default().to_ascii_lowercase();
            found.extend(ATTRIBUTES.into_iter().filter(|attribute| text.contains(attribute)));
        }
        found
    }
}
