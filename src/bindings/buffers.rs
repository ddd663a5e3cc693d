//! Names the types of a shader's buffers, whose layouts may differ between its permutations.

use indexmap::IndexMap;

use super::BindingsError;
use super::layout::{TypeName, Types, Unrepresentable};
use super::names::{Namespace, code_span};
use crate::domain::describe;
use crate::pack::Shader;
use crate::reflection::{COUNTER, DescriptorKind, Reflection, Struct, Type};

/// An interface, and the permutations of one shader that have it.
pub(super) struct InterfaceUse<'a> {
    pub(super) reflection: &'a Reflection,
    pub(super) ids: Vec<u32>,
}

/// The part of a buffer that a generated type stands for.
#[derive(PartialEq, Eq, Hash)]
enum BufferPart<'a> {
    /// A whole constant buffer or push constant block of this name.
    Block(&'a str),
    /// One element of the structured buffer of this name.
    Element(&'a str),
}

/// The interfaces and the permutations that give a buffer one layout.
#[derive(Default)]
struct LayoutUse {
    interfaces: Vec<usize>,
    ids: Vec<u32>,
}

/// The aliases, enums and methods for a shader's buffers. The structs that they name are added to `types`.
pub(super) fn items(
    shader: &Shader,
    interfaces: &IndexMap<usize, InterfaceUse>,
    types: &mut Types,
    mut method_names: Namespace,
) -> Result<String, BindingsError> {
    let mut parts: IndexMap<BufferPart, IndexMap<TypeName, LayoutUse>> = IndexMap::new();
    for (&interface, InterfaceUse { reflection, ids }) in interfaces {
        for (name, block, size_multiple) in blocks(reflection) {
            let (part, ty) = rust_type(name, block, size_multiple, types).map_err(|Unrepresentable| {
                BindingsError::Layout { shader: shader.name().into(), buffer: name.into() }
            })?;
            let layout_use = parts.entry(part).or_default().entry(ty).or_default();
            layout_use.interfaces.push(interface);
            layout_use.ids.extend(ids);
        }
    }
    let mut items = String::new();
    for (part, layouts) in &parts {
        if layouts.len() > 1 {
            items += &layout_enum(shader, part, layouts, &mut types.names, &mut method_names);
        } else if let (BufferPart::Element(_), Some((ty, _))) = (part, layouts.first()) {
            let alias = types.names.camel(&part.words());
            items += &format!("\n    /// {}.\n    pub type {alias} = {ty};\n", part.doc());
        }
    }
    Ok(items)
}

/// Each block's name and layout, and the number that its size in bytes is rounded up to a multiple of.
fn blocks(reflection: &Reflection) -> Vec<(&str, &Struct, u32)> {
    let mut blocks = Vec::new();
    for binding in reflection.bindings.iter().filter(|binding| !binding.name.starts_with(COUNTER)) {
        if let Some(layout) = &binding.layout {
            let size_multiple = if binding.kind == DescriptorKind::UniformBuffer { 16 } else { 4 };
            blocks.push((binding.name.as_str(), layout, size_multiple));
        }
    }
    if let Some(block) = &reflection.push_constants {
        blocks.push((&block.name, block, 4));
    }
    blocks
}

fn rust_type<'a>(
    name: &'a str,
    block: &Struct,
    size_multiple: u32,
    types: &mut Types,
) -> Result<(BufferPart<'a>, TypeName), Unrepresentable> {
    if let [only] = &block.members[..]
        && let Type::Array { element, length: None, stride } = &only.ty
    {
        return Ok((BufferPart::Element(name), types.padded_to(element, *stride)?.name));
    }
    let size = block.size.checked_next_multiple_of(size_multiple).unwrap_or(u32::MAX);
    let ty = types.structure(&Struct { name: name.into(), ..block.clone() }, size, size)?;
    Ok((BufferPart::Block(name), ty.name))
}

impl BufferPart<'_> {
    /// The words that its identifiers are made of.
    fn words(&self) -> String {
        match self {
            Self::Block(name) => (*name).into(),
            Self::Element(name) => format!("{name} element"),
        }
    }

    /// How a doc comment names it at the start of a sentence.
    fn doc(&self) -> String {
        match self {
            Self::Block(name) => code_span(name),
            Self::Element(name) => format!("An element of {}", code_span(name)),
        }
    }
}

/// An enum with a variant for each layout, and a method that gives a permutation's own.
fn layout_enum(
    shader: &Shader,
    part: &BufferPart,
    layouts: &IndexMap<TypeName, LayoutUse>,
    type_names: &mut Namespace,
    method_names: &mut Namespace,
) -> String {
    let (subject, words) = (part.doc(), part.words());
    let (name, method) = (type_names.camel(&format!("any {words}")), method_names.snake(&words));
    let mut variant_names = Namespace::default();
    let (mut variants, mut arms, mut views) = (String::new(), String::new(), String::new());
    for (ty, LayoutUse { interfaces, ids }) in layouts {
        let mut ids = ids.clone();
        ids.sort_unstable();
        ids.dedup();
        let condition = match describe(shader.space(), shader.ids(), &ids) {
            Some(condition) => format!("Where {}", code_span(&condition)),
            None => "In some permutations".into(),
        };
        let pattern = interfaces.iter().map(usize::to_string).collect::<Vec<_>>().join(" | ");
        let variant = variant_names.camel(&ty.without_path);
        variants += &format!("        /// {condition}.\n        {variant}({ty}),\n");
        arms +=
            &format!("                {pattern} => Some({name}::{variant}(super::runtime::Plain::ZERO)),\n");
        views +=
            &format!("                Self::{variant}(value) => super::runtime::Plain::as_bytes(value),\n");
    }
    format!(
        "
    /// {subject}, whose layout depends on the permutation.
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[allow(clippy::large_enum_variant)]
    pub enum {name} {{
{variants}    }}

    impl {name} {{
        /// Its bytes.
        #[must_use]
        pub fn as_bytes(&self) -> &[u8] {{
            match self {{
{views}            }}
        }}
    }}

    impl Permutation {{
        /// {subject} in this permutation's layout, zeroed. `None` if the permutation is excluded or lacks it.
        #[must_use]
        pub fn {method}(self) -> Option<{name}> {{
            #[allow(clippy::manual_range_patterns)]
            match TABLE.find(&super::WORDS, self.id()).ok()?.1 {{
{arms}                _ => None,
            }}
        }}
    }}
",
    )
}
