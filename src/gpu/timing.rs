//! Times a dispatch with timestamp queries.

use std::time::{Duration, Instant};

use ash::vk;
use gpu_allocator::MemoryLocation;
use serde::{Deserialize, Serialize};

use super::bound::{Bound, barrier};
use super::buffer::Buffer;
use super::device::Device;
use super::pipeline::Pipeline;
use super::{Dispatch, Refusal};

/// Dispatches take turns on copies of their buffers, until these outgrow any cache.
const ROTATED_BYTES: usize = 512 << 20;
const MOST_COPIES: usize = 64;
const WARM_UP: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_millis(250);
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
    /// From order statistics, which assume no distribution. There must be a sample.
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
pub(super) fn time(device: &Device, pipeline: &Pipeline, dispatch: &Dispatch) -> Result<Timed, Refusal> {
    device.check_dispatch(&pipeline.reflection, dispatch)?;
    if device.timestamp_bits == 0 {
        return Err(Refusal::Unsupported("the device's compute queue has no timestamps".into()));
    }
    let size: usize = dispatch.resources.iter().map(|resource| resource.size).sum();
    let count =
        ROTATED_BYTES.div_ceil(size.max(1)).min(if device.info.is_software { 4 } else { MOST_COPIES });
    let sets = pipeline.descriptor_sets(device, count)?;
    let copies: Vec<(Vec<Bound>, usize)> = sets
        .copies
        .iter()
        .map(|sets| {
            Bound::all(device, dispatch, sets, |resource| {
                if resource.is_texture() { resource.size } else { resource.start.len() }
            })
        })
        .collect::<Result<_, _>>()?;
    let mut staging = Buffer::new(device, copies[0].1, Default::default(), MemoryLocation::GpuToCpu, None)?;
    for Bound { resource, offset, .. } in &copies[0].0 {
        staging.mapped()?[*offset..][..resource.start.len()].copy_from_slice(&resource.start);
    }
    let (raw, source) = (&device.raw, staging.raw.handle);
    device.submit(|commands| {
        for (bound, _) in &copies {
            barrier(raw, commands, bound);
            bound.iter().for_each(|one| one.upload(raw, commands, source, one.resource.start.len()));
        }
    })?;

    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(2 * MOST_IN_A_BATCH as u32);
    // SAFETY: the queue has timestamps.
    let queries = device.own(unsafe { raw.create_query_pool(&info, None) }?, ash::Device::destroy_query_pool);
    let mut turns = copies.iter().zip(&sets.copies).cycle();
    let mut batch = |length: usize| -> Result<Vec<f64>, Refusal> {
        let mut stamps = vec![0u64; 2 * length];
        // SAFETY: the pool has two queries for each dispatch, and the submission has ended before they are read.
        unsafe {
            device.submit(|commands| {
                raw.cmd_reset_query_pool(commands, queries.handle, 0, 2 * length as u32);
                for (at, ((bound, _), sets)) in (0..length as u32).zip(turns.by_ref()) {
                    // What a kernel updates in place, such as a counter, starts afresh each time.
                    let mut updated = bound
                        .iter()
                        .filter(|one| one.resource.is_read_back && !one.resource.start.is_empty())
                        .peekable();
                    updated.peek().inspect(|_| barrier(raw, commands, &[]));
                    updated.for_each(|one| one.upload(raw, commands, source, one.resource.start.len()));
                    barrier(raw, commands, &[]);
                    raw.cmd_write_timestamp(
                        commands,
                        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                        queries.handle,
                        2 * at,
                    );
                    pipeline.record(raw, commands, sets, dispatch);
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
            || samples.len() >= FEWEST_SAMPLES && start.elapsed() > PATIENCE
        {
            return Ok(Timed {
                estimate,
                creation: pipeline.creation,
                registers: device.registers(pipeline.raw.handle),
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
