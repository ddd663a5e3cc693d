//! The optimise stage: finds a group's module in the cache, or else makes it.
//!
//! Its key is the pruned text with its options, or the group's exact hash where there is no such text.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::cached_module::CachedModule;
use super::check::{CheckStage, Checked, HAS_VALIDATOR};
use super::context::Context;
use super::executor::Optimise;
use super::inputs::Inputs;
use super::invoke::{self, Compiled};
use super::noisy_lines::NoisyLines;
use super::outcome::Fault;
use super::prune::{Group, Pruned};
use super::{Opt, Stop, check};
use crate::dxc::{Backend, Invocation, Step};
use crate::manifest::arguments::Effect;
use crate::optimise::{self, Fallback};
use crate::pack::Blob;
use crate::{Digest, locked, spirv};

/// The output of this stage.
#[derive(Clone)]
pub(super) struct Optimised {
    pub(super) key: Digest,
    pub(super) module: Arc<CachedModule>,
}

pub(super) struct OptimiseStage<'a> {
    context: &'a Context<'a>,
    check: CheckStage<'a>,
    noisy_lines: &'a NoisyLines,
    /// The keys of the modules that did not come from the cache.
    compiled: Mutex<HashSet<Digest>>,
}

/// Whether `--opt fast` applies, and no argument leaves the module to DXC's optimiser.
pub(super) fn uses_own_optimiser(context: &Context, backend: Backend, invocation: &Invocation) -> bool {
    let options = &invocation.options;
    let needs_dxc = invocation.forbids_shortcuts()
        || options.has(Effect::SteersOptimiser)
        || options.has_option("Od")
        || options.has_option("O0");
    is_fast(context, backend) && !needs_dxc
}

fn is_fast(context: &Context, backend: Backend) -> bool {
    context.options.opt == Opt::Fast && backend == Backend::Spirv
}

/// `text` is the preprocessed text that the front end compiles.
pub(super) fn own_options(invocation: &Invocation, text: &str) -> optimise::LateOptions {
    optimise::LateOptions {
        preserve_bindings: invocation.options.has_option("fspv-preserve-bindings"),
        preserve_interface: invocation.options.has_option("fspv-preserve-interface"),
        flatten_resource_arrays: invocation.options.has_option("fspv-flatten-resource-arrays"),
        combined_variables: memchr::memmem::find_iter(text.as_bytes(), b"combinedImageSampler").count(),
    }
}

impl<'a> OptimiseStage<'a> {
    pub(super) fn new(context: &'a Context<'a>, noisy_lines: &'a NoisyLines) -> Self {
        Self { context, check: CheckStage::new(context), noisy_lines, compiled: Mutex::default() }
    }

    /// The key that a group's module has, unless DXC rejects its pruned text.
    pub(super) fn key(&self, group: &Group) -> Digest {
        self.context.key("module", group.backend, &group.module_input())
    }

    pub(super) fn take_compiled_keys(&self) -> HashSet<Digest> {
        std::mem::take(&mut locked(&self.compiled))
    }

    pub(super) fn run(&self, group: &Group) -> Result<Optimised, Stop> {
        if let Some(pruned) = &group.pruned {
            let key = self.key(group);
            let needs_original = || !pruned.shows_all_messages() || self.noisy_lines.are_in(pruned.text());
            // One compile of the original files gives both the messages and the same bytes.
            if group.own_optimiser.is_none() && needs_original() {
                return self.find_or_make(group, key, true, || self.compile_original(group));
            }
            match self.find_or_make(group, key, true, || self.compile_pruned(group, pruned)) {
                // The original files say what is wrong. If nothing is, the pruned text cannot be the key.
                Err(Stop::Job(fault)) if !fault.is_at_limit() => {}
                result => return result,
            }
        }
        let key = self.context.key("module", group.backend, &group.exact);
        // The exact hash has a marker in place of the time, so it is no key that could outlive this build.
        self.find_or_make(group, key, !group.reads_clock, || self.compile_original(group))
    }

    fn find_or_make(
        &self,
        group: &Group,
        key: Digest,
        is_storable: bool,
        make: impl FnOnce() -> Result<CachedModule, Stop>,
    ) -> Result<Optimised, Stop> {
        let Context { store, sources, .. } = self.context;
        let is_current = |module: &CachedModule| module.extra_inputs.change(sources).is_none();
        // DXC's validator cannot stand in for Khronos' on a module that is not DXC's.
        let is_sound = |module: &CachedModule| {
            let is_own = group.own_optimiser.is_some() && module.fallback.is_none();
            let is_unchecked = HAS_VALIDATOR && is_own && !module.checked.is_validated;
            !is_unchecked || self.check.run_strictly(&group.invocation, &module.code).is_some()
        };
        let cached = store.get(key).filter(is_current).filter(is_sound);
        let is_new = cached.is_none();
        let mut module = cached.map_or_else(make, Ok)?;
        // A program without Khronos' validator may have stored it.
        let needs_validation = HAS_VALIDATOR && !module.checked.is_validated;
        if needs_validation {
            module.checked = self.check.run(group.backend, &group.invocation, &group.inputs, &module.code)?;
        }
        if is_storable && (is_new || needs_validation) {
            store.put(key, &module);
        }
        if is_new {
            locked(&self.compiled).insert(key);
        }
        Ok(Optimised { key, module: Arc::new(module) })
    }

    fn compile_original(&self, group: &Group) -> Result<CachedModule, Stop> {
        let module = self.compile(group, &group.invocation, &group.inputs)?;
        Ok(CachedModule { original: Some(group.exact), ..module })
    }

    fn compile_pruned(&self, group: &Group, pruned: &Pruned) -> Result<CachedModule, Stop> {
        let module = self.compile(group, &pruned.invocation, &Inputs::default())?;
        if let Some(warning) = module.warnings.iter().find(|warning| warning.is_located()) {
            self.noisy_lines.add(pruned.text(), warning);
        }
        Ok(module)
    }

    /// `invocation` and `inputs` are the group's own, or those of its pruned text.
    fn compile(&self, group: &Group, invocation: &Invocation, inputs: &Inputs) -> Result<CachedModule, Stop> {
        let start = Instant::now();
        let fallback = match group.own_optimiser {
            Some(options) => {
                let front_end = invoke::dxc(self.context, Step::FrontEnd, invocation, inputs)?;
                let options =
                    invocation.text.as_deref().map_or(options, |text| own_options(invocation, text));
                match self.optimise(invocation, front_end.code.clone(), options) {
                    Ok((code, checked)) => {
                        return Ok(new_module(Compiled { code, ..front_end }, checked, start));
                    }
                    Err(fallback) => fallback,
                }
            }
            None if invocation.options.has(Effect::DebugInfo) => Fallback::DebugInfo,
            None => Fallback::Argument,
        };
        let fallback = is_fast(self.context, group.backend).then_some(fallback);
        let has_debug_info = invocation.options.has(Effect::DebugInfo);
        // A debug module records its arguments, so it gets none that `show` does not print.
        let is_validated_later = HAS_VALIDATOR && group.backend == Backend::Spirv && !has_debug_info;
        let step = if is_validated_later { Step::CompileUnvalidated } else { Step::Compile };
        let mut compiled = invoke::dxc(self.context, step, invocation, inputs)?;
        if has_debug_info && group.backend == Backend::Spirv {
            self.embed_sources(&mut compiled, inputs)?;
        }
        match self.check.run(group.backend, invocation, inputs, &compiled.code) {
            Ok(checked) => Ok(CachedModule { fallback, ..new_module(compiled, checked, start) }),
            Err(Stop::Job(fault)) => {
                Err(Fault { messages: [compiled.warnings, fault.messages].concat(), ..fault }.into())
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

    /// Runs the optimiser of `--opt fast`, and checks its result.
    fn optimise(
        &self,
        invocation: &Invocation,
        spirv: Blob,
        options: optimise::LateOptions,
    ) -> Result<(Blob, Checked), Fallback> {
        let code = self.context.executor.run(Optimise { spirv, options }).map_err(|_| Fallback::Crash)??;
        let checked = self.check.run_strictly(invocation, &code).ok_or(Fallback::Rejected)?;
        Ok((code, checked))
    }
}

fn new_module(compiled: Compiled, checked: Checked, start: Instant) -> CachedModule {
    let Compiled { code, warnings, extra_inputs, .. } = compiled;
    CachedModule {
        code,
        checked,
        warnings,
        time: start.elapsed(),
        extra_inputs,
        original: None,
        fallback: None,
    }
}
