//! Says how two modules differ in what they ask of a host.

use crate::gpu::CORE_CAPABILITIES;
use crate::pack::{Module, PackError};
use crate::reflection::{Binding, EntryPoint, Reflection, StageVariable, Struct, Type};
use crate::spirv;

/// The interface without what the module declares and never uses, which a host need not know of.
pub(super) fn used(module: &Module) -> Result<Reflection, PackError> {
    let stripped = spirv::capabilities::strip_unused(module.spirv()).and_then(|words| spirv::reflect(&words));
    stripped.map_err(|error| PackError::Damaged(error.to_string()))
}

/// One line for each difference. A capability that is no longer needed is none.
pub(super) fn differences(old: &Reflection, new: &Reflection) -> Vec<String> {
    let mut lines = Lines(Vec::new());
    lines.matched(
        "the entry point",
        &old.entry_points,
        &new.entry_points,
        |entry| &entry.name,
        Lines::entry_point,
    );
    lines.matched("the resource", &old.bindings, &new.bindings, |binding| &binding.name, Lines::binding);
    match (&old.push_constants, &new.push_constants) {
        (Some(old), Some(new)) => lines.members(&new.name, old, new),
        (Some(_), None) => lines.0.push("the push constants are no longer used".into()),
        (None, Some(_)) => lines.0.push("the push constants are new".into()),
        (None, None) => {}
    }
    let constants = [old, new].map(|reflection| &reflection.specialization_constants[..]);
    lines.matched(
        "the specialisation constant",
        constants[0],
        constants[1],
        |constant| &constant.name,
        |lines, old, new| {
            lines.property(&new.name, "id", old.id, new.id);
            lines.property(&new.name, "type", old.scalar, new.scalar);
        },
    );
    for (known, needed) in [(&old.capabilities, &new.capabilities), (&old.extensions, &new.extensions)] {
        lines.0.extend(
            needed
                .iter()
                .filter(|name| !known.contains(name) && must_be_enabled(name))
                .map(|name| format!("it now needs `{name}`")),
        );
    }
    if new.spirv_version > old.spirv_version {
        lines.0.push(format!("it now needs SPIR-V {}.{}", new.spirv_version[0], new.spirv_version[1]));
    }
    lines.0
}

/// Wave operations are among what a device has or lacks, and what a host never turns on.
fn must_be_enabled(name: &str) -> bool {
    let is_core = CORE_CAPABILITIES.iter().any(|core| spirv::capabilities::name(*core as u32) == name);
    !is_core && !name.starts_with("GroupNonUniform")
}

struct Lines(Vec<String>);

impl Lines {
    /// Pairs the items of two lists by name.
    fn matched<T>(
        &mut self,
        noun: &str,
        old: &[T],
        new: &[T],
        name: fn(&T) -> &String,
        compare: impl Fn(&mut Self, &T, &T),
    ) {
        for item in new {
            match old.iter().find(|earlier| name(earlier) == name(item)) {
                Some(earlier) => compare(self, earlier, item),
                None => self.0.push(format!("{noun} `{}` is new", name(item))),
            }
        }
        for gone in old.iter().filter(|earlier| new.iter().all(|item| name(item) != name(earlier))) {
            self.0.push(format!("{noun} `{}` is gone", name(gone)));
        }
    }

    fn property<T: PartialEq + std::fmt::Display>(&mut self, owner: &str, property: &str, old: T, new: T) {
        if old != new {
            self.0.push(format!("the {property} of `{owner}` was {old}, and is {new}"));
        }
    }

    fn entry_point(&mut self, old: &EntryPoint, new: &EntryPoint) {
        self.property(&new.name, "stage", json(&old.stage), json(&new.stage));
        self.property(&new.name, "group size", json(&old.group_size), json(&new.group_size));
        for (noun, old, new) in
            [("the input", &old.inputs, &new.inputs), ("the output", &old.outputs, &new.outputs)]
        {
            self.matched(
                noun,
                old,
                new,
                |variable| &variable.name,
                |lines, old: &StageVariable, new| {
                    lines.property(&new.name, "location", old.location, new.location);
                    lines.ty(&new.name, &old.ty, &new.ty);
                },
            );
        }
    }

    fn binding(&mut self, old: &Binding, new: &Binding) {
        let name = &new.name;
        let count = |binding: &Binding| binding.count.map_or("unbounded".into(), |count| count.to_string());
        let access = |binding: &Binding| if binding.writable { "writable" } else { "read-only" };
        self.property(name, "set", old.set, new.set);
        self.property(name, "binding", old.binding, new.binding);
        self.property(name, "kind", json(&old.kind), json(&new.kind));
        self.property(name, "count", count(old), count(new));
        self.property(name, "access", access(old), access(new));
        if let (Some(old), Some(new)) = (&old.image, &new.image) {
            self.property(name, "image type", json(old), json(new));
        }
        if let (Some(old), Some(new)) = (&old.layout, &new.layout) {
            self.members(name, old, new);
        }
    }

    /// The name of a struct's type is not part of its layout.
    fn members(&mut self, path: &str, old: &Struct, new: &Struct) {
        let noun = format!("in `{path}`, the member");
        self.matched(
            &noun,
            &old.members,
            &new.members,
            |member| &member.name,
            |lines, old, new| {
                // The array of a structured buffer has no name.
                let path = if new.name.is_empty() { path.into() } else { format!("{path}.{}", new.name) };
                lines.property(&path, "offset", old.offset, new.offset);
                lines.ty(&path, &old.ty, &new.ty);
            },
        );
    }

    fn ty(&mut self, path: &str, old: &Type, new: &Type) {
        match (old, new) {
            (Type::Struct(old), Type::Struct(new)) => self.members(path, old, new),
            (
                Type::Array { element: old_element, length: old_length, stride: old_stride },
                Type::Array { element, length, stride },
            ) if old_length == length => {
                self.property(path, "stride", old_stride, stride);
                self.ty(&format!("{path}[]"), old_element, element);
            }
            (
                Type::Matrix { row_major: old_order, stride: old_stride, .. },
                Type::Matrix { row_major, stride, .. },
            ) => {
                let order = |is_row_major: &bool| if *is_row_major { "row_major" } else { "column_major" };
                self.property(path, "type", old.to_string(), new.to_string());
                self.property(path, "order", order(old_order), order(row_major));
                self.property(path, "stride", old_stride, stride);
            }
            _ => self.property(path, "type", old, new),
        }
    }
}

/// A value as `--emit json` shows it.
fn json(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::json!(value)
}
