use serde_json::{Value, json};

use crate::project::{Project, Ran};

/// A kernel that takes `ROUNDS` steps for each element, and is wrong when `WRONG`.
const BUSY: &str = "StructuredBuffer<uint> In; RWStructuredBuffer<uint> Out;
    [numthreads(64, 1, 1)] void main(uint3 Id : SV_DispatchThreadID) {
        uint X = In[Id.x];
        for (uint I = 0; I < ROUNDS; ++I) X = X * X + I;
        Out[Id.x] = In[Id.x] + WRONG + (X == 123456789 && In[Id.x] == 101);
    }";

fn project(table: &str) -> Project {
    let cases = "[[shader.S.case]]\nname = 'small'\nbuffers = { In = { fill = 1, len = 64 }, Out.len = 64 }\nexpect.Out = { values = [ONES] }
        [[shader.S.case]]\nname = 'large'\ngroups = [512]\nbytes = '2 * 4 * 32768'\nbuffers = { In = { random = true, len = 32768 }, Out.len = 32768 }";
    Project::single(&format!("{table}\n{}", cases.replace("ONES", &"1, ".repeat(64))), BUSY)
}

fn results(report: &Value) -> &Vec<Value> {
    report["results"].as_array().unwrap()
}

#[test]
fn only_validated_permutations_are_timed_and_only_cases_with_bytes() {
    let report = project("defines.ROUNDS = 10\ndimensions.WRONG = 'bool'")
        .run(&["bench", "--json", "--device", "lavapipe"])
        .exits(1)
        .json();
    let [row] = &results(&report)[..] else { panic!("{report}") };
    assert_eq!(
        (&row["id"], &row["case"], &row["bytes"], &report["software"]),
        (&json!(0), &json!("large"), &json!(262_144), &json!(true))
    );
    let number = |value: &Value| value.as_f64().unwrap();
    assert!(
        0.0 < number(&row["low_ns"])
            && number(&row["low_ns"]) <= number(&row["median_ns"])
            && number(&row["median_ns"]) <= number(&row["high_ns"])
    );
    let share = 262_144.0 / number(&row["median_ns"]) / number(&report["copy_gb_per_s"]);
    assert!((number(&row["share_of_copy"]) / share - 1.0).abs() < 1e-9 && number(&row["pipeline_ns"]) > 0.0);
    assert_eq!(report["validation"]["failures"][0]["kind"], "mismatch");
}

#[test]
fn a_baseline_gates_on_its_own_device_only() {
    let project = project("defines = { ROUNDS = 10, WRONG = 0 }");
    project.run(&["bench", "--save", "base.json"]).exits(0);
    let saved: Value = serde_json::from_slice(&project.read("base.json")).unwrap();
    let against = |device: &Value, case: &str, ns: f64| {
        let mut baseline: Value = serde_json::from_str(include_str!("../formats/v1.baseline.json")).unwrap();
        baseline["device"] = device.clone();
        baseline["results"][0]["case"] = case.into();
        for field in ["median_ns", "low_ns", "high_ns"] {
            baseline["results"][0][field] = ns.into();
        }
        project.write("base.json", baseline.to_string());
        project.run(&["bench", "--baseline", "base.json"])
    };
    against(&saved["device"], "large", 1e12).exits(0).says("failed; 0 regressions");
    against(&json!("Another GPU"), "large", 1e12).exits(2).says("measured on Another GPU");
    against(&saved["device"], "renamed", 1e12).exits(2).says("nothing was compared");
    project.edit("permutations.toml", "ROUNDS = 10", "ROUNDS = 20000");
    against(&saved["device"], "large", 1000.0).exits(1).says("REGRESSED");

    project.write("permutations.toml", "[shader.S]\nsource = 's.hlsl'\ndefines = { ROUNDS = 1, WRONG = 0 }");
    against(&saved["device"], "large", 1e12).exits(2).says("no case was timed");
    project.edit("permutations.toml", "WRONG = 0", "WRONG = 'nothing'");
    against(&saved["device"], "large", 1e12).exits(1);
}

#[test]
fn tuning_adds_nothing_to_a_build_until_its_winners_are_used() {
    let tuning = "[shader.S.tuning]\nROUNDS = { values = [20000, 1], default = 20000 }\nWRONG = { values = [0, 1], default = 0 }";
    let project = project(&format!("dimensions.UNREAD = 'bool'\n{tuning}"));
    let defines = |id: &str, more: &[&str]| {
        project.run(&[&["show", "--id", id, "--only", "defines"], more].concat()).exits(0).stdout
    };
    project.run(&["build"]).exits(0).says("Built 2 permutations");
    assert!(defines("1", &[]).contains("ROUNDS 20000\n"));

    project
        .run(&["bench", "--tune", "--where", "UNREAD"])
        .exits(1)
        .says("S UNREAD=true: ROUNDS=1 WRONG=0")
        .says("fails where WRONG == 1");
    assert!(
        defines("1", &["--tuning", "tuning.json"]).contains("ROUNDS 1\n")
            && defines("0", &["--tuning", "tuning.json"]).contains("ROUNDS 20000\n")
    );
    project.run(&["bench", "--tune", "--where", "!UNREAD && !WRONG"]).exits(0);
    assert_eq!(hlslkit::manifest::Tuning::load(project.path("tuning.json")).unwrap().winners.len(), 2);

    project.write("released.json", include_str!("../formats/v1.tuning.json"));
    assert!(defines("1", &["--tuning", "released.json"]).contains("ROUNDS 1\n"));
    let refused = project.run(&["bench", "--tune=released.json"]).exits(2).says("holds winners for Some GPU");
    assert_eq!(refused.stdout, "", "it searched first");
    project.edit("permutations.toml", "20000, 1]", "20000, 2]");
    project.run(&["build", "--tuning", "tuning.json"]).exits(2).says("`ROUNDS` has no value 1");
}

#[test]
fn every_tuning_of_our_kernels_is_right() {
    let project = Project::nne();
    for condition in [
        "RANK == 8 && AXIS == 7 && NUM_SPLITS == 3",
        "NUM_OUTPUT_DIMENSIONS == 3 && HAS_64BIT_INDICES",
        "NUM_DIMENSIONS == 3 && HAS_B",
        "OP == 'Elu'",
    ] {
        let report = project
            .run(&["bench", "--tune", "--case", "odd", "--json", "--where", condition])
            .exits(0)
            .json();
        assert!(
            report["validation"]["passed"].as_u64().unwrap() >= 12
                && report["validation"]["passed"] == results(&report).len(),
            "{condition}"
        );
    }
}

#[test]
fn the_page_draws_in_a_browser_and_names_stay_text() {
    let project = project(
        "defines = { ROUNDS = 1, WRONG = 0 }\ndimensions = { A = [1, 2], B.variants = ['</script><img src=x onerror=document.title=1>', 'plain'] }",
    );
    project.edit("permutations.toml", "'large'", "'=1+1,\"x\"'");
    project.run(&["bench", "--html", "page.html", "--csv", "table.csv"]).exits(0);

    let script = "import csv\nrows = list(csv.DictReader(open('table.csv')))\nprint(len(rows), rows[0]['case'], rows[0]['bytes'], rows[0]['baseline_ns'] == '')";
    let table = Ran::of(project.program("python3").args(["-c", script])).exits(0).stdout;
    assert_eq!(table, "4 '=1+1,\"x\" 262144 True\n");

    let page = crate::browser::Browser::with_page(&project.read("page.html")).document();
    assert_eq!(
        (page.matches("style=\"background").count(), page.matches("<div class=\"bar\"").count()),
        (4, 4)
    );
    assert!(
        page.contains("&lt;/script&gt;&lt;img src=x onerror=document.title=1&gt;</th>")
            && !page.contains("<img")
            && page.contains(">4 passed, 0 failed,")
    );
}

fn saved(project: &Project, file: &str) -> Value {
    serde_json::from_slice(&project.read(file)).unwrap()
}

#[test]
fn bench_leaves_the_pack_of_build_alone() {
    let project = project("defines.WRONG = 0\ntuning.ROUNDS = [1, 2]");
    let tuning = json!({ "version": 1, "device": "Some GPU", "winners": [{ "shader": "S", "values": {}, "tuning": { "ROUNDS": 2 } }] });
    project.write("tuning.json", tuning.to_string());
    project.run(&["build", "--tuning", "tuning.json", "--emit", "wgsl"]).exits(0);
    let built = ["out/shaders.pack", "out/S/0.wgsl"].map(|file| project.read(file));
    project.run(&["bench"]).exits(0);
    assert!(["out/shaders.pack", "out/S/0.wgsl"].map(|file| project.read(file)) == built);
}

#[test]
fn a_failed_run_keeps_the_baseline() {
    let project = project("defines = { ROUNDS = 20000, WRONG = 0 }");
    project.run(&["bench", "--save", "base.json"]).exits(0);
    let mut baseline = saved(&project, "base.json");
    for field in ["median_ns", "low_ns", "high_ns"] {
        baseline["results"][0][field] = 1000.into();
    }
    project.write("base.json", baseline.to_string());
    // The first run regresses, the second computes a wrong result, and the third does not compile.
    for wrong in ["0", "1", "'nothing'"] {
        project.edit("permutations.toml", "WRONG = 0", &format!("WRONG = {wrong}"));
        project
            .run(&["bench", "--baseline", "base.json", "--save", "./base.json"])
            .exits(1)
            .says("as it was");
        assert_eq!(saved(&project, "base.json"), baseline);
        project.edit("permutations.toml", &format!("WRONG = {wrong}"), "WRONG = 0");
    }
}

#[test]
fn a_filtered_run_keeps_the_other_results_of_the_baseline() {
    let project = project("defines.WRONG = 0\ndimensions.ROUNDS = [1, 2]");
    project.run(&["bench", "--save", "base.json"]).exits(0);
    let mut before = saved(&project, "base.json");
    let measured =
        project.run(&["bench", "--save", "base.json", "--where", "ROUNDS == 1", "--json"]).exits(0).json();
    assert_eq!(
        results(&saved(&project, "base.json")),
        &[&results(&measured)[..], &results(&before)[1..]].concat()
    );

    project.edit("permutations.toml", "[1, 2]", "[1]");
    project.run(&["bench", "--save", "base.json"]).exits(0);
    assert_eq!(results(&saved(&project, "base.json")).len(), 1);

    before["device"] = "Another GPU".into();
    project.write("base.json", before.to_string());
    project
        .run(&["bench", "S", "--save", "base.json"])
        .exits(2)
        .says("holds results for Another GPU")
        .never_says("Timing");
    assert_eq!(saved(&project, "base.json"), before);
}

#[test]
fn a_winner_is_replaced_only_by_a_search_that_timed_it() {
    let project = project("defines.WRONG = 0\ntuning.ROUNDS = [20000, 1]");
    let winner = || saved(&project, "tuning.json")["winners"][0]["tuning"]["ROUNDS"].clone();
    project.run(&["bench", "--tune"]).exits(0);
    project.run(&["bench", "--tune", "--where", "ROUNDS > 1"]).exits(0).says("Kept 1 earlier winner");
    assert_eq!(winner(), 1);

    project.edit("s.hlsl", "StructuredBuffer", "#if ROUNDS == 1\n#error\n#endif\nStructuredBuffer");
    project.run(&["bench", "--tune"]).exits(1);
    assert_eq!(winner(), 1);

    project.edit("permutations.toml", "20000, 1]", "20000, 2]");
    project.run(&["bench", "--tune"]).exits(0);
    assert_eq!(winner(), 2);
}
