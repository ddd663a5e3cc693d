//! Turns a case and a module into a job for the device, going by reflection alone.

use std::collections::HashSet;

use super::constants::Filler;
use super::layout::{Lane, Layout};
use super::resource::{self, MARGIN};
use super::{Case, FailureKind, Problem, Storage, Truth};
use crate::diagnostic::suggest;
use crate::gpu::{Dispatch, Program, Resource, Shape, Slot};
use crate::pack::{Blob, Module};
use crate::reflection::{Binding, COUNTER, DescriptorKind, Reflection, Stage};
use crate::spirv::{rebind, words};

/// For timing, random and constant contents are made this long, and the device repeats them.
const TILE_ELEMENTS: usize = 100_003;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Checking,
    Timing,
}

pub(super) struct Bound {
    pub(super) program: Program,
    pub(super) dispatch: Dispatch,
    /// For each resource that holds a buffer of the case, or its counter.
    pub(super) layouts: Vec<Option<Layout>>,
}

impl Bound {
    pub(super) fn find(&self, name: &str) -> Option<(usize, &Layout)> {
        let index = self.dispatch.resources.iter().position(|resource| resource.name == name)?;
        Some((index, self.layouts[index].as_ref()?))
    }
}

/// The module's reflection, if it is of a kind that can be run at all.
fn runnable(module: &Module) -> Result<&Reflection, Problem> {
    let skip = |reason: String| Err(Problem::new(FailureKind::Skipped, reason));
    let reflection =
        module.reflection().map_err(|error| Problem::new(FailureKind::Invalid, error.to_string()))?;
    match &reflection.entry_points[..] {
        [entry] if entry.stage == Stage::Compute => {}
        [entry] => {
            return skip(format!("only compute shaders are run, and this one's stage is {:?}", entry.stage));
        }
        _ => return skip("only compute shaders are run, and this is a library".into()),
    }
    if let Some(pair) = reflection
        .bindings
        .windows(2)
        .find(|pair| (pair[0].set, pair[0].binding) == (pair[1].set, pair[1].binding))
    {
        let place = format!("set {} binding {}", pair[0].set, pair[0].binding);
        return Err(Problem::new(
            FailureKind::Invalid,
            format!(
                "`{}` and `{}` share {place}; give registers of different kinds `shifts` in the manifest",
                pair[0].name, pair[1].name
            ),
        ));
    }
    Ok(reflection)
}

fn slot(binding: &Binding, count: u32) -> Slot {
    Slot { set: binding.set, binding: binding.binding, kind: binding.kind, count }
}

/// Enough to create the pipeline of a permutation that has no case.
pub(super) fn bare_program(module: &Module) -> Result<Program, Problem> {
    let slots =
        runnable(module)?.bindings.iter().map(|binding| slot(binding, binding.count.unwrap_or(1))).collect();
    Ok(Program { spirv: module.code.clone(), slots, constants: Vec::new() })
}

struct Binder<'a> {
    case: &'a Case,
    purpose: Purpose,
    filler: Filler<'a>,
    resources: Vec<Resource>,
    layouts: Vec<Option<Layout>>,
    overridden: Vec<(u32, u32)>,
}

pub(super) fn bind(module: &Module, case: &Case, purpose: Purpose) -> Result<Bound, Problem> {
    let reflection = runnable(module)?;
    let invalid = |error: crate::spirv::SpirvError| Problem::new(FailureKind::Skipped, error.to_string());
    let compares_depth = |op| format!("{op:?}").contains("Dref");
    if reflection
        .bindings
        .iter()
        .any(|binding| matches!(binding.kind, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler))
        && words::instructions(module.spirv())
            .map_err(invalid)?
            .iter()
            .map(|one| one.op)
            .collect::<HashSet<_>>()
            .into_iter()
            .any(compares_depth)
    {
        return Err(Problem::new(FailureKind::Skipped, "hlslkit cannot bind a comparison sampler"));
    }

    let mut binder = Binder {
        case,
        purpose,
        filler: Filler::new(&case.params, reflection),
        resources: Vec::new(),
        layouts: Vec::new(),
        overridden: Vec::new(),
    };
    let slots =
        reflection.bindings.iter().map(|binding| binder.binding(binding)).collect::<Result<_, _>>()?;
    let push_constants = reflection.push_constants.as_ref().map(|block| {
        Ok(binder.filler.block(&block.name, block)?[..block.size.next_multiple_of(4) as usize].to_vec())
    });
    let push_constants = push_constants.transpose()?.unwrap_or_default();
    let constants = binder.filler.specialization(reflection)?;
    binder.reject_leftovers(reflection)?;

    let mut spirv = rebind::hide_margins(module.spirv(), reflection, MARGIN).map_err(invalid)?;
    if !binder.overridden.is_empty() {
        spirv = rebind::forget_formats(&spirv, &binder.overridden).map_err(invalid)?;
    }
    let program = Program { spirv: Blob::new(bytemuck::cast_slice(&spirv)), slots, constants };
    Ok(Bound {
        program,
        dispatch: Dispatch { groups: case.groups, push_constants, resources: binder.resources },
        layouts: binder.layouts,
    })
}

impl Binder<'_> {
    fn binding(&mut self, binding: &Binding) -> Result<Slot, Problem> {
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
        let Case { buffers, samplers, params, .. } = self.case;
        let indexed = |element: u32| format!("{}[{element}]", binding.name);
        let is_given = |name: &str| {
            buffers.contains_key(name.trim_start_matches(COUNTER))
                || samplers.contains_key(name)
                || params.contains_key(name)
        };
        let count =
            binding.count.unwrap_or_else(|| (1..).find(|element| !is_given(&indexed(*element))).unwrap_or(1));
        for element in 0..count {
            let name = if binding.count == Some(1) && !is_given(&indexed(0)) {
                binding.name.clone()
            } else {
                indexed(element)
            };
            let blank = Resource {
                name,
                slot: slot(binding, count),
                element,
                shape: Shape::Buffer,
                sampler: None,
                start: Vec::new(),
                size: 0,
                is_read_back: binding.writable,
            };
            let (resource, layout) = self.resource(binding, blank)?;
            self.resources.push(resource);
            self.layouts.push(layout);
        }
        Ok(slot(binding, count))
    }

    fn resource(
        &mut self,
        binding: &Binding,
        blank: Resource,
    ) -> Result<(Resource, Option<Layout>), Problem> {
        let Case { buffers, samplers, expect, .. } = self.case;
        let name = &blank.name;
        if let (DescriptorKind::UniformBuffer, Some(block)) = (binding.kind, &binding.layout) {
            let start = self.filler.block(name, block)?;
            return Ok((Resource { size: start.len(), start, ..blank }, None));
        }
        if binding.kind == DescriptorKind::Sampler {
            let sampler =
                samplers.get(name).ok_or_else(|| Problem::omitted("sampler", name, samplers.keys()))?;
            return Ok((Resource { shape: Shape::SamplerOnly, sampler: Some(*sampler), ..blank }, None));
        }
        if let Some(owner) = name.strip_prefix(COUNTER) {
            let start = buffers.get(owner).map_or(0, |buffer| buffer.counter).to_le_bytes().into();
            return Ok((
                Resource { start, size: 4, ..blank },
                Some(Layout { lanes: vec![Lane { offset: 0, storage: Storage::I32 }], stride: 4, len: 1 }),
            ));
        }

        let buffer = buffers.get(name).ok_or_else(|| Problem::omitted("buffer", name, buffers.keys()))?;
        let about =
            |problem: Problem| Problem { message: format!("`{name}` {}", problem.message), ..problem };
        let expected = expect.get(name).and_then(|expect| {
            if let Some(Truth::Numbers(numbers)) = &expect.truth { Some(numbers) } else { None }
        });
        let fitted = resource::fit(binding, buffer, expected).map_err(about)?;
        if !binding.writable && matches!(buffer.contents, super::Contents::Output) {
            return Err(about(Problem::case(
                "is read-only in the module, so it needs `values`, `npy`, `random` or `fill`",
            )));
        }
        let is_tiled = self.purpose == Purpose::Timing
            && !matches!(fitted.shape, Shape::Texture(_))
            && !matches!(buffer.contents, super::Contents::Numbers(_));
        let len = if is_tiled { fitted.layout.len.min(TILE_ELEMENTS) } else { fitted.layout.len };
        let start = resource::start_bytes(&Layout { len, ..fitted.layout.clone() }, &buffer.contents)
            .map_err(about)?;
        self.overridden.extend(fitted.overrides_format.then_some((binding.set, binding.binding)));
        let sampler = (binding.kind == DescriptorKind::CombinedImageSampler)
            .then(|| samplers.get(name).copied().unwrap_or_default());
        let is_read_back = binding.writable || self.purpose == Purpose::Checking && expect.contains_key(name);
        Ok((
            Resource { shape: fitted.shape, sampler, start, size: fitted.size, is_read_back, ..blank },
            Some(fitted.layout),
        ))
    }

    /// DXC drops what a shader never uses, so a leftover is a typo or a sign that code has vanished.
    fn reject_leftovers(&self, reflection: &Reflection) -> Result<(), Problem> {
        let Case { params, buffers, samplers, optional, expect, .. } = self.case;
        let bound = |is_of_kind: fn(&Resource, &Option<Layout>) -> bool| -> Vec<&str> {
            self.resources
                .iter()
                .zip(&self.layouts)
                .filter(|(resource, layout)| is_of_kind(resource, layout))
                .map(|(resource, _)| resource.name.as_str())
                .collect()
        };
        let (bound_buffers, bound_samplers) =
            (bound(|_, layout| layout.is_some()), bound(|resource, _| resource.sampler.is_some()));
        let constants: Vec<&str> = self
            .filler
            .known()
            .chain(reflection.specialization_constants.iter().map(|constant| constant.name.as_str()))
            .collect();
        let buffers = buffers
            .keys()
            .chain(expect.keys())
            .filter(|name| !bound_buffers.contains(&name.as_str()))
            .map(|name| ("buffer", name, &bound_buffers));
        let samplers = samplers
            .keys()
            .filter(|name| !bound_samplers.contains(&name.as_str()))
            .map(|name| ("sampler", name, &bound_samplers));
        let params = params
            .keys()
            .filter(|name| !self.filler.used.contains(name.as_str()))
            .map(|name| ("parameter", name, &constants));
        let Some((role, name, known)) =
            buffers.chain(samplers).chain(params).find(|(_, name, _)| !optional.contains(name))
        else {
            return Ok(());
        };
        let advice = suggest(name, known.iter().copied()).filter(|advice| advice.starts_with("did you mean"));
        let advice = advice.unwrap_or_else(|| {
            "DXC drops what a shader never uses; if that is meant, list it in the case's `optional`".into()
        });
        Err(Problem::new(
            FailureKind::UnknownParameter,
            format!("the case gives the {role} `{name}`, which the module lacks; {advice}"),
        ))
    }
}
