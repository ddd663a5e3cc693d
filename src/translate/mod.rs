//! From SPIR-V to WGSL, Metal and GLSL, through `lower` and naga.

mod capabilities;
mod fences;
mod glsl;
mod limits;
mod lower;
mod mend;
mod msl;
mod read;
mod wgsl;

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::Target;
use crate::target::Interface;
use lower::refuse;
pub(crate) use lower::{Hints, Unsupported};
use read::Shader;
#[cfg(feature = "validate")]
pub(crate) use wgsl::to_spirv as wgsl_to_spirv;

/// Raise it with any change to the output, since it is part of the cache's key.
pub(crate) const REVISION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Text {
    pub(crate) code: String,
    /// An [`Interface`] as JSON.
    pub(crate) interface: String,
}

/// One for each target that was asked for.
pub(crate) type Results = Vec<Result<Text, Unsupported>>;

pub(crate) fn translate(spirv: &[u32], hints: Hints, targets: &[Target]) -> Results {
    let shader = without_panic(|| Shader::read(spirv, hints));
    let write = |target: &Target| {
        let shader = shader.as_ref().map_err(Unsupported::clone)?;
        let (code, interface) = without_panic(|| match target {
            Target::Wgsl => wgsl::write(shader),
            Target::Msl => msl::write(shader),
            Target::Glsl => glsl::write(shader),
            Target::Dxil => refuse("SPIR-V"),
        })?;
        Ok(Text {
            code: [Target::TEXT_SIGNATURE, &code].concat(),
            interface: serde_json::to_string::<Interface>(&interface).expect("an interface serialises"),
        })
    };
    targets.iter().map(write).collect()
}

/// naga panics on some valid modules.
fn without_panic<T>(work: impl FnOnce() -> Result<T, Unsupported>) -> Result<T, Unsupported> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let said =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        refuse(format!("this module, on which naga panics: {}", said.unwrap_or_default()))
    })
}

/// For what naga refuses in its own words. The innermost causes say the most.
fn rejected(error: &(dyn std::error::Error + 'static)) -> Unsupported {
    let causes: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    // Numbers of expressions and types would keep apart permutations that fail alike.
    let text = causes.last().cloned().unwrap_or_default();
    let is_handle = |word: &&str| {
        word.starts_with('[') && word.trim_matches(|c: char| !c.is_alphanumeric()).parse::<u32>().is_ok()
    };
    let words: Vec<&str> = text.split_whitespace().filter(|word| !is_handle(word)).collect();
    Unsupported(format!("what naga rejects with \"{}\"", words.join(" ")))
}
