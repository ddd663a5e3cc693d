//! Finds out whether DXC would report anything about the code that pruning leaves out.
//!
//! Each unit of it is checked once for each distinct text of it and of what it names. The cache keeps the
//! fingerprints of the units that have passed, in one entry for each profile and set of options.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHasher};

use super::context::Context;
use super::executor::Compile;
use super::inputs::Inputs;
use super::noisy_lines::NoisyLines;
use crate::dxc::{self, Backend, DxcError, Invocation, Step};
use crate::hlsl::{Fingerprint, Preserve, UnitSet};
use crate::process::contain;
use crate::{Digest, locked};

/// The entry point of a check.
const ENTRY: &str = "hlslkit_check";
/// An entry of the cache drops its oldest fingerprints beyond these.
const MAX_FINGERPRINTS: usize = 1 << 15;

/// Whether one run of DXC was silent, once it has ended.
type Silence = Arc<OnceLock<bool>>;

/// The runs of DXC that a text's unreached units depend on. Other threads may still be at some of them.
#[derive(Default)]
pub(super) struct PendingChecks(Vec<Silence>);

impl PendingChecks {
    /// It may wait, though never for a thread that waits itself.
    pub(super) fn are_silent(&self) -> bool {
        self.0.iter().all(|run| *run.wait())
    }
}

/// Dropping this ends a run that has no result yet, so that nothing waits for it after an error or a panic.
struct RunGuard(Silence);

impl Drop for RunGuard {
    fn drop(&mut self) {
        let _ = self.0.set(false);
    }
}

/// What is known of the units for one profile and set of options.
#[derive(Default)]
struct CheckedUnits {
    passed: IndexSet<Fingerprint, std::hash::BuildHasherDefault<FxHasher>>,
    has_grown: bool,
    in_progress: FxHashMap<Fingerprint, Silence>,
}

pub(super) struct UnreachedCheck<'a> {
    context: &'a Context<'a>,
    noisy_lines: &'a NoisyLines,
    /// By their keys in the cache.
    checked: Mutex<HashMap<Digest, Arc<Mutex<CheckedUnits>>>>,
}

/// DXC reports on variables when it generates their code, which it does only for a source with an entry point.
pub(super) fn can_check_variables(invocation: &Invocation) -> bool {
    entry_attributes(invocation).is_some()
}

/// What an empty entry point needs, for the stages that allow one.
fn entry_attributes(invocation: &Invocation) -> Option<&'static str> {
    match invocation.profile.split('_').next()? {
        "cs" => Some("[numthreads(1, 1, 1)]"),
        "ps" | "vs" => Some(""),
        _ => None,
    }
}

impl<'a> UnreachedCheck<'a> {
    pub(super) fn new(context: &'a Context<'a>, noisy_lines: &'a NoisyLines) -> Self {
        Self { context, noisy_lines, checked: Mutex::default() }
    }

    /// Checks the units outside `reached`, which `pruned` compiles, unless they have been or are being checked.
    pub(super) fn run(
        &self,
        backend: Backend,
        pruned: &Invocation,
        reached: &UnitSet,
        preserve: Preserve,
    ) -> Result<PendingChecks, DxcError> {
        let (units, unreached) = (reached.units(), reached.others());
        let mut pending = PendingChecks::default();
        if unreached.is_empty() {
            return Ok(pending);
        }
        let key = self.context.key("checked units", backend, &(&pruned.profile, &pruned.options, preserve));
        let (checked, fingerprints) = (self.load(key), units.fingerprints());
        let (own_run, mut own_units) = (RunGuard(Silence::default()), Vec::new());
        let mut known = locked(&checked);
        for unit in unreached {
            if known.passed.contains(&fingerprints[unit]) {
                continue;
            }
            let run = known.in_progress.entry(fingerprints[unit]).or_insert_with(|| {
                own_units.push(unit);
                own_run.0.clone()
            });
            if !pending.0.iter().any(|listed| Arc::ptr_eq(listed, run)) {
                pending.0.push(run.clone());
            }
        }
        drop(known);
        if own_units.is_empty() {
            return Ok(pending);
        }

        let needed = units.closure(own_units.clone());
        let text = needed.text();
        let is_silent = !self.noisy_lines.are_in(&text) && self.passes(pruned, text, preserve)?;
        let _ = own_run.0.set(is_silent);
        let mut known = locked(&checked);
        for unit in own_units {
            known.in_progress.remove(&fingerprints[unit]);
        }
        if is_silent {
            known.passed.extend(needed.members().map(|unit| fingerprints[unit]));
            known.has_grown = true;
        }
        Ok(pending)
    }

    fn load(&self, key: Digest) -> Arc<Mutex<CheckedUnits>> {
        let read = || {
            let bytes: serde_bytes::ByteBuf = self.context.store.local.get(key).unwrap_or_default();
            let passed = bytes.as_chunks().0.iter().copied().map(Fingerprint::from_le_bytes).collect();
            Arc::new(Mutex::new(CheckedUnits { passed, ..CheckedUnits::default() }))
        };
        locked(&self.checked).entry(key).or_insert_with(read).clone()
    }

    fn passes(&self, pruned: &Invocation, mut text: String, preserve: Preserve) -> Result<bool, DxcError> {
        let mut expected = Vec::new();
        match entry_attributes(pruned).filter(|_| preserve == Preserve::Interface) {
            Some(attributes) => text += &format!("{attributes} void {ENTRY}() {{}}\n"),
            // DXC analyses every function, and then stops since it misses the entry point.
            None => expected.push(dxc::missing_entry(ENTRY)),
        }
        let text: Arc<str> = text.into();
        let invocation = Invocation { entry: ENTRY.into(), text: Some(text.clone()), ..pruned.clone() };
        let action = Compile { step: Step::FrontEnd, invocation, inputs: Inputs::default() };
        let Ok((output, _)) = contain(self.context.executor.run(action))? else { return Ok(false) };
        if let Some(message) = output.messages.iter().find(|message| !expected.contains(message)) {
            self.noisy_lines.add(&text, message);
        }
        Ok(output.messages == expected)
    }

    /// Stores what has passed in this build. Of two builds at once, one may lose its additions.
    pub(super) fn save(&self) {
        for (&key, checked) in &*locked(&self.checked) {
            let CheckedUnits { passed, has_grown, .. } = &*locked(checked);
            if *has_grown {
                let newest = passed.iter().skip(passed.len().saturating_sub(MAX_FINGERPRINTS));
                let bytes: Vec<u8> = newest.flat_map(|fingerprint| fingerprint.to_le_bytes()).collect();
                // Storing a module reports a cache that cannot be written.
                let _ = self.context.store.local.put(key, &serde_bytes::ByteBuf::from(bytes));
            }
        }
    }
}
