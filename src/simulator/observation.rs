//! What one run on made-up inputs leaves behind, in a form that can be held against another module's.

use std::fmt;

use rustc_hash::FxHashMap;

use super::SimulatorError;
use super::address::{Object, Offset};
use super::executable::{Executable, Home, RunnableStage, VaryingSlot};
use super::findings::{Cause, Finding, Part, Place, Sink};
use super::memory::Memory;
use super::names::element_name;
use super::run::{DescriptorKey, Dispatch, Halt, Settings};
use super::step::Site;
use super::usage::Guesses;
use crate::reflection::Scalar;
use crate::spirv::eval::{decode_float, sign_extend, width};

pub(super) struct Observation {
    pub(super) has_ended: bool,
    /// Whether a variable that was never set has decided a branch or an index. A compiler may then do anything.
    pub(super) is_unreliable: bool,
    /// A write that leaves memory as it was is not among them.
    pub(super) outputs: FxHashMap<OutputKey, Output>,
    pub(super) is_block_run: Vec<bool>,
    /// Roughly what the run took, in lane-instructions. Unlike a time, it is the same on every machine.
    pub(super) cost: u64,
    /// A hash of the results of each computation.
    pub(super) trace: Vec<(Site, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum OutputKey {
    /// It is all that a depth-only pixel shader decides.
    Discard {
        thread: u32,
    },
    Memory {
        descriptor: DescriptorKey,
        offset: u64,
    },
    Stage {
        thread: u32,
        slot: VaryingSlot,
        offset: u64,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Output {
    pub(super) bits: u64,
    pub(super) is_defined: bool,
    scalar: Scalar,
    place: Place,
}

pub(super) fn observe(
    executable: &Executable,
    settings: Settings,
    group: [u32; 3],
    guesses: Option<Guesses>,
) -> Result<Observation, SimulatorError> {
    let mut memory = Memory::default();
    memory.ignores_races = true;
    let mut dispatch = Dispatch::new(executable, &mut memory, settings, 0, [4; 3]);
    dispatch.guesses = guesses.map(|Guesses { by_load, by_place }| Guesses { by_load, by_place });
    dispatch.trace = Some(Vec::new());
    let has_ended = match dispatch.run_group(group) {
        Ok(()) => true,
        Err(Halt::EndlessLoop | Halt::Failed(SimulatorError::OutOfTime)) => false,
        Err(Halt::Failed(error)) => return Err(error),
    };
    let mut outputs = FxHashMap::default();
    for (&descriptor, &index) in dispatch.made_up_regions.iter().filter(|_| has_ended) {
        let region = &dispatch.memory.regions[index];
        for (offset, written) in region.changes() {
            let (is_defined, place) = (!region.holds_undefined(offset), region.place(written.object, offset));
            let output = Output { bits: written.bits, is_defined, scalar: written.scalar, place };
            outputs.insert(OutputKey::Memory { descriptor, offset }, output);
        }
    }
    for given in &dispatch.stage_outputs {
        let place = Place { object: given.object, part: Part::Bytes(Offset(given.offset)) };
        let output = Output {
            bits: given.value.bits,
            is_defined: given.value.is_defined(),
            scalar: given.scalar,
            place,
        };
        outputs.insert(
            OutputKey::Stage { thread: given.thread, slot: given.slot, offset: given.offset },
            output,
        );
    }
    for thread in (0..executable.threads()).filter(|_| executable.entry.stage == RunnableStage::Pixel) {
        let (bits, place) =
            (dispatch.discarded.contains(&thread).into(), Place { object: Object(0), part: Part::Whole });
        outputs.insert(
            OutputKey::Discard { thread },
            Output { bits, is_defined: true, scalar: Scalar::Bool, place },
        );
    }
    let is_unreliable = dispatch.memory.findings.list.iter().any(|finding| match finding {
        Finding::Undefined { origin, sink: Sink::Branch | Sink::Address, .. } => match origin.cause {
            Cause::Unset | Cause::Declared(_) => true,
            Cause::Unwritten(place) => executable
                .variable(place.object)
                .is_some_and(|variable| matches!(variable.home, Home::Registers { .. })),
            Cause::AbsentLane(_) => false,
        },
        _ => false,
    });
    let setting_up = 500 * dispatch.made_up_regions.len() as u64 + 10 * u64::from(executable.code.registers);
    let cost =
        dispatch.lane_instructions + 12 * dispatch.channels_read + 50 * outputs.len() as u64 + setting_up;
    let Dispatch { is_block_run, trace, .. } = dispatch;
    Ok(Observation {
        has_ended,
        is_unreliable,
        outputs,
        is_block_run,
        cost,
        trace: trace.unwrap_or_default(),
    })
}

impl OutputKey {
    /// Sorts outputs as a reader would look through them.
    pub(super) fn order(self) -> impl Ord {
        match self {
            Self::Discard { thread } => (None, thread, None, 0),
            Self::Memory { descriptor, offset } => (descriptor.point, 0, None, offset),
            Self::Stage { thread, slot, offset } => (None, thread, Some(slot), offset),
        }
    }
}

impl Output {
    pub(super) fn finite_float(self) -> Option<f64> {
        Some(decode_float(self.scalar, self.bits)).filter(|value| self.scalar.is_float() && value.is_finite())
    }

    /// Whether both are floats that are at most two units in the last place apart, or both NaN.
    pub(super) fn is_near(self, other: Self) -> bool {
        let [a, b] = [self, other].map(|output| decode_float(output.scalar, output.bits));
        let is_close =
            a == b || a.is_nan() && b.is_nan() || self.bits.abs_diff(other.bits) <= 2 && (a - b).is_finite();
        self.scalar.is_float() && self.scalar == other.scalar && is_close
    }

    pub(super) fn name(self, executable: &Executable, key: OutputKey) -> String {
        let element = element_name(executable, self.place);
        match key {
            OutputKey::Discard { .. } => "a pixel".into(),
            OutputKey::Memory { .. } => format!("`{element}`"),
            OutputKey::Stage { .. } if executable.entry.stage == RunnableStage::Pixel => {
                format!("a pixel's `{element}`")
            }
            OutputKey::Stage { .. } => format!("a vertex's `{element}`"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if !self.is_defined => f.write_str("undefined"),
            Scalar::Bool => f.write_str(if self.bits == 0 { "kept" } else { "discarded" }),
            Scalar::F64 => write!(f, "{:?}", decode_float(self.scalar, self.bits)),
            Scalar::F16 | Scalar::F32 => write!(f, "{:?}", decode_float(self.scalar, self.bits) as f32),
            scalar if scalar.is_signed() => sign_extend(self.bits, width(scalar)).fmt(f),
            _ => self.bits.fmt(f),
        }
    }
}
