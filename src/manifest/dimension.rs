//! Turns each way of writing a dimension into its values and what each value sets.

use std::collections::HashSet;

use super::settings::{Define, Layer, Settings, define_name, define_text, defines, identifier};
use super::syntax::{DimensionSyntax, DimensionTable, DimensionWord, Dimensions, Variants};
use super::toml_types::{At, OneOf, Plain};
use crate::diagnostic::{Mistake, suggest};
use crate::domain::MAX_PERMUTATIONS;
use crate::permutation::{LazyList, Value, ValueList};

/// What each value of one dimension sets.
#[derive(Clone, Debug)]
pub(super) enum ValueSettings {
    /// A layer for each value.
    Listed(Vec<Layer>),
    /// Each value defines one macro as itself. A range may be long, so a define is made when it is needed.
    Range { name: String, min: i64, defines: LazyList<Define> },
}

impl ValueSettings {
    /// Applies what the value at position `choice` sets.
    pub(super) fn apply<'a>(&'a self, choice: usize, settings: &mut Settings<'a>) {
        match self {
            Self::Listed(layers) => settings.apply(&layers[choice]),
            Self::Range { name, min, defines } => {
                let define = |choice: usize| (name.clone(), (min + choice as i64).to_string());
                settings.set_define(defines.get(choice, define));
            }
        }
    }

    /// The layers that the manifest spells out. A range has none.
    pub(super) fn layers(&self) -> &[Layer] {
        match self {
            Self::Listed(layers) => layers,
            Self::Range { .. } => &[],
        }
    }

    /// The name of each define that any value sets, with its parameters. A name may come more than once.
    pub(super) fn define_names(&self) -> impl Iterator<Item = &str> {
        let of_range = match self {
            Self::Listed(_) => None,
            Self::Range { name, .. } => Some(name.as_str()),
        };
        self.layers().iter().flat_map(Layer::define_names).chain(of_range)
    }

    pub(super) fn sets_entry(&self) -> bool {
        self.layers().first().is_some_and(|layer| layer.entry.is_some())
    }
}

/// Checks a dimension. `shared` is the top-level `[dimensions]`, or `None` for a dimension within it.
pub(super) fn resolve(
    name: &At<String>,
    syntax: &At<DimensionSyntax>,
    shared: Option<&Dimensions>,
) -> Result<(ValueList, ValueSettings), Mistake> {
    if ["true", "false", "in"].contains(&identifier(name, "a dimension")?.as_str()) {
        return Err(name.mistake(format!(
            "`{}` is a word of `where` expressions and cannot name a dimension",
            name.value
        )));
    }
    let listed = match &syntax.value {
        OneOf::Plain(DimensionWord::Bool) => {
            vec![(false.into(), defining(name, "0")), (true.into(), defining(name, "1"))]
        }
        OneOf::Plain(DimensionWord::Flag) => {
            vec![(false.into(), Layer::default()), (true.into(), defining(name, "1"))]
        }
        OneOf::Plain(DimensionWord::Shared) => {
            let shared =
                shared.ok_or_else(|| syntax.mistake("a shared dimension cannot itself be \"shared\""))?;
            let Some((_, syntax)) = shared.iter().find(|(key, _)| key.value == name.value) else {
                let help = suggest(name, shared.keys().map(|key| key.as_str()));
                return Err(name
                    .mistake(format!("the top-level `[dimensions]` has no `{}`", name.value))
                    .help(help));
            };
            return resolve(name, syntax, None);
        }
        OneOf::List(values) => plain_values(name, values)?,
        OneOf::Table(DimensionTable { define, min, max, values, variants, entry, .. }) => {
            let macro_name = define.as_ref().map_or_else(|| Ok(name.value.clone()), define_name)?;
            match (min, max, values, variants, entry) {
                (Some(min), Some(max), None, None, None) => {
                    return range(name, macro_name, *min, *max).map_err(|message| syntax.mistake(message));
                }
                (None, None, Some(values), None, None) => plain_values(&macro_name, values)?,
                (None, None, None, Some(variants), None) => named_values(&macro_name, variants)?,
                (None, None, None, None, Some(entries)) if define.is_none() => entry_points(entries)?,
                _ => {
                    return Err(syntax.mistake(
                        "a dimension takes exactly one of: `min` with `max`, `values`, `variants`, or `entry` \
                         with no `define`",
                    ));
                }
            }
        }
    };
    let (values, layers): (Vec<Value>, Vec<Layer>) = listed.into_iter().unzip();
    let mut seen = HashSet::new();
    if let Some(repeated) = values.iter().find(|value| !seen.insert((value.as_int(), value.as_text()))) {
        return Err(syntax.mistake(format!("`{}` has the value {} twice", name.value, repeated.literal())));
    }
    if values.is_empty() {
        return Err(syntax.mistake(format!("`{}` has no values", name.value)));
    }
    Ok((values.into(), ValueSettings::Listed(layers)))
}

fn defining(name: &str, text: impl ToString) -> Layer {
    Layer::defining(vec![(name.into(), text.to_string())])
}

impl Plain {
    /// The value of a dimension that this spells. A float cannot be one.
    pub(crate) fn to_value(&self) -> Option<Value> {
        match self {
            Self::Bool(on) => Some((*on).into()),
            Self::Int(number) => i64::try_from(*number).ok().map(Value::Int),
            Self::Float(_) => None,
            Self::Text(text) => Some(text.as_str().into()),
        }
    }
}

fn range(dimension: &str, name: String, min: i64, max: i64) -> Result<(ValueList, ValueSettings), String> {
    if min > max {
        return Err(format!("`min` is {min}, which is above `max`"));
    }
    let Some(values) = ValueList::range(min, max).filter(|values| values.len() <= MAX_PERMUTATIONS) else {
        return Err(format!("`{dimension}` has more values than the limit of {MAX_PERMUTATIONS}"));
    };
    let defines = LazyList::new(values.len());
    Ok((values, ValueSettings::Range { name, min, defines }))
}

fn plain_values(macro_name: &str, values: &[At<Plain>]) -> Result<Vec<(Value, Layer)>, Mistake> {
    let mut listed = Vec::new();
    for plain in values {
        let Some(value) = plain.to_value() else {
            return Err(plain
                .mistake("a dimension's values are integers or strings")
                .help("put this one in quotes".to_owned()));
        };
        listed.push((value, defining(macro_name, define_text(plain)?)));
    }
    Ok(listed)
}

fn entry_points(entries: &[At<String>]) -> Result<Vec<(Value, Layer)>, Mistake> {
    let mut listed = Vec::new();
    for entry in entries {
        listed.push((entry.as_str().into(), Layer::with_entry(identifier(entry, "an entry point")?)));
    }
    Ok(listed)
}

fn named_values(macro_name: &str, variants: &Variants) -> Result<Vec<(Value, Layer)>, Mistake> {
    let mut listed = Vec::new();
    match variants {
        OneOf::List(names) => {
            for (number, name) in names.iter().enumerate() {
                listed.push((variant_name(name)?, defining(macro_name, number)));
            }
        }
        OneOf::Table(table) => {
            for (name, variant) in table {
                let value = variant_name(name)?;
                let layer = match &variant.value {
                    OneOf::Plain(text) => {
                        let text = At { value: text.clone(), span: variant.span.clone() };
                        defining(macro_name, define_text(&text)?)
                    }
                    OneOf::Table(table) => Layer::defining(defines(table)?),
                    OneOf::List(never) => match *never {},
                };
                listed.push((value, layer));
            }
        }
        OneOf::Plain(never) => match *never {},
    }
    Ok(listed)
}

fn variant_name(name: &At<String>) -> Result<Value, Mistake> {
    if name.contains(char::is_control) {
        return Err(name.mistake("a variant's name cannot hold a control character"));
    }
    Ok(name.as_str().into())
}
