//! Finds the instructions, the vector components and the constructs that the module's effects depend on.

use ::spirv::{Decoration, GlslStd450Op, Op, StorageClass};

use super::code::NewCode;
use super::input::SourceModule;
use super::tree::{Arm, Construct, Form, InlinedFunction, JoinIndex, Statement};
use super::{Fallback, opcodes};
use crate::spirv::ir::{Id, Instruction, InstructionHandle, Module, NO_ID, Section, split_string};

/// A bit for each component of a vector. Any other value is used whole or not at all.
type ComponentMask = u16;
const WHOLE: ComponentMask = ComponentMask::MAX;

pub(super) struct Liveness {
    /// Indexed by instruction.
    used: Vec<ComponentMask>,
    /// Indexed by each construct's merge.
    live_constructs: Vec<bool>,
}

impl Liveness {
    /// Fails if something that is needed is not legal in Vulkan.
    pub(super) fn new(
        input: &SourceModule,
        code: &NewCode,
        functions: &[InlinedFunction],
    ) -> Result<Self, Fallback> {
        let liveness = Self {
            used: vec![0; code.module.instruction_count()],
            live_constructs: vec![false; code.joins.len()],
        };
        let mut marker = Marker {
            input,
            code,
            liveness,
            pending: Vec::new(),
            pending_constructs: Vec::new(),
            run_positions: vec![Nesting::Discarded; code.runs.len()],
            phi_owners: vec![0; code.module.id_bound() as usize],
            join_owners: vec![0; code.joins.len()],
            needs: std::iter::repeat_with(Needs::default).take(code.joins.len()).collect(),
        };
        for function in functions {
            marker.mark(function.definition, WHOLE);
            marker.survey(&function.statements, Nesting::Outermost);
        }
        marker.mark_interface();
        marker.propagate()?;
        Ok(marker.liveness)
    }

    /// An instruction that was made after the analysis counts as used.
    pub(super) fn is_used(&self, instruction: InstructionHandle) -> bool {
        self.used.get(instruction.index()) != Some(&0)
    }

    pub(super) fn is_id_used(&self, module: &Module, id: Id) -> bool {
        module.definition(id).is_some_and(|definition| self.is_used(definition.handle))
    }

    pub(super) fn is_construct_used(&self, construct: &Construct) -> bool {
        self.live_constructs[construct.merge]
    }

    /// Keeps a type or a constant that the emitter has come to need, and all that it is made of.
    pub(super) fn keep_global(&mut self, module: &Module, id: Id) {
        let Some(definition) = module.definition(id) else { return };
        if let Some(used) = self.used.get_mut(definition.handle.index())
            && std::mem::replace(used, WHOLE) != 0
        {
            return;
        }
        for part in module.ids(definition) {
            self.keep_global(module, part);
        }
    }
}

/// Where a run or a construct is.
#[derive(Clone, Copy, PartialEq)]
enum Nesting {
    /// It was written in an attempt to unroll that failed.
    Discarded,
    Outermost,
    Inside(JoinIndex),
}

/// What a construct needs if it stays.
#[derive(Default)]
struct Needs {
    conditions: Vec<Id>,
    /// The construct around it, and those that hold its breaks and continues.
    constructs: Vec<JoinIndex>,
}

struct Marker<'a> {
    input: &'a SourceModule<'a>,
    code: &'a NewCode<'a>,
    liveness: Liveness,
    pending: Vec<InstructionHandle>,
    pending_constructs: Vec<JoinIndex>,
    run_positions: Vec<Nesting>,
    /// The construct that each phi and each join belongs to. The first table is indexed by id.
    phi_owners: Vec<JoinIndex>,
    join_owners: Vec<JoinIndex>,
    needs: Vec<Needs>,
}

impl Marker<'_> {
    /// Notes how statements are nested, and marks their effects.
    fn survey(&mut self, statements: &[Statement], position: Nesting) {
        for statement in statements {
            match statement {
                Statement::Run(run) => {
                    self.run_positions[*run] = position;
                    for &effect in &self.code.runs[*run].effects {
                        self.mark_effect(effect, position);
                    }
                }
                Statement::Stop(terminator) => self.mark_effect(*terminator, position),
                Statement::Jump(edge) | Statement::JumpIf { edge, .. } => {
                    let needs = &mut self.needs[self.join_owners[edge.join]];
                    if let Statement::JumpIf { condition, .. } = statement {
                        needs.conditions.push(*condition);
                    }
                    if let Nesting::Inside(construct) = position
                        && construct != self.join_owners[edge.join]
                    {
                        needs.constructs.push(construct);
                    }
                }
                Statement::Construct(construct) => self.survey_construct(construct, position),
            }
        }
    }

    fn survey_construct(&mut self, construct: &Construct, position: Nesting) {
        let merge = construct.merge;
        let arms: Vec<&Arm> = match &construct.form {
            Form::If { condition, arms } => {
                self.needs[merge].conditions.push(*condition);
                arms.iter().collect()
            }
            Form::Switch { selector, arms, .. } => {
                self.needs[merge].conditions.push(*selector);
                arms.iter().collect()
            }
            Form::Loop { body, continuing } => vec![body, continuing],
        };
        if let Nesting::Inside(outer) = position {
            self.needs[merge].constructs.push(outer);
        }
        for join in arms.iter().map(|arm| arm.join).chain([merge]) {
            self.join_owners[join] = merge;
            for &phi in &self.code.joins[join].phis {
                self.phi_owners[phi as usize] = merge;
            }
        }
        // Nothing follows a loop that never ends, so it cannot be left out.
        if matches!(construct.form, Form::Loop { .. }) && self.code.joins[merge].edge_count == 0 {
            self.mark_construct(Nesting::Inside(merge));
        }
        for arm in arms {
            self.survey(&arm.statements, Nesting::Inside(merge));
        }
    }

    /// Marks what stays although no code uses it.
    fn mark_interface(&mut self) {
        let (module, options) = (&self.code.module, self.input.options);
        for mode in module.section(Section::ExecutionModes) {
            self.mark(mode.handle, WHOLE);
        }
        for source in module.section(Section::Sources).filter(|source| source.op != Op::String) {
            self.mark(source.handle, WHOLE);
        }
        for entry_point in module.section(Section::EntryPoints) {
            for &variable in split_string(entry_point.operands.get(2..).unwrap_or_default()).1 {
                // The next stage may read an output that this one never writes.
                match module.storage_class(variable) {
                    Some(StorageClass::Private) => {}
                    Some(StorageClass::Output) => self.mark_id(variable, WHOLE),
                    _ if options.preserve_interface => self.mark_id(variable, WHOLE),
                    _ => {}
                }
            }
        }
        for decoration in module.section(Section::Decorations) {
            match decoration.decoration() {
                Some((Decoration::Binding, _)) if options.preserve_bindings => {
                    self.mark_id(decoration.operands[0], WHOLE);
                }
                Some((Decoration::CounterBuffer, _)) | None => {}
                Some((_, ids)) if decoration.op == Op::DecorateId => {
                    for &id in ids {
                        self.mark_id(id, WHOLE);
                    }
                }
                _ => {}
            }
        }
    }

    fn mark_effect(&mut self, instruction: InstructionHandle, position: Nesting) {
        self.mark(instruction, WHOLE);
        self.mark_construct(position);
    }

    fn mark_construct(&mut self, position: Nesting) {
        if let Nesting::Inside(construct) = position
            && !std::mem::replace(&mut self.liveness.live_constructs[construct], true)
        {
            self.pending_constructs.push(construct);
        }
    }

    fn mark(&mut self, instruction: InstructionHandle, components: ComponentMask) {
        let used = &mut self.liveness.used[instruction.index()];
        if components & !*used != 0 {
            *used |= components;
            self.pending.push(instruction);
        }
    }

    fn mark_id(&mut self, id: Id, components: ComponentMask) {
        if let Some(definition) = self.code.module.definition(self.code.resolve(id)) {
            self.mark(definition.handle, components);
        }
    }

    fn propagate(&mut self) -> Result<(), Fallback> {
        loop {
            while let Some(handle) = self.pending.pop() {
                let instruction = self.code.module.instruction(handle);
                self.check_legality(instruction)?;
                self.mark_surroundings(instruction);
                self.mark_operands(instruction, self.liveness.used[handle.index()]);
            }
            let Some(construct) = self.pending_constructs.pop() else { return Ok(()) };
            let needs = std::mem::take(&mut self.needs[construct]);
            for condition in needs.conditions {
                self.mark_id(condition, WHOLE);
            }
            for other in needs.constructs {
                self.mark_construct(Nesting::Inside(other));
            }
        }
    }

    fn mark_surroundings(&mut self, instruction: Instruction) {
        let code = self.code;
        match instruction.op {
            Op::Phi => self.mark_construct(Nesting::Inside(self.phi_owners[instruction.result as usize])),
            Op::Variable => {
                for &(store, run) in code.private_stores.get(&instruction.result).into_iter().flatten() {
                    if self.run_positions[run] != Nesting::Discarded {
                        self.mark_effect(store, self.run_positions[run]);
                    }
                }
            }
            _ => self.mark_construct(self.run_positions[code.run_of(instruction.result)]),
        }
    }

    fn mark_operands(&mut self, instruction: Instruction, used: ComponentMask) {
        let module = &self.code.module;
        let width = |value: Id| vector_width(module, module.type_of(value));
        let bit = |index: u32| ComponentMask::checked_shl(1, index).unwrap_or(0);
        let is_vector = vector_width(module, instruction.ty).is_some();
        if instruction.ty != NO_ID {
            self.mark_id(instruction.ty, WHOLE);
        }
        match instruction.parts() {
            (Op::CompositeExtract, &[vector, index]) if width(vector).is_some() => {
                self.mark_id(vector, bit(index))
            }
            (Op::CompositeInsert, &[scalar, vector, index]) if is_vector => {
                self.mark_id(scalar, if used & bit(index) != 0 { WHOLE } else { 0 });
                self.mark_part(vector, used & !bit(index));
            }
            (Op::CompositeConstruct, parts) if is_vector => {
                let mut rest = used;
                for &part in parts {
                    self.mark_part(part, rest);
                    rest = rest.unbounded_shr(width(part).unwrap_or(1));
                }
            }
            (Op::VectorShuffle, &[first, second, ref picks @ ..]) => {
                let first_width = width(first).unwrap_or(1);
                for (_, &pick) in (0..).zip(picks).filter(|(index, _)| used & bit(*index) != 0) {
                    match pick.checked_sub(first_width) {
                        Some(pick) => self.mark_id(second, bit(pick)),
                        None => self.mark_id(first, bit(pick)),
                    }
                }
            }
            (Op::Phi, values) => {
                for &value in values {
                    self.mark_id(value, used);
                }
            }
            (op, operands) => {
                let is_componentwise = is_vector
                    && match (op, operands) {
                        (Op::ExtInst, &[set, function, ..]) if set == self.input.glsl => {
                            GlslStd450Op::from_u32(function).is_some_and(opcodes::is_componentwise_function)
                        }
                        _ => opcodes::is_componentwise(op),
                    };
                for position in module.id_positions(instruction) {
                    let operand = operands[position];
                    self.mark_id(
                        operand,
                        if is_componentwise && width(operand).is_some() { used } else { WHOLE },
                    );
                }
            }
        }
    }

    /// Marks a scalar or a vector whose components start at the lowest bit. Higher bits are not about it.
    fn mark_part(&mut self, part: Id, used: ComponentMask) {
        let module = &self.code.module;
        match vector_width(module, module.type_of(part)) {
            Some(width) => self.mark_id(part, used & !WHOLE.unbounded_shl(width)),
            None if used & 1 != 0 => self.mark_id(part, WHOLE),
            None => {}
        }
    }

    /// A build may have no validator, and drivers misread some things that the validator lets through.
    fn check_legality(&self, instruction: Instruction) -> Result<(), Fallback> {
        let module = &self.code.module;
        let has_resource = |ty: Id| self.input.contents(ty).has_resource;
        let is_legal = match instruction.op {
            Op::Phi
            | Op::Select
            | Op::Undef
            | Op::CompositeConstruct
            | Op::CompositeExtract
            | Op::CompositeInsert => !has_resource(instruction.ty),
            Op::Variable if self.code.is_combined(instruction.result) => {
                return Err(Fallback::CombinedSampler);
            }
            Op::Variable
                if module.storage_class(instruction.result) == Some(StorageClass::UniformConstant) =>
            {
                !self.code.is_flattened(instruction.result)
            }
            Op::Variable => {
                !has_resource(module.pointee(instruction.result))
                    && !self.code.is_flattened(instruction.result)
            }
            op if !opcodes::is_gather(op)
                && opcodes::find_image_offset(op, instruction.operands).is_some() =>
            {
                return Err(Fallback::IllegalOperand);
            }
            _ => true,
        };
        if is_legal { Ok(()) } else { Err(Fallback::ResourceChoice) }
    }
}

fn vector_width(module: &Module, ty: Id) -> Option<u32> {
    match module.parts_of(ty) {
        (Op::TypeVector, &[_, len]) => Some(len),
        _ => None,
    }
}
