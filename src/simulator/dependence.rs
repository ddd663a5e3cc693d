//! Tells which instructions do the same whatever a shader's inputs hold.
//!
//! It errs towards "depends", so that what made-up inputs show about the others is true of real inputs too.

use std::collections::{BTreeMap, BTreeSet};

use ::spirv::{BuiltIn, Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::block_order::structured_order;
use crate::spirv::analysis::{ControlFlow, Uses};
use crate::spirv::ir::{Function, Id, Instruction, InstructionHandle, Module, NO_ID, Operand};

pub(super) struct Dependence<'a> {
    module: &'a Module,
    uses: Uses,
    /// The values that may depend on an input. For a pointer, that is where it points.
    values: FxHashSet<Id>,
    /// The variables whose contents may.
    contents: FxHashSet<Id>,
    /// The variables of which it depends on an input whether or where they are written.
    uncertain: FxHashSet<Id>,
    /// The labels of the blocks, and the functions, of which it depends on an input who runs them or how often.
    controlled: FxHashSet<Id>,
    /// The variables that each pointer may point into.
    roots: FxHashMap<Id, Vec<Id>>,
    block_of: BTreeMap<InstructionHandle, Id>,
    functions: FxHashMap<Id, &'a Function>,
}

impl<'a> Dependence<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let mut this = Self {
            module,
            uses: Uses::new(module),
            values: FxHashSet::default(),
            contents: module.global_variables().filter(|variable| is_input(module, *variable)).collect(),
            uncertain: FxHashSet::default(),
            controlled: FxHashSet::default(),
            roots: FxHashMap::default(),
            block_of: BTreeMap::new(),
            functions: module
                .functions()
                .map(|function| (module.instruction(function.definition).result, function))
                .collect(),
        };
        for instruction in module.all_instructions() {
            if instruction.op == Op::Variable {
                this.roots.insert(instruction.result, vec![instruction.result]);
            } else if matches!(
                instruction.op,
                Op::SpecConstant
                    | Op::SpecConstantTrue
                    | Op::SpecConstantFalse
                    | Op::SpecConstantOp
                    | Op::SpecConstantComposite
            ) {
                this.values.insert(instruction.result);
            }
        }
        let bodies: Vec<_> = module
            .functions()
            .filter(|function| !function.blocks.is_empty())
            .map(|function| Body::new(module, function))
            .collect();
        let mut facts = usize::MAX;
        while facts != this.fact_count() {
            facts = this.fact_count();
            for body in &bodies {
                this.visit_function(body);
            }
        }
        this
    }

    fn fact_count(&self) -> usize {
        let roots: usize = self.roots.values().map(Vec::len).sum();
        self.values.len() + self.contents.len() + self.uncertain.len() + self.controlled.len() + roots
    }

    fn visit_function(&mut self, body: &Body) {
        let module = self.module;
        let id = module.instruction(body.function.definition).result;
        for (rank, &position) in body.order.iter().enumerate() {
            let block = body.function.blocks[position];
            let label = module.label(block);
            if self.controlled.contains(&id) {
                self.controlled.insert(label);
            }
            for instruction in module.list(&module[block].body) {
                self.block_of.insert(instruction.handle, label);
                self.visit(instruction, id, self.controlled.contains(&label));
                if let (Op::BranchConditional | Op::Switch, &[selector, ..]) = instruction.parts()
                    && self.values.contains(&selector)
                    && self.values.insert(label)
                {
                    for inner in body.until_lanes_meet(rank) {
                        self.controlled.insert(module.label(body.function.blocks[body.order[inner]]));
                    }
                }
            }
        }
    }

    /// A label counts among the dependent values if its block's branch is one, so a phi that names it is too.
    fn visit(&mut self, instruction: Instruction, function: Id, is_controlled: bool) {
        let is_source =
            |id| self.values.contains(&id) || instruction.op == Op::Phi && self.controlled.contains(&id);
        let mut depends = is_controlled || self.module.ids(instruction).any(is_source);
        match instruction.parts() {
            (
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject | Op::ImageTexelPointer,
                &[base, ..],
            ) => {
                self.add_roots(instruction.result, base);
            }
            (Op::Load, &[pointer, ..]) if self.is_handle(instruction.ty) => {
                self.add_roots(instruction.result, pointer)
            }
            (Op::Load, &[pointer, ..]) => depends |= self.reads_input(pointer),
            (Op::FunctionCall, &[callee, ref arguments @ ..]) => {
                let parameters = self.functions.get(&callee).map_or(&[][..], |callee| &callee.parameters);
                let parameters =
                    self.module.list(parameters).filter(|parameter| parameter.op == Op::FunctionParameter);
                for (parameter, &argument) in parameters.zip(arguments) {
                    self.add_roots(parameter.result, argument);
                    if self.values.contains(&argument) {
                        self.values.insert(parameter.result);
                    }
                }
                if is_controlled {
                    self.controlled.insert(callee);
                }
            }
            // The function's own id stands for its result, and each call names it.
            (Op::ReturnValue, _) if depends => drop(self.values.insert(function)),
            // Which pixels go on then depends on an input, in the callers too.
            (Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation, _) if depends => {
                self.controlled.extend(self.functions.keys());
            }
            (op, &[target, ..]) if writes(op) => {
                let is_uncertain = is_controlled || self.values.contains(&target);
                // A pointer that is kept in a variable may lead anywhere.
                let keeps_handle = op == Op::Store && self.is_handle(self.module.pointee(target));
                depends |= op != Op::Store && self.reads_input(target);
                for root in self.roots.get(&target).cloned().unwrap_or_default() {
                    if depends {
                        self.contents.insert(root);
                    }
                    if is_uncertain {
                        self.uncertain.insert(root);
                    }
                    if keeps_handle {
                        self.values.insert(root);
                    }
                }
            }
            (op, &[first, ..]) => {
                depends |= op == Op::ArrayLength || self.is_handle(self.module.type_of(first))
            }
            _ => {}
        }
        if depends && instruction.result != NO_ID && instruction.op != Op::Variable {
            self.values.insert(instruction.result);
        }
    }

    fn is_handle(&self, ty: Id) -> bool {
        matches!(self.module.parts_of(ty).0, Op::TypePointer | Op::TypeImage | Op::TypeSampledImage)
    }

    fn add_roots(&mut self, pointer: Id, base: Id) {
        for root in self.roots.get(&base).cloned().unwrap_or_default() {
            let known = self.roots.entry(pointer).or_default();
            if !known.contains(&root) {
                known.push(root);
            }
        }
    }

    fn roots_of(&self, pointer: Id) -> &[Id] {
        self.roots.get(&pointer).map_or(&[], Vec::as_slice)
    }

    fn reads_input(&self, pointer: Id) -> bool {
        self.roots_of(pointer).iter().any(|root| self.contents.contains(root))
    }

    /// Whether the same threads come to the instruction, as often, for every input.
    pub(super) fn always_runs(&self, instruction: Instruction) -> bool {
        // A loop is named by the label of its header.
        let block = self.block_of.get(&instruction.handle).unwrap_or(&instruction.result);
        !self.controlled.contains(block)
    }

    /// Whether an access also goes to the same place for every input.
    pub(super) fn is_fixed_access(&self, instruction: Instruction) -> bool {
        let value = match instruction.op {
            Op::ImageWrite => Some(2),
            op if writes(op) => {
                return self.always_runs(instruction) && !self.values.contains(&instruction.operands[0]);
            }
            _ => None,
        };
        let mut address =
            self.module.classify(instruction).enumerate().filter(|(index, _)| Some(*index) != value);
        self.always_runs(instruction)
            && !address.any(|(_, operand)| matches!(operand, Operand::Id(id) if self.values.contains(&id)))
    }

    /// Whether every barrier and fence runs for every input, or for none.
    pub(super) fn has_fixed_barriers(&self) -> bool {
        let mut barriers = self
            .module
            .code()
            .filter(|instruction| matches!(instruction.op, Op::ControlBarrier | Op::MemoryBarrier));
        barriers.all(|barrier| self.always_runs(barrier))
    }

    /// Whether an undefined value from `source` has a way to `sink` that no input can close.
    pub(super) fn always_flows(&self, source: Instruction, sink: Instruction) -> bool {
        let reads_certain = |reader: Instruction| {
            self.is_fixed_access(reader)
                && self.roots_of(reader.operands[0]).iter().all(|root| !self.uncertain.contains(root))
        };
        let is_read = source.op == Op::Load || writes(source.op) || source.op == Op::ImageRead;
        if is_read && !reads_certain(source)
            || self.uncertain.contains(&source.result)
            || !self.always_runs(source)
        {
            return false;
        }
        let (mut pending, mut seen) = (vec![source], BTreeSet::new());
        while let Some(carrier) = pending.pop() {
            if carrier.handle == sink.handle {
                return true;
            }
            let mut carried = vec![carrier.result];
            if writes(carrier.op) {
                let roots =
                    self.roots_of(carrier.operands[0]).iter().filter(|root| !self.uncertain.contains(root));
                // An output of the stage is checked at the end, which is named by the entry point.
                if sink.op == Op::EntryPoint
                    && roots
                        .clone()
                        .any(|root| self.module.storage_class(*root) == Some(StorageClass::Output))
                {
                    return true;
                }
                carried.extend(roots);
            }
            for user in carried.into_iter().filter(|id| *id != NO_ID).flat_map(|id| self.uses.users(id)) {
                let user = self.module.instruction(user);
                if self.block_of.contains_key(&user.handle)
                    && !self.may_drop_a_value(user)
                    && seen.insert(user.handle)
                {
                    pending.push(user);
                }
            }
        }
        false
    }

    fn may_drop_a_value(&self, user: Instruction) -> bool {
        let depends = |id: &Id| self.values.contains(id);
        !self.always_runs(user)
            || match user.parts() {
                (Op::Phi, pairs) => pairs
                    .iter()
                    .skip(1)
                    .step_by(2)
                    .any(|label| depends(label) || self.controlled.contains(label)),
                (Op::Select, [test, ..]) => depends(test),
                (Op::Load, _) => !self.is_fixed_access(user),
                (Op::LogicalAnd | Op::LogicalOr | Op::BitwiseAnd | Op::IMul, operands) => {
                    operands.iter().any(depends)
                }
                _ => false,
            }
    }
}

fn writes(op: Op) -> bool {
    use Op::*;
    matches!(op, Store | CopyMemory | AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT)
        || (AtomicLoad as u32..=AtomicXor as u32).contains(&(op as u32))
}

/// A thread's own numbers are no input. The group's is, because the host chooses how many there are; but
/// made-up runs use the first group, which every dispatch has.
fn is_input(module: &Module, variable: Id) -> bool {
    use BuiltIn::*;
    match module.storage_class(variable) {
        Some(StorageClass::Workgroup | StorageClass::Private | StorageClass::Output) => false,
        Some(StorageClass::Input) => !matches!(
            module.decoration(variable, Decoration::BuiltIn).and_then(BuiltIn::from_u32),
            Some(
                GlobalInvocationId
                    | LocalInvocationId
                    | LocalInvocationIndex
                    | WorkgroupId
                    | SubgroupSize
                    | SubgroupLocalInvocationId
            )
        ),
        _ => true,
    }
}

/// A function's blocks, by their ranks in the structured order.
struct Body<'a> {
    function: &'a Function,
    order: Vec<usize>,
    /// For each rank, the ranks of the successors. A block that returns has one past the last.
    successors: Vec<Vec<usize>>,
}

impl<'a> Body<'a> {
    fn new(module: &Module, function: &'a Function) -> Self {
        let graph = ControlFlow::new(module, function);
        let order = structured_order(module, function, &graph);
        let mut ranks = vec![0; graph.block_count()];
        for (rank, &position) in order.iter().enumerate() {
            ranks[position] = rank;
        }
        let successors = order.iter().map(|&position| match graph.successors(position) {
            [] => vec![order.len()],
            positions => positions.iter().map(|successor| ranks[*successor]).collect(),
        });
        Self { function, successors: successors.collect(), order }
    }

    /// The blocks that lanes which part at this one may run before they are all together again.
    fn until_lanes_meet(&self, branch: usize) -> Vec<usize> {
        let mut waiting: BTreeSet<usize> = self.successors[branch].iter().copied().collect();
        let mut blocks = FxHashSet::default();
        while waiting.len() > 1
            && let Some(earliest) = waiting.pop_first()
        {
            if blocks.insert(earliest) {
                waiting.extend(&self.successors[earliest]);
            }
        }
        blocks.into_iter().collect()
    }
}
