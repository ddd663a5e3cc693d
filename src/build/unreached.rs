//! Finds out whether DXC would report anything about the code that pruning leaves out.
//!
//! Each unit of it is checked once for each distinct text of it and of what it names. The cache keeps the
//! fingerprints of the units that have passed, in one entry for each profile and set of options.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use rustc_hash::FxHasher;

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

#[derive(Default)]
struct Passed {
    fingerprints: IndexSet<Fingerprint, std::hash::BuildHasherDefault<FxHasher>>,
    has_grown: bool,
}

pub(super) struct UnreachedCheck<'a> {
    context: &'a Context<'a>,
    noisy_lines: &'a NoisyLines,
    /// By their keys in the cache.
    passed: Mutex<HashMap<Digest, Arc<Mutex<Passed>>>>,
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
        Self { context, noisy_lines, passed: Mutex::default() }
    }

    /// Whether DXC is known to report nothing about the units outside `reached`, which `pruned` compiles.
    pub(super) fn is_silent(
        &self,
        backend: Backend,
        pruned: &Invocation,
        reached: &UnitSet,
        preserve: Preserve,
    ) -> Result<bool, DxcError> {
        let (units, mut unchecked) = (reached.units(), reached.others());
        if unchecked.is_empty() {
            return Ok(true);
        }
        let key = self.context.key("checked units", backend, &(&pruned.profile, &pruned.options, preserve));
        let (passed, fingerprints) = (self.load(key), units.fingerprints());
        {
            let passed = locked(&passed);
            unchecked.retain(|&unit| !passed.fingerprints.contains(&fingerprints[unit]));
        }
        if unchecked.is_empty() {
            return Ok(true);
        }
        let checked = units.closure(unchecked);
        let text = checked.text();
        if self.noisy_lines.are_in(&text) || !self.passes(pruned, text, preserve)? {
            return Ok(false);
        }
        let mut passed = locked(&passed);
        passed.fingerprints.extend(checked.members().map(|unit| fingerprints[unit]));
        passed.has_grown = true;
        Ok(true)
    }

    fn load(&self, key: Digest) -> Arc<Mutex<Passed>> {
        let read = || {
            let bytes: serde_bytes::ByteBuf = self.context.store.local.get(key).unwrap_or_default();
            let fingerprints = bytes.as_chunks().0.iter().copied().map(Fingerprint::from_le_bytes).collect();
            Arc::new(Mutex::new(Passed { fingerprints, has_grown: false }))
        };
        locked(&self.passed).entry(key).or_insert_with(read).clone()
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
        for (&key, passed) in &*locked(&self.passed) {
            let Passed { fingerprints, has_grown } = &*locked(passed);
            if *has_grown {
                let newest = fingerprints.iter().skip(fingerprints.len().saturating_sub(MAX_FINGERPRINTS));
                let bytes: Vec<u8> = newest.flat_map(|fingerprint| fingerprint.to_le_bytes()).collect();
                // Storing a module reports a cache that cannot be written.
                let _ = self.context.store.local.put(key, &serde_bytes::ByteBuf::from(bytes));
            }
        }
    }
}
