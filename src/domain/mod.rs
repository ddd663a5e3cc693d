//! Which combinations of a shader's dimensions exist, and how to speak of subsets of them.

mod describe;
mod expr;

use crate::diagnostic::{Mistake, suggest};
use crate::permutation::{Space, Value};
pub use describe::describe;
pub use expr::Expr;

/// The most permutations in one manifest.
pub const MAX_PERMUTATIONS: usize = 1_000_000;

/// The names that an expression about one shader may use.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The shader's dimensions.
    pub space: Space,
    /// Its defines that are the same in every permutation.
    pub constants: Vec<(String, Value)>,
}

#[derive(Clone, Debug)]
enum Slot {
    Dimension(usize),
    Constant(Value),
}

/// An expression whose names are known to exist in one shader.
#[derive(Clone, Debug)]
pub struct Condition {
    expr: Expr,
    space: Space,
    slots: Vec<Slot>,
}

impl Scope {
    fn slot(&self, name: &str) -> Option<Slot> {
        let constant = || {
            self.constants
                .iter()
                .find(|(known, _)| known == name)
                .map(|(_, value)| Slot::Constant(value.clone()))
        };
        self.space.position(name).map(Slot::Dimension).or_else(constant)
    }

    /// Whether every name in `expr` means something here.
    pub fn knows(&self, expr: &Expr) -> bool {
        expr.names().iter().all(|(name, _)| self.slot(name).is_some())
    }

    /// Checks the names in `expr`, and the strings that it compares dimensions with.
    pub fn bind(&self, expr: &Expr) -> Result<Condition, Mistake> {
        let slot = |(name, span): &(String, std::ops::Range<usize>)| {
            self.slot(name).ok_or_else(|| {
                Mistake::new(span.clone(), format!("there is no dimension `{name}`")).help(self.advise(name))
            })
        };
        let slots: Vec<Slot> = expr.names().iter().map(slot).collect::<Result<_, _>>()?;
        for comparison in expr.comparisons() {
            let Slot::Dimension(dimension) = slots[comparison.name] else { continue };
            let dimension = &self.space.dimensions()[dimension];
            // Any number may be compared with numbers: a range may grow.
            if dimension.values.iter().all(|value| value.as_text() != comparison.literal.as_text()) {
                let literal = comparison.literal.literal();
                let known: Vec<String> = dimension.values.iter().take(1000).map(Value::literal).collect();
                let message = format!("`{}` has no value {literal}", dimension.name);
                return Err(Mistake::new(comparison.span, message)
                    .help(suggest(&literal, known.iter().map(String::as_str))));
            }
        }
        Ok(Condition { expr: expr.clone(), space: self.space.clone(), slots })
    }

    fn advise(&self, unknown: &str) -> Option<String> {
        let dimensions = self.space.dimensions();
        if dimensions
            .iter()
            .flat_map(|dimension| &dimension.values)
            .any(|value| value.as_text() == Some(unknown))
        {
            return Some(format!("a value needs quotes: \"{unknown}\""));
        }
        let names = dimensions
            .iter()
            .map(|dimension| &dimension.name)
            .chain(self.constants.iter().map(|(name, _)| name));
        suggest(unknown, names.map(String::as_str))
    }
}

impl Condition {
    /// Whether it holds for a permutation.
    pub fn holds(&self, id: u32) -> Result<bool, Mistake> {
        let lookup = |name: usize| match &self.slots[name] {
            Slot::Dimension(dimension) => self.space.value(id, *dimension).clone(),
            Slot::Constant(value) => value.clone(),
        };
        match self.expr.number(&lookup) {
            Ok(number) => Ok(number != 0),
            Err(mistake) => Err(Mistake {
                message: format!("{} (with {})", mistake.message, self.space.values(id)),
                ..mistake
            }),
        }
    }

    /// The ids for which it holds. It stops one past [`MAX_PERMUTATIONS`].
    pub fn filter(&self, ids: impl IntoIterator<Item = u32>) -> Result<Vec<u32>, Mistake> {
        let kept =
            ids.into_iter().filter_map(|id| self.holds(id).map(|holds| holds.then_some(id)).transpose());
        kept.take(MAX_PERMUTATIONS + 1).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permutation::Dimension;

    pub(super) fn scope() -> Scope {
        let dimension = |name: &str, values: Vec<Value>| Dimension { name: name.into(), values };
        let dimensions = vec![
            dimension("BIAS", vec![false.into(), true.into()]),
            dimension("RANK", (1..=8).map(Value::Int).collect()),
            dimension("AXIS", (0..8).map(Value::Int).collect()),
            dimension("OP", ["Abs", "Neg", "Exp", "Log"].map(Value::from).into()),
        ];
        Scope { space: dimensions.try_into().unwrap(), constants: vec![("LIMIT".into(), 2.into())] }
    }

    pub(super) fn select(text: &str) -> Result<Vec<u32>, Mistake> {
        scope().bind(&Expr::parse(text)?)?.filter(0..scope().space.size())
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
