//! Walks a call in place, and turns its returns into jumps to its end.
//!
//! SPIR-V lets a jump leave only the innermost loop or switch. A return from inside one sets a flag and breaks,
//! and the flag is tested where that construct ends.

use std::hash::{BuildHasher, BuildHasherDefault};

use ::spirv::{Op, SelectionControl};
use rustc_hash::FxHasher;

use super::joins::TargetRole;
use super::{IdMeaning, Walked, Walker};
use crate::optimise::Fallback;
use crate::optimise::input::ValueHints;
use crate::spirv::ir::{Id, Instruction, NO_ID};

/// A call that is being walked.
#[derive(Clone, Copy, Default)]
pub(super) struct CallFrame {
    /// A hash of the calls that lead to this one.
    pub(super) call_path: u64,
    /// The index of the target that returns jump to. The function's other targets follow it.
    pub(super) return_target: usize,
    /// The local that holds the result.
    result: usize,
    /// The local that says whether a break is on the way to a return. It is unset while none is.
    pub(super) is_returning: usize,
}

impl Walker<'_, '_> {
    /// Returns whether control ever comes back from the call.
    pub(super) fn walk_call(&mut self, call: Instruction) -> Walked<bool> {
        let (function, arguments) = (call.operands[0], &call.operands[1..]);
        let parameters = &self.input.function(function)?.parameters;
        if parameters.len() != arguments.len() {
            return Err(Fallback::Malformed.into());
        }
        for (parameter, &argument) in self.input.module.list(parameters).zip(arguments) {
            self.meanings[parameter.result as usize] = self.meaning(argument)?;
        }
        let Some(result) = self.inline(function, call.result)? else { return Ok(false) };
        self.meanings[call.result as usize] = IdMeaning::Value(result);
        Ok(true)
    }

    /// Walks a function whose parameters have their meanings. Gives its result, or `None` if it never returns.
    pub(super) fn inline(&mut self, id: Id, call: Id) -> Walked<Option<Id>> {
        let module = self.input.module;
        let function = self.input.function(id)?;
        let &entry = function.blocks.first().ok_or(Fallback::Linkage)?;
        let (caller, local_count) = (self.frame, self.locals.len());
        let result_type = module.instruction(function.definition).ty;
        self.frame = CallFrame {
            call_path: BuildHasherDefault::<FxHasher>::default().hash_one((caller.call_path, id, call)),
            return_target: self.targets.len(),
            result: self.add_local(result_type, self.input.hints(id).only(ValueHints::RELAXED)),
            is_returning: self.add_local(NO_ID, ValueHints::NONE),
        };
        for variable in module.list(&module[entry].body) {
            if variable.op == Op::Variable {
                self.declare(variable)?;
            }
        }
        self.push_target(NO_ID, TargetRole::Once);
        self.follow(module.label(entry))?;
        // Only the result outlives the call, so no other local of its own needs a phi.
        self.locals.truncate(self.frame.result + 1);
        let result = match self.close_once()? {
            false => None,
            true if module.parts_of(result_type).0 == Op::TypeVoid => Some(NO_ID),
            true => Some(self.value_of_local(self.frame.result)),
        };
        self.locals.truncate(local_count);
        self.frame = caller;
        Ok(result)
    }

    pub(super) fn walk_return(&mut self, value: Option<Id>) -> Walked {
        if let Some(value) = value {
            let value = self.value(value)?;
            self.values.set(self.frame.result, value);
        }
        self.jump(self.frame.return_target)
    }

    /// Starts a return that has to break out of a construct first.
    pub(super) fn flag_return(&mut self) {
        let yes = self.code.boolean(true);
        self.locals[self.frame.is_returning].ty = self.code.module.type_of(yes);
        self.values.set(self.frame.is_returning, yes);
    }

    /// Goes on with the returns that broke out of the construct which has just ended.
    /// Returns whether any other path reaches the code after it.
    pub(super) fn continue_returns(&mut self) -> Walked<bool> {
        let is_returning = self.value_of_local(self.frame.is_returning);
        self.values.set(self.frame.is_returning, NO_ID);
        if self.code.bits(is_returning) == Some(1) {
            self.jump(self.frame.return_target)?;
            return Ok(false);
        }
        self.walk_if(is_returning, NO_ID, SelectionControl::NONE.bits(), |walker, is_taken| {
            walker.jump(if is_taken { walker.frame.return_target } else { walker.targets.len() - 1 })
        })
    }
}
