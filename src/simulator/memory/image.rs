//! Where the texels of an image lie in its region.

use crate::gpu::TexelFormat;
use crate::manifest::case::Storage;
use crate::reflection::Scalar;
use crate::spirv::eval::{Operation, Primitive, decode_float, encode_float, low_bits, width};

/// An image whose size is made up has room for this many bits of x, y, z or layer, and level.
const MADE_UP_BITS: [u32; 4] = [26, 14, 11, 5];

/// The bytes of a made-up texel: four channels of up to 64 bits.
const MADE_UP_TEXEL: u64 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::simulator) struct Texel {
    pub(in crate::simulator) position: [i64; 3],
    /// A cube's faces count as layers.
    pub(in crate::simulator) layer: i64,
    /// The mip level, or the sample of a multisampled image.
    pub(in crate::simulator) level: i64,
}

/// The levels lie one after the other, and within a level the layers, the slices and the rows.
#[derive(Clone, Copy)]
pub(in crate::simulator) struct ImageShape {
    pub(in crate::simulator) extent: [u32; 3],
    pub(in crate::simulator) layers: u32,
    pub(in crate::simulator) levels: u32,
    /// A made-up image has none. It keeps what the shader writes as it is, and has texels beyond its extent too.
    pub(in crate::simulator) format: Option<TexelFormat>,
}

impl ImageShape {
    #[inline]
    pub(in crate::simulator) fn extent_at(&self, level: i64) -> [i64; 3] {
        let side = |axis: usize| (i64::from(self.extent[axis]) >> level.clamp(0, 32)).max(1);
        [side(0), side(1), side(2)]
    }

    fn texels_at(&self, level: i64) -> i64 {
        self.extent_at(level).iter().product::<i64>() * i64::from(self.layers)
    }

    /// The offset of a texel's first channel, if the image has the texel.
    #[inline(always)]
    pub(in crate::simulator) fn locate(
        &self,
        Texel { position: [x, y, z], layer, level }: Texel,
    ) -> Option<u64> {
        let within = |index: i64, length: i64| (0..length).contains(&index);
        let Some(format) = self.format else {
            let mut index = 0;
            for (coordinate, bits) in [x, y, z + layer, level].into_iter().zip(MADE_UP_BITS).rev() {
                index = within(coordinate, 1 << bits).then_some(index << bits | coordinate as u64)?;
            }
            return Some(index * MADE_UP_TEXEL);
        };
        let [width, height, depth] = self.extent_at(level);
        let is_in_layer = within(x, width) && within(y, height) && within(z, depth) && self.extent[0] != 0;
        if !(is_in_layer && within(layer, self.layers.into()) && within(level, self.levels.into())) {
            return None;
        }
        let earlier: i64 = (0..level).map(|earlier| self.texels_at(earlier)).sum();
        Some((earlier + ((layer * depth + z) * height + y) * width + x) as u64 * format.size() as u64)
    }

    /// The reverse of [`Self::locate`], with the channel that the offset falls in.
    pub(in crate::simulator) fn texel_at(&self, offset: u64) -> (Texel, u32) {
        let Some(format) = self.format else {
            let mut index = offset / MADE_UP_TEXEL;
            let [x, y, z, level] = MADE_UP_BITS.map(|bits| {
                let coordinate = index & low_bits(bits);
                index >>= bits;
                coordinate as i64
            });
            let (z, layer) = if self.extent[2] > 1 { (z, 0) } else { (0, z) };
            return (Texel { position: [x, y, z], layer, level }, (offset % MADE_UP_TEXEL / 8) as u32);
        };
        let (mut index, mut level) = ((offset / format.size() as u64) as i64, 0);
        while level + 1 < self.levels.into() && index >= self.texels_at(level) {
            (index, level) = (index - self.texels_at(level), level + 1);
        }
        let [width, height, depth] = self.extent_at(level);
        let position = [index % width, index / width % height, index / (width * height) % depth];
        let channel = offset % format.size() as u64 / format.storage.size() as u64;
        (Texel { position, layer: index / (width * height * depth), level }, channel as u32)
    }

    /// How one channel is kept, if the image has it. The shader sees it as a `seen`.
    #[inline]
    pub(in crate::simulator) fn channel(&self, index: u32, seen: Scalar) -> Option<Channel> {
        let Some(TexelFormat { storage, channels }) = self.format else {
            return Some(Channel { offset: u64::from(index) * 8, stored: seen, seen, is_normalised: false });
        };
        let stored = match storage {
            Storage::I8 => Scalar::I8,
            Storage::U8 | Storage::Unorm8 => Scalar::U8,
            Storage::I16 => Scalar::I16,
            Storage::U16 | Storage::Unorm16 => Scalar::U16,
            Storage::I32 => Scalar::I32,
            Storage::U32 => Scalar::U32,
            Storage::I64 => Scalar::I64,
            Storage::U64 => Scalar::U64,
            Storage::F16 => Scalar::F16,
            Storage::F32 => Scalar::F32,
            Storage::F64 => Scalar::F64,
        };
        let is_normalised = matches!(storage, Storage::Unorm8 | Storage::Unorm16);
        (index < channels).then_some(Channel {
            offset: u64::from(index * stored.size()),
            stored,
            seen,
            is_normalised,
        })
    }
}

#[derive(Clone, Copy)]
pub(in crate::simulator) struct Channel {
    /// From the start of the texel.
    pub(in crate::simulator) offset: u64,
    pub(in crate::simulator) stored: Scalar,
    seen: Scalar,
    is_normalised: bool,
}

impl Channel {
    /// Whether the shader sees the stored bits as they are.
    pub(in crate::simulator) fn is_plain(self) -> bool {
        self.stored.size() == self.seen.size() && self.stored.is_float() == self.seen.is_float()
    }

    pub(in crate::simulator) fn decode(self, bits: u64) -> u64 {
        if self.is_plain() {
            bits
        } else if self.is_normalised {
            encode_float(self.seen, bits as f64 / low_bits(width(self.stored)) as f64)
        } else {
            Operation::convert(self.stored, self.seen).apply(&[bits])
        }
    }

    /// A number that the channel cannot hold becomes the nearest that it can.
    pub(in crate::simulator) fn encode(self, mut bits: u64) -> u64 {
        let full = low_bits(width(self.stored));
        if self.is_plain() {
            return bits;
        } else if self.is_normalised {
            return (decode_float(self.seen, bits).clamp(0.0, 1.0) * full as f64).round_ties_even() as u64;
        } else if !self.seen.is_float() && self.stored.size() < self.seen.size() {
            let highest = full >> u32::from(self.stored.is_signed());
            bits = Operation::new(Primitive::Min, self.seen).apply(&[bits, highest]);
            if self.seen.is_signed() && self.stored.is_signed() {
                bits = Operation::new(Primitive::Max, self.seen)
                    .apply(&[bits, !highest & low_bits(width(self.seen))]);
            }
        }
        Operation::convert(self.seen, self.stored).apply(&[bits])
    }
}
