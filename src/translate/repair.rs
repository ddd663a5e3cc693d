//! Repairs to naga's own form of a module, for what no rewriting of the SPIR-V can reach.

use std::collections::HashMap;

use ::spirv::Op;
use naga::{
    AtomicFunction, BinaryOperator, Block, Expression, Function, Handle, ImageClass, ImageQuery,
    LocalVariable, Module, PredeclaredType, Range, Span, Statement, StorageAccess, TypeInner,
};

use super::lower::TextureAtomics;
use super::naga_ir::{resource_type, visit_mut};
use super::refusal::{Unsupported, in_naga};

pub(super) fn repair(module: &mut Module, texture_atomics: &TextureAtomics) -> Result<(), Unsupported> {
    let mut functions = module.functions.take();
    for (_, function) in functions.iter_mut() {
        let mut body = std::mem::take(&mut function.body);
        let atomic = function.name.as_ref().and_then(|name| texture_atomics.get(name));
        visit_mut(&mut body, &mut |statement| {
            end_cases(statement);
            retry_weak_exchange(statement, function, module);
            if let Some(&op) = atomic {
                restore_texture_atomic(statement, op, function, module);
            }
        });
        function.body = body;
        restore_layer_queries(function, module);
    }
    module.functions = functions;
    declare_result_types(module)?;
    unwrap_compute_entry(module);
    Ok(())
}

/// naga has types of its own for the results of `modf` and `frexp`, and forgets to declare them.
fn declare_result_types(module: &mut Module) -> Result<(), Unsupported> {
    let own_type = |(_, ty): (_, &naga::Type)| {
        let TypeInner::Struct { members, .. } = &ty.inner else { return None };
        let (size, scalar) = module.types[members.first()?.ty].inner.vector_size_and_scalar()?;
        match ty.name.as_deref()? {
            "ModfStructType" => Some(PredeclaredType::ModfResult { size, scalar }),
            "FrexpStructType" => Some(PredeclaredType::FrexpResult { size, scalar }),
            _ => None,
        }
    };
    for ty in module.types.iter().filter_map(own_type).collect::<Vec<_>>() {
        in_naga(|| module.generate_predeclared_type(ty))?;
    }
    Ok(())
}

/// No case falls through after lowering, but naga thinks so of one that ends in an `if`.
fn end_cases(statement: &mut Statement) {
    if let Statement::Switch { cases, .. } = statement {
        for case in cases {
            case.fall_through &= case.body.is_empty();
        }
    }
}

/// WGSL's and Metal's compare-exchange may fail for no reason, which HLSL would take for success.
fn retry_weak_exchange(statement: &mut Statement, function: &mut Function, module: &Module) {
    let Statement::Atomic {
        fun: AtomicFunction::Exchange { compare: Some(expected) },
        result: Some(result),
        ..
    } = statement
    else {
        return;
    };
    let (expected, original) = (*expected, *result);
    let Expression::AtomicResult { ty, .. } = function.expressions[original] else { return };
    let TypeInner::Struct { members, .. } = &module.types[ty].inner else { return };
    let local = function.local_variables.append(
        LocalVariable { name: Some("old_value".into()), ty: members[0].ty, init: None },
        Span::UNDEFINED,
    );
    // The one user of the result now reads the variable, whose expression takes the result's place.
    for (_, expression) in function.expressions.iter_mut() {
        if matches!(expression, Expression::AccessIndex { base, .. } if *base == original) {
            *expression = Expression::Load { pointer: original };
        }
    }
    let attempt = std::mem::replace(&mut function.expressions[original], Expression::LocalVariable(local));
    let mut add = |expression| function.expressions.append(expression, Span::UNDEFINED);
    *result = add(attempt);
    let [old, exchanged] = [0, 1].map(|index| add(Expression::AccessIndex { base: *result, index }));
    let differs = add(Expression::Binary { op: BinaryOperator::NotEqual, left: old, right: expected });
    let is_done = add(Expression::Binary { op: BinaryOperator::LogicalOr, left: exchanged, right: differs });
    let body = vec![
        statement.clone(),
        Statement::Emit(Range::new_from_bounds(old, is_done)),
        Statement::Store { pointer: original, value: old },
        Statement::If { condition: is_done, accept: vec![Statement::Break].into(), reject: Block::new() },
    ];
    *statement = Statement::Loop { body: body.into(), continuing: Block::new(), break_if: None };
}

/// The lowering spells an atomic on a texture as a write, in a function of its own.
fn restore_texture_atomic(statement: &mut Statement, op: Op, function: &Function, module: &mut Module) {
    let Statement::ImageStore { image, coordinate, array_index, value } = *statement else { return };
    let fun = match op {
        Op::AtomicIAdd => AtomicFunction::Add,
        Op::AtomicISub => AtomicFunction::Subtract,
        Op::AtomicSMin | Op::AtomicUMin => AtomicFunction::Min,
        Op::AtomicSMax | Op::AtomicUMax => AtomicFunction::Max,
        Op::AtomicAnd => AtomicFunction::And,
        Op::AtomicOr => AtomicFunction::InclusiveOr,
        Op::AtomicXor => AtomicFunction::ExclusiveOr,
        _ => return,
    };
    let (&Expression::Splat { value, .. }, &Expression::GlobalVariable(texture)) =
        (&function.expressions[value], &function.expressions[image])
    else {
        return;
    };
    *statement = Statement::ImageAtomic { image, coordinate, array_index, fun, value };
    let mut ty = module.types[module.global_variables[texture].ty].clone();
    if let TypeInner::Image { class: ImageClass::Storage { access, .. }, .. } = &mut ty.inner {
        *access |= StorageAccess::ATOMIC;
    }
    module.global_variables[texture].ty = module.types.insert(ty, Span::UNDEFINED);
}

/// The lowering asks an array of layers for its samples, since naga reads no query for layers.
fn restore_layer_queries(function: &mut Function, module: &Module) {
    let is_layered = |function: &Function, image| {
        let Some(variable) = root_variable(function, image) else { return false };
        matches!(resource_type(module, variable), TypeInner::Image { arrayed: true, class, .. } if !class.is_multisampled())
    };
    let queries = function.expressions.iter().filter_map(|(handle, expression)| match *expression {
        Expression::ImageQuery { image, query: ImageQuery::NumSamples } if is_layered(function, image) => {
            Some((handle, image))
        }
        _ => None,
    });
    for (handle, image) in queries.collect::<Vec<_>>() {
        function.expressions[handle] = Expression::ImageQuery { image, query: ImageQuery::NumLayers };
    }
}

/// The global variable that a pointer leads into.
fn root_variable(function: &Function, pointer: Handle<Expression>) -> Option<Handle<naga::GlobalVariable>> {
    match function.expressions[pointer] {
        Expression::GlobalVariable(variable) => Some(variable),
        Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
            root_variable(function, base)
        }
        _ => None,
    }
}

/// naga passes a group's id through a private variable. Browsers then take it to differ between threads,
/// and refuse a barrier under a condition on it. This makes the inputs arguments of the code itself.
fn unwrap_compute_entry(module: &mut Module) {
    let [entry] = &mut module.entry_points[..] else { return };
    let wrapper = &entry.function;
    let Some(&Statement::Call { function: inner, .. }) =
        wrapper.body.iter().find(|statement| matches!(statement, Statement::Call { .. }))
    else {
        return;
    };
    let stored = wrapper.body.iter().filter_map(|statement| match statement {
        Statement::Store { pointer, .. } => root_variable(wrapper, *pointer),
        _ => None,
    });
    let arguments: HashMap<_, u32> = stored.zip(0..).collect();
    let loads_of_inputs = |function: &Function| {
        let mut loads = Vec::new();
        for (load, expression) in function.expressions.iter() {
            if let Expression::Load { pointer } = *expression
                && let Some(input) =
                    root_variable(function, pointer).filter(|input| arguments.contains_key(input))
            {
                loads.push((load, pointer, input));
            }
        }
        loads
    };
    let is_shared = module
        .functions
        .iter()
        .any(|(handle, function)| handle != inner && !loads_of_inputs(function).is_empty());
    if entry.stage != naga::ShaderStage::Compute || is_shared {
        return;
    }
    let mut function = std::mem::take(&mut module.functions[inner]);
    for (load, pointer, input) in loads_of_inputs(&function) {
        let target =
            module.types[module.global_variables[input].ty].inner.scalar().unwrap_or(naga::Scalar::U32);
        function.expressions[load] = Expression::As { expr: pointer, target };
    }
    for (_, expression) in function.expressions.iter_mut() {
        if let Expression::GlobalVariable(variable) = expression
            && let Some(argument) = arguments.get(variable)
        {
            *expression = Expression::FunctionArgument(*argument);
        }
    }
    function.arguments = std::mem::take(&mut entry.function.arguments);
    entry.function = function;
}
