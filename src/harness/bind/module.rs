//! What binding needs to know about a module. It is worked out once, for all the cases of a permutation.

use std::collections::HashMap;

use super::fit::{MARGIN, MAX_ELEMENT_BYTES};
use crate::Target;
use crate::gpu::{Assumptions, Kernel, Slot};
use crate::harness::{FailureKind, Problem};
use crate::pack::{Blob, Module};
use crate::reflection::{Binding, DescriptorKind, Reflection, Stage, Struct, Type};
use crate::spirv::rebind::{self, BindingPoint, ImageAccesses};
use crate::spirv::{self, SpirvError};

/// A compute module that cases can be bound to.
pub(crate) struct PreparedModule {
    /// It holds only the resources that the code uses.
    pub(super) reflection: Reflection,
    /// The resources that the module declares and never uses. A case may give them or leave them out.
    pub(super) unused_bindings: Vec<Binding>,
    pub(super) unused_push_constants: Option<Struct>,
    pub(super) image_accesses: ImageAccesses,
    /// For each storage buffer, the bytes that its margin is counted in.
    pub(super) element_sizes: HashMap<BindingPoint, u32>,
    /// The elements that are bound after each buffer. With robust access the device has to see the true end.
    pub(super) margin: u32,
    assumptions: Assumptions,
    /// The code, with its margins hidden.
    code: Blob,
    /// The text that `code` was made from, if it has overrides to set.
    #[cfg(feature = "translate")]
    overridable_wgsl: Option<String>,
}

impl From<SpirvError> for Problem {
    fn from(error: SpirvError) -> Self {
        Self::new(FailureKind::Skipped, error.to_string())
    }
}

impl PreparedModule {
    /// With `via`, what runs is the module's translation, turned back into SPIR-V.
    #[cfg_attr(not(feature = "translate"), allow(unused_variables))]
    pub(crate) fn new(
        module: &Module,
        via: Option<Target>,
        assumptions: Assumptions,
    ) -> Result<Self, Problem> {
        let declared =
            module.reflection().map_err(|error| Problem::new(FailureKind::Invalid, error.to_string()))?;
        require_compute(declared)?;
        let stripped = spirv::capabilities::strip_unused(module.spirv())?;
        let used = if stripped == module.spirv() { declared.clone() } else { spirv::reflect(&stripped)? };
        let mut unused_bindings = declared.bindings.clone();
        unused_bindings.retain(|binding| {
            !used.bindings.iter().any(|kept| (&kept.name, place(kept)) == (&binding.name, place(binding)))
        });
        let unused_push_constants = declared.push_constants.clone().filter(|_| used.push_constants.is_none());

        let (words, reflection) = (module.spirv().to_vec(), used);
        #[cfg(feature = "translate")]
        let (words, reflection) = match via {
            Some(_) => super::via::through_wgsl(module, &reflection)?,
            None => (words, reflection),
        };
        let element_sizes = element_sizes(&reflection)?;
        let has_images = reflection.bindings.iter().any(|binding| binding.image.is_some());
        let margin = if assumptions.is_robust { 0 } else { MARGIN };
        Ok(Self {
            image_accesses: if has_images {
                rebind::image_accesses(&words)?
            } else {
                ImageAccesses::default()
            },
            code: blob(&rebind::hide_margins(&words, margin, &element_sizes)?),
            #[cfg(feature = "translate")]
            overridable_wgsl: (via.is_some() && !reflection.specialization_constants.is_empty())
                .then(|| super::via::wgsl_text(module).map(String::from))
                .transpose()?,
            reflection,
            unused_bindings,
            unused_push_constants,
            element_sizes,
            margin,
            assumptions,
        })
    }

    /// The used resources, in groups that share a binding.
    pub(super) fn aliases(&self) -> impl Iterator<Item = &[Binding]> {
        self.reflection.bindings.chunk_by(|left, right| place(left) == place(right))
    }

    /// Enough to create the pipeline of a permutation that has no case.
    pub(crate) fn kernel_without_case(&self) -> Result<Kernel, Problem> {
        let mut slots = Vec::new();
        for aliases in self.aliases() {
            slots.push(shared_slot(aliases, |binding| binding.count.unwrap_or(1))?);
        }
        self.kernel(slots, Vec::new(), &[])
    }

    /// `other_formats` are the images that a case binds in another format than the module's.
    pub(super) fn kernel(
        &self,
        slots: Vec<Slot>,
        constants: Vec<(u32, Vec<u8>)>,
        other_formats: &[BindingPoint],
    ) -> Result<Kernel, Problem> {
        let mut spirv = self.code.clone();
        #[cfg(feature = "translate")]
        if let Some(text) = &self.overridable_wgsl {
            let words = super::via::with_overrides(text, &self.reflection, &constants)?;
            spirv = blob(&rebind::hide_margins(&words, self.margin, &self.element_sizes)?);
        }
        if !other_formats.is_empty() {
            spirv = blob(&rebind::forget_formats(spirv.words(), other_formats)?);
        }
        Ok(Kernel { spirv, slots, constants, assumptions: self.assumptions.clone() })
    }
}

fn blob(words: &[u32]) -> Blob {
    Blob::new(bytemuck::cast_slice(words))
}

pub(super) fn place(binding: &Binding) -> BindingPoint {
    (binding.set, binding.binding)
}

fn require_compute(reflection: &Reflection) -> Result<(), Problem> {
    let what = match &reflection.entry_points[..] {
        [entry] if entry.stage == Stage::Compute => return Ok(()),
        [entry] => format!("this one's stage is {:?}", entry.stage),
        _ => "this is a library".into(),
    };
    Err(Problem::new(FailureKind::Skipped, format!("only compute shaders are run, and {what}")))
}

/// Aliases may see elements of different sizes, and the margin must be a whole number of each.
fn element_sizes(reflection: &Reflection) -> Result<HashMap<BindingPoint, u32>, Problem> {
    let mut sizes = HashMap::new();
    for binding in &reflection.bindings {
        let last_member = binding.layout.as_ref().and_then(|block| block.members.last());
        let Some(&Type::Array { length: None, stride: stride @ 1.., .. }) =
            last_member.map(|member| &member.ty)
        else {
            continue;
        };
        let size = sizes.entry(place(binding)).or_insert(stride);
        let mut multiples = (*size..=MAX_ELEMENT_BYTES).step_by(*size as usize);
        *size = multiples.find(|multiple| multiple.is_multiple_of(stride)).ok_or_else(|| {
            let name = &binding.name;
            let message =
                format!("`{name}` has elements of {stride} bytes, which is over the limit of 1 MiB");
            Problem::new(FailureKind::Skipped, message)
        })?;
    }
    Ok(sizes)
}

/// The one slot that serves every resource on a binding. `count` gives the descriptors that each needs.
pub(super) fn shared_slot(aliases: &[Binding], count: impl Fn(&Binding) -> u32) -> Result<Slot, Problem> {
    use DescriptorKind::{CombinedImageSampler, SampledImage, Sampler};
    let first = &aliases[0];
    let mut slot = Slot { set: first.set, binding: first.binding, kind: first.kind, count: count(first) };
    for alias in &aliases[1..] {
        slot.count = slot.count.max(count(alias));
        slot.kind = match (slot.kind, alias.kind) {
            (kind, other) if kind == other => kind,
            // Vulkan lets a shader see the two halves of a combined descriptor separately.
            (
                Sampler | SampledImage | CombinedImageSampler,
                Sampler | SampledImage | CombinedImageSampler,
            ) => CombinedImageSampler,
            _ if aliases.iter().all(|alias| alias.count.is_none()) => {
                let (first, second) = (&first.name, &alias.name);
                let message = format!(
                    "`{first}` and `{second}` see one heap as different kinds of descriptor, which hlslkit cannot bind"
                );
                return Err(Problem::new(FailureKind::Skipped, message));
            }
            _ => return Err(clash(&first.name, &alias.name, slot, "they are different kinds of descriptor")),
        };
    }
    Ok(slot)
}

/// Two resources that are on one binding and cannot be aliases, for the reason `cause`.
pub(super) fn clash(first: &str, second: &str, Slot { set, binding, .. }: Slot, cause: &str) -> Problem {
    Problem::new(
        FailureKind::Invalid,
        format!(
            "`{first}` and `{second}` share set {set} binding {binding}, but {cause}\n\
             give each a register of its own, and give registers of different kinds `shifts` in the manifest"
        ),
    )
}
