use std::path::Path;

use hlslkit::harness::{
    self, Array, Case, Expect, Permutation, Reference, ReferenceError, Storage, read_npy,
};
use hlslkit::nne::{
    Gather, Launch, LayerInputs, LayerNormalization, Operator, Split, Tiling, Unary, UnaryOp,
};
use hlslkit::{Manifest, build};
use serde_json::Value;

use crate::project::{Project, test_data};
use crate::validate::counts;

#[test]
fn every_permutation_passes_with_the_layer_silent() {
    let project = Project::nne();
    for opt in ["release", "fast"] {
        let report = project.run(&["validate", "--json", "--no-simulator", "--opt", opt]).exits(0).json();
        assert_eq!(
            (counts(&report), report["layer"].as_bool(), report["cases_passed"].as_u64()),
            ([358, 0, 0, 0], Some(true), Some(3580))
        );
    }
}

#[test]
fn every_permutation_passes_on_the_simulator_alone() {
    let report = Project::nne().run(&["validate", "--json", "--device=simulator"]).exits(0).json();
    assert_eq!((counts(&report), report["cases_passed"].as_u64()), ([358, 0, 0, 0], Some(3580)));
}

#[test]
fn sizes_past_2_to_the_24_and_a_row_of_groups_pass() {
    let project = Project::nne();
    for condition in
        ["NUM_OUTPUT_DIMENSIONS == 3 && HAS_64BIT_INDICES", "RANK == 3 && AXIS == 1 && NUM_SPLITS == 3"]
    {
        project.run(&["validate", "--thorough", "--where", condition]).exits(0).says("71 cases passed");
    }
}

#[test]
fn the_tolerances_catch_an_error_of_two_thousandths_in_every_operator() {
    let project = Project::nne();
    project.edit(
        "hlsl/nne/NNEHlslShadersElementWiseUnary.usf",
        "ELEMENTWISE_OP(Value)",
        "1.002 * (ELEMENTWISE_OP(Value))",
    );
    project.edit("hlsl/nne/NNEHlslShadersLayerNormalization.usf", "= Value;", "= 1.00001 * Value;");
    assert_eq!(
        counts(
            &project.run(&["validate", "--json", "ElementWiseUnary", "LayerNormalization"]).exits(1).json()
        ),
        [0, 54, 0, 0]
    );
}

#[test]
fn bad_shapes_are_errors() {
    assert!(
        Split::new(&[4], 0, &[1, 2]).is_err()
            && Split::new(&[4], 1, &[4]).is_err()
            && Split::evenly(&[4], 0, 0).is_err()
    );
    assert!(
        Gather::new(&[], &[1], 0, false).is_err()
            && Gather::new(&[1 << 20, 1 << 20], &[1], 0, false).is_err()
    );
    assert!(Gather::new(&[3], &[1], 0, false).unwrap().reference(&[0; 3], &[-4]).is_err());
    assert!(LayerNormalization::new(&[2, 3], -1, 0.0, &[2], None).is_err());
    assert_eq!(
        Unary::new(UnaryOp::Abs, 65_535 * 256 + 1).unwrap().launch(Tiling::plain(256)).groups,
        [32_768, 2, 1]
    );
}

#[test]
#[ignore = "needs Unreal's files in HLSLKIT_TEST_DATA"]
fn unreals_split_passes_and_its_gather_fails() {
    let mount = format!("--mount=/NNEHlslShaders={}", test_data("unreal").display());
    let project = Project::nne();
    for place in ["--no-simulator", "--device=simulator"] {
        let report = project.run(&["validate", "--json", &mount, place, "Split"]).exits(0).json();
        assert_eq!(counts(&report), [288, 0, 0, 0]);
    }
    let ran = project.run(&["validate", &mount, "Gather"]).exits(1).says("error: mismatch");
    project.paste(&ran.stderr, "replay with: ").exits(1).says("1 failed");
}

/// ONNX's cases, each with the permutation that runs it.
struct Onnx(Vec<(Launch, Case)>);

impl Reference for Onnx {
    fn cases(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        let is_for_it = |launch: &Launch| {
            launch.values.iter().all(|(name, value)| permutation.value(name) == Some(value))
        };
        Ok(self.0.iter().filter(|(launch, _)| is_for_it(launch)).map(|(_, case)| case.clone()).collect())
    }
}

fn floats(array: &Array) -> Vec<f32> {
    array.numbers.iter().map(|number| number.as_f64() as f32).collect()
}

fn onnx_case(folder: &Path) -> Result<(Launch, Case), ReferenceError> {
    let description: Value = serde_json::from_slice(&std::fs::read(folder.join("case.json"))?)?;
    let arrays = |key: &str| -> Vec<Option<Array>> {
        description[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| Some(read_npy(&folder.join(file.as_str()?)).unwrap()))
            .collect()
    };
    let (inputs, outputs) = (arrays("inputs"), arrays("outputs").into_iter().flatten().collect::<Vec<_>>());
    let input = |at: usize| inputs.get(at).and_then(Option::as_ref);
    let attribute = |name: &str| description["attributes"][name].as_f64().map(|value| value as f32);
    let axis = |default| description["attributes"]["axis"].as_i64().unwrap_or(default);
    let first = input(0).unwrap();

    let (launch, mut case) = match description["op"].as_str().unwrap() {
        "Gather" => {
            let indices = input(1).unwrap();
            let gather = Gather::new(&first.shape, &indices.shape, axis(0), indices.storage == Storage::I64)?;
            (
                gather.launch(Tiling::plain(256)),
                gather.case(
                    Tiling::plain(256),
                    floats(first),
                    &floats(indices).iter().map(|index| *index as i64).collect::<Vec<_>>(),
                )?,
            )
        }
        "Split" => {
            let sizes =
                input(1).map(|sizes| floats(sizes).iter().map(|size| *size as usize).collect::<Vec<_>>());
            let split = sizes.map_or_else(
                || Split::evenly(&first.shape, axis(0), outputs.len()),
                |sizes| Split::new(&first.shape, axis(0), &sizes),
            )?;
            (split.launch(Tiling::plain(256)), split.case(Tiling::plain(256), floats(first))?)
        }
        "LayerNormalization" => {
            let (scale, bias) = (input(1).unwrap(), input(2));
            let norm = LayerNormalization::new(
                &first.shape,
                axis(-1),
                attribute("epsilon").unwrap_or(1e-5),
                &scale.shape,
                bias.map(|bias| &bias.shape[..]),
            )?;
            let tensors = LayerInputs {
                input: floats(first),
                scale: floats(scale),
                bias: bias.map(floats).unwrap_or_default(),
                mean: floats(&outputs[1]),
                inverse_deviation: floats(&outputs[2]),
            };
            (norm.launch(Tiling::plain(768)), norm.case(Tiling::plain(768), tensors)?)
        }
        name => {
            let mut unary = Unary::new(UnaryOp::named(name).unwrap(), first.numbers.len())?;
            let bound = |at| input(at).map(|bound| floats(bound)[0]);
            (unary.alpha_on_gpu, unary.beta_on_gpu) = (bound(1).is_some(), bound(2).is_some());
            unary.alpha = bound(1).or(attribute("alpha")).unwrap_or(unary.alpha);
            unary.beta = bound(2).or(attribute("beta")).unwrap_or(unary.beta);
            unary.gamma = attribute("gamma").unwrap_or(unary.gamma);
            let mut case = unary.case(Tiling::plain(256), floats(first))?;
            case.buffers["Input"].storage = Some(first.storage);
            (unary.launch(Tiling::plain(256)), case)
        }
    };
    case.name = folder.file_name().unwrap().to_string_lossy().into();
    // ONNX's own outputs and its own tolerances replace ours.
    for (expect, output) in case.expect.values_mut().zip(&outputs) {
        *expect = Expect::values(output.numbers.clone())
            .bounds(floats(output).iter().map(|value| 1e-7 + 1e-3 * value.abs()).collect());
    }
    Ok((launch, case))
}

#[test]
#[ignore = "needs ONNX's node tests in HLSLKIT_TEST_DATA"]
fn onnxs_conformance_cases_pass() {
    let folders = std::fs::read_dir(test_data("onnx-node"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let onnx = Onnx(folders.map(|folder| onnx_case(&folder).unwrap()).collect());
    let project = Project::nne();
    let text = String::from_utf8(project.read("permutations.toml")).unwrap().replace("reference =", "#");
    let manifest = Manifest::parse(&text, project.path("permutations.toml")).unwrap();
    let mut build = build::Options::default();
    build.cache_dir = Some(project.path("cache"));
    let mut options = manifest
        .shaders()
        .iter()
        .fold(harness::Options::default(), |options, shader| options.reference(shader.name(), &onnx));

    for device in [None, Some(harness::SIMULATOR.into())] {
        options.device.name = device;
        let report = harness::validate(&manifest, &build, &options, &|_| {}).unwrap();
        let failures: Vec<_> = report.verdicts.iter().flat_map(|verdict| &verdict.failures).collect();
        assert!(failures.is_empty(), "{failures:#?}");
        let passed: usize = report.verdicts.iter().map(|verdict| verdict.cases_passed).sum();
        assert_eq!(passed, 98, "on {}", report.device.name);
    }
}
