//! Checks the structure that a pass must preserve, so that a wrong pass is caught where it ran.
//!
//! This is no validator: it knows nothing of the rules for types, or of Vulkan's.

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::{ControlFlow, Dominators};
use super::grammar::{is_block_terminator, op_name};
use super::ir::{Function, Id, Instruction, Module, NO_ID, Operand, Section};

/// The first thing that is wrong with a module.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Defect {
    #[error("%{0} is defined twice")]
    DefinedTwice(Id),
    #[error("Op{} uses %{id}, which nothing defines", op_name(*user))]
    Undefined { id: Id, user: Op },
    #[error("Op{} uses %{id} where its definition does not reach", op_name(*user))]
    OutOfScope { id: Id, user: Op },
    #[error("%{0} is used as a type, and is none")]
    NotAType(Id),
    #[error("the block %{0} does not end in its only terminator")]
    BadTerminator(Id),
    #[error("the phi %{0} does not name each predecessor of its block once")]
    BadPhi(Id),
}

/// A module with an unknown instruction always passes, since that may define an id or end a block.
pub fn verify(module: &Module) -> Result<(), Defect> {
    if module.all_instructions().any(|instruction| !module.is_known(instruction.handle)) {
        return Ok(());
    }
    verify_definitions(module)?;
    let globals = verify_globals(module)?;
    for function in module.functions() {
        FunctionVerifier::new(module, function, &globals).verify()?;
    }
    Ok(())
}

/// The operands that are certainly ids, and the type.
fn certain_ids<'a>(module: &'a Module, instruction: Instruction<'a>) -> impl Iterator<Item = Id> {
    let operands = module.classify(instruction).filter_map(|operand| match operand {
        Operand::Id(id) => Some(id),
        _ => None,
    });
    operands.chain(Some(instruction.ty).filter(|ty| *ty != NO_ID))
}

fn verify_definitions(module: &Module) -> Result<(), Defect> {
    let mut defined = FxHashSet::default();
    for instruction in module.all_instructions() {
        if instruction.result != NO_ID && !defined.insert(instruction.result) {
            return Err(Defect::DefinedTwice(instruction.result));
        }
    }
    for instruction in module.all_instructions() {
        if let Some(id) = certain_ids(module, instruction).find(|id| !defined.contains(id)) {
            return Err(Defect::Undefined { id, user: instruction.op });
        }
        if instruction.ty != NO_ID && !module.parts_of(instruction.ty).0.is_type() {
            return Err(Defect::NotAType(instruction.ty));
        }
    }
    Ok(())
}

/// Checks that globals are declared before they are used, and gives the ids that every function may use.
fn verify_globals(module: &Module) -> Result<FxHashSet<Id>, Defect> {
    let mut declared: FxHashSet<Id> =
        module.functions().map(|function| module.instruction(function.definition).result).collect();
    for section in Section::ALL {
        for instruction in module.section(section) {
            match instruction.op {
                Op::TypeForwardPointer => _ = declared.insert(instruction.operands[0]),
                // Debug information may refer to what follows it.
                Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
                user if section == Section::Globals => {
                    if let Some(id) = certain_ids(module, instruction).find(|id| !declared.contains(id)) {
                        return Err(Defect::OutOfScope { id, user });
                    }
                }
                _ => {}
            }
            declared.insert(instruction.result);
        }
    }
    Ok(declared)
}

/// A block's position in its function, and an instruction's position in that block.
type Position = (usize, usize);

struct FunctionVerifier<'a> {
    module: &'a Module,
    function: &'a Function,
    globals: &'a FxHashSet<Id>,
    graph: ControlFlow,
    dominators: Dominators,
    /// Where each of the function's values is first available.
    locals: FxHashMap<Id, Position>,
}

impl<'a> FunctionVerifier<'a> {
    fn new(module: &'a Module, function: &'a Function, globals: &'a FxHashSet<Id>) -> Self {
        let mut locals = FxHashMap::default();
        for parameter in module.list(&function.parameters) {
            locals.insert(parameter.result, (0, 0));
        }
        for (position, &block) in function.blocks.iter().enumerate() {
            for (index, instruction) in module.list(&module[block].body).enumerate() {
                locals.insert(instruction.result, (position, index + 1));
            }
        }
        let graph = ControlFlow::new(module, function);
        Self { module, function, globals, dominators: Dominators::new(&graph), graph, locals }
    }

    fn verify(&self) -> Result<(), Defect> {
        let module = self.module;
        for (position, &block) in self.function.blocks.iter().enumerate() {
            let body = &module[block].body;
            let mut from_terminator = module.list(body).skip_while(|next| !is_block_terminator(next.op));
            if from_terminator.next().is_none() || from_terminator.any(|later| later.op != Op::ExtInst) {
                return Err(Defect::BadTerminator(module.label(block)));
            }
            for (index, instruction) in module.list(body).enumerate() {
                if instruction.op == Op::Phi {
                    self.verify_phi(instruction, position)?;
                    continue;
                }
                for id in certain_ids(module, instruction) {
                    self.verify_use(id, instruction.op, (position, index))?;
                }
            }
        }
        Ok(())
    }

    /// A phi uses each value at the end of the predecessor that it comes from.
    fn verify_phi(&self, phi: Instruction, block: usize) -> Result<(), Defect> {
        let mut parents = Vec::new();
        for pair in phi.operands.chunks(2) {
            let parent = pair.get(1).and_then(|label| self.graph.position(*label));
            let parent = parent.ok_or(Defect::BadPhi(phi.result))?;
            self.verify_use(pair[0], Op::Phi, (parent, usize::MAX))?;
            parents.push(parent);
        }
        parents.sort_unstable();
        if parents == self.graph.predecessors(block) { Ok(()) } else { Err(Defect::BadPhi(phi.result)) }
    }

    fn verify_use(&self, id: Id, user: Op, (block, index): Position) -> Result<(), Defect> {
        let is_in_scope = match self.locals.get(&id) {
            Some(_) if !self.dominators.is_reachable(block) => true,
            Some(&(defining_block, available_from)) if defining_block == block => available_from <= index,
            Some(&(defining_block, _)) => self.dominators.dominates(defining_block, block),
            None => self.globals.contains(&id) || self.graph.position(id).is_some(),
        };
        if is_in_scope { Ok(()) } else { Err(Defect::OutOfScope { id, user }) }
    }
}
