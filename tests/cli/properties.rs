//! Seeded random input, checked against plain models. `HLSLKIT_EFFORT=50` tries fifty times as much.

mod fuzz;
mod model;
#[path = "../../src/domain/seeded.rs"]
pub mod seeded;

use std::collections::HashSet;

use hlslkit::manifest::{Filter, Shader};
use hlslkit::{Manifest, Pack, Value};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::project::{Project, kernel};
use model::{Combination, ShaderModel, shaders};
use seeded::check;

fn parse(table: &str) -> Manifest {
    let text = format!("[shader.S]\nsource = 's.hlsl'\n{table}");
    Manifest::parse(&text, "permutations.toml").unwrap_or_else(|error| panic!("{error}"))
}

/// Every order in which four dimensions can be named.
fn orders() -> impl Strategy<Value = Vec<usize>> {
    Just(vec![0, 1, 2, 3]).prop_shuffle()
}

fn key<'a>(shader: &'a Shader, combination: &Combination, order: &[usize]) -> Vec<(&'a str, Value)> {
    let mut key = Vec::new();
    for &number in order {
        if let Some(dimension) = shader.space().dimensions().get(number) {
            key.push((dimension.name.as_str(), combination[number].0.clone()));
        }
    }
    key
}

#[test]
fn a_manifest_gives_the_ids_values_and_macros_of_the_model() {
    check(500, (shaders(4), orders()), |(ShaderModel { table, permutations }, order)| {
        let manifest = parse(&table);
        let shader = &manifest.shaders()[0];
        assert!(shader.ids().iter().eq(permutations.keys()));
        for (&id, combination) in &permutations {
            assert_eq!(shader.space().id(&key(shader, combination, &order)), Ok(id));
            let settings = shader.settings(id);
            for ((name, value), (expected, number)) in shader.values(id).iter().zip(combination) {
                let defined = settings.define(name).map(|text| text.parse().unwrap());
                assert_eq!((value, defined), (expected, *number));
            }
        }
    });
}

#[test]
fn a_permutations_printed_condition_selects_it_alone() {
    check(500, (shaders(4), any::<Index>()), |(model, permutation)| {
        let manifest = parse(&model.table);
        let shader = &manifest.shaders()[0];
        let id = *permutation.get(shader.ids());
        let mut filter = Filter::default();
        filter.condition = Some(shader.values(id).condition());
        assert_eq!(manifest.select(&filter).unwrap()[0].ids, [id]);
    });
}

#[test]
fn a_pack_holds_each_permutations_own_module_and_survives_a_round_trip() {
    const NAMES: [&str; 3] = ["A", "é b", "-"];
    // The shader stores a number whose digits are the macros. `D2` is not read, so that modules are shared.
    let digit = |number| format!("#ifndef D{number}\n#define D{number} 0\n#endif\n");
    let source = format!("{}{}{}", digit(0), digit(1), kernel("1000 + (D0) + 10 * (D1)"));
    check(8, (NAMES.map(|_| shaders(3)), orders()), |(models, order)| {
        let mut text = String::new();
        for (name, model) in NAMES.iter().zip(&models) {
            text += &format!("[shader.'{name}']\nsource = 's.hlsl'\n{}", model.table);
        }
        let project = Project::new(&[("permutations.toml", &text), ("s.hlsl", &source)]);
        let manifest = Manifest::load(project.path("permutations.toml")).unwrap();
        let bytes = project.pack();
        let pack = Pack::from_bytes(&bytes).unwrap();
        let mut again = Vec::new();
        pack.write(&mut again).unwrap();
        assert!(again == bytes);

        let mut stored = HashSet::new();
        for (model, shader) in models.iter().zip(manifest.shaders()) {
            for id in 0..=shader.space().size() {
                assert_eq!(pack.get_by_id(shader.name(), id).is_ok(), model.permutations.contains_key(&id));
            }
            for combination in model.permutations.values() {
                let digit = |at: usize| combination.get(at).and_then(|(_, number)| *number).unwrap_or(0);
                let number = (1000 + digit(0) + 10 * digit(1)) as f32;
                let module = pack.get(shader.name(), &key(shader, combination, &order)).unwrap();
                assert!(module.spirv().contains(&number.to_bits()));
                stored.insert(number.to_bits());
            }
        }
        assert_eq!(pack.modules().len(), stored.len());
    });
}
