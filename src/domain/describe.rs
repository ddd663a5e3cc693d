//! Finds a short condition that singles out some permutations, such as those that share an error.

use crate::permutation::{Space, Value};

const MAX_ALTERNATIVES: usize = 3;
const MAX_LISTED: usize = 8;

/// A test on one or two dimensions.
enum Term {
    Among { dimension: usize, allowed: Vec<bool> },
    Relation { left: usize, symbol: &'static str, holds: fn(&i64, &i64) -> bool, right: usize },
}

/// An expression that holds for `chosen` and for no other of `all`, if a short one exists.
///
/// Both lists ascend. The result is empty when `chosen` is all of them.
pub fn describe(space: &Space, all: &[u32], chosen: &[u32]) -> Option<String> {
    let others: Vec<u32> = all.iter().copied().filter(|id| chosen.binary_search(id).is_err()).collect();
    let search = Search { space, all, others };
    let alternatives = match search.conjunction(chosen) {
        Some(terms) => vec![terms],
        None => search.disjunction(chosen)?,
    };
    let spell = |terms: &Vec<Term>| {
        let spelled: Vec<String> = terms.iter().map(|term| search.spell(term)).collect::<Option<_>>()?;
        let text = spelled.join(" && ");
        Some(if alternatives.len() > 1 && text.contains("&&") { format!("({text})") } else { text })
    };
    Some(alternatives.iter().map(spell).collect::<Option<Vec<_>>>()?.join(" || "))
}

struct Search<'a> {
    space: &'a Space,
    all: &'a [u32],
    others: Vec<u32>,
}

impl Search<'_> {
    fn holds(&self, term: &Term, id: u32) -> bool {
        match *term {
            Term::Among { dimension, ref allowed } => allowed[self.space.choice(id, dimension)],
            Term::Relation { left, holds, right, .. } => {
                match (self.space.value(id, left), self.space.value(id, right)) {
                    (Value::Int(left), Value::Int(right)) => holds(left, right),
                    _ => false,
                }
            }
        }
    }

    fn admits(&self, terms: &[Term], id: u32) -> bool {
        terms.iter().all(|term| self.holds(term, id))
    }

    fn is_exact(&self, terms: &[Term]) -> bool {
        !self.others.iter().any(|&id| self.admits(terms, id))
    }

    /// For each dimension, the values that `ids` take.
    fn bounds(&self, ids: &[u32]) -> Vec<Term> {
        let among = |dimension| Term::Among { dimension, allowed: self.taken(ids, dimension) };
        (0..self.space.dimensions().len()).map(among).collect()
    }

    fn taken(&self, ids: &[u32], dimension: usize) -> Vec<bool> {
        let mut taken = vec![false; self.space.dimensions()[dimension].values.len()];
        ids.iter().for_each(|&id| taken[self.space.choice(id, dimension)] = true);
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
            type Test = fn(&i64, &i64) -> bool;
            let relations: [(&str, Test); 6] = [
                ("==", i64::eq),
                ("<", i64::lt),
                (">", i64::gt),
                ("<=", i64::le),
                (">=", i64::ge),
                ("!=", i64::ne),
            ];
            let count = terms.len();
            for (left, right) in (0..count).flat_map(|left| (left + 1..count).map(move |right| (left, right)))
            {
                let mut candidates =
                    relations.iter().map(|&(symbol, holds)| Term::Relation { left, symbol, holds, right });
                terms.extend(candidates.find(|term| chosen.iter().all(|&id| self.holds(term, id))));
            }
        }
        self.is_exact(&terms).then(|| self.minimal(terms))
    }

    /// Grows a box around one chosen permutation after another.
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
                terms.insert(
                    at,
                    Term::Among {
                        dimension,
                        allowed: self.taken(&barred, dimension).iter().map(|barred| !barred).collect(),
                    },
                );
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
        let present = self.taken(self.all, dimension);
        let side = |wanted: bool| -> Vec<&Value> {
            let values = dimensions[dimension].values.iter().enumerate();
            values.filter(|&(at, _)| present[at] && allowed[at] == wanted).map(|(_, value)| value).collect()
        };
        let (inside, outside) = (side(true), side(false));
        let list =
            |values: &[&Value]| values.iter().map(|value| value.literal()).collect::<Vec<_>>().join(", ");
        match (&inside[..], &outside[..]) {
            ([Value::Bool(on)], _) => Some(format!("{}{name}", if *on { "" } else { "!" })),
            ([only], _) => Some(format!("{name} == {}", only.literal())),
            _ => interval(name, &inside, &outside).or_else(|| match &outside[..] {
                [only] => Some(format!("{name} != {}", only.literal())),
                _ if inside.len() <= MAX_LISTED => Some(format!("{name} in [{}]", list(&inside))),
                _ => (outside.len() <= MAX_LISTED).then(|| format!("!({name} in [{}])", list(&outside))),
            }),
        }
    }
}

fn interval(name: &str, inside: &[&Value], outside: &[&Value]) -> Option<String> {
    let numbers = |values: &[&Value]| values.iter().map(|value| value.as_int()).collect::<Option<Vec<i64>>>();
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
    use super::super::tests::{scope, select};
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
        let mut random = fastrand::Rng::with_seed(2);
        let all = select("AXIS < RANK").unwrap();
        let mut found = 0;
        for _ in 0..300 {
            let chosen = format!(
                "(RANK * {} + AXIS) % {} == 0 && BIAS || OP == 'Abs' && RANK > {}",
                random.u8(..3),
                random.u8(1..4),
                random.u8(..8)
            );
            let chosen = select(&format!("AXIS < RANK && ({chosen})")).unwrap();
            if let Some(text) = describe(&scope().space, &all, &chosen) {
                assert_eq!(select(&format!("AXIS < RANK && ({text})")).unwrap(), chosen, "{text}");
                found += 1;
            }
        }
        assert!(found > 100);
    }
}
