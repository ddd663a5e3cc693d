//! Says why a module cannot be translated, and what helps.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::spirv::SpirvError;
use crate::spirv::lines::SourceLine;

/// The help for a construct that has no substitute.
pub(super) const LEAVE_OUT: &str = "give this shader `targets` of its own, without the ones that lack it";
/// The help for what naga cannot do, though the target can.
pub(super) const REPHRASE: &str = "write this in another way, or give this shader `targets` of its own";

/// Something that a module uses and a target lacks.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[error("{construct}; {help}")]
pub(crate) struct Unsupported {
    /// A noun phrase, to follow "cannot translate to WGSL: ".
    pub(crate) construct: String,
    /// What the author can do about it.
    pub(crate) help: Cow<'static, str>,
    /// It is known only if the module has `OpLine`s.
    pub(crate) line: Option<SourceLine>,
}

impl Unsupported {
    pub(super) fn new(construct: impl Into<String>, help: &'static str) -> Self {
        Self { construct: construct.into(), help: help.into(), line: None }
    }

    /// Sets the line, unless one is known already.
    pub(super) fn at(self, line: Option<SourceLine>) -> Self {
        Self { line: self.line.or(line), ..self }
    }

    /// What naga refuses in its own words. The innermost cause says the most.
    pub(super) fn from_naga(mut error: &(dyn std::error::Error + 'static)) -> Self {
        while let Some(cause) = error.source() {
            error = cause;
        }
        // The numbers of expressions and types would keep apart permutations that fail alike.
        let is_handle = |word: &&str| {
            word.starts_with('[') && word.trim_matches(|c: char| !c.is_alphanumeric()).parse::<u32>().is_ok()
        };
        let text = error.to_string();
        let words: Vec<&str> = text.split_whitespace().filter(|word| !is_handle(word)).collect();
        Self::new(format!("what naga rejects with \"{}\"", words.join(" ")), REPHRASE)
    }
}

impl From<SpirvError> for Unsupported {
    fn from(error: SpirvError) -> Self {
        Self::new(format!("this module, as {error}"), "give this shader `targets` of its own")
    }
}

pub(super) fn refuse<T>(construct: impl Into<String>, help: &'static str) -> Result<T, Unsupported> {
    Err(Unsupported::new(construct, help))
}

/// Calls into naga, which panics on some valid modules. `work` must hold no logic of ours.
pub(super) fn in_naga<T>(work: impl FnOnce() -> T) -> Result<T, Unsupported> {
    catch_panic(work)
        .or_else(|message| refuse(format!("code on which naga panics with \"{message}\""), REPHRASE))
}

/// Reports any panic that [`in_naga`] has not caught as our own fault.
pub(super) fn in_hlslkit<T>(work: impl FnOnce() -> Result<T, Unsupported>) -> Result<T, Unsupported> {
    catch_panic(work).unwrap_or_else(|message| {
        let construct = format!("this module, on which hlslkit panics with \"{message}\"");
        refuse(construct, "this is a bug in hlslkit, so please report it with the shader")
    })
}

fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default().into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_blamed_on_the_code_that_it_happens_in() {
        let theirs = in_hlslkit(|| in_naga(|| panic!("number {}", 1))).unwrap_err();
        assert_eq!(theirs.construct, "code on which naga panics with \"number 1\"");
        let ours = in_hlslkit::<()>(|| panic!("after naga gave {}", in_naga(|| 2)?)).unwrap_err();
        assert_eq!(
            ours.to_string(),
            "this module, on which hlslkit panics with \"after naga gave 2\"; \
             this is a bug in hlslkit, so please report it with the shader"
        );
    }
}
