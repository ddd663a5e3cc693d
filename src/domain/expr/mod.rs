//! The expressions of `where` and of group counts: C's operators on integers, switches and strings.

mod bounds;
mod lexer;
mod parser;

use std::ops::Range;

use crate::diagnostic::Mistake;
use crate::permutation::Value;
pub(super) use bounds::{Bounds, Certainty};

/// A parsed expression.
#[derive(Clone, Debug)]
pub(crate) struct Expr {
    root: Node,
    names: Vec<(String, Range<usize>)>,
}

#[derive(Clone, Debug)]
struct Node {
    span: Range<usize>,
    height: usize,
    kind: NodeKind,
}

#[derive(Clone, Debug)]
enum NodeKind {
    Literal(Value),
    /// An index into `Expr::names`.
    Name(usize),
    Apply(Operator, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Choose,
    Or,
    And,
    Not,
    Equal,
    NotEqual,
    In,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    DivideUp,
    Min,
    Max,
}

/// A name that is tested for equality with a literal.
pub(super) struct Comparison<'a> {
    pub(super) name: usize,
    pub(super) literal: &'a Value,
    pub(super) span: Range<usize>,
}

impl Expr {
    /// Parses `text`. A mistake's span counts bytes of it.
    pub(crate) fn parse(text: &str) -> Result<Self, Mistake> {
        parser::parse(text)
    }

    /// The names that it uses, each with where it first stands.
    pub(crate) fn names(&self) -> &[(String, Range<usize>)] {
        &self.names
    }

    /// Evaluates it as a number. `lookup` gives the value of each of `names`, by position.
    pub(crate) fn number(&self, lookup: &impl Fn(usize) -> Value) -> Result<i64, Mistake> {
        self.root.number(lookup)
    }

    pub(super) fn comparisons(&self) -> Vec<Comparison<'_>> {
        let mut found = Vec::new();
        let mut pending = vec![&self.root];
        while let Some(node) = pending.pop() {
            let NodeKind::Apply(operator, operands) = &node.kind else { continue };
            pending.extend(operands);
            if !matches!(operator, Operator::Equal | Operator::NotEqual | Operator::In) {
                continue;
            }
            for (name, other) in
                operands[1..].iter().flat_map(|right| [(&operands[0], right), (right, &operands[0])])
            {
                if let (NodeKind::Name(name), NodeKind::Literal(literal)) = (&name.kind, &other.kind) {
                    found.push(Comparison { name: *name, literal, span: other.span.clone() });
                }
            }
        }
        found
    }
}

impl Node {
    fn number(&self, lookup: &impl Fn(usize) -> Value) -> Result<i64, Mistake> {
        let value = self.value(lookup)?;
        value.as_int().ok_or_else(|| {
            Mistake::new(
                self.span.clone(),
                format!("{} is a string, but a number or a switch is needed here", value.literal()),
            )
            .help("compare strings with `==`, `!=` or `in`".to_owned())
        })
    }

    fn value(&self, lookup: &impl Fn(usize) -> Value) -> Result<Value, Mistake> {
        let (operator, operands) = match &self.kind {
            NodeKind::Literal(value) => return Ok(value.clone()),
            NodeKind::Name(name) => return Ok(lookup(*name)),
            NodeKind::Apply(operator, operands) => (*operator, operands),
        };
        let number = |operand: usize| operands[operand].number(lookup);
        Ok(match operator {
            Operator::Choose => operands[if number(0)? != 0 { 1 } else { 2 }].value(lookup)?,
            Operator::Or => (number(0)? != 0 || number(1)? != 0).into(),
            Operator::And => (number(0)? != 0 && number(1)? != 0).into(),
            Operator::Not => (number(0)? == 0).into(),
            Operator::Equal | Operator::NotEqual | Operator::In => {
                let left = operands[0].value(lookup)?;
                let mut equal = false;
                for right in &operands[1..] {
                    equal |= left.matches(&right.value(lookup)?);
                }
                (equal != (operator == Operator::NotEqual)).into()
            }
            _ => {
                let (left, right) = (number(0)?, number(1)?);
                let problem = if right == 0 { "this divides by zero" } else { "this overflows 64 bits" };
                operator.on_numbers(left, right).ok_or_else(|| Mistake::new(self.span.clone(), problem))?
            }
        })
    }
}

impl Operator {
    fn on_numbers(self, left: i64, right: i64) -> Option<Value> {
        Some(match self {
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::Add => left.checked_add(right)?.into(),
            Self::Subtract => left.checked_sub(right)?.into(),
            Self::Multiply => left.checked_mul(right)?.into(),
            Self::Divide => left.checked_div(right)?.into(),
            Self::Remainder => left.checked_rem(right)?.into(),
            Self::DivideUp => {
                (left.checked_div(right)? + i64::from(left % right != 0 && (left < 0) == (right < 0))).into()
            }
            Self::Min => left.min(right).into(),
            Self::Max => left.max(right).into(),
            Self::Choose | Self::Or | Self::And | Self::Not | Self::Equal | Self::NotEqual | Self::In => {
                return None;
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::super::seeded::count;
    use super::*;

    fn evaluate(text: &str) -> Result<i64, Mistake> {
        let expr = Expr::parse(text)?;
        expr.number(&|name| match expr.names[name].0.as_str() {
            "ON" => true.into(),
            "OP" => "a\"b".into(),
            _ => 5.into(),
        })
    }

    #[test]
    fn operators_bind_as_in_c() {
        for (text, expected) in [
            ("1 + 2 * 3", 7),
            ("10 - 3 - 2", 5),
            ("-N % 3", -2),
            ("1 || 0 && 0", 1),
            ("!ON == 0", 1),
            ("ON + ON", 2),
            ("1 < 2 == ON", 1),
            ("N > 9 ? 1 : N > 4 ? 2 : 3", 2),
            ("N in [1, 5,] && !(N in [])", 1),
            (r#"OP == "a\"b" && OP != 'c'"#, 1),
            ("div_ceil(N, 2) + div_ceil(-N, 2) + div_ceil(0, 64)", 1),
            ("min(N, 0x10) * max(1, 2)", 10),
            ("0 && 1 / 0", 0),
        ] {
            assert_eq!(evaluate(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_mistake_points_at_its_cause() {
        for (text, at, message) in [
            ("N = 1", "=", "unexpected `=`"),
            ("N > 1 and ON", "and", "expected an operator, found `and`"),
            ("1 + (N / 0)", "N / 0", "this divides by zero"),
            ("OP > 1", "OP", "is a string"),
            ("(1", "", "expected `)`"),
            ("divceil(1, 2)", "divceil", "no function"),
            ("N == 1.5", "1.5", "not a whole number"),
            ("1 < N < 3", "<", "cannot be chained"),
            ("9223372036854775807 + 1", "9223372036854775807 + 1", "overflows"),
        ] {
            let mistake = evaluate(text).unwrap_err();
            assert_eq!(&text[mistake.span.clone()], at, "{text}");
            assert!(mistake.message.contains(message), "{text}: {mistake}");
        }
    }

    #[test]
    fn depth_and_length_are_limited() {
        assert!(
            evaluate(&format!("{}1{}", "(".repeat(999), ")".repeat(999)))
                .unwrap_err()
                .message
                .contains("limit of 100 ")
        );
        assert!(evaluate(&format!("{}1", "1+".repeat(101))).unwrap_err().message.contains("limit of 100 "));
        assert_eq!(evaluate(&format!("{}1", "1+".repeat(100))), Ok(101));
    }

    #[test]
    fn random_text_never_panics() {
        let pieces = [
            "(", ")", "[", "]", ",", "N", "OP", "1", "-", "!", "/", "in", "?", ":", "\"", "\\", "é", "min",
            "==", "<", " ", "0x",
        ];
        let valid = count(50_000, vec(select(pieces.to_vec()), 0..9), |pieces| {
            let text = pieces.concat();
            let result = evaluate(&text);
            if let Err(mistake) = &result {
                assert!(text.get(mistake.span.clone()).is_some(), "{text}");
            }
            result.is_ok()
        });
        assert!(valid > 100, "{valid}");
    }
}
