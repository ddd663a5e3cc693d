//! WGSL and Metal have only barriers that all threads wait at, so all must reach one that only orders memory.

use std::collections::HashSet;

use naga::{Block, Function, Handle, Module, Statement};

use crate::translate::lower::{Unsupported, refuse};

/// What may happen in a block.
#[derive(Clone, Copy, Default)]
struct Effects {
    breaks: bool,
    returns: bool,
    fences: bool,
}

pub(super) fn refuse_conditional(module: &Module) -> Result<(), Unsupported> {
    let mut fencing = HashSet::new();
    // naga puts each function before its callers.
    for (handle, function) in module.functions.iter() {
        if check(&function.body, false, &fencing)?.fences {
            fencing.insert(handle);
        }
    }
    module.entry_points.iter().try_for_each(|entry| check(&entry.function.body, false, &fencing).map(drop))
}

fn check(
    block: &Block,
    is_conditional: bool,
    fencing: &HashSet<Handle<Function>>,
) -> Result<Effects, Unsupported> {
    let mut effects = Effects::default();
    for statement in block {
        let is_conditional = is_conditional || effects.breaks || effects.returns;
        let is_fence = matches!(statement, Statement::MemoryBarrier(_))
            || matches!(statement, Statement::Call { function, .. } if fencing.contains(function));
        if is_fence && is_conditional {
            return refuse("a memory barrier without `WithGroupSync` that not every thread is sure to reach");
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
                check(block, is_conditional || inner.len() > 1, fencing)?;
            effects.breaks |= breaks && !ends_breaks;
            effects.returns |= returns;
            effects.fences |= fences;
        }
    }
    Ok(effects)
}
