//! Times the passes of a case with timestamp queries.

use std::rc::Rc;
use std::time::{Duration, Instant};

use ash::vk;
use serde::{Deserialize, Serialize};

use super::buffer::DeviceBuffer;
use super::device::Device;
use super::pass::{create_passes, record_passes};
use super::pipeline::ComputePipeline;
use super::resource::{DeviceResource, barrier, create_resources};
use super::{BoundCase, BoundResource, Refusal, ResourceKind};

/// Dispatches take turns on copies of their buffers, until these outgrow any cache.
const ROTATED_BYTES: usize = 512 << 20;
const MOST_COPIES: usize = 64;
const WARM_UP: Duration = Duration::from_millis(10);
const LONGEST_SAMPLING: Duration = Duration::from_millis(250);
const FEWEST_SAMPLES: usize = 8;
const STABLE_SAMPLES: usize = 32;
/// The interval's half-width, as a share of the median, at which measuring stops.
const STABLE: f64 = 0.003;
const MOST_IN_A_BATCH: usize = 64;

/// A median, and the interval that holds the true one 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Estimate {
    pub median_ns: f64,
    pub low_ns: f64,
    pub high_ns: f64,
    pub samples: usize,
}

impl Estimate {
    /// The interval comes from order statistics, which assume no distribution. There must be a sample.
    fn of(samples: &mut [f64]) -> Self {
        samples.sort_by(f64::total_cmp);
        let (count, last) = (samples.len(), samples.len() - 1);
        let outside = ((count as f64 - 1.96 * (count as f64).sqrt()) / 2.0).round().max(1.0) as usize - 1;
        Self {
            median_ns: (samples[last / 2] + samples[count / 2]) / 2.0,
            low_ns: samples[outside],
            high_ns: samples[last - outside],
            samples: count,
        }
    }

    /// Half the interval's width, as a share of the median.
    pub fn spread(&self) -> f64 {
        (self.high_ns - self.low_ns).abs() / 2.0 / self.median_ns.max(1.0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Timed {
    pub(crate) estimate: Estimate,
    pub(crate) creation: Duration,
    pub(crate) registers: Option<u64>,
}

/// A resource's `start` is repeated to fill it.
pub(super) fn time(
    device: &Device,
    case: &BoundCase,
    pipelines: &[Rc<ComputePipeline>],
) -> Result<Timed, Refusal> {
    if device.timestamp_bits == 0 {
        return Err(Refusal::Unsupported("the device's compute queue has no timestamps".into()));
    }
    let most_copies = if device.info.is_software { 4 } else { MOST_COPIES };
    let room = |resource: &BoundResource| match resource.kind {
        ResourceKind::Texture(_) => resource.size,
        _ => resource.start.len(),
    };
    let (mut copies, mut staged_bytes) = (Vec::new(), 0);
    for _ in 0..ROTATED_BYTES.div_ceil(case.size().max(1)).min(most_copies) {
        let resources;
        (resources, staged_bytes) = create_resources(device, case, room)?;
        copies.push((create_passes(device, case, pipelines, &resources)?, resources));
    }
    let mut staging = DeviceBuffer::staging(device, staged_bytes)?;
    for DeviceResource { bound, offset, .. } in &copies[0].1 {
        staging.mapped()?[*offset..][..bound.start.len()].copy_from_slice(&bound.start);
    }
    let (raw, source) = (&device.raw, staging.raw.handle);
    device.submit(|commands| {
        for (_, resources) in &copies {
            barrier(raw, commands, resources);
            for resource in resources {
                resource.upload(raw, commands, source, resource.bound.start.len());
            }
        }
    })?;

    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(2 * MOST_IN_A_BATCH as u32);
    // SAFETY: the queue has timestamps.
    let queries = device.own(unsafe { raw.create_query_pool(&info, None) }?, ash::Device::destroy_query_pool);
    let mut turns = copies.iter().cycle();
    let mut batch = |length: usize| -> Result<Vec<f64>, Refusal> {
        let mut stamps = vec![0u64; 2 * length];
        // SAFETY: the pool has two queries for each dispatch, and the submission has ended before they are read.
        unsafe {
            device.submit(|commands| {
                raw.cmd_reset_query_pool(commands, queries.handle, 0, 2 * length as u32);
                for (at, (passes, resources)) in (0..length as u32).zip(turns.by_ref()) {
                    // What a kernel updates in place, such as a counter, starts afresh each time.
                    for resource in resources {
                        if resource.bound.is_read_back && !resource.bound.start.is_empty() {
                            barrier(raw, commands, &[]);
                            resource.upload(raw, commands, source, resource.bound.start.len());
                        }
                    }
                    barrier(raw, commands, &[]);
                    raw.cmd_write_timestamp(
                        commands,
                        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                        queries.handle,
                        2 * at,
                    );
                    record_passes(raw, commands, passes);
                    raw.cmd_write_timestamp(
                        commands,
                        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                        queries.handle,
                        2 * at + 1,
                    );
                }
            })?;
            raw.get_query_pool_results(
                queries.handle,
                0,
                &mut stamps,
                vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
            )?;
        }
        let valid = u64::MAX >> (64 - device.timestamp_bits.min(64));
        Ok(stamps
            .chunks(2)
            .map(|pair| {
                (pair[1].wrapping_sub(pair[0]) & valid) as f64 * f64::from(device.limits.timestamp_period)
            })
            .collect())
    };

    // Some drivers compile on first use.
    batch(1)?;
    let length =
        ((WARM_UP.as_nanos() as f64 / 2.0 / batch(1)?[0].max(1.0)) as usize).clamp(1, MOST_IN_A_BATCH);
    let start = Instant::now();
    while start.elapsed() < WARM_UP {
        batch(length)?;
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    loop {
        samples.extend(batch(length)?);
        let estimate = Estimate::of(&mut samples);
        if samples.len() >= STABLE_SAMPLES && estimate.spread() <= STABLE
            || samples.len() >= FEWEST_SAMPLES && start.elapsed() > LONGEST_SAMPLING
        {
            return Ok(Timed {
                estimate,
                creation: pipelines.iter().map(|pipeline| pipeline.creation).sum(),
                registers: pipelines
                    .iter()
                    .filter_map(|pipeline| device.registers(pipeline.raw.handle))
                    .max(),
            });
        }
    }
}

#[cfg(test)]
#[test]
fn the_interval_of_100_samples_runs_from_the_40th_to_the_61st() {
    let estimate = Estimate::of(&mut (1..=100).rev().map(f64::from).collect::<Vec<_>>());
    assert_eq!(estimate, Estimate { median_ns: 50.5, low_ns: 40.0, high_ns: 61.0, samples: 100 });
}
