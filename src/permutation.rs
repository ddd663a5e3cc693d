//! Permutation keys: dimensions, their values, and the ids that number their combinations.

mod lazy_list;
mod value_list;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use lazy_list::LazyList;
pub use value_list::ValueList;

/// The most combinations that one shader may have before `where` excludes any.
pub(crate) const MAX_COMBINATIONS: u32 = 1 << 24;

/// One value of a dimension.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// A switch.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A string, or the name of a variant or an entry point.
    Text(Arc<str>),
}

// The derived reader tries each variant in turn, which is slow for a range of a million values.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl serde::de::Visitor<'_> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a boolean, a whole number or a string")
    }

    fn visit_bool<E>(self, switch: bool) -> Result<Value, E> {
        Ok(Value::Bool(switch))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Value, E> {
        i64::try_from(number).map(Value::Int).map_err(E::custom)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }
}

impl Value {
    /// The value as the preprocessor sees it: a switch is 0 or 1.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Bool(value) => Some(i64::from(*value)),
            Self::Int(value) => Some(*value),
            Self::Text(_) => None,
        }
    }

    /// The string, if this is one.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Equality under which `true` is 1 and `false` is 0.
    pub(crate) fn matches(&self, other: &Self) -> bool {
        self.as_int() == other.as_int() && self.as_text() == other.as_text()
    }

    /// The value as an expression spells it, with quotes around a string.
    pub(crate) fn literal(&self) -> String {
        match self {
            Self::Text(text) => format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, &str => Text, String => Text);

/// A named choice among values. It is declared with a `Vec` of them, and a [`Space`] holds a [`ValueList`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dimension<List = Vec<Value>> {
    /// The name in the manifest.
    pub name: String,
    /// The values, in the order that ids count through them.
    pub values: List,
}

/// Every combination of some dimensions. The first dimension varies fastest in the id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Dimension<ValueList>>")]
pub struct Space {
    dimensions: Arc<[Dimension<ValueList>]>,
    /// For each dimension, the difference between the ids of two neighbouring values.
    strides: Vec<u32>,
}

/// Dimensions whose combinations cannot be numbered.
#[derive(Debug, thiserror::Error)]
#[error("every dimension needs a value, and their combinations must fit in 32 bits")]
pub struct SpaceError;

/// Values that do not name one combination.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// No dimension has this name.
    #[error("there is no dimension `{0}`")]
    UnknownDimension(String),
    /// The dimension lacks this value.
    #[error("`{0}` has no value {literal}", literal = .1.literal())]
    UnknownValue(String, Value),
    /// The dimension was given no value.
    #[error("`{0}` needs a value")]
    Missing(String),
    /// The dimension was given two values.
    #[error("`{0}` is given twice")]
    Repeated(String),
}

impl<List: Into<ValueList>> TryFrom<Vec<Dimension<List>>> for Space {
    type Error = SpaceError;

    fn try_from(declared: Vec<Dimension<List>>) -> Result<Self, SpaceError> {
        let (mut dimensions, mut strides) = (Vec::new(), Vec::new());
        let mut size = 1u32;
        for Dimension { name, values } in declared {
            let values: ValueList = values.into();
            let count = u32::try_from(values.len()).map_err(|_| SpaceError)?;
            dimensions.push(Dimension { name, values });
            strides.push(size);
            size = size.checked_mul(count).filter(|&size| size > 0).ok_or(SpaceError)?;
        }
        Ok(Self { dimensions: dimensions.into(), strides })
    }
}

impl Serialize for Space {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.dimensions().serialize(serializer)
    }
}

impl Space {
    /// The dimensions, in the manifest's order.
    pub fn dimensions(&self) -> &[Dimension<ValueList>] {
        &self.dimensions
    }

    /// The number of combinations, excluded ones too.
    pub fn size(&self) -> u32 {
        self.dimensions.iter().map(|dimension| dimension.values.len() as u32).product()
    }

    /// Where the dimension with this name stands.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.dimensions.iter().position(|dimension| dimension.name == name)
    }

    /// Which of a dimension's values an id takes.
    pub(crate) fn choice(&self, id: u32, dimension: usize) -> usize {
        (id / self.strides[dimension]) as usize % self.dimensions[dimension].values.len()
    }

    /// Bounds on which of a dimension's values a run of ids takes. The run is not empty.
    #[cfg(feature = "build")]
    pub(crate) fn choices(
        &self,
        ids: &std::ops::Range<u32>,
        dimension: usize,
    ) -> std::ops::RangeInclusive<usize> {
        let count = self.dimensions[dimension].values.len();
        let [first, last] = [ids.start, ids.end - 1].map(|id| (id / self.strides[dimension]) as usize);
        let wraps_around = first / count != last / count;
        if wraps_around { 0..=count - 1 } else { first % count..=last % count }
    }

    fn value(&self, id: u32, dimension: usize) -> &Value {
        &self.dimensions[dimension].values[self.choice(id, dimension)]
    }

    /// The id that differs from `id` in one dimension only.
    #[cfg(feature = "build")]
    pub(crate) fn with_choice(&self, id: u32, dimension: usize, choice: usize) -> u32 {
        let stride = self.strides[dimension];
        id - self.choice(id, dimension) as u32 * stride + choice as u32 * stride
    }

    /// The values that an id stands for.
    pub fn values(&self, id: u32) -> Values<'_> {
        Values { space: self, id }
    }

    /// The id of a combination, given a value for every dimension in any order.
    pub fn id(&self, values: &[(&str, Value)]) -> Result<u32, KeyError> {
        let mut id = 0;
        self.each_choice(values, |dimension, choice| id += choice as u32 * self.strides[dimension])?;
        if values.len() < self.dimensions.len() {
            for dimension in self.dimensions() {
                if values.iter().all(|(name, _)| *name != dimension.name) {
                    return Err(KeyError::Missing(dimension.name.clone()));
                }
            }
        }
        Ok(id)
    }

    /// The id that takes these values and is otherwise like `id`.
    #[cfg(feature = "build")]
    pub(crate) fn vary(&self, mut id: u32, values: &[(&str, Value)]) -> Result<u32, KeyError> {
        self.each_choice(values, |dimension, choice| id = self.with_choice(id, dimension, choice))?;
        Ok(id)
    }

    /// Calls `take` with the position of each value's dimension, and the value's position within it.
    fn each_choice(
        &self,
        values: &[(&str, Value)],
        mut take: impl FnMut(usize, usize),
    ) -> Result<(), KeyError> {
        let mut highest = None;
        for (given, &(name, ref value)) in values.iter().enumerate() {
            // Values mostly come in the manifest's order, and then need no search and cannot repeat.
            let in_order =
                self.dimensions.get(given).filter(|dimension| dimension.name == name).map(|_| given);
            let dimension = in_order
                .or_else(|| self.position(name))
                .ok_or_else(|| KeyError::UnknownDimension(name.into()))?;
            if Some(dimension) <= highest && values[..given].iter().any(|(earlier, _)| *earlier == name) {
                return Err(KeyError::Repeated(name.into()));
            }
            highest = highest.max(Some(dimension));
            let choice = self.dimensions[dimension].values.position(value);
            take(dimension, choice.ok_or_else(|| KeyError::UnknownValue(name.into(), value.clone()))?);
        }
        Ok(())
    }
}

/// One combination. It displays as `RANK=2 OP=Abs` and serialises as a map.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a> {
    space: &'a Space,
    id: u32,
}

impl<'a> Values<'a> {
    /// Each dimension's name and value.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let dimensions = self.space.dimensions.iter().enumerate();
        dimensions.map(move |(at, dimension)| (dimension.name.as_str(), self.space.value(self.id, at)))
    }

    /// The value of one dimension.
    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.space.position(name).map(|at| self.space.value(self.id, at))
    }

    /// An expression that holds for this combination alone. Empty when there are no dimensions.
    pub fn condition(self) -> String {
        let terms = self.iter().map(|(name, value)| match value {
            Value::Bool(true) => name.to_owned(),
            Value::Bool(false) => format!("!{name}"),
            _ => format!("{name} == {}", value.literal()),
        });
        terms.collect::<Vec<_>>().join(" && ")
    }
}

impl fmt::Display for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (name, value)) in self.iter().enumerate() {
            write!(f, "{}{name}={value}", if at == 0 { "" } else { " " })?;
        }
        Ok(())
    }
}

impl Serialize for Values<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn space() -> Space {
        let dimension = |name: &str, values: Vec<Value>| Dimension { name: name.into(), values };
        let bias = dimension("BIAS", vec![false.into(), true.into()]);
        let tile = dimension("TILE", vec![8.into(), 16.into(), "auto".into()]);
        vec![bias, tile].try_into().unwrap()
    }

    #[test]
    fn the_first_dimension_varies_fastest() {
        assert_eq!(space().values(1).to_string(), "BIAS=true TILE=8");
        assert_eq!(space().values(4).condition(), "!BIAS && TILE == \"auto\"");
    }

    #[test]
    fn values_come_in_any_order() {
        assert_eq!(space().id(&[("TILE", 16.into()), ("BIAS", true.into())]), Ok(3));
        assert_eq!(space().id(&[("BIAS", 1.into()), ("TILE", 16.into())]), Ok(3));
    }

    #[test]
    fn a_bad_key_says_what_is_wrong() {
        let error = |values: &[(&str, Value)]| space().id(values).unwrap_err().to_string();
        assert_eq!(error(&[("TILE", 8.into())]), "`BIAS` needs a value");
        assert_eq!(error(&[("TILE", "8".into())]), "`TILE` has no value \"8\"");
        assert_eq!(error(&[("TILE", 8.into()), ("TILE", 8.into())]), "`TILE` is given twice");
        assert_eq!(error(&[("tile", 8.into())]), "there is no dimension `tile`");
    }
}
