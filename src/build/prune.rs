//! The prune stage: cuts a preprocessed text down to what its entry point reaches.
//!
//! DXC compiles the pruned text, and its hash is the module's key. It has no lines, so it can show only that
//! DXC has nothing to report. Any message is taken from the original files.

use std::sync::Arc;

use memchr::memmem;

use super::context::Context;
use super::inputs::Inputs;
use super::outcome::Fault;
use super::preprocess::PreprocessedText;
use super::unreached::{PendingChecks, UnreachedCheck};
use super::{line_markers, optimise, unreached};
use crate::Digest;
use crate::dxc::{Backend, CLOCK_MACROS, CLOCK_MARKER, DxcError, Invocation, MACRO_MARKER};
use crate::hlsl::{Preserve, Units, has_empty_loop, words};
use crate::manifest::arguments::Effect;

/// What the later stages know of some jobs for which DXC gives the same module and the same messages.
pub(super) struct Group {
    pub(super) backend: Backend,
    /// The invocation of one job, which stands for all.
    pub(super) invocation: Invocation,
    pub(super) inputs: Arc<Inputs>,
    /// See [`PreprocessedText::exact_digest`].
    pub(super) exact: Digest,
    /// `None` if DXC may depend on more than the text.
    pub(super) pruned: Option<Pruned>,
    /// Bytes of text to compile, which are the best guess at how long that takes.
    pub(super) size: usize,
    /// Whether the text holds the date or the time.
    pub(super) reads_clock: bool,
    /// The options for the optimiser of `--opt fast`, if it is to be tried on the whole text.
    pub(super) own_optimiser: Option<crate::optimise::LateOptions>,
    /// Why DXC cannot go on with it.
    pub(super) fault: Option<Fault>,
}

pub(super) struct Pruned {
    /// It holds the pruned text, and names no source.
    pub(super) invocation: Invocation,
    /// The hash of `invocation`.
    pub(super) digest: Digest,
    /// `None` if the original files may give a message that no preprocessed text would.
    checks: Option<PendingChecks>,
}

impl Pruned {
    pub(super) fn text(&self) -> &str {
        self.invocation.text.as_deref().unwrap_or_default()
    }

    /// Whether the original files are known to give no message unless the pruned text gives one.
    pub(super) fn shows_all_messages(&self) -> bool {
        self.checks.as_ref().is_some_and(PendingChecks::are_silent)
    }
}

impl Group {
    /// The hash of all that the module depends on.
    pub(super) fn module_input(&self) -> Digest {
        self.pruned.as_ref().map_or(self.exact, |pruned| pruned.digest)
    }
}

/// Without a `check`, no pruned text is known to show all messages.
pub(super) fn run(
    context: &Context,
    preprocessed: PreprocessedText,
    exact: Digest,
    check: Option<&UnreachedCheck>,
) -> Result<Group, DxcError> {
    let PreprocessedText { backend, ref invocation, ref text, ref messages, .. } = preprocessed;
    let own_optimiser = optimise::uses_own_optimiser(context, backend, invocation)
        .then(|| optimise::own_options(invocation, text));
    let reads_clock = has_clock(text) || messages.iter().any(|message| has_clock(&message.text));
    // Each option of the optimiser makes it look at variables that no code uses.
    let drops_unused = own_optimiser.is_some_and(|options| options == Default::default());
    let preserve = match drops_unused && unreached::can_check_variables(invocation) {
        true => Preserve::Interface,
        false => Preserve::Bytes,
    };
    let pruned = match Code::of(&preprocessed) {
        Some(code) => prune(&preprocessed, &code, preserve, check)?,
        None => None,
    };
    let size = pruned.as_ref().map_or(text.len(), |pruned| pruned.text().len());
    let PreprocessedText { invocation, inputs, fault, .. } = preprocessed;
    Ok(Group { backend, invocation, inputs, exact, pruned, size, reads_clock, own_optimiser, fault })
}

fn prune(
    preprocessed: &PreprocessedText,
    code: &Code,
    preserve: Preserve,
    check: Option<&UnreachedCheck>,
) -> Result<Option<Pruned>, DxcError> {
    let original = &preprocessed.invocation;
    // Any function of a library may be an export, so it is left whole, as is a text that the scanner is unsure of.
    let units = if original.is_library() { None } else { Units::new(&code.text) };
    let reached = units.as_ref().map(|units| units.reach(&original.entry, preserve));
    let text = reached.as_ref().map_or_else(|| code.text.clone(), |reached| reached.text());
    if has_clock(&text) {
        return Ok(None);
    }
    let invocation = original.for_preprocessed(text);
    // The preprocessor keeps quiet about a new definition of these while it marks the clock.
    let mut built_in_macros = CLOCK_MACROS.iter().chain(&["__COUNTER__", "__FILE__", "__LINE__"]);
    let may_hide_messages = !preprocessed.messages.is_empty()
        || code.enables_warning
        || original.options.has(Effect::EnablesWarning)
        || built_in_macros.any(|name| preprocessed.may_define(name));
    let checks = match (check.filter(|_| !may_hide_messages), reached) {
        (None, _) => None,
        (Some(_), None) => Some(PendingChecks::default()),
        (Some(check), Some(reached)) => {
            Some(check.run(preprocessed.backend, &invocation, &reached, preserve)?)
        }
    };
    Ok(Some(Pruned { digest: Digest::of_value(&invocation), invocation, checks }))
}

fn has_clock(text: &str) -> bool {
    memmem::find(text.as_bytes(), CLOCK_MARKER.as_bytes()).is_some()
}

/// A preprocessed text without its line markers and blank lines, and mostly without its indentation.
struct Code {
    text: String,
    /// Whether a pragma switches a warning on.
    enables_warning: bool,
}

impl Code {
    /// `None` if DXC may compile the text otherwise than the files that it came from.
    fn of(preprocessed: &PreprocessedText) -> Option<Self> {
        let whole = &preprocessed.text;
        if !preprocessed.allows_shortcuts || would_expand_again(preprocessed) {
            return None;
        }
        let mut code = Self { text: String::with_capacity(whole.len()), enables_warning: false };
        // Whether DXC warns of a loop without a body depends on the indentation.
        let keeps_indentation = has_empty_loop(whole);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', whole.as_bytes()).chain([whole.len()]) {
            let line = &whole[std::mem::replace(&mut start, end + 1)..end];
            let trimmed = line.trim_ascii();
            match trimmed.as_bytes().first() {
                None => continue,
                Some(b'#') if line_markers::marker(line).is_some() => continue,
                Some(b'#') => {
                    let pragma: Vec<&str> = words(line.strip_prefix("#pragma")?).collect();
                    // The preprocessor leaves a macro in a pragma alone, and the compiler expands it.
                    if pragma.iter().any(|word| preprocessed.may_define(word)) {
                        return None;
                    }
                    code.enables_warning |=
                        matches!(pragma[..], [_, "diagnostic", "warning" | "error" | "fatal", ..]);
                }
                Some(_) => {}
            }
            match trimmed.strip_prefix(MACRO_MARKER).and_then(|rest| rest.split_once('"')) {
                Some((name, expansion)) => code.text.extend(["#define ", name, " ", expansion]),
                None if keeps_indentation => code.text += line.trim_ascii_end(),
                None => code.text += trimmed,
            }
            code.text.push('\n');
        }
        Some(code)
    }
}

/// Whether the text may hold one of DXC's own macros, which the sources have undefined.
fn would_expand_again(preprocessed: &PreprocessedText) -> bool {
    let text = &preprocessed.text;
    let starts = memmem::find_iter(text.as_bytes(), "__").filter(|&start| !text[..start].ends_with('_'));
    starts.filter_map(|start| words(&text[start..]).next()).any(|word| preprocessed.may_define(word))
}
