//! Runs loads, stores and atomics.

use super::bindings::Target;
use super::wave::Wave;
use super::{Dispatch, Halt};
use crate::simulator::address::{Object, Offset};
use crate::simulator::findings::{Cause, Finding, Limit, Part, Place, Sink};
use crate::simulator::lanes::Lanes;
use crate::simulator::layout::Field;
use crate::simulator::memory::{AccessKind, Contents, Request};
use crate::simulator::step::{Atomic, AtomicTarget, Index, Pointer, Register, Site, Transfer, Update};
use crate::simulator::usage::Loaded;
use crate::simulator::value::Value;
use crate::spirv::eval::{Operation, Primitive, sign_extend};

/// Where one lane's scalar is.
enum Location {
    Register(Register),
    Memory(Request),
    OutOfRange,
}

/// What a pointer points to, for lanes that agree on it.
#[derive(Clone, Copy)]
struct Resolved<'a> {
    object: Object,
    target: Target<'a>,
    lanes: Lanes,
    /// The bytes that are in range.
    length: u64,
}

impl<'a> Dispatch<'a, '_> {
    pub(super) fn index(&mut self, wave: &mut Wave, step: &Index) {
        let registers = &mut wave.registers;
        let undefined = registers.undefined_lanes(step.base) | registers.undefined_lanes(step.index);
        registers.define(step.result, wave.active.mask);
        for lane in wave.active.iter() {
            let index = sign_extend(registers.bits(step.index, lane), step.index_width);
            let offset = Offset(registers.bits(step.base, lane)).indexed(index, step.length, step.stride);
            registers.row_mut(step.result)[lane] = offset.displaced(step.displacement).0;
        }
        for lane in Lanes::new(undefined & wave.active.mask).iter() {
            let offset = registers.get(step.result, lane).depending_on(registers.get(step.base, lane));
            registers.set(step.result, lane, offset.depending_on(registers.get(step.index, lane)));
        }
    }

    fn resolve_next(
        &mut self,
        wave: &Wave,
        register: Register,
        remaining: &mut Lanes,
    ) -> Option<Resolved<'a>> {
        let lanes = take_agreeing(wave, register, remaining)?;
        let object = wave.registers.bits(register, lanes.first());
        let target = self.target(Object(object));
        let length = match target {
            Target::Registers { variable, .. } => variable.size,
            Target::Region { index, .. } => self.memory.regions[index].length,
            Target::Missing => 0,
        };
        Some(Resolved { object: Object(object), target, lanes, length })
    }

    #[inline(always)]
    fn locate(&mut self, wave: &Wave, resolved: &Resolved, access: LaneAccess, field: Field) -> Location {
        let offset = Offset(wave.registers.bits(access.offset, access.lane)).displaced(field.offset.into());
        match resolved.target {
            _ if !offset.fits(field.scalar.size().into(), resolved.length) => {}
            Target::Registers { first, variable } => {
                return Location::Register(variable.register(first, offset.0));
            }
            Target::Region { index, is_coherent } => {
                return Location::Memory(Request {
                    region: index,
                    offset: offset.0,
                    scalar: field.scalar,
                    stamp: self.memory.ordering.stamp(access.site, wave.thread(access.lane), access.kind),
                    object: resolved.object,
                    is_coherent,
                });
            }
            Target::Missing => {}
        }
        self.report_out_of_range(wave, resolved, access, offset);
        Location::OutOfRange
    }

    #[cold]
    fn report_out_of_range(&mut self, wave: &Wave, resolved: &Resolved, access: LaneAccess, offset: Offset) {
        let (part, limit) = match resolved.target {
            Target::Registers { variable, .. } => (Part::Bytes(offset), Limit::Bytes(variable.size)),
            Target::Region { index, .. } => (Part::Bytes(offset), self.memory.regions[index].limit()),
            Target::Missing => (Part::Whole, Limit::NoDescriptor),
        };
        // Robust access covers the ends of a buffer, but not those of an array within it.
        let is_buffer =
            self.executable.variable(resolved.object).is_some_and(|variable| variable.descriptor().is_some());
        let is_past_an_end = part != Part::Whole && offset.bad_index().is_none_or(|(_, length)| length == 0);
        if !(self.settings.is_robust && is_buffer && is_past_an_end) {
            let (event, place) =
                (self.event(wave, access.lane, access.site), Place { object: resolved.object, part });
            self.memory.findings.add(Finding::OutOfRange { event, place, limit });
        }
    }

    pub(super) fn load(&mut self, wave: &mut Wave, site: Site, step: &Transfer) {
        let (Pointer { object, offset }, mut remaining) = (step.pointer, wave.active);
        self.require_defined(wave, site, &[object, offset], Sink::Address);
        while let Some(resolved) = self.resolve_next(wave, object, &mut remaining) {
            let is_watched = match resolved.target {
                Target::Region { index, .. } => self.memory.regions[index].is_watched(),
                _ => true,
            };
            wave.has_polled |= is_watched && matches!(resolved.target, Target::Region { .. });
            // Constants are mostly read at one address by all lanes, and then one read will do.
            let offsets = &wave.registers.row(offset)[resolved.lanes.range()];
            let is_uniform = !is_watched && offsets.iter().all(|other| *other == offsets[0]);
            for (&field, &result) in step.fields.iter().zip(&step.registers) {
                for lane in resolved.lanes.iter() {
                    let access = LaneAccess { site, lane, offset, kind: AccessKind::Read };
                    let value = match self.locate(wave, &resolved, access, field) {
                        Location::Memory(request) if self.guesses.is_some() && !is_watched => {
                            self.guess(request, (site, result))
                        }
                        Location::Memory(request) => self.memory.read(request),
                        Location::Register(source) => {
                            self.read_register(wave, resolved.object, access, field, source)
                        }
                        Location::OutOfRange => Value::defined(0),
                    };
                    if is_uniform {
                        wave.registers.fill(result, resolved.lanes, value);
                        break;
                    }
                    wave.registers.set(result, lane, value);
                }
            }
        }
    }

    /// Reads memory that nothing writes, and that may be made up.
    fn guess(&mut self, request: Request, load: Loaded) -> Value {
        match (&self.memory.regions[request.region].contents, &mut self.guesses) {
            (Contents::MadeUp { source, .. }, Some(guesses)) if !request.scalar.is_float() => {
                let (source, is_late) = (
                    source.at(request.offset),
                    self.lane_instructions > self.settings.max_lane_instructions / 4,
                );
                Value::defined(
                    source.draw().integer(guesses.usage(source.place(), load, is_late), request.scalar),
                )
            }
            _ => self.memory.read(request),
        }
    }

    /// An element that was never set is blamed on this read, which says more than its declaration does.
    #[inline]
    fn read_register(
        &mut self,
        wave: &Wave,
        object: Object,
        access: LaneAccess,
        field: Field,
        source: Register,
    ) -> Value {
        let mut value = wave.registers.get(source, access.lane);
        if !value.is_defined()
            && self.memory.findings.origin(value.undefined.origin).cause == Cause::Declared(object)
        {
            let offset =
                Offset(wave.registers.bits(access.offset, access.lane)).displaced(field.offset.into());
            let (event, place) =
                (self.event(wave, access.lane, access.site), Place { object, part: Part::Bytes(offset) });
            value.undefined.origin = self.memory.findings.origin_id(event, Cause::Unwritten(place));
        }
        value
    }

    pub(super) fn store(&mut self, wave: &mut Wave, site: Site, step: &Transfer) {
        let (Pointer { object, offset }, mut remaining) = (step.pointer, wave.active);
        self.require_defined(wave, site, &[object, offset], Sink::Address);
        while let Some(resolved) = self.resolve_next(wave, object, &mut remaining) {
            let lanes = match resolved.target {
                Target::Registers { .. } => resolved.lanes,
                _ => Lanes::new(resolved.lanes.mask & !wave.discarded),
            };
            for (&field, &source) in step.fields.iter().zip(&step.registers) {
                for lane in lanes.iter() {
                    let value = wave.registers.get(source, lane);
                    match self.locate(
                        wave,
                        &resolved,
                        LaneAccess { site, lane, offset, kind: AccessKind::Write },
                        field,
                    ) {
                        Location::Memory(request) => self.memory.write(request, value),
                        Location::Register(target) => wave.registers.set(target, lane, value),
                        Location::OutOfRange => {}
                    }
                }
            }
        }
    }

    pub(super) fn atomic(&mut self, wave: &mut Wave, site: Site, step: &Atomic) -> Result<(), Halt> {
        wave.has_polled = true;
        wave.registers.fill(step.result, wave.active, Value::defined(0));
        let Pointer { object, offset } = match step.target {
            AtomicTarget::Memory(pointer) => pointer,
            AtomicTarget::Texel { image, ref coordinates } => {
                return self.texel_atomic(wave, site, step, image, coordinates);
            }
        };
        self.require_defined(wave, site, &[object, offset], Sink::Address);
        let (field, mut remaining) = (Field { offset: 0, scalar: step.scalar }, wave.effective());
        while let Some(resolved) = self.resolve_next(wave, object, &mut remaining) {
            for lane in resolved.lanes.iter() {
                let access = LaneAccess { site, lane, offset, kind: AccessKind::Atomic };
                let old = match self.locate(wave, &resolved, access, field) {
                    Location::Memory(request) => {
                        self.memory.atomic(request, |old| updated(wave, lane, step, old))
                    }
                    Location::Register(target) => {
                        let old = wave.registers.get(target, lane);
                        wave.registers.set(target, lane, updated(wave, lane, step, old));
                        old
                    }
                    Location::OutOfRange => continue,
                };
                wave.registers.set(step.result, lane, old);
            }
        }
        Ok(())
    }

    pub(super) fn array_length(
        &mut self,
        wave: &mut Wave,
        [result, object]: [Register; 2],
        [start, stride]: [u32; 2],
    ) {
        let mut remaining = wave.active;
        while let Some(resolved) = self.resolve_next(wave, object, &mut remaining) {
            let bytes = match resolved.target {
                Target::Region { index, .. } => self.memory.regions[index].reported_length,
                _ => 0,
            };
            let length = bytes.saturating_sub(start.into()) / u64::from(stride);
            wave.registers.fill(result, resolved.lanes, Value::defined(length.min(u32::MAX.into())));
        }
    }
}

#[derive(Clone, Copy)]
struct LaneAccess {
    site: Site,
    lane: usize,
    offset: Register,
    kind: AccessKind,
}

/// Takes from `remaining` the first lane, and all others in which the register has the same value.
#[inline]
pub(super) fn take_agreeing(wave: &Wave, register: Register, remaining: &mut Lanes) -> Option<Lanes> {
    if remaining.mask == 0 {
        return None;
    }
    let values = wave.registers.row(register);
    let (first, mut lanes) = (values[remaining.first()], *remaining);
    if values[lanes.range()].iter().fold(0, |differing, other| differing | (other ^ first)) != 0 {
        lanes = Lanes::new(lanes.iter().filter(|lane| values[*lane] == first).map(|lane| 1 << lane).sum());
    }
    *remaining = Lanes::new(remaining.mask ^ lanes.mask);
    Some(lanes)
}

/// What an atomic leaves in memory.
pub(super) fn updated(wave: &Wave, lane: usize, step: &Atomic, old: Value) -> Value {
    let given = wave.registers.get(step.value, lane);
    match step.update {
        Update::Keep => old,
        Update::Replace => given,
        Update::Combine(operation) => Value::compute(operation, [old, given, old]),
        Update::ReplaceIfEqual(expected) => {
            let equal = Operation::new(Primitive::Equal, step.scalar);
            let is_equal = Value::compute(equal, [old, wave.registers.get(expected, lane), old]);
            Value::compute(Operation::new(Primitive::Select, step.scalar), [is_equal, given, old])
        }
    }
}
