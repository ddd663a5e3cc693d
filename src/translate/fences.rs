//! WGSL and Metal have only barriers that all threads wait at, so all must reach one that only orders memory.

use std::collections::HashSet;

use naga::{Block, Function, Handle, Module, Span, Statement};

use super::{NagaShader, Unsupported};

/// What may happen in a block.
#[derive(Clone, Copy, Default)]
struct Effects {
    breaks: bool,
    returns: bool,
    fences: bool,
}

pub(super) fn refuse_conditional(shader: &NagaShader) -> Result<(), Unsupported> {
    check_module(&shader.module).map_err(|span| {
        let refusal = Unsupported::new(
            "a memory barrier without `WithGroupSync` that not every thread is sure to reach",
            "move it out of the branch or the loop, and before any `return`",
        );
        refusal.at(shader.lowered.line_of_span(span))
    })
}

/// The error is the span of a conditional fence, or of a conditional call to a function that has a fence.
fn check_module(module: &Module) -> Result<(), Span> {
    let mut fencing_functions = HashSet::new();
    // naga puts each function before its callers.
    for (handle, function) in module.functions.iter() {
        if check_block(&function.body, false, &fencing_functions)?.fences {
            fencing_functions.insert(handle);
        }
    }
    for entry in &module.entry_points {
        check_block(&entry.function.body, false, &fencing_functions)?;
    }
    Ok(())
}

fn check_block(
    block: &Block,
    is_conditional: bool,
    fencing_functions: &HashSet<Handle<Function>>,
) -> Result<Effects, Span> {
    let mut effects = Effects::default();
    for (statement, span) in block.span_iter() {
        let is_conditional = is_conditional || effects.breaks || effects.returns;
        let is_fence = matches!(statement, Statement::MemoryBarrier(_))
            || matches!(statement, Statement::Call { function, .. } if fencing_functions.contains(function));
        if is_fence && is_conditional {
            return Err(*span);
        }
        effects.fences |= is_fence;
        effects.breaks |= matches!(statement, Statement::Break);
        effects.returns |= matches!(statement, Statement::Return { .. });
        let (inner, ends_breaks) = match statement {
            Statement::Block(inner) => (vec![inner], false),
            Statement::If { accept, reject, .. } => (vec![accept, reject], false),
            Statement::Loop { body, continuing, .. } => (vec![body, continuing], true),
            Statement::Switch { cases, .. } => (cases.iter().map(|case| &case.body).collect(), true),
            _ => continue,
        };
        // DXC wraps a function that has several returns in a switch of one case, which is no branch.
        for block in &inner {
            let Effects { breaks, returns, fences } =
                check_block(block, is_conditional || inner.len() > 1, fencing_functions)?;
            effects.breaks |= breaks && !ends_breaks;
            effects.returns |= returns;
            effects.fences |= fences;
        }
    }
    Ok(effects)
}
