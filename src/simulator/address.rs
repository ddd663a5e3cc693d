//! The two halves of a pointer, each of which fits a register.

/// A variable of the executable, and for an array of descriptors, the element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Object(pub(super) u64);

impl Object {
    /// Adding an index shifted by this much picks an element.
    pub(super) const ELEMENT_SHIFT: u64 = 32;

    /// Variables count from 1 here, so that a pointer that was never set names none.
    pub(super) fn new(variable: u32) -> Self {
        Self(u64::from(variable) + 1)
    }

    pub(super) fn at(self, element: u32) -> Self {
        Self(self.0 | u64::from(element) << Self::ELEMENT_SHIFT)
    }

    pub(super) fn variable(self) -> u32 {
        (self.0 as u32).wrapping_sub(1)
    }

    pub(super) fn element(self) -> u32 {
        (self.0 >> Self::ELEMENT_SHIFT) as u32
    }
}

/// Bytes from the start of an object, or else an index that was out of range on the way there.
///
/// A bad index is no fault until the pointer is used, so the pointer has to carry it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Offset(pub(super) u64);

impl Offset {
    const BAD_INDEX: u64 = 1 << 63;

    /// `length` is 0 for an array that is as long as its buffer. The access checks the end of that.
    #[inline]
    pub(super) fn indexed(self, index: i64, length: u32, stride: u64) -> Self {
        let limit = if length == 0 { i32::MAX.into() } else { i64::from(length) };
        if self.0 >= Self::BAD_INDEX || (0..limit).contains(&index) {
            return self.displaced((index as u64).wrapping_mul(stride));
        }
        let shown = index.clamp(i32::MIN.into(), i32::MAX.into()) as u32;
        Self(Self::BAD_INDEX | u64::from(length) << 32 | u64::from(shown))
    }

    #[inline]
    pub(super) fn displaced(self, bytes: u64) -> Self {
        if self.0 >= Self::BAD_INDEX { self } else { Self(self.0.wrapping_add(bytes)) }
    }

    /// The index that was out of range, and the length of its array.
    pub(super) fn bad_index(self) -> Option<(i32, u32)> {
        (self.0 >= Self::BAD_INDEX).then_some((self.0 as i32, ((self.0 ^ Self::BAD_INDEX) >> 32) as u32))
    }

    /// Whether `size` bytes from here lie within the first `length`.
    #[inline]
    pub(super) fn fits(self, size: u64, length: u64) -> bool {
        self.0 < Self::BAD_INDEX && self.0 + size <= length
    }
}
