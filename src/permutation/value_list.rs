//! The values of one dimension. A range of integers is held as its two ends, however long it is.

use std::ops::{Index, RangeInclusive};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{LazyList, MAX_COMBINATIONS, Value};

/// The values of a dimension, in the order that ids count through them.
#[derive(Clone, Debug)]
pub struct ValueList(Repr);

/// Consecutive integers are always a `Range`, so equal lists have the same variant.
#[derive(Clone, Debug)]
enum Repr {
    Listed(Vec<Value>),
    Range { min: i64, values: LazyList<Value> },
}

impl ValueList {
    /// The integers from `min` to `max`, unless there are none or more than a shader can have.
    pub(crate) fn range(min: i64, max: i64) -> Option<Self> {
        let last = u32::try_from(max.checked_sub(min)?).ok().filter(|last| *last < MAX_COMBINATIONS)?;
        Some(Self(Repr::Range { min, values: LazyList::new(last as usize + 1) }))
    }

    /// How many values there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            Repr::Listed(values) => values.len(),
            Repr::Range { values, .. } => values.len(),
        }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Value> {
        (0..self.len()).map(|index| &self[index])
    }

    /// The first and last value, if the values are consecutive integers.
    pub(crate) fn as_range(&self) -> Option<RangeInclusive<i64>> {
        match &self.0 {
            Repr::Listed(_) => None,
            Repr::Range { min, values } => Some(*min..=min + (values.len() - 1) as i64),
        }
    }

    /// The values, unless they are consecutive integers.
    #[cfg(feature = "build")]
    pub(crate) fn as_listed(&self) -> Option<&[Value]> {
        match &self.0 {
            Repr::Listed(values) => Some(values),
            Repr::Range { .. } => None,
        }
    }

    /// A copy of one value. Unlike indexing, this stores nothing for a range.
    pub(crate) fn copy_of(&self, index: usize) -> Value {
        match &self.0 {
            Repr::Listed(values) => values[index].clone(),
            Repr::Range { min, .. } => Value::Int(min + index as i64),
        }
    }

    pub(super) fn position(&self, value: &Value) -> Option<usize> {
        let distance_from = |first: i64| usize::try_from(value.as_int()?.checked_sub(first)?).ok();
        match &self.0 {
            Repr::Range { min, values } => distance_from(*min).filter(|index| *index < values.len()),
            Repr::Listed(values) => {
                // A switch needs no search, and nor does a list that starts as a range does.
                let guess = values.first()?.as_int().and_then(distance_from);
                let guess = guess.filter(|index| values.get(*index).is_some_and(|own| own.matches(value)));
                guess.or_else(|| values.iter().position(|own| own.matches(value)))
            }
        }
    }
}

impl From<Vec<Value>> for ValueList {
    fn from(values: Vec<Value>) -> Self {
        let is_successor = |before: &Value, after: &Value| match (before, after) {
            (Value::Int(before), Value::Int(after)) => before.checked_add(1) == Some(*after),
            _ => false,
        };
        if let (Some(Value::Int(min)), Some(Value::Int(max))) = (values.first(), values.last())
            && values.is_sorted_by(is_successor)
            && let Some(range) = Self::range(*min, *max)
        {
            return range;
        }
        Self(Repr::Listed(values))
    }
}

impl Index<usize> for ValueList {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        match &self.0 {
            Repr::Listed(values) => &values[index],
            Repr::Range { values, .. } => values.get(index, |index| self.copy_of(index)),
        }
    }
}

impl PartialEq for ValueList {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Listed(own), Repr::Listed(others)) => own == others,
            _ => self.as_range() == other.as_range(),
        }
    }
}

/// The pack's format lists every value, also of a range.
impl Serialize for ValueList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.len()).map(|index| self.copy_of(index)))
    }
}

impl<'de> Deserialize<'de> for ValueList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_acts_like_the_list_of_its_values() {
        for (min, max) in [(-3, 200), (i64::MAX - 64, i64::MAX), (i64::MIN, i64::MIN)] {
            let values: Vec<Value> = (min..=max).map(Value::Int).collect();
            let range = ValueList::range(min, max).unwrap();
            assert!(range.iter().eq(&values));
            assert!(values.iter().map(|value| range.position(value)).eq((0..values.len()).map(Some)));
            assert_eq!(range.position(&201.into()), None);
            assert_eq!(serde_json::json!(range), serde_json::json!(values));
            assert_eq!(range, ValueList::from(values));
        }
    }
}
