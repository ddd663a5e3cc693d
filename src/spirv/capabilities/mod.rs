//! Finds and removes the capabilities and extensions that a module declares and does not use.
//!
//! DXC declares some in every module, and others for resources that it then drops. A device that lacks one
//! refuses the whole module. Whatever cannot be shown to be unused counts as used.

mod requirements;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ::spirv::{Capability, Decoration, Op};

use super::grammar::Enumerant;
use super::ir::{Module, Section, split_string};
use super::{SpirvError, binary, unused_resources};
use requirements::Requirements;

/// An extension that brings capabilities does nothing in a module that has none of them.
static EXTENSIONS_WITH_CAPABILITIES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    // The grammar has no list of capabilities. Khronos has given out numbers up to about 7,000.
    let capabilities = (0..1 << 14).filter_map(Capability::from_u32);
    capabilities.flat_map(|capability| Enumerant::capability(capability).extensions()).collect()
});

/// What a module declares without need, under the names that its reflection gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unused {
    pub capabilities: Vec<String>,
    pub extensions: Vec<String>,
}

impl Unused {
    pub fn is_empty(&self) -> bool {
        self.capabilities.is_empty() && self.extensions.is_empty()
    }
}

/// The capabilities and extensions that nothing uses but unused resources. [`strip_unused`] removes them.
pub fn find_unused(words: &[u32]) -> Result<Unused, SpirvError> {
    let mut module = binary::read(words)?;
    // Most modules declare nothing that could be unused, and are spared the walk over their code.
    let can_have_unused = module.section(Section::Extensions).next().is_some()
        || declared_capabilities(&module)
            .is_some_and(|declared| declared.into_iter().any(requirements::covers));
    if !can_have_unused {
        return Ok(Unused::default());
    }
    unused_resources::remove(&mut module);
    Ok(remove_unused_declarations(&mut module))
}

/// The module without the resources that no code uses, and without the capabilities and extensions that it
/// then does not need. The notes that `-fspv-reflect` adds go too. A module with none of these is unchanged.
pub fn strip_unused(words: &[u32]) -> Result<Vec<u32>, SpirvError> {
    let mut has_changed = false;
    let stripped = super::edit(words, |module| {
        has_changed = remove_unused(module);
        Ok(())
    })?;
    Ok(if has_changed { stripped } else { words.to_vec() })
}

/// [`strip_unused`] for a module that has been read. Returns whether a variable or a declaration was removed.
pub(crate) fn remove_unused(module: &mut Module) -> bool {
    let mut has_changed = remove_reflection_notes(module);
    has_changed |= unused_resources::remove(module);
    has_changed | !remove_unused_declarations(module).is_empty()
}

/// The specification's name for a capability, or its number if the grammar lacks it.
pub(crate) fn name(number: u32) -> String {
    Capability::from_u32(number).map_or_else(|| number.to_string(), |known| format!("{known:?}"))
}

/// `None` if the grammar lacks one of them.
fn declared_capabilities(module: &Module) -> Option<Vec<Capability>> {
    let declarations = module.section(Section::Capabilities);
    declarations.map(|declaration| Capability::from_u32(*declaration.operands.first()?)).collect()
}

/// These decorations are for tools and mean nothing to a driver, yet a device must have their extensions.
fn remove_reflection_notes(module: &mut Module) -> bool {
    const EXTENSIONS: [&str; 2] = ["SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type"];
    let count = module.section(Section::Extensions).count();
    module.retain(Section::Extensions, |_, extension| {
        !EXTENSIONS.contains(&&*split_string(extension.operands).0)
    });
    if module.section(Section::Extensions).count() == count {
        return false;
    }
    module.retain(Section::Decorations, |_, decoration| {
        use Decoration::{CounterBuffer, UserSemantic, UserTypeGOOGLE};
        !matches!(decoration.decoration(), Some((CounterBuffer | UserSemantic | UserTypeGOOGLE, _)))
    });
    true
}

/// Removes the capabilities and extensions that nothing in the module uses, and returns them.
pub(crate) fn remove_unused_declarations(module: &mut Module) -> Unused {
    let mut unused = Unused::default();
    let (Some(declared), Some(requirements)) = (declared_capabilities(module), Requirements::of(module))
    else {
        return unused;
    };
    let kept = used_capabilities(&declared, &requirements);
    module.retain(Section::Capabilities, |_, declaration| {
        let number = declaration.operands[0];
        let is_used = kept.iter().any(|capability| *capability as u32 == number);
        if !is_used {
            unused.capabilities.push(name(number));
        }
        is_used
    });

    let mut needed = requirements.extensions;
    for &capability in &kept {
        needed.extend(Enumerant::capability(capability).extensions());
    }
    module.retain(Section::Extensions, |module, declaration| {
        let name = split_string(declaration.operands).0;
        // Some extensions bring an instruction set of the same name.
        let is_used = declaration.op != Op::Extension
            || needed.contains(&*name)
            || module.section(Section::Imports).any(|import| import.operands == declaration.operands)
            || !EXTENSIONS_WITH_CAPABILITIES.contains(&*name);
        if !is_used {
            unused.extensions.push(name.into());
        }
        is_used
    });
    unused
}

/// The declared capabilities that must stay, with all that they imply.
fn used_capabilities(declared: &[Capability], requirements: &Requirements) -> BTreeSet<Capability> {
    let available = with_implied(declared.iter().copied());
    let mut needed: BTreeSet<Capability> = &requirements.capabilities & &available;
    needed.extend(declared.iter().filter(|capability| !requirements::covers(**capability)));
    let certain = with_implied(needed.iter().copied());
    for alternatives in &requirements.alternatives {
        if !alternatives.iter().any(|capability| certain.contains(capability)) {
            needed.extend(alternatives.iter().filter(|capability| available.contains(capability)));
        }
    }

    let mut kept = with_implied(declared.iter().copied().filter(|capability| needed.contains(capability)));
    // A module may have a capability that it needs only because an otherwise unused one implies it.
    for &capability in declared {
        let implied = with_implied([capability]);
        if implied.iter().any(|implied| needed.contains(implied) && !kept.contains(implied)) {
            kept.extend(implied);
        }
    }
    kept
}

fn with_implied(capabilities: impl IntoIterator<Item = Capability>) -> BTreeSet<Capability> {
    let mut all = BTreeSet::new();
    let mut pending: Vec<Capability> = capabilities.into_iter().collect();
    while let Some(capability) = pending.pop() {
        if all.insert(capability) {
            pending.extend(Enumerant::capability(capability).capabilities());
        }
    }
    all
}
