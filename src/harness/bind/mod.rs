//! Turns a case and a module into resources and passes for a device, going by reflection.
//!
//! Binding has two steps. [`bind`] works out every size and descriptor, and reads no data. [`CaseBindings::fill`] then
//! makes the bytes. So a case that is too large is refused before it takes memory.

mod constants;
mod contents;
mod fit;
mod formats;
mod layout;
mod module;
mod unknown_names;
#[cfg(feature = "translate")]
mod via;

use std::collections::HashMap;

use super::describe::NumberSource;
use super::{Case, Contents, FailureKind, Pass, Problem, Storage};
use crate::gpu::{BoundCase, BoundPass, BoundResource, Descriptor, ResourceKind, Slot};
use crate::reflection::{Binding, COUNTER, DescriptorKind};
use constants::BlockWriter;
pub use constants::block_bytes;
pub(super) use fit::MAX_BUFFER_BYTES;
pub(super) use formats::{FormatMismatch, declares_format};
pub(super) use layout::{Component, ElementLayout};
pub(super) use module::PreparedModule;
use module::{clash, place, shared_slot};

/// For timing, random and constant contents are made this long, and the device repeats them.
const TILE_ELEMENTS: usize = 100_003;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Checking,
    Timing,
}

/// A case as the device takes it, and where each of its names ended up.
#[derive(Default)]
pub(super) struct CaseBindings {
    pub(super) case: BoundCase,
    /// The case's buffers and textures, and their counters.
    pub(super) buffers: HashMap<String, BoundBuffer>,
    pub(super) format_mismatches: Vec<FormatMismatch>,
    /// For each buffer that the case also gives under the name of an alias: the two names, and the slot that they share.
    twins: Vec<(String, String, Slot)>,
}

#[derive(Clone)]
pub(super) struct BoundBuffer {
    /// An index into [`BoundCase::resources`].
    pub(super) resource: usize,
    pub(super) layout: ElementLayout,
    /// Whether any pass can write to it.
    pub(super) is_writable: bool,
    /// Whether its numbers decide its type, once they are read.
    needs_guess: bool,
}

/// What a case gives for one descriptor under one name.
enum Supply {
    Block(Vec<u8>),
    Buffer(fit::Fitted),
    Counter(i32),
}

struct Binder<'a> {
    module: &'a PreparedModule,
    case: &'a Case,
    bindings: CaseBindings,
    /// The names of the samplers that are in use.
    samplers: Vec<String>,
}

pub(super) fn bind(module: &PreparedModule, case: &Case) -> Result<CaseBindings, Problem> {
    if module.image_accesses.compares_depth {
        return Err(Problem::new(FailureKind::Skipped, "hlslkit cannot bind a comparison sampler"));
    }
    let mut binder = Binder { module, case, bindings: CaseBindings::default(), samplers: Vec::new() };
    let mut writers = Vec::new();
    for pass in &case.passes {
        writers.push(binder.add_pass(pass)?);
    }
    binder.add_unused_buffers()?;
    unknown_names::reject(module, case, &binder.bindings, &binder.samplers, &writers)?;
    Ok(binder.bindings)
}

/// `Name[2]` without its index.
pub(super) fn array_name(name: &str) -> &str {
    name.split_once('[').map_or(name, |(array, _)| array)
}

impl<'a> Binder<'a> {
    /// Returns the writer of the pass's blocks, which knows the parameters that were used.
    fn add_pass(&mut self, pass: &'a Pass) -> Result<BlockWriter<'a>, Problem> {
        let reflection = &self.module.reflection;
        let mut writer = BlockWriter::new(&pass.params, reflection);
        let (mut slots, mut descriptors) = (Vec::new(), Vec::new());
        for aliases in self.module.aliases() {
            let slot = shared_slot(aliases, |binding| self.count(binding, aliases, pass))?;
            for element in 0..slot.count {
                descriptors.push(self.descriptor(aliases, slot, element, pass, &mut writer)?);
            }
            slots.push(slot);
        }
        let mut push_constants = Vec::new();
        if let Some(block) = &reflection.push_constants {
            push_constants = writer.block(&block.name, block)?;
            push_constants.truncate(block.size.next_multiple_of(4) as usize);
        }
        let other_formats: Vec<_> =
            self.bindings.format_mismatches.iter().map(|mismatch| mismatch.place).collect();
        let kernel = self.module.kernel(slots, writer.specialization(reflection)?, &other_formats)?;
        self.bindings.case.passes.push(BoundPass {
            kernel,
            groups: pass.groups,
            push_constants,
            descriptors,
        });
        Ok(writer)
    }

    fn is_given(&self, name: &str, pass: &Pass) -> bool {
        self.case.buffers.contains_key(name.trim_start_matches(COUNTER))
            || self.case.samplers.contains_key(name)
            || pass.params.contains_key(name)
    }

    /// An unbounded array ends at the first element that the case gives under no alias.
    fn count(&self, binding: &Binding, aliases: &[Binding], pass: &Pass) -> u32 {
        let is_given =
            |element| aliases.iter().any(|alias| self.is_given(&format!("{}[{element}]", alias.name), pass));
        binding.count.unwrap_or_else(|| (1..).find(|element| !is_given(*element)).unwrap_or(1))
    }

    /// The case must give a descriptor under the name of one alias, or alike under several.
    fn descriptor(
        &mut self,
        aliases: &[Binding],
        slot: Slot,
        element: u32,
        pass: &Pass,
        writer: &mut BlockWriter,
    ) -> Result<Descriptor, Problem> {
        let mut descriptor = Descriptor { slot, element, resource: None, sampler: None };
        let is_writable = aliases.iter().any(|alias| alias.writable);
        let (mut omitted_resource, mut omitted_sampler) = (None, None);
        for alias in aliases.iter().filter(|alias| alias.count.is_none_or(|count| element < count)) {
            let mut name = format!("{}[{element}]", alias.name);
            if alias.count == Some(1) && !self.is_given(&name, pass) {
                name.clone_from(&alias.name);
            }
            if matches!(alias.kind, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler) {
                match self.case.samplers.get(&name) {
                    Some(sampler) if descriptor.sampler.is_some_and(|earlier| earlier != *sampler) => {
                        let earlier = self.samplers.last().map_or("", String::as_str);
                        return Err(clash(earlier, &name, slot, "the case gives them different settings"));
                    }
                    Some(sampler) => descriptor.sampler = Some(*sampler),
                    None if alias.kind == DescriptorKind::Sampler => {
                        omitted_sampler.get_or_insert(Problem::omitted(
                            "sampler",
                            &name,
                            self.case.samplers.keys(),
                        ));
                    }
                    None => {}
                }
                self.samplers.push(name.clone());
            }
            if alias.kind != DescriptorKind::Sampler {
                match self.supply(alias, &name, is_writable, writer) {
                    Ok(supply) => self.add_supply(&mut descriptor, name, supply, is_writable)?,
                    Err(problem) if problem.kind == FailureKind::MissingParameter => {
                        omitted_resource.get_or_insert(problem);
                    }
                    Err(problem) => return Err(problem),
                }
            }
        }
        let omitted_resource = omitted_resource.filter(|_| descriptor.resource.is_none());
        if let Some(problem) = omitted_resource.or(omitted_sampler.filter(|_| descriptor.sampler.is_none())) {
            return Err(problem);
        }
        if slot.kind == DescriptorKind::CombinedImageSampler {
            descriptor.sampler.get_or_insert_default();
            if descriptor.resource.is_none() {
                return Err(clash(
                    &aliases[0].name,
                    &aliases[1].name,
                    slot,
                    "there are more samplers than textures",
                ));
            }
        }
        Ok(descriptor)
    }

    fn supply(
        &self,
        binding: &Binding,
        name: &str,
        is_writable: bool,
        writer: &mut BlockWriter,
    ) -> Result<Supply, Problem> {
        if binding.image.as_ref().is_some_and(|image| image.multisampled)
            || matches!(binding.kind, DescriptorKind::AccelerationStructure | DescriptorKind::InputAttachment)
        {
            return Err(Problem::new(
                FailureKind::Skipped,
                format!(
                    "hlslkit cannot bind `{}`: no multisampled textures, attachments or acceleration structures",
                    binding.name
                ),
            ));
        }
        if let (DescriptorKind::UniformBuffer, Some(block)) = (binding.kind, &binding.layout) {
            return writer.block(name, block).map(Supply::Block);
        }
        let buffers = &self.case.buffers;
        if let Some(owner) = name.strip_prefix(COUNTER) {
            return Ok(Supply::Counter(buffers.get(owner).map_or(0, |buffer| buffer.counter)));
        }
        let buffer = buffers.get(name).ok_or_else(|| Problem::omitted("buffer", name, buffers.keys()))?;
        let fitted = self.fit(binding, name)?;
        if !is_writable && matches!(buffer.contents, Contents::Output) {
            return Err(Problem::case(format!(
                "`{name}` is read-only in the module, so it needs `values`, `npy`, `random` or `fill`"
            )));
        }
        let written = self.module.image_accesses.written_components.get(&place(binding));
        formats::require_whole_writes(name, fitted.kind, written.copied())?;
        Ok(Supply::Buffer(fitted))
    }

    fn fit(&self, binding: &Binding, name: &str) -> Result<fit::Fitted, Problem> {
        let has_counter = self.module.reflection.binding(&format!("{COUNTER}{}", binding.name)).is_some();
        let request = fit::BufferRequest {
            name,
            buffer: &self.case.buffers[name],
            expected: expected_numbers(self.case, name),
            element_size: self.module.element_sizes.get(&place(binding)).copied(),
            has_counter,
            margin: self.module.margin,
        };
        request.fit(binding)
    }

    /// Gives `descriptor` its resource: the one that an alias or an earlier pass has made, or else a new one.
    fn add_supply(
        &mut self,
        descriptor: &mut Descriptor,
        name: String,
        supply: Supply,
        is_writable: bool,
    ) -> Result<(), Problem> {
        let needs_guess = matches!(&supply, Supply::Buffer(fitted) if fitted.needs_guess);
        let (kind, size, margin, start, layout) = match supply {
            Supply::Block(bytes) => (ResourceKind::Buffer, bytes.len(), 0, bytes, None),
            Supply::Counter(start) => {
                let components = vec![Component { offset: 0, storage: Storage::I32 }];
                let layout = ElementLayout { components, stride: 4, len: 1 };
                (ResourceKind::Buffer, 4, 0, start.to_le_bytes().into(), Some(layout))
            }
            Supply::Buffer(fitted) => {
                self.bindings.format_mismatches.extend(fitted.format_mismatch);
                (fitted.kind, fitted.size, fitted.margin, Vec::new(), Some(fitted.layout))
            }
        };
        let CaseBindings { case: BoundCase { resources, .. }, buffers, twins, .. } = &mut self.bindings;
        let index = if let Some(index) = descriptor.resource {
            let earlier = &resources[index];
            if (earlier.kind, earlier.size, &earlier.start) != (kind, size, &start) {
                return Err(different_data(&earlier.name, &name, descriptor.slot));
            }
            if self.case.buffers.contains_key(&name) {
                twins.push((earlier.name.clone(), name.clone(), descriptor.slot));
            }
            index
        } else if let Some(earlier) = buffers.get(&name) {
            earlier.resource
        } else {
            resources.push(BoundResource {
                name: name.clone(),
                kind,
                start,
                size,
                margin,
                is_read_back: is_writable,
            });
            resources.len() - 1
        };
        descriptor.resource = Some(index);
        if let Some(layout) = layout {
            buffers.insert(name, BoundBuffer { resource: index, layout, is_writable, needs_guess });
        }
        Ok(())
    }

    /// A buffer that no code uses needs no descriptor. It gets memory if the case expects something of it.
    fn add_unused_buffers(&mut self) -> Result<(), Problem> {
        for (name, buffer) in &self.case.buffers {
            let is_judged =
                self.case.expect.contains_key(name) || matches!(buffer.contents, Contents::Output);
            let unused = self.module.unused_bindings.iter().find(|binding| binding.name == array_name(name));
            let Some(binding) = unused.filter(|_| is_judged && !self.case.optional.contains(name)) else {
                continue;
            };
            let fit::Fitted { layout, needs_guess, .. } = self.fit(binding, name)?;
            let resources = &mut self.bindings.case.resources;
            let (kind, size) = (ResourceKind::Buffer, layout.size());
            resources.push(BoundResource {
                name: name.clone(),
                kind,
                start: Vec::new(),
                size,
                margin: 0,
                is_read_back: true,
            });
            let bound =
                BoundBuffer { resource: resources.len() - 1, layout, is_writable: false, needs_guess };
            self.bindings.buffers.insert(name.clone(), bound);
        }
        Ok(())
    }
}

fn expected_numbers<'a>(case: &'a Case, name: &str) -> Option<NumberSource<'a>> {
    case.expect.get(name)?.truth.as_ref()?.source()
}

fn different_data(first: &str, second: &str, slot: Slot) -> Problem {
    clash(first, second, slot, "the case gives them different data")
}

impl CaseBindings {
    /// Makes the bytes that the case's buffers start with.
    pub(super) fn fill(&mut self, case: &Case, purpose: Purpose) -> Result<(), Problem> {
        for (name, buffer) in &case.buffers {
            if let Some(bound) = self.buffers.get_mut(name).filter(|bound| bound.needs_guess) {
                let guess = fit::guess_storage(buffer, expected_numbers(case, name));
                bound.layout.components[0].storage = guess.map_err(|problem| problem.about(name))?;
            }
        }
        let start_of = |name: &str, kind: ResourceKind| {
            let (mut layout, contents) = (self.buffers[name].layout.clone(), &case.buffers[name].contents);
            if purpose == Purpose::Timing
                && !matches!(kind, ResourceKind::Texture(_))
                && contents.source().is_none()
            {
                layout.len = layout.len.min(TILE_ELEMENTS);
            }
            contents::start_bytes(&layout, contents).map_err(|problem| problem.about(name))
        };
        for name in case.buffers.keys() {
            let Some(buffer) = self.buffers.get(name) else { continue };
            let resource = &mut self.case.resources[buffer.resource];
            resource.is_read_back |= purpose == Purpose::Checking && case.expect.contains_key(name);
            if resource.name == *name {
                resource.start = start_of(name, resource.kind)?;
            }
        }
        for (first, second, slot) in &self.twins {
            let resource = &self.case.resources[self.buffers[second].resource];
            // Two outputs start alike, but each is meant to get results of its own.
            if resource.start.is_empty() || resource.start != start_of(second, resource.kind)? {
                return Err(different_data(first, second, *slot));
            }
        }
        Ok(())
    }
}
