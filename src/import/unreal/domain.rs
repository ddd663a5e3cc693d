//! Reads a shader class's permutation dimensions.

use super::cpp::{Symbol, SymbolKind};
use super::run::{Axis, CppValue, Entity, Interpreter, Remark};
use super::tree::FileLine;
use crate::domain::MAX_PERMUTATIONS;
use crate::import::toml::{TomlTable, TomlValue};
use crate::permutation::{self, Dimension};

/// A dimension as the C++ counts it and as the manifest writes it.
struct DeclaredDimension {
    numbers: Vec<i64>,
    dimension: Dimension,
    written: TomlValue,
}

/// Gives the interpreter an axis for each dimension of the class. Returns the dimensions, with `None` for one that
/// cannot be worked out, and their table for the manifest.
pub(super) fn of<'a>(
    interpreter: &mut Interpreter<'a>,
    class: &Entity<'a>,
    place: FileLine,
    remarks: &mut Vec<Remark>,
) -> (Vec<Option<Dimension>>, TomlTable) {
    let (mut dimensions, mut table) = (Vec::new(), TomlTable::new());
    let domain = interpreter.member(class, "FPermutationDomain", place.file);
    let entities = interpreter.dimensions(&domain);
    if entities.is_none() && interpreter.declares(class, "FPermutationDomain", place.file) {
        remarks.push((
            place,
            format!("the dimensions are left out: cannot work out `{}` as a domain", domain.key).into(),
        ));
    }
    for entity in entities.into_iter().flatten() {
        let found = dimension(interpreter, &entity, place.file).inspect_err(|reason| {
            let place = entity.symbols.first().map_or(place, |symbol| symbol.place);
            remarks.push((place, format!("the dimension `{}` is left out: {reason}", entity.name()).into()));
        });
        let found = found.ok();
        let values = found.as_ref().map(|found| found.numbers.clone()).unwrap_or_default();
        interpreter.axes.push(Axis { key: entity.key.clone(), values, choice: 0, was_read: false });
        table.extend(found.as_ref().map(|found| (found.dimension.name.clone(), found.written.clone())));
        dimensions.push(found.map(|found| found.dimension));
    }
    (dimensions, table)
}

fn dimension<'a>(
    interpreter: &mut Interpreter<'a>,
    entity: &Entity<'a>,
    file: usize,
) -> Result<DeclaredDimension, String> {
    if entity.class().is_none() {
        return Err(entity.why_missing());
    }
    let declaration = interpreter.member(entity, "__dimension", file);
    if !declaration.is_found {
        return Err("no SHADER_PERMUTATION macro declares it".into());
    }
    let declared = interpreter.certainly(|interpreter| interpreter.value_of(declaration.into()));
    let CppValue::List(parts) = declared else {
        return Err(declared.why_unknown().to_string());
    };
    let [kind, name, numbers @ ..] = &parts[..] else { return Err("it has no name".into()) };
    let name = name.text().ok_or_else(|| name.why_unknown().to_string())?.into();
    let numbers = numbers.iter().map(|number| number.int().ok_or_else(|| number.why_unknown().to_string()));
    let numbers: Vec<i64> = numbers.collect::<Result<_, _>>()?;
    let (numbers, written): (Vec<i64>, _) = match (kind.text(), &numbers[..]) {
        (Some("bool"), _) => {
            let dimension = Dimension { name, values: vec![false.into(), true.into()] };
            return Ok(DeclaredDimension { numbers: vec![0, 1], dimension, written: "bool".into() });
        }
        (Some("range"), &[first, count]) => {
            let last = first
                .checked_add(count.saturating_sub(1))
                .filter(|_| (1..=MAX_PERMUTATIONS as i64).contains(&count));
            let last = last.ok_or_else(|| format!("it has {count} values"))?;
            ((first..=last).collect(), TomlValue::table([("min", first), ("max", last)]))
        }
        (_, []) => return Err("it has no values".into()),
        // Unreal numbers a sparse dimension's values from the last to the first.
        _ => (numbers.iter().rev().copied().collect(), TomlValue::array(numbers.iter().rev().copied())),
    };
    let ty = interpreter.member(entity, "Type", file);
    let (values, written) = match variants(interpreter, &ty, numbers.len(), file) {
        Some(names) => (
            names.iter().map(|name| (*name).into()).collect(),
            TomlValue::table([("variants", TomlValue::array(names))]),
        ),
        None => (numbers.iter().copied().map(permutation::Value::Int).collect(), written),
    };
    Ok(DeclaredDimension { numbers, dimension: Dimension { name, values }, written })
}

/// The names of an enum's first values, if each has one.
fn variants<'a>(
    interpreter: &mut Interpreter<'a>,
    ty: &Entity<'a>,
    count: usize,
    file: usize,
) -> Option<Vec<&'a str>> {
    let [Symbol { kind: SymbolKind::Enum { enumerators }, .. }] = ty.symbols else { return None };
    let mut names = vec![None; count];
    for name in enumerators.iter().rev() {
        let enumerator = interpreter.member(ty, name, file);
        let number = interpreter.value_of(enumerator.into()).int()?;
        if let Some(slot) = usize::try_from(number).ok().and_then(|at| names.get_mut(at)) {
            *slot = Some(name.as_str());
        }
    }
    names.into_iter().collect()
}
