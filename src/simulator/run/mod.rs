//! Runs the groups of one dispatch, one at a time.

mod access;
mod bindings;
mod cross_lane;
mod noise;
mod registers;
mod sampling;
mod texels;
mod varyings;
mod wave;

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::SimulatorError;
use super::address::Object;
use super::executable::Executable;
use super::findings::{Cause, Event, Finding};
use super::lanes::{Lanes, first_lanes};
use super::made_up::MadeUp;
use super::memory::Memory;
use super::step::{Site, Step};
use super::usage::Guesses;
use super::value::{Undefined, Value};
pub(super) use bindings::{Binding, DescriptorKey};
use registers::Registers;
pub(super) use varyings::StageOutput;
use wave::{Pause, Wave};

/// The lanes that run together in code that cannot tell how many they are.
const FASTEST_WAVE_SIZE: u32 = 64;

/// The most bytes that the registers of one group may take.
const MAX_REGISTER_BYTES: usize = 2 << 30;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) wave_size: u32,
    pub(super) is_robust: bool,
    /// The loop rounds that one wave may take.
    pub(super) max_rounds: u64,
    pub(super) max_lane_instructions: u64,
    pub(super) deadline: Option<Instant>,
    /// It supplies whatever is not bound.
    pub(super) made_up: Option<MadeUp>,
    /// With a seed, each inexact result is moved by a few units in its last place.
    pub(super) noise: Option<u64>,
    /// The bits of a variable that was never set.
    pub(super) garbage: u64,
    pub(super) schedule: Schedule,
}

/// The order in which the threads of a group run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Schedule {
    /// As many lanes together as is fastest, and the waves in ascending order.
    Lockstep,
    /// As few lanes together as the code allows.
    Ascending,
    Descending,
}

impl Schedule {
    pub(super) const ALTERNATIVES: [Self; 2] = [Self::Ascending, Self::Descending];
}

/// Why a group did not run to its end.
pub(super) enum Halt {
    /// The findings say where.
    EndlessLoop,
    Failed(SimulatorError),
}

impl From<SimulatorError> for Halt {
    fn from(error: SimulatorError) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Dispatch<'a, 'm> {
    executable: &'a Executable,
    pub(super) memory: &'a mut Memory<'m>,
    pub(super) settings: Settings,
    pass: usize,
    groups: [u32; 3],
    group: [u32; 3],
    wave_size: usize,
    /// Each thread's `SV_GroupThreadID`, which is too slow to work out for every group.
    thread_ids: Vec<[u32; 3]>,
    bindings: FxHashMap<Object, Binding>,
    /// The binding that was looked up last. Each lane of a sample asks for the same sampler.
    recent_binding: Option<(Object, Binding)>,
    /// The region that was made up for each descriptor.
    pub(super) made_up_regions: FxHashMap<DescriptorKey, usize>,
    /// Those of waves that have ended. Their constants are in place.
    spare_registers: Vec<Registers>,
    blocks_entered: u64,
    pub(super) lane_instructions: u64,
    pub(super) channels_read: u64,
    pub(super) most_rounds: u64,
    pub(super) is_block_run: Vec<bool>,
    pub(super) stage_outputs: Vec<StageOutput>,
    /// The threads that were discarded.
    pub(super) discarded: Vec<u32>,
    pub(super) guesses: Option<Guesses<'a>>,
    /// If it is set, each computation adds a hash of its results.
    pub(super) trace: Option<Vec<(Site, u32)>>,
}

impl<'a, 'm> Dispatch<'a, 'm> {
    pub(super) fn new(
        executable: &'a Executable,
        memory: &'a mut Memory<'m>,
        settings: Settings,
        pass: usize,
        groups: [u32; 3],
    ) -> Self {
        let wave_size = match settings.schedule {
            _ if executable.depends_on_wave_size() => settings.wave_size.clamp(4, 128),
            Schedule::Lockstep => executable.threads().next_multiple_of(4).min(FASTEST_WAVE_SIZE),
            _ if executable.code.uses_quads => 4,
            _ => 1,
        };
        memory.ordering.start_pass();
        let mut dispatch = Self {
            executable,
            memory,
            settings,
            pass,
            groups,
            group: [0; 3],
            wave_size: wave_size as usize,
            thread_ids: (0..executable.threads()).map(|thread| executable.thread_id(thread)).collect(),
            bindings: FxHashMap::default(),
            recent_binding: None,
            made_up_regions: FxHashMap::default(),
            spare_registers: Vec::new(),
            blocks_entered: 0,
            lane_instructions: 0,
            channels_read: 0,
            most_rounds: 0,
            is_block_run: vec![false; executable.code.blocks.len()],
            stage_outputs: Vec::new(),
            discarded: Vec::new(),
            guesses: None,
            trace: None,
        };
        dispatch.bind_groupshared();
        dispatch
    }

    /// Each wave runs until it ends or waits. A race does not depend on the order, because it is found from the
    /// lack of a barrier, and not from a wrong result.
    pub(super) fn run_group(&mut self, group: [u32; 3]) -> Result<(), Halt> {
        let (code, threads) = (&self.executable.code, self.executable.threads());
        self.group = group;
        self.memory.start_group(self.pass, group, if code.has_fences { threads as usize } else { 0 });
        let (mut paused, mut ended_thread) = (Vec::new(), None);
        let waves = threads.div_ceil(self.wave_size as u32);
        for turn in 0..waves {
            let index = if self.settings.schedule == Schedule::Descending { waves - 1 - turn } else { turn };
            let first_thread = index * self.wave_size as u32;
            if (paused.len() + 1) * self.wave_size * code.registers as usize * 8 > MAX_REGISTER_BYTES {
                return Err(SimulatorError::Unsupported("room for this group's registers".into()).into());
            }
            let wave = self.start_wave(first_thread)?;
            self.advance(wave, &mut paused, &mut ended_thread)?;
        }
        while !paused.is_empty() {
            let all_wait = paused.iter().all(|(_, pause)| matches!(pause, Pause::AtBarrier(_)));
            if all_wait {
                self.pass_barrier(&paused, ended_thread);
            }
            for (wave, pause) in std::mem::take(&mut paused) {
                match pause {
                    Pause::AtBarrier(_) if !all_wait => paused.push((wave, pause)),
                    _ => self.advance(wave, &mut paused, &mut ended_thread)?,
                }
            }
        }
        Ok(())
    }

    fn advance(
        &mut self,
        mut wave: Wave,
        paused: &mut Vec<(Wave, Pause)>,
        ended_thread: &mut Option<u32>,
    ) -> Result<(), Halt> {
        let pause = self.run_wave(&mut wave);
        self.most_rounds = self.most_rounds.max(wave.rounds);
        match pause? {
            Pause::Ended => {
                self.collect_outputs(&wave);
                ended_thread.get_or_insert(wave.first_thread);
                self.spare_registers.push(wave.registers);
            }
            pause => paused.push((wave, pause)),
        }
        Ok(())
    }

    /// Checks that the waves wait at one barrier, which they came to through the same calls.
    fn pass_barrier(&mut self, waiting: &[(Wave, Pause)], ended_thread: Option<u32>) {
        let [(first, Pause::AtBarrier(site)), others @ ..] = waiting else { return };
        let event = self.event(first, first.active.first(), *site);
        if let Some((other, _)) = others.iter().find(|(other, _)| !other.is_at_same_step(first)) {
            let absent = other.thread(other.active.first());
            self.memory.findings.add(Finding::DivergentBarrier {
                event,
                absent,
                other: Some(other.last_site()),
            });
        } else if let Some(absent) = ended_thread {
            self.memory.findings.add(Finding::DivergentBarrier { event, absent, other: None });
        }
        if let Step::Barrier(ordered) = self.executable.code.steps[*site as usize] {
            self.memory.ordering.barrier(ordered);
        }
    }

    fn start_wave(&mut self, first_thread: u32) -> Result<Wave, Halt> {
        let registers = self.spare_registers.pop().unwrap_or_else(|| self.new_registers());
        let lanes = first_lanes(self.wave_size.min((self.executable.threads() - first_thread) as usize));
        let mut wave = Wave::new(registers, first_thread, lanes, self.executable.code.start);
        self.set_inputs(&mut wave)?;
        Ok(wave)
    }

    fn new_registers(&mut self) -> Registers {
        let (code, all) = (&self.executable.code, Lanes::new(first_lanes(self.wave_size)));
        let mut registers = Registers::new(code.registers, self.wave_size);
        for &(register, bits) in &code.constants {
            registers.fill(register, all, Value::defined(bits));
        }
        for &(register, site) in &code.undefined {
            let event = Event { pass: self.pass, site, group: self.group, thread: 0 };
            let undefined = Undefined::entirely(self.memory.findings.origin_id(event, Cause::Unset));
            registers.fill(register, all, Value { bits: self.settings.garbage, undefined });
        }
        if let Some([index, size]) = code.lane_registers {
            registers.fill(size, all, Value::defined(self.wave_size as u64));
            for lane in all.iter() {
                registers.set(index, lane, Value::defined(lane as u64));
            }
        }
        registers
    }

    fn event(&self, wave: &Wave, lane: usize, site: Site) -> Event {
        Event { pass: self.pass, site, group: self.group, thread: wave.thread(lane) }
    }
}
