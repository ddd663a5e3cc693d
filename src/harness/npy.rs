//! NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use half::f16;
use npyz::{DType, Order, TypeChar, WriterBuilder};
use tempfile::TempDir;

use super::bind::MAX_BUFFER_BYTES;
use super::{Number, Numbers, Storage};
use crate::files::{self, FileError, Stamp};

const MAX_HEADER_BYTES: usize = 10_000;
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
    let file = NpyFile::open(path)?;
    Ok(Array { numbers: file.read()?, shape: file.shape, storage: file.storage })
}

type OpenNpy = npyz::NpyFile<BufReader<File>>;

/// A `.npy` file of which only the header has been read.
#[derive(Clone, Debug)]
pub struct NpyFile {
    path: PathBuf,
    shape: Vec<usize>,
    pub(super) storage: Storage,
    read_numbers: fn(OpenNpy, &[usize]) -> io::Result<Numbers>,
    stamp: Stamp,
    /// The temporary folder that holds the file, which lasts for as long as any of its files is needed.
    folder: Option<Arc<TempDir>>,
}

impl NpyFile {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        Self::read_header(path).map(|(file, _)| file).map_err(FileError::during("read", path))
    }

    fn read_header(path: &Path) -> io::Result<(Self, OpenNpy)> {
        let (stamp, size) = (files::stamp(path), fs::metadata(path)?.len());
        if size > 2 * MAX_BUFFER_BYTES as u64 {
            return Err(io::Error::other("it is over the limit of 2 GiB"));
        }
        let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
        check_header(input.fill_buf()?).map_err(io::Error::other)?;
        let header = npyz::NpyHeader::from_reader(&mut input)?;
        let DType::Plain(kind) = header.dtype() else { return Err(io::Error::other(NOT_PLAIN)) };
        let (storage, read_numbers): (_, fn(_, &[usize]) -> _) = match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 2) => (Storage::F16, read_in_c_order::<f16>),
            (TypeChar::Float, 4) => (Storage::F32, read_in_c_order::<f32>),
            (TypeChar::Float, 8) => (Storage::F64, read_in_c_order::<f64>),
            (TypeChar::Bool, 1) => (Storage::U8, read_in_c_order::<bool>),
            (TypeChar::Int, 1) => (Storage::I8, read_in_c_order::<i8>),
            (TypeChar::Int, 2) => (Storage::I16, read_in_c_order::<i16>),
            (TypeChar::Int, 4) => (Storage::I32, read_in_c_order::<i32>),
            (TypeChar::Int, 8) => (Storage::I64, read_in_c_order::<i64>),
            (TypeChar::Uint, 1) => (Storage::U8, read_in_c_order::<u8>),
            (TypeChar::Uint, 2) => (Storage::U16, read_in_c_order::<u16>),
            (TypeChar::Uint, 4) => (Storage::U32, read_in_c_order::<u32>),
            (TypeChar::Uint, 8) => (Storage::U64, read_in_c_order::<u64>),
            _ => {
                let cause =
                    format!("its type {kind} is not a float, an integer or a boolean of up to 64 bits");
                return Err(io::Error::other(cause));
            }
        };
        if header.len() > size.saturating_sub(input.stream_position()?) / storage.size() as u64 {
            return Err(io::Error::other(CUT_SHORT));
        }
        let shape = header.shape().iter().map(|side| *side as usize).collect();
        let file = Self { path: path.into(), shape, storage, read_numbers, stamp, folder: None };
        Ok((file, OpenNpy::with_header(header, input)))
    }

    /// How many numbers it holds.
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The numbers in C order, whatever the file's order.
    pub(super) fn read(&self) -> Result<Numbers, FileError> {
        let read = || {
            let (now, reader) = Self::read_header(&self.path)?;
            if (now.stamp, &now.shape) != (self.stamp, &self.shape) {
                return Err(io::Error::other("it has changed since the case was made"));
            }
            (now.read_numbers)(reader, &self.shape)
        };
        read().map_err(FileError::during("read", &self.path))
    }

    /// The path, unless a reference program wrote the file.
    pub(super) fn input_path(&self) -> Option<&Path> {
        self.folder.is_none().then_some(&self.path)
    }

    /// Keeps a file that a reference program has written since `started`, by copying it into `folder` if need be.
    pub(super) fn preserve(&mut self, folder: &Arc<TempDir>, started: SystemTime) -> io::Result<()> {
        if !self.path.starts_with(folder.path()) {
            if self.stamp.is_some_and(|(modified, _)| modified < started) {
                return Ok(());
            }
            let copy = tempfile::NamedTempFile::new_in(folder.path())?.into_temp_path().keep()?;
            fs::copy(&self.path, &copy)?;
            (self.stamp, self.path) = (files::stamp(&copy), copy);
        }
        self.folder = Some(folder.clone());
        Ok(())
    }
}

/// Refuses the headers that npyz mishandles: it overflows on a huge shape, and recurses on nested brackets.
fn check_header(bytes: &[u8]) -> Result<(), &'static str> {
    let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
        _ if bytes.starts_with(b"PK") => {
            return Err("it is an archive, as numpy.savez writes; save one array with numpy.save");
        }
        _ => return Err("it does not start as a .npy file does; write it with numpy.save"),
    };
    if length as usize > MAX_HEADER_BYTES {
        return Err(NOT_PLAIN);
    }
    let header = String::from_utf8_lossy(rest.get(..length as usize).ok_or(CUT_SHORT)?);
    if header.matches(['{', '[', '(']).count() > 2 {
        return Err(NOT_PLAIN);
    }
    let shape = header.rsplit_once(['[', '(']).and_then(|(_, rest)| rest.split([']', ')']).next());
    let mut sides = shape.unwrap_or_default().split(',').map(str::trim).filter(|side| !side.is_empty());
    let count = sides.try_fold(1u64, |count, side| count.checked_mul(side.parse::<u64>().ok()?.max(1)));
    count.map(drop).ok_or("its shape is damaged")
}

fn read_in_c_order<T>(reader: OpenNpy, shape: &[usize]) -> io::Result<Numbers>
where
    T: npyz::Deserialize + Copy + Default,
    Numbers: From<Vec<T>>,
{
    let mut numbers = vec![T::default(); reader.len() as usize];
    let is_in_c_order = reader.order() == Order::C;
    for (position, number) in reader.data::<T>().map_err(io::Error::other)?.enumerate() {
        let mut index = position;
        if !is_in_c_order {
            // In Fortran's order the first coordinate changes fastest.
            let mut rest = position;
            index = 0;
            for side in shape {
                index = index * side + rest % side;
                rest /= side;
            }
        }
        numbers[index] = number?;
    }
    Ok(numbers.into())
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
