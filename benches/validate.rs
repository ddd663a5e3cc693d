//! Times `validate` beside one process for each case, on the same cores, with the driver's shader cache off.
//! It also times what the simulator adds, which should be at most as much again.
//!
//! `cargo bench --bench validate`

mod support;

use support::{ROOT, cores, hlslkit, json, median, on_every_core, output, seconds};

/// The baseline runs a case of every so many permutations. Its time grows linearly.
const SAMPLE_STEP: usize = 3;

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let command = |arguments: &[&str]| {
        let mut command = hlslkit(arguments);
        command.current_dir(ROOT).arg("--cache-dir").arg(scratch.path().join("cache"));
        command.env("MESA_SHADER_CACHE_DISABLE", "true").env("__GL_SHADER_DISK_CACHE", "0");
        command
    };
    let listed = json(&mut command(&["list"]));
    let sample: Vec<_> = listed.as_array().unwrap().iter().step_by(SAMPLE_STEP).collect();

    println!(
        "| Validation layer | `--no-simulator` | With the simulator | Factor | `--device simulator` |\n|---|---|---|---|---|"
    );
    output(&mut command(&["validate"]));
    for (layer, option) in [("on", None), ("off", Some("--no-layer"))] {
        // The three take turns, so that a change in the machine's load hits them alike.
        let mut samples = [const { Vec::new() }; 3];
        for _ in 0..5 {
            for (times, place) in
                samples.iter_mut().zip([Some("--no-simulator"), None, Some("--device=simulator")])
            {
                times.push(seconds(|| drop(output(command(&["validate"]).args(option).args(place)))));
            }
        }
        let [device, both, simulator] = samples.map(median);
        println!("| {layer} | {device:.2} s | {both:.2} s | {:.2}× | {simulator:.2} s |", both / device);
    }

    println!(
        "\n| Validation layer | Cases | One process a case | `validate` | Factor |\n|---|---|---|---|---|"
    );
    for (layer, option) in [("on", None), ("off", Some("--no-layer"))] {
        let report = json(command(&["validate"]).args(option));
        let cases = report["cases_passed"].as_f64().unwrap();
        let together =
            median((0..3).map(|_| seconds(|| drop(output(command(&["validate"]).args(option))))).collect())
                / cases;
        let run_one_case = |permutation: &&serde_json::Value| {
            let terms = permutation["values"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| format!("{name} == {value}"));
            let condition = terms.collect::<Vec<_>>().join(" && ");
            // With no choices a generator makes its smallest case, which favours the baseline.
            output(
                command(&[
                    "validate",
                    permutation["shader"].as_str().unwrap(),
                    "--where",
                    &condition,
                    "--case",
                    "generated:",
                    "-j1",
                ])
                .args(option),
            );
        };
        let apart = seconds(|| on_every_core(&sample, run_one_case)) / sample.len() as f64;
        println!(
            "| {layer} | {cases} | {:.1} ms a case | {:.2} ms a case | {:.0}× |",
            apart * 1e3,
            together * 1e3,
            apart / together
        );
        assert_eq!(report["layer"], option.is_none(), "the validation layer must be installed");
    }
    println!("\n{} cores", cores());
}
