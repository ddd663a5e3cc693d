//! Fits one buffer or texture of a case to the binding that takes it.

use super::formats::{ChosenFormat, FormatMismatch};
use super::layout::{Component, ElementLayout, components_of};
use super::module::place;
use crate::gpu::{ResourceKind, TexelFormat, Texture};
use crate::harness::describe::NumberSource;
use crate::harness::{Buffer, Contents, FailureKind, Number, Problem, Storage};
use crate::reflection::{Binding, Image, ImageDimension, Struct, Type};

/// Elements bound after each buffer's end to catch stray writes: as many as a group has threads at most.
pub(super) const MARGIN: u32 = 1024;
/// The largest buffer or texture of a case.
pub(crate) const MAX_BUFFER_BYTES: usize = 1 << 30;
/// With larger elements, the margin alone would be larger than that.
pub(super) const MAX_ELEMENT_BYTES: u32 = MAX_BUFFER_BYTES as u32 / MARGIN;
/// The name of the block that stands for a typed buffer, where a translation has made a storage buffer of it.
pub(super) const TRANSLATED_TYPED_BUFFER: &str = "translated typed buffer";

/// A buffer of a case, with what else bears on its layout.
pub(super) struct BufferRequest<'a> {
    pub(super) name: &'a str,
    pub(super) buffer: &'a Buffer,
    pub(super) expected: Option<NumberSource<'a>>,
    /// The bytes that the margin of a storage buffer is counted in.
    pub(super) element_size: Option<u32>,
    pub(super) has_counter: bool,
    /// The elements to bind after a buffer's end.
    pub(super) margin: u32,
}

pub(super) struct Fitted {
    pub(super) layout: ElementLayout,
    pub(super) kind: ResourceKind,
    /// The bytes to bind, with the margin.
    pub(super) size: usize,
    pub(super) margin: usize,
    pub(super) format_mismatch: Option<FormatMismatch>,
    /// Whether the layout's type stands in for one of the same size, which [`guess_storage`] has yet to find.
    pub(super) needs_guess: bool,
}

impl BufferRequest<'_> {
    pub(super) fn fit(&self, binding: &Binding) -> Result<Fitted, Problem> {
        let fitted = match (&binding.image, &binding.layout) {
            (Some(image), _) => self.fit_image(binding, image),
            (None, Some(block)) if block.name.ends_with("ByteAddressBuffer") => self.fit_untyped(),
            (None, Some(block)) => self.fit_structured(block),
            (None, None) => Err(Problem::case("is a sampler: put it into `samplers`")),
        };
        fitted.map_err(|problem| problem.about(self.name))
    }

    fn stated_len(&self) -> Option<usize> {
        let sides = self.buffer.size.iter().map(|side| *side as usize);
        self.buffer.len.or(sides.reduce(usize::saturating_mul))
    }

    fn fit_image(&self, binding: &Binding, image: &Image) -> Result<Fitted, Problem> {
        let numbers = self.buffer.contents.source().or(self.expected);
        let implied_channels =
            numbers.zip(self.stated_len()).and_then(|(numbers, len)| numbers.len().checked_div(len));
        let chosen = ChosenFormat::new(image, self.buffer, implied_channels.map(|channels| channels as u32))?;
        let TexelFormat { storage, .. } = chosen.format;
        let (kind, margin) = match image.dimension {
            ImageDimension::Buffer => (ResourceKind::TexelBuffer(chosen.format), self.margin as usize),
            _ => (ResourceKind::Texture(texture(image, chosen.format, &self.buffer.size)?), 0),
        };
        let component = |channel: usize| Component { offset: channel * storage.size(), storage };
        let layout =
            self.layout((0..chosen.channels as usize).map(component).collect(), chosen.format.size())?;
        let margin = margin * layout.stride;
        Ok(Fitted {
            size: layout.size() + margin,
            margin,
            layout,
            kind,
            format_mismatch: chosen.mismatch(self.name, place(binding)),
            needs_guess: false,
        })
    }

    fn fit_untyped(&self) -> Result<Fitted, Problem> {
        let stated = match &self.buffer.contents {
            Contents::File(file) => self.buffer.storage.or(Some(file.storage)),
            _ => self.buffer.storage,
        };
        let storage = stated.unwrap_or(Storage::U32);
        let layout = self.layout(vec![Component { offset: 0, storage }], storage.size())?;
        Ok(Fitted { needs_guess: stated.is_none(), ..self.storage_buffer(layout, 4) })
    }

    fn fit_structured(&self, block: &Struct) -> Result<Fitted, Problem> {
        let (element, stride) = match &block.members[..] {
            [only] if let Type::Array { element, length: None, stride } = &only.ty => {
                ((**element).clone(), *stride)
            }
            // This is a `tbuffer`, which has one element.
            _ => (Type::Struct(block.clone()), block.size.next_multiple_of(16)),
        };
        if stride > MAX_ELEMENT_BYTES {
            return Err(Problem::case(format!(
                "has elements of {stride} bytes, which is over the limit of 1 MiB"
            )));
        }
        let components = components_of(&element);
        let Buffer { storage, channels, .. } = *self.buffer;
        let other_storage =
            storage.filter(|storage| components.iter().any(|component| component.storage != *storage));
        // On Vulkan a view may have another format than the shader declares. In WGSL it may not.
        if block.name == TRANSLATED_TYPED_BUFFER
            && (other_storage.is_some()
                || channels.is_some_and(|channels| channels as usize != components.len()))
        {
            let message = "has another format in the case, and in WGSL it has only its own";
            return Err(Problem::new(FailureKind::Skipped, message));
        }
        if let Some(storage) = other_storage {
            return Err(Problem::case(format!(
                "holds {element} in the module, so its `type` cannot be {storage}"
            )));
        }
        Ok(self.storage_buffer(self.layout(components, stride as usize)?, 1))
    }

    fn storage_buffer(&self, layout: ElementLayout, alignment: usize) -> Fitted {
        let margin = self.margin as usize * self.element_size.unwrap_or(0) as usize;
        let size = layout.size().next_multiple_of(alignment) + margin;
        Fitted { layout, kind: ResourceKind::Buffer, size, margin, format_mismatch: None, needs_guess: false }
    }

    /// Works out the length, and checks it against the limit and against the counts of the case's numbers.
    fn layout(&self, components: Vec<Component>, stride: usize) -> Result<ElementLayout, Problem> {
        let given = self.buffer.contents.source().map(NumberSource::len);
        let len = self.stated_len().or(given.map(|given| given / components.len().max(1)));
        let len = len.ok_or_else(|| Problem::case("needs a length"))?;
        if len.checked_mul(stride).is_none_or(|size| size > MAX_BUFFER_BYTES) {
            return Err(Problem::case(format!(
                "has {len} elements of {stride} bytes, which is over the limit of {} MiB",
                MAX_BUFFER_BYTES >> 20
            )));
        }
        let layout = ElementLayout { components, stride, len };
        let count = layout.count();
        if let Some(given) = given.filter(|given| *given != count) {
            let elements = self.stated_len().map_or("whole elements".into(), |len| format!("{len} elements"));
            let width = layout.components.len();
            return Err(Problem::case(format!(
                "has {given} numbers, which do not make {elements} of {width} each"
            )));
        }
        // A buffer with a counter is compared only up to the counter.
        if let Some(expected) = self.expected.map(NumberSource::len)
            && (expected > count || expected < count && !self.has_counter)
        {
            return Err(Problem::case(format!("holds {count} numbers, and the case expects {expected}")));
        }
        Ok(layout)
    }
}

/// The 32-bit type that the numbers of an untyped buffer suggest. It reads them, so the size must be checked first.
pub(super) fn guess_storage(buffer: &Buffer, expected: Option<NumberSource>) -> Result<Storage, Problem> {
    let numbers = buffer.contents.source().or(expected).map(NumberSource::load).transpose()?;
    let fill = if let Contents::Fill(number) = buffer.contents { Some(number) } else { None };
    let mut storage = Storage::U32;
    for number in numbers.iter().flat_map(|numbers| numbers.iter()).chain(fill) {
        match number {
            Number::Float(_) => return Ok(Storage::F32),
            Number::Int(..0) => storage = Storage::I32,
            Number::Int(_) => {}
        }
    }
    Ok(storage)
}

fn texture(image: &Image, format: TexelFormat, size: &[u32]) -> Result<Texture, Problem> {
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
