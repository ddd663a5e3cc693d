//! The tables and methods that give a permutation's WGSL, Metal, GLSL and DXIL.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::BindingsError;
use crate::pack::{Module, Pack, Shader, Translation};
use crate::reflection::{DescriptorKind, Member, Type};
use crate::target::{Interface, Resource};
use crate::{Digest, Target};

/// The translated code and its interfaces, which all shaders of a pack share.
#[derive(Default)]
pub(super) struct Translations<'a> {
    /// Where each code starts among the words. Its size in bytes comes first.
    starts: HashMap<Digest, usize>,
    interfaces: IndexMap<Digest, &'a Interface>,
}

impl<'a> Translations<'a> {
    /// The targets of a shader, which all its permutations have.
    pub(super) fn targets(pack: &Pack, shader: &Shader) -> Vec<Target> {
        let first = shader.ids().first().and_then(|id| pack.get_by_id(shader.name(), *id).ok());
        first.iter().flat_map(|module| module.translations()).map(Translation::target).collect()
    }

    /// Appends a table to `words`, and gives the method that reads it.
    pub(super) fn method(
        &mut self,
        pack: &'a Pack,
        shader: &Shader,
        target: Target,
        words: &mut Vec<u32>,
    ) -> Result<String, BindingsError> {
        let mut rows = Vec::with_capacity(4 * shader.ids().len());
        let mut last_checked = None;
        for &id in shader.ids() {
            let module = pack.get_by_id(shader.name(), id)?;
            let translation = module.translation(target)?;
            if target == Target::Dxil && last_checked.replace(module.identity) != Some(module.identity) {
                require_one_layout(shader, module, translation.interface()?)?;
            }
            let start = *self.starts.entry(translation.code.digest).or_insert_with(|| {
                words.push(translation.bytes().len() as u32);
                words.extend(translation.code.words());
                words.len() - translation.code.words().len() - 1
            });
            let interface =
                self.interfaces.insert_full(translation.interface.digest, translation.interface()?).0;
            rows.extend(
                [id as usize, start, 1 + translation.code.words().len(), interface]
                    .map(|number| number as u32),
            );
        }
        let start = words.len();
        words.extend(rows.iter().chain(shader.row_index.as_flattened()));
        Ok(format!(
            "
    impl Permutation {{
        /// Its {target}.
        ///
        /// # Errors
        ///
        /// If the manifest excludes this combination.
        pub fn {name}(self) -> Result<super::runtime::Translation, super::runtime::Excluded> {{
            let (words, interface) = super::runtime::Table {{ start: {start}, end: {end}, ..TABLE }}.find(&super::WORDS, self.id())?;
            Ok(super::TRANSLATIONS[interface].with_code(words))
        }}
    }}
",
            name = target.name(),
            end = words.len(),
        ))
    }

    pub(super) fn definition(&self) -> String {
        let interfaces: String =
            self.interfaces.values().map(|interface| translation_literal(interface)).collect();
        format!(
            "#[allow(dead_code)]\nstatic TRANSLATIONS: [runtime::Translation; {}] = [\n{interfaces}];\n",
            self.interfaces.len()
        )
    }
}

fn resource_literal(resource: &Resource) -> String {
    let Resource { name, set, binding, count, readable, writable, comparison, size, sampler, .. } = resource;
    let descriptor_type = resource.kind as i32;
    let format = resource.image.as_ref().and_then(|image| image.format.as_ref());
    format!(
        "            runtime::Resource {{ name: {name:?}, set: {set}, binding: {binding}, \
         descriptor_type: {descriptor_type}, count: {count:?}, readable: {readable}, writable: {writable}, \
         comparison: {comparison}, size: {size:?}, format: {format:?}, sampler: {sampler:?} }},\n"
    )
}

/// A `runtime::Translation` with this interface and no code.
fn translation_literal(interface: &Interface) -> String {
    let Interface { entry_point, group_size, features, threadgroup_memory, .. } = interface;
    format!(
        "    runtime::Translation {{
        code: &[],
        entry_point: {entry_point:?},
        group_size: {group_size:?},
        bindings: &[\n{bindings}        ],
        limits: &{limits:?},
        features: &{features:?},
        sizes_buffer: {sizes_buffer},
        threadgroup_memory: &{threadgroup_memory:?},
    }},\n",
        bindings = interface.bindings.iter().map(resource_literal).collect::<String>(),
        limits = interface.limits.iter().collect::<Vec<_>>(),
        sizes_buffer = interface
            .sizes_buffer
            .as_ref()
            .map_or("None".into(), |sizes| format!("Some(({}, &{:?}))", sizes.binding, sizes.buffers)),
    )
}

/// The generated structs have SPIR-V's layout, and would give DXIL wrong numbers if its own differed.
fn require_one_layout(shader: &Shader, module: &Module, dxil: &Interface) -> Result<(), BindingsError> {
    let reflection = module.reflection()?;
    let blocks =
        reflection.bindings.iter().filter_map(|binding| Some((&binding.name, binding.layout.as_ref()?)));
    for (name, block) in blocks.chain(reflection.push_constants.iter().map(|block| (&block.name, block))) {
        let Some(resource) = dxil.binding(name).filter(|resource| resource.size.is_some()) else { continue };
        let (members, size) = match &block.members[..] {
            [Member { ty: Type::Array { element, length: None, stride }, .. }] => match &**element {
                Type::Struct(element) => (&element.members[..], Some(*stride)),
                _ => (&[][..], Some(*stride)),
            },
            members => (members, None),
        };
        let mut offsets = BTreeMap::new();
        flatten(members, "", 0, &mut offsets);
        let is_equal =
            resource.offsets.iter().all(|(path, offset)| offsets.get(path).is_none_or(|own| own == offset));
        if !is_equal
            || resource.kind == DescriptorKind::StorageBuffer
                && size.is_some_and(|size| Some(size) != resource.size)
        {
            return Err(BindingsError::DxilLayout { shader: shader.name().into(), buffer: name.clone() });
        }
    }
    Ok(())
}

/// Records each member's offset under its dotted path. An array counts as its first element.
fn flatten(members: &[Member], prefix: &str, start: u32, offsets: &mut BTreeMap<String, u32>) {
    for member in members {
        let (path, offset) = (format!("{prefix}{}", member.name), start.saturating_add(member.offset));
        let mut ty = &member.ty;
        while let Type::Array { element, .. } = ty {
            ty = element;
        }
        match ty {
            Type::Struct(inner) => flatten(&inner.members, &format!("{path}."), offset, offsets),
            _ => _ = offsets.insert(path, offset),
        }
    }
}
