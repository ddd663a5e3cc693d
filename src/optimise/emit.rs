//! Writes what is used of each function's tree as SPIR-V blocks.

use ::spirv::{Op, SelectionControl};
use rustc_hash::FxHashMap;

use super::code::NewCode;
use super::input::ValueHints;
use super::liveness::Liveness;
use super::tree::{Arm, Construct, Form, InlinedFunction, JoinEdge, JoinIndex, Statement};
use crate::spirv::ir::{Block, Id, InstructionHandle, Module, NO_ID, NumberType};

/// Gives the module with its new functions in the place of the front end's.
pub(super) fn emit(code: NewCode, functions: &[InlinedFunction], liveness: &mut Liveness) -> Module {
    let mut emitter = Emitter {
        labels: vec![NO_ID; code.joins.len()],
        parents: code
            .joins
            .iter()
            .map(|join| if join.phis.is_empty() { Vec::new() } else { vec![NO_ID; join.edge_count] })
            .collect(),
        code,
        liveness,
        blocks: Vec::new(),
        label: NO_ID,
        phis: Vec::new(),
        loop_merge: None,
        break_target: None,
        is_in_step: false,
        sampled_images: FxHashMap::default(),
        operands: Vec::new(),
    };
    emitter.code.module.remove_functions();
    for function in functions {
        emitter.emit_function(function);
    }
    emitter.code.module
}

struct Emitter<'a> {
    code: NewCode<'a>,
    liveness: &'a mut Liveness,
    /// The label of each join, once something has named it.
    labels: Vec<Id>,
    /// For each join that has phis, the label of the block that each edge comes from.
    parents: Vec<Vec<Id>>,
    blocks: Vec<Block>,
    /// The label of the last of those.
    label: Id,
    /// The phis that still lack their labels.
    phis: Vec<(InstructionHandle, JoinIndex)>,
    /// The operands of the `OpLoopMerge` that the current block must end with.
    loop_merge: Option<Vec<u32>>,
    /// The merge of the innermost loop or switch around the current block.
    break_target: Option<JoinIndex>,
    /// Whether the current block is in the step of a loop.
    is_in_step: bool,
    /// The current block's own copy of each `OpSampledImage` that it uses.
    sampled_images: FxHashMap<Id, Id>,
    operands: Vec<u32>,
}

impl Emitter<'_> {
    fn emit_function(&mut self, function: &InlinedFunction) {
        self.start_new_block();
        for &variable in &function.variables {
            if let Some(definition) = self.code.module.definition(variable) {
                self.emit_instruction(definition.handle);
            }
        }
        self.emit_statements(&function.statements);
        for (phi, join) in std::mem::take(&mut self.phis) {
            let instruction = self.code.module.instruction(phi);
            let (ty, values) = (instruction.ty, instruction.operands.to_vec());
            let mut operands = Vec::new();
            for edge in 0..self.parents[join].len() {
                // An edge from a block that nothing reaches brings no value.
                let value = match values.get(edge) {
                    Some(&value) => self.operand(value),
                    None => self.undefined(ty),
                };
                operands.extend([value, self.parents[join][edge]]);
            }
            self.code.module.replace(phi, Op::Phi, &operands);
        }
        self.code.module.add_function(function.definition, std::mem::take(&mut self.blocks));
    }

    fn label_of(&mut self, join: JoinIndex) -> Id {
        if self.labels[join] == NO_ID {
            self.labels[join] = self.code.module.new_id();
        }
        self.labels[join]
    }

    fn start_block(&mut self, label: Id) {
        self.blocks
            .push(Block { label: self.code.module.create(Op::Label, NO_ID, label, &[]), body: Vec::new() });
        self.label = label;
        self.sampled_images.clear();
    }

    fn start_new_block(&mut self) {
        let label = self.code.module.new_id();
        self.start_block(label);
    }

    fn start_join(&mut self, join: JoinIndex) {
        let label = self.label_of(join);
        self.start_block(label);
        for phi in self.used_phis(join) {
            self.phis.push((phi, join));
            self.push(phi);
        }
    }

    fn used_phis(&self, join: JoinIndex) -> Vec<InstructionHandle> {
        let phis = self.code.joins[join].phis.iter().filter_map(|phi| self.code.module.definition(*phi));
        phis.map(|phi| phi.handle).filter(|phi| self.liveness.is_used(*phi)).collect()
    }

    /// Notes that an edge leaves the current block, and gives the label that it leads to.
    fn leave_by(&mut self, edge: JoinEdge) -> Id {
        if let Some(parent) = self.parents[edge.join].get_mut(edge.index) {
            *parent = self.label;
        }
        self.label_of(edge.join)
    }

    /// Adds an instruction to the current block, and its decorations to the module.
    fn push(&mut self, instruction: InstructionHandle) {
        let result = self.code.module.instruction(instruction).result;
        self.decorate(result, self.code.hints(result));
        if let Some(block) = self.blocks.last_mut() {
            block.body.push(instruction);
        }
    }

    fn decorate(&mut self, id: Id, hints: ValueHints) {
        for (hint, decoration) in ValueHints::ALL {
            if hints.has(hint) {
                self.code.module.append(Op::Decorate, &[id, decoration as u32]);
            }
        }
    }

    fn add(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let result = if ty == NO_ID { NO_ID } else { self.code.module.new_id() };
        let instruction = self.code.module.create(op, ty, result, operands);
        self.push(instruction);
        result
    }

    fn branch(&mut self, op: Op, operands: &[u32]) {
        if let Some(merge) = self.loop_merge.take() {
            self.add(Op::LoopMerge, NO_ID, &merge);
        }
        self.add(op, NO_ID, operands);
    }

    /// A loop's header can end only in a plain or a conditional branch.
    fn leave_loop_header(&mut self) {
        if self.loop_merge.is_some() {
            let next = self.code.module.new_id();
            self.branch(Op::Branch, &[next]);
            self.start_block(next);
        }
    }

    fn undefined(&mut self, ty: Id) -> Id {
        let undefined = self.code.undefined(ty);
        self.liveness.keep_global(&self.code.module, undefined);
        undefined
    }

    /// What a used instruction has in the place of an operand.
    fn operand(&mut self, id: Id) -> Id {
        let id = self.code.resolve(id);
        let Some(definition) = self.code.module.definition(id) else { return id };
        let ty = definition.ty;
        if !self.liveness.is_used(definition.handle) {
            // The operand gives only components that nothing uses.
            return self.undefined(ty);
        }
        // SPIR-V demands that a sampled image is made in the block that uses it.
        let (Op::SampledImage, &[image, sampler]) = definition.parts() else { return id };
        if let Some(&copy) = self.sampled_images.get(&id) {
            return copy;
        }
        let copy = self.add(Op::SampledImage, ty, &[self.code.resolve(image), self.code.resolve(sampler)]);
        self.decorate(copy, self.code.hints(id));
        self.sampled_images.insert(id, copy);
        copy
    }

    fn emit_instruction(&mut self, handle: InstructionHandle) {
        let instruction = self.code.module.instruction(handle);
        if !self.liveness.is_used(handle) || instruction.op == Op::SampledImage {
            return;
        }
        let op = instruction.op;
        let mut operands = std::mem::take(&mut self.operands);
        operands.clear();
        operands.extend_from_slice(instruction.operands);
        for position in self.code.module.id_positions(instruction) {
            operands[position] = self.operand(operands[position]);
        }
        if operands != self.code.module.instruction(handle).operands {
            self.code.module.replace(handle, op, &operands);
        }
        self.operands = operands;
        self.push(handle);
    }

    fn emit_statements(&mut self, statements: &[Statement]) {
        let mut statements = statements.iter().peekable();
        while let Some(statement) = statements.next() {
            match *statement {
                Statement::Run(run) => {
                    for instruction in std::mem::take(&mut self.code.runs[run].instructions) {
                        self.emit_instruction(instruction);
                    }
                }
                Statement::Jump(edge) => {
                    let label = self.leave_by(edge);
                    self.branch(Op::Branch, &[label]);
                }
                Statement::JumpIf { condition, when, edge } => {
                    let following_jump = statements.next_if(|next| matches!(next, Statement::Jump(_)));
                    let next = match following_jump {
                        Some(Statement::Jump(other)) => self.leave_by(*other),
                        _ => self.code.module.new_id(),
                    };
                    let (condition, exit) = (self.operand(condition), self.leave_by(edge));
                    let [yes, no] = if when { [exit, next] } else { [next, exit] };
                    self.branch(Op::BranchConditional, &[condition, yes, no]);
                    if following_jump.is_none() {
                        self.start_block(next);
                    }
                }
                Statement::Stop(terminator) => {
                    self.leave_loop_header();
                    self.emit_instruction(terminator);
                }
                Statement::Construct(ref construct) if self.liveness.is_construct_used(construct) => {
                    self.emit_construct(construct);
                }
                Statement::Construct(_) => {}
            }
        }
    }

    /// The edge that an arm ends with, if that is all that is left of it and it leads to the merge.
    fn sole_jump(&self, arm: &Arm, merge: JoinIndex) -> Option<JoinEdge> {
        if self.code.joins[arm.join].edge_count > 1 {
            return None;
        }
        for statement in &arm.statements {
            match statement {
                Statement::Run(run)
                    if !self.code.runs[*run].instructions.iter().any(|next| self.liveness.is_used(*next)) => {
                }
                Statement::Construct(inner) if !self.liveness.is_construct_used(inner) => {}
                Statement::Jump(edge) if edge.join == merge => return Some(*edge),
                _ => break,
            }
        }
        None
    }

    fn emit_construct(&mut self, construct: &Construct) {
        let (merge, break_target, is_in_step) = (construct.merge, self.break_target, self.is_in_step);
        if !matches!(construct.form, Form::If { .. }) {
            self.break_target = Some(merge);
        }
        match &construct.form {
            Form::If { condition, arms } => {
                let condition = self.operand(*condition);
                let jumps = [self.sole_jump(&arms[0], merge), self.sole_jump(&arms[1], merge)];
                if jumps.iter().all(Option::is_some) && self.emit_selects(construct, condition) {
                    return;
                }
                let empty_arm = jumps.iter().rposition(Option::is_some);
                let labels = self.start_selection(construct, arms, empty_arm);
                self.branch(Op::BranchConditional, &[condition, labels[0], labels[1]]);
                self.emit_arms(arms, empty_arm);
            }
            Form::Switch { selector, default, cases, arms } => {
                let empty_arm = self.sole_jump(&arms[*default], merge).map(|_| *default);
                let selector = self.operand(*selector);
                let labels = self.start_selection(construct, arms, empty_arm);
                let mut operands = vec![selector, labels[*default]];
                for (literal, arm) in cases {
                    operands.extend(literal.iter().chain([&labels[*arm]]));
                }
                self.branch(Op::Switch, &operands);
                self.emit_arms(arms, empty_arm);
            }
            Form::Loop { body, continuing } => {
                let header = self.leave_by(JoinEdge { join: body.join, index: 0 });
                self.branch(Op::Branch, &[header]);
                self.start_join(body.join);
                let labels = [self.label_of(merge), self.label_of(continuing.join)];
                self.loop_merge = Some([&labels, &construct.control[..]].concat());
                self.emit_statements(&body.statements);
                self.is_in_step = true;
                self.start_join(continuing.join);
                self.emit_statements(&continuing.statements);
                if continuing.statements.is_empty() {
                    self.branch(Op::Branch, &[header]);
                }
            }
        }
        (self.break_target, self.is_in_step) = (break_target, is_in_step);
        self.start_join(merge);
        if self.code.joins[merge].edge_count == 0 {
            self.end_unreachable_block();
        }
    }

    /// In a loop's step, SPIR-V demands that even a block which nothing reaches leads on to the back edge.
    fn end_unreachable_block(&mut self) {
        let (true, Some(join)) = (self.is_in_step, self.break_target) else {
            return self.branch(Op::Unreachable, &[]);
        };
        self.parents[join].push(self.label);
        let label = self.label_of(join);
        self.branch(Op::Branch, &[label]);
    }

    /// Gives the label of each arm. The empty arm has the merge's, and gets no block.
    fn start_selection(&mut self, construct: &Construct, arms: &[Arm], empty_arm: Option<usize>) -> Vec<Id> {
        self.leave_loop_header();
        let mut labels = Vec::with_capacity(arms.len());
        for (index, arm) in arms.iter().enumerate() {
            let jump = if empty_arm == Some(index) { self.sole_jump(arm, construct.merge) } else { None };
            labels.push(self.leave_by(jump.unwrap_or(JoinEdge { join: arm.join, index: 0 })));
        }
        let merge = self.label_of(construct.merge);
        self.add(Op::SelectionMerge, NO_ID, &[merge, construct.control[0]]);
        labels
    }

    fn emit_arms(&mut self, arms: &[Arm], empty_arm: Option<usize>) {
        for (index, arm) in arms.iter().enumerate() {
            if empty_arm != Some(index) {
                self.start_join(arm.join);
                self.emit_statements(&arm.statements);
            }
        }
    }

    /// Writes an `if` that only chooses values as `OpSelect`s. Returns false if it has to stay a branch.
    fn emit_selects(&mut self, construct: &Construct, condition: Id) -> bool {
        let phis = self.used_phis(construct.merge);
        let module = &self.code.module;
        let types: Option<Vec<NumberType>> =
            module.list(&phis).map(|phi| module.number_type(phi.ty)).collect();
        let is_branch_wanted = construct.control[0] & SelectionControl::DONT_FLATTEN.bits() != 0;
        let (Some(types), false) = (types, is_branch_wanted) else { return false };
        // Before SPIR-V 1.4 a vector is chosen by a vector of conditions.
        let needs_vectors = module.version() < [1, 4];
        let mut conditions = FxHashMap::from_iter([(1, condition)]);
        for (phi, NumberType { len, .. }) in phis.into_iter().zip(types) {
            let len = if needs_vectors { len } else { 1 };
            let condition = *conditions.entry(len).or_insert_with(|| {
                let ty = self.code.module.intern_number_type(NumberType::BOOL.with_len(len));
                self.liveness.keep_global(&self.code.module, ty);
                self.add(Op::CompositeConstruct, ty, &vec![condition; len as usize])
            });
            let operands = [&[condition], self.code.module.instruction(phi).operands].concat();
            self.code.module.replace(phi, Op::Select, &operands);
            self.emit_instruction(phi);
        }
        true
    }
}
