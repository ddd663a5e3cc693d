//! Checks the manifest's syntax tree and builds its shaders.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::case::CaseSyntax;
use super::dimension::{self, ValueSettings};
use super::parameters::Parameters;
use super::settings::{Layer, macro_name, path};
use super::shader::{ReferenceName, Shader};
use super::syntax::{DimensionSyntax, Document, ShaderSyntax, When};
use super::toml_types::{At, OneOf, Plain};
use super::tuning::TuningDimensions;
use crate::diagnostic::{Mistake, suggest};
use crate::domain::{Condition, Expr, IdSet, MAX_PERMUTATIONS, Scope};
use crate::permutation::{Dimension, MAX_COMBINATIONS, Space, Value, ValueList};

struct Resolver<'a> {
    text: &'a str,
    document: &'a Document,
    /// The settings of `[compile]`.
    everywhere: Layer,
    /// The tables of `[[compile.when]]`.
    when: &'a [When],
}

pub(super) fn shaders(document: &Document, text: &str) -> Result<Vec<Shader>, Mistake> {
    let compile = document.compile.as_ref();
    let everywhere = compile.map(|compile| Layer::new(&compile.settings())).transpose()?.unwrap_or_default();
    let resolver =
        Resolver { text, document, everywhere, when: compile.map_or(&[], |compile| &compile.when) };
    for (name, syntax) in &document.dimensions {
        dimension::resolve(name, syntax, None)?;
    }

    let mut shaders = Vec::new();
    let mut folders = HashSet::new();
    let mut total = 0;
    for (name, syntax) in &document.shader {
        if name.trim_matches(['.', ' ']).is_empty()
            || name.contains(|c: char| c.is_control() || "/\\:".contains(c))
        {
            return Err(name.mistake(
                "a shader's name is also a folder's, so it cannot be empty or dots, or hold `/`, `\\` or `:`",
            ));
        }
        if !folders.insert(name.to_lowercase()) {
            return Err(name.mistake(
                "another shader has this name in other letter case, and their folders would collide",
            ));
        }
        let shader = resolver.shader(name, syntax)?;
        total += shader.ids.len();
        if total > MAX_PERMUTATIONS {
            return Err(name.mistake(format!(
                "this shader takes the manifest over the limit of {MAX_PERMUTATIONS} permutations"
            )));
        }
        shaders.push(shader);
    }
    let Some(first) = shaders.first() else {
        return Err(Mistake::new(0..0, "the manifest has no shaders")
            .help("add `[shader.NAME]` with a `source`".to_owned()));
    };
    // A condition that no shader can use is a typo, which binding it to any shader will explain.
    for when in resolver.when {
        let expr = resolver.parse(&when.condition)?;
        if !shaders.iter().any(|shader| shader.scope.knows(&expr)) {
            resolver.bind(&first.scope, &when.condition)?;
        }
    }
    Ok(shaders)
}

impl Resolver<'_> {
    fn shader(&self, name: &At<String>, syntax: &ShaderSyntax) -> Result<Shader, Mistake> {
        let fixed = [self.everywhere.clone(), Layer::new(&syntax.settings())?];
        let (mut dimensions, mut value_settings) = self.dimensions(name, syntax, &fixed[1])?;
        let constants = constants(&fixed, &value_settings);
        let space_of = |dimensions: Vec<Dimension<ValueList>>| {
            Space::try_from(dimensions).map_err(|error| name.mistake(error.to_string()))
        };
        let tuning_space = space_of(dimensions.split_off(syntax.dimensions.len()))?;
        let scope = Scope { space: space_of(dimensions)?, constants };
        let tuning = TuningDimensions {
            default: default_tuning(&tuning_space, syntax)?,
            space: tuning_space,
            value_settings: value_settings.split_off(syntax.dimensions.len()),
            winners: Default::default(),
        };

        let mut ids = IdSet::from(0..scope.space.size());
        if let Some(text) = &syntax.condition {
            ids = self.select(&scope, &ids, text)?.1;
            if ids.is_empty() {
                return Err(text.mistake(format!("this excludes every permutation of `{}`", name.value)));
            }
        }

        let mut conditional = Vec::new();
        for (tables, is_own) in [(self.when, false), (&syntax.when, true)] {
            for when in tables {
                let layer = Layer::new(&when.settings())?;
                if is_own || scope.knows(&self.parse(&when.condition)?) {
                    conditional.push((self.select(&scope, &ids, &when.condition)?.0, layer));
                }
            }
        }
        let reference = syntax.reference.as_ref().map(|reference| match &reference.value {
            OneOf::Plain(name) => Ok((ReferenceName::BuiltIn(name.clone()), reference.span.clone())),
            OneOf::List(words) if !words.is_empty() => {
                Ok((ReferenceName::Program(words.clone()), reference.span.clone()))
            }
            _ => Err(reference
                .mistake("a reference program needs a command, such as [\"python3\", \"reference.py\"]")),
        });
        let (source, source_span) = (path(&syntax.source)?, syntax.source.span.clone());
        let mut shader = Shader {
            name: name.value.clone(),
            source,
            source_span,
            scope,
            ids,
            fixed,
            value_settings,
            tuning,
            targets: syntax
                .targets
                .clone()
                .or_else(|| self.document.compile.as_ref()?.targets.clone())
                .unwrap_or_default(),
            parameters: syntax.parameters.as_ref().map(Parameters::new).transpose()?,
            conditional,
            cases: Vec::new(),
            reference: reference.transpose()?,
        };
        for case in &syntax.case {
            let condition = self.case(&shader, case)?;
            shader.cases.push((condition, case.clone()));
        }
        Ok(shader)
    }

    /// The shader's dimensions, followed by its tuning dimensions. `own` is the shader's own table.
    fn dimensions(
        &self,
        shader: &At<String>,
        syntax: &ShaderSyntax,
        own: &Layer,
    ) -> Result<(Vec<Dimension<ValueList>>, Vec<ValueSettings>), Mistake> {
        let mut dimensions: Vec<Dimension<ValueList>> = Vec::new();
        let mut all_settings = Vec::new();
        let mut combinations = 1;
        for (name, written) in syntax.dimensions.iter().chain(&syntax.tuning) {
            if dimensions.iter().any(|earlier| earlier.name == name.value) {
                return Err(name.mistake("the shader has a dimension of this name already"));
            }
            let (values, settings) = dimension::resolve(name, written, Some(&self.document.dimensions))?;
            combinations *= values.len() as u64;
            if combinations > MAX_COMBINATIONS.into() {
                let message = format!(
                    "this dimension takes `{}` over the limit of {MAX_COMBINATIONS} combinations",
                    shader.value
                );
                return Err(name
                    .mistake(message)
                    .help("the limit counts those that `where` excludes; split the shader".to_owned()));
            }
            if let Some(clash) = set_twice(&settings, own, &all_settings) {
                return Err(name.mistake(format!(
                    "this dimension sets `{clash}`, which the shader or another of its dimensions sets too"
                )));
            }
            dimensions.push(Dimension { name: name.value.clone(), values });
            all_settings.push(settings);
        }
        Ok((dimensions, all_settings))
    }

    fn case(&self, shader: &Shader, case: &At<CaseSyntax>) -> Result<Option<Condition>, Mistake> {
        let mistake = |flaw: String| case.mistake(format!("in the case `{}`, {flaw}", case.name));
        if let Some(flaw) = case.flaw() {
            return Err(mistake(flaw));
        }
        if shader.cases.iter().any(|(_, earlier)| earlier.name == case.name) {
            return Err(case.mistake(format!("`{}` has two cases named `{}`", shader.name, case.name)));
        }
        let dimensions = shader.space().dimensions().iter().chain(shader.tuning.space.dimensions());
        let mut known: IndexSet<&str> = dimensions.map(|dimension| dimension.name.as_str()).collect();
        known.extend(shader.define_names());
        known.extend(case.params.keys().map(String::as_str));
        if let Some((name, _)) =
            case.amounts().flat_map(Expr::names).find(|(name, _)| !known.contains(name.as_str()))
        {
            return Err(mistake(format!("`{name}` is not a dimension, a define or a parameter"))
                .help(suggest(name, known)));
        }
        let Some(text) = &case.condition else { return Ok(None) };
        let (condition, met) = self.select(&shader.scope, &shader.ids, text)?;
        if met.is_empty() {
            return Err(text.mistake("no permutation meets this, so the case would never run"));
        }
        Ok(Some(condition))
    }

    /// A condition, and those of `ids` that meet it. It is a mistake if it fails for any of them.
    fn select(&self, scope: &Scope, ids: &IdSet, text: &At<String>) -> Result<(Condition, IdSet), Mistake> {
        let condition = self.bind(scope, text)?;
        let met = condition.select(ids).map_err(|mistake| self.place(text, mistake))?;
        Ok((condition, met))
    }

    fn parse(&self, text: &At<String>) -> Result<Expr, Mistake> {
        Expr::parse(text).map_err(|mistake| self.place(text, mistake))
    }

    fn bind(&self, scope: &Scope, text: &At<String>) -> Result<Condition, Mistake> {
        scope.bind(&self.parse(text)?).map_err(|error| self.place(text, error.mistake))
    }

    /// Moves a span within a string to the manifest's text. With escapes it marks the whole string.
    fn place(&self, string: &At<String>, mistake: Mistake) -> Mistake {
        let start = self
            .text
            .get(string.span.clone())
            .and_then(|written| written.find(string.as_str()))
            .map(|offset| string.span.start + offset);
        let span =
            start.map_or(string.span.clone(), |start| start + mistake.span.start..start + mistake.span.end);
        Mistake { span, ..mistake }
    }
}

/// The id among the tuning dimensions at which each has its default.
fn default_tuning(space: &Space, syntax: &ShaderSyntax) -> Result<u32, Mistake> {
    fn default_of(dimension: &At<DimensionSyntax>) -> Option<&At<Plain>> {
        if let OneOf::Table(table) = &dimension.value { table.default.as_ref() } else { None }
    }
    if let Some(default) = syntax.dimensions.values().find_map(default_of) {
        return Err(default.mistake("only a dimension under `tuning` has a default"));
    }
    let mut id = 0;
    for (name, dimension) in &syntax.tuning {
        let Some(default) = default_of(dimension) else { continue };
        let varied = default.to_value().and_then(|value| space.vary(id, &[(name, value)]).ok());
        id = varied
            .ok_or_else(|| default.mistake(format!("this is not among the values of `{}`", name.value)))?;
    }
    Ok(id)
}

/// The defines that are the same in every permutation. The shader's own come first, since the first match wins.
fn constants(fixed: &[Layer], value_settings: &[ValueSettings]) -> Vec<(String, Value)> {
    let varying: HashSet<&str> = value_settings.iter().flat_map(ValueSettings::define_names).collect();
    let mut constants = Vec::new();
    for (name, text) in fixed.iter().rev().flat_map(|layer| &layer.defines) {
        if !varying.contains(name.as_str()) {
            constants.push((name.clone(), Value::of_define(text)));
        }
    }
    constants
}

/// A macro, or `entry`, that a new dimension sets though the shader's own table or an earlier dimension does.
fn set_twice<'a>(new: &ValueSettings, own: &'a Layer, earlier: &'a [ValueSettings]) -> Option<&'a str> {
    if new.sets_entry() && (own.entry.is_some() || earlier.iter().any(ValueSettings::sets_entry)) {
        return Some("entry");
    }
    let macros: HashSet<&str> = new.define_names().map(macro_name).collect();
    let taken = own.define_names().chain(earlier.iter().flat_map(ValueSettings::define_names));
    taken.map(macro_name).find(|name| macros.contains(name))
}

impl Value {
    /// A macro's text as expressions see it.
    pub(crate) fn of_define(text: &str) -> Self {
        text.parse().map_or_else(|_| text.into(), Self::Int)
    }
}
