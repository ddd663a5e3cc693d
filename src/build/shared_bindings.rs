//! Finds resources that a module uses under one binding, and tells an accident from an alias.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::line_markers::position_of;
use crate::diagnostic::Severity;
use crate::dxc::Invocation;
use crate::hlsl::{self, Declaration};
use crate::reflection::{Binding, COUNTER, DescriptorKind, Reflection};
use crate::source::Message;

/// Two resources with one set and binding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct SharedBinding {
    names: [String; 2],
    /// The letters of their registers.
    classes: [char; 2],
    set: u32,
    binding: u32,
}

fn register_class(resource: &Binding) -> char {
    match resource.kind {
        DescriptorKind::UniformBuffer => 'b',
        DescriptorKind::Sampler => 's',
        _ if resource.writable => 'u',
        _ => 't',
    }
}

/// Each resource that shares its binding with an earlier one, unless Vulkan has a use for the pair.
pub(super) fn find(reflection: &Reflection) -> Vec<SharedBinding> {
    // The entry points of a library may each use a binding for something else.
    if reflection.entry_points.len() > 1 {
        return Vec::new();
    }
    let mut by_place: BTreeMap<(u32, u32), Vec<&Binding>> = BTreeMap::new();
    let mut found = Vec::new();
    for resource in reflection.bindings.iter().filter(|resource| !resource.name.starts_with(COUNTER)) {
        let earlier = by_place.entry((resource.set, resource.binding)).or_default();
        if let Some(other) = earlier.iter().find(|other| !may_share(other, resource)) {
            found.push(SharedBinding {
                names: [other.name.clone(), resource.name.clone()],
                classes: [register_class(other), register_class(resource)],
                set: resource.set,
                binding: resource.binding,
            });
        }
        earlier.push(resource);
    }
    found
}

fn may_share(first: &Binding, second: &Binding) -> bool {
    let is_one_table = first.count != Some(1) && second.count != Some(1);
    let kinds = [first.kind, second.kind];
    let is_combined_image_sampler =
        kinds.contains(&DescriptorKind::Sampler) && kinds.contains(&DescriptorKind::SampledImage);
    is_one_table || is_combined_image_sampler
}

impl SharedBinding {
    /// What to tell the user, given the declarations in the preprocessed text.
    ///
    /// Two resources that both ask for the binding with `[[vk::binding]]` are an alias, and get no message.
    pub(super) fn to_message(&self, preprocessed: &str, invocation: &Invocation) -> Option<Message> {
        let Self { names, classes, set, binding } = self;
        let all = hlsl::declarations(preprocessed);
        // DXC names the parts of a struct or of a flattened array like `Lights.Shadow` and `Lights[1]`.
        let declarations = names.each_ref().map(|name| {
            let variable = name.split(['.', '[']).next().and_then(|path| path.rsplit("::").next());
            hlsl::globals_named(&all, variable.unwrap_or(name)).collect::<Vec<_>>()
        });
        let has_attribute = |declaration: &&Declaration| {
            let words: Vec<&str> = hlsl::words(&preprocessed[declaration.head()]).collect();
            words.windows(2).any(|pair| pair == ["vk", "binding"])
        };
        let is_explicit = declarations.each_ref().map(|found| found.iter().any(has_attribute));
        let options = &invocation.options;
        let is_shifted = classes.iter().any(|class| options.has_option(&format!("fvk-{class}-shift")));
        // Without optimisation, a use in code that never runs still counts.
        let is_optimised = !options.has_option("Od") && !options.has_option("O0");

        let (severity, help) = match is_explicit {
            [true, true] => return None,
            _ if declarations.iter().any(Vec::is_empty) => (
                Severity::Warning,
                "give each its own binding; for `$Globals`, `-fvk-bind-globals` in `args` sets it",
            ),
            [false, false] if classes[0] == classes[1] => (
                if is_optimised { Severity::Error } else { Severity::Warning },
                "give each its own `register`, or leave `register` out and let DXC number them; \
                 to alias them on purpose, give both `[[vk::binding]]`",
            ),
            [false, false] if is_shifted => (
                Severity::Warning,
                "the registers of one class reach those of another, so set the `shifts` further apart",
            ),
            [false, false] => (
                Severity::Warning,
                "Vulkan numbers all classes of registers alike, so move them apart with \
                 `shifts = { t = 0, s = 128, b = 256, u = 384 }` in the manifest",
            ),
            _ => (
                Severity::Warning,
                "give each its own binding, or to alias them on purpose, give both `[[vk::binding]]`",
            ),
        };
        let [first, second] = names;
        let text =
            format!("`{first}` and `{second}` are both used, and both have set {set}, binding {binding}");
        let [earlier, later] = declarations.map(|found| position_of(preprocessed, found.last()?.name.start));
        let note = earlier
            .map(|at| Message::new(Severity::Note, format!("`{first}` is declared here")).at(Some(at)));
        Some(Message {
            related: note.into_iter().collect(),
            ..Message::new(severity, text).at(later).with_help(help)
        })
    }
}
