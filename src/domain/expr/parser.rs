//! Builds an expression's tree by precedence climbing.

use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Expr, Node, NodeKind, Operator};
use crate::diagnostic::{Mistake, suggest};

/// Bounds the recursion of parsing and of evaluating. Each operator of a chain is a level.
const MAX_DEPTH: usize = 100;
/// The precedence of `<`, `<=`, `>` and `>=`.
const ORDERING: u8 = 4;
const FUNCTIONS: [(&str, Operator); 3] =
    [("div_ceil", Operator::DivideUp), ("min", Operator::Min), ("max", Operator::Max)];

/// An operator and its precedence. A higher number binds more tightly.
fn infix(symbol: &str) -> Option<(Operator, u8)> {
    Some(match symbol {
        "||" => (Operator::Or, 1),
        "&&" => (Operator::And, 2),
        "==" => (Operator::Equal, 3),
        "!=" => (Operator::NotEqual, 3),
        "in" => (Operator::In, 3),
        "<" => (Operator::Less, ORDERING),
        "<=" => (Operator::LessOrEqual, ORDERING),
        ">" => (Operator::Greater, ORDERING),
        ">=" => (Operator::GreaterOrEqual, ORDERING),
        "+" => (Operator::Add, 5),
        "-" => (Operator::Subtract, 5),
        "*" => (Operator::Multiply, 6),
        "/" => (Operator::Divide, 6),
        "%" => (Operator::Remainder, 6),
        _ => return None,
    })
}

pub(super) fn parse(text: &str) -> Result<Expr, Mistake> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0, names: Vec::new() };
    let root = parser.expression()?;
    if !parser.peek().text.is_empty() {
        return Err(parser
            .expected("an operator")
            .help("the logical operators are `&&`, `||` and `!`".to_owned()));
    }
    Ok(Expr { root, names: parser.names })
}

fn too_deep(span: Range<usize>) -> Mistake {
    Mistake::new(
        span,
        format!("the expression is deeper than the limit of {MAX_DEPTH} operators or brackets"),
    )
    .help("for many alternatives, use `in [...]`".to_owned())
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    names: Vec<(String, Range<usize>)>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn accept(&mut self, symbol: &str) -> bool {
        let found = self.peek().text == symbol;
        self.next += usize::from(found);
        found
    }

    fn require(&mut self, symbol: &str) -> Result<(), Mistake> {
        if self.accept(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> Mistake {
        let Token { text, span, .. } = self.peek();
        let found = if text.is_empty() { "the end".into() } else { format!("`{text}`") };
        Mistake::new(span.clone(), format!("expected {what}, found {found}"))
    }

    fn apply(&self, start: usize, operator: Operator, operands: Vec<Node>) -> Result<Node, Mistake> {
        let span = start..self.tokens[self.next - 1].span.end;
        let height = operands.iter().map(|operand| operand.height + 1).max().unwrap_or(0);
        if height > MAX_DEPTH {
            return Err(too_deep(span));
        }
        Ok(Node { span, height, kind: NodeKind::Apply(operator, operands) })
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<Node, Mistake>) -> Result<Node, Mistake> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.peek().span.clone()));
        }
        self.depth += 1;
        let node = parse(self);
        self.depth -= 1;
        node
    }

    fn expression(&mut self) -> Result<Node, Mistake> {
        let condition = self.binary(1)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.require(":")?;
        let otherwise = self.nested(Self::expression)?;
        self.apply(condition.span.start, Operator::Choose, vec![condition, then, otherwise])
    }

    fn binary(&mut self, lowest_precedence: u8) -> Result<Node, Mistake> {
        let start = self.peek().span.start;
        let mut left = self.operand()?;
        let mut previous = 0;
        while let Some((operator, precedence)) =
            infix(self.peek().text).filter(|(_, precedence)| *precedence >= lowest_precedence)
        {
            // C accepts `1 < N < 4` and makes it always true.
            if (previous, precedence) == (ORDERING, ORDERING) {
                return Err(Mistake::new(self.peek().span.clone(), "comparisons cannot be chained")
                    .help("join them with `&&`".to_owned()));
            }
            previous = precedence;
            self.next += 1;
            let mut operands = vec![left];
            if operator == Operator::In {
                self.require("[")?;
                operands.extend(self.list("]")?);
            } else {
                operands.push(self.binary(precedence + 1)?);
            }
            left = self.apply(start, operator, operands)?;
        }
        Ok(left)
    }

    fn list(&mut self, close: &str) -> Result<Vec<Node>, Mistake> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(self.nested(Self::expression)?);
            if !self.accept(",") {
                self.require(close)?;
                break;
            }
        }
        Ok(items)
    }

    fn operand(&mut self) -> Result<Node, Mistake> {
        let Token { text, span, literal } = self.peek().clone();
        if let Some(value) = literal {
            self.next += 1;
            Ok(Node { span, height: 0, kind: NodeKind::Literal(value) })
        } else if self.accept("(") {
            let inner = self.nested(Self::expression)?;
            self.require(")").map(|()| inner)
        } else if self.accept("!") {
            let inner = self.nested(Self::operand)?;
            self.apply(span.start, Operator::Not, vec![inner])
        } else if self.accept("-") {
            let operands = vec![
                Node { span: span.clone(), height: 0, kind: NodeKind::Literal(0.into()) },
                self.nested(Self::operand)?,
            ];
            self.apply(span.start, Operator::Subtract, operands)
        } else if text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            self.next += 1;
            if self.accept("(") { self.call(text, span) } else { Ok(self.name(text, span)) }
        } else {
            Err(self.expected("a name or a value"))
        }
    }

    fn call(&mut self, name: &str, span: Range<usize>) -> Result<Node, Mistake> {
        let Some(&(_, operator)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            return Err(Mistake::new(span, format!("there is no function `{name}`"))
                .help(suggest(name, FUNCTIONS.map(|(known, _)| known))));
        };
        let operands = self.list(")")?;
        if operands.len() != 2 {
            return Err(Mistake::new(span, format!("`{name}` takes two arguments")));
        }
        self.apply(span.start, operator, operands)
    }

    fn name(&mut self, name: &str, span: Range<usize>) -> Node {
        let index = self.names.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.names.push((name.into(), span.clone()));
            self.names.len() - 1
        });
        Node { span, height: 0, kind: NodeKind::Name(index) }
    }
}
