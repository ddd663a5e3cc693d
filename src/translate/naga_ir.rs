//! Finds things in naga's own form of a module.

use naga::{Block, GlobalVariable, Handle, Module, Statement, TypeInner};

/// The type of a resource, or of each element if the variable is an array of resources.
pub(super) fn resource_type(module: &Module, variable: Handle<GlobalVariable>) -> &TypeInner {
    match &module.types[module.global_variables[variable].ty].inner {
        TypeInner::BindingArray { base, .. } => &module.types[*base].inner,
        single => single,
    }
}

/// The blocks that a statement holds, in the order of the code.
pub(super) fn inner_blocks_mut(statement: &mut Statement) -> Vec<&mut Block> {
    match statement {
        Statement::Block(inner) => vec![inner],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        Statement::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
        _ => Vec::new(),
    }
}

/// Calls `change` on every statement, after the statements inside it.
pub(super) fn visit_mut(block: &mut Block, change: &mut impl FnMut(&mut Statement)) {
    for statement in block.iter_mut() {
        for inner in inner_blocks_mut(statement) {
            visit_mut(inner, change);
        }
        change(statement);
    }
}
