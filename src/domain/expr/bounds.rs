//! Interval arithmetic: evaluates an expression for many permutations at once.

use std::sync::Arc;

use super::{Expr, Node, NodeKind, Operator};
use crate::permutation::Value;

/// What is known of a value in all of some permutations.
#[derive(Clone, Debug)]
pub(in crate::domain) enum Bounds {
    /// It is a number or a switch, from the first to the second.
    Numbers(i64, i64),
    /// It is this string in all of them.
    Text(Arc<str>),
    Unknown,
}

/// Whether a test holds in all of some permutations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::domain) enum Certainty {
    Always,
    Never,
    Undecided,
}

impl Expr {
    /// `lookup` gives the bounds of each of `names`, by position. If evaluation could fail for any of the
    /// permutations, the result is undecided, so that no error is skipped.
    pub(in crate::domain) fn certainty(&self, lookup: &impl Fn(usize) -> Bounds) -> Certainty {
        self.root.certainty(lookup).unwrap_or(Certainty::Undecided)
    }
}

/// Each of these methods gives `None` if evaluation could fail.
impl Node {
    fn certainty(&self, lookup: &impl Fn(usize) -> Bounds) -> Option<Certainty> {
        Some(match self.numbers(lookup)? {
            (0, 0) => Certainty::Never,
            (low, high) if low > 0 || high < 0 => Certainty::Always,
            _ => Certainty::Undecided,
        })
    }

    fn numbers(&self, lookup: &impl Fn(usize) -> Bounds) -> Option<(i64, i64)> {
        match self.bounds(lookup)? {
            Bounds::Numbers(low, high) => Some((low, high)),
            Bounds::Text(_) | Bounds::Unknown => None,
        }
    }

    fn bounds(&self, lookup: &impl Fn(usize) -> Bounds) -> Option<Bounds> {
        let (operator, operands) = match &self.kind {
            NodeKind::Literal(value) => return Some(Bounds::exactly(value)),
            NodeKind::Name(name) => return Some(lookup(*name)),
            NodeKind::Apply(operator, operands) => (*operator, operands),
        };
        let certainty = |operand: usize| operands[operand].certainty(lookup);
        let bounds = |operand: usize| operands[operand].bounds(lookup);
        Some(match operator {
            Operator::Choose => match certainty(0)? {
                Certainty::Always => bounds(1)?,
                Certainty::Never => bounds(2)?,
                Certainty::Undecided => bounds(1)?.union(&bounds(2)?),
            },
            Operator::Or => match certainty(0)? {
                Certainty::Always => Certainty::Always.into(),
                left => left.or(certainty(1)?).into(),
            },
            Operator::And => match certainty(0)? {
                Certainty::Never => Certainty::Never.into(),
                left => left.not().or(certainty(1)?.not()).not().into(),
            },
            Operator::Not => certainty(0)?.not().into(),
            Operator::Equal | Operator::NotEqual | Operator::In => {
                let left = bounds(0)?;
                let mut equal = Certainty::Never;
                for right in 1..operands.len() {
                    equal = equal.or(left.equals(&bounds(right)?));
                }
                if operator == Operator::NotEqual { equal.not() } else { equal }.into()
            }
            _ => arithmetic(operator, operands[0].numbers(lookup)?, operands[1].numbers(lookup)?)?,
        })
    }
}

fn arithmetic(operator: Operator, left: (i64, i64), right: (i64, i64)) -> Option<Bounds> {
    let divides = matches!(operator, Operator::Divide | Operator::DivideUp | Operator::Remainder);
    if divides && (right.0..=right.1).contains(&0) {
        return None;
    }
    // Every operator but `%` is monotonic in each operand, so its extremes lie at the corners.
    let (mut low, mut high) = (i64::MAX, i64::MIN);
    for (left, right) in [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)] {
        let corner = operator.on_numbers(left, right)?.as_int()?;
        (low, high) = (low.min(corner), high.max(corner));
    }
    // `%` is monotonic only while the divisor and the quotient stay the same.
    if operator == Operator::Remainder && (right.0 != right.1 || left.0 / right.0 != left.1 / right.0) {
        let largest = (right.0.unsigned_abs().max(right.1.unsigned_abs()) - 1) as i64;
        (low, high) = (left.0.clamp(-largest, 0), left.1.clamp(0, largest));
    }
    Some(Bounds::Numbers(low, high))
}

impl Bounds {
    pub(in crate::domain) fn exactly(value: &Value) -> Self {
        match value {
            Value::Bool(on) => Self::Numbers((*on).into(), (*on).into()),
            Value::Int(number) => Self::Numbers(*number, *number),
            Value::Text(text) => Self::Text(text.clone()),
        }
    }

    pub(in crate::domain) fn union(self, other: &Self) -> Self {
        match (self, other) {
            (Self::Numbers(low, high), Self::Numbers(other_low, other_high)) => {
                Self::Numbers(low.min(*other_low), high.max(*other_high))
            }
            _ => Self::Unknown,
        }
    }

    fn equals(&self, other: &Self) -> Certainty {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => Certainty::Undecided,
            (Self::Text(own), Self::Text(others)) if own == others => Certainty::Always,
            (Self::Numbers(low, high), Self::Numbers(other_low, other_high))
                if low <= other_high && other_low <= high =>
            {
                if low == high && other_low == other_high {
                    Certainty::Always
                } else {
                    Certainty::Undecided
                }
            }
            _ => Certainty::Never,
        }
    }
}

impl Certainty {
    fn not(self) -> Self {
        match self {
            Self::Always => Self::Never,
            Self::Never => Self::Always,
            Self::Undecided => Self::Undecided,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Always, _) | (_, Self::Always) => Self::Always,
            (Self::Never, Self::Never) => Self::Never,
            _ => Self::Undecided,
        }
    }
}

impl From<Certainty> for Bounds {
    fn from(certainty: Certainty) -> Self {
        match certainty {
            Certainty::Always => Self::Numbers(1, 1),
            Certainty::Never => Self::Numbers(0, 0),
            Certainty::Undecided => Self::Numbers(0, 1),
        }
    }
}
