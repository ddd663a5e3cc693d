//! Makes the bytes that a buffer starts with.

use super::ElementLayout;
use crate::harness::{Contents, Number, Numbers, Problem, Storage};

/// An output has no bytes to start with. A problem's message follows the buffer's name.
pub(super) fn start_bytes(layout: &ElementLayout, contents: &Contents) -> Result<Vec<u8>, Problem> {
    match *contents {
        Contents::Output => Ok(Vec::new()),
        Contents::Numbers(ref numbers) => encode_numbers(layout, numbers),
        Contents::File(ref file) => {
            let numbers = file.read().map_err(|error| Problem::case(format!("cannot be filled: {error}")))?;
            encode_numbers(layout, &numbers)
        }
        Contents::Fill(number) => encode(layout, |_, _| number),
        Contents::Random { min, max, seed } => {
            let mut random = fastrand::Rng::with_seed(seed);
            encode(layout, |_, storage| {
                let (low, high) = match storage {
                    Storage::F16 | Storage::F32 | Storage::F64 => (-1.0, 1.0),
                    Storage::Unorm8 | Storage::Unorm16 => (0.0, 1.0),
                    _ => (0.0, 100.0),
                };
                let (low, high) = (min.unwrap_or(low), max.unwrap_or(high));
                Number::Float(if storage.is_float() {
                    low + random.f64() * (high - low)
                } else {
                    (low.ceil() + random.f64() * (high.floor() + 1.0 - low.ceil())).floor()
                })
            })
        }
    }
}

fn encode_numbers(layout: &ElementLayout, numbers: &Numbers) -> Result<Vec<u8>, Problem> {
    match numbers.as_f32() {
        Some(floats) if layout.is_packed_f32() => Ok(bytemuck::cast_slice(floats).into()),
        _ => encode(layout, |index, _| numbers.get(index)),
    }
}

fn encode(
    layout: &ElementLayout,
    mut number_at: impl FnMut(usize, Storage) -> Number,
) -> Result<Vec<u8>, Problem> {
    let mut bytes = vec![0; layout.size()];
    for index in 0..layout.count() {
        let component = layout.component(index);
        let written =
            component.storage.write(number_at(index, component.storage), &mut bytes[component.offset..]);
        written.map_err(|cause| Problem::case(format!("cannot be filled: {cause}")))?;
    }
    Ok(bytes)
}
