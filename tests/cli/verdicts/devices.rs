//! Which of the Vulkan device and the simulator judges a case.

use hlslkit::{Manifest, build, harness};
use serde_json::{Value, json};

use super::{assert_fails_with, assert_passes, case, copy_case, four_threads, validate};
use crate::project::{Project, Ran};
use crate::validate::counts;

fn copy() -> Project {
    Project::single(&copy_case("c", ""), &four_threads("Out[i] = In[i]"))
}

#[track_caller]
fn assert_judged_on_the_simulator(report: &Value, reason: &str) {
    let [entry] = &report["simulator_only"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert!(entry["message"].as_str().unwrap().contains(reason), "{entry:#}");
}

#[test]
fn the_options_choose_where_cases_run() {
    let project = copy();
    project.run(&["validate"]).exits(0).says("on the simulator and on llvmpipe");
    for (option, is_simulator_named, has_simulator) in
        [("--device=simulator", true, true), ("--no-simulator", false, false)]
    {
        let report = validate(&project, &[option], 0);
        assert_eq!(
            (report["device"] == "simulator", &report["simulator"]),
            (is_simulator_named, &json!(has_simulator))
        );
    }
    project
        .run(&["validate", "--device=simulator", "--no-simulator"])
        .exits(2)
        .says("nothing is left to run on");
    project.run(&["bench", "--device=simulator"]).exits(2).says("the simulator cannot time");
    project.run(&["doctor", "--device=simulator"]).exits(0).says("Vulkan: not needed");
}

#[test]
fn without_a_driver_the_simulator_runs_alone_unless_a_device_is_asked_for() {
    let project = copy();
    let run = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        Ran::of(command.env("VK_ICD_FILENAMES", project.path("none.json")).env_remove("VK_DRIVER_FILES"))
    };
    run(&["validate"])
        .warns_once("there is no Vulkan device")
        .says("1 passed")
        .says("on the simulator alone");
    run(&["validate", "--device=simulator"]).exits(0).never_says("warning");
    for arguments in [&["validate", "--no-simulator"][..], &["validate", "--device=llvmpipe"], &["bench"]] {
        run(arguments).exits(3).says("no Vulkan device");
    }
    project.edit("s.hlsl", "= In[i]", "= -In[i]");
    run(&["validate"]).exits(1).says("error: mismatch");
}

#[test]
fn a_loop_that_the_device_would_cut_short_is_judged_on_the_simulator() {
    let body = "float s = 0; if (i == 0) for (uint a = 0; a < 300 * In[0]; a++) for (uint k = 0; k < 300 * In[0]; k++) s += In[0];
                Out[i] = In[i] + (i == 0 ? s - 90000 : 0)";
    let project = Project::single(&copy_case("c", ""), &four_threads(body));
    let ran = project.run(&["validate"]).exits(0).says("1 case was judged on the simulator alone");
    ran.says("after 65535 rounds");
    assert_fails_with(&validate(&project, &["--no-simulator"], 1), "mismatch", "Out[0]");
    project.run(&["bench"]).exits(1).says("after 65535 rounds");
    project.edit("s.hlsl", "90000", "90001");
    assert_fails_with(&validate(&project, &[], 1), "mismatch", "Out[0]: got 0.0, expected 1");
}

#[test]
fn a_case_past_the_devices_limits_is_simulated_whole() {
    let source = "RWStructuredBuffer<uint> Out;
        [numthreads(1, 1, 1)] void main(uint3 Group : SV_GroupID) { InterlockedAdd(Out[0], Group.y % 2); }";
    let lines = "groups = [1, 70000]\nbuffers.Out.values = [0]\nexpect.Out.values = [35000]";
    let project = Project::single(&case("c", lines), source);
    let report = validate(&project, &["--shard=1/1"], 0);
    assert_judged_on_the_simulator(&report, "70000 groups");
    project.write("shard.json", report.to_string());
    assert_judged_on_the_simulator(
        &project.run(&["merge", "shard.json", "--json"]).exits(0).json(),
        "70000 groups",
    );
    assert_fails_with(&validate(&project, &["--no-simulator"], 1), "skipped", "70000 groups");
}

#[test]
fn a_device_with_other_waves_fails_no_kernel() {
    let source = four_threads("Out[i] = In[i] * WaveGetLaneCount() / 128")
        .replace("[numthreads", "ATTRIBUTE [numthreads");
    for settings in [
        "defines.ATTRIBUTE = '[WaveSize(128)]'\nprofile = 'cs_6_6'",
        "defines.ATTRIBUTE = '[WaveSize(64, 128)]'\nprofile = 'cs_6_8'\nwave_sizes = [8, 128]",
        "defines.ATTRIBUTE = ''\nwave_sizes = [128]",
    ] {
        let project = Project::single(&format!("{settings}{}", copy_case("c", "")), &source);
        assert_judged_on_the_simulator(&validate(&project, &[], 0), "it is for waves of 128 lanes");
    }
}

#[test]
fn a_permutation_and_its_peer_run_in_the_same_place() {
    let table = "profile = 'cs_6_6'\ndimensions.PINNED = 'bool'\ndefines.OFF = 0";
    let compared = case("c", &format!("{}\nexpect.Out.permutation = {{ PINNED = false }}", super::BUFFERS));
    let source = four_threads("Out[i] = sin(In[i]) + (PINNED ? WaveGetLaneCount() - 32.0 + OFF : 0)")
        .replace("[numthreads", "\n#if PINNED\n[WaveSize(32)]\n#endif\n[numthreads");
    let project = Project::single(&format!("{table}{compared}"), &source);
    assert_eq!(counts(&validate(&project, &[], 0)), [2, 0, 0, 0]);
    project.edit("permutations.toml", "OFF = 0", "OFF = 1");
    assert_eq!(counts(&validate(&project, &[], 1)), [0, 1, 1, 0]);
}

#[test]
fn direct3d_bounds_hold_on_both_and_change_no_compile() {
    let source = four_threads("Out[i] = In[i] + In[i + 4]; Out[i + 4] = 7");
    let project = Project::single(&copy_case("c", ""), &source);
    assert_fails_with(&validate(&project, &[], 1), "out_of_bounds", "In[4]");
    project.edit("permutations.toml", "'s.hlsl'", "'s.hlsl'\nbounds = 'direct3d'\nwave_sizes = [32]");
    assert_eq!(project.compiled(), 0);
    for options in [&[][..], &["--no-simulator"], &["--device=simulator"]] {
        assert_passes(&project, options);
    }
    project.run(&["bench"]).exits(0).says("Timed 1 case");
    project.edit("s.hlsl", "In[i] +", "-In[i] +");
    assert_fails_with(&validate(&project, &[], 1), "mismatch", "got -1.0, expected 1");
}

#[test]
fn a_bad_setting_is_refused_at_its_line() {
    for (setting, message) in [
        ("bounds = 'd3d'", "the choices are vulkan, direct3d"),
        ("wave_sizes = [32, 48]", "there is no wave size 48"),
        ("wave_sizes = []", "needs at least one size"),
        ("wave_sizes = 32", "expected an array"),
    ] {
        Project::single(setting, "").run(&["validate"]).exits(2).says(message).says("permutations.toml:3:");
    }
}

#[test]
fn the_library_has_the_same_choices() {
    let project = Project::single(&copy_case("c", ""), &four_threads("Out[i] = In[i]; Out[i + 2000] = 7"));
    let manifest = Manifest::load(project.path("permutations.toml")).unwrap();
    let mut build = build::Options::default();
    build.cache_dir = Some(project.path("cache"));
    let mut options = harness::Options::default();
    options.without_simulator = true;
    harness::validate(&manifest, &build, &options, &|_| {}).unwrap().assert_all_passed();

    (options.without_simulator, options.device.name) = (false, Some(harness::SIMULATOR.into()));
    let report = harness::validate(&manifest, &build, &options, &|_| {}).unwrap();
    let problem = &report.verdicts[0].failures[0].problem;
    assert!(
        problem.kind == harness::FailureKind::Overrun && problem.to_string().contains("s.hlsl:5:"),
        "{problem}"
    );
}

#[test]
fn a_translated_typed_buffer_needs_no_robust_access() {
    let project = Project::copy_of("tests/kernels/translation");
    project.edit("permutations.toml", "bounds = \"direct3d\"", "");
    assert_passes(&project, &["PastTheEnd", "--via=wgsl"]);
    assert_fails_with(&validate(&project, &["PastTheEnd"], 1), "out_of_bounds", "Scalars[2]");
}

#[test]
fn what_the_simulator_lacks_is_named_and_left_to_the_device() {
    let source = four_threads("Out[i] = In[i] * (vk::ReadClock(vk::SubgroupScope) != 1)");
    let project = Project::single(&format!("vulkan = '1.2'{}", copy_case("c", "")), &source);
    let lack = "the simulator lacks `OpReadClockKHR`";
    project
        .run(&["validate"])
        .warns_once(lack)
        .says("1 case was judged on the device alone")
        .never_says("--allow-skips");
    assert_fails_with(&validate(&project, &["--device=simulator"], 1), "skipped", lack);
    assert_eq!(counts(&validate(&project, &["--device=simulator", "--allow-skips"], 0)), [0, 0, 0, 1]);
}
