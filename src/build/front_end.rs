//! The front-end stage: gives a group its warnings, with their real lines.
//!
//! Mostly the pruned text and the check of unreached code have shown that there are none. Otherwise DXC's front
//! end runs on the original files, and the key is the group's exact hash.

use super::cached_module::CachedModule;
use super::context::Context;
use super::prune::{Group, Pruned};
use super::{Stop, invoke};
use crate::dxc::{Backend, Step};
use crate::manifest::arguments::Effect;
use crate::source::Message;

/// It fails if the group has an error that did not stop its module, which came from other text.
pub(super) fn run(context: &Context, group: &Group, module: &CachedModule) -> Result<Vec<Message>, Stop> {
    let (located, general): (Vec<&Message>, Vec<&Message>) =
        module.warnings.iter().partition(|warning| warning.is_located());
    let may_be_errors = !general.is_empty() && group.invocation.options.has(Effect::WarningsAsErrors);
    let shows_all_messages = group.pruned.as_ref().is_some_and(Pruned::shows_all_messages);
    let has_own_warnings = match module.original {
        Some(exact) => exact == group.exact,
        None => shows_all_messages && located.is_empty() && !may_be_errors,
    };
    if has_own_warnings {
        return Ok(module.warnings.clone());
    }

    let key = context.key("warnings", group.backend, &group.exact);
    if let Some(known) = context.store.local.get(key) {
        return Ok(known);
    }
    let warnings_of =
        |step| Ok::<_, Stop>(invoke::dxc(context, step, &group.invocation, &group.inputs)?.warnings);
    let mut warnings = warnings_of(Step::FrontEnd)?;
    // DXIL's later passes warn with lines too, and only a whole compile can bring those up to date.
    let is_late = |old: &&Message| warnings.iter().all(|new| new.text != old.text);
    if may_be_errors || group.backend == Backend::Dxil && located.iter().any(is_late) {
        warnings = warnings_of(Step::Compile)?;
    } else {
        let late: Vec<Message> = general.into_iter().filter(is_late).cloned().collect();
        warnings.extend(late);
    }
    if !group.reads_clock {
        // Storing a module reports a cache that cannot be written.
        let _ = context.store.local.put(key, &warnings);
    }
    Ok(warnings)
}
