//! Finds what a module needs beyond the core of every target.

use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Module, WithSpan};

use super::lower::Lowered;
use super::refusal::{LEAVE_OUT, Unsupported, in_naga};
use super::{NagaShader, naga_errors};

const CORE: Capabilities = Capabilities::CUBE_ARRAY_TEXTURES
    .union(Capabilities::MULTISAMPLED_SHADING)
    .union(Capabilities::LINEAR_INTERPOLATION);

/// Each capability has its feature in WGSL, and what HLSL calls it.
const OPTIONAL: [(Capabilities, &str, &str); 22] = [
    (Capabilities::SHADER_FLOAT16, "shader-f16", "16-bit floats"),
    (Capabilities::CLIP_DISTANCES, "clip-distances", "`SV_ClipDistance`"),
    (Capabilities::PRIMITIVE_INDEX, "primitive-index", "`SV_PrimitiveID`"),
    (Capabilities::DUAL_SOURCE_BLENDING, "dual-source-blending", "dual-source blending"),
    (
        Capabilities::STORAGE_TEXTURE_16BIT_NORM_FORMATS,
        "texture-formats-tier1",
        "a 16-bit normalised storage texture",
    ),
    (Capabilities::SUBGROUP, "wgpu-subgroup", "wave intrinsics"),
    (Capabilities::SUBGROUP_VERTEX_STAGE, "wgpu-subgroup-vertex", "wave intrinsics in a vertex shader"),
    (Capabilities::FLOAT64, "wgpu-shader-f64", "`double`"),
    (Capabilities::SHADER_INT64, "wgpu-shader-int64", "64-bit integers"),
    (Capabilities::SHADER_INT16, "wgpu-shader-i16", "16-bit integers"),
    (Capabilities::SHADER_INT64_ATOMIC_ALL_OPS, "wgpu-shader-int64-atomic-all-ops", "64-bit atomics"),
    (Capabilities::TEXTURE_ATOMIC, "wgpu-texture-atomic", "an atomic on a texture"),
    (
        Capabilities::TEXTURE_AND_SAMPLER_BINDING_ARRAY,
        "wgpu-texture-binding-array",
        "an array of textures or samplers",
    ),
    (
        Capabilities::STORAGE_TEXTURE_BINDING_ARRAY,
        "wgpu-storage-resource-binding-array",
        "an array of storage textures",
    ),
    (
        Capabilities::TEXTURE_AND_SAMPLER_BINDING_ARRAY_NON_UNIFORM_INDEXING,
        "wgpu-sampled-texture-and-storage-buffer-array-non-uniform-indexing",
        "an array of textures or samplers",
    ),
    (
        Capabilities::STORAGE_TEXTURE_BINDING_ARRAY_NON_UNIFORM_INDEXING,
        "wgpu-storage-texture-array-non-uniform-indexing",
        "an array of storage textures",
    ),
    (
        Capabilities::EARLY_DEPTH_TEST,
        "wgpu-shader-early-depth-test",
        "`[earlydepthstencil]` or conservative depth",
    ),
    (Capabilities::MULTIVIEW, "wgpu-multiview", "`SV_ViewID`"),
    (Capabilities::SHADER_BARYCENTRICS, "wgpu-shader-barycentrics", "`SV_Barycentrics`"),
    (Capabilities::PER_VERTEX, "wgpu-shader-per-vertex", "`GetAttributeAtVertex`"),
    (Capabilities::MEMORY_DECORATION_COHERENT, "wgpu-memory-decoration-coherent", "`globallycoherent`"),
    (Capabilities::DRAW_INDEX, "wgpu-shader-draw-index", "the draw index"),
];

type Verdict = Result<ModuleInfo, Box<WithSpan<ValidationError>>>;

/// The outer error is a panic in naga's validator.
pub(super) fn validate(module: &Module, allowed: Capabilities) -> Result<Verdict, Unsupported> {
    in_naga(|| Validator::new(ValidationFlags::all(), CORE | allowed).validate(module))
}

/// naga does not tell what a module needs, so this finds the capabilities that it is not valid without.
pub(super) fn find_needs(
    module: &Module,
    lowered: &Lowered,
) -> Result<(ModuleInfo, Capabilities), Unsupported> {
    if let Ok(info) = validate(module, Capabilities::empty())? {
        return Ok((info, Capabilities::empty()));
    }
    let optional = OPTIONAL.map(|(capability, ..)| capability);
    let mut needs = optional.into_iter().collect();
    let info = validate(module, needs)?.map_err(|error| naga_errors::of_validator(&error, lowered))?;
    let mut suspects = vec![&optional[..]];
    while let Some(group) = suspects.pop() {
        let fewer = needs - group.iter().copied().collect();
        if validate(module, fewer)?.is_ok() {
            needs = fewer;
        } else if group.len() > 1 {
            suspects.extend(<[_; 2]>::from(group.split_at(group.len() / 2)));
        }
    }
    Ok((info, needs))
}

pub(super) fn wgsl_features(needs: Capabilities) -> impl Iterator<Item = &'static str> {
    OPTIONAL
        .into_iter()
        .filter(move |(capability, ..)| needs.contains(*capability))
        .map(|(_, feature, _)| feature)
}

/// Refuses a shader that needs more than a target supports.
pub(super) fn require(shader: &NagaShader, supported: Capabilities) -> Result<(), Unsupported> {
    let lacking = shader.needs - supported;
    let Some((capability, _, construct)) =
        OPTIONAL.into_iter().find(|(capability, ..)| lacking.contains(*capability))
    else {
        return Ok(());
    };
    let wide_or_narrow = Capabilities::FLOAT64
        | Capabilities::SHADER_FLOAT16
        | Capabilities::SHADER_INT16
        | Capabilities::SHADER_INT64;
    let help = if wide_or_narrow.contains(capability) {
        "use a 32-bit type, or give this shader `targets` of its own"
    } else {
        LEAVE_OUT
    };
    // Without the capability, the validator points at the first thing that needs it.
    let objection = validate(&shader.module, shader.needs - capability)?.err();
    Err(Unsupported::new(construct, help)
        .at(objection.and_then(|error| naga_errors::line_of(&error, &shader.lowered))))
}
