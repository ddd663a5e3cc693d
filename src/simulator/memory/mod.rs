//! The memory that threads share, and the checks on each access to it.

mod image;
mod ordering;
mod races;
mod region;
mod shadow;

use super::address::Object;
use super::findings::{Cause, Finding, Findings, Gap, Sink};
use super::value::{Undefined, Value};
use crate::reflection::Scalar;
use crate::spirv::eval::low_bits;
pub(super) use image::{ImageShape, Texel};
pub(super) use ordering::{AccessKind, Domain, Ordering, Stamp};
use races::{Check, EqualWrites};
pub(super) use region::{Contents, Region, Written};

/// The most bytes that the records of accesses may take.
const MAX_SHADOW_BYTES: usize = 4 << 30;

#[derive(Default)]
pub(super) struct Memory<'a> {
    pub(super) regions: Vec<Region<'a>>,
    pub(super) ordering: Ordering,
    pub(super) findings: Findings,
    pub(super) ignores_races: bool,
    /// Whether any atomic has touched a buffer or an image. Without one, groups cannot affect each other.
    pub(super) has_device_atomics: bool,
    equal_writes: EqualWrites,
}

/// One thread's access to one scalar that is in range.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) region: usize,
    pub(super) offset: u64,
    pub(super) scalar: Scalar,
    pub(super) stamp: Stamp,
    pub(super) object: Object,
    pub(super) is_coherent: bool,
}

impl<'a> Memory<'a> {
    pub(super) fn add(&mut self, region: Region<'a>) -> usize {
        self.regions.push(region);
        self.regions.len() - 1
    }

    pub(super) fn is_exhausted(&self) -> bool {
        let shadows = self.regions.iter().filter_map(|region| region.shadow.as_ref());
        self.ordering.is_exhausted()
            || shadows.map(shadow::Shadow::bytes_used).sum::<usize>() > MAX_SHADOW_BYTES
    }

    /// `fenced_threads` is the size of the group if the code has fences, or else 0.
    pub(super) fn start_group(&mut self, pass: usize, id: [u32; 3], fenced_threads: usize) {
        self.ordering.start_group(pass, id, fenced_threads);
        self.equal_writes.clear();
        for region in self.regions.iter_mut().filter(|region| region.domain == Domain::Groupshared) {
            if let (Contents::Bytes(bytes), Some(shadow)) = (&mut region.contents, &mut region.shadow) {
                bytes.to_mut().fill(0);
                shadow.clear();
            }
        }
    }

    #[inline]
    pub(super) fn read(&mut self, request: Request) -> Value {
        let region = &self.regions[request.region];
        let bits = region.bits(request.offset, request.scalar);
        if region.shadow.is_none() {
            return Value::defined(bits);
        }
        Value { bits, undefined: self.visit_cells(request, None, false) }
    }

    #[inline]
    pub(super) fn write(&mut self, request: Request, value: Value) {
        let Request { offset, scalar, object, .. } = request;
        let region = &mut self.regions[request.region];
        let bits = value.bits & low_bits(8 * scalar.size());
        let is_same_value = region.bits(offset, scalar) == bits;
        region.set_bits(offset, Written { bits, scalar, object });
        self.visit_cells(request, Some(value.undefined), is_same_value);
    }

    /// Replaces a value by what `update` makes of it, and gives the old one.
    pub(super) fn atomic(&mut self, request: Request, update: impl FnOnce(Value) -> Value) -> Value {
        let old = self.read(request);
        // The read has entered the atomic in the cell's history, and checked it.
        let ignores_races = std::mem::replace(&mut self.ignores_races, true);
        self.write(request, update(old));
        self.ignores_races = ignores_races;
        self.has_device_atomics |= self.regions[request.region].domain == Domain::Device;
        self.ordering.atomic((request.region, request.offset), request.stamp.thread());
        old
    }

    /// Checks an access for races. A write gives `written`, and a read gets the bits that are undefined.
    #[inline(always)]
    fn visit_cells(
        &mut self,
        request: Request,
        written: Option<Undefined>,
        is_same_value: bool,
    ) -> Undefined {
        let Request { offset, stamp, is_coherent, .. } = request;
        let region = &mut self.regions[request.region];
        let (mut undefined, mut is_unwritten, mut race) = (Undefined::default(), false, None);
        let Some(shadow) = &mut region.shadow else { return undefined };
        let (cell_bits, domain) = (8 << region.cell_shift, region.domain);
        for part in 0..(request.scalar.size() >> region.cell_shift).max(1) {
            let index = (offset >> region.cell_shift) + u64::from(part);
            let cell = shadow.cell(index);
            if !self.ignores_races {
                let (ordering, equal_writes) = (&mut self.ordering, &mut self.equal_writes);
                let check = Check {
                    ordering,
                    equal_writes,
                    address: (request.region, index),
                    stamp,
                    domain,
                    is_coherent,
                };
                race = race.or(check.record(&mut cell.history, is_same_value));
            }
            if let Some(written) = written {
                cell.is_written = true;
                cell.undefined_bits = (written.bits >> (part * cell_bits) & low_bits(cell_bits)) as u32;
                cell.origin = written.origin;
                if cell.undefined_bits != 0 && domain == Domain::Device {
                    region.undefined_writes.insert(index, (stamp, request.object));
                }
            } else if cell.undefined_bits != 0 {
                undefined.bits |= u64::from(cell.undefined_bits) << (part * cell_bits);
                undefined.origin = cell.origin;
            } else {
                is_unwritten |= !cell.is_written && offset >= region.defined_length;
            }
        }
        if let Some((earlier, gap)) = race {
            self.report_race(request, earlier, gap);
        }
        if is_unwritten { self.unwritten(request) } else { undefined }
    }

    #[cold]
    fn report_race(&mut self, request: Request, earlier: Stamp, gap: Gap) {
        let place = self.regions[request.region].place(request.object, request.offset);
        let (first, second) = (self.ordering.event(earlier), self.ordering.event(request.stamp));
        let race = Finding::Race { first, second, place, gap };
        // A read that fences have ordered is meant to see the atomic, and without coherence it may not.
        if gap == Gap::Coherence || earlier.is(AccessKind::Write) || request.stamp.is(AccessKind::Write) {
            self.findings.add(race);
        } else {
            self.findings.add_atomic_read(race);
        }
    }

    #[cold]
    fn unwritten(&mut self, request: Request) -> Undefined {
        let place = self.regions[request.region].place(request.object, request.offset);
        let origin = self.findings.origin_id(self.ordering.event(request.stamp), Cause::Unwritten(place));
        Undefined { bits: low_bits(8 * request.scalar.size()), origin }
    }

    /// An undefined value in a buffer or an image counts only if nothing has replaced it by the end.
    pub(super) fn report_undefined_outputs(&mut self) {
        for region in &self.regions {
            let mut writes: Vec<_> = region.undefined_writes.iter().collect();
            writes.sort_unstable_by_key(|(index, _)| **index);
            for (&index, &(stamp, object)) in writes {
                if let Some(cell) = region.shadow.as_ref().and_then(|shadow| shadow.get(index))
                    && cell.undefined_bits != 0
                {
                    let sink = Sink::Output(region.place(object, index << region.cell_shift));
                    self.findings.add_undefined(cell.origin, self.ordering.event(stamp), sink);
                }
            }
        }
    }
}
