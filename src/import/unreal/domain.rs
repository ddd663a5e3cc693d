//! A shader class's permutation dimensions.

use super::cpp::{Kind, Symbol};
use super::run::{Axis, Entity, Machine, Remark, Value};
use super::tree::Place;
use crate::domain::MAX_PERMUTATIONS;
use crate::import::draft::{Table, array, inline, quoted, strings};
use crate::permutation::{self, Dimension};

/// A dimension as the C++ counts it and as the manifest writes it.
struct Found {
    numbers: Vec<i64>,
    dimension: Dimension,
    written: String,
}

/// Gives the machine its axes. Returns each one's dimension if it is known, and their table.
pub(super) fn of<'a>(
    machine: &mut Machine<'a>,
    class: &Entity<'a>,
    place: Place,
    remarks: &mut Vec<Remark>,
) -> (Vec<Option<Dimension>>, Table) {
    let (mut dimensions, mut table) = (Vec::new(), Table::new());
    let domain = machine.member(class, "FPermutationDomain", place.file);
    let entities = machine.dimensions(&domain);
    if entities.is_none() && machine.declares(class, "FPermutationDomain", place.file) {
        remarks.push((
            place,
            format!("the dimensions are left out: cannot work out `{}` as a domain", domain.key).into(),
        ));
    }
    for entity in entities.into_iter().flatten() {
        let found = dimension(machine, &entity, place.file).inspect_err(|reason| {
            let place = entity.symbols.first().map_or(place, |symbol| symbol.place);
            remarks.push((place, format!("the dimension `{}` is left out: {reason}", entity.name()).into()));
        });
        let found = found.ok();
        let values = found.as_ref().map(|found| found.numbers.clone()).unwrap_or_default();
        machine.axes.push(Axis { key: entity.key.clone(), values, choice: 0, was_read: false });
        table.extend(found.as_ref().map(|found| (found.dimension.name.clone(), found.written.clone())));
        dimensions.push(found.map(|found| found.dimension));
    }
    (dimensions, table)
}

fn dimension<'a>(machine: &mut Machine<'a>, entity: &Entity<'a>, file: usize) -> Result<Found, String> {
    if entity.class().is_none() {
        return Err(entity.why_missing());
    }
    let declaration = machine.member(entity, "__dimension", file);
    if !declaration.is_found {
        return Err("no SHADER_PERMUTATION macro declares it".into());
    }
    let declared = machine.certainly(|machine| machine.value_of(declaration.into()));
    let Value::List(parts) = declared else {
        return Err(declared.why_unknown().to_string());
    };
    let [kind, name, numbers @ ..] = &parts[..] else { return Err("it has no name".into()) };
    let name = name.text().ok_or_else(|| name.why_unknown().to_string())?.into();
    let numbers = numbers.iter().map(|number| number.int().ok_or_else(|| number.why_unknown().to_string()));
    let numbers: Vec<i64> = numbers.collect::<Result<_, _>>()?;
    let (numbers, written): (Vec<i64>, _) = match (kind.text(), &numbers[..]) {
        (Some("bool"), _) => {
            let dimension = Dimension { name, values: vec![false.into(), true.into()] };
            return Ok(Found { numbers: vec![0, 1], dimension, written: quoted("bool") });
        }
        (Some("range"), &[first, count]) => {
            let last = first
                .checked_add(count.saturating_sub(1))
                .filter(|_| (1..=MAX_PERMUTATIONS as i64).contains(&count));
            let last = last.ok_or_else(|| format!("it has {count} values"))?;
            ((first..=last).collect(), inline([("min", first.to_string()), ("max", last.to_string())]))
        }
        (_, []) => return Err("it has no values".into()),
        // Unreal numbers a sparse dimension's values from the last to the first.
        _ => (numbers.iter().rev().copied().collect(), array(numbers.iter().rev().map(i64::to_string))),
    };
    let ty = machine.member(entity, "Type", file);
    let (values, written) = match variants(machine, &ty, numbers.len(), file) {
        Some(names) => {
            (names.iter().map(|name| (*name).into()).collect(), inline([("variants", strings(names))]))
        }
        None => (numbers.iter().copied().map(permutation::Value::Int).collect(), written),
    };
    Ok(Found { numbers, dimension: Dimension { name, values }, written })
}

/// The names of an enum's first values, if each has one.
fn variants<'a>(
    machine: &mut Machine<'a>,
    ty: &Entity<'a>,
    count: usize,
    file: usize,
) -> Option<Vec<&'a str>> {
    let [Symbol { kind: Kind::Enum { enumerators }, .. }] = ty.symbols else { return None };
    let mut names = vec![None; count];
    for name in enumerators.iter().rev() {
        let enumerator = machine.member(ty, name, file);
        let number = machine.value_of(enumerator.into()).int()?;
        usize::try_from(number)
            .ok()
            .and_then(|at| names.get_mut(at))
            .into_iter()
            .for_each(|own| *own = Some(name.as_str()));
    }
    names.into_iter().collect()
}
