//! Makes one variable of a texture and a sampler that have `[[vk::combinedImageSampler]]`, as DXC's later passes do.

use std::collections::BTreeMap;

use ::spirv::{Op, StorageClass};

use super::NewCode;
use crate::optimise::Fallback;
use crate::optimise::input::ValueHints;
use crate::spirv::ir::{Id, NO_ID};

/// A texture and the sampler that shares its binding.
#[derive(Clone, Copy)]
pub(super) struct CombinedPair {
    /// The front end's variables.
    texture: Id,
    sampler: Id,
    /// The variable that takes their place.
    combined: Id,
}

impl NewCode<'_> {
    /// DXC demands that the attribute is on both of a pair. So if there are as many attributes as variables in
    /// pairs, every pair has it.
    pub(super) fn combine_samplers(&mut self) -> Result<(), Fallback> {
        let (module, expected) = (self.input.module, self.input.options.combined_variables);
        if expected == 0 {
            return Ok(());
        }
        let mut bindings: BTreeMap<_, Vec<Id>> = BTreeMap::new();
        for variable in module.global_variables() {
            if module.storage_class(variable) == Some(StorageClass::UniformConstant) {
                bindings.entry(module.set_and_binding(variable)).or_default().push(variable);
            }
        }
        for variables in bindings.values().filter(|variables| variables.len() > 1) {
            let find = |op| {
                variables.iter().copied().find(|variable| module.parts_of(module.pointee(*variable)).0 == op)
            };
            let (Some(texture), Some(sampler), 2) =
                (find(Op::TypeImage), find(Op::TypeSampler), variables.len())
            else {
                return Err(Fallback::CombinedSampler);
            };
            let ty = self.module.intern_type(Op::TypeSampledImage, &[module.pointee(texture)]);
            let combined = self.copy_global_variable(texture, ty, &module.name(texture));
            self.combined_pairs.push(CombinedPair { texture, sampler, combined });
        }
        let is_plain = !self.input.options.preserve_bindings && !self.input.options.preserve_interface;
        if is_plain && self.combined_pairs.len() * 2 == expected {
            Ok(())
        } else {
            Err(Fallback::CombinedSampler)
        }
    }

    /// Whether a variable has been replaced, and so must not be used.
    pub(in crate::optimise) fn is_combined(&self, variable: Id) -> bool {
        self.combined_pairs.iter().any(|pair| variable == pair.texture || variable == pair.sampler)
    }

    /// The image of a texture's variable, if that has been replaced.
    pub(super) fn load_combined_texture(&mut self, variable: Id) -> Option<Id> {
        let pair = *self.combined_pairs.iter().find(|pair| pair.texture == variable)?;
        let both = self.load_in(self.first_run, pair.combined, ValueHints::NONE);
        Some(self.hoisted(Op::Image, self.module.pointee(variable), &[both], 1))
    }

    pub(in crate::optimise) fn sampled_image(
        &mut self,
        ty: Id,
        image: Id,
        sampler: Id,
        hints: ValueHints,
    ) -> Id {
        let operand = |value: Id, op: Op| match self.module.parts_of(value) {
            (found, &[operand]) if found == op => operand,
            _ => NO_ID,
        };
        let both = operand(image, Op::Image);
        let variables = (operand(both, Op::Load), operand(sampler, Op::Load));
        if self.combined_pairs.iter().any(|pair| variables == (pair.combined, pair.sampler)) {
            return both;
        }
        // DXC loses the decoration where a resource passes through a local, and Vulkan demands it here.
        let inherited = self.hints(image).with(self.hints(sampler)).only(ValueHints::NON_UNIFORM);
        self.pure(Op::SampledImage, ty, &[image, sampler], hints.with(inherited))
    }
}
