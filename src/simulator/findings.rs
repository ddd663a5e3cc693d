//! Hazards as a run records them, in numbers. `describe` puts them into words.

use rustc_hash::{FxHashMap, FxHashSet};

use super::address::{Object, Offset};
use super::memory::Texel;
use super::step::Site;
use super::value::OriginId;

/// The most findings that a run keeps.
const MAX_FINDINGS: usize = 64;

/// Beyond this many origins, a new one stands for its step alone, and not for an element.
const MAX_ORIGINS: usize = 1 << 18;

/// One thread at one step.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) pass: usize,
    pub(super) site: Site,
    pub(super) group: [u32; 3],
    pub(super) thread: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) object: Object,
    pub(super) part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Whole,
    Bytes(Offset),
    Texel(Texel),
}

/// Where an undefined value came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) event: Event,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    /// A read of memory that nothing had written.
    Unwritten(Place),
    /// A variable of the thread's own that starts without a value.
    Declared(Object),
    /// An `OpUndef`, which is what the optimiser leaves of such a variable.
    Unset,
    /// A read of a lane that is not active, or that the wave does not have.
    AbsentLane(u64),
}

#[derive(Clone, Copy)]
pub(super) enum Sink {
    Branch,
    Address,
    Output(Place),
}

/// How large the thing is that an access missed.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Bytes(u64),
    Texels {
        extent: [u32; 3],
        layers: u32,
        levels: u32,
    },
    /// The size is made up, so only a negative index is out of range.
    Unknown,
    NoDescriptor,
}

/// What is missing between two accesses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gap {
    GroupsharedBarrier,
    DeviceBarrier,
    /// They are in different groups, and no fences and atomics order them.
    Handover,
    /// They are ordered, but the resource is not `globallycoherent`.
    Coherence,
}

#[derive(Clone, Copy)]
pub(super) enum Finding {
    OutOfRange {
        event: Event,
        place: Place,
        limit: Limit,
    },
    Race {
        first: Event,
        second: Event,
        place: Place,
        gap: Gap,
    },
    Undefined {
        origin: Origin,
        event: Event,
        sink: Sink,
    },
    /// `other` is the barrier at which the absent thread waits instead, if there is one.
    DivergentBarrier {
        event: Event,
        absent: u32,
        other: Option<Site>,
    },
    EndlessLoop {
        event: Event,
        rounds: u64,
    },
}

impl Finding {
    /// The steps that it involves. Findings of one kind at the same steps are one fault.
    pub(super) fn sites(&self) -> [Site; 2] {
        match *self {
            Self::OutOfRange { event, .. } | Self::EndlessLoop { event, .. } => [event.site; 2],
            Self::Race { first, second, .. } => [first.site.min(second.site), first.site.max(second.site)],
            Self::Undefined { origin, event, .. } => [origin.event.site, event.site],
            Self::DivergentBarrier { event, other, .. } => [event.site, other.unwrap_or(event.site)],
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub(super) list: Vec<Finding>,
    /// The races between a plain read and an atomic. HLSL has no atomic read, so shaders read in this way on
    /// purpose where either value will do. They count only if another schedule gives another result.
    pub(super) atomic_reads: Vec<Finding>,
    seen: FxHashSet<(std::mem::Discriminant<Finding>, [Site; 2])>,
    origins: Vec<Origin>,
    origin_ids: FxHashMap<(usize, Site, Cause), OriginId>,
}

impl Findings {
    #[cold]
    pub(super) fn add(&mut self, finding: Finding) {
        let is_final = matches!(finding, Finding::EndlessLoop { .. });
        if (self.list.len() < MAX_FINDINGS || is_final)
            && self.seen.insert((std::mem::discriminant(&finding), finding.sites()))
        {
            self.list.push(finding);
        }
    }

    #[cold]
    pub(super) fn add_atomic_read(&mut self, race: Finding) {
        if self.atomic_reads.len() < MAX_FINDINGS
            && self.atomic_reads.iter().all(|known| known.sites() != race.sites())
        {
            self.atomic_reads.push(race);
        }
    }

    pub(super) fn confirm_atomic_reads(&mut self) {
        self.list.append(&mut self.atomic_reads);
    }

    #[cold]
    pub(super) fn add_undefined(&mut self, origin: OriginId, event: Event, sink: Sink) {
        self.add(Finding::Undefined { origin: self.origin(origin), event, sink });
    }

    pub(super) fn origin(&self, id: OriginId) -> Origin {
        self.origins[id as usize]
    }

    pub(super) fn origin_id(&mut self, event: Event, mut cause: Cause) -> OriginId {
        if let Cause::Unwritten(place) = &mut cause
            && self.origins.len() >= MAX_ORIGINS
        {
            place.part = Part::Whole;
        }
        *self.origin_ids.entry((event.pass, event.site, cause)).or_insert_with(|| {
            self.origins.push(Origin { event, cause });
            self.origins.len() as OriginId - 1
        })
    }
}
