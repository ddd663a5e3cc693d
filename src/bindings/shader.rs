//! The Rust module of one shader: its permutation type and its parameter types.

use std::collections::HashMap;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::buffers::{self, InterfaceUse};
use super::layout::Types;
use super::names::{Namespace, code_span};
use super::targets::Translations;
use super::{BindingsError, ModulePlace};
use crate::Digest;
use crate::pack::{Pack, Shader};
use crate::permutation::{Dimension, Value, ValueList};

/// What the generated code and its macros use without a path.
const RESERVED_TYPES: [&str; 9] =
    ["Permutation", "Option", "Some", "None", "Result", "Ok", "Err", "Iterator", "ExactSizeIterator"];
/// The methods that every `Permutation` has.
const RESERVED_METHODS: [&str; 3] = ["id", "all", "module"];

/// The source of the shader's module. Its tables are appended to `words`.
pub(super) fn module<'a>(
    pack: &'a Pack,
    shader: &Shader,
    name: &str,
    places: &HashMap<Digest, ModulePlace>,
    translations: &mut Translations<'a>,
    words: &mut Vec<u32>,
) -> Result<String, BindingsError> {
    let mut types = Types::new(Namespace::avoiding(RESERVED_TYPES));
    let mut field_names = Namespace::default();
    let mut fields = String::new();
    for dimension in shader.space().dimensions() {
        let ty = dimension_type(dimension, &mut types);
        let (doc, field) = (code_span(&dimension.name), field_names.snake(&dimension.name));
        fields += &format!("        /// {doc}.\n        {field}: {ty},\n");
    }

    // `runtime::Table` describes these words.
    let start = words.len();
    let mut interfaces: IndexMap<usize, InterfaceUse> = IndexMap::new();
    for &id in shader.ids() {
        let module = pack.get_by_id(shader.name(), id)?;
        let place = &places[&module.digest()];
        words.extend([id, place.start as u32, module.spirv().len() as u32, place.interface as u32]);
        match interfaces.entry(place.interface) {
            Entry::Occupied(known) => known.into_mut().ids.push(id),
            Entry::Vacant(new) => {
                new.insert(InterfaceUse { reflection: module.reflection()?, ids: vec![id] });
            }
        }
    }
    words.extend(shader.row_index.as_flattened());
    let end = words.len();

    let targets = Translations::targets(pack, shader);
    let mut target_methods = String::new();
    for &target in &targets {
        target_methods += &translations.method(pack, shader, target, words)?;
    }
    let method_names =
        Namespace::avoiding(targets.iter().map(|target| target.name()).chain(RESERVED_METHODS));
    let buffer_items = buffers::items(shader, &interfaces, &mut types, method_names)?;
    Ok(format!(
        "
/// The shader {doc}.
#[allow(dead_code, unsafe_code, clippy::module_inception, clippy::modulo_one, clippy::type_complexity, clippy::upper_case_acronyms, clippy::enum_variant_names)]
pub mod {name} {{
    super::runtime::permutation! {{
{fields}    }}

    const TABLE: super::runtime::Table = super::runtime::Table {{ shader: {literal:?}, start: {start}, count: {count}, end: {end} }};
{definitions}{buffer_items}{target_methods}}}
",
        doc = code_span(shader.name()),
        literal = shader.name(),
        count = shader.ids().len(),
        definitions = types.definitions,
    ))
}

/// The Rust type of a dimension. Its definition is added to `types`.
fn dimension_type(Dimension { name, values }: &Dimension<ValueList>, types: &mut Types) -> String {
    if values.as_listed() == Some(&[false.into(), true.into()]) {
        return "bool".into();
    }
    let (ty, count, doc) = (types.names.camel(name), values.len(), code_span(name));
    types.definitions += &match integer_runs(values) {
        Some(runs) => format!(
            "\n    super::runtime::integer_dimension! {{\n        /// A value of {doc}.\n        {ty}, {name:?}, {count}, {runs:?}\n    }}\n"
        ),
        None => {
            let mut names = Namespace::default();
            let mut variants = String::new();
            for text in values.iter().map(Value::to_string) {
                variants += &format!(
                    "        /// {}.\n        {} = {text:?},\n",
                    code_span(&text),
                    names.camel(&text)
                );
            }
            format!(
                "\n    super::runtime::named_dimension! {{\n        /// A value of {doc}.\n        {ty}, {count},\n{variants}    }}\n"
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
