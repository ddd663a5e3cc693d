//! A module that is open for rewriting. A rewritten instruction keeps its id, so its users need no change.

use std::collections::HashMap;

use ::spirv::{Decoration, GlslStd450Op, Op, StorageClass};

use super::Unsupported;
use crate::reflection::Scalar;
use crate::spirv::SpirvError;
use crate::spirv::words::{BOUND, HEADER, instructions, push, string, string_words};

pub(super) type Id = u32;

#[derive(Clone, Debug)]
pub(super) struct Inst {
    pub(super) op: Op,
    pub(super) operands: Vec<u32>,
}

impl Inst {
    pub(super) fn new(op: Op, operands: &[u32]) -> Self {
        Self { op, operands: operands.into() }
    }

    pub(super) fn parts(&self) -> (Op, &[u32]) {
        (self.op, &self.operands)
    }

    /// The id that a type, a constant or a global variable defines.
    pub(super) fn defined(&self) -> Id {
        self.operands.get(usize::from(!self.op.is_type())).copied().unwrap_or(0)
    }
}

/// A number, or a vector of `len` of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shape {
    pub(super) scalar: Scalar,
    pub(super) len: u32,
}

pub(super) const UINT: Shape = Shape { scalar: Scalar::U32, len: 1 };
pub(super) const BOOL: Shape = Shape { scalar: Scalar::Bool, len: 1 };

/// What a pass makes of an instruction.
pub(super) enum Change {
    Keep,
    /// It has emitted whatever takes the instruction's place.
    Drop,
    /// It has emitted code for this value, which is the instruction's result.
    Value(Id),
}

#[derive(Default)]
pub(super) struct Editor {
    version: u32,
    bound: Id,
    /// From the capabilities to the execution modes.
    pub(super) head: Vec<Inst>,
    pub(super) names: Vec<Inst>,
    pub(super) decorations: Vec<Inst>,
    /// Types, constants and variables.
    pub(super) globals: Vec<Inst>,
    pub(super) code: Vec<Inst>,
    /// Functions that the pass under way has added.
    helpers: Vec<Inst>,
    definitions: HashMap<Id, Inst>,
    /// Types and constants, by all but their ids.
    declared: HashMap<(Op, Vec<u32>), Id>,
    types: HashMap<Id, Id>,
}

impl Editor {
    pub(super) fn new(module: &[u32]) -> Result<Self, SpirvError> {
        let all = instructions(module)?;
        let mut editor = Self { version: module[1], bound: module[BOUND], ..Self::default() };
        for one in all {
            let inst = Inst::new(one.op, one.operands());
            match one.op {
                Op::Nop => {
                    return Err(SpirvError::Malformed("it has an instruction that hlslkit does not know"));
                }
                Op::Line | Op::NoLine => {}
                op if op == Op::Function || !editor.code.is_empty() => editor.push(inst),
                Op::Name | Op::MemberName => editor.names.push(inst),
                op if op.is_annotation() => editor.decorations.push(inst),
                op if op.is_type() || op.is_constant() || matches!(op, Op::Variable | Op::Undef) => {
                    editor.define(inst)
                }
                op if op.is_debug() || op == Op::ExtInst => {}
                _ => editor.head.push(inst),
            }
        }
        Ok(editor)
    }

    pub(super) fn words(&self) -> Vec<u32> {
        let mut words = Vec::from([::spirv::MAGIC_NUMBER, self.version, 0, self.bound, 0] as [u32; HEADER]);
        let sections = [&self.head, &self.names, &self.decorations, &self.globals, &self.code, &self.helpers];
        sections.into_iter().flatten().for_each(|inst| push(&mut words, inst.op, &inst.operands, None));
        words
    }

    pub(super) fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    /// Appends a type, a constant or a global variable.
    pub(super) fn define(&mut self, inst: Inst) {
        let id = inst.defined();
        if matches!(
            inst.op,
            Op::TypeVoid | Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::Constant
        ) {
            let mut rest = inst.operands.clone();
            rest.remove(usize::from(inst.op == Op::Constant));
            self.declared.entry((inst.op, rest)).or_insert(id);
        }
        self.types.extend(inst.operands.first().filter(|_| !inst.op.is_type()).map(|ty| (id, *ty)));
        self.definitions.insert(id, inst.clone());
        self.globals.push(inst);
    }

    /// Gives an id another definition, at the old one's place.
    pub(super) fn redefine(&mut self, inst: Inst) {
        let id = inst.defined();
        self.globals.iter_mut().filter(|old| old.defined() == id).for_each(|old| *old = inst.clone());
        self.definitions.insert(id, inst);
    }

    /// The type or constant with these operands, which leave out the id.
    pub(super) fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        if let Some(known) = self.declared.get(&(op, operands.into())) {
            return *known;
        }
        let id = self.id();
        let (before, after) = operands.split_at(usize::from(!op.is_type()));
        self.define(Inst::new(op, &[before, &[id], after].concat()));
        self.declared.insert((op, operands.into()), id);
        id
    }

    /// Declares the variable `id` anew, after the types that it may need.
    pub(super) fn set_variable(&mut self, id: Id, class: StorageClass, pointee: Id, initial: Option<Id>) {
        let pointer = self.pointer(class, pointee);
        self.globals.retain(|old| old.defined() != id);
        self.define(Inst::new(Op::Variable, &[&[pointer, id, class as u32], initial.as_slice()].concat()));
    }

    /// A new variable with the name and the decorations of an old one.
    pub(super) fn clone_variable(&mut self, old: Id, class: StorageClass, pointee: Id) -> Id {
        let id = self.id();
        self.set_variable(id, class, pointee, None);
        for section in [&mut self.names, &mut self.decorations] {
            let own = section.iter().filter(|inst| inst.operands[0] == old);
            let copies: Vec<Inst> =
                own.map(|inst| Inst::new(inst.op, &[&[id], &inst.operands[1..]].concat())).collect();
            section.extend(copies);
        }
        id
    }

    /// Takes a variable out, with its name and its decorations.
    pub(super) fn remove(&mut self, id: Id) {
        self.globals.retain(|inst| inst.defined() != id);
        [&mut self.names, &mut self.decorations]
            .into_iter()
            .for_each(|section| section.retain(|inst| inst.operands[0] != id));
    }

    /// A definition's operands after its id.
    pub(super) fn definition(&self, id: Id) -> (Op, &[u32]) {
        let after_id = |inst: &Inst| 1 + usize::from(!inst.op.is_type());
        self.definitions
            .get(&id)
            .map_or((Op::Nop, &[]), |inst| (inst.op, inst.operands.get(after_id(inst)..).unwrap_or_default()))
    }

    pub(super) fn constant(&self, id: Id) -> Option<u32> {
        match self.definition(id) {
            (Op::Constant, [value, ..]) => Some(*value),
            (Op::ConstantNull, _) => Some(0),
            _ => None,
        }
    }

    pub(super) fn type_of(&self, value: Id) -> Id {
        self.types.get(&value).copied().unwrap_or(0)
    }

    pub(super) fn pointee(&self, pointer: Id) -> Id {
        self.definition(self.type_of(pointer)).1.get(1).copied().unwrap_or(0)
    }

    pub(super) fn shape(&self, ty: Id) -> Option<Shape> {
        match self.definition(ty) {
            (Op::TypeVector, &[component, len]) => Some(Shape { len, ..self.shape(component)? }),
            (Op::TypePointer, _) => None,
            (op, operands) => Some(Shape { scalar: crate::spirv::types::scalar(op, operands)?, len: 1 }),
        }
    }

    pub(super) fn shape_of(&self, value: Id) -> Result<Shape, Unsupported> {
        Ok(self.shape(self.type_of(value)).ok_or(SpirvError::Malformed("an operand is not a number"))?)
    }

    pub(super) fn ty(&mut self, Shape { scalar, len }: Shape) -> Id {
        let component = match scalar {
            Scalar::Bool => self.declare(Op::TypeBool, &[]),
            _ if scalar.is_float() => self.declare(Op::TypeFloat, &[scalar.size() * 8]),
            _ => self.declare(Op::TypeInt, &[scalar.size() * 8, scalar.is_signed().into()]),
        };
        if len == 1 { component } else { self.declare(Op::TypeVector, &[component, len]) }
    }

    pub(super) fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, &[class as u32, pointee])
    }

    /// A constant with these bits in every component.
    pub(super) fn number(&mut self, shape: Shape, bits: u32) -> Id {
        let (component, ty) = (self.ty(Shape { len: 1, ..shape }), self.ty(shape));
        let words = [component, bits, 0];
        let one = self.declare(Op::Constant, &words[..if shape.scalar.size() == 8 { 3 } else { 2 }]);
        match shape.len {
            1 => one,
            len => self.declare(Op::ConstantComposite, &[vec![ty], vec![one; len as usize]].concat()),
        }
    }

    pub(super) fn uint(&mut self, value: u32) -> Id {
        self.number(UINT, value)
    }

    pub(super) fn name(&self, id: Id) -> String {
        let name = self.names.iter().find(|inst| inst.op == Op::Name && inst.operands.first() == Some(&id));
        name.map_or_else(String::new, |inst| string(&inst.operands[1..]).0)
    }

    pub(super) fn set_name(&mut self, id: Id, name: &str) {
        self.names.retain(|inst| inst.op != Op::Name || inst.operands.first() != Some(&id));
        self.names.push(Inst::new(Op::Name, &[vec![id], string_words(name)].concat()));
    }

    /// A block whose one member is `array`.
    pub(super) fn block(&mut self, name: &str, member: &str, array: Id) -> Id {
        let block = self.id();
        self.define(Inst::new(Op::TypeStruct, &[block, array]));
        self.set_name(block, name);
        self.names.push(Inst::new(Op::MemberName, &[vec![block, 0], string_words(member)].concat()));
        block
    }

    /// The first value of a decoration, or 0 if it takes none.
    pub(super) fn decoration(&self, id: Id, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.decorations.iter().find_map(|inst| {
            let rest = match (inst.parts(), member) {
                ((Op::Decorate, [target, rest @ ..]), None) if *target == id => rest,
                ((Op::MemberDecorate, [target, index, rest @ ..]), Some(member))
                    if (*target, *index) == (id, member) =>
                {
                    rest
                }
                _ => return None,
            };
            (rest.first() == Some(&(decoration as u32))).then(|| rest.get(1).copied().unwrap_or(0))
        })
    }

    /// Comes last, so for naga it overrides an earlier one of its kind.
    pub(super) fn decorate(&mut self, id: Id, decoration: Decoration, values: &[u32]) {
        self.decorations.push(Inst::new(Op::Decorate, &[&[id, decoration as u32], values].concat()));
    }

    /// Runs a pass over every instruction in a function.
    pub(super) fn rewrite(
        &mut self,
        mut pass: impl FnMut(&mut Self, &Inst) -> Result<Change, Unsupported>,
    ) -> Result<(), Unsupported> {
        let old = std::mem::take(&mut self.code);
        self.code.reserve(old.len());
        for inst in old {
            match pass(self, &inst)? {
                Change::Keep => self.code.push(inst),
                Change::Drop => {}
                Change::Value(value) => {
                    self.put(Op::CopyObject, &[inst.operands[0], inst.operands[1], value])
                }
            }
        }
        self.code.append(&mut self.helpers);
        Ok(())
    }

    /// In a function, only an instruction with a result starts with a type.
    fn push(&mut self, inst: Inst) {
        if let [ty, id, ..] = inst.operands[..]
            && self.definition(ty).0.is_type()
        {
            self.types.insert(id, ty);
        }
        self.code.push(inst);
    }

    /// Emits an instruction as it is given.
    pub(super) fn put(&mut self, op: Op, operands: &[u32]) {
        self.push(Inst::new(op, operands));
    }

    /// Emits an instruction with a new result.
    pub(super) fn emit(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.put(op, &[&[ty, id], operands].concat());
        id
    }

    pub(super) fn compute(&mut self, op: Op, shape: Shape, operands: &[u32]) -> Id {
        let ty = self.ty(shape);
        self.emit(op, ty, operands)
    }

    /// `op` on an unsigned `value` and a constant.
    pub(super) fn with(&mut self, value: Id, op: Op, constant: u32) -> Id {
        let constant = self.uint(constant);
        self.compute(op, UINT, &[value, constant])
    }

    pub(super) fn standard(&mut self, function: GlslStd450Op, shape: Shape, operands: &[Id]) -> Id {
        let name = string_words("GLSL.std.450");
        let known = self.head.iter().find(|inst| inst.op == Op::ExtInstImport && inst.operands[1..] == name);
        let set = known.map(|inst| inst.operands[0]).unwrap_or_else(|| {
            let (id, at) = (self.id(), self.head.iter().position(|inst| inst.op == Op::MemoryModel));
            self.head.insert(at.unwrap_or(0), Inst::new(Op::ExtInstImport, &[vec![id], name].concat()));
            id
        });
        self.compute(Op::ExtInst, shape, &[&[set, function as u32], operands].concat())
    }

    /// The same bits as another kind of number.
    pub(super) fn cast(&mut self, value: Id, scalar: Scalar) -> Result<Id, Unsupported> {
        let shape = self.shape_of(value)?;
        Ok(if shape.scalar == scalar {
            value
        } else {
            self.compute(Op::Bitcast, Shape { scalar, ..shape }, &[value])
        })
    }

    /// Adds a function. `body` gets its parameters, and gives what it returns at its end.
    pub(super) fn function(
        &mut self,
        name: &str,
        result: Option<Id>,
        parameters: &[(&str, Id)],
        body: impl FnOnce(&mut Self, &[Id]) -> Result<Option<Id>, Unsupported>,
    ) -> Result<Id, Unsupported> {
        let caller = std::mem::take(&mut self.code);
        let result = result.unwrap_or_else(|| self.declare(Op::TypeVoid, &[]));
        let signature: Vec<Id> = [result].into_iter().chain(parameters.iter().map(|(_, ty)| *ty)).collect();
        let signature = self.declare(Op::TypeFunction, &signature);
        let function = self.emit(Op::Function, result, &[0, signature]);
        self.set_name(function, name);
        let parameter = |&(name, ty): &(&str, Id)| {
            let id = self.emit(Op::FunctionParameter, ty, &[]);
            self.set_name(id, name);
            id
        };
        let parameters: Vec<Id> = parameters.iter().map(parameter).collect();
        let start = self.id();
        self.put(Op::Label, &[start]);
        let value = body(self, &parameters)?;
        self.leave(value);
        self.put(Op::FunctionEnd, &[]);
        let function_code = std::mem::replace(&mut self.code, caller);
        self.helpers.extend(function_code);
        Ok(function)
    }

    /// `if (condition) return body();`, within a function that is being added.
    pub(super) fn return_if(
        &mut self,
        condition: Id,
        body: impl FnOnce(&mut Self) -> Result<Option<Id>, Unsupported>,
    ) -> Result<(), Unsupported> {
        let (then, after) = (self.id(), self.id());
        self.put(Op::SelectionMerge, &[after, 0]);
        self.put(Op::BranchConditional, &[condition, then, after]);
        self.put(Op::Label, &[then]);
        let value = body(self)?;
        self.leave(value);
        self.put(Op::Label, &[after]);
        Ok(())
    }

    fn leave(&mut self, value: Option<Id>) {
        self.put(if value.is_some() { Op::ReturnValue } else { Op::Return }, value.as_slice());
    }

    /// Calls a function that was added. `None` if it returns nothing.
    pub(super) fn call(&mut self, function: Id, arguments: &[Id]) -> Option<Id> {
        let result = self.type_of(function);
        let value = self.emit(Op::FunctionCall, result, &[&[function], arguments].concat());
        (self.definition(result).0 != Op::TypeVoid).then_some(value)
    }
}

impl From<Option<Id>> for Change {
    fn from(value: Option<Id>) -> Self {
        value.map_or(Self::Drop, Self::Value)
    }
}
