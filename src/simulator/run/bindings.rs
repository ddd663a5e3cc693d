//! Finds the memory that a pointer or an image stands for.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::Dispatch;
use crate::manifest::case::Sampler;
use crate::simulator::address::Object;
use crate::simulator::executable::{DescriptorVariable, Home, ImageType, Variable};
use crate::simulator::made_up::{MADE_UP_SAMPLER, MadeUp};
use crate::simulator::memory::{Contents, Domain, Region};
use crate::simulator::step::Register;

/// What a descriptor, a groupshared variable or the push constants are bound to.
#[derive(Clone, Copy, Default)]
pub(in crate::simulator) struct Binding {
    pub(in crate::simulator) region: Option<usize>,
    pub(in crate::simulator) sampler: Option<Sampler>,
}

/// Names made-up memory in a way that holds from one module to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::simulator) struct DescriptorKey {
    /// The set, the binding and the element. The push constants have none.
    pub(in crate::simulator) point: Option<[u32; 3]>,
    /// Aliases that see different kinds of image are never meant to be used on one descriptor.
    image: Option<ImageType>,
}

#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Registers {
        first: Register,
        variable: &'a Variable,
    },
    Region {
        index: usize,
        is_coherent: bool,
    },
    /// The pointer names an element that nothing is bound to, or nothing at all.
    Missing,
}

impl<'a> Dispatch<'a, '_> {
    pub(in crate::simulator) fn bind(&mut self, object: Object, binding: Binding) {
        self.bindings.insert(object, binding);
    }

    pub(super) fn bind_groupshared(&mut self) {
        for (index, variable) in (0..).zip(&self.executable.code.variables) {
            if matches!(variable.home, Home::Groupshared) {
                let bytes = Cow::Owned(vec![0; variable.size as usize]);
                let mut region = Region::new(Contents::Bytes(bytes), Domain::Groupshared);
                region.defined_length = 0;
                region.divide(variable.granule);
                region.watch();
                let region = Some(self.memory.add(region));
                self.bind(Object::new(index), Binding { region, sampler: None });
            }
        }
    }

    pub(super) fn target(&mut self, object: Object) -> Target<'a> {
        let Some(variable) = self.executable.variable(object) else { return Target::Missing };
        if let Home::Registers { first, .. } = variable.home {
            return Target::Registers { first, variable };
        }
        let is_coherent = variable.descriptor().is_some_and(|descriptor| descriptor.is_coherent);
        self.binding(object).region.map_or(Target::Missing, |index| Target::Region { index, is_coherent })
    }

    #[inline]
    pub(super) fn binding(&mut self, object: Object) -> Binding {
        match self.recent_binding {
            Some((recent, binding)) if recent == object => binding,
            _ => {
                let binding = self.find_binding(object);
                self.recent_binding = Some((object, binding));
                binding
            }
        }
    }

    fn find_binding(&mut self, object: Object) -> Binding {
        if let Some(&binding) = self.bindings.get(&object) {
            return binding;
        }
        let (Some(made_up), Some(variable)) = (self.settings.made_up, self.executable.variable(object))
        else {
            return Binding::default();
        };
        let descriptor = variable.descriptor();
        if descriptor.is_some_and(|descriptor| !descriptor.has_element(object.element())) {
            return Binding::default();
        }
        let key = DescriptorKey {
            point: descriptor
                .map(|&DescriptorVariable { set, binding, .. }| [set, binding, object.element()]),
            image: descriptor.and_then(|descriptor| descriptor.image),
        };
        let source = key.point.into_iter().flatten().fold(made_up, |source, part| source.at(part.into()));
        let memory = &mut *self.memory;
        let index =
            *self.made_up_regions.entry(key).or_insert_with(|| memory.add(made_up_region(source, key)));
        let region = &mut memory.regions[index];
        if !region.is_watched() {
            region.divide(variable.granule);
        }
        if descriptor.is_some_and(|descriptor| descriptor.is_writable) {
            region.watch();
        }
        let binding = Binding { region: Some(index), sampler: Some(MADE_UP_SAMPLER) };
        self.bind(object, binding);
        binding
    }
}

fn made_up_region(source: MadeUp, key: DescriptorKey) -> Region<'static> {
    let mut region = Region::new(Contents::MadeUp { source, written: FxHashMap::default() }, Domain::Device);
    region.image = key.image.map(|image| source.image_shape(image));
    region.reported_length = 256 * (4 + source.draw().below(60));
    region
}
