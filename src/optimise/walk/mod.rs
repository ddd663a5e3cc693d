//! Walks the front end's code in the order in which it runs, and writes the new code as it goes.
//!
//! A call is walked in place, and a local variable is a value that the walker keeps. A local that is indexed at
//! run time has to be in memory from its first store on. The walk notes each such part, and then starts again.

mod branches;
mod calls;
mod header_phis;
mod instructions;
mod joins;
mod locals;
mod loops;
mod snapshot;
mod spills;
mod summaries;

use ::spirv::{Op, StorageClass};
use rustc_hash::FxHashMap;

use super::Fallback;
use super::code::NewCode;
use super::input::{SourceModule, ValueHints};
use super::tree::{InlinedFunction, RunIndex, Statement};
use crate::spirv::ir::{Id, NO_ID, Section};
use calls::CallFrame;
use joins::JumpTarget;
use locals::{LocalPlace, LocalVariable};
use snapshot::Snapshot;
use spills::Spills;
use summaries::Summaries;

/// Memory hides constants, so a walk may find more to spill than the one before it. Two or three are enough.
const MAX_WALKS: usize = 8;
/// Counts the instructions that are walked and the words that are made. It keeps the ids within SPIR-V's limit.
const MAX_WORK: usize = 12_000_000;
/// Calls and constructs are walked by recursion, and this many fit on a thread's smallest usual stack.
const MAX_DEPTH: usize = 250;

/// Why the walk of a piece of code ends early.
enum Interruption {
    Fallback(Fallback),
    /// The innermost loop that is being unrolled has to stay a loop.
    CannotUnroll,
}

impl From<Fallback> for Interruption {
    fn from(fallback: Fallback) -> Self {
        Self::Fallback(fallback)
    }
}

type Walked<T = ()> = Result<T, Interruption>;

/// What one of the front end's ids stands for, at the place that the walk has reached.
#[derive(Clone, Copy)]
enum IdMeaning {
    /// A global that has not been looked at yet.
    Unseen,
    Value(Id),
    /// A pointer into a local variable, for which the new code has no instruction.
    Place(LocalPlace),
}

struct Walker<'a, 'w> {
    input: &'a SourceModule<'a>,
    code: NewCode<'a>,
    summaries: &'w mut Summaries,
    spills: &'w mut Spills,
    /// Indexed by the front end's ids. HLSL has no recursion, so each has one meaning at a time.
    meanings: Vec<IdMeaning>,
    /// The `static` variables, and then the locals of each call that is being walked.
    locals: Vec<LocalVariable>,
    /// The value of each of those.
    values: Snapshot,
    /// The indices of every [`LocalPlace`].
    indices: Vec<Id>,
    /// The variables that spilled parts live in, by call path, variable and the number of the part.
    spill_variables: FxHashMap<(u64, Id, usize), Id>,
    frame: CallFrame,
    /// Where the constructs and calls that are being walked can be left to, outermost first.
    targets: Vec<JumpTarget>,
    /// The statements of every list that is being written, outermost first.
    statements: Vec<Statement>,
    /// How many of the loops that are being walked are being unrolled.
    unrolling: usize,
    /// The run in which the fragment interlock begins.
    interlock: Option<RunIndex>,
    depth: usize,
    instructions_walked: usize,
    /// A buffer for the operands of one instruction.
    operands: Vec<u32>,
}

pub(super) fn walk<'a>(input: &'a SourceModule<'a>) -> Result<(NewCode<'a>, Vec<InlinedFunction>), Fallback> {
    let (mut summaries, mut spills) = (Summaries::default(), Spills::default());
    for _ in 0..MAX_WALKS {
        let mut walker = Walker::new(input, NewCode::new(input)?, &mut summaries, &mut spills);
        let functions = walker.walk_entry_points();
        let code = walker.code;
        if !spills.adopt_requests() {
            return match functions {
                Ok(functions) => Ok((code, functions)),
                Err(Interruption::Fallback(fallback)) => Err(fallback),
                Err(Interruption::CannotUnroll) => Err(Fallback::ControlFlow),
            };
        }
    }
    Err(Fallback::TooLarge)
}

impl<'a, 'w> Walker<'a, 'w> {
    fn new(
        input: &'a SourceModule<'a>,
        code: NewCode<'a>,
        summaries: &'w mut Summaries,
        spills: &'w mut Spills,
    ) -> Self {
        Self {
            input,
            code,
            summaries,
            spills,
            meanings: vec![IdMeaning::Unseen; input.module.id_bound() as usize],
            locals: Vec::new(),
            values: Snapshot::default(),
            indices: Vec::new(),
            spill_variables: FxHashMap::default(),
            frame: CallFrame::default(),
            targets: Vec::new(),
            statements: Vec::new(),
            unrolling: 0,
            interlock: None,
            depth: 0,
            instructions_walked: 0,
            operands: Vec::new(),
        }
    }

    fn walk_entry_points(&mut self) -> Walked<Vec<InlinedFunction>> {
        let module = self.input.module;
        let mut functions: Vec<InlinedFunction> = Vec::new();
        for entry_point in module.section(Section::EntryPoints) {
            let (Op::EntryPoint, &[_, id, ..]) = entry_point.parts() else { continue };
            let definition = self.input.function(id)?.definition;
            if functions.iter().any(|function| function.definition == definition) {
                continue;
            }
            self.statements.push(Statement::Run(self.code.start_function()));
            self.spill_variables.clear();
            self.interlock = None;
            self.locals.clear();
            self.values = Snapshot::default();
            for variable in module.section(Section::Globals) {
                if module.storage_class(variable.result) == Some(StorageClass::Private) {
                    self.declare(variable)?;
                }
            }
            if self.inline(id, NO_ID)?.is_some() {
                if self.interlock.is_some() {
                    self.code.effect(Op::EndInvocationInterlockEXT, NO_ID, &[], ValueHints::NONE);
                }
                self.stop(Op::Return, &[])?;
            }
            let (variables, statements) = (self.code.end_function(), std::mem::take(&mut self.statements));
            functions.push(InlinedFunction { definition, variables, statements });
        }
        Ok(functions)
    }

    fn work(&self) -> usize {
        self.instructions_walked + self.code.size
    }

    fn check_work(&self) -> Walked {
        if self.work() > MAX_WORK { Err(Fallback::TooLarge.into()) } else { Ok(()) }
    }

    fn meaning(&mut self, id: Id) -> Walked<IdMeaning> {
        Ok(match self.meanings.get(id as usize).ok_or(Fallback::Malformed)? {
            IdMeaning::Unseen => IdMeaning::Value(self.import_global(id)?),
            IdMeaning::Value(value) => IdMeaning::Value(self.code.resolve(*value)),
            place => *place,
        })
    }

    fn import_global(&mut self, id: Id) -> Walked<Id> {
        let global = self.input.module.definition(id).ok_or(Fallback::Malformed)?;
        if !self.input.is_global(global.handle) {
            return Err(Fallback::UnknownInstruction.into());
        }
        let mut members = Vec::new();
        if global.op == Op::ConstantComposite {
            for &member in global.operands {
                members.push(self.value(member)?);
            }
        }
        let value = self.code.import_constant(global, &members);
        self.meanings[id as usize] = IdMeaning::Value(value);
        Ok(value)
    }

    /// The new code's id for one of the front end's.
    fn value(&mut self, id: Id) -> Walked<Id> {
        match self.meaning(id)? {
            IdMeaning::Place(place) => self.escape(place),
            IdMeaning::Value(value) => Ok(value),
            IdMeaning::Unseen => Err(Fallback::Malformed.into()),
        }
    }
}
