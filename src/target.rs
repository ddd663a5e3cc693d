//! What a permutation can be compiled to, beside SPIR-V.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A language or byte code beside SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// For wgpu and WebGPU.
    Wgsl,
    /// The Metal Shading Language.
    Msl,
    /// For OpenGL.
    Glsl,
    /// For Direct3D 12.
    Dxil,
}

impl Target {
    /// As the manifest spells it, and as its files end.
    pub fn name(self) -> &'static str {
        ["wgsl", "msl", "glsl", "dxil"][self as usize]
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["WGSL", "Metal", "GLSL", "DXIL"][*self as usize])
    }
}
