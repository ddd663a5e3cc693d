//! The contents of one buffer, image or groupshared variable.

use std::borrow::Cow;
use std::ops::Range;

use half::f16;
use rustc_hash::FxHashMap;

use super::image::ImageShape;
use super::ordering::{Domain, Stamp};
use super::shadow::Shadow;
use crate::manifest::case::Storage;
use crate::reflection::Scalar;
use crate::simulator::address::{Object, Offset};
use crate::simulator::findings::{Limit, Part, Place};
use crate::simulator::made_up::MadeUp;

pub(in crate::simulator) struct Region<'a> {
    pub(in crate::simulator) contents: Contents<'a>,
    /// The bytes that are in range.
    pub(in crate::simulator) length: u64,
    /// The bytes that a size query counts.
    pub(in crate::simulator) reported_length: u64,
    /// The bytes from here on are undefined until they are written.
    pub(in crate::simulator) defined_length: u64,
    pub(in crate::simulator) image: Option<ImageShape>,
    pub(super) domain: Domain,
    /// The bytes of a cell, as a power of two.
    pub(super) cell_shift: u32,
    /// A region that is defined in full, and that nothing can write, has none.
    pub(super) shadow: Option<Shadow>,
    /// For each cell that was given an undefined value, the last such write.
    pub(super) undefined_writes: FxHashMap<u64, (Stamp, Object)>,
}

pub(in crate::simulator) enum Contents<'a> {
    /// They are copied when they are first written.
    Bytes(Cow<'a, [u8]>),
    MadeUp {
        source: MadeUp,
        written: FxHashMap<u64, Written>,
    },
}

/// A write to memory that is made up.
#[derive(Clone, Copy)]
pub(in crate::simulator) struct Written {
    pub(in crate::simulator) bits: u64,
    pub(in crate::simulator) scalar: Scalar,
    pub(in crate::simulator) object: Object,
}

impl<'a> Region<'a> {
    /// A region that is in range and defined as far as its bytes go. One that is made up has no end.
    pub(in crate::simulator) fn new(contents: Contents<'a>, domain: Domain) -> Self {
        let length = match &contents {
            Contents::Bytes(bytes) => bytes.len() as u64,
            Contents::MadeUp { .. } => 1 << 62,
        };
        Self {
            contents,
            length,
            reported_length: length,
            defined_length: length,
            image: None,
            domain,
            cell_shift: 2,
            shadow: None,
            undefined_writes: FxHashMap::default(),
        }
    }

    /// Says that the code accesses the region in parts of this many bytes. It must come before any access.
    pub(in crate::simulator) fn divide(&mut self, granule: u32) {
        self.cell_shift = self.cell_shift.min(granule.trailing_zeros());
    }

    /// Starts keeping track of accesses and of undefined bits.
    pub(in crate::simulator) fn watch(&mut self) {
        let cells = if let Contents::Bytes(_) = self.contents { self.length >> self.cell_shift } else { 0 };
        self.shadow.get_or_insert_with(|| Shadow::expecting(cells));
    }

    pub(in crate::simulator) fn is_watched(&self) -> bool {
        self.shadow.is_some()
    }

    /// The scalar must be in range.
    #[inline]
    pub(in crate::simulator) fn bits(&self, offset: u64, scalar: Scalar) -> u64 {
        match &self.contents {
            Contents::Bytes(bytes) => match bytes[offset as usize..][..scalar.size() as usize] {
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                ref other => other.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)),
            },
            Contents::MadeUp { source, written } => match (written.get(&offset), &self.image) {
                (Some(written), _) if written.scalar.size() == scalar.size() => written.bits,
                _ => self.made_up_bits(*source, offset, scalar),
            },
        }
    }

    /// The four channels of a texel that needs no checks, if its format is one of the commonest. Filtering reads
    /// so many texels that it is worth this shortcut.
    #[inline]
    pub(in crate::simulator) fn unwatched_floats(&self, offset: u64) -> Option<[f32; 4]> {
        let (Contents::Bytes(bytes), None) = (&self.contents, &self.shadow) else { return None };
        let (format, bytes) = (self.image.as_ref()?.format?, &bytes[offset as usize..]);
        let mut texel = [0.0, 0.0, 0.0, 1.0];
        for (index, channel) in texel.iter_mut().enumerate().take(format.channels as usize) {
            *channel = match format.storage {
                Storage::F32 => f32::from_le_bytes(bytes.as_chunks().0[index]),
                Storage::F16 => f16::from_le_bytes(bytes.as_chunks().0[index]).to_f32(),
                Storage::Unorm8 => f32::from(bytes[index]) / 255.0,
                _ => return None,
            };
        }
        Some(texel)
    }

    fn made_up_bits(&self, source: MadeUp, offset: u64, scalar: Scalar) -> u64 {
        match &self.image {
            Some(image) => source.texel(image.texel_at(offset), scalar),
            None => source.at(offset).draw().number(scalar),
        }
    }

    /// The writes that have changed made-up memory, by their offsets.
    pub(in crate::simulator) fn changes(&self) -> Vec<(u64, Written)> {
        let Contents::MadeUp { source, written } = &self.contents else { return Vec::new() };
        let changes = written
            .iter()
            .filter(|(offset, write)| write.bits != self.made_up_bits(*source, **offset, write.scalar));
        changes.map(|(offset, write)| (*offset, *write)).collect()
    }

    #[inline]
    pub(super) fn set_bits(&mut self, offset: u64, write: Written) {
        match &mut self.contents {
            Contents::Bytes(bytes) => {
                match &mut bytes.to_mut()[offset as usize..][..write.scalar.size() as usize] {
                    word @ [_, _, _, _] => word.copy_from_slice(&(write.bits as u32).to_le_bytes()),
                    other => other.copy_from_slice(&write.bits.to_le_bytes()[..other.len()]),
                }
            }
            Contents::MadeUp { written, .. } => drop(written.insert(offset, write)),
        }
    }

    pub(in crate::simulator) fn place(&self, object: Object, offset: u64) -> Place {
        let part =
            self.image.map_or(Part::Bytes(Offset(offset)), |image| Part::Texel(image.texel_at(offset).0));
        Place { object, part }
    }

    pub(in crate::simulator) fn limit(&self) -> Limit {
        match (&self.contents, self.image) {
            (Contents::MadeUp { .. }, _) => Limit::Unknown,
            (_, Some(ImageShape { extent, layers, levels, .. })) => Limit::Texels { extent, layers, levels },
            (_, None) => Limit::Bytes(self.length),
        }
    }

    /// Whether a write has left any bit of the scalar at this offset undefined.
    pub(in crate::simulator) fn holds_undefined(&self, offset: u64) -> bool {
        let cell = self.shadow.as_ref().and_then(|shadow| shadow.get(offset >> self.cell_shift));
        cell.is_some_and(|cell| cell.undefined_bits != 0)
    }

    /// The bytes that were written, in ascending order.
    pub(in crate::simulator) fn written_ranges(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for cell in self.shadow.iter().flat_map(Shadow::written) {
            let (start, end) = ((cell << self.cell_shift) as usize, ((cell + 1) << self.cell_shift) as usize);
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges.push(start..end),
            }
        }
        ranges
    }
}
