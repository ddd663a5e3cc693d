//! Finds the code that one of naga's back ends fails on. Their errors carry no span.
//!
//! A back end is run again on the module cut off after some number of steps, where a step is a statement or an
//! emitted expression. The cause is the last step of the shortest module that still fails in the same way.

use naga::{Block, Expression, Function, Module, Range, Span, Statement};

use super::naga_ir::inner_blocks_mut;

/// `None` if the module fails with no code at all.
pub(super) fn first_failing_step(module: &Module, fails: impl Fn(&Module) -> bool) -> Option<Span> {
    let spans = cut_off(module, usize::MAX).1;
    let lengths: Vec<usize> = (0..spans.len()).collect();
    let shortest = lengths.partition_point(|steps| !fails(&cut_off(module, *steps).0));
    spans[..shortest].iter().rfind(|span| span.is_defined()).copied()
}

/// A copy of the module with at most `limit` steps, and the span of each step that it has.
fn cut_off(module: &Module, limit: usize) -> (Module, Vec<Span>) {
    let mut module = module.clone();
    let mut spans = Vec::new();
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    for function in functions.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function)) {
        let Function { body, expressions, .. } = function;
        Cutter { expressions, limit, spans: &mut spans }.cut(body);
    }
    (module, spans)
}

struct Cutter<'a> {
    expressions: &'a naga::Arena<Expression>,
    limit: usize,
    spans: &'a mut Vec<Span>,
}

impl Cutter<'_> {
    fn steps_left(&self) -> usize {
        self.limit - self.spans.len()
    }

    fn cut(&mut self, block: &mut Block) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            if self.steps_left() == 0 {
                return;
            }
            if let Statement::Emit(range) = &mut statement {
                let kept: Vec<_> = range.clone().take(self.steps_left()).collect();
                self.spans.extend(kept.iter().map(|expression| self.expressions.get_span(*expression)));
                if let Some((first, last)) = kept.first().zip(kept.last()) {
                    *range = Range::new_from_bounds(*first, *last);
                }
            } else {
                self.spans.push(span);
            }
            for inner in inner_blocks_mut(&mut statement) {
                self.cut(inner);
            }
            // The condition may be among what was cut off.
            if let Statement::Loop { break_if, .. } = &mut statement
                && self.steps_left() == 0
            {
                *break_if = None;
            }
            block.push(statement, span);
        }
    }
}
