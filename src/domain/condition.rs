//! Decides which permutations of a shader meet an expression.

use std::ops::Range;

use super::expr::{Bounds, Certainty};
use super::{Expr, IdSet, MAX_PERMUTATIONS};
use crate::diagnostic::Mistake;
use crate::permutation::{Space, Value};

/// A run of this many ids is quicker to evaluate one by one than to split again.
const SHORT_RUN: usize = 32;

/// What a name in an expression stands for.
#[derive(Clone, Debug)]
pub(super) enum Meaning {
    Dimension(usize),
    Constant(Value),
}

/// An expression whose names are known to exist in one shader.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub(super) expr: Expr,
    pub(super) space: Space,
    /// One for each of the expression's names.
    pub(super) meanings: Vec<Meaning>,
}

impl Condition {
    /// Whether it holds for a permutation.
    pub(crate) fn holds(&self, id: u32) -> Result<bool, Mistake> {
        let lookup = |name: usize| match &self.meanings[name] {
            Meaning::Dimension(dimension) => {
                self.space.dimensions()[*dimension].values.copy_of(self.space.choice(id, *dimension))
            }
            Meaning::Constant(value) => value.clone(),
        };
        match self.expr.number(&lookup) {
            Ok(number) => Ok(number != 0),
            Err(mistake) => Err(Mistake {
                message: format!("{} (with {})", mistake.message, self.space.values(id)),
                ..mistake
            }),
        }
    }

    /// Those of `ids` for which it holds. It stops once it has more than [`MAX_PERMUTATIONS`].
    ///
    /// Long runs of ids are kept or dropped whole where their bounds decide the condition, and are halved
    /// where they do not. So `N <= 300` takes a few dozen steps, however many values `N` has.
    pub(crate) fn select(&self, ids: &IdSet) -> Result<IdSet, Mistake> {
        let widest: Vec<Bounds> = self.meanings.iter().map(|meaning| self.widest_bounds(meaning)).collect();
        let mut kept = IdSet::default();
        let mut pending: Vec<Range<u32>> = ids.runs().iter().rev().cloned().collect();
        while let Some(run) = pending.pop().filter(|_| kept.len() <= MAX_PERMUTATIONS) {
            if run.len() <= SHORT_RUN {
                for id in run {
                    if self.holds(id)? {
                        kept.push(id..id + 1);
                    }
                }
                continue;
            }
            let lookup = |name: usize| self.bounds_within(&run, name).unwrap_or_else(|| widest[name].clone());
            match self.expr.certainty(&lookup) {
                Certainty::Always => kept.push(run),
                Certainty::Never => {}
                Certainty::Undecided => {
                    let middle = run.start.midpoint(run.end);
                    pending.extend([middle..run.end, run.start..middle]);
                }
            }
        }
        Ok(kept)
    }

    /// The bounds of a name in all permutations.
    fn widest_bounds(&self, meaning: &Meaning) -> Bounds {
        let values = match meaning {
            Meaning::Constant(value) => return Bounds::exactly(value),
            Meaning::Dimension(dimension) => &self.space.dimensions()[*dimension].values,
        };
        if let Some(range) = values.as_range() {
            return Bounds::Numbers(*range.start(), *range.end());
        }
        let bounds = values.iter().map(Bounds::exactly);
        bounds.reduce(|all, next| all.union(&next)).unwrap_or(Bounds::Unknown)
    }

    /// The bounds of a name in one run of ids, if they can be narrowed without a search.
    fn bounds_within(&self, run: &Range<u32>, name: usize) -> Option<Bounds> {
        let Meaning::Dimension(dimension) = self.meanings[name] else { return None };
        let values = &self.space.dimensions()[dimension].values;
        let (first, last) = self.space.choices(run, dimension).into_inner();
        match values.as_range() {
            Some(range) => Some(Bounds::Numbers(range.start() + first as i64, range.start() + last as i64)),
            None => (first == last).then(|| Bounds::exactly(&values[first])),
        }
    }

    /// The ids for which it holds, each evaluated on its own. Tests compare other results with this.
    #[cfg(test)]
    pub(crate) fn filter(&self, ids: impl IntoIterator<Item = u32>) -> Result<Vec<u32>, Mistake> {
        let mut kept = Vec::new();
        for id in ids {
            if self.holds(id)? {
                kept.push(id);
            }
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::super::seeded::check;
    use super::super::tests::scope_of;
    use super::*;

    /// Expressions with every operator, some of which divide by zero, overflow or add to a string.
    fn expressions() -> impl Strategy<Value = String> {
        let names = select(&["N", "N", "N", "M", "M", "ON", "OP == 'Neg'", "MIXED != 8"][..]);
        let extremes = select(&["OP", "MIXED", "9223372036854775807", "(-9223372036854775807 - 1)"][..]);
        let leaf = prop_oneof![
            12 => names.prop_map(|name| format!("({name})")),
            8 => (-80..80).prop_map(|number: i32| format!("({number})")),
            1 => extremes.prop_map(String::from),
        ];
        leaf.prop_recursive(4, 16, 2, |inner| {
            let infix = select(&["||", "&&", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%"][..]);
            let function = select(&["min", "max", "div_ceil"][..]);
            let (two, three) =
                ([inner.clone(), inner.clone()], [inner.clone(), inner.clone(), inner.clone()]);
            prop_oneof![
                13 => (infix, two.clone()).prop_map(|(symbol, [a, b])| format!("({a} {symbol} {b})")),
                3 => (function, two).prop_map(|(name, [a, b])| format!("{name}({a}, {b})")),
                1 => three.clone().prop_map(|[a, b, c]| format!("({a} ? {b} : {c})")),
                1 => three.prop_map(|[a, b, c]| format!("({a} in [{b}, {c}])")),
                1 => inner.prop_map(|a| format!("!{a}")),
            ]
        })
    }

    #[test]
    fn selecting_by_runs_gives_the_ids_and_errors_of_selecting_one_by_one() {
        let dimensions = vec![
            ("N", (-70..70).map(Value::Int).collect()),
            ("M", (-1..2).map(Value::Int).collect()),
            ("ON", vec![false.into(), true.into()]),
            ("OP", vec!["Abs".into(), "Neg".into()]),
            ("MIXED", vec![8.into(), "auto".into()]),
        ];
        // Comparing a result with `bound` shows wrong bounds that a test for zero would miss.
        check(300, (Just(dimensions).prop_shuffle(), expressions(), -9..9), |(dimensions, text, bound)| {
            let scope = scope_of(dimensions);
            let all = 0..scope.space.size();
            for text in [format!("{text} < {bound}"), text] {
                // A name that is compared with a value of the wrong type is refused before this point.
                let Ok(condition) = scope.bind(&Expr::parse(&text).unwrap()) else { continue };
                let selected = condition.select(&all.clone().into()).map(|ids| ids.to_vec());
                assert!(selected == condition.filter(all.clone()), "{text}");
            }
        });
    }
}
