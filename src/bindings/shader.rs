//! The Rust module of one shader: its permutation type and its parameter types.

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::layout::{Types, Unrepresentable};
use super::names::{Names, code};
use super::targets::Translations;
use super::{BindingsError, Places};
use crate::domain::describe;
use crate::pack::{Pack, Shader};
use crate::permutation::{Dimension, Value, ValueList};
use crate::reflection::{COUNTER, DescriptorKind, Reflection, Struct, Type};

/// What the generated code and its macros use without a path.
const RESERVED_TYPES: &str = "Permutation Option Some None Result Ok Err Iterator ExactSizeIterator";

/// Those that give a buffer one layout.
#[derive(Default)]
struct Users {
    interfaces: Vec<usize>,
    ids: Vec<u32>,
}

/// Appends the shader's table to `words`.
pub(super) fn module<'a>(
    pack: &'a Pack,
    shader: &Shader,
    name: &str,
    places: &Places,
    translations: &mut Translations<'a>,
    words: &mut Vec<u32>,
) -> Result<String, BindingsError> {
    let mut types = Types::new(Names::avoiding(RESERVED_TYPES));
    let mut field_names = Names::avoiding("");
    let mut fields = String::new();
    for dimension in shader.space().dimensions() {
        let ty = dimension_type(dimension, &mut types);
        fields += &format!(
            "        /// {}.\n        {}: {ty},\n",
            code(&dimension.name),
            field_names.snake(&dimension.name)
        );
    }

    let start = words.len();
    let mut by_interface: IndexMap<usize, (&Reflection, Vec<u32>)> = IndexMap::new();
    for &id in shader.ids() {
        let module = pack.get_by_id(shader.name(), id)?;
        let (code, interface) = places[&module.digest()];
        words.extend([id as usize, code, module.spirv().len(), interface].map(|number| number as u32));
        match by_interface.entry(interface) {
            Entry::Occupied(known) => known.into_mut().1.push(id),
            Entry::Vacant(new) => _ = new.insert((module.reflection()?, vec![id])),
        }
    }
    words.extend(shader.row_index.as_flattened());
    let end = words.len();
    let targets = Translations::targets(pack, shader);
    let target_methods: String = targets
        .iter()
        .map(|target| translations.method(pack, shader, *target, words))
        .collect::<Result<_, _>>()?;
    let mut layouts: IndexMap<String, IndexMap<String, Users>> = IndexMap::new();
    for (interface, (reflection, ids)) in by_interface {
        for (buffer, ty) in buffer_types(shader, reflection, &mut types)? {
            let users = layouts.entry(buffer).or_default().entry(ty).or_default();
            users.interfaces.push(interface);
            users.ids.extend(&ids);
        }
    }
    let mut methods = Names::avoiding(
        &targets.iter().fold("id all module".into(), |taken: String, target| taken + " " + target.name()),
    );
    let choices: String = layouts
        .iter()
        .map(|(buffer, by_type)| name_layouts(shader, buffer, by_type, &mut types.names, &mut methods))
        .collect();
    Ok(format!(
        "
/// The shader {doc}.
#[allow(dead_code, unsafe_code, clippy::module_inception, clippy::modulo_one, clippy::type_complexity, clippy::upper_case_acronyms, clippy::enum_variant_names)]
pub mod {name} {{
    super::runtime::permutation! {{
{fields}    }}

    const TABLE: super::runtime::Table = super::runtime::Table {{ shader: {literal:?}, start: {start}, count: {count}, end: {end} }};
{definitions}{choices}{target_methods}}}
",
        doc = code(shader.name()),
        literal = shader.name(),
        count = shader.ids().len(),
        definitions = types.definitions,
    ))
}

fn dimension_type(Dimension { name, values }: &Dimension<ValueList>, types: &mut Types) -> String {
    if values.as_listed() == Some(&[false.into(), true.into()]) {
        return "bool".into();
    }
    let (ty, count, doc) = (types.names.camel(name), values.len(), code(name));
    types.definitions += &match integer_runs(values) {
        Some(runs) => format!(
            "\n    super::runtime::integer_dimension! {{\n        /// A value of {doc}.\n        {ty}, {name:?}, {count}, {runs:?}\n    }}\n"
        ),
        None => {
            let mut names = Names::avoiding("");
            let variant = |value: &Value| {
                format!(
                    "        /// {}.\n        {} = {:?},\n",
                    code(&value.to_string()),
                    names.camel(&value.to_string()),
                    value.to_string()
                )
            };
            format!(
                "\n    super::runtime::named_dimension! {{\n        /// A value of {doc}.\n        {ty}, {count},\n{}    }}\n",
                values.iter().map(variant).collect::<String>()
            )
        }
    };
    ty
}

/// The first and last of each run of consecutive values, if all the values are numbers.
fn integer_runs(values: &ValueList) -> Option<Vec<(i64, i64)>> {
    if let Some(range) = values.as_range() {
        return Some(vec![range.into_inner()]);
    }
    let numbers: Vec<i64> = values.iter().map(Value::as_int).collect::<Option<_>>()?;
    let runs = numbers.chunk_by(|before, after| before.checked_add(1) == Some(*after));
    Some(runs.map(|run| (run[0], run[run.len() - 1])).collect())
}

/// The Rust type of each block, under the block's name, and of each structured buffer's element.
fn buffer_types(
    shader: &Shader,
    reflection: &Reflection,
    types: &mut Types,
) -> Result<Vec<(String, String)>, BindingsError> {
    let buffers = reflection.bindings.iter().filter(|binding| !binding.name.starts_with(COUNTER));
    let buffers = buffers.filter_map(|binding| {
        Some((
            &binding.name,
            binding.layout.as_ref()?,
            if binding.kind == DescriptorKind::UniformBuffer { 16 } else { 4 },
        ))
    });
    let typed = |(name, block, granule): (&String, &Struct, u32)| {
        let size = block.size.checked_next_multiple_of(granule).unwrap_or(u32::MAX);
        let typed = match &block.members[..] {
            [only] if let Type::Array { element, length: None, stride } = &only.ty => {
                types.filling(element, *stride).map(|ty| (format!("{name} element"), ty.name))
            }
            _ => types
                .structure(&Struct { name: name.clone(), ..block.clone() }, size, size)
                .map(|ty| (name.clone(), ty.name)),
        };
        typed.map_err(|Unrepresentable| BindingsError::Layout {
            shader: shader.name().into(),
            buffer: name.clone(),
        })
    };
    buffers.chain(reflection.push_constants.iter().map(|block| (&block.name, block, 4))).map(typed).collect()
}

/// An alias for a structured buffer's element. For a layout that varies, an enum and a method that picks from it.
fn name_layouts(
    shader: &Shader,
    buffer: &str,
    by_type: &IndexMap<String, Users>,
    names: &mut Names,
    methods: &mut Names,
) -> String {
    let subject = buffer
        .strip_suffix(" element")
        .map_or_else(|| code(buffer), |buffer| format!("An element of {}", code(buffer)));
    if let (1, Some((ty, _))) = (by_type.len(), by_type.first()) {
        return if buffer.ends_with(" element") {
            format!("\n    /// {subject}.\n    pub type {} = {ty};\n", names.camel(buffer))
        } else {
            String::new()
        };
    }
    let (name, method) = (names.camel(&format!("any {buffer}")), methods.snake(buffer));
    let mut variant_names = Names::avoiding("");
    let (mut variants, mut arms, mut views) = (String::new(), String::new(), String::new());
    for (ty, Users { interfaces, ids }) in by_type {
        let ids: Vec<u32> =
            ids.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        let number = interfaces.iter().map(usize::to_string).collect::<Vec<_>>().join(" | ");
        let variant = variant_names.camel(ty.trim_start_matches("super::runtime::"));
        let condition = describe(shader.space(), shader.ids(), &ids)
            .map_or_else(|| "In some permutations".into(), |condition| format!("Where {}", code(&condition)));
        variants += &format!("        /// {condition}.\n        {variant}({ty}),\n");
        arms +=
            &format!("                {number} => Some({name}::{variant}(super::runtime::Plain::ZERO)),\n");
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
