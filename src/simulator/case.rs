//! Runs a case, as a device would.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_bytes::ByteBuf;

use super::address::Object;
use super::describe::describe;
use super::executable::{Executable, Home};
use super::findings::{Cause, Finding};
use super::memory::{Contents, Domain, ImageShape, Memory, Region};
use super::run::{Binding, Dispatch, Halt, Settings};
use super::step::Step;
use super::{Hazard, MAX_ROUNDS, SimulatorError};
use crate::gpu::{BoundCase, BoundPass, BoundResource, Outcome, ResourceKind, poison};

/// With groups left out, a loop of this many rounds may be waiting for one of them.
const ROUNDS_WHILE_SAMPLING: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// A power of two from 4 to 128.
    pub(crate) wave_size: u32,
    /// Whether buffers and textures read 0 and drop writes out of range.
    pub(crate) is_robust: bool,
    /// In lane-instructions. The first and the last group always run, and seeded others until it is spent.
    /// With `None`, every group runs.
    pub(crate) budget: Option<u64>,
    pub(crate) time_limit: Duration,
}

impl Options {
    pub(super) fn settings(&self) -> Settings {
        Settings {
            wave_size: self.wave_size,
            is_robust: self.is_robust,
            max_rounds: MAX_ROUNDS,
            max_lane_instructions: u64::MAX,
            deadline: Instant::now().checked_add(self.time_limit),
            made_up: None,
            noise: None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Simulation {
    /// As a device gives it: bytes that nothing wrote hold each run's poison. It means nothing after a hazard.
    pub(crate) outcome: Outcome,
    /// The likeliest cause is first.
    pub(crate) hazards: Vec<Hazard>,
    pub(crate) groups_run: u64,
    pub(crate) groups: u64,
    /// If not all groups ran: for each resource, the bytes that were written and that the other groups cannot affect.
    pub(crate) final_ranges: Vec<Vec<Range<usize>>>,
    /// The most rounds that any wave took, over all its loops.
    pub(crate) most_rounds: u64,
    pub(crate) lane_instructions: u64,
}

/// `executables` has one for each pass. The run ends with the first group that has a hazard.
pub(crate) fn run(
    case: &BoundCase,
    executables: &[&Executable],
    options: &Options,
) -> Result<Simulation, SimulatorError> {
    let mut memory = Memory::default();
    for resource in &case.resources {
        memory.add(region(resource));
    }
    let passes = || case.passes.iter().zip(executables);
    for (pass, executable) in passes() {
        watch_resources(&mut memory, pass, executable);
    }
    let group_count =
        |pass: &BoundPass| pass.groups.iter().fold(1u64, |count, side| count.saturating_mul((*side).into()));
    let groups = case.passes.iter().map(group_count).fold(0, u64::saturating_add);
    let (settings, mut simulation) = (options.settings(), Simulation { groups, ..Simulation::default() });
    let (mut is_partial, mut is_last_pass) = (false, true);
    for (index, (pass, executable)) in passes().enumerate() {
        let mut dispatch = Dispatch::new(executable, &mut memory, settings, index, pass.groups);
        bind(&mut dispatch, pass, executable);
        let mut sample = GroupSample { dispatch, pass, count: group_count(pass), run: 0, is_partial: false };
        match sample.run(options.budget) {
            Ok(()) | Err(Halt::EndlessLoop) => {}
            // A hazard is worth more than the news that the simulator could not go on after it.
            Err(Halt::Failed(_)) if !sample.dispatch.memory.findings.list.is_empty() => {}
            Err(Halt::Failed(error)) => return Err(error),
        }
        simulation.groups_run += sample.run;
        simulation.lane_instructions += sample.dispatch.lane_instructions;
        simulation.most_rounds = simulation.most_rounds.max(sample.dispatch.most_rounds);
        (is_partial, is_last_pass) = (sample.is_partial, index + 1 == case.passes.len());
        if is_partial || !memory.findings.list.is_empty() {
            break;
        }
    }
    if memory.findings.list.is_empty() && is_last_pass {
        memory.report_undefined_outputs();
    }
    let groups_are_independent = !memory.has_device_atomics;
    if is_partial && !groups_are_independent {
        memory.findings.list.retain(|finding| !may_be_due_to_other_groups(finding, executables));
    }
    simulation.hazards = describe(&memory.findings.list, executables);
    for (index, (resource, region)) in case.resources.iter().zip(&memory.regions).enumerate() {
        let written = region.written_ranges();
        for (run, contents) in simulation.outcome.iter_mut().enumerate() {
            contents.push(read_back(resource, region, &written, poison(run, index)));
        }
        simulation.final_ranges.push(if groups_are_independent && is_last_pass {
            written
        } else {
            Vec::new()
        });
    }
    Ok(simulation)
}

fn region(resource: &BoundResource) -> Region<'_> {
    let length = resource.size.saturating_sub(resource.margin);
    let mut bytes = Cow::Borrowed(&resource.start[..resource.start.len().min(length)]);
    let defined_length = bytes.len() as u64;
    if bytes.len() < length {
        bytes.to_mut().resize(length, 0);
    }
    let mut region = Region::new(Contents::Bytes(bytes), Domain::Device);
    (region.defined_length, region.reported_length) = (defined_length, resource.size as u64);
    region.image = match resource.kind {
        ResourceKind::Buffer => None,
        ResourceKind::TexelBuffer(format) => Some(ImageShape {
            extent: [(length / format.size()) as u32, 1, 1],
            layers: 1,
            levels: 1,
            format: Some(format),
        }),
        ResourceKind::Texture(texture) => Some(ImageShape {
            extent: texture.extent,
            layers: texture.layers,
            levels: 1,
            format: Some(texture.format),
        }),
    };
    if let Some(format) = region.image.and_then(|image| image.format) {
        region.divide(format.storage.size() as u32);
    }
    if defined_length < region.length {
        region.watch();
    }
    region
}

/// Each element of each variable that a pass binds. Aliases share a descriptor.
fn descriptors<'a>(
    pass: &'a BoundPass,
    executable: &'a Executable,
) -> impl Iterator<Item = (Object, Binding)> + 'a {
    (0..).zip(&executable.code.variables).flat_map(|(index, variable)| {
        let bound = pass.descriptors.iter().filter(|bound| {
            variable.descriptor().is_some_and(|declared| {
                (declared.set, declared.binding) == (bound.slot.set, bound.slot.binding)
                    && declared.has_element(bound.element)
            })
        });
        bound.map(move |bound| {
            (Object::new(index).at(bound.element), Binding { region: bound.resource, sampler: bound.sampler })
        })
    })
}

fn watch_resources(memory: &mut Memory, pass: &BoundPass, executable: &Executable) {
    for (object, binding) in descriptors(pass, executable) {
        if let (Some(variable), Some(index)) = (executable.variable(object), binding.region) {
            memory.regions[index].divide(variable.granule);
            if variable.descriptor().is_some_and(|descriptor| descriptor.is_writable) {
                memory.regions[index].watch();
            }
        }
    }
}

fn bind<'a>(dispatch: &mut Dispatch<'_, 'a>, pass: &'a BoundPass, executable: &Executable) {
    for (object, binding) in descriptors(pass, executable) {
        dispatch.bind(object, binding);
    }
    for (index, variable) in (0..).zip(&executable.code.variables) {
        if matches!(variable.home, Home::PushConstants) {
            let region = Region::new(Contents::Bytes(Cow::Borrowed(&pass.push_constants)), Domain::Device);
            let region = Some(dispatch.memory.add(region));
            dispatch.bind(Object::new(index), Binding { region, sampler: None });
        }
    }
}

/// Whether a finding might go away if the groups that were left out had run.
fn may_be_due_to_other_groups(finding: &Finding, executables: &[&Executable]) -> bool {
    match finding {
        Finding::EndlessLoop { .. } => true,
        Finding::Undefined { origin, .. } if let Cause::Unwritten(place) = origin.cause => {
            let is_atomic = matches!(
                executables[origin.event.pass].code.steps[origin.event.site as usize],
                Step::Atomic(_)
            );
            !is_atomic
                && executables[origin.event.pass]
                    .variable(place.object)
                    .is_some_and(|variable| variable.descriptor().is_some())
        }
        _ => false,
    }
}

fn read_back(resource: &BoundResource, region: &Region, written: &[Range<usize>], poison: u8) -> ByteBuf {
    let (Contents::Bytes(bytes), true) = (&region.contents, resource.is_read_back) else {
        return ByteBuf::new();
    };
    let mut contents = resource.start.clone();
    contents.resize(resource.size, poison);
    for range in written {
        let range = range.start..range.end.min(bytes.len());
        contents[range.clone()].copy_from_slice(&bytes[range]);
    }
    contents.into()
}

/// Runs as many groups of a pass as the budget allows, in ascending order.
struct GroupSample<'a, 'm> {
    dispatch: Dispatch<'a, 'm>,
    pass: &'a BoundPass,
    count: u64,
    run: u64,
    /// Whether any group was passed over.
    is_partial: bool,
}

impl GroupSample<'_, '_> {
    fn run(&mut self, budget: Option<u64>) -> Result<(), Halt> {
        let Some(last) = self.count.checked_sub(1) else { return Ok(()) };
        self.run_group(0)?;
        let budget = budget.unwrap_or(u64::MAX);
        let affordable = budget / self.dispatch.lane_instructions.max(1);
        let between: Box<dyn Iterator<Item = u64>> = match affordable >= self.count {
            true => Box::new(1..last),
            false => Box::new(self.seeded_groups(affordable.saturating_sub(2), last).into_iter()),
        };
        for index in between {
            if self.dispatch.lane_instructions > budget || self.has_hazard() {
                break;
            }
            self.run_group(index)?;
        }
        if last > 0 && !self.has_hazard() { self.run_group(last) } else { Ok(()) }
    }

    /// Groups that race are mostly neighbours, so each choice comes with the next in x and the next in y.
    fn seeded_groups(&self, count: u64, last: u64) -> BTreeSet<u64> {
        let (mut random, mut chosen, mut corner) = (fastrand::Rng::with_seed(self.count), BTreeSet::new(), 0);
        for _ in 0..count.div_ceil(2) {
            for index in [corner, corner + 1, corner + u64::from(self.pass.groups[0])] {
                if (1..last).contains(&index) && (chosen.len() as u64) < count {
                    chosen.insert(index);
                }
            }
            corner = random.u64(0..=last);
        }
        chosen
    }

    fn has_hazard(&self) -> bool {
        !self.dispatch.memory.findings.list.is_empty()
    }

    fn run_group(&mut self, index: u64) -> Result<(), Halt> {
        self.is_partial |= index != self.run;
        if self.is_partial && self.dispatch.memory.has_device_atomics {
            self.dispatch.settings.max_rounds = ROUNDS_WHILE_SAMPLING;
        }
        let [width, height, _] = self.pass.groups.map(u64::from);
        self.dispatch.run_group(
            [index % width, index / width % height, index / (width * height)].map(|id| id as u32),
        )?;
        self.run += 1;
        Ok(())
    }
}
