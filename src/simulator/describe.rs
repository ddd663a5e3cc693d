//! Puts findings into words, with the HLSL names and lines.

use ::spirv::Op;

use super::executable::Executable;
use super::findings::{Cause, Event, Finding, Gap, Limit, Origin, Place, Sink};
use super::hazard::{Access, Hazard, HazardKind, ShortId, Thread};
use super::names::{element_name, limit_text, resource_name};
use super::step::{ImageAction, Step};
use crate::spirv::lines;

/// The most hazards that a run reports.
const MAX_HAZARDS: usize = 8;

/// `executables` has one for each pass. The likeliest cause comes first: a race or a stray access also makes
/// values undefined, and those make loops endless.
pub(super) fn describe(findings: &[Finding], executables: &[&Executable]) -> Vec<Hazard> {
    let mut findings = findings.to_vec();
    findings.sort_by_key(|finding| match finding {
        Finding::DivergentBarrier { .. } => 0,
        Finding::OutOfRange { .. } => 1,
        Finding::Race { .. } => 2,
        Finding::Undefined { .. } => 3,
        Finding::EndlessLoop { .. } => 4,
    });
    findings.iter().take(MAX_HAZARDS).map(|finding| Describer { executables }.hazard(*finding)).collect()
}

struct Describer<'a> {
    executables: &'a [&'a Executable],
}

impl Describer<'_> {
    fn hazard(&self, finding: Finding) -> Hazard {
        match finding {
            Finding::OutOfRange { event, place, limit } => self.out_of_range(event, place, limit),
            Finding::Race { first, second, place, gap } => self.race(first, second, place, gap),
            Finding::Undefined { origin, event, sink } => self.undefined(origin, event, sink),
            Finding::DivergentBarrier { event, absent, other } => {
                let absent = Event { thread: absent, site: other.unwrap_or(event.site), ..event };
                let fate = if other.is_some() { "waits at another" } else { "does not come to" };
                let mut accesses = vec![self.access(event, "waits here".into())];
                accesses.extend(other.map(|_| self.access(absent, "waits here".into())));
                let message = match other {
                    Some(_) => format!(
                        "{} waits at one barrier, and thread {} {fate}",
                        self.thread(event),
                        self.id(absent)
                    ),
                    None => format!(
                        "{} waits at a barrier that thread {} {fate}",
                        self.thread(event),
                        self.id(absent)
                    ),
                };
                let help = "all threads of a group must come to the same barrier; move it out of the branch, or return after it";
                Hazard {
                    kind: HazardKind::DivergentBarrier,
                    message,
                    resource: None,
                    element: None,
                    accesses,
                    help,
                }
            }
            Finding::EndlessLoop { event, rounds } => Hazard {
                kind: HazardKind::EndlessLoop,
                message: format!("{} is still in a loop after {rounds} rounds", self.thread(event)),
                resource: None,
                element: None,
                accesses: vec![self.access(event, "does not leave this loop".into())],
                help: "check the loop's condition; a group must not wait for a later one, which may not have started",
            },
        }
    }

    fn out_of_range(&self, event: Event, place: Place, limit: Limit) -> Hazard {
        let executable = self.executables[event.pass];
        let (element, verb) = (element_name(executable, place), self.verb(event));
        let is_bound =
            executable.variable(place.object).is_some_and(|variable| variable.descriptor().is_some());
        Hazard {
            kind: if verb == READS { HazardKind::OutOfBounds } else { HazardKind::Overrun },
            message: format!(
                "{} {verb} `{element}`, {}",
                self.thread(event),
                limit_text(executable, place, limit)
            ),
            accesses: vec![self.access(event, format!("{verb} `{element}`"))],
            resource: Some(resource_name(executable, place.object)),
            element: Some(element),
            help: match limit {
                Limit::NoDescriptor => "check the index, or give the case that element of the array",
                _ if is_bound => {
                    "check the index first; if the host has robust access, say so with `bounds = \"direct3d\"`"
                }
                _ => "check the index first; no API makes this safe",
            },
        }
    }

    fn race(&self, first: Event, second: Event, place: Place, gap: Gap) -> Hazard {
        let executable = self.executables[second.pass];
        let element = element_name(executable, place);
        let (lack, help) = match gap {
            Gap::GroupsharedBarrier => (
                "with no barrier between",
                "put `GroupMemoryBarrierWithGroupSync()` between the two; the lanes of one wave need it too",
            ),
            Gap::DeviceBarrier => (
                "with no barrier for buffers and textures between",
                "give each thread its own element, use an atomic, or put `DeviceMemoryBarrierWithGroupSync()` between \
                 the two; `GroupMemoryBarrierWithGroupSync()` orders only groupshared",
            ),
            Gap::Handover => (
                "and nothing orders the two groups",
                "give each group its own elements, or use atomics; to hand data over, write it, call \
                 `DeviceMemoryBarrier()` and set an atomic flag, and call it again after reading the flag",
            ),
            Gap::Coherence => {
                ("and one group may not see the other's write", "declare the resource `globallycoherent`")
            }
        };
        let [(one, one_verb), (other, other_verb)] =
            [first, second].map(|event| (self.thread(event), self.verb(event)));
        let other_value = if one_verb == WRITES && other_verb == WRITES { "another value to " } else { "" };
        Hazard {
            kind: HazardKind::Race,
            message: format!("{one} {one_verb} `{element}` and {other} {other_verb} {other_value}it, {lack}"),
            accesses: [first, second]
                .map(|event| self.access(event, format!("{} `{element}`", self.verb(event))))
                .into(),
            resource: Some(resource_name(executable, place.object)),
            element: Some(element),
            help,
        }
    }

    fn undefined(&self, origin: Origin, event: Event, sink: Sink) -> Hazard {
        let executable = self.executables[origin.event.pass];
        let (effect, step) = match sink {
            Sink::Branch => ("decides a branch".into(), "branches on it".into()),
            Sink::Address => ("is used as an index".into(), "uses it as an index".into()),
            Sink::Output(place) => {
                let output = element_name(self.executables[event.pass], place);
                (format!("ends up in `{output}`"), format!("writes it to `{output}`"))
            }
        };
        let (mut resource, mut element) = (None, None);
        let mut help = "give the variable a value on every path";
        // A variable of the thread's own is declared by the thread that uses it.
        let mut source = Event { site: origin.event.site, pass: origin.event.pass, ..event };
        let (what, label) = match origin.cause {
            Cause::Unwritten(place) => {
                let name = element.insert(element_name(executable, place));
                resource = Some(resource_name(executable, place.object));
                help = match executable.variable(place.object).and_then(|variable| variable.descriptor()) {
                    Some(_) => "write it first; if the host clears it, give it a `fill` in the case",
                    None => "write it first; groupshared memory and local arrays start with garbage",
                };
                source = origin.event;
                (
                    format!("{} reads `{name}`, which nothing has written", self.thread(source)),
                    format!("reads `{name}`"),
                )
            }
            Cause::Declared(object) => {
                let name = resource.insert(resource_name(executable, object));
                (
                    format!("{} reads `{name}` before it is set", self.thread(source)),
                    format!("has not set `{name}`"),
                )
            }
            Cause::Unset => (
                format!("{} reads a variable before it is set", self.thread(source)),
                "has not set a variable".into(),
            ),
            Cause::AbsentLane(lane) => {
                help = "read only lanes that are active, and fewer than `WaveGetLaneCount()`";
                source = origin.event;
                (
                    format!("{} reads lane {lane}, which is not active", self.thread(source)),
                    format!("reads lane {lane}"),
                )
            }
        };
        Hazard {
            kind: HazardKind::Uninitialised,
            message: format!("{what}, and the value {effect}"),
            resource,
            element,
            accesses: vec![self.access(source, label), self.access(event, step)],
            help,
        }
    }

    fn verb(&self, event: Event) -> &'static str {
        match &self.executables[event.pass].code.steps[event.site as usize] {
            Step::Store(_) => WRITES,
            Step::Image(image) if image.action == ImageAction::Write => WRITES,
            Step::Atomic(_) => "atomically updates",
            _ => READS,
        }
    }

    fn thread(&self, event: Event) -> Thread {
        Thread { group: event.group, id: self.executables[event.pass].thread_id(event.thread) }
    }

    fn id(&self, event: Event) -> ShortId {
        ShortId(self.thread(event).id)
    }

    fn access(&self, event: Event, action: String) -> Access {
        let executable = self.executables[event.pass];
        let mut instruction = executable.instruction(event.site);
        // A loop is found by the label of its header, which has no line. Its merge instruction has the loop's.
        if instruction.op == Op::Label {
            let code =
                executable.module.all_instructions().skip_while(|other| other.handle != instruction.handle);
            instruction = code.take(1 << 16).find(|other| other.op == Op::LoopMerge).unwrap_or(instruction);
        }
        Access {
            thread: self.thread(event),
            label: format!("thread {} {action}", self.id(event)),
            line: lines::of_instruction(&executable.module, instruction.handle),
        }
    }
}

const READS: &str = "reads";
const WRITES: &str = "writes";
