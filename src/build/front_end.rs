//! The front-end stage: gives a group its warnings, and the key under which its module is stored.
//!
//! The front end's output holds only what the entry point reaches, so as a key it outlives an edit to other code.
//! Running it costs a seventh of a compile or more, so the stage leaves it out where it can spare no compile,
//! and keys the module by the group's text.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::cached_module::{CachedModule, Provenance};
use super::context::Context;
use super::preprocess::PreprocessedGroup;
use super::{Opt, Stop, invoke};
use crate::Digest;
use crate::dxc::{Backend, Invocation, Step};
use crate::pack::Blob;
use crate::source::Message;

/// The output of this stage, and its cache entry.
#[derive(Serialize, Deserialize)]
pub(super) struct FrontEnd {
    pub(super) module_key: Digest,
    /// `None` if the front end was left out, so that the full compile gives the warnings.
    pub(super) warnings: Option<Vec<Message>>,
    /// Its output, if it ran in this build and `--opt fast` needs it.
    #[serde(skip)]
    #[cfg_attr(not(feature = "spirv-tools"), allow(dead_code))]
    pub(super) spirv: Option<Blob>,
}

/// `was_built_before` says whether a job of the group has a module from before an edit.
pub(super) fn run(
    context: &Context,
    group: &PreprocessedGroup,
    was_built_before: bool,
) -> Result<FrontEnd, Stop> {
    if let Some(fault) = &group.fault {
        return Err(fault.clone().into());
    }
    let by_text = FrontEnd { module_key: text_key(context, group), warnings: None, spirv: None };
    if !group.reads_clock {
        let mut keys = [group.pruned.spelling, Some(group.exact)].into_iter().flatten();
        if let Some(known) =
            keys.find_map(|digest| context.store.local.get(entry_key(context, group, digest)))
        {
            return Ok(known);
        }
        if context.store.local.has(by_text.module_key) {
            return Ok(by_text);
        }
    }
    let may_spare_a_compile =
        was_built_before || group.texts_with_same_reach > 1 || group.reads_clock || context.store.is_shared();
    if !can_key_module(group) || context.options.opt == Opt::Release && !may_spare_a_compile {
        return Ok(by_text);
    }
    let compiled = invoke::dxc(context, Step::FrontEnd, &group.invocation, &group.inputs)?;
    let front_end = FrontEnd {
        module_key: output_key(context, &group.invocation, &compiled.code),
        warnings: Some(compiled.warnings),
        spirv: (context.options.opt != Opt::Release).then_some(compiled.code),
    };
    remember(context, group, &front_end);
    Ok(front_end)
}

/// Whether the front end's output decides the module.
pub(super) fn can_key_module(group: &PreprocessedGroup) -> bool {
    group.backend == Backend::Spirv
        && !group.invocation.forbids_shortcuts()
        && !group.pruned.combines_samplers
}

/// The key of a module by its text.
pub(super) fn text_key(context: &Context, group: &PreprocessedGroup) -> Digest {
    context.key(
        "module by text",
        group.backend,
        &(group.pruned.code.unwrap_or(group.exact), group.reads_clock),
    )
}

/// The key of a module by the front end's output.
fn output_key(context: &Context, invocation: &Invocation, spirv: &Blob) -> Digest {
    context.key("module", Backend::Spirv, &(&invocation.profile, &invocation.options, spirv.digest))
}

/// The key of this stage's own entry.
fn entry_key(context: &Context, group: &PreprocessedGroup, digest: Digest) -> Digest {
    context.key("front end", group.backend, &digest)
}

fn remember(context: &Context, group: &PreprocessedGroup, front_end: &FrontEnd) {
    let is_located = front_end.warnings.iter().flatten().any(Message::is_located);
    let digest = group.pruned.spelling.filter(|_| !is_located).unwrap_or(group.exact);
    if !group.reads_clock {
        // Storing the module reports a cache that cannot be written.
        let _ = context.store.local.put(entry_key(context, group, digest), front_end);
    }
}

/// A group's warnings, given the module that the stage's key has led to.
pub(super) fn warnings(
    context: &Context,
    group: &PreprocessedGroup,
    front_end: FrontEnd,
    entry: &CachedModule,
) -> Result<Vec<Message>, Stop> {
    let is_spelled_alike = |provenance: &Provenance| {
        provenance.spelling.is_some() && provenance.spelling == group.pruned.spelling
    };
    if let Some(provenance) = &entry.provenance
        && (provenance.exact == group.exact || is_spelled_alike(provenance) && !entry.has_located_warnings())
    {
        return Ok(entry.warnings.clone());
    }
    // The module comes from the same code in another spelling, which may warn differently or fail under `-WX`.
    let mut warnings = match front_end.warnings {
        Some(warnings) => warnings,
        None => {
            let warnings = invoke::dxc(context, Step::FrontEnd, &group.invocation, &group.inputs)?.warnings;
            remember(context, group, &FrontEnd { warnings: Some(warnings.clone()), ..front_end });
            warnings
        }
    };
    // A stored warning with a line refers to the source that was compiled, so it is dropped.
    let is_current = |warning: &&Message| entry.provenance.is_none() || !warning.is_located();
    let later: Vec<Message> =
        entry.warnings.iter().filter(is_current).filter(|late| !warnings.contains(late)).cloned().collect();
    warnings.extend(later);
    Ok(warnings)
}

/// A module from before an edit, if the front end gives `module_key` for its files as they were too.
///
/// This makes up for a first build, which left the front end out.
pub(super) fn find_earlier_module(
    context: &Context,
    group: &PreprocessedGroup,
    module_key: Digest,
    earlier_keys: impl Iterator<Item = Digest>,
) -> Option<CachedModule> {
    let mut tried = HashSet::new();
    for key in earlier_keys.filter(|key| tried.insert(*key)) {
        let Some(mut entry) = context.store.get::<CachedModule>(key) else { continue };
        let Some(Provenance { invocation, inputs, is_decided_by_front_end, .. }) = entry.provenance.take()
        else {
            continue;
        };
        if is_decided_by_front_end
            && invocation.options == group.invocation.options
            && let Ok(compiled) = invoke::dxc(context, Step::FrontEnd, &invocation, &inputs)
            && output_key(context, &invocation, &compiled.code) == module_key
        {
            entry.warnings.retain(|warning| !compiled.warnings.contains(warning));
            return Some(entry);
        }
    }
    None
}
