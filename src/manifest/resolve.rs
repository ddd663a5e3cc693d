//! Checks the manifest's syntax tree and builds its shaders.

use std::collections::HashSet;

use super::case::CaseSyntax;
use super::dimension::choices;
use super::parameters::Parameters;
use super::settings::{Layer, macro_name, path};
use super::shader::{ReferenceName, Shader};
use super::shape::{At, OneOf, Plain};
use super::syntax::{DimensionSyntax, Document, ShaderSyntax, When};
use super::tuning::Knobs;
use crate::diagnostic::{Mistake, suggest};
use crate::domain::{Condition, Expr, MAX_PERMUTATIONS, Scope};
use crate::permutation::{Dimension, MAX_COMBINATIONS, Space, Value};

struct Resolver<'a> {
    text: &'a str,
    document: &'a Document,
    everywhere: Layer,
    when: &'a [When],
}

pub(super) fn shaders(document: &Document, text: &str) -> Result<Vec<Shader>, Mistake> {
    let compile = document.compile.as_ref();
    let everywhere = compile.map(|compile| Layer::new(&compile.settings())).transpose()?.unwrap_or_default();
    let resolver =
        Resolver { text, document, everywhere, when: compile.map_or(&[], |compile| &compile.when) };
    for (name, syntax) in &document.dimensions {
        choices(name, syntax, None)?;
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
        let (mut dimensions, mut chosen) = self.dimensions(name, syntax, &fixed[1])?;
        let space_of = |dimensions: Vec<Dimension>| {
            Space::try_from(dimensions).map_err(|error| name.mistake(error.to_string()))
        };
        let tuning_space = space_of(dimensions.split_off(syntax.dimensions.len()))?;
        let space = space_of(dimensions)?;
        // The shader's own come first, because the first match wins.
        let constants = fixed.iter().rev().flat_map(|layer| &layer.defines);
        let varies = |define: &str| chosen.iter().flatten().any(|layer| sets(layer, define));
        let constants = constants
            .filter(|(name, _)| !varies(name))
            .map(|(name, text)| (name.clone(), Value::of_define(text)))
            .collect();
        let scope = Scope { space, constants };
        let layers = chosen.split_off(syntax.dimensions.len());
        let knobs = Knobs {
            default: default_tuning(&tuning_space, syntax)?,
            space: tuning_space,
            layers,
            winners: Default::default(),
        };

        let all = 0..scope.space.size();
        let ids = match &syntax.condition {
            Some(text) => {
                self.bind(&scope, text)?.filter(all).map_err(|mistake| self.place(text, mistake))?
            }
            None => all.take(MAX_PERMUTATIONS + 1).collect(),
        };
        if let (Some(text), []) = (&syntax.condition, &ids[..]) {
            return Err(text.mistake(format!("this excludes every permutation of `{}`", name.value)));
        }

        let mut conditional = Vec::new();
        for (when, is_own) in
            self.when.iter().map(|when| (when, false)).chain(syntax.when.iter().map(|when| (when, true)))
        {
            let layer = Layer::new(&when.settings())?;
            if is_own || scope.knows(&self.parse(&when.condition)?) {
                conditional.push((self.total(&scope, &ids, &when.condition)?.0, layer));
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
            chosen,
            knobs,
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

    fn dimensions(
        &self,
        shader: &At<String>,
        syntax: &ShaderSyntax,
        own: &Layer,
    ) -> Result<(Vec<Dimension>, Vec<Vec<Layer>>), Mistake> {
        let mut dimensions: Vec<Dimension> = Vec::new();
        let mut chosen: Vec<Vec<Layer>> = Vec::new();
        let mut combinations = 1;
        for (name, dimension) in syntax.dimensions.iter().chain(&syntax.tuning) {
            if dimensions.iter().any(|earlier| earlier.name == name.value) {
                return Err(name.mistake("the shader has a dimension of this name already"));
            }
            let (values, layers): (Vec<_>, Vec<_>) =
                choices(name, dimension, Some(&self.document.dimensions))?.into_iter().unzip();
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
            let macros: HashSet<&str> = layers
                .iter()
                .flat_map(|layer| &layer.defines)
                .map(|(define, _)| macro_name(define))
                .collect();
            for earlier in std::iter::once(own).chain(chosen.iter().flatten()) {
                let clash = earlier
                    .defines
                    .iter()
                    .map(|(define, _)| macro_name(define))
                    .find(|define| macros.contains(define));
                if let Some(clash) =
                    clash.or((earlier.entry.is_some() && layers[0].entry.is_some()).then_some("entry"))
                {
                    return Err(name.mistake(format!("this dimension sets `{clash}`, which the shader or another of its dimensions sets too")));
                }
            }
            dimensions.push(Dimension { name: name.value.clone(), values });
            chosen.push(layers);
        }
        Ok((dimensions, chosen))
    }

    fn case(&self, shader: &Shader, case: &At<CaseSyntax>) -> Result<Option<Condition>, Mistake> {
        let mistake = |flaw: String| case.mistake(format!("in the case `{}`, {flaw}", case.name));
        if let Some(flaw) = case.flaw() {
            return Err(mistake(flaw));
        }
        if shader.cases.iter().any(|(_, earlier)| earlier.name == case.name) {
            return Err(case.mistake(format!("`{}` has two cases named `{}`", shader.name, case.name)));
        }
        let dimensions = shader
            .space()
            .dimensions()
            .iter()
            .chain(shader.knobs.space.dimensions())
            .map(|dimension| &dimension.name);
        let known = dimensions.chain(shader.all_defines().map(|(name, _)| name)).chain(case.params.keys());
        let known: indexmap::IndexSet<&str> = known.map(String::as_str).collect();
        if let Some((name, _)) =
            case.amounts().flat_map(Expr::names).find(|(name, _)| !known.contains(name.as_str()))
        {
            return Err(mistake(format!("`{name}` is not a dimension, a define or a parameter"))
                .help(suggest(name, known)));
        }
        let Some(text) = &case.condition else { return Ok(None) };
        match self.total(&shader.scope, &shader.ids, text)? {
            (_, 0) => Err(text.mistake("no permutation meets this, so the case would never run")),
            (condition, _) => Ok(Some(condition)),
        }
    }

    /// A condition that has a value for every one of `ids`, and for how many it holds.
    fn total(&self, scope: &Scope, ids: &[u32], text: &At<String>) -> Result<(Condition, usize), Mistake> {
        let condition = self.bind(scope, text)?;
        let met = condition.filter(ids.iter().copied()).map_err(|mistake| self.place(text, mistake))?;
        Ok((condition, met.len()))
    }

    fn parse(&self, text: &At<String>) -> Result<Expr, Mistake> {
        Expr::parse(text).map_err(|mistake| self.place(text, mistake))
    }

    fn bind(&self, scope: &Scope, text: &At<String>) -> Result<Condition, Mistake> {
        scope.bind(&self.parse(text)?).map_err(|mistake| self.place(text, mistake))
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

fn default_tuning(space: &Space, syntax: &ShaderSyntax) -> Result<u32, Mistake> {
    fn default_of(dimension: &At<DimensionSyntax>) -> Option<&At<Plain>> {
        if let OneOf::Table(table) = &dimension.value { table.default.as_ref() } else { None }
    }
    if let Some(default) = syntax.dimensions.values().find_map(default_of) {
        return Err(default.mistake("only a dimension under `tuning` has a default"));
    }
    syntax.tuning.iter().filter_map(|(name, dimension)| Some((name, default_of(dimension)?))).try_fold(
        0,
        |id, (name, default)| {
            let chosen = default.to_value().and_then(|value| space.vary(id, &[(name, value)]).ok());
            chosen.ok_or_else(|| default.mistake(format!("this is not among the values of `{}`", name.value)))
        },
    )
}

fn sets(layer: &Layer, define: &str) -> bool {
    layer.defines.iter().any(|(name, _)| name == define)
}

impl Value {
    /// A macro's text as expressions see it.
    pub(crate) fn of_define(text: &str) -> Self {
        text.parse().map_or_else(|_| text.into(), Self::Int)
    }
}
