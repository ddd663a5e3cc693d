//! The formats of typed buffers and textures: the one that a case binds, and the one that the module has.

use crate::gpu::{ResourceKind, TexelFormat};
use crate::harness::{Buffer, FailureKind, Problem, Storage};
use crate::hlsl::{self, Declaration, TokenKind};
use crate::reflection::{Image, ImageDimension};
use crate::spirv::rebind::BindingPoint;

/// How the name of a format ends, after its channels.
const SUFFIXES: [(Storage, &str); 12] = [
    (Storage::Unorm8, "8"),
    (Storage::Unorm16, "16"),
    (Storage::F16, "16f"),
    (Storage::F32, "32f"),
    (Storage::I8, "8i"),
    (Storage::I16, "16i"),
    (Storage::I32, "32i"),
    (Storage::I64, "64i"),
    (Storage::U8, "8ui"),
    (Storage::U16, "16ui"),
    (Storage::U32, "32ui"),
    (Storage::U64, "64ui"),
];

/// The name that `[[vk::image_format]]` takes. It is SPIR-V's in lower case.
fn name_of(format: TexelFormat) -> String {
    let suffix =
        SUFFIXES.iter().find(|(storage, _)| *storage == format.storage).map_or("64f", |(_, suffix)| suffix);
    format!("{}{suffix}", &"rgba"[..format.channels as usize])
}

/// `None` for the packed and the signed normalised formats, which a case cannot fill.
fn format_named(name: &str) -> Option<TexelFormat> {
    let suffix = name.trim_start_matches(['R', 'g', 'b', 'a']);
    let (storage, _) = SUFFIXES.into_iter().find(|(_, known)| *known == suffix)?;
    Some(TexelFormat { storage, channels: (name.len() - suffix.len()) as u32 })
}

/// A resource that a case binds in another format than the one in the module.
pub(crate) struct FormatMismatch {
    pub(crate) name: String,
    pub(super) place: BindingPoint,
    in_module: TexelFormat,
    in_case: TexelFormat,
}

impl FormatMismatch {
    /// The failure, where the source declares the module's format.
    pub(crate) fn against_declaration(&self) -> Problem {
        let (name, declared, bound) = (&self.name, name_of(self.in_module), name_of(self.in_case));
        Problem::case(format!(
            "the source declares `{name}` as {declared}, and the case binds it as {bound}\n\
             change the case's `type` and `channels`, or the source's `[[vk::image_format]]`"
        ))
    }

    /// The warning, where DXC only guessed the module's format.
    pub(crate) fn against_guess(&self) -> Problem {
        let (name, guessed, bound) = (&self.name, name_of(self.in_module), name_of(self.in_case));
        Problem::case(format!(
            "DXC guessed the format {guessed} for `{name}`, and the case binds it as {bound}\n\
             the case ran on a copy of the module without that format; the module in the pack takes only {guessed}\n\
             to ship one that takes {bound}, declare it with `[[vk::image_format(\"{bound}\")]]`"
        ))
    }
}

/// Whether preprocessed HLSL gives the resource `name` a `[[vk::image_format]]`.
///
/// The module cannot tell, because a declared format may be one that DXC could have guessed.
pub(crate) fn declares_format(preprocessed: &str, name: &str) -> bool {
    let all = hlsl::declarations(preprocessed);
    // DXC puts a resource's namespaces in front of its name, and leaves out a constant buffer that holds it.
    let namesakes = hlsl::globals_named(&all, name.rsplit(':').next().unwrap_or(name));
    let Some(declaration) = namesakes.min_by_key(|declaration| qualified_name(&all, declaration) != name)
    else {
        return false;
    };
    let tokens =
        hlsl::tokens(&preprocessed[declaration.head()]).filter(|token| token.kind != TokenKind::Directive);
    let spellings: Vec<_> = tokens.map(|token| token.spelling()).collect();
    spellings.windows(4).any(|window| window == ["vk", "::", "image_format", "("])
}

fn qualified_name(all: &[Declaration], declaration: &Declaration) -> String {
    let (mut name, mut parent) = (declaration.name.spelling().into_owned(), declaration.parent);
    while let Some(index) = parent {
        name = format!("{}::{name}", all[index].name.spelling());
        parent = all[index].parent;
    }
    name
}

pub(super) struct ChosenFormat {
    pub(super) format: TexelFormat,
    /// The channels that the case speaks of. Three are bound as four.
    pub(super) channels: u32,
    in_module: Option<TexelFormat>,
}

impl ChosenFormat {
    /// A problem's message follows the buffer's name.
    pub(super) fn new(
        image: &Image,
        buffer: &Buffer,
        implied_channels: Option<u32>,
    ) -> Result<Self, Problem> {
        let in_module = image.format.as_deref().and_then(format_named);
        if let (Some(name), None) = (&image.format, in_module) {
            return Err(Problem::new(
                FailureKind::Skipped,
                format!("has the format {name}, which hlslkit cannot fill"),
            ));
        }
        let seen = Storage::from(image.scalar);
        let storage = buffer.storage.or(in_module.map(|format| format.storage)).unwrap_or(seen);
        let class = |storage: Storage| (storage.is_float(), storage.is_signed(), storage.size() == 8);
        if class(storage) != class(seen) {
            return Err(Problem::case(format!("is read as {seen}, so its `type` cannot be {storage}")));
        }
        // Four channels serve a texture of any width. For a buffer they would change what `len` counts.
        let fallback = (image.dimension != ImageDimension::Buffer).then_some(4);
        let channels =
            buffer.channels.or(in_module.map(|format| format.channels)).or(implied_channels).or(fallback);
        let channels = channels.filter(|channels| (1..=4).contains(channels)).ok_or_else(|| {
            Problem::case(
                "needs `channels` from 1 to 4: the module does not say how many components a texel has",
            )
        })?;
        Ok(Self {
            format: TexelFormat { storage, channels: channels.next_power_of_two() },
            channels,
            in_module,
        })
    }

    pub(super) fn mismatch(&self, name: &str, place: BindingPoint) -> Option<FormatMismatch> {
        let in_module = self.in_module.filter(|format| *format != self.format)?;
        Some(FormatMismatch { name: name.into(), place, in_module, in_case: self.format })
    }
}

/// Vulkan forbids a write that gives fewer components than the view's format has.
pub(super) fn require_whole_writes(
    name: &str,
    kind: ResourceKind,
    written: Option<u32>,
) -> Result<(), Problem> {
    let format = match kind {
        ResourceKind::Buffer => return Ok(()),
        ResourceKind::TexelBuffer(format) => format,
        ResourceKind::Texture(texture) => texture.format,
    };
    let Some(written) = written.filter(|written| *written < format.channels) else { return Ok(()) };
    let advice = match written {
        3 => {
            "devices have no plain format of three channels to write to, so declare it with four, as in `float4`"
        }
        _ => "give the case fewer `channels`, or declare the resource with more",
    };
    Err(Problem::case(format!(
        "the kernel writes {written} of the {} components of `{name}`, which the case binds as {}, and Vulkan forbids that\n{advice}",
        format.channels,
        name_of(format)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_attribute_of_the_resource_itself_declares_its_format() {
        let source = r#"uint image_format; RWTexture2D<float4> Plain;
            [[vk::binding(1), vk :: image_format("r8")]]
            #line 7 "Plain/image_format.hlsl"
            RWTexture2D<float> First, Second[2];
            namespace A { [[vk::image_format("r8")]] RWTexture2D<float> Plain; }
            namespace B { RWTexture2D<float> First; }
            cbuffer Block { [[vk::image_format("r8")]] RWTexture2D<float> Held; }
            void main() { if (image_format == 1) Plain[uint2(0, 0)] = 1; }"#;
        let mut names = vec!["Plain", "First", "Second", "A::Plain", "B::First", "Held", "Absent"];
        names.retain(|name| declares_format(source, name));
        assert_eq!(names, ["First", "Second", "A::Plain", "Held"]);
    }
}
