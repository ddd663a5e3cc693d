//! Lowers functions, blocks, branches and barriers.

use ::spirv::{MemorySemantics, Op, Scope};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowered, Lowering, lacks};
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::block_order::structured_order;
use crate::simulator::step::{Edge, Ordered, Register, Site, Step, Switch};
use crate::spirv::analysis::ControlFlow;
use crate::spirv::eval::{low_bits, width};
use crate::spirv::ir::{Function, Id, Instruction, NO_ID};

/// The functions that the code calls, in the order in which they are lowered.
#[derive(Default)]
pub(super) struct Functions {
    indices: FxHashMap<Id, u32>,
    list: Vec<Signature>,
}

#[derive(Clone)]
struct Signature {
    body: Function,
    /// The registers of all parameters, one after the other.
    parameters: Vec<Register>,
    result: Vec<Register>,
}

/// What the branches of one function need to know.
struct Body<'a> {
    function: &'a Function,
    graph: ControlFlow,
    result: &'a [Register],
}

impl Lowering<'_> {
    pub(super) fn function_index(&mut self, id: Id) -> Lowered<u32> {
        if let Some(&index) = self.functions.indices.get(&id) {
            return Ok(index);
        }
        let module = self.module;
        let body = module.functions().find(|function| module.instruction(function.definition).result == id);
        let body = body.filter(|body| !body.blocks.is_empty()).ok_or(Malformed("a function is missing"))?;
        let mut parameters = Vec::new();
        for parameter in
            module.list(&body.parameters).filter(|parameter| parameter.op == Op::FunctionParameter)
        {
            parameters.extend(self.lasting_value(parameter)?);
        }
        let count = self.scalars(module.instruction(body.definition).ty)?;
        let (result, index) = (self.lasting(count), self.functions.list.len() as u32);
        self.functions.list.push(Signature { body: body.clone(), parameters, result });
        self.functions.indices.insert(id, index);
        Ok(index)
    }

    /// The registers of a parameter or a phi, which other code writes.
    fn lasting_value(&mut self, instruction: Instruction) -> Lowered<Vec<Register>> {
        if !self.values.contains_key(&instruction.result) {
            self.check_size()?;
            let count = self.scalars(instruction.ty)?;
            let registers = self.lasting(count);
            self.values.insert(instruction.result, registers);
        }
        self.value(instruction.result)
    }

    pub(super) fn lower_functions(&mut self) -> Lowered<()> {
        while let Some(signature) = self.functions.list.get(self.code.function_starts.len()).cloned() {
            self.code.function_starts.push(self.next_site());
            let graph = ControlFlow::new(self.module, &signature.body);
            self.lower_function(&Body { function: &signature.body, graph, result: &signature.result })?;
        }
        Ok(())
    }

    fn lower_function(&mut self, body: &Body) -> Lowered<()> {
        let (module, first_step) = (self.module, self.code.steps.len());
        let shared = self.values_used_across_blocks(body.function);
        let mut starts: Vec<Site> = vec![0; body.function.blocks.len()];
        self.pool.start_function();
        for position in structured_order(module, body.function, &body.graph) {
            let block = body.function.blocks[position];
            let terminator = module.terminator(block).ok_or(Malformed("a block has no end"))?;
            starts[position] = self.next_site();
            self.pool.start_block();
            self.current = module[block].label;
            let instructions = module[block].body.len() as u32;
            self.emit(Step::Enter { block: self.code.blocks.len() as u32, instructions });
            self.code.blocks.push(module.label(block));
            for instruction in module.list(&module[block].body) {
                self.current = instruction.handle;
                if instruction.handle == terminator.handle {
                    break;
                }
                self.pool.is_block_local = !shared.contains(&instruction.result);
                let mut registers = self.lower_instruction(instruction)?;
                if instruction.result != NO_ID {
                    if !self.pool.is_block_local {
                        self.keep(&mut registers);
                    }
                    let registers = self.checked_result(instruction, registers)?;
                    self.values.insert(instruction.result, registers);
                }
                self.check_size()?;
            }
            let step = self.lower_terminator(body, module.label(block), terminator)?;
            self.emit(step);
        }
        // Until now an edge has named its target by the block's position.
        for step in &mut self.code.steps[first_step..] {
            match step {
                Step::Jump(edge) => edge.target = starts[edge.target as usize],
                Step::Switch(switch) => {
                    for edge in switch.cases.iter_mut().map(|(_, edge)| edge).chain([&mut switch.default]) {
                        edge.target = starts[edge.target as usize];
                    }
                }
                _ => {}
            }
        }
        // No other function may use this one's values, and a damaged module must not either.
        for &block in &body.function.blocks {
            for instruction in module.list(&module[block].body) {
                self.values.remove(&instruction.result);
            }
        }
        Ok(())
    }

    fn values_used_across_blocks(&self, function: &Function) -> FxHashSet<Id> {
        let module = self.module;
        let (mut shared, mut defined_here) = (FxHashSet::default(), FxHashSet::default());
        for &block in &function.blocks {
            defined_here.clear();
            for instruction in module.list(&module[block].body) {
                // A literal that looks like an id only costs that value its temporary.
                for operand in instruction.operands {
                    if instruction.op == Op::Phi || !defined_here.contains(operand) {
                        shared.insert(*operand);
                    }
                }
                defined_here.insert(instruction.result);
            }
        }
        shared
    }

    fn lower_terminator(&mut self, body: &Body, label: Id, terminator: Instruction) -> Lowered<Step> {
        Ok(match terminator.parts() {
            (Op::Branch, &[target]) => Step::Jump(self.edge(body, label, target)?),
            (Op::BranchConditional, &[condition, yes, no, ..]) => Step::Switch(Box::new(Switch {
                selector: self.scalar(condition)?,
                cases: vec![(0, self.edge(body, label, no)?)],
                default: self.edge(body, label, yes)?,
            })),
            (Op::Switch, &[selector, default, ref pairs @ ..]) => {
                let width = self.module.scalar_type(self.module.type_of(selector)).map_or(32, width);
                let mut cases = Vec::new();
                for pair in pairs.chunks_exact(if width == 64 { 3 } else { 2 }) {
                    let high = if width == 64 { u64::from(pair[1]) << 32 } else { 0 };
                    let edge = self.edge(body, label, pair[pair.len() - 1])?;
                    cases.push(((high | u64::from(pair[0])) & low_bits(width), edge));
                }
                let default = self.edge(body, label, default)?;
                Step::Switch(Box::new(Switch { selector: self.scalar(selector)?, cases, default }))
            }
            (Op::ReturnValue, &[value]) => {
                let value = self.value(value)?;
                self.copy(body.result, &value);
                Step::Return
            }
            (Op::Return | Op::Unreachable, _) => Step::Return,
            (Op::Kill | Op::TerminateInvocation, _) => Step::Kill,
            _ => return Err(lacks(terminator)),
        })
    }

    fn edge(&mut self, body: &Body, from: Id, to: Id) -> Lowered<Edge> {
        let module = self.module;
        let position = body.graph.position(to).ok_or(Malformed("a branch leads out of its function"))?;
        let mut moves = Vec::new();
        for phi in module.list(&module[body.function.blocks[position]].body).filter(|phi| phi.op == Op::Phi) {
            let pair = phi.operands.chunks_exact(2).find(|pair| pair[1] == from);
            let sources = self.value(pair.ok_or(Malformed("a phi lacks a predecessor"))?[0])?;
            let results = self.lasting_value(phi)?;
            moves.extend(results.into_iter().zip(sources).filter(|(a, b)| a != b).map(|(a, b)| [a, b]));
        }
        // The phis of a block change all at once, so a value that one gives to another is set aside first.
        let written: FxHashSet<Register> = moves.iter().map(|[result, _]| *result).collect();
        let mut saves = Vec::new();
        for [_, source] in &mut moves {
            if written.contains(source) {
                let saved = self.temporary();
                saves.push([saved, std::mem::replace(source, saved)]);
            }
        }
        saves.extend(moves);
        Ok(Edge { target: position as Site, moves: saves.into() })
    }

    /// Lowers calls, barriers and the like.
    pub(super) fn lower_effect(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        match instruction.parts() {
            (Op::Phi, _) => return self.lasting_value(instruction).map(Some),
            (Op::FunctionCall, &[function, ref arguments @ ..]) => {
                return self.call(function, arguments).map(Some);
            }
            (Op::IsHelperInvocationEXT, _) => {
                let result = self.fresh();
                self.emit(Step::IsHelper { result });
                return Ok(Some(vec![result]));
            }
            (Op::DemoteToHelperInvocation, _) => self.emit(Step::Demote),
            (Op::ControlBarrier, &[execution, _, semantics]) => {
                if self.literal(execution)? != Scope::Workgroup as u64 {
                    return Err(Unsupported("barriers that are not for the whole group".into()));
                }
                let ordered = ordered(MemorySemantics::from_bits_truncate(self.literal(semantics)? as u32));
                self.code.has_fences |= ordered.device;
                self.emit(Step::Barrier(ordered));
            }
            (Op::MemoryBarrier, &[_, semantics]) => {
                let semantics = MemorySemantics::from_bits_truncate(self.literal(semantics)? as u32);
                self.fence(semantics);
            }
            (Op::ExtInst, &[set, ..]) if self.module.string(set).is_some_and(|name| is_commentary(&name)) => {
            }
            // No two pixels that run together overlap, so an interlock has nothing to order.
            (Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT, _) => {}
            (Op::SelectionMerge | Op::LoopMerge | Op::Nop | Op::AssumeTrueKHR, _) => {}
            _ => return Ok(None),
        }
        Ok(Some(Vec::new()))
    }

    pub(super) fn fence(&mut self, semantics: MemorySemantics) {
        self.code.has_fences = true;
        self.emit(Step::Fence(ordered(semantics)));
    }

    fn call(&mut self, id: Id, arguments: &[Id]) -> Lowered<Vec<Register>> {
        if arguments.iter().any(|argument| self.placed_pointers.contains_key(argument)) {
            return Err(Unsupported("passing a buffer's matrix by reference".into()));
        }
        let (function, values) = (self.function_index(id)?, self.concatenate(arguments)?);
        let callee = &self.functions.list[function as usize];
        let (parameters, returned) = (callee.parameters.clone(), callee.result.clone());
        if values.len() != parameters.len() {
            return Err(Malformed("an argument has the wrong type"));
        }
        self.copy(&parameters, &values);
        self.emit(Step::Call { function });
        let results = self.fresh_list(returned.len());
        self.copy(&results, &returned);
        Ok(results)
    }
}

fn is_commentary(instruction_set: &str) -> bool {
    instruction_set.starts_with("NonSemantic.") || instruction_set == "OpenCL.DebugInfo.100"
}

fn ordered(semantics: MemorySemantics) -> Ordered {
    Ordered {
        groupshared: semantics.contains(MemorySemantics::WORKGROUP_MEMORY),
        device: semantics.intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY),
    }
}
