//! Fits one buffer or texture of a case to the binding that takes it.

use super::layout::{Lane, Layout, lanes};
use super::{Buffer, Contents, FailureKind, Number, Numbers, Problem, Storage};
use crate::gpu::{Format, Shape, Texture};
use crate::reflection::{Binding, Image, ImageDimension, Struct, Type};

/// Elements bound after each buffer's end to catch stray writes: as many as a group has threads at most.
pub(super) const MARGIN: u32 = 1024;
/// The largest buffer or texture of a case.
pub const MAX_BUFFER_BYTES: usize = 1 << 30;

pub(super) struct Fitted {
    pub(super) layout: Layout,
    pub(super) shape: Shape,
    /// With the margin.
    pub(super) size: usize,
    /// The view's format is not the one that the module declares.
    pub(super) overrides_format: bool,
}

/// `expected` only helps to tell what an untyped buffer holds.
pub(super) fn fit(binding: &Binding, buffer: &Buffer, expected: Option<&Numbers>) -> Result<Fitted, Problem> {
    let given = match &buffer.contents {
        Contents::Numbers(numbers) => Some(numbers),
        _ => None,
    };
    let stated_len =
        buffer.len.or(buffer.size.iter().map(|side| *side as usize).reduce(usize::saturating_mul));
    let (lanes, stride, margin_stride, shape, overrides_format) = match (&binding.image, &binding.layout) {
        (Some(image), _) => {
            let implied = given
                .or(expected)
                .zip(stated_len)
                .and_then(|(numbers, len)| numbers.len().checked_div(len))
                .map(|channels| channels as u32);
            let (format, channels, overrides) = texel_format(image, buffer, implied)?;
            let lanes = (0..channels as usize)
                .map(|at| Lane { offset: at * format.storage.size(), storage: format.storage })
                .collect();
            match image.dimension {
                ImageDimension::Buffer => {
                    (lanes, format.size(), format.size(), Shape::TexelBuffer(format), overrides)
                }
                _ => (
                    lanes,
                    format.size(),
                    0,
                    Shape::Texture(texture(image, format, &buffer.size)?),
                    overrides,
                ),
            }
        }
        (None, Some(block)) if block.name.ends_with("ByteAddressBuffer") => {
            let storage = buffer
                .storage
                .or(buffer.file_storage)
                .unwrap_or_else(|| untyped_storage(buffer, given.or(expected)));
            (vec![Lane { offset: 0, storage }], storage.size(), 4, Shape::Buffer, false)
        }
        (None, Some(block)) => {
            let (lanes, stride, margin_stride) = structured(block, buffer)?;
            (lanes, stride, margin_stride, Shape::Buffer, false)
        }
        (None, None) => return Err(Problem::case("is a sampler: put it into `samplers`")),
    };

    let count = given.map(Numbers::len);
    let len = stated_len
        .or(count.map(|count| count / lanes.len().max(1)))
        .ok_or_else(|| Problem::case("needs a length"))?;
    if len.checked_mul(stride).is_none_or(|size| size > MAX_BUFFER_BYTES) {
        return Err(Problem::case(format!(
            "has {len} elements of {stride} bytes, which is over the limit of {} MiB",
            MAX_BUFFER_BYTES >> 20
        )));
    }
    let layout = Layout { lanes, stride, len };
    if let Some(count) = count.filter(|count| *count != layout.count()) {
        let elements = stated_len.map_or("whole elements".into(), |len| format!("{len} elements"));
        return Err(Problem::case(format!(
            "has {count} numbers, which do not make {elements} of {} each",
            layout.lanes.len()
        )));
    }
    let size = if margin_stride == 0 {
        layout.size()
    } else {
        layout.size().next_multiple_of(margin_stride) + MARGIN as usize * margin_stride
    };
    Ok(Fitted { layout, shape, size, overrides_format })
}

/// Lanes, stride, and the stride that the margin is counted in.
fn structured(block: &Struct, buffer: &Buffer) -> Result<(Vec<Lane>, usize, usize), Problem> {
    let (element, stride, margin_stride) = match &block.members[..] {
        [only] if let Type::Array { element, length: None, stride } = &only.ty => {
            ((**element).clone(), *stride as usize, *stride as usize)
        }
        // A `tbuffer`: one element, whose size no shader can ask for.
        _ => (Type::Struct(block.clone()), block.size.next_multiple_of(16) as usize, 0),
    };
    if stride > MAX_BUFFER_BYTES / MARGIN as usize {
        return Err(Problem::case(format!(
            "has elements of {stride} bytes, which is over the limit of 1 MiB"
        )));
    }
    let lanes = lanes(&element, 0);
    match buffer.storage.filter(|storage| lanes.iter().any(|lane| lane.storage != *storage)) {
        Some(storage) => {
            Err(Problem::case(format!("holds {element} in the module, so its `type` cannot be {storage}")))
        }
        None => Ok((lanes, stride, margin_stride)),
    }
}

fn untyped_storage(buffer: &Buffer, numbers: Option<&Numbers>) -> Storage {
    let fill = if let Contents::Fill(number) = buffer.contents { Some(number) } else { None };
    let all = numbers.into_iter().flat_map(Numbers::iter).chain(fill);
    if all.clone().any(|number| matches!(number, Number::Float(_))) {
        Storage::F32
    } else if all.into_iter().any(|number| number.as_f64() < 0.0) {
        Storage::I32
    } else {
        Storage::U32
    }
}

/// `Rgba16f` is four channels of `f16`.
fn declared_format(name: &str) -> Option<Format> {
    let (channels, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let storage = match rest {
        "8" => Storage::Unorm8,
        "16" => Storage::Unorm16,
        "16f" => Storage::F16,
        "32f" => Storage::F32,
        "8i" => Storage::I8,
        "16i" => Storage::I16,
        "32i" => Storage::I32,
        "64i" => Storage::I64,
        "8ui" => Storage::U8,
        "16ui" => Storage::U16,
        "32ui" => Storage::U32,
        "64ui" => Storage::U64,
        _ => return None,
    };
    Some(Format { storage, channels: channels.len() as u32 })
}

/// The view's format, the channels that the case speaks of, and whether the module declares another format.
fn texel_format(
    image: &Image,
    buffer: &Buffer,
    implied_channels: Option<u32>,
) -> Result<(Format, u32, bool), Problem> {
    let declared = image.format.as_deref().and_then(declared_format);
    if let (Some(name), None, None) = (&image.format, declared, buffer.storage) {
        return Err(Problem::new(
            FailureKind::Skipped,
            format!("has the format {name}, which hlslkit cannot fill; give it a `type`"),
        ));
    }
    let seen = Storage::from(image.scalar);
    let storage = buffer.storage.or(declared.map(|format| format.storage)).unwrap_or(seen);
    if (storage.is_float(), storage.is_signed(), storage.size() == 8)
        != (seen.is_float(), seen.is_signed(), seen.size() == 8)
    {
        return Err(Problem::case(format!("is read as {seen}, so its `type` cannot be {storage}")));
    }
    // Four channels serve a texture of any width. For a buffer they would change what `len` counts.
    let fallback = (image.dimension != ImageDimension::Buffer).then_some(4);
    let channels = buffer
        .channels
        .or(declared.map(|format| format.channels))
        .or(implied_channels)
        .or(fallback)
        .filter(|channels| (1..=4).contains(channels));
    let channels = channels.ok_or_else(|| {
        Problem::case("needs `channels` from 1 to 4: the module does not say how many components a texel has")
    })?;
    let format = Format { storage, channels: channels.next_power_of_two() };
    Ok((format, channels, image.format.is_some() && declared != Some(format)))
}

fn texture(image: &Image, format: Format, size: &[u32]) -> Result<Texture, Problem> {
    let (extent, layers) = match (image.dimension, image.arrayed, size) {
        (_, _, size) if size.contains(&0) => return Err(Problem::case("is a texture, and cannot be empty")),
        (ImageDimension::D1, false, &[width]) => ([width, 1, 1], 1),
        (ImageDimension::D1, true, &[width, layers]) => ([width, 1, 1], layers),
        (ImageDimension::D2, false, &[width, height]) => ([width, height, 1], 1),
        (ImageDimension::D2, true, &[width, height, layers]) => ([width, height, 1], layers),
        (ImageDimension::D3, _, &[width, height, depth]) => ([width, height, depth], 1),
        (ImageDimension::Cube, arrayed, &[width, height, faces])
            if width == height && faces % 6 == 0 && (arrayed || faces == 6) =>
        {
            ([width, height, 1], faces)
        }
        (dimension, arrayed, _) => {
            let sides = match (dimension, arrayed) {
                (ImageDimension::D1, false) => "width",
                (ImageDimension::D1, true) => "width, layers",
                (ImageDimension::D3, _) => "width, height, depth",
                (ImageDimension::Cube, _) => "width, width, 6",
                (_, false) => "width, height",
                (_, true) => "width, height, layers",
            };
            return Err(Problem::case(format!("is a texture, and needs `size = [{sides}]`")));
        }
    };
    Ok(Texture { format, dimension: image.dimension, arrayed: image.arrayed, extent, layers })
}

/// The bytes that a buffer starts with. An output has none.
pub(super) fn start_bytes(layout: &Layout, contents: &Contents) -> Result<Vec<u8>, Problem> {
    let fill = |numbers: &mut dyn FnMut(Storage) -> Number| {
        let mut bytes = vec![0; layout.size()];
        layout
            .places()
            .try_for_each(|lane| lane.storage.write(numbers(lane.storage), &mut bytes[lane.offset..]))
            .map(|()| bytes)
    };
    let bytes = match *contents {
        Contents::Output => Ok(Vec::new()),
        Contents::Numbers(ref numbers)
            if let Some(floats) = numbers.as_f32().filter(|_| layout.is_packed_f32()) =>
        {
            Ok(bytemuck::cast_slice(floats).into())
        }
        Contents::Numbers(ref numbers) => {
            let mut numbers = numbers.iter();
            fill(&mut |_| numbers.next().unwrap_or(Number::Int(0)))
        }
        Contents::Fill(number) => fill(&mut |_| number),
        Contents::Random { min, max, seed } => {
            let mut random = fastrand::Rng::with_seed(seed);
            fill(&mut |storage| {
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
    };
    bytes.map_err(|cause| Problem::case(format!("cannot be filled: {cause}")))
}
