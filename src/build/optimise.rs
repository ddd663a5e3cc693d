//! The optimise stage: finds a group's module in the cache, or else makes it.
//!
//! Its key is the front-end stage's output, [`FrontEnd::module_key`].

use std::time::Instant;

use super::cached_module::{CachedModule, Provenance};
use super::check::{CheckStage, Checked, HAS_VALIDATOR};
use super::context::Context;
use super::front_end::{self, FrontEnd};
use super::history::History;
use super::inputs::Inputs;
use super::invoke::{self, Compiled};
use super::outcome::Fault;
use super::preprocess::PreprocessedGroup;
use super::{Stop, check};
use crate::dxc::{Backend, Step};
use crate::manifest::arguments::Effect;
use crate::pack::Blob;
use crate::{Digest, spirv};

/// The output of this stage.
pub(super) struct Optimised {
    pub(super) entry: CachedModule,
    /// False if it came from the cache.
    pub(super) was_compiled: bool,
}

pub(super) struct OptimiseStage<'a> {
    context: &'a Context<'a>,
    check: CheckStage<'a>,
    history: History,
}

impl<'a> OptimiseStage<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, check: CheckStage::new(context), history: History::default() }
    }

    /// `earlier_keys` are those of the modules that the group's jobs had before an edit.
    pub(super) fn run(
        &self,
        group: &PreprocessedGroup,
        front_end: &FrontEnd,
        earlier_keys: impl Iterator<Item = Digest>,
    ) -> Result<Optimised, Stop> {
        let (context, key) = (self.context, front_end.module_key);
        let is_keyed_by_text = key == front_end::text_key(context, group);
        // The text has a marker in place of the time, so it is no key that could outlive this build.
        let is_storable = !(is_keyed_by_text && group.reads_clock);
        let is_usable = |entry: &CachedModule| {
            has_current_warnings_for(entry, group) && entry.extra_inputs.change(&context.sources).is_none()
        };
        let cached = context.store.get(key).filter(is_usable);
        let is_stored = cached.is_some();
        let found = match cached {
            None if !is_keyed_by_text => {
                front_end::find_earlier_module(context, group, key, earlier_keys).filter(is_usable)
            }
            cached => cached,
        };
        let was_compiled = found.is_none();
        let mut entry = match found {
            Some(entry) => entry,
            None if is_keyed_by_text => self.compile_with_provenance(group)?,
            None => self.compile_after_front_end(group, front_end)?,
        };
        // A program without Khronos' validator may have stored it.
        let needs_validation = HAS_VALIDATOR && !entry.checked.is_validated;
        if needs_validation {
            entry.checked = self.check.run(group, &entry.code)?;
        }
        if is_storable && (!is_stored || needs_validation) {
            context.store.put(key, &entry);
        }
        Ok(Optimised { entry, was_compiled })
    }

    fn compile_with_provenance(&self, group: &PreprocessedGroup) -> Result<CachedModule, Stop> {
        let entry = self.compile(group)?;
        let is_decided_by_front_end = front_end::can_key_module(group);
        if is_decided_by_front_end {
            self.history.keep(&group.inputs, &self.context.sources, &self.context.store.local);
        }
        let provenance = Provenance {
            invocation: group.invocation.clone(),
            inputs: group.inputs.clone(),
            is_decided_by_front_end,
            exact: group.exact,
            spelling: group.pruned.spelling,
        };
        Ok(CachedModule { provenance: Some(provenance), ..entry })
    }

    /// Other groups share the result, so it leaves out the warnings that are this group's own.
    fn compile_after_front_end(
        &self,
        group: &PreprocessedGroup,
        front_end: &FrontEnd,
    ) -> Result<CachedModule, Stop> {
        #[cfg(feature = "spirv-tools")]
        if let Some(entry) = self.legalise(group, front_end) {
            return Ok(entry);
        }
        let mut result = self.compile(group);
        if let Ok(CachedModule { warnings: messages, .. }) | Err(Stop::Job(Fault { messages, .. })) =
            &mut result
        {
            messages.retain(|message| !front_end.warnings.iter().flatten().any(|early| early == message));
        }
        result
    }

    /// Runs DXC's whole pipeline on the original files.
    fn compile(&self, group: &PreprocessedGroup) -> Result<CachedModule, Stop> {
        let start = Instant::now();
        let has_debug_info = group.invocation.options.has(Effect::DebugInfo);
        // A debug module records its arguments, so it gets none that `show` does not print.
        let is_validated_later = HAS_VALIDATOR && group.backend == Backend::Spirv && !has_debug_info;
        let step = if is_validated_later { Step::CompileUnvalidated } else { Step::Compile };
        let mut compiled = invoke::dxc(self.context, step, &group.invocation, &group.inputs)?;
        if has_debug_info && group.backend == Backend::Spirv {
            self.embed_sources(&mut compiled, &group.inputs)?;
        }
        let Compiled { code, warnings, extra_inputs, .. } = compiled;
        match self.check.run(group, &code) {
            Ok(checked) => Ok(CachedModule { extra_inputs, warnings, ..new_entry(code, checked, start) }),
            Err(Stop::Job(fault)) => {
                Err(Fault { messages: [warnings, fault.messages].concat(), ..fault }.into())
            }
            Err(error) => Err(error),
        }
    }

    /// DXC reads the text to embed from disk itself, which misses virtual paths and may see a later edit.
    fn embed_sources(&self, compiled: &mut Compiled, inputs: &Inputs) -> Result<(), Fault> {
        let sources = &*self.context.sources;
        // A `#line` can name a file that the preprocessor never opened.
        let unlisted = std::cell::RefCell::new(Vec::new());
        let text_of = |name: &str| {
            if inputs.names().all(|listed| listed != name) {
                unlisted.borrow_mut().push((name.to_owned(), false));
            }
            sources.lookup(name).source().map(|source| source.text.clone())
        };
        let words = spirv::embed_sources(compiled.code.words(), text_of).map_err(check::unreadable)?;
        compiled.code = Blob::new(bytemuck::cast_slice(&words));
        compiled.extra_inputs = compiled.extra_inputs.with(unlisted.into_inner(), sources);
        Ok(())
    }

    /// Runs the short pass list of `--opt fast`. `None` leaves the module to DXC's whole pipeline.
    #[cfg(feature = "spirv-tools")]
    fn legalise(&self, group: &PreprocessedGroup, front_end: &FrontEnd) -> Option<CachedModule> {
        let (context, invocation) = (self.context, &group.invocation);
        // DXC acts on these after its front end, and without validation nothing shows that the short list sufficed.
        let late_effects = [Effect::SteersOptimiser, Effect::KeepsUnused, Effect::NoValidation];
        let needs_dxc = invocation.profile.starts_with("lib")
            || late_effects.into_iter().any(|effect| invocation.options.has(effect));
        if context.options.opt != super::Opt::Fast || needs_dxc {
            return None;
        }
        let spirv = match &front_end.spirv {
            Some(spirv) => spirv.clone(),
            None => invoke::dxc(context, Step::FrontEnd, invocation, &group.inputs).ok()?.code,
        };
        let start = Instant::now();
        let code = context
            .executor
            .run(super::executor::Legalise { spirv, environment: check::environment(invocation) })
            .ok()??;
        let checked = self.check.run_strictly(invocation, &code)?;
        Some(new_entry(code, checked, start))
    }
}

fn new_entry(code: Blob, checked: Checked, start: Instant) -> CachedModule {
    CachedModule {
        code,
        checked,
        warnings: Vec::new(),
        time: start.elapsed(),
        extra_inputs: Inputs::default(),
        provenance: None,
    }
}

/// Whether a module with the right key will do for a group.
///
/// DXIL's later passes warn too, and only a full compile can bring the lines of those warnings up to date.
pub(super) fn has_current_warnings_for(entry: &CachedModule, group: &PreprocessedGroup) -> bool {
    group.backend == Backend::Spirv
        || !entry.has_located_warnings()
        || entry.provenance.as_ref().is_some_and(|provenance| provenance.exact == group.exact)
}
