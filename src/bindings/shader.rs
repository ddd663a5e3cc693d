//! The Rust module of one shader: its permutation type and its parameter types.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::BindingsError;
use super::layout::{Types, Unrepresentable};
use super::names::{Names, code};
use crate::Digest;
use crate::domain::describe;
use crate::pack::{Pack, Shader};
use crate::permutation::{Dimension, Value};
use crate::reflection::{DescriptorKind, Reflection, Struct, Type};

/// What the generated code and its macros use without a path.
const RESERVED_TYPES: &str = "Permutation Option Some None Result Ok Err Iterator ExactSizeIterator";

pub(super) fn module(pack: &Pack, shader: &Shader, name: &str, places: &HashMap<Digest, usize>) -> Result<String, BindingsError> {
    let mut types = Types::new(Names::avoiding(RESERVED_TYPES));
    let mut field_names = Names::avoiding("");
    let mut fields = String::new();
    for dimension in shader.space().dimensions() {
        let ty = dimension_type(dimension, &mut types);
        fields += &format!("        /// {}.\n        {}: {ty},\n", code(&dimension.name), field_names.snake(&dimension.name));
    }

    let mut table = String::new();
    // For each block or buffer: the permutations that have each of its layouts.
    let mut layouts: IndexMap<String, IndexMap<String, Vec<u32>>> = IndexMap::new();
    let mut known = HashMap::new();
    for &id in shader.ids() {
        let module = pack.get_by_id(shader.name(), id)?;
        table += &format!("({id}, {}), ", places[&module.digest()]);
        if !known.contains_key(&module.reflection.digest) {
            known.insert(module.reflection.digest, buffer_types(shader, module.reflection()?, &mut types)?);
        }
        for (buffer, ty) in &known[&module.reflection.digest] {
            layouts.entry(buffer.clone()).or_default().entry(ty.clone()).or_default().push(id);
        }
    }
    let mut methods = Names::avoiding("id all module row");
    let choices: String = layouts.iter().map(|(buffer, by_type)| name_layouts(shader, buffer, by_type, &mut types.names, &mut methods)).collect();
    Ok(format!(
        "
/// The shader {doc}.
#[allow(dead_code, unsafe_code, clippy::module_inception, clippy::type_complexity, clippy::upper_case_acronyms, clippy::enum_variant_names)]
pub mod {name} {{
    super::runtime::permutation! {{
        {literal:?},
{fields}    }}

    static TABLE: [(u32, u32); {count}] = [{table}];
{definitions}{choices}}}
",
        doc = code(shader.name()),
        literal = shader.name(),
        count = shader.ids().len(),
        definitions = types.definitions,
    ))
}

fn dimension_type(Dimension { name, values }: &Dimension, types: &mut Types) -> String {
    if values[..] == [false.into(), true.into()] {
        return "bool".into();
    }
    let (ty, count, doc) = (types.names.camel(name), values.len(), code(name));
    let numbers: Option<Vec<i64>> = values.iter().map(Value::as_int).collect();
    types.definitions += &match numbers {
        Some(numbers) => format!("\n    super::runtime::integer_dimension! {{\n        /// A value of {doc}.\n        {ty}, {name:?}, {count}, {numbers:?}\n    }}\n"),
        None => {
            let mut names = Names::avoiding("");
            let variant = |value: &Value| format!("        /// {}.\n        {} = {:?},\n", code(&value.to_string()), names.camel(&value.to_string()), value.to_string());
            format!("\n    super::runtime::named_dimension! {{\n        /// A value of {doc}.\n        {ty}, {count},\n{}    }}\n", values.iter().map(variant).collect::<String>())
        }
    };
    ty
}

/// The Rust type of each block, under the block's name, and of each structured buffer's element.
fn buffer_types(shader: &Shader, reflection: &Reflection, types: &mut Types) -> Result<Vec<(String, String)>, BindingsError> {
    let buffers = reflection.bindings.iter().filter(|binding| !binding.name.starts_with("counter.var."));
    let buffers = buffers.filter_map(|binding| Some((&binding.name, binding.layout.as_ref()?, if binding.kind == DescriptorKind::UniformBuffer { 16 } else { 4 })));
    let typed = |(name, block, granule): (&String, &Struct, u32)| {
        let size = block.size.next_multiple_of(granule);
        let typed = match &block.members[..] {
            [only] if let Type::Array { element, length: None, stride } = &only.ty => types.filling(element, *stride).map(|ty| (format!("{name} element"), ty.name)),
            _ => types.structure(&Struct { name: name.clone(), ..block.clone() }, size, size).map(|ty| (name.clone(), ty.name)),
        };
        typed.map_err(|Unrepresentable| BindingsError::Layout { shader: shader.name().into(), buffer: name.clone() })
    };
    buffers.chain(reflection.push_constants.iter().map(|block| (&block.name, block, 4))).map(typed).collect()
}

/// An alias for a structured buffer's element. For a layout that varies, an enum and a method that picks from it.
fn name_layouts(shader: &Shader, buffer: &str, by_type: &IndexMap<String, Vec<u32>>, names: &mut Names, methods: &mut Names) -> String {
    let subject = buffer.strip_suffix(" element").map_or_else(|| code(buffer), |buffer| format!("An element of {}", code(buffer)));
    if let (1, Some((ty, _))) = (by_type.len(), by_type.first()) {
        return if buffer.ends_with(" element") { format!("\n    /// {subject}.\n    pub type {} = {ty};\n", names.camel(buffer)) } else { String::new() };
    }
    let (name, method) = (names.camel(&format!("any {buffer}")), methods.snake(buffer));
    let mut variant_names = Names::avoiding("");
    let (mut variants, mut arms, mut views) = (String::new(), String::new(), String::new());
    let mut rows = vec![0; shader.ids().len()];
    for (number, (ty, ids)) in (1..).zip(by_type) {
        let variant = variant_names.camel(ty.trim_start_matches("super::runtime::"));
        let condition = describe(shader.space(), shader.ids(), ids).map_or_else(|| "In some permutations".into(), |condition| format!("Where {}", code(&condition)));
        variants += &format!("        /// {condition}.\n        {variant}({ty}),\n");
        arms += &format!("                {number} => Some({name}::{variant}(super::runtime::Plain::ZERO)),\n");
        views += &format!("                Self::{variant}(value) => super::runtime::Plain::as_bytes(value),\n");
        ids.iter().flat_map(|id| shader.ids().binary_search(id)).for_each(|row| rows[row] = number);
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
            static LAYOUTS: [u32; {count}] = {rows:?};
            match LAYOUTS[self.row().ok()?] {{
{arms}                _ => None,
            }}
        }}
    }}
",
        count = rows.len(),
    )
}
