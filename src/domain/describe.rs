//! Finds a short condition that singles out some permutations, such as those that share an error.

use rustc_hash::FxHashSet;

use crate::permutation::{Space, Value};

const MAX_ALTERNATIVES: usize = 3;
const MAX_LISTED: usize = 8;

/// Positions among a dimension's values. As a set, its size follows the permutations and not the dimension.
type ChoiceSet = FxHashSet<usize>;
type Compare = fn(&i64, &i64) -> bool;

/// In the order of preference.
const RELATIONS: [(&str, Compare); 6] =
    [("==", i64::eq), ("<", i64::lt), (">", i64::gt), ("<=", i64::le), (">=", i64::ge), ("!=", i64::ne)];

/// A test on one or two dimensions.
enum Term {
    Among { dimension: usize, allowed: ChoiceSet },
    Relation { left: usize, symbol: &'static str, holds: Compare, right: usize },
}

/// An expression that holds for `chosen` and for no other of `all`, if a short one exists.
///
/// Both lists ascend. The result is empty when `chosen` is all of them.
pub(crate) fn describe(space: &Space, all: &[u32], chosen: &[u32]) -> Option<String> {
    let others: Vec<u32> = all.iter().copied().filter(|id| chosen.binary_search(id).is_err()).collect();
    let search = Search { space, all, others };
    let alternatives = match search.conjunction(chosen) {
        Some(terms) => vec![terms],
        None => search.disjunction(chosen)?,
    };
    let mut texts = Vec::new();
    for terms in &alternatives {
        let spelled: Vec<String> = terms.iter().map(|term| search.spell(term)).collect::<Option<_>>()?;
        let text = spelled.join(" && ");
        texts.push(if alternatives.len() > 1 && text.contains("&&") { format!("({text})") } else { text });
    }
    Some(texts.join(" || "))
}

struct Search<'a> {
    space: &'a Space,
    all: &'a [u32],
    /// The permutations that the condition must exclude.
    others: Vec<u32>,
}

impl Search<'_> {
    fn value(&self, dimension: usize, choice: usize) -> Value {
        self.space.dimensions()[dimension].values.copy_of(choice)
    }

    fn holds(&self, term: &Term, id: u32) -> bool {
        match *term {
            Term::Among { dimension, ref allowed } => allowed.contains(&self.space.choice(id, dimension)),
            Term::Relation { left, holds, right, .. } => {
                match [left, right].map(|dimension| self.value(dimension, self.space.choice(id, dimension))) {
                    [Value::Int(left), Value::Int(right)] => holds(&left, &right),
                    _ => false,
                }
            }
        }
    }

    fn admits(&self, terms: &[Term], id: u32) -> bool {
        terms.iter().all(|term| self.holds(term, id))
    }

    /// Whether the terms together exclude all that they must.
    fn is_exact(&self, terms: &[Term]) -> bool {
        !self.others.iter().any(|&id| self.admits(terms, id))
    }

    /// For each dimension, the values that `ids` take.
    fn bounds(&self, ids: &[u32]) -> Vec<Term> {
        let among = |dimension| Term::Among { dimension, allowed: self.taken(ids, dimension) };
        (0..self.space.dimensions().len()).map(among).collect()
    }

    fn taken(&self, ids: &[u32], dimension: usize) -> ChoiceSet {
        // `collect` would reserve room for every id.
        let mut taken = ChoiceSet::default();
        for &id in ids {
            taken.insert(self.space.choice(id, dimension));
        }
        taken
    }

    /// Drops the terms that exclude nothing more, the later ones first.
    fn minimal(&self, mut terms: Vec<Term>) -> Vec<Term> {
        for at in (0..terms.len()).rev() {
            let term = terms.remove(at);
            if !self.is_exact(&terms) {
                terms.insert(at, term);
            }
        }
        terms
    }

    fn conjunction(&self, chosen: &[u32]) -> Option<Vec<Term>> {
        let mut terms = self.bounds(chosen);
        if !self.is_exact(&terms) {
            let count = terms.len();
            for left in 0..count {
                for right in left + 1..count {
                    let mut candidates = RELATIONS.iter().map(|&(symbol, holds)| Term::Relation {
                        left,
                        symbol,
                        holds,
                        right,
                    });
                    terms.extend(candidates.find(|term| chosen.iter().all(|&id| self.holds(term, id))));
                }
            }
        }
        self.is_exact(&terms).then(|| self.minimal(terms))
    }

    /// Starts each alternative from one permutation that is not yet covered, and then allows every further
    /// value that lets no other permutation in.
    fn disjunction(&self, chosen: &[u32]) -> Option<Vec<Vec<Term>>> {
        let mut uncovered = chosen.to_vec();
        let mut alternatives = Vec::new();
        while let Some(&seed) = uncovered.first() {
            if alternatives.len() == MAX_ALTERNATIVES {
                return None;
            }
            let mut terms = self.minimal(self.bounds(&[seed]));
            for at in 0..terms.len() {
                let Term::Among { dimension, .. } = terms.remove(at) else { return None };
                let barred: Vec<u32> =
                    self.others.iter().copied().filter(|&id| self.admits(&terms, id)).collect();
                let allowed = &self.taken(self.all, dimension) - &self.taken(&barred, dimension);
                terms.insert(at, Term::Among { dimension, allowed });
            }
            uncovered.retain(|&id| !self.admits(&terms, id));
            alternatives.push(terms);
        }
        Some(alternatives)
    }

    fn spell(&self, term: &Term) -> Option<String> {
        let dimensions = self.space.dimensions();
        let (dimension, allowed) = match *term {
            Term::Relation { left, symbol, right, .. } => {
                return Some(format!("{} {symbol} {}", dimensions[left].name, dimensions[right].name));
            }
            Term::Among { dimension, ref allowed } => (dimension, allowed),
        };
        let name = &dimensions[dimension].name;
        let mut present: Vec<usize> = self.taken(self.all, dimension).into_iter().collect();
        present.sort_unstable();
        let (mut inside, mut outside) = (Vec::new(), Vec::new());
        for choice in present {
            let side = if allowed.contains(&choice) { &mut inside } else { &mut outside };
            side.push(self.value(dimension, choice));
        }
        let list = |values: &[Value]| values.iter().map(Value::literal).collect::<Vec<_>>().join(", ");
        match (&inside[..], &outside[..]) {
            ([Value::Bool(on)], _) => Some(format!("{}{name}", if *on { "" } else { "!" })),
            ([only], _) => Some(format!("{name} == {}", only.literal())),
            _ if let Some(interval) = interval(name, &inside, &outside) => Some(interval),
            (_, [only]) => Some(format!("{name} != {}", only.literal())),
            _ if inside.len() <= MAX_LISTED => Some(format!("{name} in [{}]", list(&inside))),
            _ if outside.len() <= MAX_LISTED => Some(format!("!({name} in [{}])", list(&outside))),
            _ => None,
        }
    }
}

/// Comparisons that hold for `inside` and not for `outside`, if all are numbers and they do not interleave.
fn interval(name: &str, inside: &[Value], outside: &[Value]) -> Option<String> {
    let numbers = |values: &[Value]| values.iter().map(Value::as_int).collect::<Option<Vec<i64>>>();
    let (inside, outside) = (numbers(inside)?, numbers(outside)?);
    let (low, high) = (inside.iter().min()?, inside.iter().max()?);
    if outside.iter().any(|value| (low..=high).contains(&value)) {
        return None;
    }
    let above = outside.iter().filter(|value| *value < low).max().map(|bound| format!("{name} > {bound}"));
    let below = outside.iter().filter(|value| *value > high).min().map(|bound| format!("{name} < {bound}"));
    above.into_iter().chain(below).reduce(|above, below| format!("{above} && {below}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::super::Expr;
    use super::super::seeded::count;
    use super::super::tests::{scope, scope_of, select};
    use super::*;

    fn described(within: &str, chosen: &str) -> Option<String> {
        describe(
            &scope().space,
            &select(within).unwrap(),
            &select(&format!("({within}) && ({chosen})")).unwrap(),
        )
    }

    #[test]
    fn plain_conditions_come_back_as_written() {
        for text in [
            "RANK > 4",
            "!BIAS && OP == \"Neg\"",
            "RANK > 2 && RANK < 6",
            "RANK <= AXIS",
            "OP != \"Exp\"",
            "RANK in [1, 3]",
            "RANK == 1 || OP == \"Log\"",
        ] {
            assert_eq!(described("true", text).as_deref(), Some(text));
        }
    }

    #[test]
    fn what_the_domain_already_implies_is_left_out() {
        assert_eq!(described("AXIS < RANK", "AXIS > 5").as_deref(), Some("AXIS > 5"));
        assert_eq!(described("AXIS < RANK", "true").as_deref(), Some(""));
    }

    #[test]
    fn every_description_selects_exactly_the_chosen() {
        let all = select("AXIS < RANK").unwrap();
        let described = count(300, (0..3, 1..4, 0..8), |(factor, modulus, rank)| {
            let chosen =
                format!("(RANK * {factor} + AXIS) % {modulus} == 0 && BIAS || OP == 'Abs' && RANK > {rank}");
            let chosen = select(&format!("AXIS < RANK && ({chosen})")).unwrap();
            let Some(text) = describe(&scope().space, &all, &chosen) else { return false };
            assert_eq!(select(&format!("AXIS < RANK && ({text})")).unwrap(), chosen, "{text}");
            true
        });
        assert!(described > 100, "{described}");
    }

    #[test]
    fn any_subset_of_any_selection_is_described_exactly_or_not_at_all() {
        let numbers = |numbers: &[i64]| numbers.iter().copied().map(Value::Int).collect::<Vec<_>>();
        let kinds = vec![
            vec![false.into(), true.into()],
            numbers(&[-2, -1, 0, 1]),
            numbers(&[1, -3, 2, 0]),
            vec!["a\"b".into(), "é \\".into(), "1".into(), "it's".into()],
        ];
        let dimensions = prop::collection::vec(prop::sample::select(kinds), 1..=4);
        // Each permutation is a place among the ids, and whether it is chosen.
        let permutations = prop::collection::vec(any::<(Index, bool)>(), 1..24);
        let described = count(500, (dimensions, permutations), |(dimensions, permutations)| {
            let scope = scope_of(["A", "B", "C", "D"].into_iter().zip(dimensions).collect());
            let size = scope.space.size() as usize;
            let is_chosen: std::collections::BTreeMap<u32, bool> = permutations
                .iter()
                .map(|(place, is_chosen)| (place.index(size) as u32, *is_chosen))
                .collect();
            let all: Vec<u32> = is_chosen.keys().copied().collect();
            let chosen: Vec<u32> = all.iter().copied().filter(|id| *id == all[0] || is_chosen[id]).collect();
            match describe(&scope.space, &all, &chosen).as_deref() {
                None => return false,
                Some("") => assert_eq!(chosen, all),
                Some(text) => {
                    let condition = scope.bind(&Expr::parse(text).unwrap()).unwrap();
                    assert_eq!(condition.filter(all.clone()).unwrap(), chosen, "{text}");
                }
            }
            chosen != all
        });
        assert!(described > 100, "{described}");
    }
}
