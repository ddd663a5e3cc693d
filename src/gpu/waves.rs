//! Chooses the wave size of a pipeline.

use ash::vk;

use super::Refusal;
use super::features::Features;
use super::pipeline::STAGE;
use crate::diagnostic::either_of;

impl Features {
    /// The size to ask the driver for, so that a group of `threads` runs at one of the `wanted` sizes.
    /// It is `None` if every size that the driver may choose will do.
    pub(super) fn required_wave_size(&self, wanted: &[u32], threads: u32) -> Result<Option<u32>, Refusal> {
        let (usual, range) = (self.subgroup_size, &self.subgroup_sizes);
        let mut possible: Vec<u32> = (0..u32::BITS).map(|power| 1 << power).collect();
        possible.retain(|size| {
            *size == usual || (range.min_subgroup_size..=range.max_subgroup_size).contains(size)
        });
        if wanted.is_empty() || possible.iter().all(|size| wanted.contains(size)) {
            return Ok(None);
        }
        let can_require = self.size_control.subgroup_size_control != vk::FALSE
            && range.required_subgroup_size_stages.contains(STAGE);
        let is_suitable = |size: &u32| {
            can_require
                && wanted.contains(size)
                && threads.div_ceil(*size) <= range.max_compute_workgroup_subgroups
        };
        let size = [usual].into_iter().chain(possible.iter().copied()).find(is_suitable);
        size.map(Some).ok_or_else(|| {
            let (wanted, possible) = (either_of(wanted), either_of(&possible));
            Refusal::Unsupported(format!(
                "it is for waves of {wanted} lanes, and the device's have {possible}"
            ))
        })
    }
}

#[cfg(test)]
#[test]
fn a_size_is_required_only_if_the_driver_could_choose_a_wrong_one() {
    let mut features = Features::default();
    features.subgroup_size = 64;
    features.size_control.subgroup_size_control = vk::TRUE;
    features.subgroup_sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default()
        .min_subgroup_size(32)
        .max_subgroup_size(64)
        .max_compute_workgroup_subgroups(16)
        .required_subgroup_size_stages(STAGE);
    let required =
        |features: &Features, wanted: &[u32], threads| features.required_wave_size(wanted, threads).ok();
    assert_eq!(required(&features, &[], 64), Some(None));
    assert_eq!(required(&features, &[8, 16, 32, 64], 64), Some(None));
    assert_eq!(required(&features, &[16, 32], 64), Some(Some(32)));
    assert_eq!(required(&features, &[64, 128], 64), Some(Some(64)));
    assert_eq!(required(&features, &[32], 1024), None);
    assert_eq!(required(&features, &[8], 64), None);
    features.size_control.subgroup_size_control = vk::FALSE;
    assert_eq!(required(&features, &[32], 64), None);
}
