//! Steps one wave through the code, with its lanes under a mask.

use std::time::Instant;

use super::registers::Registers;
use super::{Dispatch, Halt, noise};
use crate::simulator::SimulatorError::{Malformed, OutOfTime, Unsupported};
use crate::simulator::address::Object;
use crate::simulator::executable::Home;
use crate::simulator::findings::{Cause, Finding, Sink};
use crate::simulator::lanes::{Lanes, Mask, has_lane};
use crate::simulator::step::{Edge, Register, Site, Step, Switch};
use crate::simulator::value::{Undefined, Value};

/// A wave that may be waiting for another's write lets the others run after this many loop rounds.
const ROUNDS_IN_A_TURN: u64 = 1 << 10;

/// The limits on time and memory are checked once in this many blocks.
const BLOCKS_BETWEEN_CHECKS: u64 = 1 << 10;

/// A wave that has taken this many rounds when the time is up is reported with its loop.
const SUSPICIOUS_ROUNDS: u64 = 1 << 16;

/// The most computations that a trace records.
const MAX_TRACE: usize = 1 << 18;

pub(super) struct Wave {
    pub(super) registers: Registers,
    pub(super) first_thread: u32,
    /// The last wave of a group may have fewer lanes than its size.
    pub(super) present: Mask,
    pub(super) active: Lanes,
    /// The pixels that were discarded. A demoted one goes on as a helper, and a killed one does not.
    pub(super) discarded: Mask,
    killed: Mask,
    next: Site,
    /// The blocks at which lanes wait. Those of each call are sorted, with the earliest last.
    waiting: Vec<(Site, Mask)>,
    calls: Vec<Call>,
    pub(super) rounds: u64,
    last_loop: Site,
    /// Whether it has read memory that others may write since its turn began.
    pub(super) has_polled: bool,
}

struct Call {
    return_to: Site,
    mask: Mask,
    /// How many entries of `waiting` are the callers'.
    callers_waiting: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Pause {
    Ended,
    AtBarrier(Site),
    TurnIsOver,
}

impl Wave {
    pub(super) fn new(registers: Registers, first_thread: u32, present: Mask, start: Site) -> Self {
        Self {
            registers,
            first_thread,
            present,
            active: Lanes::new(present),
            discarded: 0,
            killed: 0,
            next: start,
            waiting: Vec::new(),
            calls: Vec::new(),
            rounds: 0,
            last_loop: start,
            has_polled: false,
        }
    }

    #[inline]
    pub(super) fn thread(&self, lane: usize) -> u32 {
        self.first_thread + lane as u32
    }

    /// The active lanes without the helpers, which write nothing and take no part in wave operations.
    #[inline]
    pub(super) fn effective(&self) -> Lanes {
        if self.discarded == 0 { self.active } else { Lanes::new(self.active.mask & !self.discarded) }
    }

    pub(super) fn last_site(&self) -> Site {
        self.next - 1
    }

    pub(super) fn is_at_same_step(&self, other: &Self) -> bool {
        let return_to = |call: &Call| call.return_to;
        self.next == other.next && self.calls.iter().map(return_to).eq(other.calls.iter().map(return_to))
    }

    fn callers_waiting(&self) -> usize {
        self.calls.last().map_or(0, |call| call.callers_waiting)
    }

    /// Sends lanes along an edge, to wait at its target.
    #[inline]
    fn follow(&mut self, edge: &Edge, mask: Mask) {
        if mask == 0 {
            return;
        }
        if !edge.moves.is_empty() {
            let lanes = if mask == self.active.mask { self.active } else { Lanes::new(mask) };
            for &[result, source] in &edge.moves {
                self.registers.copy(result, source, lanes);
            }
        }
        if edge.target < self.next {
            self.rounds += 1;
            self.last_loop = edge.target;
        }
        let (first, mut place) = (self.callers_waiting(), self.waiting.len());
        while place > first && self.waiting[place - 1].0 < edge.target {
            place -= 1;
        }
        if place > first && self.waiting[place - 1].0 == edge.target {
            self.waiting[place - 1].1 |= mask;
        } else {
            self.waiting.insert(place, (edge.target, mask));
        }
    }

    fn switch(&mut self, switch: &Switch) {
        let mut remaining = self.active.mask;
        for (value, edge) in &switch.cases {
            let (selector, mut words) = (self.registers.row(switch.selector), [0u64; 2]);
            for lane in self.active.range() {
                words[lane / 64 % 2] |= u64::from(selector[lane] == *value) << (lane % 64);
            }
            let mask = (Mask::from(words[1]) << 64 | Mask::from(words[0])) & remaining;
            remaining ^= mask;
            self.follow(edge, mask);
        }
        self.follow(&switch.default, remaining);
    }

    /// Goes on at the earliest block at which lanes wait, or else after the call. Gives false at the end.
    #[inline]
    fn resume(&mut self) -> bool {
        loop {
            let resumed = if self.waiting.len() > self.callers_waiting() {
                self.waiting.pop()
            } else {
                self.calls.pop().map(|call| (call.return_to, call.mask & !self.killed))
            };
            match resumed {
                None => return false,
                Some((_, 0)) => {}
                Some((next, mask)) => {
                    self.next = next;
                    if mask != self.active.mask {
                        self.active = Lanes::new(mask);
                    }
                    return true;
                }
            }
        }
    }
}

impl Dispatch<'_, '_> {
    pub(super) fn run_wave(&mut self, wave: &mut Wave) -> Result<Pause, Halt> {
        let code = &self.executable.code;
        let mut turn_end = wave.rounds + ROUNDS_IN_A_TURN;
        loop {
            let site = wave.next;
            wave.next += 1;
            match &code.steps[site as usize] {
                &Step::Compute { operation, result, arguments, is_temporary } => {
                    wave.registers.compute(operation, result, arguments, wave.active, is_temporary);
                    if let Some(trace) = self.trace.as_mut().filter(|trace| trace.len() < MAX_TRACE) {
                        trace.push((site, wave.registers.hash(result, wave.active)));
                    }
                    if let Some(seed) = self.settings.noise {
                        noise::disturb(&mut wave.registers, operation, result, arguments, wave.active, seed);
                    }
                }
                &Step::Copy { result, source } => wave.registers.copy(result, source, wave.active),
                &Step::Enter { block, instructions } => {
                    self.is_block_run[block as usize] = true;
                    self.lane_instructions += u64::from(instructions) * u64::from(wave.active.count);
                    self.blocks_entered += 1;
                    if self.blocks_entered.is_multiple_of(BLOCKS_BETWEEN_CHECKS)
                        || wave.rounds > self.settings.max_rounds
                    {
                        self.check_limits(wave)?;
                    }
                    if wave.rounds >= turn_end {
                        turn_end += ROUNDS_IN_A_TURN;
                        if std::mem::take(&mut wave.has_polled) {
                            return Ok(Pause::TurnIsOver);
                        }
                    }
                }
                &Step::Declare { variable } => self.declare(wave, site, variable),
                Step::Index(index) => self.index(wave, index),
                Step::Load(transfer) => self.load(wave, site, transfer),
                Step::Store(transfer) => self.store(wave, site, transfer),
                Step::Atomic(atomic) => self.atomic(wave, site, atomic)?,
                &Step::ArrayLength { result, object, start, stride } => {
                    self.array_length(wave, [result, object], [start, stride]);
                }
                Step::Image(image) => self.image(wave, site, image)?,
                Step::CrossLane(step) => self.cross_lane(wave, site, step),
                Step::Barrier(_) => {
                    if wave.active.mask != wave.present {
                        let absent = wave.thread((wave.present ^ wave.active.mask).trailing_zeros() as usize);
                        let event = self.event(wave, wave.active.first(), site);
                        self.memory.findings.add(Finding::DivergentBarrier { event, absent, other: None });
                    }
                    return Ok(Pause::AtBarrier(site));
                }
                &Step::Fence(ordered) => {
                    self.memory.ordering.fence(wave.active.iter().map(|lane| wave.thread(lane)), ordered);
                }
                &Step::Call { function } => {
                    if wave.calls.len() > code.function_starts.len() {
                        return Err(Malformed("a function calls itself").into());
                    }
                    let callers_waiting = wave.waiting.len();
                    wave.calls.push(Call { return_to: wave.next, mask: wave.active.mask, callers_waiting });
                    wave.next = code.function_starts[function as usize];
                }
                Step::Demote => wave.discarded |= wave.active.mask,
                &Step::IsHelper { result } => {
                    for lane in wave.active.iter() {
                        wave.registers.set(
                            result,
                            lane,
                            Value::defined(has_lane(wave.discarded, lane).into()),
                        );
                    }
                }
                Step::Unset => {}
                terminator @ (Step::Jump(_) | Step::Switch(_) | Step::Return | Step::Kill) => {
                    self.leave_block(wave, site, terminator);
                    if !wave.resume() {
                        return Ok(Pause::Ended);
                    }
                }
            }
        }
    }

    #[inline]
    fn leave_block(&mut self, wave: &mut Wave, site: Site, terminator: &Step) {
        match terminator {
            Step::Jump(edge) => wave.follow(edge, wave.active.mask),
            Step::Switch(switch) => {
                self.require_defined(wave, site, &[switch.selector], Sink::Branch);
                wave.switch(switch);
            }
            Step::Kill => {
                wave.killed |= wave.active.mask;
                wave.discarded |= wave.active.mask;
            }
            _ => {}
        }
    }

    fn check_limits(&mut self, wave: &Wave) -> Result<(), Halt> {
        let is_late = self.lane_instructions > self.settings.max_lane_instructions
            || self.settings.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if wave.rounds > self.settings.max_rounds || is_late && wave.rounds > SUSPICIOUS_ROUNDS {
            let event = self.event(wave, wave.active.first(), wave.last_loop);
            self.memory.findings.add(Finding::EndlessLoop { event, rounds: wave.rounds - 1 });
            return Err(Halt::EndlessLoop);
        }
        if is_late {
            return Err(OutOfTime.into());
        }
        if self.memory.is_exhausted() {
            return Err(Unsupported("room to record this many accesses".into()).into());
        }
        Ok(())
    }

    /// Reports the first active lane in which one of the registers is undefined.
    #[inline]
    pub(super) fn require_defined(&mut self, wave: &Wave, site: Site, registers: &[Register], sink: Sink) {
        for &register in registers {
            let lanes = wave.registers.undefined_lanes(register) & wave.active.mask & !wave.discarded;
            if lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                let (origin, event) =
                    (wave.registers.get(register, lane).undefined.origin, self.event(wave, lane, site));
                self.memory.findings.add_undefined(origin, event, sink);
            }
        }
    }

    fn declare(&mut self, wave: &mut Wave, site: Site, index: u32) {
        let variable = &self.executable.code.variables[index as usize];
        let Home::Registers { first, .. } = variable.home else { return };
        let event = self.event(wave, wave.active.first(), site);
        let undefined =
            Undefined::entirely(self.memory.findings.origin_id(event, Cause::Declared(Object::new(index))));
        for register in first..first + variable.size.div_ceil(variable.granule.into()) as u32 {
            wave.registers.fill(register, wave.active, Value { bits: self.settings.garbage, undefined });
        }
    }
}
