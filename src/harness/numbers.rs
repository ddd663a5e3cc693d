//! Numbers, and how they are stored in memory.

use std::fmt;
use std::sync::Arc;

use half::f16;

use crate::manifest::case::Storage;
use crate::reflection::Scalar;

/// An integer of any width, or a float.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// The nearest float.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int(value) => value.fmt(f),
            Self::Float(value) if f64::from(value as f32) == value => write!(f, "{:?}", value as f32),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// A flat list of numbers. Make one from a `Vec` of any number type. Clones share the data.
#[derive(Clone, Debug)]
pub struct Numbers(Arc<List>);

/// Declares a list for each number type, so that numbers take no more memory here than where they came from.
macro_rules! lists {
    ($($list:ident($source:ty) => $number:ident,)*) => {
        #[derive(Debug)]
        enum List {
            $($list(Vec<$source>),)*
            Mixed(Vec<Number>),
        }

        $(
            impl From<$source> for Number {
                fn from(value: $source) -> Self {
                    Self::$number(value.into())
                }
            }

            impl From<Vec<$source>> for Numbers {
                fn from(values: Vec<$source>) -> Self {
                    Self(Arc::new(List::$list(values)))
                }
            }
        )*

        impl Numbers {
            /// How many there are.
            pub fn len(&self) -> usize {
                match &*self.0 {
                    $(List::$list(values) => values.len(),)*
                    List::Mixed(values) => values.len(),
                }
            }

            pub(super) fn get(&self, index: usize) -> Number {
                match &*self.0 {
                    $(List::$list(values) => values[index].into(),)*
                    List::Mixed(values) => values[index],
                }
            }
        }
    };
}

lists! {
    Bool(bool) => Int, I8(i8) => Int, U8(u8) => Int, I16(i16) => Int, U16(u16) => Int,
    I32(i32) => Int, U32(u32) => Int, I64(i64) => Int, U64(u64) => Int,
    F16(f16) => Float, F32(f32) => Float, F64(f64) => Float,
}

impl From<Vec<Number>> for Numbers {
    fn from(values: Vec<Number>) -> Self {
        Self(Arc::new(List::Mixed(values)))
    }
}

impl Numbers {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Number> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(super) fn as_f32(&self) -> Option<&[f32]> {
        match &*self.0 {
            List::F32(values) => Some(values),
            _ => None,
        }
    }
}

impl From<Scalar> for Storage {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::I8 => Self::I8,
            Scalar::U8 => Self::U8,
            Scalar::I16 => Self::I16,
            Scalar::U16 => Self::U16,
            Scalar::I32 => Self::I32,
            Scalar::U32 | Scalar::Bool => Self::U32,
            Scalar::I64 => Self::I64,
            Scalar::U64 => Self::U64,
            Scalar::F16 => Self::F16,
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::F64,
        }
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Storage {
    /// Bytes in memory.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Unorm8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Unorm16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether a shader sees it as a float.
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::Unorm8 | Self::Unorm16)
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    fn all_bits(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size())
    }

    /// The bits of the lowest and of the highest finite value.
    pub(super) fn extremes(self) -> [u64; 2] {
        match self {
            Self::F16 => [f16::MIN, f16::MAX].map(|value| value.to_bits().into()),
            Self::F32 => [f32::MIN, f32::MAX].map(|value| value.to_bits().into()),
            Self::F64 => [f64::MIN, f64::MAX].map(f64::to_bits),
            _ if self.is_signed() => [self.all_bits() / 2 + 1, self.all_bits() / 2],
            _ => [0, self.all_bits()],
        }
    }

    /// The bits of a number. A float rounds; an integer that does not fit has none.
    pub(super) fn encode(self, number: Number) -> Option<u64> {
        let whole = match (self, number) {
            (Self::F16, _) => return Some(f16::from_f64(number.as_f64()).to_bits().into()),
            (Self::F32, _) => return Some((number.as_f64() as f32).to_bits().into()),
            (Self::F64, _) => return Some(number.as_f64().to_bits()),
            (Self::Unorm8 | Self::Unorm16, _) => {
                return Some(number.as_f64())
                    .filter(|value| (0.0..=1.0).contains(value))
                    .map(|value| (value * self.all_bits() as f64).round() as u64);
            }
            (_, Number::Int(whole)) => whole,
            (_, Number::Float(value)) => (value.fract() == 0.0).then_some(value as i128)?,
        };
        let bits = whole as u64 & self.all_bits();
        (self.decode(bits) == Number::Int(whole)).then_some(bits)
    }

    pub(super) fn decode(self, bits: u64) -> Number {
        match self {
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits).into(),
            Self::Unorm8 | Self::Unorm16 => (bits as f64 / self.all_bits() as f64).into(),
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => (bits as i64).into(),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => bits.into(),
        }
    }

    /// Numbers the values in order, so that neighbours differ by 1 and the two zeros coincide.
    pub(super) fn ordinal(self, bits: u64) -> i128 {
        let magnitude = bits & self.all_bits() >> 1;
        match (self, self.decode(bits)) {
            (Self::F16 | Self::F32 | Self::F64, _) if magnitude != bits => -i128::from(magnitude),
            (_, Number::Int(whole)) => whole,
            _ => bits.into(),
        }
    }

    pub(super) fn read(self, bytes: &[u8]) -> u64 {
        match bytes.first_chunk() {
            Some(word) => u64::from_le_bytes(*word) & self.all_bits(),
            None => bytes[..self.size()].iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)),
        }
    }

    pub(super) fn write(self, number: Number, bytes: &mut [u8]) -> Result<(), String> {
        let bits = self.encode(number).ok_or_else(|| format!("{number} does not fit into {self}"))?;
        bytes[..self.size()].copy_from_slice(&bits.to_le_bytes()[..self.size()]);
        Ok(())
    }
}
