//! Makes up inputs, so that a module can run without a case.
//!
//! A value depends only on the seed, the binding, the address and the type. So two modules see the same inputs,
//! whatever else each of them reads, and in whatever order.

use super::executable::ImageType;
use super::memory::{ImageShape, Texel};
use super::usage::Usage;
use crate::manifest::case::{Address, Filter, Sampler};
use crate::reflection::{ImageDimension, Scalar};
use crate::spirv::eval::{encode_float, low_bits, width};

/// The most variations that lie on top of each other.
const MAX_LAYERS: usize = 24;

/// A source of values for one place. [`MadeUp::at`] derives those of the places within it.
#[derive(Clone, Copy)]
pub(super) struct MadeUp {
    place: u64,
    /// The first supplies every place. Each later one takes over a share of them.
    layers: [Layer; MAX_LAYERS],
    layer_count: usize,
}

#[derive(Clone, Copy)]
struct Layer {
    seed: u16,
    /// Of 256 places, how many it supplies.
    share: u16,
}

/// What one seed's numbers are like. No one mix suits all code: an integer may be a count, which must be small
/// for a loop to end, or a size, a set of flags, or a packed float.
struct Mix {
    /// The range of the integers that are plain numbers.
    integers: [u64; 2],
    /// Of 16 integers, how many are instead random bits, and how many are the bits of a float.
    random_bits: u64,
    float_bits: u64,
    floats: [f64; 2],
}

pub(super) const MIX_COUNT: u16 = 13;

const MIXES: [Mix; MIX_COUNT as usize] = [
    Mix { integers: [1, 8], random_bits: 0, float_bits: 0, floats: [0.05, 1.0] },
    Mix { integers: [9, 40], random_bits: 0, float_bits: 0, floats: [0.1, 4.0] },
    Mix { integers: [0, 3], random_bits: 0, float_bits: 0, floats: [-1.0, 1.0] },
    Mix { integers: [1, 20], random_bits: 1, float_bits: 11, floats: [0.02, 0.6] },
    Mix { integers: [0, 12], random_bits: 4, float_bits: 4, floats: [-0.25, 1.25] },
    Mix { integers: [16, 100], random_bits: 0, float_bits: 0, floats: [0.002, 0.1] },
    Mix { integers: [2, 6], random_bits: 0, float_bits: 14, floats: [0.2, 0.9] },
    Mix { integers: [0, 70], random_bits: 1, float_bits: 1, floats: [-2.0, 40.0] },
    Mix { integers: [0, 1], random_bits: 0, float_bits: 0, floats: [-0.1, 0.1] },
    Mix { integers: [1, 4], random_bits: 12, float_bits: 0, floats: [0.7, 1.3] },
    Mix { integers: [200, 4000], random_bits: 0, float_bits: 0, floats: [20.0, 2000.0] },
    Mix { integers: [0, 2], random_bits: 0, float_bits: 0, floats: [0.0001, 0.004] },
    Mix { integers: [0, 0], random_bits: 2, float_bits: 0, floats: [-8.0, 8.0] },
];

/// The finaliser of SplitMix64.
pub(super) fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl MadeUp {
    pub(super) fn new(seed: u16) -> Self {
        Self { place: 0, layers: [Layer { seed, share: 256 }; MAX_LAYERS], layer_count: 1 }
    }

    /// The same values, except in some places. Inputs that reached rare code mostly still do after that.
    pub(super) fn varied(mut self, seed: u16) -> Self {
        self.layer_count = (self.layer_count + 1).min(MAX_LAYERS);
        self.layers[self.layer_count - 1] = Layer { seed, share: 4 << (scramble(seed.into()) % 6) };
        self
    }

    pub(super) fn at(self, key: u64) -> Self {
        Self { place: combine(self.place, key), ..self }
    }

    pub(super) fn draw(self) -> Draw {
        let supplies = |layer: &&Layer| {
            let factor = 0x9e37_79b9_7f4a_7c15u64.wrapping_mul(2 * u64::from(layer.seed) + 1);
            self.place.wrapping_mul(factor) >> 56 < layer.share.into()
        };
        let layer = self.layers[1..self.layer_count].iter().rfind(supplies).unwrap_or(&self.layers[0]);
        Draw {
            hash: combine(self.place, layer.seed.into()),
            mix: &MIXES[usize::from(layer.seed) % MIXES.len()],
        }
    }

    pub(super) fn place(self) -> u64 {
        self.place
    }

    /// A float texture is a smooth function of its coordinates, so that rounding in them changes little.
    pub(super) fn texel(self, (texel, channel): (Texel, u32), scalar: Scalar) -> u64 {
        let (Texel { position: [x, y, z], layer, level }, wave) = (texel, self.at(channel.into()).draw());
        if !scalar.is_float() {
            return wave.at((x ^ y << 26 ^ (z + layer) << 40 ^ level << 52) as u64).number(scalar);
        }
        // The phase is a fraction of 2^32, and it moves by 1/64 to 1/16 of a turn from texel to texel.
        let speed = |axis: u32| (1 << 26) + (wave.hash >> (8 * axis) & 0xff) as i64 * (3 << 18);
        let steps = x * speed(0) - y * speed(1) + (z + layer) * speed(2) + level * speed(3);
        let ramp = f64::from(((wave.hash >> 32) as i64 + steps) as i32).abs() / f64::from(1u32 << 31);
        encode_float(scalar, wave.float(ramp * ramp * (3.0 - 2.0 * ramp)))
    }

    pub(super) fn image_shape(self, image: ImageType) -> ImageShape {
        let [width, height, depth] =
            [0, 1, 2].map(|axis| 48 + 8 * self.at(u64::MAX - axis).draw().below(8) as u32);
        let (extent, faces) = match image.dimension {
            ImageDimension::D1 | ImageDimension::Buffer => ([width * 64, 1, 1], 1),
            ImageDimension::D3 => ([width, height, depth], 1),
            ImageDimension::Cube => ([width, width, 1], 6),
            ImageDimension::D2 | ImageDimension::Subpass => ([width, height, 1], 1),
        };
        ImageShape { extent, layers: faces * if image.arrayed { 8 } else { 1 }, levels: 6, format: None }
    }
}

/// It keeps a texture smooth, and does not make it flat beyond its edge.
pub(super) const MADE_UP_SAMPLER: Sampler = Sampler { filter: Filter::Linear, address: Address::Mirror };

fn combine(hash: u64, key: u64) -> u64 {
    scramble(hash.wrapping_add(key.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// The random bits of one place, and the kind of numbers to make of them.
#[derive(Clone, Copy)]
pub(super) struct Draw {
    hash: u64,
    mix: &'static Mix,
}

impl Draw {
    pub(super) fn at(self, key: u64) -> Self {
        Self { hash: combine(self.hash, key), ..self }
    }

    pub(super) fn below(self, limit: u64) -> u64 {
        (self.hash >> 8) % limit
    }

    /// A number from 0 up to 1.
    pub(super) fn fraction(self) -> f64 {
        (self.hash >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(super) fn float(self, fraction: f64) -> f64 {
        let [low, high] = self.mix.floats;
        low + (high - low) * fraction
    }

    pub(super) fn number(self, scalar: Scalar) -> u64 {
        let bits = match self.hash % 16 {
            _ if scalar.is_float() => encode_float(scalar, self.float(self.fraction())),
            choice if choice < self.mix.random_bits => scramble(self.hash),
            choice if choice < self.mix.random_bits + self.mix.float_bits => self.float_bits(Scalar::F32),
            _ => self.count(),
        };
        bits & low_bits(width(scalar))
    }

    pub(super) fn integer(self, usage: Usage, scalar: Scalar) -> u64 {
        let fields =
            |width: u64| (0..64 / width).fold(0, |bits, index| bits << width | self.at(index).count());
        let bits = match (usage, self.hash % 16) {
            (Usage::Float, 1..) => self.float_bits(Scalar::F32),
            (Usage::Halves, 1..) => self.float_bits(Scalar::F16),
            (Usage::Fields, 0..7) => scramble(self.hash),
            (Usage::Fields, 7..11) => fields(16),
            (Usage::Fields, 11..13) => fields(8),
            (Usage::Counts, 0..4) => fields(8),
            (Usage::Counts, _) => fields(16),
            (Usage::Mask, _) => 1 << self.below(32) | 1 << self.at(0).below(8),
            (Usage::Zero, _) => 0,
            (Usage::Number, 1..) => self.count(),
            _ => self.number(scalar),
        };
        bits & low_bits(width(scalar))
    }

    fn count(self) -> u64 {
        let [low, high] = self.mix.integers;
        low + self.below(high - low + 1)
    }

    /// Floats of this type, side by side. A `float`'s lower half is of a modest size as a half too.
    fn float_bits(self, scalar: Scalar) -> u64 {
        let float = |index, scalar| encode_float(scalar, self.float(self.at(index).fraction()));
        let upper = |index| float(index, scalar) << (32 - width(scalar)) & 0xffff_0000;
        (upper(3) | float(2, Scalar::F16)) << 32 | upper(1) | float(0, Scalar::F16)
    }
}
