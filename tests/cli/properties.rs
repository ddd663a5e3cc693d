//! Seeded random input, checked against plain models. `HLSLKIT_EFFORT=50` tries fifty times as much.

mod fuzz;

use std::collections::BTreeMap;

use fastrand::Rng;
use hlslkit::domain::describe;
use hlslkit::manifest::{Filter, Shader};
use hlslkit::{Manifest, Pack, Value};

use crate::project::{Project, kernel};

/// Runs `check` once for each seed, and names the one that fails.
fn for_seeds(count: u64, mut check: impl FnMut(&mut Rng)) {
    let effort = std::env::var("HLSLKIT_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    for seed in 0..count * effort {
        let run = std::panic::AssertUnwindSafe(|| check(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "with seed {seed}");
    }
}

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// For each dimension, a value and the number that its macro then holds.
type Combination = Vec<(Value, Option<i64>)>;

/// Dimensions `D0`, `D1`… of every kind, and all their combinations with the first varying fastest.
fn random_dimensions(random: &mut Rng, most: usize) -> (String, Vec<Combination>) {
    let (mut text, mut all) = (String::new(), vec![Combination::new()]);
    for at in 0..random.usize(1..=most) {
        let first = random.i64(-3..3);
        let mut numbers: Vec<i64> = (first..first + random.i64(1..5)).collect();
        let plain = |numbers: &[i64]| numbers.iter().map(|&number| (number.into(), Some(number))).collect();
        let (written, choices): (String, Combination) = match random.u8(..5) {
            0 => ("'bool'".into(), vec![(false.into(), Some(0)), (true.into(), Some(1))]),
            1 => ("'flag'".into(), vec![(false.into(), None), (true.into(), Some(1))]),
            2 => (format!("{{ min = {first}, max = {} }}", numbers.last().unwrap()), plain(&numbers)),
            3 => {
                random.shuffle(&mut numbers);
                (format!("{numbers:?}"), plain(&numbers))
            }
            _ => {
                let names = ["a\"b", "é \\", "1", "it's"].into_iter().zip(numbers);
                let table: Vec<String> =
                    names.clone().map(|(name, number)| format!("{name:?} = {number}")).collect();
                let choices = names.map(|(name, number)| (name.into(), Some(number))).collect();
                (format!("{{ variants = {{ {} }} }}", table.join(", ")), choices)
            }
        };
        text += &format!("dimensions.D{at} = {written}\n");
        let with = |choice: &(Value, Option<i64>)| {
            all.iter().map(|rest| [&rest[..], std::slice::from_ref(choice)].concat()).collect::<Vec<_>>()
        };
        all = choices.iter().flat_map(with).collect();
    }
    (text, all)
}

/// An expression with only the brackets that C needs, how tightly it binds, and its value in each combination.
fn random_expression(random: &mut Rng, all: &[Combination], depth: u8) -> (String, u8, Vec<i64>) {
    type Operator = (&'static str, u8, fn(i64, i64) -> i64);
    const OPERATORS: [Operator; 9] = [
        ("||", 1, |a, b| (a != 0 || b != 0).into()),
        ("&&", 2, |a, b| (a != 0 && b != 0).into()),
        ("==", 3, |a, b| (a == b).into()),
        ("!=", 3, |a, b| (a != b).into()),
        ("<", 4, |a, b| (a < b).into()),
        (">=", 4, |a, b| (a >= b).into()),
        ("+", 5, |a, b| a + b),
        ("-", 5, |a, b| a - b),
        ("*", 6, |a, b| a * b),
    ];
    let operand = |random: &mut Rng, weakest: u8| match random_expression(random, all, depth - 1) {
        (text, strength, values) if strength < weakest => (format!("({text})"), values),
        (text, _, values) => (text, values),
    };
    let (at, number) = (random.usize(..all[0].len()), random.i64(1..4));
    let column = all.iter().map(|combination| &combination[at].0);
    match random.u8(..if depth == 0 { 2 } else { 9 }) {
        0 => (number.to_string(), 7, vec![number; all.len()]),
        1 => match &all[random.usize(..all.len())][at].0 {
            name @ Value::Text(text) => {
                (format!("D{at} == {text:?}"), 3, column.map(|value| (value == name).into()).collect())
            }
            _ => (format!("D{at}"), 7, column.map(|value| value.as_int().unwrap()).collect()),
        },
        2 => {
            let (text, values) = operand(random, 7);
            (format!("!{text}"), 7, values.iter().map(|value| (*value == 0).into()).collect())
        }
        3 => {
            let (text, values) = operand(random, 6);
            (format!("{text} % {number}"), 6, values.iter().map(|value| value % number).collect())
        }
        4 => {
            let [(test, tests), (yes, yeses), (no, noes)] = [1, 0, 0].map(|weakest| operand(random, weakest));
            let values = (0..all.len()).map(|id| if tests[id] != 0 { yeses[id] } else { noes[id] });
            (format!("{test} ? {yes} : {no}"), 0, values.collect())
        }
        _ => {
            let (symbol, strength, apply) = pick(random, &OPERATORS);
            // Orderings cannot be chained.
            let (left, lefts) = operand(random, strength + u8::from(strength == 4));
            let (right, rights) = operand(random, strength + 1);
            (
                format!("{left} {symbol} {right}"),
                strength,
                lefts.into_iter().zip(rights).map(|(a, b)| apply(a, b)).collect(),
            )
        }
    }
}

/// The lines of a shader's table, and the permutations that they must give, of which there is at least one.
fn random_shader(random: &mut Rng, most_dimensions: usize) -> (String, BTreeMap<u32, Combination>) {
    loop {
        let (dimensions, all) = random_dimensions(random, most_dimensions);
        let (condition, _, values) = random_expression(random, &all, 4);
        let kept: BTreeMap<u32, _> = (0..).zip(all).filter(|(id, _)| values[*id as usize] != 0).collect();
        if !kept.is_empty() {
            return (format!("{dimensions}where = {condition:?}\n"), kept);
        }
    }
}

fn parse(table: &str) -> Manifest {
    let text = format!("[shader.S]\nsource = 's.hlsl'\n{table}");
    Manifest::parse(&text, "permutations.toml").unwrap_or_else(|error| panic!("{error}"))
}

fn select(manifest: &Manifest, condition: &str) -> Vec<u32> {
    let mut filter = Filter::default();
    filter.condition = Some(condition.into());
    manifest.select(&filter).unwrap_or_else(|error| panic!("{condition}: {error}")).remove(0).ids
}

fn key<'a>(shader: &'a Shader, combination: &Combination, random: &mut Rng) -> Vec<(&'a str, Value)> {
    let names = shader.space().dimensions().iter().map(|dimension| dimension.name.as_str());
    let mut key: Vec<_> = names.zip(combination.iter().map(|(value, _)| value.clone())).collect();
    random.shuffle(&mut key);
    key
}

#[test]
fn a_manifest_gives_the_ids_values_and_macros_of_the_model() {
    for_seeds(500, |random| {
        let (table, expected) = random_shader(random, 4);
        let manifest = parse(&table);
        let shader = &manifest.shaders()[0];
        assert!(shader.ids().iter().eq(expected.keys()), "{table}");
        for (&id, combination) in &expected {
            assert_eq!(shader.space().id(&key(shader, combination, random)), Ok(id), "{table}");
            let settings = shader.settings(id);
            for ((name, value), (expected, number)) in shader.values(id).iter().zip(combination) {
                let defined = settings.define(name).map(|text| text.parse().unwrap());
                assert_eq!((value, defined), (expected, *number), "{table}");
            }
        }
    });
}

#[test]
fn a_printed_condition_selects_what_it_describes() {
    let mut described = 0;
    for_seeds(500, |random| {
        let (table, expected) = random_shader(random, 4);
        let manifest = parse(&table);
        let shader = &manifest.shaders()[0];
        let id = pick(random, shader.ids());
        assert_eq!(select(&manifest, &shader.values(id).condition()), [id], "{table}");

        let (_, _, values) = random_expression(random, &expected.into_values().collect::<Vec<_>>(), 2);
        let chosen = shader.ids().iter().zip(values).filter(|(own, value)| **own == id || *value != 0);
        let chosen: Vec<u32> = chosen.map(|(id, _)| *id).collect();
        match describe(shader.space(), shader.ids(), &chosen).as_deref() {
            Some("") => assert_eq!(chosen, shader.ids(), "{table}"),
            Some(condition) => {
                assert_eq!(select(&manifest, condition), chosen, "{condition}\n{table}");
                described += 1;
            }
            None => {}
        }
    });
    assert!(described > 100);
}

#[test]
fn a_pack_holds_each_permutations_own_module_and_survives_a_round_trip() {
    // It stores a number whose digits are the macros. `D2` is not read, so that modules are shared.
    let digit = |at| format!("#ifndef D{at}\n#define D{at} 0\n#endif\n");
    let source = format!("{}{}{}", digit(0), digit(1), kernel("1000 + (D0) + 10 * (D1)"));
    for_seeds(8, |random| {
        let shaders: Vec<_> = ["A", "é b", "-"].map(|name| (name, random_shader(random, 3))).into();
        let table = |(name, (table, _)): &(&str, (String, _))| {
            format!("[shader.'{name}']\nsource = 's.hlsl'\n{table}")
        };
        let project = Project::new(&[
            ("permutations.toml", &shaders.iter().map(table).collect::<String>()),
            ("s.hlsl", &source),
        ]);
        let manifest = Manifest::load(project.path("permutations.toml")).unwrap();
        let bytes = project.pack();
        let pack = Pack::from_bytes(&bytes).unwrap();
        let mut again = Vec::new();
        pack.write(&mut again).unwrap();
        assert!(again == bytes);

        let mut stored = std::collections::HashSet::new();
        for ((name, (table, expected)), shader) in shaders.iter().zip(manifest.shaders()) {
            for id in 0..=shader.space().size() {
                assert_eq!(pack.get_by_id(name, id).is_ok(), expected.contains_key(&id), "{table}");
            }
            for combination in expected.values() {
                let digit = |at: usize| combination.get(at).and_then(|(_, number)| *number).unwrap_or(0);
                let number = (1000 + digit(0) + 10 * digit(1)) as f32;
                let module = pack.get(name, &key(shader, combination, random)).unwrap();
                assert!(module.spirv().contains(&number.to_bits()), "{table}");
                stored.insert(number.to_bits());
            }
        }
        assert_eq!(pack.modules().len(), stored.len());
    });
}
