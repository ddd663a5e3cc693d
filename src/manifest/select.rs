//! Picks permutations by shader name and condition.

use super::{Manifest, Shader};
use crate::diagnostic::{Diagnostic, Mistake, suggest};
use crate::domain::{BindError, Expr};

/// Some permutations of one shader.
#[derive(Clone, Debug)]
pub struct Selected<'a> {
    /// The shader.
    pub shader: &'a Shader,
    /// Its chosen permutations, ascending.
    pub ids: Vec<u32>,
}

/// Which permutations to work on. The default is all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Shader names. An empty list means every shader.
    pub shaders: Vec<String>,
    /// An expression, as in the manifest's `where`. Shaders that lack one of its names are left out.
    pub condition: Option<String>,
}

/// A filter that names something absent or selects nothing.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FilterError(pub Box<Diagnostic>);

impl Manifest {
    /// The permutations that a filter picks, in the manifest's order. Picking none is an error.
    pub fn select(&self, filter: &Filter) -> Result<Vec<Selected<'_>>, FilterError> {
        if let Some(unknown) = filter.shaders.iter().find(|name| self.shader(name).is_none()) {
            let help = suggest(unknown, self.shaders.iter().map(Shader::name)).into_iter().collect();
            return Err(FilterError(
                Diagnostic { help, ..Diagnostic::error(format!("the manifest has no shader `{unknown}`")) }
                    .into(),
            ));
        }
        let named = self
            .shaders
            .iter()
            .filter(|shader| filter.shaders.is_empty() || filter.shaders.contains(&shader.name));
        match &filter.condition {
            None => Ok(named.map(|shader| Selected { shader, ids: shader.ids.to_vec() }).collect()),
            Some(text) => select_by_condition(named.collect(), text, !filter.shaders.is_empty())
                .map_err(|mistake| FilterError(mistake.locate("--where", text).into())),
        }
    }
}

/// Unless `all_must_fit`, a shader that lacks one of the condition's names is left out.
fn select_by_condition<'a>(
    shaders: Vec<&'a Shader>,
    text: &str,
    all_must_fit: bool,
) -> Result<Vec<Selected<'a>>, Mistake> {
    let expr = Expr::parse(text)?;
    let mut selected = Vec::new();
    let mut misfits = Vec::new();
    for shader in &shaders {
        match shader.scope.bind(&expr) {
            Ok(condition) => selected.push(Selected { shader, ids: condition.select(&shader.ids)?.to_vec() }),
            Err(error) => misfits.push((*shader, error)),
        }
    }
    // The error is about the first of the shaders that the condition was most likely written for.
    let closeness = |(shader, error): &(&Shader, BindError)| {
        (shader.scope.knows(&expr), error.mistake.span.start, error.is_near_miss)
    };
    if (all_must_fit || selected.is_empty())
        && let Some((shader, BindError { mistake, .. })) = misfits.into_iter().rev().max_by_key(closeness)
    {
        return Err(Mistake { message: format!("in `{}`, {}", shader.name, mistake.message), ..mistake });
    }
    selected.retain(|selected| !selected.ids.is_empty());
    if selected.is_empty() {
        return Err(Mistake::new(0..text.len(), "no permutation meets this condition"));
    }
    Ok(selected)
}
