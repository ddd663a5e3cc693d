//! Writes a set of combinations as a `where` expression.

use crate::domain::describe;
use crate::permutation::Space;

const MAX_CLAUSES: usize = 90;

/// An expression that holds for `chosen` and for no other of `all`. Both ascend, and neither is empty.
pub(super) fn exactly(space: &Space, all: &[u32], chosen: &[u32]) -> Option<String> {
    let others: Vec<u32> = all.iter().copied().filter(|id| chosen.binary_search(id).is_err()).collect();
    // C++ mostly lists the combinations that it excludes, so that form is tried too, and the shorter one wins.
    let excluding = clauses(space, all, &others, chosen).map(|clauses| {
        let negated = |clause: &String| match clause.strip_prefix('!') {
            _ if clause.contains(' ') => format!("!({clause})"),
            Some(name) => name.into(),
            None => format!("!{clause}"),
        };
        clauses.iter().map(negated).collect::<Vec<_>>().join(" && ")
    });
    let including =
        describe(space, all, chosen).or_else(|| Some(clauses(space, all, chosen, &others)?.join(" || ")));
    including.into_iter().chain(excluding).min_by_key(String::len)
}

/// Conjunctions that together cover `inside`, and none of `outside`. Each starts from one uncovered combination,
/// and is widened one dimension at a time.
fn clauses(space: &Space, all: &[u32], inside: &[u32], outside: &[u32]) -> Option<Vec<String>> {
    let dimensions = 0..space.dimensions().len();
    let (mut uncovered, mut clauses) = (inside.to_vec(), Vec::new());
    while let Some(&seed) = uncovered.first().filter(|_| clauses.len() < MAX_CLAUSES) {
        let only_seed = |at: usize| {
            (0..space.dimensions()[at].values.len()).map(|choice| choice == space.choice(seed, at)).collect()
        };
        let mut allowed: Vec<Vec<bool>> = dimensions.clone().map(only_seed).collect();
        let admits =
            |allowed: &[Vec<bool>], id: u32| dimensions.clone().all(|at| allowed[at][space.choice(id, at)]);
        for at in dimensions.clone() {
            allowed[at].fill(true);
            let barred: Vec<u32> = outside.iter().copied().filter(|&id| admits(&allowed, id)).collect();
            for id in barred {
                allowed[at][space.choice(id, at)] = false;
            }
        }
        let members: Vec<u32> = all.iter().copied().filter(|&id| admits(&allowed, id)).collect();
        clauses.push(describe(space, all, &members)?);
        uncovered.retain(|&id| !admits(&allowed, id));
    }
    uncovered.is_empty().then_some(clauses)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;
    use crate::domain::{Expr, Scope};
    use crate::permutation::Dimension;

    #[test]
    fn any_set_comes_back_from_its_expression() {
        let dimension = |name: &str, values: Vec<Value>| Dimension { name: name.into(), values };
        let dimensions = vec![
            dimension("A", vec![false.into(), true.into()]),
            dimension("B", (1..=7).map(Value::Int).collect()),
            dimension("C", ["X", "Y", "Z"].map(Value::from).into()),
        ];
        let scope = Scope { space: dimensions.try_into().unwrap(), constants: Vec::new() };
        let all: Vec<u32> = (0..scope.space.size()).filter(|id| id % 5 != 2).collect();
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..200 {
            let chosen: Vec<u32> =
                all.iter().copied().filter(|id| *id == 1 || *id != 0 && random.bool()).collect();
            let text = exactly(&scope.space, &all, &chosen).unwrap();
            let condition = scope.bind(&Expr::parse(&text).unwrap()).unwrap();
            assert_eq!(condition.filter(all.iter().copied()).unwrap(), chosen, "{text}");
        }
    }
}
