//! Guesses what the integers that a module loads stand for.
//!
//! Engines keep floats, halves and flags in buffers of `uint`. Made-up numbers that ignore this become zeros and
//! NaNs, which hide whatever the code does with them.

use rustc_hash::FxHashMap;

use super::executable::Code;
use super::step::{Register, Site, Step};
use crate::reflection::Scalar;
use crate::spirv::eval::{Operation, Primitive};

/// A later one outranks an earlier one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    #[default]
    Number,
    /// Masks or shifts take it apart.
    Fields,
    /// A part of it is compared in size, as a loop's bound is.
    Counts,
    /// Its set bits are searched for, mostly with a round of a loop for each.
    Mask,
    Halves,
    Float,
    /// It is first read when the run is already long. A count of 0 helps the run to end.
    Zero,
}

/// A load, and the register that gets one of its scalars.
pub(super) type Loaded = (Site, Register);

/// The load that a register's value comes from.
#[derive(Clone, Copy)]
struct Source {
    load: Loaded,
    /// Whether masks or shifts have cut it out of what was loaded.
    is_field: bool,
    /// Whether arithmetic has changed it, so that it no longer has the loaded bits.
    is_derived: bool,
}

/// One pass in the order of the steps finds nearly all uses, and a wrong guess costs only sensitivity.
pub(super) fn usages(code: &Code) -> FxHashMap<Loaded, Usage> {
    let mut usages = FxHashMap::default();
    let mut sources: Vec<Option<Source>> = vec![None; code.registers as usize];
    for (site, step) in (0..).zip(&code.steps) {
        match step {
            Step::Load(load) => {
                for &register in &load.registers {
                    sources[register as usize] =
                        Some(Source { load: (site, register), is_field: false, is_derived: false });
                }
            }
            &Step::Copy { result, source } => sources[result as usize] = sources[source as usize],
            Step::Jump(edge) => {
                for &[result, source] in &edge.moves {
                    sources[result as usize] = sources[source as usize].or(sources[result as usize]);
                }
            }
            &Step::Compute { operation, result, arguments, .. } => {
                let arguments = arguments.map(|argument| sources[argument as usize]);
                let used = if operation.primitive == Primitive::ShiftRight {
                    &arguments[..1]
                } else {
                    &arguments[..]
                };
                for source in used.iter().flatten() {
                    let known: &mut Usage = usages.entry(source.load).or_default();
                    *known = usage_by(operation, *source).max(*known);
                }
                sources[result as usize] = source_of_result(operation, arguments);
            }
            Step::CrossLane(step) => sources[step.result as usize] = sources[step.value as usize],
            Step::Image(step) => {
                for &register in &step.data {
                    sources[register as usize] = None;
                }
            }
            _ => {}
        }
    }
    usages
}

fn usage_by(operation: Operation, source: Source) -> Usage {
    match (operation.primitive, operation.operand) {
        (Primitive::Less | Primitive::LessOrEqual, scalar) if source.is_field && !scalar.is_float() => {
            Usage::Counts
        }
        _ if source.is_derived => Usage::Number,
        (_, Scalar::F16) => Usage::Halves,
        (_, Scalar::F32 | Scalar::F64) => Usage::Float,
        (Primitive::And | Primitive::ShiftRight, _) => Usage::Fields,
        (Primitive::LowestBit | Primitive::HighestBit, _) => Usage::Mask,
        _ => Usage::Number,
    }
}

fn source_of_result(operation: Operation, [first, second, third]: [Option<Source>; 3]) -> Option<Source> {
    let cut = |source: Source| Source { is_field: source.is_field || !source.is_derived, ..source };
    match operation.primitive {
        Primitive::Select => second.or(third),
        _ if operation.operand.is_float()
            || operation.result.is_float()
            || operation.result == Scalar::Bool =>
        {
            None
        }
        Primitive::And => first.or(second).map(cut),
        Primitive::ShiftRight => first.map(cut),
        Primitive::Xor | Primitive::Or | Primitive::Convert => first.or(second),
        _ => second.or(first).map(|source| Source { is_derived: true, ..source }),
    }
}

/// Lets one module's guesses shape the inputs of both.
pub(super) struct Guesses<'a> {
    pub(super) by_load: &'a FxHashMap<Loaded, Usage>,
    /// The guess of the load that read each place first, in either module.
    pub(super) by_place: &'a mut FxHashMap<u64, Usage>,
}

impl Guesses<'_> {
    pub(super) fn usage(&mut self, place: u64, load: Loaded, is_late: bool) -> Usage {
        let by_load =
            || if is_late { Usage::Zero } else { self.by_load.get(&load).copied().unwrap_or_default() };
        *self.by_place.entry(place).or_insert_with(by_load)
    }
}
