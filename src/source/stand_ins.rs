//! The headers that `/Engine` holds when no mounted folder has the file.

use std::path::Path;

use super::Sources;
use crate::locked;

const PLATFORM: &str = "Public/Platform.ush";
const COMMON: &str = "Private/Common.ush";

pub(super) const STAND_INS: &[(&str, &str)] = &[
    (PLATFORM, include_str!("../../hlsl/engine/Public/Platform.ush")),
    (COMMON, include_str!("../../hlsl/engine/Private/Common.ush")),
    ("Private/ComputeShaderUtils.ush", include_str!("../../hlsl/engine/Private/ComputeShaderUtils.ush")),
];

/// The engine's uniform buffers, and the functions of `Common.ush` that read them.
const ENGINE_STATE: [&str; 21] = [
    "View",
    "ResolvedView",
    "ResolveView",
    "PrimaryView",
    "InstancedView",
    "ViewState",
    "Scene",
    "Primitive",
    "Material",
    "SceneTexturesStruct",
    "DrawRectangle",
    "DrawRectangleParameters",
    "ConvertFromDeviceZ",
    "ConvertToDeviceZ",
    "SvPositionToBufferUV",
    "SvPositionToViewportUV",
    "SvPositionToScreenPosition",
    "SvPositionToTranslatedWorld",
    "ViewportUVToBufferUV",
    "BufferUVToViewportUV",
    "ScreenPositionToBufferUV",
];

impl Sources {
    pub(crate) const MOUNT_AN_ENGINE: &str =
        "mount an engine's shaders with `--mount /Engine=ENGINE/Shaders` or in `[mounts]`";

    /// Advice on a name that DXC misses, if the stand-ins may be why.
    pub(crate) fn engine_help(&self, name: &str) -> Option<String> {
        let was_read = |header: &str| locked(&self.state).by_real_path.contains_key(Path::new(header));
        let reason = if ENGINE_STATE.contains(&name) && was_read(PLATFORM) {
            format!("`{name}` needs engine state, which hlslkit's stand-in headers do not model")
        } else if was_read(COMMON) {
            "if this name is Unreal's, the stand-in for Common.ush lacks it".into()
        } else {
            return None;
        };
        Some(format!("{reason}: {}", Self::MOUNT_AN_ENGINE))
    }
}
