//! NumPy's `.npy` files.

use std::io;
use std::path::Path;

use half::f16;
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};

use super::resource::MAX_BUFFER_BYTES;
use super::{Number, Numbers, Storage};
use crate::files::{self, FileError};

const CUT_SHORT: &str = "it is cut short";
const NOT_PLAIN: &str = "it holds records, not a plain array of numbers";

/// An array from a `.npy` file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Array {
    /// Its dimensions, outermost first.
    pub shape: Vec<usize>,
    /// Its numbers in C order, whatever the file's order.
    pub numbers: Numbers,
    /// The file's number type. Booleans are `U8`.
    pub storage: Storage,
}

/// Reads an array of floats, integers or booleans, in either order and either byte order.
pub fn read_npy(path: &Path) -> Result<Array, FileError> {
    let read = || {
        if std::fs::metadata(path)?.len() > 2 * MAX_BUFFER_BYTES as u64 {
            return Err(io::Error::other("it is over the limit of 2 GiB"));
        }
        let bytes = std::fs::read(path)?;
        check_header(&bytes).map_err(io::Error::other)?;
        let file = NpyFile::new(&bytes[..])?;
        let shape: Vec<usize> = file.shape().iter().map(|side| *side as usize).collect();
        let DType::Plain(kind) = file.dtype() else { return Err(io::Error::other(NOT_PLAIN)) };
        macro_rules! by_type {
            ($($letter:ident $size:literal => $ty:ty, $storage:ident;)*) => {
                match (kind.type_char(), kind.size_field()) {
                    $((TypeChar::$letter, $size) => (in_c_order::<$ty>(file, &shape)?.into(), Storage::$storage),)*
                    _ => return Err(io::Error::other(format!("its type {kind} is not a float, an integer or a boolean of up to 64 bits"))),
                }
            };
        }
        let (numbers, storage) = by_type! {
            Float 2 => f16, F16; Float 4 => f32, F32; Float 8 => f64, F64; Bool 1 => bool, U8;
            Int 1 => i8, I8; Int 2 => i16, I16; Int 4 => i32, I32; Int 8 => i64, I64;
            Uint 1 => u8, U8; Uint 2 => u16, U16; Uint 4 => u32, U32; Uint 8 => u64, U64;
        };
        Ok(Array { shape, numbers, storage })
    };
    read().map_err(FileError::during("read", path))
}

/// npyz would overflow on a huge shape, and recurse without end on nested brackets.
fn check_header(bytes: &[u8]) -> Result<(), &'static str> {
    const MAX_HEADER_BYTES: usize = 10_000;
    let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
        _ if bytes.starts_with(b"PK") => {
            return Err("it is an archive, as numpy.savez writes; save one array with numpy.save");
        }
        _ => return Err("it does not start as a .npy file does; write it with numpy.save"),
    };
    let header = String::from_utf8_lossy(rest.get(..length as usize).ok_or(CUT_SHORT)?);
    if header.len() > MAX_HEADER_BYTES || header.matches(['{', '[', '(']).count() > 2 {
        return Err(NOT_PLAIN);
    }
    let shape = header.rsplit_once(['[', '(']).and_then(|(_, rest)| rest.split([']', ')']).next());
    let mut sides = shape.unwrap_or_default().split(',').map(str::trim).filter(|side| !side.is_empty());
    let count = sides.try_fold(1u64, |count, side| count.checked_mul(side.parse::<u64>().ok()?.max(1)));
    count.map(drop).ok_or("its shape is damaged")
}

fn in_c_order<T: npyz::Deserialize + Copy>(file: NpyFile<&[u8]>, shape: &[usize]) -> io::Result<Vec<T>> {
    let (order, strides) = (file.order(), file.strides().to_vec());
    let mut stored: Vec<T> = Vec::new();
    // The shape may promise more than there is, so no room is reserved.
    for number in file.data().map_err(io::Error::other)? {
        stored.push(number.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other(CUT_SHORT),
            _ => error,
        })?);
    }
    if order == Order::C {
        return Ok(stored);
    }
    let place = |at: usize| {
        shape
            .iter()
            .zip(&strides)
            .rev()
            .fold((at, 0), |(rest, place), (side, stride)| {
                (rest / side, place + rest % side * *stride as usize)
            })
            .1
    };
    Ok((0..stored.len()).map(|at| stored[place(at)]).collect())
}

/// Writes numbers as `storage`, or as `f64` if that is `None`.
pub(super) fn write_npy(
    path: &Path,
    shape: &[u64],
    storage: Option<Storage>,
    numbers: impl Iterator<Item = Number>,
) -> Result<(), FileError> {
    let whole =
        |number: Number| if let Number::Int(whole) = number { whole } else { number.as_f64() as i128 };
    files::replace(path, |file| {
        macro_rules! write_as {
            ($ty:ty, $convert:expr) => {{
                let mut writer =
                    npyz::WriteOptions::<$ty>::new().default_dtype().shape(shape).writer(file).begin_nd()?;
                writer.extend(numbers.map($convert))?;
                writer.finish()
            }};
        }
        match storage {
            Some(Storage::F16) => write_as!(f16, |number| f16::from_f64(number.as_f64())),
            Some(Storage::F32) => write_as!(f32, |number| number.as_f64() as f32),
            Some(Storage::U64) => write_as!(u64, |number| whole(number) as u64),
            Some(Storage::I64) => write_as!(i64, |number| whole(number) as i64),
            Some(Storage::U8 | Storage::U16 | Storage::U32) => write_as!(u32, |number| whole(number) as u32),
            Some(Storage::I8 | Storage::I16 | Storage::I32) => write_as!(i32, |number| whole(number) as i32),
            Some(Storage::F64 | Storage::Unorm8 | Storage::Unorm16) | None => write_as!(f64, Number::as_f64),
        }
    })
}
