//! Samples images by Vulkan's rules: the level of detail, addressing, filtering, comparison and cubes.
//!
//! Weights are exact, where a GPU keeps about eight bits of them.

use super::cross_lane::derivative;
use super::texels::{View, signed};
use super::wave::Wave;
use super::{Dispatch, Halt};
use crate::manifest::case::{Address, Filter, Sampler};
use crate::reflection::{ImageDimension, Scalar};
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::address::Object;
use crate::simulator::memory::Texel;
use crate::simulator::step::{ImageAction, ImageStep, Register};
use crate::simulator::value::Value;
use crate::spirv::eval::{Operation, Primitive, decode_float, encode_float};

/// Where one lane samples.
#[derive(Clone, Copy)]
struct Lookup<'a> {
    view: &'a View,
    sampler: Sampler,
    /// From 0 to 1 across the layer, or across the face of a cube.
    position: [f64; 3],
    layer: i64,
    reference: Option<f64>,
}

impl Dispatch<'_, '_> {
    pub(super) fn sample(&mut self, wave: &Wave, step: &ImageStep, view: &View) -> Result<[Value; 4], Halt> {
        let object =
            Object(wave.registers.bits(step.sampler.ok_or(Malformed("a sampler is missing"))?, view.lane));
        let Some(sampler) = self.binding(object).sampler else {
            self.report_missing(wave, view.site, view.lane, object);
            return Ok(Default::default());
        };
        if step.reference.is_some() && self.settings.made_up.is_none() {
            return Err(Unsupported("a way for a case to give a comparison sampler".into()).into());
        }
        let float =
            |register: &Register| decode_float(Scalar::F32, wave.registers.bits(*register, view.lane));
        let coordinates: [f64; 4] = std::array::from_fn(|axis| step.coordinates.get(axis).map_or(0.0, float));
        let is_cube = view.ty.dimension == ImageDimension::Cube;
        let (axes, faces) = if is_cube { (3, 6) } else { (view.ty.axes(), 1) };
        let direction = [coordinates[0], coordinates[1], coordinates[2]];
        let (face, position) = if is_cube { cube_face(direction) } else { (0, direction) };
        let mut layer = face;
        if view.ty.arrayed {
            let last = (i64::from(view.shape.layers) / faces - 1).max(0);
            layer += (coordinates[axes].round_ties_even() as i64).clamp(0, last) * faces;
        }
        let lookup =
            &Lookup { view, sampler, position, layer, reference: step.reference.as_ref().map(float) };

        let mut results = if let ImageAction::Gather { channel } = step.action {
            self.gather(wave, step, lookup, channel)
        } else {
            let wanted = match step.level {
                Some(level) => float(&level),
                None => f64::from(
                    level_of_detail(wave, step, view, direction, axes)
                        + step.bias.as_ref().map_or(0.0, float) as f32,
                ),
            };
            let level = wanted
                .max(step.min_level.as_ref().map_or(0.0, float))
                .max(0.0)
                .min(f64::from(view.shape.levels - 1));
            match step.action {
                ImageAction::QueryLod => {
                    [level, wanted, 0.0, 0.0].map(|lod| Value::defined(encode_float(step.scalar, lod)))
                }
                _ => self.filter(wave, step, lookup, level),
            }
        };
        // No coordinate can lead a sampler astray, so an undefined one counts only through the result.
        let used = &step.coordinates[..step.coordinates.len().min(axes + usize::from(view.ty.arrayed))];
        for register in
            used.iter().chain(&step.level).chain(&step.bias).chain(&step.reference).chain(&step.offsets)
        {
            let operand = wave.registers.get(*register, view.lane);
            if !operand.is_defined() {
                results = results.map(|result| result.depending_on(operand));
            }
        }
        Ok(results)
    }

    fn gather(&mut self, wave: &Wave, step: &ImageStep, lookup: &Lookup, channel: u32) -> [Value; 4] {
        let (corner, _) = lookup.footprint(0, Filter::Linear);
        std::array::from_fn(|index| {
            // With four offsets, each picks the first corner of a square of its own.
            let (within, offsets) = match step.offsets.len() {
                8 => ([0, 0], &step.offsets[2 * index..][..2]),
                _ => ([[0, 1], [1, 1], [1, 0], [0, 0]][index], &step.offsets[..]),
            };
            let position =
                shifted(wave, lookup.view.lane, [corner[0] + within[0], corner[1] + within[1], 0], offsets);
            self.tap(wave, lookup, lookup.address(position, 0), channel, step.scalar)
        })
    }

    fn filter(&mut self, wave: &Wave, step: &ImageStep, lookup: &Lookup, level: f64) -> [Value; 4] {
        let (lane, channels) = (lookup.view.lane, step.data.len().min(4));
        let mut results = [Value::defined(0); 4];
        if lookup.sampler.filter == Filter::Nearest || !step.scalar.is_float() {
            let level = (level + 0.5).ceil() as i64 - 1;
            let position = shifted(wave, lane, lookup.footprint(level, Filter::Nearest).0, &step.offsets);
            let offset = lookup.address(position, level);
            for (channel, result) in (0..).zip(&mut results[..channels]) {
                *result = self.tap(wave, lookup, offset, channel, step.scalar);
            }
            return results;
        }
        let mut sums = [0.0; 4];
        let (finer, towards_coarser) = (level as i64, level - (level as i64) as f64);
        for (level, share) in [(finer, 1.0 - towards_coarser), (finer + 1, towards_coarser)] {
            if share == 0.0 {
                continue;
            }
            let (corner, fractions) = lookup.footprint(level, Filter::Linear);
            let corner = shifted(wave, lane, corner, &step.offsets);
            for tap in 0..1 << lookup.view.ty.axes() {
                let (mut position, mut weight) = (corner, share);
                for axis in 0..lookup.view.ty.axes() {
                    position[axis] += tap >> axis & 1;
                    weight *= if tap >> axis & 1 == 1 { fractions[axis] } else { 1.0 - fractions[axis] };
                }
                if weight == 0.0 {
                    continue;
                }
                let offset = lookup.address(position, level);
                if let (Some(offset), None) = (offset, lookup.reference)
                    && let Some(texel) = self.memory.regions[lookup.view.region].unwatched_floats(offset)
                {
                    sums = std::array::from_fn(|channel| sums[channel] + weight * f64::from(texel[channel]));
                    continue;
                }
                for channel in 0..channels {
                    let value = self.tap(wave, lookup, offset, channel as u32, step.scalar);
                    sums[channel] += weight * decode_float(step.scalar, value.bits);
                    results[channel] = results[channel].depending_on(value);
                }
            }
        }
        std::array::from_fn(|channel| Value {
            bits: encode_float(step.scalar, sums[channel]),
            ..results[channel]
        })
    }

    /// One channel of one texel, after any comparison. The comparison is "less or equal", as for a shadow map.
    #[inline]
    fn tap(
        &mut self,
        wave: &Wave,
        lookup: &Lookup,
        offset: Option<u64>,
        channel: u32,
        scalar: Scalar,
    ) -> Value {
        let value = self.read_channel(wave, lookup.view, offset, channel, scalar);
        let Some(reference) = lookup.reference else { return value };
        let passes = reference <= decode_float(scalar, value.bits);
        Value::defined(encode_float(scalar, u8::from(passes).into())).depending_on(value)
    }
}

impl Lookup<'_> {
    /// The first texel that a filter reads, and how far the position lies towards the next.
    #[inline(always)]
    fn footprint(&self, level: i64, filter: Filter) -> ([i64; 3], [f64; 3]) {
        let (extent, mut corner, mut fractions) = (self.view.shape.extent_at(level), [0; 3], [0.0; 3]);
        for axis in 0..self.view.ty.axes() {
            let scaled =
                self.position[axis] * extent[axis] as f64 - if filter == Filter::Linear { 0.5 } else { 0.0 };
            // A GPU takes NaN for 0, and its fixed-point coordinates saturate.
            let scaled = if scaled.is_nan() { 0.0 } else { scaled.clamp(-1e12, 1e12) };
            corner[axis] = scaled as i64 - i64::from(scaled < (scaled as i64) as f64);
            fractions[axis] = scaled - corner[axis] as f64;
        }
        (corner, fractions)
    }

    /// The offset of the texel that stands for this position. The border has none.
    #[inline(always)]
    fn address(&self, mut position: [i64; 3], level: i64) -> Option<u64> {
        let (extent, mut layer) = (self.view.shape.extent_at(level), self.layer);
        let is_inside = position.iter().zip(&extent).all(|(index, size)| (*index as u64) < *size as u64);
        if !is_inside && self.view.ty.dimension == ImageDimension::Cube {
            // A texel beyond the face's edge is the one of the next face that lies in its direction.
            let centre = [0, 1].map(|axis| (position[axis] as f64 + 0.5) / extent[axis] as f64);
            let (face, across) = cube_face(cube_direction(layer % 6, centre));
            layer += face - layer % 6;
            position = std::array::from_fn(|axis| {
                ((across[axis] * extent[axis] as f64) as i64).clamp(0, extent[axis] - 1)
            });
        } else if !is_inside {
            for (index, size) in position.iter_mut().zip(extent) {
                *index = match self.sampler.address {
                    Address::Clamp => (*index).clamp(0, size - 1),
                    Address::Repeat => index.rem_euclid(size),
                    Address::Mirror => index.rem_euclid(2 * size).min((-1 - *index).rem_euclid(2 * size)),
                    Address::Border => (0..size).contains(index).then_some(*index)?,
                };
            }
        }
        self.view.shape.locate(Texel { position, layer, level })
    }
}

fn shifted(wave: &Wave, lane: usize, mut position: [i64; 3], offsets: &[Register]) -> [i64; 3] {
    for (index, &offset) in position.iter_mut().zip(offsets) {
        *index += signed(wave, offset, lane);
    }
    position
}

/// The base-2 logarithm of the texels that a step of one pixel crosses.
fn level_of_detail(wave: &Wave, step: &ImageStep, view: &View, direction: [f64; 3], axes: usize) -> f32 {
    let subtract = Operation::new(Primitive::Subtract, Scalar::F32);
    let mut longest = 0f64;
    for screen_axis in 0..2 {
        let mut slope = [0.0; 3];
        for (axis, &coordinate) in step.coordinates.iter().enumerate().take(axes) {
            let bits = match step.gradients.get(screen_axis * axes + axis) {
                Some(&given) => wave.registers.bits(given, view.lane),
                None => derivative(wave, coordinate, view.lane, subtract, screen_axis as u32, true).bits,
            };
            slope[axis] = decode_float(Scalar::F32, bits);
        }
        if view.ty.dimension == ImageDimension::Cube {
            let (face, _) = cube_face(direction);
            let ([s, t, major], [ds, dt, dmajor]) = (on_face(face, direction), on_face(face, slope));
            slope = [ds * major - s * dmajor, dt * major - t * dmajor, 0.0]
                .map(|change| change / (2.0 * major * major));
        }
        let texels = (0..3).map(|axis| (slope[axis] * f64::from(view.shape.extent[axis])).powi(2));
        longest = longest.max(texels.sum());
    }
    0.5 * libm::log2(longest) as f32
}

/// For each face of a cube, the axis and the sign of its s, its t and its normal.
const FACES: [[(usize, f64); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

fn on_face(face: i64, vector: [f64; 3]) -> [f64; 3] {
    FACES[face as usize].map(|(axis, sign)| sign * vector[axis])
}

/// The face that a direction meets, and where.
fn cube_face(direction: [f64; 3]) -> (i64, [f64; 3]) {
    let [x, y, z] = direction.map(f64::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    let face = 2 * axis as i64 + i64::from(direction[axis] < 0.0);
    let [s, t, major] = on_face(face, direction);
    (face, [0.5 * s / major + 0.5, 0.5 * t / major + 0.5, 0.0])
}

fn cube_direction(face: i64, [s, t]: [f64; 2]) -> [f64; 3] {
    let mut direction = [0.0; 3];
    for ((axis, sign), value) in FACES[face as usize].into_iter().zip([2.0 * s - 1.0, 2.0 * t - 1.0, 1.0]) {
        direction[axis] = sign * value;
    }
    direction
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from Vulkan's table of cube faces.
    #[test]
    fn a_direction_meets_the_face_that_vulkan_names() {
        for (direction, face, [s, t]) in [
            ([1.0, 0.5, -0.25], 0, [0.625, 0.25]),
            ([-1.0, 0.5, -0.25], 1, [0.375, 0.25]),
            ([0.5, 1.0, -0.25], 2, [0.75, 0.375]),
            ([0.5, -1.0, -0.25], 3, [0.75, 0.625]),
            ([0.5, -0.25, 1.0], 4, [0.75, 0.625]),
            ([0.5, -0.25, -1.0], 5, [0.25, 0.625]),
        ] {
            assert_eq!(cube_face(direction), (face, [s, t, 0.0]));
            assert_eq!(cube_direction(face, [s, t]), direction);
        }
    }
}
