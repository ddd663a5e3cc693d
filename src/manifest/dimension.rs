//! Turns each way of writing a dimension into values and what each value sets.

use std::collections::HashSet;

use super::settings::{Layer, define_name, define_text, defines, identifier};
use super::shape::{At, OneOf, Plain};
use super::syntax::{DimensionSyntax, DimensionTable, DimensionWord, Dimensions, Variants};
use crate::diagnostic::{Mistake, suggest};
use crate::domain::MAX_PERMUTATIONS;
use crate::permutation::Value;

pub(super) type Choices = Vec<(Value, Layer)>;

pub(super) fn choices(
    name: &At<String>,
    syntax: &At<DimensionSyntax>,
    shared: Option<&Dimensions>,
) -> Result<Choices, Mistake> {
    if ["true", "false", "in"].contains(&identifier(name, "a dimension")?.as_str()) {
        return Err(name.mistake(format!(
            "`{}` is a word of `where` expressions and cannot name a dimension",
            name.value
        )));
    }
    let choices = match &syntax.value {
        OneOf::Plain(DimensionWord::Bool) => {
            vec![(false.into(), setting(name, "0")), (true.into(), setting(name, "1"))]
        }
        OneOf::Plain(DimensionWord::Flag) => {
            vec![(false.into(), Layer::default()), (true.into(), setting(name, "1"))]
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
            return choices(name, syntax, None);
        }
        OneOf::List(values) => listed(name, values)?,
        OneOf::Table(table) => tabled(name, table, syntax)?,
    };
    let mut seen = HashSet::new();
    if let Some((repeated, _)) =
        choices.iter().find(|(value, _)| !seen.insert((value.as_int(), value.as_text())))
    {
        return Err(syntax.mistake(format!("`{}` has the value {} twice", name.value, repeated.literal())));
    }
    if choices.is_empty() {
        return Err(syntax.mistake(format!("`{}` has no values", name.value)));
    }
    Ok(choices)
}

fn setting(define: &str, text: impl ToString) -> Layer {
    Layer::defining(vec![(define.into(), text.to_string())])
}

impl Plain {
    /// The value of a dimension that this spells. Floats spell none.
    pub(crate) fn to_value(&self) -> Option<Value> {
        match self {
            Self::Bool(on) => Some((*on).into()),
            Self::Int(number) => i64::try_from(*number).ok().map(Value::Int),
            Self::Float(_) => None,
            Self::Text(text) => Some(text.as_str().into()),
        }
    }
}

fn listed(define: &str, values: &[At<Plain>]) -> Result<Choices, Mistake> {
    let choice = |plain: &At<Plain>| {
        let value = plain.to_value().ok_or_else(|| {
            plain
                .mistake("a dimension's values are integers or strings")
                .help("put this one in quotes".to_owned())
        })?;
        Ok((value, setting(define, define_text(plain)?)))
    };
    values.iter().map(choice).collect()
}

fn tabled(name: &str, table: &DimensionTable, at: &At<DimensionSyntax>) -> Result<Choices, Mistake> {
    let define = table.define.as_ref().map_or_else(|| Ok(name.to_owned()), define_name)?;
    match (table.min, table.max, &table.values, &table.variants, &table.entry) {
        (Some(min), Some(max), None, None, None) if min > max => Err(at.mistake(format!("`min` is {min}, which is above `max`"))),
        (Some(min), Some(max), None, None, None) if max.abs_diff(min) >= MAX_PERMUTATIONS as u64 => Err(at.mistake(format!("`{name}` has more values than the limit of {MAX_PERMUTATIONS}"))),
        (Some(min), Some(max), None, None, None) => Ok((min..=max).map(|number| (number.into(), setting(&define, number))).collect()),
        (None, None, Some(values), None, None) => listed(&define, values),
        (None, None, None, Some(variants), None) => named(&define, variants),
        (None, None, None, None, Some(entries)) if table.define.is_none() => {
            entries.iter().map(|entry| Ok((entry.as_str().into(), Layer::entering(identifier(entry, "an entry point")?)))).collect()
        }
        _ => Err(at.mistake("a dimension takes exactly one of: `min` with `max`, `values`, `variants`, or `entry` with no `define`")),
    }
}

fn named(define: &str, variants: &Variants) -> Result<Choices, Mistake> {
    let value = |name: &At<String>| match name.contains(char::is_control) {
        true => Err(name.mistake("a variant's name cannot hold a control character")),
        false => Ok(Value::from(name.as_str())),
    };
    let layer = |variant: &At<OneOf<Plain, super::shape::Never, _>>| match &variant.value {
        OneOf::Plain(text) => {
            Ok(setting(define, define_text(&At { value: text.clone(), span: variant.span.clone() })?))
        }
        OneOf::Table(table) => defines(table).map(Layer::defining),
        OneOf::List(never) => match *never {},
    };
    match variants {
        OneOf::List(names) => names
            .iter()
            .enumerate()
            .map(|(number, name)| Ok((value(name)?, setting(define, number))))
            .collect(),
        OneOf::Table(table) => {
            table.iter().map(|(name, variant)| Ok((value(name)?, layer(variant)?))).collect()
        }
        OneOf::Plain(never) => match *never {},
    }
}
