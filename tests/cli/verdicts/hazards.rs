//! What the simulator finds, and how it is reported.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{assert_fails_with, assert_passes, case, copy_case, four_threads, validate};
use crate::project::{Project, Ran, files_below};
use crate::validate::counts;

const KERNELS: &str = "tests/kernels/hazards";
/// These give a wrong result at some wave size, which has no line.
const WRONG_RESULTS: [&str; 3] = ["Ballot", "TwoSteps", "Pinned"];

/// The kind, file and line of each comment `// SHADER: kind`.
fn marked_lines(project: &Project, shader: &str) -> BTreeSet<(String, String, u64)> {
    let mut marked = BTreeSet::new();
    for path in files_below(&project.path("")) {
        let name = path.file_name().unwrap().to_string_lossy();
        if !name.ends_with(".hlsl") && !name.ends_with(".hlsli") {
            continue;
        }
        for (index, line) in std::fs::read_to_string(&path).unwrap().lines().enumerate() {
            if let Some((_, kind)) = line.split_once(&format!("// {shader}: ")) {
                marked.insert((kind.into(), name.to_string(), index as u64 + 1));
            }
        }
    }
    marked
}

fn reported_lines(failure: &Value) -> BTreeSet<(String, String, u64)> {
    let mut reported = BTreeSet::new();
    for access in failure["hazard"]["accesses"].as_array().into_iter().flatten() {
        let file = access["file"].as_str().unwrap_or_else(|| panic!("{failure:#}")).trim_start_matches("./");
        reported.insert((
            failure["kind"].as_str().unwrap().into(),
            file.into(),
            access["line"].as_u64().unwrap(),
        ));
    }
    reported
}

#[test]
fn each_fault_is_found_at_its_lines_and_its_correct_twin_passes() {
    let project = Project::copy_of(KERNELS);
    for opt in ["release", "fast", "debug"] {
        let report = validate(&project, &["--opt", opt], 1);
        let shaders = report["permutations"].as_u64().unwrap() / 2;
        assert_eq!(counts(&report), [shaders, shaders, 0, 0], "{report:#}");
        for failure in report["failures"].as_array().unwrap() {
            let shader = failure["shader"].as_str().unwrap();
            assert_eq!(failure["values"]["BUG"], true, "{failure:#}");
            assert_eq!(reported_lines(failure), marked_lines(&project, shader), "{failure:#}");
            assert_eq!(failure["kind"] == "mismatch", WRONG_RESULTS.contains(&shader), "{failure:#}");
        }
    }
}

#[test]
fn a_race_is_shown_with_both_lines_in_every_format() {
    let project = Project::copy_of(KERNELS);
    let mut command = project.command(&["validate", "SmoothInPlace", "--json", "--junit=r.xml"]);
    let ran = Ran::of(command.env("GITHUB_ACTIONS", "true"))
        .exits(1)
        .says("error: race: ")
        .says("in SmoothInPlace #1 BUG=true, case `c`")
        .says("15 |     Tile[I] = Sum;")
        .says("12 |     uint Sum = Tile[")
        .says("::error file=races.hlsl,line=15,");
    let failure = &ran.json()["failures"][0];
    let (hazard, message) = (&failure["hazard"], failure["message"].as_str().unwrap());
    assert_eq!((&hazard["resource"], &hazard["wave_size"]), (&json!("Tile"), &Value::Null));
    assert_ne!(hazard["accesses"][0]["thread"], hazard["accesses"][1]["thread"]);
    let junit = String::from_utf8(project.read("r.xml")).unwrap();
    assert!(junit.contains(r#"type="race""#), "{junit}");
    for text in [message, &junit] {
        assert!(text.contains("races.hlsl:12:") && text.contains("races.hlsl:15:"), "{text}");
    }
    project.paste(&ran.stderr, "replay with: ").exits(1).says("error: race: ");
    assert_eq!(counts(&validate(&project, &["SmoothInPlace", "--no-simulator"], 0)), [2, 0, 0, 0]);
    // The compile with lines leaves the cache of the plain one alone.
    assert_eq!(project.run(&["build", "SmoothInPlace", "--json"]).exits(0).json()["compiled"], 0);
}

#[test]
fn a_wrong_wave_size_is_named_beside_the_right_ones() {
    let project = Project::copy_of(KERNELS);
    let report = validate(&project, &["Ballot"], 1);
    assert_fails_with(&report, "mismatch", "with waves of 64 lanes, 1 of 1 numbers in `Out` are wrong");
    assert_fails_with(&report, "mismatch", "right with waves of 8, 16 or 32 lanes");
    assert_eq!(validate(&project, &["TooFewSlots"], 1)["failures"][0]["hazard"]["wave_size"], 8);

    project.edit("permutations.toml", "[compile]", "[compile]\nwave_sizes = [32, 16]");
    assert_eq!(counts(&validate(&project, &["Ballot", "TooFewSlots"], 0)), [4, 0, 0, 0]);
}

#[test]
fn a_large_case_is_sampled_and_still_judged_at_each_wave_size() {
    let source = "StructuredBuffer<uint> In; RWStructuredBuffer<uint> Out;
        [numthreads(64, 1, 1)] void main(uint3 Group : SV_GroupID, uint I : SV_GroupIndex) {
            uint Count = 0;
            for (uint K = 0; K < In[0]; K++) Count += countbits(WaveActiveBallot(In[K % 2] != 0).x);
            if (I == 0) Out[Group.x] = Count / WaveGetLaneCount();
        }";
    let ones = vec![40; 4000];
    let lines = format!(
        "groups = [4000]\nbuffers = {{ In.values = [40, 1], Out.len = 4000 }}\nexpect.Out.values = {ones:?}"
    );
    let project = Project::single(&case("c", &lines), source);
    assert_fails_with(&validate(&project, &[], 1), "mismatch", "with waves of 64 lanes");
    project.edit("permutations.toml", "'s.hlsl'", "'s.hlsl'\nwave_sizes = [8, 32]");
    project.run(&["validate"]).exits(0).says("1 case was too large to simulate every group");
}

#[test]
fn an_endless_loop_is_a_timeout_though_the_device_ends_it() {
    let body = "uint k = 0; [loop] while (In[k & 3] > 0) { Out[i] = In[i]; k++; }";
    let project = Project::single(&copy_case("c", ""), &four_threads(body));
    assert_fails_with(&validate(&project, &["--timeout=3"], 1), "timeout", "s.hlsl:5:");
    assert_passes(&project, &["--no-simulator"]);
}

#[test]
fn a_hazard_is_found_and_located_through_wgsl_and_dumps_its_inputs() {
    let project = Project::single(&copy_case("c", ""), &four_threads("Out[i] = In[i]; Out[i + 2000] = 7"));
    let report = validate(&project, &["--via=wgsl", "--dump=dump"], 1);
    assert_fails_with(&report, "overrun", "s.hlsl:5:");
    assert!(
        project.path("dump/S/0/c/In.input.npy").exists() && !project.path("dump/S/0/c/Out.got.npy").exists()
    );
}

#[test]
fn made_up_inputs_give_one_warning_and_no_verdict() {
    let source = "RWStructuredBuffer<uint> Out; groupshared uint Tile[64];
        [numthreads(64, 1, 1)] void main(uint I : SV_GroupIndex) {
            Tile[I] = Out[I] * N;
            if (SYNC) GroupMemoryBarrierWithGroupSync();
            Out[I] = Tile[63 - I];
        }";
    let project = Project::single("dimensions = { N = [1, 2, 3], SYNC = 'bool' }", source);
    let ran = project.run(&["validate", "--json"]).exits(0).says("on made-up inputs").says("s.hlsl:5:");
    assert_eq!(ran.stderr.matches("warning: race").count(), 1, "{}", ran.stderr);
    let report = ran.json();
    let warned: Vec<_> =
        report["warnings"].as_array().unwrap().iter().map(|warning| &warning["id"]).collect();
    assert_eq!((counts(&report), json!(warned)), ([0, 0, 6, 0], json!([0, 1, 2])));
    assert_eq!(validate(&project, &["--no-simulator"], 0)["warnings"], json!([]));
}

#[test]
fn a_generated_case_with_a_hazard_shrinks_and_replays() {
    let project = Project::nne();
    project.edit("hlsl/nne/NNEHlslShadersGather.usf", "+ Inner];", "+ Inner + (AxisSize > 2 ? 99999 : 0)];");
    let ran = project.run(&[
        "validate",
        "Gather",
        "--where=NUM_OUTPUT_DIMENSIONS == 1 && !HAS_64BIT_INDICES",
        "--json",
    ]);
    let ran = ran.exits(1).says("NNEHlslShadersGather.usf:");
    assert_fails_with(&ran.json(), "out_of_bounds", "`Data` has 3 elements");
    project.paste(&ran.stderr, "replay with: ").exits(1).says("error: out_of_bounds");
}
