//! Translates SPIR-V to WGSL, Metal and GLSL.
//!
//! `lower` rewrites a module until naga reads it correctly, `read` takes it into naga, and `repair` finishes the
//! job there. Then each target has a file that writes its text and its interface.

mod bisect;
mod capabilities;
mod fences;
mod glsl;
mod limits;
mod locate;
mod lower;
mod msl;
mod naga_errors;
mod naga_ir;
mod read;
mod refusal;
mod repair;
mod wgsl;

use serde::{Deserialize, Serialize};

use crate::Target;
pub(crate) use lower::Hints;
use read::NagaShader;
pub(crate) use refusal::Unsupported;
use refusal::{in_hlslkit, refuse};
#[cfg(feature = "validate")]
pub(crate) use wgsl::to_spirv as wgsl_to_spirv;

/// A module in one target's language.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Text {
    pub(crate) code: String,
    /// An [`Interface`](crate::target::Interface) as JSON.
    pub(crate) interface: String,
}

/// One for each target that was asked for.
pub(crate) type Results = Vec<Result<Text, Unsupported>>;

/// A refusal has its source line if the module was compiled with `-fspv-debug=line`.
pub(crate) fn translate(spirv: &[u32], hints: Hints, targets: &[Target]) -> Results {
    match in_hlslkit(|| NagaShader::read(spirv, hints)) {
        Ok(shader) => targets.iter().map(|target| in_hlslkit(|| write(&shader, *target))).collect(),
        Err(refusal) => vec![Err(refusal); targets.len()],
    }
}

fn write(shader: &NagaShader, target: Target) -> Result<Text, Unsupported> {
    let (code, interface) = match target {
        Target::Wgsl => wgsl::write(shader)?,
        Target::Msl => msl::write(shader)?,
        Target::Glsl => glsl::write(shader)?,
        Target::Dxil => return refuse("SPIR-V", "DXIL is compiled from the source"),
    };
    Ok(Text {
        code: [Target::TEXT_SIGNATURE, &code].concat(),
        interface: serde_json::to_string(&interface).expect("an interface serialises"),
    })
}
