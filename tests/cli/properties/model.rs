//! Random shaders, each with the permutations that a plain model says it has.

use std::collections::BTreeMap;

use hlslkit::Value;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// A dimension's value, and the number that its macro then holds.
type Choice = (Value, Option<i64>);
/// One choice for each dimension.
pub type Combination = Vec<Choice>;

/// The lines of a shader's table, and the permutations that they must give, of which there is at least one.
#[derive(Clone, Debug)]
pub struct ShaderModel {
    pub table: String,
    pub permutations: BTreeMap<u32, Combination>,
}

/// Shaders with dimensions `D0`, `D1`… of every kind, and a `where`.
pub fn shaders(most_dimensions: usize) -> impl Strategy<Value = ShaderModel> {
    (vec(dimensions(), 1..=most_dimensions), expressions(4)).prop_filter_map(
        "the condition excludes everything",
        |(dimensions, condition)| {
            let mut table = String::new();
            let mut all = vec![Combination::new()];
            for (number, (written, choices)) in dimensions.iter().enumerate() {
                table += &format!("dimensions.D{number} = {written}\n");
                // The first dimension varies fastest.
                let earlier = std::mem::take(&mut all);
                for choice in choices {
                    all.extend(earlier.iter().map(|rest| [&rest[..], std::slice::from_ref(choice)].concat()));
                }
            }
            let Evaluated { text, values, .. } = condition.evaluate(&all);
            table += &format!("where = {text:?}\n");
            let permutations: BTreeMap<u32, _> =
                (0..).zip(all).filter(|(id, _)| values[*id as usize] != 0).collect();
            (!permutations.is_empty()).then_some(ShaderModel { table, permutations })
        },
    )
}

/// A dimension as it is written, and its choices.
fn dimensions() -> impl Strategy<Value = (String, Vec<Choice>)> {
    let numbers = (-3..3i64, 1..5i64).prop_map(|(first, count)| (first..first + count).collect::<Vec<_>>());
    let plain = |numbers: &[i64]| numbers.iter().map(|&number| (number.into(), Some(number))).collect();
    let range = move |numbers: Vec<i64>| {
        (format!("{{ min = {}, max = {} }}", numbers[0], numbers[numbers.len() - 1]), plain(&numbers))
    };
    let variants = |numbers: Vec<i64>| {
        let (mut entries, mut choices) = (Vec::new(), Vec::new());
        for (name, number) in ["a\"b", "é \\", "1", "it's"].into_iter().zip(numbers) {
            entries.push(format!("{name:?} = {number}"));
            choices.push((name.into(), Some(number)));
        }
        (format!("{{ variants = {{ {} }} }}", entries.join(", ")), choices)
    };
    prop_oneof![
        Just(("'bool'".into(), vec![(false.into(), Some(0)), (true.into(), Some(1))])),
        Just(("'flag'".into(), vec![(false.into(), None), (true.into(), Some(1))])),
        numbers.clone().prop_map(range),
        numbers.clone().prop_shuffle().prop_map(move |numbers| (format!("{numbers:?}"), plain(&numbers))),
        numbers.prop_map(variants),
    ]
}

/// A symbol, its precedence in C, and what it computes.
type Operator = (&'static str, u8, fn(i64, i64) -> i64);

const ORDERING: u8 = 4;
const OPERAND: u8 = 7;
const OPERATORS: &[Operator] = &[
    ("||", 1, |a, b| (a != 0 || b != 0).into()),
    ("&&", 2, |a, b| (a != 0 && b != 0).into()),
    ("==", 3, |a, b| (a == b).into()),
    ("!=", 3, |a, b| (a != b).into()),
    ("<", ORDERING, |a, b| (a < b).into()),
    (">=", ORDERING, |a, b| (a >= b).into()),
    ("+", 5, |a, b| a + b),
    ("-", 5, |a, b| a - b),
    ("*", 6, |a, b| a * b),
];

#[derive(Clone, Debug)]
enum Expression {
    Number(i64),
    /// A dimension. If its values are names, it is compared with the one that the combination `sample` has.
    Dimension {
        dimension: Index,
        sample: Index,
    },
    Not(Box<Self>),
    Remainder(Box<Self>, i64),
    Choose(Box<[Self; 3]>),
    Binary(Operator, Box<[Self; 2]>),
}

fn expressions(depth: u8) -> BoxedStrategy<Expression> {
    let leaf = prop_oneof![
        (1..4i64).prop_map(Expression::Number),
        any::<(Index, Index)>().prop_map(|(dimension, sample)| Expression::Dimension { dimension, sample }),
    ];
    if depth == 0 {
        return leaf.boxed();
    }
    let inner = expressions(depth - 1);
    let (two, three) = ([inner.clone(), inner.clone()], [inner.clone(), inner.clone(), inner.clone()]);
    prop_oneof![
        2 => leaf,
        1 => inner.clone().prop_map(|operand| Expression::Not(operand.into())),
        1 => (inner, 1..4i64).prop_map(|(left, right)| Expression::Remainder(left.into(), right)),
        1 => three.prop_map(|operands| Expression::Choose(operands.into())),
        4 => (select(OPERATORS), two).prop_map(|(operator, operands)| Expression::Binary(operator, operands.into())),
    ]
    .boxed()
}

/// An expression with only the brackets that C needs, and its value in each combination.
struct Evaluated {
    text: String,
    precedence: u8,
    values: Vec<i64>,
}

impl Expression {
    fn evaluate(&self, all: &[Combination]) -> Evaluated {
        let (text, precedence, values) = match self {
            Self::Number(number) => (number.to_string(), OPERAND, vec![*number; all.len()]),
            Self::Dimension { dimension, sample } => {
                let number = dimension.index(all[0].len());
                let column = all.iter().map(|combination| &combination[number].0);
                match &sample.get(all)[number].0 {
                    name @ Value::Text(text) => (
                        format!("D{number} == {text:?}"),
                        3,
                        column.map(|value| (value == name).into()).collect(),
                    ),
                    _ => {
                        (format!("D{number}"), OPERAND, column.map(|value| value.as_int().unwrap()).collect())
                    }
                }
            }
            Self::Not(operand) => {
                let (text, values) = operand.as_operand(all, OPERAND);
                (format!("!{text}"), OPERAND, values.iter().map(|value| (*value == 0).into()).collect())
            }
            Self::Remainder(left, right) => {
                let (text, values) = left.as_operand(all, 6);
                (format!("{text} % {right}"), 6, values.iter().map(|value| value % right).collect())
            }
            Self::Choose(operands) => {
                let (test, tests) = operands[0].as_operand(all, 1);
                let [(yes, yeses), (no, noes)] = [1, 2].map(|operand| operands[operand].as_operand(all, 0));
                let values = (0..all.len()).map(|id| if tests[id] != 0 { yeses[id] } else { noes[id] });
                (format!("{test} ? {yes} : {no}"), 0, values.collect())
            }
            Self::Binary((symbol, precedence, apply), operands) => {
                // Orderings cannot be chained, so one on the left needs brackets too.
                let (left, lefts) =
                    operands[0].as_operand(all, precedence + u8::from(*precedence == ORDERING));
                let (right, rights) = operands[1].as_operand(all, precedence + 1);
                let values = lefts.into_iter().zip(rights).map(|(a, b)| apply(a, b));
                (format!("{left} {symbol} {right}"), *precedence, values.collect())
            }
        };
        Evaluated { text, precedence, values }
    }

    fn as_operand(&self, all: &[Combination], lowest_precedence: u8) -> (String, Vec<i64>) {
        let Evaluated { text, precedence, values } = self.evaluate(all);
        (if precedence < lowest_precedence { format!("({text})") } else { text }, values)
    }
}
