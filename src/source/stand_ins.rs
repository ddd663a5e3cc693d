//! The headers that `/Engine` holds when no mounted folder has the file.

pub(super) const STAND_INS: &[(&str, &str)] =
    &[("Public/Platform.ush", include_str!("../../hlsl/engine/Public/Platform.ush"))];
