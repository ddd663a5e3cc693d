//! Which combinations of a shader's dimensions exist, and how to speak of subsets of them.

mod condition;
mod describe;
mod expr;
mod id_set;
#[cfg(test)]
pub(crate) mod seeded;

use crate::diagnostic::{Mistake, likely_meant, suggest};
use crate::permutation::{Space, Value};
pub(crate) use condition::Condition;
use condition::Meaning;
pub(crate) use describe::describe;
pub(crate) use expr::Expr;
pub(crate) use id_set::IdSet;

/// The most permutations in one manifest.
pub(crate) const MAX_PERMUTATIONS: usize = 1_000_000;
/// How many of a dimension's values are searched for the one that a typo meant.
const MOST_SUGGESTED_VALUES: usize = 1000;

/// The names that an expression about one shader may use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// The shader's dimensions.
    pub(crate) space: Space,
    /// Its defines that are the same in every permutation.
    pub(crate) constants: Vec<(String, Value)>,
}

/// An expression that uses a name or a value that a scope lacks.
#[derive(Debug)]
pub(crate) struct BindError {
    pub(crate) mistake: Mistake,
    /// Whether the scope has something that was probably meant.
    pub(crate) is_near_miss: bool,
}

impl BindError {
    fn suggesting(mistake: Mistake, wrong: &str, known: &[&str]) -> Self {
        Self {
            mistake: mistake.help(suggest(wrong, known.iter().copied())),
            is_near_miss: likely_meant(wrong, known.iter().copied()).is_some(),
        }
    }
}

impl Scope {
    fn meaning(&self, name: &str) -> Option<Meaning> {
        if let Some(dimension) = self.space.position(name) {
            return Some(Meaning::Dimension(dimension));
        }
        let (_, value) = self.constants.iter().find(|(known, _)| known == name)?;
        Some(Meaning::Constant(value.clone()))
    }

    /// Whether every name in `expr` means something here.
    pub(crate) fn knows(&self, expr: &Expr) -> bool {
        expr.names().iter().all(|(name, _)| self.meaning(name).is_some())
    }

    /// Checks the names in `expr`, and the strings that it compares dimensions with.
    pub(crate) fn bind(&self, expr: &Expr) -> Result<Condition, BindError> {
        let mut meanings = Vec::new();
        for (name, span) in expr.names() {
            meanings.push(self.meaning(name).ok_or_else(|| self.unknown_name(name, span.clone()))?);
        }
        for comparison in expr.comparisons() {
            let Meaning::Dimension(dimension) = meanings[comparison.name] else { continue };
            let dimension = &self.space.dimensions()[dimension];
            // A dimension with numbers may be compared with any number, because its range may grow.
            let text = comparison.literal.as_text();
            let fits = match dimension.values.as_listed() {
                Some(values) => values.iter().any(|value| value.as_text() == text),
                None => text.is_none(),
            };
            if !fits {
                let literal = comparison.literal.literal();
                let mistake =
                    Mistake::new(comparison.span, format!("`{}` has no value {literal}", dimension.name));
                let known: Vec<String> =
                    dimension.values.iter().take(MOST_SUGGESTED_VALUES).map(Value::literal).collect();
                let known: Vec<&str> = known.iter().map(String::as_str).collect();
                return Err(BindError::suggesting(mistake, &literal, &known));
            }
        }
        Ok(Condition { expr: expr.clone(), space: self.space.clone(), meanings })
    }

    fn unknown_name(&self, name: &str, span: std::ops::Range<usize>) -> BindError {
        let mistake = Mistake::new(span, format!("there is no dimension `{name}`"));
        let dimensions = self.space.dimensions();
        let mut values = dimensions.iter().filter_map(|dimension| dimension.values.as_listed()).flatten();
        if values.any(|value| value.as_text() == Some(name)) {
            let mistake = mistake.help(format!("a value needs quotes: \"{name}\""));
            return BindError { mistake, is_near_miss: true };
        }
        let mut known: Vec<&str> = dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
        known.extend(self.constants.iter().map(|(name, _)| name.as_str()));
        BindError::suggesting(mistake, name, &known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permutation::Dimension;

    pub(super) fn scope_of(dimensions: Vec<(&str, Vec<Value>)>) -> Scope {
        let dimension = |(name, values): (&str, Vec<Value>)| Dimension { name: name.into(), values };
        let dimensions: Vec<Dimension> = dimensions.into_iter().map(dimension).collect();
        Scope { space: dimensions.try_into().unwrap(), constants: vec![("LIMIT".into(), 2.into())] }
    }

    pub(super) fn scope() -> Scope {
        scope_of(vec![
            ("BIAS", vec![false.into(), true.into()]),
            ("RANK", (1..=8).map(Value::Int).collect()),
            ("AXIS", (0..8).map(Value::Int).collect()),
            ("OP", ["Abs", "Neg", "Exp", "Log"].map(Value::from).into()),
        ])
    }

    pub(super) fn select(text: &str) -> Result<Vec<u32>, Mistake> {
        let scope = scope();
        scope.bind(&Expr::parse(text)?).map_err(|error| error.mistake)?.filter(0..scope.space.size())
    }

    #[test]
    fn dimensions_and_constants_select_ids() {
        assert_eq!(select("RANK == LIMIT && !AXIS && OP == 'Abs'").unwrap(), [2, 3]);
    }

    #[test]
    fn typos_get_advice() {
        let help = |text| select(text).unwrap_err().help.unwrap();
        assert_eq!(help("RNAK > 1"), "did you mean `RANK`?");
        assert_eq!(help("OP == Abs"), "a value needs quotes: \"Abs\"");
        assert_eq!(help("OP in ['Abs', 'neg']"), "did you mean `\"Neg\"`?");
        assert_eq!(select("RANK == '1'").unwrap_err().message, "`RANK` has no value \"1\"");
    }
}
